"""A constant matrix as a graph of shared adders. da4ml finds the graph; it is rebuilt here, in registers."""

from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
from amaranth import Cat, Const, Module, Shape, Signal, Value

from neurosim.arrays import Array, magnitude
from neurosim.errors import CheckError, LimitError, MissingToolError, NeurosimError
from neurosim_hdl.circuits import delayed
from neurosim_hdl.fpga.tools import EXTRA
from neurosim_hdl.frames import Field

_WEIGHT_BITS = 20  # da4ml works in float32


@dataclass(frozen=True)
class _Term:
    """`sign * 2**shift * (inputs @ coefficients)`. `copies[k]` holds the product, `level + k` cycles late."""

    name: str
    coefficients: Array
    copies: list[Value]
    level: int = 0
    shift: int = 0
    sign: int = 1

    def scaled(self, shift: int, negated: bool = False) -> "_Term":
        return replace(self, shift=self.shift + int(shift), sign=-self.sign if negated else self.sign)


def obstacle(weights: Array) -> NeurosimError | None:
    """Why these weights cannot be shared, if they cannot."""
    if not find_spec("da4ml"):
        return MissingToolError(f"the shared form needs da4ml; {EXTRA}")
    if magnitude(weights) >> _WEIGHT_BITS:
        return LimitError(f"the shared form takes weights of up to {_WEIGHT_BITS} bits; use form='pipelined'")
    return None


def _solve(weights: Array, inputs: Field) -> Any:
    """da4ml's adder graph for `inputs @ weights`."""
    if error := obstacle(weights):
        raise error
    from da4ml import cmvm

    ranges = [(inputs.low, inputs.high, 1.0)] * len(weights)
    return cmvm.solve(np.ascontiguousarray(weights, np.float32), qintervals=ranges, adder_size=1, carry_size=-1)


def shared_products(
    m: Module, weights: Array, field: Field, inputs: list[Value], go: Value, name: str
) -> tuple[list[tuple[int, Value]], int]:
    """Each column of `inputs @ weights`, as a sign and a value; and the cycles that they take."""
    graph = _Graph(m, field, go, name)
    units = np.eye(len(inputs), dtype=np.int64)
    terms: list[_Term | None] = [_Term(f"{name}_x{i}", units[i], [x]) for i, x in enumerate(inputs)]
    for part in _solve(weights, field).solutions:
        nodes: list[_Term | None] = []
        for op in part.ops:
            if op.opcode == -1:
                nodes.append(_scaled(terms[op.id0], part.inp_shifts[op.id0]))
            else:
                nodes.append(graph.add(nodes[op.id0], _scaled(nodes[op.id1], op.data, op.opcode == 1)))
        ends = zip(part.out_idxs, part.out_shifts, part.out_negs, strict=True)
        terms = [_scaled(nodes[index], shift, negated) if index >= 0 else None for index, shift, negated in ends]

    built = [t.sign * t.coefficients * 2.0**t.shift if t else np.zeros(len(inputs)) for t in terms]
    if not np.array_equal(np.transpose(built), weights):
        raise CheckError(f"{name}: da4ml's graph is not these weights; use form='pipelined'")
    cycles = max((term.level for term in terms if term), default=0)
    return [(t.sign, graph.at(t, cycles).shift_left(t.shift)) if t else (1, Const(0)) for t in terms], cycles


def _scaled(term: _Term | None, shift: int, negated: bool = False) -> _Term | None:
    return term and term.scaled(shift, negated)


@dataclass
class _Graph:
    m: Module
    inputs: Field
    go: Value
    name: str
    adders: int = 0

    def at(self, term: _Term, level: int) -> Value:
        while term.level + len(term.copies) <= level:
            name = f"{term.name}_late{len(term.copies)}"
            term.copies.append(delayed(self.m, term.copies[-1], name, self.go, data=True))
        return term.copies[level - term.level]

    def add(self, one: _Term | None, other: _Term | None) -> _Term | None:
        """A register keeps each adder on a carry chain: synthesis would melt a tree of them into LUTs."""
        if not (one and other):
            return one or other
        low, high = sorted((one, other), key=lambda term: term.shift)
        gap, level, sign = high.shift - low.shift, max(low.level, high.level), low.sign * high.sign
        coefficients = low.coefficients + sign * (high.coefficients << gap)
        ends = coefficients * self.inputs.low, coefficients * self.inputs.high
        shape = Shape.cast(range(int(np.minimum(*ends).sum()), int(np.maximum(*ends).sum()) + 1))
        result = Signal(shape, name=f"{self.name}_adder{self.adders}", reset_less=True)
        self.adders += 1

        # The bits below the higher term need no adder.
        below, above = Const(0, gap) | self.at(low, level), self.at(high, level)
        upper = below.shift_right(gap) + above if sign > 0 else below.shift_right(gap) - above
        with self.m.If(self.go):
            self.m.d.sync += result.eq(Cat(below[:gap], (upper | Const(0, len(result)))[: len(result)]))
        return _Term(result.name, coefficients, [result], level + 1, low.shift, low.sign)
