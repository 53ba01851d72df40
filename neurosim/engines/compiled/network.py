"""From a plan to the kernels' arrays. It is done once, however many times the plan is started."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from neurosim.engines.compiled.bundles import Bundler
from neurosim.engines.compiled.grouping import by_clock, merged
from neurosim.engines.compiled.layout import (
    INPUT,
    LONG_AGO,
    SOURCE,
    ArrayPool,
    ClockGroup,
    DelayRing,
    Span,
    Wiring,
    records,
)
from neurosim.engines.compiled.narrow import is_narrow
from neurosim.engines.compiled.neuron_layout import NeuronLayout
from neurosim.engines.compiled.sources import BUSY_RATE
from neurosim.engines.compiled.spmv_layout import bulk_type, lay_out_bulk, may_be_busy, no_bulk
from neurosim.lowering.clocks import NEVER, SYNCHRONOUS, TIMED
from neurosim.lowering.firing import ARBITER, THRESHOLD
from neurosim.lowering.plan import InputPlan, Link, Plan, PoissonPlan, PopulationPlan
from neurosim.network.connections import NET


class _Dtypes(NamedTuple):
    """Narrow types are faster; each set in use costs one compilation."""

    sums: Any
    weights: Any
    targets: Any


_WIDEST_DTYPES = _Dtypes(np.int64, np.int64, np.uint32)
_PLAIN_DTYPES = [_Dtypes(np.int16, np.int8, np.uint16), _Dtypes(np.int32, np.int16, np.uint32)]
_NARROW_DTYPES = [_Dtypes(np.int32, np.int32, np.uint16), _Dtypes(np.int32, np.int32, np.uint32)]
_GENERAL_DTYPES = [_Dtypes(np.int64, np.int32, np.uint32)]
# A `DelayRing` takes memory, and has a row to drain at each tick. These say when it is worth that.
_RING_ENTRIES_PER_SYNAPSE = 4
_DRAINED_PER_FIRING = 256
# `Bulk` is laid out once there have been this many events for each PE, at strikes where this share of them changed.
_EVENTS_BEFORE_BULK = 20
_BUSY_SHARE = 0.2


class CompiledNetwork:
    """A plan, laid out for the kernels."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.layout = NeuronLayout(plan)
        self._bundler = Bundler()
        self._sums = ArrayPool()
        self._timers = ArrayPool(3)
        self._members = ArrayPool()
        self._change_times = ArrayPool()
        self._change_starts = ArrayPool()
        self._change_indices = ArrayPool()
        self._change_values = ArrayPool()
        self._sweeps = {group.name: group.clock.sweep(group.size) for group in plan.network.populations}
        self._spread = _spread_links(plan, self._sweeps)

        biases = np.zeros(plan.size, np.int64)
        for population in plan.populations:
            biases[population.pes] = population.bias
        self._sums.add(biases)
        self.groups = merged(list(self._groups()))
        firing = [group for group in self.groups if group.clock != INPUT and not group.plain]
        self.plain = not firing
        self.narrow = self._can_be_narrow(firing)
        if self.narrow:
            self.groups = [group._replace(narrow=group in firing and group.clock != SOURCE) for group in self.groups]
        depth = _ring_depth(self._spread)
        ring_start = self._sums.add_zeros(2 * depth * plan.size).start
        self.delay_ring = DelayRing(ring_start, depth, plan.size, drained_at=LONG_AGO, empty_at=LONG_AGO)

        dtypes = self._dtypes()
        self.initial_sums = self._sums.array(dtypes.sums)
        self.word = np.int32 if self.narrow else np.int64  # of outputs, parameters and variables
        self.wiring = self._wiring(dtypes)
        if not self.plain:
            self.layout.finish(self.word)
        del self._bundler, self._sums
        self.most_bundles = int(np.diff(self.wiring.first_bundle).max())  # of one PE
        self.most_chains = sum(group.size if group.clock in TIMED else 1 for group in self.groups) + plan.max_delay
        has_spikes = self.narrow or self.layout.stdp or self.layout.sources
        self.bulk = no_bulk(len(self.groups), dtypes.sums if has_spikes else bulk_type(plan, dtypes.sums))
        self._expect_traffic()

    def note_traffic(self, events: int, ticks: int) -> None:
        """Count the events of a stretch of ticks, and lay out `Bulk` once the network has proven busy."""
        if self._events_until_bulk > 0 and events > _BUSY_SHARE * ticks * self._firings_per_tick:
            self._events_until_bulk -= events
            if self._events_until_bulk <= 0:
                self.bulk = lay_out_bulk(self.wiring, self.delay_ring, self.bulk.weights.dtype)

    def _expect_traffic(self) -> None:
        """Count the PEs that could be delivered in bulk, and how often they fire."""
        sizes = []
        rates = []
        for group in self.groups:
            if group.clock != INPUT and may_be_busy(group):
                sizes.append(group.size)
                rates.append(1 / group.period)
        for planned in self.plan.groups.values():
            if isinstance(planned, InputPlan):
                sizes.append(planned.size)
                rates.append(len(planned.times) / max(planned.last, 1))
        self._firings_per_tick = float(np.dot(sizes, rates))
        self._events_until_bulk = _EVENTS_BEFORE_BULK * sum(sizes)

    def _can_be_narrow(self, firing: list[ClockGroup]) -> bool:
        """True if all the PEs that are not plain can fire in 32 bits, and all the outputs and sums fit those."""
        groups = [group for group in firing if group.clock != SOURCE]
        if not groups or self.plan.learners or not all(group.in_line for group in groups):
            return False
        for group in groups:
            if not all(map(is_narrow, self.plan.populations[group.populations.start : group.populations.stop])):
                return False
        peaks = [group.output.peak for group in self.plan.groups.values()]
        peaks += [population.net.peak for population in self.plan.populations]
        return max(*peaks, self._bundler.largest_weight()) <= np.iinfo(np.int32).max

    def _dtypes(self) -> _Dtypes:
        candidates = _GENERAL_DTYPES
        if self.plain:
            candidates = _PLAIN_DTYPES + _GENERAL_DTYPES
        elif self.narrow:
            candidates = _NARROW_DTYPES
        elif self.layout.stdp or self.layout.sources:
            candidates = []
        # Only a PE that learns reads its teach port, and then the sums are wide. Elsewhere that sum may wrap.
        largest_sum = max(population.net.peak for population in self.plan.populations)
        needs = largest_sum, self._bundler.largest_weight(), self._bundler.largest_target
        for dtypes in candidates:
            if all(need <= np.iinfo(dtype).max for need, dtype in zip(needs, dtypes, strict=True)):
                return dtypes
        return _WIDEST_DTYPES

    def _wiring(self, dtypes: _Dtypes) -> Wiring:
        plan = self.plan
        theta = np.zeros(plan.size, np.int64)
        hold_on_tie = np.zeros(plan.size, np.int8)
        for population in plan.populations:
            if population.constants.kind == THRESHOLD:
                theta[population.pes] = population.theta
                hold_on_tie[population.pes] = population.hold_on_tie
        first_bundle, bundles = self._bundler.finish(plan.size)
        return Wiring(
            groups=records(ClockGroup, self.groups),
            first_bundle=first_bundle,
            bundles=bundles,
            targets=self._bundler.targets.array(dtypes.targets),
            weights=self._bundler.weights.array(dtypes.weights),
            theta=theta,
            hold_on_tie=hold_on_tie,
            max_delays=plan.max_delays,
            timers=self._timers.array(),
            members=self._members.array(np.uint32),
            change_times=self._change_times.array(),
            change_starts=np.append(self._change_starts.array(), self._change_indices.size),
            change_indices=self._change_indices.array(np.int32),
            change_values=self._change_values.array(),
        )

    def _groups(self) -> Iterator[ClockGroup]:
        incoming = defaultdict(list)
        for link in self.plan.links:
            if link in self._spread:
                self._bundler.spread(link, self.plan.size)
            else:
                incoming[link.target].append(link)
        for group in self.plan.groups.values():
            if isinstance(group, InputPlan):
                yield self._input(group)
            elif isinstance(group, PoissonPlan):
                yield self._source(group)
            elif isinstance(group, PopulationPlan):
                whole = self._population(group, incoming[group])
                yield from by_clock(whole, group.timing, self._timers, self._members)

    def _input(self, group: InputPlan) -> ClockGroup:
        first_change = self._change_indices.add(group.indices).start
        self._change_starts.add(first_change + group.starts[:-1])
        self._change_values.add(group.values)
        return ClockGroup(group.first, group.size, INPUT, changes=self._change_times.add(group.times))

    def _source(self, group: PoissonPlan) -> ClockGroup:
        typical_total = group.least + len(group.starts) / 2
        is_busy = typical_total >= BUSY_RATE * group.size
        return ClockGroup(group.first, group.size, SOURCE, source=self.layout.add_source(group), in_line=int(is_busy))

    def _population(self, group: PopulationPlan, links: list[Link]) -> ClockGroup:
        number = len(self.layout.populations)
        record = self.layout.add_population(group, links, self._sums, self._bundler)
        sweep = self._sweeps[group.name] if group.timing.kind in TIMED else 1
        period = min(round(sweep), NEVER)
        whole = ClockGroup(
            group.first, group.size, group.timing.kind, period=period, populations=Span(number, number + 1)
        )
        constants = group.constants
        learns = record.rules.start < record.rules.stop
        if constants.kind == THRESHOLD and not constants.narrowing.step and not learns:
            return whole._replace(plain=1, low=constants.low, high=constants.high)
        return whole


