"""Binary data: 0/1, -1/+1 or booleans come in, and the answer goes back the same way."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosim.arrays import Array, first_place, number, numbers
from neurosim.errors import InputError
from neurosim.models.base import Model
from neurosim.models.passes import is_auto


@dataclass(frozen=True)
class Bits:
    """Rows of bits, and how their owner wrote them."""

    high: Array  # booleans, in C order
    low: int  # how the other level was written: 0 or -1
    dtype: np.dtype[Any]

    @property
    def signs(self) -> Array:
        """The bits as -1 and +1."""
        return signs(self.high)

    def like(self, high: Array) -> Array:
        """Other booleans, written as these were."""
        return (signs(high) if self.low else high).astype(self.dtype)


def signs(high: Array) -> Array:
    return high.view(np.int8) * 2 - 1


def as_bits(values: Array, low: int = 0) -> Bits | None:
    """`values` if they are binary already. `low` decides for an array of ones, which could be either kind."""
    if values.dtype == bool:
        return Bits(np.require(values, requirements=["C", "W"]), 0, values.dtype)
    if len(values) > 1 and np.abs(values[0]).max() > 1:  # most grey data, at a glance
        return None
    high = np.equal(values, 1, order="C")
    others = values.size - np.count_nonzero(high)
    for level in (0,) if values.dtype.kind == "u" else (low, -1 - low):
        if np.count_nonzero(values == level) == others:
            return Bits(high, level, values.dtype)
    return None


def read_bits(values: Array, threshold: float | None, what: str, low: int = 0) -> Bits:
    """`values` as bits. An array that is binary already is never thresholded."""
    if bits := as_bits(values, low):
        return bits
    if threshold is not None:
        return Bits(np.greater(values, threshold, order="C"), 0, np.dtype(np.int64))
    strange = ~np.isin(values, (-1, 0, 1))
    place = first_place(strange if strange.any() else values == 0)
    beside = "" if strange.any() else " among -1s"
    raise InputError(
        f"{what}{list(place)} is {values[place]:g}{beside}; give 0/1, -1/+1 or booleans, or a threshold "
        "with binarize=T (on the command line, --set binarize=T)"
    )


def choose_threshold(values: Array, binarize: Any, what: str) -> float | None:
    """The threshold that `binarize` stands for, given the data of a fit. "auto" is for data that is not binary."""
    if binarize is None:
        return None
    if not is_auto(binarize):
        return float(number(binarize, "binarize"))
    least, most = float(values.min()), float(values.max())
    low, high = np.quantile(values, (0.005, 0.995), method="nearest").astype(float)  # so that no outlier sets it
    low, high = (low, high) if low < high else (least, most)
    threshold = 0.0 if low < 0 < high else float(low / 2 + high / 2)
    warnings.warn(
        f"{what} is not binary: it runs from {least:g} to {most:g}, and values above {threshold:g} count "
        "as high; choose the threshold with binarize=",
        stacklevel=5,
    )
    return threshold


def mistakable(values: Array, threshold: float | None) -> bool:
    """Whether this is grey data of which a few rows could pass for bits, and would be read otherwise as bits."""
    if threshold is None or as_bits(values):
        return False
    ones = values == 1
    misread = ones != (values > threshold)
    binary = (ones | (values == 0)).all(axis=1) | (ones | (values == -1)).all(axis=1)
    return bool(misread[binary].any() or (ones & misread).mean() > 1 / 8)


def one_row(values: Any, what: str) -> Array:
    """One sample, given flat or as a matrix of one row, as that matrix."""
    row = np.atleast_2d(values if getattr(values, "dtype", None) == np.bool_ else numbers(values, what))
    if row.ndim > 2 or len(row) != 1:
        raise InputError(f"{what} has shape {row.shape}; give one row")
    return row


@dataclass(eq=False, repr=False, kw_only=True)
class BinaryModel(Model):
    """A model of bits.

    Its parameter `binarize` is for other data. A number is a threshold, above which a value is high. None
    refuses such data. "auto" lets `fit` choose and announce one: 0 for data of both signs, else the middle
    of the range. A model fitted on bits chooses none, and so refuses anything else later.
    """

    binarize: Any = "auto"
    n_jobs: int | None = None

    grey_ = False  # every number is thresholded, and only booleans are bits
    _takes_sparse = True

    def bits(self, X: Any) -> Bits:
        """`X` as this model reads it."""
        return self._bits(X)

    def _one_row(self, x: Any) -> Bits:
        return self.bits(one_row(x, "x"))

    def _bits(self, X: Any, *, reset: bool = False) -> Bits:
        """`X` as bits. A new fit (`reset`) records `threshold_`, and `low_`: how it wrote its low level."""
        samples = self._samples(X, reset=reset, accept_sparse=self._takes_sparse)
        if reset and is_auto(self.binarize) and (bits := as_bits(samples)):
            self.threshold_, self.low_, self.grey_ = None, bits.low, False
            return bits
        if reset:
            self.threshold_, self.low_ = choose_threshold(samples, self.binarize, "X"), 0
            self.grey_ = mistakable(samples, self.threshold_)
        if self.grey_ and samples.dtype != bool:
            samples = samples > self.threshold_
        bits = read_bits(samples, self.threshold_, "X", self.low_)
        if reset:
            self.low_ = bits.low
        return bits

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        return tags
