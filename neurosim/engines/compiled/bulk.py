"""Delivering a whole tick at once, as a sparse matrix product.

When most of a synchronous population changes at every tick, finding each event's bundles costs more than adding every
synapse. The sums are exact, so either way gives the same bits, and the kernel chooses afresh at each tick.
"""

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.compiled.layout import ABSENT, Bulk, Memory, Wiring
from neurosim.jit import kernel, scalar
from neurosim.lowering.clocks import SYNCHRONOUS

# Costs, in tenths of a nanosecond.
_EVENT, _SCATTERED_SYNAPSE, _DENSE_SYNAPSE, _BULK_SYNAPSE = 100, 5, 1, 4
_SMALLEST_GROUP = 64
_MOST_SYNAPSES = 5 * 10**7  # they are stored a second time
_FULL_ENOUGH = 0.7  # the share of a diagonal that must be synapses, and not padding


def no_bulk(groups: int, sums: np.dtype) -> Bulk:
    sources, weights = np.zeros((0, 0), np.uint32), np.zeros((0, 0), sums)
    return Bulk(np.zeros(groups, np.int64), 0, 0, sources, weights, sources.ravel(), sources.ravel(), weights.ravel())


def lay_out_bulk(wiring: Wiring, sums: Array) -> Bulk:
    """The synapses of the groups that gain by it, or as many of those as fit."""
    bulk, room = no_bulk(len(wiring.groups), sums.dtype), _MOST_SYNAPSES
    for number, (first, size, clock) in enumerate(wiring.groups[["first", "size", "clock"]].tolist()):
        bundles = wiring.bundles[wiring.first_bundle[first] : wiring.first_bundle[first + size]]
        if clock == SYNCHRONOUS and size >= _SMALLEST_GROUP and (bundles["delay"] == 1).all():
            synapses = bundles["count"].sum()
            costs = np.where(bundles["targets"] == ABSENT, _DENSE_SYNAPSE, _SCATTERED_SYNAPSE)
            one_by_one = size * _EVENT + bundles["count"] @ costs
            if synapses <= room and synapses * _BULK_SYNAPSE < one_by_one:
                bulk.event_costs[number], room = one_by_one // size, room - synapses

    _deal(wiring, bulk, degrees := np.zeros(len(sums), np.int32))
    targets = np.flatnonzero(degrees[: len(wiring.theta)])  # PEs; ports and latches are few, or far apart
    first, width = (int(targets[0]), int(targets[-1] - targets[0]) + 1) if len(targets) else (0, 0)
    depth = int(np.quantile(degrees[first : first + width], 1 - _FULL_ENOUGH)) if width else 0
    rest = int(degrees.sum() - degrees[first : first + width].clip(max=depth).sum())
    diagonals = np.zeros((depth, width), np.uint32), np.zeros((depth, width), sums.dtype)
    others = *np.empty((2, rest), np.uint32), np.empty(rest, sums.dtype)
    bulk = Bulk(bulk.event_costs, (depth * width + rest) * _BULK_SYNAPSE, first, *diagonals, *others)
    _deal(wiring, bulk, np.zeros_like(degrees))
    return bulk


@kernel
def _deal(wiring: Wiring, bulk: Bulk, degrees: Array) -> None:
    """Count each target's synapses in `degrees`, and put each where `bulk` has room for it."""
    other, (depth, width) = 0, bulk.sources.shape
    for number in range(len(wiring.groups)):
        if bulk.event_costs[number] == 0:
            continue
        group = wiring.groups[number]
        for pe in range(group.first, group.first + group.size):
            for place in range(wiring.first_bundle[pe], wiring.first_bundle[pe + 1]):
                bundle = wiring.bundles[place]
                for synapse in range(bundle.count):
                    offset = synapse if bundle.targets == ABSENT else np.int64(wiring.targets[bundle.targets + synapse])
                    weight = bundle.gain * (1 if bundle.weights == ABSENT else wiring.weights[bundle.weights + synapse])
                    target = bundle.base + offset
                    diagonal, degrees[target] = degrees[target], degrees[target] + 1
                    if diagonal < depth and target < bulk.first + width:
                        spot = diagonal, target - bulk.first
                        bulk.sources[spot], bulk.weights[spot] = pe, weight
                    elif other < len(bulk.other_weights):
                        bulk.other_sources[other], bulk.other_targets[other] = pe, target
                        bulk.other_weights[other], other = weight, other + 1


@scalar
def note_changes(memory: Memory, first: int, count: int, apply: bool) -> int:
    """Leave the changes of a whole group's outputs in `memory.changes`, and count them. `apply` them, or leave that."""
    outputs, stuck, changes = memory.outputs[first:], memory.stuck[first:], memory.changes[first:]
    changed = 0
    for index in range(count):
        change = 0 if stuck[index] else memory.results[index] - outputs[index]
        changes[index], outputs[index] = change, outputs[index] + (change if apply else 0)
        changed += change != 0
    return changed


@scalar
def deliver_bulk(bulk: Bulk, memory: Memory) -> None:
    changes, sums = memory.changes, memory.sums[bulk.first :]
    for diagonal in range(len(bulk.sources)):
        sources, weights = bulk.sources[diagonal], bulk.weights[diagonal]
        for target in range(len(sources)):
            sums[target] += weights[target] * changes[sources[target]]
    for other in range(len(bulk.other_weights)):
        memory.sums[bulk.other_targets[other]] += bulk.other_weights[other] * changes[bulk.other_sources[other]]
