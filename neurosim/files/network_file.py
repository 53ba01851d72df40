"""Network files: a description in TOML. Any array may be the name of a file beside it."""

import tomllib
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from neurosim import limits
from neurosim.errors import InputError, at
from neurosim.files.graphs import edges_in, labels_in, read_list
from neurosim.files.matrices import read_matrix
from neurosim.files.reading import PathLike, read_text, reading
from neurosim.files.tables import DataTable
from neurosim.network.network import Network
from neurosim.network.neurons import optional_format
from neurosim.network.plain import called, require_keys

VERSION = 1
_MATRICES = {"values", "weights", "delay"}
_VECTORS = {"bias", "initial", "initial_state", "theta", "temperature", "period", "phase", "jitter", "mean"}
_CONNECTION_OPTIONS = ("delay", "format", "rounding", "overflow", "rule", "port")
_Lists = Callable[[Path], DataTable]


def read_network(path: PathLike) -> Network:
    data = read_toml(path)
    with at(path):
        return network_from(data, Path(path).parent)


def read_toml(path: PathLike) -> dict[str, Any]:
    with reading(path) as file:
        limits.NETWORK_FILE_BYTES.check(file.stat().st_size)
        text = read_text(file)
        try:
            return tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"is not valid TOML: {error}; mend that line") from None


def network_from(data: Mapping[str, Any], folder: Path) -> Network:
    """The network for the plain data of a file. Arrays that it names are read from `folder`."""
    require_keys(data, ("populations",), ("version", "inputs", "connections"))
    if data.get("version", VERSION) != VERSION:
        raise InputError(f"version is {data['version']!r}; this neurosim reads version {VERSION}")
    network, lists = Network(), cache(read_list)  # one file often gives both the labels and the edges
    for name, table in _table(data.get("inputs", {}), "inputs").items():
        add = network.spikes if "times" in _table(table, f"inputs.{name}") else network.input
        with at(f"input {name!r}"):
            called(partial(add, name), _resolved(table, folder, lists))
    for name, table in _table(data["populations"], "populations").items():
        with at(f"population {name!r}"):
            options = _resolved(_table(table, f"populations.{name}"), folder, lists)
            sized = {"size": len(options["labels"])} if isinstance(options.get("labels"), list) else {}
            called(partial(network.population, name), sized | options)
    if not isinstance(connections := data.get("connections", []), list):
        raise InputError("connections must be a list; head each with [[connections]], in double brackets")
    for number, table in enumerate(connections, start=1):
        with at(f"[[connections]] {number}"):
            _connect(network, _table(table, "connections"), folder, lists)
    return network


def _connect(network: Network, table: Mapping[str, Any], folder: Path, lists: _Lists) -> None:
    require_keys(table, ("from", "to", "edges" if "edges" in table else "weights"), _CONNECTION_OPTIONS)
    options = _resolved(table, folder, lists)
    source, target = network[options.pop("from")], network[options.pop("to")]
    if "edges" in options:
        if not isinstance(name := options.pop("edges"), str):
            raise InputError("edges must name a file with a source, a target and a weight on each line")
        pes = (getattr(group, "labels", None) or range(group.size) for group in (source, target))
        options["weights"] = edges_in(lists(folder / name), *pes)
    network.connect(source, target, **options)


def _table(value: Any, key: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{key} must be a table; write it as [{key}]")
    return value


def _resolved(table: Mapping[str, Any], folder: Path, lists: _Lists) -> dict[str, Any]:
    """With files read, and with `rounding` and `overflow` folded into the `format` beside them."""
    options = dict(table)
    for key, value in table.items():
        if key in ("neuron", "clock") and isinstance(value, Mapping):
            options[key] = _resolved(value, folder, lists)
        elif key == "labels" and isinstance(value, str):
            options[key] = labels_in(lists(folder / value))
        elif key in _MATRICES | _VECTORS and isinstance(value, str):
            with at(key):
                matrix = read_matrix(folder / value)
            options[key] = matrix.squeeze() if key in _VECTORS and isinstance(matrix, np.ndarray) else matrix
    if modes := {key: options.pop(key) for key in ("rounding", "overflow") if key in options}:
        if "format" not in options:
            raise InputError(f"{next(iter(modes))} applies to a format; add one, as in format = 's8/4'")
        options["format"] = optional_format({"text": options["format"], **modes})
    return options
