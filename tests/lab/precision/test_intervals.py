"""The intervals of scores and of losses, against SciPy, scikit-learn and populations whose true scores are known."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import r2_score

from neurosim.lab.precision.quality import EvaluationSet, Metric
from neurosim.lab.precision.scorecard import Scorecard

TRIALS = 400


def card(metric, targets, given):
    return Scorecard(EvaluationSet(metric, targets, targets), given)


@pytest.mark.parametrize(("right", "count"), [(0, 6), (6, 6), (1, 40), (371, 377), (2500, 5000)])
def test_the_interval_of_an_accuracy_is_clopper_and_pearsons(right, count):
    interval = card(Metric.ACCURACY, np.ones(count), np.arange(count) < right).interval
    assert interval == pytest.approx(tuple(stats.binomtest(right, count).proportion_ci(method="exact")))


def test_the_interval_of_r2_is_the_jackknifes():
    rng = np.random.default_rng(0)
    targets = rng.normal(size=(15, 3)) * [1, 10, 100]
    given = targets + rng.normal(size=targets.shape)
    logs = np.log([1 - r2_score(np.delete(targets, row, 0), np.delete(given, row, 0)) for row in range(15)])
    high, low = 1 - np.exp(stats.t.interval(0.95, 14, np.log(1 - r2_score(targets, given)), logs.std() * 14**0.5))
    assert card(Metric.R2, targets, given).interval == pytest.approx((low, high))


def test_a_perfect_fit_and_a_constant_column_have_finite_intervals():
    targets = np.column_stack([np.arange(10.0), np.ones(10), np.arange(10) == 3])
    assert card(Metric.R2, targets, targets).interval == (1, 1)
    assert np.isfinite(card(Metric.R2, targets, targets + 0.1).interval).all()


def labels(rng, count):
    """One design is right on 97%, and the other also misses 1% that the first gets."""
    difficulty = rng.random(count)
    return np.ones(count), difficulty < 0.97, difficulty < 0.96


def recalls(rng, count):
    """Most probes are recalled whole; 5%, or 8%, end with each bit wrong 2 times in 5."""
    difficulty = rng.random((count, 1))
    is_right = rng.random((count, 20)) < 0.6
    return np.ones((count, 20)), is_right | (difficulty > 0.05), is_right | (difficulty > 0.08)


def values(rng, count):
    """Columns of variances 1 and 4, with errors of variance 0.09, or 0.13."""
    targets = rng.normal(size=(count, 2)) * [1, 2]
    given = targets + rng.laplace(scale=0.3 / 2**0.5, size=targets.shape)
    return targets, given, given + rng.normal(scale=0.2, size=targets.shape)


@pytest.mark.parametrize(
    ("metric", "draw", "score", "drop"),
    [
        (Metric.ACCURACY, labels, 0.97, 0.01),
        (Metric.OVERLAP, recalls, 1 - 0.05 * 0.8, 0.03 * 0.8),
        (Metric.SCORE, recalls, 1 - 0.05 * 0.4, 0.03 * 0.4),
        (Metric.R2, values, 1 - (0.09 + 0.09 / 4) / 2, (0.04 + 0.04 / 4) / 2),
        (Metric.EXPLAINED_VARIANCE, values, 1 - 0.18 / 5, 0.08 / 5),
    ],
)
@pytest.mark.parametrize("count", [30, 400])
def test_intervals_cover_the_true_score_and_the_true_loss(metric, draw, score, drop, count):
    rng = np.random.default_rng(count)
    estimates = []
    intervals = []
    for _ in range(TRIALS):
        targets, *answers = draw(rng, count)
        better, worse = (card(metric, targets, given) for given in answers)
        estimates.append([better.score, better.score - worse.score])
        intervals.append([better.interval, better.drop_interval(worse)])
    low, high = np.moveaxis(intervals, 2, 0)
    coverage = np.mean((low <= [score, drop]) & ([score, drop] <= high), axis=0)
    assert coverage.min() >= stats.binom.ppf(0.001, TRIALS, 0.95) / TRIALS
    if count > 100:  # they are also not much wider than the estimates' own spread
        assert np.all(np.mean(high - low, axis=0) < 1.7 * 2 * 1.96 * np.std(estimates, axis=0))
