"""The commands that make and use a bundle: `export`, `verify`, `prove`, `build` and `program`."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import neurosim as ns
from neurosim.cli.common import AsJson, Header, Instance, Maximize, report, spare_inputs
from neurosim.errors import at


def export(
    source: Annotated[
        Path, typer.Argument(metavar="NET_OR_MODEL", help="A network file, a saved model, or a Gset or QUBO file.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder of the bundle.")],
    name: Annotated[str | None, typer.Option(help="The name of the top module and its files.")] = None,
    board: Annotated[
        str | None,
        typer.Option(
            help="Choose a form that fits this board, and add its pins: icebreaker, ulx3s-12f, -25f, -45f, "
            "-85f, tang-nano-9k, arty-a7-35, -100, or the .toml file of your own."
        ),
    ] = None,
    mhz: Annotated[
        float | None, typer.Option(help="On a board: the fastest clock of at most this, through the PLL if need be.")
    ] = None,
    baud: Annotated[int | None, typer.Option(help="On a board: the serial rate, if not 115200.")] = None,
    form: Annotated[
        str | None, typer.Option(help="Layers: pipelined, shared or folded. Networks: also fabric or wired.")
    ] = None,
    lanes: Annotated[int | None, typer.Option(help="Weights used in a cycle: more is faster and larger.")] = None,
    outputs: Annotated[
        str | None, typer.Option(help="Layers: answer, for the class; or scores, for the score of each class.")
    ] = None,
    sprams: Annotated[
        int | None, typer.Option(help="Folded layers, the fabric: the single-port RAMs that may hold weights.")
    ] = None,
    weight_bits: Annotated[int | None, typer.Option(help="Hopfield, BAM: room for later weights.")] = None,
    capacity: Annotated[int | None, typer.Option(help="ART1: the categories that the core can hold.")] = None,
    seed: Annotated[int | None, typer.Option(help="Networks: the seed of every draw.")] = None,
    ticks: Annotated[int | None, typer.Option(help="Networks: the length of the run to verify.")] = None,
    counts: Annotated[
        bool | None, typer.Option("--counts", help="Networks: count the ticks that each PE spends high.")
    ] = None,
    kind: Annotated[
        str | None, typer.Option(help="What a problem's file holds, if it does not say: maxcut, qubo or orlib.")
    ] = None,
    instance: Instance = None,
    maximize: Maximize = None,
    force: Annotated[
        bool, typer.Option("--force", help="Export even a core that is estimated not to fit the board.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier export's files even if they were edited.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write Verilog, with its test benches, for a model, a network or a problem."""
    bundle = ns.export(
        source,
        output,
        name=name,
        board=board,
        mhz=mhz,
        baud=baud,
        force=force,
        overwrite=overwrite,
        form=form,
        lanes=lanes,
        outputs=outputs,
        sprams=sprams,
        weight_bits=weight_bits,
        capacity=capacity,
        seed=seed,
        ticks=ticks,
        counts=counts,
        kind=kind,
        instance=instance,
        maximize=maximize,
    )
    manifest = bundle.manifest
    choices = {**manifest.options, "board": manifest.board}
    chosen = ", ".join(f"{option} {value}" for option, value in choices.items() if value is not None)
    text = f"Wrote the core {bundle.top!r} ({chosen}) to {output}. Its README.md lists the ports."
    result = {
        "top": bundle.top,
        "folder": output,
        "options": manifest.options,
        "files": manifest.files,
        "board": manifest.board,
    }
    report(result, text, as_json)


def verify(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A bundle that `export` wrote.")],
    data: Annotated[Path | None, typer.Option(help="Your own inputs, to check as well.")] = None,
    simulator: Annotated[str, typer.Option(help="icarus or verilator.")] = "icarus",
    exhaustive: Annotated[
        bool | None, typer.Option(help="Try every input of up to 16 bits. The default is to, if it is quick.")
    ] = None,
    netlist: Annotated[
        bool,
        typer.Option("--netlist", help="Simulate the netlist for the board's chip, or else an iCE40."),
    ] = False,
    port: Annotated[
        str | None, typer.Option(help="Check a programmed board on this serial port, or `simulator`.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(help="Write the result as JUnit XML.")] = None,
    vcd: Annotated[Path | None, typer.Option(help="Write the waveform.")] = None,
    header: Header = None,
    as_json: AsJson = False,
) -> None:
    """Simulate a bundle's Verilog, as it stands, against its saved model."""
    from neurosim_sim.verification import VerificationError

    samples = _read_data(folder, data, header) if data else None
    spare_inputs(junit, vcd)
    try:
        result = ns.verify(
            folder,
            samples,
            simulator=simulator,
            exhaustive=exhaustive,
            netlist=netlist,
            port=port,
            junit=junit,
            vcd=vcd,
        )
    except VerificationError as error:
        result = error.result
    summary = {
        "top": result.top,
        "passed": bool(result),
        "checked": result.checked,
        "mismatches": result.mismatches,
        "exhaustive": result.exhaustive,
        "where": result.where,
        "first": asdict(result.first) if result.first else None,
    }
    if result or as_json:
        report(summary, str(result), as_json)
    result.require()


def prove(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A bundle that `export` wrote.")],
    minutes: Annotated[float, typer.Option(help="The most that reading and solving may take.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Prove that a bundle's Verilog equals its model. Status: 0 proved, 1 refuted, 2 neither."""
    from neurosim_sim.proof.result import NotProvedError, RefutedError

    try:
        result = ns.prove(folder, minutes=minutes)
    except (RefutedError, NotProvedError) as error:
        result = error.result
    summary = {"proved": result.proved} | {name: value for name, value in asdict(result).items() if value}
    if result or as_json:
        report(summary, str(result), as_json)
    result.require()


def build(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A bundle that `export --board` wrote.")],
    seed: Annotated[int, typer.Option(help="The placer's seed. Another may give a faster design.")] = 1,
    minutes: Annotated[float, typer.Option(help="The most that routing may take.")] = 30,
    as_json: AsJson = False,
) -> None:
    """Synthesise, place and route a bundle, and write its bitstream."""
    result = ns.build(folder, seed=seed, minutes=minutes)
    report(result.as_dict(), str(result), as_json)


def program(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A bundle that has been built.")],
    flash: Annotated[bool, typer.Option("--flash", help="Write the flash, to outlast a power cut.")] = False,
    as_json: AsJson = False,
) -> None:
    """Load a bundle's bitstream into its board."""
    done = ns.program(folder, flash=flash)
    memory = "flash" if done.flash else "RAM"
    text = f"Loaded {done.bitstream} into the {memory} of the board. `neurosim verify --port` checks it there."
    report(done._asdict(), text, as_json)


def _read_data(folder: Path, data: Path, header: bool | None) -> Any:
    """The samples in a file. If the core cannot take them, the error names that file."""
    from neurosim.files.datasets import read_samples
    from neurosim_hdl.bundle import Bundle

    bundle = Bundle.open(folder)
    source = bundle.source
    samples = read_samples(bundle.model, data, header)
    with at(data), warnings.catch_warnings(action="ignore"):  # the check itself will warn
        source.encode(samples)
    return samples
