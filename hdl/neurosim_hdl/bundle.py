"""A bundle: a folder with a core's Verilog, its benches, and the model that it came from."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec

from neurosim.errors import InputError, at
from neurosim.files.saved import load
from neurosim.files.whole import replacing
from neurosim_hdl.design import Design
from neurosim_hdl.sources.choose import source_of
from neurosim_hdl.sources.source import Source

MANIFEST, MODEL = "bundle.json", "model.npz"
VERSION = 1


class Manifest(msgspec.Struct, forbid_unknown_fields=True):
    neurosim_bundle: int
    top: str
    options: dict[str, Any]
    files: list[str]  # all that an export wrote, which the next may replace
    board: str | None = None


@dataclass(frozen=True)
class Bundle:
    """It can stand wherever a path can."""

    folder: Path
    manifest: Manifest = field(repr=False)

    @classmethod
    def open(cls, folder: str | PathLike[str]) -> Self:
        path = Path(folder) / MANIFEST
        try:
            manifest = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Manifest)
        except OSError:
            raise InputError(f"{Path(folder)}: is not a bundle; make one with `neurosim export`") from None
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InputError(f"{path}: is damaged ({error}); export again, into a new folder") from None
        if manifest.neurosim_bundle != VERSION:
            raise InputError(f"{path}: is of version {manifest.neurosim_bundle}, not {VERSION}; upgrade neurosim")
        return cls(Path(folder), manifest)

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def top(self) -> str:
        return self.manifest.top

    @property
    def verilog(self) -> list[Path]:
        """The core's files, as they stand now."""
        if not (paths := sorted((self.folder / "rtl").glob("[!.]*.v"))):
            raise InputError(f"{self.folder / 'rtl'}: holds no Verilog; export again")
        return paths

    @cached_property
    def model(self) -> Any:
        """The saved model or network. Everything that a check expects is computed from it."""
        return load(self.folder / MODEL)

    @cached_property
    def source(self) -> Source:
        thing = self.model
        with at(self.folder / MODEL):
            return source_of(thing, self.manifest.options.get("form"))

    @cached_property
    def design(self) -> Design:
        source = self.source
        with at(self.folder / MANIFEST):
            return source.design(source.options(self.manifest.options))

    def design_for(self, model: Any) -> Design:
        """This core with another model's weights. Its `load_words()` go down the `load` stream."""
        source = source_of(model, self.manifest.options.get("form"))
        return self.design.reloaded(source.design(source.options({})))


def replaceable(folder: Path) -> set[str]:
    """The files that an earlier export wrote there."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; give the name of a folder")
    if not (folder / MANIFEST).exists():
        return set()
    listed = Bundle.open(folder).manifest.files
    return {
        MANIFEST,
        *(name for name in listed if (folder / name).resolve().is_relative_to(folder.resolve())),
    }


def write_bundle(folder: Path, manifest: Manifest, files: Mapping[str, bytes]) -> Bundle:
    """Nothing changes unless every file can be written, and no file but our own is replaced."""
    ours = replaceable(folder)
    homes = {home for name in files for home in Path(name).parents if not (folder / home).is_dir()}
    for name in (*files, *map(str, homes)):
        if name not in ours and (folder / name).exists():
            raise InputError(f"{folder / name}: was not written by an export; move it, or choose another folder")
    text = json.dumps(msgspec.to_builtins(manifest), indent=2) + "\n"
    with ExitStack() as drafts:
        for name, content in {**files, MANIFEST: text.encode()}.items():  # the last is put in place first
            drafts.enter_context(replacing(folder / name)).write_bytes(content)
    for name in ours - {MANIFEST, *files}:
        if (folder / name).is_file():
            (folder / name).unlink()
    return Bundle(folder, manifest)
