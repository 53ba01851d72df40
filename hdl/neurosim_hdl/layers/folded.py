"""Layers with a few multipliers each, and weights in RAM."""

from typing import TYPE_CHECKING, Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream
from amaranth.lib.memory import Memory

from neurosim_hdl.circuits import count_to, delayed, exceeds, later, named
from neurosim_hdl.design import Core
from neurosim_hdl.layers.neuron import activate, activation_cycles
from neurosim_hdl.layers.stage import Stage
from neurosim_hdl.stores import NO_COLLISIONS, connect_loader

if TYPE_CHECKING:
    from neurosim_hdl.layers.design import LayersDesign  # noqa: F401


class FoldedLayers(Core["LayersDesign"]):
    """Each layer takes its inputs one at a time, then hands its outputs on one at a time."""

    def elaborate(self, platform: Any) -> Module:
        m, stages = Module(), self.design.stages
        memories = {store.name: store.place(m, NO_COLLISIONS) for store in self.design.stores}
        connect_loader(m, self.load, [memories[store.name] for store in self.design.loadable])

        link = self.request
        for stage in stages:
            link = self._layer(m, stage, link, memories)
            if stage is not stages[-1]:
                self.show(m, f"{stage.name}_outputs", link.payload, link.valid & link.ready)
        if stages[-1].transfer is None:
            self._argmax(m, link, stages[-1].sums.count)
        else:
            m.d.comb += [self.response.payload.eq(link.payload), self.response.valid.eq(link.valid)]
            m.d.comb += link.ready.eq(self.response.ready)
        return m

    def _layer(self, m: Module, stage: Stage, inputs: Any, memories: dict[str, Memory]) -> Any:
        name, bits = stage.name, stage.sum_bits
        outputs = stream.Signature(stage.outputs.shape).create(path=(f"{name}_out",))
        # The argmax is ready unless its answer waits; other listeners may wait for `valid`.
        go = named(m, ~outputs.valid | outputs.ready if stage.transfer else outputs.ready, f"{name}_go")
        taking, giving = Signal(init=1, name=f"{name}_taking"), Signal(name=f"{name}_giving")

        # Each input meets one word of weights for each group of PEs.
        reading = named(m, taking & inputs.valid, f"{name}_reading")
        address, last_word = count_to(m, stage.inputs.count * stage.groups, reading, f"{name}_address")
        _, last_group = count_to(m, stage.groups, reading, f"{name}_group")
        row = memories[stage.weights.name].read_port()
        m.d.comb += [row.addr.eq(address), inputs.ready.eq(taking & last_group)]
        x = Signal(stage.inputs.shape, name=f"{name}_x", reset_less=True)
        m.d.sync += x.eq(inputs.payload)
        products = [
            delayed(m, x * weight, f"{name}_product_{lane}", data=True)
            for lane, weight in enumerate(stage.weights.field.split(row.data))
        ]
        adding = delayed(m, delayed(m, reading, f"{name}_multiplying"), f"{name}_adding")
        complete = delayed(m, delayed(m, reading & last_word, f"{name}_all_read"), f"{name}_complete")

        # The sums form a ring: the lowest group is updated or handed on, and moves to the top.
        picking = named(m, giving & go, f"{name}_picking")
        pe, last_pe = count_to(m, stage.sums.count, picking, f"{name}_pe")
        lane, last_lane = count_to(m, stage.lanes, picking, f"{name}_lane", restart=last_pe)
        ring = Signal(stage.groups * stage.lanes * bits, name=f"{name}_ring")
        head = named(m, ring[: stage.lanes * bits], f"{name}_head")
        sums = Cat((head.word_select(k, bits).as_signed() + product)[:bits] for k, product in enumerate(products))
        with m.If(adding | picking & last_lane):
            m.d.sync += ring.eq(Cat(ring[len(head) :], Mux(giving, 0, sums)))
        with m.If(reading & last_word):
            m.d.sync += taking.eq(0)
        with m.If(complete):
            m.d.sync += giving.eq(1)
        with m.If(picking & last_pe):
            m.d.sync += [giving.eq(0), taking.eq(1)]

        # One PE a cycle gets its bias, and goes through the activation.
        entry = memories[stage.biases.name].read_port()
        m.d.comb += [entry.addr.eq(pe), entry.en.eq(go)]
        (bias,) = stage.biases.field.split(entry.data)
        picked = delayed(m, head.word_select(lane, bits).as_signed(), f"{name}_picked", go, data=True)
        biased = (picked + bias.shift_left(stage.layer.bias_shift))[:bits].as_signed()
        total = delayed(m, biased, f"{name}_sum", go, data=True)
        valid = later(m, giving, 2, f"{name}_sum", go)
        self.show(m, f"{name}_sums", total, valid & go)
        output = activate(m, stage, total, memories[stage.table.name] if stage.table else None, go, name)
        valid = later(m, valid, activation_cycles(stage), f"{name}_output", go)
        m.d.comb += [outputs.payload.eq(output), outputs.valid.eq(valid)]
        return outputs

    def _argmax(self, m: Module, sums: Any, count: int) -> None:
        taken: Value = named(m, sums.valid & sums.ready, "sum_taken")
        index, last = count_to(m, count, taken, "rival")
        best = Signal.like(sums.payload, name="best_sum", reset_less=True)
        m.d.comb += sums.ready.eq(~self.response.valid)
        with m.If(taken & ((index == 0) | exceeds(sums.payload, best))):
            m.d.sync += [best.eq(sums.payload), self.response.payload.eq(index)]
        m.d.sync += self.response.valid.eq(Mux(self.response.valid, ~self.response.ready, taken & last))
