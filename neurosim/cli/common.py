"""The options and the printing that commands share."""

import json
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import neurosim as ns
from neurosim.errors import InputError, at


def _picture(path: Path | None) -> Path | None:
    """A wrong suffix is refused before the work, and not after it."""
    if path is not None:
        from neurosim.report.figure import picture_format

        picture_format(path)
    return path


AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
Seed = Annotated[int, typer.Option(help="One seed gives one result.")]
Target = Annotated[
    str | None, typer.Option(help="The column to predict: a name or a number from 1, several, or a file of labels.")
]
Header = Annotated[bool | None, typer.Option(help="Whether the first row names the columns, if that is unclear.")]
Plot = Annotated[Path | None, typer.Option(help="Draw the result in this picture.", callback=_picture)]
Net = Annotated[Path, typer.Argument(metavar="NET", help="A network file (.toml), a saved file or a list of edges.")]
Nodes = Annotated[Path | None, typer.Option(help="For a list of edges: a table of each PE's name and threshold.")]

_EDGE_LISTS = (".csv", ".tsv", ".txt", ".xlsx", ".edges", ".edgelist")


def spare_inputs(inputs: Iterable[Path | None], outputs: Iterable[Path | None]) -> None:
    read = {path.resolve() for path in inputs if path is not None}
    for path in outputs:
        if path is not None and path.resolve() in read:
            raise InputError(f"{path}: is an input, and would be lost; choose another name")


def load_model(path: Path) -> Any:
    if not hasattr(model := ns.load(path), "get_params"):
        raise InputError(f"{path}: holds a {type(model).__name__}, not a model; make one with `neurosim train`")
    return model


def load_network(path: Path, nodes: Path | None, seed: int) -> Any:
    """What a file holds. A list of edges becomes a network with plain defaults, which a note states."""
    from zipfile import is_zipfile

    if path.suffix.lower() not in _EDGE_LISTS or (path.suffix.lower() != ".xlsx" and is_zipfile(path)):
        if nodes is not None:
            raise InputError(f"{path}: is no list of edges ({', '.join(_EDGE_LISTS)}); drop --nodes")
        return ns.load(path)
    from neurosim.files.graphs import read_graph

    (weights, labels, theta), network = read_graph(path, nodes), ns.Network()
    with at(path):
        start = ns.random_patterns(1, len(labels), seed)[0] > 0
        pes = network.population("nodes", len(labels), ns.Threshold(theta, tie="hold"), initial=start, labels=labels)
        network.connect(pes, pes, weights)
    warnings.warn(
        f"{path}: read as {weights.nnz:,} directed edges between {len(labels):,} synchronous PEs that start at random. "
        f"A PE goes to 1 if its sum is above {'its threshold' if nodes else 0}, to 0 if below, and else holds. "
        "For anything else, write a network file that names this one as its `edges`.",
        stacklevel=1,
    )
    return network


def report(result: Mapping[str, Any], text: str, as_json: bool) -> None:
    """Print `result` for a program, or `text` for a person. Arrays and tables become lists, and paths text."""
    if as_json and ("NaN" in (text := json.dumps(result, default=_plain)) or "Infinity" in text):
        text = json.dumps(json.loads(text, parse_constant=lambda _: None))  # JSON has neither
    print(text)


def _plain(value: Any) -> Any:
    if hasattr(value, "columns"):
        return json.loads(value.to_json(orient="records", double_precision=15))
    return value.tolist() if hasattr(value, "tolist") else str(value)
