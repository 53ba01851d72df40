"""`Design` and `Core`: the interface that export, the benches, the wrappers and the driver all work through."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from amaranth import Module, Value
from amaranth.lib import stream, wiring

from neurosim.errors import InputError
from neurosim.fixed.rounding import Mode
from neurosim_hdl.frames import Field, Frame, Values
from neurosim_hdl.script import Action, BenchStep
from neurosim_hdl.stores import MemoryImage

EXHAUSTIVE_BITS = 16
_LONG_CYCLES = 5000  # a request that takes longer is interrupted only once
_SAMPLE_CYCLES = 200  # the length that is preferred for the request that is interrupted


class Form(Mode):
    PIPELINED = "pipelined"  # layers with a multiplier for each constant weight; one result a cycle
    SHARED = "shared"  # the same, with the weights dissolved in a graph of shared adders
    FOLDED = "folded"  # layers with a few multipliers, and weights in RAM that can be reloaded
    FABRIC = "fabric"  # a network whose PEs take turns at a few datapaths, with its synapses in RAM
    WIRED = "wired"  # a network with a circuit for each PE and a wire for each synapse; one tick a cycle


class TickWork(NamedTuple):
    """What one tick of a network takes, and what it does."""

    cycles: float
    synaptic_events: float


class Design(ABC):
    """The parameters of a core. They compute its answers in software, make its circuit and make its test vectors."""

    @property
    @abstractmethod
    def top(self) -> str:
        """The kind of core. It names the Verilog module, unless `export` is given a name: see `Bundle.top`."""

    @property
    @abstractmethod
    def request(self) -> Frame:
        """The layout of one request."""

    @property
    @abstractmethod
    def response(self) -> Frame:
        """The layout of one response. Each request gets one, in order."""

    @property
    @abstractmethod
    def probes(self) -> Mapping[str, Frame]:
        """Inner signals that the benches compare. Left unconnected, they cost nothing."""

    @property
    @abstractmethod
    def stores(self) -> tuple[MemoryImage, ...]:
        """The core's memories, as they are at power-on."""

    @property
    def loadable(self) -> tuple[MemoryImage, ...]:
        """The memories that the `load` stream writes, in order."""
        return self.stores

    @property
    @abstractmethod
    def worst_cycles(self) -> int:
        """The most cycles from the first word of a request to the last of its response, with no stalls."""

    @property
    def exact_cycles(self) -> bool:
        """Whether the `cycles` of its steps are what they take, and not just bounds."""
        return False

    def patience(self, run_cycles: int) -> int:
        """The most cycles that a host waits for a response, if it lets a network run alone for about `run_cycles`."""
        return self.worst_cycles

    def tick_work(self) -> TickWork | None:
        """The mean work in a tick, if the core runs a network tick for tick."""
        return None

    @property
    def pipelined(self) -> bool:
        """Whether it takes a word of a request in every cycle."""
        return False

    @property
    def circuit_per_pe(self) -> bool:
        """Whether its logic grows with its PEs, so that size matters more than the clock."""
        return self.pipelined

    @abstractmethod
    def describe(self) -> str:
        """A paragraph for the bundle's README: what the fields mean, their formats, and the latency."""

    @abstractmethod
    def circuit(self) -> "Core[Any]":
        """A new Amaranth component for this design."""

    @abstractmethod
    def ask(self, requests: Values) -> list[BenchStep]:
        """A step for each request, with the words that a core must give for it, starting from power-on."""

    @abstractmethod
    def vectors(self, rng: np.random.Generator) -> Values:
        """Requests that exercise every weight, and the extremes."""

    def changed_by(self, requests: Values) -> bool:
        """Whether these requests alter later answers, and so cannot safely be sent twice."""
        return True

    def scrambled(self, rng: np.random.Generator) -> list[Self]:
        """The same circuit with other weights, to test reloading with."""
        return []

    def reloaded(self, other: "Design") -> Self:
        """This circuit with the weights of `other`. Raises `InputError` if they do not fit it."""
        raise InputError("this core's weights are constants; export the model again, in a reloadable form")

    @property
    def load(self) -> Frame | None:
        """The layout of a reload: every word of every loadable memory, each in the low bits of one beat."""
        stores = self.loadable
        if not stores:
            return None
        widest = max(store.field.width for store in stores)
        return Frame.of(Field("word", widest), beats=sum(len(store.values) for store in stores))

    def load_words(self) -> list[int]:
        """The words that put this design's weights into a core, through its `load` stream."""
        return [word for store in self.loadable for word in store.words]

    @property
    def inputs(self) -> dict[str, Frame]:
        """The streams that lead into the core."""
        streams = {"request": self.request}
        load = self.load
        if load:
            streams["load"] = load
        return streams

    @property
    def outputs(self) -> dict[str, Frame]:
        """The streams that lead out of the core."""
        return {"response": self.response, **self.probes}

    @property
    def input_bits(self) -> int:
        """The bits of a request's first field, which is its data. Any other field is a switch."""
        return self.request.fields[0].width * self.request.beats

    def steps(
        self, requests: Values, expected: Mapping[str, Sequence[Sequence[int]]], cycles: int | Sequence[int]
    ) -> list[BenchStep]:
        """Assemble the result of `ask`.

        `expected` has each output's words for each request. `cycles` is one bound for all requests, or one each.
        """
        packed = self.request.pack(requests)
        bounds = np.broadcast_to(cycles, len(packed)).tolist()
        steps = []
        for words, bound, *outputs in zip(packed, bounds, *expected.values(), strict=True):
            steps.append(BenchStep(Action.ASK, words, dict(zip(expected, outputs, strict=True)), bound))
        return steps

    def script(self, seed: int = 0) -> list[BenchStep]:
        """Vectors, resets in mid-run and reloads. It starts from the state at power-on, and ends in it."""
        rng = np.random.default_rng(seed)
        requests = self.ask(self.vectors(rng))
        sample = min(requests[:16], key=lambda step: abs(step.cycles - _SAMPLE_CYCLES))
        steps = [*self.first_load(), *requests]
        for interruption in self.interruptions(sample):
            steps += [interruption, sample]
        for other in self.scrambled(rng):
            words = other.load_words()
            partial_load = words[: min(len(words) // 2, 50)]
            steps.append(BenchStep(Action.INTERRUPT, partial_load, stream="load"))
            steps.append(BenchStep.load(words))
            steps += other.ask(other.vectors(rng))
        if self.loadable:
            steps += [BenchStep.load(self.load_words()), sample]
        return steps

    def interruptions(self, request: BenchStep) -> list[BenchStep]:
        """Resets that cut `request` short: while the core works on it, halfway through its words, and just after."""
        at_work = BenchStep(Action.INTERRUPT, request.words, cycles=min(request.cycles // 3, 500))
        if request.cycles > _LONG_CYCLES:
            return [at_work]
        half_sent = BenchStep(Action.INTERRUPT, request.words[::2])
        just_sent = BenchStep(Action.INTERRUPT, request.words, cycles=2)
        return [at_work, half_sent, just_sent]

    def first_load(self) -> list[BenchStep]:
        """The load that a core needs before its first request, if a memory is blank at power-on."""
        blank = any(store.in_spram for store in self.loadable)
        return [BenchStep.load(self.load_words())] if blank else []

    def long_runs(self) -> list[BenchStep]:
        """Steps that take too long for `script`, or for a netlist. They leave the core as they found it."""
        return []

    def every_request(self) -> list[BenchStep]:
        """A step for each possible request. Like `script`, it leaves the core as it found it."""
        if self.input_bits > EXHAUSTIVE_BITS:
            raise InputError(f"the input has {self.input_bits} bits; an exhaustive check takes up to {EXHAUSTIVE_BITS}")
        return self.ask(self.request.every())


DesignType = TypeVar("DesignType", bound=Design)


class Core(wiring.Component, Generic[DesignType]):
    """A circuit with one clock and a synchronous reset. Payloads are plain words, laid out by the frames.

    Ports
    -----
    request, response : ready/valid streams
        Each request is `design.request.beats` words, and gets `design.response.beats` words, in order.
    load : ready/valid stream, only if `design.load` is not None
        Takes `design.load_words()`. Send them only while no request is waiting for its response.
    one port for each of `design.probes` : stream with no `ready`

    A reset drops the requests in progress and restarts every frame. Memories keep what they hold.
    """

    def __init__(self, design: DesignType) -> None:
        self.design = design
        members = {name: wiring.In(stream.Signature(frame.width)) for name, frame in design.inputs.items()}
        for name, frame in design.outputs.items():
            members[name] = wiring.Out(stream.Signature(frame.width, always_ready=name != "response"))
        super().__init__(members)

    def show(self, m: Module, probe: str, payload: Value, valid: Value) -> None:
        """Drive a probe."""
        port = getattr(self, probe)
        m.d.comb += port.payload.eq(payload)
        m.d.comb += port.valid.eq(valid)
