"""Neurons: what a PE computes when it fires. `theta` is one value, or one per PE."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosim.arrays import number, numbers, whole_number
from neurosim.errors import InputError
from neurosim.fixed.format import Fixed
from neurosim.fixed.rounding import Mode
from neurosim.network.activations import activation
from neurosim.network.clocks import duration
from neurosim.network.plain import called, settle


class Tie(Mode):
    """The output of a threshold PE whose net input equals theta."""

    LOW = "low"
    HIGH = "high"
    HOLD = "hold"


def optional_format(given: Any) -> Fixed | None:
    """A format from its text, or from plain data with the keys `text`, `rounding` and `overflow`."""
    if isinstance(given, Mapping):
        return called(Fixed, given)
    return None if given is None else Fixed(given)


def _levels(given: Any) -> tuple[float, float]:
    levels = numbers(given, "levels")
    if levels.shape != (2,) or levels[0] >= levels[1]:
        raise InputError(f"levels is {levels.tolist()}; give the low and then the high one, as in [0, 1]")
    return levels[0].item(), levels[1].item()


def _temperatures(given: Any) -> Any:
    schedule = numbers(given, "temperature")
    if schedule.ndim > 1 or schedule.size == 0:
        raise InputError(f"temperature has shape {schedule.shape}; give one value, or a list to follow")
    number(schedule.min(), "temperature", 0)
    return schedule


def _at_most(most: int, given: Any, what: str) -> int:
    if (value := whole_number(given, what, 0)) > most:
        raise InputError(f"{what} is {value}; give a whole number from 0 to {most:,}")
    return value


_CHECKS = {
    "theta": lambda given: numbers(given, "theta"),
    "levels": _levels,
    "tie": Tie,
    "activation": activation,
    "tau": lambda given: number(given, "tau", 1),
    "reset": lambda given: number(given, "reset"),
    "refractory": lambda given: whole_number(given, "refractory", 0),
    "temperature": _temperatures,
    "hold": lambda given: duration(given, "hold"),
    "resolution": lambda given: _at_most(12, given, "resolution"),
    "replica": lambda given: _at_most(2**30 - 1, given, "replica"),
    "format": optional_format,
    "state_format": optional_format,
    "argument_format": optional_format,
}


@dataclass(frozen=True)
class Neuron:
    """A field has the same meaning, and the same check, in every neuron that has it."""

    def __post_init__(self) -> None:
        settle(self, **{name: _CHECKS[name](value) for name, value in vars(self).items()})

    @property
    def thetas(self) -> Any:
        return np.asarray(getattr(self, "theta", 0))


@dataclass(frozen=True)
class Threshold(Neuron):
    """High when `net > theta`, low when `net < theta`, and as `tie` says when they are equal."""

    theta: Any = 0
    levels: Any = (0, 1)
    tie: Any = Tie.LOW


@dataclass(frozen=True)
class McCullochPitts(Neuron):
    """`o = activation(net - theta)`, stored in `format`. A table is read at `argument_format`."""

    activation: Any = "step"
    theta: Any = 0
    format: Any = None
    argument_format: Any = None


@dataclass(frozen=True)
class Leaky(Neuron):
    """`u += (net - theta - u) / tau` at each firing, stored in `state_format`; then `o = activation(u)`."""

    tau: float
    activation: Any = "linear"
    theta: Any = 0
    format: Any = None
    state_format: Any = None
    argument_format: Any = None


@dataclass(frozen=True)
class IntegrateAndFire(Neuron):
    """`u += (net - u) / tau` at each firing. If then `u > theta`, the PE is high until its next strike.

    It then holds `u` at `reset`, and stays low, for `refractory` strikes.
    """

    tau: float
    theta: Any = 1
    reset: float = 0
    refractory: int = 0
    levels: Any = (0, 1)
    state_format: Any = None


@dataclass(frozen=True)
class Stochastic(Neuron):
    """High with probability `1 / (1 + exp(-gap * (net - theta) / T))`, `gap` being that between the levels.

    `temperature` is one T, or a schedule whose entries last `hold` ticks each; the last one stays.
    The exponent keeps `resolution` fraction bits. Each `replica` has its own noise under the same seed.
    """

    temperature: Any = 1
    theta: Any = 0
    levels: Any = (0, 1)
    hold: Any = 1
    resolution: int = 8
    replica: int = 0


@dataclass(frozen=True)
class WinnerTakeAll(Neuron):
    """An arbiter. It broadcasts the index of the source with the largest `w * x`, the lowest index on a tie."""
