"""Classic layers that are built from populations and connections."""

import math
from typing import Any

import numpy as np

from neurosim import limits
from neurosim.arrays import number, numbers, whole_number
from neurosim.errors import InputError
from neurosim.network.connections import TEACH
from neurosim.network.network import Network
from neurosim.network.neurons import Threshold, WinnerTakeAll
from neurosim.network.populations import Group, Population
from neurosim.network.topologies import one_to_one


def improved_mcculloch_pitts(
    net: Network,
    name: str,
    source: str | Group,
    weights: Any,
    theta: Any = 0,
    absolute: int = 1,
    relative: int = 0,
    depth: float = 1,
    tau: float = 1,
) -> Population:
    """Add threshold PEs that sum over the past: `weights[k - 1]` is the matrix for the input of k ticks ago.

    After firing, a PE cannot fire for `absolute` ticks. For `relative` more it is held back by
    `depth * exp(-k / tau)`, with k counting from 0.
    """
    history = numbers(weights, "weights")
    if history.ndim != 3:
        raise InputError(f"weights has shape {history.shape}; give a list of matrices, one for each tick of the past")
    absolute, relative = whole_number(absolute, "absolute", 0), whole_number(relative, "relative", 0)
    limits.DELAY.check(max(absolute + relative, len(history)))
    depth, tau = number(depth, "depth", 0), number(tau, "tau", 1e-9)
    layer = net.population(name, history.shape[2], Threshold(theta))
    for delay, matrix in enumerate(history, start=1):
        net.connect(source, layer, matrix, delay)
    veto = -math.ceil(_largest_output(net[source]) * np.abs(history).sum((0, 1)).max() + np.abs(theta).max() + 1)
    self_weights = [veto] * absolute + [-depth * math.exp(-k / tau) for k in range(relative)]
    for delay, weight in enumerate(self_weights, start=1):
        net.connect(layer, layer, one_to_one(layer.size, weight), delay)
    return layer


def lateral_feedback(inputs: Any, weights: Any, lateral: Any, neuron: Any = "threshold", held: bool = True) -> Network:
    """The layer `NET(t + 1) = X(t) W + O(t) V`, as input `x` and population `o`.

    `inputs` is one row: it is `held`, or else given at tick 0 only.
    """
    row = numbers(inputs, "inputs")
    if row.ndim != 1:
        raise InputError(f"inputs has shape {row.shape}; give one row")
    net = Network()
    x = net.input("x", [row] if held else [row, np.zeros_like(row)])
    o = net.population("o", lateral.shape[0] if hasattr(lateral, "shape") else len(lateral), neuron)
    net.connect(x, o, weights)
    net.connect(o, o, lateral)
    return net


def winner_take_all(net: Network, layer: str | Group, name: str = "winner") -> Population:
    """Add an arbiter that hears `layer` and broadcasts the winner's index.

    A population of built-in neurons hears it back on its `teach` port, two ticks after it has fired.
    """
    heard = net[layer]
    arbiter = net.population(name, 1, WinnerTakeAll())
    net.connect(heard, arbiter, np.ones((heard.size, 1), np.int8))
    if isinstance(heard, Population):
        net.connect(arbiter, heard, np.ones((1, heard.size), np.int8), port=TEACH)
    return arbiter


def _largest_output(group: Group) -> float:
    if not isinstance(group, Population):
        return float(np.abs(getattr(group, "values", 1)).max())
    if not hasattr(group.neuron, "levels"):
        raise InputError(f"{group.name!r} has no bound on its outputs; use an input or two-level neurons")
    return float(np.abs(group.neuron.levels).max())
