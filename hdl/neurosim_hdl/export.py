"""From a model or a network to a bundle."""

import json
import tempfile
from importlib.resources import files as package_files
from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from neurosim.files.saved import save
from neurosim.progress import progress
from neurosim_hdl.bundle import MODEL, VERSION, Bundle, Manifest, replaceable, write_bundle
from neurosim_hdl.design import Design
from neurosim_hdl.script import bench_job, script_text
from neurosim_hdl.sources.choose import source_of
from neurosim_hdl.verilog import to_verilog

TEMPLATES = Environment(
    loader=PackageLoader("neurosim_hdl"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def export(thing: Any, folder: str | PathLike[str], **options: Any) -> Bundle:
    """Write a fitted model or a `Network` as Verilog, with its test benches, into `folder`.

    The options depend on the core: `form` and `lanes` for layers, `lanes` and `weight_bits` for Hopfield and
    BAM, `capacity` for ART1. docs/hardware.md explains them.
    """
    source = source_of(thing, options.get("form"))
    options = source.options(options)
    design = source.design(options)
    replaceable(Path(folder))
    with progress("Writing Verilog (the first export on a machine also compiles Yosys)", None):
        texts = core_files(design)
    texts["README.md"] = TEMPLATES.get_template("README.md.jinja").render(
        design=design, host=source.describe()
    )
    files = {name: text.encode() for name, text in texts.items()} | {MODEL: _saved(thing)}
    return write_bundle(Path(folder), Manifest(VERSION, design.top, options, sorted(files)), files)


def core_files(design: Design) -> dict[str, str]:
    """The Verilog, and two benches that play the same vectors."""
    return {
        f"rtl/{design.top}.v": to_verilog(design.circuit(), design.top, design.stores),
        "sim/vectors.txt": script_text(design.script()),
        "sim/testbench.v": TEMPLATES.get_template("testbench.v.jinja").render(design=design),
        "sim/bench.py": package_files("neurosim_sim").joinpath("bench.py").read_text(encoding="utf-8"),
        "sim/job.json": json.dumps(bench_job(design.top, design.inputs, design.outputs), indent=2) + "\n",
    }


def _saved(thing: Any) -> bytes:
    with tempfile.TemporaryDirectory(prefix="neurosim-") as scratch:
        save(thing, Path(scratch, MODEL))
        return Path(scratch, MODEL).read_bytes()
