"""A chain that keeps the integer weights and the quantisers that its network was trained with."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from neurosim.arrays import Array, magnitude
from neurosim.errors import at
from neurosim.fixed.format import Fixed
from neurosim.fixed.tables import Table
from neurosim.models.dense.calibration import signal_sizes
from neurosim.models.dense.chain import Chain, Readout
from neurosim.models.dense.features import Scaling
from neurosim.models.dense.gains import (
    Line,
    NetTerms,
    are_whole,
    rounded_terms,
    staircase_terms,
    thresholds,
    unit_fraction,
)
from neurosim.models.dense.layers import BIT, Dense, FloatDense, Transfer, largest_stored, narrowest_signed
from neurosim.models.dense.staircase import Staircase, narrowest

_FLOAT32_BITS = 24  # the original itself places its steps no more finely
_SCORE_GAIN_BITS = 16
_SCORE_BIAS_BITS = 8  # below the lowest bit of the integer sum
_PRODUCT_BITS = 58  # of a sum times a gain, which leaves room for the bias


@dataclass(frozen=True, eq=False)
class IntegerWeights:
    """The whole numbers that a layer's real weights are multiples of, and the width that they were trained with."""

    values: Array
    bits: int
    one_to_one: bool = False  # True for the identity matrix of a layer that only scales and rounds

    @cached_property
    def bipolar(self) -> bool:
        return self.bits <= 2 and bool((np.abs(self.values) == 1).all())

    def scales(self, weights: Array) -> Array:
        """What each column is multiplied by, to give the real `weights`. A column of zeros takes the largest scale."""
        powers = np.square(self.values, dtype=float).sum(axis=0)
        scales = (weights * self.values).sum(axis=0) / np.maximum(powers, 1)
        return np.where(powers > 0, scales, magnitude(scales) or 1)

    def match(self, weights: Array) -> bool:
        """True if the real `weights` are these, with a scale for each PE."""
        return np.allclose(self.values * self.scales(weights), weights, rtol=1e-5, atol=0)

    def times(self, directions: Array) -> Self:
        return replace(self, values=self.values * directions)


def float_signals(baseline: Chain[FloatDense], integers: Mapping[int, IntegerWeights]) -> list[str]:
    """The signals whose formats must come from calibration. `integers` has weights by the index of their layer."""
    in_recall = signal_sizes(baseline)
    signals = [] if baseline.input_scaling.trained_format else ["inputs"]
    for index, layer in enumerate(baseline.layers):
        if index not in integers:
            signals.append(f"weights{index + 1}")
        if not isinstance(layer, Staircase) and not _gives_scores(baseline, index):
            signals += [name for name in (f"nets{index + 1}", f"activations{index + 1}") if name in in_recall]
    return signals


def trained_chain(
    baseline: Chain[FloatDense], integers: Mapping[int, IntegerWeights], calibrated: Chain[Dense] | None
) -> Chain[Dense]:
    """`baseline` in its own integers. Its `float_signals`, if it has any, are taken from `calibrated`."""
    spares = calibrated.layers if calibrated else ()
    inputs = baseline.input_scaling.trained_format or spares[0].input_format
    has_exact_inputs = baseline.input_scaling.trained_format is not None
    output_scaling = baseline.output_scaling
    layers = []
    for index, real in enumerate(baseline.layers):
        weights = integers.get(index)
        if weights is None:
            weights = IntegerWeights(spares[index].weights, spares[index].weight_format.bits)
            real = replace(real, weights=spares[index].real().weights)
        builder = _LayerBuilder(real, weights, inputs, has_exact_inputs)
        with at(f"layer {index + 1}"):
            if isinstance(real, Staircase):
                layer = builder.step(real) if real.is_step else builder.staircase(real)
            elif _gives_scores(baseline, index):
                layer = builder.rivals() if baseline.readout is Readout.WINNER else builder.separate_scores()
                output_scaling = builder.scaling_of(layer)
            else:
                layer = builder.like(spares[index])
        layers.append(layer)
        inputs = layer.output_format
        has_exact_inputs = isinstance(real, Staircase)
    return Chain(baseline.input_scaling, tuple(layers), baseline.readout, output_scaling)


def _gives_scores(baseline: Chain[FloatDense], index: int) -> bool:
    """True for a last layer of bare sums, which the host can scale."""
    return index == len(baseline.layers) - 1 and baseline.layers[index].transfer is Transfer.LINEAR


