"""Layers with constant weights, which take a request in every cycle."""

from typing import Any, NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import Component, In, Out

from neurosim_hdl.circuits import delayed, exceeds, later, named, total
from neurosim_hdl.design import Core, Form
from neurosim_hdl.frames import Field
from neurosim_hdl.layers.adders import SignedValue, shared_products
from neurosim_hdl.layers.layout import LayersLayout
from neurosim_hdl.layers.neuron import activate, activation_cycles
from neurosim_hdl.layers.stage import LayerStage
from neurosim_hdl.stores import MemoryImage


class PipelinedLayers(Core[LayersLayout]):
    """Every stage advances together, unless a response is waiting to be taken."""

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        stages = self.design.stages
        advance = named(m, ~self.response.valid | self.response.ready, "go")
        m.d.comb += self.request.ready.eq(advance)

        units: list[ConstantLayer | Tournament] = []
        for stage in stages:
            m.submodules[stage.name] = layer = ConstantLayer(stage, self.design.form)
            self.show(m, f"{stage.name}_sums", layer.sums, layer.sums_valid & advance)
            if stage is not stages[-1]:
                self.show(m, f"{stage.name}_outputs", layer.outputs, layer.outputs_valid & advance)
            units.append(layer)
        if self.design.finds_winner:
            m.submodules.argmax = tournament = Tournament(stages[-1].sums)
            units.append(tournament)

        word = self.request.payload
        valid = self.request.valid
        for unit in units:
            m.d.comb += unit.advance.eq(advance)
            m.d.comb += unit.inputs.eq(word)
            m.d.comb += unit.inputs_valid.eq(valid)
            word = unit.outputs
            valid = unit.outputs_valid
        m.d.comb += self.response.payload.eq(word)
        m.d.comb += self.response.valid.eq(valid)
        return m


class ConstantLayer(Component):
    """A layer with a circuit for each PE, and its weights wired in.

    Ports
    -----
    advance : in
        While it is low, everything is held.
    inputs, inputs_valid : in
    sums, sums_valid : out
    outputs, outputs_valid : out
    """

    def __init__(self, stage: LayerStage, form: Form) -> None:
        self.stage = stage
        self.form = form
        super().__init__(
            {
                "advance": In(1),
                "inputs": In(stage.inputs.width),
                "inputs_valid": In(1),
                "sums": Out(stage.sums.width),
                "sums_valid": Out(1),
                "outputs": Out(stage.outputs.width),
                "outputs_valid": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        stage = self.stage
        advance = self.advance
        inputs = [named(m, value, f"x_{number}") for number, value in enumerate(stage.inputs.split(self.inputs))]
        if self.form is Form.SHARED:
            products, cycles = shared_products(m, stage.layer.weights, stage.inputs, inputs, advance, stage.name)
        else:
            products = _plain_products(m, stage, inputs)
            cycles = 0
        if stage.gains:
            products = _apply_gains(m, stage.gains, products)
        sums = _add_biases(m, stage, products, advance)
        m.d.comb += self.sums.eq(Cat(sums))
        m.d.comb += self.sums_valid.eq(later(m, self.inputs_valid, cycles + 1, "sum", advance))

        table = stage.table.place(m) if stage.table else None
        outputs = [activate(m, stage, pe_sum, table, advance, f"pe{pe}") for pe, pe_sum in enumerate(sums)]
        m.d.comb += self.outputs.eq(_word(outputs, stage.outputs))
        m.d.comb += self.outputs_valid.eq(later(m, self.sums_valid, activation_cycles(stage), "output", advance))
        return m


class Tournament(Component):
    """Finds the index of the greatest sum by knock-out, one round in a cycle. The lower index wins a tie.

    Ports
    -----
    advance : in
        While it is low, everything is held.
    inputs, inputs_valid : in
        The sums.
    outputs, outputs_valid : out
        The index.
    """

    def __init__(self, sums: Field) -> None:
        self.sums = sums
        super().__init__(
            {
                "advance": In(1),
                "inputs": In(sums.width),
                "inputs_valid": In(1),
                "outputs": Out(Field.index("winner", sums.count).bits),
                "outputs_valid": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        winner, rounds = _argmax(m, self.sums.split(self.inputs), self.advance)
        m.d.comb += self.outputs.eq(winner)
        m.d.comb += self.outputs_valid.eq(later(m, self.inputs_valid, rounds, "winner", self.advance))
        return m


def _word(values: list[Value], field: Field) -> Value:
    return Cat(value[: field.bits] for value in values)


def _constant(m: Module, memory: Memory, address: int, name: str) -> Value:
    """A word that synthesis folds into the logic, and that a reader still finds in one table."""
    port = memory.read_port(domain="comb")
    port.data.name = f"{name}_{address}"
    m.d.comb += port.addr.eq(address)
    return port.data


def _plain_products(m: Module, stage: LayerStage, inputs: list[Value]) -> list[SignedValue]:
    """Each column of `inputs @ weights`, with a multiplier for each weight."""
    weights = stage.weights.place(m)
    rows = []
    for address in range(len(inputs)):
        word = _constant(m, weights, address, "weights_from")
        rows.append(stage.weights.field.split(word))
    products = []
    for column in zip(*rows, strict=True):
        terms = [value * weight for value, weight in zip(inputs, column, strict=True)]
        products.append(SignedValue(1, total(terms)))
    return products


def _apply_gains(m: Module, store: MemoryImage, products: list[SignedValue]) -> list[SignedValue]:
    gains = store.place(m)
    scaled = []
    for pe, product in enumerate(products):
        (gain,) = store.field.split(_constant(m, gains, pe, "gain"))
        scaled.append(SignedValue(product.sign, product.value * gain))
    return scaled


def _add_biases(m: Module, stage: LayerStage, products: list[SignedValue], advance: Value) -> list[Value]:
    biases = stage.biases.place(m)
    sums = []
    for pe, product in enumerate(products):
        (stored_bias,) = stage.biases.field.split(_constant(m, biases, pe, "bias"))
        bias = stored_bias.shift_left(stage.layer.bias_shift)
        pe_sum = Signal(stage.sums.shape, name=f"pe{pe}_sum", reset_less=True)
        with m.If(advance):
            m.d.sync += pe_sum.eq(bias + product.value if product.sign > 0 else bias - product.value)
        sums.append(pe_sum)
    return sums


class _Contender(NamedTuple):
    score: Value
    pe: Value


def _argmax(m: Module, values: list[Value], advance: Value) -> tuple[Value, int]:
    """The index of the winner, and the rounds that it took."""
    contenders = [_Contender(value, Const(pe)) for pe, value in enumerate(values)]
    rounds = 0
    while len(contenders) > 1:
        winners = []
        for match, start in enumerate(range(0, len(contenders), 2)):
            name = f"round{rounds}_match{match}"
            score, pe = contenders[start]
            if start + 1 < len(contenders):
                rival = contenders[start + 1]
                rival_wins = named(m, exceeds(rival.score, score), f"{name}_upset")
                score = Mux(rival_wins, rival.score, score)
                pe = Mux(rival_wins, rival.pe, pe)
            if len(contenders) > 2:  # nothing reads the score of the final
                score = delayed(m, score, f"{name}_sum", advance, data=True)
            pe = delayed(m, pe, f"{name}_index", advance, data=True)
            winners.append(_Contender(score, pe))
        contenders = winners
        rounds += 1
    return contenders[0].pe, rounds
