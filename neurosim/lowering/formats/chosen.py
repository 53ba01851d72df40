"""What lowering chose for the formats that a description left open, and the two ways to come by them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from neurosim.fixed.format import Fixed
from neurosim.fixed.tables import Table
from neurosim.network.populations import Population

WIDEST_SIGNAL = 32  # bits of the widest signals that lowering chooses


class FittedTable(NamedTuple):
    table: Table
    is_flat: bool  # True if the function is flat beyond the table, so that an argument past its ends loses nothing


@dataclass
class Chosen:
    """The choices of one lowering. Given to `lower` again, for the same network or a damaged one, they are kept."""

    signal_bits: int = WIDEST_SIGNAL
    weight_bits: dict[str, int] = field(default_factory=dict)  # by population, of the open weights into it
    formats: dict[str, Fixed] = field(default_factory=dict)  # by signal
    tables: dict[str, FittedTable] = field(default_factory=dict)  # by population, where either format was open
    sizes: dict[str, float] = field(default_factory=dict)  # by signal; the tolerance of `converged` is a share of each
    relaxation_ticks: float = 0  # the slowest time constant that the trial measured


class OpenFormats(ABC):
    """Gives lowering a format for each signal that has none, and notes it in `chosen`."""

    chosen: Chosen

    @abstractmethod
    def format(self, signal: str, bits: int, bound: float = math.inf) -> Fixed:
        """A format of about `bits` bits. The caller may know a `bound` on the signal."""

    @abstractmethod
    def table(self, population: Population) -> FittedTable:
        """The table of a curved activation whose argument or output is open."""

    @abstractmethod
    def short_formats(self, population: Population, largest_counts: Mapping[str, int]) -> Mapping[str, Fixed]:
        """The formats of a population that can work in 32 bits, by signal. It is empty for any other."""

    @abstractmethod
    def weight_bits(self, population: Population) -> range:
        """How many bits the open weights into a population may have."""


class KeptFormats(OpenFormats):
    """The formats that were chosen before."""

    def __init__(self, chosen: Chosen) -> None:
        self.chosen = replace(chosen, weight_bits=dict(chosen.weight_bits))

    def format(self, signal: str, bits: int, bound: float = math.inf) -> Fixed:
        return self.chosen.formats[signal]

    def table(self, population: Population) -> FittedTable:
        return self.chosen.tables[population.name]

    def short_formats(self, population: Population, largest_counts: Mapping[str, int]) -> Mapping[str, Fixed]:
        return self.chosen.formats if f"{population.name}.decay" in self.chosen.formats else {}

    def weight_bits(self, population: Population) -> range:
        """As many as before; or fewer, if damage has made the weights larger."""
        return range(self.chosen.weight_bits[population.name] + 1)
