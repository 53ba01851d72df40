"""The fabric's top module, which puts a tick together."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value

from neurosim_hdl.circuits import delayed
from neurosim_hdl.design import Core, Design
from neurosim_hdl.fabric.delivery import Delivery
from neurosim_hdl.fabric.gather import Gather
from neurosim_hdl.fabric.groups import FabricGroup, FabricPopulation
from neurosim_hdl.fabric.layout import SHARED, Layout
from neurosim_hdl.fabric.learning import Learner
from neurosim_hdl.fabric.machine import Machine
from neurosim_hdl.fabric.rows import Rows
from neurosim_hdl.fabric.scan import PopulationScan, Synapses, scan_input
from neurosim_hdl.fabric.sequencer import Task
from neurosim_hdl.fabric.streams import Responder

STARTING = "starting"  # in a workload: whether it is tick 0. A connection's label there gives the words that it reads.


class Fabric(Core[Design]):
    """Runs a network whose PEs take turns at a few datapaths.

    A tick has two halves. First all connections deliver, side by side. Then all populations fire, and learn.

    A reset, or new weights, return the network to tick 0, learned weights included.
    """

    machine: Machine  # once elaborated

    def __init__(self, design: Design, layout: Layout) -> None:
        super().__init__(design)
        self.layout = layout

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        machine = Machine(m, self.design.loadable)
        self.machine = machine
        self._responder = Responder(machine, self.layout)
        self._synapses: list[Synapses] = [
            Delivery(machine, wiring) if isinstance(wiring, Rows) else Gather(machine, wiring)
            for wiring in self.layout.wirings
        ]
        self._deliveries = [synapses for synapses in self._synapses if isinstance(synapses, Delivery)]
        self._deliver_or_wipe()
        self._fire()
        load = getattr(self, "load")  # noqa: B009 (the signature makes it)
        self._responder.serve(self.request, self.response, load.valid)
        machine.connect_loader(load)
        self._show_shared(m)
        return m

    def _from(self, group: FabricGroup) -> list[Synapses]:
        return [synapses for synapses in self._synapses if synapses.wiring.source is group]

    def _deliver_or_wipe(self) -> None:
        """Nothing arrives in tick 0, in which the rings are emptied instead."""
        if not self._synapses:
            return
        machine = self.machine
        deliveries: list[Task] = [partial(self._send_input, group) for group in self.layout.inputs if self._from(group)]
        deliveries += [synapses.deliver for layer in self.layout.layers for synapses in self._from(layer)]
        wipes = [delivery.ring.wipe for delivery in self._deliveries if delivery.needs_wipe]
        machine.either(
            machine.is_tick_0,
            STARTING,
            if_true=partial(machine.side_by_side, wipes, "wipes"),
            if_false=partial(machine.side_by_side, deliveries, "deliveries"),
        )

    def _send_input(self, group: FabricGroup) -> None:
        listeners = self._from(group)
        scan_input(self.machine, group, self._responder.given(group.label), listeners)
        self.machine.side_by_side([synapses.deliver for synapses in listeners], f"{group.label}_deliveries")

    def _fire(self) -> None:
        """The populations that need the generator take turns at it."""
        drawing = [layer for layer in self.layout.layers if layer.uses_generator]
        queues = [[layer] for layer in self.layout.layers if not layer.uses_generator]
        if drawing:
            queues.append(drawing)
        self.machine.side_by_side([partial(self._update, queue) for queue in queues], "populations")

    def _update(self, layers: Sequence[FabricPopulation]) -> None:
        for layer in layers:
            incoming = [synapses for synapses in self._synapses if synapses.wiring.target is layer]
            learners = list(filter(None, map(_learner, incoming)))
            show = partial(self._show_after_tick_0, layer.label)
            listeners = self._from(layer)
            PopulationScan(self.machine, self.layout, layer, incoming, listeners, learners, self._responder).scan(show)
            for learner in learners:
                learner.learn(partial(self._show_after_tick_0, learner.name))

    def _show_after_tick_0(self, probe: str, payload: Value, valid: Value) -> None:
        self.show(self.machine.top, probe, payload, valid & ~self.machine.is_tick_0)

    def _show_shared(self, m: Module) -> None:
        """The cycles that each tick took, a whole draw, and the words that each fixed connection read."""
        cycles = Signal(32, name="cycles", reset_less=True)
        m.d.sync += cycles.eq(Mux(self.machine.begin, 1, cycles + 1))
        words_read = [delivery.words_read for delivery in self._deliveries]
        tick_ended = delayed(m, self.machine.go, "tick_ended")
        self.show(m, SHARED, Cat(cycles, self.machine.idle_draw(), *words_read), tick_ended)


def _learner(synapses: Synapses) -> Learner | None:
    link = synapses.wiring.link
    if not isinstance(synapses, Gather) or synapses.learned is None or link.learning is None or link.program is None:
        return None
    return Learner(synapses, synapses.learned, link.learning, link.program)
