"""Tables out, as CSV in which text stays text."""

from typing import IO, Any

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(frame: pd.DataFrame, file: IO[bytes], header: bool = True) -> None:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    safe = frame.rename(columns=_inert)
    for place, dtype in enumerate(safe.dtypes):
        if dtype.kind == "O":
            safe.isetitem(place, safe.iloc[:, place].map(_inert).array)
    safe.to_csv(file, header=header, index=False, lineterminator="\n", encoding="utf-8")


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
