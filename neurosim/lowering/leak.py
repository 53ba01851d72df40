"""A variable that leaks, as the state `u` and the synaptic currents do: `v += (drive - v) / tau + jump`."""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from neurosim.arrays import Array, magnitude
from neurosim.errors import InputError
from neurosim.fixed.draws import SIGNAL_ROUNDING
from neurosim.fixed.format import Fixed
from neurosim.fixed.rounding import apply_overflow
from neurosim.fixed.store import rounded
from neurosim.jit import scalar
from neurosim.lowering.constants import NO_PORT, OUTPUT_DRAW, STATE, STATE_DRAW, Leak, LocalMemory
from neurosim.lowering.plan import Word
from neurosim.lowering.store import constant, weighted_sum

# A variable with no leak has no bound. It gets the room, and the bits, that this time constant would need.
_LEAKLESS_TAU = 2**16
NO_INPUT = Word(Fraction(0), 0)


def real_integrate(value: Array, tau: Any, drive: Any, jump: Any) -> Array:
    """The real equation. With an infinite `tau`, the value gains the drive whole."""
    step = np.where(np.isinf(tau), drive, (drive - value) / tau)
    moved: Array = value + step + jump
    return moved


@scalar
def integrate(pe: LocalMemory, row: int, drive: Any, counted: Any) -> Any:
    """The next value of the variable in `row`, rounded once. Its losses are counted where `counted` is 1."""
    how = pe.leaks[row]
    value = pe.variables[row]
    exact = pe.parameters[how.gains] * value + pe.parameters[how.gains + 1] * drive
    if how.port != NO_PORT:
        exact = exact + how.port_gain * pe.ports[how.port]
    draw_index = STATE_DRAW if row == STATE else OUTPUT_DRAW + row
    moved = rounded(exact, how.store, pe.rng, SIGNAL_ROUNDING, draw_index)
    stored = apply_overflow(moved, how.store.rounder)
    pe.loss_counts[how.store.counter] += (stored != moved) & counted
    if how.counts_lost:
        pe.loss_counts[how.store.counter + 1] += (moved == value) & (exact != how.whole * value) & counted
    return stored


def memory_span(tau: Any) -> float:
    """The most strikes' worth of input that a variable with this `tau`, or these, can hold."""
    return float(np.where(np.isinf(tau), _LEAKLESS_TAU, tau).max())


def stall_bits(tau: Any) -> int:
    """The extra bits that a variable needs. It stalls once its move rounds to zero, tau/2 steps short of its target."""
    return math.ceil(math.log2(memory_span(tau))) + 2


class Decay(NamedTuple):
    """`1 / tau` for each PE, as `numerators / denominator`."""

    numerators: Array
    denominator: int
    leakless: Array  # true where tau is infinite

    @classmethod
    def of(cls, tau: Any, format: Fixed | None, bits: int) -> "Decay":
        """Rounded to `format` if there is one; else exact, if the time constants have a short common multiple."""
        leakless = np.asarray(np.isinf(tau))
        if format is None:
            exact = _exact_shares(np.asarray(tau), bits)
            if exact is not None:
                return cls(*exact, leakless)
            fraction = min(bits // 2 + math.ceil(math.log2(memory_span(tau))), 40)
            format = Fixed.of(False, fraction + 1, fraction)
        if format.fraction < 0 or format.fraction > 60:
            raise InputError(f"decay_format is {format}; give one with 0 to 60 fraction bits")
        shares = np.asarray(1 / np.asarray(tau, float))
        format.require(shares, "1 / tau")
        return cls(np.asarray(format.raw(shares)), 1 << format.fraction, leakless)


def _exact_shares(taus: Array, bits: int) -> tuple[Array, int] | None:
    distinct, which = np.unique(taus, return_inverse=True)
    shares = []
    denominator = 1
    for tau in distinct.tolist():
        shares.append(Fraction(0) if math.isinf(tau) else 1 / constant(tau, bits))
        denominator = math.lcm(denominator, shares[-1].denominator)
        if len(distinct) > 1 and denominator >= 2 ** (2 * bits // 3):
            return None
    if denominator >= 2**62:
        raise InputError(f"tau is {distinct[0]:g}, past any format; give inf for no leak")
    numerators = np.array([int(share * denominator) for share in shares], np.int64)
    return numerators[which].reshape(taus.shape), denominator


def lower_leak(decay: Decay, drive: Word, port: Word, format: Fixed, counter: int) -> tuple[Leak, tuple[Array, Array]]:
    """The constants of one step, and each PE's `keep` and `take`. A drive or a port that is absent is `NO_INPUT`."""
    keep_share, keeps = _factored(decay.denominator - decay.numerators, decay.denominator)
    take_share, takes = _factored(np.where(decay.leakless, decay.denominator, decay.numerators), decay.denominator)
    peak = Word.of(format).peak
    coefficients = [keep_share * format.step, take_share * drive.unit, port.unit, format.step]
    peaks = [magnitude(keeps) * peak, magnitude(takes) * drive.peak, port.peak, peak]
    (keep, take, port_gain, whole), store = weighted_sum(coefficients, peaks, format, counter, "the state's step")
    return Leak(whole=whole, port_gain=port_gain, store=store), (keep * keeps, take * takes)


def _factored(numerators: Array, denominator: int) -> tuple[Fraction, Array]:
    """The largest fraction that all of `numerators / denominator` are multiples of, and those multiples."""
    common = int(np.gcd.reduce(numerators, axis=None))
    return Fraction(common, denominator), np.asarray(numerators // max(common, 1))
