"""Rewriting an ONNX model into a form that ONNX's reference implementation runs rightly."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper
from onnx.inliner import inline_local_functions
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from neurosim.arrays import Array
from neurosim.errors import at
from neurosim.files.onnx_flow import ELEMENTWISE
from neurosim.files.onnx_quantizers import QUANTIZING, evaluate, is_quantizing

_RUNTIME_DOMAIN = "com.microsoft"  # of the operators that ONNX Runtime's optimiser writes
_HALF_FLOATS = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
# ONNX Runtime numbers a fused activation's parameters; these are their names in the standard operators.
_FUSED_PARAMETERS = {"activation_alpha": "alpha", "activation_beta": "beta", "activation_gamma": "gamma"}


def standardized(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy with functions inlined, fused operators taken apart, quantisers in one domain, and no half floats."""
    copy = onnx.ModelProto()
    copy.CopyFrom(inline_local_functions(model) if model.functions else model)
    nodes = [part for node in copy.graph.node for part in _unfused(node)]
    for node in nodes:
        if is_quantizing(node.op_type, node.domain):
            node.domain = ""
    graph = helper.make_graph(nodes, "standard", copy.graph.input, copy.graph.output, copy.graph.initializer)
    _widen_half_floats(graph)
    copy.graph.CopyFrom(graph)
    return copy


def evaluator(model: onnx.ModelProto) -> ReferenceEvaluator:
    quantizers = [type(operator, (_Quantizing,), {}) for operator in QUANTIZING]  # ONNX finds each by its name
    return ReferenceEvaluator(model, new_ops=[BatchNormalization, Gelu, *quantizers])


def attributes(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


class BatchNormalization(OpRun):
    """Inference, at any opset. Before opset 14, the reference's own fails or mixes in the batch's statistics."""

    def _run(
        self, values: Array, scale: Array, bias: Array, mean: Array, variance: Array, **options: Any
    ) -> tuple[Array]:
        def by_channel(parameter: Array) -> Array:
            return parameter.reshape(parameter.shape + (1,) * (values.ndim - 1 - parameter.ndim))

        gain = scale / np.sqrt(variance + options.get("epsilon", 1e-5))
        normalized = (values - by_channel(mean)) * by_channel(gain) + by_channel(bias)
        return (normalized.astype(values.dtype),)


class Gelu(OpRun):
    """The standard has this operator from opset 20 only, and a fused one may stand in an older model."""

    def _run(self, values: Array, approximate: str = "none") -> tuple[Array]:
        return (ELEMENTWISE["Gelu"](values, approximate.encode()).astype(values.dtype),)


class _Quantizing(OpRun):
    """The reference lacks QONNX's operators, and its own at the opsets that most quantised files have."""

    op_schema = None

    def _run(self, *inputs: Array, **_: Any) -> tuple[Array]:
        node = self.onnx_node
        with at(f"the operator {node.op_type}"):
            return (evaluate(node.op_type, inputs, attributes(node)),)


def _unfused(node: NodeProto) -> Iterator[NodeProto]:
    """Standard nodes that compute what `node` does; `node` itself unless it is one of ONNX Runtime's."""
    options = attributes(node)
    kind = node.op_type if node.domain == _RUNTIME_DOMAIN else None
    inner = f"{node.output[0]}/unfused"
    if kind == "FusedGemm":
        activation = options.pop("activation").decode()
        parameters = {name: options.pop(fused) for fused, name in _FUSED_PARAMETERS.items() if fused in options}
        yield helper.make_node("Gemm", node.input, [inner], **options)
        yield helper.make_node(activation, [inner], node.output, **parameters)
    elif kind == "FusedMatMul" and not (options.get("transBatchA") or options.get("transBatchB")):
        kept = {name: value for name, value in options.items() if name in ("alpha", "transA", "transB")}
        yield helper.make_node("Gemm", node.input, node.output, **kept)
    elif kind in ("Gelu", "BiasGelu", "FastGelu"):
        has_bias = len(node.input) > 1 and node.input[1]
        if has_bias:
            yield helper.make_node("Add", node.input, [inner])
        approximate = "tanh" if kind == "FastGelu" else "none"
        yield helper.make_node("Gelu", [inner if has_bias else node.input[0]], node.output, approximate=approximate)
    elif kind == "QuickGelu":  # x * sigmoid(alpha * x)
        alpha = numpy_helper.from_array(np.array(options.get("alpha", 1.702), np.float32))
        yield helper.make_node("Constant", [], [f"{inner}/alpha"], value=alpha)
        yield helper.make_node("Mul", [node.input[0], f"{inner}/alpha"], [inner])
        yield helper.make_node("Sigmoid", [inner], [f"{inner}/gate"])
        yield helper.make_node("Mul", [node.input[0], f"{inner}/gate"], node.output)
    else:
        yield node


def _widen_half_floats(graph: onnx.GraphProto) -> None:
    """The weights keep their values, and the sums no longer round more coarsely than an import is checked."""
    tensors = list(graph.initializer)
    for node in graph.node:
        for attribute in node.attribute:
            tensors.append(attribute.t)
            if node.op_type == "Cast" and attribute.name == "to" and attribute.i in _HALF_FLOATS:
                attribute.i = TensorProto.FLOAT
    for tensor in tensors:
        if tensor.data_type in _HALF_FLOATS:
            values = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for value in graph.input:
        if value.type.tensor_type.elem_type in _HALF_FLOATS:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
