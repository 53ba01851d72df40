"""An energy as stored integers: the wiring for the kernel, and the PE network that computes the same bits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from neurosim.arrays import Array, magnitude, narrowest_integer
from neurosim.fixed.format import Fixed
from neurosim.models.annealing.energy import Energy
from neurosim.models.annealing.kernel import Wiring
from neurosim.network.clocks import Sequential, Sweeps
from neurosim.network.connections import with_values
from neurosim.network.network import Network
from neurosim.network.neurons import Stochastic

UNITS = "units"  # the population of stochastic PEs
_WIDEST = 44  # bits of the weights when no format is given
_ENERGY_BITS = 60


@dataclass(frozen=True, eq=False)
class Machine:
    """`weights` (beside `energy.weights.data`) and `bias` are whole numbers of `format.step`."""

    energy: Energy
    format: Fixed
    weights: Array
    bias: Array

    @classmethod
    def of(cls, energy: Energy, format: Fixed | None = None) -> Self:
        """With no format, the shortest one that is exact; or a wide one, if none is."""
        values, count = np.concatenate([energy.weights.data, energy.bias]), energy.weights.nnz
        if format is not None:
            raw = format.raw(values)  # these are values of the format already, so nothing rounds
        else:
            wide = Fixed.holding(magnitude(values), min(_WIDEST, _ENERGY_BITS - len(values).bit_length()))
            raw = np.rint(np.ldexp(values.astype(float), wide.fraction)).astype(np.int64)
            used = int(np.bitwise_or.reduce(raw)) or 1 << wide.bits - 2
            spare = (used & -used).bit_length() - 1
            raw, format = raw >> spare, Fixed.of(True, wide.bits - spare, wide.fraction - spare)
        return cls(energy, format, raw[:count], raw[count:])

    @cached_property
    def wiring(self) -> Wiring:
        pattern, low = self.energy.weights, self.energy.low
        peak = magnitude(self._row_sums(np.abs(self.weights)) + np.abs(self.bias))
        dtype = np.promote_types(narrowest_integer(2 * peak), np.int16)
        steps, rest = self.weights * (1 - low), self.bias + low * self._row_sums(self.weights)
        places = pattern.indptr.astype(np.uint32), pattern.indices.astype(np.uint32)
        return Wiring(*places, steps.astype(dtype), rest, self.bias, low, peak)

    def drives(self, outputs: Array) -> Array:
        """The stored drive of each PE, for each row of outputs."""
        return np.asarray((with_values(self.energy.weights, self.weights) @ outputs.T).T + self.bias)

    def links_among(self, pes: Array) -> bool:
        among, pattern = np.zeros(self.energy.size, bool), self.energy.weights
        among[pes] = True
        return bool(among[pattern.indices[np.repeat(among, np.diff(pattern.indptr))]].any())

    def network(self, temperatures: Array, outputs: Array, order: Array, replica: int = 0) -> Network:
        """The PEs in `order` fire in turn, a sweep at each temperature. The others are clamped at `outputs`."""
        weights = with_values(self.energy.weights, self.format.real(self.weights))[:, order]
        neuron = Stochastic(temperatures, levels=(self.energy.low, 1), hold=Sweeps(1), replica=replica)
        network = Network()
        units = network.population(UNITS, len(order), neuron, Sequential(), initial=outputs[order])
        links: list[tuple[Any, Any]] = [
            (units, weights[order]),
            (network.input("bias", [[1]]), self.format.real(self.bias[None, order])),
        ]
        if len(clamped := np.setdiff1d(np.arange(self.energy.size), order)):
            links.append((network.input("clamped", outputs[None, clamped]), weights[clamped]))
        for source, matrix in links:
            network.connect(source, units, matrix, format=self.format)
        return network

    def _row_sums(self, values: Array) -> Array:
        running = np.zeros(len(values) + 1, np.int64)
        np.cumsum(values, out=running[1:])
        return np.asarray(np.diff(running[self.energy.weights.indptr]))
