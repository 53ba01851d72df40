"""A fitted model at other word lengths. Each family of models gets there in its own way."""

import copy
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from neurosim.arrays import Array, magnitude
from neurosim.errors import InputError
from neurosim.fixed.counters import Counts
from neurosim.fixed.format import Fixed
from neurosim.fixed.rounding import Rounding
from neurosim.lab.precision.binary_points import BinaryPoints, in_formats
from neurosim.lab.precision.bits import stored_values
from neurosim.lab.precision.quality import checked_data, subsampled
from neurosim.models.annealing.boltzmann import Boltzmann
from neurosim.models.art1.estimator import ART1
from neurosim.models.base import Model
from neurosim.models.dense.calibration import Calibration, Widths
from neurosim.models.dense.layers import deterministic
from neurosim.models.dense.word_lengths import widths_for
from neurosim.models.kohonen.layer import CompetitiveModel
from neurosim.models.kohonen.nearest import Alignment
from neurosim.models.learners.feedforward import FeedForward
from neurosim.models.learners.rechained import baseline_of, rechained
from neurosim.models.spiking.estimator import SpikingModel
from neurosim.models.spiking.formats import signal_sizes

HEADROOM = 1.25  # a format reaches at least this many times the largest value seen
_INPUT_ATTRIBUTES = ("feature_names_in_", "layout_", "threshold_", "low_", "grey_")  # how a memory reads its probes


def narrow(
    model: Model,
    X: ArrayLike,
    format: int | str | Fixed | Mapping[str, int | str | Fixed],
    *,
    rounding: str = "half-even",
    tune: bool = False,
    seed: int = 0,
) -> Model:
    """Copy a fitted model into other fixed-point formats.

    Parameters
    ----------
    model : Model
        A fitted or imported model. It is left as it is.
    X : array-like of shape (samples, features)
        Typical samples, from which the binary points are placed. A spiking model takes samples × steps × inputs.
    format : int, str, Fixed or mapping
        The bits of every signal; or the format of the weights; or bits and formats by signal, as in
        ``{"weights": 5, "activations1": "u8/6", "all": 8}``. ``"weights2"`` is the second layer's alone, and
        ``"all"`` is every signal that is not named, which otherwise has 16 bits. A spiking model has
        ``weights``, ``biases``, ``states`` and ``decays``.
    rounding : str, default "half-even"
        The rounding mode of the signals that are given as bits. In a spiking model it is that of the weights and
        biases; states round half up.
    tune : bool, default False
        Whether to fine-tune a feed-forward model's weights in the new formats. That needs no labels.
    seed : int, default 0
        Seeds stochastic rounding, and the choice among more than 6,000 samples.

    Returns
    -------
    Model
        A fitted model of the same class, whose ``formats_`` are the new formats.

    Examples
    --------
    >>> import neurosim as ns
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> model = ns.Perceptron().fit(X, [0, 0, 0, 1])
    >>> narrowed = ns.narrow(model, X, {"weights": 5, "all": 8})
    >>> narrowed.formats_["weights1"].bits
    5
    >>> narrowed.predict(X).tolist()
    [0, 0, 0, 1]
    """
    (samples,) = subsampled(checked_data(model, X, None), seed)
    require_narrowable(model)
    tuning_samples = len(samples) if tune else 0
    narrower = narrower_for(model, samples, rounding, tuning_samples, seed)
    return narrower.model(widths_for(narrower.sizes, format))


def require_fitted(model: Model) -> None:
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"this {type(model).__name__} is not fitted; call fit first") from None


def require_narrowable(model: Model) -> None:
    require_fitted(model)
    if hasattr(model, "quantized_"):
        raise InputError(
            "this model keeps the bits that it was trained with, so there is nothing to narrow; "
            "export it as it is, or import it again with a format for the signals that its file leaves in floats"
        )
    has_formats = "format" in model.get_params() or isinstance(model, SpikingModel)
    if not has_formats or isinstance(model, ART1):
        raise InputError(f"{type(model).__name__} recalls from one bit a weight; there is nothing to narrow")


class Narrower(ABC):
    """Makes copies of one model at any word lengths."""

    original: Model
    sizes: dict[str, int]  # the signals whose widths can be chosen, and how many values each holds

    @abstractmethod
    def model(self, widths: Widths) -> Model:
        """A copy of the original in these widths."""


def narrower_for(model: Model, samples: Array, rounding: str, tuning_samples: int, seed: int) -> Narrower:
    """The narrower of the model's family. A chain's weights are tuned on the first `tuning_samples`."""
    mode = Rounding(rounding)
    if isinstance(model, FeedForward):
        return ChainNarrower(model, Calibration(baseline_of(model), samples, HEADROOM, mode, tuning_samples, seed))
    if isinstance(model, SpikingModel):
        return SpikingNarrower(model, samples, mode, seed)
    if isinstance(model, CompetitiveModel):
        return KohonenNarrower(model, samples, mode, seed)
    if isinstance(model, Boltzmann):
        return BoltzmannNarrower(model, samples, mode)
    return MemoryNarrower(model, samples, mode)


class ChainNarrower(Narrower):
    """For a chain of dense layers."""

    def __init__(self, model: FeedForward, calibration: Calibration) -> None:
        self.original = model
        self.calibration = calibration
        self.sizes = calibration.signals

    def model(self, widths: Widths) -> Model:
        chain, rounded = self.calibration.chain(widths)
        narrowed: Model = rechained(self.original, chain, self.calibration.baseline, rounded.counters)
        return narrowed


