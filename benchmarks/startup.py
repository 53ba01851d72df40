"""From the command line to the answer, beside importing the libraries that any run needs."""

import resource
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Row, show

IMPORTS = "import numba, scipy.sparse"
NETWORK = """
version = 1

[populations.o]
size = 2
neuron = {neuron}
initial = [1, 1]

[[connections]]
from = "o"
to = "o"
weights = [[0, -1], [-1, 0]]
"""
NEURONS = {"threshold": '{ type = "threshold", levels = [-1, 1] }', "leaky": '{ type = "leaky", tau = 5 }'}


def seconds(*arguments: object, repeat: int = 4) -> float:
    """The least CPU time of a Python process. The first may have to compile."""
    times = []
    for _ in range(repeat):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times)


def measure() -> Iterator[Row]:
    imports = seconds("-c", IMPORTS)
    yield Row("`neurosim --help`", f"`{IMPORTS}`", imports, seconds("-m", "neurosim", "--help"), 1)
    with TemporaryDirectory() as folder:
        for name, neuron in NEURONS.items():
            path = Path(folder, f"{name}.toml")
            path.write_text(NETWORK.format(neuron=neuron), encoding="utf-8")
            ours = seconds("-m", "neurosim", "run", path, "--ticks", 100)
            yield Row(f"A small `neurosim run` of {name} PEs, warm", f"`{IMPORTS}`", imports, ours, 1 / 2.5)


if __name__ == "__main__":
    show(measure())
