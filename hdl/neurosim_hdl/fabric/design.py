"""The fabric as a design: a request runs one tick or more."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from amaranth.hdl import Fragment

from neurosim.arrays import Array
from neurosim.errors import InputError
from neurosim.fixed.draws import words as draw_words
from neurosim.lowering.plan import Plan
from neurosim_hdl.design import Design, TickWork
from neurosim_hdl.fabric.core import STARTING, Fabric
from neurosim_hdl.fabric.layout import REPEAT_BITS, SHARED, Layout
from neurosim_hdl.fabric.machine import Machine
from neurosim_hdl.fabric.reference import Reference
from neurosim_hdl.fabric.reloading import fitted_plan
from neurosim_hdl.fabric.vectors import other_numbers
from neurosim_hdl.frames import Values
from neurosim_hdl.networks.design import NetworkDesign
from neurosim_hdl.networks.layout import padded
from neurosim_hdl.networks.requests import (
    one_run,
    own_length,
    own_run,
    tables_in,
    ticks_of,
)
from neurosim_hdl.script import Action, BenchStep
from neurosim_hdl.stores import MemoryImage, in_sprams

_LONGEST_LESSON = 1024  # ticks, in which an 8-bit weight can cross its range
_EFFORT = 2**20  # cycles times lanes, which Icarus simulates in seconds
_MEASURED_UPDATES = 2**18  # PEs times ticks, which SimPy runs in seconds
_SHARED_EFFORT = 4  # what the lanes share costs as much to simulate as so many of them


@dataclass(frozen=True, eq=False)
class FabricDesign(NetworkDesign):
    """`plan` and `seed` are what is loaded. `sprams` is how many of an iCE40's single-port RAMs it may use."""

    layout: Layout
    sprams: int = 0
    built: "FabricDesign | None" = None  # the design whose circuit this is, if it has been reloaded

    top = "fabric"

    @cached_property
    def loadable(self) -> tuple[MemoryImage, ...]:
        tables = self.layout.table_stores()
        placed = in_sprams([*self.layout.synapse_stores(self.plan), *tables], self.sprams)
        fixed = {table.name for table in tables}  # unless a host must fill them
        stores = [store for store in placed if store.in_spram or store.name not in fixed]
        stores += self.layout.population_stores(self.plan)
        if self.layout.uses_generator:
            stores.append(self.seed_memory)
        return tuple(stores)

    @property
    def stores(self) -> tuple[MemoryImage, ...]:
        return (*self.loadable, *self.machine.stores[len(self.loadable) :])

    @cached_property
    def machine(self) -> Machine:
        """The parts of a circuit, elaborated only to learn its timing and its memories."""
        if self.built is not None:
            return self.built.machine
        core = self.circuit()
        Fragment.get(core, platform=None)
        return core.machine

    @property
    def worst_tick_cycles(self) -> int:
        """Those of a tick in which every PE has an event."""
        return int(self._tick_cycles({rows.label: rows.words for rows in self.layout.rows}))

    @property
    def worst_cycles(self) -> int:
        """Those of a request for one tick, from a restart. Each further tick may add `worst_tick_cycles`."""
        return self._stream_cycles + self._start_cycles + self.worst_tick_cycles

    @property
    def affordable_ticks(self) -> int:
        """About as many as Icarus simulates in seconds, if a quarter of the PEs have events."""
        lanes = sum(wiring.target.lanes for wiring in self.layout.wirings)
        cycles = self._tick_cycles({rows.label: rows.words // 4 for rows in self.layout.rows})
        return int(_EFFORT // (cycles * (lanes + _SHARED_EFFORT)))

    def describe(self) -> str:
        quiet = self._tick_cycles({rows.label: 0 for rows in self.layout.rows})
        return (
            f"{super().describe()} `restart` and `repeats` are read from a request's last word. Numbers past a "
            "group's size are padding. A tick "
            f"takes from {quiet:,} cycles, with no events, to {self.worst_tick_cycles:,}, with one from every PE."
        )

    def circuit(self) -> Fabric:
        return Fabric(self, self.layout)

    def script(self, seed: int = 0) -> list[BenchStep]:
        """The vectors; resets in the middle of a tick; and short runs with other weights, biases and seeds."""
        rng = np.random.default_rng(seed)
        own_words = BenchStep.load(self.load_words())
        steps = [*self.first_load(), *self.ask(self.vectors(rng))]
        short = self._short_run(rng)
        first = short[0]
        start = self._start_cycles
        for wait in (start // 2, *(start + (first.cycles - start) * quarter // 4 for quarter in (1, 2, 3))):
            steps += [BenchStep(Action.INTERRUPT, first.words, cycles=wait), *short[:2]]
        for other in self.scrambled(rng):
            steps += [BenchStep.load(other.load_words()), *other._short_run(rng)]
        return [*steps, BenchStep(Action.INTERRUPT, own_words.words[:3], stream="load"), own_words, *short]

    def scrambled(self, rng: np.random.Generator) -> list[Self]:
        return [self.loaded_with(plan, int(rng.integers(2**63))) for plan in other_numbers(self.layout, rng)]

    def reloaded(self, other: Design) -> Self:
        if not isinstance(other, FabricDesign):
            raise InputError("this core is a network's fabric; give a network like its own")
        plan = self.plan if other.plan is self.plan else fitted_plan(self.layout, other.plan)
        return self.loaded_with(plan, other.seed)

    def loaded_with(self, plan: Plan, seed: int) -> Self:
        return replace(self, plan=plan, seed=seed, built=self.built or self)

    def long_runs(self) -> list[BenchStep]:
        """With its inputs held high, a network that learns drives its weights to their limits."""
        layout = self.layout
        ticks = min(self.affordable_ticks // 4, _LONGEST_LESSON)
        if not layout.learners or ticks <= self.ticks:
            return []
        highs = {group.label: np.full((ticks, group.size), group.extremes[1]) for group in layout.inputs}
        steps = self.ask(one_run(layout, highs, ticks))
        weights = [[step.expected[wiring.label] for wiring in layout.learners] for step in steps]
        return steps[: weights.index(weights[-1]) + self.ticks]

    def tick_work(self) -> TickWork:
        """The means over the network's own run, with its restart, and a request for each change in its inputs."""
        ticks = max(self.ticks, min(own_length(self.plan), _MEASURED_UPDATES // self.layout.plan.size))
        requests = own_run(self.layout, self.plan, 0, ticks, 2**REPEAT_BITS, held={})
        run = self._reference(requests)
        cycles = self._start_cycles + self._cycles_of(run).sum() + len(ticks_of(requests)) * self._stream_cycles
        return TickWork(float(cycles / ticks), run.synaptic_events() / ticks)

    def _tick_cycles(self, words: dict[str, Array | int], starting: bool = False) -> Array:
        return np.asarray(1 + self.machine.cycles({STARTING: starting, **words}))

    @property
    def _start_cycles(self) -> int:
        return int(self._tick_cycles({rows.label: 0 for rows in self.layout.rows}, starting=True))

    @property
    def _stream_cycles(self) -> int:
        """To take a request and give its response. A response of several words is read from a memory first."""
        return self.request.beats + self.response.beats + (self.response.beats > 1)

    def _cycles_of(self, run: Reference) -> Array:
        words: dict[str, Array | int] = {rows.label: run.delivered_words(rows) for rows in self.layout.rows}
        return np.broadcast_to(self._tick_cycles(words), run.ticks)

    def _reference(self, requests: Values) -> Reference:
        ticks = int(ticks_of(requests).sum())
        self.layout.check_length(ticks)
        return Reference(self.layout, self.plan, self.key, tables_in(self.layout, requests), ticks)

    def _steps_of(self, requests: Values) -> list[BenchStep]:
        """A step for each request of one run. The probes show every tick, and `shared` shows tick 0 too."""
        run = self._reference(requests)
        cycles = np.r_[self._start_cycles, self._cycles_of(run)]
        by_tick = self._probe_words(run, cycles)
        tick_0, tick_1, *later = by_tick[SHARED]
        by_tick[SHARED] = [tick_0 + tick_1, *later]
        ticks = ticks_of(requests)
        bounds = self._stream_cycles + np.add.reduceat(cycles[1:], np.cumsum(ticks) - ticks)
        bounds[0] += self._start_cycles
        return self._assembled(requests, run, by_tick, bounds)

    def _probe_words(self, run: Reference, cycles: Array) -> dict[str, list[list[int]]]:
        layout = self.layout
        values: dict[str, dict[str, Array]] = {
            wiring.label: {"weight": run.weights(wiring)} for wiring in layout.learners
        }
        for layer in layout.layers:
            insides = run.insides(layer).items()
            values[layer.label] = {name: padded(rows, layer.words * layer.width) for name, rows in insides}
        draws = np.zeros((len(cycles), 2), np.int64)
        if layout.uses_generator:
            draws[:] = [draw_words(self.key, 0, 0, tick, 0) for tick in range(len(cycles))]
        values[SHARED] = {"cycles": cycles, "draw": draws}
        values[SHARED] |= {rows.label: np.r_[0, run.delivered_words(rows)] for rows in layout.rows}
        return {name: frame.pack(values[name]) for name, frame in self.probes.items()}
