"""Operations on words and memory that mean the same in Python and in compiled code."""

from collections import namedtuple
from functools import cache
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.containers import BaseTuple
from numba.extending import intrinsic, overload

from neurosim.jit import OPTIONS

Value = TypeVar("Value")

_HALF = 31  # bits in half of a dividend, or of a reciprocal
_LOW_HALF = (1 << _HALF) - 1


def u32(value: int) -> int:
    """The low 32 bits, unsigned."""
    return value & 0xFFFF_FFFF


def bit_length(value: int) -> int:
    """The bits needed by a value that is not negative."""
    return value.bit_length()


def bit_count(word: int) -> int:
    """The ones in a 64-bit word."""
    return (int(word) & (1 << 64) - 1).bit_count()


def reciprocal_of(divisor: int) -> int:
    """What `divide_to_odd` multiplies by."""
    return (1 << 2 * _HALF) // divisor


def divide_to_odd(value: int, divisor: int, reciprocal: int) -> int:
    """`value // divisor`, made odd if it is inexact. The divisor is positive, and the value's size is below 2**62."""
    quotient, remainder = divmod(value, divisor)
    return quotient | (remainder != 0)


def in_registers(record: Value) -> Value:
    """A record's fields, read once. A loop that writes to arrays would read them again and again, and not vectorise."""
    return record


def prefetch(array: Any, index: int) -> None:
    """Start to bring an entry into the cache. One that lies outside the array does no harm."""


@overload(u32, jit_options={"forceinline": True, **OPTIONS})
def _u32(value):  # type: ignore[no-untyped-def]
    return lambda value: np.uint32(value)  # a cast vectorises; a mask does not


@intrinsic  # type: ignore[untyped-decorator]
def _leading_zeros(typing_context: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctlz(arguments[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), emit


@overload(bit_length, jit_options={"forceinline": True, **OPTIONS})
def _bit_length(value):  # type: ignore[no-untyped-def]
    return lambda value: 64 - _leading_zeros(value)


@intrinsic  # type: ignore[untyped-decorator]
def _ones(typing_context: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, words: builder.ctpop(words[0])


@overload(bit_count, jit_options={"forceinline": True, **OPTIONS})
def _bit_count(word):  # type: ignore[no-untyped-def]
    return lambda word: _ones(word)


@overload(divide_to_odd, jit_options={"forceinline": True, **OPTIONS})
def _divide_to_odd(value, divisor, reciprocal):  # type: ignore[no-untyped-def]
    def by_multiplying(value, divisor, reciprocal):  # type: ignore[no-untyped-def]
        """Processors have no vector division, nor a vector product of more than 32 bits by 32."""
        size = abs(value)
        high, low = size >> _HALF & _LOW_HALF, size & _LOW_HALF
        by_high, by_low = reciprocal >> _HALF & 0xFFFF_FFFF, reciprocal & _LOW_HALF
        quotient = high * by_high + (high * by_low + low * by_high + (low * by_low >> _HALF) >> _HALF)
        rest = size - quotient * divisor  # the quotient is short by 1 at most
        quotient = quotient + 1 if rest >= divisor else quotient
        quotient = quotient if (rest == 0) | (rest == divisor) else quotient | 1
        return -quotient if value < 0 else quotient

    return by_multiplying


@cache
def _tuple_like(kind: Any) -> Any:
    """The type of a named tuple that is laid out as a record is. Each field is an int64, or another such record."""
    if not isinstance(kind, types.Record):
        return kind
    names, members = zip(*kind.members, strict=True)
    return BaseTuple.from_types([_tuple_like(member) for member in members], namedtuple("Fields", names))


@intrinsic  # type: ignore[untyped-decorator]
def _load_whole(typing_context: Any, record: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.bitcast(arguments[0], context.get_value_type(signature.return_type).as_pointer()))

    return _tuple_like(record)(record), emit


@overload(in_registers, jit_options={"forceinline": True, **OPTIONS})
def _in_registers(record):  # type: ignore[no-untyped-def]
    return lambda record: _load_whole(record)


@intrinsic  # type: ignore[untyped-decorator]
def _fetch_early(typing_context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        entry = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        hints = map(cgutils.int32_t, (0, 3, 1))  # for reading; keep it close; it is data
        builder.call(function, [builder.bitcast(entry, cgutils.voidptr_t), *hints])

    return types.void(array, types.int64), emit


@overload(prefetch, jit_options={"forceinline": True, **OPTIONS})
def _prefetch(array, index):  # type: ignore[no-untyped-def]
    return lambda array, index: _fetch_early(array, index)
