"""`neurosim program`."""

from pathlib import Path
from typing import Annotated

import typer

import neurosim as ns
from neurosim.cli.common import AsJson, report


def program(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A bundle that has been built.")],
    flash: Annotated[bool, typer.Option("--flash", help="Write the flash, to outlast a power cut.")] = False,
    as_json: AsJson = False,
) -> None:
    """Load a bundle's bitstream into its board."""
    done = ns.program(folder, flash=flash)
    text = (
        f"Loaded {done.bitstream} into the {'flash' if done.flash else 'RAM'} of the board. "
        "`neurosim verify --port` checks it there."
    )
    report(done._asdict(), text, as_json)
