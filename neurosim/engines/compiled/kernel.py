"""The event loop. Work is spent on strikes and on events, never on idle ticks or idle PEs.

The calendar's items are PEs, numbered from 0, and then the places in the ring of events.
"""

from typing import Any

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.compiled.bulk import deliver_bulk, note_changes
from neurosim.engines.compiled.calendar import DELIVERY, Calendar, schedule, take, upcoming
from neurosim.engines.compiled.delivery import deliver, drain, set_out
from neurosim.engines.compiled.general import fire_general
from neurosim.engines.compiled.layout import (
    ABSENT,
    INPUT,
    LOCKSTEP,
    LONG_AGO,
    Bulk,
    Extras,
    Learners,
    Memory,
    Watch,
    Wiring,
)
from neurosim.fixed.bits import u32
from neurosim.fixed.geometric import LOG2
from neurosim.jit import kernel, scalar
from neurosim.lowering.clocks import (
    NEVER,
    PERIODIC,
    POISSON,
    clock_draw,
    first_strike,
    periodic_strike,
    poisson_strike,
    turn,
)
from neurosim.lowering.firing import goes_high
from neurosim.lowering.store import SEEDED


@kernel
def wind(
    wiring: Wiring,
    bulk: Bulk,
    memory: Memory,
    calendar: Calendar,
    oldest: Array,
    recent: Array,
    key: int,
    now: int,
    changed_at: int,
) -> None:
    """Make ready to go on from the tick `now`.

    The sums will be rebuilt by sending the `oldest` outputs, and then each `recent` event, down the connections.
    """
    status = memory.status[0]
    status.key, status.tick, status.resumed_at, status.changed_at = key, now, now, changed_at
    for number in range(len(wiring.groups)):
        group, in_bulk = wiring.groups[number], bulk.break_even[number] < NEVER
        memory.in_bulk[number], memory.waiting[status.waiting] = in_bulk, number
        status.waiting += in_bulk
        _enlist(wiring, group, memory.items)
        for pe in memory.items[: group.size]:
            memory.changes[pe] = oldest[pe]
            status.some_stuck |= memory.stuck[pe]
            if not in_bulk and oldest[pe]:
                _write(memory, status.written, (LONG_AGO, pe, 0, oldest[pe]), 0)
                status.written += 1
        _first_strikes(wiring, memory.due, calendar, number, key, now)
    for row in range(len(recent)):
        _write(memory, status.written + row, recent[row], 0)
    status.written += len(recent)


@scalar
def _first_strikes(wiring: Wiring, due: Array, calendar: Calendar, number: int, key: int, now: int) -> None:
    group = wiring.groups[number]
    if group.clock == INPUT:
        change = group.changes.start
        while change < group.changes.stop and wiring.change_times[change] <= now:
            change += 1
        due[group.first] = change
        if change < group.changes.stop:
            schedule(calendar, group.first, wiring.change_times[change], number + 1)
    elif group.clock in (PERIODIC, POISSON):
        for pe in range(group.first, group.first + group.size):
            due[pe] = first_strike(group.clock, _timer(wiring.timers, group, pe), key, pe, due[pe], now, LOG2)
            schedule(calendar, pe, due[pe], number + 1)
    else:
        schedule(calendar, group.first, periodic_strike(group.period, group.phase, 0, key, 0, now), number + 1)


