"""The encoding of each group's outputs, and the changes that an input goes through."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from neurosim import limits
from neurosim.arrays import Array, magnitude
from neurosim.errors import InputError
from neurosim.fixed.exact import in_units
from neurosim.fixed.tables import Table
from neurosim.lowering.clocks import NEVER
from neurosim.lowering.formats.chosen import WIDEST_SIGNAL, OpenFormats
from neurosim.lowering.plan import InputPlan, PoissonPlan, Word
from neurosim.lowering.poisson import count_table, kept_shares, largest_count
from neurosim.lowering.ranges import pieces_of, python_format
from neurosim.lowering.store import require_fit
from neurosim.lowering.weights import FINEST, Measured
from neurosim.network.clocks import in_ticks
from neurosim.network.network import Network
from neurosim.network.neurons import Stochastic, WinnerTakeAll
from neurosim.network.populations import Group, Input, PoissonSource, Population, Spikes


class Place(NamedTuple):
    """The fields of a `GroupPlan` that do not depend on its kind."""

    name: str
    first: int
    size: int
    output: Word


class _Changes(NamedTuple):
    """An input's outputs at tick 0, and then each change, in order of tick and PE."""

    initial: Array
    ticks: Array
    indices: Array
    values: Array


def places(network: Network, outputs: Mapping[str, Word]) -> Iterator[Place]:
    """PEs are numbered through the whole network, in the order of its groups."""
    first = 0
    for name, group in network.groups.items():
        yield Place(name, first, group.size, outputs[name])
        first += group.size


def max_delays(network: Network) -> dict[str, int]:
    """The longest delay from each group; 0 if nothing hears it."""
    longest = dict.fromkeys(network.groups, 0)
    for connection in network.connections:
        longest[connection.source] = max(longest[connection.source], magnitude(np.asarray(connection.delay)))
    return longest


def last_tick(group: Group, sweep: float) -> int:
    """The tick of a group's last row, spike or temperature. `sweep` is the network's."""
    if isinstance(group, Input):
        return (len(group.values) - 1) * in_ticks(group.hold, sweep)
    if isinstance(group, Spikes):
        return max(int(times.max(initial=-1)) + 1 for times in group.times)
    if isinstance(group, PoissonSource):
        return NEVER
    if isinstance(group.neuron, Stochastic):
        return (np.size(group.neuron.temperature) - 1) * in_ticks(group.neuron.hold, group.clock.sweep(group.size))
    return 0


def steady_from(network: Network) -> int:
    """The tick at which all inputs and schedules have reached their last rows."""
    sweep = network.sweep
    return max(last_tick(group, sweep) for group in network.groups.values())


def known_values(group: Group) -> Measured | None:
    """Every value that the group's outputs can take, if they are known beforehand."""
    if isinstance(group, Input):
        return Measured.of(group.values)
    if isinstance(group, Spikes):
        return Measured.of([0, 1])
    if isinstance(group, PoissonSource):
        return Measured.of([0, 1, largest_count(group.rate)])
    if group.is_python or not hasattr(group.neuron, "levels"):
        return None
    return Measured.of(group.neuron.levels)


def output_word(network: Network, group: Group, known: Measured | None, open_formats: OpenFormats) -> Word:
    """The encoding of a group's outputs. `known` holds their values, if those are known beforehand."""
    bits = open_formats.chosen.signal_bits
    signal = f"{group.name}.output"
    if isinstance(group, Input) and group.format is not None:
        return Word.of(group.format)
    if known is not None:
        unit = known.exact_unit(FINEST if bits == WIDEST_SIGNAL else bits)
        if unit is None:
            return Word.of(open_formats.format(signal, bits))
        word = Word(unit, max(round(Fraction(known.peak) / unit), 1))
        require_fit(word.peak, "the output")
        return word
    if not isinstance(group, Population) or group.is_python:
        return Word.of(python_format(group))  # type: ignore[arg-type]
    neuron = group.neuron
    if isinstance(neuron, WinnerTakeAll):
        sources = [network[connection.source] for connection in network.connections if connection.target == group.name]
        return Word(Fraction(1), max((source.size for source in sources), default=1))
    if isinstance(neuron.activation, Table):
        return Word.of(neuron.activation.result)
    if neuron.format is not None:
        return Word.of(neuron.format)
    if pieces_of(neuron.activation) is None:
        return Word.of(open_formats.table(group).table.result)
    return Word.of(open_formats.format(signal, bits))


def encode(values: Array, word: Word, what: str) -> Array:
    """Given values as they are stored."""
    if word.is_float:
        return values.astype(float)
    if word.format is None:
        return in_units(values, word.unit).astype(np.int64)
    word.format.require(values, what)
    return np.asarray(word.format.raw(values))


def encode_driven(values: Array, word: Word) -> Array:
    """`encode` for values that arrive in mid-run. With no format, they must fit the encoding of the input's table."""
    if word.format is None and not word.is_float:
        fits = magnitude(values) <= word.peak * word.unit * (1 + 1e-12)
        if not (fits and np.allclose(word.real(encode(values, word, "values")), values, rtol=1e-12, atol=0)):
            raise InputError("these values need more bits than the input's table; give the input a format")
    return encode(values, word, "values")


def lower_source(group: PoissonSource, place: Place, max_delay: int) -> PoissonPlan:
    """The plan of a Poisson source, which is silent at tick 0."""
    least, starts = count_table(group.size * float(np.max(group.rate)))
    return PoissonPlan(*place, np.zeros(group.size, np.int64), max_delay, least, starts, kept_shares(group.rate))


def lower_input(group: Input | Spikes, place: Place, max_delay: int, sweep: float) -> InputPlan:
    last = last_tick(group, sweep)
    limits.TICKS.check(last - isinstance(group, Spikes))  # the last spike may end just past the limit
    if isinstance(group, Input):
        changes = _table_changes(encode(group.values, place.output, "values"), in_ticks(group.hold, sweep))
    else:
        changes = _spike_edges(group)
    firsts = np.flatnonzero(np.diff(changes.ticks, prepend=-1))
    starts = np.append(firsts, len(changes.ticks))
    times = changes.ticks[firsts]
    return InputPlan(*place, changes.initial, max_delay, times, starts, changes.indices, changes.values, last)


def _table_changes(table: Array, hold: int) -> _Changes:
    changed = table[1:] != table[:-1]
    ticks = np.repeat(np.arange(1, len(table)) * hold, np.count_nonzero(changed, axis=1))
    indices = np.broadcast_to(np.arange(table.shape[1], dtype=np.int32), changed.shape)[changed]
    return _Changes(table[0].copy(), ticks, indices, table[1:][changed])


def _spike_edges(group: Spikes) -> _Changes:
    """The rises and falls of the spikes. Those on successive ticks make one pulse."""
    ticks = np.concatenate(group.times)
    pes = np.repeat(np.arange(group.size), [len(times) for times in group.times])
    initial = np.bincount(pes[ticks == 0], minlength=group.size)
    continues = (np.diff(ticks, prepend=-2) == 1) & (np.diff(pes, prepend=-1) == 0)
    rises = ~continues & (ticks > 0)
    falls = ~np.roll(continues, -1)
    edge_ticks = np.concatenate([ticks[rises], ticks[falls] + 1])
    edge_pes = np.concatenate([pes[rises], pes[falls]])
    values = np.repeat([1, 0], [rises.sum(), falls.sum()])
    order = np.lexsort((edge_pes, edge_ticks))
    return _Changes(initial, edge_ticks[order], edge_pes[order], values[order])
