"""A core behind two serial pins."""

from typing import Any

from amaranth import Cat, ClockDomain, ClockSignal, Const, DomainRenamer, Module, Mux, ResetSignal, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import Component, In, Out

from neurosim_hdl.circuits import count_to, delayed, named
from neurosim_hdl.design import Core
from neurosim_hdl.host.protocol import FINGERPRINT_BYTES, SEQUENCE_BITS, VERSION, Command, PacketSizes, word_bytes
from neurosim_hdl.wrappers.line import PERIOD_BITS, UartReceiver, UartTransmitter
from neurosim_hdl.wrappers.packets import PacketReceiver, PacketSender

_STREAM_COMMANDS = {"request": Command.ASK, "load": Command.LOAD}


class UartWrapper(Component):
    """Serves the host protocol for a core.

    `fingerprint` is the number that it gives in reply to HELLO.

    Ports
    -----
    cycles_per_bit : in
        The clock's frequency over the baud rate, at least 4. Tie it to a constant.
    rx, tx : the serial pins, which idle high
    """

    def __init__(self, core: Core[Any], fingerprint: int) -> None:
        self.core = core
        self.fingerprint = fingerprint
        super().__init__({"cycles_per_bit": In(PERIOD_BITS), "rx": In(1), "tx": Out(1, init=1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.receiver = receiver = UartReceiver()
        m.submodules.inbox = inbox = PacketReceiver(PacketSizes(self.core.design))
        m.submodules.transmitter = transmitter = UartTransmitter()
        m.d.comb += receiver.cycles_per_bit.eq(self.cycles_per_bit)
        m.d.comb += transmitter.cycles_per_bit.eq(self.cycles_per_bit)
        m.d.comb += receiver.rx.eq(self.rx)
        m.d.comb += self.tx.eq(transmitter.tx)

        # A HELLO resets all that lies between the buffer and the transmitter, whatever it was doing.
        m.domains.session = session = ClockDomain(local=True)
        m.d.comb += session.clk.eq(ClockSignal())
        m.d.comb += session.rst.eq(ResetSignal() | inbox.restart)
        in_session = DomainRenamer("session")
        outbox = PacketSender()
        greeting = Cat(Const(VERSION, 8), inbox.used, Const(0, 7), Const(self.fingerprint, 8 * FINGERPRINT_BYTES))
        m.submodules.core = in_session(self.core)
        m.submodules.outbox = in_session(outbox)
        m.submodules.server = in_session(self._server(inbox.contents, outbox, greeting))
        wiring.connect(m, receiver.octets, inbox.octets)
        wiring.connect(m, outbox.octets, transmitter.octets)
        return m

    def _server(self, contents: stream.Interface, outbox: PacketSender, greeting: Value) -> Module:
        """A core may begin its response before it has all of the request."""
        m = Module()
        m.__doc__ = "Serves one packet at a time: feeds its body to the core, and puts the reply together."
        feeding = Signal(name="feeding")
        replying = Signal(name="replying")
        idle = named(m, ~feeding & ~replying, "idle")
        header = delayed(m, contents.payload, "header", idle & contents.valid)
        command = header[SEQUENCE_BITS:]

        wants_byte, fed = self._feed(m, contents, command, feeding)
        m.d.comb += contents.ready.eq(idle | wants_byte)
        may_reply = replying & ((command == Command.ASK) | ~feeding)
        replied = self._reply(m, outbox, header, greeting, may_reply)
        with m.If(fed):
            m.d.sync += feeding.eq(0)
        with m.If(replied):
            m.d.sync += replying.eq(0)
        with m.If(idle & contents.valid):
            m.d.sync += feeding.eq(contents.payload[SEQUENCE_BITS:] != Command.HELLO)
            m.d.sync += replying.eq(1)
        return m

    def _feed(self, m: Module, contents: stream.Interface, command: Value, feeding: Value) -> tuple[Value, Value]:
        """Gathers bytes into words for the core. Returns whether it wants a byte, and whether it has finished."""
        frames = self.core.design.inputs
        word = Signal(8 * max(map(word_bytes, frames.values())), name="word", reset_less=True)
        offering = Signal(name="offering")
        wants_byte = named(m, feeding & ~offering, "hungry")
        with m.If(wants_byte & contents.valid):
            m.d.sync += word.eq(Cat(word[8:], contents.payload))
        finished = []
        for name, frame in frames.items():
            port = getattr(self.core, name)
            size = word_bytes(frame)
            words_per_packet = frame.beats if name == "request" else 1
            chosen = command == _STREAM_COMMANDS[name]
            taking = named(m, chosen & wants_byte & contents.valid, f"{name}_taking")
            m.d.comb += port.payload.eq(word[-8 * size :])
            m.d.comb += port.valid.eq(chosen & offering)
            moved = named(m, port.valid & port.ready, f"{name}_moved")
            _, last_byte = count_to(m, size, taking, f"{name}_byte")
            _, last_beat = count_to(m, words_per_packet, moved, f"{name}_beat")
            with m.If((taking & last_byte) | moved):
                m.d.sync += offering.eq(taking)
            finished.append(moved & last_beat)
        return wants_byte, Cat(finished).any()

    def _reply(self, m: Module, outbox: PacketSender, header: Value, greeting: Value, enable: Value) -> Value:
        """Sends the header back, and then the body. Returns whether it has finished."""
        frame = self.core.design.response
        response = self.core.response
        command = header[SEQUENCE_BITS:]
        in_body = Signal(name="in_body")
        sent = named(m, outbox.contents.valid & outbox.contents.ready, "sent")
        answering = named(m, in_body & (command == Command.ASK), "answering")
        greeting_byte, greeting_ends = count_to(m, len(greeting) // 8, sent & in_body & ~answering, "greeting_byte")
        response_byte, last_byte = count_to(m, word_bytes(frame), sent & answering, "response_byte")
        m.d.comb += response.ready.eq(sent & answering & last_byte)
        _, last_beat = count_to(m, frame.beats, response.ready, "response_beat")

        padded_response = Cat(response.payload, Const(0, -frame.width % 8))
        body = Mux(answering, padded_response.word_select(response_byte, 8), greeting.word_select(greeting_byte, 8))
        body_ends = Mux(answering, last_byte & last_beat, greeting_ends)
        m.d.comb += outbox.contents.payload.eq(Mux(in_body, body, header))
        m.d.comb += outbox.contents.valid.eq(enable & (~answering | response.valid))
        m.d.comb += outbox.last.eq(Mux(in_body, body_ends, command == Command.LOAD))
        with m.If(sent):
            m.d.sync += in_body.eq(~outbox.last)
        return sent & outbox.last
