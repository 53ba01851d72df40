"""Fixed-point formats."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

import numpy as np

from neurosim import limits
from neurosim.arrays import EXACT_IN_FLOAT, Array, first_place, magnitude, numbers
from neurosim.errors import InputError, at
from neurosim.fixed.draws import seed_key
from neurosim.fixed.quantize import GUARD_BITS, NOT_FINITE, quantize_floats, quantize_integer
from neurosim.fixed.rounding import Overflow, Rounder, Rounding, rounder

_PLAIN = re.compile(r"([su])(\d{1,9})/([-+]?\d{1,9})")
_VENDOR = re.compile(r"ap_(u?)fixed<(\d{1,9}),([-+]?\d{1,9})(?:,(\w+))?(?:,(\w+))?(?:,0)?>")
_Q = re.compile(r"q(\d{1,9})\.(\d{1,9})")
_VENDOR_ROUNDING = {
    "ap_trn": Rounding.FLOOR,
    "ap_trn_zero": Rounding.ZERO,
    "ap_rnd": Rounding.HALF_UP,
    "ap_rnd_inf": Rounding.HALF_AWAY,
    "ap_rnd_conv": Rounding.HALF_EVEN,
}
_VENDOR_OVERFLOW = {"ap_wrap": Overflow.WRAP, "ap_sat": Overflow.SATURATE}
_FURTHEST_POINT = 256  # keeps every step and bound well inside float64


@dataclass(frozen=True, init=False, repr=False)
class Fixed:
    """A word and how values get into it. `Fixed("s8/4")` is signed: 8 bits in all, 4 of them fraction."""

    signed: bool
    bits: int
    fraction: int
    rounding: Rounding
    overflow: Overflow

    def __init__(self, text: "str | Fixed", rounding: str | None = None, overflow: str | None = None) -> None:
        if isinstance(text, Fixed):
            fields = dict(vars(text))
        else:
            with at(f"format {text!r}"):
                fields = _parse(text)
        if rounding is not None:
            fields["rounding"] = Rounding(rounding)
        if overflow is not None:
            fields["overflow"] = Overflow(overflow)
        vars(self).update(fields)

    @classmethod
    def of(
        cls, signed: bool, bits: int, fraction: int, rounding: str = "half-even", overflow: str = "saturate"
    ) -> Self:
        """A format from its parts. Words that neurosim sizes itself may pass 32 bits."""
        made = object.__new__(cls)
        modes = {"rounding": Rounding(rounding), "overflow": Overflow(overflow)}
        vars(made).update(signed=bool(signed), bits=int(bits), fraction=int(fraction), **modes)
        return made

    @classmethod
    def holding(cls, peak: float, bits: int, signed: bool = True) -> Self:
        """The finest format of `bits` bits that reaches past `peak`."""
        whole_bits = math.frexp(float(peak) * (1 + 2.0 ** (signed - bits)))[1] if peak else 1
        return cls.of(signed, bits, bits - signed - whole_bits)

    def __str__(self) -> str:
        return f"{'s' if self.signed else 'u'}{self.bits}/{self.fraction}"

    def __repr__(self) -> str:
        return f"Fixed('{self}', rounding='{self.rounding}', overflow='{self.overflow}')"

    @property
    def low(self) -> int:
        """The least stored integer."""
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def high(self) -> int:
        """The greatest stored integer."""
        return (1 << self.bits - self.signed) - 1

    @property
    def step(self) -> Fraction:
        """The value of the lowest bit."""
        return Fraction(1 << max(-self.fraction, 0), 1 << max(self.fraction, 0))

    @property
    def min(self) -> float:
        return math.ldexp(self.low, -self.fraction)

    @property
    def max(self) -> float:
        return math.ldexp(self.high, -self.fraction)

    def rounder(self, shift: int) -> Rounder:
        """How to store a value that has `shift` more fraction bits than this format."""
        return rounder(self.rounding, self.overflow, shift, self.low, self.high)

    def quantize(self, values: Any, seed: int = 0) -> Array:
        """The real values that this format keeps of `values`. `seed` drives stochastic rounding."""
        return self._convert(values, seed, np.float64, 2.0**-self.fraction)[0]

    def raw(self, values: Any, seed: int = 0) -> Array:
        """The integers that this format stores for `values`."""
        return self.raw_counted(values, seed)[0]

    def raw_counted(self, values: Any, seed: int = 0) -> tuple[Array, int]:
        """`raw`, and the number of values that saturated or wrapped."""
        return self._convert(values, seed, np.int64, 1)

    def real(self, raw: Any) -> Array:
        """The real values of stored integers."""
        return np.asarray(np.multiply(raw, 2.0**-self.fraction))[()]

    def require(self, values: Array, what: str) -> None:
        """Refuse values outside this format's range."""
        if values.size and (values.min() < self.min or values.max() > self.max):
            place = first_place((values < self.min) | (values > self.max))
            raise InputError(
                f"{what}{list(place) or ''} is {values[place]}, outside {self} ({self.min:.10g} to "
                f"{self.max:.10g}); widen the format, or clip on purpose with Fixed('{self}').quantize"
            )

    def _convert(self, values: Any, seed: int, dtype: type, unit: float) -> tuple[Array, int]:
        # The kernel finds NaN itself, which saves a pass over large arrays.
        floats = isinstance(values, np.ndarray) and values.dtype == np.float64
        given = values if floats else numbers(values, "values")
        out: Array = np.empty(given.shape, dtype)
        how, key = self.rounder(GUARD_BITS), seed_key(seed)
        if given.dtype.kind in "iu" and magnitude(given) > EXACT_IN_FLOAT:
            pairs = [quantize_integer(int(v), self.fraction, how, key, i) for i, v in enumerate(given.flat)]
            out.reshape(-1)[:], overflows = [raw * unit for raw, _ in pairs], sum(over for _, over in pairs)
        else:
            flat = np.require(given, np.float64, ["C", "W"]).reshape(-1)
            overflows = quantize_floats(flat, 2.0**self.fraction, how, key, unit, out.reshape(-1))
            if overflows == NOT_FINITE:
                numbers(given, "values")  # raises, and names the place
        return out[()], overflows


