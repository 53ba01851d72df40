"""How a PE changes its weights, on stored integers. Both engines call these steps."""

from typing import Any, NamedTuple

from neurosim.fixed.draws import WEIGHT_ROUNDING
from neurosim.jit import scalar
from neurosim.lowering.firing import CERTAIN, STOCHASTIC, Cell
from neurosim.lowering.store import Dice, Store, confined, rounded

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
        rows, columns = (
            lesson // rule.columns - index // rule.columns,
            lesson % rule.columns - index % rule.columns,
        )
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
def updated(rule: Learning, weight: int, change: int, dice: Dice, synapse: int, tally: Any) -> int:
    """`round(w + Δw)`. `synapse` numbers it among all the learning synapses of the network."""
    moved = rounded(rule.whole * weight + change, rule.store, dice, WEIGHT_ROUNDING, synapse)
    if moved == weight and change != 0:
        tally[rule.store.counter + 1] += 1
    return confined(min(max(moved, rule.least), rule.greatest), rule.store, tally)


@scalar
def learn(
    rule: Learning, program: Any, weights: Any, inputs: Any, shared: Any, dice: Dice, first: int, tally: Any
) -> bool:
    """Update one PE's `weights` on one connection, and say whether any changed."""
    base = by_input = by_weight = by_both = 0
    if rule.bilinear:
        base = increment(program, 0, 0, shared)
        by_input = increment(program, 1, 0, shared) - base
        by_weight = increment(program, 0, 1, shared) - base
        by_both = increment(program, 1, 1, shared) - base - by_input - by_weight
        if not (base or by_input or by_weight or by_both):
            return False
    changed = False
    for synapse in range(len(weights)):
        x, w = inputs[synapse], weights[synapse]
        if rule.bilinear:
            change = base + by_input * x + (by_weight + by_both * x) * w
        else:
            change = increment(program, x, w, shared)
        weights[synapse] = updated(rule, w, change, dice, first + synapse, tally)
        changed |= weights[synapse] != w
    return changed
