"""Inputs, populations and connections as the fabric holds them: their names, their widths and their words."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from neurosim.arrays import Array
from neurosim.lowering.firing import ARBITER
from neurosim.lowering.plan import Link, PopulationPlan
from neurosim.network.connections import NET
from neurosim_hdl.frames import Field, ceil_div
from neurosim_hdl.networks.layout import Extremes, PEGroup, padded
from neurosim_hdl.stores import MemoryImage

WIDEST_SUM = 2**62
_WIDE_SUM = 2**32


def plain(name: str) -> str:
    """The name of a variable or a port, as Verilog can take it."""
    return name.replace("#", "")


def sum_name(port: str) -> str:
    return "sum" if port == NET else f"{plain(port)}_sum"


class PEVariable(NamedTuple):
    """Something that each PE remembers from tick to tick. `initial` is one value, or one for each PE."""

    name: str
    extremes: Extremes
    initial: Any = 0


@dataclass(frozen=True, eq=False)
class FabricGroup(PEGroup):
    """A scan goes through its PEs in `words` of `width` each. The last word may have places to spare."""

    width: int

    @property
    def words(self) -> int:
        return ceil_div(self.size, self.width)

    def in_words(self, values: Any, mode: str = "constant") -> Array:
        """A row for each word, from one value or from one for each PE."""
        return padded(np.broadcast_to(values, self.size), self.words * self.width, mode).reshape(-1, self.width)


@dataclass(frozen=True, eq=False)
class FabricPopulation(FabricGroup):
    """A population. `width` datapaths update its PEs, and `lanes` adders serve its synapses: PE j has j mod lanes."""

    plan: PopulationPlan
    lanes: int
    uses_generator: bool

    @property
    def rounds(self) -> int:
        """The PEs that each lane serves."""
        return ceil_div(self.size, self.lanes)

    @property
    def is_arbiter(self) -> bool:
        return self.plan.constants.kind == ARBITER

    @property
    def ports(self) -> list[str]:
        """The sums that a PE has: its net input, and one for each current or other port that is fed."""
        return [NET, *self.plan.ports]

    @property
    def output(self) -> PEVariable:
        return PEVariable("output", self.extremes, self.plan.initial)

    @cached_property
    def variables(self) -> dict[str, PEVariable]:
        """The variables that the neuron declares, and its currents. One that is always zero is left out."""
        variables = {}
        for name, declared in self.plan.variables.items():
            word = declared.word
            extremes = (0, word.peak) if word.format is None else (word.format.low, word.format.high)
            if word.peak:
                variables[name] = PEVariable(plain(name), extremes, declared.initial)
        return variables


@dataclass(frozen=True, eq=False)
class FabricConnection(ABC):
    """The shape of a connection's circuit. Other weights may be loaded into it later, in place of `link`'s."""

    link: Link
    label: str
    source: FabricGroup
    target: FabricPopulation

    @property
    def scale(self) -> int:
        """What its sum is multiplied by at the target. An arbiter only compares products, and needs no factor."""
        return 1 if self.target.is_arbiter else self.link.scale

    @cached_property
    def weight_extremes(self) -> Extremes:
        """The whole of a format that was named or that learns, and else the word that the weights need."""
        format = self.link.word.format
        if format is not None:
            return format.low, format.high
        field = Field.holding("weights", 1, np.append(self.link.weights, 0))
        return field.low, field.high

    @cached_property
    def sum_extremes(self) -> Extremes:
        """Of the sum of one target's products. It has room for any weights, unless open formats make that too wide."""
        products = [weight * value for weight in self.weight_extremes for value in self.source.extremes]
        fan_in = int(np.bincount(self.link.synapses.targets, minlength=1).max())
        low = max(min(*products, 0) * fan_in, -WIDEST_SUM)
        high = min(max(*products, 0) * fan_in, WIDEST_SUM - 1)
        if self.link.word.format is None and high - low > _WIDE_SUM:
            low, high = self.extremes_of_sums(self.link)
        field = Field.holding("sums", 1, [low, high])
        return field.low, field.high

    @abstractmethod
    def stores(self, link: Link) -> list[MemoryImage]:
        """The memories that hold the weights and delays of `link`. Raises `InputError` if they do not fit."""

    def extremes_of_sums(self, link: Link) -> Extremes:
        """The least and the greatest sum that the weights of `link` can give."""
        weights = link.synapses.weights.astype(np.int64)
        products = np.array([weights * value for value in (*self.source.extremes, 0)])
        least = np.zeros(self.target.size, np.int64)
        greatest = np.zeros(self.target.size, np.int64)
        np.add.at(least, link.synapses.targets, products.min(axis=0))
        np.add.at(greatest, link.synapses.targets, products.max(axis=0))
        return int(least.min()), int(greatest.max())
