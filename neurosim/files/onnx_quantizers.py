"""What the quantising operators of ONNX and of QONNX compute."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper

from neurosim import limits
from neurosim.arrays import Array
from neurosim.errors import InputError, unknown
from neurosim.models.dense.staircase import Quantizer, QuantizerRounding

QONNX_OPERATORS = {"Quant", "IntQuant", "BipolarQuant"}
QUANTIZING = {*QONNX_OPERATORS, "QuantizeLinear", "DequantizeLinear"}
_QONNX_DOMAINS = {"qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas", ""}
_QDQ_DOMAINS = {"com.microsoft", "ai.onnx", ""}
_QONNX_ROUNDINGS = {
    "ROUND": QuantizerRounding.HALF_EVEN,
    "HALF_EVEN": QuantizerRounding.HALF_EVEN,
    "HALF_UP": QuantizerRounding.HALF_AWAY,
    "HALF_DOWN": QuantizerRounding.HALF_ZERO,
    "FLOOR": QuantizerRounding.FLOOR,
    "CEIL": QuantizerRounding.CEIL,
    "DOWN": QuantizerRounding.ZERO,
    "ROUND_TO_ZERO": QuantizerRounding.ZERO,
    "UP": QuantizerRounding.AWAY,
}
_SIGN = Quantizer(QuantizerRounding.SIGN, 0, 1)
_INTEGER_TYPE = re.compile(r"(?P<unsigned>u?)int(?P<bits>\d+)")


class Coding(NamedTuple):
    """An operator takes `code = quantizer.codes(x / scale + zero)`, and outputs `(code - origin) * unit`."""

    quantizer: Quantizer
    scale: Array
    zero: Array
    origin: Array
    unit: Array

    def codes(self, values: Array) -> Array:
        return self.quantizer.codes(values / self.scale + self.zero)


def is_quantizing(operator: str, domain: str) -> bool:
    return operator in QUANTIZING and domain in (_QONNX_DOMAINS if operator in QONNX_OPERATORS else _QDQ_DOMAINS)


def coding_of(operator: str, parameters: Sequence[Any], options: Mapping[str, Any], rank: int) -> Coding:
    """From the inputs after the first, which has `rank` axes. `DequantizeLinear` has no coding."""
    if operator == "Clip":  # of integers: it is how standard ONNX says that they have fewer bits than their type
        quantizer = Quantizer(QuantizerRounding.HALF_EVEN, *map(int, parameters))
        return Coding(quantizer, scale=np.ones(()), zero=np.zeros(()), origin=np.zeros(()), unit=np.ones(()))
    if operator == "QuantizeLinear":
        scale, zero = scale_and_zero(parameters, options, rank)
        quantizer = _of_type(_quantized_type(parameters, options))
        return Coding(quantizer, scale, zero, origin=np.zeros(()), unit=np.ones(()))
    scale = _checked_scale(parameters[0])
    if operator == "BipolarQuant":
        return Coding(_SIGN, np.ones_like(scale), np.zeros_like(scale), origin=np.array(0.5), unit=2 * scale)
    zero = np.asarray(parameters[1], scale.dtype)
    if not np.isfinite(zero).all():
        raise InputError("has a zero point that is not finite; export it again")
    bits = _bit_width(parameters[2])
    signed = bool(options.get("signed", 1))
    if signed and bits == 1:  # QONNX reads this as bipolar
        return Coding(_SIGN, scale, zero, origin=(1 + zero) / 2, unit=2 * scale)
    mode = options.get("rounding_mode", b"ROUND").decode().upper()
    if mode not in _QONNX_ROUNDINGS:
        raise unknown("rounding mode", mode, _QONNX_ROUNDINGS)
    quantizer = _of_width(_QONNX_ROUNDINGS[mode], signed, bits, narrow=bool(options.get("narrow", 1)))
    return Coding(quantizer, scale, zero, origin=zero, unit=scale)


def scale_and_zero(parameters: Sequence[Any], options: Mapping[str, Any], rank: int) -> tuple[Array, Array]:
    """Those of `QuantizeLinear` or `DequantizeLinear`, in a shape that broadcasts."""
    if options.get("block_size"):
        raise InputError("has a scale for each block of weights; quantise by tensor or by channel")
    scale = _checked_scale(parameters[0])
    zero = np.asarray(_zero_point(parameters, default=0)).astype(scale.dtype)
    if scale.size == 1:
        return scale.reshape(()), zero.reshape(())
    shape = [1] * rank
    shape[options.get("axis", 1)] = -1
    return scale.reshape(shape), zero.reshape(shape)


def evaluate(operator: str, inputs: Sequence[Any], options: Mapping[str, Any]) -> Array:
    """The operator's output, in the floats of the graph."""
    values, *parameters = inputs
    if operator == "DequantizeLinear":
        _of_type(values.dtype)
        scale, zero = scale_and_zero(parameters, options, values.ndim)
        return np.asarray((values.astype(scale.dtype) - zero) * scale)
    coding = coding_of(operator, parameters, options, values.ndim)
    if operator == "QuantizeLinear":  # it adds the zero point after rounding
        codes = coding.quantizer.codes(np.rint(values / coding.scale) + coding.zero)
        return codes.astype(_quantized_type(parameters, options))
    return np.asarray((coding.codes(values) - coding.origin) * coding.unit, values.dtype)


