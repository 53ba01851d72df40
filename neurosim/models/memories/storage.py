"""The rules that turn rows of -1/+1 into the weights of a memory, before any rounding."""

import math
from collections.abc import Callable

import numpy as np
import scipy.linalg

from neurosim.arrays import Array, narrowest_integer
from neurosim.errors import InputError
from neurosim.fixed.rounding import Mode
from neurosim.jit import kernel
from neurosim.models.batches import in_slices, rows_per_slice
from neurosim.models.binary import correlations

_DIVERGED = 2**32  # a weight that works is of the order of 1, or less
_BEST_CLIP = 0.35  # times the root of the size: where clipped storage remembers about the most patterns
_DECIMALS = 12  # what lies below is the noise of the linear algebra, which scaling must not magnify


class Storage(Mode):
    HEBB = "hebb"
    STORKEY = "storkey"
    PSEUDO_INVERSE = "pseudo-inverse"
    CLIPPED = "clipped"


def rule_weights(storage: Storage, clip: int | None, patterns: Array) -> Array:
    """The weights for `patterns`, with a zero diagonal."""
    if storage is Storage.HEBB:
        weights = correlations(patterns, patterns)
    elif storage is Storage.PSEUDO_INVERSE:
        basis = scipy.linalg.orth(patterns.T.astype(np.float64))  # the patterns need not be independent
        weights = (basis @ basis.T).round(_DECIMALS)
    else:
        weights = _storkey(patterns) if storage is Storage.STORKEY else _clipped(patterns, clip)
    np.fill_diagonal(weights, 0)
    return weights


def _storkey(patterns: Array) -> Array:
    count, size = patterns.shape
    weights = np.zeros((size, size))
    _in_turn(patterns, lambda rows: _add_storkey(weights, patterns[rows].astype(np.float64), np.empty(size)))
    if not np.abs(weights).max() < _DIVERGED:
        raise InputError(f"Storkey's rule diverges on {count:,} patterns of {size} bits; store fewer")
    return weights.round(_DECIMALS)


def _clipped(patterns: Array, clip: int | None) -> Array:
    count, size = patterns.shape
    weights, limit = np.zeros((size, size), np.int32), min(clip or max(1, round(_BEST_CLIP * math.sqrt(size))), count)
    _in_turn(patterns, lambda rows: _add_clipped(weights, patterns[rows], limit))
    return weights.astype(narrowest_integer(count))


def _in_turn(patterns: Array, add: Callable[[slice], None]) -> None:
    in_slices("Storing", len(patterns), rows_per_slice(4 * patterns.shape[1] ** 2), add, n_jobs=1)


@kernel
def _add_storkey(weights: Array, patterns: Array, half_step: Array) -> None:
    """Hebb's rule less what the weights already imply (Storkey, 1997)."""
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
    """Hebb's sums, held within `limit` after each pattern, so that new ones push out old (Parisi, 1986)."""
    top = np.int32(limit)
    for i in range(len(weights)):
        row = weights[i]
        for pattern in patterns:
            sign = pattern[i]
            for j in range(len(row)):
                row[j] = min(max(np.int32(row[j] + sign * pattern[j]), np.int32(-top)), top)
