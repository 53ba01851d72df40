"""The energy of a symmetric network, in real numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from neurosim import limits
from neurosim.arrays import Array, magnitude, numbers
from neurosim.errors import InputError
from neurosim.jit import kernel, scalar

BINARY, SPIN = 0, -1  # the low level; the high one is 1
_LARGEST_TOTAL = 1e60  # keeps the step of any format, and every temperature, well inside a float


@dataclass(frozen=True, eq=False)
class Energy:
    """`offset - o·weights·o / 2 - bias·o`, for outputs `o` that are `low` or 1."""

    weights: Any  # a symmetric CSR array, with nothing on its diagonal
    bias: Array
    low: int
    offset: float = 0

    @classmethod
    def of_terms(cls, linear: Array, pairs: Any, values: Array, low: int, offset: float = 0) -> Self:
        """`offset + Σ linear[i]·o[i] + Σ value·o[i]·o[j]`, where `pairs` holds the i and then the j."""
        size, (first, second) = len(linear), pairs
        limits.PES.check(size)
        limits.SYNAPSES.check(2 * len(values))
        with np.errstate(over="ignore"):
            total = np.abs(values, dtype=float).sum() + np.abs(linear, dtype=float).sum()
        if not total < _LARGEST_TOTAL:
            raise InputError(f"the coefficients add up to {total:g}; scale them to below {_LARGEST_TOTAL:g}")
        whole = "f" not in (linear.dtype.kind, values.dtype.kind) and total < 2**61
        linear, values = (array.astype(np.int64 if whole else float) for array in (linear, values))
        if (square := first == second).any():
            if low == BINARY:
                np.add.at(linear, first[square], values[square])
            else:
                offset += values[square].sum().item()
            first, second, values = first[~square], second[~square], values[~square]
        return cls(_both_ways(size, first, second, -values), -linear, low, offset)

    @property
    def size(self) -> int:
        return len(self.bias)

    def outputs(self, high: Array) -> Array:
        """The levels of states that are given as 0 and 1."""
        return np.asarray(high.astype(np.int8, copy=False) * (1 - self.low) + self.low)

    def __call__(self, outputs: Array) -> Array:
        """The energy of each row."""
        pairs = np.einsum("ij,ji->i", outputs, self.weights @ outputs.T)
        halved = pairs / 2 if pairs.dtype.kind == "f" else pairs // 2
        return np.asarray(self.offset - halved - outputs @ self.bias)


def _both_ways(size: int, first: Array, second: Array, values: Array) -> Any:
    """The matrix with each value at `[first, second]` and at `[second, first]`. Repeats add up in one order at both."""
    low, high = np.minimum(first, second, dtype=np.int32), np.maximum(first, second, dtype=np.int32)
    starts = np.zeros(size + 1, np.int32)
    below = np.bincount(high, minlength=size)
    starts[1:] = (below + np.bincount(low, minlength=size)).cumsum()
    columns, entries = np.empty(2 * len(values), np.int32), np.empty(2 * len(values), values.dtype)
    _fill_rows(low, high, values, starts, starts[:-1] + below, np.empty(size, np.int32), columns, entries)
    matrix = sparse.csr_array((entries, columns, starts), (size, size))
    matrix.sum_duplicates()
    if not matrix.data.all():
        matrix.eliminate_zeros()
    return matrix


@kernel
def _fill_rows(
    low: Array, high: Array, values: Array, starts: Array, diagonal: Array, free: Array, columns: Array, entries: Array
) -> None:
    """The values go above the diagonal, are mirrored below it, and are mirrored back: each mirroring sorts the rows."""
    for row in range(len(free)):
        free[row] = diagonal[row]
    for term, row in enumerate(low):
        columns[free[row]], entries[free[row]] = high[term], values[term]
        free[row] += 1
    _mirror(diagonal, starts[1:], starts, free, columns, entries)
    _mirror(starts, diagonal, diagonal, free, columns, entries)


@scalar
def _mirror(firsts: Array, ends: Array, targets: Array, free: Array, columns: Array, entries: Array) -> None:
    for row in range(len(free)):
        free[row] = targets[row]
    for row in range(len(free)):
        for place in range(firsts[row], ends[row]):
            column = columns[place]
            columns[free[column]], entries[free[column]] = row, entries[place]
            free[column] += 1


def symmetric_weights(given: Any) -> Any:
    """A private copy of weights that have an energy: a CSR array if they came sparse."""
    weights = sparse.csr_array(given, copy=True) if sparse.issparse(given) else np.array(numbers(given, "weights"))
    if weights.ndim != 2 or weights.shape[0] != weights.shape[1] or not weights.shape[0]:
        raise InputError(f"weights has shape {weights.shape}; give a square matrix")
    weights = weights.astype(float)
    peak = magnitude(numbers(weights.data if sparse.issparse(weights) else weights, "weights"))
    if (skew := abs(weights - weights.T)).max() > 1e-9 * peak:
        row, column = divmod(int(skew.argmax()), weights.shape[0])
        raise InputError(f"weights[{row}, {column}] differs from weights[{column}, {row}]; make them symmetric")
    if len(looped := np.flatnonzero(weights.diagonal())):
        raise InputError(f"weights[{looped[0]}, {looped[0]}] is not 0; clear the diagonal, and use bias instead")
    return (weights + weights.T) / 2
