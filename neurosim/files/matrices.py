"""One array from a file: a table of numbers, `.npy`, or `.npz` with one dense or sparse matrix."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from neurosim.arrays import Array
from neurosim.errors import InputError
from neurosim.files.reading import PathLike, parsing, reading
from neurosim.files.tables import read_table

NUMPY_SUFFIXES = (".npy", ".npz")


def read_matrix(path: PathLike) -> Any:
    if Path(path).suffix.lower() not in NUMPY_SUFFIXES:
        table = read_table(path, numbered_header=False)
        return table.numbers(table.columns[1:] if table.is_text(table.columns[0]) else table.columns)
    with reading(path) as file:
        arrays = read_arrays(file, mapped=True)
        if {"format", "data", "shape"} <= arrays.keys():
            with parsing("a SciPy sparse matrix"):
                matrix = sparse.load_npz(file)
                if hasattr(matrix, "check_format"):
                    matrix.check_format()
            return matrix
        if len(arrays) != 1:
            raise InputError(f"holds {len(arrays)} arrays ({', '.join(arrays)}); save the one that is meant")
        return arrays.popitem()[1]


def read_arrays(path: Path, mapped: bool = False) -> dict[str, Array]:
    """The arrays of a NumPy file, by name. If a `.npy` file is only `mapped`, a limit can refuse it unread."""
    with parsing("a NumPy file of plain arrays"):
        loaded = np.load(path, "c" if mapped else None, allow_pickle=False)
        arrays = {path.stem: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    if not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise InputError("holds more than arrays; give a data file here")
    return arrays
