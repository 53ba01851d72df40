import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linear_sum_assignment

import neurosim as ns
from tests.models.annealing.oracles import all_states, symmetric


@pytest.mark.parametrize("seed", range(6))
def test_each_kind_of_problem_agrees_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(11, 11)) * 10.0 ** (3 * seed - 8) if seed % 2 else rng.integers(-9, 10, (11, 11))
    bits, spins, graph = all_states(11, (0, 1)), all_states(11, (-1, 1)), symmetric(matrix)

    def close(value):
        return pytest.approx(value, rel=1e-12, abs=0)

    qubo = ns.solve(ns.QUBO(matrix, offset=seed), sweeps=200)
    assert qubo.energy == close(((bits @ matrix) * bits).sum(1).min() + seed)
    assert qubo.energy == close(qubo.state @ matrix @ qubo.state + seed)
    ising = ns.solve(ns.Ising(matrix[0], sparse.csr_array(matrix)), sweeps=200)
    assert ising.energy == close((((spins @ matrix) * spins).sum(1) + spins @ matrix[0]).min())
    for written in graph, np.triu(graph), np.tril(graph):
        found = ns.solve(ns.MaxCut(written), sweeps=200)
        assert found.cut == close(((bits @ graph) * (1 - bits)).sum(1).max())
        assert found.cut == close(found.sides @ graph @ (1 - found.sides))


def test_repeated_terms_add_up_alike_in_both_directions():
    rng = np.random.default_rng(0)
    terms = sparse.coo_array((rng.normal(size=900), rng.integers(0, 6, (2, 900))))
    weights, summed = ns.Ising(0, terms).energy.weights, terms.toarray()
    np.testing.assert_array_equal(weights.toarray(), weights.toarray().T)
    np.testing.assert_allclose(weights.toarray(), -(summed + summed.T) * (1 - np.eye(6)))
    assert weights.nnz == 30
    assert ns.Ising(0, [[0, 1], [-1, 0]]).energy.weights.nnz == 0


def test_named_variables():
    assert ns.QUBO({("a", "a"): -1, ("a", "b"): 3, ("b", "b"): -2}).solve().assignment == {"a": 0, "b": 1}
    assert ns.Ising({"z": 1}, {("y", "z"): 2}).solve().assignment == {"z": -1, "y": 1}
    assert ns.Ising([1, 0], {(1, 0): -2}).solve().state.tolist() == [-1, -1]
    assert ns.QUBO({(7, 7): -1, (2, 2): 1}).solve().labels == [2, 7]


def test_known_cuts():
    assert ns.solve(ns.MaxCut(nx.petersen_graph())).cut == 12
    assert ns.solve(ns.MaxCut(nx.grid_2d_graph(20, 20))).cut == 760
    assert ns.solve(ns.MaxCut(nx.MultiGraph([(0, 1), (0, 1), (1, 1)]))).cut == 2
    assert ns.solve(ns.MaxCut(np.zeros((3, 3)))).cut == 0


def test_penalties_do_not_hide_the_costs():
    costs, same = np.random.default_rng(0).integers(1, 100, (8, 8)), np.eye(8)
    clashes = np.kron(same, 1 - same) + np.kron(1 - same, same)
    found = ns.solve(ns.QUBO(np.diag(costs.ravel() - 200) + 100 * clashes))
    assert found.energy + 8 * 200 == costs[linear_sum_assignment(costs)].sum()


def test_parts_of_very_different_scales_are_both_solved():
    rng, spins = np.random.default_rng(0), all_states(12, (-1, 1))
    parts = [np.triu(rng.normal(size=(12, 12)), 1) * scale for scale in (1e4, 1e-4)]
    found = ns.solve(ns.Ising(0, sparse.block_diag(parts))).state.reshape(2, 12)
    for part, state in zip(parts, found, strict=True):
        assert state @ part @ state == pytest.approx(((spins @ part) * spins).sum(1).min())


def test_large_whole_numbers_are_reported_exactly():
    assert ns.solve(ns.QUBO(np.diag([-(2**53) - 1, 2**53]))).energy == -(2**53) - 1


def test_the_network_is_a_replica():
    problem = ns.MaxCut(nx.petersen_graph())
    run = ns.simulate(problem.network(seed=3, sweeps=9, replica=17), sweeps=9, seed=3, engine="simpy")
    states = problem.solve(seed=3, sweeps=9, every=1).annealing.states[:, 17]
    np.testing.assert_array_equal(run.trace("units")[::10], states)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: ns.QUBO([[1, 2]]), "square"),
        (lambda: ns.QUBO({}), "no variables"),
        (lambda: ns.QUBO({"a": 1}), "pairs of variables"),
        (lambda: ns.QUBO([[np.nan]]), "finite"),
        (lambda: ns.QUBO(np.full((2, 2), 1e308)), "scale them"),
        (lambda: ns.Ising([1], np.eye(2)), "a field for each row"),
        (lambda: ns.Ising({"a": 1}, np.eye(2)), "no row 'a'"),
        (lambda: ns.MaxCut([[0, 1], [2, 0]]), r"graph\[0, 1\] differs"),
        (lambda: ns.solve(np.eye(2)), "cannot solve a ndarray"),
        (lambda: ns.solve(ns.QUBO([[1]]), method="hopfield-tank"), "tours only"),
    ],
)
def test_bad_problems_are_refused(attempt, message):
    with pytest.raises(ns.InputError, match=message):
        attempt()


def test_no_annealer_takes_the_float_engine_for_the_compiled_one():
    machine = ns.Boltzmann.from_weights([[0, 1], [1, 0]], engine="float")
    calls = [
        lambda: ns.QUBO([[1]]).solve(sweeps=1, engine="float"),
        lambda: ns.TSP(1 - np.eye(4)).solve(sweeps=1, engine="float"),
        lambda: ns.Boltzmann(engine="float").fit([[0, 1]]),
        machine.sample,
    ]
    for call in calls:
        with pytest.raises(ns.InputError, match="give 'compiled' or 'simpy'"):
            call()
