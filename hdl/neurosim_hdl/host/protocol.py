"""The host protocol, which the driver speaks and the UART wrapper answers. docs/fpga.md defines it."""

import struct
from binascii import crc_hqx
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

from neurosim_hdl.design import Design
from neurosim_hdl.frames import Frame, ceil_div, power_of_two

VERSION = 1

# SLIP, RFC 1055
END = 0xC0
ESC = 0xDB
ESC_END = 0xDC
ESC_ESC = 0xDD

SEQUENCE_BITS = 6
WINDOW = 32  # packets that may await a reply: half the sequence numbers, so that a gap always shows
CRC_BYTES = 2
FINGERPRINT_BYTES = 4
BITS_PER_BYTE = 10  # on the line, with the start and stop bits
_LEAST_BUFFER = 512  # one block RAM of an iCE40
_GREETING = struct.Struct("<B?I")


class Command(IntEnum):
    HELLO = 0  # reset the core, drop what is buffered, and say what this board holds
    ASK = 1  # one request
    LOAD = 2  # the next word of the weights


class Greeting(NamedTuple):
    """The body of the reply to HELLO."""

    version: int
    used: bool  # whether the core has been asked or loaded since power-on
    fingerprint: int

    @classmethod
    def parse(cls, body: bytes) -> Self:
        return cls(*_GREETING.unpack(body))


def word_bytes(frame: Frame) -> int:
    return ceil_div(frame.width, 8)


def packet_bytes(body_bytes: int) -> int:
    """The size of a packet with its header and its CRC, before SLIP."""
    return 1 + body_bytes + CRC_BYTES


def line_bits(body_bytes: int) -> int:
    """The length of a packet on the line, with its END, if nothing in it is escaped."""
    return BITS_PER_BYTE * (packet_bytes(body_bytes) + 1)


@dataclass(frozen=True)
class PacketSizes:
    """The sizes of one core's packets, in bytes."""

    design: Design

    @property
    def commands(self) -> dict[Command, int]:
        """The body of each packet that the core takes."""
        request = self.design.request
        sizes = {Command.HELLO: 0, Command.ASK: word_bytes(request) * request.beats}
        load = self.design.load
        if load:
            sizes[Command.LOAD] = word_bytes(load)
        return sizes

    @property
    def replies(self) -> dict[Command, int]:
        """The body of the reply to each."""
        response = self.design.response
        return {Command.HELLO: _GREETING.size, Command.ASK: word_bytes(response) * response.beats, Command.LOAD: 0}

    @property
    def buffer(self) -> int:
        """The board's buffer for packets: a power of two, with room for the longest."""
        longest = packet_bytes(max(self.commands.values()))
        return max(_LEAST_BUFFER, power_of_two(longest))

    def window(self, command: Command) -> int:
        """How many such packets a host may send ahead of their replies."""
        return min(WINDOW, self.buffer // packet_bytes(self.commands[command]))

    def exchange_bits(self, command: Command) -> int:
        """The longer of a packet and its reply, on the line."""
        return line_bits(max(self.commands[command], self.replies[command]))


def header(command: Command, sequence: int) -> int:
    return (command << SEQUENCE_BITS) | (sequence % (1 << SEQUENCE_BITS))


def encode(content: bytes) -> bytes:
    """A header and a body, as they go down the line."""
    packet = content + crc_hqx(content, 0xFFFF).to_bytes(CRC_BYTES, "big")
    packet = packet.replace(bytes([ESC]), bytes([ESC, ESC_ESC]))
    packet = packet.replace(bytes([END]), bytes([ESC, ESC_END]))
    return packet + bytes([END])


def decode(line: bytes) -> bytes | None:
    """The header and body of one packet from the line, or None if it is damaged or unfinished."""
    packet = line[:-1].replace(bytes([ESC, ESC_END]), bytes([END]))
    packet = packet.replace(bytes([ESC, ESC_ESC]), bytes([ESC]))
    content = packet[:-CRC_BYTES]
    return content if content and encode(content) == line else None


def to_body(words: Sequence[int], frame: Frame) -> bytes:
    size = word_bytes(frame)
    return b"".join(word.to_bytes(size, "little") for word in words)


def to_words(body: bytes, frame: Frame) -> list[int]:
    size = word_bytes(frame)
    return [int.from_bytes(body[start : start + size], "little") for start in range(0, len(body), size)]
