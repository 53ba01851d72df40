"""Quantised networks as Brevitas and QKeras export them, each with what QONNX's specification says it computes."""

from decimal import Decimal

import numpy as np
from onnx import TensorProto, helper, numpy_helper

# By Python's own modes, one value at a time, so that nothing is shared with the importer's formulas.
ROUNDINGS = {
    "ROUND": "ROUND_HALF_EVEN",
    "HALF_UP": "ROUND_HALF_UP",
    "HALF_DOWN": "ROUND_HALF_DOWN",
    "FLOOR": "ROUND_FLOOR",
    "CEIL": "ROUND_CEILING",
    "DOWN": "ROUND_DOWN",
    "UP": "ROUND_UP",
}


class Builder:
    """Adds operators to a graph, and keeps in `values` what the graph so far makes of the samples."""

    def __init__(self, samples, domain="qonnx.custom_op.general", quant="Quant"):
        self.samples = np.float32(samples)
        self.values = self.samples.astype(float)
        self.integers = []  # of each layer's weights
        self._domain = domain
        self._quant = quant
        self._nodes = []
        self._constants = []
        self._last = "x"

    def model(self):
        inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", self.samples.shape[1]])]
        outputs = [helper.make_tensor_value_info(self._last, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self._nodes, "quantised", inputs, outputs, self._constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)

    def apply(self, operator, formula, *constants, **options):
        self._last = self._node(operator, self._last, *constants, **options)
        self.values = formula(self.values, *(np.float32(constant).astype(float) for constant in constants))
        return self

    def relu(self):
        return self.apply("Relu", lambda values: np.maximum(values, 0))

    def sign(self, scale=1):
        return self.apply("BipolarQuant", lambda x, scale: np.where(x < 0, -scale, scale), scale, domain=self._domain)

    def quant(self, scale, bits, **options):
        self._last, self.values = self._quantized(self._last, self.values, scale, bits, **options)
        return self

    def dense(self, weights, scale=None, bits=None, **options):
        """`weights` and `scale` have a row for each PE, as in PyTorch."""
        name = weights
        values = np.float32(weights).astype(float)
        if bits:
            name, values = self._quantized(weights, values, scale, bits, **options)
            self.integers.append(np.rint(values / scale).T)
        self._last = self._node("MatMul", self._last, self._node("Transpose", name, perm=[1, 0]))
        self.values = self.values @ values.T
        return self

    def bias(self, biases, scale=None, bits=None):
        if bits is None:
            return self.apply("Add", np.add, biases)
        name, values = self._quantized(biases, np.float32(biases).astype(float), scale, bits)
        self._last = self._node("Add", self._last, name)
        self.values = self.values + values
        return self

    def normalize(self, rng):
        """Batch normalisation by the samples' own statistics. Some gammas are negative, and one is zero."""
        size = self.values.shape[1]
        gamma = rng.uniform(0.5, 1.5, size) * rng.choice([-1, 1], size) * (np.arange(size) != 2)
        parameters = (gamma, rng.normal(0, 0.5, size), self.values.mean(axis=0), self.values.var(axis=0))

        def formula(values, gamma, beta, mean, variance):
            return (values - mean) / np.sqrt(variance + 2**-10) * gamma + beta

        return self.apply("BatchNormalization", formula, *parameters, epsilon=2**-10)

    def _quantized(self, name, values, scale, bits, zero=0, signed=True, narrow=False, mode="ROUND"):
        options = {"signed": int(signed), "narrow": int(narrow), "rounding_mode": mode}
        output = self._node(self._quant, name, scale, zero, bits, domain=self._domain, **options)
        scale = np.float32(scale).astype(float)
        scaled = values / scale + zero
        if signed and bits == 1:
            return output, (np.where(scaled < 0, -1, 1) - zero) * scale
        low = -(2 ** (bits - 1)) + narrow if signed else 0
        high = 2 ** (bits - 1) - 1 if signed else 2**bits - 1 - narrow
        rounded = np.vectorize(lambda value: float(Decimal(value).to_integral_value(ROUNDINGS[mode])))
        return output, (rounded(scaled.clip(low, high)) - zero) * scale

    def _node(self, operator, *inputs, **options):
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        output = f"t{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **options))
        return output

    def _constant(self, values):
        self._constants.append(numpy_helper.from_array(np.asarray(values, np.float32), f"c{len(self._constants)}"))
        return self._constants[-1].name
