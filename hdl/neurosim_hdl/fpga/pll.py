"""The chips' PLLs: their limits, as the datasheets give them, and the clocks that they can make."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple


class Band(NamedTuple):
    """A range of frequencies, with both its ends."""

    least_mhz: float
    most_mhz: float

    def holds(self, hz: float) -> bool:
        return self.least_mhz <= hz / 1e6 <= self.most_mhz


@dataclass(frozen=True)
class PllSetting:
    """The three dividers of a PLL, and the frequencies that they give."""

    input_divider: int
    feedback_divider: int
    output_divider: int
    detector_hz: float
    vco_hz: float
    hz: float


@dataclass(frozen=True, kw_only=True)
class Pll:
    """A kind of PLL. The input divider feeds the phase detector, and the output divider follows the VCO.

    Attributes
    ----------
    primitive : str
        Its name in Verilog. The iCE40's has two, and this is how they start.
    feeds_back_output : bool
        Whether the feedback divider takes the output, and not the VCO.
    """

    primitive: str
    input: Band
    detector: Band
    vco: Band
    output: Band
    input_dividers: Sequence[int]
    feedback_dividers: Sequence[int]
    output_dividers: Sequence[int]
    feeds_back_output: bool = False


@cache
def faster_settings(pll: Pll, oscillator_hz: int) -> tuple[PllSetting, ...]:
    """One setting for each clock above the oscillator that `pll` can make, the fastest first."""
    middle_hz = 1e6 * (pll.vco.least_mhz + pll.vco.most_mhz) / 2

    def preference(setting: PllSetting) -> tuple[int, float]:
        """A fast phase detector gives the least jitter, and a VCO in mid-range has the most margin."""
        return setting.input_divider, abs(setting.vco_hz - middle_hz)

    best: dict[float, PllSetting] = {}
    for setting in sorted(_legal_settings(pll, oscillator_hz), key=preference):
        best.setdefault(setting.hz, setting)
    return tuple(best[hz] for hz in sorted(best, reverse=True) if hz > oscillator_hz)


def _legal_settings(pll: Pll, oscillator_hz: int) -> Iterator[PllSetting]:
    if not pll.input.holds(oscillator_hz):
        return
    input_dividers = [divider for divider in pll.input_dividers if pll.detector.holds(oscillator_hz / divider)]
    for input_divider, feedback, output_divider in product(input_dividers, pll.feedback_dividers, pll.output_dividers):
        multiplier = feedback * output_divider if pll.feeds_back_output else feedback
        # Each is one division of integers, so that settings with the same ratio give the very same float.
        vco_hz = oscillator_hz * multiplier / input_divider
        hz = oscillator_hz * multiplier / (input_divider * output_divider)
        if pll.vco.holds(vco_hz) and pll.output.holds(hz):
            yield PllSetting(input_divider, feedback, output_divider, oscillator_hz / input_divider, vco_hz, hz)


ICE40_PLL = Pll(
    primitive="SB_PLL40",
    input=Band(10, 133),
    detector=Band(10, 133),
    vco=Band(533, 1066),
    output=Band(16, 275),
    input_dividers=range(1, 17),
    feedback_dividers=range(1, 129),
    output_dividers=(2, 4, 8, 16, 32, 64),
)
# The first output's divider closes the loop, and the core takes the second output, which so has finer steps.
# The phase detector's limit is the datasheet's; ecppll lets it fall to 3.125 MHz.
ECP5_PLL = Pll(
    primitive="EHXPLLL",
    input=Band(8, 400),
    detector=Band(10, 400),
    vco=Band(400, 800),
    output=Band(3.125, 400),
    input_dividers=range(1, 129),
    feedback_dividers=range(1, 129),
    output_dividers=range(1, 129),
)
ARTIX7_MMCM = Pll(
    primitive="MMCME2_BASE",
    input=Band(10, 800),
    detector=Band(10, 450),
    vco=Band(600, 1200),
    output=Band(4.69, 400),  # the MMCM goes faster, and the global buffer little more
    input_dividers=range(1, 107),
    feedback_dividers=range(2, 65),
    output_dividers=range(1, 129),
)


def gowin_pll(vco: Band, primitive: str = "rPLL") -> Pll:
    """The PLL of a Gowin chip. Its other limits follow from its VCO's."""
    return Pll(
        primitive=primitive,
        input=Band(3, vco.least_mhz),
        detector=Band(3, vco.least_mhz),
        vco=vco,
        output=Band(4.6875, vco.most_mhz / 2),
        input_dividers=range(1, 65),
        feedback_dividers=range(1, 65),
        output_dividers=(2, 4, 8, 16, 32, 48, 64, 80, 96, 112, 128),
        feeds_back_output=True,
    )
