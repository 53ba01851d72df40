"""Firing many PEs that do not learn, with the steps of `fire` in separate loops so that the long ones vectorise.

None of them is stuck.
"""

from typing import Any

from neurosim.arrays import Array
from neurosim.engines.compiled.layout import Extras, Memory
from neurosim.fixed.bits import in_registers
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
    cell, first, scratch = in_registers(part.cell), pes[0], extras.scratch
    sums, theta, states, rests = memory.sums[first:], extras.theta[first:], extras.states[first:], extras.rests[first:]
    if not in_line:
        sums, theta, states, rests = scratch[0], scratch[1], scratch[2], scratch[3]
        for item in range(len(pes)):
            pe = pes[item]
            sums[item], theta[item] = memory.sums[pe], extras.theta[pe]
            states[item], rests[item] = extras.states[pe], extras.rests[pe]
    overflows = lost = clipped = changed_bits = 0
    if cell.kind == firing.ACTIVATED:  # it has no memory to read or write
        for item in range(len(results)):
            after, losses = respond(cell, sums[item], theta[item], 0, 0, _NO_DICE)
            results[item], clipped = after[0], clipped + losses[2]
    else:
        for item in range(len(results)):
            after, losses = respond(cell, sums[item], theta[item], states[item], rests[item], _NO_DICE)
            changed_bits |= (after[1] ^ states[item]) | (after[2] ^ rests[item])
            results[item], states[item], rests[item] = after
            overflows, lost, clipped = overflows + losses[0], lost + losses[1], clipped + losses[2]
    count_losses(cell, (overflows, lost, clipped), extras.tally)
    for item in range(len(results)):
        results[item] = look_up(cell.transfer, table, results[item])
    for item in range(len(pes) if changed_bits and not in_line else 0):
        extras.states[pes[item]], extras.rests[pes[item]] = states[item], rests[item]
    return changed_bits != 0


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
