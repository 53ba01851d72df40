"""Small random networks with every complication at once, and their meaning in exact fractions."""

from fractions import Fraction
from itertools import product

import numpy as np

import neurosim as ns

LEVELS = [(0, 1), (-1, 1), (-0.5, 2), (1, 3), (-0.3, 0.1), (-2, -1)]


class Tangle:
    """Up to three populations and an input, whose weights may be symmetric or antisymmetric across all of them."""

    def __init__(self, seed, size, *, timed):
        self.rng = rng = np.random.default_rng(seed)
        self.net = net = ns.Network()
        edges = np.unique([0, size, *rng.integers(0, size, rng.integers(3))])
        parts = {f"p{k}": slice(*edges[k : k + 2]) for k in range(len(edges) - 1)}
        plain, unit = rng.random() < 0.4, rng.choice([1, 10, 4])
        weights = rng.integers(-3, 4, (size, size)) * (rng.random((size, size)) < rng.choice([0.3, 1]))
        if sign := rng.choice([1, 1, -1, 0]):
            weights = np.triu(weights, 1) + sign * np.triu(weights, 1).T + np.diag(weights.diagonal()) * (not plain)
        self.weights, self.drives = weights / unit, np.zeros(size, object)
        self.levels, self.ties, shared = [], [], self._clock(None)
        for name, own in parts.items():
            count, tie = own.stop - own.start, str(rng.choice(["low", "high", "hold"]))
            levels = (-1, 1) if plain else LEVELS[rng.integers(len(LEVELS))]
            theta, bias = rng.integers(-2, 3, (2, count)) * (not plain) / unit
            clock = "synchronous" if not timed else shared if rng.random() < 0.5 else self._clock(count)
            net.population(name, count, ns.Threshold(theta, levels, tie), clock, bias=bias)
            self.drives[own] = _exact(bias) - _exact(theta)
            self.levels += [levels] * count
            self.ties += [tie] * count
        lag = rng.choice([1, 1, 2, 3, 0]) if timed else 1
        for (source, rows), (target, columns) in product(parts.items(), repeat=2):
            block = weights[rows, columns]
            extra = rng.integers(-1, 2, block.shape) * (rng.random() < 0.15)  # a second connection adds
            for part in (block - extra, extra):
                net.connect(source, target, part / unit, lag or rng.integers(1, 4, block.shape))
        if rng.random() < 0.4:
            table = rng.integers(-3, 4, (rng.choice([1, 5]), size))
            table[-1] *= not plain
            net.input("x", table, hold=rng.integers(1, 3))
            for name, own in parts.items():
                net.connect("x", name, np.eye(size)[:, own], rng.integers(1, 5))
            self.drives += table[-1].astype(object)

    def _clock(self, size):
        rng = self.rng
        periods, phases = rng.choice([2, 4, 6], size), rng.integers(0, 6, size)
        steady = ["synchronous", "sequential", ns.Periodic(periods, phases), ns.Periodic(12, 2 * phases)]
        return [*steady, *steady, "shuffled", "random", ns.Poisson(2), ns.Periodic(3, jitter=1)][rng.integers(12)]

    def following(self):
        """The synchronous successor of every state, with the input on its last row."""
        states = list(product(*self.levels))
        nets = _exact(np.array(states, float)) @ _exact(self.weights) + self.drives
        return {
            state: tuple(map(_fire, net, state, self.levels, self.ties))
            for state, net in zip(states, nets, strict=True)
        }


def _fire(net, output, levels, tie):
    if net == 0:
        return {"low": levels[0], "high": levels[1], "hold": output}[tie]
    return levels[net > 0]


def _exact(values):
    return np.vectorize(lambda value: Fraction(str(value)), otypes=[object])(values)
