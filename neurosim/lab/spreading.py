"""How a small difference between two copies of a network grows or heals."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from neurosim import limits
from neurosim.arrays import Array, number, numbers, whole_number
from neurosim.engines.batch.threshold_batch import ThresholdBatch
from neurosim.engines.batch.threshold_network import ThresholdNetwork
from neurosim.engines.simulator import Simulator
from neurosim.errors import FormatOverflowError, InputError
from neurosim.fixed.rounding import Mode
from neurosim.lab.analogue.damage import default_distances, distances_after, spread_of_nudges
from neurosim.lab.analogue.equations import analogue_populations
from neurosim.lab.analogue.states import AnalogueEnsemble
from neurosim.lab.curves import Curve, shares
from neurosim.lab.starts import Ensemble, choose, ticks_in, with_fresh_clocks
from neurosim.network.clocks import Sweeps
from neurosim.network.network import Network
from neurosim.progress import progress

_OUTPUTS_AT_A_TIME = 1 << 19
_DEFAULT_DISTANCES = np.linspace(0, 0.5, 11)


class Noise(Mode):
    """Whether a twin gets the same strikes and draws as the run that it was copied from."""

    SHARED = "shared"
    INDEPENDENT = "independent"


def damage_spreading(
    network: Network,
    sweeps: float = 20,
    *,
    flips: int = 1,
    nudge: float | None = None,
    noise: str = "shared",
    warm_up: float = 0,
    trials: int = 32,
    seed: int = 0,
) -> Curve:
    """Measure the distance between a run and its damaged twin, sweep by sweep.

    If all PEs have two levels, the distance is the share of them that differ. If some are analogue, it is the root mean
    square difference of the PEs' states: `u` of a leaky PE, and the output of any other.

    Parameters
    ----------
    network : Network
        Each trial starts from its own start.
    sweeps : float, default 20
        How long to follow the two after the damage.
    flips : int, default 1
        How many random PEs change in the twin. One with two levels flips, and an analogue one is nudged.
    nudge : float, optional
        How far an analogue PE's state is moved, up or down. By default a thousandth of the size that its population's
        states reach, and at least a step of their format.
    noise : {"shared", "independent"}, default "shared"
        Whether both get the same strikes and draws, or each its own.
    warm_up : float, default 0
        The sweeps to run before the damage.
    trials : int, default 32
        How many pairs to follow.
    seed : int, default 0
        Chooses the flips, the strikes and the draws.

    Returns
    -------
    Curve
        The distance against the sweeps since the damage. A pair in which an open format overflows counts as unsettled.

    Examples
    --------
    A ring carries damage round unchanged.

    >>> import neurosim as ns
    >>> net = ns.Network()
    >>> ring = net.population("ring", 10)
    >>> _ = net.connect(ring, ring, ns.ring(10))
    >>> ns.damage_spreading(net, 3, flips=5).mean.tolist()
    [0.5, 0.5, 0.5, 0.5]
    """
    is_analogue = bool(analogue_populations(network))
    twin_stream = int(Noise(noise) is Noise.INDEPENDENT)
    flips = whole_number(flips, "flips", 0)
    size = sum(group.size for group in network.populations)
    if flips > size:
        raise InputError(f"flips is {flips}; the network has only {size} PEs")
    if nudge is not None and not (is_analogue and number(nudge, "nudge") > 0):
        raise InputError(f"nudge is {nudge}; give more than 0, and only for a network with analogue PEs")
    ticks = ticks_in(sweeps, network)
    damage_tick = ticks_in(warm_up, network, "warm_up")
    ticks_per_sweep = Sweeps(1).ticks(network.sweep)
    trials = whole_number(trials, "trials", 1)
    limits.SAMPLES.check(trials * (ticks // ticks_per_sweep + 1))
    stops = np.arange(damage_tick, damage_tick + ticks + 1, ticks_per_sweep)
    elapsed = (stops - damage_tick) / network.sweep
    if is_analogue:
        nudged = AnalogueEnsemble(network, seed, near_own_start=True, nudge=nudge)
        rows = _each_trial(
            trials, "spreading damage", lambda trial: spread_of_nudges(nudged, trial, flips, twin_stream, stops)
        )
        return Curve("sweeps", "distance", elapsed, rows, most=math.inf)
    ensemble = Ensemble(network, seed)
    twins = _Twins(ensemble, twin_stream)
    distances = np.full((trials, len(stops)), flips / ensemble.size)
    for some_trials in twins.trials_in_parts(trials, 1, "spreading damage"):
        originals = some_trials[:1] if ensemble.plan.deterministic else some_trials  # with no noise, all runs are alike
        starts = np.tile(ensemble.own_start, (len(originals), 1))
        flipped = choose(flips, ensemble.size, ensemble.key, some_trials).reshape(len(originals), -1, ensemble.size)
        found = twins.distances(originals, starts, flipped, stops)
        distances[some_trials, 1:] = found.reshape(len(some_trials), len(stops) - 1)
    return Curve("sweeps", "distance", elapsed, distances)


def derrida(
    network: Network, distances: ArrayLike | None = None, *, sweeps: float = 1, trials: int = 100, seed: int = 0
) -> Curve:
    """Measure the distance between two random states after some sweeps, against the distance before.

    Both get the same strikes and draws. A curve that starts above the diagonal means that small damage grows.

    Parameters
    ----------
    network : Network
        Its PEs have two levels, or some are analogue. `damage_spreading` defines the distance for each case, and
        `sample_landscape` the random states.
    distances : array_like of float, optional
        The distances at first. By default one PE, and 0 to 0.5 in steps of 0.05. Analogue states are moved in a random
        direction, as far as named formats allow; by default by those shares of the range of a random state.
    sweeps : float, default 1
        How long to run each pair.
    trials : int, default 100
        How many pairs to run for each distance.
    seed : int, default 0
        Chooses the states, the strikes and the draws.

    Returns
    -------
    Curve
        The distance after against the distance before. A pair in which an open format overflows counts as unsettled.

    Examples
    --------
    >>> import neurosim as ns
    >>> net = ns.Network()
    >>> pes = net.population("pes", 100, ns.Threshold(levels=(-1, 1)))
    >>> _ = net.connect(pes, pes, ns.random_patterns(100, 100))
    >>> bool(ns.derrida(net, [0.05]).mean[0] > 0.1)
    True
    """
    trials = whole_number(trials, "trials", 1)
    if analogue_populations(network):
        return _analogue_derrida(network, distances, sweeps, trials, seed)
    ensemble = Ensemble(network, seed)
    twins = _Twins(ensemble, twin_stream=0)
    if distances is None:
        distances = np.append(1 / ensemble.size, _DEFAULT_DISTANCES)
    flip_counts = np.unique(np.rint(shares(distances, "distances") * ensemble.size).astype(int))
    limits.SAMPLES.check(trials * len(flip_counts))
    stops = np.array([0, ticks_in(sweeps, network)])
    after = np.empty((trials, len(flip_counts)))
    for some_trials in twins.trials_in_parts(trials, len(flip_counts), "comparing pairs"):
        starts = ensemble.random_starts(int(some_trials[0]), len(some_trials))
        flipped = choose(flip_counts, ensemble.size, ensemble.key, some_trials)
        after[some_trials] = twins.distances(some_trials, starts, flipped, stops)[..., 0]
    return Curve("distance before", "distance after", flip_counts / ensemble.size, after)


def _analogue_derrida(network: Network, distances: ArrayLike | None, sweeps: float, trials: int, seed: int) -> Curve:
    ticks = ticks_in(sweeps, network)
    given = np.atleast_1d(numbers(0 if distances is None else distances, "distances"))
    if given.ndim > 1 or given.size == 0 or given.min() < 0:
        raise InputError("distances must be a list of numbers, none of them negative")
    ensemble = AnalogueEnsemble(network, seed, reach=None if distances is None else float(given.max()))
    before = default_distances(ensemble) if distances is None else np.unique(given).astype(float)
    limits.SAMPLES.check(trials * len(before))
    after = _each_trial(trials, "comparing pairs", lambda trial: distances_after(ensemble, trial, before, ticks))
    return Curve("distance before", "distance after", before, after, most=math.inf)


def _each_trial(trials: int, description: str, measure: Callable[[int], Array]) -> Array:
    rows = []
    with progress(description, trials) as report:
        for trial in range(trials):
            rows.append(measure(trial))
            report(trial + 1)
    return np.array(rows)


class _Twins:
    """Runs of a network, each beside some copies in which PEs have flipped. All share one lowering, and its formats."""

    def __init__(self, ensemble: Ensemble, twin_stream: int) -> None:
        self.ensemble = ensemble
        self._twin_stream = twin_stream  # 0 if the twins share their strikes and draws
        self._batch = ThresholdBatch.of(ThresholdNetwork.of(ensemble.plan))

    def trials_in_parts(self, trials: int, twins_per_trial: int, description: str) -> Iterator[Array]:
        """The numbers of the trials, as many at a time as can be run together."""
        length = 1 if self._batch is None else max(_OUTPUTS_AT_A_TIME // (twins_per_trial * self.ensemble.size), 1)
        with progress(description, trials) as report:
            for first in range(0, trials, length):
                yield np.arange(first, min(first + length, trials))
                report(first + length)

    def distances(self, trials: Array, starts: Array, flipped: Array, stops: Array) -> Array:
        """The share of PEs in which each trial's twins differ from it, at each of the ticks `stops[1:]`.

        A trial runs from its row of `starts`. At `stops[0]` its twins are made, one for each of its rows of `flipped`.
        The result has the shape (trials, twins, ticks). It is NaN for a pair in which an open format overflows.
        """
        if self._batch is not None:
            return self._in_kernel(self._batch, trials, starts, flipped, stops)
        rows = zip(trials.tolist(), starts, flipped, strict=True)
        return np.array([self._on_engine(trial, start, flips, stops) for trial, start, flips in rows])

    def _in_kernel(self, batch: ThresholdBatch, trials: Array, starts: Array, flipped: Array, stops: Array) -> Array:
        trial_count, twin_count, size = flipped.shape
        keys = np.empty((trial_count, 1 + twin_count), np.int64)
        keys[:, 0] = self.ensemble.keys(trials)
        keys[:, 1:] = self.ensemble.keys(trials, self._twin_stream)[:, None]
        originals = batch.advance(starts, keys[:, 0], 0, int(stops[0]))[:, None]
        runs = np.concatenate([originals, originals ^ flipped], axis=1)
        distances = np.empty((trial_count, twin_count, len(stops) - 1))
        for leg, (start, stop) in enumerate(pairwise(map(int, stops))):
            runs = batch.advance(runs.reshape(-1, size), keys.ravel(), start, stop).reshape(runs.shape)
            distances[..., leg] = _share_that_differs(runs[:, 1:], runs[:, :1])
        return distances

    def _on_engine(self, trial: int, start: Array, flipped: Array, stops: Array) -> Array:
        ensemble = self.ensemble
        distances = np.full((len(flipped), len(stops) - 1), np.nan)
        simulator = ensemble.start(start, ensemble.seed(trial))
        try:
            state = simulator.run(int(stops[0]), record=False).after
            original = self._outputs_at(simulator, stops)
        except FormatOverflowError:
            return distances
        if self._twin_stream:
            state = with_fresh_clocks(state)
        for row, flips in enumerate(flipped):
            twin = ensemble.start(ensemble.bits(state) ^ flips, ensemble.seed(trial, self._twin_stream), state)
            with suppress(FormatOverflowError):
                distances[row] = _share_that_differs(original, self._outputs_at(twin, stops))
        return distances

    def _outputs_at(self, simulator: Simulator, stops: Array) -> Array:
        """A row for each of the evenly spaced ticks `stops[1:]`, from a simulator at `stops[0]`."""
        ticks = int(stops[-1] - stops[0])
        if len(stops) <= 2:  # no trace is needed, so there is no limit on events
            last = self.ensemble.bits(simulator.run(ticks, record=False).after)
            return np.tile(last, (len(stops) - 1, 1))
        run = simulator.run(ticks, record=self.ensemble.names, every=int(stops[1] - stops[0]))
        return np.hstack([run.trace(name)[1:] for name in self.ensemble.names])


def _share_that_differs(left: Array, right: Array) -> Array:
    """The share of the entries that differ, along the last axis."""
    differs = (left != right).view(np.uint8)
    return np.asarray(differs.sum(axis=-1, dtype=np.int32) / differs.shape[-1])
