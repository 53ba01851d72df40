"""Laying out the synapses that are delivered in bulk, for a sparse matrix-vector product.

A row is some of the synapses from one group to one place in `sums`. Rows of like length share a tile, a lane each.
"""

from typing import Any, NamedTuple

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.compiled.layout import (
    ABSENT,
    INPUT,
    LOCKSTEP,
    SOURCE,
    SPREAD,
    WATCHED,
    Bulk,
    DelayRing,
    Wiring,
)
from neurosim.jit import kernel, scalar
from neurosim.jit.lanes import LANES, padded
from neurosim.lowering.clocks import NEVER, TIMED
from neurosim.lowering.plan import Plan, PopulationPlan

# Costs, in hundredths of a nanosecond: of an event and its synapses, and of synapses and rows in bulk.
_EVENT = 1000
_SCATTERED_SYNAPSE = 70
_DENSE_SYNAPSE = 7
_BULK_SYNAPSE = 30
_DENSE_BULK_SYNAPSE = 6
_RING_ROW = 70
_SLOWEST_TIMERS = 8
_SMALLEST_GROUP = 32
_WORTH_A_COPY = 0.75  # bulk must break even before this share of the PEs that strike change
_MOST_SYNAPSES = 5 * 10**7  # they are stored a second time
_LONGEST_ROW = 128  # a hub takes several rows, so that it does not stretch the others in its tile


class _TargetRows(NamedTuple):
    latest: Array  # the row that each place in `sums` is filling
    groups: Array  # these four have an entry per row
    targets: Array
    lengths: Array
    starts: Array


def may_be_busy(group: Any) -> bool:
    """True if much of a group can change in one tick, and it gives the results of all the PEs that strike."""
    if group.clock == SOURCE:
        return bool(group.in_line)
    if group.clock in TIMED:
        return bool(group.period <= _SLOWEST_TIMERS)
    return group.clock in (INPUT, LOCKSTEP) and not group.narrow


def bulk_type(plan: Plan, sums: Any) -> Any:
    """The type of `Bulk.weights`, which have their gains in them. It is narrower than that of the sums if it can be."""
    narrower = np.int32 if sums is np.int64 else np.int16
    for link in plan.links:
        is_candidate = isinstance(link.source, PopulationPlan) or link.source.size >= _SMALLEST_GROUP
        if link.learning is None and is_candidate and link.scale * (link.word.peak + 1) > np.iinfo(narrower).max:
            return sums
    return narrower


def no_bulk(group_count: int, dtype: Any) -> Bulk:
    """A `Bulk` that holds no group."""
    places = np.zeros(0, np.uint32)
    flags = np.zeros(0, bool)
    starts = np.zeros(group_count + 1, np.int64)
    return Bulk(np.full(group_count, NEVER), starts, starts, places, flags, flags, places, np.zeros(0, dtype))


