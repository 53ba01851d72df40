"""What a run or a fit lost to its formats."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from neurosim.fixed.format import Fixed
from neurosim.fixed.rounding import Overflow


class Counts(NamedTuple):
    """The losses of one signal. `lost` counts updates that were not zero and rounded to zero."""

    saturations: int = 0
    wraps: int = 0
    lost: int = 0

    @classmethod
    def of(cls, format: Fixed, overflows: int, lost: int = 0) -> Self:
        wraps = int(overflows) if format.overflow is Overflow.WRAP else 0
        return cls(int(overflows) - wraps, wraps, int(lost))

    def __str__(self) -> str:
        return f"{self.saturations:,} saturations, {self.wraps:,} wraps, {self.lost:,} updates rounded to zero"


def describe(formats: Mapping[str, object], counters: Mapping[str, Counts]) -> list[str]:
    """One line per signal: its format, and its losses if it can have any."""
    width = max(map(len, formats), default=0)
    return [
        f"  {signal:<{width}}  {format}" + (f": {counters[signal]}" if signal in counters else "")
        for signal, format in formats.items()
    ]
