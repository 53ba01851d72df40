"""The profile of a network over a run, against the same network in wide formats."""

from copy import copy
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from neurosim.arrays import Array, magnitude
from neurosim.engines.run import Run
from neurosim.engines.simulator import Simulator, simulate
from neurosim.lab.precision.readings import Difference, Profile, added, reading, table_of
from neurosim.network.network import Network
from neurosim.network.plain import require_keys
from neurosim.network.populations import Input, Population

_FORMAT_FIELDS = ("format", "state_format", "argument_format", "accumulator")


def profile_run(network: Network, baseline: Network | None, tolerance: float, options: dict[str, Any]) -> Profile:
    """Both networks run for as long as the first does, with one seed, and so the same clocks and noise."""
    require_keys(options, (), ("ticks", "sweeps", "until", "seed", "engine", "every"))
    ours = _recorded(network, **options if options.keys() & {"ticks", "sweeps"} else {"until": "settled"} | options)
    theirs = _recorded(baseline or _unformatted(network), ours.seed, ticks=ours.ticks, every=ours.recorder.every)
    traces = _traces(ours)
    values, ideals = traces | _constants(ours), _traces(theirs) | _constants(theirs)
    readings = {
        signal: reading(word.format, values.get(signal), ideals.get(signal), ours.counters.get(signal))
        for signal, word in ours.formats.items()
    }
    gaps = {name: np.abs(rows - ideals[name]).reshape(len(rows), -1) for name, rows in traces.items() if name in ideals}
    past = {name: gap > tolerance * magnitude(ideals[name]) for name, gap in gaps.items()}
    rows, first = {name: int(cells.any(axis=1).argmax()) for name, cells in past.items() if cells.any()}, None
    if rows:
        name = min(rows, key=rows.__getitem__)
        tick = int(ours.trace_ticks[rows[name]])
        counters = simulate(network, tick, ours.seed, record=False).counters
        owner = name.removesuffix(".output")  # an output answers for all the signals of its population
        counts = added(*(counters[signal] for signal in counters if owner in (signal, signal.rpartition(".")[0])))
        first = Difference(f"tick {tick}", name, float(gaps[name][rows[name]].max()), counts)
    same = [~past[name][-1] for group in network.populations if (name := f"{group.name}.output") in past]
    return Profile(table_of(readings), first, float(np.concatenate(same or [[True]]).mean()), tolerance)


def _unformatted(network: Network) -> Network:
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


def _recorded(network: Network, seed: int = 0, engine: str | None = None, **options: Any) -> Run:
    simulator = Simulator(network, seed, engine)
    states = [f"{population.name}.state" for population in simulator.plan.populations if population.state]
    weights = [link.connection.name for link in simulator.plan.learners]
    return simulator.run(record=[*network.groups, *states, *weights], **options)


def _constants(run: Run) -> dict[str, Array]:
    """The weights that do not learn."""
    return {link.connection.name: link.word.real(link.weights) for link in run.plan.links if link.learning is None}


def _traces(run: Run) -> dict[str, Array]:
    """In the order of a tick: states, then outputs, then weights."""
    samples = list(run.recorder.samples)
    traces = {name: run.trace(name) for name in samples if name.endswith(".state")}
    traces |= {f"{name}.output": run.trace(name) for name in run.network.groups}
    traces |= {name: run.trace(name) for name in samples if name not in traces}
    return {name: values.astype(float, copy=False) for name, values in traces.items() if values.dtype != object}
