"""A `Network` that is layers of threshold PEs, one after another."""

from copy import copy
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from neurosim.arrays import Array
from neurosim.engines.simulator import simulate
from neurosim.errors import InputError, at
from neurosim.fixed.format import Fixed
from neurosim.lowering import firing
from neurosim.lowering.outputs import encode
from neurosim.lowering.plan import Plan, PopulationPlan
from neurosim.lowering.ranges import input_peak
from neurosim.models.dense.chain import Readout
from neurosim.models.dense.layers import BIT, Dense, Transfer
from neurosim.network.clocks import Synchronous
from neurosim.network.connections import NET, with_values
from neurosim.network.populations import Input
from neurosim_hdl.frames import Field, Values
from neurosim_hdl.inputs import input_extremes, rows_of, stored_inputs
from neurosim_hdl.layers.source import LayersSource
from neurosim_hdl.source import STORED


def layering_obstacle(plan: Plan) -> str | None:
    """Why the network is more than a row of threshold layers; None if it is just that."""
    inputs = [group for group in plan.network.groups.values() if isinstance(group, Input)]
    if len(inputs) != 1 or len(plan.populations) != len(plan.groups) - 1:
        return "it is not one input table with populations of built-in neurons"
    for group in plan.network.populations:
        planned = plan.groups[group.name]
        if not isinstance(planned, PopulationPlan) or planned.constants.kind != firing.THRESHOLD:
            return f"population {group.name!r} is not of threshold neurons"
        if not isinstance(group.clock, Synchronous) or group.accumulator or planned.hold_on_tie.any():
            return f"population {group.name!r} has its own clock, a narrowed accumulator or ties that hold"
    for connection in plan.network.connections:
        if connection.rule is not None or connection.port != NET or np.any(connection.delay != 1):
            return f"connection {connection.name!r} learns, teaches or has a delay"
    row = [plan.groups[inputs[0].name], *plan.populations]
    if {(link.source, link.target) for link in plan.links} != set(pairwise(row)):
        return "its populations do not each hear the one before, and no other"
    if sum(below.size * above.size for below, above in pairwise(row)) > STORED.most:
        return "its layers are too large to hold as dense matrices"
    return None


class ThresholdLayers(LayersSource):
    """The core gives, for each row of inputs, the outputs that the last layer settles to."""

    readout = Readout.SIGNS

    def __init__(self, plan: Plan) -> None:
        reason = layering_obstacle(plan)
        if reason:
            raise InputError(f"this network is not a row of threshold layers: {reason}; use form='fabric'")
        self.plan = plan
        self.last = plan.populations[-1]
        (self.input,) = (group for group in plan.network.groups.values() if isinstance(group, Input))
        self.word = plan.groups[self.input.name].output
        self.low, self.high = input_extremes(plan, self.input.name)
        self.layers = [self._layer(group) for group in plan.populations]

    def _layer(self, group: PopulationPlan) -> Dense:
        links = [link for link in self.plan.links if link.target is group]
        matrices = [with_values(link.connection.weights, link.weights.astype(np.int64) * link.scale) for link in links]
        weights = np.sum([matrix.toarray() if sparse.issparse(matrix) else matrix for matrix in matrices], axis=0)
        biases = group.bias - group.theta
        input_format = _holding(self.low, self.high)
        below = links[0].source
        if isinstance(below, PopulationPlan):  # it sends a bit, not its two levels
            biases = biases + below.constants.low * weights.sum(axis=0)
            weights = weights * (below.constants.high - below.constants.low)
            input_format = BIT
        weight_range = [weights.min(), weights.max()]
        named_format = links[0].word.format
        if len(links) == 1 and named_format:  # leave room for any weights of that format
            weight_range += [named_format.low, named_format.high]
        weight_format = _signed_holding(min(weight_range), max(weight_range))
        bias_format = _signed_holding(biases.min(), biases.max())
        with at(f"population {group.name!r}"):
            return Dense(weights, biases, Transfer.STEP, input_format, weight_format, bias_format, BIT)

    def encode(self, X: Any) -> Values:
        return {"x": stored_inputs(self.plan, self.input.name, rows_of(X, self.input.size))}

    def answers(self, readout: Array) -> Array:
        return self.last.output.real(np.where(readout, self.last.constants.high, self.last.constants.low))

    def recall(self, X: Any) -> Array:
        """Run the network on `X`. Its own input table is played first, so that lowering chooses the same formats."""
        peak = input_peak(self.input)
        rows = self.word.real(self.encode(X)["x"]).clip(-peak, peak)
        table = np.vstack([self.input.values, rows])
        depth = len(self.layers)
        network = copy(self.plan.network)
        network.groups[self.input.name] = replace(self.input, values=table, hold=1)
        run = simulate(network, len(table) - 1 + depth, record=[self.last.name])
        return run.trace(self.last.name)[len(self.input.values) + depth :]

    def examples(self, rng: np.random.Generator, count: int) -> Any:
        own = encode(self.input.values[:count], self.word, "values")
        drawn = rng.integers(self.low, self.high, (count, self.input.size), endpoint=True)
        return self.word.real(np.vstack([own, drawn]))

    def describe(self) -> str:
        low_level, high_level = self.answers(np.array([0, 1]))
        return (
            f"`x` is the network's input in steps of {self.word.unit}, from {self.low} to {self.high}.\n"
            f"A bit of `y` is 0 for the level {low_level:g}, and 1 for {high_level:g}.\n"
            "Weights count each layer's finest step, and a bias has the threshold taken off.\n"
        )


def _holding(low: int, high: int) -> Fixed:
    """The narrowest format of whole numbers."""
    return Fixed.of(low < 0, Field.holding("", 1, [low, high]).bits, 0)


def _signed_holding(low: int, high: int) -> Fixed:
    """The narrowest signed format of whole numbers, of at least two bits."""
    return _holding(min(low, -2), high)
