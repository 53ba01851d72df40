"""A datapath: the circuit that updates one PE after another, and its view of each PE's local memory."""

from collections.abc import Callable
from typing import Any

import numpy as np
from amaranth import Cat, Const, Module, Mux, Value

from neurosim.arrays import Array
from neurosim_hdl.circuits import plus
from neurosim_hdl.fabric.groups import FabricGroup, FabricPopulation, PEVariable, sum_name
from neurosim_hdl.fabric.machine import DRAW_STAGES, Machine
from neurosim_hdl.fabric.memories import Bank, Reader
from neurosim_hdl.fabric.pipeline import Lane
from neurosim_hdl.frames import Field
from neurosim_hdl.networks.generator import PURPOSE_SHIFT
from neurosim_hdl.operators import ALWAYS, both, choose, is_constant

DRAW_LEAD = DRAW_STAGES + 3  # the stages that a draw may look back, if others were asked for at the same stage


def unless_spare(lane: Lane, group: FabricGroup, place: int, value: Value) -> Value:
    """`value`, but 0 in a place that the group's last word has to spare."""
    if (group.words - 1) * group.width + place < group.size or is_constant(value, 0):
        return value
    return Mux(lane.is_last, 0, value)


class PopulationMemory:
    """The variables and constants of a population's PEs. Each is read a word at a time, for all the datapaths."""

    def __init__(
        self, machine: Machine, m: Module, layer: FabricPopulation, sums: Callable[[Lane, str], list[Value]]
    ) -> None:
        self.m = m
        self.sums = sums  # gives those of a word of PEs on a port; it may be called once for each port
        self.machine = machine
        self.layer = layer
        self._banks: dict[str, Bank] = {}
        self._words: dict[tuple[str, int], list[Value]] = {}

    def holds(self, variable: PEVariable) -> bool:
        """Whether anything has read or written it."""
        return variable.name in self._banks

    def bank(self, variable: PEVariable) -> Bank:
        if not self.holds(variable):
            field = Field.holding(f"{self.layer.label}_{variable.name}s", self.layer.width, variable.extremes)
            self._banks[variable.name] = self.machine.bank(self.m, field, self.layer.words)
        return self._banks[variable.name]

    def word(self, lane: Lane, role: str, read: Callable[[Lane], list[Value]]) -> list[Value]:
        """The word that belongs to the PEs at the lane's stage. Only the first datapath to ask has to `read` it."""
        key = role, lane.stage
        if key not in self._words:
            self._words[key] = read(Lane(lane.pipeline, self.layer.label, lane.stage))
        return self._words[key]


class Datapath(Lane):
    """Serves the PE at `place` in each word. What it reads of that PE is ready at once, at any stage.

    The circuits of neurons and clocks are written against this class, for one PE.
    """

    def __init__(self, lane: Lane, memory: PopulationMemory, place: int) -> None:
        super().__init__(lane.pipeline, f"{memory.layer.label}_pe{place}", lane.stage)
        self.memory = memory
        self.machine = memory.machine
        self.layer = memory.layer
        self.plan = memory.layer.plan
        self.place = place
        self.struck: Callable[[], Value] = lambda: ALWAYS  # whether the PE fires in this tick
        self.latest: dict[str, Callable[[], Value]] = {}  # each variable that was updated, as the tick leaves it
        self._kept: dict[str, Callable[[], Value]] = {}

    @property
    def number(self) -> Value:
        """The PE's index in its population."""
        if self.layer.words == 1:
            return Const(self.place)
        return Cat(Const(self.place, (self.layer.width - 1).bit_length()), self.index)

    def constant(self, role: str, values: Any, note: str) -> Value:
        """The PE's own among `values`, which are one number or one for each PE."""
        values = np.ravel(values)
        if np.all(values == values[0]):
            return Const(int(values[0]))
        words = self.layer.in_words(values, "edge")
        name = f"{self.layer.label}_{role}"
        return self._fetch(role, lambda: self.machine.rom(self.m, name, words, note))

    def loaded(self, role: str) -> Value:
        """The PE's own number in a memory that the host can reload."""
        return self._fetch(role, lambda: self.machine.loaded(f"{self.layer.label}_{role}"))

    def sum(self, port: str) -> Value:
        """What has arrived on a port in this tick. The net input includes the bias."""
        role = sum_name(port)
        if role not in self._kept:
            word = self.memory.word(self, role, lambda lane: self.memory.sums(lane, port))
            self._kept[role] = self.keep(word[self.place], role)
        return self._kept[role]()

    def look_up(self, role: str, table: Array, address: Value, note: str) -> Value:
        """`table[address]`, as the next stage sees it."""
        return self.machine.look_up(self, f"{self.layer.label}_{role}", table, address, note)

    def recall(self, variable: PEVariable) -> Value:
        """The value that the last tick left."""
        role = f"old_{variable.name}"
        if role not in self._kept:
            self._kept[role] = self.keep(self._fetch(role, lambda: self.memory.bank(variable)), role)
        return self._kept[role]()

    def initially(self, variable: PEVariable, later: Value) -> Value:
        """The variable's initial value in tick 0, and then `later`."""
        note = f"The {variable.name} of each PE at tick 0."
        return Mux(self.machine.is_tick_0, self.constant(f"initial_{variable.name}s", variable.initial, note), later)

    def write(self, variable: PEVariable, value: Value, when: Value = ALWAYS) -> None:
        self.memory.bank(variable).write_one(self, self.place, value, when)

    def update(self, variable: PEVariable, value: Value, when: Value = ALWAYS) -> None:
        """Give one of the neuron's variables a new value, if the PE fires and `when` is high."""
        value = self.wire(value, f"next_{variable.name}")
        when = both(self.struck(), when)
        always = is_constant(when, 1)
        latest = value if always else choose(when, value, self.recall(variable))
        self.latest[variable.name] = self.keep(latest, f"new_{variable.name}")
        self.write(variable, self.initially(variable, value), when if always else when | self.machine.is_tick_0)

    def draw16(self, purpose: int, number: int) -> Value:
        """`neurosim.fixed.draws.draw16` for this PE and tick."""
        early = self._before_a_draw()
        draw = self.machine.draw16(early, purpose, plus(early.index, self.plan.first), Const(number))
        return self.keep(draw, "draw", since=early.stage)()

    def draw32(self, purpose: int, number: int = 0, tick: Value | None = None) -> Value:
        """`neurosim.fixed.draws.draw32` for this PE, by default at this tick."""
        early = self._before_a_draw()
        pe = plus(early.index, self.plan.first)
        block = number ^ purpose << PURPOSE_SHIFT
        words = self.machine.random_words(early, block >> PURPOSE_SHIFT, pe, Const(block % 2**PURPOSE_SHIFT), tick)
        return self.keep(words[:32], "draw", since=early.stage)()

    def _fetch(self, role: str, reader: Callable[[], Reader]) -> Value:
        return self.memory.word(self, role, lambda lane: reader().fetch(lane, role))[self.place]

    def _before_a_draw(self) -> Lane:
        """The latest stage from which a draw arrives in time, and at which the generator is free."""
        early = self.earlier(DRAW_STAGES)
        while early.stage + 1 in self.pipeline.generator_stages:
            early = early.earlier(1)
        return early
