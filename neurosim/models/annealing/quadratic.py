"""Ising, QUBO and max-cut problems. Each is the energy of a symmetric network, so annealing solves it."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from neurosim.arrays import Array, number, numbers, whole_number
from neurosim.errors import InputError
from neurosim.models.annealing.energy import BINARY, SPIN, Energy
from neurosim.models.annealing.machine import Machine
from neurosim.models.annealing.replicas import Annealing, anneal, random_states, sweep_steps
from neurosim.models.annealing.schedules import temperatures_for
from neurosim.network.network import Network

REPLICAS = 32
_DEFAULT_STEPS = 10**9  # for each block of replicas: about a second
_FEWEST_SWEEPS, _MOST_SWEEPS = 1000, 20_000  # by default


@dataclass(frozen=True, eq=False, repr=False)
class Minimum:
    """The lowest state that was found. `labels` names its entries, and `annealing` holds every replica."""

    labels: Sequence[Hashable]
    annealing: Annealing

    @property
    def state(self) -> Array:
        return self.annealing.state.astype(np.int64)

    @property
    def energy(self) -> float:
        return self.annealing.energy

    @property
    def assignment(self) -> dict[Hashable, int]:
        return dict(zip(self.labels, self.state.tolist(), strict=True))

    def __repr__(self) -> str:
        return f"energy {self.energy:.15g} over {len(self.labels):,} variables"


class Cut(Minimum):
    """The heaviest cut that was found."""

    @property
    def sides(self) -> Array:
        """0 or 1 for each node; the first node is on side 0."""
        return np.asarray(self.state != self.state[0], np.int64)

    @property
    def assignment(self) -> dict[Hashable, int]:
        return dict(zip(self.labels, self.sides.tolist(), strict=True))

    @property
    def cut(self) -> float:
        """The weight of the edges between the sides, added up afresh from the graph."""
        edges, sides = sparse.triu(self.annealing.energy_of.weights, format="coo"), self.sides
        weight: float = 0 - edges.data[sides[edges.row] != sides[edges.col]].sum().item()
        return weight

    def __repr__(self) -> str:
        return f"cut {self.cut:.15g} between {int((self.sides == 0).sum()):,} and {int(self.sides.sum()):,} nodes"


class Quadratic:
    """What the three problems share. `energy` is to be made low; `labels` names the variables."""

    _answer = Minimum

    def __init__(self, energy: Energy, labels: Sequence[Hashable]) -> None:
        if not energy.size:
            raise InputError("there are no variables; give at least one")
        self.energy, self.labels = energy, labels

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.energy.size:,} variables, {self.energy.weights.nnz // 2:,} pairs>"

    def solve(
        self,
        *,
        seed: int = 0,
        sweeps: int | None = None,
        replicas: int | None = None,
        temperature: Any = None,
        every: int | None = None,
        engine: str = "compiled",
        n_jobs: int | None = -1,
    ) -> Minimum:
        """Anneal, and return the best of the replicas. With `every`, their states are kept at that interval."""
        high = random_states(self.energy.size, REPLICAS if replicas is None else replicas, seed)
        schedule = self._schedule(sweeps, temperature)
        run = anneal(self._machine, schedule, high, seed, every=every, engine=engine, n_jobs=n_jobs)
        return self._answer(self.labels, run)

    def network(
        self, *, seed: int = 0, sweeps: int | None = None, temperature: Any = None, replica: int = 0
    ) -> Network:
        """One replica of `solve`, as PEs. Simulate it with the same seed."""
        size, replica = self.energy.size, whole_number(replica, "replica", 0)
        start = self.energy.outputs(random_states(size, replica + 1, seed)[-1])
        return self._machine.network(self._schedule(sweeps, temperature), start, np.arange(size), replica)

    @cached_property
    def _machine(self) -> Machine:
        return Machine.of(self.energy)

    def _schedule(self, sweeps: int | None, temperature: Any) -> Array:
        affordable = min(max(_DEFAULT_STEPS // sweep_steps(self._machine), _FEWEST_SWEEPS), _MOST_SWEEPS)
        return temperatures_for(self._machine, sweeps, temperature, affordable)


class QUBO(Quadratic):
    """Minimise `offset + Σ Q[i, j]·x[i]·x[j]` over 0 and 1. `Q` is a matrix, or a dict keyed by pairs."""

    def __init__(self, Q: Any, offset: float = 0) -> None:
        labels, pairs, values = _terms(Q, "Q")
        linear = np.zeros(len(labels), np.int64)
        super().__init__(Energy.of_terms(linear, pairs, values, BINARY, number(offset, "offset")), labels)


class Ising(Quadratic):
    """Minimise `offset + Σ h[i]·s[i] + Σ J[i, j]·s[i]·s[j]` over -1 and +1. Every entry of `J` counts.

    `h` is one number, a list or a dict. `J` is a matrix, or a dict keyed by pairs.
    """

    def __init__(self, h: Any, J: Any, offset: float = 0) -> None:
        if not isinstance(h, Mapping) and (listed := numbers(h, "h")).ndim:
            if not isinstance(J, Mapping) and listed.shape != (shape := _square(J, "J").shape[:1]):
                raise InputError(f"h has shape {listed.shape}; give {shape}, a field for each row of J")
            h = dict(enumerate(listed))
        fields = h if isinstance(h, Mapping) else {}
        labels, pairs, values = _terms(J, "J", fields)
        linear = numbers([fields.get(label, 0 if fields is h else h) for label in labels], "h")
        if linear.ndim != 1:
            raise InputError("h must hold one number for each variable")
        super().__init__(Energy.of_terms(linear, pairs, values, SPIN, number(offset, "offset")), labels)


class MaxCut(Quadratic):
    """Split a graph in two, so that the edges between the sides weigh as much as they can.

    `graph` is a symmetric or triangular matrix of weights, a dict keyed by pairs, or a NetworkX graph.
    """

    _answer = Cut

    def __init__(self, graph: Any, labels: Sequence[Hashable] | None = None) -> None:
        if hasattr(graph, "edges"):
            edges = list(graph.edges(data="weight", default=1))
            terms = _listed([edge[:2] for edge in edges], [edge[2] for edge in edges], graph.nodes, "graph")
        elif isinstance(graph, Mapping):
            terms = _terms(graph, "graph")
        else:
            matrix = _each_edge_once(_square(graph, "graph"))
            terms = _Terms(range(matrix.shape[0]), matrix.coords, matrix.data)
        if labels is not None and len(labels) != len(terms.labels):
            raise InputError(f"there are {len(labels):,} labels; give {len(terms.labels):,}, one for each node")
        energy = Energy.of_terms(np.zeros(len(terms.labels), np.int64), terms.pairs, terms.values, SPIN)
        super().__init__(energy, terms.labels if labels is None else labels)


class _Terms(NamedTuple):
    labels: Sequence[Hashable]
    pairs: Any
    values: Array


def _terms(given: Any, what: str, named: Iterable[Hashable] = ()) -> _Terms:
    if isinstance(given, Mapping):
        return _listed(list(given), list(given.values()), named, what)
    matrix = _square(given, what)
    for label in named:
        if not isinstance(label, Integral) or not 0 <= int(label) < matrix.shape[0]:
            raise InputError(f"{what} has no row {label!r}; name the variables from 0 to {matrix.shape[0] - 1}")
    return _Terms(range(matrix.shape[0]), (matrix.row, matrix.col), matrix.data)


def _listed(pairs: Sequence[Any], values: Sequence[Any], named: Iterable[Hashable], what: str) -> _Terms:
    """Numbered variables go in the order of their numbers, and others in the order of their first mention."""
    for pair in pairs:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise InputError(f"{what} has the key {pair!r}; give pairs of variables, as in {{(0, 1): -2}}")
    labels: list[Any] = list(dict.fromkeys([*named, *(label for pair in pairs for label in pair)]))
    if all(isinstance(label, Integral) for label in labels):
        labels.sort()
    places = {label: place for place, label in enumerate(labels)}
    indices = np.array([places[label] for pair in pairs for label in pair], np.int64).reshape(-1, 2)
    coefficients = numbers(values or np.zeros(0, np.int64), f"the values of {what}")
    if coefficients.ndim != 1:
        raise InputError(f"{what} must hold one number for each pair")
    return _Terms(labels, indices.T, coefficients)


def _square(given: Any, what: str) -> Any:
    matrix = given if sparse.issparse(given) else numbers(given, what)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{what} has shape {matrix.shape}; give a square matrix, or a dict keyed by pairs")
    matrix = sparse.coo_array(matrix)
    values = numbers(matrix.data, f"the stored entries of {what}")
    matrix.data = values.astype(float if values.dtype.kind == "f" else np.int64)  # repeats add, and must not wrap
    return matrix


def _each_edge_once(matrix: Any) -> Any:
    if (matrix.row < matrix.col).all() or (matrix.row > matrix.col).all():
        return matrix
    above, below = sparse.triu(matrix, 1), sparse.tril(matrix, -1).T
    if above.count_nonzero() and below.count_nonzero():
        if (skew := abs(above - below)).max() > (1e-9 * abs(above).max() if matrix.dtype.kind == "f" else 0):
            row, column = divmod(int(skew.argmax()), matrix.shape[0])
            raise InputError(
                f"graph[{row}, {column}] differs from graph[{column}, {row}]; give a symmetric or triangular matrix"
            )
        return above
    return (above + below).tocoo()
