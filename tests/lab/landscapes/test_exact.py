import subprocess
import sys
from collections import Counter

import networkx as nx
import numpy as np
import pytest

import neurosim as ns
from benchmarks.landscape import couplings, numpy_basins, our_basins, scipy_basins
from tests.lab.small_networks import mirrored, next_states, recurrent
from tests.lab.tangles import Tangle


def by_walking(following):
    ends = Counter()
    for state in following:
        path = []
        while state not in path:
            path.append(state)
            state = following[state]
        ends[frozenset(path[path.index(state) :])] += 1
    return dict(ends)


def by_networkx(following):
    graph = nx.DiGraph()
    for state, target in following.items():
        graph.add_edges_from((state, (*state[:k], target[k], *state[k + 1 :])) for k in range(len(state)))
    closed = nx.attracting_components(graph)
    return {frozenset(states): len(nx.ancestors(graph, min(states))) + 1 for states in closed}


def listed(landscape):
    found = {frozenset(map(tuple, each.states.tolist())): each.basin for each in landscape}
    assert len(found) == len(landscape)
    assert list(found.values()) == sorted(found.values(), reverse=True)
    return found


@pytest.mark.parametrize("seed", range(54))
def test_random_networks_agree_with_brute_force(seed):
    rng, size = np.random.default_rng(seed), 1 + seed % 9
    weights = rng.integers(-3, 4, (size, size)) * (rng.random((size, size)) < rng.uniform(0.2, 1))
    neuron = {
        "theta": rng.integers(-1, 2, size),
        "levels": [(0, 1), (-1, 1), (-0.5, 2)][seed // 9 % 3],
        "tie": str(rng.choice(["low", "high", "hold"])),
    }
    net, following = recurrent(weights, **neuron), next_states(weights, **neuron)
    cycles = ns.landscape(net)
    assert listed(cycles) == by_walking(following)
    assert listed(ns.landscape(net, "asynchronous")) == by_networkx(following)
    for states in (each.states for each in cycles):
        assert [list(following[tuple(state)]) for state in states] == np.roll(states, -1, 0).tolist()


@pytest.mark.parametrize("seed", range(60))
def test_several_populations_with_inputs_biases_ties_and_odd_levels_agree_with_brute_force(seed):
    tangle = Tangle(seed, 1 + seed % 7, timed=False)
    following = tangle.following()
    assert listed(ns.landscape(tangle.net)) == by_walking(following)
    assert listed(ns.landscape(tangle.net, "asynchronous")) == by_networkx(following)


@pytest.mark.parametrize("tie", ["low", "high", "hold"])
@pytest.mark.parametrize("kind", ["even sums", "odd sums", "symmetric", "antisymmetric", "one bias", "real"])
def test_opposite_states_share_a_search_only_where_they_have_opposite_fates(kind, tie):
    rng, theta = np.random.default_rng(len(kind)), np.zeros(11)
    weights = {
        "even sums": rng.integers(-2, 3, (11, 11)),
        "symmetric": mirrored(rng, 11),
        "antisymmetric": mirrored(rng, 11, -1),
        "real": rng.normal(size=(11, 11)),
    }.get(kind, rng.choice([-3, -1, 1, 3], (11, 11)))
    theta[4] = kind == "one bias"
    following = next_states(weights, theta, (-1, 1), tie)
    assert listed(ns.landscape(recurrent(weights, tie=tie, theta=theta))) == by_walking(following)


@pytest.mark.parametrize("scale", [1, 2**45])
def test_larger_networks_agree_with_numpy_and_scipy_however_wide_the_weights(scale):
    for _, weights in couplings(17):
        assert our_basins(weights * scale, "synchronous") == numpy_basins(weights)
    for _, weights in couplings(13):
        assert our_basins(weights * scale, "asynchronous") == scipy_basins(weights)


def test_the_yeast_cell_cycle_has_its_published_basins_and_pathway():
    """Li, Long, Lu, Ouyang and Tang, PNAS 101:4781 (2004): the network of figure 1B, and tables 1 and 2."""
    activates_and_inhibits = {
        "Cln3": ("SBF MBF", "Cln3"),
        "SBF": ("Cln1,2", ""),
        "MBF": ("Clb5,6", ""),
        "Cln1,2": ("", "Sic1 Cdh1 Cln1,2"),
        "Sic1": ("", "Clb5,6 Clb1,2"),
        "Cdh1": ("", "Clb1,2"),
        "Clb5,6": ("Clb1,2 Mcm1", "Sic1 Cdh1"),
        "Clb1,2": ("Mcm1 Cdc20", "SBF MBF Sic1 Cdh1 Swi5"),
        "Mcm1": ("Clb1,2 Cdc20 Swi5", "Mcm1"),
        "Cdc20": ("Sic1 Cdh1 Swi5", "Clb5,6 Clb1,2 Cdc20"),
        "Swi5": ("Sic1", "Swi5"),
    }
    names, rows = list(activates_and_inhibits), activates_and_inhibits.values()
    weights = [np.isin(names, up.split()) * 1 - np.isin(names, down.split()) for up, down in rows]
    net = recurrent(weights, levels=(0, 1), tie="hold", initial=np.isin(names, ["Cln3", "Cdh1", "Sic1"]))
    landscape, run, g1 = ns.landscape(net), ns.simulate(net, until="settled"), np.isin(names, ["Cdh1", "Sic1"])
    assert landscape.basins.tolist() == [1764, 151, 109, 9, 7, 7, 1]
    assert landscape.fixed_points[0].tolist() == run.final["o"].tolist() == g1.tolist()
    assert run.settled_at == 12  # START is the first of 13 states


def test_the_yeast_basins_come_from_its_edge_list_too(data):
    lines = (data / "networks" / "s_cerevisiae-edges.txt").read_text(encoding="utf-8").splitlines()
    weights, _ = ns.from_edges((source, target, int(sign)) for source, target, sign in map(str.split, lines))
    assert ns.landscape(recurrent(weights, levels=(0, 1), tie="hold")).basins.tolist() == [1764, 151, 109, 9, 7, 7, 1]


@pytest.mark.parametrize("update", ["synchronous", "asynchronous"])
def test_nothing_caps_the_list(update):
    landscape = ns.landscape(recurrent(np.zeros((12, 12)), tie="hold"), update)
    assert len(np.unique(landscape.fixed_points, axis=0)) == len(landscape.table) == 4096
    assert "fixed points: 4,096" in repr(landscape)
    assert "4096 rows" in landscape._repr_html_()


def test_inputs_count_by_their_last_row_and_repeated_connections_add():
    net = ns.Network()
    net.population("a", 1, ns.Threshold(0.3))
    net.input("x", [[0, 0], [1, 0], [1, 1]])
    net.population("b", 1, ns.Threshold(1.5, levels=(-1, 1)))
    net.connect("x", "a", [[0.2], [0.2]], delay=9)
    net.connect("a", "b", [[1]])
    net.connect("a", "b", [[1]])
    net.connect("a", "b", [[-9]], port="teach")
    assert listed(ns.landscape(net)) == {frozenset({(1, 1)}): 4}


def test_the_default_update_follows_the_clocks():
    rivals = [[0, -1], [-1, 0]]
    assert ns.landscape(recurrent(rivals)).sizes.tolist() == [2, 1, 1]
    assert ns.landscape(recurrent(rivals, "random")).basins.tolist() == [3, 3]


@pytest.mark.parametrize(
    ("net", "message"),
    [
        (recurrent(ns.ring(29)), "limit of 28 PEs"),
        (recurrent(ns.ring(3), delay=2), "delays above 1"),
        (recurrent(ns.ring(3), rule=ns.Hebb(rate=0.5)), "'o->o' learns"),
        (recurrent(ns.ring(3), accumulator="s2/0"), "narrows its sums"),
    ],
)
def test_what_has_no_exact_landscape_is_pointed_to_sampling(net, message):
    with pytest.raises(ns.InputError, match=f"{message}.*sample_landscape"):
        ns.landscape(net)


@pytest.mark.full
def test_a_search_in_several_slices_agrees_with_numpy():
    for _, weights in couplings(24):
        assert our_basins(weights, "synchronous") == numpy_basins(weights)


@pytest.mark.full
@pytest.mark.parametrize("update", ["synchronous", "asynchronous"])
def test_24_pes_fit_in_a_gigabyte_even_if_every_state_is_an_attractor(update):
    script = f"""
import tracemalloc, neurosim as ns
net = ns.Network()
net.population("o", 24, ns.Threshold(tie="hold"))
tracemalloc.start()
landscape = ns.landscape(net, {update!r})
print(len(landscape), landscape[-1].basin, tracemalloc.get_traced_memory()[1])
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    count, basin, peak = map(int, printed.split())
    assert (count, basin) == (2**24, 1)
    assert peak < 8e8  # which leaves room for the interpreter and Numba
