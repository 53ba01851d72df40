"""Where trials run: in this process, in local processes or on a Dask cluster."""

import os
import secrets
import sys
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from pickle import PicklingError
from types import ModuleType
from typing import Any

import cloudpickle
import joblib
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import ThreadpoolController

from neurosim.arrays import whole_number
from neurosim.errors import InputError, MissingToolError
from neurosim.lab.sweeps.digest import is_users_module
from neurosim.lab.sweeps.trials import FAILURE, Batch, Trials
from neurosim.lab.sweeps.worker import attach, stamp, work

_BATCH_SECONDS = 0.2  # long enough to hide the cost of a message
_IDLE_SECONDS = 300  # a local worker waits this long for another sweep, which saves its imports
_CONNECT_SECONDS = 10
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "LOKY_MAX_CPU_COUNT": "1",
}


Batches = Generator[Batch, None, None]  # closing it stops the work


def run_trials(trials: Trials, numbers: list[int], jobs: int | None, cluster: str | None) -> Batches:
    """The outcomes of these trials, as they come. Nothing starts until the first is asked for."""
    if cluster is not None:
        if jobs is not None:
            raise InputError("a cluster has its own number of workers; give jobs or cluster, not both")
        return _on_cluster(trials, numbers, cluster)
    if jobs is None or jobs == -1:
        return _in_processes(trials, numbers, joblib.cpu_count())
    return _here(trials, numbers) if whole_number(jobs, "jobs", 1) == 1 else _in_processes(trials, numbers, int(jobs))


def _here(trials: Trials, numbers: list[int]) -> Batches:
    # With a store, one at a time, so that a crash here loses no other.
    done, most = 0, 1 if trials.watch_files else len(numbers)
    with _thread_pools(len(sys.modules)).limit(limits=1):  # as in a worker: BLAS adds in another order on more threads
        while done < len(numbers):
            yield (batch := trials.run(numbers[done : done + most]))
            done += len(batch.outcomes)


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> Any:
    """Looking for them takes milliseconds, so it is done again only once more `modules` have been imported."""
    return ThreadpoolController()


def _spread(
    numbers: list[int], slots: Callable[[], int], submit: Callable[[list[int]], Future[Batch]], death: type[Exception]
) -> Batches:
    """Keep `slots()` batches under way. They grow to suit their speed, and shrink towards the end."""
    waiting, size = deque(numbers), 1
    suspects: set[int] = set()  # trials whose process died; each gets one more try, alone
    running: dict[Future[Batch], list[int]] = {}
    while waiting or running:
        room = slots()
        while waiting and len(running) < room:
            given, most = [waiting.popleft()], min(size, len(waiting) // (2 * room))
            while len(given) < most and not {given[0], waiting[0]} & suspects:
                given.append(waiting.popleft())
            running[submit(given)] = given
        for future in wait(running, 0.25, FIRST_COMPLETED).done:
            given = running.pop(future)
            try:
                batch = future.result()
                size = int(min(4 * size, 1 + _BATCH_SECONDS * len(batch.outcomes) / (batch.seconds + 1e-9)))
            except death:
                fatal = {FAILURE: "its process died twice: it crashed, or ran out of memory"}
                batch = Batch(dict.fromkeys(suspects.intersection(given), fatal), 0, {})
                suspects.update(given)
            waiting.extendleft(number for number in reversed(given) if number not in batch.outcomes)
            yield batch
        yield Batch({}, 0, {})  # so that progress shows while trials are long


@dataclass
class _Lane:
    """One process, in a pool of its own, so that its death disturbs no other."""

    setting: object
    executor: Any = field(
        default_factory=lambda: ProcessPoolExecutor(
            1, timeout=_IDLE_SECONDS, initializer=attach, initargs=(os.getpid(),), env=_ONE_THREAD
        )
    )
    latest: "Future[Batch] | None" = None

    @property
    def busy(self) -> bool:
        return self.latest is not None and not self.latest.done()


_IDLE: list[_Lane] = []


def _in_processes(trials: Trials, numbers: list[int], jobs: int) -> Batches:
    parcel, name, setting = _packed(trials), secrets.token_hex(8), _setting()
    lanes: list[_Lane] = []

    def submit(given: list[int]) -> Future[Batch]:
        lane = next((lane for lane in lanes if not lane.busy), None)
        if lane is None:
            lanes.append(lane := _warm_lane(setting))
        known = lane.latest is not None and lane.latest.exception() is None
        try:
            future: Future[Batch] = lane.executor.submit(work, name, None if known else parcel, given)
        except BrokenExecutor:
            lanes.remove(lane)
            return submit(given)
        lane.latest = future
        return future

    try:
        yield from _spread(numbers, lambda: jobs, submit, BrokenExecutor)
    finally:
        for lane in lanes:
            if lane.busy:
                lane.executor.shutdown(kill_workers=True)
            else:
                _IDLE.append(_Lane(setting, lane.executor))


def _warm_lane(setting: object) -> _Lane:
    while _IDLE:
        if (lane := _IDLE.pop()).setting == setting:
            return lane
        lane.executor.shutdown(wait=False)
    return _Lane(setting)


def _setting() -> object:
    """What a new process would inherit or import. A worker that began under another is not used again."""
    sources = [Path(module.__file__ or "") for module in _users_modules()]
    edited = max((source.stat().st_mtime_ns for source in sources if source.exists()), default=0)
    return Path.cwd(), list(sys.path), dict(os.environ), edited


def _users_modules() -> list[ModuleType]:
    return [module for name, module in list(sys.modules.items()) if is_users_module(module) and module.__name__ == name]


def _on_cluster(trials: Trials, numbers: list[int], address: str) -> Batches:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise MissingToolError('a cluster needs Dask; run pip install ".[cluster]" in the clone') from None
    parcel, name = _packed(trials), secrets.token_hex(8)
    try:
        client = Client(str(address), timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"no Dask scheduler answers at {address!r}; give the address that `dask scheduler` prints"
        ) from None
    with client:
        held = client.submit(tuple, parcel)  # as a task, which Dask can run again if its worker is lost
        submit = partial(client.get_executor(pure=False).submit, work, name, held)
        try:
            yield from _spread(numbers, lambda: max(2 * sum(client.nthreads().values()), 1), submit, KilledWorker)
        except (OSError, CancelledError) as error:
            raise InputError(f"the scheduler at {address!r} was lost; start it, and sweep again") from error


def _packed(trials: Trials) -> tuple[str, bytes]:
    """The trials, with the user's own code as it is now, so that a worker need not be able to import it."""
    with ExitStack() as stack:
        for module in _users_modules():
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return stamp(), cloudpickle.dumps(trials)
        except (TypeError, RuntimeError, PicklingError) as error:
            raise InputError(
                f"the function cannot be sent to a worker ({error}); make that inside it, or use jobs=1"
            ) from None
