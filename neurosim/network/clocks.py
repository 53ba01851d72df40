"""Clocks: when each PE of a population fires."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosim import limits
from neurosim.arrays import Array, magnitude, number, numbers, per_pe, whole_number, whole_numbers
from neurosim.errors import InputError
from neurosim.network.plain import called, settle


class Clock:
    """The methods take the size of the population, and measure in ticks."""

    def check(self, size: int) -> None:
        """Refuse a size that this clock does not suit."""

    def sweep(self, size: int) -> float:
        """The time in which a PE fires once, on average."""
        return size

    def gaps(self, size: int) -> tuple[float, float]:
        """The shortest and the longest time between two strikes of one PE."""
        return self.sweep(size), self.sweep(size)


@dataclass(frozen=True)
class Synchronous(Clock):
    """Every PE fires at every tick."""

    def sweep(self, size: int) -> float:
        return 1


@dataclass(frozen=True)
class Sequential(Clock):
    """One PE a tick, in index order."""


@dataclass(frozen=True)
class Shuffled(Clock):
    """One PE a tick, in a fresh uniform order each sweep."""

    def gaps(self, size: int) -> tuple[float, float]:
        return 1, 2 * size - 1


@dataclass(frozen=True)
class Random(Clock):
    """One PE a tick, drawn with replacement."""

    def gaps(self, size: int) -> tuple[float, float]:
        return 1, np.inf if size > 1 else 1


@dataclass(frozen=True)
class Periodic(Clock):
    """Strikes when `(t - phase) mod period = 0`, late by 0 to `jitter`. Each is one value, or one per PE."""

    period: Any
    phase: Any = 0
    jitter: Any = 0

    def __post_init__(self) -> None:
        period = whole_numbers(self.period, "period", 1)
        limits.TICKS.check(magnitude(period))
        phase, jitter = whole_numbers(self.phase, "phase"), whole_numbers(self.jitter, "jitter", 0)
        settle(self, period=period, phase=phase, jitter=jitter)

    def timers(self, size: int) -> Array:
        """A row of period, phase and jitter for each PE."""
        return np.column_stack([per_pe(np.asarray(value), size, name) for name, value in vars(self).items()])

    def check(self, size: int) -> None:
        period, _, jitter = self.timers(size).T
        if (jitter >= period).any():
            raise InputError("jitter reaches the next strike; keep it below the period")

    def sweep(self, size: int) -> float:
        periods = np.ravel(self.period)
        return float(periods[0] if (periods == periods[0]).all() else 1 / np.mean(1 / periods))

    def gaps(self, size: int) -> tuple[float, float]:
        return np.min(self.period - self.jitter), np.max(self.period + self.jitter)


@dataclass(frozen=True)
class Blocks(Clock):
    """The groups of PEs take turns, one group a tick. Each PE is in exactly one."""

    groups: Any

    def __post_init__(self) -> None:
        listed = isinstance(self.groups, list | tuple | np.ndarray)
        groups = [whole_numbers(group, "a group", 0) for group in self.groups] if listed else []
        if not groups or any(group.ndim != 1 for group in groups):
            raise InputError("groups must be lists of PE numbers, as in [[0, 2], [1]]")
        settle(self, groups=tuple(tuple(group.tolist()) for group in groups))

    def check(self, size: int) -> None:
        members = np.array([pe for group in self.groups for pe in group], np.int64)
        if magnitude(members) >= size:
            raise InputError(f"groups name PE {members.max()}; the PEs are numbered from 0 to {size - 1}")
        counts = np.bincount(members, minlength=size)
        if (counts != 1).any():
            pe = np.argmax(counts != 1)
            raise InputError(f"PE {pe} is in {counts[pe]} groups; put each PE in exactly one")

    def periodic(self, size: int) -> Periodic:
        phase = np.empty(size, np.int64)
        for turn, group in enumerate(self.groups, start=1):
            phase[list(group)] = turn
        return Periodic(len(self.groups), phase)

    def sweep(self, size: int) -> float:
        return len(self.groups)


@dataclass(frozen=True)
class Poisson(Clock):
    """Strikes with probability `1 / mean` each tick, independently. One mean, or one per PE."""

    mean: Any

    def __post_init__(self) -> None:
        mean = numbers(self.mean, "mean")
        number(mean.min(initial=1), "mean", 1)
        limits.TICKS.check(magnitude(mean))
        settle(self, mean=mean)

    def check(self, size: int) -> None:
        per_pe(np.asarray(self.mean), size, "mean")

    def sweep(self, size: int) -> float:
        return float(1 / np.mean(1 / self.mean) if np.ndim(self.mean) else self.mean)

    def gaps(self, size: int) -> tuple[float, float]:
        return 1, np.inf if np.max(self.mean) > 1 else 1


@dataclass(frozen=True)
class Sweeps:
    """A delay or a duration in sweeps of the receiving clock: the nearest whole tick, and at least one."""

    sweeps: float

    def __post_init__(self) -> None:
        settle(self, sweeps=number(self.sweeps, "sweeps", 0))

    def ticks(self, sweep: float) -> int:
        limits.TICKS.check(self.sweeps * sweep)
        return max(int(self.sweeps * sweep + 0.5), int(self.sweeps > 0))


def duration(given: Any, what: str) -> int | Sweeps:
    """A positive number of ticks, or `Sweeps`, which a file writes as `{ sweeps = 2 }`."""
    if isinstance(given, Mapping):
        given = called(Sweeps, given)
    if not isinstance(given, Sweeps):
        return whole_number(given, what, 1)
    if given.sweeps == 0:
        raise InputError(f"{what} is 0 sweeps; give more than 0")
    return given


def in_ticks(time: int | Sweeps, sweep: float) -> int:
    return time.ticks(sweep) if isinstance(time, Sweeps) else time
