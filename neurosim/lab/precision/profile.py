"""Profiles of fitted models."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurosim.arrays import Array, number
from neurosim.errors import InputError
from neurosim.files.imported import agreement
from neurosim.fixed.counters import Counts
from neurosim.fixed.format import Fixed
from neurosim.lab.precision.bits import layer_number, stored_values
from neurosim.lab.precision.narrow import MemoryNarrower, require_fitted
from neurosim.lab.precision.profile_runs import profile_run
from neurosim.lab.precision.profile_spiking import profile_spiking
from neurosim.lab.precision.quality import EvaluationSet, answers, checked_data
from neurosim.lab.precision.readings import Difference, Profile, Reading, added, reading, table_of
from neurosim.models.base import Model
from neurosim.models.dense.calibration import signal_sizes
from neurosim.models.dense.chain import Chain
from neurosim.models.dense.layers import Dense, FloatDense, LayerSignals, narrowest_signed
from neurosim.models.kohonen.estimator import Kohonen
from neurosim.models.learners.chained import ChainModel
from neurosim.models.learners.feedforward import FeedForward
from neurosim.models.learners.rechained import baseline_of
from neurosim.models.memories.memory import RecurrentMemory
from neurosim.models.spiking.estimator import SpikingModel
from neurosim.network.network import Network

_RECALL_SWEEPS = 20  # for how long a memory's recall is followed, in search of its first difference


class _Observed(NamedTuple):
    """One signal of a chain on the samples."""

    format: Fixed
    values: Array
    ideal: Array | None  # what the baseline has in their place
    counts: Counts = Counts()


def profile(
    thing: Model | Network,
    X: ArrayLike | None = None,
    *,
    baseline: Model | Network | None = None,
    tolerance: float = 0.01,
    **options: float | str | None,
) -> Profile:
    """Measure each signal's range, bits used and losses, and find the first layer or tick that leaves the baseline.

    Parameters
    ----------
    thing : Model or Network
        A fitted model in fixed point, or a network. A memory is followed tick by tick, as a network is.
    X : array-like of shape (samples, features), optional
        The samples for a model. A network has its own inputs.
    baseline : Model or Network, optional
        What to compare with; by default the same thing without rounding. A model that learned in fixed point is
        compared with its own weights, without rounding in recall.
    tolerance : float, default 0.01
        A difference counts once it passes this share of the size of the baseline's signal.
    **options : int, float or str
        For a network: ``ticks``, ``sweeps``, ``until``, ``seed``, ``engine`` and ``every``, as in `simulate`. By
        default it runs until it settles.

    Returns
    -------
    Profile
        With a ``table`` of the signals, the ``first_difference``, and the ``agreement`` of the answers.

    Examples
    --------
    >>> import neurosim as ns
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> found = ns.profile(ns.Perceptron().fit(X, [0, 0, 0, 1]), X)
    >>> found.agreement
    1.0
    >>> found.first_difference is None
    True
    """
    tolerance = number(tolerance, "tolerance", 0)
    if isinstance(thing, Network):
        if X is not None:
            raise InputError("a network has its own inputs; give ticks=, sweeps= or until= in place of X")
        if baseline is not None and not isinstance(baseline, Network):
            raise InputError(f"the baseline is a {type(baseline).__name__}; give a Network")
        return profile_run(thing, baseline, tolerance, options)
    (samples,) = checked_data(thing, X, None)
    require_fitted(thing)
    if options:
        raise InputError(f"{next(iter(options))} applies to a network; for a model, give only X")
    if not thing.formats_:
        raise InputError("this model rounds nothing; give it formats first, with ns.narrow or ns.precision")
    baseline = _checked_baseline(thing, baseline)
    if isinstance(thing, FeedForward):
        return _profile_chain(thing, _float_chain(thing, baseline, samples), samples, tolerance)
    if isinstance(thing, SpikingModel):
        return profile_spiking(thing, baseline, samples, tolerance)
    if baseline is None:
        baseline = _unrounded(thing, samples)
    return _profile_one_layer(thing, baseline, samples, tolerance)


def _checked_baseline(model: Model, baseline: Any) -> Any:
    if baseline is not None:
        expected = FeedForward if isinstance(model, FeedForward) else type(model)
        if not isinstance(baseline, expected):
            raise InputError(f"the baseline is a {type(baseline).__name__}; give a {type(model).__name__}")
        require_fitted(baseline)
    return baseline


def _float_chain(model: FeedForward, baseline: Any, samples: Array) -> Chain[FloatDense]:
    """The chain to compare with. Tuning rescales hidden PEs, so the model's own is used if both give the same sums."""
    own = baseline_of(model)
    if baseline is None:
        return own
    given = baseline_of(baseline)
    if given.sizes != own.sizes:
        raise InputError(f"the baseline has layers of {given.sizes}, not {own.sizes}; give this model's own")
    own_sums = own.trace(samples).layers[-1].sums
    given_sums = given.trace(samples).layers[-1].sums
    return own if np.allclose(own_sums, given_sums) else given


