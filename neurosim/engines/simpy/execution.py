"""Building the PEs from a plan and a state, running them, and reading the state back."""

import math
from collections import deque
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import simpy

from neurosim.arrays import Array
from neurosim.engines.engine import EXTREME_DRAWS, Execution, Sink, Trial
from neurosim.engines.simpy.clocks import Process, Strikes
from neurosim.engines.simpy.element import Element, Event, Sender
from neurosim.engines.simpy.neuron import NeuronElement, SharedConstants
from neurosim.engines.simpy.python_element import PythonElement, new_pe
from neurosim.engines.simpy.wiring import connect
from neurosim.engines.state import State
from neurosim.lowering.clocks import NEVER
from neurosim.lowering.plan import GroupPlan, InputPlan, Plan, PoissonPlan, PopulationPlan, PythonPlan
from neurosim.lowering.poisson import spike_counts
from neurosim.lowering.store import FIRST_COUNTER
from neurosim.network.pe import PE


class SimpyExecution(Execution):
    """A plan in motion, with a SimPy process for each PE."""

    def __init__(self, plan: Plan, key: int, state: State) -> None:
        self.plan = plan
        self.tick = state.tick
        self.env = simpy.Environment(state.tick)
        self._key = key
        self._loaded = state
        self._log: list[Event] = []
        self._recent = deque(map(Event._make, state.recent.tolist()))
        self._changed_at = state.changed_at
        self._loss_counts = state.loss_counts.tolist()
        self._strikes = Strikes(self.env, key, state.due.tolist())
        self._programs = {link: link.program.tolist() for link in plan.learners if link.program is not None}

        self.pes = [pe for group in plan.groups.values() for pe in self._build(group, state)]
        self._neurons = [pe for pe in self.pes if isinstance(pe, NeuronElement)]
        inboxes = {link: connect(link, self.pes, state, self._loss_counts) for link in plan.links}
        self._learning = [inbox for link in plan.learners for inbox in inboxes[link]]
        for group in plan.groups.values():
            self._start(group)
        self._latch(state)

    def _build(self, group: GroupPlan, state: State) -> Iterator[Sender]:
        outputs = state.outputs[group.pes].tolist()
        stuck = state.stuck[group.pes].tolist()
        senders = [
            Sender(self.env, self._log, group.first + index, outputs[index], stuck[index], routes=[])
            for index in range(group.size)
        ]
        if isinstance(group, PopulationPlan):
            yield from self._build_neurons(group, senders, state)
        elif isinstance(group, PythonPlan):
            for index, sender in enumerate(senders):
                yield PythonElement(**vars(sender), inboxes=[], pe=new_pe(group, index))
        else:
            yield from senders

    def _build_neurons(self, group: PopulationPlan, senders: list[Sender], state: State) -> Iterator[NeuronElement]:
        leaks = [variable.leak for variable in group.variables.values()]
        shared = SharedConstants(group, leaks, group.table.tolist(), group.schedule.tolist(), self._programs, self._key)
        biases = group.bias.tolist()
        parameters = np.column_stack(group.parameters).tolist()
        variables = state.variables[: len(leaks), group.pes].T.tolist()
        for index, sender in enumerate(senders):
            yield NeuronElement(
                **vars(sender),
                inboxes=[],
                shared=shared,
                bias=biases[index],
                parameters=parameters[index],
                variables=variables[index],
                loss_counts=self._loss_counts,
            )

    def _start(self, group: GroupPlan) -> None:
        if isinstance(group, InputPlan):
            self.env.process(self._follow_table(group))
        elif isinstance(group, PoissonPlan):
            self.env.process(self._draw_spikes(group))
        elif isinstance(group, PopulationPlan | PythonPlan):
            clocks = self._strikes.clocks(group.timing, range(group.first, group.first + group.size))
            for pe, clock in zip(self.pes[group.pes], clocks, strict=True):
                if isinstance(pe, PythonElement) and isinstance(group, PythonPlan):
                    pe.start(group, self._key)
                if isinstance(pe, Element):
                    self.env.process(pe.live(clock))

    def _latch(self, state: State) -> None:
        """Latch what had arrived by `state`, and send on what had not."""
        for pe, oldest in zip(self.pes, state.oldest_outputs().tolist(), strict=True):
            for route in pe.routes:
                route.latch(pe.output if isinstance(pe, PythonElement) else oldest)
        for event in self._recent:
            sender = self.pes[event.pe]
            for route in sender.routes:
                if event.tick + route.delay <= state.tick:
                    route.latch(event.value)
                else:
                    sender.send(route, event.value, event.tick)

    def _follow_table(self, group: InputPlan) -> Process:
        for change in range(np.searchsorted(group.times, self.tick, "right"), len(group.times)):
            yield self._strikes[int(group.times[change])]
            part = slice(group.starts[change], group.starts[change + 1])
            self.drive(group, group.indices[part], group.values[part])

    def _draw_spikes(self, group: PoissonPlan) -> Process:
        previous = self._loaded.outputs[group.pes]
        for tick in count(self._loaded.tick + 1):
            yield self._strikes[tick]
            counts = spike_counts(group, self._key, tick)
            changed = np.flatnonzero(counts != previous)
            self.drive(group, changed, counts[changed])
            previous = counts

    def drive(self, group: GroupPlan, indices: Array, values: Array) -> None:
        """Set some outputs of an input, in the tick that is under way."""
        for index, value in zip(indices.tolist(), values.tolist(), strict=True):
            pe = self.pes[group.first + index]
            if pe.output != value and not pe.stuck:
                pe.broadcast(value, math.ceil(self.env.now))

    def python_pes(self, group: PythonPlan) -> list[PE]:
        """The user's own objects in one population."""
        return [element.pe for element in self.pes[group.pes] if isinstance(element, PythonElement)]

    @property
    def changed_at(self) -> int:
        return max([self._changed_at, *(neuron.changed_at for neuron in self._neurons)])

    def advance(self, stop: int, sink: Sink | None = None) -> None:
        self.env.timeout(stop - self.env.now)
        while self.env.peek() <= stop:  # `env.run` would stop short of the outside processes due at `stop`
            self.env.step()
        self.tick = stop
        if self._log:
            self._empty_log(sink)
        while self._recent and self._recent[0].tick + self.plan.max_delay <= stop:
            self._recent.popleft()

    def _empty_log(self, sink: Sink | None) -> None:
        ticks, numbers, _, values = zip(*self._log, strict=True)
        self._changed_at = ticks[-1]
        if sink is not None:
            dtype: Any = object if self.plan.has_python else np.int64
            sink(np.array(ticks), np.array(numbers), np.fromiter(values, dtype))
        self._recent += (event for event in self._log if not isinstance(self.pes[event.pe], PythonElement))
        self._log.clear()

    def state(self) -> State:
        """A copy of all that the built-in PEs remember. A Python PE's output shows as 0."""
        variables = np.zeros_like(self._loaded.variables)
        for group in self.plan.populations:
            neurons = [pe for pe in self.pes[group.pes] if isinstance(pe, NeuronElement)]
            variables[: len(group.variables), group.pes] = np.transpose([neuron.variables for neuron in neurons])
        return State(
            self.tick,
            self.changed_at,
            outputs=np.array([0 if isinstance(pe, PythonElement) else pe.output for pe in self.pes], np.int64),
            variables=variables,
            stuck=np.array([pe.stuck for pe in self.pes]),
            due=np.array(self._strikes.due, np.int64),
            weights=np.concatenate([self._loaded.weights[:0], *(inbox.weights for inbox in self._learning)]),
            traces=np.concatenate([self._loaded.traces[:0], *(inbox.traces for inbox in self._learning)]),
            recent=np.array(self._recent, np.int64).reshape(-1, 4),
            loss_counts=np.array(self._loss_counts, np.int64),
        )

    def trial(self) -> Trial:
        loss_counts = [0] * len(self._loss_counts)
        for draw in EXTREME_DRAWS:
            for neuron in self._neurons:
                if neuron.stuck:
                    continue
                stand_in = neuron.stand_in(loss_counts)
                if stand_in.fire(NEVER, draw) != neuron.output or stand_in.changed_at:
                    return Trial(changes=True, counts=True)
        return Trial(changes=False, counts=any(loss_counts[FIRST_COUNTER:]))
