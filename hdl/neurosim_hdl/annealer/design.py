"""The annealer as a design: a request runs one replica."""

from dataclasses import dataclass, field

import numpy as np

from neurosim.arrays import Array
from neurosim.lowering.lower import lower
from neurosim.models.annealing.coloured import TEMPERATURES, ColouredAnnealer
from neurosim_hdl.annealer.core import REQUEST, TRAJECTORY, AnnealerCore
from neurosim_hdl.design import Design
from neurosim_hdl.frames import Field, Frame, Values
from neurosim_hdl.networks.run import ReferenceRun
from neurosim_hdl.script import BenchStep
from neurosim_hdl.stores import MemoryImage
from neurosim_hdl.wired.layout import WiredLayout
from neurosim_hdl.wired.seeding import restart_cycles


@dataclass(frozen=True, eq=False)
class AnnealerDesign(Design):
    """`layout` is that of `annealer.network()`."""

    annealer: ColouredAnnealer
    layout: WiredLayout
    _trajectories: dict[tuple[int, int], Array] = field(default_factory=dict, init=False)

    top = "annealer"
    circuit_per_pe = True
    exact_cycles = True
    request = REQUEST

    @property
    def colours(self) -> int:
        """The ticks in a sweep."""
        return len(self.annealer.blocks)

    @property
    def response(self) -> Frame:
        return Frame.of(Field("state", self.layout.pes))

    @property
    def probes(self) -> dict[str, Frame]:
        return {TRAJECTORY: self.response}

    @property
    def stores(self) -> tuple[MemoryImage, ...]:
        return self.layout.chance_memories

    @property
    def loadable(self) -> tuple[MemoryImage, ...]:
        return ()

    def cycles(self, sweeps_each: int) -> int:
        """From a request to its response, with so many sweeps at each temperature."""
        return restart_cycles(self.layout.stochastic) + TEMPERATURES * sweeps_each * self.colours + 1

    @property
    def worst_cycles(self) -> int:
        """Those of the shortest schedule."""
        return self.cycles(1)

    def patience(self, run_cycles: int) -> int:
        return self.worst_cycles + run_cycles

    def describe(self) -> str:
        return (
            f"An Ising machine of {self.layout.pes:,} stochastic PEs in {self.colours} colours, of which one fires in "
            f"each cycle. A request seeds the PEs from `key`, which takes {restart_cycles(self.layout.stochastic):,} "
            f"cycles, and then stays for `last_held` + 1 cycles at each of {TEMPERATURES} falling temperatures. Make "
            f"that a multiple of {self.colours}. The response has a bit for each variable, which is 1 if it ends high."
        )

    def circuit(self) -> AnnealerCore:
        return AnnealerCore(self, self.layout)

    def requests(self, keys: list[int], sweeps_each: int) -> Values:
        words = np.array([[key % 2**32, key >> 32] for key in keys])
        return {"key": words, "last_held": np.full((len(keys), 1), sweeps_each * self.colours - 1)}

    def ask(self, requests: Values) -> list[BenchStep]:
        keys = [low | high << 32 for low, high in requests["key"].tolist()]
        holds = ((requests["last_held"][:, 0] + 1) // self.colours).tolist()
        trajectories = list(map(self._trajectory, keys, holds))
        expected = {
            "response": self.response.pack({"state": np.array([states[-1] for states in trajectories])}),
            TRAJECTORY: [self.response.fields[0].pack(states) for states in trajectories],
        }
        return self.steps(requests, expected, list(map(self.cycles, holds)))

    def vectors(self, rng: np.random.Generator) -> Values:
        """The two shortest schedules, with random keys."""
        short, longer = (self.requests([int(rng.integers(2**63))], sweeps_each) for sweeps_each in (1, 2))
        return {name: np.vstack([short[name], longer[name]]) for name in short}

    def changed_by(self, requests: Values) -> bool:
        return False

    def _trajectory(self, key: int, sweeps_each: int) -> Array:
        """Which PEs are high after each tick, on the SimPy engine."""
        if (key, sweeps_each) not in self._trajectories:
            (units,) = self.layout.layers
            plan = lower(self.annealer.network(sweeps_each))
            run = ReferenceRun(self.layout, plan, key, {}, TEMPERATURES * sweeps_each * self.colours)
            self._trajectories[key, sweeps_each] = run.outputs(units) == units.plan.constants.high
        return self._trajectories[key, sweeps_each]
