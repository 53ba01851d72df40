"""The eigenvalues of a linear network with delays, and the delays at which they leave the unit circle."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import optimize

from neurosim.arrays import Array
from neurosim.lab.analogue.equations import RateEquations
from neurosim.limits import Limit
from neurosim.progress import progress

_MAP_SIZE = Limit(4000, "states, currents and ticks of delay lines in a search for eigenvalues", "use a coarser tick")
_UNLIKE_VARIABLES = Limit(
    300, "states and currents in a delay margin with unlike time constants", "give every PE one tau, and no currents"
)
_ON_CIRCLE = 1e-9  # a modulus this near to 1 cannot be told from it
_REMEMBERED_FREQUENCIES = 64
_FREQUENCIES = np.concatenate([np.geomspace(1e-10, 0.4, 60), np.linspace(0.5, math.pi, 16)])  # in radians a tick


class _Crossing(NamedTuple):
    """A frequency at which one eigenvalue of the loop gain has a modulus of 1.

    Whenever a longer delay turns its phase through 0, a pair of the map's eigenvalues crosses the unit circle.
    """

    frequency: float
    phase: float  # with a delay of 1; from 0 to 2π
    direction: int  # 1 if the pair goes out, as it does where the gain falls with frequency; else -1

    def passes(self, delay: int) -> int:
        """How often the pair has crossed, on the way from a delay of 1 to this one."""
        return math.floor(((delay - 1) * self.frequency - self.phase) / math.tau) + 1

    def next_delay(self, delay: int) -> int:
        """The least longer delay by which it has crossed again."""
        return max(1 + math.ceil((self.phase + math.tau * self.passes(delay)) / self.frequency), delay + 1)


class Spectrum:
    """The eigenvalues of one tick's map, near a state at which the activations have these `slopes`."""

    def __init__(self, equations: RateEquations, slopes: Array) -> None:
        self._equations = equations
        self._couplings = equations.couplings._replace(
            gains=equations.couplings.gains * slopes[equations.couplings.sources]
        )
        self._feedback = equations.matrix(self._couplings).toarray()
        self._loss = equations.loss.toarray()
        delays = np.unique(self._couplings.delays).tolist() or [1]
        self._common_delay: int | None = delays[0] if len(delays) == 1 else None
        # With one time constant and no currents, each eigenvector of the feedback is a loop of its own.
        self._has_modes = equations.variable_count == equations.size and np.ptp(equations.leaks) == 0

    @cached_property
    def eigenvalues(self) -> Array:
        """All the eigenvalues, with the network's own delays, largest first."""
        if self._common_delay == 1:
            values = self._undelayed
        elif self._has_modes and self._common_delay is not None:
            values = self._roots_of_modes(self._common_delay)
        else:
            values = np.linalg.eigvals(self._map_with_delay_lines())
        return np.asarray(values[np.lexsort((-values.imag, -np.abs(values)))], complex)

    @cached_property
    def is_stable(self) -> bool:
        can_count = self._has_modes or self._equations.variable_count <= _UNLIKE_VARIABLES.most
        if self._common_delay is None or not (can_count and self._undelayed_is_stable):
            return _count_outside(self.eigenvalues) == 0
        return self._common_delay == 1 or self._count_outside_with(self._common_delay) == 0

    @cached_property
    def delay_margin(self) -> int | None:
        if not self._undelayed_is_stable:
            return 1
        outward = [crossing for crossing in self._crossings if crossing.direction > 0]
        if not outward and not self._fastest_loops:
            return None
        delay = 1
        while self._count_outside_with(delay) <= 0:
            if self._fastest_loops:  # every further tick of delay sends eigenvalues out
                delay += 1
            else:
                delay = min(crossing.next_delay(delay) for crossing in outward)
        return delay

    @cached_property
    def _modes(self) -> Array:
        return np.linalg.eigvals(self._feedback)

    @cached_property
    def _undelayed(self) -> Array:
        """The eigenvalues if every delay is 1."""
        if self._has_modes:
            return np.asarray(1 - self._equations.leaks[0] + self._modes)
        jacobian = self._decay()
        jacobian[:, : self._equations.size] += self._feedback
        return np.linalg.eigvals(jacobian)

    @property
    def _undelayed_is_stable(self) -> bool:
        return _count_outside(self._undelayed) == 0

    def _decay(self) -> Array:
        return np.asarray(np.eye(self._equations.variable_count) - self._loss)

    def _roots_of_modes(self, delay: int) -> Array:
        """Each mode gives the roots of `z^(delay - 1)·(z - 1 + 1/tau) = mode`."""
        modes, counts = np.unique(self._modes[self._modes.imag >= 0], return_counts=True)
        _MAP_SIZE.check(round(delay * len(modes) ** (1 / 3)))  # the size of a matrix that takes as long
        roots = []
        with progress("finding eigenvalues", len(modes)) as report:
            for number, (mode, count) in enumerate(zip(modes, counts.tolist(), strict=True)):
                last = -mode if mode.imag else -mode.real
                found = np.roots([1, self._equations.leaks[0] - 1, *[0] * (delay - 2), last])
                with_conjugates = [found, found.conj()] if mode.imag else [found]
                roots += with_conjugates * count
                report(number + 1)
        return np.concatenate(roots)

    def _map_with_delay_lines(self) -> Array:
        """The matrix of one tick. After the variables come each PE's earlier arguments, as far back as it is heard."""
        equations = self._equations
        couplings = self._couplings
        lengths = np.zeros(equations.size, int)
        np.maximum.at(lengths, couplings.sources, couplings.delays - 1)
        size = equations.variable_count + int(lengths.sum())
        _MAP_SIZE.check(size)
        firsts = equations.variable_count + np.cumsum(lengths) - lengths

        def place(pes: Array, ages: Array) -> Array:
            return np.where(ages == 0, pes, firsts[pes] + ages - 1)

        matrix = np.zeros((size, size))
        matrix[: equations.variable_count, : equations.variable_count] = self._decay()
        np.add.at(matrix, (couplings.variables, place(couplings.sources, couplings.delays - 1)), couplings.gains)
        stages = np.arange(equations.variable_count, size)
        pes = np.repeat(np.arange(equations.size), lengths)
        matrix[stages, place(pes, stages - firsts[pes])] = 1
        return matrix

    def _count_outside_with(self, delay: int) -> int:
        """Nyquist's count of the eigenvalues outside the circle at a common delay. A delay of 1 must be stable."""
        pairs = sum(crossing.direction * crossing.passes(delay) for crossing in self._crossings)
        return 2 * pairs + self._fastest_loops * (delay - 1)

    @cached_property
    def _fastest_loops(self) -> int:
        """How many loops have a gain above 1 even at the highest frequency."""
        return int(np.count_nonzero(np.abs(self._loop_gains(math.pi)) > 1 + _ON_CIRCLE))

    def _loop_gains(self, frequency: float) -> Array:
        """The eigenvalues of the response round the network, with a delay of 1. The largest is first."""
        equations = self._equations
        turn = np.expm1(1j * frequency)
        if self._has_modes:
            gains = self._modes / (turn + equations.leaks[0])
        else:
            filters = turn * np.eye(equations.variable_count) + self._loss
            gains = np.linalg.eigvals(np.linalg.solve(filters, self._feedback)[: equations.size])
        return np.asarray(gains[np.argsort(-np.abs(gains))])

    @cached_property
    def _crossings(self) -> list[_Crossing]:
        if not self._has_modes:
            _UNLIKE_VARIABLES.check(self._equations.variable_count)
        crossings: list[_Crossing] = []
        gains_at = lru_cache(_REMEMBERED_FREQUENCIES)(self._loop_gains)
        with progress("finding the delay margin", len(_FREQUENCIES)) as report:
            for number, (low, high) in enumerate(pairwise(_FREQUENCIES.tolist())):
                crossings += _crossings_between(gains_at, low, high)
                report(number + 1)
        return crossings


