"""Models that keep their rows, and work everything else out from them."""

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from neurosim.arrays import Array
from neurosim.errors import InputError, at
from neurosim.models.base import Model

Rows: TypeAlias = Sequence[Array]  # the patterns, and their targets if there are any
_OUTDATED = {"patterns_", "targets_", "classes_", "raw_weights_", "scale_", "formats_", "counters_", "stable_"}


@dataclass
class _Backlog:
    """A run of calls of `partial_fit`."""

    model: "RowStore"  # a copy, with all that has been stored
    batches: list[Rows]  # checked, and not yet stored
    rows: int  # in the two together


class RowStore(Model):
    """Storing costs as much for one more row as for all of them. So in a run of calls of `partial_fit`, those after
    the first only check their rows and keep them. The attributes that this outdates are taken away, and the backlog is
    stored when one of them is wanted, when any attribute is set, or when the model is copied or saved.
    """

    patterns_: Array
    _columns: ClassVar[tuple[str, ...]] = ("patterns_", "targets_")
    _backlog: _Backlog | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Store the rows of `X`, in place of any before."""
        with self._all_or_nothing():
            self._forget("_backlog", "history_", *_OUTDATED)
            rows = self._rows(X, y, 0)
            if "random_state" in vars(self):
                self.seed_ = self._new_seed()
            self._add([rows])
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Store more rows. The model is the one that `fit` on all the rows so far would give."""
        if backlog := self._backlog:
            rows = backlog.model._rows(X, y, backlog.rows)
            self._forget(*_OUTDATED)
            backlog.batches.append([column.copy() for column in rows])
            backlog.rows += len(rows[0])
            return self
        if self.__sklearn_is_fitted__():
            self._add([self._rows(X, y, len(self.patterns_))])
        else:
            self.fit(X, y)
        self._backlog = _Backlog(copy(self), [], len(self.patterns_))
        return self

    @abstractmethod
    def _rows(self, X: Any, y: Any, held: int) -> Rows:
        """The checked rows that are to follow `held` others. After none, this is a new fit."""

    @abstractmethod
    def _store(self, rows: Rows) -> None:
        """Keep these as all the rows, and work out the other fitted attributes."""

    def _review(self, counts: list[int]) -> str | None:
        """After storing, refuse what recall would, and return any warning. `counts` are the rows after each batch."""
        return None

    def _add(self, batches: list[Rows]) -> None:
        held = [[getattr(self, name) for name in self._columns]] if "patterns_" in vars(self) else []
        counts = [*accumulate(len(rows[0]) for rows in held + batches)][len(held) :]
        with self._all_or_nothing():
            self._on_simpy()  # refused now, not at recall
            self._store([np.concatenate(column) for column in zip(*held, *batches, strict=True)])
            if complaint := self._review(counts):
                warnings.warn(complaint, stacklevel=3)

    def _catch_up(self) -> None:
        """Store the backlog in a copy and take that over: no other thread, nor Ctrl-C, finds the work half done."""
        if not (backlog := self._backlog):
            return
        model, refusal = copy(backlog.model), None
        try:
            if backlog.batches:
                model._add(backlog.batches)
        except InputError as error:
            refusal = error
            for batch in backlog.batches:  # lose only the calls that would have been refused
                with suppress(InputError):
                    model._add([batch])
        self.__dict__.update(vars(model), _backlog=None)
        if refusal:
            with at("an earlier partial_fit was not stored"):
                raise refusal

    def __getattr__(self, name: str) -> Any:
        if name in _OUTDATED:
            self._catch_up()
        return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        self._catch_up()
        super().__setattr__(name, value)

    def __getstate__(self) -> Any:
        self._catch_up()
        return super().__getstate__()

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)
