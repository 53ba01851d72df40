"""Opening a user's file, with errors that name it."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from bs4.dammit import UnicodeDammit

from neurosim.errors import InputError, at
from neurosim.files.inputs import note_input

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def reading(path: PathLike) -> Iterator[Path]:
    """Every fault inside the block is reported as one line that starts with the file's name."""
    with at(path):
        if "\0" in str(path):
            raise InputError("is not the name of a file; check it")
        note_input(file := Path(path))
        try:
            yield file
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror or error}); check the name") from error


@contextmanager
def parsing(what: str, fix: str = "save it again") -> Iterator[None]:
    """For a library that reads `what`. Damaged bytes can make it raise anything at all."""
    try:
        yield
    except (InputError, FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:80] or type(error).__name__
        raise InputError(f"is damaged, cut short or not {what} ({reason}); {fix}") from error


def read_text(path: Path) -> str:
    """A file as editors and spreadsheets save it (UTF-8, UTF-16 or Windows-1252), with every line ending in LF."""
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError("is not a text file; save it as UTF-8")
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True) if "\r" in text else text
