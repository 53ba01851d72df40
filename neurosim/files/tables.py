"""The one way in for tables: CSV, TSV, whitespace-separated text and xlsx, as people really save them."""

import csv
import io
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np

from neurosim.arrays import EXACT_IN_FLOAT, Array, first_place, magnitude
from neurosim.errors import InputError, at, unknown
from neurosim.files import cells
from neurosim.files.columns import Columns, distinct, read_columns
from neurosim.files.reading import PathLike, parsing, read_text, reading
from neurosim.network.plain import folded

_SAMPLE_LINES = 60
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")


@dataclass(frozen=True, eq=False)
class DataTable:
    """Columns of numbers or text. With no header, their names are numbers from 1."""

    path: PathLike
    columns: list[Hashable]
    values: Columns
    has_header: bool = False
    mark: str = "."  # the decimal mark of the cells that are still text
    line: Callable[[int], int] = lambda row: row + 1  # where a row is in the file

    def __len__(self) -> int:
        return len(self.values[0])

    def __getitem__(self, column: Hashable) -> Array:
        return self.values[self.places[column]]

    @cached_property
    def places(self) -> dict[Hashable, int]:
        return {column: place for place, column in enumerate(self.columns)}

    def column(self, name: str | int) -> Hashable:
        """The column with this name, in any letter case, or with this number, counted from 1."""
        text = str(name).strip()
        if self.has_header and text in self.places:
            return text
        if self.has_header and len(found := [each for each in self.columns if folded(str(each)) == folded(text)]) == 1:
            return found[0]
        if text.isdecimal() and 1 <= int(text) <= len(self.columns):
            return self.columns[int(text) - 1]
        with at(self.path):
            if text.isdecimal() or not self.has_header:
                raise InputError(f"there is no column {text!r}; give a number from 1 to {len(self.columns)}")
            raise unknown("column", text, map(str, self.columns))

    def is_text(self, column: Hashable) -> bool:
        """Whether most of its cells are words."""
        if (values := self[column]).dtype != object:
            return False
        filled = Counter(islice((str(cell) for cell in values if cell == cell), 1000))
        return 2 * sum(count for cell, count in filled.items() if cells.is_number(cell)) < filled.total()

    def numbers(self, columns: Sequence[Hashable]) -> Array:
        """These columns as a matrix. It holds integers if every value is whole."""
        if not isinstance(self.values, np.ndarray):
            matrix = np.array([self._numbers(column) for column in columns]).reshape(len(columns), len(self)).T
        elif columns == self.columns:
            matrix = self.values.T
        else:
            matrix = self.values.T.take([self.places[column] for column in columns], axis=1)
        whole = matrix.dtype.kind in "bi" or (
            all((np.rint(part) == part).all() for part in (matrix[:1], matrix) if matrix.dtype.kind == "f")
            and magnitude(matrix) < EXACT_IN_FLOAT
        )
        return np.ascontiguousarray(matrix, np.int64 if whole else float)

    def labels(self, column: Hashable) -> Array:
        """A column as numbers if it holds them, and else as text."""
        if not self.is_text(column) and not str(self[column][0]).strip().isalpha():
            return self.numbers([column])[:, 0]
        codes, words = self.coded(column)
        usual: dict[str, str] = {}  # the commonest spelling of each; single letters keep their case
        commonest = (words[code] for code in np.argsort(-np.bincount(codes), kind="stable"))
        spelled = {word: usual.setdefault(word.casefold() if len(word) > 1 else word, word) for word in commonest}
        if other := next((word for word in spelled if spelled[word] != word), None):
            warnings.warn(f"{self.path}: read {other!r} as {spelled[other]!r}", stacklevel=2)
        return np.array([spelled[word] for word in words])[codes]

    def words(self, column: Hashable) -> Array:
        """A column as text."""
        codes, words = self.coded(column)
        return np.array(words)[codes]

    def coded(self, column: Hashable) -> tuple[Array, list[str]]:
        """A column as places in the list of its words, which are in order of first mention."""
        values = self[column]
        if values.dtype.kind == "f" and not np.isnan(values).any():
            values = self.numbers([column])[:, 0]  # 1, and not 1.0
        codes, found = distinct(values)
        if codes.min() < 0:
            raise self._fault(int(codes.argmin()), column, "a label")
        merged, words = distinct(np.array([unicodedata.normalize("NFC", cell).strip() for cell in found], object))
        return merged[codes], words

    def refuse_totals(self) -> None:
        """A spreadsheet's last row may sum up the others, and would pass for one of them."""
        for values in () if isinstance(self.values, np.ndarray) else self.values:
            last = str(values[-1])
            if last.strip().lower().rstrip(":") in _SUMMARIES and len(values) > 1 and (values == last).sum() == 1:
                raise InputError(f"{self.path}: line {self.line(len(self) - 1)} is a {last!r} row, not data; remove it")

    def _numbers(self, column: Hashable) -> Array:
        if (values := self[column]).dtype == object:
            codes, found = distinct(values)
            values = np.array([*(cells.as_number(cell, self.mark) for cell in found), None], float)[codes]
        if not (finite := np.isfinite(values)).all():
            raise self._fault(first_place(~finite)[0], column, "a number")
        return values

    def _fault(self, row: int, column: Hashable, wanted: str) -> InputError:
        fault = f"has {str(cell)!r}" if (cell := self[column][row]) == cell else "is empty"
        return InputError(f"{self.path}: line {self.line(row)}, column {column!r} {fault}; give {wanted}")


