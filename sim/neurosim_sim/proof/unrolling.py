"""The symbolic values of a circuit's nets, over a few clock cycles."""

import operator
from collections.abc import Sequence
from functools import partial, reduce

from neurosim_sim.proof.bits import ONE, ZERO, Bit, Bits, bits_of, chosen, gate, inverted, number_of
from neurosim_sim.proof.circuit import MEMORY_READ, REGISTER, UNDEFINED, Cell, FlatCircuit, Net
from neurosim_sim.proof.doubt import BeyondProof, Doubt
from neurosim_sim.proof.linear import LinearForm
from neurosim_sim.proof.solver import CutSolver

_ARITHMETIC = {"$add": operator.add, "$sub": operator.sub, "$mul": operator.mul}
_COMPARISONS = ("$eq", "$ne", "$lt", "$le", "$gt", "$ge")
_GATES = {"and": operator.and_, "or": operator.or_, "xor": operator.xor, "bool": operator.or_}


class Unrolling:
    """Works back from the nets that are read to those that were given, in cycles counted from 0.

    To reach anything else raises `Doubt`: an input or an undriven wire, or a register in cycle 0. So a value that is
    read depends on nothing but what was given, and no x can reach it in a simulator either.
    """

    def __init__(self, circuit: FlatCircuit, solver: CutSolver) -> None:
        self.circuit = circuit
        self.solver = solver
        self.registers: dict[Cell, None] = {}  # those that were read through, in order
        self._given: dict[tuple[Net, int], Bit] = {}
        self._outputs: dict[tuple[Cell, int], Bits] = {}

    def give(self, nets: Sequence[Net], cycle: int, bits: Bits) -> None:
        """Take it that `nets` hold `bits` in this cycle, whatever drives them."""
        for net, bit in zip(nets, bits, strict=True):
            if net > UNDEFINED:
                self._given[net, cycle] = bit

    def read(self, nets: Sequence[Net], cycle: int) -> list[Bit]:
        bits = []
        for net in nets:
            if net < UNDEFINED:
                bits.append(ONE if net else ZERO)
            elif (net, cycle) in self._given:
                bits.append(self._given[net, cycle])
            else:
                bits.append(self._driven(net, cycle))
        return bits

    def _driven(self, net: Net, cycle: int) -> Bit:
        driver = self.circuit.drivers.get(net)
        if driver is None or (driver.cell.kind == REGISTER and cycle == 0):
            raise Doubt(f"it depends on {self.circuit.name_of(net)}, at a time when that may hold anything")
        key = (driver.cell, cycle)
        if key not in self._outputs:
            self.solver.deadline.seconds_left()
            self._outputs[key] = self._output(driver.cell, cycle)
        return self._outputs[key][driver.place]

    def _output(self, cell: Cell, cycle: int) -> Bits:
        if cell.kind == REGISTER:
            self.registers[cell] = None
            return self.read(cell.inputs["D"], cycle - 1)
        if cell.kind == MEMORY_READ:
            return self._word(cell, self.read(cell.inputs["ADDR"], cycle))
        if cell.kind == "$mux":
            return self._selected(cell, cycle)
        operands = [self.read(cell.inputs[port], cycle) for port in sorted(cell.inputs)]
        signed = all(cell.parameters[f"{port}_SIGNED"] != "0" for port in cell.inputs)
        output = _operate(cell.kind, operands, signed, len(cell.output))
        if cell.kind in _COMPARISONS and output[0].number.factors:
            self.solver.conditions.append(output[0])
        return output

    def _selected(self, cell: Cell, cycle: int) -> Bits:
        if_zero = cell.inputs["A"]
        if_one = cell.inputs["B"]
        for unused, used in ((if_zero, if_one), (if_one, if_zero)):
            # The result of an inner `if` is left undefined where the outer one will not choose it.
            if set(unused) == {UNDEFINED} and "$procmux$" in cell.name:
                return self.read(used, cycle)
        (select,) = self.read(cell.inputs["S"], cycle)
        if select is ZERO or select is ONE:
            return self.read(if_one if select is ONE else if_zero, cycle)
        return chosen(select, self.read(if_one, cycle), self.read(if_zero, cycle))

    def _word(self, cell: Cell, address: Bits) -> Bits:
        memory = self.circuit.memory_of(cell)
        if memory.writable:
            raise BeyondProof("the Verilog reads a memory that can be written, which a proof cannot model")
        place = number_of(address)
        reachable = range(1 << len(address)) if place.factors else [place.constant]
        if not all(each in memory.words for each in reachable):
            raise BeyondProof("the Verilog may read a word that its memory lacks, which a proof cannot model")
        if not place.factors:
            return bits_of(LinearForm(memory.words[place.constant]), memory.width)
        return self.solver.look_up(tuple(memory.words[each] for each in reachable), memory.width, address)


def _operate(kind: str, operands: Sequence[Bits], signed: bool, width: int) -> Bits:
    """The output of one of Yosys's operators."""
    if kind in _ARITHMETIC:
        first, second = (number_of(operand, signed) for operand in operands)
        return bits_of(_ARITHMETIC[kind](first, second).congruent(width), width)
    if kind == "$neg":
        return _operate("$sub", [[ZERO], *operands], signed, width)
    if kind in ("$pos", "$not"):
        extended = _extended(operands[0], signed, width)
        return extended if kind == "$pos" else [inverted(bit) for bit in extended]
    if kind in ("$and", "$or", "$xor"):
        pairs = zip(*(_extended(operand, signed, width) for operand in operands), strict=True)
        return [gate(_GATES[kind[1:]], *pair) for pair in pairs]
    return _extended([_condition(kind, operands, signed)], False, width)


def _condition(kind: str, operands: Sequence[Bits], signed: bool) -> Bit:
    """The output of an operator that is true or false."""
    family, _, name = kind.partition("_")
    if family == "$reduce":
        return _reduced(name, operands[0])
    if family == "$logic":
        truths = [_reduced("or", operand) for operand in operands]
        return inverted(truths[0]) if name == "not" else _reduced(name, truths)
    if kind in ("$eq", "$ne"):
        differs = _reduced("or", _operate("$xor", operands, signed, max(map(len, operands))))
        return differs if kind == "$ne" else inverted(differs)
    first, second = (number_of(operand, signed) for operand in operands)
    (less,) = bits_of(first < second if kind in ("$lt", "$ge") else second < first, 1)
    return less if kind in ("$lt", "$gt") else inverted(less)


def _reduced(name: str, bits: Bits) -> Bit:
    return reduce(partial(gate, _GATES[name]), bits, ONE if name == "and" else ZERO)


def _extended(bits: Bits, signed: bool, width: int) -> list[Bit]:
    filler = bits[-1] if signed and bits else ZERO
    return [*bits, *[filler] * (width - len(bits))][:width]
