"""An ONNX graph: loading it, running it on samples, and finding its layers and its outputs."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from neurosim.arrays import Array
from neurosim.errors import InputError, at
from neurosim.files.inputs import note_input
from neurosim.files.onnx_flow import DENSE, ELEMENTWISE, PER_FEATURE, RESHAPING, TracedTensor, follow
from neurosim.files.onnx_quantizers import QUANTIZING, integers_of
from neurosim.files.onnx_staircases import follow_quantizer
from neurosim.files.onnx_standard import attributes, evaluator, standardized
from neurosim.files.reading import parsing
from neurosim.models.dense.staircase import narrowest
from neurosim.models.dense.trained import IntegerWeights

# After the last layer, these operators turn sums into probabilities and labels.
DECIDING = {"Softmax", "LogSoftmax", "ArgMax", "LinearClassifier", "Binarizer"}
_AFTER_DECIDING = {"ArrayFeatureExtractor", "ZipMap", "Normalizer", "ReduceSum", "Not", "Equal"}
_ON_CONSTANTS = {"Constant", "Shape", "Gather", "Concat", "Slice", "Transpose"}
_KNOWN = {*DENSE, *RESHAPING, *PER_FEATURE, *ELEMENTWISE, *QUANTIZING, *_ON_CONSTANTS, *DECIDING, *_AFTER_DECIDING}
_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_SQUASHING = {"Softmax", "LogSoftmax", "Sigmoid", "HardSigmoid", "Exp", "Clip"}  # a graph with probabilities has one


def load_model(path: Path) -> onnx.ModelProto:
    """The model in a file, with any weights that are kept in files beside it."""
    with parsing("an ONNX model"):
        model = onnx.load(path, format="protobuf", load_external_data=False)
        entries = [entry for tensor in model.graph.initializer for entry in tensor.external_data]
        for name in [entry.value for entry in entries if entry.key == "location"]:
            if not (path.parent / name).is_file():
                raise InputError(f"its weights are in {name!r}; put that file beside it")
            note_input(path.parent / name)
        onnx.load_external_data_for_model(model, str(path.parent))  # it refuses a file outside that folder
    return model


@contextmanager
def evaluating() -> Iterator[None]:
    """Report any failure of ONNX's own code. A graph that it cannot run need not be a damaged one."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(
            f"is not a graph that ONNX can run on these samples ({reason}); "
            "check their shape, or export it again at opset 14 or later"
        ) from error


class OnnxGraph:
    """A graph with one input, whose operators are all known."""

    def __init__(self, model: onnx.ModelProto) -> None:
        with evaluating():
            self.model = standardized(model)
        graph = self.model.graph
        lacking = [node.op_type for node in graph.node if not _is_known(node)]
        if lacking:
            raise InputError(
                f"uses the operator {', '.join(dict.fromkeys(lacking))}, which neurosim lacks; "
                "it imports dense layers and their activations"
            )
        # ZipMap only puts names to probabilities, so its input stands for its output.
        self.nodes = [node for node in graph.node if node.op_type != "ZipMap"]
        zipped = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "ZipMap"}
        self.outputs = [zipped.get(value.name, value.name) for value in graph.output]
        if not self.outputs or not any(node.op_type in DENSE for node in self.nodes):
            raise InputError("holds no dense layer; export a network of Linear layers")
        constants = {tensor.name for tensor in graph.initializer}
        inputs = [value for value in graph.input if value.name not in constants]
        if len(inputs) != 1:
            raise InputError(f"has {len(inputs)} inputs; export it with one tensor that holds all the features")
        self.input = inputs[0]
        sizes = [size.dim_value for size in self.input.type.tensor_type.shape.dim] or [0, 0]  # 0 is any size
        self._batch_size: int | None = sizes[0] if len(sizes) > 1 else None  # None if there is no batch axis
        self._sample_shape = sizes[1:] or sizes
        self.features = math.prod(self._sample_shape) or None
        self.is_quantized = any(node.op_type in QUANTIZING for node in self.nodes)

    def run(self, samples: Array) -> list[dict[str, Any]]:
        """Every tensor by its name, for each batch. Samples are repeated to fill the last batch."""
        varying = {self.input.name}
        for node in self.nodes:
            if not varying.isdisjoint(node.input):
                varying.update(node.output)
        on_constants = self._evaluator([node for node in self.nodes if varying.isdisjoint(node.output)])
        on_samples = self._evaluator([node for node in self.nodes if not varying.isdisjoint(node.output)])
        shape = self._sample_shape if self.features else [-1]
        batch_size = 1
        if self._batch_size is not None:
            batch_size = self._batch_size or len(samples)
            shape = [batch_size, *shape]
        dtype = helper.tensor_dtype_to_np_dtype(self.input.type.tensor_type.elem_type)
        batches = np.resize(samples, (math.ceil(len(samples) / batch_size), batch_size * samples.shape[1]))
        feeds = [{self.input.name: batch.astype(dtype).reshape(shape)} for batch in batches]
        with np.errstate(all="ignore"):
            stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in self.model.graph.initializer}
            constants = on_constants(stored)
            return [on_samples(constants | feed) for feed in feeds]

    def _evaluator(self, nodes: list[NodeProto]) -> Callable[[dict[str, Any]], Any]:
        """A function that adds the outputs of `nodes` to the tensors that it is given."""
        graph = helper.make_graph(nodes, "checked", [], [])
        reference = evaluator(helper.make_model(graph, opset_imports=self.model.opset_import))
        return partial(reference.run, None, intermediate=True)


