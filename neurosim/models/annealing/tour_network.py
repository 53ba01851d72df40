"""The annealed tour as PEs: one for each position, which holds its city, and three that decide on a move."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from neurosim.arrays import Array
from neurosim.fixed.format import Fixed
from neurosim.models.annealing import moves
from neurosim.models.annealing.moves import MOVE_TICKS, Map, Move
from neurosim.network.clocks import Periodic
from neurosim.network.network import Network
from neurosim.network.neurons import Stochastic
from neurosim.network.pe import PE

TOUR = "tour"


@dataclass(eq=False)
class Proposer(PE):
    """Offers the next city a move."""

    map: Map
    replica: int

    def fire(self) -> Move:
        tour = self.inputs[TOUR]
        city, draw = self.tick // MOVE_TICKS % len(tour), int(self.random(self.replica) * 2**32)
        return moves.propose(city, draw, np.argsort(tour).tolist(), self.map.near, self.map.shapes)


@dataclass(eq=False)
class Surveyor(PE):
    """Outputs what the move would save, in stored units."""

    map: Map
    format = Fixed.of(True, 45, 0)

    def fire(self) -> int:
        return moves.saving(self.inputs["proposer"][0], self.inputs[TOUR], self.map.distances)


class Position(PE):
    """Holds one city, and takes another's when the judge goes high."""

    def fire(self) -> int:
        tour = list(self.inputs[TOUR])
        if self.inputs["judge"][0]:
            moves.rearrange(self.inputs["proposer"][0], tour, {})
        return int(tour[self.index])


def tour_network(map: Map, format: Fixed, temperatures: Array, start: Array, replica: int) -> Network:
    """A sweep takes `MOVE_TICKS` ticks for each city. The judge is an ordinary stochastic PE."""
    network, size = Network(), len(start)
    judge = Stochastic(temperatures, hold=size * MOVE_TICKS, replica=replica)
    network.population("judge", 1, judge, Periodic(MOVE_TICKS, moves.JUDGE_TICK))
    network.population("proposer", 1, Proposer(map, replica), Periodic(MOVE_TICKS, moves.PROPOSER_TICK))
    network.population("surveyor", 1, Surveyor(map), Periodic(MOVE_TICKS, moves.PROPOSER_TICK + 1))
    network.population(TOUR, size, Position, Periodic(MOVE_TICKS), initial=start.tolist())
    hears = {"proposer": [TOUR], "surveyor": [TOUR, "proposer"], TOUR: [TOUR, "proposer", "judge"]}
    for target, sources in hears.items():
        for source in sources:
            network.connect(source, target, sparse.csr_array(np.ones((network[source].size, network[target].size))))
    network.connect("surveyor", "judge", [[float(format.step)]], format=Fixed.of(True, 2, format.fraction))
    return network
