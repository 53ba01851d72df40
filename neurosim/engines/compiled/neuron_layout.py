"""Laying out the populations, their rules and the Poisson sources for the kernels."""

import math
from typing import Any

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.compiled.bundles import Bundler
from neurosim.engines.compiled.layout import (
    ABSENT,
    NET_ROW,
    PORT_ROWS,
    WATCHED,
    ArrayPool,
    NeuronArrays,
    PlasticSynapses,
    PopulationRecord,
    RuleRecord,
    SourceRecord,
    Span,
    SpikeArrays,
    StdpRecord,
    records,
)
from neurosim.engines.compiled.sources import DEALT_AT_ONCE
from neurosim.engines.state import State
from neurosim.jit.lanes import LANES, aligned_zeros, padded, with_room
from neurosim.lowering.constants import Leak
from neurosim.lowering.firing import ARBITER
from neurosim.lowering.learning import SCRATCH_ROWS
from neurosim.lowering.plan import Learning, Link, Plan, PoissonPlan, PopulationPlan
from neurosim.lowering.rules import PROGRAM_COLUMNS
from neurosim.network.connections import NET, TEACH

_LONGEST_STRIDE = 256  # PEs that fire at a time, so that their scratch stays in the cache
_STRIDE_SYNAPSES = 1024  # PEs that learn go in strides of about so many synapses


