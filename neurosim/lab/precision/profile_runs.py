"""The profile of a network over a run, against its float twin."""

from typing import Any

import numpy as np

from neurosim.arrays import Array, magnitude
from neurosim.engines.engine import Engine
from neurosim.engines.run import Run
from neurosim.engines.simulator import Simulator, simulate
from neurosim.errors import InputError
from neurosim.fixed.counters import Counts
from neurosim.lab.precision.readings import Difference, Profile, added, reading, table_of
from neurosim.lowering.formats.naming import without_formats
from neurosim.network.network import Network
from neurosim.network.plain import require_keys


def profile_run(network: Network, baseline: Network | None, tolerance: float, options: dict[str, Any]) -> Profile:
    """Both run for as long as the network does, with one seed, and so with the same clocks and noise."""
    require_keys(options, (), ("ticks", "sweeps", "until", "seed", "engine", "every"))
    if not options.keys() & {"ticks", "sweeps"}:
        options = {"until": "settled"} | options
    run = _recorded(network, **options)
    if run.engine is Engine.FLOAT:
        raise InputError("the float engine is the baseline, and rounds nothing; profile on another engine")
    ideal_run = _baseline_run(run, baseline)

    traces = _traces(run)
    values = traces | _fixed_weights(run)
    ideals = _traces(ideal_run) | _fixed_weights(ideal_run)
    readings = {
        signal: reading(word.format, values.get(signal), ideals.get(signal), run.counters.get(signal))
        for signal, word in run.formats.items()
    }
    errors = {
        name: np.abs(rows - ideals[name]).reshape(len(rows), -1) for name, rows in traces.items() if name in ideals
    }
    differs = {name: error > tolerance * magnitude(ideals[name]) for name, error in errors.items()}
    outputs = [f"{group.name}.output" for group in network.populations]
    agrees = [~differs[name][-1] for name in outputs if name in differs]
    agreement = float(np.concatenate(agrees).mean()) if agrees else 1.0
    return Profile(table_of(readings), _first_difference(run, errors, differs), agreement, tolerance)


def _baseline_run(run: Run, baseline: Network | None) -> Run:
    """The float twin cannot run Python PEs. A network that has them is compared with itself in open formats."""
    engine = None
    if baseline is None and run.plan.has_python:
        baseline = without_formats(run.network)
    elif baseline is None:
        engine = Engine.FLOAT
    return _recorded(baseline or run.network, run.seed, engine, ticks=run.ticks, every=run.recorder.every)


def _recorded(network: Network, seed: int = 0, engine: str | None = None, **options: Any) -> Run:
    simulator = Simulator(network, seed, engine)
    sampled = [name for name, stored in simulator.plan.signals.items() if stored.field != "outputs"]
    return simulator.run(record=[*network.groups, *sampled], **options)


def _fixed_weights(run: Run) -> dict[str, Array]:
    return {link.connection.name: link.word.real(link.weights) for link in run.plan.links if link.learning is None}


def _traces(run: Run) -> dict[str, Array]:
    """Every trace, in the order in which a tick changes them: variables, then outputs, then weights."""
    signals = run.plan.signals
    traces = {name: run.trace(name) for name in run.recorder.samples if signals[name].field == "variables"}
    traces |= {f"{name}.output": run.trace(name) for name in run.network.groups}
    traces |= {name: run.trace(name) for name in run.recorder.samples if signals[name].field == "weights"}
    return {name: values.astype(float, copy=False) for name, values in traces.items() if values.dtype != object}


def _first_difference(run: Run, errors: dict[str, Array], differs: dict[str, Array]) -> Difference | None:
    first_rows = {name: int(cells.any(axis=1).argmax()) for name, cells in differs.items() if cells.any()}
    if not first_rows:
        return None
    signal = min(first_rows, key=first_rows.__getitem__)
    row = first_rows[signal]
    tick = int(run.trace_ticks[row])
    return Difference(f"tick {tick}", signal, float(errors[signal][row].max()), _losses_by(run, signal, tick))


def _losses_by(run: Run, signal: str, tick: int) -> Counts:
    """A signal's losses up to a tick. For an output, those of all its population's signals."""
    owner = signal.removesuffix(".output")
    counters = simulate(run.network, tick, run.seed, engine=run.engine, record=False).counters
    return added(*(counts for name, counts in counters.items() if owner in (name, name.rpartition(".")[0])))
