"""How the layers share one datapath: its lanes, its words and its memories."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from neurosim.arrays import Array
from neurosim_hdl.frames import Field, Frame, ceil_div, signed_bits
from neurosim_hdl.layers.neuron import activation_cycles
from neurosim_hdl.layers.stage import LayerStage
from neurosim_hdl.stores import MemoryImage, in_sprams

_BYTE = 8  # narrower inputs share a word of a request, since the bus wrappers move whole bytes


class WeightBank(NamedTuple):
    """One memory, with the weights of neighbouring layers that store them alike."""

    store: MemoryImage
    layers: range  # counted from 0
    one_bit: bool  # if so, a stored 1 is the weight +1, and a stored 0 is -1


@dataclass(frozen=True, eq=False)
class Folding:
    """In each cycle, one PE multiplies a word of `lanes` inputs by a word of its weights.

    `sprams` is how many of an iCE40's single-port RAMs may hold weights.
    """

    stages: tuple[LayerStage, ...]
    most_lanes: int
    sprams: int

    @cached_property
    def lanes(self) -> int:
        """The fewest lanes, up to `most_lanes`, that make a request as quick as it can be."""
        widest_layer = max(stage.inputs.count for stage in self.stages)
        choices = range(1, min(self.most_lanes, widest_layer) + 1)
        return min(choices, key=lambda lanes: self._beats(lanes) + self._multiplying_cycles(lanes))

    @property
    def request(self) -> Frame:
        """The number of inputs in a beat divides `lanes`."""
        inputs = self.stages[0].inputs
        beats = self._beats(self.lanes)
        return Frame.of(replace(inputs, count=inputs.count // beats), beats=beats)

    @property
    def words(self) -> list[int]:
        """For each layer, the words that its inputs fill."""
        return [ceil_div(stage.inputs.count, self.lanes) for stage in self.stages]

    @property
    def sizes(self) -> list[int]:
        """The PEs of each layer."""
        return [stage.sums.count for stage in self.stages]

    @property
    def word(self) -> Field:
        """The index of a word within the inputs of a layer."""
        return Field.index("word", max(self.words))

    @property
    def pe(self) -> Field:
        """The index of a PE, counted through all the layers."""
        return Field.index("pe", sum(self.sizes))

    @property
    def buffer_words(self) -> int:
        """The buffer holds the inputs of each hidden layer, and two requests."""
        return sum(self.words) + self.words[0]

    @property
    def buffered(self) -> Field:
        """A word of the buffer. Whether its numbers are signed depends on their layer."""
        return Field("x", self.lanes, max(stage.inputs.bits for stage in self.stages))

    @property
    def inputs(self) -> Field:
        """The inputs of the multipliers."""
        return _holding_all("x", self.lanes, (stage.inputs for stage in self.stages))

    @property
    def weights(self) -> Field:
        """The weights of the multipliers."""
        return _holding_all("w", self.lanes, (stage.weight for stage in self.stages))

    @property
    def product_range(self) -> tuple[int, int]:
        """The least and the greatest product of any layer."""
        products = [product for stage in self.stages for product in stage.extreme_products]
        return min(0, *products), max(0, *products)

    @property
    def total_bits(self) -> int:
        """The width of the accumulator, which holds a PE's products before its gain and its bias."""
        totals = [stage.inputs.count * product for stage in self.stages for product in stage.extreme_products]
        return signed_bits(min(totals), max(totals))

    @property
    def sum_bits(self) -> int:
        return max(stage.sum_bits for stage in self.stages)

    @property
    def adder_levels(self) -> int:
        return (self.lanes - 1).bit_length()

    @property
    def latency(self) -> int:
        """The cycles from the first word of a request until its last output has left the last layer."""
        # Between a layer's last read and its last output: the RAMs, the products, the accumulator and the bias.
        draining = 4 + self.adder_levels + (self.gains is not None)
        waits = sum(draining + activation_cycles(stage) for stage in self.stages)
        return self.request.beats + self._multiplying_cycles(self.lanes) + waits

    @cached_property
    def banks(self) -> list[WeightBank]:
        """Each is read from its first word to its last, once in a request."""
        numbers = range(len(self.stages))
        runs = [list(run) for _, run in groupby(numbers, lambda number: self.stages[number].stored_weight)]
        banks = [self._bank(range(run[0], run[-1] + 1)) for run in runs]
        stores = in_sprams([bank.store for bank in banks], self.sprams)
        return [bank._replace(store=store) for bank, store in zip(banks, stores, strict=True)]

    @property
    def bias_shift(self) -> int:
        """The low zeros that all biases have in common once they are aligned with their sums. They are not stored."""
        return min(stage.layer.bias_shift for stage in self.stages)

    @cached_property
    def biases(self) -> MemoryImage:
        fields = []
        values = []
        for stage in self.stages:
            shift = stage.layer.bias_shift - self.bias_shift
            fields.append(replace(stage.biases.field, bits=stage.biases.field.bits + shift))
            values.append(stage.layer.biases << shift)
        note = f"A word for each PE, layer by layer: its bias, in units of {1 << self.bias_shift} of its sum."
        return MemoryImage(_holding_all("biases", 1, fields), np.concatenate(values), note)

    @cached_property
    def gains(self) -> MemoryImage | None:
        """None if no layer has gains."""
        fields = [stage.gains.field for stage in self.stages if stage.gains]
        if not fields:
            return None
        one = Field("gain")
        values = [
            stage.gains.values.ravel() if stage.gains else np.ones(stage.sums.count, np.int64) for stage in self.stages
        ]
        note = "A word for each PE, layer by layer: the gain that multiplies its products before its bias is added."
        return MemoryImage(_holding_all("gains", 1, [one, *fields]), np.concatenate(values), note)

    @property
    def loadable(self) -> tuple[MemoryImage, ...]:
        stores = (*(bank.store for bank in self.banks), self.biases)
        return (*stores, self.gains) if self.gains else stores

    def _beats(self, lanes: int) -> int:
        inputs = self.stages[0].inputs
        return inputs.count // math.gcd(max(_BYTE // inputs.bits, 1), inputs.count, lanes)

    def _multiplying_cycles(self, lanes: int) -> int:
        return sum(stage.sums.count * ceil_div(stage.inputs.count, lanes) for stage in self.stages)

    def _bank(self, layers: range) -> WeightBank:
        stages = [self.stages[number] for number in layers]
        first = stages[0]
        name = first.name if len(stages) == 1 else f"{first.name}_to_{layers.stop}"
        field = replace(first.stored_weight, name=f"{name}_weights", count=self.lanes)
        formats = ", ".join(stage.weight_label for stage in stages)
        words = ", ".join(str(self.words[number]) for number in layers)
        note = (
            f"The weights ({formats}) into one PE after another, layer by layer, from {self.lanes} inputs in a word. "
            f"Words for each PE: {words}."
        )
        store = MemoryImage(field, np.concatenate([self._weight_words(stage) for stage in stages]), note)
        return WeightBank(store, layers, first.one_bit)

    def _weight_words(self, stage: LayerStage) -> Array:
        """A PE's last word is padded. The buffer holds zeros in those lanes, so the padding adds nothing."""
        weights = stage.layer.weights.T
        stored = (weights > 0).astype(np.int64) if stage.one_bit else weights
        padding = -stage.inputs.count % self.lanes
        return np.pad(stored, ((0, 0), (0, padding))).reshape(-1, self.lanes)


def _holding_all(name: str, count: int, fields: Iterable[Field]) -> Field:
    """The narrowest field that holds any number of any of `fields`."""
    return Field.holding(name, count, [(field.low, field.high) for field in fields])
