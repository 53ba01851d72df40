"""From a bundle to a bitstream."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from neurosim.arrays import whole_number
from neurosim.errors import CheckError, InputError
from neurosim.files.reading import PathLike
from neurosim_hdl.bundle import Bundle
from neurosim_hdl.fpga.boards import Target
from neurosim_hdl.fpga.chips import Usage
from neurosim_hdl.fpga.fit import advice
from neurosim_hdl.fpga.flow import ROUTING_MINUTES, Implementation
from neurosim_hdl.fpga.pace import pace_of
from neurosim_hdl.fpga.report import FOLDER, Report, bitstream_of, digests_of, sources_of
from neurosim_hdl.host.protocol import Sizes
from neurosim_hdl.outside import keep, scratch_folder
from neurosim_hdl.wrappers.files import BOARD_TOP, VIVADO_SCRIPT

_CROWDED = 0.6  # of a chip's LUTs; past this, a failure to route is put down to size


def build(bundle: PathLike, *, seed: int = 1, minutes: float = ROUTING_MINUTES) -> Report:
    """Synthesise, place and route a bundle's Verilog, as it stands, for the board that it was exported for.

    The bitstream, the report and the tools' logs go in its `build` folder. A design that does not fit, or
    that misses timing, raises `CheckError` with what to change. `seed` is the placer's, and `minutes` is the
    most that routing may take.
    """
    opened = Bundle.open(bundle)
    target, seed = opened.target, whole_number(seed, "seed", 0)
    if not minutes > 0:
        raise InputError(f"minutes is {minutes}; give a time above 0")
    if (flow := target.board.chip.family.flow) is None:
        raise InputError(
            f"{opened.folder}: the {target.board.title} is built by Vivado; in that folder, run "
            f"`vivado -mode batch -source {VIVADO_SCRIPT}`"
        )
    flow.require()
    Report.of(opened)  # a file of that name that is not ours is refused, and so kept
    digests, bitstream = digests_of(opened), bitstream_of(opened)
    with _workshop(opened.folder / FOLDER) as scratch:
        *verilog, constraints = sources_of(opened)
        run = Implementation(target.board.chip, scratch, constraints)
        usage = _synthesise(run, opened, verilog)
        try:
            fmax = run.route(target.mhz, seed, minutes)
        except CheckError as error:
            if usage.luts < _CROWDED * target.board.chip.room.luts:
                raise
            fix = advice(opened.source, opened.manifest.options, target.board)
            raise CheckError(f"{error}; with {usage.luts:,} LUTs the chip is crowded, so {fix}") from None
        name = bitstream.relative_to(opened.folder).as_posix() if fmax >= target.mhz else None
        report = _report(opened, usage, fmax, name, digests)
        if name:
            keep(run.pack(), bitstream)
        else:
            bitstream.unlink(missing_ok=True)
        report.write(opened)
    if not name:
        raise CheckError(f"{opened.folder}: {missed_timing(target, fmax)}")
    return msgspec.structs.replace(report, bitstream=str(bitstream))


def _synthesise(run: Implementation, bundle: Bundle, verilog: list[Path]) -> Usage:
    board = bundle.target.board
    room = board.chip.room
    run.synthesise(verilog, BOARD_TOP, constants=bundle.design.pipelined)
    usage = run.usage()
    if (excess := usage.excess(room)) and not Usage(usage.luts, usage.brams).excess(room):
        run.synthesise(verilog, BOARD_TOP, dsps=False)  # only the DSPs ran out, and LUTs can multiply too
        luts = (usage := run.usage()).excess(room)
        excess = luts and f"{excess}, or else {luts}"
    if excess:
        raise CheckError(
            f"{bundle.folder}: needs {excess}, and does not fit the {board.title}; "
            + advice(bundle.source, bundle.manifest.options, board)
        )
    return usage


def missed_timing(target: Target, fmax: float) -> str:
    fixes = ["build with another --seed"] * (fmax > 0.9 * target.mhz)
    fixes += [f"export again with --mhz {clock:g}" for clock in target.board.clocks.values() if clock <= fmax][:1]
    shown = math.floor(fmax * 10) / 10
    fix = ", or ".join(fixes) or "use narrower formats"
    return f"misses timing: it runs at up to {shown} MHz, and its clock is {target.mhz:g} MHz; {fix}"


def _report(bundle: Bundle, usage: Usage, fmax: float, bitstream: str | None, digests: dict[str, str]) -> Report:
    target, pace = bundle.target, pace_of(bundle.design, bundle.source)
    return Report(
        top=bundle.top,
        board=target.board.name,
        luts=usage.luts,
        brams=usage.brams,
        dsps=usage.dsps,
        available=target.board.chip.room,
        clock_mhz=target.mhz,
        fmax_mhz=round(fmax, 2),
        latency_cycles=pace.latency,
        latency_us=round(pace.latency / target.mhz, 3),
        interval_cycles=round(pace.interval, 2),
        results_per_second=round(target.hz / pace.interval, 2),
        baud=target.baud,
        serial_results_per_second=round(Sizes(bundle.design).per_second(target.baud), 2),
        bitstream=bitstream,
        sources=digests,
    )


@contextmanager
def _workshop(logs: Path) -> Iterator[Path]:
    """A scratch folder for the tools. Their logs are kept, most of all when they fail."""
    with scratch_folder() as scratch:
        try:
            yield scratch
        finally:
            for log in scratch.glob("*.log"):
                keep(log, logs / log.name)
