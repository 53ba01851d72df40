"""Files with a line of `i j value` for each term: Gset graphs, qbsolv's QUBOs and dimod's COO."""

import re
from typing import TypeAlias

import numpy as np
from scipy import sparse

from neurosim import limits
from neurosim.arrays import Array
from neurosim.errors import InputError
from neurosim.files.fields import value, whole
from neurosim.models.annealing.quadratic import QUBO, Ising, MaxCut

Rows: TypeAlias = list[tuple[int, list[str]]]

_COMMENT = re.compile(r"[#%]|[cC](\s|$)")
_SEPARATOR = re.compile(r"[\s,;]+")
_AS_QUBO = "write a QUBO in qbsolv's format, under a line 'p qubo 0 VARIABLES DIAGONALS COUPLERS'"


def rows_of(lines: list[tuple[int, str]]) -> Rows:
    """The fields of the lines that are not comments."""
    return [(number, _SEPARATOR.split(line.strip(",; \t"))) for number, line in lines if not _COMMENT.match(line)]


def parse_gset(rows: Rows) -> MaxCut:
    """A line of `nodes edges`, and then the edges, with nodes that count from 1."""
    (number, (nodes, edges)), *rest = rows
    limits.PES.check(size := whole(nodes, number, "a node count of", 1))
    _check_count(rest, whole(edges, number, "an edge count of", 0), "edges", number)
    if all(len(fields) == 2 for _, fields in rest):
        rest = [(number, [*fields, "1"]) for number, fields in rest]
    first, second, weights = _triples(rest, "node", 1, size)
    if (loops := first == second).any():
        raise InputError(
            f"line {rest[loops.argmax()][0]} joins a node to itself, as in a Biq Mac or OR-Library QUBO, whose signs "
            f"vary; remove it from a graph, or {_AS_QUBO}"
        )
    low, high = np.minimum(first, second) - 1, np.maximum(first, second) - 1
    firsts = np.unique(low * size + high, return_index=True)[1]
    if len(repeats := np.setdiff1d(np.arange(len(low)), firsts)):
        raise InputError(f"line {rest[repeats[0]][0]} repeats an edge; give each once, with its whole weight")
    return MaxCut(sparse.coo_array((weights, (low, high)), (size, size)), range(1, size + 1))


def parse_qbsolv(rows: Rows) -> QUBO:
    """A line of `p qubo topology variables diagonals couplers`, and then the terms, counting from 0."""
    (number, header), *rest = rows
    if len(header) != 6:
        raise InputError(f"line {number} has {len(header)} fields; {_AS_QUBO}")
    size, diagonals, couplers = (whole(field, number, "a count of", 0) for field in header[3:])
    limits.PES.check(size)
    _check_count(rest, diagonals + couplers, "terms", number)
    first, second, values = _triples(rest, "variable", 0, size - 1)
    return QUBO(sparse.coo_array((values, (first, second)), (size, size)))


def parse_coo(rows: Rows, spins: bool) -> QUBO | Ising:
    """Terms alone. The variables are those that they mention, and `i i value` is a linear term."""
    if rows and len(rows[0][1]) != 3:
        raise InputError(f"line {rows[0][0]} is not a term, and the signs of files with such a header vary; {_AS_QUBO}")
    terms: dict[tuple[int, int], float] = {}
    for first, second, coefficient in zip(*(a.tolist() for a in _triples(rows, "variable", 0, 2**62)), strict=True):
        terms[first, second] = terms.get((first, second), 0) + coefficient
    if not spins:
        return QUBO(terms)
    fields = {first: terms.pop((first, second)) for first, second in list(terms) if first == second}
    return Ising(fields, terms)


def _check_count(rows: Rows, promised: int, what: str, number: int) -> None:
    if len(rows) != promised:
        raise InputError(
            f"line {number} promises {promised:,} {what}, and {len(rows):,} follow; check that the file is whole"
        )


def _triples(rows: Rows, what: str, least: int, most: int) -> tuple[Array, Array, Array]:
    ends, values = [], []
    for number, fields in rows:
        if len(fields) != 3:
            raise InputError(f"line {number} has {len(fields)} values; give two {what}s and a number, as in '1 2 -0.5'")
        ends += [whole(fields[0], number, what, least, most), whole(fields[1], number, what, least, most)]
        values.append(value(fields[2], number))
    return (np.array(ends[::2], np.int64), np.array(ends[1::2], np.int64), np.array(values, None if values else int))
