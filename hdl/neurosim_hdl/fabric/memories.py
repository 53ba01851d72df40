"""Memories, as a pipeline reads and writes them."""

from collections.abc import Sequence
from functools import cached_property

from amaranth import Const, Module, Signal, Value
from amaranth.lib.memory import Memory, WritePort

from neurosim_hdl.circuits import named
from neurosim_hdl.fabric.pipeline import Lane
from neurosim_hdl.frames import Field, ceil_div
from neurosim_hdl.operators import both, pick

READ_STAGES = 2  # one for the memory, and one for a register after it: a block RAM's output is slow


def word_and_part(address: Value, parts: int, words: int) -> tuple[Value, Value]:
    """Split the address of one of the `parts` of a word. With several `words`, `parts` is a power of two."""
    if words == 1:
        return Const(0), address
    bits = (parts - 1).bit_length()
    return address[bits:], address[:bits]


def part_of(numbers: Sequence[Value], part: Value, count: int) -> list[Value]:
    """The `count` numbers from `part * count` on. Any past the end are 0."""
    padded = [*numbers, *[Const(0)] * (-len(numbers) % count)]
    return [pick(padded[place::count], part) for place in range(count)]


class Reader:
    """A read port. Several pipelines may share it, as long as they run at different times."""

    def __init__(self, m: Module, memory: Memory, field: Field) -> None:
        self.m = m
        self.field = field
        self.words = memory.depth
        self.port = memory.read_port(domain="sync" if memory.depth > 1 else "comb")  # one word is just a register
        self.address = Signal(max(len(self.port.addr), 1), name=f"{field.name}_address")
        self._is_used = False
        m.d.comb += self.port.addr.eq(self.address)

    @cached_property
    def numbers(self) -> list[Value]:
        """The numbers in the word whose address was given in the last cycle."""
        parts = self.field.split(self.port.data)
        return [named(self.m, part, f"{self.field.name}_at{place}") for place, part in enumerate(parts)]

    def read(self, lane: Lane, address: Value, count: int | None = None) -> list[Value]:
        """The numbers at `address`, as the next stage sees them. With a `count`, addresses go in steps of so many."""
        count = count or self.field.count
        word, part = word_and_part(address, ceil_div(self.field.count, count), self.words)
        if self.words > 1:
            with self.m.If(lane.valid if self._is_used else 1):
                self.m.d.comb += self.address.eq(word)
        self._is_used = True
        if count == self.field.count:
            return self.numbers
        return part_of(self.numbers, lane.register(part, "part"), count)

    def read_when(self, enable: Value, address: Value) -> list[Value]:
        """The numbers at the `address` of the last cycle in which `enable` was high. It is for a port's only user."""
        self.m.d.comb += self.address.eq(address)
        self.m.d.comb += self.port.en.eq(enable)
        return self.numbers

    def fetch(self, lane: Lane, role: str) -> list[Value]:
        """The word whose address is the index of the lane's item, ready at the lane's stage."""
        early = lane.earlier(READ_STAGES)
        numbers = self.read(early, early.index)
        return [lane.register(number, f"{role}{place}") for place, number in enumerate(numbers)]


class Bank(Reader):
    """A memory that the circuit writes, with a read port. No word is used in a cycle in which it is written."""

    def __init__(self, m: Module, memory: Memory, field: Field) -> None:
        super().__init__(m, memory, field)
        self._memory = memory

    @cached_property
    def _writer(self) -> WritePort:
        return self._memory.write_port(granularity=self.field.bits)

    def write(self, lane: Lane, address: Value, numbers: Sequence[Value]) -> None:
        """Write `numbers` at `address`, which goes in steps of as many."""
        count = len(numbers)
        parts = ceil_div(self.field.count, count)
        word, part = word_and_part(address, parts, self.words)
        self.m.d.comb += self._writer.addr.eq(word)
        for position in range(parts):
            enable = lane.valid if parts == 1 else lane.wire(lane.valid & (part == position), f"fills{position}")
            places = range(position * count, min((position + 1) * count, self.field.count))
            for place, number in zip(places, numbers, strict=False):
                self._drive(place, number, enable)

    def write_one(self, lane: Lane, place: int, number: Value, when: Value) -> None:
        """Write one number, in the word whose address is the index of the lane's item."""
        self.m.d.comb += self._writer.addr.eq(lane.index)
        self._drive(place, number, both(lane.valid, when))

    def _drive(self, place: int, number: Value, enable: Value) -> None:
        self.m.d.comb += self._writer.data.word_select(place, self.field.bits).eq(number)
        self.m.d.comb += self._writer.en[place].eq(enable)
