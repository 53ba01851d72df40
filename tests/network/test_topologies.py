import networkx as nx
import numpy as np
import pytest
from scipy import sparse, stats

import neurosim as ns


@pytest.mark.parametrize("torus", [False, True])
@pytest.mark.parametrize("shape", [(3, 4), (2, 5), (1, 3)])
def test_grids_equal_those_of_networkx(shape, torus):
    expected = nx.to_numpy_array(nx.grid_2d_graph(*shape, periodic=torus))
    np.testing.assert_array_equal(ns.grid(*shape, torus=torus).toarray(), expected)


def test_rings_and_complete_graphs_equal_those_of_networkx():
    pairs = [
        (ns.ring(5).toarray(), nx.cycle_graph(5, nx.DiGraph)),
        (ns.ring(7, reach=2, directed=False).toarray(), nx.circulant_graph(7, [1, 2])),
        (ns.all_to_all(4), nx.complete_graph(4)),
    ]
    for ours, graph in pairs:
        np.testing.assert_array_equal(ours, nx.to_numpy_array(graph))
    assert ns.grid(3, 3, diagonal=True).sum(axis=0).tolist() == [3, 5, 3, 5, 8, 5, 3, 5, 3]
    assert ns.all_to_all(2, 2, [[1], [-6]]).tolist() == [[1, 1], [-6, -6]]


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiDiGraph])
def test_a_graph_keeps_its_names_and_weights(kind):
    graph = kind([("a", "b", {"weight": -2.5}), ("b", "c", {}), ("c", "c", {}), ("b", "c", {})])
    graph.add_node("alone")
    weights, names = ns.from_graph(graph)
    assert names == ["a", "b", "c", "alone"]
    np.testing.assert_array_equal(weights.toarray(), nx.to_numpy_array(graph))


def test_a_fixed_in_degree_has_distinct_uniform_sources_and_no_self():
    weights = ns.random_sparse(300, in_degree=40, seed=1).toarray()
    assert (weights.sum(axis=0) == 40).all()
    assert (weights.max(), weights.trace()) == (1, 0)
    assert stats.chisquare(weights.sum(axis=1)).pvalue > 0.01
    assert ns.random_sparse(5, in_degree=4).toarray().tolist() == ns.all_to_all(5).tolist()


@pytest.mark.parametrize("probability", [0, 0.1, 1])
def test_a_probability_gives_binomial_degrees(probability):
    degrees = ns.random_sparse(200, 3000, probability=probability).sum(axis=0)
    assert (degrees.mean(), degrees.var()) == pytest.approx(stats.binom.stats(200, probability), rel=0.06)


@pytest.mark.parametrize("held", [True, False])
def test_the_lateral_feedback_layer_follows_its_equation(held, engine):
    rng = np.random.default_rng(3)
    x, forward, lateral = rng.integers(0, 2, 4), rng.integers(-2, 3, (4, 5)), rng.integers(-2, 3, (5, 5))
    expected = [np.zeros(5)]
    for tick in range(8):
        expected.append((x * (held or tick == 0)) @ forward + expected[-1] @ lateral > 0)
    run = ns.simulate(ns.lateral_feedback(x, forward, lateral, held=held), 8, engine=engine)
    np.testing.assert_array_equal(run.trace("o"), expected)


def test_the_arbiter_names_the_first_of_the_leaders(engine):
    net = ns.Network()
    ns.winner_take_all(net, net.input("x", [[1, 3, 3], [-5, -4, -2], [2, 2, 2]]))
    assert ns.simulate(net, 3, engine=engine).trace("winner")[1:, 0].tolist() == [1, 2, 0]


@pytest.mark.parametrize("entries", [30, 3000, 150_000])
@pytest.mark.parametrize("dtype", [bool, np.int8, float])
def test_a_list_of_synapses_may_be_in_any_order_and_repeat(entries, dtype):
    rng, net, expected = np.random.default_rng(entries), ns.Network(), np.zeros((20, 20))
    places, values = tuple(rng.integers(20, size=(2, entries))), rng.integers(100, size=entries).astype(dtype)
    np.add.at(expected, places, values)
    listed = sparse.coo_array((values, places), (20, 20))
    weights = net.connect(net.population("o", 20), "o", listed).weights
    np.testing.assert_array_equal(weights.toarray(), expected)
    assert all((np.diff(row) > 0).all() for row in np.split(weights.indices, weights.indptr))
    assert (listed.nnz, listed.has_canonical_format) == (entries, False)
