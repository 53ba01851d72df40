"""The rows of a text table as columns, by way of NumPy's parser or pandas'."""

import io
import warnings
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from neurosim.arrays import EXACT_IN_FLOAT, Array, magnitude
from neurosim.errors import InputError
from neurosim.files import cells

# A matrix of finite numbers with a row for each column; or a list, with objects for text and NaN for an empty cell.
Columns: TypeAlias = Array | list[Array]

# NumPy is the faster for a small table, and for a wide one of whole numbers.
_SMALL, _NARROW = 2**17, 32  # bytes; columns


def read_columns(data: bytes, start: int, separator: str, mark: str, width: int) -> Columns:
    """The rows from the offset `start` on. Lines are looked at one by one only if they prove to be uneven."""

    def holds(characters: bytes) -> bool:
        return any(data.find(character, start) >= 0 for character in characters)

    spaced, whole, file = separator == cells.WHITESPACE, not holds(b"."), io.BytesIO(data)
    options = {"sep": r"\s+" if spaced else separator, "decimal": mark, "skipinitialspace": holds(b" ")}
    if len(data) < _SMALL or (whole and width > _NARROW):
        file.seek(start)
        matrix = plain_numbers(file, np.int64 if whole else float, None if spaced else separator)
        if matrix is not None and matrix.shape[1] == width:
            return matrix.T
    if not holds(b"#"):
        with suppress(ValueError, Warning):
            file.seek(start)
            columns = _parsed(file, **options)
            empty = [column != column for column in columns[width - 1 :]]
            even = bool(empty) and not empty[0].any() and all(map(np.all, empty[1:]))
            words = width == 1 and columns[0].dtype == object  # among which empty rows could hide
            if even and not words and (not holds(b'"') or len(columns[0]) == data[start:].rstrip().count(b"\n") + 1):
                return columns[:width]
    lines = dict(cells.filled_lines(data, start))
    for offset, line in lines.items():
        if (spaced or line.count(separator) != width - 1) and (count := len(cells.split(line, separator))) != width:
            number = cells.line_number(data, offset)
            raise InputError(f"line {number} has {count} values where {width} are expected; mend that line")
    columns = _parsed(io.BytesIO("\n".join(lines.values()).encode()), usecols=range(width), low_memory=False, **options)
    if len(columns[0]) != len(lines):
        raise InputError("has a quote that is not closed on its line; close it")
    return columns


def plain_numbers(lines: Any, kind: type, separator: str | None = None) -> Array | None:
    """The matrix, if the lines hold nothing but even rows of finite numbers, and none has lost a digit."""
    with suppress(ValueError, Warning), warnings.catch_warnings(action="error"):  # NumPy 2.0 truncates, with a warning
        matrix: Array = np.loadtxt(lines, kind, comments=None, delimiter=separator, ndmin=2, encoding="utf-8")
        if kind is not float or magnitude(matrix) < EXACT_IN_FLOAT:
            return matrix
    return None


def distinct(column: Array) -> tuple[Array, list[str]]:
    """Each cell's place among the distinct ones, or -1 if it is empty; and those, in order of first mention."""
    import pandas as pd

    codes, found = pd.factorize(column)
    return codes, list(map(str, found.tolist()))


def _parsed(file: io.BytesIO, **options: Any) -> list[Array]:
    import pandas as pd

    with warnings.catch_warnings(action="error", category=pd.errors.DtypeWarning):  # its chunks disagree on a type
        frame = pd.read_csv(file, header=None, keep_default_na=False, na_values=[""], **options)
    return [np.asarray(column) for _, column in frame.items()]
