"""Exact arithmetic on values of any shape."""

from collections.abc import Sequence

from amaranth import Cat, Const, Mux, Value


def signed(value: Value) -> Value:
    return value if value.shape().signed else Cat(value, Const(0, 1)).as_signed()


def times(value: Value, factor: int) -> Value:
    """The product with a constant, whose powers of two cost only wires."""
    if factor == 0:
        return Const(0)
    twos = (factor & -factor).bit_length() - 1
    odd = factor >> twos
    return (value if odd == 1 else -value if odd == -1 else value * odd).shift_left(twos)


def plus(value: Value, constant: int) -> Value:
    return value + constant if constant else value


def exceeds(value: Value | int, bound: Value | int) -> Value:
    """`value > bound`, as the sign of a difference."""
    return (Value.cast(bound) - value)[-1]


def at_most(value: Value, bound: Value) -> Value:
    """The lesser of two values that are not negative."""
    return Mux(exceeds(value, bound), bound, value)[: min(len(value), len(bound))]


def pick(values: Sequence[Value], index: Value) -> Value:
    """`values[index]`, by a tree of multiplexers."""
    for bit in index:
        pairs = [values[start : start + 2] for start in range(0, len(values), 2)]
        values = [Mux(bit, pair[1], pair[0]) if len(pair) == 2 else pair[0] for pair in pairs]
    return values[0]
