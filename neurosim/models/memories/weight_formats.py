"""Putting a memory's weights into a format. Recall depends on signs alone, so they may be scaled to fit."""

from typing import Any, NamedTuple

import numpy as np

from neurosim.arrays import Array, magnitude, narrowest_integer
from neurosim.errors import InputError
from neurosim.fixed.counters import Counts
from neurosim.fixed.format import Fixed
from neurosim.network.neurons import optional_format

_DEFAULT_BITS = 16  # for weights that are not whole numbers
_NEVER_CLIPPED_BITS = 8


class Stored(NamedTuple):
    """`format.real(raw)` is `scale` times the exact weights, rounded once."""

    raw: Array
    format: Fixed
    scale: float
    counts: Counts


def store(exact: Array, format: Any, seed: int, *, symmetric: bool) -> Stored:
    """`exact` in `format`, or in a format that suits it if that is None."""
    word = optional_format(format) or _suitable(exact)
    if not word.signed:
        raise InputError(f"format {word} is unsigned, and these weights have both signs; use 's{str(word)[1:]}'")
    if format is None and exact.dtype.kind == "i":
        return Stored(np.ascontiguousarray(exact, narrowest_integer(word.high)), word, 1.0, Counts())
    if word.bits == 1:
        scale, word = _sign_scale(exact, word), Fixed.of(True, 2, word.fraction)
        raw, overflows = _signs(exact, seed), 0
    else:
        scale = 1.0 if format is None else _scale(exact, word)
        raw, overflows = _rounded(exact * scale, word, seed)
    raw = raw.astype(narrowest_integer(word.high))
    if symmetric:  # draws differ across the diagonal, and recall must still settle
        raw = (upper := np.triu(raw, 1)) + upper.T
    lost = np.count_nonzero((raw == 0) & (exact != 0))
    return Stored(np.ascontiguousarray(raw), word, scale, Counts(overflows, 0, int(lost)))


def _suitable(exact: Array) -> Fixed:
    if exact.dtype.kind == "i":
        return Fixed.of(True, max(magnitude(exact), 1).bit_length() + 1, 0)
    return Fixed.holding(magnitude(exact), _DEFAULT_BITS)


def _scale(exact: Array, word: Fixed) -> float:
    peak, step = magnitude(exact), float(word.step)
    if peak == 0:
        return 1.0
    if exact.dtype.kind == "i":  # whole sums keep their ties if any exact scale fits
        divisor = int(np.gcd.reduce(exact, axis=None))
        if peak <= word.max and divisor % step == 0:
            return 1.0
        if peak // divisor <= word.high:
            return step / divisor
    return word.max / (peak if word.bits >= _NEVER_CLIPPED_BITS else _best_top(exact, peak, word.high))


def _best_top(exact: Array, peak: float, steps: int) -> float:
    """The weight to give the largest word. A short word loses least if it clips a few outliers."""
    counts, edges = np.histogram(np.abs(exact), bins=4096, range=(0, peak))
    sizes, tops = edges[1:], peak * 2 ** (-np.arange(48)[:, None] / 8)
    kept = np.minimum(np.rint(sizes / tops * steps), steps) * tops / steps
    return float(tops[np.argmin((kept - sizes) ** 2 @ counts), 0])


def _rounded(scaled: Array, word: Fixed, seed: int) -> tuple[Array, int]:
    """Clipped alike at both ends, whatever the overflow mode, so that neither sign is favoured."""
    clipped = np.count_nonzero(np.abs(scaled) > word.max + float(word.step) / 2)
    return word.raw(np.clip(scaled, -word.max, word.max), seed), int(clipped)


def _signs(exact: Array, seed: int) -> Array:
    """One bit holds -1 or +1. A coin decides for a zero: always taking one side would bias every field."""
    signs = np.sign(exact)
    zeros = signs == 0
    signs[zeros] = 2 * Fixed("u1/0", "stochastic").raw(np.full(np.count_nonzero(zeros), 0.5), seed) - 1
    return signs


def _sign_scale(exact: Array, word: Fixed) -> float:
    """The slope of the line that best fits the signs to the weights."""
    sizes = np.abs(exact, dtype=np.float64)
    return float(word.step) * float(sizes.sum() / (sizes**2).sum() if sizes.any() else 1)
