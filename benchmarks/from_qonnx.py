"""Imported quantised networks beside QONNX's executor. Both take 10,000 samples as one batch.

`python -m benchmarks.from_qonnx NETWORK.onnx...` times those files, such as TFC_1W1A.onnx of QONNX's model zoo. Without
any, it times a binary network of the same shape, with random weights.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import neurosim as ns
from benchmarks.balanced import PEERS, ROOT
from benchmarks.harness import Row, fastest, show
from neurosim.files.from_onnx import read_graph

SAMPLES = 10_000
TARGET = 2  # for binary networks
SIZES = (784, 64, 64, 64, 10)


def binary_network() -> onnx.ModelProto:
    """Signs of the inputs and of the weights, with batch normalisation after each layer but the last."""
    rng = np.random.default_rng(0)
    nodes = []
    constants = []

    def add(operator: str, *inputs: str | np.ndarray | float) -> str:
        names = []
        for given in inputs:
            if not isinstance(given, str):
                constants.append(numpy_helper.from_array(np.asarray(given, np.float32), f"c{len(constants)}"))
            names.append(given if isinstance(given, str) else constants[-1].name)
        domain = "qonnx.custom_op.general" if operator == "BipolarQuant" else ""
        nodes.append(helper.make_node(operator, names, [f"t{len(nodes)}"], domain=domain))
        return nodes[-1].output[0]

    tensor = add("Sub", "x", 0.5)
    for inputs, size in pairwise(SIZES):
        weights = add("BipolarQuant", rng.normal(size=(inputs, size)), 1)
        tensor = add("MatMul", add("BipolarQuant", tensor, 1), weights)
        if size != SIZES[-1]:
            tensor = add("BatchNormalization", tensor, *rng.normal(size=(3, size)), np.full(size, inputs))
    features = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, SIZES[0]])
    scores = helper.make_tensor_value_info(tensor, TensorProto.FLOAT, [1, SIZES[-1]])
    graph = helper.make_graph(nodes, "binary", [features], [scores], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


def compare(network: Path) -> Row:
    X = np.random.default_rng(0).random((SAMPLES, read_graph(network).features), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "X.npy"), X)
        command = [str(PEERS), "-m", "benchmarks.peers.on_qonnx", str(network.resolve()), folder]
        printed = subprocess.check_output(command, cwd=ROOT, text=True)
        scores = np.load(Path(folder, "outputs.npy"))
    theirs = json.loads(printed.splitlines()[-1])["seconds"]
    importing, model = fastest(lambda: ns.from_onnx(network, X[:200], task="classification"))
    ours, classes = fastest(lambda: model.predict(X))
    is_binary = all(layer.bipolar for layer in model.chain_.layers)
    same = np.mean(scores[np.arange(SAMPLES), classes] == scores.max(axis=1))
    quality = f"{same:.2%} of the classes are the same, ties aside; the import takes {importing:.2g} s"
    return Row(
        f"{network.stem}, {SAMPLES:,} samples", "QONNX", theirs, ours, TARGET if is_binary else None, "s", quality
    )


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        network = Path(folder, "binary.onnx")
        onnx.save(binary_network(), network)
        yield compare(network)


if __name__ == "__main__":
    show(map(compare, map(Path, sys.argv[1:])) if sys.argv[1:] else measure())
