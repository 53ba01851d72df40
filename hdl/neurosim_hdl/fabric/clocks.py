"""`neurosim.lowering.clocks` in circuits: whether a PE strikes in this tick."""

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value

from neurosim.arrays import Array
from neurosim.fixed.draws import CLOCK
from neurosim.fixed.geometric import LOG2, LOG_FRACTION, SEGMENT_BITS, gap
from neurosim.lowering.clocks import PERIODIC, POISSON, RANDOM, SEQUENTIAL, SHUFFLED
from neurosim_hdl.circuits import delayed, plus
from neurosim_hdl.fabric.datapath import Datapath
from neurosim_hdl.fabric.groups import FabricPopulation, PEVariable
from neurosim_hdl.fabric.machine import Machine
from neurosim_hdl.fabric.pipeline import Lane
from neurosim_hdl.operators import ALWAYS, product


def find_turn(machine: Machine, m: Module, layer: FabricPopulation) -> Value | None:
    """On a clock that fires one PE a tick, a task that finds which. It runs before the scan."""
    kind = layer.plan.timing.kind
    if kind == SEQUENTIAL:
        return machine.phase(layer.size)
    if kind == RANDOM:
        return _random_turn(machine, m, layer)
    return _shuffled_turn(machine, m, layer) if kind == SHUFFLED else None


def strikes(pe: Datapath, turn: Value | None) -> Value:
    """Whether the PE strikes. `turn` is what `find_turn` gave."""
    if turn is not None:
        return turn == pe.number
    if pe.plan.timing.kind == POISSON:
        return _poisson(pe)
    if pe.plan.timing.kind == PERIODIC:
        return _periodic(pe)
    return ALWAYS


def _below(count: Value, draw: Value) -> Value:
    """A whole number from 0 to `count - 1`, from the low 32 bits of `draw`."""
    return product(draw[:32], count)[32:]


def _random_turn(machine: Machine, m: Module, layer: FabricPopulation) -> Value:
    with machine.for_each(m, 1, f"{layer.label}_choose") as lane:
        words = machine.random_words(lane, CLOCK, Const(layer.plan.first), Const(0))
        return delayed(m, _below(Const(layer.size), words), f"{layer.label}_turn", lane.valid, data=True)


def _shuffled_turn(machine: Machine, m: Module, layer: FabricPopulation) -> Value:
    """The shuffle is followed backwards, so it needs no memory.

    Step k of it moves the PE at a random place to place k, and puts PE k there. So, from the last step down: if
    step k filled the wanted place, the answer is PE k; if the wanted place is k, look for where its PE came from.
    """
    name = f"{layer.label}_shuffle"
    phase = machine.phase(layer.size)
    sweep_start = delayed(m, (machine.tick - phase)[: len(machine.tick)], f"{name}_start", data=True)
    wanted = Signal(range(layer.size), name=f"{name}_wanted", reset_less=True)
    turn = Signal(range(layer.size), name=f"{layer.label}_turn", reset_less=True)
    found = Signal(name=f"{name}_found", reset_less=True)
    with m.If(machine.begin):
        m.d.sync += wanted.eq(phase)
        m.d.sync += found.eq(0)

    with machine.for_each(m, layer.size, name) as lane:

        def step() -> Value:
            return lane.wire((layer.size - 1 - lane.index)[: len(turn)], "step")

        words = machine.random_words(lane, CLOCK, plus(step(), layer.plan.first), Const(0), sweep_start)
        place = lane.latch(_below(step() + 1, words), "place")
        newest = step()
        with m.If(lane.valid & ~found):
            m.d.sync += turn.eq(newest)
            m.d.sync += found.eq(place == wanted)
            m.d.sync += wanted.eq(Mux(newest == wanted, place, wanted))
    return turn


def _periodic(pe: Datapath) -> Value:
    periods, phases, jitters = pe.plan.timing.timers.T
    beat = _beat(pe, periods, (phases - 1) % periods)
    if not jitters.any():
        return beat
    kept_beat = pe.keep(beat, "beat")
    choices = pe.constant("choices", jitters + 1, "One more than each PE's jitter.")
    lateness = pe.latch(_below(choices, pe.draw32(CLOCK)), "lateness")
    wait = PEVariable("wait", (0, int(jitters.max()) + 1))  # 1 at a strike, and then 0 until a beat
    before = pe.recall(wait)
    left = pe.wire(Mux(kept_beat(), lateness + 1, before - before.any()), "wait")
    pe.write(wait, pe.initially(wait, left))
    return left == 1


def _beat(pe: Datapath, periods: Array, first_waits: Array) -> Value:
    """PEs with one period share a counter. Otherwise each counts down to its next beat."""
    if np.all(periods == periods[0]):
        note = "The ticks that pass before each PE's first beat."
        return pe.machine.phase(int(periods[0])) == pe.constant("phases", first_waits, note)
    timer = PEVariable("timer", (0, int(periods.max()) - 1), first_waits)
    left = pe.recall(timer)
    beat = pe.wire(~left.any(), "beat")
    refill = pe.constant("periods", periods - 1, "The period of each PE, less one.")
    pe.write(timer, pe.initially(timer, Mux(beat, refill, left - 1)))
    return beat


def _poisson(pe: Datapath) -> Value:
    """A PE counts down its idle ticks. It draws them at tick 0, and at each strike."""
    gains, shifts, _ = pe.plan.timing.timers.T
    log = pe.latch(logarithm(pe.machine, pe, pe.draw32(CLOCK)), "logarithm")
    gain = pe.constant("gap_gains", gains, "The mantissa of -1 / log2(1 - 1 / mean), for each PE.")
    scaled = pe.latch(product(log, gain), "gap_scaled")
    idle = pe.latch(scaled >> pe.constant("gap_shifts", shifts, "The bits to drop after each gain."), "gap_idle")

    timers = np.unique(pe.plan.timing.timers, axis=0).tolist()
    wait = PEVariable("wait", (0, max(gap(0, gain, shift, LOG2.tolist()) for gain, shift, _ in timers) - 1))
    left = pe.recall(wait)
    struck = pe.wire(~left.any(), "due")
    pe.write(wait, Mux(struck | pe.machine.is_tick_0, idle, left - 1))
    return struck


def logarithm(machine: Machine, lane: Lane, draw: Value) -> Value:
    """`-log2(u)`, as `neurosim.fixed.geometric.gap` has it."""
    mantissa = Cat(Const(1), draw)
    whole = Cat()
    for places in (32, 16, 8, 4, 2, 1):
        empty = lane.wire(~mantissa[-places:].any(), f"log_empty_{places}")
        whole = lane.register(Cat(empty, whole), f"log_whole_{places}")
        mantissa = lane.latch(Mux(empty, mantissa.shift_left(places)[:33], mantissa), f"log_by_{places}")
    kept_whole = lane.keep(whole, "log_whole")
    between = mantissa[: 32 - SEGMENT_BITS]
    segment = mantissa[32 - SEGMENT_BITS : 32]
    start = machine.look_up(lane, "log_starts", LOG2[:-1], segment, "log2 at the start of each segment of 1 to 2.")
    rise = machine.look_up(lane, "log_rises", np.diff(LOG2), segment, "What log2 gains over each segment.")
    between = lane.latch(between, "log_between")
    start = lane.register(start, "log_start")
    along = lane.latch((rise * between)[len(between) :], "log_along")
    return ((kept_whole() + 1).shift_left(LOG_FRACTION) - start - along)[:32]
