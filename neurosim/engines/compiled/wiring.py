"""From a plan to the kernels' arrays. It is done once, however many times the plan is started."""

from collections import defaultdict

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.compiled.bundles import Bundler
from neurosim.engines.compiled.layout import ABSENT, INPUT, Extras, Group, Pool, Rule, Span, Wiring, records
from neurosim.engines.state import State
from neurosim.lowering import firing
from neurosim.lowering.plan import InputPlan, Link, Plan, PopulationPlan
from neurosim.network.connections import TEACH
from neurosim.network.polynomial import HIGHEST_DEGREE

# The types of sums, weights and targets. Narrow ones are faster; each set in use costs one compilation.
_TYPES = ((np.int16, np.int8, np.uint16), (np.int32, np.int16, np.uint32), (np.int64, np.int64, np.uint32))


class Wired:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._bundler = Bundler()
        self._sums, self._timers, self._schedules = Pool(), Pool(3), Pool(3)
        self._tables, self._programs, self._fans = Pool(), Pool(2 + HIGHEST_DEGREE), Pool()
        self._taps: dict[Link, Array] = {}
        self._times, self._starts, self._pes, self._values = Pool(), Pool(), Pool(), Pool()
        self._rules: list[Rule] = []

        bias, theta, grip = (
            np.zeros(plan.size, np.int64),
            np.zeros(plan.size, np.int64),
            np.zeros(plan.size, np.int8),
        )
        for group in plan.populations:
            bias[group.pes], theta[group.pes], grip[group.pes] = group.bias, group.theta, group.grip
        self._sums.add(bias)
        incoming = defaultdict(list)
        for link in plan.links:
            incoming[link.target.name].append(link)
        self.groups = [
            self._input(group) if isinstance(group, InputPlan) else self._population(group, incoming[group.name])
            for group in plan.groups.values()
            if isinstance(group, InputPlan | PopulationPlan)
        ]
        self.plain = all(group.plain or group.clock == INPUT for group in self.groups)

        sums, weights, targets = self._types()
        self._starts.add(np.array([self._pes.size]))
        self.biases = self._sums.array(sums)
        self.wiring = Wiring(
            records(Group, self.groups),
            *self._bundler.finish(plan.size),
            self._bundler.targets.array(targets),
            self._bundler.weights.array(weights),
            theta,
            grip,
            *(pool.array() for pool in (self._timers, self._times, self._starts, self._pes, self._values)),
        )
        taps = np.concatenate([np.zeros(0, np.uint32), *(self._taps[link] for link in plan.learners)])
        self._constants = (
            *(pool.array() for pool in (self._tables, self._schedules)),
            records(Rule, self._rules),
            *(pool.array() for pool in (self._programs, self._fans)),
            taps,
        )
        del self._bundler

    def extras(self, state: State | Extras) -> Extras | None:
        """With a copy of the memory in `state`."""
        if self.plain:
            return None
        memory = (array.copy() for array in (state.states, state.rests, state.weights, state.traces, state.tally))
        fan_in = max((link.source.size for link in self.plan.learners), default=0)
        return Extras(*self._constants, *memory, np.empty(fan_in, np.int64))

    def _types(self) -> tuple[type, type, type]:
        populations = self.plan.populations
        needs = (
            max(p.net.peak for p in populations),
            self._bundler.largest_weight(),
            max(p.size for p in populations),
        )
        for types in _TYPES if self.plain else ():  # no plain PE reads its teach port, so that sum may wrap
            if all(need <= np.iinfo(kind).max for need, kind in zip(needs, types, strict=True)):
                return types
        return _TYPES[-1]

    def _new_sums(self, count: int) -> Span:
        return self._sums.add(np.zeros(count, np.int64))

    def _input(self, group: InputPlan) -> Group:
        self._starts.add(group.starts[:-1] + self._pes.add(group.indices + group.first).start)
        self._values.add(group.values)
        return Group(group.first, group.size, INPUT, changes=self._times.add(group.times))

    def _population(self, group: PopulationPlan, links: list[Link]) -> Group:
        lessons = ABSENT if group.lesson is None else self._new_sums(group.size).start
        first_rule, scores = len(self._rules), Span()
        for link in links:
            if group.cell.kind == firing.ARBITER:
                scores, (sources, _, weights, delays) = self._new_sums(link.source.size), link.synapses
                self._bundler.latches(link, sources, delays, scores.start + sources, weights)
            elif link.learning is not None and link.program is not None:
                self._taps[link] = self._latch(link)
                fans = link.first + np.searchsorted(link.synapses.targets, np.arange(group.size + 1))
                program = self._programs.add(link.program)
                self._rules.append(Rule(link.learning, link.scale, program, self._fans.add(fans).start))
            else:
                self._bundler.fixed(link, lessons if link.connection.port == TEACH else group.first)
        rules = Span(first_rule, len(self._rules))
        plain = group.cell.kind == firing.THRESHOLD and group.cell.narrowing.step == 0 and rules.start == rules.stop
        return Group(
            group.first,
            group.size,
            group.timing.kind,
            timers=self._timers.add(group.timing.timers),
            plain=int(plain),
            cell=group.cell,
            table=self._tables.add(group.table),
            schedule=self._schedules.add(group.schedule),
            rules=rules,
            lessons=lessons,
            scores=scores,
        )

    def _latch(self, link: Link) -> Array:
        """Latch each source once for each of its delays, and give the latch of each synapse."""
        sources, delay = link.synapses.sources, link.connection.delay
        if np.ndim(delay):
            keys, taps = np.unique(sources.astype(np.int64) << 16 | link.synapses.delays, return_inverse=True)
        else:
            keys, taps = np.arange(link.source.size) << 16 | delay, sources
        places = np.arange(*self._new_sums(len(keys)))
        self._bundler.latches(link, keys >> 16, keys & 0xFFFF, places)
        return np.asarray(places.astype(np.uint32)[taps])
