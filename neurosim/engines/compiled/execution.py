"""Driving the kernels: loading a state, emptying the ring of events, and reading the state back."""

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.compiled.calendar import Calendar
from neurosim.engines.compiled.delivery import BATCH
from neurosim.engines.compiled.general import fire_general
from neurosim.engines.compiled.kernel import advance, wind
from neurosim.engines.compiled.layout import (
    ABSENT,
    ARRIVAL,
    EVENT,
    INPUT,
    LONG_AGO,
    Extras,
    Learners,
    Memory,
    Status,
    Watch,
    records,
)
from neurosim.engines.compiled.wiring import Wired
from neurosim.engines.engine import EXTREME_DRAWS, Execution, Sink, Trial
from neurosim.engines.state import PE, TICK, VALUE, State
from neurosim.fixed.lanes import LANES, with_room
from neurosim.lowering.clocks import NEVER
from neurosim.lowering.firing import goes_high

_LIVE = ("outputs", "states", "rests", "stuck", "due", "weights", "traces", "tally")
_SPARE_EVENTS = 1 << 14
_NOTHING = np.zeros(0, np.int64)
_NO_WATCH = Watch(NEVER, 1, 0, _NOTHING, _NOTHING, _NOTHING)


class CompiledExecution(Execution):
    def __init__(self, wired: Wired, key: int, state: State) -> None:
        self.plan, self._wired, self._key = wired.plan, wired, key
        self._load(state)

    def _load(self, state: State) -> None:
        """The sums are rebuilt by sending each older output, and then each recent event, down the connections."""
        wiring, pes, self._loaded, self.tick = self._wired.wiring, self.plan.size, state, state.tick
        self._ring, count = _ring_of_events(state)
        status = Status(
            self._key,
            self.plan.reach,
            tick=self.tick,
            resumed_at=self.tick,
            changed_at=state.changed_at,
            written=count,
            kept=0,
            sent=0,
            future=self._wired.future,
            some_stuck=int(state.stuck.any()),
        )
        self._memory = Memory(
            records(Status, [status]),
            sums=with_room(self._wired.biases),
            outputs=state.outputs.copy(),
            changes=np.zeros(pes, self._wired.biases.dtype),
            in_bulk=self._wired.bulk.break_even < NEVER,
            waiting=np.empty(len(wiring.groups), np.int64),
            totals=np.empty(LANES, self._wired.biases.dtype),
            stuck=state.stuck.copy(),
            due=state.due.copy(),
            order=np.zeros(pes, np.int32),
            events=self._ring.view(EVENT)[:, 0],
            passed=np.zeros(len(self._ring), np.int32),
            items=np.empty(len(self._ring), np.uint32),
            results=np.empty(pes + LANES, np.int64),
            arrivals=np.empty(BATCH + self._wired.most_bundles, ARRIVAL),
        )
        self._status = self._memory.status[0]
        self._extras, self._learners = self._wired.extras(state), self._wired.learners(state)
        self._calendar = Calendar.of(pes + len(self._ring), min(_power_of_two(max(2 * pes, 1024)), 1 << 22))
        wind(wiring.groups, wiring.timers, wiring.change_times, self._memory.due, self._calendar, self._key, self.tick)
        self._run(self.tick, None, _NO_WATCH)

    @property
    def changed_at(self) -> int:
        return int(self._status["changed_at"])

    def advance(self, stop: int, sink: Sink | None = None) -> None:
        while self.tick < stop:
            self._run(stop, sink, _NO_WATCH)

    def seek(self, mark: State, stop: int, sink: Sink | None = None) -> bool:
        flight = int((mark.tick + 1 - mark.in_flight(self.plan, 1)[:, TICK]).sum())
        while self.tick < stop:
            first = self.next_in_phase(mark)
            watch = Watch(first, self.plan.rhythm, flight, mark.outputs, mark.states, mark.weights)
            if self._run(stop, sink, watch) and self.state().recurs(mark, self.plan):
                return True
        return False

    def _run(self, stop: int, sink: Sink | None, watch: Watch) -> bool:
        wired, status = self._wired, self._status
        start, old = self.tick, int(status["written"])
        status["heard_from"] = stop if sink is None and watch is _NO_WATCH and self.plan.reach == 1 else 0
        found = advance(
            wired.wiring, wired.bulk, self._memory, self._extras, self._learners, self._calendar, watch, stop
        )
        self.tick, kept, written = int(status["tick"]), int(status["kept"]), int(status["written"])
        wired.note_traffic(written - old, self.tick - start)
        if sink is not None and written > old:
            events = self._events(old, written)
            sink(events[:, TICK].copy(), events[:, PE].astype(np.int32), events[:, VALUE].copy())
        if written - kept + self.plan.size > len(self._memory.events) * 3 // 4:
            self._load(self.state())  # long delays hold many events: start again with a larger ring
        return found

    def _events(self, first: int, stop: int) -> Array:
        """The events between two numbers. They are a view, unless they go round the end of the ring."""
        ring, start = self._ring, first % len(self._ring)
        end = start + stop - first
        return ring[start:end] if end <= len(ring) else np.concatenate([ring[start:], ring[: end - len(ring)]])

    def live(self, field: str) -> Array:
        """From whichever part of the kernel's memory holds it. What none holds is still as it was loaded."""
        for holder in self._memory, self._extras, self._learners:
            if hasattr(holder, field):
                return np.asarray(getattr(holder, field))
        return np.asarray(getattr(self._loaded, field))

    def state(self) -> State:
        recent = self._events(int(self._status["kept"]), int(self._status["written"])).copy()
        return State(self.tick, self.changed_at, recent=recent, **{field: self.live(field).copy() for field in _LIVE})

    def trial(self) -> Trial:
        populations = [number for number, group in enumerate(self._wired.groups) if group.clock != INPUT]
        inner, counts = self._extras or self._loaded, False
        for draw in EXTREME_DRAWS[: 1 if self.plan.deterministic else None]:
            extras, learners = self._wired.extras(inner), self._wired.learners(self._learners or self._loaded)
            if any(self._would_change(number, extras, learners, draw) for number in populations):
                return Trial(True, True)
            counts |= extras is not None and bool((extras.tally[2:] != inner.tally[2:]).any())
        return Trial(False, counts)

    def _would_change(self, number: int, extras: Extras | None, learners: Learners | None, draw: int) -> bool:
        """Fire all of one group, on `extras` and `learners` that are copies."""
        wiring, memory, group = self._wired.wiring, self._memory, self._wired.groups[number]
        pes = (
            np.arange(group.first, group.first + group.size)
            if group.members == ABSENT
            else wiring.members[group.members :][: group.size]
        )
        if extras is None or group.plain:
            is_high = memory.outputs[pes] == group.high
            flips = goes_high(memory.sums[pes], wiring.theta[pes], wiring.grip[pes], is_high) != is_high
        else:
            memory.items[: group.size] = pes
            if fire_general(wiring.groups[number], memory, extras, learners, group.size, NEVER, draw):
                return True
            flips = memory.results[: group.size] != memory.outputs[pes]
        return bool((flips & ~memory.stuck[pes]).any())


def _ring_of_events(state: State) -> tuple[Array, int]:
    """A ring that starts with the events that would lead from all zeros to `state`, and their number."""
    oldest = state.oldest_outputs()
    senders = np.flatnonzero(oldest)
    count = len(senders) + len(state.recent)
    events = np.empty((_power_of_two(2 * (len(oldest) + len(state.recent)) + _SPARE_EVENTS), 4), np.int64)
    for column, old in enumerate((LONG_AGO, senders, 0, oldest[senders])):
        events[: len(senders), column] = old
    events[len(senders) : count] = state.recent
    return events, count


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
