"""Damage to a running network. Each fault names its victims, or takes a seeded `fraction` of them."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from neurosim.arrays import Array, number, whole_number, whole_numbers
from neurosim.engines.simulator import Simulator
from neurosim.engines.state import State
from neurosim.errors import InputError, at, unknown
from neurosim.fixed.draws import seed_key
from neurosim.lab.curves import shares
from neurosim.lab.rewiring import rewired
from neurosim.lab.starts import choose, with_outputs
from neurosim.lowering.outputs import encode_driven
from neurosim.lowering.plan import Link, Plan
from neurosim.network.connections import stored, with_values
from neurosim.network.labels import numbered

Stream = tuple[int, int]  # a key, and the fault's place among those injected together


class Fault(ABC):
    @abstractmethod
    def strike(self, plan: Plan, state: State, stream: Stream) -> tuple[Plan, State]:
        """The plan and the state after the damage."""


@dataclass(frozen=True)
class Stuck(Fault):
    """PEs of a population or an input whose output stays at `value`. They no longer fire or learn."""

    population: Any
    value: float
    pes: Any = None
    _: KW_ONLY
    fraction: float | None = None

    def strike(self, plan: Plan, state: State, stream: Stream) -> tuple[Plan, State]:
        description, value = plan.network[self.population], number(self.value, "value")
        levels = getattr(getattr(description, "neuron", None), "levels", None)
        if levels is not None and value not in (*levels, 0):
            raise InputError(f"value is {value}; use one of the levels, {list(levels)}")
        group = plan.groups[description.name]
        victims = _victims(numbered(description, self.pes), self.fraction, group.size, stream, "pes")
        if (outside := victims >= group.size).any():
            raise InputError(f"there is no PE {victims[outside][0]}; they are numbered 0 to {group.size - 1}")
        pes, stuck = group.first + np.unique(victims), state.stuck.copy()
        stuck[pes] = True
        return plan, replace(with_outputs(state, pes, encode_driven(np.array(value), group.output)), stuck=stuck)


@dataclass(frozen=True)
class Dead(Fault):
    """PEs that fall silent: their output is 0, whatever their levels."""

    population: Any
    pes: Any = None
    _: KW_ONLY
    fraction: float | None = None

    def strike(self, plan: Plan, state: State, stream: Stream) -> tuple[Plan, State]:
        return Stuck(self.population, 0, self.pes, fraction=self.fraction).strike(plan, state, stream)


@dataclass(frozen=True)
class Cut(Fault):
    """Synapses, as `(source, target)` pairs, that carry nothing more. Learning does not bring them back."""

    connection: Any
    synapses: Any = None
    _: KW_ONLY
    fraction: float | None = None

    def strike(self, plan: Plan, state: State, stream: Stream) -> tuple[Plan, State]:
        link = _link(plan, self.connection)
        connection, places, values = link.connection, link.places, stored(link.connection.weights)
        cut = _synapses(link, len(places), self.synapses, self.fraction, stream)
        if link.learning is None:
            kept = np.ones(values.shape, bool)
            kept.reshape(-1)[places[cut]] = False
            return rewired(plan, state, replace(connection, weights=with_values(connection.weights, values * kept)))
        sources, targets, places = (np.delete(column, cut) for column in (*link.synapses[:2], places))
        left = sparse.csr_array((places, (sources, targets)), connection.weights.shape)
        delay = connection.delay.flat[left.data] if np.ndim(connection.delay) else connection.delay
        weights, traces = (np.delete(memory, link.first + cut) for memory in (state.weights, state.traces))
        thinned = replace(connection, weights=with_values(left, values.flat[left.data]), delay=delay)
        return rewired(plan, replace(state, weights=weights, traces=traces), thinned)


@dataclass(frozen=True)
class FlippedBits(Fault):
    """Bits of stored weights that flip once. Bit 0 is the lowest, and a signed word is in two's complement.

    With a `bit`, that one flips in each chosen synapse. Without, `fraction` is a share of all the bits.
    """

    connection: Any
    synapses: Any = None
    _: KW_ONLY
    bit: int | None = None
    fraction: float | None = None

    def strike(self, plan: Plan, state: State, stream: Stream) -> tuple[Plan, State]:
        link = _link(plan, self.connection)
        if (format := link.connection.format) is None:
            raise InputError(f"{link.connection.name!r} has no word to flip bits in; give it a format")
        places = link.places
        synapses, bits = self._bits(link, len(places), format.bits, stream)
        raw = link.weights.astype(np.int64) if link.learning is None else state.weights.copy()
        hit, words = places[synapses] if link.learning is None else link.first + synapses, raw.reshape(-1)
        np.bitwise_xor.at(words, hit, 1 << bits)
        words[hit] = (words[hit] - format.low) % (1 << format.bits) + format.low
        if link.learning is not None:
            return plan, replace(state, weights=raw)
        matrix = with_values(link.connection.weights, link.word.real(raw))
        return rewired(plan, state, replace(link.connection, weights=matrix))

    def _bits(self, link: Link, count: int, width: int, stream: Stream) -> tuple[Array, Array]:
        if self.bit is None:
            if self.synapses is not None:
                raise InputError("say which bit of these synapses flips, as in bit=0")
            return np.divmod(_victims(None, self.fraction, count * width, stream, "synapses"), width)
        if (bit := whole_number(self.bit, "bit", 0)) >= width:
            raise InputError(f"bit is {bit}; the bits of these weights are numbered 0 to {width - 1}")
        return _synapses(link, count, self.synapses, self.fraction, stream), np.array(bit)


def inject(simulator: Simulator, *faults: Fault, seed: int | None = None) -> Simulator:
    """Damage the network in the simulator's current tick, and return the simulator.

    `seed`, by default the simulator's, chooses the victims. A larger fraction includes a smaller one's.
    """
    if not isinstance(simulator, Simulator):
        raise InputError("faults strike a running network; give ns.Simulator(network)")
    if simulator.plan.has_python:
        raise InputError("a network with Python PEs cannot be damaged from outside; change simulator.pes instead")
    simulator.require_plain("damaged")
    key, plan, state = seed_key(simulator.seed if seed is None else seed), simulator.plan, simulator.state
    for place, fault in enumerate(faults):
        if not isinstance(fault, Fault):
            raise InputError(f"a {type(fault).__name__} is no fault; give Dead, Stuck, Cut or FlippedBits")
        with at(type(fault).__name__):
            plan, state = fault.strike(plan, state, (key, place))
    simulator.restart(replace(state, changed_at=state.tick), None if plan is simulator.plan else plan)
    return simulator


def _victims(named: Any, fraction: float | None, total: int, stream: Stream, what: str) -> Array:
    if (named is None) == (fraction is None):
        raise InputError(f"give either {what} or fraction")
    if named is None:
        count = round(shares(number(fraction, "fraction"), "fraction")[0] * total)
        return np.flatnonzero(choose(count, total, *stream))
    victims = np.atleast_1d(whole_numbers(named, what, 0))
    return np.argwhere(victims) if np.asarray(named).dtype == bool else victims


def _link(plan: Plan, connection: Any) -> Link:
    links, name = {link.connection.name: link for link in plan.links}, getattr(connection, "name", connection)
    if not isinstance(name, str) or name not in links:
        raise unknown("connection", name, links)
    return links[name]


def _synapses(link: Link, count: int, named: Any, fraction: float | None, stream: Stream) -> Array:
    """The numbers of the chosen synapses, among the `count` in `link.synapses`."""
    victims = _victims(named, fraction, count, stream, "synapses")
    if named is None or victims.size == 0:
        return victims.reshape(-1)
    if victims.ndim > 2 or victims.shape[-1] != 2:
        raise InputError("synapses must be pairs of a source and a target, as in [(0, 2), (1, 2)]")
    sources, targets, _, _ = link.synapses
    pairs, known = victims.reshape(-1, 2), targets.astype(np.int64) * link.source.size + sources
    keys = pairs[:, 1] * link.source.size + pairs[:, 0]
    if (absent := (pairs >= link.connection.weights.shape).any(axis=1) | ~np.isin(keys, known)).any():
        source, target = pairs[absent][0]
        raise InputError(f"{link.connection.name!r} has no synapse from {source} to {target}; name one it has")
    return np.asarray(known.searchsorted(np.unique(keys)))
