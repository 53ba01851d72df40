"""Following the samples through an ONNX graph's operators, to find its dense layers and what lies between them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self

import numpy as np
from scipy.special import erf, expit

from neurosim import limits
from neurosim.arrays import Array
from neurosim.errors import InputError
from neurosim.files.imported import after_affine
from neurosim.files.quantized import Quantization
from neurosim.models.dense.features import Scaling
from neurosim.models.dense.layers import Curved, FloatDense, Transfer
from neurosim.models.dense.staircase import Staircase
from neurosim.models.dense.trained import IntegerWeights


def _gelu(x: Array, approximate: bytes = b"none") -> Array:
    if approximate == b"none":
        return np.asarray(x / 2 * (1 + erf(x / 2**0.5)))
    return np.asarray(x / 2 * (1 + np.tanh(0.7978846 * (x + 0.044715 * x**3))))


DENSE = {"Gemm", "MatMul", "LinearClassifier", "LinearRegressor"}
RESHAPING = {"Identity", "Dropout", "Cast", "CastLike", "Flatten", "Reshape", "Squeeze", "Unsqueeze"}
PER_FEATURE = {"Scaler", "BatchNormalization"}
ARITHMETIC = {"Add", "Sub", "Mul", "Div"}
# The arguments are the operator's inputs, and the keywords are its attributes.
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Pow": np.power,
    "Neg": np.negative,
    "Abs": np.abs,
    "Exp": np.exp,
    "Sqrt": np.sqrt,
    "Erf": erf,
    "Reciprocal": np.reciprocal,
    "Greater": np.greater,
    "Less": np.less,
    "Where": np.where,
    "Max": lambda *values: reduce(np.maximum, values),
    "Min": lambda *values: reduce(np.minimum, values),
    "Relu": lambda x: np.maximum(x, 0),
    "Sigmoid": expit,
    "Tanh": np.tanh,
    "LeakyRelu": lambda x, alpha=0.01: np.where(x < 0, alpha * x, x),
    "PRelu": lambda x, slope: np.where(x < 0, slope * x, x),
    "Elu": lambda x, alpha=1.0: np.where(x < 0, alpha * np.expm1(x), x),
    "Celu": lambda x, alpha=1.0: np.where(x < 0, alpha * np.expm1(x / alpha), x),
    "Selu": lambda x, alpha=1.6732632, gamma=1.050701: gamma * np.where(x < 0, alpha * np.expm1(x), x),
    "Clip": lambda x, min=None, max=None: np.clip(x, min, max),
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Softsign": lambda x: x / (1 + np.abs(x)),
    "Mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: np.clip(alpha * x + beta, 0, 1),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "Gelu": _gelu,
}
_FLOAT = 1  # ONNX's numbers for two types of tensor
_DOUBLE = 11
# Where an activation is sampled: densely near zero, and at the corners that clipping usually has.
POINTS = np.union1d(np.sinh(np.linspace(-12, 12, 8193)) / 4, np.arange(-8, 8.5, 0.5))


@dataclass(frozen=True, eq=False)
class TracedTensor:
    """A tensor that is known to be `activation(sums) * gain + shift`, feature by feature.

    `sums` are those of the last of `layers`, or the features themselves if there is no layer yet. In a tensor that is
    `coded`, a quantiser's outputs take their place, and there is no activation.
    """

    layers: tuple[FloatDense, ...]
    gain: Array
    shift: Array
    activation: Callable[[Array], Array] = np.positive
    nonlinear: bool = False  # False if the activation is surely a straight line
    unit_length: bool = False  # True if each sample was normalised first
    quantization: Quantization = field(default_factory=Quantization)
    coded: bool = False

    @classmethod
    def of_features(cls, width: int) -> Self:
        return cls((), np.ones(width), np.zeros(width))

    def with_layers(self, layers: Sequence[FloatDense], width: int) -> Self:
        """The bare sums of the last of `layers`, from the same inputs."""
        bare = self.of_features(width)
        return replace(bare, layers=tuple(layers), unit_length=self.unit_length, quantization=self.quantization)

    @property
    def is_quantized(self) -> bool:
        """True if a quantiser lies on the way to it, or on that of any weights."""
        has_staircase = any(isinstance(layer, Staircase) for layer in self.layers)
        return bool(has_staircase or self.quantization.weights or self.quantization.input_scaling)

    @property
    def width(self) -> int:
        return len(self.gain)

    @property
    def unscaled(self) -> bool:
        return bool((self.gain == 1).all() and not self.shift.any())

    @property
    def bare(self) -> bool:
        """True if an activation can be applied to it as it stands."""
        return self.unscaled and not self.coded

    def scaled(self, gain: Array | float, shift: Array | float) -> Self:
        return replace(self, gain=self.gain * gain, shift=self.shift * gain + shift)

    def folded(self) -> Self:
        """The same tensor with its gain and shift moved into the last layer, if its activation is linear."""
        if self.coded:
            return self.one_to_one()
        if self.nonlinear or not self.layers:
            return self
        _, gain, shift = self._with_transfer()
        *lower, last = self.layers
        last = replace(last, weights=last.weights * gain, biases=last.biases * gain + shift)
        return self.with_layers([*lower, last], self.width)

    def dense(self, weights: Array, biases: Array, integers: IntegerWeights | None = None) -> Self:
        """The sums of one more layer. With no activation between them, two layers of float weights become one."""
        if weights.ndim != 2 or len(weights) != self.width:
            raise InputError("is applied to parts of a sample; flatten each sample first")
        layers, gain, shift = self._with_transfer()
        quantization = self.quantization
        if integers and integers.match(weights):
            weights = integers.values * integers.scales(weights)  # without the rounding errors of float32
        layer = FloatDense(weights, biases, Transfer.LINEAR)
        if integers and not layers and not self.coded:  # the host scales the features, so that the weights stay whole
            quantization = replace(quantization, input_scaling=Scaling.of_line(gain, shift, self.unit_length))
        else:
            layer = after_affine(gain, shift, layer)
        if integers and integers.match(layer.weights):
            quantization = replace(quantization, weights={**quantization.weights, len(layers): integers})
        elif layers and layers[-1].transfer is Transfer.LINEAR and len(layers) - 1 not in quantization.weights:
            below = layers.pop()
            layer = after_affine(below.weights, below.biases, layer)
        return replace(self.with_layers([*layers, layer], len(biases)), quantization=quantization)

    def one_to_one(self) -> Self:
        """The same tensor, as the sums of one more layer, in which each PE has one input."""
        limits.SYNAPSES.check(self.width**2)
        identity = np.eye(self.width, dtype=np.int64)
        return self.dense(identity, np.zeros(self.width), IntegerWeights(identity, bits=2, one_to_one=True))

    def finished(self) -> list[FloatDense]:
        """Layers whose outputs are this tensor."""
        layers, gain, shift = self.folded()._with_transfer()
        if np.allclose(gain, 1) and np.allclose(shift, 0):
            return layers
        return [*layers, FloatDense(np.diag(gain), shift, Transfer.LINEAR)]

    def _with_transfer(self) -> tuple[list[FloatDense], Array, Array]:
        """The layers, with the activation as the last one's transfer; and the gain and the shift that remain."""
        if self.coded:
            return list(self.layers), self.gain, self.shift
        with np.errstate(all="ignore"):
            values = np.asarray(self.activation(POINTS), float)
        if not np.isfinite(values).all():
            raise InputError("follows an activation that is not finite everywhere; use a usual one")
        layers = list(self.layers)
        ends = np.array([0.0, 1.0])
        at_zero, at_one = np.asarray(self.activation(ends), float)
        known = [Transfer.LINEAR, Transfer.RELU, Transfer.SIGMOID, Transfer.TANH] if layers else [Transfer.LINEAR]
        for transfer in known:
            low, high = transfer(ends)
            slope = (at_one - at_zero) / (high - low)
            level = at_zero - slope * low
            if np.allclose(slope * transfer(POINTS) + level, values, rtol=1e-6, atol=1e-7 * abs(slope)):
                if layers:
                    layers[-1] = replace(layers[-1], transfer=transfer)
                return layers, slope * self.gain, level * self.gain + self.shift
        if not layers:
            raise InputError("follows an activation of the features themselves; apply that yourself")
        layers[-1] = Curved(layers[-1].weights, layers[-1].biases, Transfer.TABLE, POINTS, values)
        return layers, self.gain, self.shift


