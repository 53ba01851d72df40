"""The recall path of a feed-forward model: layers in a row, between the host's scalings."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Generic, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurosim.arrays import Array, numbers
from neurosim.errors import InputError
from neurosim.fixed.rounding import Mode
from neurosim.models.dense.features import Scaling
from neurosim.models.dense.layers import AnyDense, Dense, LayerSignals


class Readout(Mode):
    """How the last layer gives the answer."""

    VALUES = "values"  # its outputs
    WINNER = "winner"  # the index of its greatest sum, the lowest on a tie
    SIGNS = "signs"  # for each PE, whether its sum is above zero


class Trace(NamedTuple):
    """Every signal of a chain, for a batch of samples.

    Attributes
    ----------
    inputs : ndarray of shape (n_samples, n_features)
        The stored inputs.
    clipped : int
        How many inputs did not fit their format.
    layers : tuple of LayerSignals
        Each layer's `sums`, `outputs` and `overflows`.
    """

    inputs: Array
    clipped: int
    layers: tuple[LayerSignals, ...]


@dataclass(frozen=True, eq=False)
class Chain(Generic[AnyDense]):
    """Dense layers in a row. Call it with real samples to get their answers.

    Parameters
    ----------
    input_scaling : Scaling
        What the host does to the features before the first layer.
    layers : tuple of Dense, or of FloatDense
        The layers, from the input to the output.
    readout : {"values", "winner", "signs"}, default="values"
        The answer is the last layer's outputs, the index of its greatest sum, or the signs of its sums.
    output_scaling : Scaling, optional
        A scaling that the host undoes after the last layer: of its outputs if the readout is "values", and else of
        its sums, where they are read as scores.
    """

    input_scaling: Scaling
    layers: tuple[AnyDense, ...]
    readout: Readout = Readout.VALUES
    output_scaling: Scaling | None = None

    def __post_init__(self) -> None:
        vars(self).update(layers=tuple(self.layers), readout=Readout(self.readout))
        if not self.layers:
            raise InputError("a chain has no layers; give at least one")
        for number, (below, above) in enumerate(pairwise(self.layers), 1):
            gives = str(len(below.biases))
            takes = str(len(above.weights))
            if isinstance(below, Dense) and isinstance(above, Dense):
                gives += f" of {below.output_format}"
                takes += f" of {above.input_format}"
            if gives != takes:
                raise InputError(f"layer {number} outputs {gives} and the next takes {takes}; make them agree")

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of inputs, then the number of PEs in each layer."""
        return (len(self.layers[0].weights), *(len(layer.biases) for layer in self.layers))

    @property
    def synapses(self) -> int:
        """The number of weights in all layers."""
        return sum(layer.weights.size for layer in self.layers)

    def encode(self, samples: ArrayLike) -> tuple[Array, int]:
        """Real samples, one to a row, as stored inputs; and how many values did not fit."""
        return self.input_scaling.encode(numbers(samples, "X"), self.layers[0].input_format)

    def forward(self, inputs: Array, last_outputs: bool = True) -> tuple[LayerSignals, ...]:
        """Each layer's response to a batch of stored inputs. Without `last_outputs`, the last stops at its sums."""
        responses = []
        for number, layer in enumerate(self.layers, 1):
            if last_outputs or number < len(self.layers):
                response = layer.apply(inputs)
            else:
                sums = layer.sums(inputs)
                response = LayerSignals(sums, sums, 0)
            responses.append(response)
            inputs = response.outputs
        return tuple(responses)

    def rounding_point(self, number: int) -> str:
        """The name of the signal that the sums of a layer, counted from 1, are rounded into."""
        signal = "nets" if self.layers[number - 1].transfer.tabulated else "activations"
        return f"{signal}{number}"

    def trace(self, samples: ArrayLike) -> Trace:
        """Every signal that real `samples` give rise to."""
        inputs, clipped = self.encode(samples)
        return Trace(inputs, clipped, self.forward(inputs))

    def read(self, last: LayerSignals) -> Array:
        """The answers in the last layer's signals: indices, bits or real values, as `readout` says."""
        if self.readout is Readout.WINNER:
            return np.asarray(last.sums.argmax(axis=1))
        if self.readout is Readout.SIGNS:
            return (last.sums > 0).astype(np.int64)
        values = self.layers[-1].decode(last.outputs)
        return self.output_scaling.undo(values) if self.output_scaling else values

    def real_sums(self, last: LayerSignals) -> Array:
        """The real values of the last layer's sums; for a classifier, its scores."""
        sums = np.asarray(last.sums * 2.0 ** -self.layers[-1].sum_fraction)
        if self.output_scaling and self.readout is not Readout.VALUES:
            return self.output_scaling.undo(sums)
        return sums

    def __call__(self, samples: ArrayLike) -> Array:
        return self.read(self.trace(samples).layers[-1])
