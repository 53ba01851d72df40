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
from neurosim_sim.bench import PERIOD_NS

JOB = "port.json"
_POLL_CYCLES = 1000


class UartPins:
    def __init__(self, dut: Any, cycles_per_bit: float, patience: int) -> None:
        baud = 1e9 / (PERIOD_NS * cycles_per_bit + 0.5)  # the model rounds a bit down to nanoseconds
        self.source = UartSource(dut.rx, baud)
        self.sink = UartSink(dut.tx, baud)
        self.source.log.disabled = True
        self.sink.log.disabled = True
        self.patience = patience

    async def read_packet(self, most: int) -> bytes:
        """It times out when both lines have been quiet for longer than the core can take."""
        line = bytearray()
        quiet_cycles = 0
        while len(line) < most and END not in line[-1:] and quiet_cycles < self.patience:
            if self.sink.empty():
                faulthandler.dump_traceback_later(FROZEN_SECONDS, exit=True)
                await self.sink.wait(_POLL_CYCLES * PERIOD_NS, "ns")
                both_quiet = self.source.idle() and not self.sink.active
                quiet_cycles = quiet_cycles + _POLL_CYCLES if both_quiet else 0
            if not self.sink.empty():
                line += self.sink.read_nowait(1)
                quiet_cycles = 0
        faulthandler.cancel_dump_traceback_later()
        return bytes(line)


@cocotb.test()
async def serve_a_host(dut: Any) -> None:
    job = json.loads(Path(JOB).read_text(encoding="utf-8"))
    dut.rx.value = 1
    Clock(dut.clk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
    if job["power_on_cycles"] is None:  # a bare UART wrapper
        dut.cycles_per_bit.value = round(job["cycles_per_bit"])
        dut.rst.value = 1
        await Timer(2 * PERIOD_NS, "ns")
        dut.rst.value = 0
    else:  # a board's top module, which resets itself
        await Timer((job["power_on_cycles"] + 2) * PERIOD_NS, "ns")
    await Timer(2, "ns")  # the host's bits do not change on the clock's edges
    pins = UartPins(dut, job["cycles_per_bit"], job["patience"])
    with Client(job["address"], authkey=bytes.fromhex(job["key"])) as host, suppress(EOFError, OSError):
        host.send_bytes(b"ready")
        while True:
            octets, most = host.recv()
            pins.source.write_nowait(octets)
            host.send_bytes(await pins.read_packet(most))
