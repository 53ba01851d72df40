"""Word operations that mean the same on Python integers and in compiled code."""

from typing import Any, TypeVar

import numpy as np
from numba.core import cgutils, types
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


def reciprocal_of(divisor: int) -> int:
    """What `divide_to_odd` multiplies by."""
    return (1 << 2 * _HALF) // divisor


def divide_to_odd(value: int, divisor: int, reciprocal: int) -> int:
    """`value // divisor`, made odd if it is inexact. The divisor is positive, and the value's size is below 2**62."""
    quotient, remainder = divmod(value, divisor)
    return quotient | (remainder != 0)


def in_registers(record: Value) -> Value:
    """A private copy of a record. A loop that writes to arrays cannot change it, so reads it once and vectorises."""
    return record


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


@intrinsic  # type: ignore[untyped-decorator]
def _on_stack(typing_context: Any, record: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        copy = cgutils.alloca_once(builder, arguments[0].type.pointee)
        cgutils.raw_memcpy(builder, copy, arguments[0], context.get_constant(types.intp, 1), record.size)
        return copy

    return record(record), emit


@overload(in_registers, inline="always")
def _in_registers(record):  # type: ignore[no-untyped-def]
    return lambda record: _on_stack(record)
