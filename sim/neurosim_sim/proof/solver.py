"""Asks the SMT solver whether two symbolic integers can differ."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import z3

from neurosim_hdl.frames import Field, Values
from neurosim_sim.proof.bits import Bit, Bits, bits_of_term, term_of
from neurosim_sim.proof.doubt import Deadline, Doubt
from neurosim_sim.proof.linear import LinearForm, Term, sign_extended

_SEARCH_SECONDS = 15  # for an input that leads to a difference at a cut
_LONGEST_MILLISECONDS = 2**32 - 1  # that the solver can be given


class CutSolver:
    """Proves one step at a time, knowing neither what lies before a cut nor what a table holds.

    That keeps each question small. Only if a step fails is the rest filled in, to look for a real input.
    """

    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline
        self.conditions: list[Bit] = []  # the results of the comparisons that the circuit has made
        self._inputs: dict[str, list[LinearForm]] = {}
        self._cuts: list[list[tuple[Term, LinearForm]]] = []  # each unknown, and the value that it stands for
        self._tables: dict[tuple[tuple[int, ...], int], z3.FuncDeclRef] = {}

    def inputs(self, field: Field) -> list[LinearForm]:
        """Unknowns whose values make up a counterexample."""
        self._inputs[field.name] = [LinearForm.of(term, field.signed) for term in _fresh_terms(field)]
        return self._inputs[field.name]

    def cut(self, field: Field, values: Sequence[LinearForm]) -> list[LinearForm]:
        """New unknowns that stand for `values`, which must fit `field`."""
        terms = _fresh_terms(field)
        self._cuts.append(list(zip(terms, values, strict=True)))
        return [LinearForm.of(term, field.signed) for term in terms]

    def look_up(self, words: tuple[int, ...], width: int, address: Bits) -> Bits:
        """The word at `address`. There must be one for every address. Equal tables are one function."""
        if (words, width) not in self._tables:
            self._tables[words, width] = z3.FreshFunction(z3.BitVecSort(len(address)), z3.BitVecSort(width))
        return bits_of_term(self._tables[words, width](term_of(address)))

    def require_equal(self, actual: LinearForm, expected: LinearForm, fault: str) -> None:
        """Raise `Doubt`, which says `fault`, unless the two are equal for every input."""
        if actual == expected:
            return
        differs = (actual - expected).term != 0
        if not self._cuts and not self._tables:
            self._try_conditions(differs, fault)
        solver = self._solver(differs, self.deadline.seconds_left())
        verdict = solver.check()
        if verdict == z3.sat and (self._cuts or self._tables):
            solver = self._solver(self.filled_in(differs), min(self.deadline.seconds_left(), _SEARCH_SECONDS))
            verdict = solver.check()
        if verdict == z3.unsat:
            return
        self.deadline.seconds_left()
        raise Doubt(fault, self._inputs_in(solver.model()) if verdict == z3.sat else None)

    def _try_conditions(self, differs: z3.BoolRef, fault: str) -> None:
        """Look for the fault where each comparison is true or false. Among products, the solver overlooks rare ones."""
        for condition in self.conditions:
            for truth in (1, 0):
                solver = self._solver(term_of([condition]) == truth, min(self.deadline.seconds_left(), 1))
                if solver.check() == z3.sat and z3.is_true(solver.model().eval(differs, model_completion=True)):
                    raise Doubt(fault, self._inputs_in(solver.model()))

    def _inputs_in(self, model: z3.ModelRef) -> Values:
        return {
            name: np.array([[model.eval(value.term, model_completion=True).as_signed_long() for value in values]])
            for name, values in self._inputs.items()
        }

    def _solver(self, goal: z3.BoolRef, seconds: float) -> z3.Solver:
        solver = z3.SolverFor("QF_UFBV")
        solver.set(timeout=int(min(1000 * seconds + 1, _LONGEST_MILLISECONDS)))
        solver.add(goal)
        return solver

    def filled_in(self, goal: z3.ExprRef) -> z3.ExprRef:
        """`goal` in terms of the inputs alone."""
        for cut in reversed(self._cuts):
            goal = z3.substitute(goal, [(term, sign_extended(value.term, term.size())) for term, value in cut])
        for (words, width), function in self._tables.items():
            goal = z3.substitute_funs(goal, (function, _selection(words, width, z3.Var(0, function.domain(0)))))
        return goal


def _fresh_terms(field: Field) -> list[Term]:
    return [z3.FreshConst(z3.BitVecSort(field.bits)) for _ in range(field.count)]


def _selection(words: tuple[int, ...], width: int, address: Term) -> Term:
    """`words[address]`, as a tree of multiplexers."""
    is_set = [z3.Extract(place, place, address) == 1 for place in range(address.size())]

    @cache
    def among(part: tuple[int, ...]) -> Term:
        if len(set(part)) == 1:
            return z3.BitVecVal(part[0], width)
        half = len(part) // 2
        return z3.If(is_set[half.bit_length() - 1], among(part[half:]), among(part[:half]))

    return among(words)
