"""Named PEs, and lists of the edges between them."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from neurosim.arrays import Array
from neurosim.errors import InputError, at, unknown
from neurosim.files.columns import distinct
from neurosim.files.reading import PathLike
from neurosim.files.tables import DataTable, read_table

_ENDS = ("source", "target"), ("from", "to"), ("pre", "post")
_HEADINGS = {"name", "names", "label", "labels", "node", "nodes"}.union(*_ENDS)


def read_labels(path: PathLike) -> list[str]:
    """The names in a table's first column, or in the first two of an edge list, in order of first mention."""
    table = _table(path)
    return _mentioned(table, 2 if len(table.columns) > 1 and table.is_text(table.columns[1]) else 1)


def read_edges(path: PathLike, sources: Sequence[str] | range, targets: Sequence[str] | range) -> Any:
    """The sparse matrix for rows of source, target and weight (1 if absent). Repeated edges add.

    `sources` and `targets` are the PEs' labels, or their numbers if they have none.
    """
    return _matrix(_table(path), sources, targets)


def read_graph(path: PathLike, nodes: PathLike | None = None) -> tuple[Any, list[str], Array | int]:
    """The matrix of an edge list, and the name and threshold of each PE, which a table of `nodes` may give."""
    table = _table(path)
    if nodes is not None:
        labels = (listed := _table(nodes)).words(listed.columns[0]).tolist()
        if len(set(labels)) < len(labels):
            raise InputError(f"{nodes}: names a PE twice; give a line for each, with its name and its threshold")
        return _matrix(table, labels, labels), labels, _amounts(listed, 1, "threshold", 0)
    named = [table.is_text(column) for column in table.columns[:2]]
    if all(named):
        labels = _mentioned(table, 2)
    elif not any(named) and (ends := table.numbers(table.columns[:2])).dtype.kind == "i":
        labels = np.unique(ends).astype(str).tolist()
    else:
        raise InputError(f"{path}: is no list of edges; start each line with two names, or with two whole numbers")
    return _matrix(table, labels, labels), labels, 0


def _table(path: PathLike) -> DataTable:
    """With the source and the target first, if the header names them."""
    table = read_table(path, numbered_header=False)
    if all(map(table.is_text, table.columns)):  # among words alone, only a heading marks a header
        header = str(table.columns[0] if table.has_header else table[1][0]).strip().lower() in _HEADINGS
        table = table if header == table.has_header else read_table(path, header)
    named = {str(column).lower(): column for column in table.columns}
    ends = next(([named[end] for end in pair] for pair in _ENDS if named.keys() >= set(pair)), [])
    columns = list(dict.fromkeys([*ends, *table.columns]))
    return replace(table, columns=columns, values=[table[column] for column in columns])


def _mentioned(table: DataTable, columns: int) -> list[str]:
    coded = (table.coded(column) for column in table.columns[:columns])
    return distinct(np.column_stack([np.array(words, object)[codes] for codes, words in coded]).ravel())[1]


def _matrix(table: DataTable, sources: Sequence[str] | range, targets: Sequence[str] | range) -> Any:
    if len(table.columns) < 2:
        raise InputError(f"{table.path}: has one column; give a source, a target and a weight on each line")
    places = tuple(_places(table, *ends) for ends in zip(table.columns, (sources, targets), strict=False))
    return sparse.csr_array((_amounts(table, 2, "weight", 1), places), (len(sources), len(targets)))


def _amounts(table: DataTable, first: int, name: str, default: int) -> Array:
    """From the column `first` on: the one with this name, or else the only one with numbers."""
    named = [column for column in table.columns[first:] if str(column).lower() == name]
    found = named or [column for column in table.columns[first:] if not table.is_text(column)]
    if len(found) > 1:
        raise InputError(f"{table.path}: has {len(found)} columns of numbers; name the one that is meant {name!r}")
    return table.numbers(found)[:, 0] if found else np.full(len(table), default)


def _places(table: DataTable, column: Hashable, pes: Sequence[str] | range) -> Array:
    if isinstance(pes, range) and table[column].dtype.kind in "if":
        numbers = table.numbers([column])[:, 0]
        if numbers.dtype.kind == "i" and numbers.min() >= 0 and numbers.max() < len(pes):
            return numbers
    numbering, (codes, names) = {str(pe): index for index, pe in enumerate(pes)}, table.coded(column)
    for code, name in enumerate(names):
        if name not in numbering:
            with at(f"{table.path}: line {table.line(int((codes == code).argmax()))}"):
                if isinstance(pes, range):
                    raise InputError(f"there is no PE {name!r}; give the population labels, or count from 0")
                raise unknown("PE", name, numbering)
    return np.array([numbering[name] for name in names])[codes]
