"""How a small difference between two copies of a network grows or heals."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from neurosim import limits
from neurosim.arrays import Array, number, whole_number
from neurosim.engines.simulator import Simulator
from neurosim.errors import InputError
from neurosim.fixed.rounding import Mode
from neurosim.lab.curves import Curve, shares
from neurosim.lab.gates import Gates, Update
from neurosim.lab.starts import Ensemble, choose
from neurosim.lab.walkers import Walker
from neurosim.network.clocks import Sweeps
from neurosim.network.network import Network
from neurosim.progress import progress

_BATCH = 1 << 19  # outputs at a time

Advance = Callable[[Array, Array, int, int], Array]  # as `Walker.advance`


class Noise(Mode):
    SHARED = "shared"
    INDEPENDENT = "independent"


def damage_spreading(
    network: Network,
    sweeps: float = 20,
    *,
    flips: int = 1,
    noise: str = "shared",
    warm_up: float = 0,
    trials: int = 32,
    seed: int = 0,
) -> Curve:
    """The share of PEs that differ between a run and its twin, sweep by sweep.

    Each trial runs for `warm_up` sweeps from the network's initial outputs. Then `flips` random PEs flip in
    its twin. With "shared" noise both get the same strikes and draws, and with "independent" their own.
    """
    ensemble, shared, sweep = Ensemble(network, seed), Noise(noise) is Noise.SHARED, network.sweep
    if (flips := whole_number(flips, "flips", 0)) > ensemble.size:
        raise InputError(f"flips is {flips}; the network has only {ensemble.size} PEs")
    ticks, lead = (Sweeps(number(*given, 0)).ticks(sweep) for given in ((sweeps, "sweeps"), (warm_up, "warm_up")))
    every, trials = Sweeps(1).ticks(sweep), whole_number(trials, "trials", 1)
    limits.SAMPLES.check(trials * (ticks // every + 1))
    advance, distances = _quick_advance(ensemble), np.empty((trials, ticks // every + 1))
    for batch in _batches(trials, ensemble.size, "spreading damage", 1 if advance is None else trials):
        flipped = choose(flips, ensemble.size, ensemble.key, batch)[:, 0]
        if advance is None:
            distances[batch] = _twins_apart(ensemble, int(batch[0]), flipped[0], shared, lead, ticks)
            continue
        keys = ensemble.keys(batch[:1] if ensemble.plan.deterministic else batch)  # one run may serve every twin
        own = advance(np.tile(ensemble.bits(ensemble.initial), (len(keys), 1)), keys, 0, lead)
        twins, twin_keys = own ^ flipped, ensemble.keys(batch, twin=int(not shared))
        for column, stop in enumerate(range(lead, lead + ticks + 1, every)):
            start = max(stop - every, lead)
            own, twins = advance(own, keys, start, stop), advance(twins, twin_keys, start, stop)
            distances[batch, column] = _distance(own, twins)
    return Curve("sweeps", "distance", np.arange(0, ticks + 1, every) / sweep, distances)


def derrida(network: Network, distances: Any = None, *, sweeps: float = 1, trials: int = 100, seed: int = 0) -> Curve:
    """The distance between two random states after `sweeps` of shared noise, against that before.

    Distances are shares of the PEs. A curve that starts above the diagonal means that small damage grows.
    """
    ensemble, trials = Ensemble(network, seed), whole_number(trials, "trials", 1)
    if distances is None:
        distances = np.r_[1 / ensemble.size, np.linspace(0, 0.5, 11)]
    counts = np.unique(np.rint(shares(distances, "distances") * ensemble.size).astype(int))
    limits.SAMPLES.check(trials * len(counts))
    ticks = Sweeps(number(sweeps, "sweeps", 0)).ticks(network.sweep)
    advance, after = _quick_advance(ensemble), np.empty((trials, len(counts)))
    for batch in _batches(trials, ensemble.size * len(counts), "comparing pairs", 1 if advance is None else trials):
        flipped = choose(np.r_[0, counts], ensemble.size, ensemble.key, batch)
        starts = (ensemble.random_starts(int(batch[0]), len(batch))[:, None] ^ flipped).reshape(-1, ensemble.size)
        if advance is None:
            runs = (ensemble.start(bits, ensemble.seed(int(batch[0]))).run(ticks, record=False) for bits in starts)
            ends = np.array([[ensemble.bits(run.after) for run in runs]])
        else:
            ends = advance(starts, ensemble.keys(batch).repeat(len(counts) + 1), 0, ticks).reshape(flipped.shape)
        after[batch] = _distance(ends[:, 1:], ends[:, :1])
    return Curve("distance before", "distance after", counts / ensemble.size, after)


def _batches(trials: int, outputs: int, description: str, most: int) -> Iterator[Array]:
    """The trials' numbers, a few at a time, where each has so many `outputs`."""
    step = min(max(_BATCH // outputs, 1), most)
    with progress(description, trials) as report:
        for first in range(0, trials, step):
            yield np.arange(first, min(first + step, trials))
            report(first + step)


def _quick_advance(ensemble: Ensemble) -> Advance | None:
    """None if only an engine can run the network."""
    if (gates := Gates.of(ensemble.plan)) is None or (walker := Walker.of(gates)) is None:
        return None
    if gates.is_dense or Update.of(ensemble.plan) is Update.ASYNCHRONOUS:
        return walker.advance

    def abreast(bits: Array, keys: Array, start: int, stop: int) -> Array:
        """One sparse product takes all the runs through a tick, sooner than events would."""
        for _ in range(start, stop):
            bits = gates.step(bits)
        return bits

    return abreast


def _distance(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("...j->...", (left != right).view(np.uint8), dtype=np.int32) / left.shape[-1])


def _twins_apart(ensemble: Ensemble, trial: int, flipped: Array, shared: bool, lead: int, ticks: int) -> Array:
    """One trial of `damage_spreading`, on the engine."""

    def trajectory(simulator: Simulator) -> Array:
        run = simulator.run(ticks, record=ensemble.names, every=Sweeps(1).ticks(simulator.network.sweep))
        return np.hstack([run.trace(name) for name in ensemble.names])

    simulator = ensemble.start(ensemble.bits(ensemble.initial), ensemble.seed(trial))
    state, own = simulator.run(lead, record=False).after, trajectory(simulator)
    if not shared:
        state = replace(state, due=np.zeros_like(state.due))  # the next strikes are already drawn
    twin = ensemble.start(ensemble.bits(state) ^ flipped, ensemble.seed(trial, twin=int(not shared)), state)
    return _distance(own, trajectory(twin))