def _crossings_between(gains_at: Callable[[float], Array], low: float, high: float) -> Iterator[_Crossing]:
    def excess(frequency: float, rank: int) -> float:
        return float(np.abs(gains_at(frequency))[rank] - 1 - _ON_CIRCLE)

    def count_above_one(frequency: float) -> int:
        return int(np.count_nonzero(np.abs(gains_at(frequency)) - 1 - _ON_CIRCLE > 0))

    before = count_above_one(low)
    after = count_above_one(high)
    ranks = list(range(min(before, after), max(before, after)))
    while ranks:
        frequency = optimize.brentq(excess, low, high, args=(ranks[0],), xtol=1e-20, rtol=1e-11)
        # Loops that cross together, as conjugate modes do, have no order among themselves.
        moduli = np.abs(gains_at(frequency))
        together = [rank for rank in ranks if moduli[rank] >= moduli[ranks[0]] * (1 - _ON_CIRCLE)]
        for phase in np.angle(gains_at(frequency)[together]).tolist():
            yield _Crossing(frequency, phase % math.tau or math.tau, 1 if before > after else -1)
        ranks = ranks[len(together) :]


def _count_outside(eigenvalues: Array) -> int:
    return int(np.count_nonzero(np.abs(eigenvalues) >= 1 - _ON_CIRCLE))
