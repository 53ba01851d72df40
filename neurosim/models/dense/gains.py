"""Integer gains and biases in place of the real `slope * sum + offset` of each PE, in as few bits as will do."""

import math
from typing import NamedTuple

import numpy as np

from neurosim.arrays import Array, magnitude
from neurosim.errors import InputError
from neurosim.fixed.format import Fixed
from neurosim.fixed.rounding import Rounding, rounding_offset
from neurosim.models.dense.layers import require_exact
from neurosim.models.dense.staircase import Quantizer

_MOST_STEPS = 1024  # of a longer staircase, so many are placed, and the others fall evenly between them
_SPARE_BITS = 8  # that gains may take beyond `enough_bits`, if some are far smaller than the largest
_UNBOUNDED = 1 << 61
_FLOAT32_NOISE = 1e-6  # relative, after a few operations


class Line(NamedTuple):
    """The real net of each PE is `slopes * sum + offsets`. Its integer sum can go from `least` to `most`."""

    slopes: Array
    offsets: Array
    least: Array
    most: Array

    @property
    def directions(self) -> Array:
        """-1 where the net falls as the sum rises, and else 1."""
        return np.where(self.slopes < 0, -1, 1)

    def rising(self) -> "Line":
        """The same nets, as a function of `directions * sum`."""
        ends = np.stack([self.least, self.most]) * self.directions
        return Line(np.abs(self.slopes), self.offsets, ends.min(axis=0), ends.max(axis=0))


class NetTerms(NamedTuple):
    """`gains * sum + biases` is the net, with `fraction` bits after the point. `rounding` makes a code of it."""

    gains: Array
    biases: Array
    fraction: int
    rounding: Rounding = Rounding.HALF_EVEN


def are_whole(values: Array) -> bool:
    """True if they are whole numbers, but for the rounding errors of float32."""
    return bool(magnitude(values - np.rint(values)) <= _FLOAT32_NOISE * magnitude(values))


def rounded_terms(line: Line, most_bits: int, bias_fraction: int) -> NetTerms:
    """Gains that are exact or have `most_bits`, and biases that are exact or have `bias_fraction` at least."""
    first = unit_fraction(line.slopes)
    for fraction in range(first, first + most_bits):
        gains = np.ldexp(line.slopes, fraction)
        biases = np.ldexp(line.offsets, fraction)
        if are_whole(gains) and (fraction >= bias_fraction or are_whole(biases)):
            break
    _require_room(magnitude(gains) + magnitude(biases))
    return NetTerms(np.rint(gains).astype(np.int64), np.rint(biases).astype(np.int64), fraction)


def unit_fraction(slopes: Array) -> int:
    """The fraction bits with which the largest slope is stored as 1."""
    _, exponent = math.frexp(magnitude(slopes) or 1)
    return 1 - exponent


def thresholds(line: Line, quantizer: Quantizer, codes: Array) -> Array:
    """For each code and each PE of a rising line, the least sum that reaches the code; `most + 1` if none does."""
    shape = (len(codes), len(line.slopes))
    below = np.broadcast_to(line.least - 1, shape)
    above = np.broadcast_to(line.most + 1, shape)
    while (above - below > 1).any():  # bisection
        middle = (below + above + 1) >> 1
        reaches = quantizer.net_codes(line.slopes * middle + line.offsets) >= codes[:, None]
        below = np.where(reaches | (middle == above), below, middle)
        above = np.where(reaches, middle, above)
    return above


def staircase_terms(line: Line, quantizer: Quantizer, enough_bits: int) -> NetTerms:
    """The narrowest gains, and then the coarsest biases, that put each step on the sum where the real line has it.

    From `enough_bits` on, a step may be out by what gains of that width cannot resolve.
    """
    steps = _Steps(line.rising(), quantizer)
    tolerance = (quantizer.high - quantizer.low) * 2.0 ** (4 - enough_bits)  # in codes
    roundings = dict.fromkeys([Rounding.FLOOR, quantizer.rounding.native or Rounding.FLOOR])  # floor needs no adder
    first = unit_fraction(steps.slopes)
    for shift in range(max(first, 0), max(first + enough_bits + _SPARE_BITS, 1)):
        ideal_gains = np.ldexp(steps.slopes, shift)
        # If the gains are exact, more bits cannot be what is missing: the steps are uneven.
        may_miss = shift - first + 1 >= enough_bits and (ideal_gains % 1).any()
        for rounding in roundings:
            gains, least, most = steps.best_gains(ideal_gains, shift, rounding)
            miss = math.ldexp(int((least - most).max()), -shift)
            if miss <= (tolerance if may_miss else 0):
                biases = _coarsest_between(np.minimum(least, most), np.maximum(least, most))
                return NetTerms(gains * line.directions, biases, shift + quantizer.fraction, rounding)
    raise InputError(
        f"its quantiser rounds '{quantizer.rounding}', which spaces the steps of these sums unevenly; "
        "train it with ROUND, FLOOR or CEIL"
    )


class _Steps:
    """Where a quantiser's output rises, on the integer sums of a rising line."""

    def __init__(self, line: Line, quantizer: Quantizer) -> None:
        stride = (quantizer.high - quantizer.low) // _MOST_STEPS | 1  # odd, to meet both kinds of half-even tie
        self.slopes = line.slopes / quantizer.step  # in codes
        self._codes = np.arange(quantizer.low + 1, max(quantizer.high, quantizer.low + 1) + 1, stride)
        self._thresholds = thresholds(line, quantizer, self._codes)
        self._is_reached = self._thresholds <= line.most
        self._is_missed = self._thresholds > line.least
        self._format = quantizer.format

    def best_gains(self, ideal: Array, shift: int, rounding: Rounding) -> tuple[Array, Array, Array]:
        """`ideal` rounded down or up, whichever leaves more room for the bias; and the least and the most bias."""
        _require_room(math.ldexp(magnitude(self._codes) + 1, shift) + magnitude(ideal) * magnitude(self._thresholds))
        rounder = Fixed(self._format, rounding).rounder(shift)
        edges = (self._codes << shift) - rounding_offset(self._codes - 1, rounder, 0)  # the least net of each code
        gains = np.stack([np.floor(ideal), np.ceil(ideal)]).astype(np.int64)
        reaching = edges[:, None] - gains[:, None] * self._thresholds  # the bias that just reaches each edge
        least = reaching.max(axis=1, where=self._is_reached, initial=-_UNBOUNDED)
        most = reaching.min(axis=1, where=self._is_missed, initial=_UNBOUNDED) + gains - 1
        room = most - least
        goes_up = (room[0] < 0) & (room[1] > room[0])
        chosen = (goes_up.astype(int), np.arange(len(ideal)))
        return gains[chosen], least[chosen], most[chosen]


def _require_room(peak: float) -> None:
    require_exact(2 * int(peak), "a sum times its gain", "check the scales in the file")


def _coarsest_between(least: Array, most: Array) -> Array:
    """A number in each range, all with as many low zeros as can be, and then as small as can be."""
    zeros = next(zeros for zeros in range(60, -1, -1) if (-(-least >> zeros) <= most >> zeros).all())
    return np.asarray(np.clip(0, -(-least >> zeros), most >> zeros) << zeros)
