"""A constant matrix as a graph of shared adders. da4ml finds the graph; it is rebuilt here, in registers."""

from dataclasses import dataclass, replace
from importlib import metadata
from typing import Any, NamedTuple

import numpy as np
from amaranth import Cat, Const, Module, Shape, Signal, Value

from neurosim.arrays import Array, magnitude
from neurosim.errors import CheckError, LimitError, MissingToolError, NeurosimError
from neurosim_hdl.circuits import delayed
from neurosim_hdl.frames import Field

_WEIGHT_BITS = 20  # da4ml works in float32
_DA4ML_SERIES = "0.6."  # its graphs change their layout from one series to the next
_INPUT_OPCODE = -1
_SUBTRACT_OPCODE = 1


class SignedValue(NamedTuple):
    """`sign * value`. The sign is left to the next adder, where it is free."""

    sign: int
    value: Value


@dataclass(frozen=True)
class _Term:
    """`sign * 2**shift * (inputs @ coefficients)`. `copies[k]` holds the product, `level + k` cycles late."""

    name: str
    coefficients: Array
    copies: list[Value]
    level: int = 0
    shift: int = 0
    sign: int = 1


def _scaled(term: _Term | None, shift: int, negated: bool = False) -> _Term | None:
    """None stands for a term that is always zero."""
    if term is None:
        return None
    return replace(term, shift=term.shift + int(shift), sign=-term.sign if negated else term.sign)


def sharing_obstacle(weights: Array) -> NeurosimError | None:
    """The reason why these weights cannot take the shared form, or None if they can."""
    try:
        version = metadata.version("da4ml")
    except metadata.PackageNotFoundError:
        version = ""
    if not version.startswith(_DA4ML_SERIES):
        return MissingToolError(
            f'the shared form needs da4ml; run `pip install "da4ml=={_DA4ML_SERIES}*"`, which has wheels for '
            "x86-64 Linux and for Apple silicon from macOS 15, or use another form"
        )
    if magnitude(weights) >> _WEIGHT_BITS:
        return LimitError(f"the shared form takes weights of up to {_WEIGHT_BITS} bits; use form='pipelined'")
    return None


def _solve(weights: Array, inputs: Field) -> Any:
    """da4ml's adder graph for `inputs @ weights`, which must have no `sharing_obstacle`."""
    from da4ml import cmvm

    ranges = [(inputs.low, inputs.high, 1.0)] * len(weights)
    return cmvm.solve(np.ascontiguousarray(weights, np.float32), qintervals=ranges, adder_size=1, carry_size=-1)


def shared_products(
    m: Module, weights: Array, field: Field, inputs: list[Value], advance: Value, name: str
) -> tuple[list[SignedValue], int]:
    """Each column of `inputs @ weights`, and the cycles that they take."""
    graph = _AdderGraph(m, field, advance, name)
    identity = np.eye(len(inputs), dtype=np.int64)
    terms: list[_Term | None] = [
        _Term(f"{name}_x{number}", identity[number], [value]) for number, value in enumerate(inputs)
    ]
    for solution in _solve(weights, field).solutions:
        terms = graph.build(solution, terms)

    built = np.zeros(weights.shape)
    for column, term in enumerate(terms):
        if term:
            built[:, column] = term.sign * term.coefficients * 2.0**term.shift
    if not np.array_equal(built, weights):
        raise CheckError(f"{name}: da4ml's graph is not these weights; use form='pipelined'")

    cycles = max((term.level for term in terms if term), default=0)
    products = []
    for term in terms:
        if term:
            products.append(SignedValue(term.sign, graph.at_level(term, cycles).shift_left(term.shift)))
        else:
            products.append(SignedValue(1, Const(0)))
    return products, cycles


@dataclass
class _AdderGraph:
    m: Module
    inputs: Field
    advance: Value
    name: str
    adders: int = 0

    def build(self, solution: Any, inputs: list[_Term | None]) -> list[_Term | None]:
        """The outputs of one stage of da4ml's graph."""
        nodes: list[_Term | None] = []
        for operation in solution.ops:
            if operation.opcode == _INPUT_OPCODE:
                nodes.append(_scaled(inputs[operation.id0], solution.inp_shifts[operation.id0]))
            else:
                operand = _scaled(nodes[operation.id1], operation.data, operation.opcode == _SUBTRACT_OPCODE)
                nodes.append(self.add(nodes[operation.id0], operand))
        outputs = zip(solution.out_idxs, solution.out_shifts, solution.out_negs, strict=True)
        return [_scaled(nodes[index], shift, negated) if index >= 0 else None for index, shift, negated in outputs]

    def at_level(self, term: _Term, level: int) -> Value:
        """The term's product, delayed until it is `level` cycles late."""
        while term.level + len(term.copies) <= level:
            name = f"{term.name}_late{len(term.copies)}"
            term.copies.append(delayed(self.m, term.copies[-1], name, self.advance, data=True))
        return term.copies[level - term.level]

    def add(self, first: _Term | None, second: _Term | None) -> _Term | None:
        """A registered sum. The register keeps it on a carry chain: synthesis would merge bare adders into LUTs."""
        if first is None or second is None:
            return first or second
        low, high = sorted((first, second), key=lambda term: term.shift)
        gap = high.shift - low.shift
        level = max(low.level, high.level)
        relative_sign = low.sign * high.sign
        coefficients = low.coefficients + relative_sign * (high.coefficients << gap)
        result = Signal(self._shape(coefficients), name=f"{self.name}_adder{self.adders}", reset_less=True)
        self.adders += 1

        # The bits below the higher term need no adder. An OR with zeros extends a value to that width.
        low_value = Const(0, gap) | self.at_level(low, level)
        high_value = self.at_level(high, level)
        overlap = low_value.shift_right(gap)
        upper_bits = overlap + high_value if relative_sign > 0 else overlap - high_value
        extended = upper_bits | Const(0, len(result))
        with self.m.If(self.advance):
            self.m.d.sync += result.eq(Cat(low_value[:gap], extended[: len(result)]))
        return _Term(result.name, coefficients, [result], level + 1, low.shift, low.sign)

    def _shape(self, coefficients: Array) -> Shape:
        """The narrowest shape for `inputs @ coefficients`."""
        at_low = coefficients * self.inputs.low
        at_high = coefficients * self.inputs.high
        least = int(np.minimum(at_low, at_high).sum())
        greatest = int(np.maximum(at_low, at_high).sum())
        return Shape.cast(range(least, greatest + 1))
