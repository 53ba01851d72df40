"""How the host brings features of any size into the range of a format."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from neurosim.arrays import Array, numbers
from neurosim.errors import InputError
from neurosim.fixed.rounding import Mode
from neurosim.jit import kernel

HEADROOM = 4  # an input format reaches this many times further than the data that it was chosen for
_FURTHEST = 6  # no feature's own unit is so small that a sample lies more than this many from the mean
_LEAST_SPREAD = 1e-12  # as a part of a feature's size; anything less is the noise of a constant


class Scale(Mode):
    AUTO = "auto"
    FEATURES = "features"  # each feature is centred, and divided by its own spread
    SHARED = "shared"  # centred, with one gain for all, which keeps distances
    NONE = "none"


class ClippingWarning(UserWarning):
    """Values did not fit their format."""


@dataclass(frozen=True, eq=False)
class Scaling:
    """`(x - offset) * gain` for each feature, after making each sample one long if `unit_length` is set."""

    offset: Array
    gain: Array
    unit_length: bool = False

    def __post_init__(self) -> None:
        vars(self).update(
            {name: numbers(vars(self)[name], name).astype(float) for name in ("offset", "gain")}
        )

    @classmethod
    def identity(cls, features: int) -> Self:
        return cls(np.zeros(features), np.ones(features))

    def apply(self, samples: Array) -> Array:
        if self.unit_length:
            lengths = np.hypot.reduce(samples, axis=1, keepdims=True, initial=0.0, dtype=float)
            samples = samples / np.where(lengths, lengths, 1)
        scaled: Array = samples - self.offset
        scaled *= self.gain
        return scaled

    def undo(self, scaled: Array) -> Array:
        return np.asarray(scaled / self.gain + self.offset)


class Survey(NamedTuple):
    """The extent of each feature."""

    least: Array
    most: Array
    mean: Array
    deviation: Array
    whole: bool  # every value is a whole number

    @classmethod
    def of(cls, samples: Array) -> Self:
        samples = np.require(samples, np.float64, ["C", "W"])
        least, most, (sums, squares) = samples[0].copy(), samples[0].copy(), np.zeros((2, samples.shape[1]))
        fractions = _survey(samples, least, most, sums, squares)
        if not np.isfinite(squares).all():
            raise InputError(f"column {np.isfinite(squares).argmin()} varies by over 1e150; scale it down")
        shift = sums / len(samples)
        deviation = np.sqrt(np.maximum(squares / len(samples) - shift**2, 0))
        return cls(least, most, samples[0] + shift, deviation, not fractions)

    @property
    def size(self) -> Array:
        return np.asarray(np.maximum(self.most, -self.least))

    def scaling(self, scale: Scale, length: float) -> Scaling:
        """The scaling after which a typical sample lies `length` from the origin."""
        if scale is Scale.NONE:
            return Scaling.identity(len(self.mean))
        size = self.size
        varies = self.deviation > _LEAST_SPREAD * size
        if not varies.any():  # one sample so far: its size is all there is to go by
            return Scaling(0 * size, np.full(len(size), length / (np.hypot.reduce(size) or 1)))
        units = np.ones(len(size))
        if scale is Scale.FEATURES or (scale is Scale.AUTO and not self._like_pixels()):
            units = np.maximum(self.deviation, self._furthest() / _FURTHEST)
            units = np.where(varies, units, np.maximum(size, units.max()))
        return Scaling(self.mean, length / np.hypot.reduce(self.deviation / units) / units)

    def peak(self, scaling: Scaling) -> float:
        """The largest magnitude after `scaling`."""
        return float(np.abs((np.stack([self.least, self.most]) - scaling.offset) * scaling.gain).max())

    def length(self, scaling: Scaling) -> float:
        """The root mean square length of a sample after `scaling`."""
        return float(np.hypot.reduce(np.hypot(self.deviation, self.mean - scaling.offset) * scaling.gain))

    def _furthest(self) -> Array:
        return np.asarray(np.maximum(self.most - self.mean, self.mean - self.least))

    def _like_pixels(self) -> bool:
        """Whether most features span one range, and those that fall far short of it are merely seldom lit."""
        ranges = self.most - self.least
        faint = ranges < ranges.max() / 4
        seldom = self.mean - self.least <= ranges / 8
        return bool(np.median(ranges[ranges > 0]) > 0.9 * ranges.max() and seldom[faint].all())


def warn_of_clipping(count: int, signal: str, format: object) -> None:
    if count:
        warnings.warn(
            f"{count:,} values of {signal} did not fit {format}; "
            "fit on data that spans them, or widen that format",
            ClippingWarning,
            stacklevel=4,
        )


@kernel
def _survey(samples: Array, least: Array, most: Array, sums: Array, squares: Array) -> int:
    """One pass. Sums are taken from the first sample, so that a large offset costs no precision."""
    fractions = 0
    for row in range(len(samples)):
        for column in range(len(least)):
            value = samples[row, column]
            least[column] = value if value < least[column] else least[column]
            most[column] = value if value > most[column] else most[column]
            fractions += value != np.floor(value)
        for column in range(len(least)):
            offset = samples[row, column] - samples[0, column]
            sums[column] += offset
            squares[column] += offset * offset
    return fractions
