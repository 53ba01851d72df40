"""Default temperatures, from the scale of the problem. A PE's barrier is the energy that it must climb to flip."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from neurosim.arrays import Array, number, numbers
from neurosim.errors import InputError
from neurosim.models.annealing.machine import IsingMachine
from neurosim.models.annealing.replicas import checked_sweeps, quenched_drives

_QUENCH_SWEEPS = 4  # at T = 0, which bring a random state near a local minimum
_MELTING = 0.28  # times its barrier: the temperature above which a PE flips freely
_FREEZING = 0.1  # times its barrier: the temperature below which it is frozen
_BULK_QUANTILES = (0.25, 0.75)  # of the barriers; most sweeps are spent on the PEs between them
_BULK_ENDS = 0.94  # as a part of the run
USUAL_LEAD = 0.02


def cooling(barriers: Array, sweeps: int, lead: float = USUAL_LEAD) -> Array:
    """Temperatures that take every PE from molten to frozen. The last few are 0.

    They fall geometrically: slowly through the range of most PEs, and quickly through that of the outliers.
    `lead` is the part of the run that is spent above that range.
    """
    barriers = barriers[barriers > 0]
    if len(barriers) == 0:
        barriers = np.ones(1)
    loose, stiff = np.quantile(barriers, _BULK_QUANTILES)
    corners = [_MELTING * barriers.max(), _MELTING * stiff, _FREEZING * loose, _FREEZING * barriers.min() / 2]
    cold_sweeps = min(math.ceil(sweeps / 8), _QUENCH_SWEEPS)
    warm_sweeps = sweeps - cold_sweeps
    times = np.arange(warm_sweeps) / max(warm_sweeps - 1, 1)
    falling = np.exp(np.interp(times, [0, lead, _BULK_ENDS, 1], np.log(corners)))
    # Rounding to float32 hides the last bits of the logarithms, which differ between platforms.
    return np.concatenate([falling.astype(np.float32), np.zeros(cold_sweeps)])


def barriers_of(machine: IsingMachine) -> Array:
    """The barrier of each PE at a local minimum, on average over a few."""
    mean_drives = np.abs(quenched_drives(machine, _QUENCH_SWEEPS)).mean(axis=1, dtype=float)
    return machine.format.real(mean_drives) * (1 - machine.energy.low)


def temperatures_for(machine: IsingMachine, sweeps: Any, given: Any, default_sweeps: int) -> Array:
    """`given_schedule`, with a default that suits the machine."""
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
