"""10,000 asynchronous threshold PEs, beside Brian2, NEST and a bare SimPy script."""

import json
import math
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from benchmarks.harness import Row, show

ROOT = Path(__file__).parents[1]
PEERS = ROOT / ".tools" / "peers" / "bin" / "python"  # `make bench` installs Brian2, NEST, snnTorch and QONNX there
# The standard deviation of one run's mean activity: 0.0052 at in-degree 100 and 0.0073 at 1,000, over 12 seeds on each
# of 4 graphs. Graphs add nothing to that. Two simulators agree if their means are within three standard errors.
SPREAD = {100: 0.0052, 1000: 0.0073}
AGREEMENT = 3


def best(python: object, simulator: str, degree: int, *arguments: str, repeat: int = 3) -> dict[str, float]:
    """The least costs and the mean activity, over a run for each of `repeat` seeds."""
    command = [str(python), "-m", f"benchmarks.peers.on_{simulator}", str(degree)]
    outputs = (
        subprocess.check_output([*command, str(seed), *arguments], cwd=ROOT, text=True) for seed in range(repeat)
    )
    results = [json.loads(output.splitlines()[-1]) for output in outputs]
    costs = {key: min(result[key] for result in results) for key in results[0]}
    return costs | {"activity": fmean(result["activity"] for result in results), "error": SPREAD[degree] / repeat**0.5}


def compare(workload: str, peer: str, theirs: dict, ours: dict, key: str, target: float | None) -> Row:
    quality = "activity " + " against ".join(f"{side['activity']:.3f} ± {side['error']:.3f}" for side in (ours, theirs))
    if abs(ours["activity"] - theirs["activity"]) > AGREEMENT * math.hypot(ours["error"], theirs["error"]):
        raise SystemExit(f"{workload}: {quality}")
    return Row(workload, peer, theirs[key], ours[key], target, "MB" if key == "megabytes" else "s", quality)


def measure() -> Iterator[Row]:
    for degree, over_brian2, over_nest in (100, 4, 40), (1000, 4, None):
        name = f"Balanced network, in-degree {degree:,}"
        ours = best(sys.executable, "neurosim", degree, "compiled", repeat=6)
        peers = {"Brian2": best(PEERS, "brian2", degree), "NEST": best(PEERS, "nest", degree)}
        yield compare(name, "Brian2", peers["Brian2"], ours, "run", over_brian2)
        yield compare(name, "NEST", peers["NEST"], ours, "run", over_nest)
        if degree == 1000:
            faster = min(peers, key=lambda peer: peers[peer]["whole"])
            yield compare(f"{name}: the whole script", faster, peers[faster], ours, "whole", 3)
            yield compare(f"{name}: peak memory", "NEST", peers["NEST"], ours, "megabytes", 2)
    ours = best(sys.executable, "neurosim", 100, "simpy", repeat=2)
    bare = best(sys.executable, "bare_simpy", 100, repeat=2)
    yield compare("Balanced network, in-degree 100, on the SimPy engine", "bare SimPy", bare, ours, "run", 1 / 3)


if __name__ == "__main__":
    show(measure())
