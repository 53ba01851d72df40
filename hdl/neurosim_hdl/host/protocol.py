"""The host protocol, which the driver speaks and the UART wrapper answers. docs/fpga.md defines it."""

from binascii import crc_hqx
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from neurosim_hdl.design import Design
from neurosim_hdl.frames import Frame

VERSION = 1
END, ESC, ESC_END, ESC_ESC = 0xC0, 0xDB, 0xDC, 0xDD  # SLIP, RFC 1055
SEQUENCE_BITS = 6
WINDOW = 32  # packets that may await a reply: half the sequence numbers, so that a gap always shows
CRC_BYTES = 2
FINGERPRINT_BYTES = 4
_LEAST_BUFFER = 512  # one block RAM of an iCE40


class Command(IntEnum):
    HELLO = 0  # reset the core, drop what is buffered, and say what this board holds
    ASK = 1  # one request
    LOAD = 2  # the next word of the weights


def word_bytes(frame: Frame | None) -> int:
    return -(-frame.width // 8) if frame else 0


def packet_bytes(body: int) -> int:
    """The size of a packet, before SLIP."""
    return 1 + body + CRC_BYTES


@dataclass(frozen=True)
class Sizes:
    """The bytes in the bodies of one core's packets."""

    design: Design

    @property
    def commands(self) -> dict[Command, int]:
        request, load = self.design.request, self.design.load
        sizes = {Command.HELLO: 0, Command.ASK: word_bytes(request) * request.beats}
        return sizes | ({Command.LOAD: word_bytes(load)} if load else {})

    @property
    def replies(self) -> dict[Command, int]:
        response = self.design.response
        return {
            Command.HELLO: 2 + FINGERPRINT_BYTES,
            Command.ASK: word_bytes(response) * response.beats,
            Command.LOAD: 0,
        }

    @property
    def buffer(self) -> int:
        """The bytes of packets that a board can hold. It has room for the longest."""
        return max(_LEAST_BUFFER, 1 << (packet_bytes(max(self.commands.values())) - 1).bit_length())

    def window(self, command: Command) -> int:
        """How many such packets a host may send ahead of their replies."""
        return min(WINDOW, self.buffer // packet_bytes(self.commands[command]))

    def line_bits(self, command: Command) -> int:
        """The longer of a packet and its reply, on the line: ten bits a byte, with no escapes."""
        return 10 * (packet_bytes(max(self.commands[command], self.replies[command])) + 1)

    def per_second(self, baud: int) -> float:
        """The most requests that the line can carry."""
        return baud / self.line_bits(Command.ASK)


def header(command: Command, sequence: int) -> int:
    return command << SEQUENCE_BITS | sequence % (1 << SEQUENCE_BITS)


def encode(content: bytes) -> bytes:
    """A header and a body, as they go down the line."""
    packet = content + crc_hqx(content, 0xFFFF).to_bytes(CRC_BYTES, "big")
    packet = packet.replace(bytes([ESC]), bytes([ESC, ESC_ESC])).replace(bytes([END]), bytes([ESC, ESC_END]))
    return packet + bytes([END])


def decode(line: bytes) -> bytes | None:
    """The header and body of one packet from the line, or None if it is damaged or unfinished."""
    packet = line[:-1].replace(bytes([ESC, ESC_END]), bytes([END]))
    content = packet.replace(bytes([ESC, ESC_ESC]), bytes([ESC]))[:-CRC_BYTES]
    return content if content and encode(content) == line else None


def to_body(words: Sequence[int], frame: Frame) -> bytes:
    size = word_bytes(frame)
    return b"".join(word.to_bytes(size, "little") for word in words)


def to_words(body: bytes, frame: Frame) -> list[int]:
    size = word_bytes(frame)
    return [int.from_bytes(body[start : start + size], "little") for start in range(0, len(body), size)]
