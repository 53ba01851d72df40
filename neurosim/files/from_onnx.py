"""Dense networks from ONNX files, as PyTorch, skl2onnx, ONNX Runtime, Brevitas and QKeras write them."""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from neurosim.arrays import Array
from neurosim.errors import InputError, MissingToolError
from neurosim.files.imported import Imported, agreement, sample_rows
from neurosim.files.onnx_flow import DENSE, ELEMENTWISE, TracedTensor
from neurosim.files.quantized import QuantizedImport, winners
from neurosim.files.reading import reading
from neurosim.fixed.rounding import Mode
from neurosim.models.backprop.estimator import Backprop, BackpropRegressor
from neurosim.models.dense.chain import Readout
from neurosim.models.dense.probabilities import LinkFunction
from neurosim.models.dense.word_lengths import WordLength

try:
    from onnx import ModelProto
except ImportError:
    raise MissingToolError('ONNX files need the onnx package; run pip install ".[onnx]" in the clone') from None

from neurosim.files.onnx_graph import DECIDING, GraphTrace, OnnxGraph, evaluating, load_model

_CHECKED = 128  # samples on which our reading of the graph is compared with ONNX's own


class Task(Mode):
    AUTO = "auto"
    CLASSIFICATION = "classification"
    MULTILABEL = "multilabel"
    REGRESSION = "regression"


