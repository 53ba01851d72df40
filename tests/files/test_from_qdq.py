"""Networks that ONNX Runtime has quantised, against what ONNX Runtime makes of them."""

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from onnx import numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_dynamic, quantize_static

import neurosim as ns
from neurosim.errors import InputError
from tests.files.onnx_graphs import graph

RNG = np.random.default_rng(0)
SAMPLES = RNG.normal(size=(2000, 6)).astype(np.float32)
CONSTANTS = {
    "W": RNG.normal(size=(6, 12)) * RNG.uniform(0.2, 1, 12),
    "b": RNG.normal(size=12),
    "V": RNG.normal(size=(12, 4)) / 3,
    "c": RNG.normal(size=4),
    "mean": RNG.normal(size=6),
}
GEMM = "s = Gemm(x, W, b) h = Relu(s) y = Gemm(h, V, c)"
BODIES = {
    "Gemm": GEMM,
    "MatMul and Add": "p = MatMul(x, W) s = Add(p, b) h = Relu(s) q = MatMul(h, V) y = Add(q, c)",
    "softmax": "s = Gemm(x, W, b) h = Relu(s) z = Gemm(h, V, c) y = Softmax(z)",
    "sigmoid": "f = Flatten(x) s = Gemm(f, W, b) h = Sigmoid(s) y = Gemm(h, V, c)",
    "scaled inputs": "f = Add(x, mean) s = Gemm(f, W, b) h = Tanh(s) y = Gemm(h, V, c)",
}
SETTINGS = {
    "int8": {},
    "uint8": {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8},
    "per channel": {"activation_type": QuantType.QUInt8, "per_channel": True},
    "symmetric": {"extra_options": {"ActivationSymmetric": True, "AddQDQPairToWeight": True}},
}


class Batches(CalibrationDataReader):
    def __init__(self):
        self.left = [{"x": SAMPLES[:200]}]

    def get_next(self):
        return self.left.pop() if self.left else None


def float_file(folder, body, opset=17):
    model = graph(body, opset=opset, **{name: value for name, value in CONSTANTS.items() if f" {name}" in body})
    model.graph.output[0].type.tensor_type.shape.dim.add(dim_param="N")
    model.graph.output[0].type.tensor_type.shape.dim.add(dim_value=4)
    onnx.save(model, folder / "float.onnx")
    return folder / "float.onnx"


def quantized(folder, body, opset=17, **settings):
    quantize_static(float_file(folder, body, opset), folder / "qdq.onnx", Batches(), **settings)
    return folder / "qdq.onnx"


def outputs_of(path):
    """As the file is written: the optimiser's integer kernels round in their own ways on each processor."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options).run(None, {"x": SAMPLES})[0]


def share_within(ours, theirs, tolerance):
    return np.mean(np.abs(ours - theirs).max(axis=1) <= tolerance)


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("body", BODIES)
def test_the_classes_and_scores_are_the_runtimes(body, setting, tmp_path):
    path = quantized(tmp_path, BODIES[body], **SETTINGS[setting])
    model = ns.from_onnx(path, task="classification")
    theirs = outputs_of(path)
    chosen = theirs[np.arange(len(theirs)), model.predict(SAMPLES)]
    assert np.mean(chosen == theirs.max(axis=1)) >= 0.999
    if body == "softmax":  # the file rounds its probabilities to 8 bits
        assert share_within(model.predict_proba(SAMPLES), theirs, 1 / 250) >= 0.999
    else:
        assert share_within(model.decision_function(SAMPLES), theirs, 1e-5) >= 0.999


def test_the_stored_weights_are_the_files_own(tmp_path):
    path = quantized(tmp_path, GEMM, per_channel=True)
    model = ns.from_onnx(path, task="regression")
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer}
    for layer, name in zip(model.chain_.layers, "WV", strict=True):
        assert_array_equal(layer.weights, stored[f"{name}_quantized"])
        assert (layer.input_format.bits, layer.weight_bits, layer.output_format.bits) == (8, 8, 8)
        assert layer.gain_format.bits <= 24
    assert share_within(model.predict(SAMPLES), outputs_of(path), 1e-5) >= 0.999


@pytest.mark.parametrize(
    ("settings", "signal", "bits"),
    [({"weight_type": QuantType.QInt4}, "weights1", 4), ({"activation_type": QuantType.QInt16}, "activations1", 16)],
)
def test_other_widths_are_kept(settings, signal, bits, tmp_path):
    path = quantized(tmp_path, GEMM, opset=21, **settings)
    model = ns.from_onnx(path, task="regression")
    assert model.formats_[signal].bits == bits
    assert share_within(model.predict(SAMPLES), outputs_of(path), 1e-3) >= 0.999


def test_a_clip_of_the_integers_gives_them_fewer_bits():
    """This is how Brevitas writes narrow words in standard ONNX."""

    def clipped(name):
        return f"""{name}q = QuantizeLinear({name}, scale, zero) {name}c = Clip({name}q, low, high)
            {name}d = DequantizeLinear({name}c, scale, zero)"""

    body = f"{clipped('x')} {clipped('W')} s = Gemm(xd, Wd, b) {clipped('s')} {clipped('V')} y = MatMul(sd, Vd)"
    ends = {"zero": np.int8(0), "low": np.int8(-3), "high": np.int8(3)}
    network = graph(body, scale=0.3, **ends, **{name: CONSTANTS[name] for name in "WbV"})
    model = ns.from_onnx(network, task="regression")
    assert {model.formats_[name].bits for name in ("inputs", "weights1", "activations1", "weights2")} == {3}
    assert share_within(model.predict(SAMPLES), outputs_of(network.SerializeToString()), 1e-5) >= 0.999


def test_other_ways_to_quantise_are_refused_by_name(tmp_path):
    with pytest.raises(InputError, match="operator QLinearMatMul"):
        ns.from_onnx(quantized(tmp_path, BODIES["MatMul and Add"], quant_format=QuantFormat.QOperator))
    quantize_dynamic(float_file(tmp_path, GEMM), tmp_path / "dynamic.onnx")
    with pytest.raises(InputError, match="operator DynamicQuantizeLinear"):
        ns.from_onnx(tmp_path / "dynamic.onnx")
