"""`neurosim export`."""

from pathlib import Path
from typing import Annotated

import typer

import neurosim as ns
from neurosim.cli.common import AsJson, report


def export(
    source: Annotated[Path, typer.Argument(metavar="NET_OR_MODEL", help="A network file or a saved model.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder of the bundle.")],
    board: Annotated[
        str | None,
        typer.Option(
            help="Choose a form that fits this board, and add its pins: icebreaker, ulx3s-12f, -25f, -45f, "
            "-85f, tang-nano-9k, arty-a7-35 or -100."
        ),
    ] = None,
    mhz: Annotated[float | None, typer.Option(help="On a board: a slower clock, of at most this.")] = None,
    baud: Annotated[int | None, typer.Option(help="On a board: the serial rate, if not 115200.")] = None,
    form: Annotated[
        str | None, typer.Option(help="Layers: pipelined, shared or folded. Networks: also fabric.")
    ] = None,
    lanes: Annotated[int | None, typer.Option(help="Weights used in a cycle: more is faster and larger.")] = None,
    weight_bits: Annotated[int | None, typer.Option(help="Hopfield, BAM: room for later weights.")] = None,
    capacity: Annotated[int | None, typer.Option(help="ART1: the categories that the core can hold.")] = None,
    seed: Annotated[int | None, typer.Option(help="Fabric: the seed of every draw.")] = None,
    ticks: Annotated[int | None, typer.Option(help="Fabric: the length of the run to verify.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write Verilog, with its test benches, for a model or a network."""
    sizes = {"lanes": lanes, "weight_bits": weight_bits, "capacity": capacity}
    bundle = ns.export(
        ns.load(source), output, board=board, mhz=mhz, baud=baud, form=form, seed=seed, ticks=ticks, **sizes
    )
    manifest = bundle.manifest
    choices = [*manifest.options.items(), ("board", manifest.board)]
    chosen = ", ".join(f"{name} {value}" for name, value in choices if value is not None)
    text = f"Wrote the core {bundle.top!r}{chosen and f' ({chosen})'} to {output}. Its README.md lists the ports."
    result = {"top": bundle.top, "folder": output, "options": manifest.options, "files": manifest.files}
    report(result | {"board": manifest.board}, text, as_json)
