"""Named PEs, and lists of the edges between them."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from scipy import sparse

from neurosim.arrays import Array
from neurosim.errors import InputError, at, unknown
from neurosim.files.reading import PathLike
from neurosim.files.tables import DataTable, read_table
from neurosim.files.words import Words

_ENDS = ("source", "target"), ("from", "to"), ("pre", "post")
_HEADINGS = {"name", "names", "label", "labels", "node", "nodes"}.union(*_ENDS)


def read_list(path: PathLike) -> DataTable:
    """A table of PEs or of edges, with the source and the target first if the header names them."""
    table = read_table(path, numbered_header=False, headings=_HEADINGS)
    named = {str(column).lower(): column for column in table.columns}
    ends = next(([named[end] for end in pair] for pair in _ENDS if named.keys() >= set(pair)), [])
    if (columns := list(dict.fromkeys([*ends, *table.columns]))) == table.columns:
        return table
    return replace(table, columns=columns, values=[table[column] for column in columns])


def labels_in(table: DataTable) -> list[str]:
    """The names in a table's first column, or in the first two of an edge list, in order of first mention."""
    return _mentioned(table, 2 if len(table.columns) > 1 and table.is_text(table.columns[1]) else 1)


def edges_in(table: DataTable, sources: Sequence[str] | range, targets: Sequence[str] | range) -> Any:
    """The sparse matrix for rows of source, target and weight (1 if absent). Repeated edges add.

    `sources` and `targets` are the PEs' labels, or their numbers if they have none.
    """
    if len(table.columns) < 2:
        raise InputError(f"{table.path}: has one column; give a source, a target and a weight on each line")
    places = tuple(_places(table, *ends) for ends in zip(table.columns, (sources, targets), strict=False))
    return sparse.coo_array((_amounts(table, 2, "weight", 1), places), (len(sources), len(targets)))


def read_graph(path: PathLike, nodes: PathLike | None = None) -> tuple[Any, list[str], Array | int]:
    """The matrix of an edge list, and the name and threshold of each PE, which a table of `nodes` may give."""
    table = read_list(path)
    if nodes is not None:
        labels = (listed := read_list(nodes)).words(listed.columns[0]).tolist()
        if len(set(labels)) < len(labels):
            raise InputError(f"{nodes}: names a PE twice; give a line for each, with its name and its threshold")
        return edges_in(table, labels, labels).tocsr(), labels, _amounts(listed, 1, "threshold", 0)
    named = [table.is_text(column) for column in table.columns[:2]]
    if all(named):
        labels = _mentioned(table, 2)
    elif not any(named) and (ends := table.numbers(table.columns[:2])).dtype.kind == "i":
        labels = np.unique(ends).astype(str).tolist()
    else:
        raise InputError(f"{path}: is no list of edges; start each line with two names, or with two whole numbers")
    return edges_in(table, labels, labels).tocsr(), labels, 0


def _mentioned(table: DataTable, columns: int) -> list[str]:
    coded = [table.coded(column) for column in table.columns[:columns]]
    # Codes are given out in order, so the highest so far rises at the row of each first mention.
    rows = [np.searchsorted(np.maximum.accumulate(codes), np.arange(len(words))) for codes, words in coded]
    names = np.array([word for _, words in coded for word in words], object)
    return list(dict.fromkeys(names[np.argsort(np.concatenate(rows), kind="stable")].tolist()))


def _amounts(table: DataTable, first: int, name: str, default: int) -> Array:
    """From the column `first` on: the one with this name, or else the only one with numbers."""
    named = [column for column in table.columns[first:] if str(column).lower() == name]
    found = named or [column for column in table.columns[first:] if not table.is_text(column)]
    if len(found) > 1:
        raise InputError(f"{table.path}: has {len(found)} columns of numbers; name the one that is meant {name!r}")
    return table.numbers(found)[:, 0] if found else np.full(len(table), default)


def _places(table: DataTable, column: Hashable, pes: Sequence[str] | range) -> Array:
    if isinstance(pes, range) and not isinstance(values := table[column], Words) and values.dtype.kind in "if":
        numbers = table.numbers([column])[:, 0]
        if numbers.dtype.kind == "i" and numbers.min() >= 0 and numbers.max() < len(pes):
            return numbers.astype(np.int32)
    numbering, (codes, names) = dict(zip(map(str, pes), count())), table.coded(column)
    if None in (places := list(map(numbering.get, names))):
        name = names[code := places.index(None)]
        with at(f"{table.path}: line {table.line(int((codes == code).argmax()))}"):
            if isinstance(pes, range):
                raise InputError(f"there is no PE {name!r}; give the population labels, or count from 0")
            raise unknown("PE", name, numbering)
    return np.array(places, np.int32)[codes]
