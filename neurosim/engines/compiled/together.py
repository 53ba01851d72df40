"""Firing many PEs side by side, with the steps of `fire`."""

from typing import Any

from neurosim.arrays import Array
from neurosim.engines.compiled.layout import Extras, Memory
from neurosim.fixed.bits import in_registers
from neurosim.fixed.lanes import LANES, any_lane, first_lanes, load, store, total, wide, zeros
from neurosim.jit import scalar
from neurosim.lowering import firing
from neurosim.lowering.firing import Cell, chance_of_high, count_losses, gamble, look_up, respond, schedule_row
from neurosim.lowering.store import Dice


def can_fire_together(cell: Cell) -> bool:
    return cell.narrowing.step == 0 if cell.kind == firing.STOCHASTIC else cell.kind != firing.THRESHOLD


@scalar
def respond_together(
    part: Any,
    memory: Memory,
    extras: Extras,
    table: Array,
    pes: Array,
    nets: Array,
    results: Array,
    in_line: bool,
    dice: Dice,
) -> bool:
    """PEs that are not `in_line` are first copied side by side."""
    cell, (_, first, tick, forced), scratch = part.cell, dice, extras.scratch
    theta, states, rests, stuck = (
        extras.theta[first:],
        extras.states[first:],
        extras.rests[first:],
        memory.stuck[first:],
    )
    if not in_line:
        theta, states, rests, stuck = scratch[1], scratch[2], scratch[3], extras.stuck
        for item in range(len(pes)):
            pe = pes[item]
            theta[item], stuck[item] = extras.theta[pe], memory.stuck[pe]
            states[item], rests[item] = extras.states[pe], extras.rests[pe]
    narrowed = overflows = lost = clipped = changed_bits = zeros(nets)
    for item in range(0, len(pes), LANES):
        wanted, state, rest = first_lanes(len(pes) - item) > wide(load(stuck, item)), zeros(nets), zeros(nets)
        if cell.kind != firing.ACTIVATED:
            state, rest = load(states, item), load(rests, item)
        # A key from outside the loop would be made ready even for a population that never draws.
        own = memory.status[0].key, wide(load(pes, item)), tick, forced
        after, losses = respond(cell, load(nets, item), load(theta, item), state, rest, own)
        store(results, item, after[0])
        narrowed, clipped = narrowed + (losses[0] & wanted), clipped + (losses[3] & wanted)
        if cell.kind != firing.ACTIVATED:
            state_bits, rest_bits = (after[1] ^ state) * wanted, (after[2] ^ rest) * wanted
            store(states, item, state ^ state_bits)
            store(rests, item, rest ^ rest_bits)
            changed_bits = changed_bits | state_bits | rest_bits
            overflows, lost = overflows + (losses[1] & wanted), lost + (losses[2] & wanted)
    transfer = in_registers(cell.transfer)
    for item in range(len(pes)):
        results[item] = look_up(transfer, table, results[item])
    if any_lane(narrowed | overflows | lost | clipped):
        count_losses(cell, (total(narrowed), total(overflows), total(lost), total(clipped)), extras.tally)
    changed: bool = any_lane(changed_bits)
    for item in range(len(pes) if changed and not in_line else 0):
        extras.states[pes[item]], extras.rests[pes[item]] = states[item], rests[item]
    return changed


@scalar
def gamble_together(
    part: Any,
    memory: Memory,
    extras: Extras,
    tables: tuple[Array, Array],
    pes: Array,
    nets: Array,
    results: Array,
    dice: Dice,
) -> bool:
    cell, (table, schedule), (key, _, tick, forced) = in_registers(part.cell), tables, dice
    row, changed_bits = schedule[schedule_row(cell, schedule, tick)], 0
    coldness = row[0], row[1], row[2]
    for item in range(len(pes)):
        pe = pes[item]
        results[item] = chance = chance_of_high(nets[item] - extras.theta[pe], coldness, table)
        if not memory.stuck[pe]:
            changed_bits |= chance ^ extras.states[pe]
            extras.states[pe] = chance
    for item in range(len(pes)):
        results[item] = gamble(cell, results[item], (key, pes[item] + 0, tick, forced))
    return changed_bits != 0
