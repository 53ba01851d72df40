"""A real serial port, through pyserial."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from neurosim.errors import CheckError, InputError, MissingToolError
from neurosim_hdl.fpga.target import Target
from neurosim_hdl.fpga.tools import INSTALL_EXTRA
from neurosim_hdl.host.protocol import BITS_PER_BYTE, END, PacketSizes, packet_bytes

_SLACK_SECONDS = 1.0  # for USB and the operating system
_RUN_SECONDS = 4


def run_cycles(target: Target) -> int:
    """How long one request may let a network run alone. A board that has died is noticed after so long."""
    return int(_RUN_SECONDS * target.hz)


def reply_timeout(sizes: PacketSizes, target: Target) -> float:
    """The seconds to wait for a reply: a full buffer out, the slowest request, and every byte escaped."""
    escaped_bytes = 2 * (sizes.buffer + packet_bytes(max(sizes.replies.values())))
    line_seconds = BITS_PER_BYTE * escaped_bytes / target.baud
    core_seconds = sizes.design.patience(run_cycles(target)) / target.hz
    return _SLACK_SECONDS + line_seconds + core_seconds


class SerialPort:
    """`name` is a device, such as /dev/ttyUSB1 or COM4, or one of pyserial's URLs."""

    def __init__(self, name: str, baud: int, timeout: float) -> None:
        try:
            import serial
            from serial.tools.list_ports import comports
        except ImportError:
            raise MissingToolError(f"a serial port needs pyserial; {INSTALL_EXTRA}") from None
        self.name = name
        try:
            self._serial = serial.serial_for_url(name, baud, timeout=timeout, write_timeout=timeout, exclusive=True)
        except (OSError, ValueError) as error:
            errno = getattr(error, "errno", None)
            reason = os.strerror(errno) if errno else error
            ports = ", ".join(sorted(port.device for port in comports()))
            fix = f"the ports here are {ports}" if ports else "no serial port is here, so plug the board in"
            raise InputError(f"{name}: cannot be opened ({reason}); {fix}") from None
        # This cuts an FTDI bridge's latency timer from 16 ms to 1. pyserial lacks the method on Windows and for
        # URLs, has not implemented it on macOS, and raises ValueError for a Linux device with no such mode.
        with suppress(AttributeError, NotImplementedError, ValueError):
            self._serial.set_low_latency_mode(True)

    def write(self, octets: bytes) -> None:
        with self._reporting_failure():
            self._serial.write(octets)

    def read_packet(self, most: int) -> bytes:
        with self._reporting_failure():
            return bytes(self._serial.read_until(bytes([END]), most))

    def close(self) -> None:
        self._serial.close()

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:  # pyserial's own errors are among these
            raise CheckError(f"{self.name}: the port failed ({error}); plug the board in again") from None
