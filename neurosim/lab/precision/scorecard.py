"""A model's score on an evaluation set, and its drop from another's, each with a 95% interval."""

from functools import cached_property

import numpy as np

from neurosim.arrays import Array
from neurosim.lab.intervals import bounded_mean, jackknife
from neurosim.lab.precision.quality import EvaluationSet, Metric

Interval = tuple[float, float]

# The least score of one sample, for the metrics that are means of such scores. The most is 1.
_LEAST_SCORE = {Metric.ACCURACY: 0, Metric.OVERLAP: -1, Metric.TEMPLATE_MATCH: 0, Metric.SCORE: 0}


class Scorecard:
    """The answers that were `given` to the inputs of `evaluation`, marked."""

    def __init__(self, evaluation: EvaluationSet, given: Array) -> None:
        self._evaluation = evaluation
        self._given = given
        self._scores = evaluation.score_answers(given)
        self._least = _LEAST_SCORE.get(evaluation.metric)
        self.score = float(self._scores.mean())

    @property
    def interval(self) -> Interval:
        """Where the score on endless samples of the same kind lies."""
        if self._least is not None:
            return bounded_mean(self._scores, self._least, 1)
        unexplained = 1 - self.score
        if min(unexplained, self._unexplained_without_each.min()) <= 0:
            low, high = jackknife(unexplained, self._unexplained_without_each)
        else:  # a ratio of variances is skewed, and its logarithm far less so
            low, high = np.exp(jackknife(np.log(unexplained), np.log(self._unexplained_without_each)))
        return float(1 - high), float(1 - max(low, 0))

    def drop_interval(self, other: "Scorecard") -> Interval:
        """Where this score minus that of `other` lies. They share their samples, so it is narrower than either's."""
        if self._least is not None:
            span = 1 - self._least
            return bounded_mean(self._scores - other._scores, -span, span)
        drops = other._unexplained_without_each - self._unexplained_without_each
        return jackknife(self.score - other.score, drops)

    @cached_property
    def _unexplained_without_each(self) -> Array:
        """For each sample, the share of the variance that is unexplained in all the other samples."""
        count = len(self._evaluation)
        others = max(count - 1, 1)
        targets = self._evaluation.targets.reshape(count, -1)
        errors = np.square(self._given.reshape(count, -1) - targets)
        deviations = np.square(targets - targets.mean(axis=0))
        if self._evaluation.metric is Metric.EXPLAINED_VARIANCE:  # it pools the columns, where R² averages them
            errors = errors.sum(axis=1, keepdims=True)
            deviations = deviations.sum(axis=1, keepdims=True)
        other_errors = errors.sum(axis=0) - errors
        other_deviations = deviations.sum(axis=0) - deviations * count / others
        varies = other_deviations > 1e-9 * deviations.sum(axis=0)
        # As in the score, a constant column counts as one of variance 1.
        return np.asarray((other_errors / np.where(varies, other_deviations, others)).mean(axis=1))
