"""Firing many PEs that do not learn, with the steps of `fire` in separate loops so that the long ones vectorise."""

from typing import Any

from neurosim.arrays import Array
from neurosim.engines.compiled.layout import Extras, Memory
from neurosim.fixed.bits import in_registers
from neurosim.jit import scalar
from neurosim.lowering import firing
from neurosim.lowering.clocks import SYNCHRONOUS
from neurosim.lowering.firing import chance_of_high, count_losses, gamble, look_up, respond, schedule_row
from neurosim.lowering.plan import PopulationPlan
from neurosim.lowering.store import is_stochastic

_NO_DICE = (0, 0, 0, 0)


def can_fire_together(group: PopulationPlan) -> bool:
    cell = group.cell
    if cell.narrowing.step or cell.kind in (firing.THRESHOLD, firing.ARBITER):
        return False
    rolls = is_stochastic(cell.leak.store) or is_stochastic(cell.transfer.store)
    return cell.kind == firing.STOCHASTIC or (group.timing.kind == SYNCHRONOUS and not rolls)


@scalar
def respond_together(group: Any, memory: Memory, extras: Extras, table: Array) -> bool:
    """Fire all of a group, in order. None is stuck."""
    cell, first, results = in_registers(group.cell), group.first, memory.results[: group.size]
    sums, theta, states, rests = memory.sums[first:], extras.theta[first:], extras.states[first:], extras.rests[first:]
    overflows = lost = clipped = changed_bits = 0
    for index in range(len(results)):
        after, losses = respond(cell, sums[index], theta[index], states[index], rests[index], _NO_DICE)
        changed_bits |= (after[1] ^ states[index]) | (after[2] ^ rests[index])
        results[index], states[index], rests[index] = after
        overflows, lost, clipped = overflows + losses[0], lost + losses[1], clipped + losses[2]
    count_losses(cell, (overflows, lost, clipped), extras.tally)
    for index in range(len(results)):
        results[index] = look_up(cell.transfer, table, results[index])
    return changed_bits != 0


@scalar
def gamble_together(
    group: Any, memory: Memory, extras: Extras, tables: tuple[Array, Array], count: int, tick: int, forced: int
) -> bool:
    """Fire the first `count` of `memory.items`, which are stochastic."""
    cell, (table, schedule), key = in_registers(group.cell), tables, memory.status[0].key
    row, changed_bits = schedule[schedule_row(cell, schedule, tick)], 0
    coldness = row[0], row[1], row[2]
    for item in range(count):
        pe = memory.items[item]
        memory.results[item] = chance = chance_of_high(memory.sums[pe] - extras.theta[pe], coldness, table)
        if not memory.stuck[pe]:
            changed_bits |= chance ^ extras.states[pe]
            extras.states[pe] = chance
    for item in range(count):
        memory.results[item] = gamble(cell, memory.results[item], (key, memory.items[item] + 0, tick, forced))
    return changed_bits != 0
