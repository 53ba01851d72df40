"""The balanced network (van Vreeswijk and Sompolinsky), stated once for every simulator."""

import json
import resource
import sys
import time

import numpy as np

SIZE, EXCITATORY, TICKS, MEAN = 10_000, 8_000, 10_000, 100
INHIBITION = -6
IN_DEGREE, SEED = map(int, sys.argv[1:3])
FROM_EXCITATORY = IN_DEGREE * EXCITATORY // SIZE
THETA = -IN_DEGREE / 10
STRENGTHS = np.where(np.arange(SIZE) < EXCITATORY, 1, INHIBITION)


def sources() -> np.ndarray:
    """For each PE, a row of distinct excitatory and then inhibitory sources, none of them itself."""
    rng, rows = np.random.default_rng(0), np.empty((SIZE, IN_DEGREE), np.int32)
    pools = (0, EXCITATORY, slice(FROM_EXCITATORY)), (EXCITATORY, SIZE, slice(FROM_EXCITATORY, None))
    for pe, row in enumerate(rows):
        for start, stop, part in pools:
            drawn = start + rng.choice(stop - start, len(row[part]) + 1, replace=False)
            row[part] = drawn[drawn != pe][: len(row[part])]
    return rows


def activity(ticks: np.ndarray, changes: np.ndarray) -> float:
    """The mean share of high PEs over the second half of the run, from each flip's tick and sign."""
    return float(np.bincount(ticks, changes, TICKS + 1).cumsum()[TICKS // 2 : TICKS].mean() / SIZE)


def finish(run_seconds: float, mean_activity: float) -> None:
    usage = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    whole = time.process_time() + usage[1].ru_utime + usage[1].ru_stime
    megabytes = usage[0].ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(json.dumps({"run": run_seconds, "whole": whole, "megabytes": megabytes, "activity": mean_activity}))
