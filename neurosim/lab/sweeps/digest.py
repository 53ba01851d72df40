"""A digest of a study: the same in every process, and different if anything that a trial can reach is."""

import copyreg
import dis
import hashlib
import platform
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

import neurosim
from neurosim.lab.sweeps.trials import is_users, our_folders

_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn")
_ATOMS = (type(None), bool, int, float, complex, str, type(...))
_BOOKKEEPING = ("__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl")


@cache
def versions() -> dict[str, str]:
    ours = {"neurosim": neurosim.__version__, "python": platform.python_version()}
    return ours | {name: metadata.version(name) for name in _LIBRARIES}


def study_digest(study: object) -> str:
    return digest((study, versions(), _our_source()))


def digest(root: object) -> str:
    """Covers data, the user's own code with all that it refers to, and the versions of other code."""
    hasher = hashlib.sha256()
    for note in _notes(root):
        data = note.encode(errors="backslashreplace") if isinstance(note, str) else note
        hasher.update(b"%d:" % len(data) + data)
    return hasher.hexdigest()[:16]


@cache
def _our_source() -> list[bytes]:
    """A clone can change while its version number does not."""
    return [path.read_bytes() for folder in our_folders() for path in sorted(Path(folder).rglob("*.py"))]


def _notes(root: object) -> Iterator[str | bytes]:
    """A note of everything that `root` refers to."""
    met: dict[int, tuple[int, object]] = {}  # each is kept, so that no other takes its id
    pending = [root]
    while pending:
        if type(thing := pending.pop()) in _ATOMS:
            yield repr(thing)
        elif isinstance(thing, bytes | bytearray):
            yield bytes(thing)
        elif id(thing) in met:
            yield f"again {met[id(thing)][0]}"
        else:
            if not isinstance(thing, tuple | frozenset | CodeType):  # Python shares these as it pleases
                met[id(thing)] = len(met), thing
            pending += (parts := list(_parts(thing)))
            yield f"{type(thing).__name__} of {len(parts)}"


def _parts(thing: Any) -> Any:
    if type(thing) in (list, tuple):
        return thing
    if isinstance(thing, set | frozenset):
        return sorted(thing, key=repr)
    if type(thing) in (dict, type(type.__dict__)):
        return [part for pair in thing.items() for part in pair]
    if type(thing) is np.ndarray:
        return str(thing.dtype), thing.shape, thing.tolist() if thing.dtype.hasobject else thing.tobytes()
    if isinstance(thing, pd.DataFrame):
        return np.asarray(thing.index), [(name, np.asarray(column)) for name, column in thing.items()]
    if isinstance(thing, CodeType):  # without its file and lines, which change when a cell is run again
        arguments = thing.co_argcount, thing.co_kwonlyargcount, thing.co_varnames
        return thing.co_code, thing.co_consts, thing.co_names, thing.co_exceptiontable, arguments
    if isinstance(thing, ModuleType):
        return _module(thing)
    if isinstance(thing, FunctionType):
        return _function(thing)
    if isinstance(thing, type):
        return _class(thing)
    return _state(thing)


def _is_users(name: str | None) -> bool:
    module = sys.modules.get(name or "")
    if module is None or name == "__main__":
        return name not in sys.builtin_module_names
    return is_users_module(module)


def _module(module: ModuleType) -> Any:
    if not _is_users(module.__name__):
        return module.__name__, _version(module.__name__)
    return [(name, value) for name, value in vars(module).items() if not name.startswith("__")]


def _function(function: FunctionType) -> Iterator[Any]:
    yield function.__qualname__
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            yield cell.cell_contents
    if not _is_users(function.__globals__.get("__name__")):
        yield function.__module__, _version(function.__module__)
        return
    yield function.__code__, function.__defaults__, function.__kwdefaults__, vars(function)
    steps = list(_instructions(function.__code__))
    for place, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
            yield function.__globals__[step.argval]
        elif step.opname == "IMPORT_NAME":  # the two steps before it give the dots, and the names to take
            with suppress(ImportError):
                dots, names = (earlier.argval for earlier in steps[place - 2 : place])
                yield __import__(step.argval, function.__globals__, None, names, dots)


def _class(kind: type) -> Any:
    if not _is_users(kind.__module__):
        return kind.__module__, kind.__qualname__, _version(kind.__module__)
    members = [pair for pair in vars(kind).items() if pair[0] not in _BOOKKEEPING]
    return kind.__qualname__, kind.__bases__, members


def is_users_module(module: ModuleType) -> bool:
    source = getattr(module, "__dict__", {}).get("__file__")
    return isinstance(source, str) and source.endswith(".py") and is_users(source)


def _version(module: str | None) -> str:
    package = sys.modules.get((module or "").partition(".")[0])
    return str(getattr(package, "__dict__", {}).get("__version__"))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _state(thing: Any) -> Any:
    """What pickle would keep of an object, less what it has only cached."""
    if isinstance(thing, property):
        return thing.fget, thing.fset
    for wrapped in ("py_func", "__wrapped__"):  # Numba's functions; cached, static and class methods
        if callable(inner := getattr(thing, "__dict__", {}).get(wrapped)):
            return type(thing), inner
    if isinstance(thing, staticmethod | classmethod):
        return (thing.__func__,)
    try:
        reducer = copyreg.dispatch_table.get(type(thing))
        recipe = reducer(thing) if reducer else thing.__reduce_ex__(4)
    except (TypeError, RuntimeError):  # a lock or an open file
        return (type(thing),)
    if isinstance(recipe, str):
        return (recipe,)
    parts = [list(part) if isinstance(part, Iterator) else part for part in recipe]
    if len(parts) > 2 and isinstance(parts[2], Mapping):
        parts[2] = {
            name: value
            for name, value in parts[2].items()
            if not isinstance(getattr(type(thing), str(name), None), cached_property)
        }
    return [type(thing), *parts, getattr(thing, "__func__", None)]
