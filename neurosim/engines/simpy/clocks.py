"""Each PE's own clock, as SimPy events.

SimPy orders events of the same time by their age, which must not matter. So tick t is spread out: deliveries
happen at t - 1/2 and strikes at t - 1/4. An outside process that wakes at t finds the tick complete.
"""

from collections.abc import Generator, Iterator, Sequence
from itertools import count
from typing import Any, TypeAlias

import simpy

from neurosim.fixed.geometric import LOG2
from neurosim.lowering.clocks import SYNCHRONOUS, TIMED, Timing, first_strike, next_strike, turn

DELIVERY_LEAD, STRIKE_LEAD = 0.5, 0.25
_LOG2 = LOG2.tolist()

Process: TypeAlias = Generator[simpy.Event, Any, None]
Clock: TypeAlias = Iterator[simpy.Event]  # the value of each event is the tick of that strike


def clocks(env: simpy.Environment, timing: Timing, key: int, pes: range, due: list[int]) -> Sequence[Clock]:
    """A clock for each of a population's `pes`. Timers keep their entries of `due` up to date."""
    now = int(env.now)
    if timing.kind == SYNCHRONOUS:
        return [(_strike(env, tick) for tick in count(now + 1)) for _ in pes]
    if timing.kind in TIMED:
        timers = timing.timers.tolist() * (len(pes) // len(timing.timers))
        return [_timer(env, timing.kind, timer, key, pe, due) for pe, timer in zip(pes, timers, strict=True)]
    turns = [env.event() for _ in pes]
    env.process(_deal(env, timing.kind, key, pes.start, turns))
    return [_waiting(turns, index) for index in range(len(pes))]


def _strike(env: simpy.Environment, tick: int) -> simpy.Event:
    return simpy.Timeout(env, tick - STRIKE_LEAD - env.now, tick)


def _timer(env: simpy.Environment, kind: int, timer: list[int], key: int, pe: int, due: list[int]) -> Clock:
    tick = first_strike(kind, timer, key, pe, due[pe], int(env.now), _LOG2)
    while True:
        due[pe] = tick
        yield _strike(env, tick)
        tick = next_strike(kind, timer, key, pe, tick, _LOG2)


def _deal(env: simpy.Environment, kind: int, key: int, first: int, turns: list[simpy.Event]) -> Process:
    """Gives each tick to one PE."""
    order, start = [0] * len(turns), int(env.now) + 1
    for tick in count(start):
        yield _strike(env, tick)
        index = turn(kind, order, key, first, tick, tick == start)
        turns[index].succeed(tick)
        turns[index] = env.event()


def _waiting(turns: list[simpy.Event], index: int) -> Clock:
    while True:
        yield turns[index]
