"""What a build found. It is kept in the bundle, as JSON."""

from hashlib import sha256
from pathlib import Path
from typing import Any, Self

import msgspec

from neurosim.files.atomic_write import replacing
from neurosim.files.inputs import release_input
from neurosim_hdl.bundle import Bundle
from neurosim_hdl.fpga.boards import BOARDS
from neurosim_hdl.fpga.chips import Usage
from neurosim_hdl.manifest import BOARD_FILE, read_record, record_text
from neurosim_hdl.wrappers.files import BOARD_VERILOG, constraints_name, uart_name

BUILD_FOLDER = "build"
REPORT = f"{BUILD_FOLDER}/report.json"


def sources_of(bundle: Bundle) -> list[Path]:
    """All that a bitstream is made from: the Verilog, and last the constraints."""
    names = [uart_name(bundle.top), BOARD_VERILOG, constraints_name(bundle.target)]
    return [*bundle.verilog, *map(bundle.file, names)]


def digests_of(bundle: Bundle) -> dict[str, str]:
    paths = sources_of(bundle)
    if BOARD_FILE in bundle.manifest.files:  # it names the chip
        paths.append(bundle.file(BOARD_FILE))
    return {path.relative_to(bundle.folder).as_posix(): sha256(path.read_bytes()).hexdigest() for path in paths}


def bitstream_of(bundle: Bundle) -> Path:
    suffix = bundle.target.board.chip.family.bitstream
    return bundle.folder / BUILD_FOLDER / f"{bundle.top}.{suffix}"


class BuildReport(msgspec.Struct, frozen=True, kw_only=True):
    """The result of `build`, which the bundle keeps as `build/report.json`.

    Attributes
    ----------
    top, board : str
        The names of the core and of the board.
    luts, brams, dsps, sprams : int
        nextpnr's counts, with the UART wrapper. LUTs include adders; on the iCE40 they are logic cells.
    available : Usage
        The `luts`, `brams`, `dsps` and `sprams` that the chip has.
    clock_mhz : float
        The clock that the core gets. All times and rates are at this clock.
    fmax_mhz : float
        The fastest clock that it could take, after routing.
    suggested_mhz : float or None
        If `fmax_mhz` leaves much room, a faster `mhz` to export with, which keeps a fifth of it in hand.
    latency_cycles : int
        From the first word of a request to the last of its response.
    latency_us : float
        The same in microseconds.
    interval_cycles, results_per_second : float
        The core's own pace, with requests back to back.
    cycles_per_tick, synaptic_events_per_second : float or None
        For a network that runs tick for tick, the means over its own run. A synaptic event is one weight added
        to one sum.
    baud : int
        The rate of the serial line.
    serial_results_per_second : float
        What a host gets over that line, with the USB bridge's latency timer at its default of 16 ms.
    low_latency_results_per_second : float or None
        The same with the timer at 1 ms, as `connect` sets it on Linux. None in a report of release 0.1.
    bitstream : str or None
        The file, or None if the design missed timing. In `report.json` it is relative to the bundle.
    sources : dict
        The SHA-256 of each source file, which shows whether the bitstream is out of date.
    """

    top: str
    board: str
    luts: int
    brams: int
    dsps: int
    sprams: int = 0
    available: Usage
    clock_mhz: float
    fmax_mhz: float
    suggested_mhz: float | None = None
    latency_cycles: int
    latency_us: float
    interval_cycles: float
    results_per_second: float
    cycles_per_tick: float | None = None
    synaptic_events_per_second: float | None = None
    baud: int
    serial_results_per_second: float
    low_latency_results_per_second: float | None = None
    bitstream: str | None
    sources: dict[str, str]

    @classmethod
    def of(cls, bundle: Bundle) -> Self | None:
        """Read a bundle's last report.

        Parameters
        ----------
        bundle : Bundle
            The bundle that the report is about.

        Returns
        -------
        BuildReport or None
            None if the bundle has never been built.
        """
        path = bundle.folder / REPORT
        if not path.exists():
            return None
        return read_record(path, cls, "the report of a build", "move it away, and build again")

    @classmethod
    def current(cls, bundle: Bundle) -> Self | None:
        """Read a bundle's last report, if it still holds.

        Parameters
        ----------
        bundle : Bundle
            The bundle that the report is about.

        Returns
        -------
        BuildReport or None
            None if the bundle has never been built, or has changed since.
        """
        report = cls.of(bundle)
        if report is None or bundle.manifest.board is None:
            return None
        return report if report.sources == digests_of(bundle) else None

    def as_dict(self) -> dict[str, Any]:
        """Give the report as plain data.

        Returns
        -------
        dict
            An entry for each attribute.
        """
        return dict(msgspec.to_builtins(self))

    def write(self, bundle: Bundle) -> None:
        """Keep the report as a bundle's `build/report.json`.

        Parameters
        ----------
        bundle : Bundle
            The bundle that the report is about.
        """
        release_input(bundle.folder / REPORT)
        with replacing(bundle.folder / REPORT) as draft:
            draft.write_bytes(record_text(self).encode())

    def __repr__(self) -> str:
        serial = f"{self.serial_results_per_second:,.0f} results/s at {self.baud:,} baud"
        if self.low_latency_results_per_second is not None:
            serial += f"; {self.low_latency_results_per_second:,.0f} in low-latency mode, as on Linux"
        tick = None
        if self.cycles_per_tick and self.synaptic_events_per_second is not None:
            tick = f"{self.cycles_per_tick:,.1f} cycles; {self.synaptic_events_per_second:,.0f} synaptic events/s"
        rows = {
            "LUTs": f"{self.luts:,} of {self.available.luts:,}",
            "block RAMs": f"{self.brams} of {self.available.brams}",
            "DSPs": f"{self.dsps} of {self.available.dsps}",
            "SPRAMs": self.sprams and f"{self.sprams} of {self.available.sprams}",
            "routed Fmax": f"{self.fmax_mhz:.1f} MHz, for a clock of {self.clock_mhz:g} MHz",
            "to spare": self.suggested_mhz and f"for a faster core, export with --mhz {self.suggested_mhz:g}",
            "latency": f"{self.latency_cycles:,} cycles, {self.latency_us:,.2f} us",
            "throughput": f"{self.results_per_second:,.0f} results/s",
            "a tick": tick,
            "over USB": serial,
            "bitstream": self.bitstream or "none",
        }
        title = BOARDS[self.board].title if self.board in BOARDS else self.board
        lines = [f"{self.top} on the {title}, placed and routed"]
        lines += [f"  {name:<12} {value}" for name, value in rows.items() if value]
        return "\n".join(lines)
