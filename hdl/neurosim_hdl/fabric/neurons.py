"""The neurons of `neurosim.lowering` in circuits: from a PE's sum to its variables and its output."""

from collections.abc import Callable
from functools import partial

import numpy as np
from amaranth import Cat, Const, Mux, Value

from neurosim.fixed import rounding
from neurosim.fixed.draws import DRAW_BITS, GENERATOR_SEED, NOISE, NOISE_TAIL, SIGNAL_ROUNDING
from neurosim.fixed.store import WIDEST, Store
from neurosim.lowering import firing
from neurosim.lowering.constants import HOLD_ON_TIE, NET_DRAW, NO_PORT, OUTPUT_DRAW, STATE, STATE_DRAW, THETA
from neurosim.lowering.neurons.integrate_and_fire import REFRACTORY, RESET
from neurosim.lowering.neurons.stochastic import GAIN_FRACTION
from neurosim.network.connections import NET
from neurosim_hdl.circuits import apply_overflow, exceeds, plus
from neurosim_hdl.fabric.datapath import Datapath
from neurosim_hdl.fabric.storing import stored
from neurosim_hdl.networks.neurons import lfsr_draw, lfsr_feedback, lfsr_start, passes_threshold, wins_draw
from neurosim_hdl.operators import ALWAYS, at_most, both, choose, is_constant, product, signed, sum_of, times


def fire(pe: Datapath) -> Value:
    """Update the PE's variables, and return the output that it has if it fires."""
    net = _net_input(pe)
    narrowing = pe.plan.constants.narrowing
    if narrowing.step:
        net = times(_stored(pe, net, narrowing.store, NET_DRAW, "net"), narrowing.step)
    return _NEURONS[pe.plan.constants.kind](pe, net)


def _net_input(pe: Datapath) -> Value:
    """Move each current, and add the new values to the sum on the net port."""
    currents: list[Callable[[], Value]] = []
    for name in list(pe.plan.variables)[pe.plan.constants.first_current :]:
        current = _integrate(pe, name, Const(0))
        pe.update(pe.layer.variables[name], current)
        currents.append(pe.keep(times(current, pe.plan.variables[name].leak.net_gain), f"share{len(currents)}"))
    if not currents:
        return pe.sum(NET)
    return pe.latch(sum_of([pe.sum(NET), *(current() for current in currents)]), "with_currents")


def is_high(pe: Datapath, output: Value) -> Value:
    return output == pe.plan.constants.high


def _stored(pe: Datapath, value: Value, how: Store, draw: int, role: str) -> Value:
    return stored(pe, value, how, role, partial(pe.draw16, SIGNAL_ROUNDING, draw))


def _level(pe: Datapath, high: Value) -> Value:
    return Mux(high, pe.plan.constants.high, pe.plan.constants.low)


def _theta(pe: Datapath) -> Value:
    return pe.constant("thetas", pe.plan.parameters[THETA], "The threshold of each PE.")


def _drive(pe: Datapath, net: Value) -> Value:
    theta = _theta(pe)
    return net if is_constant(theta, 0) else pe.latch(net - theta, "drive")


def _threshold(pe: Datapath, net: Value) -> Value:
    holds = pe.constant("holds", pe.plan.parameters[HOLD_ON_TIE], "1 for each PE that a tie leaves as it was.")
    stays = None if is_constant(holds, 0) else both(holds, is_high(pe, pe.recall(pe.layer.output)))
    return _level(pe, passes_threshold(net, pe.loaded("thetas"), stays))


def _activated(pe: Datapath, net: Value) -> Value:
    return _activate(pe, _drive(pe, net))


def _leaky(pe: Datapath, net: Value) -> Value:
    state = _integrate(pe, "state", _drive(pe, net))
    pe.update(pe.layer.variables["state"], state)
    return _activate(pe, state)


def _spiking(pe: Datapath, net: Value) -> Value:
    variable = pe.layer.variables["state"]
    refractory_left = pe.layer.variables.get("refractory_left")
    state = _integrate(pe, "state", net)
    awake: Value = ALWAYS
    if refractory_left is not None:
        awake = pe.wire(~pe.recall(refractory_left).any(), "awake")

    if pe.plan.constants.reset_delay:  # a refractory PE resets too
        if refractory_left is not None:
            state = Mux(awake, state, pe.recall(variable))
        state = _reset(pe, state, is_high(pe, pe.recall(pe.layer.output)))
        spikes = pe.wire(both(exceeds(state, _theta(pe)), awake), "spikes")
        pe.update(variable, state)
    else:
        spikes = pe.wire(both(exceeds(state, _theta(pe)), awake), "spikes")
        pe.update(variable, _reset(pe, state, spikes), awake)

    if refractory_left is not None:
        refractory = pe.constant("refractories", pe.plan.parameters[REFRACTORY], "Each PE's refractory period.")
        pe.update(refractory_left, Mux(awake, Mux(spikes, refractory, 0), pe.recall(refractory_left) - 1))
    return _level(pe, spikes)


def _reset(pe: Datapath, state: Value, spiked: Value) -> Value:
    reset = pe.constant("resets", pe.plan.parameters[RESET], "What a spike sets each state to, or takes from it.")
    if pe.plan.constants.subtract:
        reset = apply_overflow(signed(state - reset), pe.plan.variables["state"].leak.store.rounder)
    return pe.wire(choose(spiked, reset, state), "after_reset")


