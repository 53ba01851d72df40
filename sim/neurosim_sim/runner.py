"""Builds Verilog, and runs a cocotb module on it."""

import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cocotb_tools.runner import Icarus, Runner, Verilator

from neurosim.errors import CheckError
from neurosim.files.reading import reading
from neurosim.fixed.rounding import Mode
from neurosim_hdl.fpga.tools import ICARUS, VERILATOR

LOG, WAVES = "simulation.log", "dump.vcd"


class Simulator(Mode):
    ICARUS = "icarus"
    VERILATOR = "verilator"


_VERILATOR_ARGUMENTS = ("-Wno-fatal", "-Wno-lint", "-Wno-style", "-CFLAGS", "-DVL_VALUE_STRING_MAX_WORDS=8192")


class _IcarusWithVcd(Icarus):
    def _test_command(self) -> list[Any]:
        return [[*command, "-vcd"] for command in super()._test_command()]  # cocotb itself asks for FST


def run_module(
    module: str, sources: Sequence[Path], top: str, scratch: Path, *, simulator: str = "icarus", waves: bool = False
) -> None:
    """Run the cocotb tests of `module`, working in `scratch`.

    A test that fails raises nothing here, and a simulator that dies leaves no results: the caller must judge.
    """
    icarus = Simulator(simulator) is Simulator.ICARUS
    tool, arguments = (ICARUS, ["-g2005"]) if icarus else (VERILATOR, list(_VERILATOR_ARGUMENTS))
    tool.command()
    runner: Runner = _IcarusWithVcd() if icarus else Verilator()
    runner.log.disabled = True
    # Icarus and make both stumble over what a user's folder may be called, so they get copies.
    copies = [scratch / f"source{number}" / path.name for number, path in enumerate(sources)]
    for path, copy in zip(sources, copies, strict=True):
        copy.parent.mkdir(exist_ok=True)
        with reading(path):
            shutil.copyfile(path, copy)
    if waves and icarus:
        dump = f'module neurosim_dump; initial begin $dumpfile("{WAVES}"); $dumpvars(0, {top}); end endmodule\n'
        (scratch / "dump.v").write_text(dump, encoding="ascii")
        arguments += ["-s", "neurosim_dump"]
        copies.append(scratch / "dump.v")
    traced = waves and not icarus
    try:
        runner.build(
            sources=copies,
            hdl_toplevel=top,
            build_dir=scratch,
            build_args=arguments,
            timescale=("1ns", "1ps"),
            waves=traced,
            log_file=scratch / LOG,
        )
    except RuntimeError:
        raise CheckError(f"{tool.name} cannot build the Verilog: {complaint(scratch)}") from None
    with suppress(RuntimeError, SystemExit):  # cocotb's ways of saying that the simulator or a test failed
        runner.test(
            module,
            top,
            results_xml=str(scratch / "results.xml"),
            waves=traced,
            log_file=scratch / LOG,
            extra_env={"COCOTB_REWRITE_ASSERTION_FILES": "", "COCOTB_ANSI_OUTPUT": "0"},
        )


def complaint(scratch: Path) -> str:
    """The line of the log that says the most about a failure."""
    lines = (scratch / LOG).read_text(encoding="utf-8", errors="replace").splitlines()
    if any(line.startswith("Timeout (") for line in lines):
        return "simulated time stopped, as it does in a combinational loop"
    errors = [line for line in lines if "error" in line.lower()]
    return re.sub(r"^.*source\d+[/\\]", "", " ".join(errors[0].split())) if errors else "it ended before the bench did"
