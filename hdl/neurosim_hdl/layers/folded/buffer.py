"""The RAM that holds the inputs of every layer."""

from itertools import accumulate
from typing import Any, NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import Component, In, Out

from neurosim_hdl.circuits import count_to, delayed, named, packed, plus, select
from neurosim_hdl.layers.folded.folding import Folding
from neurosim_hdl.stores import NO_COLLISIONS


class _Write(NamedTuple):
    address: Value
    lanes: Value  # a bit for each lane that is written
    numbers: Value  # as many as a word of a request has; they are repeated across the lanes


class InputBuffer(Component):
    """Holds the inputs of every layer. It has room for two requests, so that one arrives while the other is read.

    Ports
    -----
    advance : in
        While it is low, nothing is read and no output is taken.
    request : in, ready/valid stream
    output, output_valid, output_ends_layer : in
        The outputs of the hidden layers, one at a time.
    layer, word, layer_done : in
        From the sequencer.
    complete : out
        All the inputs of `layer` are here.
    inputs : out
        The word that was named one advance ago.
    """

    def __init__(self, folding: Folding) -> None:
        self.folding = folding
        (self.beat,) = folding.request.fields
        super().__init__(
            {
                "advance": In(1),
                "request": In(stream.Signature(self.beat.width)),
                "output": In(folding.buffered.bits),
                "output_valid": In(1),
                "output_ends_layer": In(1),
                "layer": In(len(folding.stages)),
                "word": In(folding.word.bits),
                "layer_done": In(1),
                "complete": Out(1),
                "inputs": Out(folding.inputs.width),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        buffered = self.folding.buffered
        memory = Memory(shape=buffered.width, depth=self.folding.buffer_words, init=[], attrs=NO_COLLISIONS)
        m.submodules.words = memory

        write, arrived = self._write_requests(m)
        requests_held = Signal(range(3), name="requests_held")
        request_done = named(m, self.layer_done & self.layer[0], "request_done")
        m.d.sync += requests_held.eq(requests_held + arrived - request_done)
        m.d.comb += self.request.ready.eq((requests_held != 2) & ~self.output_valid)
        m.d.comb += self.complete.eq(requests_held != 0)

        if len(self.folding.stages) > 1:
            output, outputs_complete = self._write_outputs(m)
            write = _Write(
                Mux(self.output_valid, output.address, write.address),
                Mux(self.output_valid, output.lanes, write.lanes),
                Mux(self.output_valid, output.numbers, write.numbers),
            )
            with m.If(~self.layer[0]):
                m.d.comb += self.complete.eq(outputs_complete)

        writer = memory.write_port(granularity=buffered.bits)
        m.d.comb += writer.addr.eq(write.address)
        m.d.comb += writer.data.eq(write.numbers.replicate(buffered.count // self.beat.count))
        m.d.comb += writer.en.eq(write.lanes)
        self._read(m, memory, request_done)
        return m

    def _write_requests(self, m: Module) -> tuple[_Write, Value]:
        """Requests fill the first words, two in turn. Also returns whether the last word of one is arriving."""
        folding = self.folding
        taken = named(m, self.request.valid & self.request.ready, "taken")
        _, last_beat = count_to(m, folding.request.beats, taken, "beat")
        slots = folding.lanes // self.beat.count
        slot, last_slot = count_to(m, slots, taken, "slot", restart=last_beat)
        address, _ = count_to(m, 2 * folding.words[0], taken & last_slot, "request_address")
        lanes = Mux(taken, Cat((slot == number).replicate(self.beat.count) for number in range(slots)), 0)
        numbers = packed(folding.buffered, self.beat.split(self.request.payload))
        return _Write(address, lanes, numbers), named(m, taken & last_beat, "arrived")

    def _write_outputs(self, m: Module) -> tuple[_Write, Value]:
        """Outputs fill the other words, layer by layer. Also returns whether a whole layer's are waiting."""
        folding = self.folding
        request_words, *hidden_words = folding.words
        taken = named(m, self.output_valid & self.advance, "output_taken")
        lane, last_lane = count_to(m, folding.lanes, taken, "lane", restart=self.output_ends_layer)
        address, _ = count_to(m, sum(hidden_words), taken & last_lane, "output_address")
        complete = Signal(name="outputs_complete")
        with m.If(self.layer_done):
            m.d.sync += complete.eq(0)
        with m.If(taken & self.output_ends_layer):
            m.d.sync += complete.eq(1)
        lanes = Cat(lane == number for number in range(folding.lanes))
        return _Write(plus(address, 2 * request_words), lanes, self.output.replicate(self.beat.count)), complete

    def _read(self, m: Module, memory: Memory, request_done: Value) -> None:
        folding = self.folding
        request_words, *hidden_words = folding.words
        second_request = Signal(name="second_request")
        with m.If(request_done):
            m.d.sync += second_request.eq(~second_request)
        *hidden_starts, _ = map(Const, accumulate(hidden_words, initial=2 * request_words))
        start = select(self.layer[1:], hidden_starts, Mux(second_request, request_words, 0))
        reader = memory.read_port()
        m.d.comb += reader.addr.eq(start + self.word)
        m.d.comb += reader.en.eq(self.advance)

        numbers = folding.buffered.split(reader.data)
        if folding.inputs.bits > folding.buffered.bits:  # some layers are signed, and others use their top bit
            signed_layers = [self.layer[index] for index, stage in enumerate(folding.stages) if stage.inputs.signed]
            is_signed = delayed(m, Cat(signed_layers).any(), "is_signed", self.advance)
            numbers = [Cat(number, number[-1] & is_signed) for number in numbers]
        m.d.comb += self.inputs.eq(Cat(numbers))
