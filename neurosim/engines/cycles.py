"""Describing a cycle once a state has recurred: when the network entered it, and how soon its outputs repeat."""

import math
from typing import NamedTuple

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.engine import Execution, Sink, Start
from neurosim.engines.state import TICK, State
from neurosim.lowering.plan import Plan


class Cycle(NamedTuple):
    period: int  # the least repeat of the outputs
    settled_at: int  # the first tick that belongs to the cycle
    proven_at: int  # the first tick at which a state recurs
    before_proof: State  # a state shortly before that tick


class _LapApart(NamedTuple):
    """Two states of one run, a lap apart."""

    earlier: State
    later: State


def seek(execution: Execution, mark: State, stop: int, sink: Sink | None = None) -> bool:
    """Run until `mark` recurs, or else to `stop`. Say whether it recurred."""
    return any(execution.seek(mark, tick, sink) for tick in execution.slices(stop, "seeking a verdict"))


def advanced(start: Start, state: State, ticks: int) -> State:
    """The state so many ticks later."""
    if ticks <= 0:
        return state
    execution = start(state)
    execution.run_to(state.tick + ticks)
    return execution.state()


def locate_cycle(plan: Plan, start: Start, lap: int, on_cycle: State, steady: State, origin_tick: int) -> Cycle:
    """Find the lap in which the cycle begins, and then the first tick in it that agrees with the one a lap later.

    The state `on_cycle` recurs after `lap` ticks. `steady` is a state whose inputs have ended, and is either the first
    such state or not yet on the cycle.
    """
    replay = start(steady)
    seek(replay, on_cycle, on_cycle.tick + lap)
    reached = replay.state()
    period = _period_of_outputs(replay, lap)
    inside = _LapApart(reached, replay.state())

    behind = advanced(start, steady, reached.tick - lap - steady.tick)
    outside = _LapApart(behind, advanced(start, behind, lap))
    if outside.earlier.recurs(outside.later, plan):
        return Cycle(period, behind.tick, behind.tick + lap, outside.later)

    while inside.earlier.tick - outside.earlier.tick > 1:
        half = (inside.earlier.tick - outside.earlier.tick) // 2
        middle = _LapApart(advanced(start, outside.earlier, half), advanced(start, outside.later, half))
        if middle.earlier.recurs(middle.later, plan):
            inside = middle
        else:
            outside = middle
    settled_at = inside.earlier.tick
    if outside.earlier.same_memory(outside.later):
        settled_at = max(_outputs_agree_from(inside), origin_tick)
    return Cycle(period, settled_at, inside.later.tick, outside.later)


def _period_of_outputs(on_cycle: Execution, lap: int) -> int:
    """The least period of the outputs, found by running one lap of the whole state."""
    batches = [np.zeros((0, 3), np.int64)]
    on_cycle.run_to(on_cycle.tick + lap, lambda *columns: batches.append(np.column_stack(columns)))
    events = np.concatenate(batches)
    if len(events) == 0:
        return 1
    ticks, pes, _ = events.T
    events = events[np.lexsort((pes, ticks))]
    candidates = _divisors(math.gcd(lap, len(events)))
    return lap // max(count for count in candidates if _repeats(events, len(events) // count, lap // count))


def _outputs_agree_from(states: _LapApart) -> int:
    """The tick from which the outputs of two equal states agreed. It comes before their delay lines did."""
    earlier, later = (state.aged(state.recent)[::-1] for state in states)  # the newest events first
    shared = min(len(earlier), len(later))
    differs = (earlier[:shared] != later[:shared]).any(axis=1)
    matched = np.append(differs, True).argmax()
    ages = [int(events[matched, TICK]) for events in (earlier, later) if len(events) > matched]
    return states.earlier.tick + max(ages, default=0)


def _repeats(events: Array, rows: int, ticks: int) -> bool:
    """True if each event comes again so many rows and ticks later."""
    return bool((events[rows:] - events[: len(events) - rows] == (ticks, 0, 0)).all())


def _divisors(whole: int) -> list[int]:
    small = [divisor for divisor in range(1, math.isqrt(whole) + 1) if whole % divisor == 0]
    return small + [whole // divisor for divisor in small]
