"""A built-in neuron as a PE."""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from operator import mul
from typing import Any, Self

from neurosim.arrays import number
from neurosim.engines.simpy.element import Element, Inbox
from neurosim.lowering.firing import ARBITER, fire, winner
from neurosim.lowering.learning import Learning, learn, surroundings, updated
from neurosim.lowering.plan import Link, PopulationPlan
from neurosim.lowering.store import SEEDED, Dice
from neurosim.network.polynomial import Signals

Memory = tuple[int, int, int]  # the output, the inner state, and the strikes left to rest


class Neuron(Element):
    population: PopulationPlan
    tables: tuple[list[int], list[list[int]]]
    programs: dict[Link, list[list[int]]]
    lessons: list[Inbox]  # the teach port; `inboxes` are those of the net input
    key: int
    tally: list[int]
    bias: int
    theta: int
    grip: int
    state: int
    rest: int
    changed_at = 0

    def fire(self, tick: int, forced: int = SEEDED) -> int:
        cell, dice = self.population.cell, (self.key, self.number, tick, forced)
        if cell.kind == ARBITER:
            return winner(self._scores())
        net = self.bias + _weighted_sum(self.inboxes)
        before = self.output, self.state, self.rest
        after = fire(cell, self.tables, net, self.theta, self.grip, before, dice, self.tally)
        output, self.state, self.rest = after
        if self.state != before[1] or self.rest != before[2]:
            self.changed_at = tick
        for inbox in self.inboxes:
            if inbox.link.learning is not None and self._learn(
                inbox, inbox.link.learning, before, after, dice
            ):
                self.changed_at = tick
        return output

    def _learn(self, inbox: Inbox, rule: Learning, before: Memory, after: Memory, dice: Dice) -> bool:
        """Change the weights of one inbox, and say whether anything in it changed."""
        _, _, tick, forced = dice
        inputs, (output, state, _), changed = inbox.latched, after, False
        if rule.lagged:
            inputs, (output, state, _), inbox.traces = inbox.traces, before, list(inbox.latched)
            changed = inputs != inbox.traces
        if forced == SEEDED and tick % rule.every:
            return changed
        population, link = self.population, inbox.link
        index, lesson = self.number - population.first, _weighted_sum(self.lessons)
        shared = surroundings(rule, population.cell, index, output, state, lesson)
        first = link.first + inbox.first
        if link.program is not None:
            return (
                learn(rule, self.programs[link], inbox.weights, inputs, shared, dice, first, self.tally)
                or changed
            )
        old, change = list(inbox.weights), self._python_rule(link, rule, output, lesson)
        for synapse, (x, w) in enumerate(zip(inputs, old, strict=True)):
            inbox.weights[synapse] = updated(rule, w, change(x, w), dice, first + synapse, self.tally)
        return old != inbox.weights

    def _python_rule(self, link: Link, rule: Learning, output: int, lesson: int) -> Callable[[int, int], int]:
        """Δw for stored `x` and `w`, from a user's function of real numbers."""
        population, increment = self.population, link.connection.rule.increment  # type: ignore[union-attr]
        o, y = (
            float(output * population.output.unit),
            float(lesson * population.lesson.unit) if lesson else 0.0,
        )  # type: ignore[union-attr]

        def change(x: int, w: int) -> int:
            signals = Signals(
                float(x * link.source.output.unit), float(w * link.word.unit), o, y, None, None, None
            )
            steps = (
                number(increment(signals), f"Δw of {link.connection.name!r}") / link.word.unit * rule.whole
            )
            return math.floor(steps) | (steps != math.floor(steps))

        return change

    def _scores(self) -> list[int]:
        inbox, scores = self.inboxes[0], [0] * self.inboxes[0].link.source.size
        for source, w, x in zip(
            inbox.link.synapses.sources.tolist(), inbox.weights, inbox.latched, strict=True
        ):
            scores[source] = w * x
        return scores

    def twin(self, tally: list[int]) -> Self:
        """A copy that can fire without touching this PE."""
        twin = copy(self)
        twin.inboxes = [replace(inbox, weights=list(inbox.weights)) for inbox in self.inboxes]
        twin.tally, twin.changed_at = tally, 0
        return twin


def _weighted_sum(inboxes: list[Inbox]) -> Any:
    total = 0
    for inbox in inboxes:
        total += inbox.link.scale * sum(map(mul, inbox.weights, inbox.latched))
    return total
