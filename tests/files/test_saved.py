import errno
import json
import os
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest

import neurosim as ns
from neurosim.engines.recorder import Events
from tests.engines.random_networks import Maker, build


@pytest.mark.parametrize("seed", range(12))
def test_networks_and_runs_come_back_whole_and_save_to_the_same_bytes(seed, tmp_path):
    network = build(Maker(seed).network())
    learning = [connection.name for connection in network.connections if connection.rule]
    run = ns.simulate(network, 30, seed, record=[*network.groups, *learning])
    for name, thing in ("network", network), ("run", run):
        ns.save(thing, tmp_path / name)
        ns.save(ns.load(tmp_path / name), tmp_path / "again")
        assert (tmp_path / "again").read_bytes() == (tmp_path / name).read_bytes()
    assert ns.simulate(ns.load(tmp_path / "network"), 30, seed).after.recurs(run.after, run.plan)
    loaded = ns.load(tmp_path / "run")
    assert loaded.summary() == run.summary()
    for name in *network.groups, *learning:
        np.testing.assert_array_equal(loaded.trace(name), run.trace(name))


def test_a_file_that_was_packed_again_opens_and_one_changed_bit_is_noticed(tmp_path):
    net, weights = ns.Network(), np.arange(9.0).reshape(3, 3)
    net.connect(net.population("o", 3), "o", weights)
    ns.save(net, path := tmp_path / "net")
    with ZipFile(path) as archive, ZipFile(tmp_path / "packed", "w", ZIP_DEFLATED) as packed:
        for name in archive.namelist():
            packed.writestr(name, archive.read(name))
    np.testing.assert_array_equal(ns.load(tmp_path / "packed").connections[0].weights, weights)
    path.write_bytes(path.read_bytes().replace(np.float64(4).tobytes(), np.float64(6).tobytes()))
    with pytest.raises(ns.InputError, match="Bad CRC"):
        ns.load(path)


@pytest.mark.parametrize("pes", [[0], [[0], [0]], [0.0, 0.0], [0, 1]])
def test_events_that_do_not_fit_are_refused(pes, tmp_path):
    (net := ns.Network()).population("o", 1)
    run = ns.simulate(net, 3)
    vars(run)["raw_events"] = Events(np.array([1, 2]), np.array(pes), np.array([1, 0]))
    ns.save(run, tmp_path / "run")
    with pytest.raises(ns.InputError, match=r"damaged.*event"):
        ns.load(tmp_path / "run")


def test_a_python_function_must_become_a_table_first(tmp_path):
    def network(activation):
        net = ns.Network()
        net.population("o", 1, ns.McCullochPitts(activation), bias=1)
        return net

    with pytest.raises(ns.InputError, match=r"ns\.Table\.of"):
        ns.save(network(np.sin), tmp_path / "net")
    ns.save(network(ns.Table.of(np.sin, "s4/2", "s8/6")), tmp_path / "net")
    assert ns.simulate(ns.load(tmp_path / "net"), 1).final["o"] == round(np.sin(1) * 64) / 64


def write(path, content, version=1, array=None):
    with ZipFile(path, "w") as archive:
        archive.writestr("neurosim.json", json.dumps({"version": version, "kind": "model", "content": content}))
        with archive.open("0.npy", "w") as member:
            np.save(member, array, allow_pickle=True)


@pytest.mark.parametrize(
    "content",
    [
        {"array": 0},
        {"object": ["save", {"thing": 1, "path": "written"}, {}]},
        {"object": ["Simulator", {}, {}]},
        {"object": ["Hopfield", {}, {"fit": 1}]},
        {"object": ["os.getcwd", {}, {}]},
    ],
)
def test_loading_builds_only_our_own_data(content, tmp_path):
    write(tmp_path / "file", content, array=np.array([{"pickled": 1}]))
    with pytest.raises(ns.InputError, match="not a file that neurosim saved"):
        ns.load(tmp_path / "file")


@pytest.mark.parametrize("claimed", [2, 4, 2**31, 2**50])
def test_an_array_must_have_the_size_that_its_header_claims(claimed, tmp_path):
    with ZipFile(tmp_path / "file", "w") as archive:
        archive.writestr("neurosim.json", json.dumps({"version": 1, "kind": "model", "content": {"array": 0}}))
        with archive.open("0.npy", "w") as member:
            np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (claimed,)})
            member.write(np.zeros(3).tobytes())
    with pytest.raises(ns.InputError, match="damaged"):
        ns.load(tmp_path / "file")


def test_a_pipe_or_a_folder_is_never_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to(tmp_path / "pipe")
    for path in tmp_path / "pipe", tmp_path / "link", tmp_path:
        with pytest.raises(ns.InputError, match="give the name of a plain file"):
            ns.save(ns.Network(), path)
    assert (tmp_path / "pipe").is_fifo()


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    write(tmp_path / "file", None, version=2)
    with pytest.raises(ns.InputError, match=r"version 2.*upgrade"):
        ns.load(tmp_path / "file")


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))])
def test_an_interrupted_write_or_a_full_disk_leaves_the_old_file_whole(fault, tmp_path, monkeypatch):
    def fail(*arguments, **options):
        raise fault

    (path := tmp_path / "net").write_text("old")
    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises((KeyboardInterrupt, ns.InputError)):
        ns.save(build(Maker(0).network()), path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("net", "old")]


@pytest.mark.parametrize(
    "array",
    [np.arange(6 * 10**5).reshape(3, -1).T, np.eye(4)[::2, 1:], np.array(2.5), np.zeros((0, 3)), np.array(["a", "层"])],
)
def test_an_array_is_stored_as_numpy_stores_it(array, tmp_path):
    (model := ns.Hopfield()).kept_ = array
    ns.save(model, tmp_path / "saved")
    np.save(tmp_path / "plain.npy", array)
    assert ZipFile(tmp_path / "saved").read("0.npy") == (tmp_path / "plain.npy").read_bytes()
