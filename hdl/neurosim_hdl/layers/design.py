"""Feed-forward recall: layers of McCulloch-Pitts PEs, in a row."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from neurosim.errors import InputError
from neurosim.models.dense.layers import Dense
from neurosim_hdl.design import Core, Design, Form
from neurosim_hdl.frames import Values
from neurosim_hdl.layers.adders import sharing_obstacle
from neurosim_hdl.layers.folded.core import FoldedLayers
from neurosim_hdl.layers.layout import LayersLayout
from neurosim_hdl.layers.pipelined import PipelinedLayers
from neurosim_hdl.layers.stage import forward, last_sums
from neurosim_hdl.layers.vectors import probing_inputs
from neurosim_hdl.script import Action, BenchStep

_SMALL = 4096  # weights of a core that is quick to simulate


class LayersDesign(LayersLayout):
    """A core of dense layers.

    Parameters
    ----------
    layers : sequence of Dense
        The stored integers and the formats of each layer.
    readout : {"values", "signs", "winner"}
        What a response holds: the last layer's outputs, their signs, or the index of its greatest sum.
    form : {"pipelined", "shared", "folded"}, default="pipelined"
    lanes : int, default=16
        In the folded form, the most multipliers that it may have. All the layers share them.
    sprams : int, default=0
        In the folded form, how many of an iCE40's single-port RAMs may hold weights.
    scores : bool, default=False
        Respond with the last layer's sums, in place of the winner or the signs.
    """

    def circuit(self) -> Core[LayersLayout]:
        for layer in self.layers:
            obstacle = sharing_obstacle(layer.weights) if self.form is Form.SHARED else None
            if obstacle:
                raise obstacle
        return PipelinedLayers(self) if self.pipelined else FoldedLayers(self)

    def ask(self, requests: Values) -> list[BenchStep]:
        values: dict[str, Values] = {}
        for stage, signals in forward(self.stages, requests["x"]):
            values[f"{stage.name}_sums"] = {"sum": signals.sums}
            values[f"{stage.name}_outputs"] = {"y": signals.outputs}
        values["response"] = {"y": stage.results(signals), "winner": signals.sums.argmax(axis=1), "score": signals.sums}
        expected = {name: frame.pack(values[name]) for name, frame in self.outputs.items()}
        return self.steps(requests, expected, self.worst_cycles)

    def vectors(self, rng: np.random.Generator) -> Values:
        return {"x": probing_inputs(self.stages, rng, each_pe=self.pipelined)}

    def interruptions(self, request: BenchStep) -> list[BenchStep]:
        """A pipeline is also reset while every stage holds a request."""
        steps = super().interruptions(request)
        if self.pipelined:
            steps.append(BenchStep(Action.INTERRUPT, list(request.words) * self.worst_cycles))
        return steps

    def changed_by(self, requests: Values) -> bool:
        return False

    def scrambled(self, rng: np.random.Generator) -> list[Self]:
        """Random weights; and in a small core the most negative ones, which fill the accumulators."""
        if self.pipelined:
            return []
        random = self._with_layers([stage.with_random_weights(rng) for stage in self.stages])
        designs = [random._with_tied_winner(rng) if self.finds_winner else random]
        if sum(layer.weights.size for layer in self.layers) <= _SMALL:
            designs.append(self._with_layers([stage.with_extreme_weights() for stage in self.stages]))
        return designs

    def reloaded(self, other: Design) -> Self:
        if self.pipelined:
            return super().reloaded(other)
        if (
            not isinstance(other, LayersDesign)
            or other.readout != self.readout
            or len(other.layers) != len(self.layers)
        ):
            raise InputError("the model differs from this core in kind or in depth; export it again")
        for ours, theirs in zip(self.stages, replace(other, scores=self.scores).stages, strict=True):
            for name, built in ours.hardwired.items():
                if built != theirs.hardwired[name]:
                    raise InputError(
                        f"{ours.name}: the model's {name} differs from the core's; train with the same sizes "
                        "and formats, or export it again"
                    )
            if ours.one_bit and not theirs.layer.bipolar:
                raise InputError(f"{ours.name}: this core's weights are -1 or +1, and the model has others; export it")
        return self._with_layers(other.layers)

    def _with_layers(self, layers: Sequence[Dense]) -> Self:
        """This very circuit, with other numbers in its memories."""
        return replace(self, layers=tuple(layers), one_bit=tuple(stage.one_bit for stage in self.stages))

    def _with_tied_winner(self, rng: np.random.Generator) -> Self:
        """Copy the weights of the PE that wins most often to its neighbour, so that the two tie whenever it wins."""
        field = self.stages[0].inputs
        sums = last_sums(self.stages, field.random(rng, (64, field.count)))
        winner = np.bincount(sums.argmax(axis=1)).argmax()
        *earlier, last = self.layers
        columns = np.arange(len(last.biases))
        columns[winner - 1] = winner
        gains = None if last.gains is None else last.gains[columns]
        tied = replace(last, weights=last.weights[:, columns], biases=last.biases[columns], gains=gains)
        return self._with_layers([*earlier, tied])
