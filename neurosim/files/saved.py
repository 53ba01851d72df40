"""`save` and `load`: a zip of one JSON manifest and `.npy` arrays. Nothing in it is pickled."""

import io
import json
import mmap
import struct
from functools import partial
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy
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
_LOCAL_HEADER = struct.Struct("<26xHH")  # of a zip member; it ends with the lengths of two fields that follow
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
                npy.write_array_header_1_0(member, header := npy.header_data_from_array_1_0(array))
                member.write(array.ravel("F" if header["fortran_order"] else "C").view(np.uint8).data)  # with no copy


def load(path: PathLike) -> Any:
    """What `save` stored, or the network in a `.toml` file."""
    if Path(path).suffix.lower() == ".toml":
        return read_network(path)
    with reading(path) as named, parsing("a file that neurosim saved", _NOT_OURS), named.open("rb") as file:
        archive = ZipFile(file)
        manifest = json.loads(archive.read(_MANIFEST))
        if manifest["version"] != FORMAT_VERSION:
            raise InputError(
                f"has format version {manifest['version']!r:.20}, and this neurosim reads version "
                f"{FORMAT_VERSION}; upgrade neurosim"
            )
        return _KINDS[manifest["kind"]][2](decode(manifest["content"], partial(_array, archive, file)))


def _array(archive: ZipFile, file: IO[bytes], number: int) -> Array:
    """Read in place and then checked, which takes less than half of the time that `zipfile` needs."""
    if (member := archive.getinfo(f"{number}.npy")).compress_type:  # another program has packed it again
        return npy.read_array(io.BytesIO(archive.read(member)), allow_pickle=False)
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped, memoryview(mapped) as data:
        start = member.header_offset + _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack_from(data, member.header_offset))
        if crc32(data[start : start + member.file_size]) != member.CRC:
            raise ValueError(f"bad checksum for {member.filename}")
    file.seek(start)
    return npy.read_array(file, allow_pickle=False)
