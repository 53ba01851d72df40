"""The boards that are known by name."""

from dataclasses import dataclass, replace

from neurosim.errors import InputError, unknown
from neurosim.network.plain import folded
from neurosim_hdl.fpga import bridges, parts
from neurosim_hdl.fpga.bridges import Bridge
from neurosim_hdl.fpga.chips import Chip
from neurosim_hdl.fpga.tools import ICEPROG, OPENFPGALOADER, Tool


@dataclass(frozen=True, kw_only=True)
class Board:
    """An FPGA board.

    Attributes
    ----------
    pins : dict
        The pin of each port of the top module: the oscillator's `clk`, the FPGA's `rx` and `tx`, and `held_high`.
    held_high : tuple of str
        Outputs that the top module ties to 1.
    to_ram, to_flash : tuple of str
        The loader's arguments. `to_ram` is None if the board can only be loaded through its flash.
    file_text : str or None
        The board file that it was read from, if any.
    """

    name: str
    title: str
    chip: Chip
    oscillator_hz: int
    bridge: Bridge
    pins: dict[str, str]
    held_high: tuple[str, ...] = ()
    io_standard: str = "LVCMOS33"
    loader: Tool | None = OPENFPGALOADER
    to_ram: tuple[str, ...] | None
    to_flash: tuple[str, ...]
    file_text: str | None = None


_ICEBREAKER = Board(
    name="icebreaker",
    title="iCEBreaker",
    chip=parts.UP5K,
    oscillator_hz=12_000_000,
    bridge=bridges.FT2232H,
    pins={"clk": "35", "rx": "6", "tx": "9"},
    loader=ICEPROG,
    to_ram=None,
    to_flash=(),
)
# Unless the ESP32's GPIO0 is high, its stock firmware may take the FPGA over. That line is on L2, and on F1
# from board version 3.1.6. On each version the other pin is safe to hold high: it is the ESP32's enable on
# older boards, and its GPIO22 on newer ones. So one bitstream serves both.
_ULX3S = Board(
    name="ulx3s-85f",
    title="ULX3S 85F",
    chip=parts.ecp5("LFE5U-85F", "CABGA381"),
    oscillator_hz=25_000_000,
    bridge=bridges.FT231X,
    pins={"clk": "G2", "rx": "M1", "tx": "L4", "wifi_gpio0": "L2", "wifi_gpio0_v316": "F1"},
    held_high=("wifi_gpio0", "wifi_gpio0_v316"),
    to_ram=("-b", "ulx3s"),
    to_flash=("-b", "ulx3s", "-f"),
)
_TANG_NANO = Board(
    name="tang-nano-9k",
    title="Tang Nano 9K",
    chip=parts.gowin("GW1NR-9C", "GW1NR-LV9QN88PC6/I5"),
    oscillator_hz=27_000_000,
    bridge=bridges.BL702,
    pins={"clk": "52", "rx": "18", "tx": "17"},
    to_ram=("-b", "tangnano9k"),
    to_flash=("-b", "tangnano9k", "-f"),
)
_ARTY_35 = Board(
    name="arty-a7-35",
    title="Arty A7-35T",
    chip=parts.XC7A35T,
    oscillator_hz=100_000_000,
    bridge=bridges.FT2232H,
    pins={"clk": "E3", "rx": "A9", "tx": "D10"},
    to_ram=("-b", "arty_a7_35t"),
    to_flash=("-b", "arty_a7_35t", "-f"),
)
_ARTY_100 = replace(
    _ARTY_35,
    name="arty-a7-100",
    title="Arty A7-100T",
    chip=parts.XC7A100T,
    to_ram=("-b", "arty_a7_100t"),
    to_flash=("-b", "arty_a7_100t", "-f"),
)
BOARDS = {
    board.name: board
    for board in (
        _ICEBREAKER,
        replace(_ULX3S, name="ulx3s-12f", title="ULX3S 12F", chip=parts.ecp5("LFE5U-12F", "CABGA381")),
        replace(_ULX3S, name="ulx3s-25f", title="ULX3S 25F", chip=parts.ecp5("LFE5U-25F", "CABGA381")),
        replace(_ULX3S, name="ulx3s-45f", title="ULX3S 45F", chip=parts.ecp5("LFE5U-45F", "CABGA381")),
        _ULX3S,
        _TANG_NANO,
        _ARTY_35,
        _ARTY_100,
    )
}
_SHORT_NAMES = {"ulx3s": "ulx3s-85f", "arty": "arty-a7-35", "arty-a7": "arty-a7-35"}


def board_named(name: str) -> Board:
    """Look a board up by its name or its title. Case, spaces and dashes do not matter."""
    spellings = dict(_SHORT_NAMES)
    for key, board in BOARDS.items():
        spellings[key] = key
        spellings[board.title] = key
    for spelling, key in spellings.items():
        if folded(spelling) == folded(str(name)):
            return BOARDS[key]
    error = unknown("board", name, BOARDS)
    raise InputError(f"{error} (for a board of your own, give its .toml file)")
