"""Default temperatures, from the scale of the problem."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neurosim.arrays import Array, number, numbers
from neurosim.errors import InputError
from neurosim.models.annealing.machine import Machine
from neurosim.models.annealing.replicas import checked_sweeps, quenched_drives

_QUENCH = 4  # sweeps at T = 0, which bring a random state near a local minimum
# As parts of the energy that a PE must climb to flip. It is held there above the first, and frozen below the last.
_MELTING, _FREEZING = 0.28, 0.1
_BULK = (0.75, 0.25)  # the quantiles of the PEs that most of the sweeps are spent on
_BULK_ENDS = 0.94  # as a part of the run


def cooling(barriers: Array, sweeps: int, lead: float = 0.02) -> Array:
    """Temperatures that take every PE from molten to frozen, given what each must climb. The last are 0.

    They fall geometrically: slowly through the range of most PEs, and quickly through that of the outliers.
    `lead` is the part of the run that is spent above that range.
    """
    ranked = np.sort(barriers[barriers > 0])
    ranked = ranked if len(ranked) else np.ones(1)
    stiff, loose = (quantile(ranked, part) for part in _BULK)
    corners = [_MELTING * ranked[-1], _MELTING * stiff, _FREEZING * loose, _FREEZING * ranked[0] / 2]
    quench = min(-(-sweeps // 8), _QUENCH)
    times = np.arange(sweeps - quench) / max(sweeps - quench - 1, 1)
    falling = np.exp(np.interp(times, [0, lead, _BULK_ENDS, 1], np.log(corners)))
    # Logarithms differ in their last bits between platforms, and seeded results must not.
    return np.concatenate([falling.astype(np.float32), np.zeros(quench)])


def quantile(ranked: Array, part: float) -> float:
    """`np.quantile` of sorted values. That takes longer to start than a small problem does to anneal."""
    place, share = divmod((len(ranked) - 1) * part, 1)
    below, above = ranked.item(int(place)), ranked.item(int(place) + (share > 0))
    return float(below + (above - below) * share if share < 0.5 else above - (above - below) * (1 - share))


def barriers_of(machine: Machine) -> Array:
    """The energy that a flip of each PE costs at a local minimum, on average over a few."""
    drives = np.abs(quenched_drives(machine, _QUENCH))
    return machine.format.real(drives.sum(1, float) / drives.shape[1]) * (1 - machine.energy.low)


def temperatures_for(machine: Machine, sweeps: Any, given: Any, default_sweeps: int) -> Array:
    return given_schedule(sweeps, given, default_sweeps, lambda count: cooling(barriers_of(machine), count))


def given_schedule(sweeps: Any, given: Any, default_sweeps: int, default: Callable[[int], Array]) -> Array:
    """A temperature for each sweep. `given` is None, one temperature to hold, or a whole schedule."""
    count = default_sweeps if sweeps is None else checked_sweeps(sweeps)
    if given is None:
        return default(count)
    schedule = numbers(given, "temperature").astype(float)
    if schedule.ndim > 1 or schedule.size == 0:
        raise InputError(f"temperature has shape {schedule.shape}; give one value, or one for each sweep")
    number(schedule.min(), "temperature", 0)
    if schedule.ndim == 0:
        return np.full(count, schedule)
    if sweeps is not None and count != len(schedule):
        raise InputError(f"there are {len(schedule):,} temperatures for {count:,} sweeps; drop sweeps")
    checked_sweeps(len(schedule))
    return schedule
