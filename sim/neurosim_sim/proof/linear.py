"""Exact integers, as linear forms over unknowns and over quotients `floor(form / 2**shift)`.

No solver can compare two long sums of products bit by bit. As linear forms, equal sums simply cancel, however
they were sliced, extended and joined on the way. The solver gets only what is left.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import z3

from neurosim_hdl.frames import signed_bits

Term: TypeAlias = z3.BitVecRef


@dataclass(frozen=True, eq=False)
class Unknown:
    """An integer that only the solver can look into. Its `term` is in two's complement."""

    term: Term
    low: int
    high: int

    @cached_property
    def _identity(self) -> int:
        return int(self.term.get_id())  # the solver keeps one copy of equal terms

    def __hash__(self) -> int:
        return self._identity

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Unknown) and self._identity == other._identity


@dataclass(frozen=True)
class Quotient:
    """`dividend >> shift`."""

    dividend: "LinearForm"
    shift: int

    @property
    def low(self) -> int:
        return self.dividend.low >> self.shift

    @property
    def high(self) -> int:
        return self.dividend.high >> self.shift

    @cached_property
    def term(self) -> Term:
        whole = self.dividend.term
        return z3.Extract(whole.size() - 1, self.shift, whole)


class LinearForm:
    """`constant + sum(factor * part)`, which lies from `low` to `high`. Forms that are `==` have equal values."""

    def __init__(self, constant: int = 0, factors: Mapping[Unknown | Quotient, int] | None = None) -> None:
        self.constant = constant
        self.factors = {part: factor for part, factor in (factors or {}).items() if factor}

    @classmethod
    def of(cls, term: Term, signed: bool) -> "LinearForm":
        """The integer that the bits of `term` stand for."""
        count = 1 << term.size()
        unknown = Unknown(term, -count // 2, count // 2 - 1) if signed else Unknown(z3.ZeroExt(1, term), 0, count - 1)
        return cls(0, {unknown: 1})

    @cached_property
    def low(self) -> int:
        ends = (factor * (part.low if factor > 0 else part.high) for part, factor in self.factors.items())
        return self.constant + sum(ends)

    @cached_property
    def high(self) -> int:
        ends = (factor * (part.high if factor > 0 else part.low) for part, factor in self.factors.items())
        return self.constant + sum(ends)

    @cached_property
    def term(self) -> Term:
        """Its value for the solver, in two's complement."""
        if self.constant == -1 and list(self.factors.values()) == [-1]:
            return ~self.inverse.term  # inverters are far easier for the solver than a subtraction
        width = signed_bits(self.low, self.high)
        addends = [z3.BitVecVal(self.constant, width)] if self.constant or not self.factors else []
        for part, factor in self.factors.items():
            addend = sign_extended(part.term, width)
            if abs(factor) != 1:
                addend = addend * abs(factor)
            addends.append(addend if factor > 0 else -addend)
        return sum(addends[1:], addends[0])

    @cached_property
    def inverse(self) -> "LinearForm":
        """The integer with every bit inverted."""
        return self * -1 - 1

    @cached_property
    def _hash(self) -> int:
        return hash((self.constant, frozenset(self.factors.items())))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LinearForm) and self.constant == other.constant and self.factors == other.factors

    def __add__(self, other: "LinearForm | int") -> "LinearForm":
        if not isinstance(other, LinearForm):
            return LinearForm(self.constant + other, self.factors)
        factors = dict(self.factors)
        for part, factor in other.factors.items():
            factors[part] = factors.get(part, 0) + factor
        return LinearForm(self.constant + other.constant, factors)

    __radd__ = __add__

    def __sub__(self, other: "LinearForm | int") -> "LinearForm":
        return self + other * -1

    def __mul__(self, other: "LinearForm | int") -> "LinearForm":
        if not isinstance(other, LinearForm):
            return LinearForm(self.constant * other, {part: factor * other for part, factor in self.factors.items()})
        if not other.factors:
            return self * other.constant
        if not self.factors:
            return other * self.constant
        width = self.term.size() + other.term.size()
        return LinearForm.of(sign_extended(self.term, width) * sign_extended(other.term, width), signed=True)

    def __rshift__(self, shift: int) -> "LinearForm":
        """Equal quotients must be written alike, or they would not cancel."""
        if not shift:
            return self
        for part, factor in self.factors.items():
            if isinstance(part, Quotient) and factor == 1:  # ((a >> j) + b) >> k is (a + (b << j)) >> (j + k)
                rest = self - LinearForm(0, {part: 1})
                return (part.dividend + rest * (1 << part.shift)) >> (part.shift + shift)
        shift = min(shift, signed_bits(self.low, self.high) - 1)  # higher bits only repeat the sign
        if self.low >> shift == self.high >> shift:
            return LinearForm(self.low >> shift)
        if not shift:
            return self
        if all(factor % 2 == 0 for factor in self.factors.values()):
            half = LinearForm(self.constant >> 1, {part: factor // 2 for part, factor in self.factors.items()})
            return half >> (shift - 1)
        return LinearForm(0, {Quotient(self, shift): 1})

    def __and__(self, mask: int) -> "LinearForm":
        """The low bits. `mask` must be one less than a power of two."""
        return self - (self >> mask.bit_length()) * (mask + 1)

    def __lt__(self, other: "LinearForm | int") -> "LinearForm":
        """1 if it is less, or else 0."""
        difference = self - other
        return (difference >> signed_bits(difference.low, difference.high)) * -1

    def congruent(self, width: int) -> "LinearForm":
        """A form with the same `width` low bits, without the quotients that only change higher ones."""
        modulus = 1 << width
        kept = {part: factor for part, factor in self.factors.items() if factor % modulus or isinstance(part, Unknown)}
        return LinearForm(self.constant, kept)


def sign_extended(term: Term, width: int) -> Term:
    """`term`, extended or cut to `width` bits."""
    if width == term.size():
        return term
    return z3.SignExt(width - term.size(), term) if width > term.size() else z3.Extract(width - 1, 0, term)
