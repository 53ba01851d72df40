"""Folders for outside programs to work in."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from neurosim.files.reading import PathLike
from neurosim.files.whole import replacing


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="neurosim-") as name:
        yield Path(name)


def keep(made: Path, path: PathLike) -> None:
    """Copy a file out of a scratch folder."""
    with replacing(path) as draft:
        shutil.copyfile(made, draft)
