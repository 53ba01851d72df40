"""The Hopfield core and the constant layer, placed and routed on an ECP5, beside plain circuits and da4ml.

It needs the `fpga` extra and Icarus, and takes some minutes. A carry cell counts as two LUTs.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from da4ml.codegen import RTLModel
from da4ml.trace import FixedVariableArray, comb_trace

from benchmarks.harness import Row, show
from neurosim.fixed.format import Fixed
from neurosim.models.dense.layers import Dense
from neurosim_hdl.circuits import delayed, index_of, named
from neurosim_hdl.design import Core
from neurosim_hdl.fpga.boards import BOARDS
from neurosim_hdl.fpga.flow import Implementation
from neurosim_hdl.hopfield.design import HopfieldDesign
from neurosim_hdl.layers.design import LayersDesign
from neurosim_hdl.stores import NO_COLLISIONS
from neurosim_hdl.verilog import to_verilog
from neurosim_sim.recall import checked_run


class Cost(NamedTuple):
    luts: int
    rams: int
    mhz: float


class PlainHopfield(Core):
    """The obvious event-driven core: choose a PE, read its row, add it. It answers as ours does."""

    def elaborate(self, platform):
        m = Module()
        design = self.design
        size = design.size
        (store,) = design.stores
        m.submodules.rows = memory = Memory(
            shape=store.field.width, depth=size, init=store.field.pack(design.flip_rows), attrs=NO_COLLISIONS
        )
        read = memory.read_port()
        write = memory.write_port()
        address = Signal(range(size))
        m.d.comb += write.addr.eq(address)
        m.d.comb += write.data.eq(self.load.payload)
        m.d.comb += write.en.eq(self.load.valid)
        m.d.sync += address.eq(address + self.load.valid)

        fields = [Signal(signed(design.field.bits), name=f"field_{pe}") for pe in range(size)]
        state = Signal(size)
        cue = Signal(size)
        pe = Signal(range(size))
        loading = Signal()
        later = Signal(size)  # the PEs after the last one that flipped
        falling = Signal()
        unstable = Mux(loading, cue, Cat(~field[-1] for field in fields)) ^ state
        candidates = Mux((unstable & later).any(), unstable & later, unstable)
        lowest = named(m, (candidates & -candidates)[:size], "lowest")
        chosen = Signal(size)
        m.d.comb += pe.eq(index_of(chosen))
        m.d.comb += read.addr.eq(pe)
        m.d.comb += self.response.payload.eq(Cat(state, 1))
        with m.FSM():
            with m.State("idle"):
                m.d.comb += self.request.ready.eq(1)
                m.d.sync += state.eq(0)
                m.d.sync += cue.eq(self.request.payload)
                m.d.sync += loading.eq(1)
                starts = design.all_low_fields
                m.d.sync += [field.eq(int(start)) for field, start in zip(fields, starts, strict=True)]
                with m.If(self.request.valid):
                    m.next = "choose"
            with m.State("choose"):
                m.d.sync += chosen.eq(lowest)
                with m.If(unstable.any()):
                    m.next = "read"
                with m.Elif(loading):
                    m.d.sync += loading.eq(0)
                    m.d.sync += later.eq(0)
                with m.Else():
                    m.next = "answer"
            with m.State("read"):
                m.d.sync += state.eq(state ^ chosen)
                m.d.sync += falling.eq((state & chosen).any())
                m.d.sync += later.eq(-chosen ^ chosen)
                m.next = "add"
            with m.State("add"):
                for field, weight in zip(fields, store.field.split(read.data), strict=True):
                    inverted = (weight ^ falling.as_signed()).as_signed()
                    m.d.sync += field.eq((Cat(1, field) + Cat(falling, inverted).as_signed())[1:])
                m.next = "choose"
            with m.State("answer"):
                m.d.comb += self.response.valid.eq(1)
                with m.If(self.response.ready):
                    m.next = "idle"
        return m


class Registered(wiring.Component):
    """A core between registers, so that every path is timed. Inputs shift in, for want of pins."""

    def __init__(self, core: Core) -> None:
        self.core = core
        streams = [getattr(core, name) for name in core.design.inputs]
        self.inputs = Cat(core.response.ready, *(Cat(stream.payload, stream.valid) for stream in streams))
        self.outputs = Cat(core.response.payload, core.response.valid, core.request.ready)
        super().__init__({"i": wiring.In(1), "o": wiring.Out(len(self.outputs))})

    def elaborate(self, platform):
        m = Module()
        chain = Signal(len(self.inputs), reset_less=True)
        m.submodules.core = self.core
        m.d.sync += chain.eq(Cat(self.i, chain))
        m.d.comb += self.inputs.eq(chain)
        m.d.comb += self.o.eq(delayed(m, self.outputs, "outs", data=True))
        return m


def cost(sources: list[Path], constants: bool, route: bool) -> Cost:
    """Of the module `top`. Packing fixes the LUTs; only the clock rate needs `route`."""
    with tempfile.TemporaryDirectory() as scratch:
        run = Implementation(BOARDS["ulx3s-45f"].chip, Path(scratch))
        run.synthesise(sources, "top", constants=constants, compact=constants)
        usage = run.usage()
        return Cost(usage.luts, usage.brams, run.route(120) if route else 0)


def cost_of(core: Core, route: bool = True) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "top.v")
        path.write_text(to_verilog(Registered(core), "top"), encoding="utf-8")
        return cost([path], core.design.pipelined, route)


def cycles_each(core: Core, requests: dict) -> float:
    """Simulated, with every answer checked."""
    steps = [replace(step, cycles=10 * step.cycles) for step in core.design.ask(requests)]
    _, last_tick = checked_run(core, steps).seen["response"][-1]
    return last_tick / len(steps)


def hopfield(rng: np.random.Generator) -> Iterator[Row]:
    patterns = rng.choice([-1, 1], (6, 64))
    design = HopfieldDesign(patterns.T @ patterns - 6 * np.eye(64, dtype=int), weight_bits=8, lanes=64)
    noise = rng.permuted(np.tile(np.arange(64) < 13, (300, 1)), axis=1)
    cues = {"cue": (np.tile(patterns, (50, 1)) > 0) ^ noise}
    plain = cost_of(PlainHopfield(design))
    ours = cost_of(design.circuit())
    slow = cycles_each(PlainHopfield(design), cues)
    fast = cycles_each(design.circuit(), cues)
    name = "Hopfield core: 64 PEs, 8-bit weights, 6 patterns, 20% noise"
    peer = "a plain core"
    paces = f"same answers; {slow:.1f} cycles at {plain.mhz:.0f} MHz, and {fast:.1f} at {ours.mhz:.0f} MHz"
    yield Row(name, peer, slow / plain.mhz, fast / ours.mhz, 2, "µs", paces)
    yield Row(name, peer, plain.luts, ours.luts, 1 / 1.5, "LUTs")
    yield Row(name, peer, plain.rams, ours.rams, 1, "RAMs")


def da4ml_luts(weights: np.ndarray) -> int:
    """Its own Verilog, with no registers, through the same flow."""
    ones = np.ones(len(weights), int)
    inputs = FixedVariableArray.from_kif(ones, 7 * ones, 0 * ones)
    with tempfile.TemporaryDirectory() as scratch:
        RTLModel(comb_trace(inputs, inputs @ weights), "top", scratch).write()
        return cost(sorted(Path(scratch, "src").rglob("*.v")), constants=True, route=False).luts


def constant_layer(rng: np.random.Generator) -> Iterator[Row]:
    weights = rng.integers(-32, 32, (64, 8))
    layer = Dense(weights, np.zeros(8), "linear", *map(Fixed, ("s8/0", "s6/0", "s2/0", "s20/0")))
    shared = LayersDesign((layer,), "values", "shared")
    plain = LayersDesign((layer,), "values", "pipelined")
    ours = cost_of(shared.circuit())
    pace = cycles_each(shared.circuit(), {"x": rng.integers(-128, 128, (500, 64))})
    name = "Constant layer: 64×8, 8-bit inputs, 6-bit weights"
    note = f"exact; {pace:.2f} cycles at {ours.mhz:.0f} MHz"
    yield Row(name, "the pipelined form", cost_of(plain.circuit(), route=False).luts, ours.luts, None, "LUTs", note)
    yield Row(name, "da4ml", da4ml_luts(weights), ours.luts, 1 / 1.05, "LUTs", note)


def measure() -> Iterator[Row]:
    yield from hopfield(np.random.default_rng(2))
    yield from constant_layer(np.random.default_rng(2))


if __name__ == "__main__":
    show(measure())