def follow(
    operator: str,
    inputs: list[Any],
    options: Mapping[str, Any],
    shape: tuple[int, ...],
    integers: IntegerWeights | None,
) -> TracedTensor | None:
    """The output of an operator whose inputs are traced tensors and constants; None if it cannot be traced.

    `shape` is that of its first output, for a batch. `integers` are those of its second input, if that is quantised.
    """
    traced = [given for given in inputs if isinstance(given, TracedTensor)]
    constants = [np.asarray(given) for given in inputs if isinstance(given, np.ndarray | np.generic)]
    tensor = traced[0]
    comes_first = tensor is inputs[0]
    if operator in RESHAPING and comes_first:
        return tensor if options.get("to", _FLOAT) in (_FLOAT, _DOUBLE) else None
    if operator in DENSE and comes_first and len(traced) == 1:
        weights, biases = _weights_and_biases(operator, constants, options, tensor.width)
        if integers:
            values = integers.values.T if options.get("transB") else integers.values
            integers = replace(integers, values=values.reshape(weights.shape))
        return tensor.dense(weights, biases, integers)
    if operator == "Normalizer" and options["norm"] == b"L2" and not tensor.layers:
        untouched = tensor.bare and tensor.activation is np.positive
        return replace(tensor, unit_length=True) if untouched else None
    if operator == "Scaler":
        gain = np.asarray(options.get("scale", 1.0))
        return tensor.scaled(gain, -gain * options.get("offset", 0.0))
    if operator == "BatchNormalization" and comes_first and len(traced) == 1:
        by_channel = [part.reshape(part.shape + (1,) * (len(shape) - 1 - part.ndim)) for part in constants]
        scale, bias, mean, variance = (per_feature(part, shape, tensor.width) for part in by_channel)
        gain = scale / np.sqrt(variance + options.get("epsilon", 1e-5))
        return tensor.scaled(gain, bias - gain * mean)
    if operator in ARITHMETIC and constants and (constants[0].ndim or not tensor.bare):
        return _with_constant(operator, tensor, per_feature(constants[0], shape, tensor.width), comes_first)
    if operator in ELEMENTWISE and all(constant.size == 1 for constant in constants):
        return _composed(operator, inputs, options)
    return None


