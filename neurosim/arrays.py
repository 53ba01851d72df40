"""The checks that every number and array from a user passes through."""

import sys
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from neurosim.errors import InputError

Array: TypeAlias = NDArray[Any]

EXACT_IN_FLOAT = 2**53
_LARGEST_FLOAT = sys.float_info.max
# A sum of squares below this has no term that is large, or not finite.
_SURELY_EXACT = np.float64(EXACT_IN_FLOAT // 2) ** 2


class Unshared(np.ndarray[Any, Any]):
    """A view of an array that nobody else holds, so that it can be kept without a copy."""


def numbers(values: Any, what: str) -> Array:
    """`values` as a finite array of integers or floats, in which no integer has lost a bit."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{what} has rows of different lengths; make them all the same") from None
    if array.dtype == bool:
        return array.astype(np.int8)
    if array.dtype == object and all(isinstance(value, Real) for value in array.flat):
        if any(abs(value) > _LARGEST_FLOAT for value in array.flat):
            raise InputError(f"{what} is too large for any format; scale it down")
        array = array.astype(np.float64)
    if array.dtype.kind not in "iuf":
        raise InputError(f"{what} must be real numbers, not {repr(values)[:40].splitlines()[0]}")
    if array.dtype.kind == "i" or (array.dtype.kind == "u" and array.itemsize < 8):
        return array
    if array.dtype.kind == "f" and array.flags.c_contiguous and np.vdot(array, array) < _SURELY_EXACT:  # in one pass
        return array
    peak = magnitude(array)
    if not np.isfinite(float(peak)):
        place = first_place(~np.isfinite(array))
        raise InputError(f"{what}{list(place) or ''} is {array[place]}; give a finite number")
    if array.dtype.kind == "u" and peak >= 2**63:
        raise InputError(f"{what} has an integer past 63 bits; scale it down")
    if array.dtype.kind == "f" and peak >= EXACT_IN_FLOAT and _rounded(values, array):
        raise InputError(f"{what} has an integer too large to keep exactly beside fractions; scale it down")
    return array


def whole_numbers(values: Any, what: str, least: int | None = None) -> Array:
    """`values` as integers, none of them below `least`."""
    array = numbers(values, what)
    wrong = np.zeros(array.shape, bool) if least is None else array < least
    if array.dtype.kind == "f":
        wrong = wrong | (array != np.rint(array))
    if wrong.any():
        place = first_place(wrong)
        bound = "" if least is None else f" of at least {least}"
        raise InputError(f"{what}{list(place) or ''} is {array[place]}; give a whole number{bound}")
    if magnitude(array) >= 2**63:
        raise InputError(f"{what} is past 63 bits; give a smaller number")
    return array.astype(np.int64, copy=False)


def number(value: Any, what: str, least: float | None = None) -> float:
    """One finite number, not below `least`."""
    single: float = value if _is_everyday(value) else _single(numbers(value, what), what)
    if least is not None and single < least:
        raise InputError(f"{what} is {single}; give a number of at least {least}")
    return single


def whole_number(value: Any, what: str, least: int | None = None) -> int:
    if _is_everyday(value) and value % 1 == 0 and (least is None or value >= least):
        return int(value)
    return int(_single(whole_numbers(value, what, least), what))


def per_pe(values: Array, size: int, what: str) -> Array:
    """One value for each of `size` PEs, from one value or from `size` of them."""
    if values.shape not in ((), (size,)):
        raise InputError(f"{what} has shape {values.shape}; give one value, or one for each of the {size} PEs")
    return np.broadcast_to(values, size)


def magnitude(array: Array) -> Any:
    """The largest absolute value, as a Python number; 0 for an empty array."""
    if array.size <= 1:
        return abs(array.item()) if array.size else 0
    return max(np.maximum.reduce(array, None).item(), -np.minimum.reduce(array, None).item())


def first_place(mask: Array) -> tuple[int, ...]:
    return tuple(int(axis) for axis in np.unravel_index(np.argmax(mask), np.shape(mask)))


def narrowest_integer(peak: int) -> np.dtype[Any]:
    """The narrowest signed type that holds both `peak` and `-peak`."""
    return np.min_scalar_type(-peak - 1)


def _is_everyday(value: Any) -> bool:
    """Whether it is a Python number that needs no trip through NumPy."""
    return type(value) in (int, float) and abs(value) < EXACT_IN_FLOAT


def _single(array: Array, what: str) -> Any:
    if array.ndim:
        raise InputError(f"{what} has shape {array.shape}; give one number")
    return array.item()


def _rounded(values: Any, floats: Array) -> bool:
    return not isinstance(values, np.ndarray) and bool((np.array(values, object) != floats.astype(object)).any())
