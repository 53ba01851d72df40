"""One array from a file: a table of numbers, `.npy`, or `.npz` with one dense or sparse matrix."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from neurosim.arrays import Array, numbers
from neurosim.errors import InputError
from neurosim.files.reading import PathLike, parsing, reading
from neurosim.files.tables import read_table

NUMPY_SUFFIXES = (".npy", ".npz")
_CACHED = 2**22  # bytes


def read_matrix(path: PathLike) -> Any:
    if Path(path).suffix.lower() not in NUMPY_SUFFIXES:
        table = read_table(path, numbered_header=False)
        return table.numbers(table.columns[1:] if table.is_text(table.columns[0]) else table.columns)
    with reading(path) as file:
        arrays = read_arrays(file)
        if {"format", "data", "shape"} <= arrays.keys():
            with parsing("a SciPy sparse matrix"):
                matrix = sparse.load_npz(file)
                if hasattr(matrix, "check_format"):
                    matrix.check_format()
            return matrix
        if len(arrays) != 1:
            raise InputError(f"holds {len(arrays)} arrays ({', '.join(arrays)}); save the one that is meant")
        return arrays.popitem()[1]


def loaded_numbers(array: Array, what: str) -> Array:
    """As `numbers`. A mapped array is read into memory, and each part is checked while it is still in the cache."""
    if not isinstance(array, np.memmap):
        return numbers(array, what)
    loaded = np.empty_like(array, subok=False)
    with Path(str(array.filename)).open("rb") as file:
        file.seek(array.offset)
        for part in np.array_split(loaded.ravel("K"), array.nbytes // _CACHED + 1):
            file.readinto(part.view(np.uint8).data)
            try:
                numbers(part, what)
            except InputError:
                numbers(np.asarray(array), what)  # the same fault, with its place in the whole
                raise
    return loaded


def read_arrays(path: Path) -> dict[str, Array]:
    """The arrays of a NumPy file, by name. A `.npy` file is only mapped, so that a limit can refuse it unread."""
    with parsing("a NumPy file of plain arrays"):
        loaded = np.load(path, "c", allow_pickle=False)
        arrays = {path.stem: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    if not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise InputError("holds more than arrays; give a data file here")
    return arrays
