"""What a simulator asks of an engine. Engines differ in scheduling and storage only."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from neurosim import limits
from neurosim.arrays import Array
from neurosim.engines.state import State
from neurosim.fixed.draws import LARGEST_DRAW
from neurosim.fixed.rounding import Mode
from neurosim.lowering.plan import Plan
from neurosim.network.network import Network

Sink: TypeAlias = Callable[[Array, Array, Array], None]  # takes the ticks, PEs and values of some events

# Every random decision is monotonic in its draw, so these two stand for all draws.
EXTREME_DRAWS = (0, LARGEST_DRAW)


class Engine(Mode):
    COMPILED = "compiled"
    SIMPY = "simpy"


def check_simpy_limits(network: Network) -> None:
    limits.SIMPY_PES.check(network.size)
    limits.SIMPY_SYNAPSES.check(network.synapse_count)


class Trial(NamedTuple):
    """What would happen if every PE fired now."""

    changes: bool
    counts: bool  # whether a counter would move


class Execution(ABC):
    """A plan in motion, from some state."""

    plan: Plan
    tick: int

    @property
    @abstractmethod
    def changed_at(self) -> int: ...

    @abstractmethod
    def advance(self, stop: int, sink: Sink | None = None) -> None:
        """Run up to and including the tick `stop`. The sink must copy what it keeps."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def trial(self) -> Trial:
        """Fire every PE on what it has latched, and keep nothing."""

    def live(self, field: str) -> Array:
        """One array of `state()`, which need not be a copy."""
        return getattr(self.state(), field)  # type: ignore[no-any-return]

    def seek(self, mark: State, stop: int, sink: Sink | None = None) -> bool:
        """Run until `mark` recurs, or else to `stop`."""
        for tick in range(self.next_in_phase(mark), stop + 1, self.plan.rhythm):
            self.advance(tick, sink)
            if self.state().recurs(mark, self.plan):
                return True
        self.advance(stop, sink)
        return False

    def next_in_phase(self, mark: State) -> int:
        return self.tick + 1 + (mark.tick - self.tick - 1) % self.plan.rhythm


Start: TypeAlias = Callable[[State], Execution]
