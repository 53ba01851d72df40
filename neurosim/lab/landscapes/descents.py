"""Many starts at once, for one population of threshold PEs with no delays.

These kernels reach what an engine would, without the cost of starting one. A start that takes them long is
left for the engine.
"""

from typing import NamedTuple, Self

import numpy as np

from neurosim.arrays import Array
from neurosim.fixed.bits import u32
from neurosim.jit import kernel, scalar
from neurosim.lab.gates import Gates
from neurosim.lowering.clocks import SYNCHRONOUS, TIMED, turn
from neurosim.lowering.firing import goes_high
from neurosim.models.lanes import LANES, aligned_zeros, load, padded, padded_rows, store

UNDECIDED = 0  # in place of a period
_BUNDLE = 4  # full rows that `_send_all` adds between a load and a store of the sums


class Descents(NamedTuple):
    clock: int
    first: int  # the number of the first PE, which its clock draws by
    starts: Array  # these three are the rows of a sparse matrix; with no targets, rows are full
    targets: Array
    weights: Array
    grip: Array
    cut: Array

    @classmethod
    def of(cls, gates: Gates) -> Self | None:
        """None unless the kernels suit the network."""
        group, *others = gates.plan.populations
        if others or group.timing.kind in TIMED or not gates.is_prompt:
            return None
        rows, kind = gates.weights, np.int16 if gates.peak < 2**15 else np.int64
        if gates.is_dense:
            starts, targets = np.arange(gates.size + 1) * padded(gates.size), np.zeros(0)
            weights = padded_rows(rows, kind)
        else:
            starts, targets, weights = rows.indptr, rows.indices, rows.data.astype(kind)
        wiring = starts.astype(np.int64), targets.astype(np.uint32), weights
        return cls(group.timing.kind, group.first, *wiring, gates.grip, gates.cut.astype(kind))

    def settle(self, bits: Array, keys: Array, ticks: int) -> Array:
        """Move each row of `bits` on to its attractor, and give the periods proven within `ticks`."""
        periods, size = np.full(len(bits), UNDECIDED), len(self.cut)
        sums, (order, movers) = aligned_zeros(padded(size), self.cut.dtype), np.zeros((2, size), np.uint32)
        if self.clock == SYNCHRONOUS:
            _together(self, bits, ticks, sums, movers, np.empty((2, size), bool), periods)
        else:
            _in_turn(self, bits, keys, ticks, sums, movers, order, periods)
        return periods


@kernel
def _together(
    net: Descents, states: Array, ticks: int, sums: Array, movers: Array, scratch: Array, periods: Array
) -> None:
    """Brent's method: a cycle is proven when a marked state comes round again."""
    mark, flips = scratch[0], scratch[1]
    for trial in range(len(states)):
        bits, marked_at = states[trial], 0
        _load(net, bits, sums, movers)
        for tick in range(ticks):
            if tick & tick - 1 == 0:
                marked_at = tick
                for pe in range(len(bits)):
                    mark[pe] = bits[pe]
            moved = apart = False
            for pe in range(len(bits)):
                flips[pe] = _would_flip(net, bits, sums, pe)
            for pe in range(len(bits)):
                moved |= flips[pe]
                apart |= bits[pe] ^ flips[pe] ^ mark[pe]
                bits[pe] ^= flips[pe]
            if not (moved and apart):
                periods[trial] = tick + 1 - marked_at if moved else 1
                break
            _send_all(net, bits, sums, flips, movers)


@kernel
def _in_turn(
    net: Descents, states: Array, keys: Array, ticks: int, sums: Array, movers: Array, order: Array, periods: Array
) -> None:
    for trial in range(len(states)):
        bits = states[trial]
        _load(net, bits, sums, movers)
        for start in range(1, ticks + 1, len(bits)):
            restless = False
            for pe in range(len(bits)):
                restless |= _would_flip(net, bits, sums, pe)
            if not restless:
                periods[trial] = 1
                break
            for tick in range(start, start + len(bits)):
                pe = turn(net.clock, order, keys[trial], net.first, tick, False)
                if _would_flip(net, bits, sums, pe):
                    bits[pe] = not bits[pe]
                    _send(net, bits, sums, pe)


@scalar
def _would_flip(net: Descents, bits: Array, sums: Array, pe: int) -> bool:
    flips: bool = goes_high(sums[pe], net.cut[pe], net.grip[pe], bits[pe]) != bits[pe]
    return flips


@scalar
def _load(net: Descents, bits: Array, sums: Array, movers: Array) -> None:
    sums[:] = 0
    _send_all(net, bits, sums, bits, movers)


@scalar
def _send_all(net: Descents, bits: Array, sums: Array, changed: Array, movers: Array) -> None:
    """Listing the PEs first spares a branch that could not be predicted."""
    count = 0
    for pe in range(len(bits)):
        movers[u32(count)] = pe
        count += changed[pe]
    bundled = 0 if len(net.targets) else count - count % _BUNDLE
    for first in range(0, bundled, _BUNDLE):
        one, two = _row(net, bits, movers[first]), _row(net, bits, movers[first + 1])
        three, four = _row(net, bits, movers[first + 2]), _row(net, bits, movers[first + 3])
        for target in range(0, len(sums), LANES):
            lanes = load(sums, target)
            for start, sign in (one, two, three, four):
                lanes += load(net.weights, start + target) * sign
            store(sums, target, lanes)
    for place in range(bundled, count):
        _send(net, bits, sums, movers[place])


@scalar
def _row(net: Descents, bits: Array, pe: int) -> tuple[int, int]:
    """Where the weights of a PE that has changed start, and their sign."""
    return net.starts[pe], 2 * bits[pe] - 1


@scalar
def _send(net: Descents, bits: Array, sums: Array, pe: int) -> None:
    """Tell the sums that a PE has changed."""
    (start, sign), stop = _row(net, bits, pe), net.starts[pe + 1]
    if len(net.targets):
        for synapse in range(start, stop):
            sums[net.targets[u32(synapse)]] += sign * net.weights[u32(synapse)]
    else:
        for target in range(0, stop - start, LANES):
            store(sums, target, load(sums, target) + load(net.weights, start + target) * sign)
