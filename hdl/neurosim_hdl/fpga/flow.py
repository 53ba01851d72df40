"""Synthesis, place and route, and packing, through YoWASP."""

import json
import math
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from neurosim.errors import CheckError, InputError
from neurosim_hdl.fpga.chips import ICE40, Chip, Usage
from neurosim_hdl.fpga.tools import YOSYS

ROUTING_MINUTES = 30  # a router that cannot succeed may never give up

_HOLD_VIOLATION = b"Hold/min time violation"
_UTILISATION = re.compile(r"^Info:\s+(\w+):\s+(\d+)/\s*\d+\s+\d+%", re.MULTILINE)

# Constant weights are folded into their products before anything is mapped. Adders then become carry chains
# one by one: merged, they make trees of LUTs that are larger, and that take minutes to optimise.
_FOLD_CONSTANTS = (
    "proc; flatten; opt_expr; opt_clean; memory_dff; memory_collect; "
    "memory_map r:WR_PORTS<1 r:RD_CLK_ENABLE<1 %i; opt -nodffe -nosdff; wreduce; "
    "techmap -map {products}; opt -fine -nodffe -nosdff; wreduce; techmap -max_iter 1 t:$add t:$sub"
)

# Yosys 0.71 shuffles a RAM's contents with XORs, through which the undefined bits of a RAM that is partly
# used wipe out real ones. So the RAMs are chosen first, and their spare bits are set to zero.
_ICE40_RAMS = (
    "memory_libmap -lib +/ice40/brams.txt -lib +/ice40/spram.txt -no-auto-huge; "
    "setundef -zero -params t:$__ICE40_RAM4K_"
)
_TEMPLATES = Path(__file__).parents[1] / "templates"


class Implementation:
    """One design on its way through the tools. They work in `folder`, and leave their logs there.

    Call `synthesise`, then `usage` or `route`, then `pack`.
    """

    def __init__(self, chip: Chip, folder: Path, constraints: Path | None = None) -> None:
        if chip.family.toolchain is None:
            raise InputError(f"the {chip.name} has no open flow; use its maker's tools")
        self.chip = chip
        self.toolchain = chip.family.toolchain
        self.folder = folder
        self._arguments = [*chip.device, "--json", "netlist.json"]
        if constraints:
            name = self._copy_in(constraints)
            self._arguments += [argument.format(name) for argument in self.toolchain.constraint_arguments]

    def synthesise(
        self,
        sources: Sequence[Path],
        top: str,
        *,
        constants: bool = False,
        dsps: bool = True,
        compact: bool = False,
        then: str = "",
    ) -> None:
        """Write the netlist of `top`.

        `constants` is for a core whose weights are wired in, and uses no DSPs. `compact` gives up wide LUTs, which are
        a little faster and much larger. `then` holds Yosys commands to run last.
        """
        uses_dsps = dsps and not constants and self.chip.capacity.dsps > 0
        dsp_option = self.toolchain.with_dsps if uses_dsps else self.toolchain.without_dsps
        lut_option = self.toolchain.without_wide_luts if compact else ""
        synthesis = f"{self.toolchain.synthesis} {self.chip.synthesis_options} {dsp_option} {lut_option} -top {top}"
        script = []
        if constants:
            products = self._copy_in(_TEMPLATES / "constant_products.v")
            script += [f"hierarchy -top {top}", _FOLD_CONSTANTS.format(products=products)]
        if self.chip.family is ICE40:
            carries = self._copy_in(_TEMPLATES / "ice40_carries.v")
            script.append(f"{synthesis} -run :map_ram")
            script.append(_ICE40_RAMS)
            script.append(f"{synthesis} -run map_ram:")
            script.append(f"techmap -map {carries}; opt_clean")
        else:
            script.append(synthesis)
        script += ["write_json netlist.json", then]
        # Yosys writes the log itself, since its standard output is lost once ABC has run.
        arguments = ["-q", "-l", "synthesis.log", "-p", "; ".join(script), *map(self._copy_in, sources)]
        YOSYS.run(arguments, self.folder / "synthesis.errors")

    def usage(self) -> Usage:
        """What the netlist needs, found in seconds, whether it fits or not."""
        log = self.folder / "packing.log"
        self.toolchain.router.run([*self._arguments, "--pack-only"], log)
        used = dict(_UTILISATION.findall(log.read_text(encoding="utf-8", errors="replace")))
        if not used:
            raise CheckError(f"{self.toolchain.router.name} reported no utilisation; try another version of it")
        totals = {}
        for resource, cell_sizes in self.toolchain.cells.items():
            amounts = [int(used.get(cell, 0)) * size for cell, size in cell_sizes.items()]
            totals[resource] = math.ceil(sum(amounts))
        return Usage(**totals)

    def route(self, mhz: float, seed: int = 1, minutes: float = ROUTING_MINUTES) -> float:
        """Place and route for a clock of `mhz`. Returns the routed Fmax in MHz, which may be lower."""
        goals = ["--freq", str(mhz), "--timing-allow-fail", "--seed", str(seed)]
        outputs = ["--report", "timing.json", self.toolchain.output_option, "routed"]
        log = self.folder / "routing.log"
        self.toolchain.router.run([*self._arguments, *goals, *outputs], log, minutes)
        if _HOLD_VIOLATION in log.read_bytes():  # no slower clock would cure it
            raise CheckError("the routed design misses a hold time; build with another --seed")
        clocks = json.loads((self.folder / "timing.json").read_text(encoding="utf-8"))["fmax"]
        if not clocks:
            raise CheckError("the routed design has no clocked path; was all of it optimised away?")
        return float(min(clock["achieved"] for clock in clocks.values()))

    def pack(self) -> Path:
        """Make the bitstream, and return its path."""
        arguments = [*self.chip.pack_options, *self.toolchain.pack_arguments]
        self.toolchain.packer.run(arguments, self.folder / "bitstream.log")
        return self.folder / "bitstream"

    def _copy_in(self, path: Path) -> str:
        """Copy a file to where the tools can read it, and return its name there."""
        name = f"sources/{path.parent.name}/{path.name}"
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, self.folder / name)
        return name
