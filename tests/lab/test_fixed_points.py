import _thread
import runpy
import sys
from contextlib import contextmanager
from importlib import import_module
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import neurosim as ns
from neurosim import limits
from tests.lab.small_networks import hebbian, mirrored, next_states, recurrent
from tests.lab.tangles import Tangle

SEARCHES = {"branch-and-bound": "branch_and_bound", "clingo": "answer_sets"}
each_method = pytest.mark.parametrize("method", SEARCHES)


def unchanged(following):
    return sorted(list(state) for state, successor in following.items() if state == successor)


def holding(size):
    """Unconnected PEs that hold ties, so that every state is a fixed point."""
    net = ns.Network()
    net.population("o", size, ns.Threshold(tie="hold"))
    return net


@each_method
def test_random_networks_agree_with_brute_force(method):
    for seed in range(54):
        rng = np.random.default_rng(seed)
        size = 1 + seed % 9
        weights = rng.integers(-3, 4, (size, size)) * (rng.random((size, size)) < rng.uniform(0.2, 1))
        neuron = {
            "theta": rng.integers(-1, 2, size) * (seed % 2),
            "levels": [(0, 1), (-1, 1), (-0.5, 2)][seed // 9 % 3],
            "tie": str(rng.choice(["low", "high", "hold"])),
        }
        found = ns.fixed_points(recurrent(weights, **neuron), method=method)
        assert found.shape[1] == size
        assert found.tolist() == unchanged(next_states(weights, **neuron)), seed


def test_populations_inputs_delays_and_clocks_agree_with_exact_fractions():
    for seed in range(40):
        tangle = Tangle(seed, 1 + seed % 6, timed=True)
        expected = np.reshape(unchanged(tangle.following()), (-1, 1 + seed % 6))
        for method in SEARCHES:
            np.testing.assert_allclose(ns.fixed_points(tangle.net, method=method), expected, err_msg=f"{seed}")


@each_method
@pytest.mark.parametrize("tie", ["low", "high", "hold"])
def test_they_are_those_of_the_exact_landscape(method, tie):
    rng = np.random.default_rng(0)
    real = rng.normal(size=(18, 18)) * (rng.random((18, 18)) < 0.15)  # where no source is high, the sum is a tie
    for weights, levels in [(hebbian(ns.random_patterns(4, 17)), (-1, 1)), (real + real.T, (0, 1))]:
        net = recurrent(weights, levels=levels, tie=tie)
        expected = sorted(ns.landscape(net).fixed_points.tolist())
        assert expected
        assert ns.fixed_points(net, method=method).tolist() == expected


@each_method
def test_sums_of_over_32_bits_keep_their_last_unit(method):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        weights = mirrored(rng, 7, most=1) * (10**12 + 7) + rng.integers(-1, 2, (7, 7))
        tie = ["low", "high", "hold"][seed % 3]
        expected = unchanged(next_states(weights, 0, (0, 1), tie))
        assert ns.fixed_points(recurrent(weights, levels=(0, 1), tie=tie), method=method).tolist() == expected, seed


@each_method
def test_a_ring_of_rivals_has_a_perrin_number_of_them(method):
    """Its fixed points are the maximal independent sets of the cycle."""
    perrin = [3, 0, 2]
    while len(perrin) <= 33:
        perrin.append(perrin[-2] + perrin[-3])
    ring = np.roll(np.eye(33, dtype=int), 1, axis=1)
    found = ns.fixed_points(recurrent(-ring - ring.T, levels=(0, 1), bias=1), method=method)
    assert len(np.unique(found, axis=0)) == len(found) == perrin[33]
    assert np.array_equal(found @ (ring + ring.T) == 0, found)


def test_a_long_loop_of_copies_is_all_low_or_all_high():
    loop = sparse.eye_array(2500, k=1) + sparse.eye_array(2500, k=-2499)
    net = recurrent(loop.tocsr(), "shuffled", delay=7)
    assert ns.fixed_points(net).tolist() == [[-1] * 2500, [1] * 2500]
    with pytest.raises(ns.LimitError, match="2,000 PEs in a search by branch and bound; use method='clingo'"):
        ns.fixed_points(net, method="branch-and-bound")


@each_method
def test_a_list_is_whole_or_refused(method, monkeypatch):
    monkeypatch.setattr(limits, "FIXED_POINTS", limits.FIXED_POINTS._replace(most=4096))
    assert ns.fixed_points(holding(12), method=method).tolist() == list(map(list, product([0, 1], repeat=12)))
    monkeypatch.setattr(limits, "FIXED_POINTS", limits.FIXED_POINTS._replace(most=4095))
    with pytest.raises(ns.LimitError, match=r"over 4,095 fixed points.*none is listed"):
        ns.fixed_points(holding(12), method=method)


def test_a_list_that_is_counted_before_it_is_read_is_whole():
    net = holding(8)
    net.population("idle", 2100)
    assert ns.fixed_points(net)[:, :8].tolist() == list(map(list, product([0, 1], repeat=8)))


@pytest.mark.parametrize(("size", "limit"), [(40, "1,000,000 fixed points in a list"), (2000, "100,000,000 values")])
def test_the_stated_limits_are_refused(size, limit):
    with pytest.raises(ns.LimitError, match=f"past the limit of {limit}"):
        ns.fixed_points(holding(size))


@each_method
def test_a_long_search_reports_progress_and_stops_on_ctrl_c(method, monkeypatch, ctrl_c):
    reports = []

    def report(done):
        reports.append(done)
        if len(reports) == {"branch-and-bound": 2, "clingo": 2 * 70 + 2}[method]:  # clingo's come after the program's
            _thread.interrupt_main()

    @contextmanager
    def progress(description, total):
        yield report

    monkeypatch.setattr(import_module(f"neurosim.lab.fixed_points.{SEARCHES[method]}"), "progress", progress)
    with pytest.raises(KeyboardInterrupt):
        ns.fixed_points(recurrent(np.random.default_rng(0).integers(-50, 51, (70, 70))), method=method)
    assert method == "clingo" or 0 < reports[0] < reports[1] < 1


def test_only_large_sparse_networks_need_clingo(monkeypatch):
    monkeypatch.setitem(sys.modules, "clingo", None)
    monkeypatch.delitem(sys.modules, "neurosim.lab.fixed_points.answer_sets", raising=False)
    monkeypatch.delattr("neurosim.lab.fixed_points.answer_sets", raising=False)
    assert len(ns.fixed_points(recurrent(np.roll(np.eye(40), 1, axis=1)))) == 2
    winners = ns.fixed_points(recurrent(np.eye(100) - 1, levels=(0, 1), bias=0.5))
    assert np.array_equal(winners, np.eye(100)[::-1])
    with pytest.raises(ns.MissingToolError, match=r'pip install "\.\[clingo\]"'):
        ns.fixed_points(recurrent(np.roll(np.eye(41), 1, axis=1)))


def test_what_is_no_threshold_network_is_refused():
    net = ns.Network()
    net.population("coins", 2, ns.Stochastic())
    with pytest.raises(ns.InputError, match="'coins' is not made of threshold PEs"):
        ns.fixed_points(net)
    with pytest.raises(ns.InputError, match="learns"):
        ns.fixed_points(recurrent([[1]], rule=ns.Hebb(0.1)))
    with pytest.raises(ns.InputError, match="did you mean 'clingo'"):
        ns.fixed_points(holding(1), method="clingoo")
    with pytest.raises(ns.InputError):
        ns.fixed_points(np.eye(2))


def test_the_example_of_spurious_states(tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "spurious_states.py"))
    patterns = ns.random_patterns(5, 12, seed=1)
    stable = unchanged(next_states(hebbian(patterns), 0, (-1, 1), "hold"))
    stored = sum(state in [*patterns.tolist(), *(-patterns).tolist()] for state in stable)
    assert example["count_states"](patterns) == (stored, len(stable) - stored)
    spurious = example["main"](12, 2, tmp_path / "spurious.png")
    assert spurious[0].max() == 0 < spurious[-1].min()
    assert (tmp_path / "spurious.png").read_bytes().startswith(b"\x89PNG")