def _spread_links(plan: Plan, sweeps: dict[str, float]) -> set[Link]:
    """The connections whose many delays are better served by a `DelayRing` than by a bundle for each."""
    links = {link for link in plan.links if _can_spread(link) and _has_delays_to_spread(link, plan)}
    synapse_count = sum(link.weights.size for link in links)
    if _ring_depth(links) * plan.size > _RING_ENTRIES_PER_SYNAPSE * synapse_count:
        return set()
    firings = sum(group.size / sweeps[group.name] for group in plan.populations)
    return links if plan.size <= _DRAINED_PER_FIRING * firings else set()


def _can_spread(link: Link) -> bool:
    """True for fixed weights into a net input, which are all that the ring can hold."""
    adds = isinstance(link.target, PopulationPlan) and link.target.constants.kind != ARBITER
    return adds and link.learning is None and link.port == NET


def _has_delays_to_spread(link: Link, plan: Plan) -> bool:
    """True if it has many delays; or one, on sparse synchronous weights, which the ring lets go in bulk."""
    delay = link.connection.delay
    if np.ndim(delay):
        return True
    synchronous = isinstance(link.source, PopulationPlan) and link.source.timing.kind == SYNCHRONOUS
    longest = _RING_ENTRIES_PER_SYNAPSE * link.weights.size // plan.size
    return synchronous and link.weights.ndim == 1 and 1 < delay <= longest


def _ring_depth(links: set[Link]) -> int:
    return max((int(np.max(link.connection.delay)) for link in links), default=0)
