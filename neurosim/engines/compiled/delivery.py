"""Bringing events to synapses. Each adds its change, times the weights, to the sums of its targets."""

from typing import Any

from neurosim.arrays import Array
from neurosim.engines.compiled.calendar import DELIVERY, Calendar, schedule
from neurosim.engines.compiled.layout import ABSENT, SPREAD, Memory, Wiring
from neurosim.jit import scalar


@scalar
def set_out(memory: Memory) -> int:
    """Leave the events that have yet to set out in `memory.items`, and give their number."""
    status = memory.status[0]
    first, status.sent = status.sent, status.written
    for item in range(status.written - first):
        memory.items[item] = len(memory.outputs) + ((first + item) & (len(memory.events) - 1))
    return int(status.written - first)


@scalar
def deliver(wiring: Wiring, memory: Memory, calendar: Calendar, item: int, now: int) -> None:
    """Bring an event to every bundle that it has reached by `now`, and send it on toward the next."""
    event = memory.events[item - len(memory.outputs)]
    first, change = wiring.first_bundle[event.pe], event.value - event.previous
    for number in range(first + event.passed, wiring.first_bundle[event.pe + 1]):
        bundle = wiring.bundles[number]
        if event.tick + bundle.delay > now:
            event.passed = number - first
            schedule(calendar, item, event.tick + bundle.delay, DELIVERY)
            return
        base = bundle.base
        if bundle.delay == SPREAD:
            base += _open_row(memory.sums, memory.status[0].future, event.tick)
        _push(wiring, memory.sums[base:], bundle, bundle.gain * change)


@scalar
def _push(wiring: Wiring, sums: Array, bundle: Any, change: int) -> None:
    targets, weights = wiring.targets[bundle.targets :], wiring.weights[bundle.weights :]
    if bundle.targets == ABSENT and bundle.weights == ABSENT:
        sums[0] += change
    elif bundle.targets == ABSENT:
        for synapse in range(bundle.count):
            sums[synapse] += weights[synapse] * change
    elif bundle.weights == ABSENT:
        for synapse in range(bundle.count):
            sums[targets[synapse]] += change
    else:
        for synapse in range(bundle.count):
            sums[targets[synapse]] += weights[synapse] * change


@scalar
def _open_row(sums: Array, future: Any, tick: int) -> int:
    """Where the row for an event of `tick`, with a delay of 1, starts."""
    drain(sums, future, tick)  # a state is loaded by sending the events of many ticks in turn
    future.empty_at = tick + future.depth
    return int(future.start + tick % future.depth * future.width)


@scalar
def drain(sums: Array, future: Any, now: int) -> None:
    """Add to the PEs' sums all of the future that is due by `now`."""
    for tick in range(future.drained_at, min(now, future.empty_at)):
        for row in range(tick % future.depth, 2 * future.depth, future.depth):
            due = sums[future.start + row * future.width :]
            for pe in range(future.width):
                sums[pe] += due[pe]
                due[pe] = 0
    future.drained_at = now
