"""The cocotb end of a simulated serial port. It moves bytes between a host and the pins `rx` and `tx`.

Simulated time passes only while the host waits for a packet.
"""

import faulthandler
import json
from contextlib import suppress
from multiprocessing.connection import Client
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import Timer
from cocotbext.uart import UartSink, UartSource

from neurosim_hdl.host.protocol import END
from neurosim_hdl.script import FROZEN_SECONDS

PERIOD_NS = 10
JOB = "port.json"
_NAP_CYCLES = 1000


class Pins:
    def __init__(self, dut: Any, cycles_per_bit: float, patience: int) -> None:
        baud = 1e9 / (PERIOD_NS * cycles_per_bit + 0.5)  # the model rounds a bit down to nanoseconds
        self.source, self.sink = UartSource(dut.rx, baud), UartSink(dut.tx, baud)
        self.source.log.disabled = self.sink.log.disabled = True
        self.patience = patience

    async def read_packet(self, most: int) -> bytes:
        """It times out when both lines have been quiet for longer than the core can think."""
        line, quiet = bytearray(), 0
        while len(line) < most and END not in line[-1:] and quiet < self.patience:
            if self.sink.empty():
                faulthandler.dump_traceback_later(FROZEN_SECONDS, exit=True)
                await self.sink.wait(_NAP_CYCLES * PERIOD_NS, "ns")
                quiet = quiet + _NAP_CYCLES if self.source.idle() and not self.sink.active else 0
            if not self.sink.empty():
                line, quiet = line + self.sink.read_nowait(1), 0
        faulthandler.cancel_dump_traceback_later()
        return bytes(line)


@cocotb.test()
async def serve_a_host(dut: Any) -> None:
    job = json.loads(Path(JOB).read_text(encoding="utf-8"))
    dut.rx.value = 1
    Clock(dut.clk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
    if wrapper := job["power_on_cycles"] is None:  # or else a board's top module, which resets itself
        dut.cycles_per_bit.value, dut.rst.value = round(job["cycles_per_bit"]), 1
    await Timer(((job["power_on_cycles"] or 0) + 2) * PERIOD_NS, "ns")
    if wrapper:
        dut.rst.value = 0
    await Timer(2, "ns")  # the host's bits do not change on the clock's edges
    pins = Pins(dut, job["cycles_per_bit"], job["patience"])
    with Client(job["address"], authkey=bytes.fromhex(job["key"])) as host, suppress(EOFError, OSError):
        host.send_bytes(b"ready")
        while True:
            octets, most = host.recv()
            pins.source.write_nowait(octets)
            host.send_bytes(await pins.read_packet(most))
