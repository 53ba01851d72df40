"""Delivering all of a group's changes at once, as a sparse matrix product.

When much of a group changes at each strike, finding each event's bundles costs more than adding every synapse. The
sums are exact, so either way gives the same bits, and the kernel chooses afresh each time.
"""

from typing import Any

import numpy as np

from neurosim.engines.compiled.delivery import open_row
from neurosim.engines.compiled.layout import INPUT, LOCKSTEP, Bulk, Memory, Wiring
from neurosim.jit import scalar
from neurosim.jit.intrinsics import prefetch
from neurosim.jit.lanes import LANES, like, load, look_up, store, zeros

_AHEAD = 256  # synapses to prefetch; amid the scattered reads, the processor's own prefetching fails


@scalar
def note_changes(memory: Memory, group: Any, count: int, set_outputs: bool) -> int:
    """Leave the changes of a group's outputs in `memory.changes`, and give their number."""
    changed = 0
    first = np.uint32(group.first)
    if group.in_line or (group.clock == INPUT and count == group.size):  # so this loop vectorises
        for item in range(count):
            changed += _note_change(memory, np.uint64(first + item), memory.results[item], set_outputs)
    else:
        for item in range(count):
            changed += _note_change(memory, memory.items[item], memory.results[item], set_outputs)
    return changed


@scalar
def _note_change(memory: Memory, pe: Any, result: int, set_output: bool) -> bool:
    output = memory.outputs[pe]
    change: int = (result - output) * (not memory.stuck[pe])
    memory.changes[pe] = change
    memory.outputs[pe] = output + (change if set_output else 0)
    return change != 0


@scalar
def await_bulk(memory: Memory, number: int) -> None:
    """Have a group's changes delivered when the tick ends. PEs with timers may strike in several batches in a row."""
    status = memory.status[0]
    if status.waiting == 0 or memory.waiting[status.waiting - 1] != number:
        memory.waiting[status.waiting] = number
        status.waiting += 1


@scalar
def deliver_bulk(wiring: Wiring, bulk: Bulk, memory: Memory, number: int) -> None:
    """Add a group's changes, times its weights, to the sums."""
    sums = memory.sums
    ring = memory.status[0].delay_ring
    ring_offset = open_row(sums, ring, memory.status[0].tick) - ring.start if ring.depth else 0
    for tile in range(bulk.first_tile[number], bulk.first_tile[number + 1]):
        totals = _tile_totals(bulk, memory, tile)
        targets = bulk.targets[tile * LANES :]
        places = sums[ring_offset if targets[0] >= ring.start else 0 :]
        if bulk.in_line[tile]:
            store(places, targets[0], load(places, targets[0]) + totals)
        else:
            store(memory.totals, 0, totals)
            for lane in range(LANES):
                places[targets[lane]] += memory.totals[lane]
    group = wiring.groups[number]
    if group.clock != LOCKSTEP and not group.in_line:  # its next strike may not reach all its PEs
        for index in range(group.size):
            memory.changes[np.uint64(group.first + index)] = 0


@scalar
def _tile_totals(bulk: Bulk, memory: Memory, tile: int) -> Any:
    """What each row of a tile adds to its target."""
    sums = memory.sums
    totals = zeros(sums)
    start = bulk.starts[tile]
    places = range(start, bulk.starts[tile + 1], LANES)
    if bulk.dense[tile]:
        for depth, place in enumerate(places):
            totals += like(sums, load(bulk.weights, place)) * memory.changes[bulk.sources[np.uint64(start + depth)]]
    else:
        for place in places:
            prefetch(bulk.sources, place + _AHEAD)
            prefetch(bulk.weights, place + _AHEAD)
            totals += like(sums, load(bulk.weights, place)) * look_up(memory.changes, load(bulk.sources, place))
    return totals
