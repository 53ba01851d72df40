"""What the annealer reads from a matrix of whole distances before it starts."""

import numpy as np

from neurosim.arrays import Array
from neurosim.models.annealing.moves import NEIGHBOUR_BITS

_SLOTS = 1 << NEIGHBOUR_BITS  # in the list of each city
CLOSE_SLOTS = 3 * _SLOTS // 4  # the first slots, which hold the nearest few cities
_NEAREST_FEW = 16
_ROWS_AT_ONCE = 256


def neighbour_lists(distances: Array) -> Array:
    """For each city, the others that a move may join it to. Ties go to the cities that follow it."""
    size = len(distances)
    ranks = _neighbour_ranks(size)
    offset_bits = size.bit_length()
    neighbours = np.empty((size, _SLOTS), np.int32)
    for first in range(0, size, _ROWS_AT_ONCE):
        cities = np.arange(first, min(first + _ROWS_AT_ONCE, size))
        # A key is a distance, and below it how far the other city follows. All differ, so any sort gives one order.
        keys = np.stack([np.roll(distances[city], -city) for city in cities], dtype=np.int64)
        keys <<= offset_bits
        keys |= np.arange(size)
        keys[:, 0] = np.iinfo(np.int64).max  # the city itself
        keys.sort()
        offsets = keys[:, ranks] & ((1 << offset_bits) - 1)
        neighbours[cities] = (cities[:, None] + offsets) % size
    return neighbours


def greedy_tour(distances: Array) -> Array:
    """From city 0, always on to the nearest city that is left."""
    tour = np.zeros(len(distances), np.int32)
    left = np.arange(1, len(distances))
    for position in range(1, len(tour)):
        nearest = distances[tour[position - 1], left].argmin()
        tour[position] = left[nearest]
        left = np.delete(left, nearest)
    return tour


def spanning_tree_lengths(distances: Array) -> Array:
    """The lengths of the edges of a minimum spanning tree, by Prim's method.

    SciPy's would take a distance of 0 for a missing edge, and would copy the matrix several times.
    """
    lengths = np.empty(len(distances) - 1, distances.dtype)
    left = np.arange(1, len(distances))
    to_tree = distances[0, left]
    for edge in range(len(lengths)):
        nearest = to_tree.argmin()
        lengths[edge] = to_tree[nearest]
        joined = left[nearest]
        left = np.delete(left, nearest)
        to_tree = np.minimum(np.delete(to_tree, nearest), distances[joined, left])
    return lengths


def _neighbour_ranks(size: int) -> Array:
    """Which neighbour each slot holds, by rank. Most hold the nearest few; a few far ones let moves join clusters."""
    others = max(size - 1, 1)
    close = np.arange(CLOSE_SLOTS) ** 2 * _NEAREST_FEW // CLOSE_SLOTS**2
    powers = np.linspace(0, 1, _SLOTS - CLOSE_SLOTS, endpoint=False)
    spread = max(others, _NEAREST_FEW) / _NEAREST_FEW
    far = np.rint(_NEAREST_FEW * spread**powers).astype(int)
    return np.sort(np.concatenate([close, far]) % others)
