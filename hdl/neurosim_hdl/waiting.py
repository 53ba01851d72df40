"""Progress for work that another process does."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

from neurosim.progress import progress


@contextmanager
def waiting(description: str, part_done: Callable[[], float] | None = None) -> Iterator[None]:
    """Shows a bar while the block waits. `part_done` may fail while the other process has nothing to say."""
    finished = Event()

    def follow() -> None:
        with progress(description, 1 if part_done else None) as report:
            while not finished.wait(0.25):
                with suppress(OSError, ValueError):
                    report(part_done() if part_done else 0)

    (follower := Thread(target=follow)).start()
    try:
        yield
    finally:
        finished.set()
        follower.join()
