"""The names that a core's top module may be given."""

import re
import tomllib
from importlib.resources import files

from neurosim.errors import InputError

_MOST_CHARACTERS = 48
# The name goes into Verilog, file names and the tools' scripts, so it has nothing that any of them would interpret.
NAME_PATTERN = rf"^[A-Za-z_][A-Za-z0-9_]{{0,{_MOST_CHARACTERS - 1}}}\Z"

_OUR_MODULES = re.compile(r"board|testbench|neurosim_dump|.*_uart|.*_axis|.*__.*")
_OUR_PORTS = re.compile(r"clk|rst|.*_(payload|valid|ready)")  # Verilator refuses a module that is named like its port
_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


def checked_name(name: object) -> str:
    """`name`, if every tool will take it for a module of its own."""
    if not isinstance(name, str) or not re.match(NAME_PATTERN, name):
        raise InputError(f"name is {name!r}; give up to {_MOST_CHARACTERS} of A-Z, a-z, 0-9 and _, with no digit first")
    owner = _owner_of(name)
    if owner:
        raise InputError(f"the name {name!r} is {owner}; choose another, such as 'my_core'")
    return name


def _owner_of(name: str) -> str | None:
    """What else `name` stands for, or None if it is free."""
    if _OUR_MODULES.fullmatch(name):
        return "kept for a bundle's own modules, as are all that end in _uart or _axis, or have two _ in a row"
    if _OUR_PORTS.fullmatch(name):
        return "like that of a core's port"
    if _WINDOWS_DEVICES.fullmatch(name):
        return "one that no file can have on Windows"
    reserved = files("neurosim_hdl").joinpath("templates/reserved_names.toml").read_text(encoding="utf-8")
    for owner, names in tomllib.loads(reserved).items():
        if name in names.split():
            return owner
    return None
