"""Reading, saving and drawing, beside the obvious call of pandas, NumPy or Matplotlib."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import neurosim as ns
from benchmarks.harness import Row, fastest, show
from neurosim.files.writing import write_csv


def tables(folder: Path, rng: np.random.Generator) -> Iterator[Row]:
    shapes = {"150 × 5": (150, 5), "500,000 × 10": (500_000, 10), "5,000 × 784": (5000, 784)}
    for name, shape in shapes.items():
        values = rng.integers(0, 256, shape) if shape[1] > 100 else rng.normal(size=shape).round(4)
        pd.DataFrame(values).add_prefix("x").to_csv(path := folder / "table.csv", index=False)
        ours, found = fastest(lambda: ns.read_dataset(path).X, 3)
        theirs, expected = fastest(lambda: np.loadtxt(path, delimiter=",", skiprows=1), 3)
        np.testing.assert_allclose(found, expected)
        yield Row(f"Read a CSV file of {name}", "NumPy", theirs, ours, 1, quality="the same")


def saving(folder: Path, rng: np.random.Generator) -> Iterator[Row]:
    net, weights = ns.Network(), rng.normal(size=(3000, 3000))
    net.connect(net.population("o", 3000), "o", weights)
    ours = fastest(lambda: ns.save(net, folder / "net"), 3)[0]
    theirs = fastest(lambda: np.savez(folder / "plain.npz", weights), 3)[0]
    yield Row("Save 9·10⁶ weights", "NumPy", theirs, ours, 1)
    ours, loaded = fastest(lambda: ns.load(folder / "net"), 3)
    theirs, expected = fastest(lambda: np.load(folder / "plain.npz")["arr_0"], 3)
    np.testing.assert_array_equal(loaded.connections[0].weights, expected)
    yield Row("Load and check 9·10⁶ weights", "NumPy", theirs, ours, 1, quality="the same")


def events(folder: Path) -> Iterator[Row]:
    net = ns.Network()
    net.population("o", 10_000, ns.Stochastic(), ns.Poisson(5))
    run = ns.simulate(net, 10_000)
    table = run.events

    def scatter() -> None:
        figure = Figure()
        figure.subplots().plot(table["tick"], table["index"], ",")
        figure.savefig(folder / "theirs.png")

    ours = fastest(lambda: ns.plot(run, folder / "ours.png"), 2)[0]
    yield Row("Draw 10⁷ events", "Matplotlib", fastest(scatter, 2)[0], ours, 1)

    def write() -> None:
        with (folder / "ours.csv").open("wb") as file:
            write_csv(table[: 10**6], file)

    theirs = fastest(lambda: table[: 10**6].to_csv(folder / "theirs.csv", index=False), 2)[0]
    ours = fastest(write, 2)[0]
    np.testing.assert_equal((folder / "ours.csv").read_bytes(), (folder / "theirs.csv").read_bytes())
    yield Row("Write 10⁶ events as CSV", "pandas", theirs, ours, 1, quality="the same")


def measure() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        yield from tables(Path(scratch), rng)
        yield from saving(Path(scratch), rng)
        yield from events(Path(scratch))


if __name__ == "__main__":
    show(measure())
