"""Measuring a steady oscillation of the outputs.

A smooth oscillation's period is seldom a whole number of ticks. Its stored values then recur only after many turns,
or never, so its own period has to be measured: from the times at which an output rises through the middle of its swing.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.convergence import Motion
from neurosim.engines.engine import Start
from neurosim.engines.state import State
from neurosim.lowering.plan import Plan

_WATCHED = 8  # the outputs with the widest swings, whose shapes must repeat
_MOST_RISES = 16  # in one period
_LEAST_REPEATS = 3
_LEAST_TICKS = 4  # between rises; a quicker oscillation is not smooth
_SHAPE_ERROR = 0.02  # the share of its swing by which an output's peaks may differ from turn to turn
_TIME_ERROR = 0.1  # the same for the time between rises


class _Waveform(NamedTuple):
    """One output's events, in real values."""

    ticks: Array
    values: Array


def swings(plan: Plan, start: Start, state: State, ticks: int) -> Array:
    """The real distance between each output's least and greatest value, over the ticks that follow `state`."""
    motion = Motion(start(state))
    motion.follow(state.tick + ticks, np.array(np.inf))
    return np.asarray(motion.swing[: plan.size] * _units(plan))


def smooth_period(plan: Plan, start: Start, state: State, ticks: int) -> float | None:
    """The period of the outputs over the ticks that follow `state`, if they oscillate smoothly and steadily."""
    widths = swings(plan, start, state, ticks)
    widest = np.argsort(-widths, kind="stable")[:_WATCHED]
    watched = widest[widths[widest] > _SHAPE_ERROR * widths.max()]
    if len(watched) == 0:
        return None
    waveforms = _waveforms(plan, start, state, ticks, watched)
    rises = _rises(waveforms[0])
    if len(rises) <= _LEAST_REPEATS or np.diff(rises).mean() < _LEAST_TICKS:
        return None
    # Sampling misses a sine's peak by up to this share of its swing.
    missed = 1 - math.cos(math.pi * plan.network.sweep / max(np.diff(rises).mean(), _LEAST_TICKS * plan.network.sweep))
    for count in range(1, min(_MOST_RISES, (len(rises) - 1) // _LEAST_REPEATS) + 1):
        turns = rises[::count]
        durations = np.diff(turns)
        is_steady = np.ptp(durations) <= _TIME_ERROR * durations.mean()
        if is_steady and _repeats(waveforms, rises, count, _SHAPE_ERROR + missed):
            return float(durations.mean())
    return None


def _units(plan: Plan) -> Array:
    return plan.per_pe([float(group.output.unit) for group in plan.groups.values()], float)


def _waveforms(plan: Plan, start: Start, state: State, ticks: int, watched: Array) -> list[_Waveform]:
    batches = [np.column_stack([np.full(len(watched), state.tick), watched, state.outputs[watched]])]

    def hear(ticks: Array, pes: Array, values: Array) -> None:
        batches.append(np.column_stack([ticks, pes, values])[np.isin(pes, watched)])

    start(state).run_to(state.tick + ticks, hear, "measuring an oscillation")
    times, pes, values = np.concatenate(batches, dtype=float).T
    units = _units(plan)
    return [_Waveform(times[pes == pe], values[pes == pe] * units[pe]) for pe in watched]


def _rises(waveform: _Waveform) -> Array:
    """The times at which an output rises through the middle of its swing. Ripple near the middle does not count."""
    ticks, values = waveform
    middle = (values.min() + values.max()) / 2
    clear = np.flatnonzero(np.abs(values - middle) > np.ptp(values) / 8)
    is_high = values[clear] > middle
    last_lows = clear[:-1][is_high[1:] & ~is_high[:-1]]
    highs = np.flatnonzero(values > middle)
    after = highs[highs.searchsorted(last_lows)]
    share = (values[after] - middle) / (values[after] - values[after - 1])
    return np.asarray(ticks[after] - share * (ticks[after] - ticks[after - 1]))


def _repeats(waveforms: list[_Waveform], rises: Array, count: int, error: float) -> bool:
    """True if each output's extremes between two rises are the same again `count` rises later, throughout."""
    for ticks, values in waveforms:
        ends = ticks.searchsorted(rises, "right") - 1
        pieces = [values[first : last + 1] for first, last in pairwise(ends)]
        extremes = np.array([(piece.min(), piece.max()) for piece in pieces])
        spread = max(np.ptp(extremes[phase::count], axis=0).max() for phase in range(count))
        if spread > error * np.ptp(values):
            return False
    return True
