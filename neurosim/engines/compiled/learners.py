"""Summing and changing the learning synapses of a few neighbouring PEs, which lie one after another.

A loop over one PE's synapses runs on to a whole number of vectors, so that its length can be foreseen. What it makes of
the next PE's synapses is ignored or overwritten.
"""

from typing import Any

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.compiled.layout import ABSENT, Learners
from neurosim.fixed.lanes import LANES
from neurosim.jit import scalar
from neurosim.lowering.learning import find_steps, roll_draws, surroundings, take_steps
from neurosim.lowering.store import SEEDED, Dice


@scalar
def pull(learners: Learners, sums: Array, rule: Any, index: int, nets: Array) -> None:
    """Add one rule's synapses to the `nets` of the PEs from `index` on, and leave their inputs at `rule.inputs`."""
    fans = learners.fans[rule.fans + index :]
    taps, rule.inputs = learners.taps[fans[0] : fans[len(nets)]], rule.scratch
    if len(nets) == 1 and len(taps) and np.int64(taps[-1] - taps[0]) == len(taps) - 1:  # one PE's taps rise
        rule.inputs = np.int64(taps[0])
    else:
        gathered = sums[rule.scratch :]
        for synapse in range(len(taps)):
            gathered[synapse] = sums[taps[synapse]]
    for pe in range(len(nets)):
        weights, inputs = _fan(learners, sums, rule, fans, pe)
        count, total = fans[pe + 1] - fans[pe], 0
        for synapse in range(len(weights)):
            total += weights[synapse] * inputs[synapse] * (synapse < count)
        nets[pe] += total * rule.scale


@scalar
def _fan(learners: Learners, sums: Array, rule: Any, fans: Array, pe: int) -> tuple[Array, Array]:
    start = fans[pe]
    stop = start + (fans[pe + 1] - start + LANES - 1 & -LANES)
    return learners.weights[start:stop], sums[rule.inputs + start - fans[0] :]


@scalar
def learn(
    learners: Learners, sums: Array, tally: Array, part: Any, rule: Any, count: int, shown: Any, dice: Dice
) -> bool:
    """Apply a rule to `count` PEs, from the one in `dice`. `shown` has the outputs and the states that it sees."""
    (key, first, tick, forced), (outputs, states), learning = dice, shown, rule.learning
    fans, program = learners.fans[rule.fans + first - part.first :], learners.programs[rule.program.start :]
    changed = learning.lagged != 0 and _lag(learners.traces[fans[0] : fans[count]], sums, rule)
    if forced == SEEDED and learning.every > 1 and tick % learning.every:
        return changed
    waiting = fans[0]  # the first synapse whose step has yet to be taken
    for pe in range(count):
        index, (weights, inputs) = first - part.first + pe, _fan(learners, sums, rule, fans, pe)
        lesson = 0 if part.lessons == ABSENT else sums[part.lessons + index]
        shared = surroundings(learning, part.cell, index, outputs[pe], states[pe], lesson)
        place = fans[pe] - waiting
        moves = find_steps(learning, program, weights, inputs, shared, learners.steps[place:], learners.scratch)
        if moves:
            draws = learners.draws[place : fans[pe + 1] - waiting]
            roll_draws(learning, (key, first + pe, tick, forced), fans[pe], draws)
        if not moves or pe == count - 1:
            stepping = learners.weights[waiting : fans[pe + moves]]
            if len(stepping):
                changed |= take_steps(learning, stepping, learners.steps, learners.draws, tally)
            waiting = fans[pe + 1]
    return changed


@scalar
def _lag(traces: Array, sums: Array, rule: Any) -> bool:
    """Swap the inputs for those of the previous firing, and say whether they differ."""
    inputs, previous, changed = sums[rule.inputs :], sums[rule.scratch :], False
    for synapse in range(len(traces)):
        changed |= inputs[synapse] != traces[synapse]
        previous[synapse], traces[synapse] = traces[synapse], inputs[synapse]
    rule.inputs = rule.scratch
    return changed
