"""Models that keep their rows, and work everything else out from them."""

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from sklearn.utils.validation import check_is_fitted

from neurosim.arrays import Array
from neurosim.errors import InputError, at
from neurosim.fixed.counters import describe
from neurosim.models.base import Model

Rows: TypeAlias = Sequence[Array]  # the patterns, and their targets if there are any
_OUTDATED = {"patterns_", "targets_", "classes_", "raw_weights_", "scale_", "formats_", "counters_", "stable_"}


class _Backlog(NamedTuple):
    model: "RowStore"  # as it was before these batches
    batches: list[Rows]
    counts: list[int]  # of all rows, before the batches and after each


class RowStore(Model):
    """Storing costs as much for one more row as for all of them. So in a run of calls of `partial_fit`, those after
    the first only check their rows and keep them. The attributes that this outdates are taken away, and the backlog is
    stored when one of them is wanted, when any attribute is set, or when the model is copied or saved.
    """

    patterns_: Array
    _columns: ClassVar[tuple[str, ...]] = ("patterns_", "targets_")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Store the rows of `X`, in place of any before."""
        with self._all_or_nothing():
            self._forget("_backlog", "history_", *_OUTDATED)
            rows = self._rows(X, y, 0)
            if hasattr(self, "random_state"):
                self.seed_ = self._new_seed()
            self._add([rows])
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Store more rows. The model is the one that `fit` on all the rows so far would give."""
        if backlog := vars(self).get("_backlog"):
            rows = backlog.model._rows(X, y, backlog.counts[-1])
            backlog.batches.append([column.copy() for column in rows])
            backlog.counts.append(backlog.counts[-1] + len(rows[0]))
            if len(backlog.batches) == 1:
                self._forget(*_OUTDATED)
            return self
        if self.__sklearn_is_fitted__():
            self._add([self._rows(X, y, len(self.patterns_))])
        else:
            self.fit(X, y)
        self._backlog = _Backlog(self._twin(), [], [len(self.patterns_)])
        return self

    def summary(self) -> str:
        check_is_fitted(self)
        return "\n".join([self._heading(), *describe(self.formats_, self.counters_)])

    @abstractmethod
    def _heading(self) -> str:
        """The first line of the summary."""

    @abstractmethod
    def _rows(self, X: Any, y: Any, held: int) -> Rows:
        """The checked rows that are to follow `held` others. After none, this is a new fit."""

    @abstractmethod
    def _store(self, rows: Rows) -> None:
        """Keep these as all the rows, and work out the other fitted attributes."""

    def _review(self, counts: list[int]) -> str | None:
        """Called when storing is done, with the rows that were held after each batch. Returns any warning."""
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
        """It works on a twin, so that threads which get here together, or Ctrl-C, can lose nothing."""
        if (backlog := vars(self).get("_backlog")) is None:
            return
        if not backlog.batches:
            return self._forget("_backlog")
        model = backlog.model._twin()
        try:
            with at("an earlier partial_fit was not stored"):
                model._add(backlog.batches)
        except InputError:
            for batch in backlog.batches:  # lose only the calls that would have been refused
                with suppress(InputError):
                    model._add([batch])
            super().__setattr__("__dict__", vars(model))
            raise
        super().__setattr__("__dict__", vars(model))

    def _twin(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    def _forget(self, *names: str) -> None:
        for name in names:
            self.__dict__.pop(name, None)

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
