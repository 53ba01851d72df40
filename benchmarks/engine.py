"""Large networks of each neuron, clock and rule, beside the NumPy loop that does the same job in floats."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse
from scipy.special import expit

import neurosim as ns
from benchmarks.harness import Row, fastest, show

BIPOLAR, TANH = ns.Threshold(levels=(-1, 1)), ns.McCullochPitts("tanh")


def versus(name: str, net: ns.Network, ticks: int, loop: Callable[[], np.ndarray], tolerance: float | None) -> Row:
    """`loop` gives the final outputs of `o`, or the first learned weights. Random runs agree in their means."""
    simulator = ns.Simulator(net)
    ours, run = fastest(lambda: simulator.copy().run(ticks, record=False), 3)
    theirs, expected = fastest(loop, 3)
    found = run.weights[0] if run.weights else run.final["o"]
    if sparse.issparse(found):
        found, expected = found.data, expected.tocsr().data
    if tolerance is None:
        np.testing.assert_allclose(found.mean(), expected.mean(), atol=0.08, err_msg=name)
    else:
        np.testing.assert_allclose(found, expected, atol=tolerance, err_msg=name)
    quality = "the same mean" if tolerance is None else f"within {tolerance:g}"
    return Row(name, "NumPy", theirs, ours, None, quality=quality)


def recurrent(
    weights: object, neuron: object, start: np.ndarray, clock: object = "synchronous", **options
) -> ns.Network:
    net = ns.Network()
    net.connect(net.population("o", len(start), neuron, clock, initial=start), "o", weights, **options)
    return net


def iterate(step: Callable[[np.ndarray], np.ndarray], start: np.ndarray, ticks: int) -> Callable[[], np.ndarray]:
    def loop() -> np.ndarray:
        state = start.copy()
        for _ in range(ticks):
            state = step(state)
        return state

    return loop


def signs(values: np.ndarray) -> np.ndarray:
    return np.where(values > 0, 1.0, -1.0)


def neurons(rng: np.random.Generator, size: int, degree: int | None, ticks: int) -> Iterator[Row]:
    shape = f"{size:,} PEs, " + ("dense" if degree is None else f"in-degree {degree}")
    if degree is None:
        whole = rng.integers(-7, 8, (size, size)).astype(float)
    else:
        whole = ns.random_sparse(size, in_degree=degree).astype(float)
        whole.data = rng.integers(-7, 8, whole.nnz).astype(float)
    start, gain = signs(rng.normal(size=size)), 1 / (4.3 * np.sqrt(degree or size))
    rows, real = (whole.T.copy() if degree is None else whole.T.tocsr()), whole * gain
    loop = iterate(lambda o: signs(rows @ o), start, ticks)
    yield versus(f"Threshold, {shape}", recurrent(whole, BIPOLAR, start), ticks, loop, 0)

    wave = np.sin(np.outer(np.arange(ticks) / 9, [1, np.e]))
    feed, rows = rng.normal(size=(2, size)), rows * gain

    def driven(name: str, neuron: object, step: Callable, tolerance: float | None) -> Row:
        net = recurrent(real / 2, neuron, np.zeros(size))
        net.connect(net.input("x", wave), "o", feed)

        def loop() -> np.ndarray:
            outputs, states = np.zeros((2, size))
            for x in wave:
                outputs, states = step(rows @ outputs / 2 + x @ feed, states)
            return outputs

        return versus(f"{name}, {shape}", net, ticks, loop, tolerance)

    def leak(net: np.ndarray, u: np.ndarray) -> tuple:
        return np.tanh(u := u + (net - u) / 5), u

    def spike(net: np.ndarray, u: np.ndarray) -> tuple:
        return 1.0 * (spikes := (u := u + (net - u) / 5) > 0.5), np.where(spikes, 0, u)

    yield driven("tanh", TANH, lambda net, u: (np.tanh(net), u), 0.002)
    yield driven("Leaky", ns.Leaky(5, "tanh"), leak, 0.002)
    yield driven("Integrate-and-fire", ns.IntegrateAndFire(5, 0.5), spike, None)
    yield driven("Stochastic", ns.Stochastic(), lambda net, u: (1.0 * (rng.random(size) < expit(net)), u), None)


def clocks(rng: np.random.Generator, size: int = 2000, sweeps: int = 10) -> Iterator[Row]:
    weights, start = rng.integers(-7, 8, (size, size)).astype(float), signs(rng.normal(size=size))
    columns, pes = weights.T.copy(), np.arange(size)
    turns = {
        "sequential": lambda: np.tile(pes, sweeps),
        "shuffled": lambda: np.concatenate([rng.permutation(size) for _ in range(sweeps)]),
        "random": lambda: rng.integers(size, size=size * sweeps),
        ns.Poisson(20): lambda: (np.flatnonzero(rng.random(size) < 1 / 20) for _ in range(20 * sweeps)),
        ns.Blocks(pes.reshape(4, -1)): lambda: list(pes.reshape(4, -1)) * sweeps,
    }
    for clock, order in turns.items():

        def loop(order: Callable = order) -> np.ndarray:
            outputs = start.copy()
            for firing in order():
                outputs[firing] = signs(columns[firing] @ outputs)
            return outputs

        net = recurrent(weights, BIPOLAR, start, clock)
        kind = type(net["o"].clock).__name__
        exact = 0 if kind in ("Sequential", "Blocks") else None
        yield versus(f"{kind} clock, {size:,} PEs, dense", net, round(sweeps * net.sweep), loop, exact)


def rules(rng: np.random.Generator, size: int, ticks: int) -> Iterator[Row]:
    inputs, targets = rng.normal(size=(2, ticks, size)) / np.sqrt(size)
    start = rng.normal(size=(size, size)) / np.sqrt(size)
    steps = {
        ns.Hebb(0.01, decay=0.001): lambda x, y, o, w: 0.01 * np.outer(x, o) - 0.001 * w,
        ns.Oja(0.01): lambda x, y, o, w: 0.01 * o * (x[:, None] - o * w),
        ns.WidrowHoff(0.01): lambda x, y, o, w: np.outer(x, 0.01 * (y - o)),
        ns.Grossberg(0.01): lambda x, y, o, w: 0.01 * x[:, None] * (o - w),
        ns.GeneralDelta("x * y / 100 if w < 1 else -w * w / 100"): lambda x, y, o, w: (
            np.where(w < 1, np.outer(x, y), -w * w) / 100
        ),
    }
    for rule, step in steps.items():
        net = ns.Network()
        net.connect(net.input("x", inputs), net.population("o", size, ns.McCullochPitts("linear")), start, rule=rule)
        net.connect(net.input("y", targets), "o", ns.one_to_one(size), port="teach")

        def loop(step: Callable = step) -> np.ndarray:
            weights = start.copy()
            for x, y in zip(inputs, targets, strict=True):
                weights += step(x, y, x @ weights, weights)
            return weights

        yield versus(f"{type(rule).__name__} rule, {size} × {size}", net, ticks, loop, 0.002)


def many_delays(rng: np.random.Generator, size: int = 5000, longest: int = 50, ticks: int = 200) -> Row:
    weights, start = ns.random_sparse(size, in_degree=100), signs(rng.normal(size=size))
    weights.data = rng.integers(-7, 8, weights.nnz)
    delays = weights.copy()
    delays.data = rng.integers(1, longest + 1, weights.nnz)
    listed = weights.tocoo()
    places = listed.col, (delays.data - 1) * size + listed.row
    stacked = sparse.csr_array((listed.data.astype(float), places), (size, longest * size))
    lines = iterate(lambda past: np.r_[signs(stacked @ past), past[:-size]], np.tile(start, longest), ticks)
    net = recurrent(weights, BIPOLAR, start, delay=delays)
    return versus(f"{longest} delays, {size:,} PEs, in-degree 100", net, ticks, lambda: lines()[:size], 0)


def reservoir(rng: np.random.Generator, size: int) -> tuple[sparse.csr_array, np.ndarray]:
    """Ten inputs to a PE on average, too weak for chaos; and a drive that keeps every PE changing at every tick."""
    weights = ns.random_sparse(size, probability=10 / size).astype(float)
    weights.data = rng.normal(size=weights.nnz) / 6
    return weights, rng.normal(size=(1, size))


def driven_tanh(weights: object, feed: np.ndarray, wave: np.ndarray, *clock: object, **options) -> ns.Network:
    net = recurrent(weights, TANH, np.zeros(feed.size), *clock, **options)
    net.connect(net.input("x", wave), "o", feed)
    return net


def busy_and_sparse(rng: np.random.Generator, size: int = 5000, ticks: int = 300) -> Iterator[Row]:
    """The hardest case for an engine that works by events."""
    (weights, feed), wave = reservoir(rng, size), np.sin(np.arange(ticks) / 9)[:, None]
    rows, halves = weights.T.tocsr(), (slice(size // 2), slice(size // 2, size))
    parts, listed = [(half, rows[half], feed[0, half]) for half in halves], rows.tocoo()

    def in_blocks() -> np.ndarray:
        outputs = np.zeros(size)
        for tick, x in enumerate(wave):
            half, part, gains = parts[tick % 2]
            outputs[half] = np.tanh(part @ outputs + x * gains)
        return outputs

    def with_hebb() -> sparse.csr_array:
        outputs, learned = np.zeros(size), rows.copy()
        for x in wave:
            heard, outputs = outputs, np.tanh(learned @ outputs + x @ feed)
            learned.data += 0.001 * heard[listed.col] * outputs[listed.row]
        return learned.T

    name, blocks = f"{size:,} tanh PEs, in-degree 10 on average", ns.Blocks(np.arange(size).reshape(2, -1))
    yield versus(f"Two blocks, {name}", driven_tanh(weights, feed, wave, blocks), ticks, in_blocks, 0.002)
    yield versus(f"Hebb rule, {name}", driven_tanh(weights, feed, wave, rule=ns.Hebb(0.001)), ticks, with_hebb, 0.002)


def chessboard(rng: np.random.Generator, side: int = 64, temperature: float = 5, ticks: int = 1000) -> Row:
    """The PEs that strike together are not neighbours, so the engine must gather them."""
    sites = np.arange(side * side)
    colours = [np.flatnonzero((sites // side + sites) % 2 == colour) for colour in (0, 1)]
    bonds = ns.grid(side, side, torus=True)
    rows = [sparse.csr_array(bonds, dtype=float)[colour] for colour in colours]
    start = signs(rng.normal(size=len(sites)))

    def loop() -> np.ndarray:
        spins = start.copy()
        for tick in range(ticks):
            chances = expit(2 / temperature * (rows[tick % 2] @ spins))
            spins[colours[tick % 2]] = signs(chances - rng.random(len(chances)))
        return spins

    net = recurrent(bonds, ns.Stochastic(temperature, levels=(-1, 1)), start, ns.Blocks(colours))
    return versus(f"Ising lattice, {side} × {side}, a colour at a time", net, ticks, loop, None)


def measure() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    yield from neurons(rng, 1500, degree=None, ticks=200)
    yield from neurons(rng, 20_000, degree=50, ticks=100)
    yield from clocks(rng)
    yield from rules(rng, 1000, ticks=30)
    yield many_delays(rng)
    yield from busy_and_sparse(rng)
    yield chessboard(rng)


if __name__ == "__main__":
    show(measure())
