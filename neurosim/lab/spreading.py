"""How a small difference between two copies of a network grows or heals."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from neurosim import limits
from neurosim.arrays import Array, number, whole_number
from neurosim.errors import InputError
from neurosim.fixed.rounding import Mode
from neurosim.lab.curves import Curve, shares
from neurosim.lab.gates import Gates, obstacle
from neurosim.lab.landscapes.exact import Update
from neurosim.lab.starts import Ensemble, ranks
from neurosim.network.clocks import Sweeps
from neurosim.network.network import Network
from neurosim.progress import progress

_BATCH = 1 << 24  # starts times synapses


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
    distances = np.empty((trials, ticks // every + 1))
    with progress("spreading damage", trials) as report:
        for trial in range(trials):
            own_seed, twin_seed = ensemble.seed(trial), ensemble.seed(trial, twin=int(not shared))
            state = ensemble.start(ensemble.bits(ensemble.initial), own_seed).run(lead, record=False).after
            own = _trajectory(ensemble, ticks, every)
            if not shared:
                state = replace(state, due=np.zeros_like(state.due))  # the next strikes are already drawn
            flipped = ranks(ensemble.size, ensemble.key, np.array([trial]))[0] < flips
            ensemble.start(ensemble.bits(state) ^ flipped, twin_seed, state)
            distances[trial] = (own != _trajectory(ensemble, ticks, every)).mean(axis=1)
            report(trial + 1)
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

    advance, after = _stepper(ensemble, sweeps), np.empty((trials, len(counts)))
    batch = max(_BATCH // ((ensemble.size + network.synapse_count) * len(counts)), 1)
    with progress("comparing pairs", trials) as report:
        for first in range(0, trials, batch):
            numbers = np.arange(first, min(first + batch, trials))
            flips = ranks(ensemble.size, ensemble.key, numbers)[:, None] < np.r_[0, counts][:, None]
            ends = advance(ensemble.random_starts(first, len(numbers))[:, None] ^ flips, numbers)
            after[numbers] = (ends[:, 1:] != ends[:, :1]).mean(axis=2)
            report(first + batch)
    return Curve("distance before", "distance after", counts / ensemble.size, after)


def _stepper(ensemble: Ensemble, sweeps: float) -> Callable[[Array, Array], Array]:
    """A function from each trial's starts, and the trials' numbers, to the states after `sweeps`."""
    plan = ensemble.plan
    ticks = Sweeps(number(sweeps, "sweeps", 0)).ticks(plan.network.sweep)

    def on_the_engine(starts: Array, trials: Array) -> Array:
        ends = np.empty_like(starts)
        for row, twin in np.ndindex(starts.shape[:2]):
            simulator = ensemble.start(starts[row, twin], ensemble.seed(int(trials[row])))
            ends[row, twin] = ensemble.bits(simulator.run(ticks, record=False).after)
        return ends

    if obstacle(plan) or Update.of(plan) is Update.ASYNCHRONOUS or not (gates := Gates.of(plan)).is_prompt:
        return on_the_engine

    def all_at_once(starts: Array, trials: Array) -> Array:
        bits = starts.reshape(-1, ensemble.size)
        for _ in range(ticks):
            bits = gates.step(bits)
        return bits.reshape(starts.shape)

    return all_at_once


def _trajectory(ensemble: Ensemble, ticks: int, every: int) -> Array:
    run = ensemble.simulator.run(ticks, record=ensemble.names, every=every)
    return np.hstack([run.trace(name) for name in ensemble.names])
