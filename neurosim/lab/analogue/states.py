"""Reading and setting the real states of analogue PEs.

A leaky PE's state is its `u`. Any other PE's is its output.
"""

from typing import NamedTuple

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.simulator import Simulator
from neurosim.engines.state import State
from neurosim.engines.twin.plan import twin_plan
from neurosim.errors import FormatOverflowError, InputError
from neurosim.fixed.draws import seed_key
from neurosim.fixed.tables import sample
from neurosim.lab.analogue.equations import analogue_populations
from neurosim.lab.analogue.shapes import bend
from neurosim.lab.starts import random_shares, trial_seed, with_initial, with_outputs
from neurosim.lowering.activation import LoweredActivation
from neurosim.lowering.constants import STATE
from neurosim.lowering.firing import model_of
from neurosim.lowering.formats.naming import named_format
from neurosim.lowering.plan import PopulationPlan
from neurosim.network.network import Network, population_places
from neurosim.network.neurons import Leaky
from neurosim.network.populations import Population


def own_states(group: Population) -> Array:
    """The real states that a population starts from."""
    model = model_of(group)
    return model.real_variables()["state"] if isinstance(group.neuron, Leaky) else model.real_outputs()


def state_signal(group: Population) -> str:
    return f"{group.name}.{'state' if isinstance(group.neuron, Leaky) else 'output'}"


class _AnaloguePart(NamedTuple):
    """One analogue population."""

    description: Population
    place: slice  # among the PEs of all populations
    size: float  # how large its states are expected to get from its own start; 0 if they stay at 0
    bend: float  # how far from 0 its activation does nearly all of its moving

    @property
    def state_is_bounded(self) -> bool:
        """True if a PE's state is the output of a bounded activation."""
        return bool(self.bend) and not self.description.integrates


