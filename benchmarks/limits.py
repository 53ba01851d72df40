"""What the machine allows: bare loops that do one part of the job, and nothing else."""

from collections.abc import Iterator

import numba
import numpy as np

import neurosim as ns
from benchmarks.engine import recurrent
from benchmarks.harness import Row, fastest, show


@numba.njit
def add_synapses(
    starts: np.ndarray, targets: np.ndarray, pes: np.ndarray, changes: np.ndarray, size: int
) -> np.ndarray:
    sums = np.zeros(size, np.int16)
    for event in range(len(pes)):
        change = changes[event]
        for target in targets[starts[pes[event]] : starts[pes[event] + 1]]:
            sums[target] += change
    return sums


def balanced(size: int, degree: int, ticks: int) -> Row:
    """The bare loop is told the events: it draws no clock, fires no PE and records nothing."""
    strengths = np.where(np.arange(size) < 0.8 * size, 1, -6).astype(np.int8)
    weights = ns.random_sparse(size, weight=strengths[:, None], in_degree=degree)
    simulator = ns.Simulator(recurrent(weights, ns.Threshold(-degree / 10), np.zeros(size), ns.Poisson(100)))
    ours, run = fastest(lambda: simulator.copy().run(ticks), 3)
    _, pes, values = run.raw_events
    targets, changes = weights.indices.astype(np.min_scalar_type(size)), (2 * values - 1) * strengths[pes]
    theirs, sums = fastest(lambda: add_synapses(weights.indptr, targets, pes, changes, size), 3)
    np.testing.assert_array_equal(sums, run.final["o"] @ weights)
    name = f"Balanced network: {size:,} PEs, in-degree {degree:,}"
    each = f"{ours / (size * ticks / 100) * 1e9:.0f} ns a firing; the same sums"
    return Row(name, "its synaptic additions alone", theirs, ours, None, quality=each)


def measure() -> Iterator[Row]:
    for size, degree, ticks in (10**4, 1000, 10**4), (10**4, 100, 10**4), (10**5, 100, 10**3), (10**6, 100, 300):
        yield balanced(size, degree, ticks)
    values, format = np.random.default_rng(0).normal(0, 0.5, 10**7), ns.Fixed("s8/7")
    yield Row(
        "Quantise 10⁷ values",
        "copying them",
        fastest(values.copy)[0],
        fastest(lambda: format.quantize(values))[0],
        None,
    )


if __name__ == "__main__":
    show(measure())
