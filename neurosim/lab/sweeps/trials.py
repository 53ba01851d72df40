"""The trials of a sweep, as a worker runs them. Workers import this file, so it imports little."""

import copy
import hashlib
import os
import site
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, is_dataclass
from enum import Enum
from functools import cache, cached_property
from importlib.util import find_spec
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from neurosim.errors import InputError

SEED, FAILURE = "seed", "failure"
_SLICE_SECONDS = 0.5  # a worker hands in what it has after this long, however much of its batch is left
_CACHES = (".pyc", ".nbi", ".nbc")
_SCALARS = frozenset({type(None), bool, int, float, str})

Outcome = dict[str, Any]  # a trial's results by name, or else only its FAILURE


class Batch(NamedTuple):
    """What a worker hands in."""

    outcomes: dict[int, Outcome]  # by the trial's number
    seconds: float
    files: dict[str, str | None]  # a digest of each file that the trials read


@dataclass(frozen=True)
class Trials:
    """Trials are numbered point by point, and within a point seed by seed."""

    function: Callable[..., Any]
    points: list[dict[str, Any]]
    seeds: list[int]
    seeded: bool  # whether the function takes a seed
    watch_files: bool
    _digests: dict[tuple[Any, ...], str | None] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.points) * len(self.seeds)

    def run(self, numbers: list[int]) -> Batch:
        """Run the first of these trials, and as many more as fit in a slice of time."""
        started, outcomes, outer = time.perf_counter(), {}, _OPENED.paths  # a trial may run a sweep of its own
        opened = _OPENED.paths = {} if outer is None and self.watch_files and _listening() else outer
        try:
            for number in numbers:
                outcomes[number] = self._outcome(number)
                if time.perf_counter() - started > _SLICE_SECONDS:
                    break
        finally:
            _OPENED.paths = outer
        read = [path for path, written in (opened or {}).items() if not written and is_users(path)]
        files = {path: self._digest(path) for path in read if not path.endswith(_CACHES)}
        return Batch(outcomes, time.perf_counter() - started, files)

    def _digest(self, path: str) -> str | None:
        """A file's times can miss a quick edit, so they spare reading it again only within one sweep."""
        try:
            status = Path(path).stat()
        except OSError:
            return None
        if (version := (path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)) not in self._digests:
            self._digests[version] = file_digest(path)
        return self._digests[version]

    @cached_property
    def _changeable(self) -> list[bool]:
        """For each point, whether a trial could change its arguments."""
        return [not _SCALARS.issuperset(map(type, point.values())) for point in self.points]

    @cached_property
    def _columns(self) -> set[str]:
        return {SEED, FAILURE}.union(*self.points)

    def _outcome(self, number: int) -> Outcome:
        place, turn = divmod(number, len(self.seeds))
        given = {**self.points[place], SEED: self.seeds[turn]} if self.seeded else self.points[place]
        try:
            returned = plain(self.function(**(copy.deepcopy(given) if self._changeable[place] else given)))
            results = returned if type(returned) is dict else {"value": returned}
            if not self._columns.isdisjoint(results):
                for name in results.keys() & {*given, SEED, FAILURE}:
                    if name not in given or results.pop(name) != plain(given[name]):
                        raise InputError(f"the result {name!r} has the name of another column; rename it")
            return results
        except (Exception, SystemExit) as error:
            return {FAILURE: " ".join(f"{type(error).__name__}: {error}".split())}


def plain(value: Any) -> Any:
    """`value` as JSON gives it back, so that a resumed row equals a fresh one."""
    if type(value) in _SCALARS:
        return value
    if type(value) is dict:
        return {str(name): plain(item) for name, item in value.items()}
    if isinstance(value, Enum):
        return plain(value.value)
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if is_dataclass(value) and not hasattr(value, "get_params"):
        return {part.name: plain(getattr(value, part.name)) for part in fields(value)}
    if isinstance(value, Mapping) or type(value).__name__ == "Series":
        return plain(dict(value.items()))
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist") and type(listed := value.tolist()) is not type(value):
        return plain(listed)
    if isinstance(value, Real):
        return float(value)
    raise InputError(f"a {type(value).__name__} cannot go in a table; return numbers, text, or lists of them")


def is_users(path: str) -> bool:
    """Whether a file is the user's own, and no part of Python, of an installed package or of the system."""
    return not path.startswith(_installed())


def file_digest(path: str) -> str | None:
    """None if there is no such file."""
    with suppress(OSError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def our_folders() -> list[str]:
    found = (find_spec(name) for name in ("neurosim", "neurosim_hdl", "neurosim_sim"))
    return [folder for spec in found if spec for folder in spec.submodule_search_locations or ()]


@cache
def _installed() -> tuple[str, ...]:
    homes = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return tuple(f"{Path(home)}{os.sep}" for home in [*homes, *our_folders(), "/proc", "/sys", "/dev"])


class _Opened(threading.local):
    paths: dict[str, bool] | None = None  # while trials run: each file opened, and whether it was written


_OPENED = _Opened()


@cache
def _listening() -> bool:
    sys.addaudithook(_hear)
    return True


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and _OPENED.paths is not None and not isinstance(arguments[0], int):
        path = str(Path(os.fsdecode(arguments[0])).absolute())
        _OPENED.paths[path] = _OPENED.paths.get(path, False) or bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
