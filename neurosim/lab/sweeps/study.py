"""Study files: a sweep as plain data, over a network file or over a model and its data.

A trial holds its data, or a digest of each file that it reads. So a change to either makes another study, and a study
can safely resume without being asked to.
"""

import copy
import hashlib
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
from neurosim.network.network import Network
from neurosim.network.plain import require_keys

VERSION = 1
_SHARED_KEYS = ("version", "seeds", "set", "vary")
_RUN_KEYS = ("ticks", "sweeps", "until", "engine")
_READER_KEYS = ("header", "size", "columns", "ignore", "categorical", "drop_missing")  # options of `read_dataset`
_SECTIONS = ("inputs", "populations", "connections", "run")  # what a dotted key may start with
_DEFAULT_HOLDOUT = 0.25


class Study(NamedTuple):
    """The arguments of `sweep`."""

    function: Callable[..., Any]
    grid: dict[str, list[Any]]
    seeds: int | list[int]


def read_study(path: PathLike) -> Study:
    data = read_toml(path)
    folder = Path(path).resolve().parent
    with at(path):
        if ("network" in data) == ("model" in data):
            raise InputError("say what to run: give either network = 'FILE.toml', or model and data")
        if data.get("version", VERSION) != VERSION:
            raise InputError(f"version is {data['version']!r}; this neurosim reads version {VERSION}")
        grid = _dotted_section(data, "vary")
        for key, values in grid.items():
            if not isinstance(values, list) or not values:
                raise InputError(f"vary.{key} is {values!r}; give a list of values, or move it to [set]")
        trial = _network_trial(data, folder, grid) if "network" in data else _model_trial(data, folder)
        first_point = {key: values[0] for key, values in grid.items()}
        trial.prepare(0, first_point)  # a misspelt key is refused before any trial
        return Study(trial, grid, data.get("seeds", 1))


@dataclass(frozen=True)
class NetworkTrial:
    description: dict[str, Any]  # the network file
    folder: Path
    run_options: dict[str, Any]
    fixed: dict[str, Any]  # the study's [set]
    file_digests: dict[str, str]  # of each file that some trial may read, by its name in the description

    def prepare(self, seed: int, point: Mapping[str, Any]) -> tuple[Network, dict[str, Any]]:
        """The network at this point, and the options of `simulate`."""
        description = copy.deepcopy(self.description)
        options = dict(self.run_options)
        for key, value in (self.fixed | dict(point)).items():
            with at(key):
                _assign({"run": options} if key.startswith("run.") else description, key, value)
        with at("[run]"):
            require_keys(options, (), _RUN_KEYS)
        if "ticks" not in options and "sweeps" not in options:
            options.setdefault("until", "settled")
        network = network_from(description, self.folder)
        for name in self.file_digests.keys() & _text_values(description):
            if _file_digest(self.folder / name) != self.file_digests[name]:
                raise InputError(f"{name}: is not as it was when the sweep began; run the study again")
        return network, options | {"seed": seed}

    def __call__(self, seed: int, **point: Any) -> dict[str, Any]:
        network, options = self.prepare(seed, point)
        run = simulate(network, record=False, **options)
        means = {f"mean_{group.name}": run.final[group.name].mean() for group in network.populations}
        return settling(run) | means | _total_losses(run.counters)


@dataclass(frozen=True)
class ModelTrial:
    kind: str
    data: tuple[Array, ...]  # X, and y if the model takes one
    holdout: float
    fixed: dict[str, Any]  # the study's [set]

    def prepare(self, seed: int, point: Mapping[str, Any]) -> Any:
        """The unfitted model at this point."""
        parameters: dict[str, Any] = {}
        for key, value in (self.fixed | dict(point)).items():
            name, _, inner_key = key.partition(".")
            if inner_key:
                parameters[name] = _as_table(parameters.get(name, {})) | {inner_key: value}
            else:
                parameters[name] = value
        model = new_model(self.kind, parameters)
        if "random_state" in model.get_params() and "random_state" not in parameters:
            model.set_params(random_state=seed)
        return model

    def __call__(self, seed: int, **point: Any) -> dict[str, Any]:
        from neurosim.lab.holdout import split  # it imports scikit-learn, which a study of a network never needs

        model = self.prepare(seed, point)
        seen = self.data
        if self.holdout:
            seen, held_out = split(self.data, self.holdout, seed)
        with warnings.catch_warnings(action="ignore"):  # the scores and the counters say the same
            model.fit(*seen)
            scores = {"training_score": model.score(*seen)}
            if self.holdout:
                scores["score"] = model.score(*held_out)
        return scores | _total_losses(getattr(model, "counters_", {}))


