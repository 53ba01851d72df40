"""The annealer: a problem as a wired network."""

import itertools

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import neurosim as ns
from neurosim.errors import InputError
from neurosim.models.annealing.coloured import ColouredAnnealer, colouring

PETERSEN = nx.relabel_nodes(nx.petersen_graph(), "abcdefghij".__getitem__)


@pytest.mark.parametrize(
    ("graph", "count"),
    [
        (nx.grid_2d_graph(6, 4, periodic=True), 2),
        (nx.cycle_graph(7), 3),
        (nx.complete_graph(5), 5),
        (nx.empty_graph(3), 1),
    ],
)
def test_neighbours_differ_in_colour_and_few_colours_are_used(graph, count):
    weights = nx.to_scipy_sparse_array(graph)
    colours = colouring(weights)
    assert all(colours[first] != colours[second] for first, second in zip(*weights.nonzero(), strict=True))
    assert len(set(colours)) == count


def test_the_chip_cuts_the_petersen_graph_as_the_engine_does(tmp_path):
    problem = ns.MaxCut(PETERSEN)
    with ns.connect(ns.export(problem, tmp_path), "simulator") as board:
        answer = board.solve(seed=4, sweeps=150, replicas=3)
        with pytest.raises(InputError, match="sweeps in one replica"):
            board.solve(sweeps=10**6)
    assert answer.cut == 12
    assert nx.cut_size(PETERSEN, [node for node, side in answer.assignment.items() if side]) == 12
    assert len(answer.annealing.temperatures) == 200
    for replica, final in enumerate(answer.annealing.final):
        run = ns.simulate(ColouredAnnealer(problem).network(2, replica), sweeps=200, seed=4)
        assert run.final["units"].tolist() == final.tolist()


@pytest.mark.full
@pytest.mark.parametrize("maximize", [False, True])
def test_either_end_of_a_qubo_is_found(maximize, tmp_path):
    Q = np.triu(np.random.default_rng(0).integers(-9, 10, (6, 6))) / 10
    values = [np.array(x) @ Q @ x + 1 for x in itertools.product([0, 1], repeat=6)]
    ns.export(ns.QUBO(Q, offset=1), tmp_path, maximize=maximize)
    assert ns.verify(tmp_path).mismatches == 0
    with ns.connect(tmp_path, "simulator") as board:
        assert board.solve(sweeps=100, replicas=4).energy == pytest.approx(max(values) if maximize else min(values))


@pytest.mark.parametrize(
    "problem", [ns.MaxCut(PETERSEN), ns.Ising({"a": 0.5}, {("a", "b"): -1}, 2), ns.QUBO([[3, -4], [0, 2]], 0.5)]
)
def test_a_problem_is_saved_whole(problem, tmp_path):
    ns.save(problem, tmp_path / "problem.npz")
    loaded = ns.load(tmp_path / "problem.npz")
    states = problem.energy.outputs(np.random.default_rng(0).integers(0, 2, (20, problem.energy.size)))
    assert type(loaded) is type(problem)
    assert loaded.labels == list(problem.labels)
    assert loaded.energy(states).tolist() == problem.energy(states).tolist()


def test_a_graph_too_dense_or_too_large_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"too dense.*69 neighbours of variable 0"):
        ns.export(ns.MaxCut(nx.complete_graph(70)), tmp_path)
    with pytest.raises(InputError, match="4,096 variables in an annealer"):
        ns.export(ns.MaxCut(sparse.eye_array(5000, k=1)), tmp_path)
    with pytest.raises(InputError, match="only the wired form"):
        ns.export(ns.MaxCut(PETERSEN), tmp_path, form="fabric")


def test_g11_is_too_large_for_a_45f_and_its_network_reaches_556(data, tmp_path):
    (path,) = (data / "gset").glob("G11*")
    with pytest.raises(InputError, match=r"cannot fit the ULX3S.*each variable is a circuit"):
        ns.export(path, tmp_path, board="ulx3s-45f")
    problem = ns.read_problem(path)
    annealer = ColouredAnnealer(problem)
    runs = [ns.simulate(annealer.network(10), sweeps=1000, seed=seed, record=False) for seed in range(10)]
    assert annealer.answer(np.array([run.final["units"] for run in runs]), 10).cut >= 556
