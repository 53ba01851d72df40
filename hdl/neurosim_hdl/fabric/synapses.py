"""From outputs to sums: delay lines, weights, and the broadcast that brings them together in each PE."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from amaranth import Cat, Const, Mux, Signal, Value
from amaranth.lib.memory import Memory

from neurosim.network.connections import NET, TEACH
from neurosim_hdl.circuits import exceeds, named
from neurosim_hdl.fabric.elements import Elements
from neurosim_hdl.fabric.layout import Group, Wiring
from neurosim_hdl.fabric.machine import Machine
from neurosim_hdl.fabric.operators import pick, product, times
from neurosim_hdl.frames import Field
from neurosim_hdl.stores import NO_COLLISIONS, Store


class Ram:
    """A memory whose ports are registers. Writing takes one more step, and reading two."""

    def __init__(self, machine: Machine, field: Field, depth: int, collides: bool = False) -> None:
        self.machine, attributes = machine, None if collides else NO_COLLISIONS
        memory = Memory(shape=field.width, depth=max(depth, 2), init=[], attrs=attributes)
        machine.m.submodules[field.name] = memory
        self.reader, self._writer = memory.read_port(), memory.write_port(granularity=field.bits)
        self.numbers = machine.numbers(field, self.reader)
        self._data = [self._writer.data.word_select(k, field.bits) for k in range(field.count)]
        machine.m.d.sync += self._writer.en.eq(0)

    def write(self, address: Value, numbers: Sequence[Value], enables: Sequence[Value]) -> None:
        data = [place.eq(number) for place, number in zip(self._data, numbers, strict=True)]
        self.machine.write(self._writer.addr.eq(address), self._writer.en.eq(Cat(enables)), *data)


class DelayLine:
    """A group's outputs over the last `group.depth` ticks, in a ring for each PE."""

    def __init__(self, machine: Machine, group: Group) -> None:
        self.machine, self.group, outputs = machine, group, group.outputs
        field = Field(f"{group.label}_line", 1, outputs.bits, outputs.signed)
        self._ram = Ram(machine, field, outputs.count * group.depth)
        self.value, self._head = self._ram.numbers[0], machine.phase(group.depth)
        if group.depth > 1:
            self._full = machine.remembered(machine.m, range(2), 0, f"{group.label}_full")
            with machine.m.If(machine.finish & self._head.all()):
                machine.m.d.sync += self._full.eq(1)

    def send(self, outputs: Sequence[Value]) -> None:
        """Take in the outputs of the tick before this one."""
        with self.machine.repeat(len(outputs), f"{self.group.label}_send") as index:
            address = Cat(self._head, index) if self.group.depth > 1 else index
            self._ram.write(address, [pick(outputs, index)], [Const(1)])

    def ask(self, source: Value, age: Value) -> None:
        """Read the output of `source` from `age` ticks before the newest. Tick 0 stands for all earlier."""
        address = source
        if self.group.depth > 1:
            place = named(self.machine.m, self._head - age, f"{self.group.label}_back")
            address = Cat(Mux(place[-1] & ~self._full, 0, place[: len(self._head)]), source)
        self.machine.write(self._ram.reader.addr.eq(address))


class Slot(NamedTuple):
    """What the PEs see of one slot."""

    x: Value
    source: Callable[[], Value]  # as from `Sequencer.keep`