def lay_out_bulk(wiring: Wiring, ring: DelayRing, dtype: Any) -> Bulk:
    """The synapses of the groups that gain by it, or as many of those as fit."""
    bulk = no_bulk(len(wiring.groups), dtype)
    sum_count = ring.start + ring.depth * ring.width
    synapse_counts = _choose_groups(wiring, ring, bulk.break_even)
    most_rows = sum(min(synapses, sum_count + synapses // _LONGEST_ROW) for synapses in synapse_counts)
    rows = _TargetRows(np.full(sum_count, ABSENT), *np.empty((4, most_rows), np.int64))
    row_count = _deal(wiring, bulk, rows, ring.start)
    targets = rows.targets[:row_count]
    lengths = rows.lengths[:row_count]

    # A group has two sets of tiles, since the rows of the delay ring move and the other sums do not.
    sets = 2 * rows.groups[:row_count] + (targets >= ring.start)
    set_sizes = np.bincount(sets, minlength=2 * len(wiring.groups))
    first_lanes = np.r_[0, padded(set_sizes).cumsum()]
    padding_before = first_lanes[:-1] - (set_sizes.cumsum() - set_sizes)
    order = np.lexsort((targets, -lengths, sets))
    lanes = np.arange(row_count) + padding_before[sets[order]]
    tiled_targets, tiled_lengths = np.zeros((2, first_lanes[-1] // LANES, LANES), np.uint32)
    tiled_targets.flat[lanes] = targets[order]
    tiled_lengths.flat[lanes] = lengths[order]
    starts = np.r_[0, LANES * tiled_lengths[:, 0].cumsum(dtype=np.int64)]
    rows.starts[order] = starts[lanes // LANES] + lanes % LANES
    rows.latest[:] = ABSENT

    bulk = Bulk(
        bulk.break_even,
        first_tile=first_lanes[::2] // LANES,
        starts=starts,
        targets=tiled_targets.ravel(),
        in_line=(np.diff(tiled_targets) == 1).all(axis=1),
        dense=np.empty(len(tiled_targets), bool),
        sources=np.zeros(starts[-1], np.uint32),
        weights=np.zeros(starts[-1], dtype),
    )
    _deal(wiring, bulk, rows, ring.start)
    _mark_dense(bulk)
    return bulk


def _choose_groups(wiring: Wiring, ring: DelayRing, break_even: Array) -> list[int]:
    """Fill in `break_even` for the groups that can reach it, and count the synapses of each."""
    bundles = wiring.bundles.view(np.recarray)
    counts = bundles["count"]
    by_bundle = (
        counts,
        counts * (bundles.delay == SPREAD),
        counts * np.where(bundles.targets == ABSENT, _DENSE_SYNAPSE, _SCATTERED_SYNAPSE),
        counts * np.where(_fills_tiles(bundles.targets, counts), _DENSE_BULK_SYNAPSE, _BULK_SYNAPSE),
        (bundles.delay > 1) | (bundles.weights == WATCHED),
    )
    by_pe = np.diff([np.r_[0, measure.cumsum(dtype=np.int64)][wiring.first_bundle] for measure in by_bundle])
    synapse_counts = []
    room = _MOST_SYNAPSES
    for number, group in enumerate(wiring.groups.view(np.recarray)):
        size = int(group["size"])
        if size < _SMALLEST_GROUP or not may_be_busy(group):
            continue
        pes: Any = slice(group.first, group.first + size)
        if group.members != ABSENT:
            pes = wiring.members[group.members : group.members + size]
        synapses, spread, cost_alone, cost_in_bulk, unsuited_bundles = by_pe[:, pes].sum(axis=1).tolist()
        cost_in_bulk += _RING_ROW * min(spread, ring.depth * ring.width)  # many delays make many short rows
        events = size * cost_in_bulk // (size * _EVENT + cost_alone)
        striking = size / group.period if group.clock in TIMED else size
        if events < _WORTH_A_COPY * striking and not unsuited_bundles and synapses <= room:
            break_even[number] = events
            room -= synapses
            synapse_counts.append(synapses)
    return synapse_counts


@kernel
def _deal(wiring: Wiring, bulk: Bulk, rows: _TargetRows, ring_start: int) -> int:
    """Share the synapses out among `rows`, and count those. If `bulk` has room for the synapses, put them there."""
    row_count = 0
    for number in range(len(wiring.groups)):
        if bulk.break_even[number] == NEVER:
            continue
        group = wiring.groups[number]
        first_row = row_count
        for index in range(group.size):
            pe = group.first + index if group.members == ABSENT else wiring.members[group.members + index]
            for bundle in wiring.bundles[wiring.first_bundle[pe] : wiring.first_bundle[pe + 1]]:
                for synapse in range(bundle.count):
                    offset = synapse if bundle.targets == ABSENT else np.int64(wiring.targets[bundle.targets + synapse])
                    target = bundle.base + offset + ring_start * (bundle.delay == SPREAD)
                    row = rows.latest[target]
                    if row < first_row or _is_full(rows.lengths[row], bundle):
                        row = row_count
                        row_count += 1
                        rows.latest[target] = row
                        rows.groups[row] = number
                        rows.targets[row] = target
                        rows.lengths[row] = 0
                    if len(bulk.weights):
                        weight = 1 if bundle.weights == ABSENT else wiring.weights[bundle.weights + synapse]
                        place = rows.starts[row] + LANES * rows.lengths[row]
                        bulk.sources[place] = pe
                        bulk.weights[place] = bundle.gain * weight
                    rows.lengths[row] += 1
    return row_count


@scalar
def _is_full(row_length: int, bundle: Any) -> bool:
    return row_length >= _LONGEST_ROW and not _fills_tiles(bundle.targets, bundle.count)


@scalar
def _fills_tiles(targets: Any, count: Any) -> Any:
    """True if a bundle, or each of an array of them, is dense and wide enough to have tiles of its own."""
    return (targets == ABSENT) & (count > LANES // 2)


@kernel
def _mark_dense(bulk: Bulk) -> None:
    """Find the tiles whose rows all have the same sources, and list those sources once."""
    for tile in range(len(bulk.dense)):
        start = bulk.starts[tile]
        stop = bulk.starts[tile + 1]
        is_dense = True
        for place in range(start, stop):
            is_dense &= (bulk.sources[place] == bulk.sources[place & -LANES]) | (bulk.weights[place] == 0)
        bulk.dense[tile] = is_dense
        if is_dense:
            for depth in range((stop - start) // LANES):
                bulk.sources[start + depth] = bulk.sources[start + depth * LANES]
