"""Networks in which most PEs change at every tick, with the options and shapes that an event loop finds hardest."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse
from scipy.special import expit

import neurosim as ns
from benchmarks.engine import TANH, driven_tanh, recurrent, reservoir, signs, versus
from benchmarks.harness import Row, show
from benchmarks.runs import compare


def options(rng: np.random.Generator, size: int = 20_000, ticks: int = 100) -> Iterator[Row]:
    (weights, feed), wave = reservoir(rng, size), np.sin(np.arange(ticks) / 9)[:, None]
    rows, listed, name = weights.T.tocsr(), weights.tocoo(), f"{size:,} tanh PEs, in-degree 10 on average"

    def loop(step: Callable, depth: int = 1) -> Callable[[], np.ndarray]:
        def run() -> np.ndarray:
            outputs = np.zeros(depth * size)  # the latest first
            for x in wave:
                latest = step(outputs, x @ feed)
                outputs = latest if depth == 1 else np.r_[latest, outputs[:-size]]
            return outputs[:size]

        return run

    late = loop(lambda past, drive: np.tanh(rows @ past[-size:] + drive), 3)
    yield versus(f"A delay of 3, {name}", driven_tanh(weights, feed, wave, delay=3), ticks, late, 0.002)

    delays = weights.copy()
    delays.data = rng.integers(1, 6, weights.nnz)
    stacked = sparse.csr_array((listed.data, (listed.col, (delays.data - 1) * size + listed.row)), (size, 5 * size))
    lines = loop(lambda past, drive: np.tanh(stacked @ past + drive), 5)
    yield versus(f"5 delays, {name}", driven_tanh(weights, feed, wave, delay=delays), ticks, lines, 0.002)

    halves = loop(lambda o, drive: np.where(rng.random(size) < 0.5, np.tanh(rows @ o + drive), o))
    yield versus(
        f"Poisson clocks of mean 2, {name}", driven_tanh(weights, feed, wave, ns.Poisson(2)), ticks, halves, None
    )

    net = ns.Network()
    net.connect(net.population("o", size, TANH, accumulator=ns.Fixed("s20/14", "stochastic")), "o", weights)
    net.connect(net.input("x", wave), "o", feed)
    rounded = loop(lambda o, drive: np.tanh(np.floor((rows @ o + drive) * 2**14 + rng.random(size)) / 2**14))
    yield versus(f"Stochastic rounding, {name}", net, ticks, rounded, 0.002)

    alive = rng.random(size) > 0.1
    damaged = ns.inject(ns.Simulator(driven_tanh(weights, feed, wave)), ns.Dead("o", ~alive))
    masked = loop(lambda o, drive: np.tanh(rows @ o + drive) * alive)
    yield compare(
        f"A tenth dead, {name}", lambda: damaged.copy().run(ticks, record=False).final["o"], masked, within=0.002
    )


def checkerboard(rng: np.random.Generator, side: int = 200, ticks: int = 200, temperature: float = 3) -> Row:
    pes, start = np.arange(side**2).reshape(side, side), signs(rng.normal(size=(side, side)))
    moves, odd = [(1, 0), (-1, 0), (1, 1), (-1, 1)], np.add.outer(range(side), range(side)) % 2 == 1
    bonds = sum(sparse.csr_array((np.ones(pes.size), (pes.ravel(), np.roll(pes, *move).ravel()))) for move in moves)
    chances = expit(2 * np.arange(-4, 5) / temperature)

    def loop() -> np.ndarray:
        spins = start.astype(np.int8)
        for colour in [~odd, odd] * (ticks // 2):
            fields = sum(np.roll(spins, *move) for move in moves)[colour]
            spins[colour] = np.where(rng.random(len(fields)) < chances[fields + 4], 1, -1)
        return spins

    net = recurrent(bonds, ns.Stochastic(temperature, levels=(-1, 1)), start.ravel(), ns.Blocks([pes[~odd], pes[odd]]))
    return versus(f"An Ising checkerboard of {side} × {side}", net, ticks, loop, None)


def dense(rng: np.random.Generator, size: int = 300, ticks: int = 300) -> Iterator[Row]:
    weights, feed = rng.normal(size=(size, size)) * (1 - np.eye(size)) / np.sqrt(4 * size), rng.normal(size=(1, size))
    wave = np.sin(np.arange(ticks) / 9)[:, None]

    def loop(rate: float) -> np.ndarray:
        outputs, learned = np.zeros(size), weights.copy()
        for x in wave:
            heard, outputs = outputs, np.tanh(outputs @ learned + x @ feed)
            if rate:
                learned += np.outer(rate * heard, outputs)
                np.fill_diagonal(learned, 0)
        return learned if rate else outputs

    yield versus(f"{size} dense tanh PEs", driven_tanh(weights, feed, wave), ticks, lambda: loop(0), 0.002)
    learning = driven_tanh(weights, feed, wave, rule=ns.Hebb(0.001))
    yield versus(f"Hebb rule, {size} recurrent tanh PEs", learning, ticks, lambda: loop(0.001), 0.002)


def competition(rng: np.random.Generator, width: int = 64, size: int = 100, ticks: int = 2000) -> Row:
    inputs, start = rng.normal(size=(ticks, width)), rng.normal(size=(width, size))
    net = ns.Network()
    layer = net.population("o", size, ns.McCullochPitts("linear"))
    net.connect(net.input("x", inputs), layer, start, rule=ns.Competitive(0.01))
    net.connect(layer, net.population("winner", 1, ns.WinnerTakeAll()), np.ones(size))
    net.connect("winner", layer, np.ones(size), port="teach")

    def loop() -> np.ndarray:
        weights, outputs, winner = start.copy(), np.zeros(size), 0
        for x in inputs:
            taught, winner, outputs = winner, outputs.argmax(), x @ weights
            weights[:, taught] += 0.01 * (x - weights[:, taught])
        return weights

    return versus(f"Competitive rule, {width} × {size}, with its arbiter", net, ticks, loop, 0.002)


def layers(rng: np.random.Generator, depth: int = 10, size: int = 200, ticks: int = 500) -> Iterator[Row]:
    inputs, matrices = rng.normal(size=(ticks, size)), rng.normal(size=(depth, size, size)) / np.sqrt(size)

    def chain(count: int) -> ns.Network:
        net = ns.Network()
        names = [
            net.input("x", inputs),
            *(net.population(name, size, TANH) for name in [*map(str, range(1, count)), "o"]),
        ]
        for source, target, matrix in zip(names, names[1:], matrices, strict=False):
            net.connect(source, target, matrix)
        return net

    def pipeline() -> np.ndarray:
        outputs = np.zeros((depth + 1, size))
        for outputs[0] in inputs:
            for layer in reversed(range(depth)):
                outputs[layer + 1] = np.tanh(outputs[layer] @ matrices[layer])
        return outputs[-1]

    yield versus(f"A pipeline of {depth} layers of {size} tanh PEs", chain(depth), ticks, pipeline, 0.002)
    yield compare(
        f"Building one such layer, and tracing {ticks} input rows",
        lambda: ns.simulate(chain(1), ticks, record=["o"]).trace("o")[1:],
        lambda: np.tanh(inputs @ matrices[0]),
        within=0.002,
    )


def measure() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    yield from options(rng)
    yield checkerboard(rng)
    yield from dense(rng)
    yield competition(rng)
    yield from layers(rng)


if __name__ == "__main__":
    show(measure())
