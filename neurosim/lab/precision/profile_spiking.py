"""The profile of a spiking model, against the same model in the default formats."""

import numpy as np

from neurosim.arrays import Array
from neurosim.errors import InputError
from neurosim.files.imported import agreement
from neurosim.fixed.counters import Counts
from neurosim.lab.precision.binary_points import state_probes, traceable_samples, unrounded
from neurosim.lab.precision.bits import layer_number
from neurosim.lab.precision.quality import answers
from neurosim.lab.precision.readings import Difference, Profile, added, reading, table_of
from neurosim.models.spiking.circuit import Probe
from neurosim.models.spiking.estimator import SpikingModel
from neurosim.models.spiking.formats import SPIKES, constants


def profile_spiking(model: SpikingModel, baseline: SpikingModel | None, samples: Array, tolerance: float) -> Profile:
    """Overflows and answers come from all the samples. Ranges and errors come from as many as can be traced."""
    if baseline is None:
        baseline = unrounded(model, samples)
    values = constants(model.graph_)
    ideals = constants(baseline.graph_ if baseline.narrowed_ else baseline.graph)
    if baseline.graph.sizes != model.graph.sizes:
        raise InputError(
            f"the baseline has layers of {baseline.graph.sizes}, not {model.graph.sizes}; give this model's own"
        )
    traced = samples[: traceable_samples(model, samples)]
    inputs = model.formats_["inputs"]
    _, clipped = inputs.raw_counted(samples)
    counters = model.counters_ | {"inputs": Counts.of(inputs, clipped)}
    readings = {"inputs": reading(inputs, inputs.quantize(traced), traced, counters["inputs"])}
    overflows = model._respond(samples, model.graph.output, Probe.OUTPUT, summed=True).overflows
    first_difference = None
    for index, layer in enumerate(model.graph.layers):
        number = index + 1
        states = f"states{number}"
        counters[states] = Counts.of(model.formats_[states], overflows[index])
        signals = [signal for signal in model.formats_ if layer_number(signal) == number]
        for signal in signals:
            if signal == states:
                probes = state_probes(model, index)
                voltages = _trace(model, traced, index, probes)
                ideal_voltages = _trace(baseline, traced, index, probes)
                readings[signal] = reading(model.formats_[signal], voltages, ideal_voltages, counters[signal])
            else:
                readings[signal] = reading(model.formats_[signal], values[signal], ideals.get(signal), counters[signal])
        output = states
        if layer.threshold is not None:
            output = f"spikes{number}"
            spikes = _trace(model, traced, index, [Probe.OUTPUT])
            ideal_spikes = _trace(baseline, traced, index, [Probe.OUTPUT])
            readings[output] = reading(SPIKES, spikes, ideal_spikes, None)
        if first_difference is None and readings[output]["relative_error"] > tolerance:
            counts = added(*(counters[signal] for signal in signals))
            first_difference = Difference(f"layer {number}", output, float(readings[output]["error"]), counts)
    share = agreement(answers(model, samples), answers(baseline, samples))
    return Profile(table_of(readings), first_difference, share, tolerance)


def _trace(model: SpikingModel, samples: Array, index: int, probes: list[Probe]) -> Array:
    return np.concatenate([model._respond(samples, index, probe).values for probe in probes], dtype=float)
