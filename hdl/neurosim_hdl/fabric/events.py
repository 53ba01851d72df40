"""The queue of a connection's events, and the circuit that takes them from it one at a time."""

from collections.abc import Sequence
from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value

from neurosim_hdl.circuits import delayed, index_of, named, packed, unit
from neurosim_hdl.fabric.machine import Machine
from neurosim_hdl.fabric.pipeline import Lane
from neurosim_hdl.frames import Field
from neurosim_hdl.operators import pick

QUEUE_STAGES = 4  # cycles from the start to the first event


class SourceEvent(NamedTuple):
    """One output of a source, or one change in it. After the last event, `is_end` is high instead of `valid`."""

    valid: Value
    is_end: Value
    source: Value
    value: Value


class SourceQueue:
    """Holds the words of a source's scan that are not all zero. It has room for every word, so it never fills."""

    def __init__(self, machine: Machine, parent: Module, field: Field, words: int) -> None:
        self.m = unit(parent, "events", "Queues the events of a tick, and gives them out one at a time.")
        self.field = field
        self._index_bits = (words - 1).bit_length()
        self._memory = machine.ram(self.m, field.name, field.width + self._index_bits, words)
        self._length = machine.per_tick(self.m, range(words + 1), 0, f"{field.name}_length")

    def push(self, lane: Lane, values: Sequence[Value]) -> None:
        """Take the values of the word whose number is the index of the lane's item."""
        m = self.m
        writer = self._memory.write_port()
        word = lane.wire(packed(self.field, values), "events")
        m.d.comb += writer.addr.eq(self._length)
        m.d.comb += writer.data.eq(Cat(word, lane.index))
        m.d.comb += writer.en.eq(lane.valid & word.any())
        with m.If(writer.en):
            m.d.sync += self._length.eq(self._length + 1 if self._memory.depth > 1 else 1)

    def drain(self, start: Value, advance: Value) -> SourceEvent:
        """From `start`, give a new event after each cycle in which `advance` is high, with no gap between them."""
        m = self.m
        name = self.field.name
        pending = Signal(self.field.count, name=f"{name}_pending")  # the events of one word that are still to go
        if len(pending) == 1:
            others = Const(0)
            place = Const(0, 0)
            next_word = advance
        else:
            others = named(m, pending & (pending - 1)[: len(pending)], f"{name}_others")
            place = named(m, index_of(pending & ~others), f"{name}_place")
            next_word = named(m, advance & ~others.any(), f"{name}_next_word")

        is_word, is_end, word = self._fetch(start, next_word)
        with m.If(advance):
            m.d.sync += pending.eq(others)
        with m.If(next_word):
            m.d.sync += pending.eq(Mux(is_word, Cat(value.any() for value in self.field.split(word)), 0))
        word = delayed(m, word, f"{name}_word", next_word, data=True)
        is_end = delayed(m, is_end, f"{name}_word_is_end", next_word)

        return SourceEvent(
            valid=delayed(m, pending.any(), f"{name}_valid", advance),
            is_end=delayed(m, is_end, f"{name}_is_end", advance),
            source=delayed(m, Cat(place, word[self.field.width :]), f"{name}_source", advance, data=True),
            value=delayed(m, pick(self.field.split(word), place), f"{name}_value", advance, data=True),
        )

    def _fetch(self, start: Value, enable: Value) -> tuple[Value, Value, Value]:
        """The memory's output: whether it is a word, whether it marks the end, and the word. The end empties it."""
        m = self.m
        name = self.field.name
        draining = Signal(name=f"{name}_draining")
        head = Signal.like(self._length, name=f"{name}_head")
        at_end = named(m, head == self._length, f"{name}_at_end")
        with m.If(enable), m.If(draining):
            m.d.sync += head.eq(head + 1 if self._memory.depth > 1 else 1)
            with m.If(at_end):
                m.d.sync += draining.eq(0)
                m.d.sync += self._length.eq(0)
        with m.If(start):
            m.d.sync += draining.eq(1)
            m.d.sync += head.eq(0)

        reader = self._memory.read_port()
        m.d.comb += reader.addr.eq(head)
        m.d.comb += reader.en.eq(enable)
        is_word = delayed(m, draining & ~at_end, f"{name}_fetched", enable)
        is_end = delayed(m, draining & at_end, f"{name}_fetched_end", enable)
        return is_word, is_end, reader.data
