"""What a sweep calls in another process."""

import os
import pickle
import platform
import signal
import threading
import time
from concurrent.futures import BrokenExecutor

import neurosim
from neurosim.errors import InputError
from neurosim.lab.sweeps.trials import Batch, Trials

_LATEST: dict[str, Trials] = {}  # unpacked once for each sweep


def stamp() -> str:
    """What the two ends must share: functions travel as bytecode."""
    return f"neurosim {neurosim.__version__} on Python {'.'.join(platform.python_version_tuple()[:2])}"


def work(name: str, parcel: tuple[str, bytes] | None, numbers: list[int]) -> Batch:
    """Run some trials of the sweep `name`. A process that has had its `parcel` need not get it again."""
    trials = _LATEST.get(name)
    if trials is None:
        if parcel is None:
            raise BrokenExecutor("the process that had the parcel has gone")
        if parcel[0] != stamp():
            raise InputError(f"a worker has {stamp()}, not {parcel[0]}; install the same on each")
        try:
            trials = pickle.loads(parcel[1])
        except ImportError as error:
            raise InputError(f"a worker cannot load the function ({error}); install that there") from None
        _LATEST.clear()
        _LATEST[name] = trials
    return trials.run(numbers)


def attach(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.getppid() == parent:  # on Windows a launcher may stand between the two
        threading.Thread(target=_follow, args=(parent,), daemon=True).start()


def _follow(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
