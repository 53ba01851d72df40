"""Delivering all of a group's changes at once, as a sparse matrix product.

When most of an input, or of a group in lockstep, changes at each strike, finding each event's bundles costs more than
adding every synapse. The sums are exact, so either way gives the same bits, and the kernel chooses afresh each time.
"""

from typing import Any

import numpy as np

from neurosim.engines.compiled.layout import ABSENT, Bulk, Memory
from neurosim.fixed.lanes import LANES, like, load, look_up, store, zeros
from neurosim.jit import scalar


@scalar
def note_changes(memory: Memory, group: Any, count: int, apply: bool) -> int:
    """Leave the changes of a whole group's outputs in `memory.changes`, and count them. `apply` them, or leave that."""
    changed, first = 0, np.uint32(group.first)
    if group.members == ABSENT and count == group.size:  # so this loop vectorises
        for item in range(count):
            changed += _note_change(memory, np.uint64(first + item), memory.results[item], apply)
    else:
        for index in range(group.size if count < group.size else 0):  # an input lists only what changes
            memory.changes[np.uint64(first + index)] = 0
        for item in range(count):
            changed += _note_change(memory, memory.items[item], memory.results[item], apply)
    return changed


@scalar
def _note_change(memory: Memory, pe: Any, result: int, apply: bool) -> bool:
    output = memory.outputs[pe]
    change: int = (result - output) * (not memory.stuck[pe])
    memory.changes[pe], memory.outputs[pe] = change, output + (change if apply else 0)
    return change != 0


@scalar
def deliver_bulk(bulk: Bulk, memory: Memory, group: int) -> None:
    sums = memory.sums
    for tile in range(bulk.first_tile[group], bulk.first_tile[group + 1]):
        totals, targets = zeros(sums), bulk.targets[tile * LANES :]
        spots = range(bulk.starts[tile], bulk.starts[tile + 1], LANES)
        if bulk.dense[tile]:
            for spot in spots:
                totals += like(sums, load(bulk.weights, spot)) * memory.changes[bulk.sources[np.uint64(spot)]]
        else:
            for spot in spots:
                totals += like(sums, load(bulk.weights, spot)) * look_up(memory.changes, load(bulk.sources, spot))
        if bulk.in_line[tile]:
            store(sums, targets[0], load(sums, targets[0]) + totals)
        else:
            store(memory.totals, 0, totals)
            for lane in range(LANES):
                sums[targets[lane]] += memory.totals[lane]
