"""Layers with constant weights, which take a request in every cycle."""

from typing import TYPE_CHECKING, Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.memory import Memory

from neurosim_hdl.circuits import delayed, exceeds, later, named, total
from neurosim_hdl.design import Core, Form
from neurosim_hdl.frames import Field
from neurosim_hdl.layers.adders import shared_products
from neurosim_hdl.layers.neuron import activate, activation_cycles
from neurosim_hdl.layers.stage import Stage

if TYPE_CHECKING:
    from neurosim_hdl.layers.design import LayersDesign  # noqa: F401


class PipelinedLayers(Core["LayersDesign"]):
    """Every stage moves on together, unless a response is waiting to be taken."""

    def elaborate(self, platform: Any) -> Module:
        m, stages = Module(), self.design.stages
        go = named(m, ~self.response.valid | self.response.ready, "go")
        m.d.comb += self.request.ready.eq(go)

        inputs = stages[0].inputs.split(self.request.payload)
        values, valid = [named(m, x, f"x_{i}") for i, x in enumerate(inputs)], self.request.valid
        for stage in stages:
            if self.design.form is Form.SHARED:
                products, cycles = shared_products(m, stage.layer.weights, stage.inputs, values, go, stage.name)
            else:
                products, cycles = [(1, product) for product in _products(m, stage, values)], 0
            sums = _sums(m, stage, products, go)
            valid = later(m, valid, cycles + 1, f"{stage.name}_sum", go)
            self.show(m, f"{stage.name}_sums", Cat(sums), valid & go)

            table = stage.table.place(m) if stage.table else None
            values = [activate(m, stage, net, table, go, f"{stage.name}_pe{j}") for j, net in enumerate(sums)]
            valid = later(m, valid, activation_cycles(stage), f"{stage.name}_output", go)
            if stage is not stages[-1]:
                self.show(m, f"{stage.name}_outputs", _word(values, stage.outputs), valid & go)

        if stages[-1].transfer is None:
            answer, rounds = _argmax(m, values, go)
            valid = later(m, valid, rounds, "winner", go)
        else:
            answer = _word(values, stages[-1].outputs)
        m.d.comb += [self.response.payload.eq(answer), self.response.valid.eq(valid)]
        return m


def _word(values: list[Value], field: Field) -> Value:
    return Cat(value[: field.bits] for value in values)


def _constant(m: Module, memory: Memory, address: int, name: str) -> Value:
    """A word that synthesis folds into the logic, and that a reader still finds in one table."""
    port = memory.read_port(domain="comb")
    port.data.name = f"{name}_{address}"
    m.d.comb += port.addr.eq(address)
    return port.data


def _products(m: Module, stage: Stage, inputs: list[Value]) -> list[Value]:
    weights = stage.weights.place(m)
    rows = [
        stage.weights.field.split(_constant(m, weights, i, f"{stage.name}_weights_from")) for i in range(len(inputs))
    ]
    return [total([x * w for x, w in zip(inputs, column, strict=True)]) for column in zip(*rows, strict=True)]


def _sums(m: Module, stage: Stage, products: list[tuple[int, Value]], go: Value) -> list[Value]:
    biases = stage.biases.place(m)
    sums = [Signal(stage.sums.shape, name=f"{stage.name}_pe{j}_sum", reset_less=True) for j in range(len(products))]
    for j, (sign, product) in enumerate(products):
        (bias,) = stage.biases.field.split(_constant(m, biases, j, f"{stage.name}_bias"))
        bias = bias.shift_left(stage.layer.bias_shift)
        with m.If(go):
            m.d.sync += sums[j].eq(bias + product if sign > 0 else bias - product)
    return sums


def _argmax(m: Module, values: list[Value], go: Value) -> tuple[Value, int]:
    """A knock-out, one round a cycle; the lower index wins a tie. Returns the index and the rounds."""
    players, rounds = [(value, Const(index)) for index, value in enumerate(values)], 0
    while len(players) > 1:
        winners = []
        for match, start in enumerate(range(0, len(players), 2)):
            (best, index), name = players[start], f"round{rounds}_match{match}"
            for rival, its_index in players[start + 1 : start + 2]:
                wins = named(m, exceeds(rival, best), f"{name}_upset")
                best, index = Mux(wins, rival, best), Mux(wins, its_index, index)
            best = delayed(m, best, f"{name}_sum", go, data=True) if len(players) > 2 else best
            winners.append((best, delayed(m, index, f"{name}_index", go, data=True)))
        players, rounds = winners, rounds + 1
    return players[0][1], rounds
