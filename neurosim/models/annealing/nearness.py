"""What the annealer reads from a matrix of distances before it starts."""

import numpy as np

from neurosim.arrays import Array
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


def greedy_tour(distances: Array) -> Array:
    """The tour that always goes on to the nearest city that is left."""
    tour, left = [0], np.arange(1, len(distances))
    while len(left):
        nearest = distances[tour[-1], left].argmin()
        tour.append(left[nearest])
        left = np.delete(left, nearest)
    return np.array(tour, np.int32)


def spanning_edges(distances: Array) -> Array:
    """The lengths of the edges of a minimum spanning tree (Prim), without a second copy of the matrix."""
    edges, left, reach = [], np.arange(1, len(distances)), distances[0, 1:]
    while len(left):
        nearest = reach.argmin()
        edges.append(reach[nearest])
        reach = np.delete(np.minimum(reach, distances[left[nearest], left]), nearest)
        left = np.delete(left, nearest)
    return np.array(edges, float)
