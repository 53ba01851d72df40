"""What surrounds the ticks: building and lowering, verdicts and recording, beside the obvious NumPy way."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy import sparse

import neurosim as ns
from benchmarks.engine import BIPOLAR, driven_tanh, recurrent, reservoir, signs
from benchmarks.harness import Row, fastest, show


def compare(
    name: str, ours: Callable[[], object], theirs: Callable[[], object], peer: str = "NumPy", within: float = 0
) -> Row:
    (our_seconds, found), (their_seconds, expected) = fastest(ours, 3), fastest(theirs, 3)
    np.testing.assert_allclose(np.array(found, float), np.array(expected, float), 0, within, err_msg=name)
    return Row(name, peer, their_seconds, our_seconds, 1, quality=f"within {within}" if within else "the same")


def building(rng: np.random.Generator, size: int, synapses: int = 10**7) -> Row:
    """From lists of sources, targets and weights to the first tick."""
    sources, targets = rng.integers(size, size=(2, synapses), dtype=np.int32)
    listed = sparse.coo_array((rng.integers(-7, 8, synapses).astype(float), (sources, targets)), (size, size))
    start = signs(rng.normal(size=size))
    return compare(
        f"Building {synapses:,} synapses of {size:,} PEs, and one tick",
        lambda: ns.simulate(recurrent(listed, BIPOLAR, start), 1).final["o"],
        lambda: signs(listed.T.tocsr() @ start),
        "SciPy",
    )


def find_cycle(weights: np.ndarray, start: np.ndarray, ticks: int) -> int | None:
    seen, outputs, rows = {}, start, weights.T
    for tick in range(ticks + 1):
        if (first := seen.setdefault((outputs > 0).tobytes(), tick)) != tick:
            return tick - first
        outputs = signs(rows @ outputs)
    return None


def verdicts(rng: np.random.Generator, size: int, ticks: int) -> Iterator[Row]:
    chaotic, start = rng.integers(-7, 8, (size, size)).astype(float), signs(rng.normal(size=size))
    for name, weights in ("unsettled", chaotic), ("a cycle", chaotic + chaotic.T):
        yield verdict(f"Verdict: {name}, {size:,} PEs", weights, start, ticks)


def verdict(name: str, weights: np.ndarray, start: np.ndarray, ticks: int) -> Row:
    simulator = ns.Simulator(recurrent(weights, BIPOLAR, start))
    return compare(
        name, lambda: simulator.copy().run(ticks, until="settled").period, lambda: find_cycle(weights, start, ticks)
    )


def sparse_cycle(rng: np.random.Generator, size: int = 20_000) -> Row:
    weights = ns.random_sparse(size, in_degree=10).astype(float)
    weights.data = rng.integers(-7, 8, weights.nnz).astype(float)
    return verdict(f"Verdict: a cycle, {size:,} sparse PEs", weights + weights.T, signs(rng.normal(size=size)), 1000)


def recording(rng: np.random.Generator, size: int = 1000, ticks: int = 2000) -> Iterator[Row]:
    weights, start = rng.integers(-7, 8, (size, size)).astype(float), signs(rng.normal(size=size))
    simulator = ns.Simulator(recurrent(weights, BIPOLAR, start))

    def history() -> np.ndarray:
        rows = [start]
        for _ in range(ticks):
            rows.append(signs(rows[-1] @ weights))
        return np.array(rows)

    def table() -> pd.DataFrame:
        rows = history()
        before, index = np.nonzero(rows[1:] != rows[:-1])
        return pd.DataFrame({"tick": before + 1, "index": index, "value": rows[before + 1, index]})

    def columns(events: pd.DataFrame) -> list[np.ndarray]:
        return [events[name].to_numpy() for name in ("tick", "index", "value")]

    shape = f"{size:,} PEs, {ticks:,} ticks"
    yield compare(
        f"A table of events, {shape}", lambda: columns(simulator.copy().run(ticks).events), lambda: columns(table())
    )
    yield compare(f"A trace of outputs, {shape}", lambda: simulator.copy().run(ticks).trace("o"), history)


def watching(rng: np.random.Generator, size: int, ticks: int) -> Iterator[Row]:
    """Every PE changes at every tick, so an event is the dearest way to keep it."""
    (weights, feed), wave = reservoir(rng, size), np.sin(np.arange(ticks) / 9)[:, None]
    simulator, rows = ns.Simulator(driven_tanh(weights, feed, wave)), weights.T.tocsr()

    def history() -> np.ndarray:
        outputs = np.zeros((ticks + 1, size))
        for tick, x in enumerate(wave):
            outputs[tick + 1] = np.tanh(rows @ outputs[tick] + x @ feed)
        return outputs

    def stepping() -> np.ndarray:
        twin = simulator.copy()
        return [twin.step().final["o"] for _ in range(ticks)][-1]

    name = f"{size:,} sparse tanh PEs"
    yield compare(f"A trace of {name}", lambda: simulator.copy().run(ticks).trace("o"), history, within=0.002)
    yield compare(f"One `step()` at a time, {name}", stepping, lambda: history()[-1], within=0.002)


def measure() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    yield from (building(rng, size) for size in (10**5, 10**6))
    for size, ticks in (100, 5000), (1000, 1000):
        yield from verdicts(rng, size, ticks)
    yield sparse_cycle(rng)
    yield from recording(rng)
    for size, ticks in (200, 2000), (5000, 300):
        yield from watching(rng, size, ticks)


if __name__ == "__main__":
    show(measure())
