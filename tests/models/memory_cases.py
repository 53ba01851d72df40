"""Patterns, probes and plain oracles for the tests of the associative memories."""

import numpy as np
import pytest

# Tests that overload a memory, or give it grey data, on purpose.
quietly = pytest.mark.filterwarnings("ignore::UserWarning")


def random_signs(seed, *shape):
    return np.random.default_rng(seed).choice([-1, 1], shape)


def noisy(patterns, part, seed=0):
    """Each row with exactly `part` of its signs flipped."""
    flipped = np.arange(patterns.shape[1]) < round(part * patterns.shape[1])
    flips = np.random.default_rng(seed).permuted(np.tile(flipped, (len(patterns), 1)), axis=1)
    return np.where(flips, -patterns, patterns)


def bits(*rows):
    return np.array([[int(bit) for bit in row] for row in rows])


def same_recall(first, second):
    fields = "levels", "verdicts", "settled_at", "flips"
    return all(np.array_equal(getattr(first, name), getattr(second, name)) for name in fields)
