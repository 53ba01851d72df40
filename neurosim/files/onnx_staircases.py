"""Following the samples through a quantiser, which ends a layer, rounds the inputs, or rounds codes again."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from neurosim import limits
from neurosim.arrays import Array
from neurosim.errors import InputError
from neurosim.files.onnx_flow import POINTS, TracedTensor, per_feature
from neurosim.files.onnx_quantizers import Coding, coding_of, scale_and_zero
from neurosim.fixed.format import Fixed
from neurosim.fixed.rounding import Rounding
from neurosim.models.dense.features import Scaling
from neurosim.models.dense.layers import FloatDense, Transfer
from neurosim.models.dense.staircase import Quantizer, QuantizerRounding, Staircase

_EXACT_POINTS = np.arange(-16, 16, 2.0**-8)  # a slope that is a power of two comes out exact between these
_FAR = np.array([-1e30, 1e30])
# No format has these modes. They are the floor of a value that was raised by so many steps.
_RAISED_BY = {QuantizerRounding.SIGN: 1.0, QuantizerRounding.CEIL: 1 - 2.0**-30}


class _Ramp(NamedTuple):
    """`slope * x + level`, clipped to lie between the two `ends`. ReLU is one."""

    slope: float
    level: float
    ends: Array


def follow_quantizer(
    operator: str, inputs: list[Any], options: Mapping[str, Any], shape: tuple[int, ...]
) -> TracedTensor | None:
    """As `follow`, for a quantising operator."""
    tensor, *parameters = inputs
    if not isinstance(tensor, TracedTensor) or any(isinstance(given, TracedTensor) for given in parameters):
        return None

    def by_feature(values: Array) -> Array:
        return per_feature(values, shape, tensor.width)

    if operator == "DequantizeLinear":
        scale, zero = map(by_feature, scale_and_zero(parameters, options, len(shape)))
        return tensor.scaled(scale, -zero * scale)
    given = coding_of(operator, parameters, options, len(shape))
    coding = Coding(given.quantizer, *map(by_feature, (given.scale, given.zero, given.origin, given.unit)))
    codes = _recoded(tensor, coding) or _coded(tensor, coding)
    return codes.scaled(coding.unit, -coding.origin * coding.unit)


def _coded(tensor: TracedTensor, coding: Coding) -> TracedTensor:
    """The codes of `tensor`: the outputs of its last layer, or its rounded features."""
    if tensor.coded:
        tensor = tensor.one_to_one()
    gain = tensor.gain / coding.scale
    shift = tensor.shift / coding.scale + coding.zero
    ramp = _as_ramp(tensor.activation)
    quantizer = ramp and _within(coding, ramp.ends[:, None] * gain + shift)
    if ramp is None or quantizer is None:  # the activation stays in floats, and one more layer rounds it
        return _coded(tensor.one_to_one(), coding)
    shift = (ramp.level * gain + shift) * quantizer.step
    gain = ramp.slope * gain * quantizer.step
    if tensor.layers:
        *lower, last = tensor.layers
        staircase = Staircase(last.weights * gain, last.biases * gain + shift, Transfer.TABLE, quantizer)
        return _codes_of(tensor, [*lower, staircase], quantizer.step)
    if quantizer.rounding in _RAISED_BY:
        shift = shift + _RAISED_BY[quantizer.rounding] * quantizer.step
        quantizer = replace(quantizer, rounding=QuantizerRounding.FLOOR)
    quantization = replace(tensor.quantization, input_scaling=Scaling.of_line(gain, shift, tensor.unit_length))
    return _with_input_quantizer(replace(tensor, quantization=quantization), quantizer)


def _recoded(tensor: TracedTensor, coding: Coding) -> TracedTensor | None:
    """The codes of `tensor`, if they follow from earlier codes in the same way for every PE: a table can hold that."""
    layers = list(tensor.layers)
    slope = np.ones(1)
    level = np.zeros(1)
    integers = tensor.quantization.weights.get(len(layers) - 1)
    if not tensor.coded:
        if integers is None or not integers.one_to_one:
            return None
        link = layers.pop()
        slope = link.weights.diagonal()
        level = link.biases
    below = layers.pop() if layers else None
    earlier = below.quantizer if isinstance(below, Staircase) else tensor.quantization.input_quantizer
    if earlier is None or any(map(np.ptp, (slope, level, tensor.gain, tensor.shift, coding.scale, coding.zero))):
        return None
    limits.TABLE_BITS.check(earlier.format.bits)
    outputs = below.outputs if isinstance(below, Staircase) else earlier.all_codes * earlier.step
    values = tensor.activation(outputs * slope[0] + level[0]) * tensor.gain[0] + tensor.shift[0]
    codes = coding.quantizer.codes(values / coding.scale[0] + coding.zero[0]).astype(np.int64)
    narrowed = replace(earlier, low=int(codes.min()), high=int(codes.max()))
    only_clips = np.array_equal(codes, earlier.all_codes.clip(narrowed.low, narrowed.high))
    if not isinstance(below, Staircase):
        return _with_input_quantizer(tensor, narrowed) if only_clips else None
    if only_clips:
        return _codes_of(tensor, [*layers, replace(below, quantizer=narrowed, levels=None)], earlier.step)
    return _codes_of(tensor, [*layers, replace(below, levels=codes)], step=1)


def _codes_of(tensor: TracedTensor, layers: list[FloatDense], step: float) -> TracedTensor:
    """The outputs of `layers`, or else the rounded features, counted in steps."""
    weights = {index: each for index, each in tensor.quantization.weights.items() if index < len(layers)}
    quantization = replace(tensor.quantization, weights=weights)
    outputs = replace(tensor.with_layers(layers, tensor.width), quantization=quantization, coded=True)
    return outputs.scaled(1 / step, 0)


def _as_ramp(activation: Callable[[Array], Array]) -> _Ramp | None:
    with np.errstate(all="ignore"):
        ends = np.sort(np.asarray(activation(_FAR), float))
        values = np.asarray(activation(_EXACT_POINTS), float)
        sloping = np.flatnonzero((values > ends[0]) & (values < ends[1]))
        if len(sloping) < 2:
            return None
        first = sloping[0]
        last = sloping[-1]
        slope = (values[last] - values[first]) / (_EXACT_POINTS[last] - _EXACT_POINTS[first])
        level = values[first] - slope * _EXACT_POINTS[first]
        fits = np.allclose(np.clip(slope * POINTS + level, *ends), activation(POINTS), rtol=1e-9, atol=1e-12)
    return _Ramp(slope, level, ends) if fits else None


def _within(coding: Coding, ends: Array) -> Quantizer | None:
    """Its quantiser, with only the codes between these two rows of ends; None if they differ from PE to PE."""
    lows, highs = np.sort(coding.quantizer.codes(ends), axis=0)
    low = int(lows.min())
    high = int(highs.max())
    is_constant = ends[0] == ends[1]
    if not (is_constant | ((lows == low) & (highs == high))).all():
        return None
    mantissa, exponent = math.frexp(coding.scale[0])
    is_shift = mantissa == 0.5 and not np.ptp(coding.scale) and high - low > 1
    return replace(coding.quantizer, low=low, high=high, fraction=1 - exponent if is_shift else 0)


def _with_input_quantizer(tensor: TracedTensor, quantizer: Quantizer) -> TracedTensor:
    """The codes that the host makes of the features, once it has scaled them."""
    rounding = quantizer.rounding.native
    if rounding is None:
        raise InputError(f"rounds the inputs '{quantizer.rounding}', which neurosim lacks; use ROUND, FLOOR or CEIL")
    scaling = tensor.quantization.input_scaling or Scaling.identity(tensor.width)
    bounds = None
    if not quantizer.fills_format:
        ends = np.array([[quantizer.low], [quantizer.high]])
        margins = np.where((ends < 0) & (rounding is Rounding.ZERO), -0.25, 0.25)  # well inside each end's step
        bounds = np.sort(scaling.undo((ends + margins) * quantizer.step), axis=0)
    scaling = replace(scaling, bounds=bounds, trained_format=Fixed(quantizer.format, rounding))
    quantization = replace(tensor.quantization, input_scaling=scaling, input_quantizer=quantizer)
    return _codes_of(replace(tensor, quantization=quantization), [], quantizer.step)
