"""The shape of a whole fabric, which the circuit, its checks and its host all go by."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from neurosim.errors import at
from neurosim.fixed.store import Store, is_stochastic
from neurosim.limits import Limit
from neurosim.lowering.clocks import JITTER, PERIODIC, POISSON, RANDOM, SHUFFLED
from neurosim.lowering.firing import ARBITER, SPIKING, STOCHASTIC, THRESHOLD
from neurosim.lowering.plan import GroupPlan, Link, Plan, PopulationPlan
from neurosim.network.connections import NET, TEACH
from neurosim.network.populations import Spikes
from neurosim_hdl.fabric.groups import WIDEST_SUM, FabricGroup, FabricPopulation, sum_name
from neurosim_hdl.fabric.rows import Rows
from neurosim_hdl.fabric.slots import Slots
from neurosim_hdl.frames import Field, Frame, ceil_div, power_of_two
from neurosim_hdl.inputs import input_extremes
from neurosim_hdl.networks.layout import (
    TICK_BITS,
    Extremes,
    NetworkLayout,
    count_name,
    group_labels,
    has_two_levels,
    input_plans,
    slug,
)
from neurosim_hdl.operators import needs_multiplier
from neurosim_hdl.stores import MemoryImage

REPEAT_BITS = 15  # of the further ticks that a request asks for
COUNT_BITS = REPEAT_BITS + 1
SHARED = "shared"  # the probe of what all the PEs share

SYNAPSES = Limit(2**22, "stored synapses in a fabric", "export a smaller network")
TABLE_ENTRIES = Limit(2**16 + 1, "entries in a table of a fabric", "use a narrower argument or a shorter schedule")
DELAYED = Limit(2**22, "delayed values in a connection of a fabric", "use shorter delays or a coarser tick")

_ONE_WORD_BITS = 64  # a request or response of more is cut into words of about half as many
_LANES_PER_COSTLY_DATAPATH = 4


class Layout(NetworkLayout):
    """`lanes` is a power of two. Raises `LimitError` for a part that is too large."""

    inputs: Sequence[FabricGroup]
    layers: Sequence[FabricPopulation]
    groups: Sequence[FabricGroup]

    def __init__(self, plan: Plan, lanes: int, counts: bool = False, cues: Mapping[str, str] = {}) -> None:
        """`cues` names, for some populations, the input that gives their outputs at tick 0."""
        labels = group_labels(plan)
        inputs = _inputs(plan, labels, one_word=bool(cues))
        rounds = ceil_div(max(group.size for group in plan.populations), lanes)
        layers = [_layer(plan, group, labels[group.name], rounds) for group in plan.populations]
        super().__init__(plan, inputs, layers, counts)
        self.cues = {name: group for name, cue in cues.items() for group in inputs if group.plan.name == cue}
        self.wirings = [self._wiring(number, link) for number, link in enumerate(plan.links)]
        self.rows = [wiring for wiring in self.wirings if isinstance(wiring, Rows)]
        self.learners = [wiring for wiring in self.wirings if isinstance(wiring, Slots) and wiring.link.learning]
        self.uses_generator = any(layer.uses_generator for layer in self.layers)
        self._check_sizes()

    def into(self, layer: FabricPopulation, port: str) -> list[Rows | Slots]:
        return [wiring for wiring in self.wirings if wiring.target is layer and wiring.link.port == port]

    @property
    def values_in_a_tick(self) -> int:
        return super().values_in_a_tick + sum(wiring.words * wiring.target.width for wiring in self.learners)

    # Streams

    @cached_property
    def request(self) -> Frame:
        fields = [Field.holding(group.label, group.width, group.extremes) for group in self.inputs]
        beats = max((group.words for group in self.inputs), default=1)
        return Frame.of(*fields, Field("restart"), Field("repeats", 1, REPEAT_BITS), beats=beats)

    @cached_property
    def response(self) -> Frame:
        columns = [(layer, layer.label, layer.extremes) for layer in self.layers]
        columns += [
            (layer, count_name(layer), (0, 2**COUNT_BITS - 1)) for layer in self.layers if layer in self.counted
        ]
        beats = _beats(sum(Field.holding(name, layer.size, extremes).width for layer, name, extremes in columns))
        fields = [
            Field.holding(name, _per_beat(layer.size, beats, layer.width), extremes)
            for layer, name, extremes in columns
        ]
        beats = max(ceil_div(layer.size, field.count) for (layer, _, _), field in zip(columns, fields, strict=True))
        return Frame.of(*fields, Field("tick", 1, TICK_BITS), beats=beats)

    @cached_property
    def probes(self) -> dict[str, Frame]:
        probes = {layer.label: Frame.of(*self.insides(layer).values(), beats=layer.words) for layer in self.layers}
        probes |= {wiring.label: wiring.probe for wiring in self.learners}
        words_read = [Field(rows.label, 1, 32) for rows in self.rows]
        return probes | {SHARED: Frame.of(Field("cycles", 1, 32), Field("draw", 2, 32), *words_read)}

    def insides(self, layer: FabricPopulation) -> dict[str, Field]:
        """What a population's probe shows of each PE. An arbiter's sum is its best score."""
        extremes = {"struck": (0, 1), "output": layer.extremes}
        extremes |= {sum_name(port): self.sum_extremes(layer, port) for port in layer.ports}
        extremes |= {variable.name: variable.extremes for variable in layer.variables.values()}
        return {name: Field.holding(name, layer.width, values) for name, values in extremes.items()}

    # Sums and what the host can load

    def sum_extremes(self, layer: FabricPopulation, port: str) -> Extremes:
        """Of a port's sum, with any weights and biases that can be loaded."""
        low, high = self._weighted_extremes(layer, port)
        if port == NET and not layer.is_arbiter:
            bias = self.bias_field(layer)
            return low + bias.low, high + bias.high
        return low, high

    def synapse_stores(self, plan: Plan) -> list[MemoryImage]:
        """The weights and delays of `plan`, which has the shape and the units of this layout's own."""
        stores = []
        for wiring, link in zip(self.wirings, plan.links, strict=True):
            with at(f"connection {link.connection.name!r}"):
                stores += wiring.stores(link)
        return stores

    def table_stores(self) -> list[MemoryImage]:
        """The tables that only one datapath reads, and that could so be in a single-port RAM."""
        stores = []
        for layer in self.layers:
            table = layer.plan.table
            if layer.width == 1 and len(table) and np.ptp(table) and not layer.plan.constants.transfer.between:
                field = Field.holding(f"{layer.label}_table", 1, table)
                stores.append(MemoryImage(field, table, "The neuron's activation, or its chance of going high."))
        return stores

    def population_stores(self, plan: Plan) -> list[MemoryImage]:
        """The biases and thresholds of such a plan."""
        stores = []
        for layer, population in zip(self.layers, plan.populations, strict=True):
            with at(f"population {population.name!r}"):
                stores += self._population_stores(layer, population)
        return stores

    def _population_stores(self, layer: FabricPopulation, population: PopulationPlan) -> list[MemoryImage]:
        if layer.is_arbiter:
            return []
        note = "The bias of each PE, in units of its sum."
        stores = [MemoryImage(self.bias_field(layer), layer.in_words(population.bias), note)]
        if population.constants.kind == THRESHOLD:
            reach = min(max(*map(abs, self.sum_extremes(layer, NET)), layer.plan.net.peak) + 1, 2 * WIDEST_SUM - 1)
            field = Field.holding(f"{layer.label}_thetas", layer.width, [-reach, reach])
            stores.append(MemoryImage(field, layer.in_words(population.theta), "The threshold of each PE."))
        return stores

    def bias_field(self, layer: FabricPopulation) -> Field:
        """A bias may be as large as the rest of the sum, or as a current."""
        extremes = [*self._weighted_extremes(layer, NET), layer.plan.bias.min(), layer.plan.bias.max()]
        if layer.plan.constants.first_current < layer.plan.constants.variable_count:
            extremes.append(layer.plan.net.peak // 2)
        reach = max(max(int(value), ~int(value)) for value in extremes)
        return Field.holding(f"{layer.label}_biases", layer.width, [~reach, reach])

    def _weighted_extremes(self, layer: FabricPopulation, port: str) -> Extremes:
        low = 0
        high = 0
        for wiring in self.into(layer, port):
            least, greatest = wiring.sum_extremes
            low += least * wiring.scale
            high += greatest * wiring.scale
        return max(low, -WIDEST_SUM), min(high, WIDEST_SUM - 1)

    def _wiring(self, number: int, link: Link) -> Rows | Slots:
        label = f"c{number}{slug(link.connection.name)}"
        source = next(group for group in self.groups if group.plan is link.source)
        target = next(layer for layer in self.layers if layer.plan is link.target)
        if link.learning is not None or target.is_arbiter:
            return Slots(link, label, source, target)
        return Rows(link, label, source, target, source_spikes=_sends_spikes(self.plan, link))

    def _check_sizes(self) -> None:
        for layer in self.layers:
            with at(f"population {layer.plan.name!r}"):
                TABLE_ENTRIES.check(max(len(layer.plan.table), len(layer.plan.schedule)))
        for wiring in self.wirings:
            with at(f"connection {wiring.link.connection.name!r}"):
                DELAYED.check((wiring.target if isinstance(wiring, Rows) else wiring.source).size * wiring.depth)


def _beats(bits: int) -> int:
    return 1 if bits <= _ONE_WORD_BITS else ceil_div(2 * bits, _ONE_WORD_BITS)


def _per_beat(size: int, beats: int, at_least: int = 1) -> int:
    """How many of a group's PEs go in each of about `beats` words: all of them, or a power of two."""
    return min(power_of_two(max(ceil_div(size, beats), at_least)), size)


def _inputs(plan: Plan, labels: dict[str, str], one_word: bool) -> list[FabricGroup]:
    inputs = input_plans(plan)
    extremes = {group.name: input_extremes(plan, group.name) for group in inputs}
    bits = sum(Field.holding("", group.size, extremes[group.name]).width for group in inputs)
    beats = 1 if one_word else _beats(bits)
    return [
        FabricGroup(group, labels[group.name], extremes[group.name], _per_beat(group.size, beats)) for group in inputs
    ]


def _layer(plan: Plan, group: PopulationPlan, label: str, rounds: int) -> FabricPopulation:
    """A population has the fewest lanes that keep up with the `rounds` of the largest."""
    incoming = [link for link in plan.links if link.target is group]
    lanes = min(power_of_two(ceil_div(group.size, rounds)), group.size)
    draws = _draws_for_each_pe(group, incoming)
    width = lanes
    if draws:  # the generator makes one draw a cycle
        width = 1
    elif _is_costly(group):
        width = max(power_of_two(lanes) // _LANES_PER_COSTLY_DATAPATH, 1)
    uses_generator = draws or group.timing.kind in (SHUFFLED, RANDOM)
    return FabricPopulation(group, label, _output_extremes(group, incoming), width, lanes, uses_generator)


def _output_extremes(group: PopulationPlan, incoming: Sequence[Link]) -> Extremes:
    if has_two_levels(group):
        return group.constants.low, group.constants.high
    if group.constants.kind == ARBITER:
        heard: GroupPlan = incoming[0].source
        return min(int(group.initial.min()), 0), max(int(group.initial.max()), heard.size - 1)
    format = group.output.format
    return (-group.output.peak, group.output.peak) if format is None else (format.low, format.high)


def _sends_spikes(plan: Plan, link: Link) -> bool:
    """Whether the source's outputs are spikes. An input is taken to spike if it feeds a current or a state."""
    source = link.source
    if isinstance(source, PopulationPlan):
        return source.constants.kind == SPIKING and source.constants.low == 0
    return isinstance(plan.network.groups[source.name], Spikes) or link.port not in (NET, TEACH)


def _roundings(group: PopulationPlan) -> list[Store]:
    leaks = [variable.leak.store for variable in group.variables.values()]
    return [group.constants.narrowing.store, group.constants.transfer.store, *leaks]


def _draws_for_each_pe(group: PopulationPlan, incoming: Sequence[Link]) -> bool:
    timing = group.timing
    has_jitter = timing.kind == PERIODIC and timing.timers[:, JITTER].any()
    roundings = [*_roundings(group), *(link.learning.store for link in incoming if link.learning is not None)]
    rounds_at_random = any(is_stochastic(how.rounder) for how in roundings)
    return bool(group.constants.kind == STOCHASTIC or timing.kind == POISSON or has_jitter or rounds_at_random)


def _is_costly(group: PopulationPlan) -> bool:
    """Whether its neuron needs a table, a multiplier or a divider."""
    if len(group.table) or any(how.divisor > 1 for how in _roundings(group)):
        return True
    factors = [group.constants.narrowing.step, group.constants.transfer.gain]
    for variable in group.variables.values():
        if any(np.ptp(gains) for gains in variable.gains):
            return True
        factors += [variable.leak.port_gain, *(int(np.max(gains)) for gains in variable.gains)]
    return any(map(needs_multiplier, factors))
