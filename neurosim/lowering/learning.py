"""How a PE changes its weights, on stored integers. Both engines call these steps."""

from typing import Any, NamedTuple

from neurosim.fixed.bits import in_registers
from neurosim.fixed.draws import WEIGHT_ROUNDING
from neurosim.fixed.rounding import confine, round_off
from neurosim.jit import scalar
from neurosim.lowering.firing import CERTAIN, STOCHASTIC, Cell
from neurosim.lowering.store import Dice, Store, divided, is_stochastic, roll

# A rule's program is a table with two kinds of row. Row 0 is the root of a tree.
#   node: the range of its terms' rows, then the rows to go to if their sum is positive and if it is not
#   term: a coefficient, a count of factors, then each factor's place in `Signals`
LEAF = -1  # a node with nowhere to go: its sum is Δw


class Learning(NamedTuple):
    """The constants of one connection's rule. The new weight is `store(whole * w + Δw)`."""

    whole: int
    store: Store
    least: int  # the rule's own clipping, which is no overflow
    greatest: int
    every: int
    lagged: int
    columns: int  # of the grid that distances are measured on
    bilinear: int  # 1 if Δw is a + b·x + c·w + d·x·w, with a to d the same for all of a PE's synapses


@scalar
def surroundings(
    rule: Learning, cell: Cell, index: int, output: int, state: int, lesson: int
) -> tuple[int, int, int, int, int]:
    """The signals that all of a PE's synapses share: o, y, high, p and distance."""
    high = 1 if output == cell.high else 0
    distance = 0
    if rule.columns:
        rows = lesson // rule.columns - index // rule.columns
        columns = lesson % rule.columns - index % rule.columns
        distance = max(abs(rows), abs(columns))
    return output, lesson, high, state if cell.kind == STOCHASTIC else high * CERTAIN, distance


@scalar
def increment(program: Any, x: int, w: int, shared: tuple[int, int, int, int, int]) -> int:
    signals = (x, w, shared[0], shared[1], shared[2], shared[3], shared[4])
    node = program[0]
    while True:
        total = 0
        for row in range(node[0], node[1]):
            term = program[row]
            product = term[0]
            for factor in range(term[1]):
                product *= signals[term[2 + factor]]
            total += product
        if node[2] == LEAF:
            return total
        node = program[node[2] if total > 0 else node[3]]


@scalar
def find_steps(rule: Learning, program: Any, weights: Any, inputs: Any, shared: Any, steps: Any) -> bool:
    """Leave Δw for each of one PE's `weights` in `steps`, ready for the rounder; or say that all would be 0."""
    store = in_registers(rule.store)
    if not rule.bilinear:
        for synapse in range(len(weights)):
            steps[synapse] = divided(increment(program, inputs[synapse], weights[synapse], shared), store)
        return True
    base = increment(program, 0, 0, shared)
    by_input, by_weight = increment(program, 1, 0, shared) - base, increment(program, 0, 1, shared) - base
    by_both = increment(program, 1, 1, shared) - base - by_input - by_weight
    if not (base or by_input or by_weight or by_both):
        return False
    for synapse in range(len(weights)):
        x = inputs[synapse]
        steps[synapse] = divided(base + by_input * x + (by_weight + by_both * x) * weights[synapse], store)
    return True


@scalar
def take_steps(rule: Learning, weights: Any, steps: Any, dice: Dice, first: int, draws: Any, tally: Any) -> bool:
    """Store `round(w + Δw)` in each of `weights`, and say whether any changed.

    `first` numbers the first among all the learning synapses of the network. `draws` is scratch, of 16-bit values.
    """
    if is_stochastic(rule.store):  # any other rounding ignores its draw
        for synapse in range(len(weights)):
            draws[synapse] = roll(dice, WEIGHT_ROUNDING, first + synapse)
    how, least, greatest = in_registers(rule.store.rounder), rule.least, rule.greatest
    overflows = lost = changed_bits = 0
    for synapse in range(len(weights)):
        weight, step = weights[synapse], steps[synapse]
        moved = round_off((weight << how.shift) + step, how, draws[synapse])
        clipped = min(max(moved, least), greatest)
        weights[synapse] = stored = confine(clipped, how)
        overflows += stored != clipped
        lost += (moved == weight) & (step != 0)
        changed_bits |= stored ^ weight
    tally[rule.store.counter] += overflows
    tally[rule.store.counter + 1] += lost
    return changed_bits != 0
