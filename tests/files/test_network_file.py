import numpy as np
import pytest
from scipy import sparse

import neurosim as ns

NETWORK = """
version = 1

[inputs.x]
values = [[0, 1], [1, 1]]
hold = 10

[populations.o]
size = 3
neuron = { type = "threshold", theta = [0, 0, 1], levels = [0, 1], tie = "low" }
clock = { type = "periodic", period = [2, 3, 5], phase = 0 }
bias = 0
initial = [0, 1, 0]

[[connections]]
from = "x"
to = "o"
weights = [[1, 0, -1], [0.5, 1, 0]]
delay = 1
format = "s8/4"
rounding = "floor"
rule = { type = "hebb", rate = 0.1 }
"""
WEIGHTS = "[[1, 0, -1], [0.5, 1, 0]]"


def result(net):
    run = ns.simulate(net, 40)
    return run.events.to_numpy().tolist(), sparse.csr_array(run.weights[0]).toarray().tolist()


def loaded(folder, text, encoding="utf-8"):
    (folder / "net.toml").write_text(text, encoding=encoding)
    return ns.load(folder / "net.toml")


@pytest.fixture
def expected():
    net = ns.Network()
    x = net.input("x", [[0, 1], [1, 1]], hold=10)
    o = net.population("o", 3, ns.Threshold([0, 0, 1]), ns.Periodic([2, 3, 5]), initial=[0, 1, 0])
    net.connect(x, o, [[1, 0, -1], [0.5, 1, 0]], format=ns.Fixed("s8/4", "floor"), rule=ns.Hebb(0.1))
    return result(net)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_says_the_same_as_python(encoding, tmp_path, expected):
    assert result(loaded(tmp_path, "# réseau\n" + NETWORK.replace('"hebb"', '"Hebb"'), encoding)) == expected


@pytest.mark.parametrize("name", ["w.npy", "dense.npz", "sparse.npz", "w.csv", "named.txt"])
def test_an_array_may_be_a_file(name, tmp_path, expected):
    weights = np.array([[1, 0, -1], [0.5, 1, 0]])
    np.save(tmp_path / "w.npy", weights)
    np.savez(tmp_path / "dense.npz", weights)
    sparse.save_npz(tmp_path / "sparse.npz", sparse.csr_array((weights.ravel(), np.indices((2, 3)).reshape(2, -1))))
    (tmp_path / "w.csv").write_text("1;0;-1\r\n0,5;1;0\r\n")
    (tmp_path / "named.txt").write_text("from a b c\nleft 1 0 -1\nright .5 1 0\n")
    (tmp_path / "theta.txt").write_text("0\n0\n1\n")
    text = NETWORK.replace(WEIGHTS, f'"{name}"').replace("[0, 0, 1]", '"theta.txt"')
    assert result(loaded(tmp_path, text)) == expected


GRAPH = """
[populations.cells]
labels = '{labels}'
neuron = {{ type = "threshold", tie = "hold" }}
[[connections]]
from = "cells"
to = "cells"
edges = '{edges}'
"""


@pytest.mark.parametrize("header", ["", "Source,Target\n"])
def test_an_edge_list_of_words_keeps_its_first_edge(header, tmp_path):
    (tmp_path / "e.csv").write_text(f"{header}ash,elm\noak,fir\noak,fir\n")
    net = loaded(tmp_path, GRAPH.format(labels="e.csv", edges="e.csv"))
    assert net["cells"].labels == ("ash", "elm", "oak", "fir")
    assert dict(net.connections[0].weights.todok()) == {(0, 1): 1, (2, 3): 2}


@pytest.mark.parametrize("text", ["Target,Source\nelm,ash\n", "weight,to,from\n1,elm,ash\n"])
def test_a_header_says_which_way_the_edges_run(text, tmp_path):
    (tmp_path / "e.csv").write_text(text)
    net = loaded(tmp_path, GRAPH.format(labels="e.csv", edges="e.csv"))
    assert (net["cells"].labels, dict(net.connections[0].weights.todok())) == (("ash", "elm"), {(0, 1): 1})


def test_public_graphs(data, tmp_path):
    worm, yeast = data / "networks/herm_full_edgelist.csv", data / "networks/s_cerevisiae"
    weights = loaded(tmp_path, GRAPH.format(labels=worm, edges=worm)).connections[0].weights
    assert (weights.shape, weights.sum(), weights.nnz) == ((448, 448), 27019 + 12683, 7379 - 754)
    net = loaded(tmp_path, GRAPH.format(labels=f"{yeast}-nodes.txt", edges=f"{yeast}-edges.txt"))
    assert ns.landscape(net).basins.tolist() == [1764, 151, 109, 9, 7, 7, 1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("hold =", "hodl =", "input 'x': unknown key 'hodl'; did you mean 'hold'"),
        ("tie =", "ties =", "population 'o': threshold neuron: unknown key 'ties'"),
        ("delay = 1", "delays = 1", r"\[\[connections\]\] 1: unknown key 'delays'"),
        ("[inputs.x]", "[input.x]", "unknown key 'input'"),
        ("size = 3", "", "the key 'size' is missing"),
        ("version = 1", "version = 2", "reads version 1"),
        ("[[connections]]", "[connections]", "double brackets"),
        ("bias = 0", "bias = ", r"not valid TOML.*line 12"),
        ("bias = 0", "bias = nan", "bias is nan"),
        (WEIGHTS, '"absent.csv"', "weights: .*absent.csv: cannot be read"),
        ('format = "s8/4"', "", "rounding applies to a format"),
    ],
)
def test_faults_name_the_file_and_the_place(old, new, message, tmp_path):
    with pytest.raises(ns.InputError, match=f"net.toml: .*{message}"):
        loaded(tmp_path, NETWORK.replace(old, new))
