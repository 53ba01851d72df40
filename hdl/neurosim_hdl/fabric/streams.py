"""The fabric's two streams: a request starts some ticks, and a response follows the last of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from amaranth import Cat, Signal, Value

from neurosim_hdl.circuits import count_to, named, packed, unit
from neurosim_hdl.fabric.layout import REPEAT_BITS, Layout
from neurosim_hdl.fabric.machine import Machine
from neurosim_hdl.fabric.memories import Bank
from neurosim_hdl.fabric.pipeline import Lane, Pipeline
from neurosim_hdl.networks.layout import TICK_BITS
from neurosim_hdl.operators import both


class Responder:
    """Takes a request, runs its ticks one after another, and gives the response. Scans `write` what that holds."""

    most_ticks = 2**REPEAT_BITS

    def __init__(self, machine: Machine, layout: Layout) -> None:
        self.machine = machine
        self.m = unit(machine.top, "responder", "Takes a request, has its ticks run, and gives the response.")
        self.layout = layout
        self.is_first_tick = Signal(name="is_first_tick", reset_less=True)  # of a request, tick 0 aside
        self._answers: dict[str, Value] = {}  # each field of the response's word
        self._banks: list[Bank] = []  # the memories that give them, if there are several words
        self._given: dict[str, Bank] = {}

    def given(self, label: str) -> Bank:
        """The memory that holds an input's values from the last request."""
        field = next(field for field in self.layout.request.fields if field.name == label)
        field = replace(field, name=f"{label}_given")
        self._given[label] = self.machine.bank(self.m, field, self.layout.request.beats)
        return self._given[label]

    def write(self, lane: Lane, name: str, numbers: Sequence[Value]) -> None:
        """Put each word of a scan in the response's field `name`."""
        frame = self.layout.response
        field = next(replace(field, name=f"{name}_answer") for field in frame.fields if field.name == name)
        if frame.beats > 1:
            bank = self.machine.bank(self.m, field, frame.beats)
            bank.write(lane.branch(field.name), lane.index, numbers)
            self._banks.append(bank)
            self._answers[name] = bank.port.data
            return
        word = packed(field, numbers)
        register = Signal(len(word) * lane.pipeline.items, name=field.name, reset_less=True)
        with lane.m.If(lane.valid):
            lane.m.d.sync += register.eq(Cat(register[len(word) :], word))
        self._answers[name] = register[: field.width]

    def serve(self, request: Any, response: Any, loading: Value) -> None:
        """Call this once the whole tick has been built. After a reset or `loading`, the next request restarts."""
        machine = self.machine
        m = self.m
        busy = Signal(name="busy")
        m.d.comb += request.ready.eq(~busy)
        asked, fields = self._receive(request)

        fresh = Signal(init=1, name="fresh")
        repeats = Signal(REPEAT_BITS, name="repeats", reset_less=True)
        restarting = named(m, fresh | fields["restart"], "restarting")
        goes_on = named(m, machine.is_tick_0 | repeats.any(), "goes_on")
        answer = Signal(name="answer")
        with m.If(asked):
            m.d.sync += busy.eq(1)
            m.d.sync += fresh.eq(0)
            m.d.sync += repeats.eq(fields["repeats"])
            m.d.sync += self.is_first_tick.eq(1)
            m.d.comb += machine.restart.eq(restarting)
            m.d.comb += machine.advance.eq(~restarting)
        with m.If(machine.go):
            m.d.comb += machine.advance.eq(goes_on)
            m.d.comb += answer.eq(~goes_on)
            with m.If(~machine.is_tick_0):
                m.d.sync += repeats.eq(repeats - 1)
                m.d.sync += self.is_first_tick.eq(0)
        with m.If(loading):
            m.d.sync += fresh.eq(1)
        with m.If(self._send(response, answer)):
            m.d.sync += busy.eq(0)

    def _receive(self, request: Any) -> tuple[Value, dict[str, Value]]:
        """Returns whether the last word of a request is being taken, and that word's fields."""
        m = self.m
        frame = self.layout.request
        taken = named(m, request.valid & request.ready, "request_taken")
        lane = Lane(Pipeline(m, "request", taken, frame.beats), "request")
        fields = frame.split(request.payload)
        for label, bank in self._given.items():
            bank.write(lane, lane.index, bank.field.split(fields[label]))
        return both(taken, lane.is_last), fields

    def _send(self, response: Any, start: Value) -> Value:
        """Returns whether the last word of the response is being taken."""
        m = self.m
        beats = self.layout.response.beats
        words = Cat(self._answers[field.name] for field in self.layout.response.fields[:-1])
        m.d.comb += response.payload.eq(Cat(words, self.machine.tick[:TICK_BITS]))
        taken = named(m, response.valid & response.ready, "response_taken")
        with m.If(taken):
            m.d.sync += response.valid.eq(0)
        if beats == 1:
            with m.If(start):
                m.d.sync += response.valid.eq(1)
            return taken

        sending = Signal(name="response_sending")
        reading = named(m, sending & (response.ready | ~response.valid), "response_reading")
        beat, is_last = count_to(m, beats, reading, "response_beat")
        for bank in self._banks:
            m.d.comb += bank.address.eq(beat)
            m.d.comb += bank.port.en.eq(reading)
        with m.If(reading):
            m.d.sync += response.valid.eq(1)
            m.d.sync += sending.eq(~is_last)
        with m.If(start):
            m.d.sync += sending.eq(1)
        return taken & ~sending
