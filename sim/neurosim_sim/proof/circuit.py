"""Verilog as a flat list of word-level cells, read by Yosys.

Yosys optimises nothing here. Its RTLIL is read, and not its JSON, because that keeps the direction of each `assign`:
JSON merges the wires, which hides a wire that has two drivers or none.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple, TypeAlias

from neurosim.errors import CheckError
from neurosim_hdl.fpga.tools import YOSYS
from neurosim_hdl.processes import scratch_folder
from neurosim_sim.proof.dialect import VerilogFile
from neurosim_sim.proof.doubt import BeyondProof, Deadline

# One bit of a wire. Nets 0 and 1 are the constants.
Net: TypeAlias = int
UNDEFINED = 2

REGISTER = "$dff"
MEMORY_READ = "$memrd"
_MEMORY_CONTENT = "$meminit_v2"
_MEMORY_WRITE = "$memwr_v2"
_LOGIC = """
    $add $sub $mul $neg $pos $not $and $or $xor $mux $eq $ne $lt $le $gt $ge
    $logic_not $logic_and $logic_or $reduce_and $reduce_or $reduce_xor $reduce_bool
"""
_KNOWN_CELLS = {REGISTER, MEMORY_READ, _MEMORY_CONTENT, _MEMORY_WRITE, *_LOGIC.split()}
_PLAIN_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
# `proc`, without its search for asynchronous resets and ROMs, and without its optimiser.
_PROCESSES = "proc_clean; proc_rmdead; proc_prune; proc_init; proc_mux; proc_dlatch; proc_dff; proc_memwr; proc_clean"


@dataclass(eq=False)
class Cell:
    """An operator, a register or a memory's port. Each list of nets has its lowest bit first."""

    kind: str
    name: str
    parameters: dict[str, str] = field(default_factory=dict)
    inputs: dict[str, list[Net]] = field(default_factory=dict)
    output: list[Net] = field(default_factory=list)


class CellOutput(NamedTuple):
    cell: Cell
    place: int


@dataclass
class MemoryContent:
    width: int
    depth: int
    words: dict[int, int] = field(default_factory=dict)
    writable: bool = False


def yosys_script(files: Sequence[str], top: str, output: str) -> str:
    """The commands that read `files` and write the RTLIL of `top`."""
    if not _PLAIN_NAME.fullmatch(top):
        raise BeyondProof(f"{top!a} is not a plain name for a module")
    reading = f"read_verilog -nomem2reg -noblackbox {' '.join(files)}"
    flattening = f"hierarchy -check -top {top}; {_PROCESSES}; flatten -noscopeinfo"
    return f"{reading}; {flattening}; write_rtlil -readable {output}"


def read_circuit(files: Sequence[VerilogFile], top: str, deadline: Deadline) -> "FlatCircuit":
    defined = {module for file in files for module in file.modules}
    for module in {top}.union(*(file.instantiated for file in files)) - defined:
        raise BeyondProof(f"the Verilog does not define the module {module!a}")
    with scratch_folder() as scratch:
        names = {f"source{number}.v": file for number, file in enumerate(files)}  # a user's names stay out of scripts
        for name, file in names.items():
            (scratch / name).write_text(file.text, encoding="ascii")
        script = yosys_script(list(names), top, "core.il")
        try:
            # A warning is an error: it may tell of bits that Yosys has made undefined.
            YOSYS.run(["-q", "-e", ".", "-p", script], scratch / "yosys.log", deadline.seconds_left() / 60)
        except CheckError as error:
            deadline.seconds_left()
            raise BeyondProof(re.sub(r"source\d+\.v", lambda name: names[name[0]].name, str(error))) from None
        return FlatCircuit((scratch / "core.il").read_text(encoding="ascii"))


