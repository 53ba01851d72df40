"""The one way in for tables: CSV, TSV, whitespace-separated text and xlsx, as people really save them."""

import csv
import io
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurosim.arrays import EXACT_IN_FLOAT, Array, first_place, magnitude
from neurosim.errors import InputError, at, unknown
from neurosim.files import cells
from neurosim.files.reading import PathLike, parsing, read_text, reading

_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")


@dataclass(frozen=True, eq=False)
class DataTable:
    """`frame` has a row per line of data, indexed by line number. With no header, columns count from 1."""

    path: PathLike
    frame: pd.DataFrame
    has_header: bool
    mark: str = "."  # the decimal mark of the cells that are still text

    @property
    def columns(self) -> list[Hashable]:
        return list(self.frame.columns)

    @cached_property
    def _unread(self) -> set[Hashable]:
        return set(_unread_columns(self.frame))

    def column(self, name: str | int) -> Hashable:
        """The column with this name, in any letter case, or with this number, counted from 1."""
        text = str(name).strip()
        for fold in (str, _folded) if self.has_header else ():
            if len(found := [column for column in self.columns if fold(column) == fold(text)]) == 1:
                return found[0]
        if text.isdecimal() and 1 <= int(text) <= len(self.columns):
            return self.columns[int(text) - 1]
        with at(self.path):
            if text.isdecimal() or not self.has_header:
                raise InputError(f"there is no column {text!r}; give a number from 1 to {len(self.columns)}")
            raise unknown("column", text, map(str, self.columns))

    def is_text(self, column: Hashable) -> bool:
        """Whether most of its cells are words."""
        if column not in self._unread:
            return False
        values = self.frame[column].dropna()
        return 2 * sum(map(cells.is_number, map(str, values[:1000]))) < len(values[:1000])

    def numbers(self, columns: Sequence[Hashable]) -> Array:
        """These columns as a matrix. It holds integers if every value is whole."""
        part = self.frame[list(columns)]
        parsed = part.copy(deep=False)
        for column in self._unread.intersection(columns):
            known = {cell: cells.as_number(str(cell), self.mark) for cell in part[column].dropna().unique()}
            parsed[column] = part[column].map(known).astype(float)
        matrix = parsed.to_numpy(
            np.int64 if all(dtype.kind in "bi" or dtype == np.uint8 for dtype in parsed.dtypes) else float
        )
        if matrix.dtype.kind == "f" and not np.isfinite(matrix).all():
            row, place = first_place(~np.isfinite(matrix))
            cell = part.iat[row, place]
            raise self._fault(row, columns[place], "is empty" if pd.isna(cell) else f"has {str(cell)!r}", "a number")
        whole = matrix.dtype.kind == "f" and (np.rint(matrix) == matrix).all() and magnitude(matrix) < EXACT_IN_FLOAT
        return np.ascontiguousarray(matrix, np.int64 if whole else None)

    def labels(self, column: Hashable) -> Array:
        """A column as numbers if it holds them, and else as text."""
        values = self.frame[column]
        if values.dtype.kind != "b" and not self.is_text(column) and not str(values.iat[0]).strip().isalpha():
            return self.numbers([column])[:, 0]
        words = self.words(column)
        usual: dict[str, str] = {}  # the commonest spelling of each; single letters keep their case
        counts = Counter(words.tolist())
        spelled = {w: usual.setdefault(w.casefold() if len(w) > 1 else w, w) for w, _ in counts.most_common()}
        if len(usual) == len(counts):
            return words
        other = next(word for word in spelled if spelled[word] != word)
        warnings.warn(f"{self.path}: read {other!r} as {spelled[other]!r}", stacklevel=2)
        return np.array([spelled[word] for word in words.tolist()])

    def words(self, column: Hashable) -> Array:
        """A column as text."""
        if (values := self.frame[column]).isna().any():
            raise self._fault(int(values.isna().argmax()), column, "is empty", "a label")
        return np.array([unicodedata.normalize("NFC", str(value)).strip() for value in values.tolist()])

    def refuse_totals(self) -> None:
        """A spreadsheet's last row may sum up the others, and would pass for one of them."""
        for column in self._unread:
            last = str((values := self.frame[column]).iat[-1])
            if last.strip().lower().rstrip(":") in _SUMMARIES and len(values) > 1 and (values == last).sum() == 1:
                raise InputError(f"{self.path}: line {values.index[-1]} is a {last!r} row, not data; remove it")

    def _fault(self, row: int, column: Hashable, fault: str, wanted: str) -> InputError:
        return InputError(f"{self.path}: line {self.frame.index[row]}, column {column!r} {fault}; give {wanted}")


