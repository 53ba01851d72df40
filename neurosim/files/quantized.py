"""Importing a network that was quantised elsewhere, with the bits that it has."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from neurosim import limits
from neurosim.arrays import Array, magnitude
from neurosim.errors import InputError
from neurosim.files.imported import DEFAULT_BITS, SAFE_AGREEMENT, Imported, agreement, warn_of_disagreement
from neurosim.models.backprop.estimator import Backprop, BackpropRegressor
from neurosim.models.dense.calibration import Calibration
from neurosim.models.dense.chain import Chain, Readout
from neurosim.models.dense.features import HEADROOM, Scaling
from neurosim.models.dense.layers import Dense, FloatDense, Transfer
from neurosim.models.dense.staircase import Quantizer
from neurosim.models.dense.trained import IntegerWeights, float_signals, trained_chain
from neurosim.models.dense.word_lengths import WordLength, widths_for
from neurosim.models.learners.rechained import rechained


@dataclass(frozen=True, eq=False)
class Quantization:
    """What a network's float layers do not say of its integers. `weights` are by the index of their layer."""

    input_scaling: Scaling | None = None
    input_quantizer: Quantizer | None = None
    weights: Mapping[int, IntegerWeights] = field(default_factory=dict)


@dataclass(frozen=True)
class QuantizedImport(Imported):
    """A foreign model with quantisers. Its float layers compute exactly what those do."""

    quantization: Quantization = field(default_factory=Quantization)
    # The original's float32 takes a sum past a step now and then, and that changes all that follows.
    least_agreement: ClassVar[float] = 0.9
    merges_two_classes: ClassVar[bool] = False  # the differences of the weights would need one more bit

    def model(
        self, samples: Array | None, format: WordLength | Mapping[str, WordLength] | None
    ) -> Backprop | BackpropRegressor:
        """The estimator. `samples` and `format` serve for the signals that the original leaves in floats."""
        limits.SYNAPSES.check(sum(layer.weights.size for layer in self.layers))
        baseline = self._without_last_scaling()
        model = self._float_model(baseline)
        model.quantized_ = True
        if isinstance(format, str) and format == "float":
            return model
        signals = float_signals(baseline, self.quantization.weights)
        if not signals and format is not None:
            raise InputError("has its own bits for every signal; give no format or bits")
        if not signals:
            chain = trained_chain(baseline, self.quantization.weights, None)
        elif samples is None:
            raise InputError(
                f"leaves {', '.join(signals)} in floats, and their formats are chosen from data; "
                "give a few hundred typical samples, as calibrate=X or as the command's DATA"
            )
        else:
            chain, shares = self._calibrated(baseline, signals, samples, format)
            warn_of_disagreement(shares)
        return rechained(model, chain, _in_units_of(chain, baseline), {})

    def _chain(self) -> Chain[FloatDense]:
        chain = super()._chain()
        return replace(chain, input_scaling=self.quantization.input_scaling or chain.input_scaling)

    def _without_last_scaling(self) -> Chain[FloatDense]:
        """The chain, with the host in place of a last layer that only scales the values of codes."""
        chain = self._chain()
        *lower, last = chain.layers
        integers = self.quantization.weights.get(len(lower))
        only_scales = integers is not None and integers.one_to_one and last.transfer is Transfer.LINEAR
        if self.readout is not Readout.VALUES or not only_scales or not last.weights.diagonal().all():
            return chain
        return replace(chain, layers=tuple(lower), output_scaling=Scaling(last.biases, 1 / last.weights.diagonal()))

    def _calibrated(
        self, baseline: Chain[FloatDense], signals: list[str], samples: Array, format: Any
    ) -> tuple[Chain[Dense], dict[str, float]]:
        """The chain with its float `signals` in fixed point, and the shares of the samples on which it agrees."""
        calibration = Calibration(baseline, samples, HEADROOM)
        exact = calibration.responses[-1]
        for choice in DEFAULT_BITS if format is None else [format]:
            widths = widths_for(calibration.signals, None) | widths_for(signals, choice)
            calibrated, _ = calibration.chain(widths)
            chain = trained_chain(baseline, self.quantization.weights, calibrated)
            last = chain.trace(samples).layers[-1]
            ours = chain.read(last)
            theirs = baseline.read(exact)
            if self.readout is Readout.WINNER:
                theirs = winners(exact.sums, preferred=ours)
            shares = {"answers": agreement(ours, theirs)}
            if self.readout is not Readout.VALUES:
                shares["scores"] = agreement(chain.real_sums(last), exact.sums)
            if min(shares.values()) >= SAFE_AGREEMENT:
                break
        return chain, shares


def winners(scores: Array, preferred: Array) -> Array:
    """The index of each row's greatest score. Of scores that tie, as far as float32 tells, it is the `preferred`."""
    shortfalls = scores.max(axis=1) - scores[np.arange(len(scores)), preferred]
    return np.where(shortfalls <= 1e-6 * magnitude(scores), preferred, scores.argmax(axis=1))


def _in_units_of(chain: Chain[Dense], baseline: Chain[FloatDense]) -> Chain[FloatDense]:
    """`baseline` without the scales that `chain` leaves out, so that a profile can compare their signals."""
    layers = [
        built.real() if built.transfer is Transfer.STEP else real
        for built, real in zip(chain.layers, baseline.layers, strict=True)
    ]
    scaling = chain.output_scaling
    if scaling and not baseline.output_scaling:
        last = layers[-1]
        weights = last.weights * scaling.gain
        biases = (last.biases - scaling.offset) * scaling.gain
        # The rounding errors of floats must not break ties.
        layers[-1] = replace(last, weights=weights.astype(np.float32), biases=biases.astype(np.float32))
    return replace(baseline, layers=tuple(layers), output_scaling=scaling)
