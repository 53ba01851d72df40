"""A run as a waveform, for GTKWave or Surfer. One tick is shown as one nanosecond."""

import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import msgspec
import numpy as np
from vcd import VCDWriter

from neurosim.arrays import Array
from neurosim.engines.recorder import Events
from neurosim.engines.run import Run
from neurosim.errors import InputError
from neurosim.files.reading import PathLike
from neurosim.files.whole import replacing
from neurosim.fixed.exact import as_real
from neurosim.lab.observables import checked_run
from neurosim.lowering.plan import GroupPlan, PopulationPlan, PythonPlan

_CHUNK = 1 << 15  # changes at a time
_BITS = np.array(["z", "0", "1"], object)


class _Signal(NamedTuple):
    kind: str
    size: int = 1
    levels: tuple[int, int] = (0, 0)  # of a wire
    unit: Fraction = Fraction(1)  # of a real

    def shown(self, stored: Array) -> Array:
        """What the file holds for these values."""
        if self.kind == "string":
            return np.array([re.sub(r"[^!-~]", "_", str(value)) for value in stored.tolist()], object)
        if self.kind == "wire":  # a dead PE may be at neither level
            return np.asarray(_BITS.take((stored == self.levels[0]) + 2 * (stored == self.levels[1])))
        return as_real(stored.astype(np.int64), self.unit).astype(float)

    def texts(self, stored: Array) -> Any:
        """How the lines for these values begin."""
        shown = self.shown(stored)
        if self.kind == "real":  # msgspec finds the shortest exact digits much sooner than Python does
            return ("r" + msgspec.json.encode(shown.tolist()).decode()[1:-1].replace(",", ",r")).split(",")
        return shown if self.kind == "wire" else ["s" + text.replace("\\", "\\\\") for text in shown]


class _Variables:
    """Those of one file. A PE's output has the PE's number, and the states follow all the outputs."""

    def __init__(self, writer: VCDWriter, count: int) -> None:
        self._writer, self._endings, self._kinds = writer, np.empty(count, object), np.empty(count, np.int32)
        self._signals: dict[_Signal, int] = {}

    def add(self, first: int, scope: str, names: list[str], signal: _Signal, initial: Array) -> None:
        pairs, places = zip(names, signal.shown(initial).tolist(), strict=True), slice(first, first + len(names))
        added = [self._writer.register_var(scope, name, signal.kind, signal.size, value) for name, value in pairs]
        self._endings[places] = [f"{' ' * (signal.kind != 'wire')}{variable.ident}\n" for variable in added]
        self._kinds[places] = self._signals.setdefault(signal, len(self._signals))

    def text(self, changes: Events, now: int) -> str:
        """The lines for changes after the tick `now`."""
        parts, kinds = np.empty((len(changes.ticks), 2), object), self._kinds.take(changes.pes)
        for signal, kind in self._signals.items():
            if len(own := np.flatnonzero(kinds == kind)):
                parts[:, 0][own] = signal.texts(changes.values[own])
        parts[:, 1], later = self._endings.take(changes.pes), np.flatnonzero(np.diff(changes.ticks, prepend=now))
        firsts = zip(changes.ticks[later].tolist(), parts[later, 0].tolist(), strict=True)
        parts[later, 0] = [f"#{tick}\n{text}" for tick, text in firsts]
        return "".join(parts.ravel().tolist())


def write_vcd(run: Run, path: PathLike) -> None:
    """Write each recorded group as a scope, with a signal for each PE and for each recorded inner state.

    A PE with two levels is a wire, which is 1 when it is high. Other outputs are real numbers, or else text.
    """
    recorded = checked_run(run).recorder.kept | {name.removesuffix(".state") for name in run.recorder.samples}
    groups: list[Any] = [group for group in run.plan.groups.values() if group.name in recorded]
    if not groups:
        raise InputError("the run recorded no outputs to put in a waveform; run it with record=True")
    with replacing(path) as draft, draft.open("w", encoding="ascii", newline="\n") as file:
        writer = VCDWriter(file, timescale="1 ns", date="", check_values=False, init_timestamp=run.start)
        variables, streams = _Variables(writer, 2 * run.plan.size), [run.raw_events]
        for group, scope in zip(groups, _identifiers(group.name for group in groups), strict=True):
            labels = getattr(run.network[group.name], "labels", None)
            names = _identifiers(labels) if labels else [f"pe{index}" for index in range(group.size)]
            if group.name in run.recorder.kept:
                initial = run.python_outputs[0].get(group.name, run.before.outputs[group.pes])
                variables.add(group.first, f"network.{scope}", names, _signal(group), initial)
            if rows := run.recorder.samples.get(f"{group.name}.state"):
                first, signal = run.plan.size + group.first, _Signal("real", 64, unit=group.state.unit)
                variables.add(first, f"network.{scope}.state", names, signal, rows[0])
                streams.append(_state_changes(run.trace_ticks, np.array(rows), first))
        writer.flush()
        file.writelines(variables.text(*chunk) for chunk in _chunks(streams, run.start))
        writer.close(run.stop + 1)  # so that the last tick has a width


def _signal(group: GroupPlan) -> _Signal:
    if isinstance(group, PythonPlan):
        return _Signal("string")
    if isinstance(group, PopulationPlan) and group.cell.low != group.cell.high:
        return _Signal("wire", levels=(group.cell.low, group.cell.high))
    return _Signal("real", 64, unit=group.output.unit)


def _state_changes(ticks: Array, states: Array, first: int) -> Events:
    rows, pes = np.nonzero(states[1:] != states[:-1])
    return Events(ticks[rows + 1], first + pes, states[rows + 1, pes])


def _chunks(streams: list[Events], start: int) -> Iterator[tuple[Events, int]]:
    """All the changes in order of tick, a few at a time, each lot with the tick that came before it."""
    changes = streams[0]
    if len(streams) > 1:
        columns = [np.concatenate(column) for column in zip(*streams, strict=True)]
        order = columns[0].argsort(kind="stable")
        changes = Events(*(column[order] for column in columns))
    for first in range(0, len(changes.ticks), _CHUNK):
        yield (
            Events(*(column[first : first + _CHUNK] for column in changes)),
            changes.ticks[first - 1] if first else start,
        )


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
