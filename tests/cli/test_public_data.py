"""Every public file works through the command line as it is. The figures are published with the files."""

import json
import re

import numpy as np
import pytest

import neurosim as ns
from neurosim.cli.app import main

TOURS = {"att48": 10628, "bays29": 2020, "berlin52": 7542, "ulysses16": 6859}
SAMPLES = {"zoo.data": 101, "iris.data": 150, "optdigits.tes": 1797, "optdigits.tra": 3823}


@pytest.fixture
def neurosim(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        assert main([*map(str, arguments), "--json"]) == status
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out)

    return run


def check_problem(neurosim, file):
    name = file.name.partition(".")[0]
    given = [file.with_name(f"{name}.tsp"), "--tour", file] if file.suffix == ".tour" else [file]
    found = neurosim("solve", *given, "--sweeps", 20)
    if file.suffix == ".tour":
        assert found["length"] >= found["given_length"] == TOURS[name]
    elif "tour" in found:
        assert sorted(found["tour"]) == list(range(1, int(re.search(r"\d+", file.name)[0]) + 1))
    else:
        assert len(found["sides"]) == int(file.read_text().split()[0])


def check_table(neurosim, file):
    assert neurosim("train", "perceptron", file, "-o", "m")["score"] > 0.6
    assert len(neurosim("recall", "m", file)["outputs"]) == SAMPLES[file.name]


def check_digits(neurosim, file):
    images, labels = sorted(file.parent.iterdir())
    assert neurosim("train", "perceptron", images, "--target", labels, "-o", "m")["score"] > 0.9
    assert neurosim("recall", "m", images)["outputs"][:5] == [7, 2, 1, 0, 4]


def check_image(neurosim, file):
    train = ["train", "hopfield", file, "-o", "m", *(["--set", "binarize=127"] if file.suffix == ".pgm" else [])]
    if "hopper" in file.name:  # too many synapses, so do as the message says
        train += neurosim(*train, status=2).split()[-2:]
    assert neurosim(*train)["score"] == 1
    assert len(neurosim("recall", "m", file, "-o", "recalled.pbm")["outputs"]) == 1


def check_graph(neurosim, file):
    if file.suffix == ".csv":
        assert len(neurosim("run", file)["final"]["nodes"]) == 448
        assert neurosim("attractors", file, "--samples", 5)["attractors"]
    else:
        nodes = ["--nodes", file] if "nodes" in file.name else []
        found = neurosim("attractors", file.with_name(file.name.replace("nodes", "edges")), *nodes)
        assert [attractor["basin"] for attractor in found["attractors"]] == [1764, 151, 109, 9, 7, 7, 1]


def check_spiking_network(neurosim, file):
    if file.suffix != ".nir":  # licences, samples and published answers
        return
    command = ["import", file, "--dt", 1 if "sinabs" in file.name else 1e-4, "-o", "m"]
    if "subgraph" in file.name:
        assert "edge" in neurosim(*command, status=2)
        return
    neurosim(*command)
    assert ns.load("m").nodes_


def check_onnx_network(neurosim, file):
    if file.suffix != ".onnx":  # licences and published answers
        return
    if "three_layer" not in file.name and "jettagging" not in file.name:  # these two take floats
        formats = neurosim("import", file, "-o", "m", "--task", "classification")["formats"]
        assert formats["weights1"] == ("s3/0" if "w3a3" in file.name else "s2/0")
        return
    assert "DATA" in neurosim("import", file, "-o", "m", status=2)
    np.save("samples.npy", np.random.default_rng(0).normal(size=(200, 16)))
    neurosim("import", file, "samples.npy", "-o", "m")
    assert len(neurosim("recall", "m", "samples.npy")["outputs"]) == 200


CHECKS = {
    "gset": check_problem,
    "mnist": check_digits,
    "networks": check_graph,
    "nir": check_spiking_network,
    "pnm": check_image,
    "qonnx": check_onnx_network,
    "tsplib": check_problem,
    "uci": check_table,
}


def test_no_folder_is_left_out(data):
    assert {folder.name for folder in data.iterdir() if folder.is_dir()} == CHECKS.keys()


@pytest.mark.parametrize("folder", CHECKS)
def test_every_file_works_as_it_is(folder, data, neurosim):
    files = sorted((data / folder).iterdir())
    assert files
    for file in files:
        CHECKS[folder](neurosim, file)
