"""The fabric's top module, which puts a tick together."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from amaranth import Cat, Module, Signal, Value

from neurosim_hdl.circuits import delayed, named
from neurosim_hdl.design import Core
from neurosim_hdl.fabric.clocks import strike
from neurosim_hdl.fabric.elements import Elements
from neurosim_hdl.fabric.firing import fire
from neurosim_hdl.fabric.layout import SHARED, TICK_BITS, Group
from neurosim_hdl.fabric.learning import firing_signals, learn
from neurosim_hdl.fabric.machine import Machine
from neurosim_hdl.fabric.synapses import DelayLine, Synapses, listen

if TYPE_CHECKING:
    from neurosim_hdl.fabric.design import FabricDesign  # noqa: F401 (named in the base class)


class Fabric(Core["FabricDesign"]):
    """Each request runs one tick. The request is read where it stands, and taken once that is done.

    A reset returns the network to tick 0, learned weights included.
    """

    machine: Machine  # once elaborated

    def elaborate(self, platform: Any) -> Module:
        m, layout = Module(), self.design.layout
        asked = self.design.request.split(self.request.payload)
        busy, fresh = Signal(name="busy"), Signal(init=1, name="fresh")
        start = named(m, self.request.valid & ~busy, "start")
        machine = self.machine = Machine(m, start, fresh | asked["restart"], self.design.key)
        with m.If(start):
            m.d.sync += [busy.eq(1), fresh.eq(0)]

        populations = [Elements(machine, layer) for layer in layout.layers]
        outputs: dict[Group, Sequence[Value]] = {pes.layer: pes.outputs for pes in populations}
        outputs |= {group: group.outputs.split(asked[group.label]) for group in layout.inputs}
        heard = dict.fromkeys(wiring.source for wiring in layout.wirings)
        lines = {group: DelayLine(machine, group) for group in heard}
        synapses = {wiring: Synapses(machine, wiring, lines[wiring.source]) for wiring in layout.wirings}

        # Once the last tick's outputs are on their delay lines, no PE can see what another does in this one.
        sends = [partial(line.send, outputs[group]) for group, line in lines.items()]
        reviews = [partial(synapses[w].review, partial(self.show, m, w.label)) for w in layout.learners]
        for task in machine.side_by_side(sends + reviews):
            task()
        m.d.comb += self.request.ready.eq(machine.go)
        strike(machine, populations)
        for pes in populations:
            _take_turn(pes, [synapses[wiring] for wiring in pes.layer.incoming])
        m.d.comb += machine.finish.eq(machine.go)

        done = delayed(m, machine.finish, "done")
        for pes in populations:
            self.show(m, pes.layer.label, Cat(Cat(pes.held[name]) for name in pes.layer.fields), done)
        self.show(m, SHARED, machine.watched(), done)
        answer = Cat(*(Cat(pes.outputs) for pes in populations), machine.tick[:TICK_BITS])
        m.d.comb += self.response.payload.eq(answer)
        with m.If(machine.finish):
            m.d.sync += self.response.valid.eq(1)
        with m.If(self.response.valid & self.response.ready):
            m.d.sync += [self.response.valid.eq(0), busy.eq(0)]
        return m


def _take_turn(pes: Elements, incoming: Sequence[Synapses]) -> None:
    """Deliver, fire, learn."""
    listen(pes, incoming)
    lagged = any(synapses.traces for synapses in incoming)
    before = firing_signals(pes, lagged)
    fire(pes)
    for synapses in incoming:
        rule, program = synapses.wiring.link.learning, synapses.wiring.link.program
        if rule is not None and program is not None:
            learn(pes, synapses, rule, program, before if rule.lagged else firing_signals(pes))
