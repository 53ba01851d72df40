"""Firing every PE that is more than a plain threshold."""

from typing import Any

from neurosim.arrays import Array
from neurosim.engines.compiled.layout import Extras, Learners, Memory
from neurosim.engines.compiled.learners import learn, pull
from neurosim.engines.compiled.together import gamble_together, respond_together
from neurosim.fixed.bits import in_registers
from neurosim.jit import kernel, scalar
from neurosim.lowering.firing import ARBITER, STOCHASTIC, fire, winner
from neurosim.lowering.store import Dice

_FEWEST_TOGETHER = 4


@kernel
def fire_general(
    group: Any, memory: Memory, extras: Extras, learners: Learners | None, count: int, tick: int, forced: int
) -> bool:
    """Fire the first `count` PEs of `memory.items`, which are of `group`, leaving their outputs in `memory.results`.

    Returns whether a state or a weight changed. PEs that learn go a stride at a time: all of a stride fire, and then
    all learn, since one PE may have too few synapses to fill a vector.
    """
    status, number, item, changed = memory.status[0], group.parts.start, 0, False
    while item < count:
        part, first = extras.parts[number], memory.items[item] + 0
        learns, dice = part.rules.start < part.rules.stop, (status.key, first, tick, forced)
        last = stop = min(part.first + part.size - group.first, count)
        if learns:
            stop = min(item + (part.stride if group.in_line and not status.some_stuck else 1), last)
        pes, results, item, number = memory.items[item:stop], memory.results[item:stop], stop, number + (stop == last)
        if learns and memory.stuck[first]:
            continue
        nets, old_states = memory.sums[first:], extras.scratch[1]
        if learns or not group.in_line:
            nets = extras.scratch[0, : len(pes)]
            for index in range(len(pes)):
                nets[index] = memory.sums[pes[index]]
        if learners is not None:
            for rule in range(part.rules.start, part.rules.stop):
                pull(learners, memory.sums, learners.rules[rule], first - part.first, nets)
                for index in range(len(pes) * learners.rules[rule].learning.lagged):
                    old_states[index] = extras.states[pes[index]]
        changed |= _fire(part, memory, extras, pes, nets, results, group.in_line, dice)
        if learners is not None:
            for rule in range(part.rules.start, part.rules.stop):
                lagged = learners.rules[rule].learning.lagged
                shown = (memory.outputs[first:], old_states) if lagged else (results, extras.states[first:])
                changed |= learn(learners, memory.sums, extras.tally, part, learners.rules[rule], len(pes), shown, dice)
    return changed


@scalar
def _fire(
    part: Any, memory: Memory, extras: Extras, pes: Array, nets: Array, results: Array, in_line: bool, dice: Dice
) -> bool:
    table = extras.tables[part.table.start : part.table.stop]
    tables = table, extras.schedules[part.schedule.start : part.schedule.stop]
    if part.cell.kind == ARBITER:
        results[0] = winner(memory.sums[part.scores.start : part.scores.stop])
        return False
    if part.together and len(pes) >= _FEWEST_TOGETHER:
        if part.cell.kind == STOCHASTIC:
            return gamble_together(part, memory, extras, tables, pes, nets, results, dice)
        return respond_together(part, memory, extras, table, pes, nets, results, in_line, dice)
    cell, (key, _, tick, forced), changed = in_registers(part.cell), dice, False
    for item in range(len(pes)):
        pe = pes[item]
        if not memory.stuck[pe]:
            before, own = (memory.outputs[pe], extras.states[pe], extras.rests[pe]), (key, pe + 0, tick, forced)
            after = fire(cell, tables, nets[item], extras.theta[pe], extras.grip[pe], before, own, extras.tally)
            results[item], extras.states[pe], extras.rests[pe] = after
            changed |= (after[1] != before[1]) | (after[2] != before[2])
    return changed
