"""The rules that turn rows of -1/+1 into the weights of a memory, before any rounding."""

import math

import numpy as np
import scipy.linalg

from neurosim.arrays import Array, narrowest_integer
from neurosim.errors import InputError
from neurosim.fixed.rounding import Mode
from neurosim.jit import kernel
from neurosim.models.batches import in_slices, rows_per_slice

_EXACT_IN_FLOAT32 = 2**24
_DIVERGED = 2**32  # a weight that works is of the order of 1, or less
_DECIMALS = 12  # what lies below is the noise of the linear algebra, which scaling must not magnify


class Storage(Mode):
    HEBB = "hebb"
    STORKEY = "storkey"
    PSEUDO_INVERSE = "pseudo-inverse"
    CLIPPED = "clipped"


def exact_weights(storage: Storage, patterns: Array, clip: int | None) -> Array:
    if storage is Storage.CLIPPED:
        return clipped(patterns, clip or best_limit(patterns.shape[1]))
    return {Storage.HEBB: hebb, Storage.STORKEY: storkey, Storage.PSEUDO_INVERSE: pseudo_inverse}[storage](
        patterns
    )


def correlations(left: Array, right: Array) -> Array:
    """Hebb's sums over pairs of rows, `left.T @ right`, as integers."""
    exact = np.float32 if len(left) < _EXACT_IN_FLOAT32 else np.float64
    sums: Array = left.T.astype(exact) @ right.astype(exact)
    return sums.astype(narrowest_integer(len(left)))


def hebb(patterns: Array) -> Array:
    return _without_diagonal(correlations(patterns, patterns))


def pseudo_inverse(patterns: Array) -> Array:
    """The projection onto the span of the patterns, which need not be independent."""
    basis = scipy.linalg.orth(patterns.T.astype(np.float64))
    return _without_diagonal(np.round(basis @ basis.T, _DECIMALS))


def storkey(patterns: Array) -> Array:
    """Hebb's rule less what the weights already imply (Storkey, 1997)."""
    count, size = patterns.shape
    weights, half_step = np.zeros((size, size)), np.empty(size)

    def add(rows: slice) -> None:
        _add_storkey(weights, patterns[rows].astype(np.float64), half_step)

    in_slices("Storing", count, rows_per_slice(4 * size**2), add, n_jobs=1)
    if not np.abs(weights).max() < _DIVERGED:
        raise InputError(f"Storkey's rule diverges on {count:,} patterns of {size} bits; store fewer")
    return np.round(weights, _DECIMALS)


def clipped(patterns: Array, limit: int) -> Array:
    """Hebb's sums, held within `limit` after each pattern, so that new ones push out old (Parisi, 1986)."""
    count, size = patterns.shape
    weights = np.zeros((size, size), np.int32)

    def add(rows: slice) -> None:
        _add_clipped(weights, patterns[rows], min(limit, count))

    in_slices("Storing", count, rows_per_slice(size**2), add, n_jobs=1)
    return _without_diagonal(weights)


def best_limit(size: int) -> int:
    """The limit at which clipped storage remembers about the most patterns."""
    return max(1, round(0.35 * math.sqrt(size)))


def _without_diagonal(weights: Array) -> Array:
    np.fill_diagonal(weights, 0)
    return weights


@kernel
def _add_storkey(weights: Array, patterns: Array, half_step: Array) -> None:
    size = len(weights)
    for pattern in patterns:
        for j in range(size):
            half_step[j] = pattern[j] / 2
        for i in range(size):
            for j in range(size):
                half_step[j] -= pattern[i] * weights[i, j]
        for i in range(size):
            for j in range(size):
                both = half_step[i] * pattern[j] + pattern[i] * half_step[j]
                weights[i, j] += (both + 2 * weights[i, j]) * (1 / size)
            weights[i, i] = 0


@kernel
def _add_clipped(weights: Array, patterns: Array, limit: int) -> None:
    top = np.int32(limit)
    for i in range(len(weights)):
        row = weights[i]
        for pattern in patterns:
            sign = pattern[i]
            for j in range(len(row)):
                row[j] = min(max(np.int32(row[j] + sign * pattern[j]), np.int32(-top)), top)
