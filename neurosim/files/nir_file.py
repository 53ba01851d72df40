"""The nodes and edges of a NIR file, with nested graphs opened out.

The file is read as plain HDF5, since the `nir` package refuses many files that its earlier releases wrote.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from neurosim import limits
from neurosim.arrays import Array
from neurosim.errors import InputError, MissingToolError, at, unknown

try:
    import h5py
except ImportError:
    raise MissingToolError('NIR files need the h5py package; run pip install ".[nir]" in the clone') from None

INPUT = "Input"
OUTPUT = "Output"
JUNCTION = "Junction"  # the input or the output of a nested graph, which passes on the sum of what it hears
_GRAPH = "NIRGraph"


class NirNode(NamedTuple):
    """One node, and the names of those with an edge to it."""

    kind: str
    parameters: dict[str, Any]
    senders: list[str]

    def array(self, name: str, default: float | None = None, infinite: bool = False) -> Array:
        """A parameter, as floats. It is needed unless it has a default."""
        given = self.parameters.get(name, default)
        if given is None or np.asarray(given).dtype.kind not in "biuf" or not np.size(given):
            raise InputError(f"has no numbers for its {name}; export the network again")
        values = np.asarray(given, float)
        is_wrong = np.isnan(values) if infinite else ~np.isfinite(values)
        if is_wrong.any():
            raise InputError(f"its {name} has the value {values[is_wrong][0]}; give finite numbers")
        return values


def read_nodes(path: Path) -> dict[str, NirNode]:
    """Every node by its name. One in a nested graph is named `graph.node`."""
    with path.open("rb") as stream:
        if not h5py.is_hdf5(path):
            raise InputError("is not a NIR file, which is HDF5; write one with nir.write")
        with h5py.File(stream, "r") as file:
            graph = _contents(file, sizes=[]).get("node")
    if not isinstance(graph, dict) or graph.get("type") != _GRAPH:
        raise InputError("is an HDF5 file, but holds no NIR graph; write a NIRGraph with nir.write")
    nodes: dict[str, NirNode] = {}
    _open_graph(graph, "", nodes)
    return nodes


def only_node(kind: str, kinds: dict[str, str]) -> str:
    """The name of a graph's one input, or of its one output."""
    names = [name for name in kinds if kinds[name] == kind]
    if len(names) != 1:
        listed = f" ({', '.join(map(repr, names))})" if names else ""
        raise InputError(f"has {len(names)} {kind} nodes{listed}; give the graph exactly one")
    return names[0]


def _contents(group: Any, sizes: list[int]) -> dict[str, Any]:
    """A group as nested dictionaries. `sizes` gathers the bytes of each array."""
    contents = {}
    for name in group:
        if name == "metadata" and not group.name.endswith("/nodes"):
            continue
        item = group[name] if isinstance(group.get(name, getlink=True), h5py.HardLink) else None
        if isinstance(item, h5py.Group):
            contents[name] = _contents(item, sizes)
            continue
        if item is None or item.external or item.is_virtual:
            raise InputError(f"{group.name}/{name} is a link to data elsewhere; write the graph with nir.write")
        sizes.append(item.nbytes)
        limits.UNPACKED_BYTES.check(sum(sizes))
        contents[name] = item.asstr()[()] if h5py.check_string_dtype(item.dtype) else item[()]
    return contents


def _open_graph(graph: dict[str, Any], prefix: str, nodes: dict[str, NirNode]) -> None:
    """Add the nodes of `graph` to `nodes`, with `prefix` before their names."""
    members = graph["nodes"]
    for name, member in members.items():
        kind = member["type"]
        if kind == _GRAPH:
            with at(f"graph {name!r}"):
                _open_graph(member, f"{prefix}{name}.", nodes)
        elif prefix + name in nodes:
            raise InputError(f"has two nodes named {prefix + name!r}; rename one")
        else:
            nodes[prefix + name] = NirNode(JUNCTION if prefix and kind in (INPUT, OUTPUT) else kind, member, [])

    def end(name: str, port: str) -> str:
        """The node at one end of an edge. An edge may name a nested graph, or a node inside it."""
        if name in members and members[name]["type"] == _GRAPH:
            inner = {key: member["type"] for key, member in members[name]["nodes"].items()}
            with at(f"graph {name!r}"):
                return f"{prefix}{name}.{only_node(port, inner)}"
        if prefix + name not in nodes:
            raise unknown("node", name, members)
        return prefix + name

    for sender, receiver in np.reshape(graph["edges"], (-1, 2)).tolist():
        with at(f"the edge from {sender!r} to {receiver!r}"):
            nodes[end(receiver, INPUT)].senders.append(end(sender, OUTPUT))
