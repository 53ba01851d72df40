"""Loads a bitstream into a board, with the board's usual loader."""

from pathlib import Path
from typing import NamedTuple

from neurosim.errors import CheckError, InputError
from neurosim.files.reading import PathLike
from neurosim_hdl.bundle import Bundle
from neurosim_hdl.fpga.report import Report, bitstream_of, sources_of
from neurosim_hdl.outside import scratch_folder
from neurosim_hdl.wrappers.files import VIVADO_SCRIPT

_MINUTES = 10


class Programmed(NamedTuple):
    board: str
    bitstream: Path
    flash: bool  # whether it outlasts a power cut


def program(bundle: PathLike, *, flash: bool = False) -> Programmed:
    """Load a bundle's bitstream into its board's RAM; or its flash, which an iCEBreaker always uses.

    A bitstream that is older than the bundle's Verilog is refused.
    """
    opened = Bundle.open(bundle)
    board, bitstream = opened.target.board, bitstream_of(opened)
    if not (bitstream.is_file() and _up_to_date(opened)):
        how = "neurosim build" if board.chip.family.flow else f"vivado -mode batch -source {VIVADO_SCRIPT}"
        fault = "is out of date" if bitstream.is_file() else "is missing"
        raise InputError(f"{bitstream}: {fault}; run `{how}`")
    to_ram = None if flash else board.to_ram
    arguments = [*(board.to_flash if to_ram is None else to_ram), str(bitstream.resolve())]
    with scratch_folder() as scratch:
        try:
            board.loader.run(arguments, scratch / "loader.log", _MINUTES)
        except CheckError as error:
            raise CheckError(f"{error}; is the {board.title} plugged in, and may you use its USB device?") from None
    return Programmed(board.name, bitstream, to_ram is None)


def _up_to_date(bundle: Bundle) -> bool:
    if bundle.target.board.chip.family.flow is None:  # Vivado leaves no report of ours
        return all(path.stat().st_mtime <= bitstream_of(bundle).stat().st_mtime for path in sources_of(bundle))
    report = Report.current(bundle)
    return report is not None and report.bitstream is not None
