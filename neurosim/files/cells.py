"""Finding the table in a text file: its separator, its title, its header, and how it writes numbers."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from neurosim.errors import InputError

Row = list[str]

WHITESPACE = " "
_GLANCE = 300  # characters of a line that are enough to show its separator
_VOTERS = 16  # rows that decide whether a column holds numbers
_SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)  # the earlier wins a tie
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_PLAIN = re.compile(r"-?[0-9]+\.?[0-9]*")
_GROUPED = {
    ".": re.compile(rf"[-+]?(?:\d*|[1-9]\d{{0,2}}(?:[, ']\d{{3}})+)(?:\.\d*)?{_EXPONENT}"),
    ",": re.compile(rf"[-+]?(?:\d*|[1-9]\d{{0,2}}(?:[. ']\d{{3}})+)(?:,\d+)?{_EXPONENT}"),
}
# A line, or several if a quoted cell runs on over them.
_RECORD = re.compile(rb"""(?:(?<![^\n,;\t|])"[^"]*(?:""[^"]*)*"(?![^\n,;\t|])|[^\n"]+|")*+\n?""")
_NOTHING = re.compile(r"""[\s,;|"]*$|# |```""")  # an empty row, a comment, or the fence round pasted text
_WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0", "nan": "nan", "inf": "inf", "-inf": "-inf"}


def filled_lines(data: bytes, start: int = 0) -> Iterator[tuple[int, str]]:
    """The rows that hold something, each with its offset."""
    for record in _RECORD.finditer(data, start):
        if not _NOTHING.match(line := record[0].decode()):
            yield record.start(), line.removesuffix("\n")


def line_number(data: bytes, offset: int) -> int:
    return data.count(b"\n", 0, offset) + 1


def tidy(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").strip()


def is_number(cell: str) -> bool:
    return bool(_PLAIN.fullmatch(cell)) or any(as_number(cell, mark) is not None for mark in _GROUPED)


def decimal_mark(cells: Sequence[str]) -> str:
    """Whether the numbers among `cells` have a decimal point or a decimal comma."""
    if not any("," in cell and is_number(cell) for cell in cells):
        return "."
    marked = [cell for cell in map(tidy, cells) if "," in cell or "." in cell]
    readings = {cell: "".join(mark for mark in _GROUPED if _is_written_with(mark, cell)) for cell in marked}
    examples = {marks: cell for cell, marks in readings.items() if marks != ".," or "," in cell}
    points, commas = examples.get("."), examples.get(",")
    if points and commas:
        raise InputError(f"has both {points} and {commas}; write every number with the same decimal mark")
    if not (points or commas):
        raise InputError(
            f"{examples['.,']} could be a fraction or thousands; write numbers with a point and no grouping"
        )
    if commas and (dotted := [cell for cell in marked if _PLAIN.fullmatch(cell) and readings[cell] == ".,"]):
        raise InputError(f"has {dotted[0]} among decimal commas; write numbers with no grouping")
    return "," if commas else "."


def as_number(cell: str, mark: str) -> float | None:
    cell = tidy(cell)
    if cell.lower() in _WORDS:
        return float(_WORDS[cell.lower()])
    if not _is_written_with(mark, cell):
        return None
    return float(re.sub(rf"[^-+\deE{mark}]", "", cell).replace(",", "."))


def split(line: str, separator: str) -> Row:
    """The cells of a line, without the empty ones at its end."""
    text = " ".join(line.split()) if separator == WHITESPACE else line
    parts = (
        next(csv.reader([text], delimiter=separator, skipinitialspace=True)) if '"' in text else text.split(separator)
    )
    cells = list(map(str.strip, parts))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells. The latest row wins a tie, since titles come first."""
    return Counter(len(row) for row in reversed(rows)).most_common(1)[0][0]


def find_separator(lines: Sequence[str]) -> str:
    """The one that leaves the most cells readable as numbers, and then the most even rows."""
    glances = [line[:_GLANCE].replace("\n", " ") for line in lines]  # a wrong separator would unquote a line break
    splits = {separator: [split(line, separator) for line in glances] for separator in _SEPARATORS}
    dividing = [separator for separator, rows in splits.items() if usual_width(rows) > 1]

    def merit(separator: str) -> tuple[float, int]:
        width = usual_width(rows := splits[separator])
        even = [row for row in rows if len(row) == width] if max(map(len, lines)) < _GLANCE else rows
        numbers = sum(len(cell) for row in even for cell in row if is_number(cell))
        return round(numbers / (sum(len(cell) for row in even for cell in row) or 1), 1), len(even)

    return max(dividing, key=merit, default=_SEPARATORS[0])


def title_rows(rows: Sequence[Row], separator: str) -> int:
    """How many rows at the top are words that do not belong to the table."""
    width, count = usual_width(rows), 0
    for row in rows[:-1]:
        filled = [cell for cell in row if cell]
        wordy = not filled or (not is_number(filled[0]) and 2 * sum(map(is_number, filled)) <= len(filled))
        # Many names just above the data are its header, even if there are too few or too many of them.
        many = len(filled) >= max(width - 1, 3) and (separator != WHITESPACE or abs(len(row) - width) == 1)
        below = list(map(is_number, rows[count + 1]))
        cut_short = 1 < len(row) < len(below) == width and list(map(is_number, row)) == below[: len(row)]
        if len(row) == width or not wordy or ((many or cut_short) and any(below)):
            break
        count += 1
    return count


def has_header(rows: Sequence[Row], numbered_header: bool) -> bool:
    """Whether the first row names the columns. When it could be either, that is an error."""
    first, rest = rows[0], rows[1:_VOTERS]
    numeric = [k for k in range(len(first)) if 2 * sum(k < len(row) and is_number(row[k]) for row in rest) > len(rest)]
    if not rest or not numeric:
        return not any(map(is_number, first)) and not any(set(first) & set(row) for row in rest)
    words = [first[k] for k in numeric if first[k] and not is_number(first[k])]
    figures = [first[k] for k in numeric if is_number(first[k])]
    counting = len(figures) > 2 and figures in ([str(k + start) for k in range(len(figures))] for start in (0, 1))
    if words and figures and not counting:
        raise InputError(
            f"the first row has both numbers and {words[0]!r}; mend that cell, or pass --header if it names the columns"
        )
    if numbered_header and counting and not words and first[0] and figures[0] == "0":
        raise InputError(
            "the first row counts 0, 1, 2 and so on; pass --header if it names the columns, else --no-header"
        )
    return bool(words) or (counting and not first[0])


def _is_written_with(mark: str, cell: str) -> bool:
    return _GROUPED[mark].fullmatch(cell) is not None and re.match(r"[^eE]*\d", cell) is not None
