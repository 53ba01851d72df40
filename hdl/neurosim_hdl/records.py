"""The JSON files of a bundle."""

import json
from pathlib import Path
from typing import TypeVar

import msgspec

from neurosim.files.reading import parsing, read_text, reading

Record = TypeVar("Record")


def read_record(path: Path, kind: type[Record], what: str, fix: str) -> Record:
    with reading(path), parsing(what, fix):
        return msgspec.json.decode(read_text(path), type=kind)


def record_text(record: object) -> str:
    return json.dumps(msgspec.to_builtins(record), indent=2) + "\n"