def _profile_chain(model: FeedForward, baseline: Chain[FloatDense], samples: Array, tolerance: float) -> Profile:
    chain: Chain[Dense] = model.chain_
    trace = chain.trace(samples)
    ideal = baseline.trace(samples)
    in_recall = signal_sizes(chain)
    input_format = chain.layers[0].input_format
    clipped = Counts.of(input_format, trace.clipped)
    signals = {"inputs": _Observed(input_format, input_format.real(trace.inputs), ideal.inputs, clipped)}
    places = {"inputs": "the inputs"}  # the last signal of each layer, and what to call that layer
    for index, layer in enumerate(chain.layers):
        depth = index + 1
        observed = _observe_layer(layer, baseline.layers[index], trace.layers[index], ideal.layers[index])
        for kind, signal in observed.items():
            if kind in ("gains", "sums") or f"{kind}{depth}" in in_recall:
                signals[f"{kind}{depth}"] = signal
        last_kind = "activations" if f"activations{depth}" in in_recall else "sums"
        places[f"{last_kind}{depth}"] = f"layer {depth}"

    counts = {name: added(signal.counts, model.counters_.get(name, Counts())) for name, signal in signals.items()}
    readings = {
        name: reading(signal.format, signal.values, signal.ideal, counts[name]) for name, signal in signals.items()
    }
    for name, format in model.formats_.items():
        if name.startswith(("errors", "updates")) and model.samples_seen_:
            counts[name] = model.counters_.get(name, Counts())
            readings[name] = reading(format, None, None, counts[name])

    first_difference = None
    differing = _first_past(tolerance, {name: readings[name] for name in places})
    if differing is not None:
        of_layer = [counts[name] for name in counts if layer_number(name) == layer_number(differing)]
        error = float(readings[differing]["error"])
        first_difference = Difference(places[differing], differing, error, added(*of_layer))
    share = agreement(chain.read(trace.layers[-1]), baseline.read(ideal.layers[-1]))
    return Profile(table_of(readings), first_difference, share, tolerance)


def _observe_layer(
    layer: Dense, float_layer: FloatDense, response: LayerSignals, ideal: LayerSignals
) -> dict[str, _Observed]:
    real_layer = layer.real()
    sum_format = narrowest_signed(layer.sum_reach, layer.sum_fraction)
    sums = sum_format.real(response.sums)
    overflows = Counts.of(layer.net_format, response.overflows)
    signals = {"weights": _Observed(layer.weight_format, real_layer.weights, float_layer.weights)}
    if layer.gains is not None and layer.gain_format:  # the baseline has only the products of the two
        signals["weights"] = _Observed(layer.weight_format, layer.weight_format.real(layer.weights), None)
        signals["gains"] = _Observed(layer.gain_format, layer.gain_format.real(layer.gains), None)
    signals["biases"] = _Observed(layer.bias_format, real_layer.biases, float_layer.biases)
    signals["sums"] = _Observed(sum_format, sums, ideal.sums)
    if layer.table:  # its argument is what overflows, not its output
        signals["nets"] = _Observed(layer.net_format, layer.net_format.quantize(sums), None, overflows)
        overflows = Counts()
    signals["activations"] = _Observed(layer.output_format, layer.decode(response.outputs), ideal.outputs, overflows)
    return signals


def _unrounded(model: Model, samples: Array) -> Model:
    """A memory's patterns stored again with no format. A model that keeps none is its own baseline."""
    if hasattr(model, "patterns_") and model.get_params().get("format") is not None:
        return MemoryNarrower(model, samples).stored_in(None)
    return model


def _profile_one_layer(model: Model, baseline: Any, samples: Array, tolerance: float) -> Profile:
    """For a memory, a Boltzmann machine, or a Kohonen layer with or without its outstars."""
    values = stored_values(model)
    ideals = stored_values(baseline)
    counters = dict(model.counters_)
    if isinstance(model, RecurrentMemory):  # each has scaled its weights to its own format
        ideals["weights"] = ideals["weights"] * model.scale_ / baseline.scale_
    if isinstance(model, ChainModel):
        input_format = model.formats_["inputs"]
        ideals["inputs"] = model.chain_.input_scaling.apply(samples)
        raw, clipped = input_format.raw_counted(ideals["inputs"])
        values["inputs"] = input_format.real(raw)
        counters["inputs"] = added(counters.get("inputs", Counts()), Counts.of(input_format, clipped))
    readings = {
        name: reading(format, values.get(name), ideals.get(name), counters.get(name))
        for name, format in model.formats_.items()
    }

    inputs = EvaluationSet.of(model, (samples,), 0).inputs
    given = _comparable_answers(model, inputs)
    expected = _comparable_answers(baseline, inputs)
    share = agreement(given, expected)
    first_difference = None
    differing = _first_past(tolerance, readings)
    if isinstance(model, RecurrentMemory) and share < 1:
        wrong_probes = (given != expected).reshape(len(given), -1).any(axis=1)
        first_difference = _follow_recall(model, baseline, inputs, int(wrong_probes.argmax()), tolerance)
    elif differing is not None:
        error = float(readings[differing]["error"])
        first_difference = Difference("layer 1", differing, error, counters.get(differing, Counts()))
    return Profile(table_of(readings), first_difference, share, tolerance)


def _comparable_answers(model: Model, inputs: Array) -> Array:
    """Two maps agree if the same unit wins, wherever rounding has moved that unit."""
    if isinstance(model, Kohonen):
        return np.asarray(model.predict(inputs))
    return answers(model, inputs)


def _follow_recall(
    memory: RecurrentMemory, baseline: RecurrentMemory, probes: Array, row: int, tolerance: float
) -> Difference | None:
    """The first tick at which the two memories' recalls of one probe differ."""
    network = memory.network(probes[row])
    baseline_network = baseline.network(probes[row])
    options = {"sweeps": _RECALL_SWEEPS, "seed": memory.seed_}
    difference = profile_run(network, baseline_network, tolerance, options).first_difference
    if difference is None:
        return None
    return difference._replace(place=f"{difference.place} of probe {row}", counts=memory.counters_["weights"])


def _first_past(tolerance: float, readings: dict[str, Reading]) -> str | None:
    """The first signal whose relative error is past the tolerance."""
    for name, row in readings.items():
        if row.get("relative_error", 0) > tolerance:
            return name
    return None
