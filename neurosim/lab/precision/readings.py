"""A profile: what each signal did, beside what it would have done without rounding."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neurosim.arrays import Array
from neurosim.errors import InputError
from neurosim.fixed.counters import Counts
from neurosim.fixed.format import Fixed


class Difference(NamedTuple):
    """Where a model first leaves its baseline."""

    place: str  # "layer 2" or "tick 17"
    signal: str
    error: float  # the largest, in the signal's real units
    counts: Counts

    def __str__(self) -> str:
        return (
            f"{self.place}: {self.signal} is off by up to {self.error:.4g}; by then, its PEs' signals had "
            f"{self.counts.saturations:,} saturations and {self.counts.wraps:,} wraps in all"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Profile:
    """`table` has a row for each signal. `agreement` is the share of answers that are the baseline's."""

    table: pd.DataFrame
    first_difference: Difference | None
    agreement: float
    tolerance: float

    @property
    def verdict(self) -> str:
        found = (
            f"The first difference of over {100 * self.tolerance:g}% is at {self.first_difference}."
            if self.first_difference
            else f"Nothing differs from the baseline by over {100 * self.tolerance:g}%."
        )
        return f"{found} {self.agreement:.2%} of the answers are the baseline's."

    def __repr__(self) -> str:
        shown = self.table.drop(columns=["low", "high"]).astype(object).fillna(np.nan)
        return f"{shown.to_string(na_rep='', float_format='{:.4g}'.format)}\n{self.verdict}"


def reading(format: Fixed | None, values: Array | None, ideal: Array | None, counts: Counts | None) -> dict[str, Any]:
    """A row of the table. `values` are real, and `ideal` is what the baseline has in their place."""
    row: dict[str, Any] = {"format": "exact" if format is None else str(format), **(counts or Counts())._asdict()}
    if format is not None:
        row |= {"low": format.min, "high": format.max}
    if values is not None and values.size:
        row |= {"least": float(values.min()), "most": float(values.max())}
        if format is not None:
            row["bits_used"] = _bits_used(values, format)
        if ideal is not None:
            if ideal.shape != values.shape:
                raise InputError(f"the baseline has a signal of shape {ideal.shape}, not {values.shape}; give its twin")
            errors = np.abs(values - ideal)
            size = math.sqrt(np.mean(np.square(ideal, dtype=float)))
            row |= {"error": errors.max(), "relative_error": math.sqrt(np.mean(errors**2)) / (size or 1)}
    return row


def table_of(readings: dict[str, dict[str, Any]]) -> pd.DataFrame:
    columns = ["format", "low", "high", "least", "most", "bits_used", *Counts._fields, "error", "relative_error"]
    table = pd.DataFrame(list(readings.values()), pd.Index(list(readings), name="signal"), columns)
    return table.astype({"bits_used": "Int64"})


def added(*counts: Counts) -> Counts:
    return Counts(*map(sum, zip(Counts(), *counts, strict=True)))


def _bits_used(values: Array, format: Fixed) -> int:
    """The width that would hold these values exactly: no idle bits at the top, nor at the bottom."""
    raw = np.rint(np.ldexp(values, format.fraction)).astype(np.int64)
    if not (set_bits := int(np.bitwise_or.reduce(raw, axis=None))):
        return 0
    idle = (set_bits & -set_bits).bit_length() - 1
    return max(int(raw.max()), -1 - int(raw.min())).bit_length() + int(raw.min() < 0) - idle
