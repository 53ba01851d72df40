"""The quality of each kind of model: which inputs it is given, and how its answers are scored. 1 is perfect."""

import warnings
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from neurosim.arrays import Array, numbers
from neurosim.errors import InputError
from neurosim.files.imported import sample_rows
from neurosim.fixed.format import Fixed
from neurosim.lab.holdout import Data, shuffled, split
from neurosim.models.annealing.boltzmann import Boltzmann
from neurosim.models.art1.estimator import ART1
from neurosim.models.base import Model
from neurosim.models.binary import read_bits
from neurosim.models.kohonen.estimator import Kohonen
from neurosim.models.memories.memory import RecurrentMemory
from neurosim.models.spiking.estimator import SpikingModel

_PROBE_NOISE = 0.1  # the share of a probe's bits that are flipped
_FEWEST_PROBES = 1000
_MOST_SAMPLES = 6000  # more would change no format


class Metric(StrEnum):
    ACCURACY = "accuracy"
    R2 = "R²"
    OVERLAP = "overlap"  # of what a noisy probe recalls with what was stored
    EXPLAINED_VARIANCE = "explained variance"  # of the samples, by their winning units
    TEMPLATE_MATCH = "template match"  # the bits that a sample and its template share, of those that either has
    SCORE = "score"  # a Boltzmann machine's own: the share of bits that it fills in rightly


@dataclass(frozen=True, eq=False)
class EvaluationSet:
    """Inputs, the right answer to each, and the metric that compares a model's answers with those."""

    metric: Metric
    inputs: Array
    targets: Array

    @classmethod
    def of(cls, model: Model, data: Data, seed: int) -> Self:
        """The set for a fitted `model`. Without targets in `data`, its own answers are taken as right."""
        samples = data[0]
        if isinstance(model, ART1):
            return cls(Metric.TEMPLATE_MATCH, samples, model.bits(samples).high)
        if isinstance(model, Kohonen):
            return cls(Metric.EXPLAINED_VARIANCE, samples, samples)
        if isinstance(model, RecurrentMemory):
            return cls._of_noisy_probes(model, data, seed)
        if isinstance(model, Boltzmann):
            return cls(Metric.SCORE, samples, model.bits(samples).high)
        if (is_classifier(model) or hasattr(model, "classes_")) and not _is_regression(model):
            return cls(Metric.ACCURACY, samples, _targets(model, data))
        return cls(Metric.R2, samples, numbers(_targets(model, data), "y"))

    @classmethod
    def _of_noisy_probes(cls, memory: RecurrentMemory, data: Data, seed: int) -> Self:
        patterns = memory.bits(data[0]).high
        rows = np.arange(max(len(patterns), _FEWEST_PROBES)) % len(patterns)
        chances = np.full(patterns[rows].shape, _PROBE_NOISE)
        flips = Fixed("u1/0", "stochastic").raw(chances, seed) > 0
        probes = patterns[rows] ^ flips
        targets = _targets(memory, data) if is_supervised(memory) else patterns
        if targets.ndim == 1:
            return cls(Metric.ACCURACY, probes, targets[rows])
        target_bits = read_bits(numbers(targets, "y"), memory.threshold_, "y").high
        return cls(Metric.OVERLAP, probes, target_bits[rows])

    def __len__(self) -> int:
        return len(self.inputs)

    def subset(self, rows: Array) -> Self:
        return replace(self, inputs=self.inputs[rows], targets=self.targets[rows])

    def split_rows(self, holdout: float, seed: int) -> tuple[Array, Array]:
        """The rows to choose formats on, and the rows that are held out."""
        (seen,), (held_out,) = split((np.arange(len(self)),), holdout, seed)
        return seen[:_MOST_SAMPLES], held_out

    def split(self, holdout: float, seed: int) -> tuple[Self, Self]:
        """The part to choose formats on, and the part that is held out."""
        seen, held_out = self.split_rows(holdout, seed)
        return self.subset(seen), self.subset(held_out)

    def quality(self, model: Model) -> float:
        return float(self.scores(model).mean())

    def scores(self, model: Model) -> Array:
        """The model's score on each input."""
        return self.score_answers(answers(model, self.inputs))

    def score_answers(self, given: Array) -> Array:
        """The score of each answer that was `given`."""
        given = given.reshape(len(given), -1)
        targets = self.targets.reshape(len(self.targets), -1)
        match self.metric:
            case Metric.ACCURACY if targets.shape[1] > 1:
                scores = ((given > 0) == (targets > 0)).all(axis=1)
            case Metric.ACCURACY:
                scores = (given == targets)[:, 0]
            case Metric.SCORE:
                scores = (given == targets).mean(axis=1)
            case Metric.OVERLAP:
                scores = 2 * ((given > 0) == (targets > 0)).mean(axis=1) - 1
            case Metric.TEMPLATE_MATCH:
                in_both = (given & targets).sum(axis=1)
                in_either = (given | targets).sum(axis=1)
                scores = in_both / np.maximum(in_either, 1)
            case Metric.EXPLAINED_VARIANCE:
                total_variance = targets.var(axis=0).sum() or 1
                scores = 1 - ((given - targets) ** 2).sum(axis=1) / total_variance
            case _:
                variances = targets.var(axis=0)
                scores = 1 - ((given - targets) ** 2 / np.where(variances, variances, 1)).mean(axis=1)
        return np.asarray(scores, float)


