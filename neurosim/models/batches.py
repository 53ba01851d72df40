"""Independent rows of work, cut into slices: for progress, for Ctrl-C and for other cores."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from joblib import effective_n_jobs

from neurosim.arrays import whole_number
from neurosim.errors import InputError
from neurosim.progress import progress

_STEPS_PER_SLICE = 2 * 10**8  # of vectorised work: a small part of a second


def rows_per_slice(steps_per_row: float) -> int:
    return max(1, int(_STEPS_PER_SLICE // max(steps_per_row, 1)))


def spans(count: int, length: int) -> Iterator[tuple[int, int]]:
    """`range(count)`, as the starts and stops of pieces of up to `length`."""
    return ((start, min(start + length, count)) for start in range(0, count, length))


def check_jobs(n_jobs: Any) -> None:
    """As in scikit-learn: None is one thread, and -1 is every core."""
    if n_jobs is not None and whole_number(n_jobs, "n_jobs") == 0:
        raise InputError("n_jobs is 0; give a number of threads, or -1 for every core")


def in_slices(description: str, rows: int, most: int, work: Callable[[slice], Any], n_jobs: Any) -> None:
    """Call `work` on slices of at most `most` rows. Each call must write to its own rows only."""
    check_jobs(n_jobs)
    workers = int(effective_n_jobs(n_jobs and int(n_jobs))) if rows > 1 else 1  # counting the cores is slow
    length = max(1, min(most, -(-rows // workers)))
    if length == rows:  # a small call would spend most of its time on the pool and the progress bar
        work(slice(0, rows))
        return
    slices = [slice(*span) for span in spans(rows, length)]
    pool = ThreadPoolExecutor(workers)  # its threads start only when they are given work
    try:
        with progress(description, rows) as report:
            for done, _ in zip(slices, (pool.map if workers > 1 else map)(work, slices), strict=True):
                report(done.stop)
    finally:
        pool.shutdown(cancel_futures=True)  # after Ctrl-C, only the slices under way may finish
