"""Many starts at once, for threshold PEs with no delays that fire all together, or in turn in one population.

These kernels reach what an engine would, without the cost of starting one.
"""

from typing import NamedTuple, Self

import numpy as np

from neurosim.arrays import Array, magnitude, number
from neurosim.fixed.bits import u32
from neurosim.jit import kernel, scalar
from neurosim.lab.gates import Gates, Update
from neurosim.lowering.clocks import SYNCHRONOUS, TIMED, turn
from neurosim.lowering.firing import goes_high
from neurosim.models.lanes import LANES, aligned_zeros, any_lane, like, load, padded, padded_rows, store

UNDECIDED = 0  # in place of a period
_QUICK_SWEEPS = 128
_BUNDLE = 4  # full rows that `_hear` adds between a load and a store of the sums


def quick_sweeps(sweeps: float | None) -> int:
    """How long to let the kernels try. An engine proves a cycle later than they might, so they stop well short."""
    return _QUICK_SWEEPS if sweeps is None else min(_QUICK_SWEEPS, int(number(sweeps, "sweeps", 0)) // 8)


class Circuit(NamedTuple):
    clock: int
    first: int  # the number of the first PE, which its clock draws by
    starts: Array  # these three are the rows of a sparse matrix; with no targets, rows are full
    targets: Array
    weights: Array
    grip: Array
    cut: Array
    movers: Array  # these three are scratch
    order: Array
    mark: Array

    @classmethod
    def of(cls, gates: Gates | None) -> Self | None:
        """None unless the kernels suit the network."""
        if gates is None or not gates.is_prompt:
            return None
        group, *others = gates.plan.populations
        if group.timing.kind in TIMED or (others and Update.of(gates.plan) is Update.ASYNCHRONOUS):
            return None
        rows, kind = gates.weights, gates.weights.dtype
        if gates.is_dense:
            weights = padded_rows(rows, np.int8 if magnitude(rows) < 2**7 else kind)  # more of them fit the cache
            wiring = np.arange(gates.size + 1) * padded(gates.size), np.zeros(0, np.uint32), weights
        else:
            wiring = rows.indptr.astype(np.int64), rows.indices.astype(np.uint32), rows.data
        movers, order = np.zeros((2, gates.size), np.uint32)
        scratch = movers, order, np.zeros(gates.size, np.int8)
        return cls(group.timing.kind, group.first, *wiring, gates.grip, gates.cut.astype(kind), *scratch)


class Walkers(NamedTuple):
    """Runs of one circuit, a row for each."""

    net: Circuit
    keys: Array  # of their clocks
    bits: Array  # 0 or 1, in bytes
    heard: Array  # the bits that the sums are made of
    sums: Array

    @classmethod
    def of(cls, net: Circuit, starts: Array, keys: Array) -> Self:
        sums = aligned_zeros(len(starts) * padded(len(net.cut)), net.cut.dtype).reshape(len(starts), -1)
        _load(walkers := cls(net, keys, starts.astype(np.int8, "C"), np.zeros(starts.shape, np.int8), sums))
        return walkers

    def advance(self, start: int, stop: int) -> Array:
        """Run the ticks after `start` up to `stop`, and give the bits."""
        _advance(self, start, stop)
        return self.bits.view(bool)

    def settle(self, sweeps: int) -> Array:
        """Move each on to its attractor, and give the periods proven within `sweeps`."""
        periods = np.full(len(self.bits), UNDECIDED)
        _settle(self, sweeps, periods)
        return periods


@kernel
def _load(walkers: Walkers) -> None:
    """Each starts from the sums of the one before, which leaves little to add if they are alike."""
    net, _, bits, heard, sums = walkers
    for row in range(len(bits)):
        if row > 0:
            _copy(heard[row - 1], heard[row])
            _copy(sums[row - 1], sums[row])
        _hear(net, bits[row], heard[row], sums[row])


@kernel
def _advance(walkers: Walkers, start: int, stop: int) -> None:
    for row in range(len(walkers.bits)):
        _run(walkers, row, start, stop)


@kernel
def _settle(walkers: Walkers, sweeps: int, periods: Array) -> None:
    """A synchronous cycle is proven when a marked state comes round again, by Brent's method."""
    net, together = walkers.net, walkers.net.clock == SYNCHRONOUS
    length = 1 if together else len(net.cut)
    for row in range(len(periods)):
        bits, heard, marked_at = walkers.bits[row], walkers.heard[row], 0
        for sweep in range(sweeps):
            if sweep & sweep - 1 == 0:
                marked_at = sweep
                _copy(bits, net.mark)
            if not together and _is_at_rest(net, bits, walkers.sums[row]):
                periods[row] = 1
                break
            _run(walkers, row, sweep * length, (sweep + 1) * length)
            moved = apart = False
            for pe in range(len(bits) if together else 0):
                moved |= bits[pe] != heard[pe]
                apart |= bits[pe] != net.mark[pe]
            if together and not (moved and apart):
                periods[row] = sweep + 1 - marked_at if moved else 1
                break


@scalar
def _run(walkers: Walkers, row: int, start: int, stop: int) -> None:
    """PEs that fire together hear of changes at their next tick. Those that take turns hear at once."""
    net, bits, heard, sums = walkers.net, walkers.bits[row], walkers.heard[row], walkers.sums[row]
    for tick in range(start + 1, stop + 1):
        if net.clock == SYNCHRONOUS:
            _hear(net, bits, heard, sums)
            for pe in range(len(bits)):
                bits[pe] = _goes_high(net, heard, sums, pe)
        else:
            pe = turn(net.clock, net.order, walkers.keys[row], net.first, tick, tick == start + 1)
            if _goes_high(net, bits, sums, u32(pe)) != bits[u32(pe)]:
                bits[u32(pe)] ^= 1
                _send(net, bits, sums, pe)


@scalar
def _goes_high(net: Circuit, bits: Array, sums: Array, pe: int) -> bool:
    high: bool = goes_high(sums[pe], net.cut[pe], net.grip[pe], bits[pe])
    return high


@scalar
def _is_at_rest(net: Circuit, bits: Array, sums: Array) -> bool:
    restless = False
    for pe in range(len(bits)):
        restless |= _goes_high(net, bits, sums, pe) != bits[pe]
    return not restless


@scalar
def _copy(source: Array, target: Array) -> None:
    for place in range(len(source)):
        target[place] = source[place]


@scalar
def _hear(net: Circuit, bits: Array, heard: Array, sums: Array) -> None:
    """Bring the sums up to date. Listing the PEs that changed first spares a branch that could not be predicted."""
    count, movers = 0, net.movers
    for first in range(0, len(bits), LANES):
        if first + LANES > len(bits) or any_lane(load(bits, first) != load(heard, first)):
            for pe in range(first, min(first + LANES, len(bits))):
                movers[u32(count)] = pe
                count += bits[u32(pe)] != heard[u32(pe)]
    _copy(bits, heard)
    bundled = 0 if _is_sparse(net) else count - count % _BUNDLE
    for first in range(0, bundled, _BUNDLE):
        one, two = _row(net, bits, movers[first]), _row(net, bits, movers[first + 1])
        three, four = _row(net, bits, movers[first + 2]), _row(net, bits, movers[first + 3])
        for target in range(0, len(sums), LANES):
            lanes = load(sums, target)
            for start, sign in (one, two, three, four):
                lanes += like(sums, load(net.weights, start + target)) * sign
            store(sums, target, lanes)
    for place in range(bundled, count):
        _send(net, bits, sums, movers[place])


@scalar
def _is_sparse(net: Circuit) -> bool:
    return len(net.targets) == len(net.weights)


@scalar
def _row(net: Circuit, bits: Array, pe: int) -> tuple[int, int]:
    """Where the weights of a PE that has changed start, and their sign."""
    return net.starts[pe], 2 * bits[pe] - 1


@scalar
def _send(net: Circuit, bits: Array, sums: Array, pe: int) -> None:
    """Tell the sums that a PE has changed."""
    (start, sign), stop = _row(net, bits, pe), net.starts[pe + 1]
    if _is_sparse(net):
        for synapse in range(start, stop):
            sums[net.targets[u32(synapse)]] += sign * net.weights[u32(synapse)]
    else:
        for target in range(0, stop - start, LANES):
            store(sums, target, load(sums, target) + like(sums, load(net.weights, start + target)) * sign)
