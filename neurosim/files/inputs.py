"""The files that a command has read. None of them may be replaced."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from neurosim.errors import InputError

_INPUTS: ContextVar[set[object]] = ContextVar("inputs")


@contextmanager
def sparing_inputs() -> Iterator[None]:
    """Outside this block nothing is noted: a Python program may well save where it loaded."""
    token = _INPUTS.set(set())
    try:
        yield
    finally:
        _INPUTS.reset(token)


def note_input(path: Path | str) -> None:
    if (inputs := _INPUTS.get(None)) is not None:
        inputs.add(_identity(path))


def release_input(path: Path) -> None:
    """For a record of our own, that was read in order to be brought up to date."""
    _INPUTS.get(set()).discard(_identity(path))


def refuse_input(path: os.PathLike[str] | str) -> None:
    if (inputs := _INPUTS.get(None)) and _identity(path) in inputs:
        raise InputError(f"{path}: is an input, and would be lost; choose another name")


def _identity(path: os.PathLike[str] | str) -> object:
    """The same for every name of a file, through links, and in any letter case if the disk ignores that."""
    with suppress(OSError, ValueError):
        if (status := Path(os.path.realpath(path)).stat()).st_ino:
            return status.st_dev, status.st_ino
    return Path(path).absolute()
