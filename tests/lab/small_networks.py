"""Networks for the lab's tests, and their meaning in plain Python."""

from itertools import product

import numpy as np

import neurosim as ns


def recurrent(weights, clock="synchronous", *, delay=1, levels=(-1, 1), tie="low", theta=0, **options):
    size, wiring = (np.shape(weights)[0], {key: options.pop(key) for key in ("format", "rule") if key in options})
    net = ns.Network()
    net.population("o", size, ns.Threshold(theta, levels, tie), clock, **options)
    net.connect("o", "o", weights, delay, **wiring)
    return net


def hebbian(patterns):
    return patterns.T @ patterns - len(patterns) * np.eye(patterns.shape[1], dtype=int)


def mirrored(rng, size, sign=1, most=5):
    upper = np.triu(rng.integers(-most, most + 1, (size, size)), 1)
    return upper + sign * upper.T


def next_states(weights, theta, levels, tie):
    """The synchronous successor of every state."""
    states = np.array(list(product(levels, repeat=len(weights))))
    net = states @ weights - theta
    on_tie = {"low": levels[0], "high": levels[1], "hold": states}[tie]
    following = np.where(net > 0, levels[1], np.where(net < 0, levels[0], on_tie))
    return dict(zip(map(tuple, states.tolist()), map(tuple, following.tolist()), strict=True))