class NeuronLayout:
    """Collects what `NeuronArrays`, `PlasticSynapses` and `SpikeArrays` hold, and makes those for any state."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.populations: list[PopulationRecord] = []
        self.rules: list[RuleRecord] = []
        self.stdp: list[StdpRecord] = []
        self.sources: list[SourceRecord] = []
        self._leaks: list[Leak] = []
        self._tables = ArrayPool()
        self._table_spans: dict[int, Span] = {}
        self._schedules = ArrayPool(3)
        self._programs = ArrayPool(PROGRAM_COLUMNS)
        self._decays = ArrayPool(2)
        self._fans = ArrayPool()
        self._fan_outs = ArrayPool()
        self._synapses = ArrayPool()
        self._targets = ArrayPool()
        self._starts = ArrayPool()
        self._shares = ArrayPool()
        self._taps = with_room(np.zeros(sum(len(link.synapses.weights) for link in plan.learners), np.uint32))
        self._most_steps = 0

    def add_source(self, source: PoissonPlan) -> int:
        """Add a Poisson source, and give its number."""
        starts = self._starts.add(source.starts)
        self.sources.append(SourceRecord(source.least, starts, self._shares.add(source.shares), source.output.peak))
        return len(self.sources) - 1

    def add_population(
        self, population: PopulationPlan, links: list[Link], sums: ArrayPool, bundler: Bundler
    ) -> PopulationRecord:
        """Add a population with the connections into it, but for those that the delay ring serves."""
        ports = sums.add_zeros(len(population.ports) * population.size).start
        bases = {port: ports + row * population.size for row, port in enumerate(population.ports)}
        bases[NET] = population.first
        fans = [len(link.synapses.weights) / population.size for link in links if link.learning and not link.is_stdp]
        stride = min(math.ceil(_STRIDE_SYNAPSES / max([1, *fans])), _LONGEST_STRIDE)
        first_rule = len(self.rules)
        first_stdp = len(self.stdp)
        scores = Span()
        for link in links:
            if population.constants.kind == ARBITER:
                scores = sums.add_zeros(link.source.size)
                synapses = link.synapses
                bundler.latches(
                    link, synapses.sources, synapses.delays, scores.start + synapses.sources, synapses.weights
                )
            elif link.learning is None or link.program is None:
                bundler.fixed(link, bases[link.port])
            elif link.is_stdp:
                self._add_stdp(link, link.learning, link.program, bases[link.port], _latch(link, sums, bundler))
            else:
                row = NET_ROW if link.port == NET else PORT_ROWS + list(population.ports).index(link.port)
                _, taps = _latch(link, sums, bundler)
                self._add_rule(link, link.learning, link.program, row, taps, stride, sums)
        first_leak = len(self._leaks)
        self._leaks += [variable.leak for variable in population.variables.values()]
        record = PopulationRecord(
            population.first,
            population.size,
            population.constants,
            stride=stride,
            parameter_count=len(population.parameters),
            varies=int(any(values.strides[0] for values in population.parameters)),
            leaks=Span(first_leak, len(self._leaks)),
            table=self._table(population.table),
            schedule=self._schedules.add(population.schedule),
            rules=Span(first_rule, len(self.rules)),
            stdp=Span(first_stdp, len(self.stdp)),
            ports=ports,
            port_count=len(population.ports),
            teach_sums=bases.get(TEACH, ABSENT),
            scores=scores,
        )
        self.populations.append(record)
        return record

    def _table(self, table: Array) -> Span:
        """Populations that share a table in the plan share it here."""
        if id(table) not in self._table_spans:
            self._table_spans[id(table)] = self._tables.add(table)
        return self._table_spans[id(table)]

    def _add_rule(
        self, link: Link, learning: Learning, program: Array, row: int, taps: Array, stride: int, sums: ArrayPool
    ) -> None:
        self._taps[link.learned] = taps
        fans = _fans(link)
        stride_ends = fans.take(np.arange(len(fans)) + stride, mode="clip")
        steps = int((stride_ends - fans).max()) + LANES
        self._most_steps = max(self._most_steps, steps)
        is_full = len(taps) == link.source.size * link.target.size and np.ndim(link.connection.delay) == 0
        gathers = not is_full or learning.lagged
        inputs = sums.add_zeros(steps).start if gathers else taps[0]
        program_span = self._programs.add(program)
        first_fan = self._fans.add(fans).start
        self.rules.append(RuleRecord(learning, link.scale, row, program_span, first_fan, int(gathers), inputs))

    def _add_stdp(self, link: Link, learning: Learning, decays: Array, base: int, latched: tuple[Span, Array]) -> None:
        latches, taps = latched
        by_latch = np.argsort(taps, kind="stable")
        first_entry = self._synapses.add(link.first + by_latch).start
        self._targets.add(link.synapses.targets[by_latch])
        fan_outs = first_entry + np.searchsorted(taps[by_latch], np.arange(latches.start, latches.stop + 1))
        self.stdp.append(
            StdpRecord(
                learning,
                link.scale,
                sums=base,
                decays=self._decays.add(decays),
                fans=self._fans.add(_fans(link)).start,
                latches=latches,
                fan_outs=self._fan_outs.add(fan_outs).start,
            )
        )

    def finish(self, dtype: Any) -> None:
        """Join the arrays that no run changes. `dtype` is that of the PEs' parameters and variables."""
        self._dtype = dtype
        populations = self.plan.populations
        parameters = _matrix(max(len(population.parameters) for population in populations), self.plan.size, dtype)
        for population in populations:
            parameters[: len(population.parameters), population.pes] = population.parameters
        fans = self._fans.array()
        self._for_neurons = {
            "populations": records(PopulationRecord, self.populations),
            "leaks": records(Leak, self._leaks),
            "tables": self._tables.array(),
            "schedules": self._schedules.array(),
            "parameters": parameters,
        }
        self._for_plastic = {
            "rules": records(RuleRecord, self.rules),
            "programs": self._programs.array(),
            "fans": fans,
            "taps": self._taps,
        }
        self._for_spikes = {
            "sources": records(SourceRecord, self.sources),
            "starts": self._starts.array(),
            "shares": self._shares.array(),
            "stdp": records(StdpRecord, self.stdp),
            "decays": self._decays.array(),
            "fans": fans,
            "fan_outs": self._fan_outs.array(),
            "synapses": self._synapses.array(),
            "targets": self._targets.array(),
        }

    def neuron_arrays(self, variables: Array, loss_counts: Array) -> NeuronArrays:
        """The arrays for one run, with a copy of a state's `variables` and `loss_counts`."""
        dtype = self._dtype
        row_count = max(len(variables), 1)
        own_variables = _matrix(row_count, self.plan.size, dtype)
        own_variables[: len(variables), : self.plan.size] = variables
        lane_counts = np.zeros((len(loss_counts), LANES), np.int64)
        lane_counts[:, 0] = loss_counts
        port_count = max(population.port_count for population in self.populations)
        return NeuronArrays(
            **self._for_neurons,
            variables=own_variables,
            loss_counts=lane_counts,
            inputs=_matrix(PORT_ROWS + port_count, _LONGEST_STRIDE, dtype),
            previous_variables=_matrix(row_count, _LONGEST_STRIDE, dtype),
            gathered_parameters=_matrix(len(self._for_neurons["parameters"]), _LONGEST_STRIDE, dtype),
            gathered_variables=_matrix(row_count, _LONGEST_STRIDE, dtype),
        )

    def plastic_synapses(self, weights: Array, traces: Array) -> PlasticSynapses | None:
        """The arrays for one run, which will change `weights` and `traces`. None if there is no polynomial rule."""
        if not self.rules:
            return None
        scratch = np.zeros((2 + SCRATCH_ROWS, self._most_steps), np.int64)
        return PlasticSynapses(
            **self._for_plastic, weights=weights, traces=traces, steps=scratch[0], draws=scratch[1], scratch=scratch[2:]
        )

    def spike_arrays(self, state: State, weights: Array, traces: Array) -> SpikeArrays | None:
        """The arrays for one run, which will change `weights` and `traces`. None if there is no STDP and no source."""
        if not (self.stdp or self.sources):
            return None
        active = np.zeros(self.plan.size, np.int64)
        active_counts = np.zeros(len(self.sources), np.int64)
        for number, source in enumerate(self.plan.sources):
            indices = np.flatnonzero(state.outputs[source.pes])
            active[source.first : source.first + len(indices)] = indices
            active_counts[number] = len(indices)
        counts = np.zeros(self.plan.size, np.int32)
        dealt = np.zeros(DEALT_AT_ONCE, np.uint32)
        return SpikeArrays(
            **self._for_spikes,
            weights=weights,
            traces=traces,
            active=active,
            active_counts=active_counts,
            counts=counts,
            dealt=dealt,
        )


def _matrix(row_count: int, columns: int, dtype: Any) -> Array:
    """Zeros, with each row padded so that it starts on a cache line."""
    width = padded(columns)
    return aligned_zeros(row_count * width, dtype).reshape(row_count, width)


def _fans(link: Link) -> Array:
    """Where each target's synapses start, among all that learn."""
    return np.asarray(link.first + np.searchsorted(link.synapses.targets, np.arange(link.target.size + 1)))


def _latch(link: Link, sums: ArrayPool, bundler: Bundler) -> tuple[Span, Array]:
    """Latch each source once for each of its delays. Gives the latches in `sums`, and the one of each synapse."""
    sources = link.synapses.sources
    delay = link.connection.delay
    if np.ndim(delay):
        keys, which = np.unique(sources.astype(np.int64) << 16 | link.synapses.delays, return_inverse=True)
    else:
        keys = np.arange(link.source.size) << 16 | delay
        which = sources
    latches = sums.add_zeros(len(keys))
    places = np.arange(latches.start, latches.stop)
    bundler.latches(link, keys >> 16, keys & 0xFFFF, places, weights=WATCHED if link.is_stdp else ABSENT)
    return latches, places[which]