class GraphTrace:
    """A graph's layers, and what it computes from some samples.

    `tensors` has each tensor that depends on the samples: traced, or else as the name of the operator at which
    tracing stopped. `tail` has the nodes from the last dense layer on.
    """

    def __init__(self, graph: OnnxGraph, samples: Array) -> None:
        self._batches = graph.run(samples)
        fed = [batch[graph.input.name].reshape(-1, samples.shape[1]) for batch in self._batches]
        self.samples = np.concatenate(fed).astype(float)  # as the graph saw them
        self.tensors: dict[str, TracedTensor | str] = {graph.input.name: TracedTensor.of_features(samples.shape[1])}
        self.tail: list[NodeProto] = []
        self._integers: dict[str, IntegerWeights] = {}  # of each constant that came out of a quantiser
        for node in graph.nodes:
            if node.op_type != "Shape" and any(name in self.tensors for name in node.input):
                self._follow(node)
            else:
                self._follow_constant(node)
        self.tail = [node for node in self.tail if not self._clips_integers(node)]
        self.operators = list(dict.fromkeys(node.op_type for node in self.tail))
        made = {name for node in self.tail for name in node.output}
        self.outputs = [name for name in graph.outputs if name in made]
        if not self.outputs:
            raise InputError("has no output that comes from a dense layer; export a network of Linear layers")

    def values(self, name: str) -> Array:
        """A tensor, with a row for each sample."""
        return np.concatenate([np.ravel(batch[name]) for batch in self._batches]).reshape(len(self.samples), -1)

    def last_sums(self) -> TracedTensor:
        """What a classifier decides by: the input of its first activation, its output, or its last biased sums."""
        dense, *rest = self.tail
        activations = [node for node in rest if node.op_type in (*DECIDING, "Sigmoid", "Relu", "Tanh", "Clip")]
        biasing = takewhile(lambda node: node.op_type in ("Add", *PER_FEATURE, *RESHAPING), rest)
        names = [node.input[0] for node in activations[:1]]
        names.append(self.outputs[0])
        names += [node.output[0] for node in reversed([dense, *biasing])]
        tensors = [self.tensors.get(name) for name in names]
        return next(each for each in tensors if isinstance(each, TracedTensor) and not each.nonlinear).folded()

    def labels(self) -> Array | None:
        """The names of the classes, if the graph has them."""
        for node in self.tail:
            if node.op_type == "LinearClassifier":
                options = attributes(node)
                texts = [label.decode() for label in options.get("classlabels_strings", [])]
                return np.array(texts or options["classlabels_ints"])
            if node.op_type == "ArrayFeatureExtractor":
                labels = self._batches[0][node.input[0]]
                if np.ndim(labels) == 1:
                    return np.array(labels.tolist())
        return None

    def probabilities(self) -> Array | None:
        """The first output that holds probabilities, or their logarithms; None if there is none."""
        post_transform = attributes(self.tail[0]).get("post_transform", b"NONE")
        if post_transform == b"NONE" and _SQUASHING.isdisjoint(self.operators):
            return None
        for values in map(self.values, self.outputs):
            if values.dtype.kind != "f":
                continue
            if "LogSoftmax" in self.operators and values.min() < 0:
                values = np.exp(values)
            if not ((values < 0) | (values > 1.001)).any():
                return values
        return None

    def _follow(self, node: NodeProto) -> None:
        values = self._batches[0]
        inputs = [self.tensors.get(name, values[name]) if name else None for name in node.input]
        result: TracedTensor | str | None = next((given for given in inputs if isinstance(given, str)), None)
        if result is None:
            shape = np.shape(values[node.output[0]])
            with at(f"the operator {node.op_type}"):
                if node.op_type in QUANTIZING or self._clips_integers(node):
                    result = follow_quantizer(node.op_type, inputs, attributes(node), shape)
                else:
                    integers = next(map(self._integers.get, node.input[1:]), None)
                    result = follow(node.op_type, inputs, attributes(node), shape, integers)
        if node.op_type in DENSE:
            if not isinstance(result, TracedTensor):
                raise InputError(
                    f"uses the operator {result or node.op_type} in a way that neurosim lacks; "
                    "it imports one chain of dense layers, with one activation for all of a layer"
                )
            self.tail = []
        self.tail.append(node)
        self.tensors |= dict.fromkeys(node.output, result or node.op_type)

    def _clips_integers(self, node: NodeProto) -> bool:
        """True for a `Clip` that gives quantised values fewer bits than their type has."""
        has_both_ends = node.op_type == "Clip" and len(node.input) == 3 and all(node.input)
        return has_both_ends and self._batches[0][node.output[0]].dtype.kind in "iu"

    def _follow_constant(self, node: NodeProto) -> None:
        """Keep track of quantised weights on their way to a dense layer."""
        values = self._batches[0]
        output = node.output[0]
        if self._clips_integers(node):
            ends = np.array([values[name] for name in node.input[1:]], np.int64)
            self._integers[output] = IntegerWeights(values[output].astype(np.int64), narrowest(ends, 0).bits)
            return
        if node.op_type in QUANTIZING - {"QuantizeLinear"}:
            whole, bits = integers_of(node.op_type, [values[name] for name in node.input], attributes(node))
            clipped = self._integers.get(node.input[0]) if node.op_type == "DequantizeLinear" else None
            self._integers[output] = IntegerWeights(whole, clipped.bits if clipped else bits)
            return
        integers = next((self._integers[name] for name in node.input if name in self._integers), None)
        if integers is None or integers.values.size != np.size(values[output]):
            return
        if node.op_type == "Transpose":
            self._integers[output] = replace(integers, values=integers.values.transpose(attributes(node).get("perm")))
        elif node.op_type in (*RESHAPING, "Mul", "Div"):
            self._integers[output] = replace(integers, values=integers.values.reshape(values[output].shape))


def _is_known(node: NodeProto) -> bool:
    return node.op_type in _KNOWN and node.domain in _STANDARD_DOMAINS
