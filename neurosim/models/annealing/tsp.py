"""The travelling salesman problem, solved by an annealed network whose moves keep the tour valid."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import issymmetric
from scipy.spatial.distance import cdist

from neurosim import limits
from neurosim.arrays import Array, first_place, magnitude, numbers, whole_number
from neurosim.engines.engine import is_simpy
from neurosim.engines.simulator import simulate
from neurosim.errors import InputError
from neurosim.fixed.draws import seed_key
from neurosim.fixed.format import Fixed
from neurosim.models.annealing.energy import BINARY
from neurosim.models.annealing.moves import MOVE_TICKS, SHAPES, CityMap, TourPlan, TourReplicas, advance_tours
from neurosim.models.annealing.neighbour_lists import CLOSE_SLOTS, greedy_tour, neighbour_lists, spanning_tree_lengths
from neurosim.models.annealing.replicas import STATES, in_stretches, record_interval
from neurosim.models.annealing.schedules import USUAL_LEAD, cooling, given_schedule
from neurosim.models.annealing.stochastic import inverse_temperatures, logistic_table
from neurosim.models.annealing.tour_network import TOUR, tour_network
from neurosim.network.network import Network

CITIES = limits.Limit(10_000, "cities", "solve each part of the map separately")
_FEWEST_CITIES_TO_MOVE = 4  # fewer have only one tour
_DEFAULT_REPLICAS = 4
_DEFAULT_MOVES = 3 * 10**7  # for each replica: about a second
_FEWEST_DEFAULT_SWEEPS = 20_000
_MOST_DEFAULT_SWEEPS = 200_000
_STEPS_PER_MOVE = 64
_DISTANCE_BITS = 43  # when the distances are not whole, or are longer than this
_MISSING_ROAD = 100  # a detour of so many times the usual one stands for no road, and is left out of the schedule
_STIFFNESS = 1.3  # a move breaks two or three edges at once
_MOST_CLUSTER_LEAD = 0.4  # the part of the run that the gaps between clusters can claim


@dataclass(frozen=True, eq=False, repr=False)
class Tour:
    """The shortest tour that was found.

    Attributes
    ----------
    problem : TSP
        The problem.
    order : ndarray of int
        The cities as rows of the distances, starting with row 0.
    every : int
        The sweeps between the rows of `lengths`.
    lengths : ndarray of shape (rows, replicas)
        The length of each replica's tour as it cooled. The Hopfield-Tank network leaves no rows.
    valid : int
        The number of replicas that ended on a tour.
    replicas : int
        The number that ran.
    """

    problem: "TSP"
    order: Array
    every: int
    lengths: Array
    valid: int
    replicas: int

    @property
    def tour(self) -> list[Hashable]:
        """The cities in order, by their labels."""
        return [self.problem.labels[city] for city in self.order.tolist()]

    @property
    def length(self) -> float:
        """The length with the way back to the start, added up afresh from the distances as they were given."""
        return self.problem.length(self.order)

    def __repr__(self) -> str:
        return f"tour of {len(self.order):,} cities, length {self.length:.15g}"


class TSP:
    """The travelling salesman problem: visit every city once and return, by the shortest way.

    Parameters
    ----------
    distances : array_like of shape (cities, cities)
        A symmetric matrix. Its diagonal is ignored.
    labels : sequence, optional
        Names for the cities, in the answer. By default their numbers, from 0.
    coordinates : array_like of shape (cities, 2), optional
        The places of the cities, for pictures.

    Examples
    --------
    >>> import neurosim as ns
    >>> towns = ns.TSP.from_coordinates([[0, 0], [3, 4], [3, 0], [0, 4]], labels="ABCD")
    >>> trip = towns.solve(sweeps=100)
    >>> trip.tour, trip.length
    (['A', 'C', 'B', 'D'], 14.0)
    """

    def __init__(
        self, distances: ArrayLike, labels: Sequence[Hashable] | None = None, coordinates: ArrayLike | None = None
    ) -> None:
        self.distances = _checked_distances(distances)
        self.labels = range(self.size) if labels is None else list(labels)
        self.coordinates = None if coordinates is None else _checked_points(coordinates)
        for what, given in ("labels", self.labels), ("coordinates", self.coordinates):
            if given is not None and len(given) != self.size:
                raise InputError(f"there are {len(given):,} {what}; give {self.size:,}, one for each city")

    @classmethod
    def from_coordinates(cls, coordinates: ArrayLike, labels: Sequence[Hashable] | None = None) -> Self:
        """Place cities at straight-line distances, which are not rounded.

        Parameters
        ----------
        coordinates : array_like of shape (cities, dimensions)
            A row for each city, in two dimensions or more.
        labels : sequence, optional
            Names for the cities.

        Returns
        -------
        TSP
            The problem.
        """
        points = _checked_points(coordinates)
        return cls(cdist(points, points), labels, points)

    @property
    def size(self) -> int:
        """The number of cities."""
        return len(self.distances)

    def __repr__(self) -> str:
        return f"<TSP: {self.size:,} cities>"

    def length(self, order: ArrayLike) -> float:
        """Measure a tour.

        Parameters
        ----------
        order : array_like of int
            Each row of the distances, once.

        Returns
        -------
        float
            The length, with the way back to the start.
        """
        cities = numbers(order, "order")
        if cities.ndim != 1 or sorted(cities.tolist()) != list(range(self.size)):
            raise InputError(f"this is not a tour; give each number from 0 to {self.size - 1} once")
        return _tour_length(self.distances, cities.astype(np.intp))

    def solve(
        self,
        *,
        seed: int = 0,
        sweeps: int | None = None,
        replicas: int | None = None,
        temperature: ArrayLike | None = None,
        engine: str = "compiled",
        n_jobs: int | None = -1,
    ) -> Tour:
        """Anneal from the greedy tour, and return the shortest tour of any replica.

        Parameters
        ----------
        seed : int, default 0
            One seed gives one answer.
        sweeps : int, optional
            How often each city is offered a move. By default from 20,000 to 200,000, and fewer for more cities.
        replicas : int, default 4
            The number of independent runs.
        temperature : float or array_like, optional
            One temperature, or one for each sweep. By default a falling schedule that suits the distances.
        engine : {"compiled", "simpy"}, default "compiled"
            "simpy" runs each replica as PEs, and gives the same tours.
        n_jobs : int or None, default -1
            Threads, each of which takes one replica at a time; -1 is every core.

        Returns
        -------
        Tour
            The answer.
        """
        count = _DEFAULT_REPLICAS if replicas is None else whole_number(replicas, "replicas", 1)
        STATES.check(count * self.size)
        key = seed_key(seed)
        on_simpy = is_simpy(engine)
        schedule = self._schedule(sweeps, temperature)
        every = record_interval(len(schedule), count)
        tours = self._starting_replicas(count, rows=len(schedule) // every + 1)
        if self.size >= _FEWEST_CITIES_TO_MOVE:
            if on_simpy:
                self._run_on_simpy(tours, schedule, seed, every)
            else:
                self._run_compiled(tours, schedule, key, every, n_jobs)
        best = from_first_city(tours.best[tours.best_lengths.argmin()])
        lengths = self._format.real(tours.recorded_lengths.T)
        return Tour(self, best, every, lengths, valid=count, replicas=count)

    def network(self, *, sweeps: int | None = None, temperature: ArrayLike | None = None, replica: int = 0) -> Network:
        """Build one replica of `solve` as PEs, for the SimPy engine.

        Parameters
        ----------
        sweeps : int, optional
            As for `solve`. A sweep takes four ticks for each city.
        temperature : float or array_like, optional
            As for `solve`.
        replica : int, default 0
            Which replica to build.

        Returns
        -------
        Network
            Its population "tour" holds the city at each position.
        """
        limits.SIMPY_SYNAPSES.check(self.size**2)
        if self.size < _FEWEST_CITIES_TO_MOVE:
            raise InputError(f"{self.size} cities have only one tour, so there are no moves; give at least 4")
        return tour_network(self._cities, self._format, self._schedule(sweeps, temperature), self._start, replica)

    def _starting_replicas(self, count: int, rows: int) -> TourReplicas:
        tours = np.tile(self._start, (count, 1))
        length = _tour_length(self._cities.distances, self._start)
        return TourReplicas(
            tours=tours,
            positions=tours.argsort().astype(tours.dtype),
            lengths=np.full(count, length),
            best=tours.copy(),
            best_lengths=np.full(count, length),
            recorded_lengths=np.full((count, rows), length),
        )

    def _run_compiled(self, tours: TourReplicas, schedule: Array, key: int, every: int, n_jobs: int | None) -> None:
        plan = TourPlan(inverse_temperatures(schedule, BINARY, self._format), logistic_table(), key, every)

        def work(sweeps: tuple[int, int], rows: slice) -> None:
            draws = np.empty((2, self.size), np.uint32)
            advance_tours(self._cities, plan, tours, (rows.start, rows.stop), sweeps, draws)

        in_stretches(len(schedule), len(tours.lengths), _STEPS_PER_MOVE * self.size, work, n_jobs)

    def _run_on_simpy(self, tours: TourReplicas, schedule: Array, seed: int, every: int) -> None:
        ticks_per_sweep = MOVE_TICKS * self.size
        for replica in range(len(tours.lengths)):
            network = self.network(temperature=schedule, replica=replica)
            run = simulate(network, len(schedule) * ticks_per_sweep, seed, record=[TOUR], every=ticks_per_sweep)
            visited = run.trace(TOUR)
            lengths = np.array([_tour_length(self._cities.distances, tour) for tour in visited])
            tours.best[replica] = visited[lengths.argmin()]
            tours.best_lengths[replica] = lengths.min()
            tours.recorded_lengths[replica] = lengths[::every]

    def _schedule(self, sweeps: int | None, temperature: ArrayLike | None) -> Array:
        default_sweeps = min(max(_DEFAULT_MOVES // self.size, _FEWEST_DEFAULT_SWEEPS), _MOST_DEFAULT_SWEEPS)
        return given_schedule(sweeps, temperature, default_sweeps, self._cooling)

    def _cooling(self, sweeps: int) -> Array:
        """The default temperatures. A city's barrier is how much further its neighbours are than the nearest one."""
        distances = self._cities.distances
        to_neighbours = np.take_along_axis(distances, self._cities.neighbours[:, :CLOSE_SLOTS], axis=1)
        detours = (to_neighbours - to_neighbours[:, :1]).astype(float)
        least_detours = np.where(detours > 0, detours, np.inf).min(axis=1)
        is_road = detours <= _MISSING_ROAD * np.median(least_detours)
        barriers = _STIFFNESS * detours.mean(axis=1, where=is_road)
        # Clusters freeze long before their cities do, so the gaps between them get a part of the run.
        gaps = np.maximum(spanning_tree_lengths(distances) - np.median(to_neighbours), 0)
        lead = USUAL_LEAD + _MOST_CLUSTER_LEAD * gaps.sum() / (gaps.sum() + barriers.sum() or 1)
        cluster_barrier = 3 * gaps.max(initial=0)
        return cooling(self._format.real(np.append(barriers, cluster_barrier)), sweeps, lead)

    @cached_property
    def _start(self) -> Array:
        return greedy_tour(self._cities.distances)

    @cached_property
    def _format(self) -> Fixed:
        """The format of the stored distances."""
        peak = magnitude(self.distances)
        if self.distances.dtype.kind != "f" and peak < 2 ** (_DISTANCE_BITS - 1):
            return Fixed.of(True, peak.bit_length() + 1, 0)
        return Fixed.holding(peak, _DISTANCE_BITS)

    @cached_property
    def _cities(self) -> CityMap:
        raw = self.distances
        if raw.dtype.kind == "f" or self._format.fraction != 0:
            raw = self._format.raw(raw)
            if not issymmetric(raw):  # floats may differ a little across the diagonal
                upper = np.triu(raw)
                raw = upper + upper.T
        raw = np.ascontiguousarray(raw, np.int32 if self._format.bits <= 32 else np.int64)
        return CityMap(raw, neighbour_lists(raw), SHAPES)


