"""Two-phase learning (Ackley, Hinton and Sejnowski, 1985).

A weight grows with how often its two PEs agree while the visible PEs are clamped to data, and shrinks with how
often they agree while all run free.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from neurosim.arrays import Array, numbers
from neurosim.errors import InputError
from neurosim.fixed.draws import NOISE, seed_key
from neurosim.fixed.format import Fixed
from neurosim.fixed.lanes import padded
from neurosim.fixed.rounding import Mode
from neurosim.models.annealing.energy import Energy
from neurosim.models.annealing.machine import Machine
from neurosim.models.annealing.replicas import last_states, random_states
from neurosim.models.binary import correlations
from neurosim.models.passes import uniform

SEEDS_PER_STEP = 4
_HOTTEST = 3  # each phase cools from here to T = 1 in its first half


class Connections(Mode):
    FULL = "full"
    RESTRICTED = "restricted"  # only between a visible and a hidden PE


def learning_places(connections: Any, visible: int, size: int) -> Array:
    """True where a weight learns. The diagonal stands for the biases, which always do."""
    if isinstance(connections, str):
        hidden = np.arange(size) >= visible
        joined = (hidden[:, None] != hidden) | (Connections(connections) is Connections.FULL)
    elif (joined := numbers(connections, "connections") != 0).shape != (size, size):
        raise InputError(f"connections has shape {joined.shape}; give {(size, size)}, with the visible PEs first")
    return np.asarray(joined | joined.T | np.eye(size, dtype=bool))


@dataclass(eq=False)
class Learner:
    """`values` holds the weights, with the biases on its diagonal."""

    values: Array
    places: Array
    low: int
    format: Fixed | None  # None for the float64 baseline
    rate: float
    noise: float
    sweeps: int
    engine: str
    overflows: int = 0
    lost: int = 0

    def step(self, high: Array, seed: int) -> Array:
        """Learn from one batch, with `SEEDS_PER_STEP` seeds from `seed` on. Returns how the phases differ."""
        (count, visible), size, machine = high.shape, len(self.values), self._machine()
        starts = random_states(size, count + padded(count), seed)
        starts[:count, :visible] = high ^ (uniform(high.shape, seed_key(seed), NOISE, 0) < 2 * self.noise - 1)
        hidden, schedule = np.arange(visible, size), self._temperatures
        clamped = last_states(machine, schedule, starts[:count], seed + 1, order=hidden, engine=self.engine)
        free = last_states(machine, schedule, starts[count:], seed + 2, engine=self.engine)
        difference = self._agreement(clamped) - self._agreement(free)
        self._store(self.values[self._upper], self.rate * self._centred(difference, clamped.mean(0)), seed + 3)
        return np.asarray(difference)

    def _agreement(self, outputs: Array) -> Array:
        """For each place that learns, the mean product of its outputs; or for a bias, the mean output."""
        sums = correlations(outputs, outputs)
        np.fill_diagonal(sums, outputs.sum(0))
        return np.asarray(sums[self._upper] / len(outputs))

    def _centred(self, difference: Array, means: Array) -> Array:
        """The step for outputs measured from their means. Otherwise PEs that are mostly low teach every weight
        to do a bias's work, and the machine learns the negative of its data as well.
        """
        first, second = self._upper
        moves = difference[biases := first == second]
        step = np.where(biases, 0, difference - (means[first] * moves[second] + means[second] * moves[first]))
        step[biases] = moves - np.bincount(first, step * means[second]) - np.bincount(second, step * means[first])
        return step

    def _store(self, old: Array, change: Array, seed: int) -> None:
        """One rounding serves both directions of a connection, so that the weights stay symmetric."""
        new = old + change
        if self.format is not None:
            raw, overflows = self.format.raw_counted(new, seed)
            within = (new >= self.format.min) & (new <= self.format.max)
            new = self.format.real(raw)
            self.overflows += overflows
            self.lost += int(np.count_nonzero((new == old) & (change != 0) & within))
        self.values[self._upper] = self.values.T[self._upper] = new

    def _machine(self) -> Machine:
        pattern, sources = self._pattern
        pattern.data = self.values[sources, pattern.indices]
        return Machine.of(Energy(pattern, self.values.diagonal(), self.low), self.format)

    @cached_property
    def _pattern(self) -> tuple[Any, Array]:
        pattern = sparse.csr_array(self.places & ~np.eye(len(self.places), dtype=bool), dtype=float)
        return pattern, pattern.tocoo().row

    @cached_property
    def _upper(self) -> Any:
        return np.nonzero(np.triu(self.places))

    @cached_property
    def _temperatures(self) -> Array:
        return np.maximum(np.linspace(_HOTTEST, 2 - _HOTTEST, self.sweeps + 1)[1:], 1)
