"""Recall through a memory's own network: in the relaxation kernel where that suits it, else on a general engine."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.batch.endings import UNDECIDED, Endings
from neurosim.engines.batch.fallback import finish_on_engine
from neurosim.engines.batch.relax import PATIENCE, Relaxation
from neurosim.engines.engine import Engine
from neurosim.engines.simulator import Simulator
from neurosim.engines.state import State
from neurosim.fixed.draws import seed_key
from neurosim.jit.lanes import LANES
from neurosim.lowering.lower import lower
from neurosim.network.clocks import Sweeps
from neurosim.network.network import Network


class ProbeBatch:
    """The networks `build(probe)`, for probes of `size` signs.

    A probe only sets how the population `probed` starts, so one lowering serves them all.
    """

    def __init__(
        self, build: Callable[[Array], Network], probed: str, size: int, sweeps: int, seed: int, engine: str
    ) -> None:
        # In this example, the first PE shows how a high bit starts, and the last how a low one does.
        example = np.full(size, -1, np.int8)
        example[0] = 1
        self.plan = lower(build(example))
        self._first_is_high = State.initial(self.plan)
        self._last_is_low = self._first_is_high if size > 1 else State.initial(lower(build(-example)))
        self._probed = self.plan.groups[probed].pes
        self._ticks = Sweeps(sweeps).ticks(self.plan.network.sweep)
        self._sweeps = sweeps
        self._seed = seed
        self._engine = engine
        self._relaxation = None
        if Engine(engine) is Engine.COMPILED and self.plan.steady_from <= self._ticks:
            self._relaxation = Relaxation.of(self.plan)

    @property
    def probes_at_once(self) -> int:
        """How many probes can be run in the time of one."""
        return 1 if self._relaxation is None else LANES

    @property
    def work(self) -> float:
        """About how many vectorised steps `probes_at_once` probes take."""
        synapse_count = sum(link.weights.size for link in self.plan.links)
        if self._relaxation is None:
            return 1000 * synapse_count + 10**7
        return min(self._sweeps, PATIENCE) * (synapse_count / 4 + 10 * self.plan.size)

    def settle(self, probes: Array) -> Endings:
        """The endings of rows of -1/+1, with the real outputs of all the PEs. Threads may call this together."""
        outputs = self._starting_values(probes, self._first_is_high.outputs, self._last_is_low.outputs)
        variables = self._starting_values(probes, self._first_is_high.variables, self._last_is_low.variables)
        if self._relaxation is None:
            endings = Endings.undecided(outputs.copy())
        else:
            endings = self._relaxation.attempt(outputs, variables, seed_key(self._seed), self._ticks)
        if UNDECIDED in endings.verdicts:
            simulator = self._simulator.copy()

            def restart(row: int) -> Simulator:
                simulator.restart(self._first_is_high.at(0, outputs=outputs[row], variables=variables[row]))
                return simulator

            finish_on_engine(endings, self._ticks, restart, lambda state: state.outputs, is_recall=True)
        levels = [group.output.real(endings.outputs[:, group.pes]) for group in self.plan.populations]
        return endings._replace(outputs=np.hstack(levels, dtype=float))

    @cached_property
    def _simulator(self) -> Simulator:
        return Simulator(self.plan.network, self._seed, self._engine)

    def _starting_values(self, probes: Array, if_high: Array, if_low: Array) -> Array:
        """For each probe, an array of the initial `State`, whose last axis is the PEs."""
        values = np.repeat(if_high[None], len(probes), axis=0)
        is_high = np.expand_dims(probes > 0, tuple(range(1, if_high.ndim)))
        high_value = if_high[..., self._probed.start, None]
        low_value = if_low[..., self._probed.stop - 1, None]
        values[..., self._probed] = np.where(is_high, high_value, low_value)
        return values
