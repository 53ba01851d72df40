"""The clock and the baud rate that a core gets on a board."""

from dataclasses import dataclass
from numbers import Real
from typing import Self

from neurosim.arrays import whole_number
from neurosim.errors import InputError
from neurosim.files.reading import PathLike
from neurosim_hdl.fpga.board_file import board_of
from neurosim_hdl.fpga.boards import Board
from neurosim_hdl.fpga.pll import PllSetting, faster_settings
from neurosim_hdl.wrappers.line import LEAST_CYCLES_PER_BIT, PERIOD_BITS

DEFAULT_BAUD = 115_200
_USUAL_BAUDS = (3_000_000, 1_000_000, 500_000, DEFAULT_BAUD, 57_600, 9600, 2400)  # every clock can make one
_DEFAULT_MOST_MHZ = 27  # a faster clock gains little, since the serial line is the bottleneck
_DIVIDERS = (1, 2, 4, 8, 16, 32, 64)
_POWER_ON_SECONDS = 20e-6  # an iCE40's block RAMs read as zero for the first 3 µs
_BITS_TO_STOP = 9.5  # from the start bit's edge to the middle of the stop bit
_MOST_SAMPLING_ERROR = 0.25  # of a bit


@dataclass(frozen=True)
class BoardClock:
    """A clock for the core: the oscillator over a power of two, or else the output of the PLL."""

    hz: float
    divider: int = 1
    pll: PllSetting | None = None

    @property
    def mhz(self) -> float:
        return self.hz / 1e6

    def within(self, mhz: float) -> bool:
        """Whether it is no faster than `mhz`. The figure that is printed for it, such as 33.3333, counts as its own."""
        printed_mhz = float(f"{self.mhz:g}")
        return self.mhz <= mhz or printed_mhz == mhz


def clocks_of(board: Board) -> list[BoardClock]:
    """Every clock that a core can have on `board`, the fastest first."""
    divided = [BoardClock(board.oscillator_hz / divider, divider) for divider in _DIVIDERS]
    pll = board.chip.pll
    rx_blocks_pll = board.chip.pll_pins == (board.pins["rx"],)  # an iCE40's PLL takes over the input of its pad
    if pll is None or rx_blocks_pll:
        return divided
    return [BoardClock(setting.hz, pll=setting) for setting in faster_settings(pll, board.oscillator_hz)] + divided


@dataclass(frozen=True)
class Target:
    """A board, with one of its clocks, and a baud rate that both ends of the line can make."""

    board: Board
    clock: BoardClock
    baud: int

    def __post_init__(self) -> None:
        if self.makes(self.baud):
            return
        if self.board.bridge.true_baud(self.baud) is None:
            culprit = f"the {self.board.title}'s USB bridge, the {self.board.bridge.name},"
        else:
            culprit = f"a clock of {self.mhz:g} MHz"
        rates = [rate for rate in _USUAL_BAUDS if self.makes(rate)]
        raise InputError(f"{culprit} cannot make {self.baud:,} baud; give --baud one of {rates}")

    @classmethod
    def of(cls, board: PathLike, mhz: float | None = None, baud: int | None = None) -> Self:
        """The board of this name or file, with the fastest clock that is not above `mhz`."""
        found = board_of(board)
        clocks = clocks_of(found)
        if mhz is None:
            mhz = min(_DEFAULT_MOST_MHZ, found.oscillator_hz / 1e6)
        else:
            _check_range(mhz, found, clocks)
        clock = next(clock for clock in clocks if clock.within(mhz))
        return cls(found, clock, DEFAULT_BAUD if baud is None else whole_number(baud, "baud", 1))

    @property
    def hz(self) -> float:
        return self.clock.hz

    @property
    def mhz(self) -> float:
        return self.clock.mhz

    @property
    def cycles_per_bit(self) -> int:
        return round(self.hz / self.baud)

    @property
    def power_on_bits(self) -> int:
        """The reset after configuration lasts for `2**power_on_bits` cycles."""
        return int(self.hz * _POWER_ON_SECONDS).bit_length()

    def fastest_mhz(self, most_mhz: float) -> float | None:
        """The board's fastest clock of up to `most_mhz`. One that can make this baud rate comes first."""
        clocks = [clock for clock in clocks_of(self.board) if clock.mhz <= most_mhz]
        keeping_baud = [clock for clock in clocks if _line_works(self.board, clock.hz, self.baud)]
        return max((clock.mhz for clock in keeping_baud or clocks), default=None)

    def makes(self, baud: int) -> bool:
        return _line_works(self.board, self.hz, baud)


def _check_range(mhz: float, board: Board, clocks: list[BoardClock]) -> None:
    slowest = clocks[-1]
    fastest = clocks[0]
    pll = board.chip.pll
    most_mhz = pll.output.most_mhz if pll and fastest.pll else fastest.mhz
    if not (isinstance(mhz, Real) and slowest.within(mhz) and mhz <= most_mhz):
        cause = "" if fastest.pll else ", since it has no PLL that works with its package, pins and oscillator"
        raise InputError(f"mhz is {mhz!r}; the {board.title} runs at {slowest.mhz:g} to {most_mhz:g}{cause}")


def _line_works(board: Board, hz: float, baud: int) -> bool:
    """Whether the FPGA's rate and the bridge's are so close that a stop bit is sampled near its middle."""
    bridge_baud = board.bridge.true_baud(baud)
    if bridge_baud is None:
        return False
    cycles = round(hz / baud)
    if not LEAST_CYCLES_PER_BIT <= cycles < 1 << PERIOD_BITS:
        return False
    drift = _BITS_TO_STOP * abs(cycles * bridge_baud / hz - 1)
    edge_uncertainty = 1 / cycles
    return drift + edge_uncertainty <= _MOST_SAMPLING_ERROR
