"""The commands that show whether an installation works: `demo` and `doctor`."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from neurosim import __version__
from neurosim.cli.common import AsJson, Seed, report
from neurosim.errors import CheckError

_EXTRAS = {
    "clingo": ("clingo", "the fixed points of large sparse networks"),
    "cluster": ("distributed", "sweeps on a Dask cluster"),
    "dimod": ("dimod", "ns.AnnealingSampler"),
    "nir": ("h5py", "importing NIR files"),
    "onnx": ("onnx", "importing ONNX files"),
    "prove": ("z3", "proofs of the Verilog"),
}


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


def doctor(as_json: AsJson = False) -> None:
    """Say which outside tools are here, and how to get the rest."""
    from neurosim_hdl.fpga.tools import ICARUS, TOOLS, VERILATOR

    tools = {}
    for tool in (ICARUS, VERILATOR, *TOOLS):
        tools[tool.name] = {"found": bool(tool.present), "for": tool.purpose, "how": tool.fix}
    for extra, (module, purpose) in _EXTRAS.items():
        fix = f'pip install ".[{extra}]" in a clone of neurosim'
        tools[f"the {extra} extra"] = {"found": find_spec(module) is not None, "for": purpose, "how": fix}
    lines = [f"neurosim {__version__} on Python {sys.version.split()[0]}"]
    for name, status in tools.items():
        if status["found"]:
            lines.append(f"found    {name} ({status['for']})")
        else:
            lines.append(f"missing  {name} ({status['for']}): {status['how']}")
    report({"version": __version__, "tools": tools}, "\n".join(lines), as_json)
