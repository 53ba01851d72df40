"""The rules that turn rows of -1/+1 into the weights of a memory, before any rounding."""

import math
from typing import NamedTuple, Self

import numpy as np
import scipy.linalg

from neurosim.arrays import Array, narrowest_integer
from neurosim.errors import InputError
from neurosim.fixed.rounding import Mode
from neurosim.jit import kernel
from neurosim.models.batches import in_slices, rows_per_slice
from neurosim.models.binary import signs

_EXACT_IN_FLOAT32 = 2**24
_DIVERGED = 2**32  # a weight that works is of the order of 1, or less
_DECIMALS = 12  # what lies below is the noise of the linear algebra, which scaling must not magnify


class Storage(Mode):
    HEBB = "hebb"
    STORKEY = "storkey"
    PSEUDO_INVERSE = "pseudo-inverse"
    CLIPPED = "clipped"


class Sums(NamedTuple):
    """What a rule made of `patterns`. Those that learn a pattern at a time can go on from it."""

    rule: tuple[Storage, int | None]  # with its clip
    patterns: Array
    weights: Array

    @classmethod
    def of(cls, rule: tuple[Storage, int | None], patterns: Array, earlier: "Sums | None") -> Self:
        """`earlier`, if it is given, holds the first of the booleans `patterns`."""
        (storage, clip), size = rule, patterns.shape[1]
        if storage is Storage.PSEUDO_INVERSE:
            return cls(rule, patterns, _projection(signs(patterns)))
        if earlier is not None and earlier.rule == rule:
            weights, new = earlier.weights.copy(), signs(patterns[len(earlier.patterns) :])
        else:
            weights, new = np.zeros((size, size), float if storage is Storage.STORKEY else np.int32), signs(patterns)

        def add(rows: slice) -> None:
            if storage is Storage.STORKEY:
                _add_storkey(weights, new[rows].astype(np.float64), np.empty(size))
            else:
                _add_clipped(weights, new[rows], min(clip or best_limit(size), len(patterns)))

        if storage is Storage.HEBB:
            weights += correlations(new, new)
        else:
            in_slices("Storing", len(new), rows_per_slice(4 * size**2), add, n_jobs=1)
        if storage is Storage.STORKEY and not np.abs(weights).max() < _DIVERGED:
            raise InputError(f"Storkey's rule diverges on {len(patterns):,} patterns of {size} bits; store fewer")
        return cls(rule, patterns, weights)

    @property
    def exact(self) -> Array:
        """The weights, with a zero diagonal."""
        whole = self.weights.dtype.kind == "i"
        exact = self.weights.astype(narrowest_integer(len(self.patterns))) if whole else self.weights.round(_DECIMALS)
        np.fill_diagonal(exact, 0)
        return exact


def correlations(left: Array, right: Array) -> Array:
    """Hebb's sums over pairs of rows, `left.T @ right`, as integers."""
    exact = np.float32 if len(left) < _EXACT_IN_FLOAT32 else np.float64
    sums: Array = left.T.astype(exact) @ right.astype(exact)
    return sums.astype(narrowest_integer(len(left)))


def _projection(patterns: Array) -> Array:
    """Onto the span of the patterns, which need not be independent."""
    basis = scipy.linalg.orth(patterns.T.astype(np.float64))
    return np.asarray(basis @ basis.T)


def best_limit(size: int) -> int:
    """The limit at which clipped storage remembers about the most patterns."""
    return max(1, round(0.35 * math.sqrt(size)))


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
