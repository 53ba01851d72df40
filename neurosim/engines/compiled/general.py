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

    Returns whether a state or a weight changed.
    """
    status, done, changed = memory.status[0], 0, False
    for number in range(group.parts.start, group.parts.stop):
        part, dice = extras.parts[number], (status.key, 0, tick, forced)
        span = slice(done, min(part.first + part.size - group.first, count))
        pes, results, done = memory.items[span], memory.results[span], span.stop
        some_stuck = status.some_stuck and _any_of(memory.stuck, pes)
        table = extras.tables[part.table.start : part.table.stop]
        tables = table, extras.schedules[part.schedule.start : part.schedule.stop]
        if part.cell.kind == ARBITER:
            results[0] = winner(memory.sums[part.scores.start : part.scores.stop])
        elif some_stuck or not part.together or len(pes) < _FEWEST_TOGETHER:
            stride = part.stride if group.in_line and not some_stuck else 1
            changed |= _fire_each(part, memory, extras, learners, tables, pes, results, stride, dice)
        elif part.cell.kind == STOCHASTIC:
            changed |= gamble_together(part, memory, extras, tables, pes, results, dice)
        else:
            changed |= respond_together(part, memory, extras, table, pes, results, group.in_line)
    return changed


@scalar
def _any_of(flags: Array, pes: Array) -> bool:
    found = False
    for item in range(len(pes)):
        found |= flags[pes[item]]
    return found


@scalar
def _fire_each(
    part: Any,
    memory: Memory,
    extras: Extras,
    learners: Learners | None,
    tables: tuple[Array, Array],
    pes: Array,
    results: Array,
    stride: int,
    dice: Dice,
) -> bool:
    """So many neighbours as `stride` fire and then learn, for one PE may have too few synapses to fill a vector."""
    cell, (key, _, tick, forced), item, changed = in_registers(part.cell), dice, 0, False
    while item < len(pes):
        first, fired, item = pes[item] + 0, results[item : item + stride], item + stride
        if memory.stuck[first]:
            continue
        nets, old_states = extras.scratch[0, : len(fired)], extras.scratch[1]
        for index in range(len(fired)):
            nets[index] = memory.sums[first + index]
        if learners is not None:
            for rule in range(part.rules.start, part.rules.stop):
                pull(learners, memory.sums, learners.rules[rule], first - part.first, nets)
        for index in range(len(fired)):
            pe = first + index
            before, own = (memory.outputs[pe], extras.states[pe], extras.rests[pe]), (key, pe, tick, forced)
            after = fire(cell, tables, nets[index], extras.theta[pe], extras.grip[pe], before, own, extras.tally)
            fired[index], extras.states[pe], extras.rests[pe] = after
            old_states[index] = before[1]
            changed |= (after[1] != before[1]) | (after[2] != before[2])
        if learners is not None:
            for rule in range(part.rules.start, part.rules.stop):
                lagged = learners.rules[rule].learning.lagged
                shown = (memory.outputs[first:], old_states) if lagged else (fired, extras.states[first:])
                own = key, first, tick, forced
                changed |= learn(
                    learners, memory.sums, extras.tally, part, learners.rules[rule], len(fired), shown, own
                )
    return changed
