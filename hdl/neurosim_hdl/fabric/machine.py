"""What all the PEs share: the timetable, the count of ticks, the memories and the generator."""

from functools import cached_property
from typing import Any

import numpy as np
from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value
from amaranth.lib.memory import Memory, ReadPort

from neurosim import limits
from neurosim.arrays import Array
from neurosim_hdl.circuits import delayed, named
from neurosim_hdl.fabric.generator import LATENCY, Generator
from neurosim_hdl.fabric.sequencer import Sequencer
from neurosim_hdl.frames import Field
from neurosim_hdl.stores import Store


class Machine(Sequencer):
    """A tick begins with `start`. If `restart` is high too, what is remembered returns to tick 0."""

    def __init__(self, m: Module, start: Value, restart: Value, key: int) -> None:
        super().__init__(m, start)
        self.key, self.start = key, start
        self.stores: list[Store] = []
        self.clear = named(m, start & restart, "clear")
        self.finish = Signal(name="finish")  # the last step of a tick
        self.tick = self.remembered(m, range(limits.TICKS.most), 0, "tick")
        self.first_tick = self.latch(restart, "first_tick")
        self._phases: dict[int, Value] = {}

    def remembered(self, m: Module, shape: Shape | range, initial: Any, name: str) -> Signal:
        """A register in `m` that lasts from tick to tick."""
        register = Signal(shape, name=name, reset_less=True)
        with m.If(self.clear):
            m.d.sync += register.eq(int(initial))
        return register

    def phase(self, period: int) -> Value:
        """`(t - 1) mod period`, throughout tick t."""
        if period == 1:
            return Const(0)
        if period not in self._phases:
            phase = self._phases[period] = self.remembered(self.m, range(period), 0, f"phase_of_{period}")
            with self.m.If(self.finish):
                self.m.d.sync += phase.eq(~phase if period == 2 else Mux(phase == period - 1, 0, phase + 1))
        return self._phases[period]

    def divides_tick(self, period: int, offset: int = 0) -> Value:
        """Whether `period` divides `t - offset`."""
        return Const(1) if period == 1 else self.phase(period) == (offset - 1) % period

    def place(self, store: Store) -> Memory:
        self.stores.append(store)
        return store.place(self.m)

    def numbers(self, field: Field, port: ReadPort) -> list[Value]:
        """What a memory's port gives, on wires that have its name."""
        parts = enumerate(field.split(port.data))
        return [named(self.m, part, f"{field.name}_at{k if field.count > 1 else ''}") for k, part in parts]

    def read(self, store: Store, address: Value) -> list[Value]:
        """The numbers in a word of a new memory, a cycle after its address."""
        port = self.place(store).read_port()
        self.m.d.comb += port.addr.eq(address)
        return self.numbers(store.field, port)

    def lookup(self, name: str, values: Array, address: Value | None, note: str) -> Value:
        """`values[address]`, a cycle later. With no address, a pipeline has a pass for each of them."""
        if np.all(values == values[0]):
            return Const(int(values[0]))
        address = self.passes(len(values), f"{name}_pass") if address is None else address
        return self.read(Store(Field.holding(name, 1, values), values, note), address)[0]

    def constants(self, name: str, values: Array, note: str) -> list[Value]:
        """Numbers that synthesis folds into the logic, and that a reader still finds in one place."""
        store = Store(Field.holding(name, len(values), values), values, note)
        return self.numbers(store.field, self.place(store).read_port(domain="comb"))

    def roll(self, purpose: int, pe: Value | int, block: Value | int = 0) -> Value:
        """`neurosim.fixed.draws.words` at `tick`, some steps later."""
        number, tweak, words = self._generator
        self.write(number.eq(pe), tweak.eq(purpose << 28 | block))
        self.step(1 + LATENCY)
        return words

    @property
    def draws(self) -> bool:
        return "_generator" in vars(self)

    def watched(self) -> Value:
        """The cycles since `start`, and the whole of the idle generator's draw there. PEs use only parts of draws."""
        cycles, draw = Signal(32, name="cycles", reset_less=True), Const(0, 64)
        self.m.d.sync += cycles.eq(Mux(self.start, 0, cycles + 1))
        if self.draws:
            draw = delayed(self.m, self._generator[2], "first_draw", cycles == LATENCY, data=True)
        return Cat(cycles, draw)

    @cached_property
    def _generator(self) -> tuple[Signal, Signal, Signal]:
        self.m.submodules.generator = generator = Generator(self.key)
        pe, tweak = Signal(24, name="draw_pe", reset_less=True), Signal(32, name="draw_tweak", reset_less=True)
        with self.m.If(self.start):
            self.m.d.sync += [pe.eq(0), tweak.eq(0)]
        counter = Cat(self.tick[:32], pe, self.tick[32:])
        self.m.d.comb += [generator.counter.eq(counter), generator.tweak.eq(tweak)]
        return pe, tweak, generator.words
