"""Ten million floats into `s8/7`, saturating."""

from collections.abc import Iterator

import apytypes
import numpy as np

import neurosim as ns
from benchmarks.harness import Row, fastest, show


def measure() -> Iterator[Row]:
    apytypes.reset_thread_pool(1)
    values, format = np.random.default_rng(0).normal(0, 0.5, 10**7), ns.Fixed("s8/7")
    ours, kept = fastest(lambda: format.quantize(values))
    peers = {
        "APyTypes": (lambda: apytypes.APyFixedArray.from_array(values.clip(-1, format.max), 1, 7), 3),
        "NumPy": (lambda: np.rint(values * 128).clip(-128, 127) / 128, 2),
    }
    for peer, (work, target) in peers.items():
        theirs, expected = fastest(work)
        np.testing.assert_array_equal(kept, np.asarray(expected))
        yield Row("Quantise 10⁷ values", peer, theirs, ours, target, quality="the same values")


if __name__ == "__main__":
    show(measure())
