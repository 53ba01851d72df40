"""A digest of data and code in memory. Unlike a pickle's, it is the same in every process."""

import copyreg
import dis
import hashlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from neurosim.lab.sweeps.provenance import is_users_module

_ATOMS = (type(None), bool, int, float, complex, str, type(...))
_BOOKKEEPING = ("__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl")


def digest(root: object) -> str:
    """Covers data, the user's own code with all that it refers to, and the versions of other code."""
    hasher = hashlib.sha256()
    for token in _tokens(root):
        data = token.encode(errors="backslashreplace") if isinstance(token, str) else token
        hasher.update(b"%d:" % len(data) + data)
    return hasher.hexdigest()[:16]


def _tokens(root: object) -> Iterator[str | bytes]:
    """A token for each object that can be reached from `root`."""
    order_of_id: dict[int, int] = {}
    visited: list[object] = []  # kept alive, so that no other object takes one of their ids
    pending = [root]
    while pending:
        thing = pending.pop()
        if type(thing) in _ATOMS:
            yield repr(thing)
        elif isinstance(thing, bytes | bytearray):
            yield bytes(thing)
        elif id(thing) in order_of_id:
            yield f"again {order_of_id[id(thing)]}"
        else:
            if not isinstance(thing, tuple | frozenset | CodeType):  # whether Python shares these is chance
                order_of_id[id(thing)] = len(visited)
                visited.append(thing)
            parts = list(_parts(thing))
            pending.extend(parts)
            yield f"{type(thing).__name__} of {len(parts)}"


def _parts(thing: Any) -> Iterable[Any]:
    if type(thing) in (list, tuple):
        return list(thing)
    if isinstance(thing, set | frozenset):
        return sorted(thing, key=repr)
    if type(thing) in (dict, MappingProxyType):
        return [part for item in thing.items() for part in item]
    if type(thing) is np.ndarray:
        contents = thing.tolist() if thing.dtype.hasobject else thing.tobytes()
        return [str(thing.dtype), thing.shape, contents]
    if isinstance(thing, pd.DataFrame):
        columns = [(name, np.asarray(column)) for name, column in thing.items()]
        return [np.asarray(thing.index), columns]
    if isinstance(thing, CodeType):  # without its file and lines, which change when a notebook's cell is run again
        arguments = (thing.co_argcount, thing.co_kwonlyargcount, thing.co_varnames)
        return [thing.co_code, thing.co_consts, thing.co_names, thing.co_exceptiontable, arguments]
    if isinstance(thing, ModuleType):
        return _module_parts(thing)
    if isinstance(thing, FunctionType):
        return _function_parts(thing)
    if isinstance(thing, type):
        return _class_parts(thing)
    return _instance_parts(thing)


def _module_parts(module: ModuleType) -> list[Any]:
    if not _is_users(module.__name__):
        return [module.__name__, _package_version(module.__name__)]
    return [(name, value) for name, value in vars(module).items() if not name.startswith("__")]


def _function_parts(function: FunctionType) -> Iterator[Any]:
    yield function.__qualname__
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            yield cell.cell_contents
    if not _is_users(function.__globals__.get("__name__")):
        yield function.__module__, _package_version(function.__module__)
        return
    yield function.__code__, function.__defaults__, function.__kwdefaults__, vars(function)
    instructions = list(_instructions(function.__code__))
    for index, instruction in enumerate(instructions):
        name = instruction.argval
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in function.__globals__:
            yield function.__globals__[name]
        elif instruction.opname == "IMPORT_NAME":
            level = instructions[index - 2].argval
            fromlist = instructions[index - 1].argval
            with suppress(ImportError):
                yield __import__(name, function.__globals__, None, fromlist, level)


def _class_parts(kind: type) -> list[Any]:
    if not _is_users(kind.__module__):
        return [kind.__module__, kind.__qualname__, _package_version(kind.__module__)]
    members = [(name, value) for name, value in vars(kind).items() if name not in _BOOKKEEPING]
    return [kind.__qualname__, kind.__bases__, members]


def _instance_parts(thing: Any) -> list[Any]:
    """What pickle would keep of an object, less what it has only cached."""
    if isinstance(thing, property):
        return [thing.fget, thing.fset]
    if isinstance(thing, staticmethod | classmethod):
        return [thing.__func__]
    for attribute in ("py_func", "__wrapped__"):  # Numba's functions, and cached ones
        wrapped = getattr(thing, "__dict__", {}).get(attribute)
        if callable(wrapped):
            return [type(thing), wrapped]
    reducer = copyreg.dispatch_table.get(type(thing))
    try:
        reduction = reducer(thing) if reducer else thing.__reduce_ex__(4)
    except (TypeError, RuntimeError):  # a lock or an open file
        return [type(thing)]
    if isinstance(reduction, str):
        return [reduction]
    parts = [type(thing), getattr(thing, "__func__", None)]  # a bound method is reduced to its name alone
    for part in reduction:
        if isinstance(part, Iterator):
            parts.append(list(part))
        elif isinstance(part, Mapping):
            parts.append({name: value for name, value in part.items() if not _is_cached(thing, name)})
        else:
            parts.append(part)
    return parts


def _is_cached(thing: object, attribute: object) -> bool:
    return isinstance(getattr(type(thing), str(attribute), None), cached_property)


def _is_users(module_name: str | None) -> bool:
    module = sys.modules.get(module_name or "")
    if module is None or module_name == "__main__":
        return module_name not in sys.builtin_module_names
    return is_users_module(module)


def _package_version(module_name: str | None) -> str:
    package_name, _, _ = (module_name or "").partition(".")
    package = sys.modules.get(package_name)
    return str(getattr(package, "__dict__", {}).get("__version__"))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Those of a function, and of the functions inside it."""
    for instruction in dis.get_instructions(code):
        if instruction.opname != "EXTENDED_ARG":
            yield instruction
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
