"""Network files: a description in TOML. Any array may be the name of a file beside it."""

import tomllib
import warnings
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim import limits
from neurosim.errors import InputError, at
from neurosim.files.reading import PathLike, read_text, reading
from neurosim.network.network import Network
from neurosim.network.neurons import PER_PE_FIELDS, optional_format
from neurosim.network.plain import called, require_keys

if TYPE_CHECKING:  # the readers of tables are imported where they are used, since pandas is slow to load
    from neurosim.files.graphs import EdgeList

VERSION = 1
_MATRICES = {"values", "weights", "delay"}
_VECTORS = {
    "bias",
    "initial",
    "initial_state",
    "temperature",
    "period",
    "phase",
    "jitter",
    "mean",
    "rate",
    *PER_PE_FIELDS,
}
_CONNECTION_OPTIONS = (
    "delay",
    "format",
    "rounding",
    "overflow",
    "rule",
    "port",
    "tau",
    "current_format",
    "decay_format",
)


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
    connections = data.get("connections", [])
    if not isinstance(connections, list):
        raise InputError("connections must be a list; head each with [[connections]], in double brackets")
    builder = _NetworkBuilder(folder)
    for number, table in enumerate(connections, start=1):  # first, since a list of edges may also give the labels
        with at(f"[[connections]] {number}"):
            builder.read_edges(number, _table(table, "connections"))
    for name, table in _table(data.get("inputs", {}), "inputs").items():
        with at(f"input {name!r}"):
            builder.add_input(name, _table(table, f"inputs.{name}"))
    for name, table in _table(data["populations"], "populations").items():
        with at(f"population {name!r}"):
            builder.add_population(name, _table(table, f"populations.{name}"))
    for number, table in enumerate(connections, start=1):
        with at(f"[[connections]] {number}"):
            builder.connect(number, table)
    return builder.network


class _NetworkBuilder:
    """Adds the tables of a network file to a network, and reads the files that they name."""

    def __init__(self, folder: Path) -> None:
        self.network = Network()
        self._folder = folder
        self._edges: dict[int, EdgeList] = {}  # by the number of their connection

    def read_edges(self, number: int, table: Mapping[str, Any]) -> None:
        if "edges" not in table:
            return
        from neurosim.files.edge_columns import EdgeOptions
        from neurosim.files.graphs import read_edges

        path, options = self._list_file(table["edges"], "edges", [option.name for option in fields(EdgeOptions)])
        edges = read_edges(path, EdgeOptions(**options), use_delays="delay" not in table)
        if not edges.is_plain:
            warnings.warn(f"{path}: {edges.description}", stacklevel=2)
        self._edges[number] = edges

    def add_input(self, name: str, table: Mapping[str, Any]) -> None:
        add: Callable[..., object] = self.network.input
        if "times" in table:
            add = self.network.spikes
        elif "rate" in table:
            add = self.network.poisson
        called(partial(add, name), self._resolved(table))

    def add_population(self, name: str, table: Mapping[str, Any]) -> None:
        options = self._resolved(table)
        if isinstance(options.get("labels"), list):
            options.setdefault("size", len(options["labels"]))
        called(partial(self.network.population, name), options)

    def connect(self, number: int, table: Mapping[str, Any]) -> None:
        require_keys(table, ("from", "to", "edges" if "edges" in table else "weights"), _CONNECTION_OPTIONS)
        source = self.network[table["from"]]
        target = self.network[table["to"]]
        arguments = {key: value for key, value in table.items() if key not in ("from", "to", "edges")}
        options = self._resolved(arguments, (source.size, target.size))
        if number not in self._edges:
            self.network.connect(source, target, **options)
            return
        pes = [getattr(group, "labels", None) or range(group.size) for group in (source, target)]
        for matrices in self._edges[number].matrices(*pes):
            self.network.connect(source, target, **(matrices._asdict() | options))

    def _resolved(self, table: Mapping[str, Any], shape: tuple[int, int] | None = None) -> dict[str, Any]:
        """The table with its files read, and with `rounding` and `overflow` folded into the `format` beside them."""
        options = dict(table)
        for key, value in table.items():
            if key in ("neuron", "clock") and isinstance(value, Mapping):
                options[key] = self._resolved(value)
            elif key == "labels" and isinstance(value, str | Mapping):
                options[key] = self._labels(value)
            elif key in _MATRICES | _VECTORS and isinstance(value, str):
                from neurosim.files.matrices import read_matrix

                with at(key):
                    matrix = read_matrix(self._folder / value, shape)
                options[key] = matrix.squeeze() if key in _VECTORS and isinstance(matrix, np.ndarray) else matrix
        modes = {key: options.pop(key) for key in ("rounding", "overflow") if key in options}
        if modes:
            if "format" not in options:
                raise InputError(f"{next(iter(modes))} applies to a format; add one, as in format = 's8/4'")
            options["format"] = optional_format({"text": options["format"], **modes})
        return options

    def _labels(self, given: str | Mapping[str, Any]) -> list[str]:
        path, options = self._list_file(given, "labels", ["header"])
        for edges in self._edges.values():
            if edges.path == path and not edges.mixes_names_and_numbers:
                return edges.names
        from neurosim.files.graphs import read_labels

        return read_labels(path, options.get("header"))

    def _list_file(self, given: Any, key: str, option_names: list[str]) -> tuple[Path, dict[str, Any]]:
        """The file and the options in `key = "name"`, or in `key = { file = "name", header = true }`."""
        options = dict(given) if isinstance(given, Mapping) else {"file": given}
        with at(key):
            require_keys(options, ["file"], option_names)
            name = options.pop("file")
            if not isinstance(name, str):
                raise InputError('must name a file, as in "wiring.csv"')
            for option, value in options.items():
                is_switch = option in ("header", "undirected")
                if not isinstance(value, bool if is_switch else str | int | list):
                    raise InputError(f"{option} is {value!r}; give {'true or false' if is_switch else 'a column'}")
        return self._folder / name, options


def _table(value: Any, key: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{key} must be a table; write it as [{key}]")
    return value
