"""The scans of a tick: an input's, which sends its values on, and a population's, which updates its PEs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from amaranth import Cat, Mux, Value

from neurosim.network.connections import NET
from neurosim_hdl.circuits import packed, resized, unit
from neurosim_hdl.fabric.clocks import find_turn, strikes
from neurosim_hdl.fabric.datapath import DRAW_LEAD, Datapath, PopulationMemory, unless_spare
from neurosim_hdl.fabric.delivery import Delivery
from neurosim_hdl.fabric.gather import Gather
from neurosim_hdl.fabric.groups import FabricGroup, FabricPopulation, PEVariable, sum_name
from neurosim_hdl.fabric.layout import Layout
from neurosim_hdl.fabric.learning import Learner, Show
from neurosim_hdl.fabric.machine import Machine
from neurosim_hdl.fabric.memories import READ_STAGES, Bank, part_of
from neurosim_hdl.fabric.neurons import fire, is_high
from neurosim_hdl.fabric.pipeline import Lane
from neurosim_hdl.fabric.streams import Responder
from neurosim_hdl.frames import Field
from neurosim_hdl.networks.layout import count_name
from neurosim_hdl.operators import is_constant, sum_of, times

Synapses = Delivery | Gather


def scan_input(machine: Machine, group: FabricGroup, given: Bank, listeners: Sequence[Synapses]) -> None:
    """A task that gives an input's values, as the last request left them, to the connections from it."""
    m = unit(machine.top, group.label, f"Gives the values of the input {group.label} to the connections from it.")
    with machine.for_each(m, group.words, f"{group.label}_scan") as lane:
        numbers = given.read(lane, lane.index)
        before: list[Value] = []
        sent = None
        if any(listener.needs_previous for listener in listeners):
            sent = machine.bank(m, replace(given.field, name=f"{group.label}_sent"), group.words)
            before = [Mux(machine.is_tick_1, 0, value) for value in sent.read(lane, lane.index)]
        lane.step()
        values = [unless_spare(lane, group, place, number) for place, number in enumerate(numbers)]
        if sent is not None:
            sent.write(lane, lane.index, values)
        for listener in listeners:
            listener.hear(lane, values, before)


@dataclass
class PopulationScan:
    """Each word of PEs goes down the datapaths: the clock strikes, the sums arrive, and the neurons fire."""

    machine: Machine
    layout: Layout
    layer: FabricPopulation
    incoming: Sequence[Synapses]
    listeners: Sequence[Synapses]
    learners: Sequence[Learner]
    responder: Responder

    def scan(self, show: Show) -> None:
        layer = self.layer
        purpose = f"Scans the PEs of the population {layer.label}, and fires those whose clocks strike."
        m = unit(self.machine.top, layer.label, purpose)
        turn = find_turn(self.machine, m, layer)
        lead = 1 + max([READ_STAGES, *(synapses.lead for synapses in self.incoming)])  # for `_sums`
        if layer.uses_generator:
            lead = DRAW_LEAD
        with self.machine.for_each(m, layer.words, f"{layer.label}_scan", lead) as lane:
            memory = PopulationMemory(self.machine, m, layer, self._sums)
            pes = [Datapath(lane, memory, place) for place in range(layer.width)]
            outputs = [self._output(pe, turn) for pe in pes]
            for learner in self.learners:
                learner.note(pes, outputs)
            self._send(pes, outputs)
            show(self._probe_word(pes, outputs), pes[0].valid)

    def _sums(self, lane: Lane, port: str) -> list[Value]:
        """The sums on a port, in registers, of the PEs at the lane's stage."""
        layer = self.layer
        early = lane.earlier(1)
        terms = []
        for synapses in self.incoming:
            wiring = synapses.wiring
            if wiring.link.port == port:
                terms.append([times(value, wiring.scale) for value in synapses.sums(early)])
        if port == NET and not layer.is_arbiter:
            biases = self.machine.loaded(f"{layer.label}_biases")
            if not terms:
                return biases.fetch(lane, "bias")
            terms.append(biases.fetch(early, "bias"))
        field = self.layout.insides(layer)[sum_name(port)]
        totals = (_fitted(sum_of(column), field) for column in zip(*terms, strict=True))
        return [early.register(total, f"{field.name}{place}") for place, total in enumerate(totals)]

    def _output(self, pe: Datapath, turn: Value | None) -> Value:
        """The PE's output as this tick leaves it, in a register."""
        pe.struck = pe.keep(strikes(pe, turn), "struck")
        winners = [synapses.winner for synapses in self.incoming if isinstance(synapses, Gather)]
        output = winners[0] if self.layer.is_arbiter else fire(pe)
        variable = self.layer.output
        if not is_constant(pe.struck(), 1):
            output = Mux(pe.struck(), output, pe.recall(variable))
        output = unless_spare(pe, self.layer, pe.place, self._initially(pe, output))
        return pe.latch(_fitted(output, Field.holding("output", 1, variable.extremes)), "output")

    def _initially(self, pe: Datapath, later: Value) -> Value:
        """The PE's first output in tick 0, and then `later`."""
        if self._cue is None:
            return pe.initially(self.layer.output, later)
        low, high = self.layer.extremes
        starts_high = part_of(self._cue.numbers, pe.index, self.layer.width)[pe.place]
        return Mux(self.machine.is_tick_0, Mux(starts_high, high, low), later)

    @cached_property
    def _cue(self) -> Bank | None:
        """The one word that holds the population's cue, if it has one."""
        cue = self.layout.cues.get(self.layer.plan.name)
        return None if cue is None else self.responder.given(cue.label)

    def _send(self, pes: Sequence[Datapath], outputs: Sequence[Value]) -> None:
        """The outputs go to the connections from the population, to the response, and to local memory."""
        layer = self.layer
        lane = pes[0]
        before = []
        if any(listener.needs_previous for listener in self.listeners):
            before = [Mux(self.machine.is_tick_0, 0, pe.recall(layer.output)) for pe in pes]
        for listener in self.listeners:
            listener.hear(lane, outputs, before)
        self.responder.write(lane, layer.label, outputs)
        if layer in self.layout.counted:
            self.responder.write(lane, count_name(layer), list(map(self._count, pes, outputs)))
        if lane.memory.holds(layer.output):
            for pe, output in zip(pes, outputs, strict=True):
                pe.write(layer.output, output)

    def _count(self, pe: Datapath, output: Value) -> Value:
        """The ticks of this request that the PE has spent high."""
        variable = PEVariable("tally", (0, self.responder.most_ticks))
        so_far = Mux(self.responder.is_first_tick, 0, pe.recall(variable))
        count = pe.wire(unless_spare(pe, self.layer, pe.place, so_far + is_high(pe, output)), "count")
        pe.write(variable, count)
        return count

    def _probe_word(self, pes: Sequence[Datapath], outputs: Sequence[Value]) -> Value:
        layer = self.layer
        shown = {sum_name(port): [pe.sum(port) for pe in pes] for port in layer.ports}
        shown |= {variable.name: [pe.latest[variable.name]() for pe in pes] for variable in layer.variables.values()}
        shown["struck"] = [pe.struck() for pe in pes]
        for name, values in shown.items():
            shown[name] = [unless_spare(pe, layer, pe.place, value) for pe, value in zip(pes, values, strict=True)]
        shown["output"] = list(outputs)
        fields = self.layout.insides(layer)
        return Cat(packed(field, shown[name]) for name, field in fields.items())


def _fitted(value: Value, field: Field) -> Value:
    """A value that is known to lie within `field`, in just its bits."""
    bits = resized(value, field.bits)
    return bits.as_signed() if field.signed else bits