def integers_of(operator: str, inputs: Sequence[Any], options: Mapping[str, Any]) -> tuple[Array, int]:
    """The whole numbers, less their zero point, that an operator scales to give its output; and their width."""
    values, *parameters = inputs
    if operator == "DequantizeLinear":
        scale, _ = scale_and_zero(parameters, options, values.ndim)
        bits = _of_type(values.dtype).format.bits
    else:
        scale = parameters[0]
        bits = 1 if operator == "BipolarQuant" else _bit_width(parameters[2])
    return np.rint(evaluate(operator, inputs, options) / scale).astype(np.int64), bits


def _checked_scale(given: Any) -> Array:
    scale = np.asarray(given)
    scale = scale.astype(np.promote_types(scale.dtype, np.float32))
    if not (np.isfinite(scale) & (scale > 0)).all():
        raise InputError(f"has a scale of {scale.min():g}; export it with scales above zero")
    return scale


def _bit_width(given: Any) -> int:
    widths = np.unique(given)
    if len(widths) != 1 or widths[0] < 1 or widths[0] % 1:
        raise InputError(f"has a bit width of {widths.tolist()}; export it with one whole number")
    limits.WORD_BITS.check(int(widths[0]))
    return int(widths[0])


def _zero_point(parameters: Sequence[Any], default: Any) -> Any:
    return default if len(parameters) < 2 or parameters[1] is None else parameters[1]


def _quantized_type(parameters: Sequence[Any], options: Mapping[str, Any]) -> np.dtype[Any]:
    default = helper.tensor_dtype_to_np_dtype(options.get("output_dtype") or TensorProto.UINT8)
    return np.asarray(_zero_point(parameters, np.zeros((), default))).dtype


def _of_type(dtype: np.dtype[Any]) -> Quantizer:
    name = _INTEGER_TYPE.fullmatch(dtype.name)
    if name is None:
        raise InputError(f"holds {dtype.name}, which neurosim lacks; quantise to integers")
    return _of_width(QuantizerRounding.HALF_EVEN, not name["unsigned"], int(name["bits"]), narrow=False)


def _of_width(rounding: QuantizerRounding, signed: bool, bits: int, narrow: bool) -> Quantizer:
    """A narrow range lacks the lowest signed code, or the highest unsigned one."""
    if signed:
        high = (1 << bits - 1) - 1
        return Quantizer(rounding, -high if narrow else -high - 1, high)
    return Quantizer(rounding, 0, (1 << bits) - 1 - narrow)
