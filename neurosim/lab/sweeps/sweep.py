"""Running a function over a grid of parameters and seeds."""

import inspect
import math
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, product
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from neurosim.arrays import whole_number, whole_numbers
from neurosim.errors import InputError, at
from neurosim.lab.sweeps.digest import study_digest, versions
from neurosim.lab.sweeps.journal import Journal
from neurosim.lab.sweeps.pools import run_trials
from neurosim.lab.sweeps.trials import FAILURE, SEED, Outcome, Trials
from neurosim.limits import Limit
from neurosim.progress import progress

TRIALS = Limit(10**6, "trials in a sweep", "use a coarser grid or fewer seeds")


class FailedTrialWarning(UserWarning):
    """Some trials of a sweep gave no result."""


def sweep(
    function: Callable[..., Any],
    grid: Mapping[str, Any] | Iterable[Mapping[str, Any]],
    seeds: int | Iterable[int] = 1,
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    store: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """Call `function(seed=seed, **point)` for each point of `grid` and each seed; return a row per trial.

    `grid` maps names to lists of values, which are combined in every way, or it lists the points. `seeds` is
    a count or a list. Trials run in `jobs` processes (by default one per core; 1 is this process), or on the
    Dask scheduler at the address `cluster`. Rows are saved in the folder `store` as they come, and the same
    study resumes from them.
    """
    study = run_study(function, grid, seeds, jobs=jobs, cluster=cluster, store=store)
    if failures := study.failures:
        warnings.warn(
            f"{len(failures):,} of {len(study.outcomes):,} trials failed, as the column {FAILURE!r} says; "
            f"the first with {failures[0]}",
            FailedTrialWarning,
            stacklevel=2,
        )
    return study.table()


@dataclass(frozen=True, eq=False)
class Study:
    """A finished sweep."""

    trials: Trials
    outcomes: list[Outcome]  # by the trial's number
    about: dict[str, Any]

    @cached_property
    def failures(self) -> list[str]:
        return [outcome[FAILURE] for outcome in self.outcomes if FAILURE in outcome]

    def table(self) -> pd.DataFrame:
        points, seeds, rows = self.trials.points, self.trials.seeds, self.outcomes
        found, places = dict.fromkeys(chain.from_iterable(rows)), np.arange(len(rows)) // len(seeds)
        columns: dict[str, Any] = {}
        for name in dict.fromkeys(chain(*points)):
            given = [point.get(name) for point in points]
            if name in found:  # a result fills in what its point left to a default
                columns[name] = _column([row.get(name, given[place]) for row, place in zip(rows, places, strict=True)])
            else:
                columns[name] = _column(given, places)
        columns[SEED] = np.tile(seeds, len(points))
        for name in found:
            if name not in columns and name != FAILURE:
                columns[name] = _column([row.get(name) for row in rows])
        reasons = [row.get(FAILURE) for row in rows] if self.failures else np.empty(len(rows), object)
        table = pd.DataFrame(columns | {FAILURE: pd.Series(reasons, dtype=object)}, copy=False)
        table.attrs.update(self.about)
        return table


def run_study(
    function: Callable[..., Any], grid: Any, seeds: Any, *, jobs: Any = None, cluster: Any = None, store: Any = None
) -> Study:
    """All of `sweep` but its warning and its table."""
    chosen = _seeds(seeds)
    points = _points(grid, len(chosen))
    trials = Trials(function, points, chosen, _takes_seed(function, points, chosen), store is not None)
    about: dict[str, Any] = {"versions": versions(), "seeds": chosen}
    outcomes: dict[int, Outcome] = {}
    if store is not None:
        about["digest"] = study_digest((function, points, chosen))
        journal = Journal(store, about | {"points": points})
        outcomes = journal.finished
        about |= {"journal": str(journal.path), "resumed": len(outcomes)}
    order = np.arange(len(trials)).reshape(len(points), -1).T.ravel().tolist()  # every point for a seed, then the next
    waiting = [number for number in order if number not in outcomes] if outcomes else order
    with closing(run_trials(trials, waiting, jobs, cluster)) as batches, progress("sweeping", len(trials)) as report:
        for batch in batches if waiting else ():
            outcomes.update(batch.outcomes)
            if store is not None:
                journal.add(batch)
            report(len(outcomes))
    return Study(trials, [outcomes[number] for number in range(len(trials))], about)


def _seeds(seeds: Any) -> list[int]:
    if not isinstance(seeds, Iterable):
        TRIALS.check(count := whole_number(seeds, "seeds", 1))
        return list(range(count))
    TRIALS.check(len(seeds[: TRIALS.most + 1]) if isinstance(seeds, range) else 0)
    listed = whole_numbers(list(seeds), "seeds", 0)
    if listed.ndim != 1 or not listed.size or len(set(listed.tolist())) < listed.size:
        raise InputError("seeds must be a count, or a list in which no seed comes twice")
    return list(listed.tolist())


def _points(grid: Any, seeds: int) -> list[dict[str, Any]]:
    if isinstance(grid, Mapping):
        axes = {name: axis(values) for name, values in grid.items()}
        for name, values in axes.items():
            if not len(values):
                raise InputError(f"grid[{name!r}] is empty; give it at least one value")
        TRIALS.check(math.prod(map(len, axes.values())) * seeds)
        points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    else:
        points = grid.to_dict("records") if isinstance(grid, pd.DataFrame) else list(axis(grid))
        TRIALS.check(len(points) * seeds)
    if not points or not all(isinstance(point, Mapping) for point in points):
        raise InputError("grid must map names to lists of values, as in {'delay': [1, 2]}, or list the points")
    for name in (SEED, FAILURE):
        if any(name in point for point in points):
            raise InputError(f"grid has the key {name!r}, which is a column of its own; rename it, or use seeds=")
    return [dict(point) for point in points]


def axis(values: Any) -> Any:
    """The values of one key. Anything but a collection is a single value."""
    if getattr(values, "ndim", None) in (0, 1):
        values = values.tolist()
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        return [values]
    if isinstance(values, set | frozenset):
        # A set of text has another order in each process.
        return sorted(values, key=lambda value: (0, value) if isinstance(value, Real) else (1, str(value)))
    return values if isinstance(values, range) else list(values)


def _takes_seed(function: Any, points: list[dict[str, Any]], seeds: list[int]) -> bool:
    """Refuses at once a function that no trial could call."""
    with at(getattr(function, "__name__", "function")):
        try:
            signature = inspect.signature(function)
            kinds = {parameter.kind for parameter in signature.parameters.values()}
            seeded = SEED in signature.parameters or inspect.Parameter.VAR_KEYWORD in kinds
            for names in {tuple(point) for point in points}:
                signature.bind(**dict.fromkeys([*names, *[SEED] * seeded]))
        except (TypeError, ValueError) as error:
            raise InputError(f"{error}; give a function whose parameters are the grid's keys and seed") from None
        if not seeded and seeds != [0]:
            raise InputError("has no parameter 'seed', so each seed would give the same; add one")
    return seeded


def _column(values: list[Any], places: Any = slice(None)) -> Any:
    kinds = set(map(type, values))
    if kinds == {float}:
        return np.array(values, float)[places]
    exact = kinds == {int, type(None)} and any(abs(value or 0) > 2**53 for value in values)  # NaN would make floats
    kind = "boolean" if kinds == {bool, type(None)} else object if exact else None
    return pd.Series(values, dtype=kind).array[places]
