"""What one threshold PE can compute, with how small weights, and how many such functions there are."""

import math
from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, linprog, milp

from neurosim.arrays import Array, numbers, whole_number
from neurosim.errors import CheckError, InputError, LimitError
from neurosim.fixed.exact import common_denominator, in_units
from neurosim.limits import Limit
from neurosim.models.labels import checked_labels

COUNTED_INPUTS = Limit(6, "inputs in a count of threshold functions", "use fewer")
_LEAST_MARGIN = 1e-9  # as a part of each feature's range
_FINEST_GRID = 10**5  # steps across a feature's range that the integer solver still tells apart
SOLVER_SECONDS = 60  # the integer solver may take for ever, and does not hear Ctrl-C
_TIMED_OUT = 1


class Gate(NamedTuple):
    """A threshold PE that is high when `x @ weights > theta`."""

    weights: Array
    theta: float


def truth_table(inputs: int) -> Array:
    """Every row of that many bits, counting upward with the first input as the highest bit."""
    return np.arange(1 << inputs)[:, None] >> np.arange(inputs)[::-1] & 1


def separable(X: Any, y: Any = None) -> bool:
    """Whether a hyperplane parts the two classes in `y`. Without `y`, `X` is a truth table's last column."""
    points, signs = _two_classes(X, y)
    ranges = np.ptp(points, axis=0)
    sides = _sides((points - points.min(axis=0)) / np.where(ranges, ranges, 1), signs)
    features = points.shape[1]
    # Over weights from -1 to 1 and any theta, make the least margin as large as possible.
    widest = linprog(
        [0] * (features + 1) + [-1],
        np.column_stack([-sides, np.ones(len(sides))]),
        np.zeros(len(sides)),
        bounds=[(-1, 1)] * features + [(None, None), (0, 1)],
        options={f"{side}_feasibility_tolerance": _LEAST_MARGIN / 10 for side in ("primal", "dual")},
    )
    if not widest.success:
        raise CheckError(f"the linear program was not solved: {widest.message}")
    return bool((sides @ widest.x[:-1]).min() > _LEAST_MARGIN)


def smallest_weights(X: Any, y: Any = None) -> Gate:
    """The integer weights with the least largest magnitude, and then the least sum of magnitudes."""
    if not separable(X, y):
        raise InputError("no threshold PE computes this: the classes are not linearly separable")
    points, signs = _two_classes(X, y)
    denominator = common_denominator(points)
    if denominator is None or np.ptp(points, axis=0).max() * denominator > _FINEST_GRID:
        raise InputError(f"X needs over {_FINEST_GRID:,} steps to hold exactly; round it to the precision that matters")
    grid = in_units(points, Fraction(1, denominator)).astype(np.int64)
    weights = _least_integers(_sides(grid - grid.min(axis=0), signs))
    nets = grid @ weights
    theta = nets[signs < 0].max() if (signs < 0).any() else nets.min() - 1
    if (nets[signs > 0] <= theta).any():
        raise CheckError("the integer program's weights do not separate the classes; round X more coarsely")
    # Between whole numbers theta is exact; elsewhere it keeps half a step clear of float error.
    return Gate(weights, int(theta) if denominator == 1 else float((theta + 0.5) / denominator))


def count_threshold_functions(inputs: int, largest: int | None = None) -> int:
    """How many Boolean functions one PE computes, with integer weights up to `largest` and any threshold."""
    COUNTED_INPUTS.check(inputs := whole_number(inputs, "inputs", 1))
    most = math.inf if largest is None else whole_number(largest, "largest", 0)
    return sum(count for needed, count in _functions_by_weight(inputs).items() if needed <= most)


def largest_weight_needed(inputs: int) -> int:
    """The least bound on integer weights that lets one PE compute every threshold function."""
    COUNTED_INPUTS.check(inputs := whole_number(inputs, "inputs", 1))
    return max(_functions_by_weight(inputs))


