"""From words of inputs and weights to the sum of each PE."""

from typing import Any

from amaranth import Module, Mux, Signal, Value, signed
from amaranth.lib.wiring import Component, In, Out

from neurosim_hdl.circuits import delayed, later, named
from neurosim_hdl.frames import Field
from neurosim_hdl.layers.folded.folding import Folding
from neurosim_hdl.layers.folded.sequencer import take_turns
from neurosim_hdl.operators import product


class DotProduct(Component):
    """A multiplier for each lane, and a tree of adders. It takes a word of inputs and one of weights in each cycle.

    Ports
    -----
    advance : in
        While it is low, everything is held.
    inputs, weights : in
    dot : out
        The sum of their products, `1 + folding.adder_levels` advances later.
    """

    def __init__(self, folding: Folding) -> None:
        self.folding = folding
        super().__init__(
            {
                "advance": In(1),
                "inputs": In(folding.inputs.width),
                "weights": In(folding.weights.width),
                "dot": Out(signed(folding.total_bits)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        folding = self.folding
        inputs = folding.inputs.split(self.inputs)
        weights = folding.weights.split(self.weights)
        terms = [product(value, weight) for value, weight in zip(inputs, weights, strict=True)]
        terms = self._register(m, terms, 1, "product")
        for level in range(1, folding.adder_levels + 1):
            pairs = [terms[start : start + 2] for start in range(0, len(terms), 2)]
            terms = self._register(m, [sum(pair[1:], pair[0]) for pair in pairs], 1 << level, f"level{level}_sum")
        m.d.comb += self.dot.eq(terms[0])
        return m

    def _register(self, m: Module, terms: list[Value], products: int, name: str) -> list[Value]:
        """Registers that are just wide enough for sums of so many `products`."""
        least, greatest = self.folding.product_range
        shape = Field.holding(name, 1, [products * least, products * greatest]).shape
        registers: list[Value] = []
        for number, term in enumerate(terms):
            register = Signal(shape, name=f"{name}{number}", reset_less=True)
            with m.If(self.advance):
                m.d.sync += register.eq(term)
            registers.append(register)
        return registers


class Accumulator(Component):
    """Adds up the dot products of one PE after another, and applies the PE's gain and its bias.

    Ports
    -----
    advance : in
        While it is low, everything is held.
    dot, dot_valid, dot_is_last : in
        The last dot product of a PE completes it.
    pe : out
        The PE of `dot`, counted through all the layers.
    bias, gain : in
        Those of `pe`, one advance later. There is no `gain` unless a layer has gains.
    sum : out
    sum_layer : out, one-hot
        The layer whose PE has this sum. It is 0 between sums.
    sum_ends_layer : out
    """

    def __init__(self, folding: Folding) -> None:
        self.folding = folding
        ports = {
            "advance": In(1),
            "dot": In(signed(folding.total_bits)),
            "dot_valid": In(1),
            "dot_is_last": In(1),
            "pe": Out(folding.pe.bits),
            "bias": In(folding.biases.field.shape),
            "sum": Out(signed(folding.sum_bits)),
            "sum_layer": Out(len(folding.stages)),
            "sum_ends_layer": Out(1),
        }
        if folding.gains:
            ports["gain"] = In(folding.gains.field.shape)
        super().__init__(ports)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        folding = self.folding
        total = Signal.like(self.dot, name="total", reset_less=True)
        starts_pe = Signal(init=1, name="starts_pe")
        with m.If(self.advance & self.dot_valid):
            m.d.sync += total.eq(Mux(starts_pe, 0, total) + self.dot)
            m.d.sync += starts_pe.eq(self.dot_is_last)

        # The PE's bias and gain are read while its last dot product is added.
        completing = named(m, self.dot_valid & self.dot_is_last, "completing")
        turn = take_turns(m, folding.sizes, completing & self.advance)
        m.d.comb += self.pe.eq(turn.pe)
        bias = self.bias
        scaled: Value = total
        cycles = 2
        if folding.gains:
            scaled = delayed(m, product(total, self.gain), "scaled", self.advance, data=True)
            bias = delayed(m, bias, "held_bias", self.advance, data=True)
            cycles += 1
        biased = scaled + bias.shift_left(folding.bias_shift)
        m.d.comb += self.sum.eq(delayed(m, biased, "biased", self.advance, data=True))
        m.d.comb += self.sum_layer.eq(later(m, Mux(completing, turn.layer, 0), cycles, "layer", self.advance))
        m.d.comb += self.sum_ends_layer.eq(later(m, turn.ends_layer, cycles, "ending", self.advance))
        return m
