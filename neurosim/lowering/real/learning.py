"""Learning rules on real numbers, for all the synapses of a connection at once."""

from typing import Any

import numpy as np

from neurosim.arrays import Array, number
from neurosim.lowering.stdp import POST, PRE
from neurosim.network.polynomial import Branch, Signals, Tree
from neurosim.network.rules import STDP, Rule


def increments(rule: Rule, tree: Tree | None, signals: Signals[Any]) -> Any:
    """Δw of each synapse. With no `tree`, the rule is a Python function, and is called for each."""
    if tree is None:
        rows = zip(signals.x.tolist(), signals.w.tolist(), signals.o.tolist(), signals.y.tolist(), strict=True)
        return np.array([number(rule.increment(Signals[Any](*row, None, None, None)), "Δw") for row in rows], float)
    if isinstance(tree, Branch):
        is_positive = increments(rule, tree.test, signals) > 0
        if_positive = increments(rule, tree.positive, signals)
        return np.where(is_positive, if_positive, increments(rule, tree.otherwise, signals))
    total: Any = 0.0
    for powers, coefficient in tree.items():
        term = float(coefficient)
        for signal, power in zip(signals, powers, strict=True):
            if power:
                term = term * signal**power
        total = total + term
    return total


def clipped(rule: Rule, weights: Array) -> Array:
    return weights if rule.bounds is None else weights.clip(*rule.bounds)


def grid_distance(rule: Rule, pes: Array, winners: Array) -> Array:
    """How far each PE is from the winner that it has heard of, along a line or on the rule's grid."""
    columns = getattr(rule, "columns", None)
    if columns is None:
        return np.asarray(np.abs(winners - pes))
    rows_apart = np.abs(winners // columns - pes // columns)
    columns_apart = np.abs(winners % columns - pes % columns)
    return np.asarray(np.maximum(rows_apart, columns_apart))


def after_spikes(
    rule: STDP, weights: Array, traces: Array, arrived: Array, spiked: Array, tick: int, period: float
) -> Array:
    """The weights after one strike of STDP. `traces` change in place."""
    pre = traces[:, PRE] * np.exp((traces[:, PRE + 1] - tick) / (period * rule.tau_pre)) + arrived
    post = traces[:, POST] * np.exp((traces[:, POST + 1] - tick) / (period * rule.tau_post))
    for column, trace, touched in (PRE, pre, arrived != 0), (POST, post + 1, spiked):
        traces[touched, column] = trace[touched]
        traces[touched, column + 1] = tick
    depressed = clipped(rule, weights - rule.depression * arrived * post)
    return clipped(rule, depressed + rule.potentiation * spiked * pre)