def read_table(path: PathLike, header: bool | None = None, numbered_header: bool = True) -> DataTable:
    """`header` says whether the first row names the columns. By default that is worked out, or else refused.

    `numbered_header` allows for a header that only counts 0, 1, 2, as pandas writes one.
    """
    with reading(path) as file:
        workbook = file.suffix.lower() in (".xlsx", ".xlsm")
        text = _sheet_with_tabs(file) if workbook else read_text(file)
        try:
            return _parse(path, text.encode(), "\t" if workbook else None, header, numbered_header)
        except InputError:
            raise
        except (csv.Error, ValueError) as error:  # pandas disagrees about where cells end
            raise InputError(f"is not a table ({str(error).strip()[-60:]}); check its quotes") from None


def _parse(path: PathLike, data: bytes, separator: str | None, header: bool | None, numbered: bool) -> DataTable:
    if not (sample := dict(islice(cells.filled_lines(data), _SAMPLE_LINES))):
        raise InputError("has no rows; give a table with a row for each sample")
    separator = separator or cells.find_separator(list(sample.values()))
    rows = [cells.split(line, separator) for line in sample.values()]
    skipped = cells.title_rows(rows, separator)
    rows, starts = rows[skipped:], list(sample)[skipped:]
    if len(rows[0][0]) > 2 and all(
        len(row) == 1 and re.fullmatch(f"[01]{{{len(rows[0][0])}}}", row[0]) for row in rows
    ):
        return _parse(path, _bits_apart(data, starts[0]), ",", False, False)
    header = cells.has_header(rows, numbered) if header is None else header
    if len(rows) == header:
        raise InputError("has a header but no rows; add the data, or pass --no-header")
    width, start = len(rows[0]) if header else cells.usual_width(rows), starts[header]
    seen, mark = list(chain.from_iterable(rows[header:])), "."
    with suppress(InputError):  # later rows may settle it
        mark = cells.decimal_mark(seen)
    values = read_columns(data, start, separator, mark, width)
    if texts := [cell for column in values if column.dtype == object for cell in distinct(column)[1]]:
        mark = cells.decimal_mark([*texts, *seen])
    if spare := {place for place, name in enumerate(rows[0]) if not name and _is_spare(values[place], place, header)}:
        values = [column for place, column in enumerate(values) if place not in spare]
    names = [name or place + 1 for place, name in enumerate(rows[0]) if place not in spare]
    if header and (most := Counter(names).most_common(1)[0])[1] > 1:
        raise InputError(f"has two columns named {most[0]!r}; rename one")

    def line(row: int) -> int:
        return cells.line_number(data, next(islice(cells.filled_lines(data, start), row, None), (len(data), ""))[0])

    return DataTable(path, list(names if header else range(1, len(values) + 1)), values, header, mark, line)


def _is_spare(values: Array, place: int, header: bool) -> bool:
    """Whether a column with no name is a margin, or numbers the rows."""
    return bool((values != values).all()) or (header and place == 0 and len(set(values.tolist())) == len(values))


def _bits_apart(data: bytes, start: int) -> bytes:
    """With commas between the digits, and blank lines for what comes before `start`."""
    rows = data[start:] + b"\n"
    for digit in b"0123456789":
        rows = rows.replace(b"%c" % digit, b"%c," % digit)
    return b"\n" * data.count(b"\n", 0, start) + rows.replace(b",\n", b"\n")


def _sheet_with_tabs(path: Path) -> str:
    from python_calamine import CalamineWorkbook

    with parsing("an xlsx workbook"), warnings.catch_warnings(action="ignore"):  # about options that we do not use
        book = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        sheets = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names}
    if len(filled := [name for name, rows in sheets.items() if any(row.count("") < len(row) for row in rows)]) > 1:
        raise InputError(f"has {len(filled)} sheets ({', '.join(filled)}); save the one that is meant")
    rows = (
        [int(c) if type(c) is float and c.is_integer() else c for c in row] for name in filled for row in sheets[name]
    )
    csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n").writerows(rows)
    return text.getvalue()
