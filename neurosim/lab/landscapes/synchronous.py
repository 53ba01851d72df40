"""Where every state ends when all PEs fire together. A state is a code, whose bit k is 1 where PE k is high.

Few states have a predecessor, and fewer still have two steps behind them. So every state takes one step, and those
that meet go on as one, with a multiplicity. Only when they stop merging is each followed to its attractor.
Where opposite states have opposite fates, as in a Hopfield memory, the lower of each pair stands for both.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.batch.threshold_network import ThresholdNetwork, subset_sums
from neurosim.jit import kernel, scalar
from neurosim.jit.intrinsics import u32
from neurosim.jit.lanes import LANES, aligned_zeros, load, padded_rows, store, total, zeros
from neurosim.jit.masks import MASK_BITS, greater_mask
from neurosim.lab.landscapes.attractor_table import AttractorTable, add_member, close_attractor
from neurosim.progress import progress

_LOW_BITS = 9  # the sums of these bits of a code stay in the nearest cache
_LOW_MASK = (1 << _LOW_BITS) - 1
_STATES_PER_CALL = 1 << 22  # after which a kernel returns, so that Ctrl-C is heard
_STRIDE = 3  # steps between merges, which cost more than a step does
_WORTH_A_STRIDE = 0.6  # states go on together while a stride leaves less than this share of them
# Labels of states. The positive ones are from `_add_cycles`.
_UNSEEN = 0
_ON_PATH = -1


class _SuccessorTable(NamedTuple):
    """PE j goes high when `low_sums[low bits, j] > thetas[high bits, j]`. Spare columns never do."""

    low_sums: Array
    thetas: Array
    mirror: Any  # a uint32 that turns a state into its opposite, if one may stand for both; else 0

    @classmethod
    def of(cls, network: ThresholdNetwork) -> Self:
        is_narrow = network.peak < 2**14
        weights = np.zeros((network.size, MASK_BITS), np.int16 if is_narrow else np.int64)
        weights[:, : network.size] = network.dense
        low_sums = subset_sums(weights[:_LOW_BITS])
        thetas = subset_sums(-weights[_LOW_BITS:])
        thetas[:, : network.size] += network.theta.astype(weights.dtype)
        if not is_narrow:  # only the order of the sums matters, and their ranks fit 16 bits
            for pe in range(network.size):
                distinct_sums, ranks = np.unique(low_sums[:, pe], return_inverse=True)
                low_sums[:, pe] = ranks
                thetas[:, pe] = distinct_sums.searchsorted(thetas[:, pe], "right") - 1
        has_mirror = network.size > _LOW_BITS and network.is_self_dual
        mirror = np.uint32((1 << network.size) - 1 if has_mirror else 0)
        return cls(_aligned_rows(low_sums), _aligned_rows(thetas), mirror)


def _aligned_rows(table: Array) -> Array:
    return padded_rows(table, np.int16).reshape(table.shape)


def search(network: ThresholdNetwork) -> AttractorTable:
    table = _SuccessorTable.of(network)
    thetas = table.thetas[: len(table.thetas) // 2] if table.mirror else table.thetas
    state_count = len(thetas) * len(table.low_sums)
    arrivals = aligned_zeros(_slot(state_count) + LANES, np.int32)
    states = np.empty(state_count, np.uint32)
    multiplicities = np.empty(state_count, np.uint32)
    rows_per_call = _STATES_PER_CALL >> _LOW_BITS
    with progress("following every state", len(thetas)) as report:
        for start in range(0, len(thetas), rows_per_call):
            _count_first_arrivals(table, thetas[start : start + rows_per_call], states, arrivals)
            report(start + rows_per_call)
    count_before = state_count
    count = _list_arrivals(arrivals, states, multiplicities)
    while count < _WORTH_A_STRIDE * count_before:
        count_before = count
        count = _stride(table, states[:count], multiplicities, arrivals)
    attractors = AttractorTable.with_room_for(1 << network.size)
    labels = arrivals  # all zero by now
    for start in range(0, count, _STATES_PER_CALL):
        stop = min(start + _STATES_PER_CALL, count)
        _follow_to_attractors(table, states[start:stop], multiplicities[start:stop], labels, attractors)
    return attractors.trimmed()


@kernel
def _count_first_arrivals(table: _SuccessorTable, thetas: Array, scratch: Array, arrivals: Array) -> None:
    """Count the predecessors of each state. One loop for all three jobs would wait on memory, and not vectorise."""
    for high in range(len(thetas)):
        for low in range(len(table.low_sums)):
            scratch[low] = greater_mask(table.low_sums, low, thetas, high)
        for low in range(len(table.low_sums)):
            scratch[low] = _slot(_canonical(table, scratch[low]))
        for low in range(len(table.low_sums)):
            arrivals[scratch[low]] += 1


@kernel
def _list_arrivals(arrivals: Array, states: Array, multiplicities: Array) -> int:
    """Empty `arrivals` into a list of `states` and their `multiplicities`, and return its length."""
    count = 0
    for start in range(0, len(states), LANES):
        slot = _slot(start)
        if total(load(arrivals, slot)):
            for lane in range(min(LANES, len(states))):
                multiplicity = arrivals[u32(slot + lane)]
                states[u32(count)] = start + lane
                multiplicities[u32(count)] = multiplicity
                count += multiplicity != 0
            store(arrivals, slot, zeros(arrivals))
    return count


@kernel
def _stride(table: _SuccessorTable, states: Array, multiplicities: Array, arrivals: Array) -> int:
    """Move each state on, merge those that meet, and return the list's new length. `arrivals` ends empty."""
    for _ in range(_STRIDE):
        for place in range(len(states)):
            states[place] = _successor(table, states[place])
    count = 0
    for place in range(len(states)):
        state = _canonical(table, states[place])
        states[u32(count)] = state
        count += arrivals[_slot(state)] == 0
        arrivals[_slot(state)] += multiplicities[place]
    for place in range(count):
        slot = _slot(states[place])
        multiplicities[place] = arrivals[slot]
        arrivals[slot] = 0
    return count


