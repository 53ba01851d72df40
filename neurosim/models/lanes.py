"""Sixteen numbers that a kernel treats as one, so that a scalar step runs on sixteen synapses at once.

Numba widens all integer arithmetic to 64 bits, and its vectoriser does badly on rows of a few dozen weights.
Lanes keep the type of the array that they came from, and a plain number beside them takes that type too.
They are LLVM vectors, which compile for any processor. Comparisons give 0 or 1 in each lane.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from neurosim.arrays import Array

LANES = 16
_CACHE_LINE = 64  # bytes
_intrinsic: Callable[[Any], Callable[..., Any]] = intrinsic


def padded(count: int) -> int:
    """`count`, rounded up to whole sets of lanes."""
    return -(-count // LANES) * LANES


def aligned_zeros(count: int, dtype: Any) -> Array:
    """Zeros that start on a cache line, so that no load straddles two."""
    size = np.dtype(dtype).itemsize
    room = np.zeros(count + _CACHE_LINE // size, dtype)
    return room[-room.ctypes.data % _CACHE_LINE // size :][:count]


def padded_rows(matrix: Array, dtype: Any) -> Array:
    """`matrix`, flat, with zeros after each row up to whole sets of lanes."""
    rows, columns = matrix.shape
    flat = aligned_zeros(rows * padded(columns), dtype)
    flat.reshape(rows, -1)[:, :columns] = matrix
    return flat


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, int]:
    array = signature.args[0]
    first = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
    vector = context.get_value_type(_Lanes(array.dtype))
    return builder.bitcast(first, vector.as_pointer()), array.dtype.bitwidth // 8


def _widened(lanes: _Lanes) -> Any:
    return lanes if lanes.dtype.bitwidth == 64 else _Lanes(types.int64)


def _shuffled(builder: Any, first: Any, second: Any, order: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(order))(list(order)))


def _spread(context: Any, builder: Any, value: Any, given: Any, lanes: _Lanes) -> Any:
    if given == lanes:
        return value
    single = context.cast(builder, value, given, lanes.dtype)
    first = builder.insert_element(context.get_value_type(lanes)(None), single, ir.IntType(32)(0))
    return _shuffled(builder, first, first, [0] * LANES)


@_intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """`array[start : start + LANES]`, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, alignment = _address(context, builder, signature, arguments)
        return builder.load(address, align=alignment)

    return _Lanes(array.dtype)(array, types.int64), emit


