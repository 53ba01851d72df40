"""`save` and `load`: a zip of one JSON manifest and `.npy` arrays. Nothing in it is pickled."""

import copy
import json
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any
from zipfile import ZipFile, ZipInfo

import numpy as np
from zlib_ng.zlib_ng import crc32

from neurosim.arrays import Array
from neurosim.engines.run import Run
from neurosim.engines.simulator import Simulator
from neurosim.errors import InputError, at
from neurosim.files import snapshots
from neurosim.files.encoding import decode, encode
from neurosim.files.network_file import read_network
from neurosim.files.reading import PathLike, parsing, reading
from neurosim.files.whole import replacing
from neurosim.network.network import Network

FORMAT_VERSION = 1
_MANIFEST = "neurosim.json"
_CACHED = 2**21  # bytes that stay in the cache between their checksum and their writing
_NOT_OURS = "save it again, or give a network file whose name ends in .toml"
_KINDS: dict[str, tuple[type, Any, Any]] = {
    "network": (Network, snapshots.describe_network, snapshots.restore_network),
    "simulator": (Simulator, snapshots.describe_simulator, snapshots.restore_simulator),
    "run": (Run, snapshots.describe_run, snapshots.restore_run),
    "model": (object, lambda model: model, lambda model: model),
}


def save(thing: Any, path: PathLike) -> None:
    """Store a model, a network, a simulator or a run. The same thing always gives the same bytes."""
    kind = next(kind for kind, (family, _, _) in _KINDS.items() if isinstance(thing, family))
    arrays: list[Array] = []
    with at(path):
        if Path(path).suffix.lower() == ".toml":
            raise InputError("a saved file is a zip, not TOML; give it another suffix, such as .npz")
        content = encode(_KINDS[kind][1](thing), arrays)
    with replacing(path) as draft, ZipFile(draft, "w") as archive:
        manifest = {"version": FORMAT_VERSION, "kind": kind, "content": content}
        archive.writestr(ZipInfo(_MANIFEST), json.dumps(manifest))
        for number, array in enumerate(arrays):
            with archive.open(ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                _write_array(member, array)


def load(path: PathLike) -> Any:
    """What `save` stored, or the network in a `.toml` file."""
    if Path(path).suffix.lower() == ".toml":
        return read_network(path)
    with reading(path) as file, parsing("a file that neurosim saved", _NOT_OURS), ZipFile(file) as archive:
        manifest = json.loads(archive.read(_MANIFEST))
        if manifest["version"] != FORMAT_VERSION:
            raise InputError(
                f"has format version {manifest['version']!r:.20}, and this neurosim reads version "
                f"{FORMAT_VERSION}; upgrade neurosim"
            )
        return _KINDS[manifest["kind"]][2](decode(manifest["content"], partial(_array, archive)))


def _write_array(member: IO[bytes], array: Array) -> None:
    """The bytes that `np.save` gives. It would copy them first, as a member is no plain file."""
    np.lib.format.write_array_header_1_0(member, header := np.lib.format.header_data_from_array_1_0(array))
    flat = array.ravel("F" if header["fortran_order"] else "C").view(np.uint8)
    for start in range(0, len(flat), _CACHED):
        member.write(flat[start : start + _CACHED].data)


def _array(archive: ZipFile, number: int) -> Array:
    """zipfile's own checksum would cost as much as the reading, so it is told of none."""
    entry, found = copy.copy(archive.getinfo(f"{number}.npy")), 0
    expected = entry.CRC
    del entry.CRC

    def read(size: int) -> bytes:
        nonlocal found
        found = crc32(part := member.read(size), found)
        return part

    with archive.open(entry) as member:
        array = np.lib.format.read_array(SimpleNamespace(read=read), allow_pickle=False)
        if read(1) or found != expected:
            raise ValueError(f"{member.name} does not match its checksum")
    return array