@kernel
def advance(
    wiring: Wiring,
    bulk: Bulk,
    memory: Memory,
    extras: Extras | None,
    learners: Learners | None,
    calendar: Calendar,
    watch: Watch,
    heard_from: int,
    stop: int,
) -> tuple[bool, int, int, int, int]:
    """Run whole ticks until `stop`, a full ring, or a state like the watched one. Gives true in the last case.

    Events that are delivered in bulk before the tick `heard_from` take no place in the ring.
    """
    status, check_at = memory.status[0], watch.first
    while True:
        tick, task = upcoming(calendar)
        ended = tick > status.tick
        if ended and status.waiting:
            status.waiting -= 1
            deliver_bulk(bulk, memory, memory.waiting[status.waiting])
        elif ended and status.sent == status.written:
            found, room = False, status.written + len(memory.outputs) <= status.kept + len(memory.events)
            while not found and check_at < tick and check_at <= stop:
                status.tick, check_at = check_at, check_at + watch.rhythm
                found = _resembles(wiring, memory, extras, learners, watch)
            if not found and (room or tick > stop):
                status.tick = min(tick, stop)
            drain(memory.sums, status.future, status.tick)  # however it stops, the sums are those of its tick
            if status.tick < tick:
                _release(memory)
                return found, status.tick, status.changed_at, status.kept, status.written
        elif ended or task == DELIVERY:
            # Once every PE has fired, the tick's events can be brought to the next: most never enter the calendar.
            count = set_out(memory) if ended else take(calendar, memory.items)
            deliver(wiring, memory, calendar, count, status.tick + ended)
        else:
            count = _strike(wiring, memory, calendar, task - 1, take(calendar, memory.items))
            group = wiring.groups[task - 1]
            if group.plain:
                _fire_plain(wiring, memory, group, count)
            elif extras is not None:  # noqa: SIM102 (Numba drops this branch only if the test stands alone)
                # No step stands between, for each would compile it again. `+ 0` makes `SEEDED` a trial's kind of int.
                if group.clock != INPUT and fire_general(group, memory, extras, learners, count, tick, SEEDED + 0):
                    status.changed_at = tick
            in_bulk = memory.in_bulk[task - 1]
            if in_bulk:
                made = note_changes(memory, group, count, tick < heard_from)
                memory.waiting[status.waiting] = task - 1
                status.waiting += made > 0
            if not in_bulk or tick >= heard_from:
                made = _broadcast(memory, count, ABSENT if in_bulk else 0)
            if made:
                status.changed_at, memory.in_bulk[task - 1] = tick, made > bulk.break_even[task - 1]


@scalar
def _timer(timers: Array, group: Any, pe: int) -> tuple[int, int, int]:
    row = min(group.timers.start + pe - group.first, group.timers.stop - 1)
    return timers[row, 0], timers[row, 1], timers[row, 2]


@scalar
def _strike(wiring: Wiring, memory: Memory, calendar: Calendar, number: int, count: int) -> int:
    """Leave the PEs that fire now in `memory.items`, and put their clocks back in the calendar."""
    group, status, items = wiring.groups[number], memory.status[0], memory.items
    key, now, clock = status.key, status.tick, group.clock
    if clock == INPUT:
        return _next_row(wiring, memory, calendar, number)
    if clock in (PERIODIC, POISSON):
        _set_timers(wiring.timers, memory, group, count)
        for item in range(count):
            schedule(calendar, items[item], memory.due[items[item]], number + 1)
        return count
    schedule(calendar, group.first, now + group.period, number + 1)
    if clock == LOCKSTEP:
        _enlist(wiring, group, items)
        return int(group.size)
    order = memory.order[group.first : group.first + group.size]
    items[0] = group.first + turn(clock, order, key, group.first, now, now == status.resumed_at + 1)
    return 1


@scalar
def _enlist(wiring: Wiring, group: Any, items: Array) -> None:
    """Leave all of a group's PEs in `items`."""
    first, listed = group.first, group.members  # read once, so that the loop vectorises
    members = wiring.members[listed:]
    for index in range(group.size):
        items[index] = first + index if listed == ABSENT else members[index]


@scalar
def _set_timers(timers: Array, memory: Memory, group: Any, count: int) -> None:
    """Find the next strike of the first `count` of `memory.items`, which strike now."""
    key, now, items, draws = memory.status[0].key, memory.status[0].tick, memory.items, memory.results
    if group.clock == PERIODIC:
        for item in range(count):
            period, phase, jitter = _timer(timers, group, items[item])
            memory.due[items[item]] = periodic_strike(period, phase, jitter, key, items[item], now)
        return
    for item in range(count):  # on its own, this loop vectorises
        draws[item] = clock_draw(key, items[item], now)
    for item in range(count):
        gain, shift, _ = _timer(timers, group, items[item])
        memory.due[items[item]] = poisson_strike(gain, shift, now, draws[item], LOG2)


