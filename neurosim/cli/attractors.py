"""`neurosim attractors`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from neurosim.cli.common import AsJson, Seed, report
from neurosim.errors import InputError, at


def attractors(
    network: Annotated[Path, typer.Argument(metavar="NET", help="A network file.")],
    update: Annotated[
        str | None, typer.Option(help="synchronous or asynchronous. The default follows the clocks.")
    ] = None,
    samples: Annotated[
        int | None, typer.Option(help="Run from this many random starts, instead of searching every state.")
    ] = None,
    seed: Seed = 0,
    plot: Annotated[Path | None, typer.Option(help="Draw the landscape.")] = None,
    as_json: AsJson = False,
) -> None:
    """List every attractor of a network, with its basin."""
    from neurosim.files.saved import load

    description = load(network)
    with at(network):
        found = _exact(description, update) if samples is None else _sampled(description, update, samples, seed)
    if plot is not None:
        from neurosim.report.plot import plot as draw

        draw(found, plot)
    listed = [vars(attractor) for attractor in found.attractors]
    about = {"update": found.update} if samples is None else vars(found)
    text = "" if as_json else "\n".join([found.heading, *map(_line, listed)])
    report(about | {"attractors": listed}, text, as_json)


def _exact(network: Any, update: str | None) -> Any:
    from neurosim.lab.landscapes.exact import landscape

    return landscape(network, update)


def _sampled(network: Any, update: str | None, samples: int, seed: int) -> Any:
    from neurosim.lab.landscapes.exact import Update
    from neurosim.lab.landscapes.sampled import sample_landscape
    from neurosim.lowering.lower import lower

    if update is not None and Update(update) is not Update.of(lower(network)):
        raise InputError(f"sampling follows the network's own clocks; make them {update} in the file")
    return sample_landscape(network, samples, seed=seed)


def _line(attractor: dict[str, Any]) -> str:
    size = "basin {basin:,}" if "basin" in attractor else "share {share:.4f} ({interval[0]:.4f} to {interval[1]:.4f})"
    return f"{size.format(**attractor)}: {' '.join(map(str, attractor['states'].tolist()))}"
