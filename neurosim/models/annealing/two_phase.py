"""Two-phase learning (Ackley, Hinton and Sejnowski, 1985).

A weight grows with how often its two PEs agree while the visible PEs are clamped to data, and shrinks with how
often they agree while all run free.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from neurosim.arrays import Array, numbers
from neurosim.errors import InputError
from neurosim.fixed.draws import NOISE, seed_key
from neurosim.fixed.format import Fixed
from neurosim.fixed.rounding import Mode
from neurosim.jit.lanes import padded
from neurosim.models.annealing.energy import Energy, symmetric_matrix
from neurosim.models.annealing.machine import IsingMachine
from neurosim.models.annealing.replicas import last_states, random_states
from neurosim.models.passes import sample_order, uniform
from neurosim.network.connections import with_values
from neurosim.progress import progress

_SEEDS_PER_STEP = 4  # for the starts, the clamped phase, the free phase and the rounding
_HOTTEST = 3  # each phase cools from here to T = 1 in its first half


class Connections(Mode):
    FULL = "full"
    RESTRICTED = "restricted"  # only between a visible and a hidden PE


class ParameterLayout:
    """The biases and weights that learn, as one vector: for each PE its bias, and then its weights to later PEs."""

    def __init__(self, connections: Any, visible: int, size: int) -> None:
        joined = _joined(connections, visible, size)
        rows, columns = np.nonzero(np.triu(joined | joined.T) | np.eye(size, dtype=bool))
        self.size = size
        self._count = len(rows)
        # The places in the vector, and the two PEs of each weight.
        self._biases = np.flatnonzero(rows == columns)
        self._weights = np.flatnonzero(rows != columns)
        self._first = rows[self._weights]
        self._second = columns[self._weights]
        # Place 0 is a bias, so the sparse matrix drops none of these.
        self._place_of_synapse = symmetric_matrix(size, self._first, self._second, self._weights)

    def read(self, weights: Array, bias: Array) -> Array:
        """The vector, from a matrix of weights and the biases."""
        return self._vector(weights[self._first, self._second], bias)

    def write(self, parameters: Array, weights: Array) -> Array:
        """Put the vector's weights in their matrix, and return its biases."""
        weights[self._first, self._second] = parameters[self._weights]
        weights[self._second, self._first] = parameters[self._weights]
        return np.asarray(parameters[self._biases])

    def energy(self, parameters: Array, low: int) -> Energy:
        weights = with_values(self._place_of_synapse, parameters.take(self._place_of_synapse.data))
        return Energy(weights, parameters[self._biases], low)

    def correlations(self, outputs: Array) -> Array:
        """Over the rows of outputs: for each weight the mean product of its PEs, and for each bias the mean output."""
        real = outputs.astype(float)
        products = real.T @ real.copy()  # without the copy NumPy fills half, and mirrors it slowly
        return self._vector(products[self._first, self._second], real.sum(axis=0)) / len(outputs)

    def centred_gradient(self, clamped: Array, difference: Array) -> Array:
        """The gradient for outputs that are measured from their means in the `clamped` correlations.

        Otherwise PEs that are mostly low teach every weight to do a bias's work, and the machine learns the negative
        of its data as well.
        """
        means = clamped[self._biases]
        shifts = difference[self._biases]
        first_means = means[self._first]
        second_means = means[self._second]
        from_shifts = first_means * shifts[self._second] + second_means * shifts[self._first]
        weights = difference[self._weights] - from_shifts
        from_later_pes = np.bincount(self._first, weights * second_means, self.size)
        from_earlier_pes = np.bincount(self._second, weights * first_means, self.size)
        return self._vector(weights, shifts - from_later_pes - from_earlier_pes)

    def _vector(self, weights: Array, biases: Array) -> Array:
        vector = np.empty(self._count)
        vector[self._weights] = weights
        vector[self._biases] = biases
        return vector


@dataclass(eq=False)
class TwoPhaseLearner:
    layout: ParameterLayout
    parameters: Array
    low: int
    format: Fixed | None  # None for the float64 baseline
    rate: float
    noise: float
    sweeps: int
    engine: str
    overflows: int = 0
    lost: int = 0

    def learn(self, high: Array, epochs: int, batches: int, key: int, earlier_updates: int) -> list[float]:
        """Make passes through the rows, each in a fresh order. Return the mean difference of the phases in each."""
        updates = earlier_updates
        differences = []
        with progress("Learning", epochs * batches) as report:
            for _ in range(epochs):
                summed_difference = np.zeros_like(self.parameters)
                for rows in np.array_split(sample_order(len(high), True, key, updates), batches):
                    summed_difference += self.step(high[rows], key + _SEEDS_PER_STEP * updates)
                    updates += 1
                    report(updates - earlier_updates)
                differences.append(float(np.abs(summed_difference).mean() / batches))
        return differences

    def step(self, high: Array, seed: int) -> Array:
        """Learn from one batch, with `_SEEDS_PER_STEP` seeds from `seed` on. Return how the phases differ."""
        count, visible = high.shape
        size = self.layout.size
        machine = IsingMachine.of(self.layout.energy(self.parameters, self.low), self.format)
        starts = random_states(size, count + padded(count), seed)
        if self.noise > 0:
            high = high ^ (uniform(high.shape, seed_key(seed), NOISE, 0) < 2 * self.noise - 1)
        starts[:count, :visible] = high
        clamped = self._phase(machine, starts[:count], seed + 1, firing=np.arange(visible, size))
        free = self._phase(machine, starts[count:], seed + 2, firing=np.arange(size))
        difference = clamped - free
        self._update(self.rate * self.layout.centred_gradient(clamped, difference), seed + 3)
        return np.asarray(difference)

    def _phase(self, machine: IsingMachine, starts: Array, seed: int, firing: Array) -> Array:
        outputs = last_states(machine, self._temperatures, starts, seed, order=firing, engine=self.engine, n_jobs=1)
        return self.layout.correlations(outputs)

    def _update(self, change: Array, seed: int) -> None:
        """One rounding serves both directions of a connection, so that the weights stay symmetric."""
        updated = self.parameters + change
        if self.format is not None:
            raw, overflows = self.format.raw_counted(updated, seed)
            in_range = (updated >= self.format.min) & (updated <= self.format.max)
            updated = self.format.real(raw)
            self.overflows += overflows
            self.lost += int(np.count_nonzero((updated == self.parameters) & (change != 0) & in_range))
        self.parameters = updated

    @cached_property
    def _temperatures(self) -> Array:
        falling = np.linspace(_HOTTEST, 2 - _HOTTEST, self.sweeps + 1)[1:]
        return np.maximum(falling, 1)


def _joined(connections: Any, visible: int, size: int) -> Array:
    """A matrix that is true where PEs are joined."""
    if not isinstance(connections, str):
        joined = numbers(connections, "connections") != 0
        if joined.shape != (size, size):
            raise InputError(f"connections has shape {joined.shape}; give {(size, size)}, with the visible PEs first")
        return np.asarray(joined)
    if Connections(connections) is Connections.FULL:
        return np.ones((size, size), bool)
    is_hidden = np.arange(size) >= visible
    return np.asarray(is_hidden[:, None] != is_hidden)
