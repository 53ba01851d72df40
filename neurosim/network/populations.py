"""The groups of PEs in a network: inputs, which follow a table or spike times, and populations, which compute."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from neurosim import limits
from neurosim.arrays import Array, first_place, magnitude, numbers, per_pe, whole_number, whole_numbers
from neurosim.errors import InputError
from neurosim.network.clocks import Clock, duration
from neurosim.network.neurons import IntegrateAndFire, Leaky, Neuron, WinnerTakeAll, optional_format
from neurosim.network.pe import PE
from neurosim.network.plain import described, settle


@dataclass(frozen=True, eq=False)
class Input:
    """Row k of `values` holds from tick `k * hold`, and the last row stays."""

    name: str
    values: Array
    hold: Any = 1
    format: Any = None

    def __post_init__(self) -> None:
        values = np.atleast_2d(numbers(self.values, "values"))
        if values.ndim > 2 or values.size == 0:
            raise InputError(f"values has shape {values.shape}; give a row for each step and a column for each PE")
        settle(self, values=values, hold=duration(self.hold, "hold"), format=optional_format(self.format))
        if self.format is not None:
            self.format.require(values, "values")

    @property
    def size(self) -> int:
        return int(self.values.shape[1])


@dataclass(frozen=True, eq=False)
class Spikes:
    """PE k is 1 at each tick in `times[k]`, and 0 otherwise."""

    name: str
    times: Any

    def __post_init__(self) -> None:
        listed = isinstance(self.times, list | tuple | np.ndarray)
        times = [whole_numbers(ticks, f"times[{pe}]", 0) for pe, ticks in enumerate(self.times)] if listed else []
        if not times or any(ticks.ndim != 1 for ticks in times):
            raise InputError("times must be a list of ticks for each PE, as in [[3, 7], [5]]")
        limits.TICKS.check(max(map(magnitude, times)))
        settle(self, times=tuple(map(np.unique, times)))

    @property
    def size(self) -> int:
        return len(self.times)


@dataclass(frozen=True, eq=False, repr=False)
class Population:
    """PEs that share a neuron and a kind of clock. `Network.population` explains the fields."""

    name: str
    size: int
    neuron: Any
    clock: Any
    bias: Any
    initial: Any
    initial_state: Any
    accumulator: Any
    labels: Any

    def __post_init__(self) -> None:
        size = whole_number(self.size, "size", 1)
        limits.PES.check(size)
        settle(self, size=size, clock=described(Clock, self.clock), bias=self._per_pe_numbers("bias", size))
        self.clock.check(size)
        if self.labels is not None:
            settle(self, labels=tuple(map(str, per_pe(np.array(self.labels, object, ndmin=1), size, "labels"))))
        if _is_python(self.neuron):
            self._check_python()
        else:
            self._check_built_in()

    def __repr__(self) -> str:
        return f"<population {self.name!r}: {self.size} × {self.neuron}, {self.clock}>"

    @property
    def is_python(self) -> bool:
        """Whether its PEs are a user's own."""
        return not isinstance(self.neuron, Neuron)

    def _per_pe_numbers(self, field: str, size: int) -> Array | None:
        if (given := getattr(self, field)) is None:
            return None
        per_pe(values := numbers(given, field), size, field)
        return values

    def _check_python(self) -> None:
        if isinstance(self.neuron, list | tuple) and len(self.neuron) != self.size:
            raise InputError(f"there are {len(self.neuron)} PEs in the list; give {self.size}, or a single one")
        if np.any(self.bias) or self.initial_state is not None or self.accumulator is not None:
            raise InputError("a Python PE has no bias, initial_state or accumulator; keep them in the PE itself")

    def _check_built_in(self) -> None:
        neuron = described(Neuron, self.neuron)
        per_pe(neuron.thetas, self.size, "theta")
        initial, state = (self._per_pe_numbers(field, self.size) for field in ("initial", "initial_state"))
        if initial is not None and (levels := getattr(neuron, "levels", None)):
            stray = ~np.isin(initial, np.array(levels, initial.dtype) if initial.dtype.kind == "f" else levels)
            if stray.any():
                place = first_place(stray)
                raise InputError(f"initial{list(place) or ''} is {initial[place]}; use the levels, {list(levels)}")
        if state is not None and not isinstance(neuron, Leaky | IntegrateAndFire):
            raise InputError("only leaky and integrate-and-fire neurons have a state; drop initial_state")
        if isinstance(neuron, WinnerTakeAll) and (np.any(self.bias) or self.accumulator is not None):
            raise InputError("an arbiter has no bias or accumulator; put them on the layer that it hears")
        accumulator = optional_format(self.accumulator)
        settle(self, neuron=neuron, initial=initial, initial_state=state, accumulator=accumulator)


Group: TypeAlias = Input | Spikes | Population


def _is_python(neuron: Any) -> bool:
    if isinstance(neuron, list | tuple):
        return bool(neuron) and all(isinstance(pe, PE) for pe in neuron)
    return isinstance(neuron, PE) or (isinstance(neuron, type) and issubclass(neuron, PE))
