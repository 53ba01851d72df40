"""Small circuits that the cores share."""

from collections.abc import Sequence
from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value

from neurosim.fixed.rounding import Rounder
from neurosim_hdl.frames import Field, signed_bits


def unit(m: Module, name: str, purpose: str) -> Module:
    """A new submodule of `m`. In the Verilog it has `purpose` as a comment, and a port for each signal it shares."""
    submodule = Module()
    submodule.__doc__ = purpose
    m.submodules[name] = submodule
    return submodule


def delayed(m: Module, value: Value, name: str, enable: Value | int = 1, *, data: bool = False) -> Signal:
    """A register that holds `value` one cycle later. With `data` it has no reset, which saves logic."""
    register = Signal(value.shape(), name=name, reset_less=data)
    with m.If(enable):
        m.d.sync += register.eq(value)
    return register


def later(m: Module, valid: Value, cycles: int, name: str, enable: Value) -> Value:
    """A valid flag, after `cycles` cycles in which `enable` is high."""
    for cycle in range(cycles):
        valid = delayed(m, valid, f"{name}_valid_{cycle}", enable)
    return valid


def named(m: Module, value: Value, name: str) -> Signal:
    """A wire that carries `value`, so that it has a name in the Verilog and is built only once."""
    wire = Signal(value.shape(), name=name)
    m.d.comb += wire.eq(value)
    return wire


class StepCounter(NamedTuple):
    number: Value
    is_last: Value  # whether the next step takes it back to 0


def count_to(m: Module, count: int, step: Value, name: str, restart: Value | None = None) -> StepCounter:
    """A counter of steps from 0 to `count - 1`."""
    if count == 1:
        return StepCounter(Const(0), Const(1))
    counter = Signal(range(count), name=name)
    wraps = counter == count - 1
    if restart is not None:
        wraps |= restart
    last = named(m, wraps, f"{name}_last")
    following = counter + 1 if count > 2 else 1
    with m.If(step):
        m.d.sync += counter.eq(Mux(last, 0, following))
    return StepCounter(counter, last)


def total(terms: Sequence[Value]) -> Value:
    """The exact sum, by a balanced tree of adders."""
    if not terms:
        return Const(0)
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    return total(terms[:half]) + total(terms[half:])


def index_of(one_hot: Value) -> Value:
    """The position of the one bit that is set."""
    index_bits = []
    for bit in range((len(one_hot) - 1).bit_length()):
        mask = sum(1 << position for position in range(len(one_hot)) if position >> bit & 1)
        index_bits.append((one_hot & mask).any())
    return Cat(index_bits)


def select(one_hot: Value, choices: Sequence[Value], otherwise: Value) -> Value:
    """The choice whose bit is set, or `otherwise` if none is."""
    selected = otherwise
    for bit, choice in zip(one_hot, choices, strict=True):
        selected = Mux(bit, choice, selected)
    return selected


def plus(value: Value, constant: int) -> Value:
    """`value + constant`, with no adder if the constant is 0."""
    return value + constant if constant else value


def exceeds(value: Value | int, bound: Value | int) -> Value:
    """`value > bound`, as the sign of a difference."""
    return (Value.cast(bound) - value)[-1]


def positive(value: Value) -> Value:
    """Whether a signed value is above zero."""
    return ~value[-1] & value.any()


def round_off(value: Value, rounder: Rounder) -> Value:
    """`neurosim.fixed.rounding.round_off` for a signed value, in any mode but the stochastic one."""
    if not rounder.shift:
        return value
    if rounder.negative:
        sign = value[-1]
        offset = Mux(sign, rounder.add + rounder.negative, rounder.add)
    elif rounder.odd:
        lowest_kept = value[min(rounder.shift, len(value) - 1)]
        offset = Mux(lowest_kept, rounder.add + rounder.odd, rounder.add)
    else:
        return plus(value, rounder.add).shift_right(rounder.shift)
    return (value + offset).shift_right(rounder.shift)


def apply_overflow(value: Value, rounder: Rounder) -> Value:
    """`neurosim.fixed.rounding.apply_overflow` for a signed value. The result has the shape of the word."""
    is_signed = rounder.low < 0
    magnitude_bits = signed_bits(rounder.low, rounder.high) - 1
    bits = magnitude_bits + is_signed
    extended = Cat(value, value[-1].replicate(max(bits + 1 - len(value), 0)))
    word = extended[:bits]
    if not rounder.wrap:
        upper = extended[magnitude_bits:]  # copies of the sign, or zeros, if the value fits
        fits = upper.all() | ~upper.any() if is_signed else ~upper.any()
        saturated = Mux(extended[-1], rounder.low % (1 << bits), rounder.high)
        word = Mux(fits, word, saturated)[:bits]
    return word.as_signed() if is_signed else word


def packed(field: Field, numbers: Sequence[Value]) -> Value:
    """`numbers` side by side, each with the bits of `field`."""
    return Cat(resized(number, field.bits) for number in numbers)


def resized(number: Value, bits: int) -> Value:
    """The low `bits` of `number`, which is extended as its sign requires."""
    filler = number[-1] if number.shape().signed else Const(0, 1)
    return Cat(number, filler.replicate(max(bits - len(number), 0)))[:bits]
