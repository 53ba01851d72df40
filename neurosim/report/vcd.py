"""A run as a waveform, for GTKWave or Surfer. One tick is shown as one nanosecond."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.recorder import Events
from neurosim.engines.run import Run
from neurosim.errors import InputError
from neurosim.files.reading import PathLike
from neurosim.files.whole import replacing
from neurosim.lab.observables import checked_run
from neurosim.lowering.plan import GroupPlan, PopulationPlan, PythonPlan, Word

_CHUNK = 1 << 16  # changes at a time become text


class _Signal(NamedTuple):
    """A group's outputs, or its states. A variable's code is its PE's number, plus the network's size for a state."""

    kind: str
    show: Callable[[Any], str]  # from what is stored to what stands before the code
    first: int
    initial: Array


def write_vcd(run: Run, path: PathLike) -> None:
    """Write each recorded group as a scope, with a signal for each PE and for each recorded inner state.

    A PE with two levels is a wire, which is 1 when it is high. Other outputs are real numbers, or else text.
    """
    kept, samples = checked_run(run).recorder.kept, run.recorder.samples
    groups = [group for name, group in run.plan.groups.items() if name in kept or f"{name}.state" in samples]
    if not groups:
        raise InputError("the run recorded no outputs to put in a waveform; run it with record=True")
    lines, signals, changes = ["$timescale 1 ns $end", "$scope module network $end"], [], [run.raw_events]
    for group, scope in zip(groups, _identifiers(group.name for group in groups), strict=True):
        labels = getattr(run.network[group.name], "labels", None)
        names = _identifiers(labels) if labels else [f"pe{index}" for index in range(group.size)]
        lines.append(f"$scope module {scope} $end")
        if group.name in kept:
            signals.append(_outputs(run, group))
            lines += _declared(signals[-1], names)
        if isinstance(group, PopulationPlan) and group.state and f"{group.name}.state" in samples:
            states, first = np.array(samples[f"{group.name}.state"]), run.plan.size + group.first
            signals.append(_real(group.state, first, states[0]))
            lines += ["$scope module state $end", *_declared(signals[-1], names), "$upscope $end"]
            rows, pes = np.nonzero(np.diff(states, axis=0))
            changes.append(Events(run.trace_ticks[rows + 1], first + pes, states[rows + 1, pes]))
        lines.append("$upscope $end")
    lines += ["$upscope $end", "$enddefinitions $end", f"#{run.start}", "$dumpvars"]
    for _, show, first, initial in signals:
        lines += [f"{show(value)}{code}" for code, value in enumerate(initial.tolist(), first)]
    with replacing(path) as draft, draft.open("wb") as file:
        file.write("\n".join([*lines, "$end\n"]).encode())
        file.writelines(_written(_merged(changes), signals, run))
        file.write(b"#%d\n" % (run.stop + 1))  # so that the last tick has a width


def _outputs(run: Run, group: GroupPlan) -> _Signal:
    if isinstance(group, PythonPlan):
        return _Signal("string 1", _text, group.first, run.python_outputs[0][group.name])
    if isinstance(group, PopulationPlan) and group.cell.low != group.cell.high:
        levels = {group.cell.low: "0", group.cell.high: "1"}  # a dead PE may be at neither
        return _Signal("wire 1", lambda raw: levels.get(raw, "z"), group.first, run.before.outputs[group.pes])
    return _real(group.output, group.first, run.before.outputs[group.pes])


def _text(value: Any) -> str:
    return "s" + re.sub(r"[^!-~]", "_", str(value)).replace("\\", "\\\\") + " "


def _real(word: Word, first: int, initial: Array) -> _Signal:
    top, bottom = word.unit.as_integer_ratio()
    return _Signal("real 64", lambda raw: f"r{raw * top / bottom:.16g} ", first, initial)


def _declared(signal: _Signal, names: list[str]) -> list[str]:
    return [f"$var {signal.kind} {code} {name} $end" for code, name in enumerate(names, signal.first)]


def _merged(changes: list[Events]) -> Events:
    if len(changes) == 1:
        return changes[0]
    columns = [np.concatenate(parts) for parts in zip(*changes, strict=True)]
    order = columns[0].argsort(kind="stable")
    return Events(*(column[order] for column in columns))


def _written(changes: Events, signals: list[_Signal], run: Run) -> Iterator[bytes]:
    """Each change is a record of a time, if it is a new one, a value and a code, from which the padding is dropped."""
    codes, owners = np.zeros(2 * run.plan.size, f"S{len(str(2 * run.plan.size)) + 1}"), np.zeros(2 * run.plan.size, int)
    for number, (_, _, first, initial) in enumerate(signals):
        own = slice(first, first + len(initial))
        codes[own], owners[own] = [b"%d\n" % code for code in range(own.start, own.stop)], number
    for start in range(0, len(changes.ticks), _CHUNK):
        ticks, variables, values = (column[start : start + _CHUNK] for column in changes)
        new = np.flatnonzero(np.diff(ticks, prepend=changes.ticks[start - 1] if start else run.start))
        times = np.zeros(len(ticks), f"S{len(str(run.stop)) + 2}")
        times[new] = [b"#%d\n" % tick for tick in ticks[new].tolist()]
        columns: Any = times, _shown(signals, owners.take(variables), values), codes.take(variables)
        yield np.rec.fromarrays(columns).tobytes().translate(None, b"\0")


def _shown(signals: list[_Signal], owners: Array, values: Array) -> Array:
    """Where there are few possible values, each is put into words once."""
    if values.dtype != object and len(span := range(values.min(), values.max() + 1)) * len(signals) < len(values):
        table = np.array([signal.show(raw) for signal in signals for raw in span], "S")
        return np.asarray(table.take(owners * len(span) + (values - span.start)))
    pairs = zip(owners.tolist(), values.tolist(), strict=True)
    return np.array([signals[owner].show(raw) for owner, raw in pairs], "S")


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
