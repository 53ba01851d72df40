"""Packets in and out: SLIP, the CRC, and a buffer that lets only whole, correct packets through."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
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
    PacketSizes,
    packet_bytes,
)
from neurosim_hdl.stores import NO_COLLISIONS

# A packet is sent in four parts: its contents, the CRC's high byte, its low byte, and the END.
_CONTENTS_PART = 0
_END_PART = 3


class PacketReceiver(Component):
    """Passes a packet on only if its CRC, its length and its sequence number are right.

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

    def __init__(self, sizes: PacketSizes) -> None:
        self.sizes = sizes
        super().__init__(
            {
                "octets": In(stream.Signature(8, always_ready=True)),
                "contents": Out(stream.Signature(8)),
                "restart": Out(1),
                "used": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        depth = self.sizes.buffer
        m.submodules.checker = crc = CRC16_IBM_3740(8).create()
        m.submodules.buffer = buffer = Memory(shape=8, depth=depth, init=[], attrs=NO_COLLISIONS)
        write = buffer.write_port()
        read = buffer.read_port()

        octet, arrived, ended = self._unescape(m)
        m.d.comb += crc.data.eq(octet)
        m.d.comb += crc.valid.eq(arrived)
        m.d.comb += crc.start.eq(ended)

        # Good packets lie from `oldest` up to `newest`. The one that is arriving follows them, not yet accepted.
        oldest = Signal(range(2 * depth), name="oldest")
        newest = Signal(range(2 * depth), name="newest")
        right_lengths = {command: packet_bytes(body) for command, body in self.sizes.commands.items()}
        too_long = max(right_lengths.values()) + 1
        length = Signal(range(too_long + 1), name="length")
        header = Signal(8, name="header")
        write_address = delayed(m, (newest + length)[: len(newest)], "place")
        fits = delayed(m, ~(write_address - oldest)[len(oldest) - 1], "fits")
        overflowed = Signal(name="spilt")
        with m.If(arrived):
            m.d.sync += length.eq(length + (length != too_long))
            m.d.sync += overflowed.eq(overflowed | ~fits)
            m.d.sync += header.eq(Mux(length == 0, octet, header))

        sequence = header[:SEQUENCE_BITS]
        command = header[SEQUENCE_BITS:]
        next_sequence = Signal(SEQUENCE_BITS, name="due")
        greeted = Signal(name="greeted")
        whole = Cat((command == known) & (length == size) for known, size in right_lengths.items()).any()
        in_turn = (command == Command.HELLO) | (greeted & (sequence == next_sequence) & ~overflowed)
        good = delayed(m, whole & in_turn & crc.match_detected, "good")
        accepted = named(m, ended & good, "accepted")
        hello = named(m, accepted & (command == Command.HELLO), "hello")
        with m.If(ended):
            m.d.sync += length.eq(0)
            m.d.sync += overflowed.eq(0)
        with m.If(accepted):
            m.d.sync += newest.eq(write_address - CRC_BYTES)
            m.d.sync += next_sequence.eq(sequence + 1)
            m.d.sync += greeted.eq(1)
            m.d.sync += self.used.eq(self.used | ~hello)

        # A HELLO may have found the buffer full, so it is written once more as the buffer is emptied.
        m.d.comb += write.addr.eq(Mux(hello, newest, write_address))
        m.d.comb += write.data.eq(Mux(hello, header, octet))
        m.d.comb += write.en.eq(hello | (arrived & fits))

        taken = self.contents.valid & self.contents.ready
        m.d.comb += read.addr.eq(oldest)
        m.d.comb += self.contents.payload.eq(read.data)
        m.d.sync += oldest.eq(Mux(hello, newest, oldest + taken))
        m.d.sync += self.restart.eq(hello)
        m.d.sync += self.contents.valid.eq((oldest != newest) & ~taken & ~hello)
        return m

    def _unescape(self, m: Module) -> tuple[Value, Value, Value]:
        """Undo SLIP. Returns a byte of the packet, whether it has just arrived, and whether the packet has ended."""
        line = self.octets
        escaped = delayed(m, line.payload == ESC, "escaped", line.valid)
        restored = Mux(line.payload == ESC_END, END, ESC)
        octet = delayed(m, Mux(escaped, restored, line.payload), "octet", data=True)
        arrived = delayed(m, line.valid & (line.payload != END) & (line.payload != ESC), "arrived")
        ended = delayed(m, line.valid & (line.payload == END), "ended")
        return octet, arrived, ended


class PacketSender(Component):
    """Takes a header and a body, whose final byte has `last` set, and gives the packet.

    After a reset it first sends an END, which closes any packet that the reset cut short.
    """

    def __init__(self) -> None:
        super().__init__({"contents": In(stream.Signature(8)), "last": In(1), "octets": Out(stream.Signature(8))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        line = self.octets
        m.submodules.signer = crc = CRC16_IBM_3740(8).create()
        part = Signal(2, init=_END_PART, name="part")
        held = Signal(8, name="held")
        after_escape = Signal(name="second")
        m.d.comb += self.contents.ready.eq(~line.valid & (part == _CONTENTS_PART))
        taken = named(m, self.contents.ready & self.contents.valid, "taken")
        m.d.comb += crc.data.eq(held)
        m.d.comb += crc.valid.eq(delayed(m, taken, "fresh"))
        m.d.comb += crc.start.eq(part == _END_PART)

        closing = Signal(name="closing")  # the one END that is not escaped
        with m.If(~line.valid & (taken | (part != _CONTENTS_PART))):
            parts = Cat(self.contents.payload, crc.crc[8:], crc.crc[:8], Const(END, 8))
            m.d.sync += held.eq(parts.word_select(part, 8))
            m.d.sync += closing.eq(part == _END_PART)
            m.d.sync += line.valid.eq(1)
            m.d.sync += part.eq(part + (~taken | self.last))

        needs_escape = named(m, ~closing & ((held == END) | (held == ESC)), "special")
        first_byte = Mux(needs_escape, ESC, held)
        second_byte = Mux(held == END, ESC_END, ESC_ESC)
        m.d.comb += line.payload.eq(Mux(after_escape, second_byte, first_byte))
        with m.If(line.valid & line.ready):
            m.d.sync += after_escape.eq(needs_escape & ~after_escape)
            m.d.sync += line.valid.eq(needs_escape & ~after_escape)
        return m