@scalar
def _next_row(wiring: Wiring, memory: Memory, calendar: Calendar, number: int) -> int:
    group = wiring.groups[number]
    change = memory.due[group.first]
    start, stop = wiring.change_starts[change], wiring.change_starts[change + 1]
    first, indices, values = group.first, wiring.change_indices[start:stop], wiring.change_values[start:stop]
    for item in range(len(indices)):
        memory.items[item], memory.results[item] = first + indices[item], values[item]
    memory.due[group.first] += 1
    if change + 1 < group.changes.stop:
        schedule(calendar, group.first, wiring.change_times[change + 1], number + 1)
    return len(indices)


@scalar
def _fire_plain(wiring: Wiring, memory: Memory, group: Any, count: int) -> None:
    first, low, high = np.uint32(group.first), group.low, group.high
    if group.in_line:  # so this loop vectorises
        for item in range(count):
            memory.results[item] = high if _rises(wiring, memory, np.uint64(first + item), high) else low
    else:
        for item in range(count):
            memory.results[item] = high if _rises(wiring, memory, np.uint64(memory.items[item]), high) else low


@scalar
def _rises(wiring: Wiring, memory: Memory, pe: Any, high: int) -> Any:
    return goes_high(memory.sums[pe], wiring.theta[pe], wiring.grip[pe], memory.outputs[pe] == high)


@scalar
def _broadcast(memory: Memory, count: int, passed: int) -> int:
    """Make an event of each output that changed, and give their number."""
    status, made = memory.status[0], np.uint64(0)
    for item in range(count):  # with no branch, for none could be predicted
        pe, value = memory.items[item], memory.results[item]
        memory.items[made], memory.results[made] = pe, value
        made += np.uint64((value != memory.outputs[pe]) & ~memory.stuck[pe])
    tick, written = status.tick, status.written
    for item in range(np.int64(made)):
        pe, value = memory.items[item], memory.results[item]
        _write(memory, written + item, (tick, pe, memory.outputs[pe], value), passed)
        memory.outputs[pe] = value
    status.written = written + np.int64(made)
    return int(status.written - written)


@scalar
def _write(memory: Memory, number: int, row: Any, passed: int) -> None:
    place = u32(number & (len(memory.events) - 1))
    event, memory.passed[place] = memory.events[place], passed
    event.tick, event.pe, event.previous, event.value = row[0], row[1], row[2], row[3]


@scalar
def _release(memory: Memory) -> None:
    """Let the ring overwrite the events that are older than the longest delay."""
    status, events = memory.status[0], memory.events
    kept = status.kept
    while kept < status.written and events[kept & (len(events) - 1)].tick <= status.tick - status.reach:
        kept += 1
    status.kept = kept


@scalar
def _flight_age(wiring: Wiring, memory: Memory) -> int:
    """The total age of the events that will still be on their way after the next tick."""
    status, total = memory.status[0], 0
    for number in range(status.written - 1, status.kept - 1, -1):
        event = memory.events[number & (len(memory.events) - 1)]
        age = status.tick + 1 - event.tick
        if age >= status.reach:
            break
        if age < wiring.reaches[event.pe]:
            total += age
    return total


@scalar
def _resembles(wiring: Wiring, memory: Memory, extras: Extras | None, learners: Learners | None, watch: Watch) -> bool:
    """A quick test that every recurrence passes. The caller makes the full one."""
    if not _equal(memory.outputs, watch.outputs):
        return False
    if extras is not None:  # noqa: SIM102
        if not _equal(extras.states, watch.states):
            return False
    if learners is not None:  # noqa: SIM102
        if not _equal(learners.weights, watch.weights):
            return False
    return _flight_age(wiring, memory) == watch.flight


@scalar
def _equal(left: Array, right: Array) -> bool:
    index = 0
    while index < len(left) and left[index] == right[index]:
        index += 1
    return index == len(left)
