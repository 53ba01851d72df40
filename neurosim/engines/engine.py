"""What a simulator asks of an engine."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from neurosim import limits
from neurosim.arrays import Array
from neurosim.engines.state import State
from neurosim.errors import InputError
from neurosim.fixed.draws import LARGEST_DRAW
from neurosim.fixed.rounding import Mode
from neurosim.lowering.plan import Plan
from neurosim.network.network import Network
from neurosim.progress import progress

Sink: TypeAlias = Callable[[Array, Array, Array], None]  # takes the events of whole ticks: tick, PE and value

# Every random decision is monotonic in its draw, so these two stand for all draws.
EXTREME_DRAWS = (0, LARGEST_DRAW)
_FIRST_SLICE = 16  # ticks
_SLICE_SECONDS = 0.05


class Engine(Mode):
    """The ways to run a network in Python. The first two agree in every bit."""

    COMPILED = "compiled"
    SIMPY = "simpy"
    FLOAT = "float"


def is_simpy(engine: str) -> bool:
    """True for "simpy" and False for "compiled", in a model or a solver. Those have no float twin."""
    chosen = Engine(engine)
    if chosen is Engine.FLOAT:
        raise InputError(f"engine is '{chosen}'; give 'compiled' or 'simpy'")
    return chosen is Engine.SIMPY


def check_simpy_limits(network: Network) -> None:
    limits.SIMPY_PES.check(network.size)
    limits.SIMPY_SYNAPSES.check(network.synapse_count)


class Trial(NamedTuple):
    """What would happen if every PE fired now."""

    changes: bool
    counts: bool  # True if a loss would be counted


class Execution(ABC):
    """A plan in motion, from some state."""

    plan: Plan
    tick: int
    hears_sources = True  # if false, a sink may be spared the events of Poisson sources

    @property
    @abstractmethod
    def changed_at(self) -> int:
        """The last tick at which an output, a state or a weight changed."""

    @abstractmethod
    def advance(self, stop: int, sink: Sink | None = None) -> None:
        """Run up to and including the tick `stop`."""

    @abstractmethod
    def state(self) -> State:
        """A copy of all that the network remembers."""

    @abstractmethod
    def trial(self) -> Trial:
        """Fire every PE on what it has latched, and keep nothing."""

    @property
    def is_quiet(self) -> bool:
        """True if inputs and schedules have ended, and all that was sent has arrived."""
        if self.plan.has_python:
            return False
        return self.tick >= max(self.plan.steady_from, self.changed_at + self.plan.max_delay)

    def slices(self, stop: int, description: str) -> Iterable[int]:
        """Ticks that end with `stop`, spaced so that the work for each is brief: progress shows and Ctrl-C is heard."""
        if 0 < stop - self.tick <= _FIRST_SLICE:
            return (stop,)
        return self._timed_slices(stop, description)

    def _timed_slices(self, stop: int, description: str) -> Iterator[int]:
        start = self.tick
        tick = start
        length = _FIRST_SLICE
        with progress(description, stop - start) as report:
            while tick < stop:
                began = time.perf_counter()
                tick = min(tick + length, stop)
                yield tick
                report(tick - start)
                seconds = time.perf_counter() - began + 1e-9
                length = max(int(length * min(_SLICE_SECONDS / seconds, 4)), 1)

    def run_to(self, stop: int, sink: Sink | None = None, description: str = "seeking a verdict") -> None:
        """`advance`, for work that may be long."""
        for tick in self.slices(stop, description):
            self.advance(tick, sink)

    def live(self, field: str) -> Array:
        """One array of `state()`, which need not be a copy."""
        return np.asarray(getattr(self.state(), field))

    def seek(self, mark: State, stop: int, sink: Sink | None = None) -> bool:
        """Run until `mark` recurs, or else to `stop`. Say whether it recurred."""
        for tick in range(self.next_in_phase(mark), stop + 1, self.plan.hyperperiod):
            self.advance(tick, sink)
            if self.state().recurs(mark, self.plan):
                return True
        self.advance(stop, sink)
        return False

    def next_in_phase(self, mark: State) -> int:
        """The next tick at which every clock is in the phase that it had at `mark`."""
        return self.tick + 1 + (mark.tick - self.tick - 1) % self.plan.hyperperiod


Start: TypeAlias = Callable[[State], Execution]
