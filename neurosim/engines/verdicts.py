"""Verdicts. Each is found on a copy of the run, so that asking for one changes nothing."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neurosim.engines.convergence import Convergence
from neurosim.engines.cycles import advanced, locate_cycle, seek
from neurosim.engines.engine import Execution, Sink, Start, Trial
from neurosim.engines.overflow import has_overflowed
from neurosim.engines.state import State
from neurosim.errors import FormatOverflowError
from neurosim.fixed.rounding import Mode
from neurosim.lowering.clocks import NEVER
from neurosim.lowering.plan import Plan


class Verdict(Mode):
    """Where a run has ended up. Each member equals its text.

    Attributes
    ----------
    FIXED_POINT : str
        "fixed-point": it is proven that nothing will change again.
    CONVERGED : str
        "converged": open analogue signals were measured to be at rest, to within the tolerance.
    LIMIT_CYCLE : str
        "limit-cycle": it is proven that the run repeats for ever.
    UNSETTLED : str
        "unsettled": none of these, so far.
    """

    FIXED_POINT = "fixed-point"
    CONVERGED = "converged"
    LIMIT_CYCLE = "limit-cycle"
    UNSETTLED = "unsettled"

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def is_rest(self) -> bool:
        """True for "fixed-point" and "converged"."""
        return self in (Verdict.FIXED_POINT, Verdict.CONVERGED)


class Outcome(NamedTuple):
    """A verdict and its times.

    Attributes
    ----------
    verdict : Verdict
        Where the run has ended up.
    period : int or None
        The least repeat of the outputs, in ticks.
    settled_at : int or None
        The first tick that belongs to the attractor.
    proven_at : int or None
        A tick by which the verdict holds.
    """

    verdict: Verdict = Verdict.UNSETTLED
    period: int | None = None
    settled_at: int | None = None
    proven_at: int | None = None

    def __str__(self) -> str:
        text = str(self.verdict)
        if self.verdict is Verdict.LIMIT_CYCLE:
            text += f" of period {self.period:,}"
        if self.settled_at is not None:
            text += f" from tick {self.settled_at:,}"
        return text


class Finding(NamedTuple):
    """What a search found. It may have run past the tick at which the verdict first held."""

    outcome: Outcome | None
    checkpoint: State  # the latest state that is known not to be past that tick


@dataclass(frozen=True)
class AttractorFinder:
    """Finds the verdict of a run, by running copies of it."""

    plan: Plan
    start: Start
    origin: State  # where the run began, or was last changed from outside
    tolerance: float

    def trial(self, state: State) -> Trial:
        """What would follow if every PE fired, once inputs have ended and all that was sent has arrived."""
        if self.plan.has_python or state.tick < self.plan.steady_from or len(state.in_flight(self.plan)):
            return Trial(changes=True, counts=True)
        # With no strike due, Poisson clocks need not catch up on ticks that a resting network skipped.
        return self.start(replace(state, due=np.full_like(state.due, NEVER))).trial()

    def outcome(self, state: State) -> Outcome:
        """The verdict that holds by the time of `state`."""
        if not self.trial(state).changes:
            return self._fixed_point(state.changed_at)
        return self._converged(state, self.origin) or self._recurred(state) or Outcome()

    def search(self, execution: Execution, limit: int, sink: Sink | None = None) -> Finding:
        """Run on until there is a verdict, an open format overflows, or the tick is `limit`.

        Cycles are found by Brent's method: wait for a marked state to recur, and mark a new one at growing intervals.
        """
        plan = self.plan
        execution.run_to(min(plan.steady_from, limit), sink)
        span = max(math.ceil(plan.network.sweep), plan.max_delay)
        mark = self.origin
        missed = self.origin  # the latest mark that did not recur
        waited = 0  # and for how many ticks
        while not execution.is_quiet or execution.trial().changes:
            if has_overflowed(plan, self.origin, execution):
                return Finding(None, self.origin)
            converged = self.can_converge and self._converged(execution.state(), mark)
            if converged or execution.tick >= limit:
                return Finding(converged or None, self.origin)
            stop = self._convergence.next_stop(execution.tick) if self.can_converge else execution.tick + span
            stop = min(stop, limit)
            span += span if self._can_cycle else span // 4 + 1
            if self._can_cycle or self.can_converge:
                mark = execution.state()
            if not self._can_cycle:
                execution.run_to(stop, sink)
            elif not seek(execution, mark, stop, sink):
                missed = mark
                waited = stop - mark.tick
            elif execution.changed_at > mark.tick and not has_overflowed(plan, self.origin, execution):
                lap = execution.tick - mark.tick
                return self._cycle(lap, mark, missed if waited >= lap else self.origin)
        return Finding(self._fixed_point(execution.changed_at), self.origin)

    @property
    def can_converge(self) -> bool:
        return self.tolerance > 0 and self.plan.can_converge

    @property
    def _can_cycle(self) -> bool:
        return self.plan.deterministic and not self.plan.is_float

    @property
    def _earliest(self) -> int:
        """The first tick from which the network has been left to itself."""
        return max(self.origin.tick, self.plan.steady_from)

    @cached_property
    def _convergence(self) -> Convergence:
        return Convergence(self.plan, self.tolerance, self._earliest)

    def _fixed_point(self, changed_at: int) -> Outcome:
        proven_at = max(self._earliest, changed_at + self.plan.max_delay)
        return Outcome(Verdict.FIXED_POINT, 1, changed_at, proven_at)

    def _converged(self, state: State, earlier: State) -> Outcome | None:
        """`converged`, if the latest window was at rest and the run has stayed so. It is replayed from `earlier`."""
        if not self.can_converge:
            return None
        convergence = self._convergence
        window = convergence.latest_window(state.tick)
        if window is None or self._moves_next(state):
            return None
        replay = self.start(earlier if earlier.tick <= window.start else self.origin)
        replay.run_to(window.start)
        if not (convergence.rests_through(replay, window) and convergence.stays_within_tolerance(replay, state.tick)):
            return None
        settled_at = convergence.arrival(self.start(self.origin), window.start, state)
        return Outcome(Verdict.CONVERGED, 1, settled_at, window.stop)

    def _moves_next(self, state: State) -> bool:
        """True if the next sweep leaves the tolerance. This spares most restless runs a replay."""
        stop = state.tick + math.ceil(self.plan.network.sweep)
        try:
            return not self._convergence.stays_within_tolerance(self.start(state), stop)
        except FormatOverflowError:
            return True

    def _recurred(self, state: State) -> Outcome | None:
        """The cycle, if the run has been through `state` before. Such a cycle cannot be longer than the run so far."""
        elapsed = state.tick - self._earliest
        if not self._can_cycle or elapsed < self.plan.hyperperiod:
            return None
        ahead = self.start(state)
        if not seek(ahead, state, state.tick + elapsed):
            return None
        outcome = self._cycle(ahead.tick - state.tick, state, self.origin).outcome
        if outcome is None or outcome.proven_at is None or outcome.proven_at > state.tick:
            return None
        return outcome

    def _cycle(self, lap: int, on_cycle: State, early: State) -> Finding:
        """The verdict for a state that recurs after `lap` ticks. `early` is the origin, or not yet on the cycle."""
        steady = advanced(self.start, early, self._earliest - early.tick)
        cycle = locate_cycle(self.plan, self.start, lap, on_cycle, steady, self.origin.tick)
        if self.can_converge and self._convergence.stays_within_tolerance(self.start(on_cycle), on_cycle.tick + lap):
            entered = advanced(self.start, cycle.before_proof, cycle.proven_at - cycle.before_proof.tick)
            settled_at = self._convergence.arrival(self.start(self.origin), cycle.settled_at, entered)
            return Finding(Outcome(Verdict.CONVERGED, 1, settled_at, cycle.proven_at), cycle.before_proof)
        outcome = Outcome(Verdict.LIMIT_CYCLE, cycle.period, cycle.settled_at, cycle.proven_at)
        return Finding(outcome, cycle.before_proof)