class _LayerBuilder:
    """Makes a `Dense` of a float layer with these integer weights, in the way that its activation calls for."""

    def __init__(self, real: FloatDense, weights: IntegerWeights, inputs: Fixed, has_exact_inputs: bool) -> None:
        self._weights = weights
        self._inputs = inputs
        self._has_exact_inputs = has_exact_inputs
        positive = weights.values.clip(min=0).sum(axis=0)
        negative = weights.values.clip(max=0).sum(axis=0)
        self._line = Line(
            slopes=np.ldexp(weights.scales(real.weights), -inputs.fraction),
            offsets=real.biases,
            least=positive * inputs.low + negative * inputs.high,
            most=positive * inputs.high + negative * inputs.low,
        )
        reach = len(weights.values) * largest_stored(inputs) << weights.bits
        # Gains need be no finer than inputs that were rounded on import.
        useful_bits = _FLOAT32_BITS if has_exact_inputs else min(inputs.bits, _FLOAT32_BITS)
        self._gain_bits = max(min(useful_bits, _PRODUCT_BITS - reach.bit_length()), 1)

    def step(self, real: Staircase) -> Dense:
        """McCulloch-Pitts PEs: each has one threshold on its integer sum, and needs no gain."""
        (threshold,) = thresholds(self._line.rising(), real.quantizer, np.array([1]))
        weights = self._weights.times(self._line.directions)
        return self._layer(weights, self._without_gains(1 - threshold), Transfer.STEP, BIT)

    def staircase(self, real: Staircase) -> Dense:
        quantizer = real.quantizer
        terms = staircase_terms(self._line, quantizer, self._gain_bits)
        nets = Fixed(quantizer.format, terms.rounding)
        if real.levels is None and quantizer.fills_format:
            transfer = Transfer.LINEAR if nets.signed else Transfer.RELU
            return self._layer(self._weights, terms, transfer, nets, saturates=True)
        outputs = quantizer.format if real.levels is None else narrowest(real.levels, 0)
        table = Table.of(lambda net: real.outputs[_places(real, net)], nets, outputs)
        return self._layer(self._weights, terms, Transfer.TABLE, outputs, table, saturates=True)

    def like(self, calibrated: Dense) -> Dense:
        """With the activation of `calibrated`, which the original leaves in floats."""
        terms = rounded_terms(self._line, self._gain_bits, calibrated.net_format.fraction)
        return self._layer(self._weights, terms, calibrated.transfer, calibrated.output_format, calibrated.table)

    def rivals(self) -> Dense:
        """Sums of which the greatest wins, so that a scale or an offset which all have in common can be left out."""
        line = self._line
        steepest = magnitude(line.slopes) or 1
        common_offset = 0 if are_whole(line.offsets / steepest) else line.offsets[0]
        is_shift = math.frexp(steepest)[0] == 0.5 and not self._weights.bipolar
        common_scale = 1 if is_shift else math.ldexp(steepest, self._inputs.fraction)
        line = line._replace(slopes=line.slopes / common_scale, offsets=(line.offsets - common_offset) / common_scale)
        bias_fraction = unit_fraction(line.slopes) + _SCORE_BIAS_BITS * self._has_exact_inputs
        terms = rounded_terms(line, min(self._gain_bits, _SCORE_GAIN_BITS), bias_fraction)
        return self._with_exact_outputs(self._weights, terms)

    def separate_scores(self) -> Dense:
        """Sums that have the signs of the real ones. The host can scale each by itself, so they need no gains."""
        line = self._line
        reach = np.maximum(line.most, -line.least) + 1
        offsets = line.offsets / np.where(line.slopes, np.abs(line.slopes), 1)
        biases = np.ceil(offsets.clip(-reach, reach)).astype(np.int64)
        weights = self._weights.times(np.sign(line.slopes).astype(np.int64))
        return self._with_exact_outputs(weights, self._without_gains(biases))

    def scaling_of(self, layer: Dense) -> Scaling | None:
        """What leads from the real sums to those of `layer`; None if they are the same."""
        built = layer.real()
        slopes = np.ldexp(self._weights.scales(built.weights), -self._inputs.fraction)
        varies = (slopes != 0) & (self._line.slopes != 0)
        gain = np.divide(slopes, self._line.slopes, out=np.ones(len(slopes)), where=varies)
        offset = self._line.offsets - built.biases / gain
        if (gain == 1).all() and not offset.any():
            return None
        return Scaling(offset, gain)

    def _without_gains(self, biases: Array) -> NetTerms:
        return NetTerms(np.ones_like(biases), biases, self._inputs.fraction)

    def _with_exact_outputs(self, weights: IntegerWeights, terms: NetTerms) -> Dense:
        reach = np.maximum(self._line.most, -self._line.least) * np.abs(terms.gains) + np.abs(terms.biases)
        return self._layer(weights, terms, Transfer.LINEAR, narrowest_signed(int(reach.max()), terms.fraction))

    def _layer(
        self,
        weights: IntegerWeights,
        terms: NetTerms,
        transfer: Transfer,
        outputs: Fixed,
        table: Table | None = None,
        saturates: bool = False,
    ) -> Dense:
        fraction = terms.fraction - self._inputs.fraction  # of a weight times its gain
        has_gains = (terms.gains != 1).any() or (weights.bipolar and fraction != 0)
        weight_bits = max(weights.bits, narrowest(weights.values, 0, signed=True).bits)
        any_bias = int(np.bitwise_or.reduce(terms.biases)) or 1
        low_zeros = (any_bias & -any_bias).bit_length() - 1
        biases = terms.biases >> low_zeros
        return Dense(
            weights.values,
            biases,
            transfer,
            self._inputs,
            weight_format=Fixed.of(True, weight_bits, 0 if has_gains else fraction),
            bias_format=narrowest(biases, terms.fraction - low_zeros, signed=True),
            output_format=outputs,
            table=table,
            gains=terms.gains if has_gains else None,
            gain_format=narrowest(terms.gains, fraction) if has_gains else None,
            saturates=saturates,
        )


def _places(real: Staircase, nets: Array) -> Array:
    """The index in `real.outputs` for nets that are whole codes already."""
    quantizer = real.quantizer
    codes = np.rint(nets / quantizer.step).astype(np.int64)
    return np.asarray(codes.clip(quantizer.low, quantizer.high) - quantizer.low)
