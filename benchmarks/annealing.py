"""Max-cut against dwave-samplers, in CPU time to the same mean cut.

The peer makes 32 reads of 1,000 sweeps. We make as many sweeps as it takes to match its mean cut. Both means are
over several seeds, since the mean of 32 reads is too noisy to rank two annealers.
"""

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Any

import dimod
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler

import neurosim as ns
from benchmarks.harness import Row, fastest, show

READS, SWEEPS, SEEDS = 32, 1000, 6
_STEP = 1.25  # between the counts of sweeps that we try


def graphs() -> Iterator[tuple[str, Any, float | None]]:
    rng = np.random.default_rng(7)

    def model(first: Any, second: Any, weights: Any) -> Any:
        linear = np.zeros(max(first.max(), second.max()) + 1)
        return dimod.BQM.from_numpy_vectors(linear, (first, second, weights), 0, "SPIN")

    pairs = rng.choice(np.transpose(np.triu_indices(800, 1)), 19_176, replace=False)
    yield "random graph like G1, 800 nodes", model(*pairs.T, np.ones(len(pairs))), 5
    grid = np.arange(2000).reshape(40, 50)
    torus = np.tile(grid.ravel(), 2), np.r_[np.roll(grid, 1, 0).ravel(), np.roll(grid, 1, 1).ravel()]
    yield "±1 torus, 2,000 nodes", model(*torus, rng.choice([-1.0, 1.0], 4000)), 5
    yield "Gaussian torus, 2,000 nodes", model(*torus, rng.normal(size=4000)), None
    yield "complete Gaussian graph, 200 nodes", model(*np.triu_indices(200, 1), rng.normal(size=19_900)), None


def mean_cut(sampler: Any, bqm: Any, **options: Any) -> float:
    runs = [sampler.sample(bqm, num_reads=READS, seed=seed, **options) for seed in range(SEEDS)]
    return float(sum(bqm.quadratic.values()) - np.mean([run.record.energy for run in runs])) / 2


def compare(workload: str, bqm: Any, target: float | None, **peer_options: Any) -> Row:
    peer, ours = SimulatedAnnealingSampler(), ns.AnnealingSampler()
    goal = mean_cut(peer, bqm, num_sweeps=SWEEPS, **peer_options)
    for power in count(-6):
        sweeps = round(SWEEPS * _STEP**power)
        if (cut := mean_cut(ours, bqm, num_sweeps=sweeps)) >= goal:
            break
    theirs, _ = fastest(partial(peer.sample, bqm, num_reads=READS, num_sweeps=SWEEPS, seed=0, **peer_options), 2)
    seconds, _ = fastest(partial(ours.sample, bqm, num_reads=READS, num_sweeps=sweeps, seed=0))
    name = "dwave-samplers" + (", given our temperatures" if peer_options else "")
    quality = f"mean cut {cut:.1f} in {sweeps:,} sweeps, against {goal:.1f}"
    return Row(f"Annealing: {workload}", name, theirs, seconds, target, quality=quality)


def measure() -> Iterator[Row]:
    for workload, bqm, target in graphs():
        yield compare(workload, bqm, target)
        if target:  # the peer's default range is wide, so also give it the one that most of our sweeps are in
            schedule = ns.Ising(0, dict(bqm.quadratic)).solve(sweeps=100, replicas=1).annealing.temperatures
            yield compare(workload, bqm, None, beta_range=(1 / schedule[2], 1 / schedule[90]))


if __name__ == "__main__":
    show(measure())
