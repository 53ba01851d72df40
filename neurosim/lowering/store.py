"""From real coefficients to the integer gains of a `Store`, and the ledger of what each store may lose."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from neurosim.arrays import Array
from neurosim.errors import LimitError
from neurosim.fixed.draws import DRAW_BITS
from neurosim.fixed.exact import as_fraction
from neurosim.fixed.format import Fixed
from neurosim.fixed.rounding import Rounding
from neurosim.fixed.store import WIDEST, Store

FIRST_COUNTER = 2  # the two loss counts before it are for losses that do no harm


def weighted_sum(
    coefficients: Sequence[Fraction], peaks: Sequence[int], format: Fixed, counter: int, what: str
) -> tuple[list[int], Store]:
    """Integer gains, and the `Store` that puts `Σ gain·raw` in `format`, for the real sum `Σ coefficient·raw`."""
    gains, denominator = whole_gains([coefficient / format.step for coefficient in coefficients])
    shift = (denominator & -denominator).bit_length() - 1
    divisor = denominator >> shift
    needed = DRAW_BITS + 1 if format.rounding is Rounding.STOCHASTIC else 2
    guard = max(needed - shift, 0) if divisor > 1 else 0
    require_fit(max(largest_sum(gains, peaks), denominator) << guard, what)
    return gains, Store(divisor, guard, format.rounder(shift + guard), counter)


def whole_gains(coefficients: Sequence[Fraction]) -> tuple[list[int], int]:
    """The numerators of `coefficients` over their common denominator, and that denominator."""
    denominator = math.lcm(*(coefficient.denominator for coefficient in coefficients))
    return [int(coefficient * denominator) for coefficient in coefficients], denominator


def largest_sum(gains: Sequence[int], peaks: Sequence[int]) -> int:
    """The largest that `Σ gain·raw` can be, given the peak of each raw value."""
    return sum(abs(gain) * max(peak, 1) for gain, peak in zip(gains, peaks, strict=True))


def require_fit(peak: int, what: str) -> None:
    """Refuse a value that would pass 63 bits."""
    if peak >= WIDEST:
        raise LimitError(
            f"{what} needs {peak.bit_length() + 1} bits, past the limit of 63; "
            "narrow the formats of the weights and signals that go into it"
        )


def constant(value: Any, bits: int) -> Fraction:
    """A rate or a gain, exactly if its numerator is short, and else to two thirds of `bits` significant bits."""
    exact = as_fraction(value)
    significant = 2 * bits // 3
    if abs(exact.numerator) < 2**significant or exact.denominator == 1:
        return exact
    step = Fraction(2) ** (math.frexp(exact)[1] - significant)
    return round(exact / step) * step


class Ledger:
    """The signals that a run counts losses for, each with its format and its place in the loss counts."""

    def __init__(self) -> None:
        self.formats: dict[str, Fixed] = {}
        self.counters: dict[str, int] = {}

    def counter(self, signal: str, format: Fixed) -> int:
        """The place of a signal's count of overflows. The next place counts its lost updates."""
        self.formats[signal] = format
        return self.counters.setdefault(signal, self.size)

    def rearranged(self, loss_counts: Array, signals: Iterable[str]) -> Array:
        """The counts of another ledger, which has `signals` in that order, laid out for this one."""
        counts = np.zeros(self.size, np.int64)
        counts[:FIRST_COUNTER] = loss_counts[:FIRST_COUNTER]
        for signal, pair in zip(signals, np.reshape(loss_counts[FIRST_COUNTER:], (-1, 2)), strict=True):
            if signal in self.counters:
                counts[self.counters[signal] :][:2] = pair
        return counts

    @property
    def size(self) -> int:
        """The number of loss counts."""
        return FIRST_COUNTER + 2 * len(self.counters)
