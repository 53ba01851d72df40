"""The conditions of the classic stability theorems, tested exactly on the stored integers."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from neurosim.arrays import Array, magnitude
from neurosim.fixed.exact import common_unit
from neurosim.lab.gates import Gates, subset_sums
from neurosim.lowering.clocks import PERIODIC, POISSON, RANDOM, SEQUENTIAL, SHUFFLED
from neurosim.lowering.plan import PopulationPlan

_LISTED_INPUTS = 16  # up to this fan-in, every sum that a PE can see is listed
_NO_TURNS = -1


class Theorem(NamedTuple):
    name: str
    promise: str
    periods: tuple[int, ...]  # in ticks: every run ends with one of these, where 1 is a fixed point


@dataclass(frozen=True, eq=False)
class Conditions:
    gates: Gates

    @cached_property
    def symmetric(self) -> bool:
        return self._mirrored(1)

    @cached_property
    def antisymmetric(self) -> bool:
        return self._mirrored(-1)

    @cached_property
    def diagonal(self) -> str:
        diagonal = self.gates.weights.diagonal()
        return "negative" if (diagonal < 0).any() else "non-negative" if diagonal.any() else "zero"

    @property
    def longest_delay(self) -> int:
        return int(self.gates.delays.max(initial=1))

    @cached_property
    def in_turn(self) -> bool:
        """Whether a PE that fires has heard its neighbours' latest outputs, and none fires with it."""
        period, phase, dealer = self._beats
        sources, targets = self.gates.sources, self.gates.targets
        soonest = (phase[targets] - phase[sources]) % np.gcd(period[sources], period[targets])
        soonest[(dealer[sources] == dealer[targets]) & (dealer[sources] != _NO_TURNS)] = 1
        return bool((np.where(sources == targets, period[sources], soonest) >= self.gates.delays).all())

    @cached_property
    def step(self) -> int | None:
        """The ticks from an output to its effect, if all PEs fire together and it is the same for all."""
        gates, (period, phase, _) = self.gates, self._beats
        if not gates.plan.deterministic or np.ptp(period) or np.ptp(phase % period):
            return None
        beat = int(period[0])
        lags = np.unique(-(-gates.delays // beat)).tolist() or [1]
        # Changing inputs set interleaved copies of the network apart, and a held tie would join them.
        joined = lags != [1] and gates.plan.steady_from > 0 and gates.grip.any()
        return None if len(lags) > 1 or joined else int(lags[0] * beat)

    @cached_property
    def poisson(self) -> bool:
        """Whether any one PE may be the only one to fire in a tick, and be heard in the next."""
        groups = self.gates.plan.network.populations
        kinds = {group.timing.kind for group in self.gates.plan.populations}
        return kinds == {POISSON} and all(np.min(group.clock.mean) > 1 for group in groups) and self.longest_delay == 1

    def theorem(self) -> Theorem | None:
        """The theorem that promises most."""
        if self._has_no_loops():
            return Theorem("Robert", "with no feedback, every run ends at a fixed point, on any clock", (1,))
        if self.symmetric and self.diagonal != "negative":
            if self.in_turn:
                return Theorem("Hopfield", "the energy never rises, and every run ends at a fixed point", (1,))
            if self.poisson:
                promise = "the energy can rise, and a run ends at a fixed point with probability 1, however late"
                return Theorem("Hopfield, on Poisson clocks", promise, (1,))
        if (step := self.step) is None:
            return None
        if self.symmetric:
            periods = self._periods(2 * step)
            promise = f"every run ends at a fixed point, or on a cycle that repeats after {2 * step} ticks"
            return Theorem("Goles-Olivos", promise, (1, *periods))
        if self.antisymmetric and self._is_unbiased_without_ties():
            promise = f"no run reaches a fixed point: each ends on a cycle that repeats after {4 * step} ticks"
            return Theorem("Bruck", promise, self._periods(4 * step))
        return None

    def _periods(self, lap: int) -> tuple[int, ...]:
        if self.gates.plan.steady_from == 0 or self.step == self._beats[0][0]:
            return (lap,)
        return tuple(period for period in range(2, lap + 1) if lap % period == 0)  # copies may interleave

    @cached_property
    def _beats(self) -> Array:
        """A PE fires only when `(t - phase) mod period = 0`, and never with another of the same dealer."""
        return np.hstack([_beats(group) for group in self.gates.plan.populations])

    def _mirrored(self, sign: int) -> bool:
        """Whether each real weight is `sign` times the one that runs back. Units differ by population."""
        groups, weights = self.gates.plan.populations, self.gates.weights
        back = sparse.csr_array(weights.T)
        if not (np.array_equal(weights.indptr, back.indptr) and np.array_equal(weights.indices, back.indices)):
            return False
        units = [group.net.unit * group.output.unit * (group.cell.high - group.cell.low) for group in groups]
        common = common_unit(units)
        whole = [int(unit / common) for unit in units]
        kind = np.int64 if max(whole) * max(magnitude(weights.data), 1) < 2**63 else object
        scales = np.repeat(np.array(whole, kind), [group.size for group in groups])
        forth = weights.data * scales[weights.indices]
        return np.array_equal(forth, sign * back.data * np.repeat(scales, np.diff(back.indptr)))

    def _has_no_loops(self) -> bool:
        gates = self.gates
        own = gates.sources == gates.targets
        if self.diagonal == "negative" or (gates.delays[own] > 1).any():
            return False
        graph = sparse.csr_array((np.ones(len(own)), (gates.sources, gates.targets)), gates.weights.shape)
        return bool(csgraph.connected_components(graph, connection="strong")[0] == gates.size)

    def _is_unbiased_without_ties(self) -> bool:
        """Whether each PE decides by the sign of a weighted sum of ±1s, which is never zero."""
        columns = self.gates.weights.tocsc()
        for pe, (start, stop) in enumerate(pairwise(columns.indptr)):
            weights = columns.data[start:stop]
            total, common = int(weights.sum()), math.gcd(*weights.tolist())
            if len(weights) <= _LISTED_INPUTS:
                sums = subset_sums(weights)
                under = int(sums[sums <= total // 2].max())
            else:
                under = total // common // 2 * common
            cut = int(self.gates.cut[pe])  # no sum lies between `under` and its mirror image
            if not under <= cut - self.gates.grip[pe] <= cut < total - under:
                return False
        return True


def _beats(group: PopulationPlan) -> Array:
    kind, timers, _ = group.timing
    period, phase = np.ones(group.size, np.int64), np.zeros(group.size, np.int64)
    if kind == SEQUENTIAL:
        period, phase = period * group.size, np.arange(1, group.size + 1)
    elif kind == PERIODIC:
        period, phase = period * np.where(timers[:, 2] == 0, timers[:, 0], 1), phase + timers[:, 1]
    dealer = group.first if kind in (SHUFFLED, RANDOM) else _NO_TURNS
    return np.array([period, phase, np.full(group.size, dealer)])
