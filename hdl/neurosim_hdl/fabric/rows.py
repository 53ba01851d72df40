"""A connection with fixed weights, as a row of words for each source. A word has a synapse for each lane."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from neurosim.arrays import Array
from neurosim.errors import InputError
from neurosim.lowering.plan import Link, PopulationPlan
from neurosim.network.connections import Synapses
from neurosim_hdl.fabric.groups import FabricConnection
from neurosim_hdl.frames import Field, power_of_two
from neurosim_hdl.networks.layout import Extremes, padded
from neurosim_hdl.stores import MemoryImage

_SMALL_MATRIX = 1024  # entries; an array of no more is kept whole, so that any other can be loaded in its place


def live_synapses(link: Link) -> Synapses:
    """Those whose weights are not zero."""
    synapses = link.synapses
    return Synapses(*(np.asarray(column[synapses.weights != 0], np.int64) for column in synapses))


@dataclass(frozen=True, eq=False)
class Rows(FabricConnection):
    """A dense row has a word for each round of the target. A sparse one has as many as its fullest lane needs."""

    source_spikes: bool  # whether the source's outputs are mostly zero, and count in each tick

    @cached_property
    def is_dense(self) -> bool:
        entries = self.source.size * self.target.size
        filled = np.count_nonzero(self.link.weights) / entries
        if sparse.issparse(self.link.connection.weights):
            return bool(filled >= 3 / 4)
        return bool(filled >= 1 / 4 or entries <= _SMALL_MATRIX)

    @cached_property
    def _delays(self) -> Array:
        delays = self.link.synapses.delays if self.is_dense else live_synapses(self.link).delays
        return np.unique(delays if len(delays) else self.link.connection.delay)

    @property
    def has_one_delay(self) -> bool:
        return len(self._delays) < 2

    @property
    def longest_delay(self) -> int:
        return int(self._delays.max(initial=1))

    @property
    def depth(self) -> int:
        """The ticks that its ring holds."""
        return power_of_two(self.longest_delay)

    @property
    def names_targets(self) -> bool:
        return not self.is_dense and self.target.rounds > 1

    @property
    def banks(self) -> int:
        """The addresses that its ring needs at once."""
        return self.target.lanes if self.names_targets or not self.has_one_delay else 1

    @cached_property
    def carries_spikes(self) -> bool:
        """Whether each output that is not zero is an event. If not, each change is.

        The outputs before tick 0 equal the initial ones, so with longer delays those must be known to be zero.
        """
        source = self.source.plan
        starts_silent = isinstance(source, PopulationPlan) and not source.initial.any()
        return self.source_spikes and (self.depth == 1 or starts_silent)

    @property
    def event_extremes(self) -> Extremes:
        low, high = self.source.extremes
        if self.carries_spikes:
            return min(low, 0), max(high, 0)
        swing = max(high, 0) - min(low, 0)  # the first change is from zero
        return -swing, swing

    @cached_property
    def words(self) -> int:
        return int(self.row_lengths(self.link).sum())

    def row_lengths(self, link: Link) -> Array:
        """The words in each source's row, and so the cycles that an event takes."""
        if self.is_dense:
            return np.full(self.source.size, self.target.rounds)
        synapses = live_synapses(link)
        lanes = self.target.lanes
        counts = np.bincount(synapses.sources * lanes + synapses.targets % lanes, minlength=self.source.size * lanes)
        return np.asarray(counts.reshape(-1, lanes).max(axis=1, initial=1))

    def stores(self, link: Link) -> list[MemoryImage]:
        synapses = live_synapses(link)
        lanes = self.target.lanes
        lengths = self.row_lengths(link)
        self._check_fit(synapses, int(lengths.sum()))
        starts = np.cumsum(lengths) - lengths
        columns = synapses.targets // lanes if self.is_dense else _places_in_lanes(synapses, lanes)

        def store(role: str, values: Array, extremes: Extremes, note: str) -> MemoryImage:
            words = np.zeros((self.words, lanes), np.int64)
            words[starts[synapses.sources] + columns, synapses.targets % lanes] = values
            return MemoryImage(Field.holding(f"{self.label}_{role}", lanes, extremes), words, note)

        stores = [store("weights", synapses.weights, self.weight_extremes, self._weights_note)]
        if self.names_targets:
            note = f"Beside each weight, r for the PE {lanes}*r + k, where k is the weight's place in its word."
            stores.append(store("targets", synapses.targets // lanes, (0, self.target.rounds - 1), note))
        if not self.has_one_delay:
            note = "Beside each weight, its delay less one."
            stores.append(store("delays", synapses.delays - 1, (0, self.depth - 1), note))
        return stores if self.is_dense else [*stores, *self._pointers(starts, lengths)]

    def _pointers(self, starts: Array, lengths: Array) -> list[MemoryImage]:
        count = max(self.source.size, 2)  # a memory of one word would have no read enable
        start = Field.index(f"{self.label}_starts", self.words)
        end = Field.index(f"{self.label}_ends", min(self.target.rounds, self.words))
        return [
            MemoryImage(start, padded(starts, count), "The first word of each source's row."),
            MemoryImage(end, padded(lengths - 1, count), "The words in each source's row, less one."),
        ]

    @property
    def _weights_note(self) -> str:
        lanes = self.target.lanes
        rounds = self.target.rounds
        if not self.is_dense:
            return "The weights from each source in turn. A lane with no more synapses in a row has zeros."
        if rounds == 1:
            return "Word i has the weights from source i to each PE."
        return f"Word {rounds}*i + r has the weights from source i to the {lanes} PEs from {lanes}*r on."

    def _check_fit(self, synapses: Synapses, words: int) -> None:
        if words > self.words:
            raise InputError(f"its synapses fill {words:,} words, and the core has {self.words:,}; export it again")
        shortest = self.longest_delay if self.has_one_delay else 1
        longest = self.longest_delay if self.has_one_delay else self.depth
        if ((synapses.delays < shortest) | (synapses.delays > longest)).any():
            raise InputError(f"the core takes delays of {shortest} to {longest} there; export it again")


def _places_in_lanes(synapses: Synapses, lanes: int) -> Array:
    """For each synapse, how many others from the same source come before it in the same lane."""
    keys = synapses.sources * lanes + synapses.targets % lanes
    order = np.argsort(keys, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(keys[order], keys[order])
    return places
