"""One layer of a feed-forward core: its words and its memories."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from neurosim.arrays import Array
from neurosim.models.dense.layers import Dense, LayerSignals, Transfer
from neurosim_hdl.frames import Field
from neurosim_hdl.stores import MemoryImage


@dataclass(frozen=True, eq=False)
class LayerStage:
    """One layer as a core holds it.

    `transfer` is None if only its sums are wanted. With `one_bit`, the core takes only weights of -1 and +1.
    """

    name: str
    layer: Dense
    transfer: Transfer | None
    sum_bits: int
    one_bit: bool = False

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
        if self.transfer is None:
            return self.sums
        return Field.of("y", self.sums.count, self.layer.output_format)

    @property
    def weight(self) -> Field:
        """A weight, as a multiplier takes it."""
        return Field.of("w", 1, self.layer.weight_format)

    @property
    def stored_weight(self) -> Field:
        """A weight, as a RAM holds it."""
        return Field("w") if self.one_bit else self.weight

    @property
    def weight_label(self) -> str:
        return "one-bit" if self.one_bit else str(self.layer.weight_format)

    @property
    def extreme_products(self) -> list[int]:
        """The products of the least and the greatest input with the least and the greatest weight."""
        weights = (-1, 1) if self.one_bit else (self.weight.low, self.weight.high)
        return [value * weight for value in (self.inputs.low, self.inputs.high) for weight in weights]

    @cached_property
    def weights(self) -> MemoryImage:
        note = f"Word i holds the weights ({self.layer.weight_format}) from input i to each PE."
        field = Field.of(f"{self.name}_weights", self.sums.count, self.layer.weight_format)
        return MemoryImage(field, self.layer.weights, note)

    @cached_property
    def gains(self) -> MemoryImage | None:
        layer = self.layer
        if layer.gains is None or layer.gain_format is None:
            return None
        note = f"Word j is the gain ({layer.gain_format}) that multiplies the products of PE j."
        return MemoryImage(Field.of(f"{self.name}_gains", 1, layer.gain_format), layer.gains, note)

    @cached_property
    def biases(self) -> MemoryImage:
        note = f"Word j is the bias ({self.layer.bias_format}) of PE j."
        return MemoryImage(Field.of(f"{self.name}_biases", 1, self.layer.bias_format), self.layer.biases, note)

    @cached_property
    def table(self) -> MemoryImage | None:
        table = self.layer.table
        if table is None or self.transfer is None or not self.transfer.tabulated:
            return None
        note = f"Word k is the output ({table.result}) for the argument ({table.argument}) whose bits are k."
        entries = np.roll(table.entries, table.argument.low)
        return MemoryImage(Field.of(f"{self.name}_table", 1, table.result), entries, note)

    @property
    def hardwired(self) -> dict[str, Any]:
        """All that a reload cannot change, by the names that an error message uses."""
        layer = self.layer
        net_format = layer.net_format if self.transfer else None
        table_words = self.table.words if self.table else None
        return {
            "size": layer.weights.shape,
            "input format": str(layer.input_format),
            "weight format": str(layer.weight_format),
            "bias format": str(layer.bias_format),
            "gain format": str(layer.gain_format),
            "activation": (self.transfer, net_format, table_words),
        }

    def with_random_weights(self, rng: np.random.Generator) -> Dense:
        layer = self.layer
        weights = self.stored_weight.random(rng, layer.weights.shape)
        biases = self.biases.field.random(rng, layer.biases.shape)
        gains = self.gains.field.random(rng, layer.biases.shape) if self.gains else None
        return replace(layer, weights=2 * weights - 1 if self.one_bit else weights, biases=biases, gains=gains)

    def with_extreme_weights(self) -> Dense:
        """The layer with the weights, biases and gains that are furthest from zero."""
        layer = self.layer
        weights = np.full_like(layer.weights, -1 if self.one_bit else _furthest(self.weight))
        biases = np.full_like(layer.biases, _furthest(self.biases.field))
        gains = np.full_like(layer.biases, _furthest(self.gains.field)) if self.gains else None
        return replace(layer, weights=weights, biases=biases, gains=gains)

    def results(self, signals: LayerSignals) -> Array:
        """What the stage gives, which for a last layer may be only the signs of its sums."""
        return signals.sums > 0 if self.transfer is Transfer.STEP else signals.outputs


def _furthest(field: Field) -> int:
    return field.low or field.high


def forward(stages: Sequence[LayerStage], inputs: Array) -> Iterator[tuple[LayerStage, LayerSignals]]:
    for stage in stages:
        signals = stage.layer.apply(inputs)
        yield stage, signals
        inputs = signals.outputs


def last_sums(stages: Sequence[LayerStage], inputs: Array) -> Array:
    *_, (_, signals) = forward(stages, inputs)
    return signals.sums


def sum_bounds(layer: Dense) -> tuple[int, int]:
    """The least and the greatest sum that these very weights can give."""
    at_low = layer.effective_weights * layer.input_format.low
    at_high = layer.effective_weights * layer.input_format.high
    biases = layer.biases << layer.bias_shift
    least = np.minimum(at_low, at_high).sum(axis=0) + biases
    greatest = np.maximum(at_low, at_high).sum(axis=0) + biases
    return least.min(), greatest.max()