def _integrate(pe: Datapath, name: str, drive: Value) -> Value:
    """The next value of a variable that leaks, in a register."""
    variable = pe.layer.variables[name]
    how = pe.plan.variables[name].leak
    role = variable.name
    keeps, takes = pe.plan.parameters[how.gains : how.gains + 2]
    terms = [product(drive, pe.constant(f"{role}_takes", takes, "Each PE's gain on its drive."))]
    if keeps.any():
        terms.append(
            product(pe.recall(variable), pe.constant(f"{role}_keeps", keeps, f"Each PE's gain on its {role}."))
        )
    if how.port != NO_PORT:
        terms.append(times(pe.sum(list(pe.plan.ports)[how.port]), how.port_gain))
    row = list(pe.plan.variables).index(name)
    draw = STATE_DRAW if row == STATE else OUTPUT_DRAW + row
    return _stored(pe, pe.latch(sum_of(terms), f"{role}_exact"), how.store, draw, f"{role}_moved")


def _activate(pe: Datapath, value: Value) -> Value:
    how = pe.plan.constants.transfer
    scaled = plus(times(value, how.gain), how.offset)
    if how.tabled:
        return _look_up(pe, _stored(pe, pe.latch(scaled, "scaled"), how.store, OUTPUT_DRAW, "argument"))

    flat_ends = []
    if how.upper < WIDEST:
        flat_ends.append((pe.keep(exceeds(how.upper, value), "under_top"), how.top))
    if how.lower > -WIDEST:
        flat_ends.append((pe.keep(exceeds(value, how.lower), "over_bottom"), how.bottom))
    output = _stored(pe, pe.latch(scaled, "scaled"), how.store, OUTPUT_DRAW, "sloped")
    for is_inside, level in flat_ends:
        output = Mux(is_inside(), output, rounding.apply_overflow(level, how.store.rounder))
    return output


def _look_up(pe: Datapath, argument: Value) -> Value:
    """`neurosim.fixed.tables.read_entry`. The low bits of an argument may lie between two entries."""
    how = pe.plan.constants.transfer
    table = pe.plan.table
    least = how.store.rounder.low
    place = pe.wire(plus(argument, -least), "place")
    if not how.between:
        entry = pe.look_up("table", table, place, f"The activation of each argument, from {least} up.")
        pe.step()
        return entry
    segment = place[how.between :]
    note = f"The activation of every {2**how.between}th argument, from {least} up."
    start = pe.look_up("starts", table[:-1], segment, note)
    rise = pe.look_up("rises", np.diff(table), segment, "What the activation gains from each of those to the next.")
    part = pe.latch(place[: how.between], "part")
    start = pe.register(start, "start")
    gained = pe.latch(product(rise, part), "gained")
    return start + plus(gained, 1 << how.between - 1).shift_right(how.between)


def _stochastic(pe: Datapath, net: Value) -> Value:
    chance = _chance_of_high(pe, signed(_drive(pe, net)))
    pe.update(pe.layer.variables["state"], chance)
    constants = pe.plan.constants
    draw = _own_draw(pe) if constants.has_generator else pe.draw16(NOISE, constants.replica)
    if constants.extra_draw_bits:  # the engines make these bits only on a tie, which is when they matter
        draw = Cat(pe.draw16(NOISE_TAIL, constants.replica), draw)
    return _level(pe, wins_draw(chance, draw))


def _own_draw(pe: Datapath) -> Value:
    """The draw of the PE's own generator, whose register is 0 until its first strike."""
    variable = pe.layer.variables["generator"]
    first = lfsr_start(pe.draw32(GENERATOR_SEED, pe.plan.constants.replica, tick=Const(0, len(pe.machine.tick))))
    stored_register = pe.recall(variable)
    register = pe.wire(Mux(stored_register.any(), stored_register, first), "lfsr")
    pe.update(variable, Cat(lfsr_draw(register), lfsr_feedback(register)))
    return lfsr_draw(register)


def _chance_of_high(pe: Datapath, drive: Value) -> Value:
    table = pe.plan.table
    cap, dropped, gain = _schedule_row(pe)
    negative = pe.keep(drive[-1], "negative")
    size = pe.latch(abs(drive), "size")
    capped = pe.latch(at_most(size, cap) >> dropped, "capped")
    halves = pe.latch(product(capped, gain).shift_right(GAIN_FRACTION - 1), "halves")
    address = pe.latch(at_most((halves + 1)[1:], Const(len(table) - 1)), "exponent")
    upper = pe.look_up("table", table, address, "The upper half of the logistic function.")
    pe.step()
    bits = DRAW_BITS + pe.plan.constants.extra_draw_bits
    return pe.latch(Mux(negative(), 2**bits - upper, upper)[: bits + 1], "chance")


def _schedule_row(pe: Datapath) -> list[Value]:
    """This tick's row of the temperature schedule."""
    machine = pe.machine
    schedule = pe.plan.schedule
    row: Value = Const(0)
    if len(schedule) > 1:
        row = machine.per_tick(pe.m, range(len(schedule)), 0, f"{pe.name}_row")
        is_due = machine.divides_tick(pe.plan.constants.hold) & ~machine.is_tick_0
        with pe.m.If(machine.advance & is_due & (row != len(schedule) - 1)):
            pe.m.d.sync += row.eq(row + 1)
    notes = {"caps": "the drive past which nothing changes", "drops": "the bits to drop", "gains": "the gain"}
    return [
        pe.look_up(role, column, row, f"For each temperature, {note}.")
        for column, (role, note) in zip(schedule.T, notes.items(), strict=True)
    ]


_NEURONS = {
    firing.THRESHOLD: _threshold,
    firing.ACTIVATED: _activated,
    firing.LEAKY: _leaky,
    firing.SPIKING: _spiking,
    firing.STOCHASTIC: _stochastic,
}
