"""Sorting PEs into the groups that the kernel schedules. PEs that always strike together share a timer."""

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.compiled.layout import ABSENT, LOCKSTEP, Group, Pool, Span
from neurosim.lowering.clocks import PERIODIC, SYNCHRONOUS, Timing

_FEWEST_IN_STEP = 16  # on average; smaller sets cost more to lay out than their timers cost to run


def by_clock(whole: Group, timing: Timing, timers: Pool, members: Pool) -> list[Group]:
    """A population as one group, or as one for each period and phase."""
    if timing.kind == SYNCHRONOUS:
        return [whole._replace(clock=LOCKSTEP, in_line=1)]
    if timing.kind == PERIODIC and timing.periods is not None:
        periods, phases, _ = np.broadcast_to(timing.timers, (whole.size, 3)).T
        order = np.lexsort((phases, periods))
        starts = np.flatnonzero(np.diff(periods[order]) | np.diff(phases[order])) + 1
        if len(starts) * _FEWEST_IN_STEP < whole.size:
            return [
                _in_step(whole, whole.first + pes, members)._replace(period=periods[pes[0]], phase=phases[pes[0]])
                for pes in np.split(order, starts)
            ]
    return [whole._replace(timers=timers.add(timing.timers))]


def _in_step(whole: Group, pes: Array, members: Pool) -> Group:
    in_line = pes[-1] - pes[0] == len(pes) - 1
    listed = ABSENT if in_line else members.add(pes).start
    return whole._replace(first=int(pes[0]), size=len(pes), clock=LOCKSTEP, in_line=int(in_line), members=listed)


def merged(groups: list[Group]) -> list[Group]:
    """Neighbours that strike together are one group, unless they are plain and differ in their levels."""
    joined = groups[:1]
    for group in groups[1:]:
        last = joined[-1]
        neighbours = last.in_line and group.in_line and last.first + last.size == group.first
        if neighbours and _kind(last) == _kind(group):
            joined[-1] = last._replace(size=last.size + group.size, parts=Span(last.parts.start, group.parts.stop))
        else:
            joined.append(group)
    return joined


def _kind(group: Group) -> tuple[int, ...]:
    return group.period, group.phase, group.plain, group.low, group.high
