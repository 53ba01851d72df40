"""How a Boltzmann machine recalls: it clamps the columns that are known, and anneals the other PEs."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from neurosim.arrays import Array, per_pe, whole_numbers
from neurosim.errors import InputError
from neurosim.models.annealing.machine import IsingMachine
from neurosim.models.annealing.replicas import last_states, random_states
from neurosim.models.annealing.schedules import barriers_of, cooling
from neurosim.network.network import Network


class _Setup(NamedTuple):
    temperatures: Array
    starts: Array  # a row for each probe, true where a PE is high
    order: Array  # the PEs that fire


@dataclass(frozen=True, eq=False)
class Completion:
    """Recall from rows of visible bits, `high`.

    `known` is the numbers of the clamped columns, or a mask of them, or True for all. If it is None, the hidden PEs
    are annealed first, and then every PE falls to the nearest minimum.
    """

    machine: IsingMachine
    sweeps: int
    seed: int
    engine: str
    n_jobs: int | None

    def outputs(self, high: Array, known: Any) -> Array:
        """The outputs of all PEs after recall from each row."""
        setup = self._setup(high, known)
        return last_states(
            self.machine,
            setup.temperatures,
            setup.starts,
            self.seed,
            order=setup.order,
            shared_draws=True,
            engine=self.engine,
            n_jobs=self.n_jobs,
        )

    def filled_in(self, high: Array) -> Array:
        """The odd columns as recalled from the even ones, and the even as recalled from the odd."""
        visible = high.shape[1]
        is_odd = np.arange(visible) % 2 == 1
        from_odd = self.outputs(high, is_odd)[:, :visible]
        from_even = self.outputs(high, ~is_odd)[:, :visible]
        return np.asarray(np.where(is_odd, from_even, from_odd) > 0)

    def network(self, high: Array, known: Any) -> Network:
        """The recall of the first row, as PEs."""
        setup = self._setup(high, known)
        if len(setup.order) == 0:
            raise InputError("every PE is known, so none would fire; leave one out of known")
        return self.machine.network(setup.temperatures, self.machine.energy.outputs(setup.starts[0]), setup.order)

    def _setup(self, high: Array, known: Any) -> _Setup:
        size = self.machine.energy.size
        if known is None:
            return _Setup(np.zeros(self.sweeps), self.outputs(high, known=True) > 0, np.arange(size))
        clamped = _known_columns(known, high.shape[1])
        starts = np.tile(random_states(size, 1, self.seed), (len(high), 1))
        starts[:, clamped] = high[:, clamped]
        return _Setup(cooling(barriers_of(self.machine), self.sweeps), starts, np.setdiff1d(np.arange(size), clamped))


def _known_columns(known: Any, count: int) -> Array:
    """Column numbers, from numbers or from a mask."""
    if np.asarray(known).dtype == bool:
        return np.flatnonzero(per_pe(np.asarray(known), count, "known"))
    columns = whole_numbers(known, "known", 0).ravel()
    if columns.max(initial=0) >= count:
        raise InputError(f"known has column {columns.max()}; the columns are numbered from 0 to {count - 1}")
    return columns
