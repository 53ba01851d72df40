"""Models that keep their rows, and work everything else out from them."""

import warnings
from abc import abstractmethod
from contextlib import suppress
from copy import copy
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from neurosim.arrays import Array
from neurosim.errors import InputError, at
from neurosim.models.base import Model
from neurosim.models.memories.backlog import Backlog, Rows

_OUTDATED = {"patterns_", "targets_", "classes_", "raw_weights_", "scale_", "formats_", "counters_", "stable_"}


class RowStore(Model):
    """Storing costs as much for one more row as for all of them. So in a run of calls of `partial_fit`, those after
    the first only check their rows and keep them. The attributes that this outdates are taken away, and the backlog is
    stored when one of them is wanted, when any attribute is set, or when the model is copied or saved.
    """

    patterns_: Array
    _columns: ClassVar[tuple[str, ...]] = ("patterns_", "targets_")
    _real_rows: ClassVar[bool] = False  # and otherwise they are bits
    _watched: ClassVar[frozenset[str]] = frozenset()  # attributes that `_before_setting` must always hear of
    _backlog: tuple["RowStore", Backlog] | None = None  # with a copy of the model, that has all that is stored

    def fit(self, X: Any, y: Any = None) -> Self:
        """Store the rows of `X`, in place of any before."""
        with self._all_or_nothing():
            self._forget("_backlog", "history_", *_OUTDATED)
            rows = self._rows(X, y, 0)
            if "random_state" in vars(self):
                self.seed_ = self._new_seed()
            self._add(rows, [len(rows[0])])
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Store more rows. The model is the one that `fit` on all the rows so far would give."""
        if self._backlog:
            self._backlog[1].add(X, y)
            if "patterns_" in self.__dict__:
                self._forget(*_OUTDATED)
            return self
        if self.__sklearn_is_fitted__():
            rows = self._rows(X, y, held := len(self.patterns_))
            self._add(rows, [held + len(rows[0])])
        else:
            self.fit(X, y)
        model, named = copy(self), hasattr(self, "feature_names_in_")
        self._backlog = model, Backlog(model._rows, len(self.patterns_), self._real_rows, named)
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

    def _add(self, rows: Rows, counts: list[int]) -> None:
        held = [[getattr(self, name) for name in self._columns]] if "patterns_" in vars(self) else []
        with self._all_or_nothing():
            self._on_simpy()  # refused now, not at recall
            self._store([np.concatenate(column) for column in zip(*held, rows, strict=True)])
            if complaint := self._review(counts):
                warnings.warn(complaint, stacklevel=3)

    def _catch_up(self) -> None:
        """Store the backlog in a copy and take that over: no other thread, nor Ctrl-C, finds the work half done."""
        if not (pending := self._backlog):
            return
        model, (rows, (held, *counts)), refusal = copy(pending[0]), pending[1].contents(), None
        try:
            if counts:
                model._add(rows, counts)
        except InputError as error:
            refusal = error
            for start, stop in pairwise([held, *counts]):  # lose only the calls that would have been refused
                with suppress(InputError):
                    batch = [column[start - held : stop - held] for column in rows]
                    model._add(batch, [len(model.patterns_) + stop - start])
        self.__dict__.update(vars(model), _backlog=None)
        if refusal:
            with at("an earlier partial_fit was not stored"):
                raise refusal

    def __getattr__(self, name: str) -> Any:
        if name in _OUTDATED:
            self._catch_up()
        return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._backlog or name in self._watched:
            self._before_setting(name)
        object.__setattr__(self, name, value)

    def _before_setting(self, name: str) -> None:
        self._catch_up()

    def __getstate__(self) -> Any:
        self._catch_up()
        return super().__getstate__()
