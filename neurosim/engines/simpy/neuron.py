"""A built-in neuron as a PE."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from neurosim.arrays import number
from neurosim.engines.simpy.element import Element, Inbox
from neurosim.fixed.store import SEEDED, RngCounter
from neurosim.lowering.constants import STATE, Leak, LocalMemory
from neurosim.lowering.firing import ARBITER, fire
from neurosim.lowering.learning import SCRATCH_ROWS, find_steps, make_draws, surroundings, take_steps
from neurosim.lowering.neurons.winner_take_all import winner
from neurosim.lowering.plan import Learning, Link, PopulationPlan
from neurosim.lowering.stdp import on_arrival, on_spike
from neurosim.network.connections import NET, TEACH
from neurosim.network.polynomial import Signals


class SharedConstants(NamedTuple):
    """What a population's PEs share, as Python integers: NumPy's would overflow in silence."""

    population: PopulationPlan
    leaks: list[Leak]
    table: list[int]
    schedule: list[list[int]]
    programs: dict[Link, list[list[int]]]
    key: int


class _Firing(NamedTuple):
    """What a rule can see of one firing."""

    output: int
    variables: list[int]


@dataclass(eq=False)
class NeuronElement(Element):
    """A PE whose meaning is the steps of `lowering/`."""

    shared: SharedConstants
    bias: int
    parameters: list[int]
    variables: list[int]
    loss_counts: list[int]
    changed_at: int = 0  # the last tick at which a variable, a weight or a trace changed

    def fire(self, tick: int, forced: int = SEEDED) -> int:
        shared = self.shared
        population = shared.population
        if population.constants.kind == ARBITER:
            return winner(self._scores())
        rng = RngCounter(shared.key, self.number, tick, forced)
        ports = [self._sum(port) for port in population.ports]
        before = _Firing(self.output, self.variables.copy())
        memory = LocalMemory(
            population.constants,
            shared.leaks,
            shared.table,
            shared.schedule,
            self.parameters,
            self.variables,
            ports,
            self.loss_counts,
            rng,
        )
        output: int = fire(memory, self.bias + self._sum(NET), self.output)
        compared = population.constants.variable_count - population.constants.has_generator
        changed = self.variables[:compared] != before.variables[:compared]
        for inbox in self.inboxes:
            rule = inbox.link.learning
            if rule is not None and inbox.link.is_stdp:
                changed |= self._learn_from_spikes(inbox, rule, output == population.constants.high, rng)
            elif rule is not None:
                changed |= self._learn(inbox, rule, before if rule.lagged else _Firing(output, self.variables), rng)
        if changed:
            self.changed_at = tick
        return output

    def _sum(self, port: str) -> int:
        total = 0
        for inbox in self.inboxes:
            if inbox.link.port == port:
                total += inbox.link.scale * int(inbox.weights.dot(inbox.latched))  # lowering made sure that it fits
        return total

    def _learn(self, inbox: Inbox, rule: Learning, seen: _Firing, rng: RngCounter) -> bool:
        """Apply a polynomial rule to one inbox. Returns true if anything in it changed."""
        population = self.shared.population
        inputs = inbox.latched.tolist()
        changed = False
        if rule.lagged:
            previous_inputs = inbox.traces[:, 0].tolist()
            changed = inputs != previous_inputs
            inputs = previous_inputs
            inbox.traces = inbox.traces.copy()
            inbox.traces[:, 0] = inbox.latched
        if rng.forced == SEEDED and rng.tick % rule.every:
            return changed
        teach_input = self._sum(TEACH)
        state = seen.variables[STATE] if seen.variables else 0
        shared = surroundings(
            rule, population.constants, self.number - population.first, seen.output, state, teach_input
        )
        weights = inbox.weights.tolist()
        steps = [0] * len(weights)
        draws = [0] * len(weights)
        scratch = [[0] * len(weights) for _ in range(SCRATCH_ROWS)]
        program = self.shared.programs.get(inbox.link)
        if program is None:
            signals = ((x, w, seen.output, teach_input) for x, w in zip(inputs, weights, strict=True))
            steps = [_python_increment(inbox.link, population, raw, rule.whole) for raw in signals]
        elif not find_steps(rule, program, weights, inputs, shared, steps, scratch):
            return changed
        make_draws(rule, rng, inbox.link.first + inbox.span.start, draws)
        changed |= take_steps(rule, weights, steps, draws, self.loss_counts)
        inbox.weights = np.array(weights, np.int64)
        return changed

    def _learn_from_spikes(self, inbox: Inbox, rule: Learning, spikes: bool, rng: RngCounter) -> bool:
        """Apply STDP to one inbox. Returns true if a spike reached any of its synapses, from either side."""
        touched = np.flatnonzero(inbox.latched | spikes).tolist()
        if not touched:
            return False
        decays = self.shared.programs[inbox.link]
        inbox.weights = inbox.weights.copy()
        inbox.traces = inbox.traces.copy()
        for index in touched:
            synapse = inbox.traces[index].tolist()
            weight = int(inbox.weights[index])
            arrived = int(inbox.latched[index])
            place = inbox.link.first + inbox.span.start + index
            if arrived:
                weight = on_arrival(rule, decays, synapse, weight, arrived, place, rng, self.loss_counts)
            if spikes:
                weight = on_spike(rule, decays, synapse, weight, place, rng, self.loss_counts)
            inbox.weights[index] = weight
            inbox.traces[index] = synapse
        return True

    def _scores(self) -> list[int]:
        (inbox,) = self.inboxes
        scores = np.zeros(inbox.link.source.size, np.int64)
        scores[inbox.link.synapses.sources] = inbox.weights * inbox.latched
        return list(scores.tolist())

    def stand_in(self, loss_counts: list[int]) -> Self:
        """A copy that can fire without touching this PE."""
        inboxes = [replace(inbox) for inbox in self.inboxes]
        return replace(self, inboxes=inboxes, variables=self.variables.copy(), loss_counts=loss_counts, changed_at=0)


def _python_increment(link: Link, population: PopulationPlan, raw: tuple[int, ...], whole: int) -> int:
    """Δw from a user's function of real numbers. Its last bit is set if any lower bit was dropped."""
    rule: Any = link.connection.rule
    words = link.source.output, link.word, population.output, population.teach_input or population.net
    x, w, o, y = (float(value * word.unit) for value, word in zip(raw, words, strict=True))
    change = number(rule.increment(Signals[Any](x, w, o, y, None, None, None)), f"Δw of {link.connection.name!r}")
    steps = float(change / link.word.unit * whole)
    return math.floor(steps) | (steps != math.floor(steps))
