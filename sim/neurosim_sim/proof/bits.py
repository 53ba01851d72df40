"""The bits of symbolic integers, and the gates that work on them. A word has its lowest bit first."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import z3

from neurosim_sim.proof.linear import LinearForm, Term, sign_extended


class Bit(NamedTuple):
    """The bit of `number` that is worth `2**place`, in two's complement."""

    number: LinearForm
    place: int


class _Run(NamedTuple):
    """Neighbouring bits of one number: those from `start` up to `stop`."""

    number: LinearForm
    start: int
    stop: int


Bits: TypeAlias = Sequence[Bit]
ZERO = Bit(LinearForm(0), 0)
ONE = Bit(LinearForm(1), 0)


def bits_of(number: LinearForm, width: int) -> list[Bit]:
    if not number.factors:
        return [ONE if number.constant >> place & 1 else ZERO for place in range(width)]
    used = min(number.high.bit_length(), width) if number.low >= 0 else width
    return [Bit(number, place) for place in range(used)] + [ZERO] * (width - used)


def number_of(bits: Bits, signed: bool = False) -> LinearForm:
    constant = sum(1 << place for place, bit in enumerate(bits) if bit is ONE)
    total = LinearForm(constant)
    place = 0
    for run in _runs(bits):
        length = run.stop - run.start
        if run.number.factors:
            total += ((run.number >> run.start) - (run.number >> run.stop) * (1 << length)) * (1 << place)
        place += length
    if signed and bits:
        total -= number_of(bits[-1:]) * (1 << len(bits))
    return total


def term_of(bits: Bits) -> Term:
    parts = []
    for run in _runs(bits):
        whole = run.number.term
        parts.append(z3.Extract(run.stop - 1, run.start, sign_extended(whole, max(run.stop, whole.size()))))
    return z3.Concat(parts[::-1]) if len(parts) > 1 else parts[0]


def bits_of_term(term: Term) -> list[Bit]:
    return bits_of(LinearForm.of(term, signed=term.size() > 1), term.size())


def unknown_bits(width: int) -> list[Bit]:
    return bits_of_term(z3.FreshConst(z3.BitVecSort(width)))


def _runs(bits: Bits) -> Iterator[_Run]:
    first = 0
    for position, bit in enumerate(bits, start=1):
        following = bits[position] if position < len(bits) else None
        if following is None or following.number is not bit.number or following.place != bit.place + 1:
            yield _Run(bit.number, bits[first].place, bit.place + 1)
            first = position


def inverted(bit: Bit) -> Bit:
    if bit is ZERO or bit is ONE:
        return ONE if bit is ZERO else ZERO
    return Bit(bit.number.inverse, bit.place)


def gate(operator: Callable[[Any, Any], Any], first: Bit, second: Bit) -> Bit:
    """The AND, OR or XOR of two bits."""
    for known, other in ((first, second), (second, first)):
        if known is ZERO or known is ONE:
            if_zero = operator(known is ONE, False)
            if_one = operator(known is ONE, True)
            if if_zero == if_one:
                return ONE if if_one else ZERO
            return other if if_one else inverted(other)
    (result,) = bits_of_term(operator(term_of([first]), term_of([second])))
    return result


def chosen(select: Bit, if_one: Bits, if_zero: Bits) -> Bits:
    return bits_of_term(z3.If(term_of([select]) == 1, term_of(if_one), term_of(if_zero)))
