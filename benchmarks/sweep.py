"""A sweep on two cores against the same on one, by the clock on the wall. It needs two idle cores."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import product

import joblib
import numpy as np
import pandas as pd

import neurosim as ns
from benchmarks.harness import Row, fastest, show


def activity(mean: int, seed: int, size: int, ticks: int) -> float:
    weights = np.random.default_rng(seed).integers(-3, 4, (size, size))
    net = ns.Network()
    net.population("o", size, ns.Threshold(levels=(-1, 1)), clock=ns.Poisson(mean))
    net.connect("o", "o", weights)
    return float(ns.simulate(net, ticks, seed, record=False).final["o"].mean())


def _wall(work):
    """The least time of three calls, after a warm-up that starts the workers."""
    result, seconds = work(), []
    for _ in range(3):
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return min(seconds), result


def _with_joblib(trial, means, seeds):
    return joblib.Parallel(2)(joblib.delayed(trial)(*point) for point in product(means, range(seeds)))


def _with_a_loop(trial, means, seeds):
    rows = [{"mean": mean, "seed": seed, "value": trial(mean, seed)} for mean, seed in product(means, range(seeds))]
    return pd.DataFrame(rows)


def _noise(mean: int, seed: int) -> float:
    return np.random.default_rng(seed).normal(mean)


def measure() -> Iterator[Row]:
    means = [2, 4, 8, 16]
    for name, seeds, size, ticks in [("long", 30, 300, 20_000), ("short", 1000, 20, 100)]:
        trial, workload = partial(activity, size=size, ticks=ticks), f"{4 * seeds:,} {name} trials, on two cores"
        (one, expected), (two, table) = (
            _wall(partial(ns.sweep, trial, {"mean": means}, seeds, jobs=jobs)) for jobs in (1, 2)
        )
        same = "the same table" if table.equals(expected) else "ANOTHER TABLE"
        yield Row(workload, "the same on one", one, two, 1.8, quality=same)
        theirs, values = _wall(partial(_with_joblib, trial, means, seeds))
        same = "the same values" if values == table["value"].tolist() else "OTHER VALUES"
        yield Row(workload, "joblib on two", theirs, two, None, quality=same)
    theirs, expected = fastest(partial(_with_a_loop, _noise, means, 5000), 2)
    ours, table = fastest(partial(ns.sweep, _noise, {"mean": means}, 5000, jobs=1), 2)
    same = "the same values" if table["value"].equals(expected["value"]) else "OTHER VALUES"
    yield Row("20,000 trials of one draw each, in this process", "a bare loop", theirs, ours, None, quality=same)


if __name__ == "__main__":
    show(measure())
