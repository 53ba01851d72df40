"""What the perceptron, backprop and statistical training share: passes over the data that lower an error."""

import math
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning

from neurosim.arrays import Array
from neurosim.errors import InputError
from neurosim.fixed.counters import Counts
from neurosim.fixed.draws import seed_key
from neurosim.fixed.format import Fixed
from neurosim.models.backprop.compiled import CompiledLearner
from neurosim.models.backprop.on_pes import LearnerOnPEs, parameters_of
from neurosim.models.backprop.plan import SIGNALS, BackpropRule, lower
from neurosim.models.backprop.steps import TrainingSet
from neurosim.models.batches import spans
from neurosim.models.dense.chain import Chain, Readout
from neurosim.models.dense.features import warn_of_clipping
from neurosim.models.dense.layers import Dense, Transfer, with_parameters
from neurosim.models.labels import checked_labels, one_hot
from neurosim.models.learners.chained import ChainModel
from neurosim.models.passes import ErrorMeasure, StoppingRule, sample_order
from neurosim.progress import progress

Learner: TypeAlias = CompiledLearner | LearnerOnPEs


class FeedForward(ChainModel):
    """A subclass says how to build the first chain, how to code its targets, and by what rule to learn."""

    error: str

    momenta_: list[Array]  # for each layer, of its weights and then of its biases
    converged_: bool
    baseline_: Chain[Any]  # only in a model that was imported or narrowed: the float chain that it came from
    quantized_: bool  # only in a model that was imported with the bits that it was trained with

    @property
    def coefs_(self) -> list[Array]:
        """Each layer's real weights, of shape (inputs, PEs). The first layer's apply to the scaled features."""
        return [layer.real().weights for layer in self.chain_.layers]

    @property
    def intercepts_(self) -> list[Array]:
        """Each layer's real biases."""
        return [layer.real().biases for layer in self.chain_.layers]

    @abstractmethod
    def _wanted_outputs(self, targets: Array) -> Array:
        """The real outputs of the last layer that stand for `targets`."""

    @abstractmethod
    def _rule(self, count: int) -> BackpropRule:
        """The rule for passes over `count` samples."""

    @abstractmethod
    def _stopping_rule(self, count: int) -> StoppingRule:
        """When to end such passes."""

    def _stopping_rule_for_fit(self, samples: Array, wanted: Array) -> StoppingRule:
        return self._stopping_rule(len(samples))

    def _headline(self, passes: str) -> str:
        shape = "-".join(map(str, self.chain_.sizes))
        errors = self.history_["error"]
        state = f"{ErrorMeasure(self.error)} error {errors[-1]:.4g} a sample" if errors else "nothing learned yet"
        if self.converged_:
            state += ", converged"
        elif self._stopping_rule(1).tolerance is not None:
            state += ", NOT converged"
        return f"{shape}: {passes}, {state}"

    def _formats_of(self, signal: str) -> tuple[Fixed, ...]:
        """A signal's format in each layer."""
        return tuple(format for name, format in self.formats_.items() if name.startswith(signal))

    def _adopt(self, chain: Chain[Any], formats: dict[str, Fixed], seed: int) -> None:
        """Begin with `chain`. `formats` has those of the signals that only learning uses."""
        self._forget("baseline_", "link_", "quantized_", "warm_up_")
        self.chain_ = chain
        self.formats_ = signal_formats(chain, formats)
        self.counters_ = {signal: Counts() for signal in self.formats_}
        self.momenta_ = []
        self.history_ = {"error": []}
        self.seed_ = seed
        self.converged_ = False
        self.samples_seen_ = 0

    def _learn(self, samples: Array, targets: Array, whole: bool) -> None:
        if hasattr(self, "quantized_"):
            raise InputError("this model was quantised elsewhere, and cannot learn here; train it there again")
        wanted = self._wanted_outputs(targets)
        if whole:
            stopping = self._stopping_rule_for_fit(samples, wanted)
        else:
            stopping = replace(self._stopping_rule(len(samples)), epochs=1)
        self._train(self._training_set(samples, wanted), stopping)
        problem = self._convergence_problem(stopping, wanted) if whole else None
        if problem:
            message = f"{type(self).__name__} has not converged: after {stopping.passes:,} passes {problem}"
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _convergence_problem(self, stopping: StoppingRule, wanted: Array) -> str | None:
        if stopping.tolerance is None or stopping.converged:
            return None
        return (
            f"the {ErrorMeasure(self.error)} error is {self.history_['error'][-1]:.4g} a sample, "
            f"above the tolerance of {stopping.tolerance:g}"
        )

    def _training_set(self, samples: Array, wanted: Array) -> TrainingSet:
        last = self.chain_.layers[-1]
        word: type = float
        if isinstance(last, Dense):
            word = np.int32 if self.formats_["inputs"].high < 2**31 else np.int64
            wanted, clipped = Fixed(last.output_format, overflow="saturate").raw_counted(wanted)
            if last.table is None:  # a sigmoid's target of 1 may well lie just past its format
                warn_of_clipping(clipped, "y", last.output_format)
        inputs = self._padded_inputs(samples, self.chain_.input_scaling, word)
        squared = ErrorMeasure(self.error) is not ErrorMeasure.ABSOLUTE
        return TrainingSet(inputs, wanted, squared, seed_key(self.seed_))

    def _train(self, data: TrainingSet, stopping: StoppingRule) -> None:
        count = len(data.inputs)
        rule = self._rule(count)
        with progress(type(self).__name__, stopping.epochs and stopping.epochs * count) as report:
            while not stopping.done:
                halvings = stopping.halvings_done
                learner = self._learner(replace(rule, rate=rule.rate * 0.5**halvings), data)
                try:
                    while not stopping.done and stopping.halvings_done == halvings:
                        for done in self._pass(learner, data):
                            report(stopping.passes * count + done)
                        self._record_pass(stopping, learner.errors)
                finally:  # Ctrl-C keeps what was learned
                    self._read_back(learner)

    def _learner(self, rule: BackpropRule, data: TrainingSet) -> Learner:
        parameters = parameters_of(self.chain_)
        momenta = []
        if rule.momentum:
            momenta = self.momenta_ or [np.zeros_like(array) for array in parameters]
        kind = LearnerOnPEs if self._on_simpy() else CompiledLearner
        return kind(lower(self.chain_, rule), parameters, momenta, data)

    def _pass(self, learner: Learner, data: TrainingSet) -> Iterator[int]:
        """Learn each sample once, in slices. Yields the number done."""
        count = len(data.inputs)
        order = sample_order(count, self.shuffle, data.key, self.samples_seen_)
        for start, stop in spans(count, self._samples_per_slice(self.chain_.synapses)):
            learner.learn(order, self.samples_seen_, start, stop)
            yield stop
        self.samples_seen_ += count

    def _output_step(self) -> float:
        """The real value of the lowest bit of the outputs; 1 in the float baseline."""
        return float(self.chain_.layers[-1].decode(1))

    def _record_pass(self, stopping: StoppingRule, errors: Array) -> None:
        """Count a pass that ended with these errors, one for each sample."""
        error = ErrorMeasure(self.error).mean(errors, self._output_step())
        if not math.isfinite(error):
            raise InputError("learning diverged, and the error is no longer finite; lower the rate")
        stopping.record(error)
        self.history_["error"].append(error)
        self.converged_ = stopping.converged

    def _read_back(self, learner: Learner) -> None:
        """Take over the learner's weights, momenta and counts."""
        if not all(np.isfinite(array).all() for array in learner.parameters):
            raise InputError("learning diverged, and the weights are no longer finite; lower the rate") from None
        dtype = np.int64 if self.formats_ else float
        parameters = [np.array(array, dtype, order="C") for array in learner.parameters]
        layers = map(with_parameters, self.chain_.layers, parameters[::2], parameters[1::2])
        self.chain_ = replace(self.chain_, layers=tuple(layers))
        self.momenta_ = [np.array(array, dtype, order="C") for array in learner.momenta]
        for number, counts in enumerate(learner.counts.tolist(), 1):
            for signal, (overflows, lost) in zip(SIGNALS, counts, strict=True):
                name = self.chain_.rounding_point(number) if signal == "nets" else f"{signal}{number}"
                self._count_losses(name, overflows, lost)


