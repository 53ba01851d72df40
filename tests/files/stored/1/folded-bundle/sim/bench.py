"""The cocotb bench. It plays a file of vectors into a core, and checks every word that comes out.

It needs cocotb and nothing else. In a bundle, `python sim/bench.py` runs it on Icarus.

Each line of the file has a name and a hexadecimal word. `request` and `load` are sent. `response` and the
names of probes are expected. `drain` waits for all that is expected. `ignore` stops checking until the next
`reset`, which comes after the given number of cycles. `patience` is the longest silence allowed.
"""

import faulthandler
import json
import random
import sys
import tempfile
import time
from collections import defaultdict
from functools import reduce
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import Event, RisingEdge, Timer

PERIOD_NS = 10
MOST_MISMATCHES = 100
SLACK_CYCLES = 64
STALL_RATES = (0.0, 0.3, 0.0, 0.7)  # each holds for 128 cycles


def tick() -> int:
    return int(get_sim_time("ns")) // PERIOD_NS


def read(signal: Any) -> int | None:
    """The value, or None if a bit of it is x or z."""
    try:
        return int(str(signal.value), 2)
    except ValueError:
        return None


class Bench:
    def __init__(self, dut: Any, job: dict[str, Any]) -> None:
        self.dut, self.job, self.edge = dut, job, RisingEdge(dut.clk)
        rows = (line.split() for line in Path(job["vectors"]).read_text(encoding="ascii").splitlines())
        self.lines = [(name, int(word, 16)) for name, word in rows]
        self.expected: dict[str, list[int]] = {name: [] for name in job["outputs"]}
        self.seen: dict[str, list[tuple[int | None, int]]] = defaultdict(list)  # each word, and its tick
        self.random = random.Random(0)
        self.checking, self.mismatches, self.patience, self.last_move, self.line = True, 0, 0, 0, 0
        self.ending, self.over = "hung", Event()

    def stalled(self, now: int) -> bool:
        return bool(self.job["stalls"]) and self.random.random() < STALL_RATES[now // 128 % 4]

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
        payload, valid, ready = (self.dut[f"{stream}_{part}"] for part in ("payload", "valid", "ready"))
        offering, readiness, now = False, RisingEdge(ready), tick()
        for word in words:
            while self.stalled(now):
                if offering:
                    valid.value = offering = False
                payload.value = self.random.getrandbits(len(payload))  # a core must not look at it
                await self.edge
                now += 1
            payload.value = word
            if not offering:
                valid.value = offering = True
            await self.edge
            while read(ready) != 1:
                await readiness
                await self.edge
            self.last_move, self.line = max(self.last_move, now := tick()), self.line + 1
            if self.checking and stream == "request":
                self.seen[stream].append((word, now))
        valid.value = 0

    async def receive(self, stream: str) -> None:
        payload, valid = self.dut[f"{stream}_payload"], self.dut[f"{stream}_valid"]
        ready = self.dut.response_ready if stream == "response" else None
        taking = True
        while True:
            await self.edge
            if (offered := read(valid)) == 0:
                await valid.value_change
            elif taking and self.checking:
                self.check(stream, read(payload) if offered else None)
            if ready is not None:
                self.last_move = max(self.last_move, tick() if offered else 0)
                if self.job["stalls"] and offered and taking and len(self.seen[stream]) in (2, 5):
                    ready.value = 0  # for long enough to back up every stage of the core
                    await self.cycles(min(3 * self.patience, 2000))
                ready.value = taking = not self.stalled(tick())

    def check(self, stream: str, word: int | None) -> None:
        position, expected = len(self.seen[stream]), self.expected[stream]
        self.seen[stream].append((word, tick()))
        self.mismatches += position >= len(expected) or word != expected[position]
        if self.mismatches >= MOST_MISMATCHES:
            self.end("stopped")

    def end(self, ending: str) -> None:
        if not self.over.is_set():
            self.ending = ending
            self.over.set()

    async def play(self) -> None:
        for name, lines in groupby(self.lines, itemgetter(0)):
            words = [word for _, word in lines]
            if name in ("request", "load"):
                await self.send(name, words)
                continue
            self.line += len(words)
            if name == "patience":
                self.patience = words[-1]
            elif name == "drain":
                while any(len(self.seen[stream]) < len(due) for stream, due in self.expected.items()):
                    await Timer(15.5 * PERIOD_NS, "ns")
                    await self.edge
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
        armed = 0.0
        while tick() - self.last_move <= self.patience + SLACK_CYCLES:
            if time.monotonic() - armed > 0.25:
                armed = time.monotonic()
                faulthandler.dump_traceback_later(self.job["frozen_seconds"], exit=True)
                Path("progress").write_text(str(self.line / max(len(self.lines), 1)), encoding="ascii")
            await Timer(32 * PERIOD_NS, "ns")
        self.end("hung")

    async def run(self) -> dict[str, Any]:
        faulthandler.dump_traceback_later(self.job["frozen_seconds"], exit=True)
        for stream in self.job["inputs"]:
            self.dut[f"{stream}_valid"].value = self.dut[f"{stream}_payload"].value = 0
        self.dut.response_ready.value = self.dut.rst.value = 1
        Clock(self.dut.clk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
        await Timer(1, "ns")
        memories = {name: self.memory(name, depth) for name, depth in self.job["memories"].items()}
        await self.reset()
        for task in (self.watch(), *map(self.receive, self.expected), self.play()):
            cocotb.start_soon(task)
        await self.over.wait()
        faulthandler.cancel_dump_traceback_later()
        return {"ending": self.ending, "tick": tick(), "seen": {**self.seen, **memories}}

    def memory(self, path: str, depth: int) -> list[tuple[int | None, int]]:
        words = reduce(getattr, path.split("."), self.dut)
        return [(read(words[address]), 0) for address in range(depth)]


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

    here = Path(__file__).resolve().parent
    job = json.loads((here / "job.json").read_text(encoding="utf-8")) | {"vectors": str(here / "vectors.txt")}
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "job.json").write_text(json.dumps(job), encoding="utf-8")
        runner, sources = get_runner("icarus"), sorted(here.parent.glob("rtl/*.v"))
        runner.build(
            sources=sources, hdl_toplevel=job["top"], build_dir=scratch, build_args=["-g2005"], timescale=("1ns", "1ps")
        )
        tests, failures = get_results(runner.test(Path(__file__).stem, job["top"]))
    sys.exit(0 if tests and not failures else 1)


if __name__ == "__main__":
    main()
