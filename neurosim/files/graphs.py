"""Named PEs, and lists of the edges between them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from neurosim.arrays import Array
from neurosim.errors import InputError, at, unknown
from neurosim.files.reading import PathLike
from neurosim.files.tables import DataTable, read_table

_HEADINGS = {"source", "from", "pre", "name", "names", "label", "labels", "node", "nodes"}


def read_labels(path: PathLike) -> list[str]:
    """The names in a table's first column, or in the first two of an edge list, in order of first mention."""
    table = _table(path)
    columns = table.columns[:2] if len(table.columns) > 1 and table.is_text(table.columns[1]) else table.columns[:1]
    return list(dict.fromkeys(np.column_stack([table.words(column) for column in columns]).ravel().tolist()))


def read_edges(path: PathLike, sources: Sequence[str] | range, targets: Sequence[str] | range) -> Any:
    """The sparse matrix for rows of source, target and weight (1 if absent). Repeated edges add.

    `sources` and `targets` are the PEs' labels, or their numbers if they have none.
    """
    table = _table(path)
    if len(table.columns) < 2:
        raise InputError(f"{path}: has one column; give a source, a target and a weight on each line")
    places = tuple(_places(table, *ends) for ends in zip(table.columns, (sources, targets), strict=False))
    named = [column for column in table.columns[2:] if str(column).lower() == "weight"]
    weighed = named or [column for column in table.columns[2:] if not table.is_text(column)]
    if len(weighed) > 1:
        raise InputError(f"{path}: has {len(weighed)} columns of numbers; name the one that is meant 'weight'")
    weights = table.numbers(weighed)[:, 0] if weighed else np.ones(len(table.frame), np.int64)
    return sparse.csr_array((weights, places), (len(sources), len(targets)))


def _table(path: PathLike) -> DataTable:
    table = read_table(path, numbered_header=False)
    if not all(map(table.is_text, table.columns)):
        return table
    whole = read_table(path, header=False)  # among words alone, only a heading marks a header
    return read_table(path, header=True) if whole.words(1)[0].lower() in _HEADINGS else whole


def _places(table: DataTable, column: Any, pes: Sequence[str] | range) -> Array:
    numbering, names = {str(pe): index for index, pe in enumerate(pes)}, table.words(column).tolist()
    for line, name in zip(table.frame.index, names, strict=True):
        if name not in numbering:
            with at(f"{table.path}: line {line}"):
                if isinstance(pes, range):
                    raise InputError(f"there is no PE {name!r}; give the population labels, or count from 0")
                raise unknown("PE", name, numbering)
    return np.array([numbering[name] for name in names])