class AnalogueEnsemble:
    """A network with analogue PEs, lowered once for many trials. A start has a real state for each PE.

    Open formats must hold every start, so they are chosen for an extreme one. By default that is a random start, moved
    outwards by the distance `reach`, or by its own range if `reach` is None. With `near_own_start`, it is the
    network's own start with every PE nudged.
    """

    def __init__(
        self,
        network: Network,
        seed: int,
        *,
        reach: float | None = 0,
        near_own_start: bool = False,
        nudge: float | None = None,
    ) -> None:
        self.key = seed_key(seed)
        for group in network.populations:
            if group.is_python:
                raise InputError(f"population {group.name!r} is made of Python PEs, whose states cannot be set")
        self.names = [group.name for group in network.populations]
        self._network = network
        self._places = population_places(network)
        self.size = sum(group.size for group in network.populations)
        sizes = twin_plan(network).chosen.sizes
        self._parts = []
        for group in analogue_populations(network):
            size = sizes.get(state_signal(group), 0)
            self._parts.append(_AnaloguePart(group, self._places[group.name], size, bend(group.neuron.activation)))
        self.spreads = np.zeros(self.size)  # how far from 0 random states lie; 0 for a PE that is not analogue
        self.nudges = np.zeros(self.size)
        for part in self._parts:
            if part.state_is_bounded:
                ends = sample(part.description.neuron.activation, np.array([-part.bend, 0, part.bend]))
                self.spreads[part.place] = np.ptp(ends) / 2
            else:
                self.spreads[part.place] = max(part.size, part.bend) or 1
            format = named_format(network, state_signal(part.description))
            least = 0 if format is None else float(format.step)
            self.nudges[part.place] = nudge or max(1e-3 * (part.size or part.bend or 1), least)
        self.own_start = np.concatenate([own_states(group) for group in network.populations])
        typical = self._nudged_start() if near_own_start else self._far_start(reach)
        self.simulator = Simulator(self._described_from(typical))
        self.plan = self.simulator.plan
        self.pes = np.flatnonzero(self.plan.mask(self.names))
        self._initial = self.simulator.state

    def _nudged_start(self) -> Array:
        """The network's own start, nudged, with one PE of each population as far out as a later nudge may take it."""
        start: Array = self.own_start + np.copysign(self.nudges, self.own_start)
        for part in self._parts:
            first = part.place.start
            start[first] = np.copysign(max(part.size, abs(start[first])) + 2 * self.nudges[first], start[first])
        return start

    def _far_start(self, reach: float | None) -> Array:
        """A random start, moved outwards, in which one PE of each population is at the end of its range."""
        shares = random_shares(self.key, 0, self.size)
        shares[[place.start for place in self._places.values()]] = 1
        start = self._from_shares(shares)
        # In a random direction, one PE may move several times as far as the root mean square.
        moves = 1.5 if reach is None else 3 * reach / np.sqrt(np.square(self.spreads).mean())
        return np.asarray(start + np.copysign(moves * self.spreads, start))

    def _described_from(self, start: Array) -> Network:
        """A copy of the network whose analogue PEs start there, as nearly as their named formats allow."""
        states: dict[str | Population, Array] = {}
        outputs: dict[str | Population, Array] = {}
        for part in self._parts:
            group = part.description
            format = named_format(self._network, state_signal(group))
            values = start[part.place]
            if format is not None:
                values = format.quantize(values.clip(format.min, format.max))
            if group.integrates:
                states[group.name] = values
            else:
                outputs[group.name] = values
        return with_initial(self._network, outputs, states)

    def random_start(self, trial: int) -> Array:
        """Analogue states are uniform over the range that matters, and PEs with two levels are at either."""
        return self._from_shares(random_shares(self.key, trial, self.size))

    def _from_shares(self, shares: Array) -> Array:
        start = self.own_start.copy()
        for group in self._network.populations:
            if hasattr(group.neuron, "levels"):
                low, high = group.neuron.levels
                start[self._places[group.name]] = np.where(shares[self._places[group.name]] < 0.5, low, high)
        for part in self._parts:
            signed = 2 * shares[part.place] - 1
            if part.state_is_bounded:
                start[part.place] = sample(part.description.neuron.activation, signed * part.bend)
            else:
                start[part.place] = signed * self.spreads[part.place]
        return start

    def nudged(self, states: Array, chosen: Array, signs: Array) -> Array:
        """`states` with the chosen PEs changed: an analogue one by its nudge, and one with two levels to the other."""
        moved = states + self.nudges * signs
        for group in self.plan.populations:
            place = self._places[group.name]
            if group.constants.low != group.constants.high:
                levels = group.output.real(np.array([group.constants.low, group.constants.high]))
                moved[place] = levels.sum() - states[place]
        return np.where(chosen, moved, states)

    def seed(self, trial: int, twin: int = 0) -> int:
        """The seed of a trial's clocks and noise."""
        return int(trial_seed(self.key, trial, twin))

    def outputs(self, state: State) -> Array:
        return np.concatenate(
            [group.output.real(state.outputs[group.pes]) for group in self.plan.populations], dtype=float
        )

    def states(self, state: State) -> Array:
        states = self.outputs(state)
        for part in self._parts:
            stored = self.plan.signals[state_signal(part.description)]
            states[part.place] = stored.word.real(getattr(state, stored.field)[stored.place])
        return states

    def start(self, states: Array, seed: int, state: State | None = None) -> Simulator:
        """Restart the shared simulator from tick 0, or from `state`, with these states. Outputs follow from `u`."""
        before = state or self._initial
        outputs = before.outputs.copy()
        variables = before.variables.copy()
        for description, group in zip(self._network.populations, self.plan.populations, strict=True):
            values = states[self._places[group.name]]
            if group.state is not None and isinstance(description.neuron, Leaky):
                variables[STATE, group.pes] = self._stored(values, f"{group.name}.state")
                has_moved = variables[STATE, group.pes] != before.variables[STATE, group.pes]
                outputs[group.pes][has_moved] = _outputs_of(group, variables[STATE, group.pes][has_moved])
            else:
                outputs[group.pes] = self._stored(values, f"{group.name}.output")
        changed = with_outputs(before, self.pes, outputs[self.pes])
        self.simulator.restart(changed.at(changed.tick, variables=variables), seed=seed)
        return self.simulator

    def start_as_described(self, seed: int) -> Simulator:
        """Restart the shared simulator from the network's own start. There, an output need not follow from `u`."""
        state = self.start(self.own_start, seed).state
        for description, group in zip(self._network.populations, self.plan.populations, strict=True):
            if description.initial is not None:
                state.outputs[group.pes] = self._stored(np.asarray(description.initial), f"{group.name}.output")
        self.simulator.restart(state)
        return self.simulator

    def _stored(self, values: Array, signal: str) -> Array:
        """A named format clips the values. An open one that cannot hold them has overflowed."""
        word = self.plan.signals[signal].word
        stored: Array = np.rint(values / float(word.unit))
        held = stored if word.format is None else stored.clip(word.format.low, word.format.high)
        if signal in self.plan.chosen.formats and (held != stored).any():
            raise FormatOverflowError(f"this start overflows {signal!r}")
        return held.astype(np.int64)


def _outputs_of(group: PopulationPlan, stored_states: Array) -> Array:
    return LoweredActivation(group.constants.transfer, group.table).outputs(stored_states)
