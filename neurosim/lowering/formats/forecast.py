"""All that is known of a network's signals before their formats are chosen."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from neurosim.arrays import Array, magnitude
from neurosim.lowering.formats.tables import FAR, Interval, flat_beyond, mean_slope, steepest_slope
from neurosim.lowering.formats.trends import SILENT, Expectation
from neurosim.lowering.formats.trial import TrialResult, run_trial
from neurosim.lowering.ranges import (
    accumulation,
    bounds,
    drive_bound,
    has_open_output,
    pieces_of,
    straight_peak,
)
from neurosim.lowering.weights import Weights
from neurosim.network.connections import TEACH, with_values
from neurosim.network.network import Network
from neurosim.network.populations import Input, Population

_CANCELLED = 2.0**-28  # a signal below this share of the terms that make it up is what rounding left of nothing


@dataclass
class Forecast:
    """What is expected of each signal, by its name. If the network needs no trial, only `bounds` has entries."""

    bounds: dict[str, float]  # that no value can pass; infinite if there is none
    signals: dict[str, Expectation] = field(default_factory=dict)
    arguments: dict[str, Interval] = field(default_factory=dict)
    # What a signal would be if no term of its sum cancelled another.
    gross: dict[str, float] = field(default_factory=dict)
    # The smallest size of an output that still matters to the populations that hear it.
    finest: dict[str, float] = field(default_factory=dict)
    relaxation_ticks: float = 0
    sensitivity: float = 1  # by how much an activation may magnify a relative error in its argument


def forecast(network: Network, incoming: Mapping[str, Sequence[Weights]]) -> Forecast:
    limits = bounds(network, incoming)
    learns_freely = any(limits.get(connection.name) == math.inf for connection in network.connections)
    if not learns_freely and not any(map(has_open_output, network.populations)):
        return Forecast(limits)
    trial = run_trial(network, incoming)
    pe_peaks = _pe_peaks(network, trial, limits)
    expected = Forecast(limits, dict(trial.signals), relaxation_ticks=trial.relaxation_ticks)
    for name, seen in trial.arguments.items():
        expected.arguments[f"{name}.argument"] = _extended(seen, trial.signals[f"{name}.argument"])
    for group in network.populations:
        if f"{group.name}.argument" in limits:
            _add_sums(expected, group, incoming[group.name], pe_peaks)
    for group in filter(has_open_output, network.populations):
        arguments = expected.arguments[f"{group.name}.argument"]
        size = expected.signals[f"{group.name}.output"].size
        if size:
            slope = steepest_slope(group.neuron.activation, arguments)
            expected.sensitivity = max(expected.sensitivity, slope * arguments.peak / size)
    return expected


def _pe_peaks(network: Network, trial: TrialResult, limits: Mapping[str, float]) -> dict[str, Array]:
    """The expected peak of each PE. One with two levels may fire, whatever it did in the trial."""
    peaks = {}
    for name, group in network.groups.items():
        expectation = trial.signals.get(f"{name}.output")
        if isinstance(group, Input):
            peaks[name] = np.maximum(group.values.max(axis=0), -group.values.min(axis=0).astype(float))
        elif expectation is None:
            peaks[name] = np.full(group.size, float(limits[f"{name}.output"]))
        else:
            peaks[name] = trial.pe_peaks[name] * (expectation.size / (expectation.trial_peak or 1))
    return peaks


def _add_sums(expected: Forecast, group: Population, incoming: Sequence[Weights], peaks: Mapping[str, Array]) -> None:
    """Fill in `gross` for one population, and `finest` for those that it hears."""
    heard = [weights for weights in incoming if weights.connection.port != TEACH]
    sums = {}
    gains = {}  # the largest sum of absolute weights from sources that are not silent
    for weights in heard:
        name = weights.connection.name
        source = peaks[weights.connection.source]
        if weights.connection.rule is not None:
            sums[name] = weights.fan_in * expected.signals[name].size * float(source.max())
            continue
        sizes = with_values(weights.connection.weights, np.abs(weights.measured.values, dtype=float))
        sums[name] = magnitude(source @ sizes)
        gains[name] = magnitude((source > 0).astype(float) @ sizes)
    gross = drive_bound(group, heard, sums)
    resolved = min(gross, _bending_scale(expected, group))
    for weights in heard:
        if gains.get(weights.connection.name):
            signal = f"{weights.connection.source}.output"
            weighed = resolved / (gains[weights.connection.name] * accumulation(weights, group))
            expected.finest[signal] = min(weighed, expected.finest.get(signal, math.inf))

    expected.gross[f"{group.name}.argument"] = gross
    expected.gross[f"{group.name}.state"] = gross
    pieces = pieces_of(getattr(group.neuron, "activation", None))
    if pieces is not None:
        expected.gross[f"{group.name}.output"] = straight_peak(pieces, gross)
    for signal in (f"{group.name}.{part}" for part in ("argument", "state", "output")):
        if expected.signals.get(signal, SILENT).size < _CANCELLED * expected.gross.get(signal, 0):
            expected.signals[signal] = SILENT


def _bending_scale(expected: Forecast, group: Population) -> float:
    """The change of argument that typically moves a curve's output by its whole size; for a sine, about 1."""
    if not has_open_output(group) or pieces_of(group.neuron.activation) or flat_beyond(group.neuron.activation, FAR):
        return math.inf
    size = expected.signals[f"{group.name}.output"].size
    slope = mean_slope(group.neuron.activation, expected.arguments[f"{group.name}.argument"])
    return size / slope if size and slope else math.inf


def _extended(seen: Interval, expectation: Expectation) -> Interval:
    """The arguments that a trial saw, with those that it would have seen if it had gone on."""
    if expectation.grows:
        return Interval(-expectation.size, expectation.size)
    factor = expectation.size / (expectation.trial_peak or 1) or 1
    return Interval(min(seen.least, factor * seen.least), max(seen.greatest, factor * seen.greatest))