def from_onnx(
    source: str | os.PathLike[str] | ModelProto,
    calibrate: ArrayLike | None = None,
    *,
    task: str = "auto",
    classes: ArrayLike | None = None,
    targets: ArrayLike | None = None,
    format: WordLength | Mapping[str, WordLength] | None = None,
) -> Backprop | BackpropRegressor:
    """Convert the dense network in an ONNX file to fixed point.

    The result is checked against the graph's own answers and probabilities on the samples. A quantised network, in
    QONNX or with `QuantizeLinear` and `DequantizeLinear`, keeps the bits that it has.

    Parameters
    ----------
    source : path or onnx.ModelProto
        One chain of dense layers, with activations, scalers, batch normalisation and quantisers between them.
    calibrate : array-like of shape (n_samples, ...), optional
        A few hundred typical samples. Each signal's format reaches four times as far as they take it.
        Only a file that quantises its inputs, its weights and its hidden activations needs none.
    task : {"auto", "classification", "multilabel", "regression"}, default="auto"
        What the outputs mean. "auto" reads that from the graph's last operators, `classes` or `targets`, and
        warns if it has to guess.
    classes : array-like of shape (n_classes,), optional
        The label of each output. The default is the graph's own labels, those in `targets`, or 0, 1, 2...
    targets : array-like, optional
        The right answers for `calibrate`. They serve only to find the task and the classes.
    format : int, str, Fixed or dict, optional
        The bits of every signal, the format of the weights, a table of either by signal as in
        ``{"weights": 8, "all": 12}``, or "float". The default is the first of 16, 18, 20 and 24 bits that keeps
        the original's answers, and its probabilities to within 0.01. In a quantised file it applies only to the
        signals that are left in floats.

    Returns
    -------
    Backprop or BackpropRegressor
        A fitted model that takes the graph's input, with each sample flattened.

    Raises
    ------
    InputError
        If the graph has an operator that neurosim lacks. The message names it.

    Examples
    --------
    >>> import neurosim as ns
    >>> import onnx
    >>> graph = onnx.parser.parse_model('''<ir_version: 8, opset_import: ["": 17]>
    ...     difference (float[N, 2] x) => (float[N, 1] y) <float[2, 1] w = {1, -1}> {y = MatMul(x, w)}''')
    >>> model = ns.from_onnx(graph, calibrate=[[0, 4], [4, 0]], task="regression")
    >>> model.predict([[3, 1]]).tolist()
    [2.0]
    """
    with _opened(source) as graph:
        if calibrate is None and graph.is_quantized and graph.features:
            samples = _probes(graph.features)
        else:
            samples = sample_rows(calibrate, "calibrate", graph.features).astype(float)
        stride = max(len(samples) // _CHECKED, 1)
        with evaluating():
            trace = GraphTrace(graph, samples[::stride][:_CHECKED])
        known_targets = None if targets is None else np.asarray(targets)
        chosen = Task(task)
        if chosen is Task.AUTO:
            chosen = _find_task(graph, trace, classes is not None, known_targets)
        if chosen is Task.REGRESSION:
            imported = _regressor(trace)
        else:
            imported = _classifier(trace, chosen is Task.MULTILABEL, classes, known_targets)
        if calibrate is not None:
            return imported.model(samples, format)
        if isinstance(imported, QuantizedImport):
            return imported.model(None, format)
        raise InputError("has no quantiser in its layers; give calibrate=X, with a few hundred typical samples")


def read_graph(source: str | os.PathLike[str] | ModelProto) -> OnnxGraph:
    """The graph, which tells how many features it takes and whether it is quantised."""
    with _opened(source) as graph:
        return graph


def _probes(features: int) -> Array:
    """Made-up samples of many sizes, on which to check a graph that needs no real ones."""
    sizes = np.geomspace(0.1, 100, _CHECKED)
    return np.random.default_rng(0).normal(size=(_CHECKED, features)) * sizes[:, None]


@contextmanager
def _opened(source: str | os.PathLike[str] | ModelProto) -> Iterator[OnnxGraph]:
    """The graph. Errors inside the block name its file, if there is one."""
    if isinstance(source, ModelProto):
        yield OnnxGraph(source)
    elif isinstance(source, str | os.PathLike):
        with reading(source) as path:
            yield OnnxGraph(load_model(path))
    else:
        raise InputError(f"a {type(source).__name__} is no ONNX model; give the name of an .onnx file")


def _regressor(trace: GraphTrace) -> Imported:
    output = trace.tensors[trace.outputs[0]]
    if not isinstance(output, TracedTensor):
        operators = set(trace.operators)
        ending = ", ".join(sorted(operators & DECIDING or operators - DENSE))
        raise InputError(f"ends in {ending}, which has no fixed-point values; import it as a classifier")
    output = output.folded()
    imported = _with_quantization(_kind(output)(output.finished(), Readout.VALUES, output.unit_length), output)
    _require_agreement(imported, trace, trace.values(trace.outputs[0]))
    return imported


def _classifier(trace: GraphTrace, multilabel: bool, classes: ArrayLike | None, targets: Array | None) -> Imported:
    sums = trace.last_sums()
    count = max(sums.width, 2)
    labels = trace.labels()
    if classes is None and labels is None and targets is not None and not multilabel:
        seen = np.unique(targets)  # sorted, as a LabelEncoder has them
        if targets.ndim == 1 and len(seen) == count:
            classes = seen
    if labels is None:
        labels = np.arange(count)
    names = labels if classes is None else np.asarray(classes)
    # A network that ends in bare sums was most likely trained with a softmax after them.
    link = LinkFunction.SIGMOID if "Sigmoid" in trace.operators else LinkFunction.SOFTMAX
    imported = _kind(sums).classifier(list(sums.layers), sums.unit_length, names, multilabel, link)
    imported = _with_quantization(imported, sums)
    ours = imported.answers(trace.samples)
    _require_agreement(imported, trace, _decisions(trace, labels, ours, by_sign=multilabel or sums.width == 1))

    probabilities = trace.probabilities()
    if probabilities is None:
        return imported
    if probabilities.shape[1] == 1:
        probabilities = np.hstack([1 - probabilities, probabilities])
    elif not multilabel:  # separate sigmoids need not add up to 1
        with np.errstate(invalid="ignore"):
            probabilities = probabilities / probabilities.sum(axis=1, keepdims=True)
    return imported.with_probabilities(trace.samples, probabilities)


def _kind(tensor: TracedTensor) -> type[Imported]:
    return QuantizedImport if tensor.is_quantized else Imported


def _with_quantization(imported: Imported, tensor: TracedTensor) -> Imported:
    return replace(imported, quantization=tensor.quantization) if isinstance(imported, QuantizedImport) else imported


def _decisions(trace: GraphTrace, labels: Array, ours: Array, by_sign: bool) -> Array:
    """The graph's own answers, as class indices or as bits. Where classes tie, `ours` counts as its answer."""
    outputs = trace.values(trace.outputs[0])
    if outputs.dtype.kind != "f" and trace.tail[-1].op_type != "QuantizeLinear":
        return outputs if outputs.shape[1] > 1 else np.asarray((outputs == labels).argmax(axis=1))
    if not by_sign:
        return winners(outputs.astype(float), preferred=ours.ravel())
    threshold = 0.5 if "Sigmoid" in trace.operators else 0
    return (outputs > threshold).astype(np.int64)


def _require_agreement(imported: Imported, trace: GraphTrace, theirs: Array) -> None:
    if agreement(imported.answers(trace.samples), theirs) < imported.least_agreement:
        ending = ", ".join(trace.operators)
        raise InputError(f"does more than its dense layers do (it ends in {ending}); export those alone")


def _find_task(graph: OnnxGraph, trace: GraphTrace, has_classes: bool, targets: Array | None) -> Task:
    """From the graph if it says, or else from the targets, or else by a guess."""
    operators = set(trace.operators)
    if "Binarizer" in operators:
        return Task.MULTILABEL
    if operators & DECIDING or has_classes:
        return Task.CLASSIFICATION
    if "LinearRegressor" in operators or graph.model.producer_name == "skl2onnx":  # it marks every classifier
        return Task.REGRESSION
    width = trace.last_sums().width
    if targets is None:
        return _guessed_task(operators, width)
    if targets.size > len(targets):
        return Task.MULTILABEL if np.isin(targets, (0, 1)).all() else Task.REGRESSION
    return Task.CLASSIFICATION if width > 1 or len(np.unique(targets)) == 2 else Task.REGRESSION


def _guessed_task(operators: set[str], width: int) -> Task:
    activations = (operators & ELEMENTWISE.keys()) - {"Add"}
    if width == 1 and activations == {"Sigmoid"}:
        return Task.CLASSIFICATION
    task = Task.CLASSIFICATION if width > 1 else Task.REGRESSION
    other = Task.REGRESSION if width > 1 else Task.CLASSIFICATION
    warnings.warn(
        f"the graph does not say what its outputs mean, so it is imported for {task}; "
        f"if that is wrong, set the task to '{other}'",
        stacklevel=4,
    )
    return task
