"""Exact arithmetic on values of any shape."""

from collections.abc import Sequence

from amaranth import Cat, Const, Mux, Value

from neurosim_hdl.circuits import exceeds, total


def signed(value: Value) -> Value:
    return value if value.shape().signed else Cat(value, Const(0, 1)).as_signed()


def times(value: Value, factor: int) -> Value:
    """The product with a constant. A sum or difference of two powers of two needs no multiplier."""
    if factor == 0:
        return Const(0)
    twos = (factor & -factor).bit_length() - 1
    odd = factor >> twos
    if abs(odd) == 1:
        value = value if odd > 0 else -value
    elif (odd - 1).bit_count() == 1:
        value = times(value, odd - 1) + value
    elif (odd + 1).bit_count() == 1:
        value = times(value, odd + 1) - value
    else:
        value = value * odd
    return value.shift_left(twos)


def product(left: Value, right: Value) -> Value:
    """A factor of one or two bits needs no multiplier either: chips have few."""
    narrow, wide = sorted((left, right), key=len)
    if len(narrow) > 2:
        return left * right
    places = [1, 2][: len(narrow)]
    places[-1] *= -1 if narrow.shape().signed else 1
    return total([Mux(bit, times(wide, place), 0) for bit, place in zip(narrow, places, strict=True)])


def at_most(value: Value, bound: Value) -> Value:
    """The lesser of two values that are not negative."""
    return Mux(exceeds(value, bound), bound, value)[: min(len(value), len(bound))]


def pick(values: Sequence[Value], index: Value) -> Value:
    """`values[index]`, by a tree of multiplexers."""
    if isinstance(index, Const):
        return values[index.value]
    for bit in index:
        pairs = [values[start : start + 2] for start in range(0, len(values), 2)]
        values = [Mux(bit, pair[1], pair[0]) if len(pair) == 2 else pair[0] for pair in pairs]
    return values[0]
