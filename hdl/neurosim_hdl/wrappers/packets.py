"""Packets in and out: SLIP, the CRC, and a buffer that lets only whole, correct packets through."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import stream
from amaranth.lib.crc.catalog import CRC16_IBM_3740
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import Component, In, Out

from neurosim_hdl.circuits import delayed, named
from neurosim_hdl.host.protocol import (
    CRC_BYTES,
    END,
    ESC,
    ESC_END,
    ESC_ESC,
    SEQUENCE_BITS,
    Command,
    Sizes,
    packet_bytes,
)
from neurosim_hdl.stores import NO_COLLISIONS


class Inbox(Component):
    """A packet is passed on only if its CRC, its length and its sequence number are right.

    Ports
    -----
    octets : in, at most one in eight cycles
    contents : out
        The header and the body of each good packet.
    restart : out
        High for a cycle when a HELLO arrives. That packet is then the only one in the buffer.
    used : out
        Whether anything but HELLO has arrived since the last reset.
    """

    def __init__(self, sizes: Sizes) -> None:
        self.sizes = sizes
        streams = {"octets": In(stream.Signature(8, always_ready=True)), "contents": Out(stream.Signature(8))}
        super().__init__(streams | {"restart": Out(1), "used": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m, depth, line = Module(), self.sizes.buffer, self.octets
        m.submodules.crc = crc = CRC16_IBM_3740(8).create()
        m.submodules.buffer = buffer = Memory(shape=8, depth=depth, init=[], attrs=NO_COLLISIONS)
        write, read = buffer.write_port(), buffer.read_port()

        escaped = delayed(m, line.payload == ESC, "escaped", line.valid)
        unescaped = Mux(escaped, Mux(line.payload == ESC_END, END, ESC), line.payload)
        octet = delayed(m, unescaped, "octet", data=True)
        arrived = delayed(m, line.valid & (line.payload != END) & (line.payload != ESC), "arrived")
        ended = delayed(m, line.valid & (line.payload == END), "ended")
        m.d.comb += [crc.data.eq(octet), crc.valid.eq(arrived), crc.start.eq(ended)]

        # Good packets lie from `oldest` up to `newest`. The one that is arriving follows them, on trial.
        oldest, newest = (Signal(range(2 * depth), name=name) for name in ("oldest", "newest"))
        lengths = {command: packet_bytes(body) for command, body in self.sizes.commands.items()}
        too_long = max(lengths.values()) + 1
        length, header = Signal(range(too_long + 1), name="length"), Signal(8, name="header")
        place = delayed(m, (newest + length)[: len(newest)], "place")
        fits, spilt = delayed(m, ~(place - oldest)[len(oldest) - 1], "fits"), Signal(name="spilt")
        with m.If(arrived):
            m.d.sync += [length.eq(length + (length != too_long)), spilt.eq(spilt | ~fits)]
            m.d.sync += header.eq(Mux(length == 0, octet, header))

        sequence, command = header[:SEQUENCE_BITS], header[SEQUENCE_BITS:]
        due, greeted = Signal(SEQUENCE_BITS, name="due"), Signal(name="greeted")
        whole = Cat((command == known) & (length == size) for known, size in lengths.items()).any()
        in_turn = (command == Command.HELLO) | greeted & (sequence == due) & ~spilt
        accepted = named(m, ended & delayed(m, whole & in_turn & crc.match_detected, "good"), "accepted")
        hello = named(m, accepted & (command == Command.HELLO), "hello")
        with m.If(ended):
            m.d.sync += [length.eq(0), spilt.eq(0)]
        with m.If(accepted):
            m.d.sync += [newest.eq(place - CRC_BYTES), due.eq(sequence + 1), greeted.eq(1)]
            m.d.sync += self.used.eq(self.used | ~hello)

        # A HELLO may have found the buffer full, so it is written once more as the buffer is emptied.
        m.d.comb += [write.addr.eq(Mux(hello, newest, place)), write.data.eq(Mux(hello, header, octet))]
        m.d.comb += [write.en.eq(hello | arrived & fits), read.addr.eq(oldest)]
        taken = self.contents.valid & self.contents.ready
        m.d.comb += self.contents.payload.eq(read.data)
        m.d.sync += [oldest.eq(Mux(hello, newest, oldest + taken)), self.restart.eq(hello)]
        m.d.sync += self.contents.valid.eq((oldest != newest) & ~taken & ~hello)
        return m


class Outbox(Component):
    """Takes a header and a body, whose final byte has `last` set, and gives the packet.

    After a reset it first sends an END, which closes any packet that the reset cut short.
    """

    def __init__(self) -> None:
        super().__init__({"contents": In(stream.Signature(8)), "last": In(1), "octets": Out(stream.Signature(8))})

    def elaborate(self, platform: Any) -> Module:
        m, line = Module(), self.octets
        m.submodules.crc = crc = CRC16_IBM_3740(8).create()
        part = Signal(2, init=3, name="part")  # the contents, the CRC's high byte, its low byte, the END
        held, second = Signal(8, name="held"), Signal(name="second")
        m.d.comb += self.contents.ready.eq(~line.valid & (part == 0))
        taken = named(m, self.contents.ready & self.contents.valid, "taken")
        m.d.comb += [crc.data.eq(held), crc.valid.eq(delayed(m, taken, "fresh")), crc.start.eq(part == 3)]

        closing = Signal(name="closing")  # the one END that is not escaped
        with m.If(~line.valid & (taken | (part != 0))):
            choices = Cat(self.contents.payload, crc.crc[8:], crc.crc[:8], Const(END, 8))
            m.d.sync += [held.eq(choices.word_select(part, 8)), closing.eq(part == 3), line.valid.eq(1)]
            m.d.sync += part.eq(part + (~taken | self.last))

        special = named(m, ~closing & ((held == END) | (held == ESC)), "special")
        m.d.comb += line.payload.eq(Mux(second, Mux(held == END, ESC_END, ESC_ESC), Mux(special, ESC, held)))
        with m.If(line.valid & line.ready):
            m.d.sync += [second.eq(special & ~second), line.valid.eq(special & ~second)]
        return m
