"""A short float run of a hurried copy of the network, to see how large its signals get.

Its seed is fixed and its work is bounded. Its values are rounded to 32 significant bits at each step, so that the last
bits of a machine's `tanh` or `exp` do not reach the formats.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from neurosim.arrays import Array, magnitude
from neurosim.fixed.draws import seed_key
from neurosim.fixed.format import Fixed
from neurosim.fixed.tables import sample
from neurosim.lowering.formats.hurry import Hurried, hurried
from neurosim.lowering.formats.tables import Interval
from neurosim.lowering.formats.trends import DIVERGED, Expectation, Track
from neurosim.lowering.plan import Link, PopulationPlan
from neurosim.lowering.real.learning import clipped
from neurosim.lowering.real.network import RealNetwork
from neurosim.lowering.real.plan import real_plan
from neurosim.lowering.weights import Weights
from neurosim.network.network import Network
from neurosim.network.plain import settle
from neurosim.network.populations import Input, Population
from neurosim.network.timescales import lag

_WORK = 4 * 10**7  # synapses times steps, unless a signal needs more steps to cross the network
_MOST_STEPS = 2**14
_USUAL_STEPS = 256  # after the inputs end; a network gets more only if it is slowly coming to rest
_TIME_CONSTANTS = 12  # for which such a network is followed
_QUICK_LAG = 8  # the steps in the longest time constant or delay
_CAREFUL_LAG = 128  # the same in a second trial, if hurrying may be what made the first one explode
_SIGNIFICANT_BITS = 32
_LEARNING_PACE = 0.1  # hurried learning moves weights by this share of their peak in a step
_MOST_BOOST = 1000  # the most firings that a step of learning stands for, once the inputs have ended


class TrialResult(NamedTuple):
    signals: dict[str, Expectation]
    arguments: dict[str, Interval]  # of each population's activation
    pe_peaks: dict[str, Array]  # of each population's outputs, for each PE
    relaxation_ticks: float


def run_trial(network: Network, incoming: Mapping[str, Sequence[Weights]]) -> TrialResult:
    most_steps = min(_WORK // (network.synapse_count + network.size), _MOST_STEPS)
    trial = _Trial(network, hurried(network, incoming, _QUICK_LAG, most_steps, damped=False))
    trial.run(most_steps)
    if trial.explodes and (trial.fast.stride > 1 or network.sweep > 1) and most_steps > _CAREFUL_LAG:
        trial = _Trial(network, hurried(network, incoming, _CAREFUL_LAG, most_steps, damped=True))
        trial.run(most_steps)
    return trial.result()


class _WatchedActivation:
    """An activation that keeps its latest argument. It saturates where the population names a format, and is finite."""

    def __init__(self, population: Population) -> None:
        neuron = population.neuron
        self._function: Callable[[Any], Any] = neuron.activation
        self._formats = [each for each in (getattr(neuron, "state_format", None), neuron.argument_format) if each]
        self._limit = DIVERGED
        if population.accumulator is not None:
            self._limit = -population.accumulator.min + population.accumulator.max + magnitude(neuron.thetas)
        self.argument = np.zeros(population.size)
        self.seen = Interval(math.inf, -math.inf)

    def __call__(self, argument: Array) -> Array:
        argument = _finite(argument, self._limit)
        for format in self._formats:
            argument = argument.clip(format.min, format.max)
        self.argument = argument
        self.seen = Interval(min(self.seen.least, argument.min()), max(self.seen.greatest, argument.max()))
        return _finite(sample(self._function, argument), DIVERGED)


class _Trial:
    def __init__(self, network: Network, fast: Hurried) -> None:
        self.fast = fast
        self._description = network
        self._activations: dict[str, _WatchedActivation] = {}
        for group in fast.network.populations:
            if hasattr(group.neuron, "activation"):
                self._activations[group.name] = _WatchedActivation(group)
                watched = copy(group.neuron)
                settle(watched, activation=self._activations[group.name])  # the neuron's own checks would call it
                fast.network.groups[group.name] = replace(group, neuron=watched)
        self._plan = real_plan(fast.network)
        self._memory = self._plan.initial_values()
        self._network = RealNetwork(self._plan, seed_key(0), self._memory, 0)
        self._striking = {group: np.ones(group.size, bool) for group in self._plan.populations}
        self._pe_peaks = np.abs(self._memory.outputs)
        self._steps = 0
        # If so, no change can be on its way while all the tracks are still.
        self._sees_everything = all(
            name in self._activations or isinstance(group, Input) for name, group in fast.network.groups.items()
        )

        self._learners = {link.connection.name: link for link in self._plan.learners}
        self._named: dict[str, Fixed] = {}  # the formats that the description gives, by signal
        self._latest: dict[str, Array] = {}
        self._tracks: dict[str, Track] = {}
        for planned in self._plan.populations:
            self._watch(planned)
        for link in self._plan.learners:
            self._track(link.connection.name, 1, link.connection.format)

    def _watch(self, planned: PopulationPlan) -> None:
        group: Any = self.fast.network[planned.name]
        if planned.name in self._activations:
            self._track(f"{planned.name}.output", lag(group), group.neuron.format)
            self._track(f"{planned.name}.argument", lag(group), None)
        if group.integrates:
            for name in planned.variables:
                self._track(f"{planned.name}.{name}", lag(group), getattr(group.neuron, f"{name}_format", None))

    def _track(self, signal: str, lag: float, named: Fixed | None) -> None:
        self._latest[signal] = self._values(signal).copy()
        self._tracks[signal] = Track(lag, [magnitude(self._latest[signal])])
        if named is not None:
            self._named[signal] = named

    def _values(self, signal: str) -> Array:
        """A view of a signal's present values."""
        if signal not in self._plan.signals:
            return self._activations[signal.removesuffix(".argument")].argument
        stored = self._plan.signals[signal]
        return np.asarray(getattr(self._memory, stored.field)[stored.place])

    @property
    def explodes(self) -> bool:
        return any(track.explodes(self.fast.driven_steps) for track in self._tracks.values())

    def run(self, most_steps: int) -> None:
        """Run through the inputs, and then for twice as long each time, until the signals' sizes are clear."""
        driven = self.fast.driven_steps
        free = max(min(4 * max(self.fast.response_steps, 8), most_steps), self.fast.response_steps + 8)
        while self._advance(driven + free) and 2 * free <= most_steps:
            if free >= _USUAL_STEPS and self.explodes:
                break
            tracks = self._tracks.values()
            slowest = max(track.decay_steps(driven) or 0 for track in tracks)
            is_building_up = free < _TIME_CONSTANTS * slowest and any(track.grows(driven) for track in tracks)
            if not is_building_up and not (free < _USUAL_STEPS and any(track.is_moving for track in tracks)):
                break
            free *= 2

    def _advance(self, stop: int) -> bool:
        """Run to the step `stop`. Give False if the network has stopped moving, or diverged, by then."""
        crossed = self.fast.driven_steps + self.fast.response_steps + 1  # by then any change has reached every PE
        still_steps = 0
        while self._steps < stop:
            self._step()
            if any(track.peaks[-1] >= DIVERGED for track in self._tracks.values()):
                return False
            moves = any(track.motions[-1] for track in self._tracks.values())
            is_still = self._steps > self.fast.driven_steps and not moves
            still_steps = still_steps + 1 if is_still else 0
            if still_steps > self._plan.max_delay and (self._sees_everything or self._steps >= crossed):
                for track in self._tracks.values():
                    track.stay(5 * max(self._steps, crossed) - self._steps)
                return False
        return True

    def _step(self) -> None:
        self._steps += 1
        self._network.remember(self._steps - 1)
        self._network.follow_inputs(self._steps)
        self._network.fire(self._steps, self._striking)
        for values in filter(np.size, self._memory):
            mantissas, exponents = np.frexp(_finite(values, DIVERGED))
            np.ldexp(np.rint(mantissas * 2**_SIGNIFICANT_BITS), exponents - _SIGNIFICANT_BITS, out=values)
        for signal, track in self._tracks.items():
            values = self._values(signal)
            motion = magnitude(values - self._latest[signal])
            if signal in self._learners and motion:
                values[:] = self._boosted(self._learners[signal], self._latest[signal], values, motion)
            if signal in self._named:
                format = self._named[signal]
                is_output = signal.endswith(".output")
                values[:] = format.quantize(values) if is_output else values.clip(format.min, format.max)
                motion = min(motion, magnitude(values - self._latest[signal]))
            track.see(values, motion)
            self._latest[signal] = values.copy()
        np.maximum(self._pe_peaks, np.abs(self._memory.outputs), out=self._pe_peaks)

    def _boosted(self, link: Link, before: Array, after: Array, motion: float) -> Array:
        """Slow learning, taken in larger steps: a step stands for many firings."""
        target: Any = self._description[link.target.name]
        firings = self.fast.skipped * self.fast.stride / target.clock.sweep(target.size)
        most = firings if self._steps <= self.fast.driven_steps else _MOST_BOOST
        boost = max(min(_LEARNING_PACE * magnitude(before) / motion, most), 1)
        return clipped(link.connection.rule, before + boost * (after - before))  # type: ignore[arg-type]

    def result(self) -> TrialResult:
        driven = self.fast.driven_steps
        early_step = driven + self.fast.response_steps + 1
        signals = {
            name: track.expectation(driven, early_step, self.fast.skipped) for name, track in self._tracks.items()
        }
        relaxation = max(signals[name].time_constant * track.lag for name, track in self._tracks.items())
        return TrialResult(
            signals,
            arguments={name: activation.seen for name, activation in self._activations.items()},
            pe_peaks={group.name: self._pe_peaks[group.pes] for group in self._plan.populations},
            relaxation_ticks=relaxation * max(self.fast.stride, self._description.sweep),
        )


def _finite(values: Array, limit: float) -> Array:
    return np.asarray(np.fmax(np.fmin(values, limit), -limit))  # unlike `clip`, these leave no NaN
