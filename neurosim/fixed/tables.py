"""Smooth functions as look-up tables. The engines and the Verilog read the same entries."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from neurosim import limits
from neurosim.arrays import Array, first_place, whole_numbers
from neurosim.errors import InputError
from neurosim.fixed.format import Fixed


@dataclass(frozen=True, eq=False)
class Table:
    """`entries[k]` is the stored `result` for the stored argument `argument.low + k`."""

    argument: Fixed
    result: Fixed
    entries: Array

    def __post_init__(self) -> None:
        entries = whole_numbers(self.entries, "entries")
        vars(self).update(argument=Fixed(self.argument), result=Fixed(self.result), entries=entries)
        limits.TABLE_BITS.check(self.argument.bits)
        if entries.shape != (count := 1 << self.argument.bits,):
            raise InputError(f"entries has shape {entries.shape}; give {count}, one per value of {self.argument}")
        self.result.require(self.result.real(entries), "entries")

    @classmethod
    def of(cls, function: Callable[[Any], Any], argument: str | Fixed, result: str | Fixed) -> Self:
        """Tabulate `function`. A value past the result's range takes the nearest end: it never wraps."""
        argument = Fixed(argument)
        limits.TABLE_BITS.check(argument.bits)
        values = evaluate(function, argument.real(np.arange(argument.low, argument.high + 1)))
        return cls(argument, Fixed(result), Fixed(result, overflow="saturate").raw(values))

    def __call__(self, values: Any) -> Array:
        """The real results for real `values`."""
        return self.result.real(self.entries[self.argument.raw(values) - self.argument.low])


def evaluate(function: Callable[[Any], Any], points: Array) -> Array:
    """`function` at each point, whether it takes arrays or single numbers."""
    with np.errstate(all="ignore"):
        try:
            values = np.broadcast_to(np.asarray(function(points), float), points.shape)
        except (TypeError, ValueError):
            values = np.array([_at_point(function, point) for point in points.tolist()])
    if not np.isfinite(values).all():
        point = points[first_place(~np.isfinite(values))]
        raise InputError(f"the function has no finite value at {point:g}; give an argument format that avoids it")
    return values


def _at_point(function: Callable[[Any], Any], point: float) -> float:
    try:
        return float(function(point))
    except (ArithmeticError, ValueError):
        return np.nan
