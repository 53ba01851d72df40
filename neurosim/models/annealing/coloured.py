"""A problem as a network in which many PEs fire at once: its graph is coloured, and the colours take turns."""

from typing import Any

import numpy as np

from neurosim.arrays import Array
from neurosim.models.annealing.machine import UNITS, IsingMachine
from neurosim.models.annealing.quadratic import Minimum, Quadratic
from neurosim.models.annealing.replicas import Annealing, random_states
from neurosim.models.annealing.schedules import barriers_of, cooling
from neurosim.network.clocks import Blocks, Sweeps
from neurosim.network.connections import with_values
from neurosim.network.network import Network
from neurosim.network.neurons import NoiseGenerator, Stochastic

TEMPERATURES = 100  # in the schedule; each lasts for as many sweeps as the next
_DRAW_BITS = 10  # more find no better cuts, and each is a wire to every PE of a circuit


def colouring(weights: Any) -> Array:
    """A colour for each node of a symmetric CSR array, such that no neighbours share one.

    This is Brélaz's DSATUR: colour next the node that sees the most colours. It gives two whenever two will do.
    """
    degrees = np.diff(weights.indptr)
    size = len(degrees)
    colours = np.zeros(size, np.int64)
    seen: list[set[int]] = [set() for _ in range(size)]
    priorities = degrees.astype(float)
    for _ in range(size):
        node = int(priorities.argmax())
        priorities[node] = -np.inf
        colour = min(set(range(len(seen[node]) + 1)) - seen[node])
        colours[node] = colour
        for neighbour in weights.indices[weights.indptr[node] : weights.indptr[node + 1]].tolist():
            if colour not in seen[neighbour]:
                seen[neighbour].add(colour)
                priorities[neighbour] += size
    return colours


class ColouredAnnealer:
    """Stochastic PEs with generators of their own. Every replica starts from the same random state."""

    def __init__(self, problem: Quadratic) -> None:
        self.problem = problem
        self._machine = IsingMachine.of(problem.energy)
        colours = colouring(problem.energy.weights)
        self.blocks = [np.flatnonzero(colours == colour).tolist() for colour in range(colours.max() + 1)]
        self.temperatures = cooling(barriers_of(self._machine), TEMPERATURES)
        self.start = problem.energy.outputs(random_states(problem.energy.size, 1, seed=0)[0])

    def network(self, sweeps_each: int = 1, replica: int = 0) -> Network:
        """The network that stays for `sweeps_each` at each temperature. A sweep has a tick for each colour."""
        machine = self._machine
        neuron = Stochastic(
            self.temperatures,
            levels=(machine.energy.low, 1),
            hold=Sweeps(sweeps_each),
            replica=replica,
            bits=_DRAW_BITS,
            generator=NoiseGenerator.LFSR,
        )
        network = Network()
        bias = machine.format.real(machine.bias)
        units = network.population(UNITS, len(bias), neuron, Blocks(self.blocks), bias=bias, initial=self.start)
        weights = with_values(machine.weights, machine.format.real(machine.weights.data))
        network.connect(units, units, weights, format=machine.format)
        return network

    def answer(self, final: Array, sweeps_each: int) -> Minimum:
        """The best of the replicas' `final` outputs, of which there is a row for each."""
        energy = self.problem.energy
        starts = np.broadcast_to(self.start, final.shape)
        annealing = Annealing(
            energy_of=energy,
            temperatures=np.repeat(self.temperatures, sweeps_each),
            final=final,
            best=final,
            every=sweeps_each * TEMPERATURES,
            energies=np.array([energy(starts), energy(final)]),
            states=np.zeros((0, *final.shape), final.dtype),
        )
        return self.problem.answer_type(self.problem.labels, annealing)