def _with_constant(operator: str, tensor: TracedTensor, constant: Array, comes_first: bool) -> TracedTensor | None:
    if operator == "Add":
        return tensor.scaled(1, constant)
    if operator == "Mul":
        return tensor.scaled(constant, 0)
    if operator == "Sub":
        return tensor.scaled(1, -constant) if comes_first else tensor.scaled(-1, constant)
    return tensor.scaled(1 / constant, 0) if comes_first else None


def _composed(operator: str, inputs: list[Any], options: Mapping[str, Any]) -> TracedTensor | None:
    """An elementwise operator as part of an activation. All its traced inputs must come from the same sums."""
    inputs = [given.folded() if isinstance(given, TracedTensor) and not given.bare else given for given in inputs]
    traced = [given for given in inputs if isinstance(given, TracedTensor)]
    first = traced[0]
    if not all(tensor.unscaled and _same_sums(first, tensor) for tensor in traced):
        return None

    def argument(given: Any, sums: Array) -> Any:
        if isinstance(given, TracedTensor):
            return given.activation(sums)
        return None if given is None else given.item()

    def activation(sums: Array) -> Array:
        return np.asarray(ELEMENTWISE[operator](*(argument(given, sums) for given in inputs), **options))

    divides_by_tensor = operator == "Div" and first is not inputs[0]
    linear = operator == "Neg" or (operator in ARITHMETIC and len(traced) == 1 and not divides_by_tensor)
    return replace(first, activation=activation, nonlinear=not linear or first.nonlinear)


def _same_sums(one: TracedTensor, other: TracedTensor) -> bool:
    if len(one.layers) != len(other.layers):
        return False
    if not one.layers:
        return True
    ours = one.layers[-1]
    theirs = other.layers[-1]
    return np.array_equal(ours.weights, theirs.weights) and np.array_equal(ours.biases, theirs.biases)


def per_feature(constant: Array, shape: tuple[int, ...], width: int) -> Array:
    return np.broadcast_to(constant, shape).reshape(-1)[:width].astype(float)


def _weights_and_biases(
    operator: str, constants: list[Array], options: Mapping[str, Any], inputs: int
) -> tuple[Array, Array]:
    if operator in ("LinearClassifier", "LinearRegressor"):
        weights = np.reshape(options["coefficients"], (-1, inputs)).T
        biases = options.get("intercepts", 0.0)
    else:
        weights = constants[0].astype(float) * options.get("alpha", 1)
        if options.get("transB"):
            weights = weights.T
        elif weights.ndim == 1:
            weights = weights[:, None]
        biases = constants[1] * options.get("beta", 1) if len(constants) > 1 else 0.0
    return weights, np.broadcast_to(np.ravel(biases), weights.shape[-1:])