@kernel
def _follow_to_attractors(
    table: _SuccessorTable, states: Array, multiplicities: Array, labels: Array, attractors: AttractorTable
) -> None:
    """Walk from each state to one that has a label, or round a new cycle, and give the whole way that label."""
    for place in range(len(states)):
        state = states[place]
        while labels[_slot(state)] == _UNSEEN:
            labels[_slot(state)] = _ON_PATH
            state = _canonical(table, _successor(table, state))
        label = labels[_slot(state)]
        if label == _ON_PATH:
            label = _add_cycles(table, state, attractors)
        state = states[place]
        while labels[_slot(state)] == _ON_PATH:
            labels[_slot(state)] = label
            state = _canonical(table, _successor(table, state))
        attractor = (label >> 1) - 1
        attractors.basins[attractor] += multiplicities[place]
        if table.mirror:
            opposite_attractor = attractor + (label & 1)
            attractors.basins[opposite_attractor] += multiplicities[place]


@scalar
def _slot(state: int) -> int:
    """A state's place among the counts. Unpadded, states a high bit apart would evict each other from the caches."""
    return u32(state + LANES * u32((state >> 10) + (state >> 16)))


@scalar
def _add_cycles(table: _SuccessorTable, first: int, attractors: AttractorTable) -> int:
    """List a cycle, and after it its opposite if that is another one.

    Returns their label: twice (1 + the cycle's number), plus 1 if there are two.
    """
    is_own_opposite = _add_cycle_states(table, first, attractors)
    label = 2 * (1 + close_attractor(attractors, 0))
    if is_own_opposite:
        return label
    _add_cycle_states(table, first ^ table.mirror, attractors)
    close_attractor(attractors, 0)
    return label + 1


@scalar
def _add_cycle_states(table: _SuccessorTable, first: int, attractors: AttractorTable) -> bool:
    """Returns whether the cycle is its own opposite."""
    is_own_opposite = False
    state = first
    while True:
        add_member(attractors, state)
        if state == first ^ table.mirror:
            is_own_opposite = True
        state = _successor(table, state)
        if state == first:
            return is_own_opposite


@scalar
def _canonical(table: _SuccessorTable, state: int) -> int:
    """The state that stands for this one: the lower of it and its opposite, if there is a mirror."""
    return min(u32(state), u32(state ^ table.mirror))


@scalar
def _successor(table: _SuccessorTable, state: int) -> int:
    code: int = greater_mask(table.low_sums, state & _LOW_MASK, table.thetas, state >> _LOW_BITS)
    return code
