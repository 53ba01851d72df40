"""From a bundle to a bitstream."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec

from neurosim.arrays import whole_number
from neurosim.errors import CheckError, InputError
from neurosim.files.reading import PathLike
from neurosim_hdl.bundle import Bundle
from neurosim_hdl.fpga.bridges import DEFAULT_LATENCY_SECONDS, LOW_LATENCY_SECONDS
from neurosim_hdl.fpga.chips import Usage
from neurosim_hdl.fpga.fit import advice
from neurosim_hdl.fpga.flow import ROUTING_MINUTES, Implementation
from neurosim_hdl.fpga.pace import pace_of, serial_rate
from neurosim_hdl.fpga.report import BUILD_FOLDER, BuildReport, bitstream_of, digests_of, sources_of
from neurosim_hdl.fpga.target import Target
from neurosim_hdl.host.protocol import PacketSizes
from neurosim_hdl.processes import copy_out, scratch_folder
from neurosim_hdl.wrappers.files import BOARD_TOP, VIVADO_SCRIPT

_CROWDED = 0.6  # of a chip's LUTs; past this, a failure to route is put down to size
_NEAR_MISS = 0.9  # of the clock; above this, another placement may meet timing
_SAFE_SHARE = 0.8  # of Fmax, which changes with the placement and may be optimistic
_WORTHWHILE_GAIN = 1.25


def build(bundle: PathLike, *, seed: int = 1, minutes: float = ROUTING_MINUTES) -> BuildReport:
    """Synthesise, place and route a bundle's Verilog, as it stands, for the board that it was exported for.

    The bitstream, `report.json` and the tools' logs go into the bundle's `build` folder. It needs the
    `fpga` extra.

    Parameters
    ----------
    bundle : Bundle, str or path
        A bundle that was exported with a `board`.
    seed : int, default=1
        The placer's seed. Another may give a faster design.
    minutes : float, default=30
        The longest that routing may take.

    Returns
    -------
    BuildReport
        The resources, the routed clock rate, the pace and the path of the bitstream.

    Raises
    ------
    CheckError
        If the design does not fit or misses timing. The message says what to change.
    """
    opened = Bundle.open(bundle)
    target = opened.target
    seed = whole_number(seed, "seed", 0)
    if not minutes > 0:
        raise InputError(f"minutes is {minutes}; give a time above 0")
    toolchain = target.board.chip.family.toolchain
    if toolchain is None:
        raise InputError(
            f"{opened.folder}: the {target.board.title} is built by Vivado; in that folder, run "
            f"`vivado -mode batch -source {VIVADO_SCRIPT}`"
        )
    toolchain.require()
    BuildReport.of(opened)  # refuses somebody else's file of that name, so that it is not replaced
    digests = digests_of(opened)
    bitstream = bitstream_of(opened)
    *verilog, constraints = sources_of(opened)
    with _tool_folder(opened.folder / BUILD_FOLDER) as scratch:
        implementation = Implementation(target.board.chip, scratch, constraints)
        usage = _synthesise(implementation, opened, verilog)
        fmax = _route(implementation, opened, usage, seed, minutes)
        report = _report(opened, usage, fmax, digests)
        if fmax < target.mhz:
            bitstream.unlink(missing_ok=True)
            report.write(opened)
            raise CheckError(f"{opened.folder}: {missed_timing(target, fmax)}")
        copy_out(implementation.pack(), bitstream)
        stored_name = bitstream.relative_to(opened.folder).as_posix()
        msgspec.structs.replace(report, bitstream=stored_name).write(opened)
    return msgspec.structs.replace(report, bitstream=str(bitstream))


def _synthesise(implementation: Implementation, bundle: Bundle, verilog: list[Path]) -> Usage:
    board = bundle.target.board
    capacity = board.chip.capacity
    design = bundle.design
    implementation.synthesise(verilog, BOARD_TOP, constants=design.pipelined, compact=design.circuit_per_pe)
    usage = implementation.usage()
    excess = usage.excess(capacity)
    if excess and not replace(usage, dsps=0).excess(capacity):
        # Only the DSPs ran out, and LUTs can multiply too.
        implementation.synthesise(verilog, BOARD_TOP, dsps=False)
        usage = implementation.usage()
        lut_excess = usage.excess(capacity)
        excess = f"{excess}, or else {lut_excess}" if lut_excess else ""
    if excess:
        fix = advice(bundle.source, bundle.manifest.options, board)
        raise CheckError(f"{bundle.folder}: needs {excess}, and does not fit the {board.title}; {fix}")
    return usage


def _route(implementation: Implementation, bundle: Bundle, usage: Usage, seed: int, minutes: float) -> float:
    board = bundle.target.board
    try:
        return implementation.route(bundle.target.mhz, seed, minutes)
    except CheckError as error:
        if usage.luts < _CROWDED * board.chip.capacity.luts:
            raise
        fix = advice(bundle.source, bundle.manifest.options, board)
        raise CheckError(f"{error}; with {usage.luts:,} LUTs the chip is crowded, so {fix}") from None


def missed_timing(target: Target, fmax: float) -> str:
    """The message for a design that is too slow for its clock."""
    fixes = []
    if fmax > _NEAR_MISS * target.mhz:
        fixes.append("build with another --seed")
    # A PLL's steps are so fine that the very next one down would leave nothing for another placement.
    slower_mhz = target.fastest_mhz(max(_SAFE_SHARE * fmax, min(fmax, target.board.oscillator_hz / 1e6)))
    if slower_mhz:
        fixes.append(f"export again with --mhz {slower_mhz:g}")
    fix = ", or ".join(fixes) or "use narrower formats"
    rounded_down = math.floor(fmax * 10) / 10
    return f"misses timing: it runs at up to {rounded_down} MHz, and its clock is {target.mhz:g} MHz; {fix}"


def suggested_mhz(target: Target, fmax: float) -> float | None:
    """A much faster clock that the design should still meet, or None if there is none."""
    mhz = target.fastest_mhz(_SAFE_SHARE * fmax)
    return mhz if mhz and mhz >= _WORTHWHILE_GAIN * target.mhz else None


def _report(bundle: Bundle, usage: Usage, fmax: float, digests: dict[str, str]) -> BuildReport:
    """The report, as yet with no bitstream."""
    target = bundle.target
    pace = pace_of(bundle.design, bundle.source)
    sizes = PacketSizes(bundle.design)
    core_seconds = pace.latency / target.hz
    work = bundle.design.tick_work()
    return BuildReport(
        top=bundle.top,
        board=target.board.name,
        luts=usage.luts,
        brams=usage.brams,
        dsps=usage.dsps,
        sprams=usage.sprams,
        available=target.board.chip.capacity,
        clock_mhz=target.mhz,
        fmax_mhz=round(fmax, 2),
        suggested_mhz=suggested_mhz(target, fmax),
        latency_cycles=pace.latency,
        latency_us=round(pace.latency / target.mhz, 3),
        interval_cycles=round(pace.interval, 2),
        results_per_second=round(target.hz / pace.interval, 2),
        cycles_per_tick=round(work.cycles, 2) if work else None,
        synaptic_events_per_second=round(work.synaptic_events * target.hz / work.cycles, 2) if work else None,
        baud=target.baud,
        serial_results_per_second=round(serial_rate(sizes, target.baud, core_seconds, DEFAULT_LATENCY_SECONDS), 2),
        low_latency_results_per_second=round(serial_rate(sizes, target.baud, core_seconds, LOW_LATENCY_SECONDS), 2),
        bitstream=None,
        sources=digests,
    )


@contextmanager
def _tool_folder(log_folder: Path) -> Iterator[Path]:
    """A scratch folder for the tools. Their logs are copied to `log_folder`, even when they fail."""
    with scratch_folder() as scratch:
        try:
            yield scratch
        finally:
            for log in scratch.glob("*.log"):
                copy_out(log, log_folder / log.name)
