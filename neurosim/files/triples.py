"""Files with a line of `i j value` for each term: Gset graphs, qbsolv's QUBOs and dimod's COO."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy import sparse

from neurosim import limits
from neurosim.arrays import Array
from neurosim.errors import InputError
from neurosim.files.columns import plain_numbers
from neurosim.files.fields import numbered_lines, value, whole
from neurosim.models.annealing.quadratic import QUBO, Ising, MaxCut

_COMMENT = re.compile(r"\n[ \t]*(?:[#%]|[cC](?!\S)).*")
_AS_QUBO = "write a QUBO in qbsolv's format, under a line 'p qubo 0 VARIABLES DIAGONALS COUPLERS'"


class Rows:
    """The fields of the lines that are not comments, with each line's number."""

    def __init__(self, text: str) -> None:
        self._lines = _COMMENT.sub("\n", f"\n{text}")[1:].replace(",", " ").replace(";", " ").split("\n")

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        return ((number, line.split()) for number, line in numbered_lines(self._lines))

    def __getitem__(self, row: int) -> tuple[int, list[str]]:
        """Past the end, there are no fields."""
        return next(islice(self, row, None), (len(self._lines), []))

    def triples(self, first: int, what: str, least: int, most: int, weighted: bool = True) -> tuple[Array, ...]:
        """The two ends and the value, of each row from `first` on."""
        lines, width = self._lines[self[first][0] - 1 :], 3 if weighted else 2
        if (table := plain_numbers(lines, np.int64)) is None:
            table = plain_numbers(lines, float)
        if table is not None and table.shape[1] == width:
            ends = table[:, :2].astype(np.int64)
            if (ends == table[:, :2]).all() and least <= ends.min() and ends.max() <= most:
                return *ends.T, table[:, 2] if weighted else np.ones(len(ends), np.int64)
        pairs, values = [], []
        for number, fields in islice(self, first, None):
            if len(fields) != width:
                wanted = "and a number, as in '1 2 -0.5'" if weighted else "alone, as the first edge has"
                raise InputError(f"line {number} has {len(fields)} values; give two {what}s {wanted}")
            pairs.append([whole(field, number, what, least, most) for field in fields[:2]])
            values.append(value(fields[2], number) if weighted else 1)
        return *np.array(pairs, np.int64).reshape(-1, 2).T, np.array(values, None if values else int)


def parse_gset(rows: Rows) -> MaxCut:
    """A line of `nodes edges`, and then the edges, with nodes that count from 1."""
    number, (nodes, edges) = rows[0]
    limits.PES.check(size := whole(nodes, number, "a node count of", 1))
    first, second, weights = rows.triples(1, "node", 1, size, weighted=len(rows[1][1]) != 2)
    _check_count(len(weights), whole(edges, number, "an edge count of", 0), "edges", number)
    if (loops := first == second).any():
        raise InputError(
            f"line {rows[int(loops.argmax()) + 1][0]} joins a node to itself, as in a Biq Mac or OR-Library QUBO, "
            f"whose signs vary; remove it from a graph, or {_AS_QUBO}"
        )
    low, high = np.minimum(first, second) - 1, np.maximum(first, second) - 1
    if not np.diff(np.sort(keys := low * size + high)).all():
        repeat = np.setdiff1d(np.arange(len(keys)), np.unique(keys, return_index=True)[1])[0]
        raise InputError(f"line {rows[repeat + 1][0]} repeats an edge; give each once, with its whole weight")
    return MaxCut(sparse.coo_array((weights, (low, high)), (size, size)), range(1, size + 1))


def parse_qbsolv(rows: Rows) -> QUBO:
    """A line of `p qubo topology variables diagonals couplers`, and then the terms, counting from 0."""
    number, header = rows[0]
    if len(header) != 6:
        raise InputError(f"line {number} has {len(header)} fields; {_AS_QUBO}")
    size, diagonals, couplers = (whole(field, number, "a count of", 0) for field in header[3:])
    limits.PES.check(size)
    first, second, values = rows.triples(1, "variable", 0, size - 1)
    _check_count(len(values), diagonals + couplers, "terms", number)
    return QUBO(sparse.coo_array((values, (first, second)), (size, size)))


def parse_coo(rows: Rows, spins: bool) -> QUBO | Ising:
    """Terms alone. The variables are those that they mention, and `i i value` is a linear term."""
    if len(rows[0][1]) != 3:
        raise InputError(f"line {rows[0][0]} is not a term, and the signs of files with such a header vary; {_AS_QUBO}")
    terms: dict[tuple[int, int], float] = {}
    for first, second, amount in zip(*(a.tolist() for a in rows.triples(0, "variable", 0, 2**62)), strict=True):
        terms[first, second] = terms.get((first, second), 0) + amount
    if not spins:
        return QUBO(terms)
    fields = {first: terms.pop((first, second)) for first, second in list(terms) if first == second}
    return Ising(fields, terms)


def _check_count(found: int, promised: int, what: str, number: int) -> None:
    if found != promised:
        raise InputError(
            f"line {number} promises {promised:,} {what}, and {found:,} follow; check that the file is whole"
        )
