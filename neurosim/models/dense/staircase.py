"""The quantisers that a network was trained with, and a float layer that ends in one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosim.arrays import Array
from neurosim.fixed.format import Fixed
from neurosim.fixed.rounding import Mode, Rounding
from neurosim.models.dense.layers import FloatDense

_DECIMALS = 11  # of a code, that a sum in float64 has right


class QuantizerRounding(Mode):
    """How a quantiser makes a whole number. A mode that formats have too has the same name there."""

    HALF_EVEN = "half-even"
    HALF_AWAY = "half-away"
    HALF_ZERO = "half-zero"
    FLOOR = "floor"
    CEIL = "ceil"
    ZERO = "zero"
    AWAY = "away"
    SIGN = "sign"  # 1 from zero up, else 0

    @property
    def native(self) -> Rounding | None:
        """The same mode of a format, if there is one."""
        return next((mode for mode in Rounding if mode.value == self.value), None)


_FORMULAS: dict[QuantizerRounding, Callable[[Array], Any]] = {
    QuantizerRounding.HALF_EVEN: np.rint,
    QuantizerRounding.HALF_AWAY: lambda values: np.sign(values) * np.floor(np.abs(values) + 0.5),
    QuantizerRounding.HALF_ZERO: lambda values: np.sign(values) * np.ceil(np.abs(values) - 0.5),
    QuantizerRounding.FLOOR: np.floor,
    QuantizerRounding.CEIL: np.ceil,
    QuantizerRounding.ZERO: np.trunc,
    QuantizerRounding.AWAY: lambda values: np.sign(values) * np.ceil(np.abs(values)),
    QuantizerRounding.SIGN: lambda values: np.heaviside(values, 1),
}


@dataclass(frozen=True)
class Quantizer:
    """Rounds to the whole numbers from `low` to `high`, its codes. A code stands for `code * 2**-fraction`."""

    rounding: QuantizerRounding
    low: int
    high: int
    fraction: int = 0

    def __post_init__(self) -> None:
        vars(self).update(rounding=QuantizerRounding(self.rounding))

    @property
    def step(self) -> float:
        return 2.0**-self.fraction

    @property
    def all_codes(self) -> Array:
        return np.arange(self.low, self.high + 1)

    @property
    def format(self) -> Fixed:
        """The narrowest format that has its codes."""
        return narrowest(np.array([self.low, self.high]), self.fraction)

    @property
    def fills_format(self) -> bool:
        """False for a narrow range, at whose ends the format does not saturate."""
        return self.low == self.format.low and self.high == self.format.high

    def codes(self, values: Array) -> Array:
        """The code of each real value, as a float."""
        rounded = _FORMULAS[self.rounding](values / self.step)
        return np.asarray(np.clip(rounded, self.low, self.high))

    def net_codes(self, nets: Array) -> Array:
        """As `codes`, for sums in float64. One that lies on a step stays there, whatever its rounding errors."""
        return self.codes(np.round(nets / self.step, _DECIMALS) * self.step)


@dataclass(frozen=True, eq=False)
class Staircase(FloatDense):
    """A float layer whose activation is a quantiser. With `levels`, each code outputs its own whole number."""

    quantizer: Quantizer
    levels: Array | None = None

    @property
    def outputs(self) -> Array:
        """The real output for each code."""
        return self.quantizer.all_codes * self.quantizer.step if self.levels is None else self.levels

    @property
    def is_step(self) -> bool:
        """True if its outputs are 0 and 1."""
        quantizer = self.quantizer
        return self.levels is None and (quantizer.low, quantizer.high, quantizer.fraction) == (0, 1, 0)

    def curve(self, net: Array) -> Array:
        codes = self.quantizer.net_codes(net)
        if self.levels is None:
            return codes * self.quantizer.step
        return np.asarray(self.levels[codes.astype(np.int64) - self.quantizer.low], float)


def narrowest(stored: Array, fraction: int, signed: bool = False) -> Fixed:
    """The narrowest format for these stored integers. It has a sign if they need one, or if `signed` is set."""
    least = int(stored.min())
    signed = signed or least < 0
    magnitude_bits = max(int(stored.max()), -least - 1, 1).bit_length()
    return Fixed.of(signed, magnitude_bits + signed, fraction)
