"""The cocotb bench. It plays a file of vectors into a core, and checks every word that comes out.

It needs cocotb and nothing else. In a bundle, `python sim/bench.py` runs it on Icarus.

Each line of the file has a name and a hexadecimal word. `request` and `load` are sent. `response` and the
names of probes are expected. `drain` waits for all that is expected. `ignore` stops checking until the next
`reset`, which comes after the given number of cycles. `patience` is the longest silence allowed.
"""

import faulthandler
import json
import os
import random
import re
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.handle import ArrayObject, HierarchyObject
from cocotb.simtime import get_sim_time
from cocotb.triggers import Event, RisingEdge, Timer

PERIOD_NS = 10
MOST_MISMATCHES = 100
SLACK_CYCLES = 64
STALL_RATES = (0.0, 0.3, 0.0, 0.7)  # the chance of a stall, in one phase after another
STALL_PHASE_CYCLES = 128
LONG_STALLS_AFTER = (2, 5)  # words of response
LONGEST_STALL_CYCLES = 2000
# Environment variables that steer cocotb. They were set for other benches, and must not change this one's verdict.
COCOTB_SETTING = re.compile(r"(COCOTB|GPI|PYGPI|SIM_CMD)_.*|WAVES|GUI|RANDOM_SEED|COVERAGE|PYTEST_CURRENT_TEST")


def tick() -> int:
    return int(get_sim_time("ns")) // PERIOD_NS


def read(signal: Any) -> int | None:
    """The value, or None if a bit of it is x or z."""
    try:
        return int(str(signal.value), 2)
    except ValueError:
        return None


def modules_within(module: Any) -> Iterator[Any]:
    """`module`, and every module below it."""
    yield module
    for child in module:
        if isinstance(child, HierarchyObject):
            yield from modules_within(child)


