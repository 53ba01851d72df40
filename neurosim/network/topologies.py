"""Weight matrices for the usual patterns of connection. `W[i, j]` runs from PE i to PE j.

`weight` is one number or anything that broadcasts to the matrix: a column gives each source its own.
"""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from neurosim import limits
from neurosim.arrays import Array, number, numbers, whole_number
from neurosim.errors import InputError
from neurosim.fixed.draws import WIRING, below, draw32, seed_key
from neurosim.fixed.geometric import LOG2, gap, gap_scale
from neurosim.jit import kernel


def all_to_all(sources: int, targets: int | None = None, weight: Any = 1) -> Array:
    """Every source to every target. With no `targets` it is one population, and no PE hears itself."""
    shape = _shape(sources, targets)
    limits.SYNAPSES.check(shape[0] * shape[1])
    weights = _spread(weight, shape).copy()
    if targets is None:
        np.fill_diagonal(weights, 0)
    return weights


def one_to_one(size: int, weight: Any = 1) -> Any:
    """PE k to PE k."""
    return _pairs(np.arange(_shape(size, None)[0]), np.arange(size), weight, size)


def ring(size: int, weight: Any = 1, reach: int = 1, directed: bool = True) -> Any:
    """Each PE to the next `reach` round a ring; unless `directed`, to those before it too."""
    size = _shape(size, None)[0]
    steps = np.arange(1, min(whole_number(reach, "reach", 1), size) + 1)
    steps = np.unique((steps if directed else np.r_[steps, -steps]) % size)
    limits.SYNAPSES.check(size * len(steps))
    sources = np.repeat(np.arange(size), len(steps))
    return _pairs(sources, (sources + np.tile(steps, size)) % size, weight, size)


def grid(rows: int, columns: int, weight: Any = 1, torus: bool = False, diagonal: bool = False) -> Any:
    """Each PE to its four neighbours, or eight if `diagonal`. PEs are numbered row by row."""
    rows, columns = _shape(rows, columns)
    size = _shape(rows * columns, None)[0]
    row, column = np.divmod(np.arange(size), columns)
    keys = []
    for down, across in np.ndindex(3, 3):
        if diagonal or (down + across) % 2:
            to_row, to_column = row + down - 1, column + across - 1
            inside = torus | ((to_row >= 0) & (to_row < rows) & (to_column >= 0) & (to_column < columns))
            keys.append((np.arange(size) * size + to_row % rows * columns + to_column % columns)[inside])
    sources, targets = np.divmod(np.unique(np.concatenate(keys)), size)
    return _pairs(sources[sources != targets], targets[sources != targets], weight, size)


def random_sparse(
    sources: int,
    targets: int | None = None,
    weight: Any = 1,
    *,
    probability: float | None = None,
    in_degree: int | None = None,
    seed: int = 0,
) -> Any:
    """Each pair with a `probability`, or exactly `in_degree` distinct sources for each target.

    With no `targets` it is one population, and no PE hears itself.
    """
    shape, key, recurrent = _shape(sources, targets), seed_key(seed), int(targets is None)
    choices = shape[0] - recurrent
    if (probability is None) == (in_degree is None):
        raise InputError("give either probability or in_degree")
    degrees = np.zeros(shape[1], np.int64)
    if probability is None:
        degrees += whole_number(in_degree, "in_degree", 0)
        if degrees[0] > choices:
            raise InputError(f"in_degree is {in_degree}; there are only {choices} sources to choose from")
    elif number(probability, "probability", 0) > 1:
        raise InputError(f"probability is {probability}; give a number from 0 to 1")
    elif probability > 2.0**-50:
        limits.SYNAPSES.check(round(probability * choices * shape[1]))
        _count_successes(key, choices, *gap_scale(1 / probability), degrees)
    limits.SYNAPSES.check(int(degrees.sum()))
    starts = np.r_[0, degrees.cumsum()].astype(np.int32)
    chosen = np.empty(starts[-1], np.int32)
    _choose_sources(key, choices, recurrent, starts, np.full(choices, -1, np.int32), chosen)
    matrix = sparse.csc_array((np.ones(len(chosen), np.int8), chosen, starts), shape).tocsr()
    rows = np.repeat(np.arange(shape[0], dtype=np.int32), np.diff(matrix.indptr))
    matrix.data = _spread(weight, shape)[rows, matrix.indices]
    return matrix


def from_edges(
    edges: Iterable[Sequence[Any]], names: Iterable[Hashable] | None = None, directed: bool = True
) -> tuple[Any, list[Hashable]]:
    """The matrix, and the name of each PE, for `(source, target)` or `(source, target, weight)` edges.

    Repeated edges add. PEs are in the order of `names`, or else of their first mention.
    """
    numbering = {name: index for index, name in enumerate(dict.fromkeys(() if names is None else names))}
    pairs, weights = [], []
    for count, edge in enumerate(edges, start=1):
        if isinstance(edge, str) or len(edge) not in (2, 3):
            raise InputError(f"edge {count} is {edge!r}; give a source, a target and, if need be, a weight")
        source, target, weight = (*edge, 1)[:3]
        for name in (source, target):
            if names is not None and name not in numbering:
                raise InputError(f"edge {count} names {name!r}; add it to names")
            numbering.setdefault(name, len(numbering))
        ends = [(source, target)] if directed or source == target else [(source, target), (target, source)]
        pairs += [(numbering[start], numbering[end]) for start, end in ends]
        weights += [weight] * len(ends)
    places = tuple(np.array(pairs, np.int64).reshape(-1, 2).T)
    values = numbers(weights, "weights") * np.int64(1)  # wide, since repeats add
    return sparse.csr_array((values, places), (len(numbering),) * 2), list(numbering)


def from_graph(graph: Any, weight: str = "weight") -> tuple[Any, list[Hashable]]:
    """The matrix, and the name of each PE, for a NetworkX graph. An edge without `weight` has weight 1."""
    return from_edges(graph.edges(data=weight, default=1), graph.nodes, graph.is_directed())


@kernel
def _count_successes(key: int, trials: int, gain: int, shift: int, counts: Array) -> None:
    for target in range(len(counts)):
        trial = gap(draw32(key, WIRING, target, 0, 1), gain, shift, LOG2)
        while trial <= trials:
            counts[target] += 1
            trial += gap(draw32(key, WIRING, target, trial, 1), gain, shift, LOG2)


@kernel
def _choose_sources(key: int, choices: int, recurrent: int, starts: Array, taker: Array, chosen: Array) -> None:
    """Floyd's sampling without replacement: one draw for each synapse."""
    for target in range(len(starts) - 1):
        for synapse in range(starts[target], starts[target + 1]):
            last = choices - (starts[target + 1] - synapse)
            source = below(last + 1, draw32(key, WIRING, target, last, 0))
            source = last if taker[source] == target else source
            taker[source] = target
            chosen[synapse] = source + (recurrent if source >= target else 0)


def _shape(sources: int, targets: int | None) -> tuple[int, int]:
    shape = whole_number(sources, "size", 1), whole_number(sources if targets is None else targets, "size", 1)
    limits.PES.check(max(shape))
    return shape


def _spread(weight: Any, shape: tuple[int, int]) -> Array:
    values = numbers(weight, "weight")
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise InputError(f"weight has shape {values.shape}; give one that broadcasts to {shape}") from None


def _pairs(sources: Array, targets: Array, weight: Any, size: int) -> Any:
    return sparse.csr_array((_spread(weight, (size, size))[sources, targets], (sources, targets)), (size, size))
