"""What a user meant by a float: 0.1 is one tenth, and `W / N` is a matrix of N-ths."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from neurosim.arrays import Array, magnitude, narrowest_integer

_CHUNK = 1 << 16  # values at a time, so that scratch arrays stay in the cache
_SHORT = 2**44  # numerators and denominators past this are no longer told apart from noise


def as_fraction(value: Any) -> Fraction:
    """The short decimal or simple fraction within rounding error of `value`, or else its exact value."""
    if not isinstance(value, float | np.floating):
        return Fraction(value.item() if isinstance(value, np.generic) else value)
    exact = Fraction(float(value))
    if exact.denominator <= 1024:
        return exact
    precision = np.finfo(type(value))
    simple = exact.limit_denominator(10 ** (precision.precision * 2 // 5 + 1))
    tolerance = abs(exact) * Fraction(_tolerance(precision.dtype))
    guesses = [guess for guess in (simple, Fraction(str(value))) if abs(guess - exact) <= tolerance]
    return min([exact, *(g for g in guesses if g.denominator < _SHORT)], key=lambda guess: guess.denominator)


def common_denominator(values: Array, peak: float | None = None) -> int | None:
    """The least denominator that `as_fraction` of all values share, if it is short. `peak` is their magnitude."""
    denominator = 1
    if values.dtype.kind != "f":
        return denominator
    peak, tolerance = peak or magnitude(values), _tolerance(values.dtype)
    for chunk in _chunks(values):
        while True:
            scaled = chunk * np.float64(denominator)
            if ((whole := np.rint(scaled)) == scaled).all():
                break
            misfits = np.abs(scaled - whole) > np.minimum(tolerance * np.abs(scaled), 2.0**-6)
            if not misfits.any():
                break
            wider = math.lcm(denominator, as_fraction(chunk[misfits.argmax()]).denominator)
            if wider == denominator or wider >= _SHORT or peak * wider >= _SHORT:
                return None
            denominator = wider
    return denominator


def in_units(values: Array, unit: Fraction, peak: float | None = None) -> Array:
    """The nearest whole number of `unit`s to each value, in the narrowest integer type. `peak` is their magnitude."""
    peak = peak or magnitude(values)
    if values.dtype.kind != "f" and unit.numerator == 1:
        raw = values.astype(narrowest_integer(int(max(peak, 1)) * unit.denominator))
        return raw if unit.denominator == 1 else np.asarray(raw * raw.dtype.type(unit.denominator))
    # Exact values go through their own denominator, where a float still holds every bit of them.
    denominator = common_denominator(values, peak) if peak > unit * _SHORT else None
    if denominator is not None and unit != Fraction(1, denominator) and (denominator * unit).numerator == 1:
        return in_units(in_units(values, Fraction(1, denominator)), unit * denominator)
    scale = np.float64(1 / unit)
    raw = np.empty(values.shape, narrowest_integer(round(peak * scale)))
    for chunk, out in zip(_chunks(values), _chunks(raw), strict=True):
        out[:] = np.rint(chunk * scale)
    return raw


def as_real(raw: Array, unit: Fraction) -> Array:
    """Whole numbers of `unit` as real numbers: integers if the unit is whole, else the nearest floats."""
    top, bottom = unit.as_integer_ratio()
    if bottom == 1:
        return raw.astype(np.int64) if top == 1 else raw.astype(np.int64) * top
    return (raw if top == 1 else raw * float(top)) / float(bottom)


def common_unit(units: Iterable[Fraction]) -> Fraction:
    """The largest unit of which each of `units` is a whole number."""
    ratios = [unit.as_integer_ratio() for unit in units] or [(1, 1)]
    return Fraction(math.gcd(*(top for top, _ in ratios)), math.lcm(*(bottom for _, bottom in ratios)))


def _tolerance(dtype: np.dtype[Any]) -> float:
    """A few roundings' worth, as in `3 * 0.1`; narrow floats have none to spare."""
    return float(np.finfo(dtype).eps) * (4 if dtype.itemsize >= 8 else 1)


def _chunks(values: Array) -> Iterator[Array]:
    flat = values.reshape(-1)
    return (flat[start : start + _CHUNK] for start in range(0, flat.size, _CHUNK))
