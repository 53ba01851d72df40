"""Rows of plain numbers, read as a JSON array: its parsers are the quickest, and cost nothing to start."""

from contextlib import suppress
from typing import Any

import numpy as np

from neurosim.arrays import Array
from neurosim.files.cells import WHITESPACE

_BLOCK = 2**18  # bytes that stay in the cache from one pass to the next
_LONG = 22  # characters in a cell, as `np.savetxt` has by default; simdjson is slow on so many digits
_LF, _TAB, _SPACE, _COMMA, _OPEN, _CLOSE = b"\n\t ,[]"


def parsed_as_json(data: bytes, start: int, separator: str, width: int, kind: type) -> Array | None:
    """The lines from `start` on, if each has `width` numbers that are spelt as JSON spells them."""
    if data.find(b"[", start) >= 0:
        return None
    values: Array = np.empty(len(data) // 2 + 1, kind)  # the most there can be; untouched pages cost nothing
    filled, end = 0, len(data)
    while end > start and data[end - 1] == _LF:
        end -= 1
    while start < end:
        stop = found if (found := data.find(b"\n", start + _BLOCK, end)) >= 0 else end
        text = np.empty(stop - start + 2, np.uint8)
        text[0], text[1:-1], text[-1] = _OPEN, memoryview(data)[start:stop], _LF
        if (ends := _ends_of_cells(text, separator, width)) is None:
            return None
        text[ends], text[ends[-1]] = _COMMA, _CLOSE
        try:
            block = _numbers(text, kind, long=len(text) > _LONG * len(ends))
        except (ValueError, TypeError, OverflowError, RuntimeError):
            return None
        if len(block) != len(ends):  # a cell had a comma in it
            return None
        values[filled : filled + len(block)] = block
        start, filled = stop + 1, filled + len(block)
    values.resize((filled // width, width), refcheck=False)
    return values if filled else None


def _numbers(text: Array, kind: type, long: bool) -> Array:
    if not long:
        with suppress(ImportError):  # it has no wheels for Python 3.14
            from simdjson import Parser

            array: Any = Parser().parse(text.data)
            return np.frombuffer(array.as_buffer(of_type="d" if kind is float else "i"), kind)
    from msgspec import json

    return np.fromiter(json.decode(text.data, type=list[float] if kind is float else list[int]), kind)


def _ends_of_cells(text: Array, separator: str, width: int) -> Array | None:
    """The place just past each cell, if every line has `width` of them."""
    is_break = text == _LF
    if separator == WHITESPACE:
        is_end = is_break | (text == _SPACE) | (text == _TAB)
        is_end[1:] &= ~is_end[:-1]
        is_end[1] = False  # no cell lies between the bracket and a margin
    else:
        is_end = is_break | (text == ord(separator))
    ends: Array = is_end.nonzero()[0]
    if len(ends) != width * np.count_nonzero(is_break):
        return None
    if is_break[lasts := ends[width - 1 :: width]].all():
        return ends
    breaks = is_break.nonzero()[0]  # spaces may come before them
    return ends if (lasts <= breaks).all() and (breaks[:-1] < ends[width::width]).all() else None
