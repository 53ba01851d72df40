"""The signals of a spiking graph, their default formats, and the graph rounded into any formats.

Layer n, counted from 1, has the signals `weights<n>`, `states<n>` and perhaps `biases<n>` and `decays<n>`.
Its voltages and currents share the format of its states, so that a PE adds them with no shift.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from neurosim.arrays import Array, magnitude
from neurosim.errors import LimitError
from neurosim.fixed.counters import Counts
from neurosim.fixed.format import Fixed
from neurosim.models.dense.features import HEADROOM
from neurosim.models.spiking.graph import BIAS, INPUTS, Projection, SpikingGraph, SpikingLayer
from neurosim.network.connections import stored, with_values

SPIKES = Fixed("u1/0")
FINEST_DECAY = 28  # fraction bits

_ANALOGUE_BITS = 16
_STATE_BITS = 30  # the widest that leave room for a step in 32-bit lanes
_BITS_BELOW_THRESHOLD = 16  # a state gets more than _STATE_BITS if it needs them for this
_LEAST_STEPS = 1024  # a state that barely leaks has room for this many steps of its largest input
_PRODUCT_BITS = 60
_COARSEST_DECAY = 12


def signal_of(projection: Projection, index: int) -> str:
    """The name of the signal that holds a projection into the layer at `index`."""
    return f"{'biases' if projection.source == BIAS else 'weights'}{index + 1}"


def constants(graph: SpikingGraph) -> dict[str, Array]:
    """The values of each signal that is stored: the weights, biases and decays."""
    parts: dict[str, list[Array]] = {}
    for index, layer in enumerate(graph.layers):
        for projection in layer.projections:
            parts.setdefault(signal_of(projection, index), []).append(stored(projection.weights).ravel())
        if layer.decays.any():
            parts[f"decays{index + 1}"] = [layer.decays]
    return {signal: np.concatenate(arrays) for signal, arrays in parts.items()}


def signal_sizes(graph: SpikingGraph) -> dict[str, int]:
    """How many values each signal holds. A decay that a whole layer shares is held once."""
    sizes = {"inputs": graph.input_size}
    for index, layer in enumerate(graph.layers):
        for projection in layer.projections:
            signal = signal_of(projection, index)
            sizes[signal] = sizes.get(signal, 0) + stored(projection.weights).size
        decays = [layer.decay] if layer.current_decay is None else [layer.decay, layer.current_decay]
        sizes[f"states{index + 1}"] = layer.size * len(decays)
        if layer.decays.any():
            sizes[f"decays{index + 1}"] = sum(layer.size if np.ptp(each) else 1 for each in decays)
    return sizes


def input_format(samples: Array | None) -> Fixed:
    """The format of the inputs: one bit for spikes, whole numbers for counts, and else 16 bits, with room to spare."""
    if samples is None:
        return SPIKES
    signed = bool(samples.min() < 0)
    peak = magnitude(samples)
    if samples.dtype.kind == "f" and (samples % 1).any():
        format = Fixed.holding(HEADROOM * peak, _ANALOGUE_BITS, signed)
        return _with_fraction(format, max(format.fraction, 1))
    if peak <= 1 and not signed:
        return SPIKES
    return Fixed.of(signed, int(HEADROOM * peak).bit_length() + signed, 0)


def source_format(projection: Projection, inputs: Fixed) -> Fixed:
    """The format of what a projection carries."""
    return inputs if projection.source == INPUTS else SPIKES


def largest_sum(layer: SpikingLayer, inputs: Fixed) -> float:
    """The most that a neuron of the layer can hear in one step, in either direction."""
    most = np.zeros(layer.size)
    least = np.zeros(layer.size)
    for projection in layer.projections:
        carried = source_format(projection, inputs)
        total = projection.weights.sum(axis=0)
        excitation = (abs(projection.weights).sum(axis=0) + total) / 2
        inhibition = total - excitation
        most += excitation * carried.max + inhibition * carried.min
        least += excitation * carried.min + inhibition * carried.max
    return float(max(most.max(), -least.min()))


def state_format(format: Fixed) -> Fixed:
    """`format` with the rounding that costs a PE least: adding a half."""
    return Fixed(format, rounding="half-up")


def decay_format(layer: SpikingLayer, bits: int, finest: int = FINEST_DECAY) -> Fixed:
    """The finest format that holds the layer's decays in at most `bits`, with at most `finest` fraction bits."""
    format = Fixed.holding(layer.decays.max(), bits, signed=False)
    return _with_fraction(format, min(format.fraction, finest))


