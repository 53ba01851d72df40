"""How the host brings features of any size into the range of a format."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from neurosim.arrays import Array, first_place, numbers
from neurosim.errors import InputError
from neurosim.fixed.format import Fixed
from neurosim.fixed.quantize import GUARD_BITS
from neurosim.fixed.rounding import Mode
from neurosim.jit.lanes import aligned_zeros, padded
from neurosim.models.dense.kernels import FeatureMap, scale_and_store, survey_columns

HEADROOM = 4  # an input format reaches this many times further than the data that it was chosen for
_MOST_UNITS = 6  # a feature's unit is large enough that no sample lies more than this many from the mean
_OUTLIER_SPANS = 6  # an outlier lies outside its feature's middle 95% by this many times that span
_ROWS_TO_SCREEN = 128
_LEAST_ROWS_TO_TRIM = 20
_LEAST_SPREAD = 1e-12  # as a part of a feature's size; anything less is the rounding error of a constant
_TILE_VALUES = 255


class Scale(Mode):
    AUTO = "auto"
    FEATURES = "features"  # each feature is centred, and divided by its own spread
    SHARED = "shared"  # centred, with one gain for all, which keeps distances
    NONE = "none"


class ClippingWarning(UserWarning):
    """Warns that values did not fit their fixed-point format, or were clipped as outliers."""


@dataclass(frozen=True, eq=False)
class Scaling:
    """`(x - offset) * gain` for each feature, after normalising each sample if `unit_length` is set.

    `bounds`, a row of lows and a row of highs, first clips the features that had outliers.
    `trained_format` is that of a network which was trained on rounded inputs. Rounding and clipping are then part of
    its function: they apply in floats too, and nothing warns of them.
    """

    offset: Array
    gain: Array
    unit_length: bool = False
    bounds: Array | None = None
    trained_format: Fixed | None = None

    def __post_init__(self) -> None:
        vars(self).update(
            offset=numbers(self.offset, "offset").astype(float),
            gain=numbers(self.gain, "gain").astype(float),
        )

    @classmethod
    def identity(cls, features: int, unit_length: bool = False) -> Self:
        return cls(np.zeros(features), np.ones(features), unit_length)

    @classmethod
    def of_line(cls, gain: Array, shift: Array, unit_length: bool = False) -> Self:
        """The scaling that gives `x * gain + shift`."""
        if not gain.all():
            raise InputError(f"feature {np.abs(gain).argmin()} is multiplied by zero; leave it out")
        return cls(-shift / gain + 0.0, gain, unit_length)

    def apply(self, samples: Array) -> Array:
        """Finite samples, scaled."""
        scaled, _ = self.encode(samples, None)
        return scaled

    def encode(self, samples: Array, format: Fixed | None, word: type | None = None) -> tuple[Array, int]:
        """Finite samples, scaled, as `format` stores them or else as floats; and how many values did not fit.

        With a `word`, the rows have that type and are padded to lanes.
        """
        if format is None and self.trained_format:
            stored, _ = self.encode(samples, self.trained_format)
            return self.trained_format.real(stored), 0
        features = self.gain.size
        if not samples.shape[1:] == self.offset.shape == self.gain.shape:
            raise InputError(f"X has shape {samples.shape}; give rows of {features} features")
        if self.unit_length:
            lengths = np.hypot.reduce(samples, axis=1, keepdims=True, initial=0.0, dtype=float)
            samples = samples / np.where((lengths > 0) & (lengths < np.inf), lengths, 1)
        bounds = np.empty((2, features))
        bounds[:] = [[-np.inf], [np.inf]] if self.bounds is None else self.bounds
        mapping = FeatureMap(self.offset, self.gain, *bounds)
        if word:
            width = padded(features)
            out = aligned_zeros(len(samples) * width, word)
        else:
            width = features
            out = np.empty(len(samples) * width, np.int64 if format else float)
        rounder = format.rounder(GUARD_BITS) if format else None
        steps_per_unit = 2.0**format.fraction if format else 1.0
        tile = np.zeros((_TILE_VALUES // width + 1, width))
        clipped = scale_and_store(_as_floats(samples), mapping, steps_per_unit, rounder, tile, out)
        return out.reshape(-1, width), 0 if self.trained_format else clipped

    def undo(self, scaled: Array) -> Array:
        return np.asarray(scaled / self.gain + self.offset)

    def warn_of_outliers(self, samples: Array) -> None:
        if self.bounds is None or self.trained_format:
            return
        lows, highs = self.bounds
        outside = (samples < lows) | (samples > highs)
        if not outside.any():
            return
        count = np.count_nonzero(outside)
        subject = "1 outlier was clipped," if count == 1 else f"{count:,} outliers were clipped, first"
        place = first_place(outside)
        warnings.warn(
            f"{subject} X{list(place)} = {samples[place]:g}; "
            "mend the outliers, take the logarithm, or scale the features yourself and set scale='none'",
            ClippingWarning,
            stacklevel=4,
        )


class Survey(NamedTuple):
    """The statistics of each feature, from which a scaling is chosen."""

    least: Array
    most: Array
    mean: Array
    deviation: Array
    bounds: Array | None = None  # to which the samples were clipped first

    @classmethod
    def of(cls, samples: Array) -> Self:
        samples = _as_floats(samples)
        least = samples[0].copy()
        most = samples[0].copy()
        sums, squares = np.zeros((2, samples.shape[1]))
        survey_columns(samples, least, most, sums, squares)
        mean_offset = sums / len(samples)  # from the first sample, so that a large mean costs no precision
        mean_square = squares / len(samples)
        if not np.isfinite(mean_square).all():
            raise InputError(f"column {np.isfinite(mean_square).argmin()} varies by over 1e150; scale it down")
        too_faint = (least < most) & (most - least < 1e-150)
        if too_faint.any():
            raise InputError(f"column {too_faint.argmax()} varies by under 1e-150; scale it up")
        deviation = np.sqrt(np.maximum(mean_square - mean_offset**2, 0))
        return cls(least, most, samples[0] + mean_offset, deviation)

    @property
    def size(self) -> Array:
        """The largest magnitude of each feature."""
        return np.asarray(np.maximum(self.most, -self.least))

    def trimmed(self, samples: Array, scale: Scale) -> Self:
        """This survey of `samples` without their outliers, which would set the scale and squash the rest."""
        if scale is Scale.NONE:
            return self
        few = samples[:: len(samples) // _ROWS_TO_SCREEN + 1]  # a stricter test on these clears most data quickly
        if self._outlier_bounds(few, _OUTLIER_SPANS / 3) is None:
            return self
        bounds = self._outlier_bounds(samples, _OUTLIER_SPANS)
        if bounds is None:
            return self
        return self.of(samples.clip(*bounds))._replace(bounds=bounds)

    def scaling(self, scale: Scale, length: float) -> Scaling:
        """The scaling after which a typical sample lies `length` from the origin."""
        features = len(self.mean)
        if scale is Scale.NONE:
            return Scaling.identity(features)
        varies = self.deviation > _LEAST_SPREAD * self.size
        if not varies.any():  # all samples are alike, so only their size can set the gain
            gain = length / (np.hypot.reduce(self.size) or 1)
            return Scaling(np.zeros(features), np.full(features, gain))
        units = np.ones(features)
        if scale is Scale.FEATURES or (scale is Scale.AUTO and not self._like_pixels()):
            furthest = np.maximum(self.most - self.mean, self.mean - self.least)
            units = np.maximum(self.deviation, furthest / _MOST_UNITS)
            units = np.where(varies, units, np.maximum(self.size, units.max()))
        gain = length / np.hypot.reduce(self.deviation / units) / units
        return Scaling(self.mean, gain, bounds=self.bounds)

    def peak(self, scaling: Scaling) -> float:
        """The largest magnitude after `scaling`."""
        ends = np.stack([self.least, self.most])
        return float(np.abs((ends - scaling.offset) * scaling.gain).max())

    def length(self, scaling: Scaling) -> float:
        """The root mean square length of a sample after `scaling`."""
        sizes = np.hypot(self.deviation, self.mean - scaling.offset) * scaling.gain
        return float(np.hypot.reduce(sizes))

    def _outlier_bounds(self, rows: Array, spans: float) -> Array | None:
        """Lows and highs for the features that go `spans` outside the middle 95% of `rows`; None if none does."""
        if len(rows) < _LEAST_ROWS_TO_TRIM:
            return None
        ordered = np.sort(rows, axis=0)
        tail = len(rows) // 40 + 1
        low = ordered[tail].astype(float)
        high = ordered[-1 - tail].astype(float)
        quarter = len(rows) // 4
        mostly_constant = ordered[quarter] == ordered[-1 - quarter]
        # Such a feature, like a pixel that is seldom lit, is judged by the widest span of any.
        span = np.where(mostly_constant, (high - low).max() or np.inf, high - low)
        has_outliers = np.maximum(self.most - high, low - self.least) > spans * span
        if not has_outliers.any():
            return None
        margin = np.where(has_outliers, span / 2, np.inf)
        return np.stack([low - margin, high + margin])

    def _like_pixels(self) -> bool:
        """True if most features span one range, and those that fall far short of it are seldom above their least."""
        ranges = self.most - self.least
        faint = ranges < ranges.max() / 4
        seldom_lit = self.mean - self.least <= ranges / 8
        return bool(np.median(ranges[ranges > 0]) > 0.9 * ranges.max() and seldom_lit[faint].all())


def _as_floats(samples: Array) -> Array:
    """The one kind of array that the kernels are compiled for."""
    return np.require(samples, np.float64, ["C", "W"])


def warn_of_clipping(count: int, signal: str, format: Fixed | None) -> None:
    if count:
        warnings.warn(
            f"{count:,} values of {signal} did not fit {format}; fit on data that spans them, or widen that format",
            ClippingWarning,
            stacklevel=4,
        )
