"""From a row per trial to a row per point, with intervals."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from neurosim.errors import InputError, unknown
from neurosim.lab.intervals import student, wilson
from neurosim.lab.sweeps.digest import digest
from neurosim.lab.sweeps.trials import FAILURE, SEED

_MOST_KINDS = 12  # text with more values than this is no category


def summarize(table: pd.DataFrame, by: str | Iterable[str] | None = None, confidence: float = 0.95) -> pd.DataFrame:
    """A row for each point of a sweep, or for each value of the columns `by`.

    A result `x` gives its mean `x`, an interval from `x_low` to `x_high`, and `x_n`, the trials that had a
    value. Booleans give a proportion, and text a proportion `x=text` for each of its values.
    """
    names = list(getattr(table, "columns", ()))
    if SEED not in names:
        raise InputError(f"the table has no column {SEED!r}; give one that a sweep returned")
    keys = names[: names.index(SEED)] if by is None else [by] if isinstance(by, str) else list(by)
    for key in keys:
        if key not in names:
            raise unknown("column", key, names)
    table = table.reset_index(drop=True)
    table.attrs = {}  # or pandas would copy the list of seeds at every step
    labels = [_labels(table[key]) for key in keys] or [pd.Series(0, table.index)]
    groups = table.groupby(labels, sort=False, dropna=False).ngroup()
    failed = table.get(FAILURE, groups.where(groups < 0)).notna().groupby(groups)
    columns: list[tuple[str, Any]] = [("trials", failed.size()), ("failed", failed.sum())]
    results = [name for name in names[names.index(SEED) + 1 :] if name not in (FAILURE, *keys)]
    for name, values, binary in _measures(table[results]):
        grouped = values.groupby(groups)
        mean, count = grouped.mean(), grouped.count()
        low, high = (
            wilson(grouped.sum(), count, confidence) if binary else student(mean, grouped.std(), count, confidence)
        )
        columns += [(name, mean), (f"{name}_low", low), (f"{name}_high", high), (f"{name}_n", count)]
    name, uses = Counter([*keys, *(name for name, _ in columns)]).most_common(1)[0]
    if uses > 1:
        raise InputError(f"the summary would have two columns {name!r}; rename that parameter or result")
    points = table.loc[~groups.duplicated(), keys].reset_index(drop=True)
    return pd.concat([points, pd.DataFrame(dict(columns)).reset_index(drop=True)], axis=1)


def _labels(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Something to group by, for lists, arrays and descriptions too. A point's rows share its objects."""
    if column.dtype != object:
        return column
    values = {id(value): value for value in column if not (np.isscalar(value) or value is None)}
    labels = {key: digest(value) for key, value in values.items()}
    return column.map(lambda value: labels.get(id(value), value))


def _measures(results: pd.DataFrame) -> Iterator[tuple[str, "pd.Series[float]", bool]]:
    """Each thing that has a mean: its name, its values (NaN where missing), and whether it is yes or no."""
    for name, column in results.items():
        kind, present = infer_dtype(column.dropna()), column.notna()
        if kind in ("boolean", "integer", "floating", "mixed-integer-float", "empty"):
            yield str(name), column[present].astype(float).reindex(column.index), kind == "boolean"
        elif kind in ("string", "categorical") and column.nunique() <= _MOST_KINDS:
            for text in sorted(column.dropna().unique()):
                yield f"{name}={text}", (column == text).astype(float).where(present), True
