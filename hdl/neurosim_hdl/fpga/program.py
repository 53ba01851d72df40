"""Loads a bitstream into a board, with the board's usual loader."""

from pathlib import Path
from typing import NamedTuple

from neurosim.errors import CheckError, InputError
from neurosim.files.reading import PathLike
from neurosim_hdl.bundle import Bundle
from neurosim_hdl.fpga.report import BuildReport, bitstream_of, sources_of
from neurosim_hdl.processes import scratch_folder
from neurosim_hdl.wrappers.files import VIVADO_SCRIPT

_LOADER_MINUTES = 10


class Programmed(NamedTuple):
    """What `program` did.

    Attributes
    ----------
    board : str
        The board's name.
    bitstream : Path
        The file that was loaded.
    flash : bool
        Whether it went into the flash, and so outlasts a power cut.
    """

    board: str
    bitstream: Path
    flash: bool


def program(bundle: PathLike, *, flash: bool = False) -> Programmed:
    """Load a bundle's bitstream into its board, with `iceprog` or `openFPGALoader`.

    Parameters
    ----------
    bundle : Bundle, str or path
        A bundle that has been built. A bitstream that is older than its Verilog is refused.
    flash : bool, default=False
        Write the board's flash, not the FPGA's RAM. An iCE40 board always uses its flash.

    Returns
    -------
    Programmed
        The board, the bitstream and where it went.
    """
    opened = Bundle.open(bundle)
    board = opened.target.board
    bitstream = bitstream_of(opened)
    if not (bitstream.is_file() and _up_to_date(opened)):
        command = "neurosim build" if board.chip.family.toolchain else f"vivado -mode batch -source {VIVADO_SCRIPT}"
        fault = "is out of date" if bitstream.is_file() else "is missing"
        raise InputError(f"{bitstream}: {fault}; run `{command}`")
    if board.loader is None:
        raise InputError(
            f"the {board.title}'s file has no [loader]; add one and export again, or load {bitstream} yourself"
        )
    to_ram = None if flash else board.to_ram
    arguments = board.to_flash if to_ram is None else to_ram
    with scratch_folder() as scratch:
        try:
            board.loader.run([*arguments, str(bitstream.resolve())], scratch / "loader.log", _LOADER_MINUTES)
        except CheckError as error:
            raise CheckError(f"{error}; is the {board.title} plugged in, and may you use its USB device?") from None
    return Programmed(board.name, bitstream, flash=to_ram is None)


def _up_to_date(bundle: Bundle) -> bool:
    if bundle.target.board.chip.family.toolchain is None:  # Vivado leaves no report of ours
        built_at = bitstream_of(bundle).stat().st_mtime
        return all(path.stat().st_mtime <= built_at for path in sources_of(bundle))
    report = BuildReport.current(bundle)
    return report is not None and report.bitstream is not None
