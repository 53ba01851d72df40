"""The distance between runs of an analogue network and their displaced twins."""

from contextlib import suppress

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.simulator import Simulator
from neurosim.errors import FormatOverflowError
from neurosim.lab.analogue.states import AnalogueEnsemble
from neurosim.lab.starts import choose, random_shares, with_fresh_clocks


def spread_of_nudges(ensemble: AnalogueEnsemble, trial: int, count: int, twin_stream: int, stops: Array) -> Array:
    """The distance between a run and its twin at each of the ticks `stops`; NaN if either run overflows.

    The twin is made at the first of those ticks, by changing `count` PEs.
    """
    distances = np.full(len(stops), np.nan)
    chosen = choose(count, ensemble.size, ensemble.key, trial)[0, 0]
    signs = np.sign(random_shares(ensemble.key, trial, ensemble.size) - 0.5)
    with suppress(FormatOverflowError):
        simulator = ensemble.start_as_described(ensemble.seed(trial))
        state = simulator.run(int(stops[0]), record=False).after
        original = _states_at(ensemble, simulator, stops)
        if twin_stream:
            state = with_fresh_clocks(state)
        twin = ensemble.start(ensemble.nudged(original[0], chosen, signs), ensemble.seed(trial, twin_stream), state)
        distances = _root_mean_square(_states_at(ensemble, twin, stops) - original)
    return distances


def default_distances(ensemble: AnalogueEnsemble) -> Array:
    """Eleven distances, from 0 to half the size of a random state."""
    return np.asarray(np.linspace(0, 0.5, 11) * _root_mean_square(ensemble.spreads))


def distances_after(ensemble: AnalogueEnsemble, trial: int, distances: Array, ticks: int) -> Array:
    """Move a random start by each of `distances`, in one random direction, and give the distances after `ticks`."""
    after = np.full(len(distances), np.nan)
    start = ensemble.random_start(2 * trial)
    direction = (random_shares(ensemble.key, 2 * trial + 1, ensemble.size) - 0.5) * ensemble.spreads
    direction /= _root_mean_square(direction)

    def end_of(states: Array) -> Array:
        return ensemble.states(ensemble.start(states, ensemble.seed(trial)).run(ticks, record=False).after)

    with suppress(FormatOverflowError):
        original = end_of(start)
        for column, distance in enumerate(distances):
            with suppress(FormatOverflowError):
                after[column] = _root_mean_square(end_of(start + distance * direction) - original)
    return after


def _states_at(ensemble: AnalogueEnsemble, simulator: Simulator, stops: Array) -> Array:
    ends = [simulator.run(stop - simulator.tick, record=False).after for stop in stops.tolist()]
    return np.array([ensemble.states(state) for state in ends])


def _root_mean_square(values: Array) -> Array:
    return np.asarray(np.sqrt(np.square(values).mean(axis=-1)))
