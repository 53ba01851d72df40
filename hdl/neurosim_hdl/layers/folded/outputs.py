"""What becomes of the sums, which arrive one at a time."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib.wiring import Component, In, Out

from neurosim_hdl.circuits import count_to, exceeds, later, named
from neurosim_hdl.frames import Field
from neurosim_hdl.layers.neuron import activate, activation_cycles
from neurosim_hdl.layers.stage import LayerStage


class LayerActivation(Component):
    """The activation function of one layer.

    Ports
    -----
    advance : in
        While it is low, everything is held.
    sum, sum_valid, sum_ends_layer : in
    output, output_valid, output_ends_layer : out
        The last is high only with a valid output.
    """

    def __init__(self, stage: LayerStage) -> None:
        self.stage = stage
        super().__init__(
            {
                "advance": In(1),
                "sum": In(stage.sums.shape),
                "sum_valid": In(1),
                "sum_ends_layer": In(1),
                "output": Out(stage.outputs.shape),
                "output_valid": Out(1),
                "output_ends_layer": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        stage = self.stage
        table = stage.table.place(m) if stage.table else None
        cycles = activation_cycles(stage)
        ending = Mux(self.sum_valid, self.sum_ends_layer, 0)
        m.d.comb += self.output.eq(activate(m, stage, self.sum, table, self.advance, "pe"))
        m.d.comb += self.output_valid.eq(later(m, self.sum_valid, cycles, "pe", self.advance))
        m.d.comb += self.output_ends_layer.eq(later(m, ending, cycles, "ending", self.advance))
        return m


class RunningArgmax(Component):
    """Finds the index of the greatest of a layer's sums, the first on a tie.

    Ports
    -----
    advance : in
        While it is low, everything is held.
    sum, sum_valid : in
    output, output_valid : out
        The index, one advance after the last sum.
    """

    def __init__(self, sums: Field) -> None:
        self.sums = sums
        super().__init__(
            {
                "advance": In(1),
                "sum": In(sums.shape),
                "sum_valid": In(1),
                "output": Out(Field.index("winner", sums.count).bits),
                "output_valid": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        taken = named(m, self.sum_valid & self.advance, "taken")
        rival, last_rival = count_to(m, self.sums.count, taken, "rival")
        best = Signal.like(self.sum, name="best_sum", reset_less=True)
        with m.If(taken & ((rival == 0) | exceeds(self.sum, best))):
            m.d.sync += best.eq(self.sum)
            m.d.sync += self.output.eq(rival)
        with m.If(self.advance):
            m.d.sync += self.output_valid.eq(self.sum_valid & last_rival)
        return m
