"""Exact arithmetic on values of any shape. What is known at export costs no circuit."""

from collections.abc import Sequence

from amaranth import Cat, Const, Mux, Value

from neurosim_hdl.circuits import exceeds, total

ALWAYS = Const(1)
NARROW_BITS = 3  # a factor of this many bits is cheaper as a few adders: chips have few multipliers


def is_constant(value: Value, number: int) -> bool:
    return isinstance(value, Const) and value.value == number


def signed(value: Value) -> Value:
    return value if value.shape().signed else Cat(value, Const(0, 1)).as_signed()


def both(first: Value, second: Value) -> Value:
    """The AND of two conditions."""
    if is_constant(first, 1):
        return second
    return first if is_constant(second, 1) else first & second


def choose(condition: Value, if_true: Value, if_false: Value) -> Value:
    if isinstance(condition, Const):
        return if_true if condition.value else if_false
    return Mux(condition, if_true, if_false)


def sum_of(terms: Sequence[Value]) -> Value:
    return total([term for term in terms if not is_constant(term, 0)])


def times(value: Value, factor: int) -> Value:
    """The product with a constant. A sum or difference of two powers of two needs no multiplier."""
    if isinstance(value, Const):
        return Const(value.value * factor)
    if factor == 0:
        return Const(0)
    twos = (factor & -factor).bit_length() - 1
    odd = factor >> twos
    if odd == -1:
        value = -value
    elif (odd - 1).bit_count() == 1:
        value = times(value, odd - 1) + value
    elif odd != 1 and (odd + 1).bit_count() == 1:
        value = times(value, odd + 1) - value
    elif odd != 1:
        value = value * odd
    return value.shift_left(twos)


def needs_multiplier(factor: int) -> bool:
    odd = factor // (factor & -factor) if factor else 1
    return abs(odd) != 1 and 1 not in ((odd - 1).bit_count(), (odd + 1).bit_count())


def product(left: Value, right: Value) -> Value:
    if isinstance(left, Const):
        return times(right, left.value)
    if isinstance(right, Const):
        return times(left, right.value)
    narrow, wide = sorted((left, right), key=len)
    if len(narrow) > NARROW_BITS:
        return left * right
    terms = [Mux(bit, wide, 0).shift_left(place) for place, bit in enumerate(narrow)]
    if not narrow.shape().signed:
        return total(terms)
    *positive, negative = terms
    return total(positive) - negative if positive else -negative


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
