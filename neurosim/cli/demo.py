"""`neurosim demo`."""

from pathlib import Path
from typing import Annotated

import typer

from neurosim.cli.common import AsJson, Seed, report
from neurosim.errors import CheckError


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write in.")] = Path("build/demo"),
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Store handwritten digits, recall them on SimPy, compiled and as Verilog, and compare."""
    from neurosim_sim.demo import Demo

    story = Demo(output, seed)
    for line in story.tell():
        if not as_json:
            print(line, flush=True)
    if as_json:
        report(story.findings, "", as_json)
    if not story.findings["agree"]:
        raise CheckError("the executions disagree; please report this as a bug")
