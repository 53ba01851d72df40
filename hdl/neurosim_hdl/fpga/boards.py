"""The boards, and the clock and baud rate that a core gets on one."""

from dataclasses import dataclass
from numbers import Real
from typing import Self

from neurosim.arrays import whole_number
from neurosim.errors import InputError, unknown
from neurosim.network.plain import folded
from neurosim_hdl.fpga import chips
from neurosim_hdl.fpga.chips import Chip
from neurosim_hdl.fpga.tools import ICEPROG, OPENFPGALOADER, Tool
from neurosim_hdl.wrappers.line import LEAST_CYCLES_PER_BIT, PERIOD_BITS

BAUD = 115_200
_BAUDS = (3_000_000, 1_000_000, 500_000, BAUD, 57_600, 9600, 2400)  # every clock can make one of them
_USUAL_MHZ = 27  # the default clock is at most this; the serial line is the bottleneck anyway
_POWER_ON_SECONDS = 20e-6  # an iCE40's block RAMs read as zero for the first 3 µs


@dataclass(frozen=True)
class Board:
    """`pins` has the oscillator, and the FPGA's `rx` and `tx` on the USB serial bridge."""

    name: str
    title: str
    chip: Chip
    oscillator_hz: int
    pins: dict[str, str]
    loader: Tool
    to_ram: tuple[str, ...] | None  # the loader's arguments, if the board can be loaded in that way
    to_flash: tuple[str, ...]

    @property
    def clocks(self) -> dict[int, float]:
        """Each divider of the oscillator, and the MHz that it gives, the fastest first."""
        return {1 << power: self.oscillator_hz / 1e6 / (1 << power) for power in range(7)}


def _on_cable(name: str, title: str, chip: Chip, mhz: int, pins: dict[str, str], cable: str) -> Board:
    """A board that openFPGALoader knows as `cable`."""
    return Board(name, title, chip, mhz * 10**6, pins, OPENFPGALOADER, ("-b", cable), ("-b", cable, "-f"))


_ICEBREAKER = {"clk": "35", "rx": "6", "tx": "9"}
_ULX3S = {"clk": "G2", "rx": "M1", "tx": "L4"}
_TANG_NANO = {"clk": "52", "rx": "18", "tx": "17"}
_ARTY = {"clk": "E3", "rx": "A9", "tx": "D10"}
BOARDS = {
    board.name: board
    for board in (
        Board("icebreaker", "iCEBreaker", chips.UP5K, 12_000_000, _ICEBREAKER, ICEPROG, to_ram=None, to_flash=()),
        _on_cable("ulx3s-12f", "ULX3S 12F", chips.ECP5_12F, 25, _ULX3S, "ulx3s"),
        _on_cable("ulx3s-25f", "ULX3S 25F", chips.ECP5_25F, 25, _ULX3S, "ulx3s"),
        _on_cable("ulx3s-45f", "ULX3S 45F", chips.ECP5_45F, 25, _ULX3S, "ulx3s"),
        _on_cable("ulx3s-85f", "ULX3S 85F", chips.ECP5_85F, 25, _ULX3S, "ulx3s"),
        _on_cable("tang-nano-9k", "Tang Nano 9K", chips.GW1NR_9C, 27, _TANG_NANO, "tangnano9k"),
        _on_cable("arty-a7-35", "Arty A7-35T", chips.XC7A35T, 100, _ARTY, "arty_a7_35t"),
        _on_cable("arty-a7-100", "Arty A7-100T", chips.XC7A100T, 100, _ARTY, "arty_a7_100t"),
    )
}
_SHORT_NAMES = {"ulx3s": "ulx3s-85f", "arty": "arty-a7-35", "arty-a7": "arty-a7-35"}


def board_named(name: str) -> Board:
    """Case, spaces and dashes do not matter."""
    spellings = _SHORT_NAMES | {spelling: key for key, board in BOARDS.items() for spelling in (key, board.title)}
    for spelling, key in spellings.items():
        if folded(spelling) == folded(str(name)):
            return BOARDS[key]
    raise unknown("board", name, BOARDS)


@dataclass(frozen=True)
class Target:
    """A board, with its oscillator divided by a power of two, and a baud rate that this clock can make."""

    board: Board
    divider: int
    baud: int

    def __post_init__(self) -> None:
        if not self.makes(self.baud):
            rates = [rate for rate in _BAUDS if self.makes(rate)]
            raise InputError(f"a clock of {self.mhz:g} MHz cannot make {self.baud:,} baud; give --baud one of {rates}")

    @classmethod
    def of(cls, board: str, mhz: float | None = None, baud: int | None = None) -> Self:
        """The fastest clock that is not above `mhz`."""
        found = board_named(board)
        fastest, *_, slowest = found.clocks.values()
        if mhz is not None and not (isinstance(mhz, Real) and slowest <= mhz <= fastest):
            raise InputError(f"mhz is {mhz!r}; the {found.title} runs at {slowest:g} to {fastest:g}")
        divider = next(divider for divider, clock in found.clocks.items() if clock <= (mhz or _USUAL_MHZ))
        return cls(found, divider, BAUD if baud is None else whole_number(baud, "baud", 1))

    @property
    def hz(self) -> float:
        return self.board.oscillator_hz / self.divider

    @property
    def mhz(self) -> float:
        return self.hz / 1e6

    @property
    def cycles_per_bit(self) -> int:
        return round(self.hz / self.baud)

    @property
    def power_on_bits(self) -> int:
        """The reset after configuration lasts for two to this power of cycles."""
        return int(self.hz * _POWER_ON_SECONDS).bit_length()

    def makes(self, baud: int) -> bool:
        """Whether the stop bit is still sampled near its middle, with margin for the other end's error."""
        cycles = round(self.hz / baud)
        if not LEAST_CYCLES_PER_BIT <= cycles < 1 << PERIOD_BITS:
            return False
        return 9.5 * abs(cycles * baud / self.hz - 1) + 1 / cycles <= 0.25
