"""A core behind two serial pins."""

from typing import Any

from amaranth import Cat, ClockDomain, ClockSignal, Const, DomainRenamer, Module, Mux, ResetSignal, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import Component, In, Out

from neurosim_hdl.circuits import count_to, delayed, named
from neurosim_hdl.design import Core
from neurosim_hdl.host.protocol import FINGERPRINT_BYTES, SEQUENCE_BITS, VERSION, Command, Sizes, word_bytes
from neurosim_hdl.wrappers.line import PERIOD_BITS, Receiver, Transmitter
from neurosim_hdl.wrappers.packets import Inbox, Outbox


class UartWrapper(Component):
    """Serves the host protocol for `core`. `fingerprint` is the number that it gives in reply to HELLO.

    Ports
    -----
    cycles_per_bit : in
        The clock's frequency over the baud rate, at least 4. Tie it to a constant.
    rx, tx : the serial pins, which idle high
    """

    def __init__(self, core: Core[Any], fingerprint: int) -> None:
        self.core, self.fingerprint = core, fingerprint
        super().__init__({"cycles_per_bit": In(PERIOD_BITS), "rx": In(1), "tx": Out(1, init=1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.receiver = receiver = Receiver()
        m.submodules.inbox = inbox = Inbox(Sizes(self.core.design))
        m.submodules.transmitter = transmitter = Transmitter()
        m.d.comb += [end.cycles_per_bit.eq(self.cycles_per_bit) for end in (receiver, transmitter)]
        m.d.comb += [receiver.rx.eq(self.rx), self.tx.eq(transmitter.tx)]

        # A HELLO resets all that lies between the buffer and the transmitter, whatever it was doing.
        m.domains.session = session = ClockDomain(local=True)
        m.d.comb += [session.clk.eq(ClockSignal()), session.rst.eq(ResetSignal() | inbox.restart)]
        outbox, restarted = Outbox(), DomainRenamer("session")
        greeting = Cat(Const(VERSION, 8), inbox.used, Const(0, 7), Const(self.fingerprint, 8 * FINGERPRINT_BYTES))
        m.submodules.core = restarted(self.core)
        m.submodules.outbox = restarted(outbox)
        m.submodules.server = restarted(self._server(inbox.contents, outbox, greeting))
        wiring.connect(m, receiver.octets, inbox.octets)
        wiring.connect(m, outbox.octets, transmitter.octets)
        return m

    def _server(self, contents: Any, outbox: Outbox, greeting: Value) -> Module:
        """One packet at a time. A core may begin its response before it has all of the request."""
        m = Module()
        feeding, replying = Signal(name="feeding"), Signal(name="replying")
        idle = named(m, ~feeding & ~replying, "idle")
        header = delayed(m, contents.payload, "header", idle & contents.valid)
        command = header[SEQUENCE_BITS:]

        hungry, fed = self._feed(m, contents, command, feeding)
        m.d.comb += contents.ready.eq(idle | hungry)
        replied = self._reply(m, outbox, header, greeting, replying & ((command == Command.ASK) | ~feeding))
        with m.If(fed):
            m.d.sync += feeding.eq(0)
        with m.If(replied):
            m.d.sync += replying.eq(0)
        with m.If(idle & contents.valid):
            m.d.sync += [feeding.eq(contents.payload[SEQUENCE_BITS:] != Command.HELLO), replying.eq(1)]
        return m

    def _feed(self, m: Module, contents: Any, command: Value, feeding: Value) -> tuple[Value, Value]:
        """Gathers bytes into words for the core. Returns whether it wants a byte, and whether it has done."""
        frames = self.core.design.inputs
        word = Signal(8 * max(map(word_bytes, frames.values())), name="word", reset_less=True)
        offering = Signal(name="offering")
        hungry = named(m, feeding & ~offering, "hungry")
        with m.If(hungry & contents.valid):
            m.d.sync += word.eq(Cat(word[8:], contents.payload))
        done = []
        for name, frame in frames.items():
            port, size = getattr(self.core, name), word_bytes(frame)
            chosen = command == (Command.ASK if name == "request" else Command.LOAD)
            taking = named(m, chosen & hungry & contents.valid, f"{name}_taking")
            m.d.comb += [port.payload.eq(word[-8 * size :]), port.valid.eq(chosen & offering)]
            moved = named(m, port.valid & port.ready, f"{name}_moved")
            _, last_byte = count_to(m, size, taking, f"{name}_byte")
            _, last_beat = count_to(m, frame.beats if name == "request" else 1, moved, f"{name}_beat")
            with m.If(taking & last_byte | moved):
                m.d.sync += offering.eq(taking)
            done.append(moved & last_beat)
        return hungry, Cat(done).any()

    def _reply(self, m: Module, outbox: Outbox, header: Value, greeting: Value, go: Value) -> Value:
        """Sends the header back, and then the body. Returns whether it has done."""
        frame, response, command = self.core.design.response, self.core.response, header[SEQUENCE_BITS:]
        in_body, sent = Signal(name="in_body"), named(m, outbox.contents.valid & outbox.contents.ready, "sent")
        answering = named(m, in_body & (command == Command.ASK), "answering")
        greeting_byte, greeted = count_to(m, len(greeting) // 8, sent & in_body & ~answering, "greeting_byte")
        byte, last_byte = count_to(m, word_bytes(frame), sent & answering, "response_byte")
        m.d.comb += response.ready.eq(sent & answering & last_byte)
        _, last_beat = count_to(m, frame.beats, response.ready, "response_beat")

        answer = Cat(response.payload, Const(0, -frame.width % 8)).word_select(byte, 8)
        body = Mux(answering, answer, greeting.word_select(greeting_byte, 8))
        m.d.comb += [
            outbox.contents.payload.eq(Mux(in_body, body, header)),
            outbox.contents.valid.eq(go & (~answering | response.valid)),
            outbox.last.eq(Mux(in_body, Mux(answering, last_byte & last_beat, greeted), command == Command.LOAD)),
        ]
        with m.If(sent):
            m.d.sync += in_body.eq(~outbox.last)
        return sent & outbox.last
