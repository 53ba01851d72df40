"""The ring of sums: for each target of a connection, what will arrive in each of the coming ticks."""

from collections.abc import Sequence
from dataclasses import replace

from amaranth import Const, Module, Mux, Signal, Value

from neurosim_hdl.circuits import delayed, named, packed, unit
from neurosim_hdl.fabric.machine import Machine
from neurosim_hdl.fabric.pipeline import Lane
from neurosim_hdl.frames import Field

RING_STAGES = 2  # from an address to the sum that it holds, which is written back in that stage


class Ring:
    """Reads a sum in each lane, adds to it or clears it, and writes it back, in every cycle.

    The lanes have `banks` addresses between them: one for all, or one each. A sum may be wanted again before it
    has been written. `repeats` lists the distances in cycles, of 1 and 2, at which that can happen.
    `sums` are those at the addresses of `RING_STAGES` cycles before.
    """

    def __init__(
        self, machine: Machine, parent: Module, field: Field, words: int, banks: int, repeats: Sequence[int]
    ) -> None:
        self.m = unit(parent, "ring", "For each target, the sum that will arrive in each of the coming ticks.")
        self.machine = machine
        self.name = field.name
        self._words = words
        self._repeats = repeats
        self._addresses = [Signal(range(max(words, 2)), name=f"{self.name}{bank}_address") for bank in range(banks)]
        self._addends = [Signal(field.shape, name=f"{self.name}_addend{lane}") for lane in range(field.count)]
        self._read_address = Signal.like(self._addresses[0], name=f"{self.name}_read_address")
        self._reading = Signal(name=f"{self.name}_reading")
        self._adding = Signal(name=f"{self.name}_adding")
        self._clearing = Signal(name=f"{self.name}_clearing")

        self.sums: list[Value] = []
        count = field.count // banks
        for bank, own_address in enumerate(self._addresses):
            address = named(self.m, Mux(self._reading, self._read_address, own_address), f"{self.name}{bank}_at")
            part = replace(field, name=f"{self.name}{bank}", count=count)
            self.sums += self._build_bank(part, address, self._addends[bank * count : (bank + 1) * count])

    def add(self, lane: Lane, addresses: Sequence[Value], addends: Sequence[Value]) -> None:
        """Add `addends`, which are at the lane's stage, at `addresses`, which are `RING_STAGES` before it."""
        m = self.m
        m.d.comb += [port.eq(address) for port, address in zip(self._addresses, addresses, strict=True)]
        m.d.comb += [port.eq(addend) for port, addend in zip(self._addends, addends, strict=True)]
        m.d.comb += self._adding.eq(lane.valid)

    def read(self, lane: Lane, address: Value) -> None:
        """Give every lane the same address."""
        with self.m.If(lane.valid):
            self.m.d.comb += self._read_address.eq(address)
            self.m.d.comb += self._reading.eq(1)

    def clear(self, lane: Lane, when: Value) -> None:
        """Set to zero the `sums` that are at the lane's stage."""
        with self.m.If(lane.valid):
            self.m.d.comb += self._clearing.eq(when)

    def wipe(self) -> None:
        """A task that sets every sum to zero."""
        with self.machine.for_each(self.m, self._words, f"{self.name}_wipe") as lane:
            self.read(lane, lane.index)
            lane.step(RING_STAGES)
            self.clear(lane, Const(1))

    def _build_bank(self, field: Field, address: Value, addends: Sequence[Value]) -> list[Value]:
        m = self.m
        name = field.name
        memory = self.machine.ram(m, name, field.width, self._words)
        reader = memory.read_port()
        writer = memory.write_port()
        read_address = delayed(m, address, f"{name}_address_read", data=True)
        m.d.comb += reader.addr.eq(address)
        m.d.comb += writer.addr.eq(delayed(m, read_address, f"{name}_write_address", data=True))
        m.d.comb += writer.en.eq(self._adding | self._clearing)

        def collides(other: Value, writing: Value) -> Value:
            return writing & (other == read_address) if self._words > 1 else writing

        word = reader.data
        if 2 in self._repeats:  # it was written in the very cycle in which it was read
            written = delayed(m, writer.data, f"{name}_written", data=True)
            written_address = delayed(m, writer.addr, f"{name}_written_address", data=True)
            word = Mux(collides(written_address, delayed(m, self._adding, f"{name}_added")), written, word)
        if 1 in self._repeats:  # it is being written now
            word = Mux(collides(writer.addr, self._adding), writer.data, word)

        before = field.split(delayed(m, word, f"{name}_before", data=True))
        sums = [named(m, value, f"{name}_sum{lane}") for lane, value in enumerate(before)]
        after = [so_far + addend for so_far, addend in zip(sums, addends, strict=True)]
        m.d.comb += writer.data.eq(Mux(self._clearing, 0, packed(field, after)))
        return sums
