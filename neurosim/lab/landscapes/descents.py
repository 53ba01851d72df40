"""Many starts at once, for one population of threshold PEs with no delays.

These kernels reach what an engine would, without the cost of starting one. A start that takes them long is
left for the engine.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from neurosim.arrays import Array
from neurosim.jit import kernel, scalar
from neurosim.lab.gates import Gates
from neurosim.lowering.clocks import SYNCHRONOUS, TIMED, turn
from neurosim.lowering.firing import goes_high

UNDECIDED = 0  # in place of a period


class Descents(NamedTuple):
    clock: int
    first: int  # the number of the first PE, which its clock draws by
    starts: Array  # these three are the rows of a sparse matrix; a full row needs no targets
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
        rows = gates.weights
        if gates.is_dense:
            size = gates.size
            full = rows.toarray().ravel(), np.tile(np.arange(size), size), np.arange(size + 1) * size
            rows = sparse.csr_array(full, rows.shape)
        kind = np.int16 if gates.peak < 2**15 else np.int64
        places = (part.astype(np.uint32) for part in (rows.indptr, rows.indices))
        numbers = (part.astype(kind) for part in (rows.data, gates.grip, gates.cut))
        return cls(group.timing.kind, group.first, *places, *numbers)

    def settle(self, bits: Array, keys: Array, ticks: int) -> Array:
        """Move each row of `bits` on to its attractor, and give the periods proven within `ticks`."""
        periods, sums = np.full(len(bits), UNDECIDED), np.empty_like(self.cut)
        if self.clock == SYNCHRONOUS:
            _together(self, bits, ticks, sums, np.empty((2, len(sums)), bool), periods)
        else:
            _in_turn(self, bits, keys, ticks, sums, np.arange(len(sums)), periods)
        return periods


@kernel
def _together(net: Descents, states: Array, ticks: int, sums: Array, scratch: Array, periods: Array) -> None:
    """Brent's method: a cycle is proven when a marked state comes round again."""
    mark, flips = scratch[0], scratch[1]
    for trial in range(len(states)):
        bits, marked_at, apart = states[trial], 0, 0
        _load(net, bits, sums)
        for tick in range(ticks):
            if tick & tick - 1 == 0:
                marked_at, apart = tick, 0
                for pe in range(len(bits)):
                    mark[pe] = bits[pe]
            count = 0
            for pe in range(len(bits)):
                flips[pe] = _would_flip(net, bits, sums, pe)
                count += flips[pe]
            for pe in range(len(bits) if count else 0):
                if flips[pe]:
                    _flip(net, bits, sums, pe)
                    apart += 1 if bits[pe] != mark[pe] else -1
            if count == 0 or apart == 0:
                periods[trial] = tick + 1 - marked_at if count else 1
                break


@kernel
def _in_turn(net: Descents, states: Array, keys: Array, ticks: int, sums: Array, order: Array, periods: Array) -> None:
    for trial in range(len(states)):
        bits = states[trial]
        _load(net, bits, sums)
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
                    _flip(net, bits, sums, pe)


@scalar
def _would_flip(net: Descents, bits: Array, sums: Array, pe: int) -> bool:
    flips: bool = goes_high(sums[pe], net.cut[pe], net.grip[pe], bits[pe]) != bits[pe]
    return flips


@scalar
def _load(net: Descents, bits: Array, sums: Array) -> None:
    sums[:] = 0
    for pe in range(len(bits)):
        if bits[pe]:
            _send(net, sums, pe, 1)


@scalar
def _flip(net: Descents, bits: Array, sums: Array, pe: int) -> None:
    bits[pe] = not bits[pe]
    _send(net, sums, pe, 1 if bits[pe] else -1)


@scalar
def _send(net: Descents, sums: Array, pe: int, sign: int) -> None:
    start, stop = net.starts[pe], net.starts[pe + 1]
    weights, targets = net.weights[start:stop], net.targets[start:stop]
    if len(weights) == len(sums):
        for target in range(len(sums)):
            sums[target] += sign * weights[target]
    else:
        for synapse in range(len(weights)):
            sums[targets[synapse]] += sign * weights[synapse]
