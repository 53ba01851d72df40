"""`neurosim.lowering.clocks` in circuits: which PEs strike in this tick. A PE's clock is an enable."""

from collections.abc import Sequence

import numpy as np
from amaranth import Cat, Const, Mux, Value

from neurosim.fixed.draws import CLOCK
from neurosim.fixed.geometric import LOG2, LOG_FRACTION, SEGMENT_BITS, gap
from neurosim.lowering.clocks import PERIODIC, POISSON, RANDOM, SEQUENTIAL, SHUFFLED
from neurosim_hdl.circuits import named, plus
from neurosim_hdl.fabric.elements import Elements
from neurosim_hdl.fabric.machine import Machine


def strike(machine: Machine, populations: Sequence[Elements]) -> None:
    """Count the tick, and tell each PE whether it is `struck`."""
    if waiting := [pes for pes in populations if pes.plan.timing.kind == POISSON]:
        _poisson(machine, waiting)  # a gap is drawn at the tick of the last strike, so before counting
    machine.write(machine.tick.eq(machine.tick + 1))
    machine.step()
    for pes in populations:
        if (clock := _CLOCKS.get(pes.plan.timing.kind)) is not None:
            pes.held["struck"] = pes.latch(clock(pes), "struck")


def _below(count: Value | int, words: Value) -> Value:
    return (words[:32] * count)[32:]


def _timers(pes: Elements) -> list[list[int]]:
    return list(np.broadcast_to(pes.plan.timing.timers, (pes.size, 3)).tolist())


def _sequential(pes: Elements) -> list[Value]:
    return [pes.machine.phase(pes.size) == index for index in range(pes.size)]


def _random(pes: Elements) -> list[Value]:
    turn = pes.machine.latch(_below(pes.size, pes.machine.roll(CLOCK, pes.plan.first)), pes.name("turn"))
    return [turn == index for index in range(pes.size)]


def _shuffled(pes: Elements) -> list[Value]:
    """Each PE knows its place in the sweep. PE k takes a place from 0 to k, whose holder moves to k."""
    machine, places = pes.machine, pes.registers(range(pes.size), "place")
    with machine.repeat(pes.size, pes.name("shuffle")) as index:
        words = machine.roll(CLOCK, plus(index, pes.plan.first))
        place = machine.latch(_below(machine.passes(pes.size, pes.name("dealt")) + 1, words), pes.name("place"))
        newest = machine.passes(pes.size, pes.name("newest"))
        moves = named(machine.m, machine.go & machine.divides_tick(pes.size, 1), pes.name("moves"))
        mine = [newest == k for k in range(pes.size)]
        moved = [moves & (own | (held == place)) for own, held in zip(mine, places, strict=True)]
        pes.write(places, [Mux(own, place, newest) for own in mine], moved)
    return [held == machine.phase(pes.size) for held in places]


def _periodic(pes: Elements) -> list[Value]:
    machine, jitters = pes.machine, np.array(_timers(pes))[:, 2]
    beats = [machine.divides_tick(period, phase) for period, phase, _ in _timers(pes)]
    if not jitters.any():
        return beats
    waits = pes.remembered(range(int(jitters.max()) + 2), 0, "wait")  # 1 at a strike, and then 0 until a beat
    with machine.repeat(pes.size, pes.name("jitter")) as index:
        words = machine.roll(CLOCK, plus(index, pes.plan.first))
        draw = machine.keep(words[:32], pes.name("jitter_draw"))
        choices = machine.lookup(pes.name("choices"), jitters + 1, None, "One more than each PE's jitter.")
        machine.step()
        late = machine.latch(_below(choices, draw()) + 1, pes.name("lateness"))
        counted = [Mux(beat, late, wait - wait.any()) for beat, wait in zip(beats, waits, strict=True)]
        pes.write(waits, counted, pes.turns("jitter"))
    return [wait == 1 for wait in waits]


def _poisson(machine: Machine, populations: Sequence[Elements]) -> None:
    """One circuit draws the gaps of all Poisson PEs. Each counts down to 0, and strikes there."""
    numbers = np.concatenate([pes.plan.first + np.arange(pes.size) for pes in populations])
    gains, shifts, _ = np.concatenate([_timers(pes) for pes in populations]).T
    with machine.repeat(len(numbers), "gaps") as index:
        pe = machine.lookup("poisson_pes", numbers, index, "The number of each PE on a Poisson clock.")
        machine.step()
        log = logarithm(machine, machine.roll(CLOCK, pe)[:32])
        gain = machine.lookup("gap_gains", gains, None, "The mantissa of -1 / log2(1 - 1 / mean), by PE.")
        drop = machine.lookup("gap_shifts", shifts, None, "The bits to drop after each gain.")
        log = machine.latch(log, "logarithm")
        dropped = machine.keep(drop, "gap_shift")
        scaled = machine.latch(log * gain, "gap_scaled")
        idle = machine.latch(scaled >> dropped(), "gap_idle")
        index, first = machine.passes(len(numbers), "gap_turn"), 0
        for pes in populations:
            longest = max(gap(0, timer[0], timer[1], LOG2.tolist()) for timer in _timers(pes))
            waits = pes.remembered(range(max(longest, 2)), 0, "wait")
            turns = [machine.go & (index == first + k) for k in range(pes.size)]
            pes.write(waits, [Mux(wait.any(), wait - 1, idle[: len(wait)]) for wait in waits], turns)
            pes.held["struck"], first = pes.wires([wait == 0 for wait in waits], "struck"), first + pes.size


def logarithm(machine: Machine, draw: Value) -> Value:
    """`-log2(u)`, as `neurosim.fixed.geometric.gap` has it."""
    mantissa, whole = Cat(Const(1), draw), Cat()
    for places in (32, 16, 8, 4, 2, 1):
        empty = named(machine.m, ~mantissa[-places:].any(), f"log_empty_{places}")
        both = Cat(Mux(empty, mantissa.shift_left(places)[:33], mantissa), empty, whole)
        both = machine.latch(both, f"log_by_{places}")
        mantissa, whole = both[:33], both[33:]
    between, segment = mantissa[: 32 - SEGMENT_BITS], mantissa[32 - SEGMENT_BITS : 32]
    wholes = machine.keep(whole, "log_whole")
    starts = machine.lookup("log_starts", LOG2[:-1], segment, "log2 at the start of each segment of 1 to 2.")
    rise = machine.lookup("log_rises", np.diff(LOG2), segment, "What log2 gains over each segment.")
    between = machine.latch(between, "log_between")
    start = machine.keep(starts, "log_start")
    along = machine.latch((rise * between)[len(between) :], "log_along")
    return ((wholes() + 1).shift_left(LOG_FRACTION) - start() - along)[:32]


_CLOCKS = {PERIODIC: _periodic, SEQUENTIAL: _sequential, SHUFFLED: _shuffled, RANDOM: _random}
