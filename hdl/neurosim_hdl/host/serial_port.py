"""A real serial port, through pyserial."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from neurosim.errors import CheckError, InputError, MissingToolError
from neurosim_hdl.fpga.boards import Target
from neurosim_hdl.fpga.tools import EXTRA
from neurosim_hdl.host.protocol import END, Sizes, packet_bytes

_SLACK_SECONDS = 1.0  # for USB and the operating system


def patience(sizes: Sizes, target: Target) -> float:
    """The seconds to wait for a reply: a full buffer out, the slowest request, and all of it escaped."""
    octets = 2 * (sizes.buffer + packet_bytes(max(sizes.replies.values())))
    return _SLACK_SECONDS + 10 * octets / target.baud + sizes.design.worst_cycles / target.hz


class SerialPort:
    """`name` is a device, such as /dev/ttyUSB1 or COM4, or one of pyserial's URLs."""

    def __init__(self, name: str, baud: int, seconds: float) -> None:
        try:
            import serial
            from serial.tools.list_ports import comports
        except ImportError:
            raise MissingToolError(f"a serial port needs pyserial; {EXTRA}") from None
        self.name = name
        try:
            self._serial = serial.serial_for_url(name, baud, timeout=seconds, write_timeout=seconds, exclusive=True)
        except (OSError, ValueError) as error:
            reason = os.strerror(number) if (number := getattr(error, "errno", None)) else error
            ports = ", ".join(sorted(port.device for port in comports()))
            fix = f"the ports here are {ports}" if ports else "no serial port is here, so plug the board in"
            raise InputError(f"{name}: cannot be opened ({reason}); {fix}") from None

    def write(self, octets: bytes) -> None:
        with self._plugged_in():
            self._serial.write(octets)

    def read_packet(self, most: int) -> bytes:
        with self._plugged_in():
            return bytes(self._serial.read_until(bytes([END]), most))

    def close(self) -> None:
        self._serial.close()

    @contextmanager
    def _plugged_in(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:  # pyserial's own errors are among these
            raise CheckError(f"{self.name}: the port failed ({error}); plug the board in again") from None
