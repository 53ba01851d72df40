"""The rules that turn rows of -1/+1 into the weights of a memory, before any rounding."""

import math
from typing import NamedTuple

import numpy as np
import scipy.linalg

from neurosim.arrays import Array, narrowest_integer
from neurosim.errors import InputError
from neurosim.fixed.rounding import Mode
from neurosim.jit import kernel
from neurosim.models.batches import in_slices, rows_per_slice
from neurosim.models.binary import signs
from neurosim.models.memories.packed import correlations

_DIVERGED = 2**32  # a weight that works is of the order of 1, or less
_BEST_CLIP = 0.35  # times the root of the size: where clipped storage remembers about the most patterns
_EXACT_IN_FLOAT32 = 2**24
_DECIMALS = 12  # what lies below is the noise of the linear algebra, which scaling must not magnify


class Storage(Mode):
    HEBB = "hebb"
    STORKEY = "storkey"
    PSEUDO_INVERSE = "pseudo-inverse"
    CLIPPED = "clipped"


class Sums(NamedTuple):
    """Where a rule that learns a pattern at a time has got to."""

    rule: tuple[Storage, int | None]  # with its clip
    patterns: int  # how many it has learned
    weights: Array


def rule_weights(
    storage: Storage, clip: int | None, patterns: Array, earlier: Sums | None
) -> tuple[Array, Sums | None]:
    """The weights for the booleans `patterns`, with a zero diagonal; and what to give as `earlier` when more follow."""
    sums = None
    if storage is Storage.HEBB:
        weights = correlations(patterns, patterns)
    elif storage is Storage.PSEUDO_INVERSE:
        basis = scipy.linalg.orth(signs(patterns).T.astype(np.float64))  # the patterns need not be independent
        (weights := basis @ basis.T).round(_DECIMALS, out=weights)
    else:
        sums = _one_by_one(storage, clip, patterns, earlier)
        whole = storage is Storage.CLIPPED
        weights = sums.weights.astype(narrowest_integer(len(patterns))) if whole else sums.weights.round(_DECIMALS)
    np.fill_diagonal(weights, 0)
    return weights, sums


def hebb_fields(senders: Array, receivers: Array) -> Array:
    """What Hebb's exact weights make of each stored row of signs, from the rows' overlaps: quick if they are few."""
    exact = np.float32 if senders.size < _EXACT_IN_FLOAT32 else np.float64
    overlaps: Array = correlations(columns := senders.T > 0, columns).astype(exact)
    if receivers is senders:  # no PE hears itself
        overlaps.flat[:: len(senders) + 1] -= len(senders)
    return np.asarray(overlaps @ receivers.astype(exact))


def _one_by_one(storage: Storage, clip: int | None, patterns: Array, earlier: Sums | None) -> Sums:
    (count, size), storkey = patterns.shape, storage is Storage.STORKEY
    if earlier is not None and earlier.rule == (storage, clip) and earlier.patterns <= count:
        weights, new = earlier.weights.copy(), signs(patterns[earlier.patterns :])
    else:
        weights, new = np.zeros((size, size), float if storkey else np.int32), signs(patterns)
    limit = min(clip or max(1, round(_BEST_CLIP * math.sqrt(size))), count)

    def add(rows: slice) -> None:
        if storkey:
            _add_storkey(weights, new[rows].astype(np.float64), np.empty(size))
        else:
            _add_clipped(weights, new[rows], limit)

    in_slices("Storing", len(new), rows_per_slice(4 * size**2), add, n_jobs=1)
    if storkey and not np.abs(weights).max() < _DIVERGED:
        raise InputError(f"Storkey's rule diverges on {count:,} patterns of {size} bits; store fewer")
    return Sums((storage, clip), count, weights)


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
