"""QONNX's executor on one batch: `python -m benchmarks.peers.on_qonnx NETWORK.onnx FOLDER`.

It reads `X.npy` in the folder, writes `outputs.npy` there, and prints the CPU time.
"""

import json
import sys
from pathlib import Path

import numpy as np
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.transformation.change_batchsize import ChangeBatchSize
from qonnx.transformation.infer_shapes import InferShapes
from qonnx.util.cleanup import cleanup_model

from benchmarks.harness import fastest

if __name__ == "__main__":
    network, folder = sys.argv[1:]
    samples = np.load(Path(folder, "X.npy"))
    model = cleanup_model(ModelWrapper(network))
    model = model.transform(ChangeBatchSize(len(samples))).transform(InferShapes())
    name = model.graph.input[0].name
    feed = {name: samples.reshape(model.get_tensor_shape(name))}
    seconds, outputs = fastest(lambda: execute_onnx(model, feed))
    np.save(Path(folder, "outputs.npy"), outputs[model.graph.output[0].name])
    print(json.dumps({"seconds": seconds}))
