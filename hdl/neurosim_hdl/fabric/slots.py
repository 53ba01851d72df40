"""A connection that is gathered in every tick, since its weights learn or its target compares the products."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neurosim.arrays import Array
from neurosim.lowering.plan import Link
from neurosim_hdl.fabric.groups import FabricConnection, FabricPopulation
from neurosim_hdl.frames import Field, Frame, power_of_two
from neurosim_hdl.stores import MemoryImage


class SlotTable(NamedTuple):
    """A slot is one source, at one delay, for one word of the target. The arrays have an entry for each."""

    words: Array
    sources: Array
    delays: Array


@dataclass(frozen=True, eq=False)
class Slots(FabricConnection):
    """The slots are in the order of `link.synapses`, by target and then by source."""

    @cached_property
    def _table_and_places(self) -> tuple[SlotTable, Array]:
        synapses = self.link.synapses
        keys = np.column_stack([synapses.targets // self.target.width, synapses.sources, synapses.delays])
        if self.target.is_arbiter:  # a source with no synapse scores zero
            missing = np.setdiff1d(np.arange(self.source.size), synapses.sources)
            keys = np.vstack([keys, np.column_stack([np.zeros_like(missing), missing, np.ones_like(missing)])])
        if not len(keys):
            keys = np.array([[0, 0, 1]])
        slots, places = np.unique(keys.astype(np.int64), axis=0, return_inverse=True)
        return SlotTable(*slots.T), places.ravel()[: len(synapses.targets)]

    @property
    def table(self) -> SlotTable:
        table, _ = self._table_and_places
        return table

    @property
    def words(self) -> int:
        return len(self.table.words)

    @property
    def is_dense(self) -> bool:
        """Whether each word of the target has each source once, so that counters can stand for the table."""
        words, sources = np.divmod(np.arange(self.target.words * self.source.size), self.source.size)
        return np.array_equal(self.table.words, words) and np.array_equal(self.table.sources, sources)

    @property
    def depth(self) -> int:
        """The ticks that its delay line holds. A population writes the newest while the oldest is still wanted."""
        return power_of_two(int(self.table.delays.max()) + isinstance(self.source, FabricPopulation))

    @property
    def weights(self) -> Field:
        return Field.holding(f"{self.label}_weights", self.target.width, self.weight_extremes)

    @property
    def probe(self) -> Frame:
        return Frame.of(Field.holding("weight", self.target.width, self.weight_extremes), beats=self.words)

    def in_slots(self, values: Array | int) -> Array:
        """A word for each slot, from a value for each synapse. Leading axes are kept."""
        words = np.zeros((*np.shape(values)[:-1], self.words, self.target.width), np.int64)
        _, places = self._table_and_places
        words[..., places, self.link.synapses.targets % self.target.width] = values
        return words

    def stores(self, link: Link) -> list[MemoryImage]:
        note = "A word for each source of each word of PEs" + (", at tick 0." if link.learning else ".")
        return [MemoryImage(self.weights, self.in_slots(link.synapses.weights), note)]
