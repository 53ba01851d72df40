"""The largest Lyapunov exponent, by Benettin's method: follow a nearby copy of a run, and keep drawing it back."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neurosim import limits
from neurosim.arrays import Array, number, whole_number
from neurosim.display import Tabled
from neurosim.engines.simulator import Simulator
from neurosim.engines.state import PE, TICK, VALUE, State
from neurosim.engines.twin.plan import twin_plan
from neurosim.errors import InputError
from neurosim.fixed.draws import seed_key
from neurosim.lab.analogue.equations import why_not_analogue
from neurosim.lab.intervals import student
from neurosim.lab.starts import random_shares
from neurosim.lowering.plan import Plan
from neurosim.network.clocks import Sweeps
from neurosim.network.network import Network
from neurosim.network.timescales import longest_lag
from neurosim.progress import progress

if TYPE_CHECKING:
    import pandas as pd

_STRETCHES = 20  # the interval comes from the exponents of so many equal parts of the run
_DEFAULT_LAGS = 400
_LEAST_DEFAULT_SWEEPS = 2000
_SMALL = 0.1  # the largest separation that counts as small
_FLOAT_STEP = 2.0**-52
_LEAST_STEPS = 4  # the default separation is at least so many steps of the coarsest format


@dataclass(frozen=True, eq=False, repr=False)
class LyapunovExponent(Tabled):
    """How fast a small difference between two copies of a run grows.

    Attributes
    ----------
    exponent : float
        The natural logarithm of its growth in a tick, on average. It is positive in chaos, and ``-inf`` if every
        difference vanishes outright.
    interval : tuple of float
        Student's 95% interval, from `stretches`. It covers the chance of the run, and not the effect of rounding.
    stretches : ndarray
        The exponent in each of 20 equal parts of the run.
    separation : float
        The distance at which the copy was kept, as a share of each signal's size.
    merges : int
        How often rounding made the two copies equal. Each counts as a fall to half a step, so with many of them the
        exponent is only an upper bound.
    at_rest : bool
        True if the run itself had stopped moving. The exponent is then that of its fixed point, even an unstable one.
    """

    exponent: float
    interval: tuple[float, float]
    stretches: Array
    separation: float
    merges: int
    at_rest: bool

    @property
    def heading(self) -> str:
        """The exponent and its interval, and anything that limits their meaning."""
        low, high = self.interval
        lines = [f"largest Lyapunov exponent: {self.exponent:.4g} a tick, from {low:.4g} to {high:.4g}"]
        if self.separation > _SMALL:
            lines.append(
                f"the copies were {self.separation:.0%} of a signal's size apart, which is no small difference"
            )
        if self.merges:
            lines.append(f"the copies became equal {self.merges:,} times, so differences may shrink faster than this")
        if self.at_rest and low > 0:
            lines.append("the run sits on an unstable fixed point; start it elsewhere to measure its attractor")
        return "\n".join(lines)

    @property
    def table(self) -> "pd.DataFrame":
        """One row, with the exponent, its interval from ``low`` to ``high``, the separation and the merges."""
        import pandas as pd

        row = (self.exponent, *self.interval, self.separation, self.merges)
        return pd.DataFrame([row], columns=["exponent", "low", "high", "separation", "merges"])


def lyapunov(
    network: Network,
    ticks: int | Sweeps | None = None,
    *,
    engine: str | None = None,
    warm_up: int | Sweeps | None = None,
    separation: float | None = None,
    seed: int = 0,
) -> LyapunovExponent:
    """Measure the largest Lyapunov exponent of an analogue network's run, from its own start.

    A copy of the run gets the same strikes and draws, and differs a little in its states, currents, learning weights
    and delay lines. Whenever that difference has grown or shrunk, it is scaled back.

    In fixed point no difference is smaller than a step, so this is the growth of differences of a few steps or more.
    It tends to the twin's exponent as the words lengthen.

    Parameters
    ----------
    network : Network
        Leaky or McCulloch-Pitts PEs, with any clocks, delays, inputs and rules.
    ticks : int or Sweeps, optional
        How long to measure; at least 20 ticks. By default 400 times the longest time constant and delay together, and
        at least 2,000 sweeps.
    engine : {"compiled", "simpy", "float"}, optional
        As for `simulate`. "float" measures the real equations, and the others the circuit in fixed point.
    warm_up : int or Sweeps, optional
        How long to run first, so that the run reaches its attractor and the difference its fastest direction. By
        default a quarter of `ticks`.
    separation : float, optional
        The root mean square difference to keep, as a share of each signal's size. By default it is midway, on a log
        scale, between that size and the coarsest step of a format.
    seed : int, default 0
        The seed of the run, and of the first difference.

    Returns
    -------
    LyapunovExponent
        The exponent for one tick, and its interval.

    Examples
    --------
    The logistic map doubles a difference at each tick, on average, and ln 2 is 0.69.

    >>> import neurosim as ns
    >>> net = ns.Network()
    >>> x = net.population("x", 1, ns.McCullochPitts(lambda x: 4 * x * (1 - x)), initial=0.3)
    >>> _ = net.connect(x, x, [[1]])
    >>> round(ns.lyapunov(net, 500, engine="float").exponent, 2)
    0.69
    """
    reason = why_not_analogue(network)
    if reason is not None:
        raise InputError(f"{reason}, so no difference in it is small; use ns.damage_spreading")
    if separation is not None and not 0 < number(separation, "separation") < 1:
        raise InputError(f"separation is {separation}; give a share of a signal's size, such as 1e-6")
    simulator = Simulator(network, whole_number(seed, "seed"), engine, tolerance=0)
    response = longest_lag(network) * network.sweep + simulator.plan.max_delay
    usual = math.ceil(max(_DEFAULT_LAGS * response, _LEAST_DEFAULT_SWEEPS * network.sweep))
    measured = _duration(usual if ticks is None else ticks, network, "ticks", _STRETCHES)
    first = _duration(measured // 4 if warm_up is None else warm_up, network, "warm_up", 0)
    limits.TICKS.check(first + measured)

    pair = _Pair(simulator, separation)
    ends = first + np.arange(_STRETCHES + 1) * measured // _STRETCHES
    growths = []
    with progress("following two copies", first + measured) as report:
        for end in ends.tolist():
            growths.append(pair.run_to(end))
            report(end)
    del growths[0]  # the warm-up
    merges = sum(growth.merges for growth in growths)
    stretches = np.array([growth.logarithm for growth in growths]) / np.diff(ends)
    exponent = float(np.average(stretches, weights=np.diff(ends)))
    low, high = map(float, student(exponent, stretches.std(ddof=1), _STRETCHES))
    if simulator.plan.is_float and all(growth.merges for growth in growths):
        exponent = -math.inf
        low = -math.inf
        high = -math.inf
    at_rest = simulator.state.changed_at < ends[-2]
    return LyapunovExponent(exponent, (low, high), stretches, pair.separation, merges, bool(at_rest))


def _duration(given: int | Sweeps, network: Network, what: str, least: int) -> int:
    return whole_number(given.ticks(network.sweep) if isinstance(given, Sweeps) else given, what, least)


class _Growth(NamedTuple):
    logarithm: float
    merges: int


class _Coordinates:
    """A state as one vector of stored values: the outputs of the latest ticks, the variables, and all that learns."""

    def __init__(self, plan: Plan) -> None:
        limits.DELAYED_VALUES.check(plan.max_delay * plan.size)
        self._plan = plan
        initial = State.initial(plan)
        sizes = plan.chosen.sizes if plan.is_float else twin_plan(plan.network).chosen.sizes
        # Each stored value gets three rows: its scale, and the least and the most that it can hold.
        fields = {name: np.zeros((3, *getattr(initial, name).shape)) for name in ("outputs", "variables", "weights")}
        for signal, stored in plan.signals.items():
            if signal.removesuffix(".output") in plan.names - plan.population_names:
                continue  # an input is the same in both copies
            format = stored.word.format
            size = (sizes.get(signal) or 1) / float(stored.word.unit)
            ends = (-math.inf, math.inf) if format is None else (format.low, format.high)
            for row, value in zip(fields[stored.field], (1 / size, *ends), strict=True):
                row[stored.place] = value
        history = np.tile(fields["outputs"], plan.max_delay + 1)
        traces = np.tile([[0], [-math.inf], [math.inf]], initial.traces.size)
        columns = np.hstack([history, fields["variables"].reshape(3, -1), fields["weights"], traces])
        self.scales, self._lows, self._highs = columns  # a scale turns stored steps into shares of a signal's size
        self._is_free = self._lows < self._highs
        self._counted = np.count_nonzero(self.scales)

    def length(self, vector: Array) -> float:
        """The root mean square of a vector, in shares of each signal's size."""
        return math.sqrt(np.square(vector * self.scales).sum() / self._counted)

    def random_direction(self, key: int, number: int) -> Array:
        """A random difference. Each PE's output is off by the same amount all along its delay line."""
        plan = self._plan
        shares = 2 * random_shares(key, number, len(self.scales)) - 1
        shares[: (plan.max_delay + 1) * plan.size] = np.tile(shares[: plan.size], plan.max_delay + 1)
        return np.asarray(shares / np.where(self.scales > 0, self.scales, np.inf))

    def vector(self, state: State) -> Array:
        depth = self._plan.max_delay
        pes = state.recent[:, PE].astype(np.intp)
        rows = state.recent[:, TICK].astype(np.intp) - (state.tick - depth)
        # For each tick and PE, the place in `values` of the output that was sent then, if any.
        latest = np.zeros((depth + 1, len(state.outputs)), np.intp)
        latest[0] = np.arange(len(state.outputs))
        latest[rows, pes] = len(state.outputs) + np.arange(len(pes))
        values = np.concatenate([state.oldest_outputs(), state.recent[:, VALUE]])
        history = values[np.maximum.accumulate(latest)]
        return np.concatenate([history, state.variables, state.weights, state.traces], axis=None)

    def moved(self, vector: Array, step: Array) -> Array:
        """`vector + step`, as nearly as the formats can hold it."""
        moved = vector + (step if self._plan.is_float else np.rint(step))
        return np.where(self._is_free, moved.clip(self._lows, self._highs), vector).astype(vector.dtype)

    def state(self, vector: Array, like: State) -> State:
        """The state that has this vector, and is otherwise `like`."""
        depth = self._plan.max_delay
        ends = np.cumsum([(depth + 1) * like.outputs.size, like.variables.size, like.weights.size])
        history, variables, weights, traces = np.split(vector.copy(), ends)
        history = history.reshape(depth + 1, -1)
        rows, pes = np.nonzero(history[1:] != history[:-1])
        recent = np.column_stack([like.tick - depth + 1 + rows, pes, history[rows, pes], history[rows + 1, pes]])
        return like.at(
            like.tick,
            changed_at=like.tick,
            outputs=history[-1],
            variables=variables.reshape(like.variables.shape),
            weights=weights,
            traces=traces.reshape(like.traces.shape),
            recent=recent,
        )


