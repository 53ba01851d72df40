"""Plays vectors into an AXI4-Stream wrapper with cocotbext-axi, which knows nothing of our streams."""

import itertools
import json
import logging
import random
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge, with_timeout
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource


def attach(kind, dut, prefix):
    end = kind(AxiStreamBus.from_prefix(dut, prefix), dut.aclk, dut.aresetn, reset_active_level=False)
    stalls = random.Random(prefix)
    end.set_pause_generator(stalls.random() < 0.3 for _ in itertools.count())
    return end


async def reset(dut):
    dut.aresetn.value = 0
    for _ in range(2):
        await RisingEdge(dut.aclk)
        assert dut.m_axis_response_tvalid.value == 0
    dut.aresetn.value = 1


async def play(dut, job):
    sources = {name: attach(AxiStreamSource, dut, f"s_axis_{name}") for name in job["inputs"]}
    sink, frames, due = attach(AxiStreamSink, dut, "m_axis_response"), [], 0
    await reset(dut)
    previous = "request"
    for action, stream, octets, cycles in job["steps"]:
        if stream != previous == "request":
            await sources["request"].wait()  # but not for the responses: that is the wrapper's job
        if stream != previous == "load":
            while not (dut.s_axis_load_tvalid.value or sources["load"].idle()):
                await RisingEdge(dut.aclk)  # and so is holding requests back until the load has ended
        if action == "interrupt":
            frames += [await sink.recv() for _ in range(due - len(frames))]
            for source in sources.values():
                await source.wait()
        if octets:
            await sources[stream].send(bytes.fromhex(octets))
        if action == "interrupt":
            await sources[stream].wait()
            await ClockCycles(dut.aclk, cycles + 1)
            await reset(dut)
            sink.clear()
        due, previous = due + (action == "ask"), stream
    frames += [await sink.recv() for _ in range(due - len(frames))]
    await ClockCycles(dut.aclk, 50)
    assert sink.empty()
    return [bytes(frame.tdata).hex() for frame in frames]


async def race(dut, job):
    """Requests flow all the time, and loads come when they please."""
    requests, loads = (attach(AxiStreamSource, dut, f"s_axis_{name}") for name in ("request", "load"))
    sink, gaps = attach(AxiStreamSink, dut, "m_axis_response"), random.Random(0)
    await reset(dut)
    for _, stream, octets, _ in job["steps"]:
        if stream == "request":
            await requests.send(bytes.fromhex(octets))
    for _, stream, octets, _ in job["steps"]:
        if stream == "load":
            await loads.send(bytes.fromhex(octets))
            await loads.wait()
            await ClockCycles(dut.aclk, gaps.randrange(1, 20))
    return [bytes((await sink.recv()).tdata).hex() for step in job["steps"] if step[1] == "request"]


@cocotb.test()
async def frames_come_out(dut):
    logging.disable(logging.WARNING)
    dut.aresetn.value = 0
    Clock(dut.aclk, 10, "ns", impl="gpi").start(start_high=False)
    job = json.loads(Path("job.json").read_text())
    frames = await with_timeout((race if job["race"] else play)(dut, job), 200, "us")
    Path("frames.json").write_text(json.dumps(frames))
