"""The event loop. Work is spent on strikes and on events, never on idle ticks or idle PEs.

The items of the event queue are PEs, numbered from 0, and then the places in the ring of events.
"""

from typing import Any

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.compiled.bulk import await_bulk, deliver_bulk, note_changes
from neurosim.engines.compiled.delivery import deliver, drain, set_out
from neurosim.engines.compiled.event_queue import DELIVERY, EventQueue, take, upcoming
from neurosim.engines.compiled.firing import fire_general
from neurosim.engines.compiled.layout import (
    ABSENT,
    INPUT,
    LONG_AGO,
    SOURCE,
    Bulk,
    Memory,
    NeuronArrays,
    PlasticSynapses,
    SpikeArrays,
    Watch,
    Wiring,
)
from neurosim.engines.compiled.narrow import fire_narrow
from neurosim.engines.compiled.recurrence import resembles
from neurosim.engines.compiled.sources import draw_spikes
from neurosim.engines.compiled.stdp import add_arrivals, learn_from_spikes
from neurosim.engines.compiled.strikes import enlist, first_strikes, strike
from neurosim.engines.state import PE, PREVIOUS, TICK, VALUE
from neurosim.fixed.store import SEEDED
from neurosim.jit import kernel, scalar
from neurosim.jit.intrinsics import i64, u32
from neurosim.lowering.clocks import NEVER
from neurosim.lowering.neurons.threshold import goes_high


@kernel
def load_state(wiring: Wiring, bulk: Bulk, memory: Memory, queue: EventQueue, oldest: Array, recent: Array) -> None:
    """Make ready to go on from the tick in `memory.status`.

    The sums will be rebuilt by sending the `oldest` outputs, and then each `recent` event, down the connections.
    """
    status = memory.status[0]
    for number in range(len(wiring.groups)):
        group = wiring.groups[number]
        memory.in_bulk[number] = bulk.break_even[number] < NEVER
        at_once = memory.in_bulk[number] and status.delay_ring.depth == 0
        if at_once:
            await_bulk(memory, number)
        enlist(wiring, group, memory.items)
        for pe in memory.items[: group.size]:
            memory.changes[pe] = oldest[pe] * at_once
            if not at_once and oldest[pe]:
                _write_event(memory, status.written, (LONG_AGO, pe, 0, oldest[pe]), 0)
                status.written += 1
        first_strikes(wiring, memory.due, queue, number, status.key, status.tick)
    for row in range(len(recent)):
        _write_event(memory, status.written + row, recent[row], 0)
    status.written += len(recent)


@kernel
def advance(
    wiring: Wiring,
    bulk: Bulk,
    memory: Memory,
    neurons: NeuronArrays | None,
    narrow: NeuronArrays | None,
    plastic: PlasticSynapses | None,
    spikes: SpikeArrays | None,
    queue: EventQueue,
    watch: Watch,
    heard_from: int,
    stop: int,
) -> tuple[bool, int, int, int, int]:
    """Run whole ticks until `stop`, a full ring, or a state like the watched one.

    Returns true in the last case, and then the `tick`, `changed_at`, `kept` and `written` of the status. Events that
    are delivered in bulk before the tick `heard_from` take no place in the ring.

    Numba compiles no code for an argument that is None, but only if the test for that stands alone in its `if`.
    """
    status = memory.status[0]
    check_at = watch.first
    while True:
        tick, task = upcoming(queue)
        tick_is_over = tick > status.tick
        if tick_is_over and status.waiting:
            status.waiting -= 1
            deliver_bulk(wiring, bulk, memory, memory.waiting[status.waiting])
        elif tick_is_over and status.sent == status.written:
            found = False
            while not found and check_at < tick and check_at <= stop:
                status.tick = check_at
                check_at += watch.hyperperiod
                found = resembles(wiring, memory, neurons, narrow, plastic, watch)
            has_room = status.written + len(memory.outputs) <= status.kept + len(memory.events)
            if not found and (has_room or tick > stop):
                status.tick = min(tick, stop)
            drain(memory.sums, status.delay_ring, status.tick)  # however it stops, the sums are those of its tick
            if status.tick < tick:
                _release_events(memory)
                return found, status.tick, status.changed_at, status.kept, status.written
        elif tick_is_over or task == DELIVERY:
            # Once every PE has fired, the tick's events can be brought to the next: most never enter the queue.
            count = set_out(memory) if tick_is_over else take(queue, memory.items)
            deliver(wiring, memory, queue, count, status.tick + tick_is_over)
        else:
            number = task - 1
            group = wiring.groups[number]
            count = strike(wiring, memory, queue, number, take(queue, memory.items))
            changed = False
            if group.plain:
                _fire_plain(wiring, memory, group, count)
            elif group.clock == SOURCE:
                if spikes is not None:
                    count = draw_spikes(group, memory, spikes, tick)
            elif group.clock != INPUT:
                if narrow is not None:
                    count, changed = fire_narrow(group, memory, narrow, tick)
                if neurons is not None:
                    # Moving these three calls into a step of their own would compile the firing a second time.
                    if spikes is not None:
                        add_arrivals(group, memory, neurons, spikes)
                    changed = fire_general(group, memory, neurons, plastic, count, tick, i64(SEEDED))
                    if spikes is not None:
                        changed |= learn_from_spikes(group, memory, neurons, spikes, tick, i64(SEEDED))
            is_heard = tick >= heard_from and not memory.unheard[number]
            if _send_results(wiring, bulk, memory, number, count, is_heard) or changed:
                status.changed_at = tick


