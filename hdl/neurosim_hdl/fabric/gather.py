"""A connection that is read whole in every tick: each slot takes its source's output from a delay line."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from amaranth import Cat, Const, Mux, Signal, Value

from neurosim.arrays import Array
from neurosim_hdl.circuits import count_to, exceeds, unit
from neurosim_hdl.fabric.groups import FabricPopulation
from neurosim_hdl.fabric.machine import Machine
from neurosim_hdl.fabric.memories import READ_STAGES, Bank, Reader
from neurosim_hdl.fabric.pipeline import Lane
from neurosim_hdl.fabric.slots import Slots
from neurosim_hdl.frames import Field
from neurosim_hdl.operators import both, choose, product


class Slot(NamedTuple):
    """What a pipeline sees of one slot."""

    word: Value  # of the target
    source: Value
    x: Value


class Gather:
    """The source's scan calls `hear`, the sequencer runs `deliver`, and the target's scan calls `sums`."""

    lead = READ_STAGES  # the stages that `sums` looks back
    needs_previous = False

    def __init__(self, machine: Machine, slots: Slots) -> None:
        self.machine = machine
        self.wiring = slots
        self.name = slots.label
        source = slots.source
        target = slots.target
        purpose = f"Multiplies each weight by the delayed output of its source in {source.label}, for {target.label}."
        self.m = unit(machine.top, self.name, purpose)
        outputs = Field.holding(f"{self.name}_line", source.width, source.extremes)
        self._line = machine.bank(self.m, outputs, source.words * slots.depth)
        self._tables: dict[str, Reader] = {}
        sums = Field.holding(f"{self.name}_sums", target.width, slots.sum_extremes)
        self._sums = machine.bank(self.m, sums, target.words)
        self.given = machine.loaded(slots.weights.name)
        self.learned: Bank | None = None
        if slots.link.learning is not None:
            self.learned = machine.bank(self.m, replace(slots.weights, name=f"{self.name}_learned"), slots.words)
        self.winner = Signal(range(source.size), name=f"{self.name}_winner", reset_less=True)  # for an arbiter

    def hear(self, lane: Lane, outputs: Sequence[Value], previous: Sequence[Value]) -> None:
        """Put a word of outputs on the delay line. In tick t, a population gives those of t and an input of t - 1."""
        phase = self.machine.phase(self.wiring.depth)
        place = self.machine.tick[: len(phase)] if isinstance(self.wiring.source, FabricPopulation) else phase
        self._line.write(lane.branch(f"{self.name}_hear"), Cat(place, lane.index), outputs)

    def deliver(self) -> None:
        """A task that adds up the products of each word of the target, a slot in each cycle."""
        with self.machine.for_each(self.m, self.wiring.words, f"{self.name}_gather") as lane:
            slot = self.walk(lane)
            word = lane.keep(slot.word, "word")
            source = lane.keep(slot.source, "source")
            weights = (self.learned or self.given).fetch(lane, "weight")
            terms = [product(weight, slot.x) for weight in weights]
            products = [lane.register(term, f"product{place}") for place, term in enumerate(terms)]
            lane.step()
            if self.wiring.target.is_arbiter:
                totals = [self._best(lane, products[0], source())]
            else:
                totals = self._added(lane, products, source())
            lane.step()
            self._sums.write(lane, word(), totals)

    def sums(self, lane: Lane) -> list[Value]:
        """What this connection gives in this tick to the PEs that are at the lane's stage of the target's scan."""
        return self._sums.fetch(lane.branch(f"{self.name}_take"), "sum")

    def walk(self, lane: Lane) -> Slot:
        """Move a new pipeline over the slots on to the stage that has each one's input."""
        slots = self.wiring
        table = slots.table
        lane.step(READ_STAGES)
        if slots.is_dense:
            source, is_last = count_to(lane.m, slots.source.size, lane.valid, f"{lane.name}_source")
            word, _ = count_to(lane.m, slots.target.words, both(lane.valid, is_last), f"{lane.name}_word")
        else:
            (source,) = self.per_slot(lane, "sources", table.sources, "The source of each slot.")
            (word,) = self.per_slot(lane, "words", table.words, "The word of PEs that each slot feeds.")
        kept_source = lane.keep(source, "source")
        kept_word = lane.keep(word, "word")

        (age,) = self.per_slot(lane, "ages", table.delays - 1, "The delay of each slot, less one.")
        place = self.machine.phase(slots.depth)
        if table.delays.max() > 1:  # tick 0 stands for all before it
            back = lane.wire(place - age, "back")
            place = Mux(back[-1] & ~self._has_wrapped, 0, back[: len(place)])
        x = self._read_line(lane, source, place)
        return Slot(kept_word(), kept_source(), x)

    def per_slot(self, lane: Lane, role: str, values: Array, note: str) -> list[Value]:
        """The row of `values` that belongs to the slot at the lane's stage."""
        if np.all(values == values[0]):
            return [Const(int(value)) for value in np.ravel(values[0])]
        if role not in self._tables:
            self._tables[role] = self.machine.rom(self.m, f"{self.name}_{role}", values, note)
        return self._tables[role].fetch(lane, role)

    @cached_property
    def _has_wrapped(self) -> Value:
        """Whether the delay line has been filled once."""
        machine = self.machine
        wrapped = machine.per_tick(self.m, range(2), 0, f"{self.name}_line_is_full")
        with self.m.If(machine.advance & machine.divides_tick(self.wiring.depth) & ~machine.is_tick_0):
            self.m.d.sync += wrapped.eq(1)
        return wrapped

    def _read_line(self, lane: Lane, source: Value, place: Value) -> Value:
        group = self.wiring.source
        bits = (group.width - 1).bit_length()
        source = Cat(source, Const(0, bits))
        address = lane.latch(Cat(source[:bits], place, source[bits:]), "line_address")
        (x,) = self._line.read(lane, address, count=1)
        lane.step()
        return lane.latch(x, "x")

    def _added(self, lane: Lane, products: Sequence[Value], source: Value) -> list[Value]:
        """The sums so far of the word that the slot feeds."""
        slots = self.wiring
        if slots.is_dense:
            goes_on = source.any()
        else:
            same_word = np.diff(slots.table.words, prepend=-1) == 0
            note = "1 for a slot that is not a word's first."
            (goes_on,) = self.per_slot(lane, "sequels", same_word.astype(int), note)
        totals = [self._accumulator(place) for place in range(len(products))]
        with lane.m.If(lane.valid):
            for total, term in zip(totals, products, strict=True):
                lane.m.d.sync += total.eq(choose(goes_on, total, Const(0)) + term)
        return list(totals)

    def _best(self, lane: Lane, score: Value, source: Value) -> Value:
        """The best score so far. `winner` is the first source that had it."""
        best = self._accumulator(0)
        with lane.m.If(lane.valid & ((source == 0) | exceeds(score, best))):
            lane.m.d.sync += best.eq(score)
            lane.m.d.sync += self.winner.eq(source)
        return best

    def _accumulator(self, place: int) -> Signal:
        return Signal(self._sums.field.shape, name=f"{self.name}_total{place}", reset_less=True)