def _two_classes(X: Any, y: Any) -> tuple[Array, Array]:
    """The points, and +1 or -1 for each. The greater label is the high one; a lone 0 or -1 is low."""
    if y is None:
        y = numbers([int(bit) if bit in "01" else bit for bit in X] if isinstance(X, str) else X, "the truth table")
        if y.ndim != 1 or len(y).bit_count() != 1 or len(y) < 2:
            raise InputError(f"the truth table has shape {y.shape}; give 2, 4, 8... outputs, or give X and y")
        X = truth_table(len(y).bit_length() - 1)
    points, labels = numbers(X, "X"), np.asarray(y)
    if points.ndim != 2 or not points.size or labels.shape != points.shape[:1]:
        raise InputError(f"X has shape {points.shape} and y {labels.shape}; give a row and a label for each point")
    classes = np.unique(numbers(labels, "y") if labels.dtype.kind in "biuf" else checked_labels(labels))
    if len(classes) > 2:
        raise InputError(f"y has {len(classes)} classes; give two, as in y == {classes.tolist()[0]!r}")
    high = (labels == classes[-1]) & (len(classes) == 2 or classes[0] not in (0, -1))
    return points if points.dtype.kind == "f" else points.astype(np.int64), np.where(high, 1, -1)


def _sides(points: Array, signs: Array) -> Array:
    """Rows whose product with (weights, theta) is positive where a point is on its own side."""
    return np.asarray(np.column_stack([points, -np.ones(len(points))]) * signs[:, None])


def _least_integers(sides: Array) -> Array:
    # The unknowns are the weights, theta, a bound on each weight's magnitude, and a bound on them all.
    features = sides.shape[1] - 1
    same, none, ones = np.eye(features), np.zeros((features, 1)), np.ones((features, 1))
    apart = LinearConstraint(np.pad(sides, ((0, 0), (0, features + 1))), lb=0.5)
    bounded = np.block([[same, none, same, none], [-same, none, same, none], [0 * same, none, -same, ones]])
    whole, most = [1] * features + [0] * (features + 1) + [1], np.full(2 * features + 2, np.inf)
    constraints, options = [apart, LinearConstraint(bounded, lb=0)], {"mip_rel_gap": 0, "time_limit": SOLVER_SECONDS}
    for costs in [0] * (2 * features + 1) + [1], [0] * (features + 1) + [1] * features + [0]:
        best = milp(
            costs, constraints=constraints, integrality=whole, bounds=Bounds(-np.inf, most), options=dict(options)
        )
        if best.status == _TIMED_OUT:
            raise LimitError(f"the least weights were not found in {SOLVER_SECONDS} s; give fewer features or points")
        if not best.success:
            raise CheckError(f"the integer program was not solved: {best.message}")
        most[-1] = round(best.x[-1])
    return np.asarray(np.rint(best.x[:features]), np.int64)


@cache
def _functions_by_weight(inputs: int) -> Counter[int]:
    """The number of threshold functions, by the largest weight that each needs.

    Negating and reordering inputs turns each into exactly one whose weights are sorted and not negative.
    So list those, and count the copies of each. Muroga's bound says how large a weight can be needed.
    """
    bound = math.floor((inputs + 1) ** ((inputs + 1) / 2) / 2**inputs)
    rows, counts, seen = truth_table(inputs), Counter[int](), set[int]()
    for largest in range(bound + 1):
        weights = np.array([(*rest, largest) for rest in combinations_with_replacement(range(largest + 1), inputs - 1)])
        nets = weights @ rows.T
        order = np.argsort(-nets, axis=1)
        tables = np.cumsum(np.uint64(1) << order.astype(np.uint64), axis=1)  # a bit for each row that is high
        falls = np.diff(np.take_along_axis(nets, order, axis=1), axis=1, append=-1) < 0
        found = {0, *np.unique(tables[falls]).tolist()} - seen
        counts += Counter({largest: sum(_copies(table, rows) for table in found)})
        seen |= found
    return counts


def _copies(table: int, rows: Array) -> int:
    """An input that matters can be negated, and inputs with equal Chow parameters can swap to no effect."""
    chow = (2 * rows[[row for row in range(len(rows)) if table >> row & 1]] - 1).sum(axis=0).tolist()
    orders = math.factorial(len(chow)) // math.prod(map(math.factorial, Counter(chow).values()))
    return orders << sum(parameter != 0 for parameter in chow)