@_intrinsic
def store(typing: Any, array: Any, start: Any, values: Any) -> Any:
    """`array[start : start + LANES] = values`, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, alignment = _address(context, builder, signature, arguments)
        builder.store(arguments[2], address, align=alignment)

    return types.none(array, types.int64, _Lanes(array.dtype)), emit


@_intrinsic
def zeros(typing: Any, array: Any) -> Any:
    """Lanes of zero, with the type of `array`."""
    lanes = _Lanes(array.dtype)
    return lanes(array), lambda context, *_: context.get_value_type(lanes)(None)


@_intrinsic
def wide(typing: Any, values: Any) -> Any:
    """`values` in 64 bits."""
    lanes = _widened(values)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return arguments[0] if lanes == values else builder.sext(arguments[0], context.get_value_type(lanes))

    return lanes(values), emit


@_intrinsic
def products(typing: Any, left: Any, right: Any) -> Any:
    """The products of the lanes in 64 bits, in an order that suits the processor: they are for adding up."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if left.dtype.bitwidth == 64:
            return _instruction(builder, "mul", isinstance(left.dtype, types.Float), *arguments)
        pairs = ir.VectorType(ir.IntType(64), LANES // 2)
        half, both = pairs([32] * pairs.count), [builder.bitcast(vector, pairs) for vector in arguments]
        evens = builder.mul(*(builder.ashr(builder.shl(vector, half), half) for vector in both))
        odds = builder.mul(*(builder.ashr(vector, half) for vector in both))
        return _shuffled(builder, evens, odds, range(LANES))

    return _widened(left)(left, left), emit


@_intrinsic
def total(typing: Any, values: Any) -> Any:
    """The sum of the lanes, by halves: the same order on every processor."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, add = arguments[0], builder.fadd if isinstance(values.dtype, types.Float) else builder.add
        while half := vector.type.count // 2:
            vector = add(*(_shuffled(builder, vector, vector, range(start, start + half)) for start in (0, half)))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return values.dtype(values), emit


@_intrinsic
def look_up(typing: Any, table: Any, places: Any) -> Any:
    """`table[place]` in each lane, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        entries = context.make_array(table)(context, builder, arguments[0]).data
        found = context.get_value_type(signature.return_type)(None)
        for lane in map(ir.IntType(32), range(found.type.count)):
            place = builder.zext(builder.extract_element(arguments[1], lane), ir.IntType(64))
            found = builder.insert_element(found, builder.load(builder.gep(entries, [place])), lane)
        return found

    return _Lanes(table.dtype)(table, places), emit


@_intrinsic
def like(typing: Any, array: Any, values: Any) -> Any:
    """`values` in the type of `array`. Only whole numbers can change their type."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if values.dtype == array.dtype:
            return arguments[1]
        widen = builder.sext if values.dtype.signed else builder.zext
        convert = builder.trunc if array.dtype.bitwidth < values.dtype.bitwidth else widen
        return convert(arguments[1], context.get_value_type(signature.return_type))

    return _Lanes(array.dtype)(array, values), emit


@_intrinsic
def any_lane(typing: Any, values: Any) -> Any:
    """Whether some lane is not zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        flags = builder.icmp_signed("!=", vector, vector.type(None))
        mask = builder.bitcast(flags, ir.IntType(vector.type.count))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(values), emit


@_intrinsic
def paired_products(typing: Any, pairs: Any, pair: Any) -> Any:
    """`a·c + b·d` in each lane, where the lanes' 32 bits hold `(a, b)` and those of `pair` hold `(c, d)`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        halves, words = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
        both = arguments[0], _spread(context, builder, arguments[1], pair, pairs)
        each = builder.mul(*(builder.sext(builder.bitcast(vector, halves), words) for vector in both))
        return builder.add(*(_shuffled(builder, each, each, range(first, 2 * LANES, 2)) for first in (0, 1)))

    return pairs(pairs, pair), emit


def _instruction(builder: Any, name: str, real: bool, left: Any, right: Any) -> Any:
    compare = builder.fcmp_ordered if real else builder.icmp_signed
    if name in ("min", "max"):
        return builder.select(compare("<" if name == "min" else ">", left, right), left, right)
    if not name[0].isalpha():
        return (builder.uitofp if real else builder.zext)(compare(name, left, right), left.type)
    return getattr(builder, "f" * real + name)(left, right)


def _define(function: Any, name: str) -> None:
    def lanes_among(operands: Any) -> Any:
        kinds = {operand for operand in operands if isinstance(operand, _Lanes)}
        return kinds.pop() if len(kinds) == 1 and len(operands) == 2 else None

    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, operands: Any, keywords: Any) -> Any:
            return (lanes := lanes_among(operands)) and lanes(*operands)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = signature.return_type
        pairs = zip(arguments, signature.args, strict=True)
        left, right = (_spread(context, builder, value, given, lanes) for value, given in pairs)
        return _instruction(builder, name, isinstance(lanes.dtype, types.Float), left, right)

    for operands in (_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes):
        lower_builtin(function, *operands)(emit)


for _function, _name in {
    operator.add: "add",
    operator.iadd: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.and_: "and_",
    operator.lshift: "shl",
    operator.rshift: "ashr",
    operator.lt: "<",
    operator.gt: ">",
    operator.eq: "==",
    operator.ne: "!=",
    min: "min",
    max: "max",
}.items():
    _define(_function, _name)
