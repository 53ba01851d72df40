"""`neurosim build`."""

from pathlib import Path
from typing import Annotated

import typer

import neurosim as ns
from neurosim.cli.common import AsJson, report


def build(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A bundle that `export --board` wrote.")],
    seed: Annotated[int, typer.Option(help="The placer's seed. Another may give a faster design.")] = 1,
    minutes: Annotated[float, typer.Option(help="The most that routing may take.")] = 30,
    as_json: AsJson = False,
) -> None:
    """Synthesise, place and route a bundle, and write its bitstream."""
    result = ns.build(folder, seed=seed, minutes=minutes)
    report(result.as_dict(), str(result), as_json)
