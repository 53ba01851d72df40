"""What the annealer reads from a matrix of distances before it starts."""

import numpy as np

from neurosim.arrays import Array
from neurosim.jit import kernel
from neurosim.models.annealing.moves import NEAR_BITS

_SLOTS = 1 << NEAR_BITS
CLOSE = 3 * _SLOTS // 4  # the slots that hold the nearest few
_FEW = 16
_ROWS_AT_ONCE = 256


def near_cities(distances: Array) -> Array:
    """Mostly the nearest few, some more than once; and ever fewer out to the farthest, which join clusters."""
    size = len(distances)
    close = np.arange(CLOSE) ** 2 * _FEW // CLOSE**2
    far = np.rint(np.geomspace(_FEW, max(size - 1, _FEW), _SLOTS - CLOSE, endpoint=False)).astype(int)
    ranks = np.sort(np.concatenate([close, far]) % max(size - 1, 1))
    near = np.empty((size, _SLOTS), np.int32)
    for first in range(0, size, _ROWS_AT_ONCE):
        rows = np.arange(first, min(first + _ROWS_AT_ONCE, size))
        # The keys are all different, so that any sort gives one order. Ties go to the cities that follow each.
        keys = distances[rows].astype(np.int64) << size.bit_length() | (np.arange(size) - rows[:, None]) % size
        keys[np.arange(len(rows)), rows] = np.iinfo(np.int64).max
        keys.sort()
        near[rows] = ((keys[:, ranks] & (1 << size.bit_length()) - 1) + rows[:, None]) % size
    return near


def nearest_first(distances: Array, tree: bool) -> tuple[Array, Array]:
    """The cities as they join a chain from city 0, which is the greedy tour, or a minimum spanning `tree` (Prim); and
    the lengths of the edges by which they do.
    """
    order, reach = np.arange(len(distances), dtype=np.int32), distances[0].copy()
    _join(distances, tree, order, reach)
    return order, reach[order[1:]]


@kernel
def _join(distances: Array, tree: bool, order: Array, reach: Array) -> None:
    for joined in range(1, len(order)):
        row, nearest = distances[order[joined - 1]], joined
        for place in range(joined, len(order)):
            city = order[place]
            reach[city] = min(reach[city], row[city]) if tree else row[city]
            if reach[city] < reach[order[nearest]]:
                nearest = place
        for place in range(nearest, joined, -1):  # the others stay in order, so that ties go to the first
            order[place], order[place - 1] = order[place - 1], order[place]