def _parse(text: object) -> dict[str, Any]:
    compact = re.sub(r"\s", "", text).lower() if isinstance(text, str) else ""
    rounding, overflow = Rounding.HALF_EVEN, Overflow.SATURATE
    if found := _PLAIN.fullmatch(compact):
        signed, bits, fraction = found[1] == "s", int(found[2]), int(found[3])
    elif found := _VENDOR.fullmatch(compact):
        signed, bits, fraction = not found[1], int(found[2]), int(found[2]) - int(found[3])
        rounding = _vendor_mode(found[4] or "ap_trn", _VENDOR_ROUNDING)
        overflow = _vendor_mode(found[5] or "ap_wrap", _VENDOR_OVERFLOW)
    elif found := _Q.fullmatch(compact):
        bits, fraction = int(found[1]) + int(found[2]), int(found[2])
        raise InputError(
            f"vendors read this differently; write 's{bits + 1}/{fraction}' if the sign bit is extra, "
            f"or 's{bits}/{fraction}' if it is counted"
        )
    else:
        raise InputError("write s or u, the width and the fraction bits, as in 's8/4' or 'u6/6'")
    limits.WORD_BITS.check(bits)
    if bits < 1 or abs(fraction) > _FURTHEST_POINT:
        raise InputError(f"give at least 1 bit, and a fraction from -{_FURTHEST_POINT} to {_FURTHEST_POINT}")
    return {"signed": signed, "bits": bits, "fraction": fraction, "rounding": rounding, "overflow": overflow}


def _vendor_mode(name: str, modes: dict[str, Any]) -> Any:
    if name not in modes:
        raise InputError(f"{name.upper()} is not supported here; use one of {', '.join(modes).upper()}")
    return modes[name]
