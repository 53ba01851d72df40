"""The folded core: its units, and the wires between them."""

from typing import Any

from amaranth import Cat, Module, Value
from amaranth.lib import wiring

from neurosim_hdl.circuits import later, named, resized, select
from neurosim_hdl.design import Core
from neurosim_hdl.layers.folded.buffer import InputBuffer
from neurosim_hdl.layers.folded.datapath import Accumulator, DotProduct
from neurosim_hdl.layers.folded.outputs import LayerActivation, RunningArgmax
from neurosim_hdl.layers.folded.parameters import Parameters
from neurosim_hdl.layers.folded.sequencer import WordSequencer
from neurosim_hdl.layers.layout import LayersLayout


class FoldedLayers(Core[LayersLayout]):
    """The PEs of all layers take turns at one row of multipliers. It all stands still while a response waits."""

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        folding = self.design.folding
        m.submodules.sequencer = sequencer = WordSequencer(folding)
        m.submodules.input_buffer = buffer = InputBuffer(folding)
        m.submodules.parameters = parameters = Parameters(folding)
        m.submodules.dot_product = dot_product = DotProduct(folding)
        m.submodules.accumulator = accumulator = Accumulator(folding)
        wiring.connect(m, wiring.flipped(self.load), parameters.load)
        advance = named(m, ~self.response.valid | self.response.ready, "go")
        for unit in (buffer, parameters, dot_product, accumulator):
            m.d.comb += unit.advance.eq(advance)

        # A layer starts when all its inputs are in the buffer, and then reads a word in every cycle.
        wiring.connect(m, wiring.flipped(self.request), buffer.request)
        m.d.comb += sequencer.step.eq(buffer.complete & advance)
        m.d.comb += buffer.layer.eq(sequencer.layer)
        m.d.comb += buffer.word.eq(sequencer.word)
        m.d.comb += buffer.layer_done.eq(sequencer.layer_done)
        m.d.comb += parameters.layer.eq(sequencer.layer)
        m.d.comb += parameters.step.eq(sequencer.step)

        cycles_to_dot = 2 + folding.adder_levels  # with the RAMs' own
        m.d.comb += dot_product.inputs.eq(buffer.inputs)
        m.d.comb += dot_product.weights.eq(parameters.weights)
        m.d.comb += accumulator.dot.eq(dot_product.dot)
        m.d.comb += accumulator.dot_valid.eq(later(m, buffer.complete, cycles_to_dot, "word", advance))
        m.d.comb += accumulator.dot_is_last.eq(later(m, sequencer.last_word, cycles_to_dot, "last_word", advance))
        m.d.comb += parameters.pe.eq(accumulator.pe)
        m.d.comb += accumulator.bias.eq(parameters.bias)
        if folding.gains:
            m.d.comb += accumulator.gain.eq(parameters.gain)

        *hidden, last = self._activations(m, accumulator, advance)
        self._store_outputs(m, hidden, buffer, advance)
        self._respond(m, last, advance)
        return m

    def _activations(self, m: Module, accumulator: Accumulator, advance: Value) -> list[LayerActivation]:
        activations = []
        for stage, sum_valid in zip(self.design.stages, accumulator.sum_layer, strict=True):
            m.submodules[f"{stage.name}_activation"] = activation = LayerActivation(stage)
            m.d.comb += activation.advance.eq(advance)
            m.d.comb += activation.sum.eq(accumulator.sum)
            m.d.comb += activation.sum_valid.eq(sum_valid)
            m.d.comb += activation.sum_ends_layer.eq(accumulator.sum_ends_layer)
            self.show(m, f"{stage.name}_sums", activation.sum, sum_valid & advance)
            activations.append(activation)
        return activations

    def _store_outputs(self, m: Module, hidden: list[LayerActivation], buffer: InputBuffer, advance: Value) -> None:
        """At most one hidden layer has an output in any cycle."""
        for activation in hidden:
            self.show(m, f"{activation.stage.name}_outputs", activation.output, activation.output_valid & advance)
        if not hidden:
            return
        valid = Cat(activation.output_valid for activation in hidden)
        outputs = [resized(activation.output, len(buffer.output)) for activation in hidden]
        m.d.comb += buffer.output.eq(select(valid[1:], outputs[1:], outputs[0]))
        m.d.comb += buffer.output_valid.eq(valid.any())
        m.d.comb += buffer.output_ends_layer.eq(Cat(activation.output_ends_layer for activation in hidden).any())

    def _respond(self, m: Module, last: LayerActivation, advance: Value) -> None:
        answer: LayerActivation | RunningArgmax = last
        if self.design.finds_winner:
            m.submodules.argmax = answer = RunningArgmax(last.stage.sums)
            m.d.comb += answer.advance.eq(advance)
            m.d.comb += answer.sum.eq(last.output)
            m.d.comb += answer.sum_valid.eq(last.output_valid)
        m.d.comb += self.response.payload.eq(answer.output)
        m.d.comb += self.response.valid.eq(answer.output_valid)
