"""Connections: the weights, delays and rule between two groups of PEs."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from neurosim import limits
from neurosim.arrays import Array, Unshared, magnitude, numbers, whole_numbers
from neurosim.errors import InputError
from neurosim.fixed.format import Fixed
from neurosim.network.listed import in_rows
from neurosim.network.rules import Rule

NET, TEACH = "net", "teach"  # the ports of a built-in neuron


class Synapses(NamedTuple):
    """A connection as a list, in the order of its targets and then its sources."""

    sources: Array
    targets: Array
    weights: Array
    delays: Array


@dataclass(frozen=True, eq=False, repr=False)
class Connection:
    """`weights[i, j]` runs from PE i of `source` to PE j of `target`. `Network.connect` checks and makes one."""

    name: str
    source: str
    target: str
    weights: Any  # an array, or a CSR array with sorted indices
    delay: Any  # ticks: one number, or an array beside `stored(weights)`
    format: Fixed | None
    rule: Rule | None
    port: str

    def __repr__(self) -> str:
        return f"<connection {self.name!r}: {stored(self.weights).size:,} weights>"

    def synapses(self, values: Array | None = None) -> Synapses:
        """Every synapse. `values`, laid out as `stored(weights)`, stand in for the weights."""
        values = stored(self.weights) if values is None else values
        if sparse.issparse(self.weights):
            places = with_values(self.weights, np.arange(values.size, dtype=np.int32)).tocsc().tocoo()
            sources, targets, place = places.row, places.col, places.data
        else:
            targets, sources = np.nonzero(_dense_synapses(self.weights, self.source == self.target).T)
            place = sources, targets
        return Synapses(sources, targets, values[place], np.broadcast_to(self.delay, values.shape)[place])


def stored(matrix: Any) -> Array:
    """All the entries of a dense matrix, or the stored ones of a sparse matrix."""
    return np.asarray(matrix.data if sparse.issparse(matrix) else matrix)


def with_values(matrix: Any, values: Array) -> Any:
    """A matrix with the pattern of `matrix`, that stores `values`."""
    if not sparse.issparse(matrix):
        return values
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def checked_weights(given: Any, shape: tuple[int, int], format: Fixed | None) -> Any:
    """A private copy of the weights, as `Connection` holds them."""
    limits.SYNAPSES.check(given.nnz if sparse.issparse(given) else shape[0] * shape[1])
    weights = _matrix(given, shape, "weights")
    values = stored(weights)
    if sparse.issparse(weights):
        bad = ~np.isfinite(values) if format is None else ~((values >= format.min) & (values <= format.max))
        if bad.any():
            first = bad.argmax()
            what = f"weights[{np.searchsorted(weights.indptr, first, 'right') - 1}, {weights.indices[first]}]"
            numbers(values[first], what)
            if format is not None:
                format.require(np.asarray(values[first]), what)
    elif format is not None:
        format.require(values, "weights")
    return weights


def checked_delays(given: Any, weights: Any, recurrent: bool, learns: bool) -> Any:
    """A matrix of delays as `Connection` holds it. Entries that can carry nothing are ignored."""
    delays = _matrix(given, weights.shape, "delay")
    if sparse.issparse(weights):
        delays = np.asarray(delays[weights.tocoo().coords] if weights.nnz else [])
    else:
        delays = delays.toarray() if sparse.issparse(delays) else delays
        used = _dense_synapses(weights, recurrent) if learns else weights != 0
        delays = np.where(used | (delays > 0), delays, 1)
    delays = whole_numbers(delays, "delay", 1)
    limits.DELAY.check(longest := magnitude(delays))
    return max(longest, 1) if (delays == longest).all() else delays.astype(np.uint16)


def _dense_synapses(weights: Array, recurrent: bool) -> Array:
    present = np.ones(weights.shape, bool)
    if recurrent:
        np.fill_diagonal(present, weights.diagonal() != 0)
    return present


def _matrix(given: Any, shape: tuple[int, int], what: str) -> Any:
    matrix: Any = given if sparse.issparse(given) else numbers(given, what)
    if matrix.ndim < 2 and 1 in shape and matrix.size == shape[0] * shape[1]:
        matrix = matrix.reshape(shape)
    if matrix.shape != shape:
        hint = " (try the transpose)" if matrix.shape == shape[::-1] else ""
        raise InputError(
            f"{what} has shape {matrix.shape}; give {shape}, a row for each source and a column for each target{hint}"
        )
    if not sparse.issparse(matrix):
        return np.array(matrix, order="C", copy=None if isinstance(given, Unshared) else True)
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{what} must be real numbers, not {matrix.dtype}")
    if matrix.dtype.kind != "f" and not getattr(matrix, "has_canonical_format", True):
        matrix = type(matrix)(matrix, dtype=np.int64, copy=True)  # repeated entries add, and must not wrap
    return in_rows(matrix.astype(np.int8) if matrix.dtype == bool else matrix)
