"""Local learning rules. Each says what `Δw` is; the PE stores `round(w + Δw)`, once."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from neurosim import limits
from neurosim.arrays import number, numbers, whole_number
from neurosim.errors import InputError
from neurosim.network.expression import evaluate
from neurosim.network.plain import settle
from neurosim.network.polynomial import Signals, as_text, trace


def _clip(given: Any) -> tuple[float, float] | None:
    if given is None:
        return None
    bounds = numbers(given, "clip")
    low, high = bounds.tolist() if bounds.shape == (2,) else (-number(given, "clip"), number(given, "clip"))
    if low > high:
        raise InputError(f"clip is {given}; give the largest size of a weight, or [least, greatest]")
    return low, high


def _flag(given: Any) -> bool:
    if not isinstance(given, bool):
        raise InputError(f"taught is {given!r}; give true or false")
    return given


def _expression(given: Any) -> Any:
    """A function becomes text if it can, so that the description is plain data that can be saved."""
    if callable(given):
        tree = trace(lambda s: given(s.x, s.y, s.o, s.w))
        return given if tree is None else as_text(tree)
    if not isinstance(given, str) or trace(lambda s: _evaluate(given, s)) is None:
        raise InputError(f"g is {given!r}; give a polynomial in x, y, o and w, with comparisons if need be")
    return given


def _evaluate(text: str, s: Signals) -> Any:
    return evaluate(text, {"x": s.x, "y": s.y, "o": s.o, "w": s.w})


_CHECKS = {
    "clip": _clip,
    "every": lambda given: whole_number(given, "every", 1),
    "radius": lambda given: whole_number(given, "radius", 0),
    "columns": lambda given: None if given is None else whole_number(given, "columns", 1),
    "taught": _flag,
    "g": _expression,
}


@dataclass(frozen=True)
class Rule:
    """`clip` keeps weights within `±clip`, or `(least, greatest)`. Only ticks that `every` divides learn."""

    _: KW_ONLY
    clip: Any = None
    every: int = 1

    lagged: ClassVar[bool] = False  # whether x, o, high and p are those of the PE's previous firing

    def __post_init__(self) -> None:
        fields = vars(self).items()
        settle(self, **{k: _CHECKS[k](value) if k in _CHECKS else number(value, k) for k, value in fields})
        limits.TICKS.check(self.every)

    def increment(self, s: Signals) -> Any:
        """`Δw`, in arithmetic and comparisons."""
        return 0


@dataclass(frozen=True)
class Hebb(Rule):
    """`Δw = rate * x * o - decay * w`."""

    rate: float
    decay: float = 0

    def increment(self, s: Signals) -> Any:
        return self.rate * s.x * s.o - self.decay * s.w


@dataclass(frozen=True)
class Oja(Rule):
    """`Δw = rate * o * (x - o * w)`: a linear PE's weights tend to the first principal component."""

    rate: float

    def increment(self, s: Signals) -> Any:
        return self.rate * s.o * (s.x - s.o * s.w)


@dataclass(frozen=True)
class WidrowHoff(Rule):
    """The delta rule, `Δw = rate * (y - o) * x`. The target `y` arrives on the `teach` port."""

    rate: float

    def increment(self, s: Signals) -> Any:
        return self.rate * (s.y - s.o) * s.x


@dataclass(frozen=True)
class Grossberg(Rule):
    """The outstar, `Δw = rate * x * (o - w)`; if `taught`, with `y` from the `teach` port for `o`."""

    rate: float
    taught: bool = False

    def increment(self, s: Signals) -> Any:
        return self.rate * s.x * ((s.y if self.taught else s.o) - s.w)


@dataclass(frozen=True)
class Competitive(Rule):
    """The instar, `Δw = rate * (x - w)`, for the PE that the `teach` port names.

    With a `radius` it is cooperative: PEs that near the winner learn too, along a line or on a grid of `columns`.
    """

    rate: float
    radius: int = 0
    columns: int | None = None

    def increment(self, s: Signals) -> Any:
        return self.rate * (s.x - s.w) if s.distance <= self.radius else 0


@dataclass(frozen=True)
class Reinforcement(Rule):
    """Associative reward-penalty. The reward `y`, from 0 to 1, judges the PE's previous firing.

    `Δw = rate * (y * (high - p) + penalty * (1 - y) * (1 - high - p)) * x`.
    """

    rate: float
    penalty: float = 0.05

    lagged: ClassVar[bool] = True

    def increment(self, s: Signals) -> Any:
        return self.rate * (s.y * (s.high - s.p) + self.penalty * (1 - s.y) * (1 - s.high - s.p)) * s.x


@dataclass(frozen=True)
class GeneralDelta(Rule):
    """`Δw = g(x, y, o, w)`, for a function or an expression such as `"0.1 * sign(y - o) * x"`.

    Arithmetic and comparisons run exactly, on both engines. Any other function runs on SimPy, in floats.
    """

    g: Any

    def increment(self, s: Signals) -> Any:
        return _evaluate(self.g, s) if isinstance(self.g, str) else self.g(s.x, s.y, s.o, s.w)