class _Pair:
    """A run, and a copy that is kept near it."""

    def __init__(self, simulator: Simulator, separation: float | None) -> None:
        plan = simulator.plan
        self._run = simulator
        self._copy = simulator.copy()
        self._coordinates = _Coordinates(plan)
        self._step = _FLOAT_STEP if plan.is_float else float(self._coordinates.scales.max())
        self.separation = separation or max(math.sqrt(self._step), _LEAST_STEPS * self._step)
        if self.separation < self._step:
            raise InputError(f"separation is {separation}; give at least {self._step:.2g}, the coarsest step")
        # The logarithm of the growth to aim for between two scalings, well short of both the size and the step.
        self._aim = max(min(-math.log(self.separation), math.log(self.separation / self._step)) / 6, 0.1)
        self._leg = 1  # the ticks between two scalings
        self._directions = 0
        self._difference = self._new_direction()

    def _new_direction(self) -> Array:
        self._directions += 1
        return self._coordinates.random_direction(seed_key(self._run.seed), self._directions)

    def run_to(self, stop: int) -> _Growth:
        logarithm = 0.0
        merges = 0
        while self._run.tick < stop:
            ticks = min(self._leg, stop - self._run.tick)
            before, after = self._run_leg(ticks)
            if after == 0:
                merges += 1
                after = min(self._step / 2, before)
                self._difference = self._new_direction()
            growth = math.log(after / before)
            logarithm += growth
            if abs(growth) > self._aim:
                self._leg = max(int(ticks * self._aim / abs(growth)), 1)
            elif abs(growth) < self._aim / 2 and ticks == self._leg:
                self._leg *= 2
        return _Growth(logarithm, merges)

    def _run_leg(self, ticks: int) -> tuple[float, float]:
        """Put the copy at its separation, run both, and give their distances before and after."""
        coordinates = self._coordinates
        start = coordinates.vector(self._run.state)
        wanted = self.separation
        if self._run.plan.is_float:
            wanted *= max(coordinates.length(start), 1)  # floats get coarser as they grow
        while True:
            nearby = coordinates.moved(start, self._difference * (wanted / coordinates.length(self._difference)))
            if (nearby != start).any():
                break
            self._difference = self._new_direction()  # the old one pointed out of every format's range
        self._copy.restart(coordinates.state(nearby, self._run.state))
        end = coordinates.vector(self._run.run(ticks, record=False).after)
        self._difference = coordinates.vector(self._copy.run(ticks, record=False).after) - end
        return coordinates.length(nearby - start), coordinates.length(self._difference)