def read_table(path: PathLike, header: bool | None = None, numbered_header: bool = True) -> DataTable:
    """`header` says whether the first row names the columns. By default that is worked out, or else refused.

    `numbered_header` allows for a header that only counts 0, 1, 2, as pandas writes one.
    """
    with reading(path) as file:
        text = _spreadsheet_text(file) if file.suffix.lower() in (".xlsx", ".xlsm") else read_text(file)
        numbers, lines = cells.numbered_lines(text)
        if not lines:
            raise InputError("has no rows; give a table with a row for each sample")
        try:
            return _parse(path, numbers, lines, header, numbered_header)
        except InputError:
            raise
        except (csv.Error, ValueError) as error:  # pandas disagrees about where cells end
            raise InputError(f"is not a table ({str(error).strip()[-60:]}); check its quotes") from None


def _parse(path: PathLike, numbers: Array, lines: list[str], header: bool | None, numbered_header: bool) -> DataTable:
    sample = lines[: cells.SAMPLE_LINES]
    separator = cells.find_separator(sample)
    rows = [cells.split(line, separator) for line in sample]
    skipped = cells.title_rows(rows, separator)
    rows, numbers, lines = rows[skipped:], numbers[skipped:], lines[skipped:]
    if len(rows[0][0]) > 2 and all(len(row) == 1 and re.fullmatch("[01]" * len(rows[0][0]), row[0]) for row in rows):
        return _parse(path, numbers, [",".join(line.strip()) for line in lines], False, False)  # strings of bits
    header = cells.has_header(rows, numbered_header) if header is None else header
    if len(lines) == header:
        raise InputError("has a header but no rows; add the data, or pass --no-header")
    width = len(rows[0]) if header else cells.usual_width(rows)
    frame = _frame(numbers[header:], lines[header:], separator, width)
    names: list[Any] = [name or k for k, name in enumerate(rows[0], 1)] if header else list(range(1, width + 1))
    if (most := Counter(names).most_common(1)[0])[1] > 1:
        raise InputError(f"has two columns named {most[0]!r}; rename one")
    frame.columns = pd.Index(names, dtype=object)
    unnamed = [k for k, name in enumerate(rows[0], 1) if not name]
    spare = [k for k in unnamed if frame[k].isna().all() or (k == 1 and header and frame[k].is_unique)]
    frame = frame.drop(columns=spare)  # margins, and row numbers
    if not header:
        frame.columns = pd.Index(range(1, frame.shape[1] + 1), dtype=object)
    return DataTable(path, frame, header, _decimal_mark(frame, rows[header:]))


def _frame(numbers: Array, lines: list[str], separator: str, width: int) -> pd.DataFrame:
    spaced = separator == cells.WHITESPACE
    counts = [len(line.split()) - 1 for line in lines] if spaced else list(map(str.count, lines, repeat(separator)))
    for row in np.flatnonzero(np.array(counts) != width - 1):  # quotes and margins need a closer look
        if (count := len(cells.split(lines[row], separator))) != width:
            raise InputError(f"line {numbers[row]} has {count} values where {width} are expected; mend that line")
    frame = pd.read_csv(
        io.BytesIO("\n".join(lines).encode()),
        sep=r"\s+" if spaced else separator,
        header=None,
        usecols=range(width),
        skipinitialspace=True,
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    )
    if len(frame) != len(lines):
        raise InputError("has a quote that is not closed on its line; close it")
    return frame.set_axis(pd.Index(numbers))


def _decimal_mark(frame: pd.DataFrame, sample: Sequence[cells.Row]) -> str:
    unread = [cell for column in _unread_columns(frame) for cell in frame[column].dropna().unique()]
    if not any("," in str(cell) and cells.is_number(str(cell)) for cell in unread):
        return "."
    mark = cells.decimal_mark([*map(str, unread), *(cell for row in sample for cell in row)])
    if mark == "," and (dotted := [c for row in sample for c in row if re.fullmatch(r"-?\d+\.\d+", c)]):
        raise InputError(f"has {dotted[0]} among decimal commas; write numbers with no grouping")
    return mark


def _spreadsheet_text(path: Path) -> str:
    with parsing("an xlsx workbook"):
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, keep_default_na=False)
    filled = {name: sheet for name, sheet in sheets.items() if not sheet.empty}
    if len(filled) > 1:
        raise InputError(f"has {len(filled)} sheets ({', '.join(map(str, filled))}); save the one that is meant")
    return "".join(sheet.to_csv(sep="\t", header=False, index=False) for sheet in filled.values())


def _unread_columns(frame: pd.DataFrame) -> list[Hashable]:
    """Those that pandas did not take for plain numbers."""
    return [column for column, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]


def _folded(name: object) -> str:
    return re.sub(r"[\s_-]+", " ", str(name)).strip().casefold()
