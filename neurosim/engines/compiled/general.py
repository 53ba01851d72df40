"""Firing and learning for every PE that is more than a plain threshold."""

from typing import Any

from neurosim.arrays import Array
from neurosim.engines.compiled.layout import ABSENT, Extras, Memory, Wiring
from neurosim.jit import kernel, scalar
from neurosim.lowering.firing import ARBITER, fire, winner
from neurosim.lowering.learning import learn, surroundings
from neurosim.lowering.store import SEEDED, Dice


@kernel
def fire_general(
    wiring: Wiring, memory: Memory, extras: Extras, number: int, count: int, tick: int, forced: int
) -> bool:
    """Fire the first `count` PEs of `memory.items`, of group `number`, leaving their outputs in `memory.results`.

    Returns whether a state or a weight changed.
    """
    group, changed = wiring.groups[number], False
    if group.cell.kind == ARBITER:
        memory.results[0] = winner(memory.sums[group.scores.start : group.scores.stop])
        return False
    table = extras.tables[group.table.start : group.table.stop]
    tables = table, extras.schedules[group.schedule.start : group.schedule.stop]
    for item in range(count):
        pe = memory.items[item]
        if memory.stuck[pe]:
            continue
        dice, net = (memory.status[0].key, pe + 0, tick, forced), memory.sums[pe]
        for rule in range(group.rules.start, group.rules.stop):
            net += _pull(extras, memory.sums, extras.rules[rule], pe - group.first)
        before = memory.outputs[pe], extras.states[pe], extras.rests[pe]
        after = fire(group.cell, tables, net, wiring.theta[pe], wiring.grip[pe], before, dice, extras.tally)
        memory.results[item], extras.states[pe], extras.rests[pe] = after
        changed |= (after[1] != before[1]) | (after[2] != before[2])
        for rule in range(group.rules.start, group.rules.stop):
            changed |= _learn(extras, memory.sums, group, extras.rules[rule], before, after, dice)
    return changed


@scalar
def _pull(extras: Extras, sums: Array, rule: Any, index: int) -> int:
    start, stop = extras.fans[rule.fans + index], extras.fans[rule.fans + index + 1]
    weights, taps, total = extras.weights[start:stop], extras.taps[start:stop], 0
    for synapse in range(len(weights)):
        total += weights[synapse] * sums[taps[synapse]]
    scaled: int = total * rule.scale
    return scaled


@scalar
def _learn(extras: Extras, sums: Array, group: Any, rule: Any, before: Any, after: Any, dice: Dice) -> bool:
    _, pe, tick, forced = dice
    index, learning, changed = pe - group.first, rule.learning, False
    start, stop = extras.fans[rule.fans + index], extras.fans[rule.fans + index + 1]
    taps, traces, inputs = extras.taps[start:stop], extras.traces[start:stop], extras.inputs[: stop - start]
    for synapse in range(len(taps)):
        inputs[synapse] = sums[taps[synapse]]
    if learning.lagged:
        for synapse in range(len(taps)):
            changed |= inputs[synapse] != traces[synapse]
            inputs[synapse], traces[synapse] = traces[synapse], inputs[synapse]
    if forced == SEEDED and tick % learning.every:
        return changed
    output, state, _ = before if learning.lagged else after
    lesson = 0 if group.lessons == ABSENT else sums[group.lessons + index]
    shared = surroundings(learning, group.cell, index, output, state, lesson)
    program, weights = extras.programs[rule.program.start : rule.program.stop], extras.weights[start:stop]
    return learn(learning, program, weights, inputs, shared, dice, start, extras.tally) | changed