class FlatCircuit:
    """A module with one clock, no loop of logic and no wire with two drivers. Any other raises `BeyondProof`.

    A net stands for its source: a constant, an input, a cell's output, or a wire that nothing drives.
    """

    def __init__(self, rtlil: str) -> None:
        self.cells: list[Cell] = []
        self.memories: dict[str, MemoryContent] = {}
        self.drivers: dict[Net, CellOutput] = {}
        self.wires: dict[str, range] = {}
        self._directions: dict[str, str] = {}
        self._assigned: dict[Net, Net] = {}
        self._driven: set[Net] = {0, 1, UNDEFINED}
        self._net_count = UNDEFINED + 1
        self._parse(iter(rtlil.splitlines()))
        for cell in self.cells:
            cell.inputs = {port: self._sources(nets) for port, nets in cell.inputs.items()}
            self._check_cell(cell)
        self._refuse_loops()

    def wire(self, name: str) -> list[Net]:
        """A wire of the top module, or `instance.wire`."""
        if f"\\{name}" not in self.wires:
            raise BeyondProof(f"the Verilog has no wire {name}")
        return self._sources(self.wires[f"\\{name}"])

    def port(self, direction: str, name: str, width: int = 1) -> list[Net]:
        if self._directions.get(f"\\{name}") != direction or len(self.wires[f"\\{name}"]) != width:
            raise BeyondProof(f"the Verilog has no {direction} {name} of width {width}")
        return self.wire(name)

    def name_of(self, net: Net) -> str:
        if net == UNDEFINED:
            return "an undefined value"
        name = next(name for name, nets in self.wires.items() if net in nets)
        return name.removeprefix("\\")

    def memory_of(self, cell: Cell) -> MemoryContent:
        return self.memories[cell.parameters["MEMID"].strip('"').replace("\\\\", "\\")]

    def _parse(self, lines: Iterator[str]) -> None:
        for line in lines:
            match line.split():
                case ["wire", *options, name]:
                    self._add_wire(name, options)
                case ["memory", *options, name] if "offset" not in options:
                    self.memories[name] = MemoryContent(_option(options, "width"), _option(options, "size"))
                case ["cell", kind, name]:
                    self._add_cell(Cell(kind, name), lines)
                case ["connect", *words]:
                    targets = self._signal(words)
                    self._drive(targets)
                    self._assigned.update(zip(targets, self._signal(words), strict=True))
                case ["module", _] if not self.wires:
                    pass
                case [] | ["#" | "autoidx" | "attribute" | "end", *_]:
                    pass
                case _:
                    raise BeyondProof(f"Yosys made {line.strip()[:60]!a} of the Verilog, which a proof cannot model")

    def _add_wire(self, name: str, options: list[str]) -> None:
        if "offset" in options or "upto" in options:
            raise BeyondProof(f"the bits of {name[1:]} are not numbered down to 0, which a proof cannot model")
        nets = range(self._net_count, self._net_count + _option(options, "width"))
        self._net_count = nets.stop
        self.wires[name] = nets
        if "input" in options:
            self._directions[name] = "input"
            self._drive(nets)
        elif "output" in options:
            self._directions[name] = "output"

    def _add_cell(self, cell: Cell, lines: Iterator[str]) -> None:
        if cell.kind not in _KNOWN_CELLS:
            what = "a latch" if "latch" in cell.kind else f"a cell of the kind {cell.kind}"
            raise BeyondProof(f"the Verilog has {what}, which a proof cannot model")
        outputs = ("\\Y", "\\Q", "\\DATA") if cell.kind == MEMORY_READ else ("\\Y", "\\Q")
        for line in lines:
            match line.split():
                case ["parameter", *_, name, value]:
                    cell.parameters[name[1:]] = value
                case ["connect", port, *words] if port in outputs:
                    cell.output = self._signal(words)
                case ["connect", port, *words]:
                    cell.inputs[port[1:]] = self._signal(words)
                case _:
                    break
        self._drive(cell.output)
        self.drivers.update((net, CellOutput(cell, place)) for place, net in enumerate(cell.output))
        self.cells.append(cell)

    def _signal(self, words: list[str]) -> list[Net]:
        """Take one signal from the front of `words`: a concatenation, a wire, a slice or a constant."""
        word = words.pop(0)
        if word == "{":
            parts = []
            while words[0] != "}":
                parts.append(self._signal(words))
            words.pop(0)
            return [net for part in reversed(parts) for net in part]
        if word in self.wires:
            nets = self.wires[word]
            if words and words[0].startswith("["):
                high, _, low = words.pop(0).strip("[]").partition(":")
                nets = nets[int(low or high) : int(high) + 1]
            return list(nets)
        width, quote, digits = word.partition("'")
        if not quote:
            return [int(word) >> place & 1 for place in range(32)]
        digits = digits.removeprefix("s").rjust(int(width), "x")
        return [int(digit) if digit in "01" else UNDEFINED for digit in reversed(digits)][: int(width)]

    def _drive(self, nets: Sequence[Net]) -> None:
        for net in nets:
            if net in self._driven:
                name = self.name_of(net) if net > UNDEFINED else "a wire"
                raise BeyondProof(f"{name} has two drivers, which a proof cannot model")
            self._driven.add(net)

    def _sources(self, nets: Sequence[Net]) -> list[Net]:
        sources = []
        for net in nets:
            steps = 0
            while net in self._assigned:
                net = self._assigned[net]
                steps += 1
                if steps > len(self._assigned):
                    raise BeyondProof(f"{self.name_of(net)} is assigned to itself, which a proof cannot model")
            sources.append(net)
        return sources

    def _check_cell(self, cell: Cell) -> None:
        if cell.kind == REGISTER and cell.inputs["CLK"] != self.port("input", "clk"):
            raise BeyondProof(f"{self.name_of(cell.output[0])} has a clock other than clk, which a proof cannot model")
        if cell.kind == _MEMORY_WRITE:
            self.memory_of(cell).writable = True
        if cell.kind == _MEMORY_CONTENT:
            self._fill_memory(cell)

    def _fill_memory(self, cell: Cell) -> None:
        memory = self.memory_of(cell)
        data = cell.inputs["DATA"]
        if set(cell.inputs["EN"]) != {1} or max(data + cell.inputs["ADDR"]) > 1:
            raise BeyondProof("a word of a memory is set only in part, which a proof cannot model")
        first = _constant(cell.inputs["ADDR"])
        for address, start in enumerate(range(0, len(data), memory.width), first):
            if address in memory.words or address >= memory.depth:
                raise BeyondProof(f"word {address} of a memory is set twice, or is past its end")
            memory.words[address] = _constant(data[start : start + memory.width])

    def _refuse_loops(self) -> None:
        feeding = {
            cell: {self.drivers[net].cell for nets in cell.inputs.values() for net in nets if net in self.drivers}
            for cell in self.cells
            if cell.kind != REGISTER
        }
        try:
            TopologicalSorter(feeding).prepare()
        except CycleError:
            raise BeyondProof("the Verilog has a loop of logic with no register, which a proof cannot model") from None


def _option(options: list[str], name: str) -> int:
    return int(options[options.index(name) + 1]) if name in options else 1


def _constant(nets: Sequence[Net]) -> int:
    return sum(net << place for place, net in enumerate(nets))
