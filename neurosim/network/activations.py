"""Activations. Straight ones are computed exactly; every other becomes a table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from neurosim.arrays import number
from neurosim.errors import InputError
from neurosim.fixed.tables import Table
from neurosim.network.plain import described, settle


class Pieces(NamedTuple):
    """`bottom` at or below `lower`; else `top` at or above `upper`; else `slope * v + offset`."""

    slope: float
    offset: float = 0
    lower: float | None = None
    bottom: float = 0
    upper: float | None = None
    top: float = 0


@dataclass(frozen=True)
class Activation:
    """A function of real numbers. Calling it gives the float64 value that fixed point approximates."""

    def __post_init__(self) -> None:
        settle(self, **{name: number(value, name) for name, value in vars(self).items()})

    def pieces(self) -> Pieces | None:
        """Its straight pieces, or None if it is curved."""
        return None

    def __call__(self, net: Any) -> Any:
        pieces = self.pieces() or Pieces(1)
        value = pieces.slope * np.asarray(net, float) + pieces.offset
        if pieces.upper is not None:
            value = np.where(np.greater_equal(net, pieces.upper), pieces.top, value)
        if pieces.lower is not None:
            value = np.where(np.less_equal(net, pieces.lower), pieces.bottom, value)
        return value


@dataclass(frozen=True)
class Linear(Activation):
    """`slope * net + offset`."""

    slope: float = 1
    offset: float = 0

    def pieces(self) -> Pieces:
        return Pieces(self.slope, self.offset)


@dataclass(frozen=True)
class Ramp(Activation):
    """`slope * net` while `|net| < limit`, and `±level` beyond."""

    slope: float = 1
    limit: float = 1
    level: float = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.limit <= 0:
            raise InputError(f"limit is {self.limit}; give more than 0, or use the step activation")

    def pieces(self) -> Pieces:
        return Pieces(self.slope, 0, -self.limit, -self.level, self.limit, self.level)


@dataclass(frozen=True)
class Step(Activation):
    """`high` if `net > 0`, else `low`. The bipolar form is `Step(-1, 1)`."""

    low: float = 0
    high: float = 1

    def pieces(self) -> Pieces:
        return Pieces(0, self.high, 0, self.low)


@dataclass(frozen=True)
class ReLU(Activation):
    """`max(net, 0)`."""

    def pieces(self) -> Pieces:
        return Pieces(1, 0, 0, 0)


@dataclass(frozen=True)
class Sigmoid(Activation):
    """`offset + scale / (1 + exp(-gain * net))`."""

    gain: float = 1
    offset: float = 0
    scale: float = 1

    def __call__(self, net: Any) -> Any:
        return self.offset + self.scale * (1 + np.tanh(np.multiply(net, self.gain / 2))) / 2


@dataclass(frozen=True)
class Tanh(Activation):
    """`tanh(gain * net)`."""

    gain: float = 1

    def __call__(self, net: Any) -> Any:
        return np.tanh(np.multiply(net, self.gain))


@dataclass(frozen=True)
class Gaussian(Activation):
    """`exp(-(gain * net)²)`."""

    gain: float = 1

    def __call__(self, net: Any) -> Any:
        return np.exp(-np.square(np.multiply(net, float(self.gain))))


@dataclass(frozen=True)
class ExtendedSquare(Activation):
    """`net² / (1 + net²)` for `net > 0`, else 0."""

    def __call__(self, net: Any) -> Any:
        square = np.square(np.maximum(net, 0.0))
        return square / (1 + square)


def activation(given: Any) -> Activation | Table | Callable[[Any], Any]:
    """An activation from a name, plain data, a table or any function of one number."""
    return given if callable(given) and not isinstance(given, type) else described(Activation, given)