@kernel
def try_stdp(group: Any, memory: Memory, neurons: NeuronArrays, spikes: SpikeArrays) -> bool:
    """After a trial firing of `group`, true if a spike would reach one of its synapses that learn by STDP."""
    add_arrivals(group, memory, neurons, spikes)
    return learn_from_spikes(group, memory, neurons, spikes, i64(NEVER), i64(0))


@scalar
def _fire_plain(wiring: Wiring, memory: Memory, group: Any, count: int) -> None:
    first = np.uint32(group.first)
    low = group.low
    high = group.high
    if group.in_line:  # so this loop vectorises
        for item in range(count):
            memory.results[item] = high if _rises(wiring, memory, np.uint64(first + item), high) else low
    else:
        for item in range(count):
            memory.results[item] = high if _rises(wiring, memory, np.uint64(memory.items[item]), high) else low


@scalar
def _rises(wiring: Wiring, memory: Memory, pe: Any, high: int) -> Any:
    return goes_high(memory.sums[pe], wiring.theta[pe], wiring.hold_on_tie[pe], memory.outputs[pe] == high)


@scalar
def _send_results(wiring: Wiring, bulk: Bulk, memory: Memory, number: int, count: int, is_heard: bool) -> bool:
    """Make the first `count` results a group's outputs, and send them on. Returns true if any changed.

    They go in bulk if the group's previous strike changed enough of them.
    """
    status = memory.status[0]
    in_bulk = memory.in_bulk[number]
    changes = 0
    if in_bulk:
        changes = note_changes(memory, wiring.groups[number], count, not is_heard)
        if changes:
            await_bulk(memory, number)
    if is_heard or not in_bulk:
        changes = _broadcast(memory, count, ABSENT if in_bulk else 0)
        if in_bulk and status.sent == status.written - changes:
            status.sent = status.written
    if changes:
        memory.in_bulk[number] = changes > bulk.break_even[number]
    return changes > 0


@scalar
def _broadcast(memory: Memory, count: int, passed: int) -> int:
    """Make an event of each output that changed, and give their number."""
    changes = np.uint64(0)
    for item in range(count):  # with no branch, for none could be predicted
        pe = memory.items[item]
        value = memory.results[item]
        memory.items[changes] = pe
        memory.results[changes] = value
        changes += np.uint64((value != memory.outputs[pe]) > memory.stuck[pe])
    status = memory.status[0]
    tick = status.tick
    written = status.written
    for item in range(np.int64(changes)):
        pe = memory.items[item]
        value = memory.results[item]
        _write_event(memory, written + item, (tick, pe, memory.outputs[pe], value), passed)
        memory.outputs[pe] = value
    status.written = written + np.int64(changes)
    return int(status.written - written)


@scalar
def _write_event(memory: Memory, number: int, row: Any, passed: int) -> None:
    place = u32(number & (len(memory.events) - 1))
    memory.passed[place] = passed
    event = memory.events[place]
    event.tick = row[TICK]
    event.pe = row[PE]
    event.previous = row[PREVIOUS]
    event.value = row[VALUE]


@scalar
def _release_events(memory: Memory) -> None:
    """Let the ring overwrite the events that are older than the longest delay."""
    status = memory.status[0]
    events = memory.events
    young = status.written
    while status.kept < young:
        middle = (status.kept + young) >> 1
        if events[middle & (len(events) - 1)].tick <= status.tick - status.max_delay:
            status.kept = middle + 1
        else:
            young = middle
