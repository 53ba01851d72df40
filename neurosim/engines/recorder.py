"""What a run keeps: events, and samples of states and weights. Recording never changes a result."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from neurosim import limits
from neurosim.arrays import Array, whole_number
from neurosim.errors import InputError, unknown
from neurosim.lowering.plan import GroupPlan, Plan, StoredSignal
from neurosim.network.connections import Connection
from neurosim.network.populations import Group

Record: TypeAlias = bool | str | Group | Connection | Iterable[str | Group | Connection] | None

_MOST_LOOSE_BATCHES = 1024  # after so many they are joined, since a small batch is mostly overhead
_PE_BITS = 24


class Events(NamedTuple):
    """Events as the engines store them.

    Attributes
    ----------
    ticks : ndarray of int
        When each was sent.
    pes : ndarray of int
        Who sent it. PEs are numbered through the whole network.
    values : ndarray
        The new output, as a whole number of its format's steps; on the float engine, as it is.
    """

    ticks: Array
    pes: Array
    values: Array


_NO_EVENTS = Events(np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int64))


def selected(events: Events, which: Array | slice) -> Events:
    return Events(*(column[which] for column in events))


def in_order(events: Events) -> Events:
    """Engines give events in order of tick. This puts those of each tick in order of PE."""
    starts_tick = np.diff(events.ticks, prepend=-1) != 0
    if ((events.pes[1:] > events.pes[:-1]) | starts_tick[1:]).all():
        return events
    return selected(events, np.argsort(starts_tick.cumsum() << _PE_BITS | events.pes, kind="stable"))


def _joined(batches: list[Events]) -> Events:
    return batches[0] if len(batches) == 1 else Events(*map(np.concatenate, zip(*batches, strict=True)))


class Recorder:
    """Keeps what a run is asked to.

    `record` is True for all events, False for none, or names of groups, variables and learning connections.
    """

    def __init__(self, plan: Plan, record: Record, every: int, stream: Callable[[Events], None] | None = None) -> None:
        self.plan = plan
        self.every = whole_number(every, "every", 1)
        self.names: Any = record
        self.kept: frozenset[str] = frozenset()  # the groups whose events are kept
        self.listed: frozenset[str] = frozenset()  # and those of them that `Run.events` shows
        self.samples: dict[str, Array] = {}  # a row for each sample
        self._stream = stream
        self._sampled: dict[str, StoredSignal] = {}
        if record is True:
            self.kept = plan.names - {source.name for source in plan.sources}
            self.listed = plan.population_names
        elif record is not False and record is not None:
            signals = {name: stored for name, stored in plan.signals.items() if stored.field != "outputs"}
            self.names = _checked_names(record, [*plan.groups, *signals])
            self.kept = plan.names.intersection(self.names)
            self.listed = self.kept
            self._sampled = {name: signals[name] for name in self.names if name not in plan.groups}
        self._is_kept = plan.mask(self.kept) if 0 < len(self.kept) < len(plan.groups) else None
        self._batches = [_NO_EVENTS]
        self._loose_batches = 0
        self._count = 0
        self._ticks_to_sample = range(0)
        self._samples_taken = 0

    @property
    def hears_events(self) -> bool:
        return bool(self.kept) or self._stream is not None

    @property
    def hears_sources(self) -> bool:
        """True if it keeps the spikes of a Poisson source."""
        return any(source.name in self.kept for source in self.plan.sources)

    @property
    def can_look_ahead(self) -> bool:
        """True if it can follow a run whose end is not yet known, and forget what goes too far."""
        return self._stream is None and not self._sampled

    @property
    def is_full(self) -> bool:
        return self._count > limits.EVENTS.most

    def forget_after(self, tick: int) -> None:
        earlier = [selected(batch, slice(batch.ticks.searchsorted(tick, "right"))) for batch in self._batches]
        self._batches = [_NO_EVENTS, *(batch for batch in earlier if len(batch.ticks))]
        self._loose_batches = 0
        self._count = sum(len(batch.ticks) for batch in self._batches)

    def add(self, ticks: Array, pes: Array, values: Array) -> None:
        """Stream and keep some events. Too many are refused."""
        if self._stream is not None:
            self._stream(Events(ticks, pes, values))
        self.keep(ticks, pes, values)
        limits.EVENTS.check(self._count)

    def keep(self, ticks: Array, pes: Array, values: Array) -> None:
        """Keep some events, unless it is full."""
        if not self.kept or self.is_full:
            return
        events = Events(ticks, pes, values)
        if self._is_kept is not None:
            events = selected(events, self._is_kept[pes])
        self._batches.append(events)
        self._count += len(events.ticks)
        self._loose_batches += 1
        if self._loose_batches == _MOST_LOOSE_BATCHES:
            self._batches[-_MOST_LOOSE_BATCHES:] = [_joined(self._batches[-_MOST_LOOSE_BATCHES:])]
            self._loose_batches = 0

    def events(self) -> Events:
        """All that were kept, in order of tick and PE."""
        self._batches = [in_order(_joined(self._batches))]
        self._loose_batches = 0
        return self._batches[0]

    def count(self) -> int:
        """The number of rows in `Run.events`."""
        if self.listed == self.kept:
            return self._count
        is_listed = self.plan.mask(self.listed)
        return sum(int(np.count_nonzero(is_listed[batch.pes])) for batch in self._batches)

    def plan_samples(self, start: int, stop: int) -> None:
        """Make room to sample states and weights in a run between these ticks."""
        if not self._sampled:
            return
        self._ticks_to_sample = range(start, stop + 1, self.every)
        rows = len(self._ticks_to_sample)
        limits.SAMPLES.check(rows * sum(stored.size for stored in self._sampled.values()))
        self.samples = {name: np.empty((rows, stored.size), self.plan.dtype) for name, stored in self._sampled.items()}

    def samples_due(self, tick: int) -> range:
        """The ticks up to this one that have yet to be sampled."""
        return self._ticks_to_sample[self._samples_taken : bisect_right(self._ticks_to_sample, tick)]

    def sample(self, read: Callable[[str], Array]) -> None:
        """Take the next sample. `read` gives a field of the `State`."""
        for name, stored in self._sampled.items():
            self.samples[name][self._samples_taken] = read(stored.field)[stored.place]
        self._samples_taken += 1

    def outputs_over_time(
        self, group: GroupPlan, initial: Array, start: int, stop: int, read: Callable[[Array], Array] = np.asarray
    ) -> Array:
        """A row of outputs for every so many ticks. They are as stored, or as Python PEs gave them, and then `read`."""
        row_count = (stop - start) // self.every + 1
        limits.SAMPLES.check(row_count * group.size)
        events = _joined(self._batches)
        self._batches = [events]
        self._loose_batches = 0
        events = selected(events, slice(events.ticks.searchsorted(start + (row_count - 1) * self.every, "right")))
        if self.kept != {group.name}:
            events = selected(events, group.holds(events.pes))
        if self.plan.has_python:
            values = plain_array([*initial, *events.values])
        else:
            values = np.concatenate([initial, events.values])

        # Each cell gets the number, in `values`, of the latest one that its PE had sent by then.
        latest = np.zeros((row_count, group.size), np.int32)
        latest[0] = np.arange(group.size)
        rows = (events.ticks - start + self.every - 1) // self.every
        cells = rows * group.size + (events.pes - group.first)
        np.maximum.at(latest.reshape(-1), cells, np.arange(group.size, len(values), dtype=np.int32))
        np.maximum.accumulate(latest, axis=0, out=latest)
        return np.asarray(read(values)[latest])


def plain_array(values: list[Any]) -> Array:
    """Numbers as a numeric array, and anything else as an array of objects."""
    is_numeric = all(isinstance(value, int | float | np.number | np.bool_) for value in values)
    return np.array(values) if is_numeric else np.fromiter(values, object)


def _checked_names(record: Record, known: list[str]) -> list[str]:
    is_list = isinstance(record, Iterable) and not isinstance(record, str)
    given: Any = record if is_list else [record]
    names = [getattr(part, "name", part) for part in given]
    for name in names:
        if not isinstance(name, str):
            raise InputError(f"record has {name!r}; give True, False or a list of names")
        if name not in known:
            raise unknown("signal to record", name, known)
    return names
