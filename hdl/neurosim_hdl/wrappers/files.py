"""The files of a bundle that connect its core to the outside."""

import re
from hashlib import sha256
from typing import Any

from amaranth import ClockSignal, Instance, ResetSignal, Signal
from amaranth.lib.wiring import In

from neurosim_hdl.design import Core, Design
from neurosim_hdl.fpga.target import Target
from neurosim_hdl.host.protocol import FINGERPRINT_BYTES, word_bytes
from neurosim_hdl.manifest import BOARD_FILE, LINK_SETTINGS, LinkSettings, record_text
from neurosim_hdl.ports import axis_ports, port_table, uart_ports
from neurosim_hdl.templating import render
from neurosim_hdl.verilog import to_verilog
from neurosim_hdl.wrappers.uart import UartWrapper

BOARD_TOP = "board"
BOARD_VERILOG = "board/board.v"
VIVADO_SCRIPT = "board/vivado.tcl"


class _CoreInstance(Core[Design]):
    """Instantiates the module in a bundle's `rtl` folder, so that what is built is what was verified."""

    def __init__(self, design: Design, top: str) -> None:
        super().__init__(design)
        self.top = top

    def elaborate(self, platform: Any) -> Instance:
        ports = {"i_clk": ClockSignal(), "i_rst": ResetSignal()}
        for (stream, signal), member, value in self.signature.flatten(self):
            if isinstance(value, Signal):  # a probe has no `ready`
                direction = "i" if member.flow is In else "o"
                ports[f"{direction}_{stream}_{signal}"] = value
        return Instance(self.top, **ports)


def uart_name(top: str) -> str:
    return f"wrappers/{top}_uart.v"


def constraints_name(target: Target) -> str:
    return f"board/pins.{target.board.chip.family.constraints}"


def fingerprint_of(design: Design, verilog: str) -> int:
    """A hash that identifies a circuit. Comments, and the contents of its reloadable memories, do not count."""
    verilog = re.sub(r"(?m)^ *//.*\n", "", verilog)
    for store in design.loadable:
        verilog = re.sub(rf"(?m)^ +{store.name}\[\d+\] = .*\n", "", verilog)
    digest = sha256(verilog.encode()).digest()
    return int.from_bytes(digest[:FINGERPRINT_BYTES], "little")


def wrapper_files(design: Design, top: str, verilog: str, target: Target | None) -> dict[str, str]:
    """Both wrappers of the core `top`, whose text is `verilog`; and, for a board, its top module and constraints."""
    fingerprint = fingerprint_of(design, verilog)
    settings = LinkSettings(fingerprint, target.mhz, target.baud) if target else LinkSettings(fingerprint)
    uart = UartWrapper(_CoreInstance(design, top), fingerprint)
    uart_header = render("uart_header.txt", top=top, ports=port_table(uart_ports()))
    axis_table = port_table(axis_ports(design))
    files = {
        f"wrappers/{top}_axis.v": render("axis.v", design=design, top=top, word_bytes=word_bytes, ports=axis_table),
        uart_name(top): to_verilog(uart, f"{top}_uart", header=uart_header),
        LINK_SETTINGS: record_text(settings),
    }
    if target:
        family = target.board.chip.family
        files[BOARD_VERILOG] = render("board.v", top=top, target=target)
        files[constraints_name(target)] = render(f"pins.{family.constraints}", target=target)
        if target.board.file_text:
            files[BOARD_FILE] = target.board.file_text
        if family.toolchain is None:
            files[VIVADO_SCRIPT] = render("vivado.tcl", top=top, target=target)
    return files
