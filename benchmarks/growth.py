"""Ten times the work should cost ten times as much, and a longer run no more memory.

Each row's peer is the smaller job, scaled up. Peak memory is measured in a fresh process.
"""

import multiprocessing
import resource
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import neurosim as ns
from benchmarks.engine import BIPOLAR, iterate, recurrent, signs
from benchmarks.harness import Row, fastest, show

LINEAR = 0.5  # caches may double the cost of a larger job
CONSTANT = 0.9


def chaotic(size: int, degree: int, real: bool = False) -> ns.Network:
    rng, weights = np.random.default_rng(0), ns.random_sparse(size, in_degree=degree)
    weights.data = rng.normal(size=weights.nnz) if real else rng.integers(-7, 8, weights.nnz, np.int8)
    return recurrent(weights, BIPOLAR, signs(rng.normal(size=size)))


def running(size: int = 10_000, degree: int = 30, ticks: int = 100) -> Callable[[], object]:
    simulator = ns.Simulator(chaotic(size, degree))
    return lambda: simulator.copy().run(ticks, record=False)


def in_numpy(size: int) -> Callable[[], object]:
    net = chaotic(size, 30)
    rows = net.connections[0].weights.T.tocsr().astype(float)
    return iterate(lambda outputs: signs(rows @ outputs), net["o"].initial, 100)


def lowering(size: int) -> Callable[[], object]:
    return lambda: ns.Simulator(chaotic(size, 100))


def chain(count: int, neuron: object) -> Callable[[], object]:
    """Each population hears the next to be added, so none can be sized in the order given."""
    weights = np.random.default_rng(0).normal(size=(count, 8, 8)) / 8

    def build() -> ns.Simulator:
        net = ns.Network()
        for number in range(count):
            net.population(str(number), 8, neuron, bias=1)
        for number in range(1, count):
            net.connect(str(number), str(number - 1), weights[number])
        return ns.Simulator(net)

    return build


def tenfold(name: str, job: Callable[[int], Callable[[], object]], small: int) -> Row:
    before, after = (fastest(job(amount), 2)[0] for amount in (small, 10 * small))
    return Row(name.format(10 * small), "ten times a tenth", 10 * before, after, LINEAR)


def peak_of(size: int, degree: int, ticks: int, real: bool = False, streamed: bool = False) -> float:
    ns.simulate(chaotic(size, degree, real), ticks, record=False, stream=len if streamed else None)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def megabytes(*shape: int, **options: bool) -> float:
    # A process inherits its parent's peak, so these come from a server that is started while this one is small.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(peak_of, *shape, **options).result()


def measure() -> Iterator[Row]:
    for name, real in ("integer", False), ("real", True):
        peak = megabytes(10**6, 100, 10, real=real)
        yield Row(f"10⁶ PEs, 10⁸ {name} weights: peak memory", "4 GB", 4e9 / 2**20, peak, 1, "MB")
    for name, streamed in ("unrecorded", False), ("streamed", True):
        short, long = (megabytes(1000, 30, ticks, streamed=streamed) for ticks in (4000, 40_000))
        yield Row(f"40,000 ticks, {name}: peak memory", "4,000 ticks", short, long, CONSTANT, "MB")
    yield tenfold("Running {:,} PEs", lambda size: running(size=size), 10_000)
    yield tenfold("The same in NumPy, for scale", in_numpy, 10_000)._replace(target=None)
    yield tenfold("Running an in-degree of {:,}", lambda degree: running(degree=degree), 30)
    yield tenfold("Running {:,} ticks", lambda ticks: running(ticks=ticks), 100)
    yield tenfold("Building and lowering {:,} PEs of in-degree 100", lowering, 10_000)
    for name, neuron in ("threshold", BIPOLAR), ("tanh", ns.McCullochPitts("tanh")):
        yield tenfold(f"Building and lowering a chain of {{:,}} {name} populations", partial(chain, neuron=neuron), 100)


if __name__ == "__main__":
    show(measure())
