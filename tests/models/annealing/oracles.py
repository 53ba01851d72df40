"""Right answers by brute force and by integer programming."""

from itertools import product

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse.csgraph import connected_components


def all_states(size, levels):
    return np.array(list(product(levels, repeat=size)))


def energies(states, weights, bias):
    return -((states @ weights) * states).sum(-1) / 2 - states @ bias


def symmetric(values):
    return np.triu(values, 1) + np.triu(values, 1).T


def torus(side):
    ring = sparse.csr_array(np.roll(np.eye(side), 1, 0) + np.roll(np.eye(side), -1, 0))
    return sparse.csr_array(sparse.kronsum(ring, ring))


def shortest_tour(distances):
    """Dantzig, Fulkerson and Johnson: forbid each subtour as it appears."""
    size = len(distances)
    first, second = np.triu_indices(size, 1)
    ends = np.eye(size)[first] + np.eye(size)[second]
    rules = [LinearConstraint(ends.T, 2, 2)]
    while True:
        options = {"constraints": rules, "integrality": 1, "bounds": Bounds(0, 1)}
        used = milp(distances[first, second], **options, options={"mip_rel_gap": 0}).x > 0.5
        edges = sparse.coo_array((np.ones(size), (first[used], second[used])), (size, size))
        count, parts = connected_components(edges, directed=False)
        if count == 1:
            return distances[first, second][used].sum()
        for inside in parts == np.arange(count)[:, None]:
            rules.append(LinearConstraint((inside[first] & inside[second]) * 1.0, 0, inside.sum() - 1))
