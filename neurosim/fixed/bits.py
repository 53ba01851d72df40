"""Word operations that mean the same on Python integers and in compiled code."""

from typing import Any

import numpy as np
from numba.core import types
from numba.extending import intrinsic, overload

from neurosim.jit import OPTIONS


def u32(value: int) -> int:
    """The low 32 bits, unsigned."""
    return value & 0xFFFF_FFFF


def bit_length(value: int) -> int:
    """The bits needed by a value that is not negative."""
    return value.bit_length()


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
