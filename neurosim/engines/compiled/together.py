"""Firing many PEs side by side, with the steps of `fire`. None of them learns or is stuck."""

from typing import Any

from neurosim.arrays import Array
from neurosim.engines.compiled.layout import Extras, Memory
from neurosim.fixed.bits import in_registers
from neurosim.fixed.lanes import LANES, any_lane, first_lanes, load, store, total, zeros
from neurosim.jit import scalar
from neurosim.lowering import firing
from neurosim.lowering.firing import Cell, chance_of_high, count_losses, gamble, look_up, respond, schedule_row
from neurosim.lowering.store import Dice, is_stochastic

_NO_DICE = (0, 0, 0, 0)


def can_fire_together(cell: Cell) -> bool:
    if cell.narrowing.step or cell.kind in (firing.THRESHOLD, firing.ARBITER):
        return False
    return not (is_stochastic(cell.leak.store) or is_stochastic(cell.transfer.store))


@scalar
def respond_together(
    part: Any, memory: Memory, extras: Extras, table: Array, pes: Array, results: Array, in_line: bool
) -> bool:
    """PEs that are not `in_line` are first copied side by side."""
    cell, first, scratch = part.cell, pes[0], extras.scratch
    sums, theta, states, rests = memory.sums[first:], extras.theta[first:], extras.states[first:], extras.rests[first:]
    if not in_line:
        sums, theta, states, rests = scratch[0], scratch[1], scratch[2], scratch[3]
        for item in range(len(pes)):
            pe = pes[item]
            sums[item], theta[item] = memory.sums[pe], extras.theta[pe]
            states[item], rests[item] = extras.states[pe], extras.rests[pe]
    overflows = lost = clipped = changed_bits = zeros(sums)
    for item in range(0, len(pes), LANES):
        wanted, state, rest = first_lanes(len(pes) - item), zeros(sums), zeros(sums)
        if cell.kind != firing.ACTIVATED:
            state, rest = load(states, item), load(rests, item)
        after, losses = respond(cell, load(sums, item), load(theta, item), state, rest, _NO_DICE)
        store(results, item, after[0])
        clipped += losses[2] & wanted
        if cell.kind != firing.ACTIVATED:
            state_bits, rest_bits = (after[1] ^ state) * wanted, (after[2] ^ rest) * wanted
            store(states, item, state ^ state_bits)
            store(rests, item, rest ^ rest_bits)
            changed_bits = changed_bits | state_bits | rest_bits
            overflows, lost = overflows + (losses[0] & wanted), lost + (losses[1] & wanted)
    transfer = in_registers(cell.transfer)
    for item in range(len(pes)):
        results[item] = look_up(transfer, table, results[item])
    if any_lane(overflows | lost | clipped):
        count_losses(cell, (total(overflows), total(lost), total(clipped)), extras.tally)
    changed: bool = any_lane(changed_bits)
    for item in range(len(pes) if changed and not in_line else 0):
        extras.states[pes[item]], extras.rests[pes[item]] = states[item], rests[item]
    return changed


@scalar
def gamble_together(
    part: Any, memory: Memory, extras: Extras, tables: tuple[Array, Array], pes: Array, results: Array, dice: Dice
) -> bool:
    cell, (table, schedule), (key, _, tick, forced) = in_registers(part.cell), tables, dice
    row, changed_bits = schedule[schedule_row(cell, schedule, tick)], 0
    coldness = row[0], row[1], row[2]
    for item in range(len(pes)):
        pe = pes[item]
        results[item] = chance = chance_of_high(memory.sums[pe] - extras.theta[pe], coldness, table)
        changed_bits |= chance ^ extras.states[pe]
        extras.states[pe] = chance
    for item in range(len(pes)):
        results[item] = gamble(cell, results[item], (key, pes[item] + 0, tick, forced))
    return changed_bits != 0
