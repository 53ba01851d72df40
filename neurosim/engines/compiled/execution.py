"""Driving the kernels: loading a state, emptying the ring of events, and reading the state back."""

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.compiled.delivery import BATCH
from neurosim.engines.compiled.event_queue import EventQueue
from neurosim.engines.compiled.firing import fire_general
from neurosim.engines.compiled.kernel import advance, load_state, try_stdp
from neurosim.engines.compiled.layout import (
    ABSENT,
    ARRIVAL,
    EVENT,
    INPUT,
    ClockGroup,
    Memory,
    NeuronArrays,
    PlasticSynapses,
    SpikeArrays,
    Status,
    Watch,
    records,
)
from neurosim.engines.compiled.narrow import fire_narrow
from neurosim.engines.compiled.network import CompiledNetwork
from neurosim.engines.engine import EXTREME_DRAWS, Execution, Sink, Trial
from neurosim.engines.state import PE, TICK, VALUE, State
from neurosim.jit.lanes import LANES, aligned_zeros, with_room
from neurosim.lowering.clocks import NEVER, TIMED
from neurosim.lowering.neurons.threshold import goes_high
from neurosim.lowering.store import FIRST_COUNTER

_SPARE_EVENTS = 1 << 14
_NOTHING = np.zeros(0, np.int64)
_NO_WATCH = Watch(NEVER, 1, 0, _NOTHING, np.zeros((0, 0), np.int64), _NOTHING)


class _InnerMemory:
    """The variables, weights and loss counts of a run, copied from a state into the arrays that the kernels change."""

    def __init__(self, network: CompiledNetwork, state: State) -> None:
        self.weights = with_room(state.weights, np.int64)
        self.traces = np.array(state.traces, np.int64, order="C")
        self.neurons: NeuronArrays | None = None
        self.plastic: PlasticSynapses | None = None
        self.spikes: SpikeArrays | None = None
        if not network.plain:
            self.neurons = network.layout.neuron_arrays(state.variables, state.loss_counts)
            self.plastic = network.layout.plastic_synapses(self.weights, self.traces)
            self.spikes = network.layout.spike_arrays(state, self.weights, self.traces)


