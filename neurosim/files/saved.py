"""`save` and `load`: a zip of one JSON manifest and `.npy` arrays. Nothing in it is pickled."""

import io
import json
import struct
from functools import partial
from pathlib import Path
from typing import Any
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
_LONGEST_HEADER = 4096  # bytes, of a .npy member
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
    with reading(path) as file, parsing("a file that neurosim saved", _NOT_OURS), ZipFile(file) as archive:
        manifest = json.loads(archive.read(_MANIFEST))
        if manifest["version"] != FORMAT_VERSION:
            raise InputError(
                f"has format version {manifest['version']!r:.20}, and this neurosim reads version "
                f"{FORMAT_VERSION}; upgrade neurosim"
            )
        array = partial(_array, archive, np.memmap(file, mode="r").data)
        return _KINDS[manifest["kind"]][2](decode(manifest["content"], array))


def _array(archive: ZipFile, mapped: memoryview, number: int) -> Array:
    """Checked in place and copied once, which takes half of the time that `zipfile` needs."""
    member = archive.getinfo(f"{number}.npy")
    start = member.header_offset + _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack_from(mapped, member.header_offset))
    data = archive.read(member) if member.compress_type else mapped[start : start + member.file_size]
    if crc32(data) != member.CRC:
        raise ValueError(f"bad checksum for {member.filename}")
    npy.read_magic(header := io.BytesIO(data[:_LONGEST_HEADER]))
    shape, by_columns, kind = npy.read_array_header_1_0(header)
    return np.frombuffer(data, kind, offset=header.tell()).reshape(shape, order="F" if by_columns else "C").copy("K")