def default_formats(graph: SpikingGraph, inputs: Fixed, steps: int) -> dict[str, Fixed]:
    """Formats that are wide enough to stand for the real equations, on `steps` of any inputs in the format `inputs`."""
    formats = {"inputs": inputs}
    values = constants(graph)
    for index, layer in enumerate(graph.layers):
        states = _default_states(layer, inputs, max(steps, _LEAST_STEPS))
        formats[f"states{index + 1}"] = states
        for projection in layer.projections:
            signal = signal_of(projection, index)
            weights = Fixed.holding(magnitude(values[signal]) or float(states.step), states.bits)
            formats[signal] = _with_fraction(weights, states.fraction)
        input_fraction = max(source_format(each, inputs).fraction for each in layer.projections)
        finest_decay = min(_PRODUCT_BITS - states.bits - max(input_fraction, 0), FINEST_DECAY)
        if finest_decay < (_COARSEST_DECAY if layer.decays.any() else 0):
            raise LimitError(
                f"the inputs of node {layer.name!r} are too large beside its threshold for 63 bits; check dt"
            )
        if layer.decays.any():
            formats[f"decays{index + 1}"] = decay_format(layer, FINEST_DECAY, finest_decay)
    return {signal: formats[signal] for signal in signal_sizes(graph)}


def _default_states(layer: SpikingLayer, inputs: Fixed, steps: int) -> Fixed:
    slowest = (layer.decay if layer.current_decay is None else layer.current_decay).min()
    memory = 1 / max(slowest, 1 / steps)
    heard = largest_sum(layer, inputs)
    format = Fixed.holding(1.01 * (heard * memory + 2 * magnitude(layer.levels)), _STATE_BITS)
    scale = magnitude(layer.levels) or max(magnitude(stored(each.weights)) for each in layer.projections) or 1
    needed = _BITS_BELOW_THRESHOLD - round(math.log2(scale))
    return state_format(_with_fraction(format, max(format.fraction, needed)))


def _with_fraction(format: Fixed, fraction: int) -> Fixed:
    """The same range in other steps."""
    bits = max(format.bits + fraction - format.fraction, 1 + format.signed)
    return Fixed.of(format.signed, bits, fraction)


def quantized(graph: SpikingGraph, formats: Mapping[str, Fixed], seed: int) -> tuple[SpikingGraph, dict[str, Counts]]:
    """The graph with each constant on its format's grid, and how many of each signal's were clipped."""
    clipped = dict.fromkeys(formats, 0)

    def rounded(values: Array, signal: str) -> Array:
        raw, overflows = Fixed(formats[signal], overflow="saturate").raw_counted(values, seed)
        clipped[signal] += overflows
        return formats[signal].real(raw)

    def rounded_decay(decay: Any, signal: str) -> Any:
        if decay is None or not decay.any():
            return decay
        # A PE with no leak follows another equation, so a small leak rounds up to one step and never to 0.
        return np.where(decay > 0, rounded(decay, signal).clip(float(formats[signal].step), 1), 0)

    layers = []
    for index, layer in enumerate(graph.layers):
        projections = []
        for projection in layer.projections:
            weights = rounded(stored(projection.weights), signal_of(projection, index))
            projections.append(replace(projection, weights=with_values(projection.weights, weights)))
        nearest = Fixed(formats[f"states{index + 1}"], "half-even", "saturate").quantize
        layers.append(
            replace(
                layer,
                projections=tuple(projections),
                decay=rounded_decay(layer.decay, f"decays{index + 1}"),
                current_decay=rounded_decay(layer.current_decay, f"decays{index + 1}"),
                rest=nearest(layer.rest),
                threshold=None if layer.threshold is None else nearest(layer.threshold),
                reset=nearest(layer.reset),
            )
        )
    counters = {signal: Counts(saturations=count) for signal, count in clipped.items()}
    return replace(graph, layers=tuple(layers)), counters
