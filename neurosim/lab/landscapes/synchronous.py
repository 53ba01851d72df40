"""Every state's fate when all PEs fire together. A state is a code, whose bit k is 1 where PE k is high."""

from typing import NamedTuple

import numpy as np

from neurosim.arrays import Array
from neurosim.jit import kernel, scalar
from neurosim.lab.gates import Gates
from neurosim.lab.landscapes.found import ATTRACTORS, MEMBERS, Found, subset_sums
from neurosim.progress import progress

_LOW_BITS = 11  # a block of states differs in these bits only; its sums stay in the nearest caches
_CODE_BITS = 32
_SLICE = 1 << 22
_ON_PATH = 1 << 30  # marks the states of the walk under way


class _Sums(NamedTuple):
    """PE j goes high when `lows[low bits, j] > cuts[high bits, j]`. Spare columns never do."""

    lows: Array
    cuts: Array

    @classmethod
    def of(cls, gates: Gates) -> "_Sums":
        """Only the order of sums matters, so they are shifted or ranked into 8 or 16 bits."""
        lows = subset_sums(gates.dense[:_LOW_BITS])
        least, greatest = lows.min(axis=1, keepdims=True), lows.max(axis=1, keepdims=True)
        cuts = (gates.cut[:, None] - subset_sums(gates.dense[_LOW_BITS:])).clip(least - 1, greatest) - least
        lows -= least
        if (greatest - least).max() >= 2**15:
            for low, cut in zip(lows, cuts, strict=True):
                distinct, low[:] = np.unique(low, return_inverse=True)
                cut[:] = distinct.searchsorted(cut, "right") - 1
        kind = np.int8 if lows.max() < 2**7 else np.int16
        sums = cls(*(np.zeros((part.shape[1], _CODE_BITS), kind) for part in (lows, cuts)))
        sums.lows[:, : gates.size], sums.cuts[:, : gates.size] = lows.T, cuts.T
        return sums

    def table(self, size: int) -> Array:
        lows = np.ascontiguousarray(self.lows[:, :size].T)
        planes = np.empty((4 // lows.itemsize, len(self.lows)), f"u{lows.itemsize}")
        table = np.empty((len(self.cuts), len(self.lows)), np.int32)
        for start in range(0, len(table), step := _SLICE >> _LOW_BITS):
            _compare(lows, self.cuts[start : start + step], planes, table[start : start + step])
        return table.reshape(-1)


def successors(gates: Gates) -> Array:
    """The code of the next state, for every code."""
    return _Sums.of(gates).table(gates.size)


def search(gates: Gates) -> Found:
    sums = _Sums.of(gates)
    table, found = sums.table(gates.size), Found.room_for(1 << gates.size)
    starts = range(0, len(table), _SLICE)
    with progress("following every state", len(table)) as report:
        for start in starts:
            _shortcut(table, table[start : start + _SLICE])
        for start in starts:
            _follow(sums, table, table[start : start + _SLICE], start, found)
            report(start + _SLICE)
    return found.trimmed()


@kernel
def _compare(lows: Array, cuts: Array, planes: Array, table: Array) -> None:
    """Bits gather in planes as narrow as the sums, so that one instruction serves the most states."""
    width, word = 8 * planes.itemsize, planes.dtype.type
    for block in range(len(table)):
        planes[:] = 0
        for pe in range(len(lows)):
            plane, low, cut, bit = planes[pe // width], lows[pe], cuts[block, pe], word(1 << pe % width)
            for state in range(len(low)):
                plane[state] |= bit if low[state] > cut else word(0)
        for state in range(table.shape[1]):
            code = 0
            for place in range(_CODE_BITS // np.iinfo(word).bits):
                code |= int(planes[place, state]) << place * np.iinfo(word).bits
            table[block, state] = code


@kernel
def _shortcut(table: Array, part: Array) -> None:
    """Point each state past its successor. Basins stay as they are, and fewer walks are needed."""
    for offset in range(len(part)):
        part[offset] = table[np.uint32(part[offset])]


@kernel
def _follow(sums: _Sums, table: Array, part: Array, start: int, found: Found) -> None:
    """Replace each entry in a `part` of the table by `~attractor`, and count the basins."""
    basins = found.basins
    for offset in range(len(part)):
        label = part[offset]
        if label >= 0:
            label = table[np.uint32(label)]
            if label >= 0:
                label = _walk(sums, table, start + offset, found)
            part[offset] = label
        basins[np.uint32(~label)] += 1


@scalar
def _walk(sums: _Sums, table: Array, start: int, found: Found) -> int:
    """Go on to a state that has a label, or round a new cycle, and give the whole way that label."""
    state = start
    while 0 <= table[state] < _ON_PATH:
        table[state] += _ON_PATH
        state = table[state] - _ON_PATH
    label: int = table[state]
    if label >= 0:
        label = ~_add_cycle(sums, state, found)
    state = start
    while table[state] >= 0:
        following = table[state] - _ON_PATH
        table[state] = label
        state = following
    return label


@scalar
def _add_cycle(sums: _Sums, first: int, found: Found) -> int:
    """List a cycle's states from the sums, since the table may skip some, and give its number."""
    number: int = found.counts[ATTRACTORS]
    state, end = first, found.counts[MEMBERS]
    while state != first or end == found.counts[MEMBERS]:
        found.members[end] = state
        low, cut = sums.lows[state & (1 << _LOW_BITS) - 1], sums.cuts[state >> _LOW_BITS]
        state, end = 0, end + 1
        for pe in range(_CODE_BITS):
            state |= (low[pe] > cut[pe]) << pe
    found.ends[number], found.basins[number] = end, 0
    found.counts[ATTRACTORS], found.counts[MEMBERS] = number + 1, end
    return number
