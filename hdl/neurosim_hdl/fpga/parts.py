"""The chips that the open tools build, in each of their packages and speed grades."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from neurosim.errors import InputError, unknown
from neurosim.network.plain import folded
from neurosim_hdl.fpga.chips import ARTIX7, ECP5, GOWIN, ICE40, Chip, Usage
from neurosim_hdl.fpga.pll import ARTIX7_MMCM, ECP5_PLL, ICE40_PLL, Band, gowin_pll


def known_name(kind: str, given: object, names: Iterable[str]) -> str:
    """The one of `names` that `given` spells. Case, spaces and dashes do not matter."""
    spellings = {folded(name): name for name in names}
    if folded(str(given)) not in spellings:
        raise unknown(kind, given, spellings.values())
    return spellings[folded(str(given))]


class _Ice40Die(NamedTuple):
    capacity: Usage
    pll_pins: dict[str, tuple[str, ...]]  # for each package, the pad of each PLL that works in it


_ICE40_1K = _Ice40Die(
    Usage(1280, 16),
    {
        "cb121": ("L9",),
        "cb132": ("P7",),
        "cb81": (),
        "cm121": ("J5",),
        "cm36": (),
        "cm49": (),
        "cm81": ("H4",),
        "qn84": ("A14",),
        "swg16tr": (),
        "tq144": ("49",),
        "vq100": (),
    },
)
_ICE40_5K = _Ice40Die(Usage(5280, 30, 8, 4), {"sg48": ("35",), "uwg30": ("B3",)})
_PADS_OF_4K_AND_8K = {
    "bg121": ("L5", "B6"),
    "cb132": ("P7", "A6"),
    "cm121": ("L5", "B6"),
    "cm225": ("N7", "D8"),
    "cm81": ("G4",),
}
# The 3K's die is the 5K's and the 4K's is the 8K's, and the open tools use all of it.
_ICE40_4K = _Ice40Die(Usage(7680, 32), _PADS_OF_4K_AND_8K | {"tq144": ("49", "129")})
_ICE40_8K = _Ice40Die(Usage(7680, 32), _PADS_OF_4K_AND_8K | {"ct256": ("R9", "F7")})
ICE40_DIES = {
    "iCE40UP3K": _ICE40_5K,
    "iCE40UP5K": _ICE40_5K,
    "iCE40HX1K": _ICE40_1K,
    "iCE40HX4K": _ICE40_4K,
    "iCE40HX8K": _ICE40_8K,
    "iCE40LP1K": _ICE40_1K,
    "iCE40LP4K": _ICE40_4K,
    "iCE40LP8K": _ICE40_8K,
}


def ice40(name: str, package: object) -> Chip:
    """The iCE40 of a name in `ICE40_DIES`."""
    die = ICE40_DIES[name]
    known_package = known_name(f"package of the {name}", package, die.pll_pins)
    device = name.removeprefix("iCE40").lower()
    timing_model = "u" if device.startswith("up") else device[:2]
    pll_pins = die.pll_pins[known_package]
    return Chip(
        name,
        ICE40,
        die.capacity,
        device=(f"--{device}", "--package", known_package),
        synthesis_options=f"-device {timing_model}",
        pll=ICE40_PLL if pll_pins else None,
        pll_pins=pll_pins,
    )


class _Ecp5Die(NamedTuple):
    capacity: Usage
    packages: tuple[str, ...]

    def also_in(self, package: str) -> "_Ecp5Die":
        return _Ecp5Die(self.capacity, (*self.packages, package))


_ECP5_25K = _Ecp5Die(Usage(24288, 56, 28), ("CABGA256", "CABGA381", "CSFBGA285"))
_ECP5_45K = _Ecp5Die(Usage(43848, 108, 72), (*_ECP5_25K.packages, "CABGA554"))
_ECP5_85K = _Ecp5Die(Usage(83640, 208, 156), ("CABGA381", "CABGA554", "CABGA756", "CSFBGA285"))
ECP5_DIES = {
    "LFE5U-12F": _ECP5_25K.also_in("TQFP144"),  # the open tools use all of the die
    "LFE5U-25F": _ECP5_25K.also_in("TQFP144"),
    "LFE5U-45F": _ECP5_45K.also_in("TQFP144"),
    "LFE5U-85F": _ECP5_85K,
    "LFE5UM-25F": _ECP5_25K,
    "LFE5UM-45F": _ECP5_45K,
    "LFE5UM-85F": _ECP5_85K,
    "LFE5UM5G-25F": _ECP5_25K,
    "LFE5UM5G-45F": _ECP5_45K,
    "LFE5UM5G-85F": _ECP5_85K,
}
_ECP5_SERIES_OPTIONS = {"LFE5U": "--", "LFE5UM": "--um-", "LFE5UM5G": "--um5g-"}
_ECP5_PACKAGE_CODES = {"CABGA": "BG", "CSFBGA": "MG", "TQFP": "TG"}  # as in a part's number


def ecp5(name: str, package: object, speed: object = None) -> Chip:
    """The ECP5 of a name in `ECP5_DIES`. The default speed grade is the slowest."""
    die = ECP5_DIES[name]
    series, size = name.removesuffix("F").split("-")
    packages = {}
    for known in die.packages:
        style = known.rstrip("0123456789")
        packages[known] = known
        packages[known.replace(style, _ECP5_PACKAGE_CODES[style])] = known
    known_package = packages[known_name(f"package of the {name}", package, packages)]
    grades = ["8"] if series == "LFE5UM5G" else ["6", "7", "8"]
    grade = grades[0] if speed is None else known_name(f"speed of the {name}", speed, grades)
    device = (f"{_ECP5_SERIES_OPTIONS[series]}{size}k", "--package", known_package, "--speed", grade)
    return Chip(name, ECP5, die.capacity, device, pll=ECP5_PLL)


class _GowinDie(NamedTuple):
    database: str  # the tools' name for it
    capacity: Usage
    vco: Band
    lut_rams: bool = True
    pll_primitive: str = "rPLL"


_GW1NS_4 = _GowinDie("GW1NS-4", Usage(4608, 10, 16), Band(400, 1200), lut_rams=False, pll_primitive="PLLVR")
_GW1N_9 = _GowinDie("GW1N-9", Usage(8640, 26, 20), Band(400, 1000))
_GW1N_9C = _GowinDie("GW1N-9C", Usage(8640, 26, 20), Band(400, 1200))
_GW2A_18C = _GowinDie("GW2A-18C", Usage(20736, 46, 48), Band(500, 1250))
GOWIN_DIES = {
    "GW1N-1": _GowinDie("GW1N-1", Usage(1152, 4), Band(400, 900), lut_rams=False),
    "GW1NZ-1": _GowinDie("GW1NZ-1", Usage(1152, 4), Band(400, 800)),
    "GW1N-4": _GowinDie("GW1N-4", Usage(4608, 10, 16), Band(400, 1000), lut_rams=False),
    "GW1NSR-4C": _GW1NS_4,
    "GW1N-9": _GW1N_9,
    "GW1NR-9": _GW1N_9,
    "GW1N-9C": _GW1N_9C,
    "GW1NR-9C": _GW1N_9C,
    "GW2A-18": _GowinDie("GW2A-18", Usage(20736, 46, 48), Band(500, 1250)),
    "GW2A-18C": _GW2A_18C,
    "GW2AR-18C": _GW2A_18C,
}
_GOWIN_SLOW_GRADE = 0.8  # of the PLL's limits


def gowin(name: str, part: object) -> Chip:
    """The Gowin chip of a name in `GOWIN_DIES`. Its part number holds its package and its speed grade."""
    die = GOWIN_DIES[name]
    series, size = name.removesuffix("C").split("-")
    number = str(part).strip().upper()
    match = re.fullmatch(rf"{series}-[LU]V{size}[A-Z][A-Z0-9]{{3,10}}C(?P<grade>[5-9])/I[4-8]", number)
    if not match:
        raise InputError(
            f"part is {part!r}; give the {name}'s whole part number, in the form {series}-LV{size}QN48C6/I5"
        )
    is_gw2a = series.startswith("GW2A")
    usual_grade = 8 if is_gw2a else 6
    vco = die.vco
    if int(match["grade"]) < usual_grade:
        vco = Band(vco.least_mhz, vco.most_mhz * _GOWIN_SLOW_GRADE)
    options = ["-family gw2a" if is_gw2a else "-family gw1n"]
    if not die.lut_rams:
        options.append("-nolutram")
    return Chip(
        name,
        replace(GOWIN, lut_rams=die.lut_rams),
        die.capacity,
        device=("--device", number, "--vopt", f"family={die.database}"),
        synthesis_options=" ".join(options),
        pack_options=("-d", die.database),
        pll=gowin_pll(vco, die.pll_primitive),
    )


UP5K = ice40("iCE40UP5K", "sg48")
XC7A35T = Chip("xc7a35ticsg324-1L", ARTIX7, Usage(20800, 100, 90), pll=ARTIX7_MMCM)
XC7A100T = Chip("xc7a100tcsg324-1", ARTIX7, Usage(63400, 270, 240), pll=ARTIX7_MMCM)