def from_first_city(order: Array) -> Array:
    """The same tour, from city 0 and towards the lower of its two neighbours."""
    tour = np.roll(order, -order.argmin()).astype(np.int64)
    if len(tour) > 2 and tour[-1] < tour[1]:
        tour[1:] = tour[:0:-1].copy()
    return tour


def _tour_length(distances: Array, tour: Array) -> float:
    legs = distances[tour, np.roll(tour, -1)]
    length: float = sum(legs.tolist())  # Python's integers cannot overflow
    return length


def _checked_points(given: Any) -> Array:
    points = numbers(given, "coordinates")
    if points.ndim != 2 or points.shape[1] < 2:
        raise InputError(f"coordinates has shape {points.shape}; give a row of x and y for each city")
    CITIES.check(len(points))
    return points.astype(float)


def _checked_distances(given: Any) -> Array:
    """A private copy, with zeros on the diagonal: it is never travelled, and files fill it with anything."""
    CITIES.check(len(given) if isinstance(given, list) else max(getattr(given, "shape", ()), default=0))
    distances = np.array(numbers(given, "distances"))
    if distances.ndim != 2 or distances.shape[0] != distances.shape[1] or not distances.size:
        raise InputError(f"distances has shape {distances.shape}; give a square matrix, or use TSP.from_coordinates")
    np.fill_diagonal(distances, 0)
    asymmetric = distances != distances.T
    if distances.dtype.kind == "f" and asymmetric.any():
        asymmetric = ~np.isclose(distances, distances.T, rtol=64 * np.finfo(distances.dtype).eps, atol=0)
    if asymmetric.any():
        row, column = first_place(asymmetric)
        raise InputError(
            f"distances[{row}, {column}] is {distances[row, column]} and the way back is {distances[column, row]}; "
            "the asymmetric problem (ATSP) is not solved here, so make them equal"
        )
    return distances
