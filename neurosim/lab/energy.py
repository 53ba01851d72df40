"""Hopfield's energy over a run."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from neurosim import limits
from neurosim.arrays import Array, magnitude
from neurosim.engines.event_sums import differences, events_by_row, running_sums, weighted_changes
from neurosim.engines.run import Run
from neurosim.errors import InputError, at
from neurosim.lab.analogue.equations import analogue_populations
from neurosim.lab.analogue.shapes import inverse_integral
from neurosim.lab.observables import checked_run, require_recorded
from neurosim.lowering.firing import STOCHASTIC, THRESHOLD
from neurosim.lowering.plan import GroupPlan, Link, PopulationPlan
from neurosim.network.connections import NET, STATE, stored, with_values

_BUSY = 1 / 4  # if more than this share of a trace's values are events, one product of whole matrices is quicker
_EVENTS_AT_A_TIME = 1 << 14  # so that NumPy's temporary arrays stay in the cache


def energy(run: Run) -> Array:
    """Give the Hopfield energy over time.

    It is `-½ Σ w_ij·o_i·o_j - Σ (bias_j + drive_j - theta_j)·o_j`, where `drive` is the sum from inputs. An analogue PE
    adds the integral of its inverse activation from 0 to `o_j`, as in Hopfield's circuit of 1984. It is taken of the
    outputs as they are, whatever is still in flight. `stability` says whether it must fall.

    Parameters
    ----------
    run : Run
        Of threshold or stochastic PEs, or of leaky or McCulloch-Pitts PEs whose activations never fall. It must have
        recorded every group, and the weights of every connection that learns.

    Returns
    -------
    ndarray
        An entry for each of `run.trace_ticks`.

    Examples
    --------
    >>> import neurosim as ns
    >>> net = ns.Network()
    >>> cell = net.population("cell", 1, ns.Leaky(2), bias=2)
    >>> ns.energy(ns.simulate(net, 2, engine="float")).tolist()
    [0.0, -1.5, -1.875]
    """
    _require_energy(checked_run(run))
    history = _History(run)
    energies = history.own_energies()
    for link in run.plan.links:
        if link.connection.port == NET:
            unit = link.word.unit * link.source.output.unit * link.target.output.unit
            if isinstance(link.source, PopulationPlan):
                unit /= 2  # each pair is counted from both ends
            # Stored integers are summed first, so that equal energies stay equal.
            energies -= history.couplings(link) * float(unit.numerator) / float(unit.denominator)
    return energies


def _require_energy(run: Run) -> None:
    plan = run.plan
    analogue = {group.name: group for group in analogue_populations(run.network)}
    for description in run.network.populations:
        name = description.name
        group = plan.groups[name]
        if name in analogue:
            if np.isinf(getattr(description.neuron, "tau", 1)).any():
                raise InputError(f"{name!r} has no energy, since it has no leak")
        elif not isinstance(group, PopulationPlan) or group.constants.kind not in (THRESHOLD, STOCHASTIC):
            raise InputError(f"{name!r} has no energy; only threshold, stochastic and analogue PEs do")
    for connection in run.network.connections:
        if connection.tau is not None or connection.port == STATE:
            raise InputError(f"{connection.name!r} feeds a current or the state port, which have no energy")
    for link in plan.learners:
        if link.connection.name not in run.recorder.samples:
            raise InputError(f"{link.connection.name!r} learns; record its weights as well as every group")
    require_recorded(run, list(plan.groups.values()))


class _History:
    """A run's events, and the rows of a trace that they fall in."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._initial = run.before.outputs
        self._events = run.raw_events
        self._row_count = run.ticks // run.recorder.every + 1
        limits.SAMPLES.check(self._row_count)
        self._events_by_row = events_by_row(self._events.ticks, run.start, run.recorder.every, self._row_count)

    def own_energies(self) -> Array:
        """The terms of the energy that depend on a single PE: its bias, its theta and its integral."""
        run = self._run
        fields = np.zeros(run.plan.size)
        for description in run.network.populations:
            group: Any = run.plan.groups[description.name]
            fields[group.pes] = (group.net.real(group.bias) - description.neuron.thetas) * float(group.output.unit)
        energies = np.zeros(self._row_count)
        if fields.any():
            energies -= self._running(fields @ self._initial, fields[self._events.pes] * self._changes)
        for description in analogue_populations(run.network):
            with at(f"population {description.name!r}"):
                energies += self._integrals(run.plan.groups[description.name], description.neuron.activation)
        return energies

    def _integrals(self, group: GroupPlan, activation: Any) -> Array:
        integral = inverse_integral(activation)
        unit = float(group.output.unit)
        events = self._events
        values = np.zeros(len(events.pes))
        for start in range(0, len(values), _EVENTS_AT_A_TIME):
            part = slice(start, start + _EVENTS_AT_A_TIME)
            is_own = group.holds(events.pes[part])
            values[part][is_own] = integral(events.values[part][is_own] * unit)
        initial = np.zeros(len(self._initial))
        initial[group.pes] = integral(self._initial[group.pes] * unit)
        return self._running(initial.sum(), differences(events.pes, values, initial))

    def couplings(self, link: Link) -> Array:
        """`Σ w_ij·o_i·o_j` over one connection, in stored values."""
        if link.learning is not None:
            senders = self._trace(link.source)[:, link.synapses.sources]
            receivers = self._trace(link.target)[:, link.synapses.targets]
            return np.asarray((senders * receivers * self._run.recorder.samples[link.connection.name]).sum(axis=1))
        weights = with_values(link.connection.weights, link.weights)
        trace_size = self._row_count * max(link.source.size, link.target.size)
        is_busy = trace_size <= min(len(self._events.pes) / _BUSY, limits.SAMPLES.most)
        if is_busy and not sparse.issparse(weights):
            senders = self._trace(link.source)
            receivers = senders if link.source is link.target else self._trace(link.target)
            return np.asarray(np.einsum("tj,tj->t", senders @ weights, receivers))
        first = self._initial[link.source.pes].astype(float) @ weights @ self._initial[link.target.pes]
        if link.source is link.target:
            return self._running(first, self._weighted(_plus_transpose(weights), link.source, link.target))
        changes = self._weighted(weights, link.source, link.target)
        if link.source.holds(self._events.pes).any():
            backwards = weights.T.tocsr() if sparse.issparse(weights) else weights.T
            changes += self._weighted(backwards, link.target, link.source)
        return self._running(first, changes)

    @cached_property
    def _changes(self) -> Array:
        return differences(self._events.pes, self._events.values, self._initial)

    def _weighted(self, weights: Any, senders: GroupPlan, receivers: GroupPlan) -> Array:
        peak = None if senders.output.is_float else senders.output.peak
        return weighted_changes(
            self._events.pes, self._changes, self._initial, weights, senders.pes, receivers.pes, peak
        )

    def _trace(self, group: GroupPlan) -> Array:
        run = self._run
        return run.recorder.outputs_over_time(group, self._initial[group.pes].astype(float), run.start, run.stop)

    def _running(self, first: float | Array, changes: Array) -> Array:
        """A sum at each row, from its first value and what each event adds."""
        return running_sums(float(first), changes, self._events_by_row)


def _plus_transpose(weights: Any) -> Any:
    """`weights + weights.T`, in 16 bits if that holds it."""
    is_short = weights.dtype.kind == "i" and magnitude(stored(weights)) < 2**14
    widened = weights.astype(np.int16 if is_short else float)
    return widened + widened.T
