"""The network that a command is given: a network file, a saved file, or a list of edges."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import neurosim as ns
from neurosim.errors import InputError, at

NetworkPath = Annotated[
    Path, typer.Argument(metavar="NET", help="A network file (.toml), a saved file or a list of edges.")
]
Nodes = Annotated[Path | None, typer.Option(help="For a list of edges: a table of each PE's name and threshold.")]
Undirected = Annotated[
    bool | None,
    typer.Option("--undirected/--directed", help="For a list of edges: whether each runs both ways."),
]
Weight = Annotated[str | None, typer.Option(help="For a list of edges: the column of weights.")]

_EDGE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".xlsx", ".edges", ".edgelist", ".ncol", ".sif", ".mtx")
_SAVED_SUFFIXES = (".toml", ".npz")


@dataclass(frozen=True)
class EdgeListFlags:
    """The options that apply only to a list of edges, named as on the command line."""

    nodes: Path | None
    header: bool | None
    undirected: bool | None
    weight: str | None
    ignore: str | None


def load_network(path: Path, flags: EdgeListFlags, seed: int, use_delays: bool = True) -> Any:
    """What a file holds. A list of edges becomes a network with plain defaults, which a note states."""
    if _is_edge_list(path):
        return _network_of_edges(path, flags, seed, use_delays)
    for name, value in vars(flags).items():
        if value is not None:
            raise InputError(f"{path}: is no list of edges ({', '.join(_EDGE_SUFFIXES)}); drop --{name}")
    return ns.load(path)


def _is_edge_list(path: Path) -> bool:
    """A saved file is a zip, and may have any name. Anything else goes by its ending."""
    if path.suffix.lower() in _SAVED_SUFFIXES:
        return False
    from neurosim.files.edge_tables import BOOLEAN_RULES  # pandas is slow to import
    from neurosim.files.reading import content_suffix, reading

    suffix = content_suffix(path)
    with reading(path), path.open("rb") as file:
        if suffix != ".xlsx" and file.read(4) == b"PK\x03\x04":
            return False
        if suffix in (".bnet", ".bn"):
            raise InputError(BOOLEAN_RULES)
        if suffix not in _EDGE_SUFFIXES:
            raise InputError(
                "is of no known kind; give a network file (.toml), a file that neurosim saved, "
                f"or a list of edges ({', '.join(_EDGE_SUFFIXES)}; perhaps with .gz, .bz2 or .xz)"
            )
    return True


def _network_of_edges(path: Path, flags: EdgeListFlags, seed: int, use_delays: bool) -> Any:
    from neurosim.files.edge_columns import EdgeOptions
    from neurosim.files.graphs import NodeList, read_edges, read_nodes

    edges = read_edges(path, EdgeOptions(flags.header, flags.undirected, flags.weight, flags.ignore), use_delays)
    if flags.nodes is not None:
        nodes = read_nodes(flags.nodes, edges)
    elif edges.mixes_names_and_numbers:
        raise InputError(f"{path}: is no list of edges; start each line with two names, or with two whole numbers")
    else:
        nodes = NodeList(edges.names, 0, "")
    size = len(nodes.names)
    network = ns.Network()
    with at(path):
        start = ns.random_patterns(1, size, seed)[0] > 0
        neuron = ns.Threshold(nodes.thresholds, tie="hold")
        pes = network.population("nodes", size, neuron, initial=start, labels=nodes.names)
        for matrices in edges.matrices(nodes.names, nodes.names):
            network.connect(pes, pes, matrices.weights, matrices.delay)
    warnings.warn(
        f"{path}: read as {network.synapse_count:,} directed edges between {size:,} synchronous PEs that start at "
        f"random ({edges.description}). A PE goes to 1 if its sum is above {'its threshold' if flags.nodes else 0}, "
        "to 0 if below, and else holds. For anything else, write a network file that names this one as its `edges`.",
        stacklevel=1,
    )
    if flags.nodes is not None:
        warnings.warn(f"{flags.nodes}: {nodes.description}", stacklevel=1)
    if edges.has_unused_delays:
        warnings.warn(f"{path}: an exact landscape takes every delay as 1; --samples uses the file's", stacklevel=1)
    return network
