"""A run as a waveform, for GTKWave or Surfer. One tick is shown as one nanosecond."""

import heapq
import re
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import Any, NamedTuple

from vcd import VCDWriter

from neurosim.engines.run import Run
from neurosim.errors import InputError
from neurosim.files.reading import PathLike
from neurosim.files.whole import replacing
from neurosim.lab.observables import checked_run
from neurosim.lowering.plan import GroupPlan, PopulationPlan, PythonPlan

_CHUNK = 1 << 16  # events at a time become Python objects

Change = tuple[int, Any, Any]  # a tick, a variable and its new value


class _Signal(NamedTuple):
    kind: str
    size: int
    show: Callable[[Any], Any]  # from a stored output to what the file holds


def write_vcd(run: Run, path: PathLike) -> None:
    """Write each recorded group as a scope, with a signal for each PE and for each recorded inner state.

    A PE with two levels is a wire, which is 1 when it is high. Other outputs are real numbers, or else text.
    """
    recorded = checked_run(run).recorder.kept | {name.removesuffix(".state") for name in run.recorder.samples}
    groups = [group for group in run.plan.groups.values() if group.name in recorded]
    if not groups:
        raise InputError("the run recorded no outputs to put in a waveform; run it with record=True")
    with replacing(path) as draft, draft.open("w", encoding="ascii", newline="\n") as file:
        writer = VCDWriter(file, timescale="1 ns", date="", init_timestamp=run.start)
        outputs: dict[int, tuple[Any, Callable[[Any], Any]]] = {}
        streams = [_output_changes(run, outputs)]
        for group, scope in zip(groups, _identifiers(group.name for group in groups), strict=True):
            labels = getattr(run.network[group.name], "labels", None)
            names = _identifiers(labels or (f"pe{index}" for index in range(group.size)))
            if group.name in run.recorder.kept:
                kind, size, show = _signal(run, group)
                for index, (name, first) in enumerate(zip(names, _first_outputs(run, group), strict=True)):
                    variable = writer.register_var(("network", scope), name, kind, size, show(first))
                    outputs[group.first + index] = variable, show
            if (signal := f"{group.name}.state") in run.recorder.samples:
                states = [writer.register_var(("network", scope, "state"), name, "real") for name in names]
                streams.append(_state_changes(run, signal, states))
        for tick, variable, value in heapq.merge(*streams, key=itemgetter(0)):
            writer.change(variable, tick, value)
        writer.close(run.stop + 1)  # so that the last tick has a width


def _signal(run: Run, group: GroupPlan) -> _Signal:
    if isinstance(group, PythonPlan):
        return _Signal("string", 1, lambda value: re.sub(r"[^!-~]", "_", str(value)))
    if isinstance(group, PopulationPlan) and group.cell.low != group.cell.high:
        levels = {group.cell.low: 0, group.cell.high: 1}
        return _Signal("wire", 1, lambda raw: levels.get(raw, "z"))  # a dead PE may be at neither level
    top, bottom = group.output.unit.as_integer_ratio()
    return _Signal("real", 64, lambda raw: raw * top / bottom)


def _first_outputs(run: Run, group: GroupPlan) -> list[Any]:
    return list(run.python_outputs[0].get(group.name, run.before.outputs[group.pes]).tolist())


def _output_changes(run: Run, outputs: dict[int, tuple[Any, Callable[[Any], Any]]]) -> Iterator[Change]:
    events = run.raw_events
    for start in range(0, len(events.ticks), _CHUNK):
        for tick, pe, raw in zip(*(column[start : start + _CHUNK].tolist() for column in events), strict=True):
            variable, show = outputs[pe]
            yield tick, variable, show(raw)


def _state_changes(run: Run, signal: str, variables: list[Any]) -> Iterator[Change]:
    for tick, row in zip(run.trace_ticks.tolist(), run.trace(signal), strict=True):
        for variable, value in zip(variables, row.tolist(), strict=True):
            yield tick, variable, value


def _identifiers(names: Iterable[str]) -> list[str]:
    """Distinct names that a waveform viewer can read. One that it can read already is never taken by another."""
    pairs = [(name, re.sub(r"^(?![A-Za-z_])|[^A-Za-z0-9_]", "_", name)) for name in names]
    owners = {name: index for index, (name, identifier) in enumerate(pairs) if name == identifier}
    identifiers = []
    for index, (_, identifier) in enumerate(pairs):
        while owners.setdefault(identifier, index) != index:
            identifier += f"_{index}"
        identifiers.append(identifier)
    return identifiers
