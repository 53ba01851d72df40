"""What the importers share: from float layers and sample data to a fixed-point model."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from neurosim import limits
from neurosim.arrays import Array, numbers
from neurosim.errors import InputError, unknown
from neurosim.models.backprop.estimator import Backprop, BackpropRegressor
from neurosim.models.dense.calibration import Calibration
from neurosim.models.dense.chain import Chain, Readout
from neurosim.models.dense.features import HEADROOM, Scaling
from neurosim.models.dense.layers import FloatDense, Transfer
from neurosim.models.dense.probabilities import LinkFunction
from neurosim.models.dense.word_lengths import WordLength, widths_for
from neurosim.models.learners.rechained import rechained

AGREEMENT = 0.99  # the share of the samples that an import must answer as its original does
SAFE_AGREEMENT = 0.998  # on the calibration samples, so that others reach AGREEMENT
DEFAULT_BITS = (16, 18, 20, 24)  # the first that reaches SAFE_AGREEMENT is taken
_PROBABILITY_TOLERANCE = 0.01
_UNDERFLOW = -30  # if every class's sum is lower, an original's own probabilities may be rounding noise
_MOST_GAIN = 256
_LARGEST_PIXEL = 255  # whole numbers up to this size enter the core as they are


@dataclass(frozen=True)
class Imported:
    """A foreign model in floats. Its layers take the features as the user has them."""

    layers: list[FloatDense]
    readout: Readout
    unit_length: bool = False
    classes: Array | None = None
    link: LinkFunction = LinkFunction.SIGMOID
    has_probabilities: bool = False  # True if the original gives them, and `link` reproduces them
    least_agreement: ClassVar[float] = AGREEMENT  # of these layers with the original
    merges_two_classes: ClassVar[bool] = True

    @classmethod
    def classifier(
        cls, layers: list[FloatDense], unit_length: bool, classes: Array, multilabel: bool, link: LinkFunction
    ) -> Self:
        """Two classes get one output PE, whose sum is the difference of theirs."""
        *lower, last = layers
        if len(last.biases) == 2 and not multilabel and cls.merges_two_classes:
            last = replace(last, weights=np.diff(last.weights), biases=np.diff(last.biases))
        readout = Readout.SIGNS if multilabel or len(last.biases) == 1 else Readout.WINNER
        return cls([*lower, last], readout, unit_length, classes, link)

    def answers(self, samples: Array) -> Array:
        """Class indices, bits or real values."""
        return self._chain()(samples)

    def with_probabilities(self, samples: Array, theirs: Array) -> Self:
        """This classifier with the link function that gives the probabilities `theirs`, or else an unknown one.

        Libraries also disagree by a factor of two on what the sum of a two-class model is.
        """
        chain = self._chain()
        sums = chain.trace(samples).layers[-1].sums
        two_classes = sums.shape[1] == 1
        if not two_classes and not self._multilabel:
            reliable = sums.max(axis=1) > _UNDERFLOW
            sums = sums[reliable]
            theirs = theirs[reliable]
        links = dict.fromkeys([self.link, LinkFunction.SIGMOID, LinkFunction.SOFTMAX, LinkFunction.MODIFIED_HUBER])
        gains = (1, 0.5, 2) if two_classes else (1,)
        candidates = [(link, gain) for link in links for gain in gains]
        results = [link.probabilities(sums * gain, self._multilabel) for link, gain in candidates]
        errors = [_probability_errors(ours, theirs) for ours in results]
        best = int(np.argmin([error.sum() for error in errors]))
        if not len(sums) or np.mean(errors[best] <= _PROBABILITY_TOLERANCE) < self.least_agreement:
            return replace(self, link=LinkFunction.UNKNOWN)
        link, gain = candidates[best]
        *lower, last = self.layers
        last = replace(last, weights=last.weights * gain, biases=last.biases * gain)
        return replace(self, layers=[*lower, last], link=link, has_probabilities=True)

    def model(
        self, samples: Array, format: WordLength | Mapping[str, WordLength] | None
    ) -> Backprop | BackpropRegressor:
        """The estimator, with formats that are calibrated on `samples`."""
        limits.SYNAPSES.check(sum(layer.weights.size for layer in self.layers))
        baseline = self._baseline(samples)
        model = self._float_model(baseline)
        if isinstance(format, str) and format == "float":
            return model
        calibration = Calibration(baseline, samples, HEADROOM)
        exact = calibration.responses[-1]
        for choice in DEFAULT_BITS if format is None else [format]:
            chain, quantized = calibration.chain(widths_for(calibration.signals, choice))
            shares = {"answers": agreement(chain.read(quantized.last), baseline.read(exact))}
            if self.has_probabilities:
                shares["probabilities"] = self._probability_agreement(chain.real_sums(quantized.last), exact.sums)
            if min(shares.values()) >= SAFE_AGREEMENT:
                break
        warn_of_disagreement(shares)
        return rechained(model, chain, baseline, quantized.counters)

    @property
    def _multilabel(self) -> bool:
        return self.readout is Readout.SIGNS and len(self.layers[-1].biases) > 1

    def _chain(self) -> Chain[FloatDense]:
        scaling = Scaling.identity(len(self.layers[0].weights), self.unit_length)
        return Chain(scaling, tuple(self.layers), self.readout)

    def _probability_agreement(self, sums: Array, exact_sums: Array) -> float:
        ours = self.link.probabilities(sums, self._multilabel)
        theirs = self.link.probabilities(exact_sums, self._multilabel)
        return float(np.mean(_probability_errors(ours, theirs) <= _PROBABILITY_TOLERANCE))

    def _float_model(self, baseline: Chain[FloatDense]) -> Backprop | BackpropRegressor:
        hidden = baseline.sizes[1:-1]
        model: Backprop | BackpropRegressor
        if self.classes is None:
            model = BackpropRegressor(hidden, format="float").start_from(baseline)
        else:
            model = Backprop(hidden, format="float", loss="cross-entropy").start_from(baseline, self.classes)
            model.link_ = self.link.value
        model.baseline_ = baseline
        return model

    def _baseline(self, samples: Array) -> Chain[FloatDense]:
        """The same function, with inputs and outputs of sizes that one format can hold."""
        layers = list(self.layers)
        features = self._chain().input_scaling.apply(samples)
        offset, gain = _input_conditioning(features, layers[0].weights)
        layers[0] = after_affine(1 / gain, offset, layers[0])
        last = layers.pop()
        output_scaling = None
        if self.readout is not Readout.VALUES:
            last = FloatDense(last.weights, last.biases, Transfer.SIGMOID)
        elif last.transfer is Transfer.LINEAR:
            outputs = self.answers(samples)
            centre = outputs.mean(axis=0)
            output_gain = 1 / _next_power_of_two(np.abs(outputs - centre).max(axis=0))
            output_scaling = Scaling(centre, output_gain)
            last = replace(last, weights=last.weights * output_gain, biases=(last.biases - centre) * output_gain)
        return Chain(Scaling(offset, gain, self.unit_length), (*layers, last), self.readout, output_scaling)


def warn_of_disagreement(shares: Mapping[str, float]) -> None:
    """Warn of the first thing, such as "answers", that too small a share of the samples have as the original does."""
    for what, share in shares.items():
        if share < AGREEMENT:
            message = f"in these formats only {share:.1%} of the {what} are the original's; ns.profile shows why"
            warnings.warn(message, stacklevel=4)
            return


def after_affine(matrix: Array, shift: Array, layer: FloatDense) -> FloatDense:
    """`layer` with `x @ matrix + shift` folded in before it. A vector stands for a diagonal matrix."""
    weights = matrix[:, None] * layer.weights if matrix.ndim == 1 else matrix @ layer.weights
    return replace(layer, weights=weights, biases=shift @ layer.weights + layer.biases)


def sample_rows(given: Any, what: str, features: int | None, names: Array | None = None) -> Array:
    """Rows of `features` numbers. Images are flattened, and the columns of a data frame are chosen by `names`."""
    if given is None:
        raise InputError(f"formats are chosen from data; give {what}=X, with a few hundred typical samples")
    if names is not None and hasattr(given, "columns"):
        for name in names:
            if name not in given.columns:
                raise unknown(f"column in {what}", name, given.columns)
        given = given[list(names)]
    samples = numbers(given.toarray() if hasattr(given, "toarray") else given, what)
    if samples.ndim < 2 or not samples.size or features not in (None, samples[0].size):
        raise InputError(f"{what} has shape {samples.shape}; give rows of {features or 'some'} features")
    return samples.reshape(len(samples), -1)


def agreement(ours: Array, theirs: Array) -> float:
    """The share of samples with the same answer. Real values must be within a hundredth of their spread."""
    ours = np.reshape(ours, (len(ours), -1))
    theirs = np.reshape(theirs, (len(theirs), -1))
    if ours.shape != theirs.shape:
        return 0.0
    if ours.dtype.kind != "f":
        return float((ours == theirs).all(axis=1).mean())
    tolerance = theirs.std(axis=0) / 100 + 1e-5 * np.abs(theirs).max()
    if len(theirs) == 1:  # a lone sample has no spread
        tolerance += 1e-3
    return float((np.abs(ours - theirs) <= tolerance).all(axis=1).mean())


def _probability_errors(ours: Array, theirs: Array) -> Array:
    """The largest difference for each sample; 1 where the two cannot be compared."""
    if ours.shape != theirs.shape:
        return np.ones(len(ours))
    return np.asarray(np.nan_to_num(np.abs(ours - theirs).max(axis=1), nan=1))


def _input_conditioning(samples: Array, weights: Array) -> tuple[Array, Array]:
    """An offset and a gain for each feature; 0 and 1 where the features already suit one format."""
    least = samples.min(axis=0)
    most = samples.max(axis=0)
    largest_weights = np.abs(weights).max(axis=1)
    offset = np.zeros(len(least))
    units = np.ones(len(least))
    are_pixels = np.abs(samples).max() <= _LARGEST_PIXEL and not (samples % 1).any()
    if not are_pixels:
        far_from_zero = np.minimum(np.abs(least), np.abs(most)) > most - least
        offset = np.where(far_from_zero, (least + most) / 2, 0.0)
        peaks = np.maximum(most - offset, offset - least)
        common_unit = np.median(peaks[peaks > 0]) if peaks.any() else 1.0
        # A small feature takes the common unit, unless that would make its weights the largest.
        largest_units = (peaks * largest_weights).max() / np.maximum(largest_weights, 1e-300)
        units = _next_power_of_two(np.maximum(np.minimum(common_unit, largest_units), peaks))
    # A scaler gives a seldom-lit pixel huge weights. Shifting its input up is cheaper than widening them.
    scaled_weights = largest_weights * units
    if scaled_weights.any():
        usual = np.quantile(scaled_weights[scaled_weights > 0], 0.75)
        excess = (scaled_weights / usual).clip(1, _MOST_GAIN)
        units = units / 2 ** np.floor(np.log2(excess))
    gain = 1 / units if np.ptp(units) else np.ones(len(units))
    return offset, gain


def _next_power_of_two(sizes: Array) -> Array:
    return np.asarray(2.0 ** np.ceil(np.log2(np.where(sizes > 0, sizes, 1))))
