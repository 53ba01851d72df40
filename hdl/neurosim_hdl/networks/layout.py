"""What a host and a test bench need to know of a network's core, in either form."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from neurosim.arrays import Array
from neurosim.limits import Limit
from neurosim.lowering.firing import SPIKING, STOCHASTIC, THRESHOLD
from neurosim.lowering.plan import GroupPlan, InputPlan, Plan, PopulationPlan
from neurosim.network.connections import Connection
from neurosim.network.network import Network
from neurosim_hdl.frames import Frame

Extremes: TypeAlias = tuple[int, int]  # the least and the greatest value
TICK_BITS = 16  # of the tick's number, in a response
CHECKED = Limit(2**26, "values in one check of a network", "give fewer ticks")


@dataclass(frozen=True, eq=False)
class PEGroup:
    """An input or a population. `label` is its name in the Verilog, and `extremes` bound its stored outputs."""

    plan: GroupPlan
    label: str
    extremes: Extremes

    @property
    def size(self) -> int:
        return self.plan.size


class NetworkLayout(ABC):
    """A request has a field for each input, then `restart` and `repeats`.

    A response has one for each population, one for each that is counted, and then `tick`.
    """

    def __init__(self, plan: Plan, inputs: Sequence[PEGroup], layers: Sequence[PEGroup], counts: bool) -> None:
        self.plan = plan
        self.inputs = inputs
        self.layers = layers
        self.counts = counts
        by_name = {group.plan.name: group for group in (*inputs, *layers)}
        self.groups: Sequence[PEGroup] = [by_name[name] for name in plan.groups]
        self.pes = sum(layer.size for layer in layers)
        # For a population's name: an input of bits, which says which of its PEs are high at tick 0.
        self.cues: Mapping[str, PEGroup] = {}

    @property
    @abstractmethod
    def request(self) -> Frame: ...

    @property
    @abstractmethod
    def response(self) -> Frame: ...

    @property
    @abstractmethod
    def probes(self) -> dict[str, Frame]: ...

    @property
    def counted(self) -> list[PEGroup]:
        """The populations whose ticks spent high are counted."""
        return [layer for layer in self.layers if self.counts and has_two_levels(layer.plan)]

    @property
    def longest_request(self) -> int:
        """The most ticks that one request can ask for."""
        return self.request.fields[-1].high + 1

    @property
    def values_in_a_tick(self) -> int:
        """About how many a check keeps."""
        return self.plan.size + 64

    def check_length(self, ticks: int) -> None:
        """Refuse a run whose expected values would not fit in memory."""
        CHECKED.check(ticks * self.values_in_a_tick)


def has_two_levels(group: GroupPlan) -> bool:
    return isinstance(group, PopulationPlan) and group.constants.kind in (THRESHOLD, SPIKING, STOCHASTIC)


def input_plans(plan: Plan) -> list[InputPlan]:
    return [group for group in plan.groups.values() if isinstance(group, InputPlan)]


def count_name(layer: PEGroup) -> str:
    return f"{layer.label}_counts"


def slug(name: str) -> str:
    """What is plain in a user's name. A number in front keeps it distinct, and from being a keyword."""
    return "".join(f"_{word}" for word in re.findall("[A-Za-z0-9]+", name))[:24].rstrip("_")


def group_labels(plan: Plan) -> dict[str, str]:
    return {name: f"g{number}{slug(name)}" for number, name in enumerate(plan.groups)}


def padded(values: Any, length: int, mode: Any = "constant") -> Array:
    """`values`, with zeros after them along the last axis, up to `length`."""
    values = np.asarray(values, np.int64)
    widths = [(0, 0)] * (values.ndim - 1) + [(0, length - values.shape[-1])]
    return np.asarray(np.pad(values, widths, mode))


def stored_synapses(network: Network) -> int:
    """A weight that is fixed at zero needs no room."""
    return sum(map(_stored_synapses, network.connections))


def _stored_synapses(connection: Connection) -> int:
    weights = connection.weights
    if sparse.issparse(weights):
        return int(weights.nnz)
    return int(np.count_nonzero(weights) if connection.rule is None else weights.size)
