"""`neurosim attractors`."""

from typing import Annotated, Any

import typer

import neurosim as ns
from neurosim.cli.common import AsJson, Net, Nodes, Plot, Seed, load_network, report
from neurosim.errors import InputError, at


def attractors(
    network: Net,
    update: Annotated[
        str | None, typer.Option(help="synchronous or asynchronous. The default follows the clocks.")
    ] = None,
    samples: Annotated[
        int | None, typer.Option(help="Run from this many random starts, instead of searching every state.")
    ] = None,
    seed: Seed = 0,
    nodes: Nodes = None,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """List every attractor of a network, with its basin."""
    description = load_network(network, nodes, seed)
    with at(network):
        found = ns.landscape(description, update) if samples is None else _sampled(description, update, samples, seed)
    if plot is not None:
        ns.plot(found, plot)
    listed = [vars(attractor) for attractor in found.attractors]
    about = {"update": found.update} if samples is None else vars(found)
    labelled = (group for group in getattr(description, "populations", []) if group.labels)
    names = (f"the PEs of {group.name}, in order: {' '.join(group.labels)}" for group in labelled)
    text = "" if as_json else "\n".join([found.heading, *names, *map(_line, listed)])
    report(about | {"attractors": listed}, text, as_json)


def _sampled(network: Any, update: str | None, samples: int, seed: int) -> Any:
    from neurosim.lab.gates import Update
    from neurosim.lowering.lower import lower

    if update is not None and Update(update) is not Update.of(lower(network)):
        raise InputError(f"sampling follows the network's own clocks; make them {update} in the file")
    return ns.sample_landscape(network, samples, seed=seed)


def _line(attractor: dict[str, Any]) -> str:
    size = "basin {basin:,}" if "basin" in attractor else "share {share:.4f} ({interval[0]:.4f} to {interval[1]:.4f})"
    return f"{size.format(**attractor)}: {' '.join(map(str, attractor['states'].tolist()))}"
