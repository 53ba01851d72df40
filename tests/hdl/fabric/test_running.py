"""A fabric behind its simulated UART: running alone, counting, and loading other weights, biases and seeds."""

import json
import shutil

import numpy as np
import pytest
from scipy import sparse

import neurosim as ns
from neurosim_hdl.script import BenchStep
from tests.hdl.checking import check, responses
from tests.hdl.fabric.fabric_networks import design_of

TABLE = [[0, 1], [1, 1], [1, 0]]
RING = np.roll(np.eye(3), 1, axis=1)


def network(weights=((1, -0.25, 0.5), (0.5, 1, 0)), ring=-RING, bias=0.25, table=TABLE, delay=2, tau=2, format="s8/4"):
    net = ns.Network()
    x = net.input("x", table, hold=4)
    cells = net.population("cells", 3, ns.IntegrateAndFire(tau, theta=0.5, state_format="s8/4"), bias=bias)
    net.connect(x, cells, weights, format=format)
    net.connect(cells, cells, sparse.csr_array(ring), delay=delay, format="s4/2")
    return net


def assert_is_at(result, net, ticks, since=0, seed=0, name="cells"):
    trace = ns.simulate(net, ticks, seed, engine="simpy").trace(name)
    assert result.tick == ticks
    assert result.outputs[name].tolist() == trace[ticks].tolist()
    assert result.counts[name].tolist() == (trace[since + 1 :] == 1).sum(axis=0).tolist()
    assert result.counts[name].any()


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return ns.export(network(), tmp_path_factory.mktemp("running"), counts=True, ticks=4)


@pytest.fixture(scope="module")
def board(bundle):
    with ns.connect(bundle, "simulator") as connection:
        yield connection


def test_a_run_follows_the_tables_and_goes_on_from_the_last(board):
    assert_is_at(board.run(6, restart=True), network(), 6)
    assert_is_at(board.run(7), network(), 13, since=6)
    board.recall(TABLE)
    assert_is_at(board.run(5), network(), 5)


def test_steady_inputs_need_one_request_for_many_ticks(board, monkeypatch):
    sent = []
    ask = board.ask
    monkeypatch.setattr(board, "ask", lambda requests: sent.append(len(requests["restart"])) or ask(requests))
    assert_is_at(board.run(60, {"x": [1, 0]}, restart=True), network(table=[[1, 0]]), 60)
    assert sent == [1]


def test_other_weights_and_biases_load_with_no_rebuild(board):
    other = network([[0, 2, 1], [1.5, -1, 0.25]], 0.5 * RING.T, bias=[0, 0.5, -0.125], table=[[1, 0], [0, 0], [1, 1]])
    board.run(3)
    board.load(other)
    assert_is_at(board.run(12), other, 12)
    board.load()
    assert_is_at(board.run(12), network(), 12)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (network(tau=4), "population 'cells': its neuron"),
        (network(format="s6/4"), "connection 'x->cells': its format"),
        (network(bias=1 / 64), "biases in steps of 1/16, and these are finer"),
        (network(bias=100), r"population 'cells': .*biases.* the core takes"),
        (network(delay=1), "connection 'cells->cells': the core takes delays of 2 to 2"),
        (network(ring=[[1, 1, 1], [0, 0, 0], [0, 0, 0]]), "fill 5 words, and the core has 3"),
        (network(table=[[0, 2]]), "input 'x'"),
        (ns.Hopfield().fit([[1, 0]]), "differs from this core"),
        (ns.ART1().fit([[1, 0]]), "give a network"),
    ],
)
def test_what_does_not_fit_the_circuit_is_refused_and_nothing_changes(board, other, message):
    with pytest.raises(ns.InputError, match=message):
        board.load(other)
    assert_is_at(board.run(4, restart=True), network(), 4)


@pytest.mark.parametrize(
    ("arguments", "message"), [((0,), "ticks is 0"), ((1, {"y": 1}), "unknown input 'y'"), ((1, {"x": 3}), "input 'x'")]
)
def test_a_bad_run_is_refused(board, arguments, message):
    with pytest.raises(ns.InputError, match=message):
        board.run(*arguments)


def test_thresholds_load_in_the_circuits_own_units(tmp_path):
    def gates(weights, theta):
        net = ns.Network()
        x = net.input("x", [[0, 0], [0, 1], [1, 0], [1, 1]])
        net.connect(x, net.population("o", 2, ns.Threshold(theta)), weights)
        return net

    other = gates([[1, 1], [1, 1]], [0.9, 1.1])  # OR and AND, whose sums are whole numbers
    design = design_of(gates([[0.25, -2], [1.5, 1.75]], 0), ticks=4)
    loaded = design.reloaded(design_of(other, ticks=4))
    steps = [BenchStep.load(loaded.load_words()), *loaded.script()[:4]]
    assert responses(design, check(design, tmp_path, steps))["g1_o"].tolist() == [[0, 0], [1, 0], [1, 0], [1, 1]]


@pytest.mark.full
def test_another_seed_loads(tmp_path):
    net = ns.Network()
    net.population("s", 4, ns.Stochastic(resolution=2))
    with ns.connect(ns.export(net, tmp_path, counts=True, ticks=2), "simulator") as board:
        board.load(seed=5)
        assert_is_at(board.run(20), net, 20, seed=5, name="s")


def test_only_a_network_runs(tmp_path):
    bundle = ns.export(ns.Hopfield().fit([[1, 0]]), tmp_path)
    with ns.connect(bundle, "simulator") as board, pytest.raises(ns.InputError, match="only a network's core runs"):
        board.run(3)


def test_a_bundle_of_the_old_fabric_opens_and_says_to_export_again(bundle, tmp_path):
    manifest = json.loads((bundle.folder / "bundle.json").read_text())
    manifest["options"] = {"form": "fabric", "seed": 0, "ticks": 4}
    old = shutil.copytree(bundle, tmp_path / "old")
    (old / "bundle.json").write_text(json.dumps(manifest))
    assert type(bundle).open(old).model.size == 5
    for use in (ns.verify, lambda folder: ns.connect(folder, "simulator")):
        with pytest.raises(ns.InputError, match="has been replaced; export again"):
            use(old)


@pytest.mark.parametrize(
    "where", [{}, *(pytest.param(way, marks=pytest.mark.full) for way in ({"netlist": True}, {"port": "simulator"}))]
)
def test_single_port_rams_are_blank_until_the_host_fills_them(where, tmp_path):
    net = network()
    net.population("curve", 1, ns.McCullochPitts("tanh", format="s6/5", argument_format="s4/2"), bias=0.5)
    bundle = ns.export(net, tmp_path, sprams=4, ticks=4)
    for memory in ("c0_x_cells_weights", "g2_curve_table"):
        assert f"{memory}[0] =" not in bundle.verilog[0].read_text()
    assert ns.verify(bundle, **where)


@pytest.mark.parametrize("netlist", [False, pytest.param(True, marks=pytest.mark.full)])
def test_rows_of_several_words_are_found_through_single_port_rams(netlist, tmp_path):
    net = ns.Network()
    net.input("x", np.ones((1, 4)))
    net.population("o", 4, ns.Threshold())
    net.connect("x", "o", sparse.csr_array(np.tri(4) / 8), format="s4/3")
    design = ns.export(net, tmp_path, form="fabric", sprams=4, ticks=2).design
    assert {"c0_x_o_starts", "c0_x_o_ends"} <= {store.name for store in design.stores if store.in_spram}
    assert ns.verify(tmp_path, netlist=netlist)
