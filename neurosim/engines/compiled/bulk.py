"""Delivering all of a group's changes at once, as a sparse matrix product.

When most of an input, or of a group in lockstep, changes at each strike, finding each event's bundles costs more than
adding every synapse. The sums are exact, so either way gives the same bits, and the kernel chooses afresh each time.

A row is some of the synapses from one group to one place in `sums`. Rows of like length share a tile, a lane each.
"""

from typing import Any, NamedTuple

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.compiled.layout import ABSENT, INPUT, LOCKSTEP, Bulk, Memory, Wiring
from neurosim.fixed.lanes import LANES, like, load, look_up, padded, store, zeros
from neurosim.jit import kernel, scalar
from neurosim.lowering.clocks import NEVER
from neurosim.lowering.plan import Plan, PopulationPlan

# Costs, in tenths of a nanosecond.
_EVENT, _SCATTERED_SYNAPSE, _DENSE_SYNAPSE, _BULK_SYNAPSE = 100, 7, 1, 3
_SMALLEST_GROUP = 32
_WORTH_A_COPY = 0.75  # bulk must break even before this share of a group changes
_MOST_SYNAPSES = 5 * 10**7  # they are stored a second time
_LONGEST_ROW = 128  # a hub takes several rows, so that it does not stretch the others in its tile


class _Rows(NamedTuple):
    latest: Array  # the row that each place in `sums` is filling
    groups: Array  # these four have an entry per row
    targets: Array
    lengths: Array
    starts: Array


def bulk_type(plan: Plan, sums: Any) -> Any:
    """The type of `Bulk.weights`, which have their gains in them. That of the sums will always do."""
    fixed = (link for link in plan.links if link.learning is None)
    links = (link for link in fixed if isinstance(link.source, PopulationPlan) or link.source.size >= _SMALLEST_GROUP)
    narrow = all(link.scale * (link.word.peak + 1) < 2**31 for link in links)
    return np.int32 if sums is np.int64 and narrow else sums


def no_bulk(groups: int, dtype: Any) -> Bulk:
    places, flags, starts = np.zeros(0, np.uint32), np.zeros(0, bool), np.zeros(groups + 1, np.int64)
    return Bulk(np.full(groups, NEVER), starts, starts, places, flags, flags, places, np.zeros(0, dtype))


def lay_out_bulk(wiring: Wiring, sums: int, dtype: Any) -> Bulk:
    """The synapses of the groups that gain by it, or as many of those as fit."""
    bulk = no_bulk(len(wiring.groups), dtype)
    synapses = _choose_groups(wiring, bulk.break_even)
    rows = _Rows(np.full(sums, ABSENT), *np.empty((4, synapses), np.int64))
    count = _deal(wiring, bulk, rows)
    groups, targets, lengths = rows.groups[:count], rows.targets[:count], rows.lengths[:count]

    order, counts = np.lexsort((targets, -lengths, groups)), np.bincount(groups, minlength=len(wiring.groups))
    first_lanes = np.r_[0, padded(counts).cumsum()]
    lanes = np.arange(count) + (first_lanes[:-1] - (counts.cumsum() - counts))[groups[order]]
    tiled_targets, tiled_lengths = np.zeros((2, first_lanes[-1] // LANES, LANES), np.uint32)
    tiled_targets.flat[lanes], tiled_lengths.flat[lanes] = targets[order], lengths[order]
    starts = np.r_[0, LANES * tiled_lengths[:, 0].cumsum(dtype=np.int64)]
    rows.starts[order], rows.latest[:] = starts[lanes // LANES] + lanes % LANES, ABSENT

    in_line = (np.diff(tiled_targets) == 1).all(axis=1)
    sources, weights = np.zeros(starts[-1], np.uint32), np.zeros(starts[-1], dtype)
    bulk = Bulk(
        bulk.break_even,
        first_lanes // LANES,
        starts,
        tiled_targets.ravel(),
        in_line,
        np.empty_like(in_line),
        sources,
        weights,
    )
    _deal(wiring, bulk, rows)
    _mark_dense(bulk)
    return bulk


def _choose_groups(wiring: Wiring, break_even: Array) -> int:
    """Fill in `break_even` for the groups that can reach it, and count their synapses."""
    counts, targets, delays, taken = *(wiring.bundles[field] for field in ("count", "targets", "delay")), 0
    alone = counts * np.where(targets == ABSENT, _DENSE_SYNAPSE, _SCATTERED_SYNAPSE)
    in_bulk = counts * np.where(_fills_tiles(targets, counts), _DENSE_SYNAPSE, _BULK_SYNAPSE)
    running = [np.r_[0, each.cumsum(dtype=np.int64)] for each in (counts, alone, in_bulk, delays != 1)]
    per_pe = np.diff([totals[wiring.first_bundle] for totals in running])
    for number, (first, size, clock, members) in enumerate(
        wiring.groups[["first", "size", "clock", "members"]].tolist()
    ):
        if clock in (INPUT, LOCKSTEP) and size >= _SMALLEST_GROUP:
            pes = slice(first, first + size) if members == ABSENT else wiring.members[members : members + size]
            synapses, alone, in_bulk, slow_bundles = per_pe[:, pes].sum(axis=1).tolist()
            events = size * in_bulk // (size * _EVENT + alone)
            if events < _WORTH_A_COPY * size and not slow_bundles and taken + synapses <= _MOST_SYNAPSES:
                break_even[number], taken = events, taken + synapses
    return taken


@kernel
def _deal(wiring: Wiring, bulk: Bulk, rows: _Rows) -> int:
    """Share the synapses out among `rows`, and count those. If `bulk` has room for the synapses, put them there."""
    count = 0
    for number in range(len(wiring.groups)):
        group, first_row = wiring.groups[number], count
        for index in range(group.size if bulk.break_even[number] < NEVER else 0):
            pe = group.first + index if group.members == ABSENT else wiring.members[group.members + index]
            for place in range(wiring.first_bundle[pe], wiring.first_bundle[pe + 1]):
                bundle = wiring.bundles[place]
                for synapse in range(bundle.count):
                    offset = synapse if bundle.targets == ABSENT else np.int64(wiring.targets[bundle.targets + synapse])
                    target = bundle.base + offset
                    row = rows.latest[target]
                    if row < first_row or (
                        rows.lengths[row] >= _LONGEST_ROW and not _fills_tiles(bundle.targets, bundle.count)
                    ):
                        row, rows.latest[target], count = count, count, count + 1
                        rows.groups[row], rows.targets[row], rows.lengths[row] = number, target, 0
                    if len(bulk.weights):
                        weight = 1 if bundle.weights == ABSENT else wiring.weights[bundle.weights + synapse]
                        spot = rows.starts[row] + LANES * rows.lengths[row]
                        bulk.sources[spot], bulk.weights[spot] = pe, bundle.gain * weight
                    rows.lengths[row] += 1
    return count


@scalar
def _fills_tiles(targets: Any, count: Any) -> Any:
    """Whether a bundle, or each of an array of them, is dense and wide enough to have tiles of its own."""
    return (targets == ABSENT) & (count > LANES // 2)


@kernel
def _mark_dense(bulk: Bulk) -> None:
    for tile in range(len(bulk.dense)):
        bulk.dense[tile] = True
        for spot in range(bulk.starts[tile], bulk.starts[tile + 1]):
            bulk.dense[tile] &= (bulk.sources[spot] == bulk.sources[spot & -LANES]) | (bulk.weights[spot] == 0)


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
