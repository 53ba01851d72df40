"""From a run's events, which are changes of level, to its spikes."""

from typing import NamedTuple

import numpy as np

from neurosim import limits
from neurosim.arrays import Array
from neurosim.engines.recorder import Events
from neurosim.engines.state import State
from neurosim.errors import InputError
from neurosim.fixed.geometric import LOG2
from neurosim.lowering.clocks import PERIOD, PERIODIC, PHASE, SEQUENTIAL, TIMED, first_strike, turn
from neurosim.lowering.plan import GroupPlan, PopulationPlan, PythonPlan


class _Pulses(NamedTuple):
    """The stretches of ticks in which one PE's output stays at one level above its low one."""

    indices: Array
    starts: Array
    stops: Array  # the tick after the last
    heights: Array  # the spikes that each strike in the stretch stands for


def spike_times(group: GroupPlan, events: Events, before: State, stop: int, key: int) -> tuple[Array, Array]:
    """The tick and the index of each spike of `group` after the state `before`, up to the tick `stop`, in order."""
    pulses = _pulses(group, events, before, stop)
    if isinstance(group, PopulationPlan) and group.timing.periods is None:
        ticks, which = _random_strikes(group, pulses, before, key)
    else:
        ticks, which = _regular_strikes(group, pulses)
    heights = pulses.heights[which]
    ticks = ticks.repeat(heights)
    indices = pulses.indices[which].repeat(heights)
    order = np.lexsort((indices, ticks))
    return ticks[order], indices[order]


def _pulses(group: GroupPlan, events: Events, before: State, stop: int) -> _Pulses:
    own = group.holds(events.pes)
    # A level at the start was made by an earlier strike, and counts from the next. But an input can spike at tick 0.
    is_input = not isinstance(group, PopulationPlan)
    first_tick = 0 if is_input and before.tick == 0 else before.tick + 1
    indices = np.concatenate([np.arange(group.size), events.pes[own] - group.first])
    order = np.argsort(indices, kind="stable")
    indices = indices[order]
    starts = np.concatenate([np.full(group.size, first_tick), events.ticks[own]])[order]
    heights = _heights(group, np.concatenate([before.outputs[group.pes], events.values[own]])[order])
    is_last = np.diff(indices, append=-1) != 0
    stops = np.where(is_last, stop + 1, np.roll(starts, -1))
    raised = heights > 0
    return _Pulses(indices[raised], starts[raised], stops[raised], heights[raised])


def _heights(group: GroupPlan, levels: Array) -> Array:
    if isinstance(group, PopulationPlan):
        if group.constants.high != group.constants.low:
            return np.asarray(levels == group.constants.high, np.int64)
    elif not isinstance(group, PythonPlan):
        counts = group.output.real(levels)
        if (counts >= 0).all() and (counts % 1 == 0).all():
            return counts.astype(np.int64)
    raise InputError(f"the outputs of {group.name!r} are neither two levels nor counts of spikes; use trace or events")


def _regular_strikes(group: GroupPlan, pulses: _Pulses) -> tuple[Array, Array]:
    """The strikes of a deterministic clock that fall in each pulse, and the number of that pulse."""
    period: Array | int = 1
    phase: Array | int = 0
    if isinstance(group, PopulationPlan) and group.timing.kind == SEQUENTIAL:
        period = group.size
        phase = pulses.indices + 1
    elif isinstance(group, PopulationPlan) and group.timing.kind == PERIODIC:
        timers = np.broadcast_to(group.timing.timers, (group.size, 3))[pulses.indices]
        period = timers[:, PERIOD]
        phase = timers[:, PHASE]
    firsts = pulses.starts + (phase - pulses.starts) % period
    counts = -((firsts - pulses.stops) // period)
    limits.EVENTS.check(int(counts @ pulses.heights))
    which = np.repeat(np.arange(len(counts)), counts)
    places = np.arange(len(which)) - (counts.cumsum() - counts)[which]
    return firsts[which] + places * np.broadcast_to(period, counts.shape)[which], which


def _random_strikes(group: PopulationPlan, pulses: _Pulses, before: State, key: int) -> tuple[Array, Array]:
    """The same for a random clock, whose draws are made again."""
    kind = group.timing.kind
    timers = group.timing.timers.tolist()
    log2 = LOG2.tolist()
    order = [0] * group.size
    ticks = []
    which = []
    spans = np.column_stack([pulses.indices, pulses.starts, pulses.stops]).tolist()
    for number, (index, start, stop) in enumerate(spans):
        if kind in TIMED:
            pe = group.first + index
            timer = timers[index % len(timers)]
            known = start if start > before.tick + 1 else int(before.due[pe])  # a rise is a strike
            strikes = [first_strike(kind, timer, key, pe, known, start - 1, log2)]
            while strikes[-1] < stop:
                strikes.append(first_strike(kind, timer, key, pe, strikes[-1], strikes[-1], log2))
            strikes.pop()
        else:
            turns = (turn(kind, order, key, group.first, tick, tick == start) for tick in range(start, stop))
            strikes = [tick for tick, whose in enumerate(turns, start) if whose == index]
        ticks += strikes
        which += [number] * len(strikes)
    return np.array(ticks, np.int64), np.array(which, np.int64)
