"""A bundle: a folder with a core's Verilog, its benches, and the model that it came from."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self, cast

from neurosim.errors import InputError, at
from neurosim.files.inputs import note_input
from neurosim.files.reading import PathLike
from neurosim.files.saved import load
from neurosim_hdl.choose import Exportable, source_of
from neurosim_hdl.design import Design
from neurosim_hdl.fpga.boards import board_named
from neurosim_hdl.fpga.target import Target
from neurosim_hdl.manifest import (
    BOARD_FILE,
    LINK_SETTINGS,
    MANIFEST,
    MODEL,
    LinkSettings,
    Manifest,
    read_manifest,
    read_record,
)
from neurosim_hdl.source import Source
from neurosim_hdl.write_bundle import is_as_exported


@dataclass(frozen=True)
class Bundle:
    """The folder that `export` wrote. It can be given wherever a path can.

    Attributes
    ----------
    folder : Path
        Where it is.
    manifest : Manifest
        The core's name (`top`), its `options`, the list of `files` and the `board`.
    """

    folder: Path
    manifest: Manifest = field(repr=False)

    @classmethod
    def open(cls, folder: PathLike) -> Self:
        """Open a bundle that was exported earlier.

        Parameters
        ----------
        folder : str or path
            The folder that holds `bundle.json`.

        Returns
        -------
        Bundle
        """
        path = Path(folder, MANIFEST)
        if not path.is_file():
            raise InputError(f"{Path(folder)}: is not a bundle; make one with `neurosim export`")
        return cls(Path(folder), read_manifest(path))

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def top(self) -> str:
        """The name of the core's Verilog module."""
        return self.manifest.top

    def file(self, name: str) -> Path:
        """Find one of the bundle's files, and raise `InputError` if it is missing.

        Parameters
        ----------
        name : str
            Its path within the bundle, such as "sim/vectors.txt".

        Returns
        -------
        Path
        """
        path = self.folder / name
        if not path.is_file():
            raise InputError(f"{path}: is missing; export again")
        note_input(path)
        return path

    @property
    def verilog(self) -> list[Path]:
        """The Verilog files that are now in `rtl`."""
        paths = sorted((self.folder / "rtl").glob("[!.]*.v"))
        if not paths:
            raise InputError(f"{self.folder / 'rtl'}: holds no Verilog; export again")
        for path in paths:
            note_input(path)
        return paths

    @cached_property
    def model(self) -> Exportable:
        """The saved model or network. Every value that a check expects is computed from it."""
        return cast(Exportable, load(self.folder / MODEL))

    @cached_property
    def source(self) -> Source:
        """The translation between the model's data and the core's words."""
        with at(self.folder / MODEL):
            return source_of(self.model, self.manifest.options)

    @cached_property
    def design(self) -> Design:
        """The core's parameters, which compute its answers and make its Amaranth circuit."""
        source = self.source
        core = self.manifest.core or self.top
        with at(self.folder / MANIFEST):
            form = self.manifest.options.get("form")
            if form in ("fabric", "folded") and "sprams" not in self.manifest.options:
                raise InputError(f"holds the {form} core of release 0.1, which has been replaced; export again")
            design = source.design(source.options(self.manifest.options))
            if design.top != core:
                raise InputError(f"names the core {core}, and {MODEL} is for {design.top}; export again")
        return design

    @cached_property
    def link(self) -> LinkSettings:
        """The circuit's fingerprint, the clock and the baud rate, which a host needs."""
        return read_record(self.file(LINK_SETTINGS), LinkSettings, "the settings of a link", "export again")

    @cached_property
    def target(self) -> Target:
        """The board that it was exported for, with its clock and its baud rate."""
        if self.manifest.board is None:
            raise InputError(
                f"{self.folder}: was exported for no board; export again with --board icebreaker, ulx3s-85f, "
                "tang-nano-9k or another"
            )
        link = self.link
        board_file = self.file(BOARD_FILE) if BOARD_FILE in self.manifest.files else None
        if board_file and not is_as_exported(self.folder, BOARD_FILE):
            raise InputError(f"{board_file}: has been edited; to use it, export again with it as the --board")
        with at(self.folder):
            if link.mhz is None or link.baud is None:
                raise InputError(f"{LINK_SETTINGS} has no clock or no baud rate; export again")
            return Target.of(board_file or board_named(self.manifest.board).name, link.mhz, link.baud)

    def design_for(self, model: Exportable, seed: int | None = None) -> Design:
        """Fit another model's weights into this core.

        Parameters
        ----------
        model : fitted model or Network
            It must have the sizes and formats of the bundle's own.
        seed : int, optional
            For a network's fabric, the seed of every draw. The default is the bundle's.

        Returns
        -------
        Design
            The same circuit with the new weights. Send its `load_words()` down the `load` stream.
        """
        given = {} if seed is None else {"seed": seed}
        source = source_of(model, self.manifest.options | given)
        return self.design.reloaded(source.design(source.options(given)))
