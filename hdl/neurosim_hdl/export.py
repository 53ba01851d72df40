"""From a model, a network or a problem to a bundle."""

import os
from importlib.resources import files as package_files
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

from neurosim.errors import InputError
from neurosim.files.problems import read_problem
from neurosim.files.reading import PathLike
from neurosim.files.saved import load, save
from neurosim.network.network import Network
from neurosim_hdl.bundle import Bundle
from neurosim_hdl.choose import Exportable, source_of
from neurosim_hdl.design import Design
from neurosim_hdl.fpga.fit import fitting_options
from neurosim_hdl.fpga.target import Target
from neurosim_hdl.host.protocol import PacketSizes
from neurosim_hdl.manifest import MODEL, VERSION, Manifest, record_text
from neurosim_hdl.names import checked_name
from neurosim_hdl.ports import core_ports, port_table
from neurosim_hdl.processes import scratch_folder
from neurosim_hdl.script import bench_job, script_text
from neurosim_hdl.source import Source
from neurosim_hdl.templating import render
from neurosim_hdl.verilog import to_verilog
from neurosim_hdl.wrappers.files import wrapper_files
from neurosim_hdl.write_bundle import CHECKSUMS, checksums_of, earlier_files, write_bundle


def export(
    thing: Exportable | PathLike,
    folder: PathLike,
    *,
    name: str | None = None,
    board: PathLike | None = None,
    mhz: float | None = None,
    baud: int | None = None,
    force: bool = False,
    overwrite: bool = False,
    kind: str | None = None,
    instance: int | None = None,
    **options: int | str | bool | None,
) -> Bundle:
    """Write a fitted model, a network or a problem as Verilog, with its test benches and bus wrappers.

    Parameters
    ----------
    thing : fitted model, Network, MaxCut, Ising, QUBO, str or path
        What to export, or its file. Anything that has no core is refused by name; nothing is approximated.
    folder : str or path
        Where the bundle goes. An earlier export there is replaced, and other files are left alone.
    name : str, optional
        The name of the top module, which its files, submodules and wrappers take too. The default is the kind of
        core, such as "layers". Cores with different names can stand in one design.
    board : str or path, optional
        "icebreaker", "ulx3s-12f", "ulx3s-25f", "ulx3s-45f", "ulx3s-85f", "tang-nano-9k", "arty-a7-35" or
        "arty-a7-100"; or the TOML file of your own board, as `docs/fpga.md` describes it. Options that are not given
        are chosen to fit it, and the bundle can be built.
    mhz : float, optional
        The most that the core's clock may be. Up to the board's oscillator, that is divided by the power of two
        that first gives this or less. Above it, the chip's PLL makes the fastest clock that it can, up to this.
        By default the oscillator is divided to 27 MHz or less.
    baud : int, optional
        The rate of the board's serial line; 115,200 by default. Both the clock and the board's USB bridge
        must be able to make it. Every board can make 1,000,000 at its default clock.
    force : bool, default=False
        Export even a core that is estimated not to fit the board, so that `build` can try it.
    overwrite : bool, default=False
        Replace an earlier export's files even if they have been edited since.
    kind : {"maxcut", "qubo", "orlib"}, optional
        What a problem's file holds, where its content does not say.
    instance : int, optional
        Which problem, counted from 1, of an OR-Library file that holds several.
    **options : int, str or None
        The options of the core. None stands for the default.

        form : {"pipelined", "shared", "folded", "fabric", "wired"}
            For layers, "pipelined" up to 1,024 weights, and "folded" above that or if `lanes` is given.
            "fabric" is for a `Network` or a `Hopfield`. "wired" gives each threshold or stochastic PE of a `Network`
            a circuit of its own, and runs a tick in each cycle.
        lanes : int
            The weights used in a cycle: more is faster and larger. Folded layers share that many multipliers:
            16 by default, or more if their numbers are narrow. For `Hopfield` and `BAM` the default is 64.
            The fabric rounds it down to a power of two, and by default has one for every 16 PEs, up to 16.
        outputs : {"answer", "scores"}
            Layers: whether a classifier responds with its class, which is the default, or with the score of each class.
        weight_bits : int
            `Hopfield` and `BAM`: the width of a weight, to leave room for those that are loaded later.
            The default is that of the model's format, or else just what its weights need.
        capacity : int
            `ART1`: the categories that the core can hold. The default is the model's `max_categories`,
            or else at least twice the categories that it has.
        seed : int
            A network: the seed of every draw, 0 by default.
        ticks : int
            A network: the length of the run that `verify` checks.
        counts : bool
            A network: also answer with the ticks that each two-level PE has spent high. False by default.
        sprams : int
            The fabric and folded layers: how many of an iCEBreaker's four single-port RAMs may hold weights. By
            default they are used only if the block RAMs would not do.
        maximize : bool
            `Ising` and `QUBO`: look for the highest value, as in `solve`.

    Returns
    -------
    Bundle
        The folder, for `verify`, `build`, `program` and `connect`.

    Raises
    ------
    InputError
        If there is no core for `thing`, if it cannot fit the board, or if edits would be lost.

    Examples
    --------
    >>> import neurosim as ns
    >>> memory = ns.Hopfield().fit([[1, 0, 1, 0]])
    >>> bundle = ns.export(memory, "memory")
    >>> [path.name for path in bundle.verilog]
    ['hopfield.v']
    """
    if board is None and (mhz is not None or baud is not None):
        raise InputError("mhz and baud are for a board; name one, as with --board icebreaker")
    if name is not None:
        checked_name(name)
    target = None if board is None else Target.of(board, mhz, baud)
    thing = _read(thing, kind, instance)
    source = source_of(thing, options)
    chosen = fitting_options(source, options, target.board, force=force) if target else source.options(options)
    design = source.design(chosen)
    top = name or design.top
    earlier_files(Path(folder))  # refuses an unusable folder before the slow part

    files = {path: text.encode() for path, text in _text_files(design, top, source, target).items()}
    plan = getattr(source, "plan", None)  # a network's, whose open formats have been named
    files[MODEL] = _saved_bytes(plan.network if plan and isinstance(thing, Network) else thing)
    files[CHECKSUMS] = checksums_of(files)
    manifest = Manifest(
        VERSION,
        top=top,
        options=chosen,
        files=sorted(files),
        board=target.board.name if target else None,
        core=design.top if name else None,
    )
    write_bundle(Path(folder), manifest, files, overwrite=overwrite)
    return Bundle(Path(folder), manifest)


