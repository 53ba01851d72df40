"""Board files: a user's own board, in TOML.

Their text goes into Verilog, constraints and the tools' arguments. So each value is either looked up in a table of
ours, or must match a pattern that none of those would interpret.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from neurosim.errors import InputError, at
from neurosim.files.network_file import read_toml
from neurosim.files.reading import PathLike, content_suffix, read_text, reading
from neurosim.network.plain import require_keys
from neurosim_hdl.fpga import parts
from neurosim_hdl.fpga.boards import Board, board_named
from neurosim_hdl.fpga.bridges import ANY_BRIDGE, BRIDGES, Bridge
from neurosim_hdl.fpga.chips import ICE40, Chip
from neurosim_hdl.fpga.parts import known_name
from neurosim_hdl.fpga.tools import ICEPROG, OPENFPGALOADER

_REQUIRED_KEYS = ("name", "chip", "oscillator_mhz", "pins")
_CHIP_KEYS = ("package", "speed", "part")
_OPTIONAL_KEYS = (*_CHIP_KEYS, "io_standard", "bridge", "loader")
_PORTS = ("clk", "rx", "tx")
_IO_STANDARDS = ("LVCMOS33", "LVCMOS25", "LVCMOS18", "LVCMOS15", "LVCMOS12")
_LOADER_OPTIONS = {"board": "-b", "cable": "-c"}  # openFPGALoader's
_LEAST_MHZ = 1
_MOST_MHZ = 400

_TITLE = re.compile(r"\w[\w .,+()/'-]{0,59}")
_PIN = re.compile(r"[A-Z]{0,2}[1-9][0-9]{0,2}")
_LOADER_WORD = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")


def board_of(board: PathLike) -> Board:
    """The board that `board` stands for: a path or a name that ends in `.toml` is a file, and any other is ours."""
    is_file = isinstance(board, os.PathLike) or (isinstance(board, str) and content_suffix(board) == ".toml")
    return read_board(board) if is_file else board_named(str(board))


def read_board(path: PathLike) -> Board:
    data = read_toml(path)
    with reading(path) as file:
        require_keys(data, _REQUIRED_KEYS, _OPTIONAL_KEYS)
        title = _matching(_TITLE, data["name"], "name", "up to 60 letters, digits, spaces and . , + ( ) / ' -")
        with at("[pins]"):
            pins = _pins(data["pins"])
        board = Board(
            name=title,
            title=title,
            chip=_chip(data),
            oscillator_hz=_oscillator_hz(data["oscillator_mhz"]),
            bridge=_bridge(data.get("bridge")),
            pins=pins,
            held_high=tuple(port for port in pins if port not in _PORTS),
            io_standard=known_name("io_standard", data.get("io_standard", _IO_STANDARDS[0]), _IO_STANDARDS),
            loader=None,
            to_ram=None,
            to_flash=(),
            file_text=read_text(file),
        )
        if "loader" not in data:
            return board
        with at("[loader]"):
            return _with_loader(board, data["loader"])


def _chip(data: Mapping[str, Any]) -> Chip:
    name = known_name("chip", data["chip"], [*parts.ICE40_DIES, *parts.ECP5_DIES, *parts.GOWIN_DIES])
    if name in parts.ICE40_DIES:
        _require_chip_keys(data, name, "package")
        return parts.ice40(name, data["package"])
    if name in parts.ECP5_DIES:
        _require_chip_keys(data, name, "package", "speed")
        return parts.ecp5(name, data["package"], data.get("speed"))
    _require_chip_keys(data, name, "part")
    return parts.gowin(name, data["part"])


def _require_chip_keys(data: Mapping[str, Any], chip: str, required: str, *optional: str) -> None:
    if required not in data:
        raise InputError(f"the key {required!r} is missing, and the {chip} needs it; add it")
    for key in _CHIP_KEYS:
        if key in data and key != required and key not in optional:
            raise InputError(f"the key {key!r} is not for the {chip}, whose {required!r} says all; remove it")


def _oscillator_hz(mhz: object) -> int:
    if isinstance(mhz, bool) or not isinstance(mhz, int | float) or not _LEAST_MHZ <= mhz <= _MOST_MHZ:
        raise InputError(f"oscillator_mhz is {mhz!r}; give a number from {_LEAST_MHZ} to {_MOST_MHZ}, with no quotes")
    return round(mhz * 1e6)


def _bridge(name: object) -> Bridge:
    if name is None:
        return ANY_BRIDGE
    try:
        return BRIDGES[known_name("bridge", name, BRIDGES)]
    except InputError:
        raise InputError(f"bridge is {name!r}; give one of {', '.join(BRIDGES)}, or else leave the key out") from None


def _pins(table: object) -> dict[str, str]:
    """The pin of each port of the top module."""
    if not isinstance(table, dict):
        raise InputError("must be a table; put clk, rx and tx on the lines under [pins]")
    require_keys(table, _PORTS, ["held_high"])
    held_high = table.get("held_high", [])
    if not isinstance(held_high, list):
        raise InputError(f"held_high is {held_high!r}; give a list of pins, in square brackets")
    pins = {port: _pin(table[port], port) for port in _PORTS}
    for number, pin in enumerate(held_high, start=1):
        pins[f"held_high{number}"] = _pin(pin, "a pin of held_high")
    ports_by_pin: dict[str, str] = {}
    for port, pin in pins.items():
        if pin in ports_by_pin:
            raise InputError(f"{ports_by_pin[pin]} and {port} are both on pin {pin}; give each its own")
        ports_by_pin[pin] = port
    return pins


def _pin(given: object, key: str) -> str:
    pin = str(given).strip().upper()
    if not _PIN.fullmatch(pin):
        raise InputError(f'{key} is {given!r}; give a pin of the package, such as 35 or "G2"')
    return pin


def _with_loader(board: Board, table: object) -> Board:
    if not isinstance(table, dict):
        raise InputError('must be a table; put program = "openFPGALoader" or "iceprog" on the line under [loader]')
    require_keys(table, ["program"], _LOADER_OPTIONS)
    program = known_name("program", table["program"], [OPENFPGALOADER.name, ICEPROG.name])
    arguments = []
    for key, option in _LOADER_OPTIONS.items():
        if key in table:
            arguments += [
                option,
                _matching(_LOADER_WORD, table[key], key, f"a name from `openFPGALoader --list-{key}s`"),
            ]
    if program == ICEPROG.name:
        if arguments or board.chip.family is not ICE40:
            raise InputError('iceprog is for an iCE40, and takes no board or cable; use "openFPGALoader"')
        return replace(board, loader=ICEPROG)
    if not arguments:
        raise InputError("openFPGALoader needs a board or a cable; add one of those keys")
    to_ram = None if board.chip.family is ICE40 else tuple(arguments)  # an iCE40 is loaded through its flash
    return replace(board, loader=OPENFPGALOADER, to_ram=to_ram, to_flash=(*arguments, "-f"))


def _matching(pattern: re.Pattern[str], given: object, key: str, wanted: str) -> str:
    if not isinstance(given, str) or not pattern.fullmatch(given):
        raise InputError(f"{key} is {given!r}; give {wanted}")
    return given