def answers(model: Model, samples: Array) -> Array:
    """The model's answer to each sample. For a model that clusters, that is the prototype of the cluster."""
    with warnings.catch_warnings(action="ignore"):  # clipping and oscillation show in the quality
        if isinstance(model, SpikingModel):
            return spiking_answers(model, model.transform(samples))
        if isinstance(model, Boltzmann):
            return model._completion().filled_in(model.bits(samples).high)
        given = model.predict(samples) if hasattr(model, "predict") else model.recall(samples)
    if isinstance(model, ART1):
        no_category = np.zeros_like(samples[:1])  # for the label -1
        return np.asarray(np.vstack([model.templates_, no_category])[given] > 0)
    if isinstance(model, Kohonen):
        return np.asarray(model.cluster_centers_[given])
    return np.asarray(given)


def spiking_answers(model: SpikingModel, sums: Array) -> Array:
    """The answers that go with the sums of a spiking model's outputs."""
    return sums.astype(float) if _is_regression(model) else np.asarray(model.classes_[sums.argmax(axis=1)])


def _is_regression(model: Model) -> bool:
    """True for a spiking model with one output. It always predicts the same class, so its sum is its answer."""
    return isinstance(model, SpikingModel) and len(model.classes_) == 1


def is_supervised(model: Model) -> bool:
    return bool(get_tags(model).target_tags.required)


def checked_data(model: Model, X: ArrayLike | None, y: ArrayLike | None) -> Data:
    """`X`, with its columns in the model's order; and `y`, if there is one and the model takes one."""
    if not isinstance(model, Model):
        raise InputError(
            f"a {type(model).__name__} is no neurosim model; import it first, with from_sklearn, from_onnx or from_nir"
        )
    if X is None:
        raise InputError("give the samples X, on which formats are chosen and judged")
    feature_count = getattr(model, "n_features_in_", None)
    feature_names = getattr(model, "feature_names_in_", None)
    if isinstance(model, SpikingModel):
        samples = model._recordings(X)
    else:
        samples = sample_rows(X, "X", feature_count, feature_names)
    if y is None or not is_supervised(model):
        return (samples,)
    targets = np.asarray(y)
    if targets.shape[:1] != samples.shape[:1]:
        raise InputError(f"X has {len(samples):,} rows and y has shape {targets.shape}; give one y for each")
    return samples, targets


def subsampled(data: Data, seed: int) -> Data:
    """The rows in a random order, and no more of them than could change a format."""
    rows = shuffled(len(data[0]), seed)[:_MOST_SAMPLES]
    return tuple(array[rows] for array in data)


def _targets(model: Model, data: Data) -> Array:
    """`y` in the shape of the model's answers; or, if there is none, those answers."""
    if len(data) == 1:
        return answers(model, data[0])
    samples, targets = data
    example = answers(model, samples[:1])
    if targets[:1].size != example.size:
        raise InputError(f"y has shape {targets.shape}; give {example.size} for each sample, as the model does")
    if example.ndim == 1 and isinstance(model, RecurrentMemory):
        _check_labels(targets, np.unique(model.targets_))
    elif example.ndim == 1 and hasattr(model, "classes_"):
        _check_labels(targets, model.classes_)
    return targets.reshape(-1, *example.shape[1:])


def _check_labels(labels: Array, classes: Array) -> None:
    """Refuse labels that are mostly unknown. Every design gets those wrong, so none would seem to lose anything."""
    known = classes.tolist()
    unknown = [label for label in labels.ravel().tolist() if label not in known]
    if not unknown:
        return
    message = f"y has labels such as {unknown[0]!r}, and the model's classes are {str(known)[:60]}; check the target"
    if 2 * len(unknown) > labels.size:
        raise InputError(message)
    warnings.warn(message, stacklevel=5)
