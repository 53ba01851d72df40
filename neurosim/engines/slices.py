"""Long runs go in slices, so that progress shows and Ctrl-C is heard."""

import time
from collections.abc import Iterator

from neurosim.progress import progress

_SECONDS = 0.05


def slices(start: int, stop: int, description: str) -> Iterator[int]:
    """Ticks after `start` that end with `stop`, spaced so that the caller's work for each is brief."""
    tick, length = start, 16
    with progress(description, stop - start) as report:
        while tick < stop:
            began, tick = time.perf_counter(), min(tick + length, stop)
            yield tick
            report(tick - start)
            length = max(min(4 * length, int(length * _SECONDS / (time.perf_counter() - began + 1e-9))), 1)