class CompiledExecution(Execution):
    """A plan in motion, in Numba kernels."""

    def __init__(self, network: CompiledNetwork, key: int, state: State) -> None:
        self.plan = network.plan
        self._network = network
        self._key = key
        # A source's event with a delay of 1 arrives at once, so no state needs to hold it.
        self._undelayed_sources = frozenset(source.name for source in self.plan.sources if source.max_delay <= 1)
        self._load(state)

    def _load(self, state: State) -> None:
        network = self._network
        self.tick = state.tick
        self._loaded = state
        self._kept = 0
        self._written = 0
        self._ring = np.empty((_power_of_two(2 * (self.plan.size + len(state.recent)) + _SPARE_EVENTS), 4), np.int64)
        self._memory = self._new_memory(state)
        self._inner = _InnerMemory(network, state)
        wheel_slots = min(_power_of_two(max(2 * network.most_chains, 256)), 1 << 22)
        self._queue = EventQueue.of(self.plan.size + len(self._ring), wheel_slots)
        oldest = _words(state.oldest_outputs())
        load_state(network.wiring, network.bulk, self._memory, self._queue, oldest, _words(state.recent))
        self._run(self.tick, None, _NO_WATCH)

    def _new_memory(self, state: State) -> Memory:
        network = self._network
        size = self.plan.size
        room = len(self._ring)
        sums = aligned_zeros(len(network.initial_sums) + LANES, network.initial_sums.dtype)[:-LANES]
        sums[:] = network.initial_sums
        watched = sum(link.latches.stop - link.latches.start for link in network.layout.stdp)
        status = Status(
            self.plan.max_delay,
            network.delay_ring,
            self._key,
            tick=state.tick,
            resumed_at=state.tick,
            changed_at=state.changed_at,
            some_stuck=int(state.stuck.any()),
        )
        return Memory(
            records(Status, [status]),
            sums=sums,
            outputs=with_room(state.outputs, network.word),
            changes=np.zeros(size, sums.dtype),
            in_bulk=np.empty(len(network.groups), bool),
            unheard=np.zeros(len(network.groups), bool),
            waiting=np.empty(len(network.groups), np.int64),
            totals=np.empty(LANES, sums.dtype),
            stuck=with_room(state.stuck != 0, np.int8),
            due=np.array(state.due, np.int64),
            order=np.zeros(size, np.int32),
            events=np.frombuffer(self._ring, EVENT),
            passed=np.empty(room, np.int32),
            items=np.empty(room, np.uint32),
            results=np.empty(size + LANES, np.int64),
            arrivals=np.empty(BATCH + network.most_bundles, ARRIVAL),
            raised=np.empty(watched, np.int64),
            is_raised=np.zeros(len(sums) if watched else 0, bool),
        )

    @property
    def changed_at(self) -> int:
        return int(self._changed_at)

    def advance(self, stop: int, sink: Sink | None = None) -> None:
        while self.tick < stop:
            self._run(stop, sink, _NO_WATCH)

    def seek(self, mark: State, stop: int, sink: Sink | None = None) -> bool:
        flight_age = int((mark.tick + 1 - mark.in_flight(self.plan, 1)[:, TICK]).sum())
        sought = _words(mark.outputs), _words(mark.variables), _words(mark.weights)
        while self.tick < stop:
            watch = Watch(self.next_in_phase(mark), self.plan.hyperperiod, flight_age, *sought)
            if self._run(stop, sink, watch) and self.state().recurs(mark, self.plan):
                return True
        return False

    def _run(self, stop: int, sink: Sink | None, watch: Watch) -> bool:
        """One call of the kernel, which may stop early. Returns true if it stopped at a state like the watched one."""
        network = self._network
        inner = self._inner
        start = self.tick
        first_event = self._written
        needs_events = sink is not None or watch is not _NO_WATCH or self.plan.max_delay != 1
        if self._undelayed_sources:
            self._mute_sources(sink is None or not self.hears_sources)
        found, self.tick, self._changed_at, self._kept, self._written = advance(
            network.wiring,
            network.bulk,
            self._memory,
            None if network.narrow else inner.neurons,
            inner.neurons if network.narrow else None,
            inner.plastic,
            inner.spikes,
            self._queue,
            watch,
            0 if needs_events else stop,
            stop,
        )
        if self.tick > start:
            network.note_traffic(self._written - first_event, self.tick - start)
        if sink is not None and self._written > first_event:
            events = self._events(first_event)
            sink(events[:, TICK].copy(), events[:, PE].astype(np.int32), events[:, VALUE].copy())
        if self._written - self._kept + self.plan.size > len(self._ring) * 3 // 4:
            self._load(self.state())  # long delays hold many events: start again with a larger ring
        return bool(found)

    def _mute_sources(self, muted: bool) -> None:
        for number, group in enumerate(self._network.groups):
            if group.source != ABSENT:
                self._memory.unheard[number] = muted and self.plan.sources[group.source].name in self._undelayed_sources

    def _events(self, first: int) -> Array:
        """The events from number `first` on. They are a view, unless they go round the end of the ring."""
        ring = self._ring
        start = first % len(ring)
        stop = start + self._written - first
        if stop <= len(ring):
            return ring[start:stop]
        return np.concatenate([ring[start:], ring[: stop - len(ring)]])

    def live(self, field: str) -> Array:
        neurons = self._inner.neurons
        if field in ("outputs", "due"):
            return np.asarray(getattr(self._memory, field))
        if field in ("weights", "traces"):
            return np.asarray(getattr(self._inner, field))
        if field == "variables" and neurons is not None:
            return neurons.variables[: len(self._loaded.variables), : self.plan.size]
        if field == "loss_counts" and neurons is not None:
            return np.asarray(neurons.loss_counts.sum(axis=1, dtype=np.int64))
        return np.asarray(getattr(self._loaded, field))

    def state(self) -> State:
        fields = ["outputs", "variables", "weights", "traces", "loss_counts"]
        if any(group.clock in TIMED for group in self._network.groups):
            fields.append("due")
        copies = {field: self.live(field).astype(np.int64) for field in fields}
        recent = self._events(self._kept).copy()
        if self._undelayed_sources:
            recent = recent[~self.plan.mask(self._undelayed_sources)[recent[:, PE]]]
        return self._loaded.at(self.tick, changed_at=self._changed_at, recent=recent, **copies)

    def trial(self) -> Trial:
        if self.plan.sources:
            return Trial(changes=True, counts=True)
        state = self._loaded if self._network.plain else self.state()
        numbers = [number for number, group in enumerate(self._network.groups) if group.clock != INPUT]
        counts = False
        for draw in EXTREME_DRAWS[:1] if self.plan.deterministic else EXTREME_DRAWS:
            copy = _InnerMemory(self._network, state)
            if any(self._would_change(number, copy, draw) for number in numbers):
                return Trial(changes=True, counts=True)
            if copy.neurons is not None:
                is_counted = copy.neurons.loss_counts.sum(axis=1) != state.loss_counts
                counts |= bool(is_counted[FIRST_COUNTER:].any())
        return Trial(changes=False, counts=counts)

    def _would_change(self, number: int, copy: _InnerMemory, draw: int) -> bool:
        """Fire all of one group, on a copy of the inner memory."""
        wiring = self._network.wiring
        memory = self._memory
        group = self._network.groups[number]
        record = wiring.groups[number]
        pes = _members(group, wiring.members)
        if group.plain or copy.neurons is None:
            is_high = memory.outputs[pes] == group.high
            flips = goes_high(memory.sums[pes], wiring.theta[pes], wiring.hold_on_tie[pes], is_high) != is_high
            return bool((flips > memory.stuck[pes]).any())
        if group.narrow:
            count, changed = fire_narrow(record, memory, copy.neurons, NEVER)
            pes = memory.items[:count]
        else:
            memory.items[: group.size] = pes
            changed = fire_general(record, memory, copy.neurons, copy.plastic, group.size, NEVER, draw)
            # That firing did not hear the spikes on synapses with STDP. Any such spike is itself a change.
            changed |= copy.spikes is not None and try_stdp(record, memory, copy.neurons, copy.spikes)
        flips = memory.results[: len(pes)] != memory.outputs[pes]
        return changed or bool((flips > memory.stuck[pes]).any())


def _members(group: ClockGroup, listed: Array) -> Array:
    if group.members == ABSENT:
        return np.arange(group.first, group.first + group.size)
    return listed[group.members : group.members + group.size]


def _words(values: Array) -> Array:
    return np.require(values, np.int64, ["C", "W"])


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
