"""Firing and learning for every PE that is more than a plain threshold."""

from typing import Any

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.compiled.layout import ABSENT, Extras, Learners, Memory
from neurosim.engines.compiled.together import gamble_together, respond_together
from neurosim.fixed.bits import in_registers
from neurosim.jit import kernel, scalar
from neurosim.lowering.firing import ARBITER, STOCHASTIC, fire, winner
from neurosim.lowering.learning import find_steps, surroundings, take_steps
from neurosim.lowering.store import SEEDED, Dice


@kernel
def fire_general(
    group: Any, memory: Memory, extras: Extras, learners: Learners | None, count: int, tick: int, forced: int
) -> bool:
    """Fire the first `count` PEs of `memory.items`, which are of `group`, leaving their outputs in `memory.results`.

    Returns whether a state or a weight changed.
    """
    cell, key, changed = in_registers(group.cell), memory.status[0].key, False
    if cell.kind == ARBITER:
        memory.results[0] = winner(memory.sums[group.scores.start : group.scores.stop])
        return False
    table = extras.tables[group.table.start : group.table.stop]
    tables = table, extras.schedules[group.schedule.start : group.schedule.stop]
    if group.together and cell.kind == STOCHASTIC:
        return gamble_together(group, memory, extras, tables, count, tick, forced)
    if group.together and not _any(memory.stuck[group.first : group.first + group.size]):
        return respond_together(group, memory, extras, table)
    for item in range(count):
        pe = memory.items[item]
        if memory.stuck[pe]:
            continue
        dice, net = (key, pe + 0, tick, forced), memory.sums[pe]
        if learners is not None:
            for rule in range(group.rules.start, group.rules.stop):
                net += _pull(learners, memory.sums, learners.rules[rule], pe - group.first)
        before = memory.outputs[pe], extras.states[pe], extras.rests[pe]
        after = fire(cell, tables, net, extras.theta[pe], extras.grip[pe], before, dice, extras.tally)
        memory.results[item], extras.states[pe], extras.rests[pe] = after
        changed |= (after[1] != before[1]) | (after[2] != before[2])
        if learners is not None:
            for rule in range(group.rules.start, group.rules.stop):
                changed |= _learn(learners, memory.sums, extras.tally, group, learners.rules[rule], before, after, dice)
    return changed


@scalar
def _any(flags: Array) -> bool:
    found = False
    for index in range(len(flags)):
        found |= flags[index]
    return found


@scalar
def _latched(sums: Array, taps: Array, scratch: int) -> int:
    """Where in `sums` the inputs at `taps` lie side by side: gathered in `scratch`, unless they already do."""
    if len(taps) and np.int64(taps[-1] - taps[0]) == len(taps) - 1:  # taps rise
        return int(np.int64(taps[0]))
    inputs = sums[scratch:]
    for synapse in range(len(taps)):
        inputs[synapse] = sums[taps[synapse]]
    return scratch


@scalar
def _pull(learners: Learners, sums: Array, rule: Any, index: int) -> int:
    start, stop = learners.fans[rule.fans + index], learners.fans[rule.fans + index + 1]
    weights, total = learners.weights[start:stop], 0
    inputs = sums[_latched(sums, learners.taps[start:stop], rule.scratch) :]
    for synapse in range(len(weights)):
        total += weights[synapse] * inputs[synapse]
    scaled: int = total * rule.scale
    return scaled


@scalar
def _learn(
    learners: Learners, sums: Array, tally: Array, group: Any, rule: Any, before: Any, after: Any, dice: Dice
) -> bool:
    _, pe, tick, forced = dice
    index, learning, changed = pe - group.first, rule.learning, False
    start, stop = learners.fans[rule.fans + index], learners.fans[rule.fans + index + 1]
    inputs, scratch = sums[_latched(sums, learners.taps[start:stop], rule.scratch) :], sums[rule.scratch :]
    if learning.lagged:
        traces = learners.traces[start:stop]
        for synapse in range(len(traces)):
            changed |= inputs[synapse] != traces[synapse]
            scratch[synapse], traces[synapse] = traces[synapse], inputs[synapse]
        inputs = scratch
    if forced == SEEDED and tick % learning.every:
        return changed
    output, state, _ = before if learning.lagged else after
    lesson = 0 if group.lessons == ABSENT else sums[group.lessons + index]
    shared = surroundings(learning, group.cell, index, output, state, lesson)
    program, weights = learners.programs[rule.program.start : rule.program.stop], learners.weights[start:stop]
    if find_steps(learning, program, weights, inputs, shared, learners.steps, learners.scratch):
        changed |= take_steps(learning, weights, learners.steps, dice, start, learners.draws, tally)
    return changed