class Bench:
    """Its `ending` is "done", "hung", or "stopped" after too many mismatches."""

    def __init__(self, dut: Any, job: dict[str, Any]) -> None:
        self.dut = dut
        self.job = job
        self.edge = RisingEdge(dut.clk)
        rows = (line.split() for line in Path(job["vectors"]).read_text(encoding="ascii").splitlines())
        self.lines = [(name, int(word, 16)) for name, word in rows]
        self.expected: dict[str, list[int]] = {name: [] for name in job["outputs"]}
        self.seen: dict[str, list[tuple[int | None, int]]] = defaultdict(list)  # each word, and its tick
        self.random = random.Random(0)
        self.checking = True
        self.mismatches = 0
        self.patience = 0
        self.last_move = 0  # the tick from which silence is counted
        self.lines_played = 0
        self.ending = "hung"
        self.over = Event()

    def stalled(self, now: int) -> bool:
        phase = now // STALL_PHASE_CYCLES % len(STALL_RATES)
        return bool(self.job["stalls"]) and self.random.random() < STALL_RATES[phase]

    async def cycles(self, count: int) -> None:
        """Wait for `count` clock edges, without waking for each."""
        self.last_move = max(self.last_move, tick() + count)
        if count > 1:
            await Timer((count - 0.5) * PERIOD_NS, "ns")
        if count:
            await self.edge

    async def reset(self) -> None:
        self.dut.rst.value = 1
        await self.edge
        self.dut.rst.value = 0

    async def send(self, stream: str, words: list[int]) -> None:
        """A write costs more than a cycle of a small core, so `valid` is written only when it changes."""
        payload = self.dut[f"{stream}_payload"]
        valid = self.dut[f"{stream}_valid"]
        ready = self.dut[f"{stream}_ready"]
        ready_rises = RisingEdge(ready)
        offering = False
        now = tick()
        for word in words:
            while self.stalled(now):
                if offering:
                    valid.value = 0
                    offering = False
                payload.value = self.random.getrandbits(len(payload))  # a core must not look at it
                await self.edge
                now += 1
            payload.value = word
            if not offering:
                valid.value = 1
                offering = True
            await self.edge
            while read(ready) != 1:
                await ready_rises
                await self.edge
            now = tick()
            self.last_move = max(self.last_move, now)
            self.lines_played += 1
            if self.checking and stream == "request":
                self.seen[stream].append((word, now))
        valid.value = 0

    async def receive(self, stream: str) -> None:
        payload = self.dut[f"{stream}_payload"]
        valid = self.dut[f"{stream}_valid"]
        ready = self.dut.response_ready if stream == "response" else None
        taking = True
        while True:
            await self.edge
            offered = read(valid)
            if offered == 0:
                await valid.value_change
            elif taking and self.checking:
                self.check(stream, read(payload) if offered else None)
            if ready is None:
                continue
            if offered and self.checking:  # else a valid flag that is stuck would keep the bench alive for ever
                self.last_move = max(self.last_move, tick())
            if self.job["stalls"] and offered and taking and len(self.seen[stream]) in LONG_STALLS_AFTER:
                ready.value = 0  # for long enough to back up every stage of the core
                await self.cycles(min(3 * self.patience, LONGEST_STALL_CYCLES))
            taking = not self.stalled(tick())
            ready.value = taking

    def check(self, stream: str, word: int | None) -> None:
        position = len(self.seen[stream])
        expected = self.expected[stream]
        self.seen[stream].append((word, tick()))
        if position >= len(expected) or word != expected[position]:
            self.mismatches += 1
        if self.mismatches >= MOST_MISMATCHES:
            self.end("stopped")

    def end(self, ending: str) -> None:
        if not self.over.is_set():
            self.ending = ending
            self.over.set()

    async def drain(self) -> None:
        """Wait until every word that is expected so far has come."""
        while any(len(self.seen[stream]) < len(words) for stream, words in self.expected.items()):
            await Timer(15.5 * PERIOD_NS, "ns")
            await self.edge

    async def play(self) -> None:
        for name, lines in groupby(self.lines, itemgetter(0)):
            words = [word for _, word in lines]
            if name in ("request", "load"):
                await self.send(name, words)
                continue
            self.lines_played += len(words)
            if name == "patience":
                self.patience = words[-1]
            elif name == "drain":
                await self.drain()
            elif name == "ignore":
                self.checking = False
            elif name == "reset":
                for wait in words:
                    await self.cycles(wait)
                    await self.reset()
                    await Timer(1, "ns")  # past this edge, on which the old outputs are still sampled
                self.checking = True
            elif name in self.expected:
                self.expected[name] += words
        await self.cycles(SLACK_CYCLES)  # a core must now stay silent
        self.end("done")

    async def watch(self) -> None:
        """End the run if the core falls silent. If time itself stops, the fault handler ends the process."""
        last_report = 0.0
        while tick() - self.last_move <= self.patience + SLACK_CYCLES:
            if time.monotonic() - last_report > 0.25:
                last_report = time.monotonic()
                faulthandler.dump_traceback_later(self.job["frozen_seconds"], exit=True)
                fraction_done = self.lines_played / max(len(self.lines), 1)
                Path("progress").write_text(str(fraction_done), encoding="ascii")
            await Timer(32 * PERIOD_NS, "ns")
        self.end("hung")

    async def run(self) -> dict[str, Any]:
        faulthandler.dump_traceback_later(self.job["frozen_seconds"], exit=True)
        for stream in self.job["inputs"]:
            self.dut[f"{stream}_valid"].value = 0
            self.dut[f"{stream}_payload"].value = 0
        self.dut.response_ready.value = 1
        self.dut.rst.value = 1
        Clock(self.dut.clk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
        await Timer(1, "ns")
        memories = {name: self.memory(name, depth) for name, depth in self.job["memories"].items()}
        await self.reset()
        cocotb.start_soon(self.watch())
        for stream in self.expected:
            cocotb.start_soon(self.receive(stream))
        cocotb.start_soon(self.play())
        await self.over.wait()
        faulthandler.cancel_dump_traceback_later()
        return {"ending": self.ending, "tick": tick(), "seen": {**self.seen, **memories}}

    def memory(self, name: str, depth: int) -> list[tuple[int | None, int]]:
        """The words of the memory `name`, in whichever of the core's modules it is."""
        for module in modules_within(self.dut):
            words = getattr(module, name, None)
            if isinstance(words, ArrayObject):
                return [(read(words[address]), 0) for address in range(depth)]
        raise LookupError(f"the core has no memory named {name}")


@cocotb.test()
async def core_matches_the_model(dut: Any) -> None:
    bench = Bench(dut, json.loads(Path("job.json").read_text(encoding="utf-8")))
    record = await bench.run()
    for name, words in record["seen"].items():
        record["seen"][name] = [("x" if word is None else f"{word:x}", when) for word, when in words]
    Path("record.json").write_text(json.dumps(record), encoding="ascii")
    if bench.mismatches or bench.ending != "done" or not bench.expected["response"]:
        checked = len(bench.seen["response"])
        raise AssertionError(f"{bench.ending} after {checked} responses, with {bench.mismatches} mismatches")


def main() -> None:
    from cocotb_tools.check_results import get_results
    from cocotb_tools.runner import get_runner

    for name in list(os.environ):
        if COCOTB_SETTING.fullmatch(name):
            del os.environ[name]
    here = Path(__file__).resolve().parent
    job = json.loads((here / "job.json").read_text(encoding="utf-8"))
    job["vectors"] = str(here / "vectors.txt")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "job.json").write_text(json.dumps(job), encoding="utf-8")
        runner = get_runner("icarus")
        sources = sorted(here.parent.glob("rtl/*.v"))
        runner.build(
            sources=sources, hdl_toplevel=job["top"], build_dir=scratch, build_args=["-g2005"], timescale=("1ns", "1ps")
        )
        tests, failures = get_results(runner.test(Path(__file__).stem, job["top"]))
    sys.exit(0 if tests and not failures else 1)


if __name__ == "__main__":
    main()
