"""The boards, and the clock and baud rate that a core gets on one."""

from dataclasses import dataclass
from numbers import Real
from typing import Self

from neurosim.arrays import whole_number
from neurosim.errors import InputError, unknown
from neurosim_hdl.fpga import chips
from neurosim_hdl.fpga.chips import Chip
from neurosim_hdl.fpga.tools import ICEPROG, OPENFPGALOADER, Tool
from neurosim_hdl.wrappers.line import LEAST_CYCLES_PER_BIT, PERIOD_BITS

BAUD = 115_200
_DIVIDERS = [1 << power for power in range(7)]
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


def _ulx3s(size: int, chip: Chip) -> Board:
    pins, cable = {"clk": "G2", "rx": "M1", "tx": "L4"}, ("-b", "ulx3s")
    return Board(f"ulx3s-{size}f", f"ULX3S {size}F", chip, 25_000_000, pins, OPENFPGALOADER, cable, (*cable, "-f"))


def _arty(size: int, chip: Chip) -> Board:
    pins, cable = {"clk": "E3", "rx": "A9", "tx": "D10"}, ("-b", f"arty_a7_{size}t")
    return Board(f"arty-a7-{size}", f"Arty A7-{size}T", chip, 100_000_000, pins, OPENFPGALOADER, cable, (*cable, "-f"))


def _tang_nano() -> Board:
    pins, cable = {"clk": "52", "rx": "18", "tx": "17"}, ("-b", "tangnano9k")
    return Board(
        "tang-nano-9k", "Tang Nano 9K", chips.GW1NR_9C, 27_000_000, pins, OPENFPGALOADER, cable, (*cable, "-f")
    )


BOARDS = {
    board.name: board
    for board in (
        Board(
            "icebreaker", "iCEBreaker", chips.UP5K, 12_000_000, {"clk": "35", "rx": "6", "tx": "9"}, ICEPROG, None, ()
        ),
        _ulx3s(12, chips.ECP5_12F),
        _ulx3s(25, chips.ECP5_25F),
        _ulx3s(45, chips.ECP5_45F),
        _ulx3s(85, chips.ECP5_85F),
        _tang_nano(),
        _arty(35, chips.XC7A35T),
        _arty(100, chips.XC7A100T),
    )
}
_SHORT_NAMES = {"ulx3s": "ulx3s-85f", "arty": "arty-a7-35", "arty-a7": "arty-a7-35"}


def board_named(name: str) -> Board:
    """Case, spaces and dashes do not matter."""
    spellings = {**{key: BOARDS[full] for key, full in _SHORT_NAMES.items()}, **BOARDS}
    for spelling, board in (*spellings.items(), *((board.title, board) for board in BOARDS.values())):
        if _letters(spelling) == _letters(str(name)):
            return board
    raise unknown("board", name, BOARDS)


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


@dataclass(frozen=True)
class Target:
    """A board, with its oscillator divided by a power of two, and a baud rate that this clock can make."""

    board: Board
    divider: int
    baud: int

    def __post_init__(self) -> None:
        if not self.makes(self.baud):
            rates = [rate for rate in (3_000_000, 1_000_000, 500_000, BAUD, 57_600, 9600) if self.makes(rate)]
            raise InputError(f"a clock of {self.mhz:g} MHz cannot make {self.baud:,} baud; give --baud one of {rates}")

    @classmethod
    def of(cls, board: str, mhz: float | None = None, baud: int | None = None) -> Self:
        """The fastest clock that is not above `mhz`."""
        found = board_named(board)
        fastest = found.oscillator_hz / 1e6
        slowest = fastest / _DIVIDERS[-1]
        if mhz is not None and not (isinstance(mhz, Real) and slowest <= mhz <= fastest):
            raise InputError(f"mhz is {mhz!r}; the {found.title} runs at {slowest:g} to {fastest:g}")
        divider = next(divider for divider in _DIVIDERS if fastest / divider <= (mhz or _USUAL_MHZ))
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

    def slower_than(self, mhz: float) -> float | None:
        """The fastest of the board's clocks that is not above `mhz`."""
        clocks = (self.board.oscillator_hz / 1e6 / divider for divider in _DIVIDERS)
        return next((clock for clock in clocks if clock <= mhz), None)
