"""The PEs of a population. Each is a module with its own registers and arithmetic; all move in step."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from amaranth import Const, Module, Signal, Value

from neurosim.arrays import Array
from neurosim.fixed.draws import DRAW_BITS
from neurosim_hdl.circuits import delayed, named, plus
from neurosim_hdl.fabric.layout import Layer
from neurosim_hdl.fabric.machine import Machine
from neurosim_hdl.fabric.operators import pick, times

PerPE = Sequence[Value]


class Elements:
    """Lists have an entry for each PE."""

    def __init__(self, machine: Machine, layer: Layer) -> None:
        self.machine, self.layer, self.plan, self.size = machine, layer, layer.plan, layer.plan.size
        self.modules = [Module() for _ in range(self.size)]
        for index, module in enumerate(self.modules):
            machine.m.submodules[self.name(f"pe{index}")] = module
        fields = layer.fields
        self.outputs = self.remembered(layer.outputs.shape, self.plan.initial, "out")
        self.held: dict[str, Sequence[Value]] = {"struck": [Const(1)] * self.size}  # as `layer.fields`
        for name, initial in ("state", self.plan.initial_state), ("rest", 0):
            if name in fields:
                self.held[name] = self.remembered(fields[name].shape, initial, name)

    def name(self, role: str) -> str:
        return f"{self.layer.label}_{role}"

    def registers(self, shape: Any, name: str) -> list[Signal]:
        return [Signal(shape, name=self.name(f"{name}{k}"), reset_less=True) for k in range(self.size)]

    def remembered(self, shape: Any, initial: Array | int, name: str) -> list[Signal]:
        values = np.broadcast_to(initial, self.size)
        return [
            self.machine.remembered(m, shape, values[k], self.name(f"{name}{k}")) for k, m in enumerate(self.modules)
        ]

    def wires(self, values: Iterable[Value], name: str) -> list[Value]:
        return [named(m, value, name) for m, value in zip(self.modules, values, strict=True)]

    def latch(self, values: Iterable[Value], name: str, step: bool = True) -> list[Value]:
        """`values` in new registers, a step later."""
        pairs = zip(self.modules, values, strict=True)
        registers: list[Value] = [delayed(m, value, name, self.machine.go, data=True) for m, value in pairs]
        self.machine.step(int(step))
        return registers

    def write(self, registers: Sequence[Value], values: Iterable[Any], when: Sequence[Value] = ()) -> None:
        """At this step, or `when` each is told to."""
        when = when or [self.machine.go] * self.size
        for m, register, value, enable in zip(self.modules, registers, values, when, strict=True):
            with m.If(enable):
                m.d.sync += register.eq(value)

    def striking(self, among: Sequence[Value] = ()) -> list[Value]:
        """High at this step, or `among` others, for the PEs that fire in this tick."""
        when = among or [self.machine.go] * self.size
        pairs = zip(when, self.held["struck"], strict=True)
        return [go if isinstance(struck, Const) else go & struck for go, struck in pairs]

    def turns(self, name: str) -> list[Value]:
        """In a pipeline with a pass for each PE: high for the one whose pass is at this step."""
        index = self.machine.passes(self.size, self.name(f"{name}_turn"))
        return [self.machine.go & (index == k) for k in range(self.size)]

    def draw(self, purpose: int, pe: Value, number: Value, name: str) -> Value:
        """`draw16` of that `number` for one of these PEs, some steps later."""
        machine, name = self.machine, self.name(f"{name}_draw")
        quarter = machine.keep(Const.cast(number[:2]) if isinstance(number, Const) else number[:2], name)
        words = machine.roll(purpose, plus(pe, self.plan.first), number.shift_right(2))
        quarters = [words.word_select(k, DRAW_BITS) for k in range(4)]
        return named(machine.m, pick(quarters, quarter()), name)

    def draws(self, purpose: int, numbers: Array | int, name: str, row: Value | None = None) -> list[Signal]:
        """A draw for each PE. It has one number, or `numbers[row]` has one for each."""
        machine, draws = self.machine, self.registers(DRAW_BITS, f"{name}_draw")
        with machine.repeat(self.size, self.name(f"{name}_draws")) as pe:
            if row is None:
                number = Const(numbers)
            else:
                note = "The number of each synapse, which picks its draws: a word for each source and target."
                address = times(row, self.size) + pe
                number = machine.lookup(self.name(f"{name}_numbers"), np.ravel(numbers), address, note)
                pe = machine.latch(pe, self.name(f"{name}_pe"))
            draw = self.draw(purpose, pe, number, name)
            self.write(draws, [draw] * self.size, self.turns(name))
        return draws
