"""A measurement repeated over trials, against one variable."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from neurosim.arrays import Array, numbers
from neurosim.display import Tabled
from neurosim.errors import InputError
from neurosim.lab.intervals import student


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Tabled):
    x_name: str
    y_name: str
    x: Array
    values: Array  # a row per trial and a column for each x; NaN where a run did not settle
    least: float = 0  # no value is below this or above 1, and so no interval is

    @property
    def mean(self) -> Array:
        with np.errstate(invalid="ignore"):
            return np.asarray(self.values.sum(axis=0, where=self._settled) / self._settled.sum(axis=0))

    @property
    def heading(self) -> str:
        return f"{self.y_name} against {self.x_name}: means with 95% intervals; trials: {len(self.values):,}"

    @cached_property
    def table(self) -> pd.DataFrame:
        mean, count = self.mean, self._settled.sum(axis=0)
        squares = np.square(self.values - mean).sum(axis=0, where=self._settled)
        low, high = np.clip(student(mean, np.sqrt(squares / np.maximum(count - 1, 1)), count), self.least, 1)
        columns, unsettled = (
            {self.x_name: self.x, self.y_name: mean, "low": low, "high": high},
            len(self.values) - count,
        )
        return pd.DataFrame(columns | {"unsettled": unsettled} if unsettled.any() else columns)

    @cached_property
    def _settled(self) -> Array:
        return np.asarray(~np.isnan(self.values))


def shares(values: object, what: str) -> Array:
    """One number or a list of them, each from 0 to 1."""
    array = np.atleast_1d(numbers(values, what))
    if array.ndim > 1 or array.size == 0 or array.min() < 0 or array.max() > 1:
        raise InputError(f"{what} must be from 0 to 1; give 0.1 for 10%")
    return array
