"""The latency and the throughput of a core, in cycles."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from amaranth.sim import Simulator

from neurosim_hdl.design import Design
from neurosim_hdl.script import Step
from neurosim_hdl.source import Source

_REQUESTS = 8
_MOST_CYCLES = 20_000


class Pace(NamedTuple):
    latency: int  # from the first word of a request, in an idle core, to the last of its response
    interval: float  # between responses, with requests back to back


def pace_of(design: Design, source: Source) -> Pace:
    """Simulated on made-up data, in Amaranth, which needs no outside program. A slow core gets its bounds."""
    with warnings.catch_warnings(action="ignore"):  # made-up data may saturate
        steps = design.ask(source.encode(source.examples(np.random.default_rng(0), _REQUESTS)))
    if (bound := max(step.cycles for step in steps)) > _MOST_CYCLES // 2:
        return Pace(bound, bound)
    return simulated_pace(design, steps[: _MOST_CYCLES // bound])


def simulated_pace(design: Design, steps: list[Step]) -> Pace:
    core, ends = design.circuit(), list[int]()

    async def host(context: Any) -> None:
        words, received, cycle = [word for step in steps for word in step.words][::-1], 0, 0
        context.set(core.response.ready, 1)
        while len(ends) < len(steps):
            context.set(core.request.valid, bool(words))
            context.set(core.request.payload, words[-1] if words else 0)
            *_, taken, given = await context.tick().sample(core.request.ready, core.response.valid)
            if taken and words:
                words.pop()
            if given and (received := received + 1) % design.response.beats == 0:
                ends.append(cycle)
            cycle += 1

    simulator = Simulator(core)
    simulator.add_clock(1e-6)
    simulator.add_testbench(host)
    simulator.run()
    return Pace(ends[0], (ends[-1] - ends[0]) / (len(ends) - 1))
