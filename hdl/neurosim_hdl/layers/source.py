"""Models that recall through a chain of layers: perceptrons, backprop and imported networks."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from neurosim import limits
from neurosim.arrays import Array
from neurosim.errors import InputError
from neurosim.fixed.rounding import Mode
from neurosim.models.dense.chain import Readout
from neurosim.models.dense.layers import Dense, LayerSignals
from neurosim_hdl.design import Design, Form
from neurosim_hdl.frames import Field, Values
from neurosim_hdl.layers.design import LayersDesign
from neurosim_hdl.layers.layout import DEFAULT_LANES
from neurosim_hdl.source import STORED, Source

CONSTANTS = limits.Limit(2**15, "constant weights in a core", "use form='folded'")
_WIDEST_SIGNAL = 2**16 - 1  # that Amaranth takes
_LAYER_BITS = limits.Limit(_WIDEST_SIGNAL, "bits of one layer's constant weights, inputs or sums", "use form='folded'")
_LANE_BITS = limits.Limit(_WIDEST_SIGNAL, "bits in all the lanes together", "give fewer lanes")
_MOST_PIPELINED = 1024  # weights; past this a multiplier for each fits few boards
_USUAL_WORD_BITS = 128  # of a folded core's RAMs; narrow numbers fill it with more lanes


class Outputs(Mode):
    ANSWER = "answer"  # as the model's readout has it: the winner, the signs or the values
    SCORES = "scores"  # the sums that the winner or the signs would be read from


class LayersSource(Source):
    """The options of the layer cores."""

    layers: Sequence[Dense]
    readout: Readout

    def defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        folded = "lanes" in given or "sprams" in given or self._weight_count > _MOST_PIPELINED
        form = Form(given.get("form", Form.FOLDED if folded else Form.PIPELINED))
        if form in (Form.FABRIC, Form.WIRED):
            raise InputError(f"the {form} form is for a Network; drop the form, or export model.network(x)")
        if form is not Form.FOLDED and "lanes" in given:
            raise InputError(f"the {form} form has no lanes; drop them, or use form='folded'")
        options: dict[str, Any] = {"form": str(form)}
        if form is Form.FOLDED:
            widest = max(max(layer.weight_bits, layer.input_format.bits) for layer in self.layers)
            options |= {"lanes": max(DEFAULT_LANES, _USUAL_WORD_BITS // widest), "sprams": 0}
        if "outputs" in given:
            options["outputs"] = str(Outputs(given["outputs"]))
        return options

    def design(self, options: Mapping[str, Any]) -> LayersDesign:
        form = Form(options["form"])
        limit = STORED if form is Form.FOLDED else CONSTANTS
        limit.check(self._weight_count)
        lanes = options.get("lanes", DEFAULT_LANES)
        scores = options.get("outputs") == Outputs.SCORES
        design = LayersDesign(tuple(self.layers), self.readout, form, lanes, options.get("sprams", 0), scores)
        _check_widths(design)
        return design

    def decode(self, responses: Values, X: Any) -> Array:
        """A core that gives scores leaves the last step to the host."""
        if "score" not in responses:
            return self.answers(responses["winner"][:, 0] if "winner" in responses else responses["y"])
        sums = responses["score"]
        return self.answers(sums.argmax(axis=1) if self.readout is Readout.WINNER else (sums > 0).astype(np.int64))

    @abstractmethod
    def answers(self, readout: Array) -> Array:
        """What `recall` returns, from the winners, the sign bits or the stored outputs."""

    def scores(self, design: Design, ask: Callable[[Values], Values], X: Any) -> Array:
        if not (isinstance(design, LayersDesign) and design.gives_sums):
            return super().scores(design, ask, X)
        return self.real_scores(ask(self.encode(X))["score"])

    def real_scores(self, sums: Array) -> Array:
        """The scores that the last layer's stored sums stand for."""
        return sums

    @property
    def _weight_count(self) -> int:
        return sum(layer.weights.size for layer in self.layers)


def _check_widths(design: LayersDesign) -> None:
    if not design.pipelined:
        folding = design.folding
        _LANE_BITS.check(max(folding.inputs.width, folding.weights.width))
        return
    for stage in design.stages:
        weight_bits = stage.layer.weights.size * stage.weight.bits if design.form is Form.PIPELINED else 0
        _LAYER_BITS.check(max(weight_bits, stage.inputs.width, stage.sums.width, stage.outputs.width))


class ChainSource(LayersSource):
    """A fitted model that holds a chain of dense layers."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.chain = model.chain_
        self.layers = self.chain.layers
        self.readout = self.chain.readout
        if not isinstance(self.layers[0], Dense):
            raise InputError("format='float' has no core; fit the model in a fixed-point format")

    def encode(self, X: Any) -> Values:
        return {"x": self.model.stored_inputs(X)}

    def answers(self, readout: Array) -> Array:
        if self.readout is Readout.VALUES:
            readout = self.chain.read(LayerSignals(readout, readout, 0))
        return np.asarray(self.model.answers(readout))

    def real_scores(self, sums: Array) -> Array:
        return np.asarray(self.chain.real_sums(LayerSignals(sums, sums, 0)))

    def recall(self, X: Any) -> Array:
        return np.asarray(self.model.predict(X))

    def examples(self, rng: np.random.Generator, count: int) -> Any:
        format = self.layers[0].input_format
        scaling = self.chain.input_scaling
        raw = Field.of("x", 1, format).random(rng, (count, self.chain.sizes[0]))
        shifts = rng.integers(0, max(format.bits // 2, 1), (count, 1))
        values = format.real(raw >> shifts)
        return values / np.where(scaling.gain, scaling.gain, 1) + scaling.offset

    def describe(self) -> str:
        format = self.layers[0].input_format
        scaling = self.chain.input_scaling
        preparation = ""
        if scaling.unit_length:
            preparation += "makes each sample one long, "
        if scaling.bounds is not None:
            preparation += "clips each feature to its bounds, "
        lines = [
            f"The host {preparation}computes `(feature - offset) * gain`, and rounds it into {format} "
            f"({format.rounding}, {format.overflow}).\n",
            f"    offset = {scaling.offset.tolist()}\n    gain = {scaling.gain.tolist()}\n",
        ]
        if scaling.bounds is not None:
            lower, upper = scaling.bounds.tolist()
            lines.append(f"    lower bounds = {lower}\n    upper bounds = {upper}\n")
        output_scaling = self.chain.output_scaling
        if output_scaling:
            result = "An answer" if self.readout is Readout.VALUES else "A score"
            lines.append(f"{result} is `value / gain + offset`, with the last layer's `value` as a real number.\n")
            lines.append(f"    offset = {output_scaling.offset.tolist()}\n    gain = {output_scaling.gain.tolist()}\n")
        classes = getattr(self.model, "classes_", None)
        if classes is not None:
            lines.append(f"The classes, in the core's order, are:\n\n    {classes.tolist()!r}\n")
        return "\n".join(lines)
