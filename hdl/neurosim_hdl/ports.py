"""The ports of a core and of its wrappers, as the README and the header of each Verilog file list them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from neurosim_hdl.design import Design
from neurosim_hdl.frames import Frame
from neurosim_hdl.host.protocol import word_bytes
from neurosim_hdl.wrappers.line import LEAST_CYCLES_PER_BIT, PERIOD_BITS


class Port(NamedTuple):
    name: str
    direction: str
    bits: int
    meaning: str
    frame: Frame | None = None  # of a payload


_CLOCK = Port("clk", "in", 1, "the clock; everything happens on its rising edge")
_RESET = Port("rst", "in", 1, "synchronous reset, active high")


def core_ports(design: Design) -> Iterator[Port]:
    yield _CLOCK
    yield _RESET
    for stream, frame in (design.inputs | design.outputs).items():
        forward, backward = _directions(stream, design)
        yield Port(f"{stream}_payload", forward, frame.width, _payload_meaning(stream, frame), frame)
        yield Port(f"{stream}_valid", forward, 1, "the payload holds a word")
        if stream not in design.probes:
            yield Port(f"{stream}_ready", backward, 1, "the receiver can take a word")


def axis_ports(design: Design) -> Iterator[Port]:
    yield _CLOCK._replace(name="aclk")
    yield Port("aresetn", "in", 1, "synchronous reset, active low")
    for stream, frame in (design.inputs | {"response": design.response}).items():
        forward, backward = _directions(stream, design)
        prefix = f"s_axis_{stream}" if stream in design.inputs else f"m_axis_{stream}"
        yield Port(f"{prefix}_tdata", forward, 8 * word_bytes(frame), _payload_meaning(stream, frame), frame)
        yield Port(f"{prefix}_tvalid", forward, 1, "TDATA holds a word")
        yield Port(f"{prefix}_tready", backward, 1, "the receiver can take a word")
    yield Port("m_axis_response_tlast", "out", 1, "the word is the last of its response")


def uart_ports() -> Iterator[Port]:
    yield _CLOCK
    yield _RESET
    period = f"the clock's frequency over the baud rate, at least {LEAST_CYCLES_PER_BIT}; tie it to a constant"
    yield Port("cycles_per_bit", "in", PERIOD_BITS, period)
    yield Port("rx", "in", 1, "the serial line from the host; it idles high, and needs no synchroniser")
    yield Port("tx", "out", 1, "the serial line to the host")


def port_table(ports: Iterable[Port]) -> str:
    """A Markdown table that is lined up, so that it reads as plain text too. A payload's fields follow its row."""
    rows = [["port", "direction", "bits", "meaning"]]
    for port in ports:
        rows.append([f"`{port.name}`", port.direction, str(port.bits), port.meaning])
        for offset, field in port.frame.placed() if port.frame else ():
            sign = "signed" if field.signed else "unsigned"
            holds = f"`{field.name}`: {field.count} x {sign} {field.bits}-bit"
            rows.append(["", "", f"{offset + field.width - 1}:{offset}", holds])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def _directions(stream: str, design: Design) -> tuple[str, str]:
    """Those of a stream's payload, and of its `ready`."""
    return ("in", "out") if stream in design.inputs else ("out", "in")


def _payload_meaning(stream: str, frame: Frame) -> str:
    meanings = {"request": "a request", "response": "a response", "load": "all the reloadable memories"}
    meaning = meanings.get(stream, "a probe")
    return meaning if frame.beats == 1 else f"{meaning}, in {frame.beats:,} words"
