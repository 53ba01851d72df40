"""Running the real equations from a state, and reading the state back."""

from collections import deque

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.engine import EXTREME_DRAWS, Execution, Sink, Trial
from neurosim.engines.state import PE, TICK, VALUE, State
from neurosim.engines.twin.strikes import PopulationClock
from neurosim.errors import FormatOverflowError, NotFiniteError
from neurosim.lowering.clocks import NEVER
from neurosim.lowering.constants import GENERATOR
from neurosim.lowering.plan import InputPlan, Plan, StoredValues
from neurosim.lowering.real.network import RealNetwork


class TwinExecution(Execution):
    """A plan in motion, in float64."""

    def __init__(self, plan: Plan, key: int, state: State) -> None:
        self.plan = plan
        self.tick = state.tick
        self._key = key
        self._loaded = state
        self._changed_at = state.changed_at
        self._due = state.due.copy()
        self._clocks = {
            population: PopulationClock(population, key, self._due[population.pes], state.tick)
            for population in plan.populations
        }
        self._inputs = [group for group in plan.groups.values() if isinstance(group, InputPlan)]
        firsts = np.flatnonzero(np.diff(state.recent[:, TICK], prepend=-1))
        self._recent = deque(np.split(state.recent, firsts)[1:])  # the events of each tick

        self._memory = _copied(StoredValues(state.oldest_outputs(), state.variables, state.weights, state.traces))
        self._network = RealNetwork(plan, key, self._memory, state.tick - plan.max_delay)
        for events in self._recent:
            self._network.remember(int(events[0, TICK]) - 1)
            self._memory.outputs[events[:, PE].astype(np.intp)] = events[:, VALUE]

    @property
    def changed_at(self) -> int:
        return self._changed_at

    def advance(self, stop: int, sink: Sink | None = None) -> None:
        batches = []
        tick = self._next_tick()
        while tick <= stop:
            events = self._run_tick(tick)
            if len(events):
                self._recent.append(events)
                if sink is not None:
                    batches.append(events)
            self._forget_delivered()
            tick = self._next_tick()
        self.tick = max(self.tick, stop)
        self._forget_delivered()
        if sink is not None and batches:
            events = np.concatenate(batches)
            sink(events[:, TICK].astype(np.int64), events[:, PE].astype(np.int32), events[:, VALUE].copy())

    def _next_tick(self) -> int:
        """The next tick at which a PE strikes or an input changes."""
        ticks = [clock.next_strike(self.tick) for clock in self._clocks.values()]
        for group in self._inputs:
            later_changes = group.times[group.times.searchsorted(self.tick, "right") :]
            ticks += later_changes[:1].tolist()
        return self.tick + 1 if self.plan.sources else min(ticks)

    def _run_tick(self, tick: int) -> Array:
        """Run one tick, and give its events as rows of `State.recent`."""
        before = _copied(self._memory)
        stuck = self._loaded.stuck
        striking = {group: clock.strikes(tick) & ~stuck[group.pes] for group, clock in self._clocks.items()}
        self._network.remember(tick - 1)
        self._network.follow_inputs(tick)
        np.copyto(self._memory.outputs, before.outputs, where=stuck)
        try:
            self._network.fire(tick, {group: strikes for group, strikes in striking.items() if strikes.any()})
        except NotFiniteError as error:
            fault, _, _ = str(error).partition(";")
            raise FormatOverflowError(f"at tick {tick:,}, {fault}; the network may be unstable") from None
        self.tick = tick
        for group in self.plan.generator_populations:  # a generator's move is no change
            before.variables[GENERATOR, group.pes] = self._memory.variables[GENERATOR, group.pes]
        if _differ(before, self._memory):
            self._changed_at = tick
            self._require_finite()
        outputs = self._memory.outputs
        changed = np.flatnonzero(outputs != before.outputs)
        return np.column_stack([np.full(len(changed), tick), changed, before.outputs[changed], outputs[changed]])

    def _require_finite(self) -> None:
        if all(np.isfinite(values).all() for values in self._memory):
            return
        for signal, stored in self.plan.signals.items():
            if not np.isfinite(self.live(stored.field)[stored.place]).all():
                raise FormatOverflowError(
                    f"{signal!r} overflowed float64 at tick {self.tick:,}; the network is unstable"
                )

    def _forget_delivered(self) -> None:
        while self._recent and self._recent[0][0, TICK] + self.plan.max_delay <= self.tick:
            self._recent.popleft()

    def live(self, field: str) -> Array:
        return np.asarray(getattr(self._memory if field in StoredValues._fields else self._loaded, field))

    def state(self) -> State:
        recent = np.concatenate([np.zeros((0, 4)), *self._recent])
        memory = _copied(self._memory)._asdict()
        return self._loaded.at(self.tick, changed_at=self._changed_at, due=self._due.copy(), recent=recent, **memory)

    def trial(self) -> Trial:
        striking = {group: ~self._loaded.stuck[group.pes] for group in self.plan.populations}
        for draw in EXTREME_DRAWS:
            stand_in = RealNetwork(self.plan, self._key, _copied(self._memory), NEVER - 1)
            try:
                stand_in.fire(NEVER, striking, draw)
            except NotFiniteError:
                return Trial(changes=True, counts=False)
            if _differ(stand_in.memory, self._memory):
                return Trial(changes=True, counts=False)
        return Trial(changes=False, counts=False)


def _copied(memory: StoredValues) -> StoredValues:
    return StoredValues(*(values.copy() for values in memory))


def _differ(first: StoredValues, second: StoredValues) -> bool:
    return any((ours != theirs).any() for ours, theirs in zip(first, second, strict=True))
