"""The numbers on the lines of a problem file."""

import math
import re
from collections.abc import Iterable, Iterator

from neurosim.errors import InputError

_WHOLE = re.compile(r"[-+]?\d{1,18}")
_REAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def numbered_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Those that are not blank, with their numbers."""
    return ((number, line) for number, line in enumerate(map(str.strip, lines), 1) if line.strip("\x1a \t,;"))


def value(field: str, line: int) -> float:
    """An integer if it is written as one."""
    if _WHOLE.fullmatch(field):
        return int(field)
    if not _REAL.fullmatch(field) or not math.isfinite(real := float(field)):
        raise InputError(f"line {line} has {field[:20]!r}; give a finite number, as in -1.5")
    return real


def whole(field: str, line: int, what: str, least: int, most: float = math.inf) -> int:
    if (number := value(field, line)) % 1 or not least <= number <= most:
        bound = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise InputError(f"line {line} has {what} {field}; give a whole number {bound}")
    return int(number)
