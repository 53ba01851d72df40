"""Whatever is done to a file, reading it gives a result or one clear line."""

import random
import warnings
from contextlib import contextmanager

import numpy as np
import onnx
import pandas as pd
import pytest
from PIL import Image

import neurosim as ns
from neurosim.files.network_file import network_from
from neurosim.lab.sweeps.study import read_study
from tests.engines.random_networks import Maker, build
from tests.files.onnx_graphs import graph
from tests.files.test_network_file import GRAPH, NETWORK
from tests.files.test_tables import SAVED

SCRAPS = [b"", b"\n", b",", b";", b'"', b" ", b"\0", b"\xff", b"-", b"1e999", b"9" * 25, b"[", b"=", b"x", b"\t", b"."]
STRAYS = [
    True,
    -1,
    0,
    1.5,
    1e300,
    2**63 - 1,
    10**30,
    10**400,
    "",
    "s8/4",
    [],
    [[]],
    [1, "a"],
    [[1], [1, 2]],
    [0.5],
    {},
    {"type": 1},
    {"sweeps": 1e-9},
]


@contextmanager
def result_or_one_line():
    with warnings.catch_warnings(action="ignore"):
        try:
            yield
        except ns.InputError as error:
            assert "\n" not in str(error)


def mangled(original, seed):
    rng, data = random.Random(seed), bytearray(original)
    for _ in range(rng.randint(1, 3)):
        place = rng.randrange(len(data) + 1)
        data[place : place + rng.choice([0, 1, 1, 3, 20, len(data)])] = rng.choice(SCRAPS)
    return bytes(data)


def check(path, read, tries):
    original = path.read_bytes()
    read(path)
    for seed in range(tries):
        path.write_bytes(mangled(original, seed))
        with result_or_one_line():
            read(path)


@pytest.mark.parametrize("way", ["clean", "decimal commas", "aligned", "titles", "margins", "quoted", "no header"])
def test_tables(way, tmp_path):
    (tmp_path / "t.csv").write_bytes(SAVED[way])
    check(tmp_path / "t.csv", lambda path: ns.read_dataset(path, supervised=True), 120)


@pytest.mark.parametrize("name", ["a.png", "a.pgm", "a.npy", "a.npz", "a.xlsx", "a-idx3-ubyte"])
def test_binary_data(name, tmp_path):
    levels = np.arange(40, 52, dtype=np.uint8).reshape(3, 4)
    for suffix in "png", "pgm":
        Image.fromarray(levels).save(tmp_path / f"a.{suffix}")
    np.save(tmp_path / "a.npy", levels)
    np.savez(tmp_path / "a.npz", X=levels, y=levels[:, 0])
    pd.DataFrame(levels, columns=list("abcd")).to_excel(tmp_path / "a.xlsx", index=False)
    (tmp_path / "a-idx3-ubyte").write_bytes(np.array([0x803, 1, 3, 4], ">u4").tobytes() + levels.tobytes())
    check(tmp_path / name, ns.read_dataset, 60)


def test_network_files_and_edge_lists(tmp_path):
    (tmp_path / "net.toml").write_text(NETWORK)
    check(tmp_path / "net.toml", lambda path: ns.simulate(ns.load(path), 5, engine="simpy"), 300)
    (tmp_path / "net.toml").write_text(GRAPH.format(labels="e.csv", edges="e.csv"))
    (tmp_path / "e.csv").write_text("from,to,weight\nash,elm,1\noak,fir,-2\nelm,oak,0.5\n")
    check(tmp_path / "e.csv", lambda _: ns.load(tmp_path / "net.toml"), 100)


PROBLEMS = {
    "map.tsp": "TYPE: TSP\nDIMENSION: 3\nEDGE_WEIGHT_TYPE: GEO\nNODE_COORD_SECTION\n1 0 0\n2 3.5 0\n3 3 4\nEOF\n",
    "table.tsp": (
        "TYPE: TSP\nDIMENSION: 3\nEDGE_WEIGHT_TYPE: EXPLICIT\n"
        "EDGE_WEIGHT_FORMAT: UPPER_ROW\nEDGE_WEIGHT_SECTION\n3 4 5\n"
    ),
    "cities.csv": "city,x,y\nA,0,0\nB,3,0\nC,3,4\nD,0,4\n",
    "gset.txt": "4 3\n1 2 1\n2 3 -1\n3 4 1\n",
    "small.qubo": "c a comment\np qubo 0 3 2 1\n0 0 -1.5\n2 2 1\n0 2 2\n",
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_problems(name, tmp_path):
    (tmp_path / name).write_text(PROBLEMS[name])
    check(tmp_path / name, ns.read_problem, 200)


def test_onnx_files(tmp_path):
    rng = np.random.default_rng(0)
    body = "h = Gemm<transB = 1>(x, w, b)  r = Relu(h)  y = MatMul(r, v)"
    constants = {"w": rng.normal(size=(2, 6)), "b": [0.5, 1], "v": rng.normal(size=(2, 3))}
    onnx.save(graph(body, **constants), tmp_path / "net.onnx")
    samples = rng.normal(size=(20, 6))
    check(tmp_path / "net.onnx", lambda path: ns.from_onnx(path, calibrate=samples, task="classification"), 300)


def test_study_files(tmp_path):
    (tmp_path / "net.toml").write_text(NETWORK)
    study = 'network = "net.toml"\nseeds = 2\n[run]\nticks = 5\n[vary]\nconnections.1.delay = [1, 4]\n'
    (tmp_path / "study.toml").write_text(study)
    check(tmp_path / "study.toml", read_study, 200)


def test_a_damaged_snapshot_is_refused_or_unharmed(tmp_path):
    simulator = ns.Simulator(build(Maker(5).network()))
    simulator.run(10)
    ns.save(simulator, tmp_path / "snapshot")

    def read(path):
        assert ns.load(path).state.recurs(simulator.state, simulator.plan)

    check(tmp_path / "snapshot", read, 200)


def tables_in(data):
    children = data.values() if isinstance(data, dict) else data if isinstance(data, list) else []
    return [data] * isinstance(data, dict) + [table for child in children for table in tables_in(child)]


@pytest.mark.parametrize("batch", [0, 1, *(pytest.param(batch, marks=pytest.mark.full) for batch in range(2, 12))])
def test_any_value_at_any_key_of_a_network(batch, tmp_path):
    for seed in range(400 * batch, 400 * batch + 400):
        rng, data = random.Random(seed), Maker(seed).network()
        table = rng.choice([table for table in tables_in(data) if table])
        table[rng.choice(list(table))] = rng.choice(STRAYS)
        with result_or_one_line():
            ns.simulate(network_from(data, tmp_path), 3, engine="simpy")