def _read(thing: Exportable | PathLike, kind: str | None, instance: int | None) -> Any:
    """What a file holds: a network, anything that `save` stored, or else a problem."""
    names_a_problem = kind is not None or instance is not None
    if not isinstance(thing, str | os.PathLike):
        if names_a_problem:
            raise InputError("kind and instance say how to read a file; drop them")
        return thing
    is_ours = Path(thing).suffix.lower() in (".toml", ".npz") or is_zipfile(thing)
    return load(thing) if is_ours and not names_a_problem else read_problem(thing, kind, instance)


def _text_files(design: Design, top: str, source: Source, target: Target | None) -> dict[str, str]:
    """The Verilog, its wrappers, two benches that play the same vectors, and the README."""
    about_core = {"design": design, "top": top, "ports": port_table(core_ports(design))}
    verilog = to_verilog(design.circuit(), top, design.stores, header=render("core_header.txt", **about_core))
    sizes = PacketSizes(design)
    readme = render("README.md", host=source.describe(), target=target, sizes=sizes, **about_core)
    return {
        f"rtl/{top}.v": verilog,
        "sim/vectors.txt": script_text(design.script()),
        "sim/testbench.v": render("testbench.v", design=design, top=top),
        "sim/bench.py": package_files("neurosim_sim").joinpath("bench.py").read_text(encoding="utf-8"),
        "sim/job.json": record_text(bench_job(top, design.inputs, design.outputs)),
        **wrapper_files(design, top, verilog, target),
        "README.md": readme,
    }


def _saved_bytes(thing: Exportable) -> bytes:
    with scratch_folder() as scratch:
        save(thing, scratch / MODEL)
        return (scratch / MODEL).read_bytes()