class FeedForwardClassifier(ClassifierMixin, FeedForward):
    """One output PE for two classes, and otherwise one for each class or for each column of `y`."""

    classes_: Array
    low_: int | None  # the low level, 0 or -1, of a `y` of several columns; None for one column of labels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None, classes: ArrayLike | None = None) -> Self:
        """Make one more pass, over these samples.

        The first 100 or more samples set the scaling and the formats. Until it has had so many, the model keeps
        them, and a batch that goes outside their range makes it start again, with one pass over them all.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples, in any units. One is enough.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their labels, or rows of 0/1 or of -1/+1. The default, None, is refused.
        classes : array-like of shape (n_classes,), optional
            Every label that will come. The first call needs it, unless its `y` has them all.

        Returns
        -------
        self
            The fitted model.
        """
        return self._fit(X, y, classes, whole=False)

    def decision_function(self, X: ArrayLike) -> Array:
        """Compute the real sums of the output PEs.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            The greatest sum wins. Two classes have one sum, which is above zero for the second.
        """
        sums = self._from_sums(X, np.asarray)
        return sums[:, 0] if sums.shape[1] == 1 else sums

    def answers(self, readout: Array) -> Array:
        if self.low_ is not None:
            return np.where(readout, 1, self.low_)
        return self.classes_.take(readout.reshape(-1), mode="clip")

    def _from_sums(self, X: ArrayLike, read: Callable[[Array], Array]) -> Array:
        """What `read` makes of the real sums of the output PEs."""
        return self._recall(self._samples(X), lambda _, last: read(self.chain_.real_sums(last)))

    def _training_data(self, X: Any, y: Any, classes: Any, reset: bool) -> tuple[Array, Array]:
        """The targets are 0 or 1, with a column for each output PE."""
        samples, labels = self._examples(X, y, reset=reset, multi_output=True)
        labels = checked_labels(labels)
        if reset and labels.ndim == 2:
            self.classes_ = np.arange(labels.shape[1])
            self.low_ = min(int(labels.min()), 0)
        elif reset:
            self.classes_ = np.unique(labels if classes is None else classes)
            self.low_ = None
        columns = () if self.low_ is None else (len(self.classes_),)
        if labels.shape[1:] != columns:
            raise InputError(f"y has shape {labels.shape}; give it the columns that it had at first")
        if self.low_ is not None:
            return samples, (labels > 0).astype(float)
        outputs = len(self.classes_) if len(self.classes_) > 2 else 1
        if not reset:  # a chain from `start_from` may have two PEs for two classes
            outputs = self.chain_.sizes[-1]
        return samples, one_hot(labels, self.classes_)[:, -outputs:].astype(float)

    def _readout(self, outputs: int) -> Readout:
        return Readout.WINNER if outputs > 1 and self.low_ is None else Readout.SIGNS

    def _wanted_outputs(self, targets: Array) -> Array:
        bipolar = self.chain_.layers[-1].transfer in (Transfer.TANH, Transfer.LINEAR)
        return 2 * targets - 1 if bipolar else targets


def signal_formats(chain: Chain[Any], learning: dict[str, Fixed]) -> dict[str, Fixed]:
    """The formats of a chain's signals, in order, with those of its errors and updates from `learning`."""
    if not isinstance(chain.layers[0], Dense):
        return {}
    formats = {"inputs": chain.layers[0].input_format}
    for number, layer in enumerate(chain.layers, 1):
        formats[f"weights{number}"] = layer.weight_format
        if layer.gain_format:
            formats[f"gains{number}"] = layer.gain_format
        formats[f"biases{number}"] = layer.bias_format
        if layer.table:
            formats[f"nets{number}"] = layer.net_format
        formats[f"activations{number}"] = layer.output_format
        for name in (f"errors{number}", f"updates{number}"):
            if name in learning:
                formats[name] = learning[name]
    return formats
