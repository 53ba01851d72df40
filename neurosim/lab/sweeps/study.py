"""Study files: a sweep as plain data, over a network file or over a model and its data."""

import copy
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from neurosim.arrays import Array
from neurosim.engines.simulator import simulate
from neurosim.errors import InputError, at, unknown
from neurosim.files.network_file import network_from, read_toml
from neurosim.files.reading import PathLike
from neurosim.fixed.counters import Counts
from neurosim.lab.observables import settling
from neurosim.models.kinds import new_model
from neurosim.network.plain import require_keys

VERSION = 1
_SHARED_KEYS = ("version", "seeds", "set", "vary")
_RUN_KEYS = ("ticks", "sweeps", "until", "engine")
_NETWORK_KEYS = ("inputs", "populations", "connections")


class Study(NamedTuple):
    """The arguments of `sweep`."""

    function: Callable[..., Any]
    grid: dict[str, list[Any]]
    seeds: Any


def read_study(path: PathLike) -> Study:
    data, folder = read_toml(path), Path(path).resolve().parent
    with at(path):
        if ("network" in data) == ("model" in data):
            raise InputError("say what to run: give either network = 'FILE.toml', or model and data")
        if data.get("version", VERSION) != VERSION:
            raise InputError(f"version is {data['version']!r}; this neurosim reads version {VERSION}")
        trial = _network_trial(data, folder) if "network" in data else _model_trial(data, folder)
        grid = _flat(data, "vary")
        for key, values in grid.items():
            if not isinstance(values, list) or not values:
                raise InputError(f"vary.{key} is {values!r}; give a list of values, or move it to [set]")
        first = {key: values[0] for key, values in grid.items()}
        trial.prepare(0, first)  # a misspelt key is refused before any trial
        return Study(trial, grid, data.get("seeds", 1))


@dataclass(frozen=True)
class NetworkTrial:
    description: dict[str, Any]
    folder: Path
    run: dict[str, Any]
    fixed: dict[str, Any]

    def prepare(self, seed: int, point: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
        description, run = copy.deepcopy(self.description), dict(self.run)
        for key, value in (self.fixed | dict(point)).items():
            with at(key):
                _assign(description | {"run": run} if key.startswith("run.") else description, key, value)
        with at("[run]"):
            require_keys(run, (), _RUN_KEYS)
        if not run.keys() & {"ticks", "sweeps"}:
            run.setdefault("until", "settled")
        return network_from(description, self.folder), run | {"seed": seed}

    def __call__(self, seed: int, **point: Any) -> dict[str, Any]:
        network, options = self.prepare(seed, point)
        run = simulate(network, record=False, **options)
        means = {f"mean_{group.name}": run.final[group.name].mean() for group in network.populations}
        return settling(run) | means | _losses(run.counters)


@dataclass(frozen=True)
class ModelTrial:
    kind: str
    data: tuple[Array, ...]  # X, and y if the model takes one
    holdout: float
    fixed: dict[str, Any]

    def prepare(self, seed: int, point: Mapping[str, Any]) -> Any:
        parameters: dict[str, Any] = {}
        for key, value in (self.fixed | dict(point)).items():
            name, _, inner = key.partition(".")
            parameters[name] = _table(parameters.get(name, {})) | {inner: value} if inner else value
        model = new_model(self.kind, parameters)
        seeded = "random_state" in model.get_params() and "random_state" not in parameters
        return model.set_params(random_state=seed) if seeded else model

    def __call__(self, seed: int, **point: Any) -> dict[str, Any]:
        from neurosim.lab.holdout import split

        model = self.prepare(seed, point)
        seen, unseen = split(self.data, self.holdout, seed) if self.holdout else (self.data, ())
        with warnings.catch_warnings(action="ignore"):  # the scores and the counters say the same
            scores = {"training_score": model.fit(*seen).score(*seen)}
            scores |= {"score": model.score(*unseen)} if unseen else {}
        return scores | _losses(getattr(model, "counters_", {}))


def _network_trial(data: dict[str, Any], folder: Path) -> NetworkTrial:
    require_keys(data, ("network",), (*_SHARED_KEYS, "run"))
    path = folder / str(data["network"])
    return NetworkTrial(read_toml(path), path.parent, _flat(data, "run"), _flat(data, "set"))


def _model_trial(data: dict[str, Any], folder: Path) -> ModelTrial:
    from sklearn.utils import get_tags

    from neurosim.files.datasets import read_dataset
    from neurosim.lab.holdout import split

    require_keys(data, ("model", "data"), (*_SHARED_KEYS, "target", "header", "holdout"))
    model, target = new_model(data["model"], {}), data.get("target")
    if target is not None:
        target = str(folder / str(target) if (folder / str(target)).is_file() else target)
    supervised = get_tags(model).target_tags.required
    X, y, _ = read_dataset(folder / str(data["data"]), target, supervised, data.get("header"))
    arrays = (X, y) if supervised and y is not None else (X,)
    # A memory is judged on what it stored, and a learner on what it has not seen.
    if holdout := data.get("holdout", 0 if "binarize" in model.get_params() else 0.25):
        split(arrays, holdout, 0)
    return ModelTrial(data["model"], arrays, holdout, _flat(data, "set"))


def _flat(data: Mapping[str, Any], name: str) -> dict[str, Any]:
    """A table with its dotted keys joined again, so that they need no quotes."""

    def leaves(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in table.items():
            if isinstance(value, Mapping) and not (name == "set" and "type" in value):
                yield from leaves(value, f"{prefix}{key}.")
            else:
                yield prefix + key, value

    if not isinstance(table := data.get(name, {}), Mapping):
        raise InputError(f"{name} must be a table; write it as [{name}]")
    return dict(leaves(table, ""))


def _assign(description: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key. Lists count from 1, as messages about connections do."""
    *steps, last = key.split(".")
    if (root := key.partition(".")[0]) not in (*_NETWORK_KEYS, "run") or not steps:
        raise unknown("key", root, [f"{name}.*" for name in (*_NETWORK_KEYS, "run")])
    place: Any = description
    for depth, step in enumerate(steps):
        index = _index(place, step)
        if isinstance(place, dict) and depth < 2 and step not in place:
            raise unknown("name", step, place)
        inner = place[index] if isinstance(place, list) else place.get(step, {})
        place[index] = place = inner if isinstance(inner, list) else _table(inner)
    place[_index(place, last)] = copy.deepcopy(value)


def _index(place: Any, step: str) -> Any:
    if not isinstance(place, list):
        return step
    if not (step.isdecimal() and 1 <= int(step) <= len(place)):
        raise InputError(f"there is no entry {step!r}; give a number from 1 to {len(place)}")
    return int(step) - 1


def _table(value: Any) -> dict[str, Any]:
    """`clock = "poisson"` is short for `clock = {type = "poisson"}`."""
    return value if isinstance(value, dict) else {"type": value}


def _losses(counters: Mapping[str, Counts]) -> dict[str, int]:
    return {name: sum(getattr(counts, name) for counts in counters.values()) for name in Counts._fields}
