"""The batches of a run of calls of `partial_fit` that are not yet stored.

Reading a batch takes longer than a small one does to store. But a batch that is written just like one that was read
can fail only by its values: so only those are checked, and all such batches are read together later.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from neurosim import limits
from neurosim.arrays import Array
from neurosim.jit import kernel
from neurosim.models.base import unlisted

Rows: TypeAlias = Sequence[Array]  # the patterns, and their targets if there are any
_MOST_UNREAD = 2**18  # values of X, which may take far more room than the bits that they stand for
_KERNEL_TYPES = "?bBhHiIlLqQfd"


class _Column:
    """The X, or the y, of batches that are written alike: as bits with the level `low`, or as any finite values."""

    def __init__(self, example: Array, low: float | None) -> None:
        self.dtype, self.shape, self.low = example.dtype, example.shape, low

    def admitted(self, given: Any) -> bytes | None:
        """A copy of `given`, if it is one more such."""
        if type(given) is not np.ndarray and type(given := unlisted(given)) is not np.ndarray:
            return None
        if given.dtype != self.dtype or given.shape != self.shape:
            return None
        fits = _are_bits(given, self.low) if self.low is not None else self.dtype.kind != "f" or _are_finite(given)
        return given.tobytes() if fits else None

    def joined(self, copies: Sequence[bytes]) -> Array:
        return np.frombuffer(bytearray().join(copies), self.dtype).reshape(-1, *self.shape[1:])


def _column_like(given: Any, read: Array, real: bool) -> _Column | None:
    """None if it is not plain which other batches would be accepted, and read alike."""
    if type(given) is not np.ndarray or given.shape != read.shape:
        return None
    numeric = given.dtype.isnative and given.dtype.char in _KERNEL_TYPES
    if real or given.ndim == 1:  # labels may be any text or whole numbers
        return _Column(given, None) if (numeric if real else given.dtype.kind in "biuU") else None
    return next((_Column(given, low) for low in (0.0, -1.0) if numeric and _are_bits(given, low)), None)


@dataclass(slots=True)
class _Run:
    """Batches that have been read, and the copies of up to `room` that followed them and are written alike."""

    rows: Rows
    counts: Sequence[int]  # the model's rows after each batch that has been read
    copies: list[Any]
    room: int = 0
    X: Any = None
    y: Any = None


class Backlog:
    """`read(X, y, held)` gives the checked rows that are to follow `held` others. They are bits, unless `real`.

    A model with `named` features warns of each bare array, so it reads every batch at once.
    """

    def __init__(self, read: Callable[[Any, Any, int], Rows], held: int, real: bool, named: bool) -> None:
        self._read, self._real, self._named, self._runs = read, real, named, [_Run((), [held], [])]

    def add(self, X: Any, y: Any) -> None:
        """Refuse the batch, or keep a copy. That takes one step, which Ctrl-C cannot split."""
        run = self._runs[-1]
        if (
            len(run.copies) < run.room
            and (first := run.X.admitted(X))
            and (second := run.y.admitted(y) if run.y else y is None)
        ):
            run.copies.append((first, second))
        else:
            self._read_now(unlisted(X), unlisted(y))

    def _read_now(self, X: Any, y: Any) -> None:
        copies = self._runs[-1].copies
        held = ((rest := self._rest()) or self._runs)[-1].counts[-1]
        rows = [column.copy() for column in self._read(X, y, held)]
        (count, width), left = rows[0].shape, _column_like(X, rows[0], self._real)
        right = _column_like(y, rows[1], self._real) if len(rows) > 1 else None
        most = min(_MOST_UNREAD, limits.SYNAPSES.most - (held + count) * width) // (count * width)
        room = most if left and (right or y is None) and not self._named else 0
        self._runs += [*rest, _Run(rows, [held + count], [], room, left, right)]
        copies.clear()

    def contents(self) -> tuple[Rows, list[int]]:
        """The rows of all the batches, end to end; and the model's rows at first, and after each batch."""
        runs = self._runs + self._rest()
        columns = zip(*(run.rows for run in runs[1:]), strict=True)
        return [np.concatenate(column) for column in columns], [count for run in runs for count in run.counts]

    def _rest(self) -> list[_Run]:
        """The last run's copies, read."""
        if not (run := self._runs[-1]).copies:
            return []
        (firsts, seconds), held, count = zip(*run.copies, strict=True), run.counts[-1], len(run.rows[0])
        rows = self._read(run.X.joined(firsts), run.y and run.y.joined(seconds), held)
        return [_Run(rows, range(held + count, held + len(rows[0]) + 1, count), [])]


@kernel
def _are_bits(values: Array, low: float) -> bool:
    strange = False
    for value in values.flat:
        strange |= (value != 1) & (value != low)
    return not strange


@kernel
def _are_finite(values: Array) -> bool:
    strange = False
    for value in values.flat:
        strange |= not abs(value) < np.inf
    return not strange
