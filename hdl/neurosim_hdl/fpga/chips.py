"""The families of FPGAs: what their chips hold, and what the tools must be told about them."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass

from neurosim_hdl.fpga import tools
from neurosim_hdl.fpga.pll import Pll
from neurosim_hdl.fpga.tools import Tool

_NAMES = ("LUTs", "block RAMs", "DSPs", "SPRAMs")
_RAM_4K = ((256, 16), (512, 8), (1024, 4), (2048, 2))
_RAM_18K = ((512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1))


@dataclass(frozen=True)
class Usage:
    """An amount of a chip's resources.

    Attributes
    ----------
    luts : int
        LUTs, with those that serve as adders. On the iCE40 they are logic cells.
    brams, dsps : int
        Block RAMs and multipliers.
    sprams : int
        The iCE40UP5K's single-port RAMs, of 256 kbit each.
    """

    luts: int = 0
    brams: int = 0
    dsps: int = 0
    sprams: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def excess(self, capacity: "Usage") -> str:
        """What there is too much of, in words. It is empty if everything fits."""
        rows = zip(_NAMES, astuple(self), astuple(capacity), strict=True)
        return " and ".join(f"{used:,} {name} (of {most:,})" for name, used, most in rows if used > most)


@dataclass(frozen=True)
class Toolchain:
    """The open tools for one family. In arguments, `{}` stands for the file of constraints."""

    synthesis: str
    router: Tool
    constraint_arguments: tuple[str, ...]
    output_option: str  # the router's option that writes what the packer reads
    packer: Tool
    pack_arguments: tuple[str, ...]  # from the file `routed` to the file `bitstream`
    cells: Mapping[str, Mapping[str, float]]  # for each field of `Usage`: the router's cells, and their sizes
    with_dsps: str = ""  # options of the synthesis
    without_dsps: str = "-nodsp"
    without_wide_luts: str = ""

    def require(self) -> None:
        """Name a missing tool now, and not after the others have run."""
        for tool in (tools.YOSYS, self.router, self.packer):
            tool.command()


@dataclass(frozen=True)
class Family:
    """What the chips of one family have in common. `toolchain` is None if they have no open tools."""

    name: str
    constraints: str  # a file suffix
    bitstream: str  # a file suffix
    toolchain: Toolchain | None
    ram_shapes: tuple[tuple[int, int], ...] = _RAM_18K  # the words and the bits that a block RAM may have
    ram_cost: int = 128  # of a block RAM, when Yosys weighs it against logic
    lut_rams: bool = True  # whether LUTs can be small memories
    registers_are_free: bool = True  # or else one that no LUT feeds takes a logic cell
    dsp_bits: int = 18  # of each factor
    least_dsp_product: int = 0  # in bits; a narrower one is made of LUTs
    halves_dsps: bool = False  # whether a DSP can be two multipliers of half the width
    writes_bits: bool = False  # whether a block RAM can write single bits of a word
    needs_bufg: bool = False  # whether a divided clock must be put on a global net by hand


@dataclass(frozen=True)
class Chip:
    name: str
    family: Family
    capacity: Usage
    device: tuple[str, ...] = ()  # the router's arguments
    synthesis_options: str = ""
    pack_options: tuple[str, ...] = ()
    pll: Pll | None = None
    pll_pins: tuple[str, ...] = ()  # on an iCE40, the pad that belongs to each PLL


_ICE40_TOOLS = Toolchain(
    synthesis="synth_ice40",
    router=tools.NEXTPNR_ICE40,
    constraint_arguments=("--pcf", "{}"),
    output_option="--asc",
    packer=tools.ICEPACK,
    pack_arguments=("routed", "bitstream"),
    cells={
        "luts": {"ICESTORM_LC": 1},
        "brams": {"ICESTORM_RAM": 1},
        "dsps": {"ICESTORM_DSP": 1},
        "sprams": {"ICESTORM_SPRAM": 1},
    },
    with_dsps="-dsp",
    without_dsps="",
)
_ECP5_TOOLS = Toolchain(
    synthesis="synth_ecp5",
    without_wide_luts="-nowidelut",
    router=tools.NEXTPNR_ECP5,
    constraint_arguments=("--lpf", "{}"),
    output_option="--textcfg",
    packer=tools.ECPPACK,
    pack_arguments=("--compress", "routed", "bitstream"),
    cells={"luts": {"TRELLIS_COMB": 1}, "brams": {"DP16KD": 1}, "dsps": {"MULT18X18D": 1}},
)
_GOWIN_TOOLS = Toolchain(
    synthesis="synth_gowin -nowidelut -setundef",
    router=tools.NEXTPNR_GOWIN,
    constraint_arguments=("--vopt", "cst={}"),
    output_option="--write",
    packer=tools.GOWIN_PACK,
    pack_arguments=("-o", "bitstream", "routed"),
    cells={"luts": {"LUT4": 1}, "brams": {"BSRAM": 1}, "dsps": {"MULT9X9": 0.5, "MULT18X18": 1, "MULT36X36": 4}},
)
ICE40 = Family(
    "iCE40",
    "pcf",
    "bin",
    _ICE40_TOOLS,
    _RAM_4K,
    ram_cost=64,
    lut_rams=False,
    registers_are_free=False,
    dsp_bits=16,
    least_dsp_product=11,
    writes_bits=True,
)
ECP5 = Family("ECP5", "lpf", "bit", _ECP5_TOOLS)
GOWIN = Family("Gowin", "cst", "fs", _GOWIN_TOOLS, halves_dsps=True, needs_bufg=True)
ARTIX7 = Family("Artix-7", "xdc", "bit", toolchain=None, needs_bufg=True)
