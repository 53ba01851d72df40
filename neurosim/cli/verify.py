"""`neurosim verify`."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import neurosim as ns
from neurosim.cli.common import AsJson, Header, report
from neurosim.errors import at


def verify(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A bundle that `export` wrote.")],
    data: Annotated[Path | None, typer.Option(help="Your own inputs, to check as well.")] = None,
    simulator: Annotated[str, typer.Option(help="icarus or verilator.")] = "icarus",
    exhaustive: Annotated[
        bool | None, typer.Option(help="Try every input of up to 16 bits. The default is to, if it is quick.")
    ] = None,
    netlist: Annotated[
        bool, typer.Option("--netlist", help="Synthesise for the iCE40, and simulate the netlist.")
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
    from neurosim_sim.verify import VerificationError

    samples = data and _read(folder, data, header)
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
        "first": result.first and asdict(result.first),
    }
    if result or as_json:
        report(summary, str(result), as_json)
    result.require()


def _read(folder: Path, data: Path, header: bool | None) -> Any:
    from neurosim.files.datasets import read_samples
    from neurosim_hdl.bundle import Bundle

    bundle = Bundle.open(folder)
    source, samples = bundle.source, read_samples(bundle.model, data, header)
    with at(data), warnings.catch_warnings(action="ignore"):  # the check itself will warn
        source.encode(samples)
    return samples
