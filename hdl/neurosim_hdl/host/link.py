"""Packets to a board and back, over any port."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Protocol

from neurosim.errors import CheckError
from neurosim_hdl.host.protocol import END, VERSION, WINDOW, Command, Sizes, decode, encode, header, packet_bytes

TRIES = 3
_LONGEST_STRAY = 4096  # bytes of a packet that an earlier host asked for


class Port(Protocol):
    """A serial line: a real one, or the pins of a simulation."""

    name: str

    def write(self, octets: bytes) -> None: ...

    def read_packet(self, most: int) -> bytes:
        """The bytes up to and with the next END. It stops short after `most` bytes, or at its time-out."""

    def close(self) -> None: ...


class LinkError(CheckError):
    """A reply was late, damaged or out of turn."""


class Link:
    def __init__(self, port: Port, sizes: Sizes, fingerprint: int) -> None:
        self.port, self.sizes, self.fingerprint = port, sizes, fingerprint
        self.in_step = False  # whether both ends agree on what comes next
        self._sequence = 0
        self._longest = max(2 * packet_bytes(max(sizes.replies.values())) + 1, _LONGEST_STRAY)

    def restart(self) -> bool:
        """Reset the core and drop all that is in flight. Returns whether it was used since power-on."""
        self.in_step, heard = False, False
        for _ in range(TRIES):
            self.port.write(bytes([END]))  # closes a packet that was cut short
            sent = self._send(Command.HELLO, b"")
            for _ in range(2 * WINDOW):
                line = self.port.read_packet(self._longest)
                heard |= bool(line)
                if (greeting := self._body(line, sent, Command.HELLO)) is not None:
                    return self._greeted(greeting)
                if not line.endswith(bytes([END])):
                    break
        fault = "sends something other than a greeting" if heard else "is silent (timed out)"
        raise CheckError(
            f"{self.port.name}: the board {fault}; check the cable and the port, and run `neurosim program`"
        )

    def exchange(self, command: Command, bodies: Iterable[bytes]) -> Iterator[bytes]:
        """The body of the reply to each packet. Packets are sent ahead, as far as the board has room."""
        self.in_step, awaited, window = False, deque[int](), self.sizes.window(command)
        for body in bodies:
            if len(awaited) == window:
                yield self._receive(awaited.popleft(), command)
            awaited.append(self._send(command, body))
        while awaited:
            yield self._receive(awaited.popleft(), command)
        self.in_step = True

    def _send(self, command: Command, body: bytes) -> int:
        sent, self._sequence = header(command, self._sequence), self._sequence + 1
        self.port.write(encode(bytes([sent]) + body))
        return sent

    def _receive(self, sent: int, command: Command) -> bytes:
        line = self.port.read_packet(self._longest)
        if (body := self._body(line, sent, command)) is None:
            fault = "was damaged or lost" if line.endswith(bytes([END])) else "timed out"
            raise LinkError(f"{self.port.name}: a reply {fault}")
        return body

    def _body(self, line: bytes, sent: int, command: Command) -> bytes | None:
        content = decode(line)
        if content and content[0] == sent and len(content) - 1 == self.sizes.replies[command]:
            return content[1:]
        return None

    def _greeted(self, greeting: bytes) -> bool:
        version, used, fingerprint = greeting[0], greeting[1], int.from_bytes(greeting[2:], "little")
        if (version, fingerprint) != (VERSION, self.fingerprint):
            raise CheckError(
                f"{self.port.name}: the board holds another design than this bundle's; "
                "run `neurosim build`, then `neurosim program`"
            )
        self.in_step = True
        return bool(used)
