"""Clocks above the oscillator."""

import re
import subprocess
import sys

import numpy as np
import pytest
from apycula import gowin_pll

import neurosim as ns
from neurosim_hdl.fpga.boards import BOARDS
from neurosim_hdl.fpga.target import Target, clocks_of
from neurosim_hdl.fpga.tools import Tool
from neurosim_hdl.templating import render
from tests.hdl.fpga.board_files import write_board

FAMILIES = ["icebreaker", "ulx3s-85f", "tang-nano-9k", "arty-a7-35"]


def parameters_in(verilog):
    """The whole numbers that a primitive is given, by name."""
    found = re.findall(r"\.([A-Z_0-9]+)\((?:\d'([bd]))?(\d+)(?:\.0)?\)", verilog)
    return {name: int(digits, 2 if base == "b" else 10) for name, base, digits in found}


def by_the_datasheet(target):
    """The output of the PLL in a board's Verilog, in MHz. Its phase detector and VCO must be within limits."""
    given = parameters_in(render("board.v", top="core", target=target))
    oscillator = target.board.oscillator_hz / 1e6
    if "DIVF" in given:
        detector = oscillator / (given["DIVR"] + 1)
        vco = detector * (given["DIVF"] + 1)
        assert 10 <= detector <= 133 and 533 <= vco <= 1066 and given["DIVF"] < 128 and 1 <= given["DIVQ"] <= 6
        return vco / 2 ** given["DIVQ"]
    if "CLKOS_DIV" in given:
        detector = oscillator / given["CLKI_DIV"]
        vco = detector * given["CLKFB_DIV"] * given["CLKOP_DIV"]
        assert detector >= 10 and 400 <= vco <= 800 and max(given["CLKOP_DIV"], given["CLKOS_DIV"]) <= 128
        return vco / given["CLKOS_DIV"]
    if "ODIV_SEL" in given:
        detector = oscillator / (given["IDIV_SEL"] + 1)
        output = detector * (given["FBDIV_SEL"] + 1)
        assert detector >= 3 and 400 <= output * given["ODIV_SEL"] <= 1200 and given["FBDIV_SEL"] < 64
        return output
    detector = oscillator / given["DIVCLK_DIVIDE"]
    vco = detector * given["CLKFBOUT_MULT_F"]
    assert detector >= 10 and 600 <= vco <= 1200 and given["CLKFBOUT_MULT_F"] <= 64
    return vco / given["CLKOUT0_DIVIDE_F"]


@pytest.mark.parametrize("board", FAMILIES)
def test_the_verilog_makes_the_clock_and_its_figure_finds_it_again(board):
    oscillator = BOARDS[board].oscillator_hz / 1e6
    for mhz in np.random.default_rng(0).uniform(1.4 * oscillator, 275, 20):
        target = Target.of(board, mhz)
        assert 0.88 * mhz < target.mhz <= mhz
        assert by_the_datasheet(target) == pytest.approx(target.mhz)
        assert target.cycles_per_bit == round(target.mhz * 1e6 / 115_200)
        assert Target.of(board, target.mhz) == Target.of(board, float(f"{target.mhz:g}")) == target


@pytest.mark.parametrize(
    ("board", "mhz", "clock"),
    [("icebreaker", 15, 12), ("icebreaker", 17, 16.875), ("ulx3s", 24, 12.5), ("ulx3s", 60, 60), ("arty", 99, 50)],
)
def test_the_pll_serves_only_above_the_oscillator(board, mhz, clock):
    target = Target.of(board, mhz)
    assert target.mhz == clock
    assert (" pll (" in render("board.v", top="core", target=target)) == (target.hz > target.board.oscillator_hz)


@pytest.mark.parametrize("mhz", [30, 50.1, 75.5, 108, 200])
def test_gowin_pll_finds_nothing_nearer_below(mhz, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["gowin_pll", "-i", "27", "-o", str(mhz), "-d", "GW1NR-LV9QN88PC6/I5"])
    gowin_pll.main()
    theirs = parameters_in(capsys.readouterr().out)
    nearest = 27 * (theirs["FBDIV_SEL"] + 1) / (theirs["IDIV_SEL"] + 1)
    assert Target.of("tang-nano-9k", nearest).mhz == pytest.approx(nearest)
    assert abs(mhz - nearest) <= mhz - Target.of("tang-nano-9k", mhz).mhz + 1e-9