class Synapses:
    """One connection: a memory with a row of weights for each source, in which each PE has its own column."""

    def __init__(self, machine: Machine, wiring: Wiring, line: DelayLine) -> None:
        self.machine, self.wiring, self.line = machine, wiring, line
        label, field, rows, rule = wiring.label, wiring.field, len(wiring.weights), wiring.link.learning
        self._row, self._slot, self._entry = (
            Signal(range(max(size, 2)), name=f"{label}_{name}", reset_less=True)
            for name, size in (("row", rows), ("slot", len(wiring.slots)), ("entry", len(wiring.slots)))
        )
        note = "Word i has the weights from source i to each PE" + (", at tick 0." if rule else ".")
        self.weights = self._given = machine.read(Store(field, wiring.weights, note), self._row)
        if rule is not None:
            self.learned = self._ram("learned", field)
            self.weights = self.learned.numbers
        self.traces = self._ram("traces", wiring.source.outputs) if rule and rule.lagged else None

        self.listening: Sequence[Value] | None = None
        if (listeners := wiring.listeners) is not None:
            note = "For each slot, a bit for each PE: 1 if it has a synapse there."
            store = Store(Field(f"{label}_listeners", field.count), listeners, note)
            self.listening = machine.read(store, self._slot)
        self._age = machine.lookup(
            f"{label}_ages", wiring.slots[:, 1] - 1, self._entry, "The delay of each slot, less one."
        )
        if not wiring.has_one_delay:
            self._source = machine.lookup(
                f"{label}_sources", wiring.slots[:, 0], self._entry, "The source of each slot."
            )

    def _ram(self, name: str, like: Field) -> Ram:
        wiring = self.wiring
        field = Field(f"{wiring.label}_{name}", wiring.field.count, like.bits, like.signed)
        ram = Ram(self.machine, field, len(wiring.weights), collides=not wiring.has_one_delay)
        self.machine.m.d.comb += ram.reader.addr.eq(self._row)
        return ram

    def review(self, show: Callable[[Value, Value], None]) -> None:
        """Show each row of the weights that learn. On the first tick, put back those that were given."""
        machine, label, count = self.machine, self.wiring.label, len(self.weights)
        with machine.repeat(len(self.wiring.weights), f"{label}_review") as index:
            row = machine.keep(index, f"{label}_reviewed")
            machine.write(self._row.eq(index))
            machine.step(2)
            show(Mux(machine.first_tick, Cat(self._given), Cat(self.weights)), machine.go)
            address, enables = row(), [machine.first_tick] * count
            self.learned.write(address, self._given, enables)
            if self.traces is not None:
                self.traces.write(address, [Const(0)] * count, enables)

    def broadcast(self, index: Value) -> Slot:
        """The slot `index`, some steps later. `weights` and `listening` then belong to it."""
        machine, source, slot = self.machine, index, self.machine.keep(index, f"{self.wiring.label}_slot")
        if not self.wiring.has_one_delay:
            machine.write(self._entry.eq(index))
            machine.step(2)
            source = self._source
        machine.write(self._row.eq(source), *([self._slot.eq(slot())] if self.listening else []))
        self.line.ask(source, self._age)
        kept = machine.keep(source, f"{self.wiring.label}_source")
        machine.step(2)
        return Slot(self.line.value, kept)


def listen(pes: Elements, incoming: Sequence[Synapses]) -> None:
    """Every PE adds up its sums, whether it is struck or not."""
    for port, name in (NET, "sum"), (TEACH, "lesson"):
        if name in pes.layer.fields:
            _add_up(pes, [synapses for synapses in incoming if synapses.wiring.link.connection.port == port], name)


def _add_up(pes: Elements, incoming: Sequence[Synapses], name: str) -> None:
    machine, shape = pes.machine, pes.layer.fields[name].shape
    sums = pes.held[name] = pes.registers(shape, name)
    terms, arrivals = pes.registers(shape, f"{name}_term"), []
    biases = [Const(0)] * pes.size
    if name == "sum" and pes.plan.bias.any():
        biases = machine.constants(pes.name("biases"), pes.plan.bias, "The bias of each PE, in units of its sum.")
    pes.write(sums, biases, [machine.start] * pes.size)
    for synapses in incoming:
        wiring = synapses.wiring
        with machine.repeat(len(wiring.slots), f"{wiring.label}_listen") as index:
            x, scale = synapses.broadcast(index).x, 1 if wiring.to_arbiter else wiring.link.scale
            bipolar = wiring.source.is_bipolar
            products = [times(Mux(x[-1], -w, w) if bipolar else product(w, x), scale) for w in synapses.weights]
            if synapses.listening:
                products = [Mux(*pair, 0) for pair in zip(synapses.listening, products, strict=True)]
            pes.write(terms, products)
            machine.step()
            if wiring.to_arbiter:
                _arbitrate(pes, terms[0], len(wiring.slots))
            else:
                arrivals.append(machine.go)
    if arrivals:
        adding = named(machine.m, Cat(arrivals).any(), pes.name(f"{name}_adding"))
        pes.write(sums, [so_far + term for so_far, term in zip(sums, terms, strict=True)], [adding] * pes.size)


def _arbitrate(pes: Elements, score: Value, sources: int) -> None:
    """Keep the best score so far as the sum, and its source as the output."""
    index, best = pes.machine.passes(sources, pes.name("rival")), pes.held["sum"]
    better = pes.wires([pes.machine.go & ((index == 0) | exceeds(score, best[0]))], "better")
    pes.write(best, [score], better)
    pes.write(pes.outputs, [index], pes.striking(better))
