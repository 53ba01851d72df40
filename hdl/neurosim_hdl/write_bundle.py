"""Writes a bundle's files, without destroying anything that a person wrote."""

from collections.abc import Mapping
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path

from neurosim.errors import InputError
from neurosim.files.atomic_write import replacing
from neurosim.files.inputs import refuse_input, release_input
from neurosim_hdl.manifest import BOARD_FILE, MANIFEST, MODEL, Manifest, read_manifest, record_text

CHECKSUMS = "SHA256SUMS"


def checksums_of(files: Mapping[str, bytes]) -> bytes:
    """The file by which the next export finds edits, in the format of `sha256sum`."""
    return b"".join(_checksum_line(name, content) + b"\n" for name, content in sorted(files.items()))


def _checksum_line(name: str, content: bytes) -> bytes:
    return f"{sha256(content).hexdigest()}  {name}".encode()


def earlier_files(folder: Path) -> set[str]:
    """The names of the files that an earlier export wrote into `folder`."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; give the name of a folder")
    if not (folder / MANIFEST).is_file():
        return set()
    listed = read_manifest(folder / MANIFEST).files
    release_input(folder / MANIFEST)
    inside = {name for name in listed if (folder / name).resolve().is_relative_to(folder.resolve())}
    return {MANIFEST, *inside}


def write_bundle(folder: Path, manifest: Manifest, files: Mapping[str, bytes], *, overwrite: bool) -> None:
    """Replace an earlier export's files with `files`. Nothing changes unless all of them can be written."""
    earlier = earlier_files(folder)
    pending = {**files, MANIFEST: record_text(manifest).encode()}
    _refuse_obstacles(folder, pending, earlier)
    if not overwrite:
        _refuse_edits(folder, pending, earlier)
    for name in earlier & pending.keys() & {MODEL, BOARD_FILE}:
        content = _content(folder / name)
        if content and pending[name] in _versions(content):  # it may be the very file that the export was given
            earlier.remove(name)
            del pending[name]
    for name in earlier:
        refuse_input(folder / name)
    with ExitStack() as drafts:
        for name, content in pending.items():
            drafts.enter_context(replacing(folder / name)).write_bytes(content)
    for name in earlier - pending.keys():
        if (folder / name).is_file():
            (folder / name).unlink()


def _refuse_obstacles(folder: Path, files: Mapping[str, bytes], earlier: set[str]) -> None:
    """Refuse somebody else's file where one of our files or folders belongs."""
    new_folders = {str(parent) for name in files for parent in Path(name).parents if not (folder / parent).is_dir()}
    for name in (*files, *new_folders):
        if name not in earlier and (folder / name).exists():
            raise InputError(f"{folder / name}: was not written by an export; move it, or choose another folder")


def _refuse_edits(folder: Path, files: Mapping[str, bytes], earlier: set[str]) -> None:
    """Refuse to replace or remove a file that is neither as it was exported nor as it is about to be."""
    checksums = _content(folder / CHECKSUMS)
    edited = []
    for name in sorted(earlier - {MANIFEST, CHECKSUMS}):
        content = _content(folder / name)
        if content is None:
            continue
        if not is_as_exported(folder, name) and files.get(name) not in _versions(content):
            edited.append(name)
    if not edited:
        return
    names = ", ".join(edited)
    if checksums is None:
        fault = f"has no {CHECKSUMS} to show whether these were edited: {names}"
    else:
        fault = f"has edits that an export would destroy, in {names}"
    raise InputError(f"{folder}: {fault}; choose another folder, or give --overwrite (overwrite=True in Python)")


def is_as_exported(folder: Path, name: str) -> bool:
    """Whether a file of a bundle has the checksum that the export recorded."""
    recorded = (_content(folder / CHECKSUMS) or b"").splitlines()
    content = _content(folder / name) or b""
    return any(_checksum_line(name, version) in recorded for version in _versions(content))


def _versions(content: bytes) -> tuple[bytes, bytes]:
    """A file as it is, and as it was before Git on Windows changed its line endings."""
    return content, content.replace(b"\r\n", b"\n")


def _content(path: Path) -> bytes | None:
    if not path.is_file():
        return None
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); choose another folder") from error
