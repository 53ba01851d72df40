"""Many starts of a network of threshold PEs with no delays. Each ends as it would on a general engine."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from neurosim.arrays import Array, magnitude, narrowest_integer
from neurosim.engines.batch.endings import LIMIT_CYCLE, UNDECIDED, UNSETTLED, Endings
from neurosim.engines.batch.local_fields import LocalFields
from neurosim.engines.batch.threshold_kernel import Stretch, ThresholdLayer, Turns, run_starts
from neurosim.engines.batch.threshold_network import ThresholdNetwork, Update
from neurosim.lowering.clocks import NEVER, SEQUENTIAL, SYNCHRONOUS, TIMED
from neurosim.lowering.neurons.threshold import goes_high
from neurosim.network.neurons import Tie

_CACHED_ORDERS = 16
SYNAPSES_PER_PE = 16  # a PE costs about as much as so many synapses do
# A kernel does not hear Ctrl-C. These bound its work, in synapses swept: for one call, and for one start.
_WORK_PER_CALL = 10**9
_WORK_PER_START = 2 * 10**10
_MOST_SWEEPS = 1024  # a longer run is left to the general engine
_TRIAL_SWEEPS = 128  # but it is first tried for so many, in case it settles

# What gives a sum of zero the meaning of each tie: `theta` and `hold_on_tie`.
_AT_ZERO = {Tie.LOW: (0, 0), Tie.HIGH: (-1, 0), Tie.HOLD: (0, 1)}


def are_fixed_points(nets: Array, signs: Array, tie: Tie) -> Array:
    """For each row of -1/+1, whether PEs with a threshold of 0 would keep it, given its sums."""
    theta, hold_on_tie = _AT_ZERO[tie]
    is_high = signs > 0
    return np.asarray((goes_high(nets, theta, bool(hold_on_tie), is_high) == is_high).all(axis=1))


@dataclass(frozen=True)
class ThresholdBatch:
    """A network, ready to be run from many starts. A start is a row of outputs, each of them 1 or `low`."""

    layers: tuple[ThresholdLayer, ...]
    clock: int  # on the synchronous clock, several layers fire in rotation
    low: int
    first_pe: int = 0

    @classmethod
    def of(cls, network: ThresholdNetwork | None) -> Self | None:
        """A batch whose starts are rows of 0 and 1; or None if the network has delays, or other clocks."""
        if network is None or network.plan.steady_from > 0:
            return None
        populations = network.plan.populations
        clock = populations[0].timing.kind
        if clock in TIMED or any(population.max_delay > 1 for population in populations):
            return None
        if len(populations) > 1 and Update.of(network.plan) is Update.ASYNCHRONOUS:
            return None
        weights = network.weights
        sum_type = weights.dtype
        if network.is_dense and magnitude(weights) < 2**7:
            weights = weights.astype(np.int8)  # more of them fit the cache
        fields = LocalFields.of(weights, sum_type)
        layer = ThresholdLayer(0, 0, fields, network.theta.astype(sum_type), network.hold_on_tie.view(np.int8))
        return cls((layer,), clock, 0, populations[0].first)

    @classmethod
    def autoassociative(cls, weights: Array, peak: int, clock: int, tie: Tie) -> Self:
        """One layer of -1/+1 that hears itself. No sum is larger than `peak`."""
        return cls((_layer_of_signs(0, 0, weights, peak, tie),), clock, -1)

    @classmethod
    def bidirectional(cls, weights: Array, peak: int) -> Self:
        """Two layers of -1/+1 that hear each other. A start lists the senders of `weights`; the others fire first."""
        size = len(weights)
        forward = _layer_of_signs(size, 0, weights, peak, Tie.HOLD)
        backward = _layer_of_signs(0, size, weights.T, peak, Tie.HOLD)
        return cls((forward, backward), SYNCHRONOUS, -1)

    def with_theta(self, theta: Array) -> Self:
        """A batch of one layer, with other thresholds."""
        (layer,) = self.layers
        return replace(self, layers=(layer._replace(theta=theta),))

    @property
    def sweep(self) -> int:
        """The ticks in which every PE fires once."""
        return len(self.layers) if self.clock == SYNCHRONOUS else len(self.layers[0].theta)

    def settle(self, starts: Array, keys: Array | int, ticks: int) -> Endings:
        """Run each start for `ticks`, with its own key for the clock or with one for all.

        A start is at a fixed point even if it came there in the last tick. Ctrl-C is heard only between starts, so
        use `attempt` unless the network is sure to settle soon.
        """
        endings = self._run(starts, keys, self._stretch(0, ticks, tests_last_state=True))
        if self._has_cycles:
            self._find_late_cycles(starts, endings, ticks)
        return endings

    def attempt(self, starts: Array, keys: Array | int, ticks: int | None) -> Endings:
        """The verdicts that `Simulator.run(ticks, until="settled")` gives, or UNDECIDED where that takes an engine."""
        if ticks is not None and ticks <= self._patience:
            endings = self.settle(starts, keys, ticks)
            is_in_flight = (endings.periods == 1) & (endings.last_changes == ticks)
            endings.verdicts[is_in_flight] = UNDECIDED
        else:
            trial_ticks = min(_TRIAL_SWEEPS * self.sweep, self._patience)
            endings = self._run(starts, keys, self._stretch(0, trial_ticks))
            endings.verdicts[endings.verdicts == UNSETTLED] = UNDECIDED
        return endings

    def advance(self, outputs: Array, keys: Array | int, start: int, stop: int) -> Array:
        """The outputs at the tick `stop`, from those at the tick `start`."""
        for tick in range(start, stop, self._patience):
            outputs = self._run(outputs, keys, self._stretch(tick, min(tick + self._patience, stop))).outputs
        return outputs

    @property
    def _has_cycles(self) -> bool:
        return self.clock in (SYNCHRONOUS, SEQUENTIAL)

    @property
    def _work_per_sweep(self) -> int:
        return sum(
            layer.fields.dense.size + layer.fields.sparse.weights.size + SYNAPSES_PER_PE * len(layer.theta)
            for layer in self.layers
        )

    @property
    def _patience(self) -> int:
        """The most ticks that one start may run for without a pause."""
        return min(_WORK_PER_START // self._work_per_sweep, _MOST_SWEEPS) * self.sweep

    def _stretch(self, start: int, stop: int, tests_last_state: bool = False) -> Stretch:
        return Stretch(start, stop, self.sweep, self.sweep if self._has_cycles else 0, tests_last_state)

    def _find_late_cycles(self, starts: Array, endings: Endings, ticks: int) -> None:
        """Brent's method lags, so a start without a verdict may have been round a cycle all the same.

        Run on to learn the period, if there is one, and then compare the last state with that of a period before.
        """
        rows = np.flatnonzero(endings.verdicts == UNSETTLED)
        if not len(rows):
            return
        sweep_end = ticks + -ticks % self.sweep
        ends = self.advance(endings.outputs[rows], 0, ticks, sweep_end)
        later = self._run(ends, 0, self._stretch(sweep_end, sweep_end + ticks)._replace(cycle_window=NEVER))
        for period in np.unique(later.periods[later.verdicts == LIMIT_CYCLE]).tolist():
            candidates = rows[later.periods == period]
            earlier = self.advance(starts[candidates], 0, 0, ticks - period)
            recurred = candidates[(earlier == endings.outputs[candidates]).all(axis=1)]
            endings.verdicts[recurred] = LIMIT_CYCLE
            endings.periods[recurred] = period

    def _run(self, outputs: Array, keys: Array | int, stretch: Stretch) -> Endings:
        endings = Endings.undecided(outputs.astype(np.int8, order="C"))
        row_keys = np.full(len(outputs), keys, np.int64)
        layers = tuple(layer._replace(fields=layer.fields.private_copy()) for layer in self.layers)
        turns = None if self.clock == SYNCHRONOUS else self._new_turns()
        mark = np.empty(outputs.shape[1], np.int8)
        budget = _WORK_PER_CALL // self._work_per_sweep + 1
        done = 0
        while done < len(outputs):
            rest = slice(done, None)
            done += run_starts(layers, turns, self.low, stretch, row_keys[rest], endings.take(rest), mark, budget)
        return endings

    def _new_turns(self) -> Turns:
        orders = np.zeros((_CACHED_ORDERS, self.sweep), np.uint32)
        return Turns(self.clock, self.first_pe, orders, np.zeros(_CACHED_ORDERS, np.int64), np.full(_CACHED_ORDERS, -1))


def _layer_of_signs(first: int, first_sender: int, weights: Array, peak: int, tie: Tie) -> ThresholdLayer:
    # At least twice as wide as the weights, so that few pairs of types are ever compiled.
    sum_type: np.dtype[Any] = np.result_type(narrowest_integer(peak), f"i{2 * weights.itemsize}")
    theta, hold_on_tie = _AT_ZERO[tie]
    size = weights.shape[1]
    fields = LocalFields.of(weights, sum_type)
    return ThresholdLayer(first, first_sender, fields, np.full(size, theta, sum_type), np.full(size, hold_on_tie, "i1"))
