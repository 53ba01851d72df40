"""The folded core on an iCEBreaker, placed and routed with its UART, beside multipliers that never rest.

It needs the `fpga` and `onnx` extras. The weights are arbitrary: a folded core's size and pace do not depend on them.
"""

import tempfile
import warnings
from collections.abc import Iterator

import numpy as np

import neurosim as ns
from benchmarks.from_qonnx import binary_network
from benchmarks.harness import Row, show

SAMPLES = 300


def classifier(sizes: tuple[int, ...], bits: dict[str, int]) -> ns.Backprop:
    inputs, *hidden, classes = sizes
    X = np.random.default_rng(0).normal(size=(SAMPLES, inputs))
    with warnings.catch_warnings(action="ignore"):  # one pass does not converge
        model = ns.Backprop(hidden=tuple(hidden), activation="relu", epochs=1).fit(X, np.arange(SAMPLES) % classes)
    return ns.narrow(model, X, bits)


def on_icebreaker(name: str, model: ns.Backprop) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        bundle = ns.export(model, folder, board="icebreaker")
        lanes = bundle.design.folding.lanes
        report = ns.build(bundle)
    note = (
        f"{lanes} lanes; a latency of {report.latency_cycles:,} cycles; {report.fmax_mhz:.0f} MHz; "
        f"{report.luts:,} cells, {report.brams} block RAMs, {report.dsps} DSPs, {report.sprams} SPRAMs"
    )
    return Row(name, "its products alone", model.chain_.synapses / lanes, report.interval_cycles, None, "cycles", note)


def measure() -> Iterator[Row]:
    yield on_icebreaker("16-64-32-32-5, 8 bits", classifier((16, 64, 32, 32, 5), {"all": 8}))
    yield on_icebreaker("784-64-64-64-10, 1 bit", ns.from_onnx(binary_network(), task="classification"))
    yield on_icebreaker("784-128-10, 4-bit weights", classifier((784, 128, 10), {"all": 8, "weights": 4}))


if __name__ == "__main__":
    show(measure())
