"""The profile of a network over a run, against the same network in wide formats."""

from copy import copy
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from neurosim.arrays import Array, magnitude
from neurosim.engines.run import Run
from neurosim.engines.simulator import simulate
from neurosim.fixed.counters import Counts
from neurosim.lab.precision.readings import Difference, Profile, added, reading, table_of
from neurosim.lowering.lower import lower
from neurosim.network.connections import stored
from neurosim.network.network import Network
from neurosim.network.populations import Input, Population

_FORMAT_FIELDS = ("format", "state_format", "argument_format", "accumulator")


def profile_run(network: Network, baseline: Network | None, tolerance: float, **options: Any) -> Profile:
    """Both networks run for as long as the first does, with one seed, and so the same clocks and noise."""
    ours = _recorded(network, **options)
    theirs = _recorded(baseline or unformatted(network), ticks=ours.ticks, seed=ours.seed)
    traces, ideals = _traces(ours), _traces(theirs)
    readings = {}
    for signal, word in ours.formats.items():
        values, ideal = traces.get(signal), ideals.get(signal)
        readings[signal] = reading(word.format, values, ideal, ours.counters.get(signal))
    outputs = [f"{group.name}.output" for group in network.populations]
    changing = [name for name in traces if name not in _constant(ours) and name in ideals]
    gaps = {name: np.abs(traces[name] - ideals[name]).reshape(ours.ticks + 1, -1).max(axis=1) for name in changing}
    past = {name: gap > tolerance * magnitude(ideals[name]) for name, gap in gaps.items()}
    first = None
    if differing := [(int(ticks.argmax()), name) for name, ticks in past.items() if ticks.any()]:
        tick, name = min(differing, key=lambda pair: pair[0])
        counters = simulate(network, tick, ours.seed, record=False).counters
        owner = name.rpartition(".")[0] + "." if name not in ours.counters or name in outputs else name
        counts = added(Counts(), *(counts for signal, counts in counters.items() if signal.startswith(owner)))
        first = Difference(f"tick {tick}", name, float(gaps[name][tick]), counts)
    same = [
        np.abs(traces[name][-1] - ideals[name][-1]) <= tolerance * magnitude(ideals[name])
        for name in outputs
        if name in gaps
    ]
    return Profile(table_of(readings), first, float(np.concatenate(same or [[True]]).mean()), tolerance)


def unformatted(network: Network) -> Network:
    """With no format given, each signal gets one so wide that it stands for the float baseline."""
    twin = copy(network)
    twin.connections = [replace(connection, format=None) for connection in network.connections]
    for name, group in network.groups.items():
        if isinstance(group, Population):
            twin.groups[name] = replace(group, neuron=_cleared(group.neuron), accumulator=None)
        elif isinstance(group, Input):
            twin.groups[name] = _cleared(group)
    return twin


def _cleared(part: Any) -> Any:
    if not is_dataclass(part) or isinstance(part, type):
        return part
    return replace(part, **{field.name: None for field in fields(part) if field.name in _FORMAT_FIELDS})


def _recorded(network: Network, **options: Any) -> Run:
    plan = lower(network)
    states = [f"{population.name}.state" for population in plan.populations if population.state]
    return simulate(
        network, record=[*network.groups, *states, *(link.connection.name for link in plan.learners)], **options
    )


def _constant(run: Run) -> dict[str, Array]:
    """The weights that do not learn."""
    return {
        link.connection.name: link.word.real(stored(link.weights))
        for link in run.plan.links
        if link.connection.rule is None and link.word is not None
    }


def _traces(run: Run) -> dict[str, Array]:
    """In the order of a tick: states, then outputs, then weights."""
    samples = list(run.recorder.samples)
    traces = {name: run.trace(name) for name in samples if name.endswith(".state")}
    traces |= {f"{name}.output": run.trace(name) for name in run.network.groups}
    traces |= {name: run.trace(name) for name in samples if name not in traces}
    return {name: values for name, values in (traces | _constant(run)).items() if values.dtype != object}
