"""From a model or a network to a bundle."""

from importlib.resources import files as package_files
from pathlib import Path
from typing import Any

from neurosim.errors import InputError
from neurosim.files.reading import PathLike
from neurosim.files.saved import save
from neurosim_hdl.bundle import MODEL, VERSION, Bundle, Manifest, record_text, replaceable, write_bundle
from neurosim_hdl.choose import source_of
from neurosim_hdl.design import Design
from neurosim_hdl.fpga.boards import Target
from neurosim_hdl.fpga.fit import fitting_options
from neurosim_hdl.host.protocol import Sizes
from neurosim_hdl.outside import scratch_folder
from neurosim_hdl.script import bench_job, script_text
from neurosim_hdl.templating import render
from neurosim_hdl.verilog import to_verilog
from neurosim_hdl.wrappers.files import wrapper_files


def export(
    thing: Any,
    folder: PathLike,
    *,
    board: str | None = None,
    mhz: float | None = None,
    baud: int | None = None,
    **options: Any,
) -> Bundle:
    """Write a fitted model or a `Network` as Verilog, with its test benches, into `folder`.

    The options depend on the core: `form` and `lanes` for layers, `lanes` and `weight_bits` for Hopfield and
    BAM, `capacity` for ART1. docs/hardware.md explains them. With a `board`, those that are not given are
    chosen to fit it, and the bundle can be built; `mhz` and `baud` are for that board (docs/fpga.md).
    """
    if board is None and (mhz, baud) != (None, None):
        raise InputError("mhz and baud are for a board; name one, as with --board icebreaker")
    target = None if board is None else Target.of(board, mhz, baud)
    source = source_of(thing, options)
    options = fitting_options(source, options, target.board) if target else source.options(options)
    design = source.design(options)
    replaceable(Path(folder))
    texts = _core_files(design)
    texts |= wrapper_files(design, texts[f"rtl/{design.top}.v"], target)
    texts["README.md"] = render("README.md", design=design, host=source.describe(), target=target, sizes=Sizes(design))
    files = {name: text.encode() for name, text in texts.items()} | {MODEL: _saved(thing)}
    manifest = Manifest(VERSION, design.top, options, sorted(files), target.board.name if target else None)
    return write_bundle(Path(folder), manifest, files)


def _core_files(design: Design) -> dict[str, str]:
    """The Verilog, and two benches that play the same vectors."""
    return {
        f"rtl/{design.top}.v": to_verilog(design.circuit(), design.top, design.stores),
        "sim/vectors.txt": script_text(design.script()),
        "sim/testbench.v": render("testbench.v", design=design),
        "sim/bench.py": package_files("neurosim_sim").joinpath("bench.py").read_text(encoding="utf-8"),
        "sim/job.json": record_text(bench_job(design.top, design.inputs, design.outputs)),
    }


def _saved(thing: Any) -> bytes:
    with scratch_folder() as scratch:
        save(thing, scratch / MODEL)
        return (scratch / MODEL).read_bytes()
