"""Place and route, for every family and for designs of a useful size."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

import neurosim as ns
from benchmarks.fabric import spiking
from examples import ising
from neurosim_hdl.fpga.boards import BOARDS
from neurosim_hdl.fpga.estimate import estimate
from neurosim_hdl.fpga.flow import Implementation
from neurosim_hdl.fpga.report import sources_of
from tests.hdl.fpga.board_files import write_board
from tests.hdl.fpga.small_models import memory, threshold_network

pytestmark = pytest.mark.full

X, Y = load_digits(return_X_y=True)
DESIGNS = {
    "classifier": lambda: ns.Backprop(hidden=(32,), epochs=3).fit(X, Y),
    "hopfield": lambda: memory(64),
    "art1": lambda: ns.ART1(vigilance=0.5).fit(X[:300] > 7),
}
SIGNATURES = {"ulx3s": b"\xff\xff\xbd\xb3", "tang-nano-9k": b"1010010111000011"}  # the preambles


@pytest.mark.parametrize("name", DESIGNS)
def test_it_fits_an_icebreaker_and_meets_timing(name, tmp_path):
    bundle = ns.export(DESIGNS[name](), tmp_path, board="icebreaker")
    report = ns.build(bundle)
    print(bundle.manifest.options, report, sep="\n")
    assert report.luts <= 5280 and report.brams <= 30 and report.dsps <= 8
    assert report.fmax_mhz >= 12
    guess = estimate(bundle.design, BOARDS["icebreaker"].chip)
    assert guess.luts == pytest.approx(report.luts, rel=0.2)
    assert (guess.brams, guess.dsps) == (report.brams, report.dsps)


@pytest.mark.parametrize(
    ("thing", "board", "options"),
    [
        (lambda: threshold_network(10, 6, 3), "icebreaker", {"form": "pipelined"}),
        (lambda: threshold_network(10, 6, 3), "ulx3s", {"form": "shared"}),
        (lambda: threshold_network(40, 30, 5), "tang-nano-9k", {"form": "folded"}),
        (lambda: spiking(48), "icebreaker", {}),
        (lambda: ising.network(4, 2), "tang-nano-9k", {"form": "wired"}),
    ],
    ids=["pipelined", "shared", "folded", "fabric", "wired"],
)
def test_the_estimate_is_within_a_fifth_of_the_packed_size(thing, board, options, tmp_path):
    bundle = ns.export(thing(), tmp_path / "bundle", board=board, **options)
    chip = bundle.target.board.chip
    *verilog, constraints = sources_of(bundle)
    implementation = Implementation(chip, tmp_path, constraints)
    implementation.synthesise(verilog, "board", constants=bundle.design.pipelined, compact=bundle.design.circuit_per_pe)
    packed = implementation.usage()
    guess = estimate(bundle.design, chip)
    print(guess, packed)
    assert guess.luts == pytest.approx(packed.luts, rel=0.2)
    assert guess.brams == pytest.approx(packed.brams, rel=0.2)


def routed_goal_mhz(bundle):
    """The clock that nextpnr timed against. On Lattice's chips it works that out from the PLL's dividers."""
    log = (bundle.folder / "build" / "routing.log").read_text()
    return float(re.findall(r"Max frequency for clock .* at ([\d.]+) MHz", log)[-1])


@pytest.mark.parametrize(("board", "mhz"), [("ulx3s", 40), ("tang-nano-9k", 36), ("tang-nano-9k", 13.5)])
def test_other_families(board, mhz, tmp_path):
    bundle = ns.export(threshold_network(8, 4), tmp_path, board=board, mhz=mhz, lanes=2, name="Tiny_core")
    report = ns.build(bundle)
    assert SIGNATURES[board] in Path(report.bitstream).read_bytes()[:1000]
    assert report.dsps == (2 if board == "ulx3s" else 1)  # two of Gowin's small multipliers are one DSP
    assert report.fmax_mhz > report.clock_mhz == mhz
    assert routed_goal_mhz(bundle) == pytest.approx(mhz, rel=1e-3)


def test_the_advice_on_timing_works(tmp_path):
    network = threshold_network(3, 2)
    with pytest.raises(ns.CheckError, match=r"misses timing: .* --mhz [\d.]+$") as failure:
        ns.build(ns.export(network, tmp_path, board="icebreaker", mhz=96))
    mhz = float(str(failure.value).split()[-1])
    bundle = ns.export(network, tmp_path, board="icebreaker", mhz=mhz)
    assert ns.build(bundle).clock_mhz == pytest.approx(mhz) and mhz > 16
    assert routed_goal_mhz(bundle) == pytest.approx(mhz, rel=1e-3)


def test_a_board_file_whose_clock_is_not_on_the_plls_pad(tmp_path):
    pins = {"clk": 21, "rx": 9, "tx": 8}  # an iCEstick's
    board = write_board(tmp_path, chip="iCE40HX1K", package="TQ144", speed=None, oscillator_mhz=12, pins=pins)
    bundle = ns.export(threshold_network(2, 2, weights="s4/0", inputs="s4/0"), tmp_path / "stick", board=board, mhz=36)
    report = ns.build(bundle)
    assert (report.available.luts, report.clock_mhz) == (1280, 36)
    assert routed_goal_mhz(bundle) == pytest.approx(36, rel=1e-3)
    assert 32_000 < Path(report.bitstream).stat().st_size < 33_000


def test_the_advice_on_size_works(tmp_path, monkeypatch):
    model = ns.Hopfield(format="s8/0").fit(np.ones((1, 16)))
    bundle = ns.export(model, tmp_path, board="icebreaker", lanes=16)
    board = BOARDS["icebreaker"]
    smaller = replace(board.chip, capacity=replace(board.chip.capacity, brams=5))
    monkeypatch.setitem(BOARDS, "icebreaker", replace(board, chip=smaller))
    with pytest.raises(ns.CheckError, match=r"needs 9 block RAMs \(of 5\), .* export with --lanes 8$"):
        ns.build(bundle)
    assert ns.build(ns.export(model, tmp_path, board="icebreaker", lanes=8)).brams == 5