def _network_trial(data: dict[str, Any], folder: Path, grid: dict[str, list[Any]]) -> NetworkTrial:
    require_keys(data, ("network",), (*_SHARED_KEYS, "run"))
    path = folder / str(data["network"])
    description = read_toml(path)
    fixed = _dotted_section(data, "set")
    # A network file reads only files that it names, so any text in it, or put into it, that names a file counts.
    digests = {text: _file_digest(path.parent / text) for text in _text_values([description, fixed, grid])}
    file_digests = {name: digest for name, digest in digests.items() if digest is not None}
    return NetworkTrial(description, path.parent, _dotted_section(data, "run"), fixed, file_digests)


def _model_trial(data: dict[str, Any], folder: Path) -> ModelTrial:
    from sklearn.utils import get_tags

    from neurosim.files.datasets import read_dataset
    from neurosim.lab.holdout import split

    require_keys(data, ("model", "data"), (*_SHARED_KEYS, *_READER_KEYS, "target", "holdout"))
    model = new_model(data["model"], {})
    target = data.get("target")  # a column, or a file of targets
    if target is not None:
        target_file = folder / str(target)
        target = str(target_file if target_file.is_file() else target)
    supervised = get_tags(model).target_tags.required
    options = {key: data[key] for key in _READER_KEYS if key in data}
    X, y, _ = read_dataset(folder / str(data["data"]), target, supervised, **options)
    arrays = (X, y) if supervised and y is not None else (X,)
    # A memory is scored on what it has stored, and a learner on what it has not seen.
    is_memory = "binarize" in model.get_params()
    holdout = data.get("holdout", 0 if is_memory else _DEFAULT_HOLDOUT)
    if holdout:
        split(arrays, holdout, 0)  # a bad share is refused before any trial
    return ModelTrial(data["model"], arrays, holdout, _dotted_section(data, "set"))


def _text_values(data: object) -> Iterator[str]:
    """Every string among the values of nested tables and lists."""
    if isinstance(data, str):
        yield data
    elif isinstance(data, Mapping):
        yield from _text_values(list(data.values()))
    elif isinstance(data, list):
        for item in data:
            yield from _text_values(item)


def _file_digest(path: Path) -> str | None:
    """None if no plain file of this name can be read."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def _dotted_section(data: Mapping[str, Any], section: str) -> dict[str, Any]:
    """A section of the study with its dotted keys joined again, so that they need no quotes."""

    def leaves(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in table.items():
            is_nested = isinstance(value, Mapping)
            is_whole_part = is_nested and section == "set" and "type" in value  # a clock, a neuron or a rule
            if is_nested and not is_whole_part:
                yield from leaves(value, f"{prefix}{key}.")
            else:
                yield prefix + key, value

    table = data.get(section, {})
    if not isinstance(table, Mapping):
        raise InputError(f"{section} must be a table; write it as [{section}]")
    return dict(leaves(table, ""))


def _assign(description: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key. Lists count from 1, as messages about connections do."""
    *steps, last = key.split(".")
    section, _, _ = key.partition(".")
    if section not in _SECTIONS or not steps:
        raise unknown("key", section, [f"{name}.*" for name in _SECTIONS])
    container: Any = description
    for depth, step in enumerate(steps):
        if isinstance(container, dict) and step not in container:
            if depth < 2:  # a study adds no section and no group
                raise unknown("name", step, container)
            container[step] = {}
        index = _index(container, step)
        if not isinstance(container[index], list):
            container[index] = _as_table(container[index])
        container = container[index]
    container[_index(container, last)] = copy.deepcopy(value)


def _index(container: dict[str, Any] | list[Any], step: str) -> str | int:
    if not isinstance(container, list):
        return step
    if not (step.isdecimal() and 1 <= int(step) <= len(container)):
        raise InputError(f"there is no entry {step!r}; give a number from 1 to {len(container)}")
    return int(step) - 1


def _as_table(value: Any) -> dict[str, Any]:
    """`clock = "poisson"` is short for `clock = {type = "poisson"}`."""
    return value if isinstance(value, dict) else {"type": value}


def _total_losses(counters: Mapping[str, Counts]) -> dict[str, int]:
    return {name: sum(getattr(counts, name) for counts in counters.values()) for name in Counts._fields}
