"""The one way in for tables: CSV, TSV, whitespace-separated text and xlsx, as people really save them."""

import csv
import io
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurosim.arrays import EXACT_IN_FLOAT, Array, first_place
from neurosim.errors import InputError, at, unknown
from neurosim.files import cells
from neurosim.files.reading import PathLike, parsing, read_text, reading

_NOTHING = re.compile(r"""[\s,;|"]*$|# """)  # an empty row, or a comment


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
        values = self.frame[column].dropna()
        return not _is_numeric(values) and 2 * sum(map(cells.is_number, map(str, values[:1000]))) < len(values[:1000])

    def numbers(self, columns: Sequence[Hashable]) -> Array:
        """These columns as a matrix. It holds integers if every value is whole."""
        part = self.frame[list(columns)]
        parsed = part.copy(deep=False)
        for column in (column for column, dtype in part.dtypes.items() if dtype.kind not in "biuf"):
            known = {cell: cells.as_number(str(cell), self.mark) for cell in part[column].dropna().unique()}
            parsed[column] = part[column].map(known).astype(float)
        matrix = parsed.to_numpy(np.int64 if all(dtype.kind in "bi" for dtype in parsed.dtypes) else float)
        if not np.isfinite(matrix).all():
            row, place = first_place(~np.isfinite(matrix))
            cell = part.iat[row, place]
            raise self._fault(row, columns[place], "is empty" if pd.isna(cell) else f"has '{cell}'", "a number")
        whole = matrix.dtype.kind == "f" and (np.abs(matrix) < EXACT_IN_FLOAT).all() and (matrix % 1 == 0).all()
        return np.ascontiguousarray(matrix, np.int64 if whole else None)

    def labels(self, column: Hashable) -> Array:
        """A column as numbers if it holds them, and else as text."""
        values = self.frame[column]
        if values.dtype.kind != "b" and not self.is_text(column) and not str(values.iat[0]).strip().isalpha():
            return self.numbers([column])[:, 0]
        if values.isna().any():
            raise self._fault(int(values.isna().argmax()), column, "is empty", "a label")
        return np.array([str(value).strip() for value in values])

    def _fault(self, row: int, column: Hashable, fault: str, wanted: str) -> InputError:
        return InputError(f"{self.path}: line {self.frame.index[row]}, column {column!r} {fault}; give {wanted}")


def read_table(path: PathLike, header: bool | None = None, numbered_header: bool = True) -> DataTable:
    """`header` says whether the first row names the columns. By default that is worked out, or else refused.

    `numbered_header` allows for a header that only counts 0, 1, 2, as pandas writes one.
    """
    with reading(path) as file:
        text = _spreadsheet_text(file) if file.suffix.lower() in (".xlsx", ".xlsm") else read_text(file)
        numbered = [(k, line) for k, line in enumerate(re.split("\r\n|\n|\r", text), 1) if not _NOTHING.match(line)]
        if not numbered:
            raise InputError("has no rows; give a table with a row for each sample")
        try:
            return _parse(path, numbered, header, numbered_header)
        except (csv.Error, pd.errors.ParserError) as error:
            raise InputError(f"is not a table ({str(error).strip()[-60:]}); check its quotes") from None


def _parse(path: PathLike, numbered: list[tuple[int, str]], header: bool | None, numbered_header: bool) -> DataTable:
    sample = [line for _, line in numbered[: cells.SAMPLE_LINES]]
    separator = cells.find_separator(sample)
    rows = [cells.split(line, separator) for line in sample]
    skipped = cells.title_rows(rows)
    rows, numbered = rows[skipped:], numbered[skipped:]
    if len(rows[0][0]) > 2 and all(len(row) == 1 and re.fullmatch("[01]" * len(rows[0][0]), row[0]) for row in rows):
        return _parse(path, [(k, ",".join(line.strip())) for k, line in numbered], False, False)  # strings of bits
    header = cells.has_header(rows, numbered_header) if header is None else header
    if not numbered[header:]:
        raise InputError("has a header but no rows; add the data, or pass --no-header")
    width = len(rows[0]) if header else cells.usual_width(rows)
    frame = _frame(numbered[header:], separator, width)
    names: list[Any] = [name or k for k, name in enumerate(rows[0], 1)] if header else list(range(1, width + 1))
    if repeated := [name for name in names if names.count(name) > 1] if len(set(names)) < len(names) else []:
        raise InputError(f"has two columns named {repeated[0]!r}; rename one")
    frame.columns = pd.Index(names, dtype=object)
    unnamed = [k for k, name in enumerate(rows[0], 1) if not name]
    spare = [k for k in unnamed if frame[k].isna().all() or (k == 1 and header and frame[k].is_unique)]
    frame = frame.drop(columns=spare)  # margins, and row numbers
    if not header:
        frame.columns = pd.Index(range(1, frame.shape[1] + 1), dtype=object)
    return DataTable(path, frame, header, _decimal_mark(frame, rows[header:]))


def _frame(numbered: list[tuple[int, str]], separator: str, width: int) -> pd.DataFrame:
    for number, line in numbered:
        count = len(line.split()) if separator == cells.WHITESPACE else line.count(separator) + 1
        if count != width and (count := len(cells.split(line, separator))) != width:
            raise InputError(f"line {number} has {count} values where {width} are expected; mend that line")
    frame = pd.read_csv(
        io.StringIO("\n".join(line for _, line in numbered)),
        sep=r"\s+" if separator == cells.WHITESPACE else separator,
        header=None,
        usecols=range(width),
        skipinitialspace=True,
        keep_default_na=False,
        na_values=[""],
        float_precision="round_trip",
        low_memory=False,
    )
    if len(frame) != len(numbered):
        raise InputError("has a quote that is not closed on its line; close it")
    return frame.set_axis([number for number, _ in numbered])


def _decimal_mark(frame: pd.DataFrame, sample: Sequence[cells.Row]) -> str:
    unread = [cell for _, values in frame.items() if not _is_numeric(values) for cell in values.dropna().unique()]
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


def _is_numeric(values: "pd.Series[Any]") -> bool:
    return values.dtype.kind in "biuf"


def _folded(name: object) -> str:
    return re.sub(r"[\s_-]+", " ", str(name)).strip().casefold()
