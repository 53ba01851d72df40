"""What all the parts of a fabric share: the sequencer, the count of ticks, the memories and the generator."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value
from amaranth.lib.memory import Memory

from neurosim import limits
from neurosim.arrays import Array
from neurosim.fixed.draws import DRAW_BITS
from neurosim_hdl.circuits import delayed, unit
from neurosim_hdl.fabric.memories import Bank, Reader
from neurosim_hdl.fabric.pipeline import Lane
from neurosim_hdl.fabric.sequencer import Sequencer
from neurosim_hdl.frames import Field
from neurosim_hdl.networks.generator import LATENCY, PURPOSE_SHIFT, SEED, Generator
from neurosim_hdl.operators import ALWAYS, pick
from neurosim_hdl.stores import NO_COLLISIONS, MemoryImage, follow_load

DRAW_STAGES = LATENCY + 1
_PE_BITS = 24  # of the generator's counter


class Machine(Sequencer):
    """A tick begins in the cycle after `restart`, which makes it tick 0, or after `advance`.

    Tick 0 runs the same pipelines as any other, but they write initial values, so no memory needs a reset.
    Each part has a module of its own within `top`, and only that module drives the part's signals.
    """

    def __init__(self, m: Module, loadable: Sequence[MemoryImage]) -> None:
        self.top = m
        sequencer = unit(m, "sequencer", "Counts the ticks, and starts each task of a tick when those before it end.")
        self._reloadable = unit(m, "reloadable", "The memories that the `load` stream writes, such as the weights.")
        self.restart = Signal(name="restart")
        self.advance = Signal(name="advance")
        self.begin = delayed(sequencer, self.restart | self.advance, "tick_begins")
        super().__init__(sequencer, self.begin)
        self.stores: list[MemoryImage] = []
        self.memories: list[Memory] = []
        self._loadable = {store.name: (store, self._place(self._reloadable, store)) for store in loadable}
        self._readers: dict[str, Reader] = {}
        self._tables: dict[str, Memory] = {}
        self._phases: dict[int, Value] = {}

        self.tick = self.per_tick(sequencer, range(limits.TICKS.most), 0, "tick")
        self.is_tick_0 = self.per_tick(sequencer, range(2), 1, "is_tick_0")
        self.is_tick_1 = self.per_tick(sequencer, range(2), 0, "is_tick_1")
        with sequencer.If(self.advance):
            sequencer.d.sync += self.tick.eq(self.tick + 1)
            sequencer.d.sync += self.is_tick_0.eq(0)
            sequencer.d.sync += self.is_tick_1.eq(self.is_tick_0)

    # Time

    def per_tick(self, m: Module, shape: Shape | range, initial: int, name: str) -> Signal:
        """A register of `m` that holds `initial` in tick 0. Change it on `advance`."""
        register = Signal(shape, name=name, reset_less=True)
        with m.If(self.restart):
            m.d.sync += register.eq(initial)
        return register

    def phase(self, period: int) -> Value:
        """`(t - 1) mod period`, throughout tick t."""
        if period == 1:
            return Const(0, 0)
        if period not in self._phases:
            phase = self.per_tick(self.m, range(period), period - 1, f"phase_of_{period}")
            with self.m.If(self.advance):
                self.m.d.sync += phase.eq(~phase if period == 2 else Mux(phase == period - 1, 0, phase + 1))
            self._phases[period] = phase
        return self._phases[period]

    def divides_tick(self, period: int) -> Value:
        return ALWAYS if period == 1 else self.phase(period) == period - 1

    # Memories

    def ram(self, m: Module, name: str, width: int, words: int) -> Memory:
        memory = Memory(shape=width, depth=words, init=[], attrs=NO_COLLISIONS)
        m.submodules[name] = memory
        self.memories.append(memory)
        return memory

    def bank(self, m: Module, field: Field, words: int) -> Bank:
        return Bank(m, self.ram(m, field.name, field.width, words), field)

    def loaded(self, name: str) -> Reader:
        """The read port of a memory that the host can reload."""
        if name not in self._readers:
            store, memory = self._loadable[name]
            self._readers[name] = Reader(self._reloadable, memory, store.field)
        return self._readers[name]

    def rom(self, m: Module, name: str, values: Array, note: str) -> Reader:
        """A new read port on a table with a word for each row of `values`."""
        field = Field.holding(name, 1 if values.ndim == 1 else values.shape[1], values)
        if name not in self._tables:
            self._tables[name] = self._place(m, MemoryImage(field, values, note))
        return Reader(m, self._tables[name], field)

    def look_up(self, lane: Lane, name: str, values: Array, address: Value, note: str) -> Value:
        """`values[address]`, as the next stage sees it."""
        if np.all(values == values[0]):
            return Const(int(values[0]))
        reader = self.loaded(name) if name in self._loadable else self.rom(lane.m, name, values, note)
        (value,) = reader.read(lane, address)
        return value

    def connect_loader(self, load: Any) -> None:
        """Write the words of the stream `load` through the loadable memories. Call it once they are all in use."""
        m = self._reloadable
        address, enables = follow_load(m, load, [memory for _, memory in self._loadable.values()])
        for (store, memory), enable in zip(self._loadable.values(), enables, strict=True):
            writer = memory.write_port()
            m.d.comb += writer.addr.eq(address)
            m.d.comb += writer.data.eq(load.payload)
            m.d.comb += writer.en.eq(enable)
            if store.in_spram:  # it has one address for reading and writing
                reader = self._readers[store.name]
                with m.If(enable):
                    m.d.comb += reader.address.eq(address)
                    m.d.comb += reader.port.en.eq(0)
                m.d.comb += writer.addr.eq(reader.address)

    def _place(self, m: Module, store: MemoryImage) -> Memory:
        self.stores.append(store)
        self.memories.append(store.place(m, NO_COLLISIONS))
        return self.memories[-1]

    # Draws

    def random_words(self, lane: Lane, purpose: int, pe: Value, block: Value, tick: Value | None = None) -> Value:
        """`neurosim.fixed.draws.words`, by default at this tick. The lane moves on by `DRAW_STAGES`."""
        generator = self._generator
        pe = lane.register(pe, "draw_pe")
        block = lane.latch(block, "draw_block")
        lane.pipeline.generator_stages.add(lane.stage)
        with self.top.If(lane.valid):
            self.top.d.comb += generator.counter.eq(_counter(self.tick if tick is None else tick, pe))
            self.top.d.comb += generator.tweak[:PURPOSE_SHIFT].eq(block)
            self.top.d.comb += generator.tweak[PURPOSE_SHIFT:].eq(purpose)
        lane.step(LATENCY)
        return generator.words

    def draw16(self, lane: Lane, purpose: int, pe: Value, number: Value) -> Value:
        """`neurosim.fixed.draws.draw16`. The lane moves on by `DRAW_STAGES`."""
        if isinstance(number, Const):
            quarter = lane.keep(Const(number.value % 4), "quarter")
            block = Const(number.value // 4)
        else:
            quarter = lane.keep(number[:2], "quarter")
            block = number[2:]
        words = self.random_words(lane, purpose, pe, block)
        return lane.wire(pick([words.word_select(place, DRAW_BITS) for place in range(4)], quarter()), "draw")

    def idle_draw(self) -> Value:
        """All 64 bits that the generator makes of nothing as a tick begins. PEs use only parts of their draws."""
        if SEED not in self._loadable:
            return Const(0, 64)
        arrived = self.begin
        for cycle in range(LATENCY):
            arrived = delayed(self.top, arrived, f"idle_draw_wait{cycle}")
        return delayed(self.top, self._generator.words, "idle_draw", arrived, data=True)

    @cached_property
    def _generator(self) -> Generator:
        generator = Generator()
        self.top.submodules.generator = generator
        _, seed = self._loadable[SEED]
        halves = [seed.read_port(domain="comb") for _ in range(seed.depth)]
        self._reloadable.d.comb += [port.addr.eq(address) for address, port in enumerate(halves)]
        self.top.d.comb += generator.key.eq(Cat(port.data for port in halves))
        self.top.d.comb += generator.counter.eq(_counter(self.tick, Const(0)))
        return generator


def _counter(tick: Value, pe: Value) -> Value:
    return Cat(tick[:32], Cat(pe, Const(0, _PE_BITS))[:_PE_BITS], tick[32:])