def calculator(name, folder, oscillator, mhz):
    """The parameters that one of the tools' own calculators gives."""
    options = ["-i", str(oscillator), "-o", str(mhz), "-f", "pll.v"]
    Tool(name, "a test").run(options, folder / "log")
    return parameters_in((folder / "pll.v").read_text())


@pytest.mark.full
@pytest.mark.parametrize(("oscillator", "mhz"), [(12, 37), (16, 50.2), (25, 48), (48, 100), (100, 131)])
def test_icepll_finds_nothing_nearer_below(oscillator, mhz, tmp_path):
    board = write_board(tmp_path, chip="iCE40HX8K", package="ct256", speed=None, oscillator_mhz=oscillator)
    theirs = calculator("yowasp-icepll", tmp_path, oscillator, mhz)
    nearest = oscillator * (theirs["DIVF"] + 1) / (theirs["DIVR"] + 1) / 2 ** theirs["DIVQ"]
    ours = parameters_in(render("board.v", top="core", target=Target.of(board, nearest + 1e-9)))
    assert {name: ours[name] for name in theirs} == theirs
    assert abs(mhz - nearest) <= mhz - Target.of(board, mhz).mhz + 1e-9


@pytest.mark.full
@pytest.mark.parametrize("mhz", [37.5, 62.5, 100, 250])
def test_ecppll_makes_the_same_clocks(mhz, tmp_path):
    theirs = calculator("yowasp-ecppll", tmp_path, 25, mhz)
    assert 25 * theirs["CLKFB_DIV"] / theirs["CLKI_DIV"] == by_the_datasheet(Target.of("ulx3s", mhz))


def test_an_ice40s_primitive_depends_on_the_clocks_pin(tmp_path):
    up5k = {"chip": "iCE40UP5K", "package": "sg48", "speed": None, "oscillator_mhz": 12}
    for pin, primitive in (35, "SB_PLL40_PAD #"), (44, "SB_PLL40_CORE #"):
        board = write_board(tmp_path, **up5k, pins={"clk": pin, "rx": 6, "tx": 9})
        assert primitive in render("board.v", top="core", target=Target.of(board, 24))


@pytest.mark.parametrize(
    "keys",
    [
        {"chip": "iCE40HX1K", "package": "vq100", "speed": None},
        {"chip": "iCE40UP5K", "package": "sg48", "speed": None, "pins": {"clk": 44, "rx": 35, "tx": 9}},
        {"oscillator_mhz": 8},
    ],
    ids=["package", "pins", "oscillator"],
)
def test_a_board_with_no_usable_pll_says_so(keys, tmp_path):
    board = write_board(tmp_path, **keys)
    assert not any(clock.pll for clock in clocks_of(Target.of(board).board))
    with pytest.raises(ns.InputError, match="since it has no PLL that works"):
        Target.of(board, 48)


def test_the_reset_holds_until_the_pll_locks_and_returns_if_it_slips(tmp_path):
    target = Target.of("icebreaker", 24)
    stand_ins = """
        module SB_PLL40_PAD #(parameter FEEDBACK_PATH = "", DIVR = 0, DIVF = 0, DIVQ = 0, FILTER_RANGE = 0)
          (input PACKAGEPIN, RESETB, BYPASS, output reg PLLOUTGLOBAL = 0, LOCK = 0);
          always #1 PLLOUTGLOBAL = !PLLOUTGLOBAL;
        endmodule
        module core_uart(input clk, rst, rx, input [15:0] cycles_per_bit, output tx); endmodule
        module bench;
          board board();
          initial begin
            #5000 $write(board.link.rst); board.pll.LOCK = 1;
            #500 $write(board.link.rst);
            #1000 $write(board.link.rst); board.pll.LOCK = 0;
            #10 $write(board.link.rst); $finish(0);
          end
        endmodule
    """
    (tmp_path / "all.v").write_text(render("board.v", top="core", target=target) + stand_ins)
    subprocess.run(["iverilog", "-o", "bench", "all.v"], cwd=tmp_path, check=True)
    assert subprocess.check_output(["vvp", "bench"], cwd=tmp_path, text=True).strip() == "1101"
