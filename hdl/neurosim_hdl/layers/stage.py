"""One layer of a feed-forward core: its words and its memories."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from neurosim.arrays import Array
from neurosim.models.chains.layers import Dense, Signals, Transfer
from neurosim_hdl.frames import Field
from neurosim_hdl.stores import Store


@dataclass(frozen=True, eq=False)
class Stage:
    """One layer as a core holds it. `transfer` is None if only its sums are wanted."""

    name: str
    layer: Dense
    transfer: Transfer | None
    lanes: int
    sum_bits: int

    @property
    def inputs(self) -> Field:
        return Field.of("x", len(self.layer.weights), self.layer.input_format)

    @property
    def sums(self) -> Field:
        return Field("sum", len(self.layer.biases), self.sum_bits, signed=True)

    @property
    def outputs(self) -> Field:
        if self.transfer is Transfer.STEP:
            return Field("y", self.sums.count)
        return Field.of("y", self.sums.count, self.layer.output_format) if self.transfer else self.sums

    @property
    def groups(self) -> int:
        return -(-self.sums.count // self.lanes)

    @cached_property
    def weights(self) -> Store:
        values = np.pad(self.layer.weights, ((0, 0), (0, self.groups * self.lanes - self.sums.count)))
        where = f"Word {self.groups}*i + g" if self.groups > 1 else "Word i"
        whom = f"the {self.lanes} PEs from {self.lanes}*g on" if self.groups > 1 else "each PE"
        note = f"{where} holds the weights ({self.layer.weight_format}) from input i to {whom}."
        return Store(Field.of(f"{self.name}_weights", self.lanes, self.layer.weight_format), values, note)

    @cached_property
    def biases(self) -> Store:
        note = f"Word j is the bias ({self.layer.bias_format}) of PE j."
        return Store(Field.of(f"{self.name}_biases", 1, self.layer.bias_format), self.layer.biases, note)

    @cached_property
    def table(self) -> Store | None:
        if not (self.transfer and self.transfer.tabulated and (table := self.layer.table)):
            return None
        note = f"Word k is the output ({table.result}) for the argument ({table.argument}) whose bits are k."
        entries = np.roll(table.entries, table.argument.low)
        return Store(Field.of(f"{self.name}_table", 1, table.result), entries, note)

    def filled(self, rng: np.random.Generator, extreme: bool) -> Dense:
        """The layer with random weights and biases, or with those furthest from zero."""
        weights, biases = (
            np.full(shape, field.low or field.high) if extreme else field.random(rng, shape)
            for field, shape in [
                (self.weights.field, self.layer.weights.shape),
                (self.biases.field, (self.sums.count,)),
            ]
        )
        return replace(self.layer, weights=weights, biases=biases)

    def results(self, signals: Signals) -> Array:
        return signals.sums > 0 if self.transfer is Transfer.STEP else signals.outputs


def sum_bounds(layer: Dense) -> tuple[int, int]:
    """The least and the greatest sum that these very weights can give."""
    ends = layer.weights * layer.input_format.low, layer.weights * layer.input_format.high
    biases = layer.biases << layer.bias_shift
    return (np.minimum(*ends).sum(axis=0) + biases).min(), (np.maximum(*ends).sum(axis=0) + biases).max()


def wiring(stage: Stage) -> dict[str, Any]:
    """All that a reload cannot change."""
    layer = stage.layer
    formats = {f"{part} format": str(getattr(layer, f"{part}_format")) for part in ("input", "weight", "bias")}
    activation = stage.transfer, stage.transfer and layer.net_format, stage.table and stage.table.words
    return {"size": layer.weights.shape, **formats, "activation": activation}


def aimed_at_ties(layer: Dense, inputs: Array, rng: np.random.Generator) -> Array:
    """`inputs` with one number of each row moved, where that can put a PE's sum just halfway between two nets."""
    aimed, step, format = inputs.copy(), 1 << max(layer.net_shift, 0), layer.input_format
    for row, sums in zip(aimed, layer.apply(inputs).sums, strict=True):
        source, pe = rng.integers(layer.weights.shape)
        weight, miss = int(layer.weights[source, pe]), step // 2 - int(sums[pe])
        if miss % (common := math.gcd(weight, step)) == 0:
            period = step // common
            move = (miss // common * pow(weight // common, -1, period) + period // 2) % period - period // 2
            if format.low <= (moved := int(row[source]) + move) <= format.high:
                row[source] = moved
    return aimed


def rare_cases(stage: Stage, signals: Signals, each_pe: bool) -> Iterator[Array]:
    """For each case that random inputs may miss, which of the candidates show it, at `each_pe` or at any."""
    sums, outputs = signals.sums, stage.results(signals)
    cases = [sums == 0, sums == 1, sums == -1, outputs == outputs.max(), outputs == outputs.min()]
    if (shift := stage.layer.net_shift) > 0:
        halfway = (sums % (1 << shift) == 1 << shift - 1) & ~cases[-1] & ~cases[-2]  # and not saturated
        cases += [halfway & ((sums < 0) == below) & (sums >> shift & 1 == odd) for below in (0, 1) for odd in (0, 1)]
    for case in cases:
        yield from case.T if each_pe else [case.any(axis=1)]
    yield (sums == sums.max(axis=1, keepdims=True)).sum(axis=1) > 1
    yield from (outputs != 0).T  # or else the weights that leave this PE would go untried
