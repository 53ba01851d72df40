"""Rounding a float chain into formats that are chosen, layer by layer, from sample data."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from neurosim import limits
from neurosim.arrays import Array, magnitude
from neurosim.errors import at
from neurosim.fixed.counters import Counts
from neurosim.fixed.format import Fixed
from neurosim.fixed.tables import Table
from neurosim.models.chains.chain import Chain, Readout
from neurosim.models.chains.layers import BIT, Dense, FloatDense, Signals, Transfer, nearest, no_finer
from neurosim.models.chains.tuning import MOST_INPUTS, Tuner, balanced

Widths = Mapping[str, int | Fixed]  # for each signal, its bits or its whole format
Prefix = tuple[tuple[str, int | Fixed], ...]  # the same in the order of recall, as far as some signal

# Past these arguments a curve is flat, so its table need not reach further.
_FLAT = {Transfer.SIGMOID: 7.99, Transfer.TANH: 3.99}
_CLIPPED_BITS = 3  # how many bits of range the weights may give up for finer steps


class Rounded(NamedTuple):
    """A chain in fixed point, as far as some layer."""

    layers: tuple[Dense, ...]
    counters: dict[str, Counts]  # of the weights and biases
    last: Signals  # on the samples
    format: Fixed  # of its outputs


class Calibration:
    """The ranges of a float chain's signals on `samples`, and the chain at any word lengths.

    A signal reaches `headroom` times further than it was seen to. Weights are tuned on the first `tuning`
    samples, if there are any.
    """

    def __init__(
        self,
        baseline: Chain[FloatDense],
        samples: Array,
        headroom: float,
        rounding: str = "half-even",
        tuning: int = 0,
        seed: int = 0,
    ) -> None:
        baseline = balanced(baseline, samples) if tuning else baseline
        self.baseline, self.headroom, self.rounding = baseline, headroom, rounding
        self.tuning, self.seed, self.signals = tuning, seed, signal_sizes(baseline)
        self.inputs, _, self.responses = baseline.trace(samples)
        self._power = [np.einsum("ij,ij->j", x, x) for x in (self.inputs, *(each.outputs for each in self.responses))]
        # A search changes one signal at a time, so most of what it asks for has just been made.
        self._rounded = lru_cache(maxsize=16)(self._round)
        self._synapses = lru_cache(maxsize=16)(self._round_synapses)
        self._tuner = lru_cache(maxsize=8)(self._new_tuner)

    def chain(self, widths: Widths) -> tuple[Chain[Dense], Rounded]:
        given = tuple((name, widths[name]) for name in self.signals)
        rounded = self._rounded(given)
        return replace(self.baseline, layers=rounded.layers), rounded  # type: ignore[return-value, arg-type]

    def _round(self, given: Prefix) -> Rounded:
        """The chain as far as the widths go."""
        widths, number = dict(given), _depth(given)
        if not number:
            # Generous headroom makes no assumption about later samples; tight headroom trusts their limits.
            tight = self.headroom < 2
            signed = not (tight and self.inputs.min() == 0)
            format = self._reaching(self.inputs, widths["inputs"], signed, tight and _is_bounded(self.inputs))
            return Rounded((), {}, Signals(self.inputs, format.raw(self.inputs), 0), format)
        place = list(widths).index(f"weights{number}")
        below, transfer = self._rounded(given[:place]), self.baseline.layers[number - 1].transfer
        with at(f"layer {number}"):
            weights, weight_format, biases = self._synapses(given[: place + 1])
            bias_format = self._fitting(biases[None], widths[f"biases{number}"], np.ones(1))
            bias_format = no_finer(bias_format, below.format.fraction + weight_format.fraction)
            raw, counters = [], dict(below.counters)
            for name, values, format in (("weights", weights, weight_format), ("biases", biases, bias_format)):
                rounded, clipped = Fixed(format, overflow="saturate").raw_counted(values, self.seed + number)
                counters[f"{name}{number}"] = Counts(clipped)
                raw.append(rounded)
            outputs, table = self._outputs(number, widths)
            layer = Dense(raw[0], raw[1], transfer, below.format, weight_format, bias_format, outputs, table)
        return Rounded((*below.layers, layer), counters, layer.apply(below.last.outputs), layer.output_format)

    def _round_synapses(self, given: Prefix) -> tuple[Array, Fixed, Array]:
        """The real weights, their format and the real biases of the layer whose weights are given last."""
        real, power = self.baseline.layers[_depth(given) - 1], self._power[_depth(given) - 1]
        format = self._fitting(real.weights, given[-1][1], power + power.mean() / 100)
        tuned = self.tuning and len(real.weights) <= MOST_INPUTS
        weights, biases = self._tuner(given[:-1]).rounded(format) if tuned else (real.weights, real.biases)
        return weights, format, biases

    def _new_tuner(self, given: Prefix) -> Tuner:
        below, number = self._rounded(given), _depth(given)
        inputs, sums = below.last.outputs[: self.tuning], self.responses[number].sums[: self.tuning]
        return Tuner(self.baseline.layers[number].weights, below.format.real(inputs), sums)

    def _outputs(self, number: int, widths: Widths) -> tuple[Fixed, Table | None]:
        real, response = self.baseline.layers[number - 1], self.responses[number - 1]
        transfer, width = real.transfer, widths.get(f"activations{number}", 16)
        if transfer is Transfer.STEP:
            return BIT, None
        if transfer in _FLAT and not isinstance(width, Fixed):
            outputs = nearest(self._word(transfer is Transfer.TANH, width, 0.99))
        else:
            outputs = self._reaching(response.outputs, width, signed=transfer is not Transfer.RELU)
        if not transfer.tabulated:
            return outputs, None
        nets = widths.get(f"nets{number}", 10)
        if not isinstance(nets, Fixed):
            peak = min(self.headroom * magnitude(response.sums), _FLAT.get(transfer, math.inf))
            nets = self._word(True, nets, peak)
        return outputs, Table.of(real.curve, nearest(nets), outputs)

    def _reaching(self, values: Array, width: int | Fixed, signed: bool, bounded: bool = False) -> Fixed:
        """A format in which `values` never overflow. Those that are `bounded` need no headroom."""
        if isinstance(width, Fixed):
            return nearest(width)
        peak = magnitude(values) * (1 if bounded else self.headroom)
        format = self._word(signed, width, peak)
        return nearest(_shifted(format, -1) if peak > format.max + format.step / 2 else format)

    def _fitting(self, values: Array, width: int | Fixed, power: Array) -> Fixed:
        """The format with the least error, given the `power` of each row's input. It may clip outliers."""
        if isinstance(width, Fixed):
            widest, choices = width, [width]
        else:
            widest = self._word(True, width, magnitude(values))
            choices = [_shifted(widest, places) for places in (0, -1, *range(1, _CLIPPED_BITS + 1))]
        errors = [power @ ((nearest(format).quantize(values) - values) ** 2).sum(axis=1) for format in choices]
        return choices[int(np.argmin(errors))]

    def _word(self, signed: bool, bits: int, peak: float) -> Fixed:
        """The finest format whose range, before its last step, passes `peak`."""
        limits.WORD_BITS.check(bits)
        return Fixed.of(signed, bits, bits - int(signed) - math.frexp(peak or 0.5)[1], self.rounding)


def signal_sizes(chain: Chain[Any]) -> dict[str, int]:
    """The values in each signal of recall. A classifier is read at its last sums, before any table or output."""
    sizes = {"inputs": chain.sizes[0]}
    for number, layer in enumerate(chain.layers, 1):
        sizes |= {f"weights{number}": layer.weights.size, f"biases{number}": layer.biases.size}
        if (number < len(chain.layers) or chain.readout is Readout.VALUES) and layer.transfer != "step":
            names = ("nets", "activations") if layer.transfer.tabulated else ("activations",)
            sizes |= {f"{name}{number}": layer.biases.size for name in names}
    return sizes


def _depth(given: Prefix) -> int:
    return sum(name.startswith("weights") for name, _ in given)


def _is_bounded(values: Array) -> bool:
    """Whether so many samples reach the peak that it is a limit, as white is for pixels."""
    return bool(np.mean(np.abs(values).max(axis=1) == magnitude(values)) > 0.1 and len(values) > 20)


def _shifted(format: Fixed, places: int) -> Fixed:
    return Fixed.of(format.signed, format.bits, format.fraction + places, format.rounding)
