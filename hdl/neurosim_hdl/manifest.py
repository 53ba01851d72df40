"""The records that a bundle keeps about itself, as JSON."""

import json
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from neurosim.errors import InputError
from neurosim.files.reading import parsing, read_text, reading
from neurosim_hdl.names import NAME_PATTERN

MANIFEST = "bundle.json"
MODEL = "model.npz"
LINK_SETTINGS = "wrappers/link.json"
BOARD_FILE = "board/board.toml"
VERSION = 1

RecordType = TypeVar("RecordType")


def read_record(path: Path, kind: type[RecordType], what: str, fix: str) -> RecordType:
    with reading(path), parsing(what, fix):
        return msgspec.json.decode(read_text(path), type=kind)


def record_text(record: object) -> str:
    return json.dumps(msgspec.to_builtins(record), indent=2) + "\n"


class _BundleVersion(msgspec.Struct):
    neurosim_bundle: int


class Manifest(_BundleVersion, forbid_unknown_fields=True):
    """The contents of `bundle.json`.

    Attributes
    ----------
    top : str
        The name of the core's module. It goes into file names and scripts, so it is kept plain.
    options : dict
        Every option of the core, as given to `export` or as chosen by it.
    files : list of str
        The files that the export wrote, relative to the bundle.
    board : str or None
        The name of the board that it was exported for. A board file's copy is among the `files`.
    core : str or None
        The kind of core, such as "layers", if it was given a name. Otherwise `top` is its kind.
    """

    top: Annotated[str, msgspec.Meta(pattern=NAME_PATTERN)]
    options: dict[str, Any]
    files: list[Annotated[str, msgspec.Meta(pattern=r"^[\w./-]{1,100}\Z")]]
    board: str | None = None
    core: str | None = None


def read_manifest(path: Path) -> Manifest:
    what = "the manifest of a bundle"
    fix = "export again, into a new folder"
    version = read_record(path, _BundleVersion, what, fix).neurosim_bundle
    if version != VERSION:
        raise InputError(f"{path}: is of version {version}, not {VERSION}; upgrade neurosim")
    return read_record(path, Manifest, what, fix)


class LinkSettings(msgspec.Struct, forbid_unknown_fields=True):
    """What a host must know about the board. A bundle with no board has no clock and no baud rate."""

    fingerprint: int
    mhz: float | None = None
    baud: int | None = None