class SpikingNarrower(Narrower):
    """For a spiking model. Inputs that are spikes or counts keep their format."""

    def __init__(self, model: SpikingModel, samples: Array, rounding: str, seed: int) -> None:
        self.original = model
        self._seeded = copy.copy(model)
        self._seeded.seed_ = seed
        self._points = BinaryPoints(self._seeded, samples, rounding)
        self.sizes = signal_sizes(model.graph)
        if self._points.wide.formats_["inputs"].fraction == 0:
            del self.sizes["inputs"]

    def model(self, widths: Widths) -> Model:
        formats = {signal: self._points.format(signal, width) for signal, width in widths.items()}
        return in_formats(self._seeded, self._points.wide.formats_ | formats)


class KohonenNarrower(Narrower):
    """For a Kohonen layer, with the Grossberg layer after it if there is one."""

    def __init__(self, model: CompetitiveModel, samples: Array, rounding: str, seed: int) -> None:
        self.original = model
        self._rounding = rounding
        self._seed = seed
        self._weights = stored_values(model)
        inputs = model.chain_.input_scaling.apply(samples)
        # The units lie among the inputs, so the inputs' format must reach them too.
        self._input_peak = max(HEADROOM * magnitude(inputs), magnitude(self._weights["weights"]))
        self.sizes = {"inputs": samples.shape[1]} | {signal: values.size for signal, values in self._weights.items()}

    def model(self, widths: Widths) -> Model:
        narrowed: Model = copy.deepcopy(self.original).set_params(format=None)
        formats = {"inputs": deterministic(self._format(widths["inputs"], self._input_peak))}
        counters = {"inputs": Counts()}
        for signal, values in self._weights.items():
            formats[signal] = self._format(widths[signal], magnitude(values))
            raw, clipped = Fixed(formats[signal], overflow="saturate").raw_counted(values, self._seed)
            setattr(narrowed, f"raw_{signal}_", raw)
            counters[signal] = Counts(saturations=clipped)
        units = narrowed.raw_weights_[:, : narrowed.n_features_in_]
        if hasattr(narrowed, "outstar_updates_"):  # a unit that was never taught an output does not compete
            units = units[narrowed.outstar_updates_ > 0]
        narrowed.chain_ = Alignment(formats["inputs"], formats["weights"]).chain(narrowed.chain_.input_scaling, units)
        narrowed.formats_ = formats
        narrowed.counters_ = counters
        narrowed._forget("warm_up_")  # `partial_fit` must keep these formats
        return narrowed

    def _format(self, width: int | Fixed, peak: float) -> Fixed:
        if isinstance(width, Fixed):
            return width
        return Fixed(Fixed.holding(peak, width), self._rounding)


class MemoryNarrower(Narrower):
    """For a memory, which stores its patterns again in each format. One that keeps no patterns learns `samples`."""

    def __init__(self, model: Model, samples: Array, rounding: str = "half-even") -> None:
        self.original = model
        self._rounding = rounding
        self._samples = samples
        self.sizes = {"weights": stored_values(model)["weights"].size}

    def model(self, widths: Widths) -> Model:
        return self.stored_in(self._format(widths["weights"]))

    def stored_in(self, format: Fixed | None) -> Model:
        original = self.original
        memory: Model = clone(original).set_params(format=format, random_state=original.seed_)
        stored = [getattr(original, name) for name in ("patterns_", "targets_") if hasattr(original, name)]
        with warnings.catch_warnings(action="ignore"):  # unstable patterns show in the quality
            memory.fit(*(stored or [self._samples]))
        memory.set_params(random_state=original.random_state)
        # The copy was fitted to bits, but must read its probes as the original does.
        for name, value in vars(original).items():
            if name in _INPUT_ATTRIBUTES:
                setattr(memory, name, value)
        return memory

    def _format(self, width: int | Fixed) -> Fixed:
        original = self.original
        if isinstance(width, Fixed):
            return width
        if isinstance(original, ART1):
            return Fixed.of(False, width, width - 1, self._rounding)
        scales_its_weights = hasattr(original, "stable_") and original.form != "adaptive"
        if scales_its_weights:
            return Fixed.of(True, width, 0, self._rounding)
        peak = magnitude(stored_values(original)["weights"])
        return Fixed(Fixed.holding(peak, width), self._rounding)


class BoltzmannNarrower(MemoryNarrower):
    """For a Boltzmann machine, whose weights and biases share a format."""

    def model(self, widths: Widths) -> Model:
        machine = copy.deepcopy(self.original)
        format = Fixed(self._format(widths["weights"]), overflow="saturate")
        upper = sparse.triu(machine.weights_, format="csr").tocoo()
        rounded = format.quantize(upper.data, machine.seed_)
        # Adding the transpose would drop the synapses that round to 0.
        sources = np.concatenate([upper.row, upper.col])
        targets = np.concatenate([upper.col, upper.row])
        symmetric = sparse.csr_array((np.tile(rounded, 2), (sources, targets)), upper.shape)
        machine.weights_ = symmetric if sparse.issparse(machine.weights_) else symmetric.toarray()
        machine.bias_ = format.quantize(machine.bias_, machine.seed_)
        machine.formats_ = {"weights": format}
        machine.set_params(format=format)
        return machine
