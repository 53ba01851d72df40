"""Confidence intervals, on numbers or on arrays of them."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtri, stdtrit

from neurosim.arrays import Array, number
from neurosim.errors import InputError


def wilson(successes: ArrayLike, trials: ArrayLike, confidence: float = 0.95) -> tuple[Array, Array]:
    """Wilson's interval for a proportion. Unlike the usual one, it has a width at 0 and at 1."""
    z_score = ndtri(_quantile(confidence))
    successes = np.asarray(successes, float)
    trials = np.asarray(trials, float)
    with np.errstate(invalid="ignore", divide="ignore"):
        share = successes / trials
        centre = (successes + z_score**2 / 2) / (trials + z_score**2)
        half_width = z_score * np.sqrt(successes * (1 - share) + z_score**2 / 4) / (trials + z_score**2)
    return np.clip(centre - half_width, 0, share), np.clip(centre + half_width, share, 1)


def student(mean: ArrayLike, deviation: ArrayLike, count: ArrayLike, confidence: float = 0.95) -> tuple[Array, Array]:
    """Student's interval for a mean, from the sample's standard deviation. One value has none: NaN."""
    mean = np.asarray(mean, float)
    count = np.asarray(count, float)
    with np.errstate(invalid="ignore", divide="ignore"):
        t_score = stdtrit(count - 1, _quantile(confidence))
        half_width = t_score * np.asarray(deviation, float) / np.sqrt(count)
    return np.asarray(mean - half_width), np.asarray(mean + half_width)


def bounded_mean(values: Array, least: float, most: float, confidence: float = 0.95) -> tuple[float, float]:
    """An interval for the mean of values that lie from `least` to `most`, however skewed they are.

    It is Gaffke's, with a beta distribution in place of his resampling. For values that are all at one end or the
    other, that makes it Clopper and Pearson's.
    """
    span = most - least
    shares = (values - least) / span
    tail = 1 - _quantile(confidence)
    return least + span * _least_mean(shares, tail), most - span * _least_mean(1 - shares, tail)


def jackknife(estimate: float, without_each: Array, confidence: float = 0.95) -> tuple[float, float]:
    """Tukey's interval for a smooth statistic, from the values that it has when each sample is left out in turn."""
    count = len(without_each)
    deviation = np.sqrt((count - 1) * count * without_each.var())
    low, high = student(estimate, deviation, count, confidence)
    return float(low), float(high)


def _least_mean(shares: Array, tail: float) -> float:
    """The `tail` quantile of a randomly weighted mean of the shares and of a 0, which stands for unseen bad luck."""
    padded = np.append(shares, 0)
    mean = padded.mean()
    variance = padded.var() / (len(padded) + 1)
    if variance == 0:
        return 0.0
    concentration = mean * (1 - mean) / variance - 1
    return float(betaincinv(mean * concentration, (1 - mean) * concentration, tail))


def _quantile(confidence: float) -> float:
    if not 0 < number(confidence, "confidence") < 1:
        raise InputError(f"confidence is {confidence}; give a number between 0 and 1, such as 0.95")
    return (1 + confidence) / 2
