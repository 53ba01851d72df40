"""Confidence intervals, on numbers or on arrays of them."""

from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from neurosim.arrays import Array, number
from neurosim.errors import InputError


def wilson(successes: Any, trials: Any, confidence: float = 0.95) -> tuple[Array, Array]:
    """Wilson's interval for a proportion. Unlike the usual one, it has a width at 0 and at 1."""
    z = ndtri(_quantile(confidence))
    successes, trials = np.asarray(successes, float), np.asarray(trials, float)
    with np.errstate(invalid="ignore", divide="ignore"):
        share = successes / trials
        centre = (successes + z**2 / 2) / (trials + z**2)
        half = z * np.sqrt(successes * (1 - share) + z**2 / 4) / (trials + z**2)
    return np.clip(centre - half, 0, share), np.clip(centre + half, share, 1)


def student(mean: Any, deviation: Any, count: Any, confidence: float = 0.95) -> tuple[Array, Array]:
    """Student's interval for a mean, from the sample's standard deviation. One value has none: NaN."""
    count = np.asarray(count, float)
    with np.errstate(invalid="ignore", divide="ignore"):
        half = stdtrit(count - 1, _quantile(confidence)) * np.asarray(deviation, float) / np.sqrt(count)
    return np.asarray(mean - half), np.asarray(mean + half)


def _quantile(confidence: float) -> float:
    if not 0 < number(confidence, "confidence") < 1:
        raise InputError(f"confidence is {confidence}; give a number between 0 and 1, such as 0.95")
    return (1 + confidence) / 2
