"""Things to export that are quick to make."""

from itertools import pairwise

import numpy as np

import neurosim as ns


def threshold_network(*sizes, weights="s6/0", inputs="s8/0"):
    rng, network = np.random.default_rng(0), ns.Network()
    word = ns.Fixed(weights)
    groups = [network.input("x", [[1] * sizes[0]], format=inputs)]
    groups += [network.population(f"p{k}", size, ns.Threshold()) for k, size in enumerate(sizes[1:])]
    for below, above in pairwise(groups):
        matrix = rng.integers(word.low, word.high, (below.size, above.size), endpoint=True)
        network.connect(below, above, matrix, format=weights)
    return network


def memory(size, format="s8/0", seed=0):
    return ns.Hopfield(format=format).fit(np.random.default_rng(seed).integers(0, 2, (1 + size // 16, size)))
