"""One small bitstream, and what is done with it."""

import json
import os
import shlex
import shutil
import sys
from dataclasses import replace

import pytest

import neurosim as ns
from neurosim.cli.app import main
from neurosim_hdl.bundle import Bundle
from neurosim_hdl.fpga import tools
from neurosim_hdl.fpga.boards import BOARDS
from neurosim_hdl.fpga.build import missed_timing
from neurosim_hdl.fpga.chips import Usage
from neurosim_hdl.fpga.flow import Implementation
from neurosim_hdl.fpga.pace import simulated_pace
from neurosim_hdl.fpga.report import BuildReport
from neurosim_hdl.fpga.target import Target
from tests.hdl.checking import check
from tests.hdl.fpga.board_files import write_board
from tests.hdl.fpga.small_models import threshold_network
from tests.hdl.linking import small_hopfield, small_layer

NETWORK = threshold_network(2, 2, weights="s4/0", inputs="s4/0")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built") / "a bündle; with spaces"
    return folder, ns.build(ns.export(NETWORK, folder, board="icebreaker"))


@pytest.fixture
def bundle(built, tmp_path):
    return shutil.copytree(built[0], tmp_path / "bundle")


def stand_in(path, code):
    """A program that runs Python code. A `#!` line could not name a Python whose path has a space."""
    path.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-c", code])} "$@"\n')
    path.chmod(0o755)


@pytest.fixture
def loaders(tmp_path, monkeypatch):
    """Stand-ins for the loaders, and nothing else, on the PATH. They note their arguments."""
    (folder := tmp_path / "bin").mkdir()
    for name in ("iceprog", "openFPGALoader"):
        note = f"open({str(folder / 'called')!r}, 'w').write(json.dumps([{name!r}, *sys.argv[1:]]))"
        stand_in(folder / name, f"import json, sys; {note}")
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.fixture
def quick_tools(monkeypatch):
    """Tools that take no time, for tests of what is made of their results."""
    monkeypatch.setattr(Implementation, "synthesise", lambda *_, **__: None)
    monkeypatch.setattr(Implementation, "usage", lambda _: Usage(700, 1, 0))
    monkeypatch.setattr(Implementation, "route", lambda *_: 40.0)
    monkeypatch.setattr(Implementation, "pack", lambda run: shutil.copy(__file__, run.folder))


def test_a_bitstream_and_its_report(built):
    folder, report = built
    bitstream = (folder / "build" / "layers.bin").read_bytes()
    assert report.bitstream == str(folder / "build" / "layers.bin")
    assert b"\x7e\xaa\x99\x7e" in bitstream[:32] and len(bitstream) > 104_000  # an iCE40UP5K's
    assert 300 < report.luts < 1000 and (report.brams, report.dsps) == (1, 0)  # the RAM is the line's buffer
    assert (report.interval_cycles, report.results_per_second) == (1, 12e6)
    assert report.serial_results_per_second == pytest.approx(32 / 16e-3, rel=0.01)  # a window for each time-out
    assert report.low_latency_results_per_second == pytest.approx(115_200 / 50, rel=0.01)  # five bytes each way

    log = (folder / "build" / "routing.log").read_text()
    routed = [line for line in log.splitlines() if "Max frequency" in line][-1]
    assert f"{report.fmax_mhz:.2f} MHz (PASS at 12.00 MHz)" in routed
    assert all(f"constrained '{port}'" in log for port in ("clk", "rx", "tx"))

    stored = (folder / "build" / "report.json").read_text()
    assert json.loads(stored) == report.as_dict() | {"bitstream": "build/layers.bin"}
    assert str(folder.parent) not in stored


@pytest.mark.parametrize("design", [small_hopfield(), small_layer("folded")], ids=["hopfield", "folded"])
def test_the_pace_is_that_of_the_verilog(design, tmp_path):
    steps = design.script()[:4]
    seen = check(design, tmp_path, steps, stalls=False).seen
    ends = [tick for _, tick in seen["response"]][design.response.beats - 1 :: design.response.beats]
    assert simulated_pace(design, steps).interval == (ends[-1] - ends[0]) / 3
    assert simulated_pace(design, steps).latency == ends[0] - seen["request"][0][1]


def test_the_command_prints_the_report(bundle, quick_tools, capsys):
    assert main(["build", str(bundle), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["luts"], printed["brams"], printed["fmax_mhz"]) == (700, 1, 40)
    assert printed["bitstream"] == str(bundle / "build" / "layers.bin")
    assert main(["build", str(bundle)]) == 0
    assert "700 of 5,280" in capsys.readouterr().out


def test_missed_timing_leaves_a_report_and_no_bitstream(bundle, quick_tools, loaders, monkeypatch, capsys):
    monkeypatch.setattr(Implementation, "route", lambda *_: 9.87)
    assert main(["build", str(bundle)]) == 1
    assert "up to 9.8 MHz, and its clock is 12 MHz; export again with --mhz 6" in capsys.readouterr().err
    assert BuildReport.of(Bundle.open(bundle)).bitstream is None
    assert main(["program", str(bundle)]) == 2
    assert not (loaders / "called").exists()


def test_a_near_miss_may_be_the_seed():
    assert missed_timing(Target.of("ulx3s"), 24.99).endswith("another --seed, or export again with --mhz 12.5")


def test_the_advice_on_timing_leaves_room_below_a_plls_clock():
    assert missed_timing(Target.of("icebreaker", 48), 45.1).endswith("export again with --mhz 36")
    assert missed_timing(Target.of("icebreaker", 48), 13).endswith("; export again with --mhz 12")
    # 16.5 MHz is 3% from a multiple of the baud rate, which is too far; this is 2%.
    assert missed_timing(Target.of("icebreaker", 48, 1_000_000), 20.7).endswith("--mhz 16.3125")


@pytest.mark.parametrize(("fmax", "mhz"), [(40.0, 31.875), (19.0, None)])
def test_a_report_with_room_to_spare_names_a_faster_clock(bundle, quick_tools, monkeypatch, fmax, mhz):
    monkeypatch.setattr(Implementation, "route", lambda *_: fmax)
    report = ns.build(bundle)
    assert report.suggested_mhz == mhz
    assert ("export with --mhz 31.875" in repr(report)) == bool(mhz)


def test_a_board_files_loader_gets_only_our_options(quick_tools, loaders, tmp_path):
    board = write_board(tmp_path, loader={"program": "openfpgaloader", "board": "colorlight", "cable": "ft232"})
    report = ns.build(ns.export(NETWORK, tmp_path / "bundle", board=board, name="Mine"))
    assert repr(report).startswith("Mine on the Colorlight 5A-75B (v7.0),")
    ns.program(tmp_path / "bundle", flash=True)
    called = ["openFPGALoader", "-b", "colorlight", "-c", "ft232", "-f", str(tmp_path / "bundle/build/Mine.bit")]
    assert json.loads((loaders / "called").read_text()) == called

    with pytest.raises(ns.InputError, match="out of date"):  # only the chip differs
        ns.program(ns.export(NETWORK, tmp_path / "bundle", board=write_board(tmp_path, chip="LFE5U-45F"), name="Mine"))
    ns.build(tmp_path / "bundle")
    with pytest.raises(ns.InputError, match=r"has no \[loader\]; .* load .*Mine.bit yourself"):
        ns.program(tmp_path / "bundle")


def test_multipliers_go_into_luts_when_the_dsps_run_out(bundle, quick_tools, monkeypatch):
    results = iter([Usage(900, 1, 9), Usage(2000, 1, 0), Usage(900, 1, 9), Usage(6000, 1, 0)])
    monkeypatch.setattr(Implementation, "usage", lambda _: next(results))
    assert ns.build(bundle).luts == 2000
    with pytest.raises(ns.CheckError, match=r"needs 9 DSPs \(of 8\), or else 6,000 LUTs \(of 5,280\), .* --form"):
        ns.build(bundle)


def test_a_crowded_chip_that_does_not_route_gets_advice(bundle, quick_tools, monkeypatch):
    def give_up(*_):
        raise ns.CheckError("no placement")

    monkeypatch.setattr(Implementation, "route", give_up)
    with pytest.raises(ns.CheckError, match=r"^no placement$"):
        ns.build(bundle)
    monkeypatch.setattr(Implementation, "usage", lambda _: Usage(5200, 1, 0))
    with pytest.raises(ns.CheckError, match="no placement; with 5,200 LUTs the chip is crowded, so export with"):
        ns.build(bundle)


def test_broken_verilog_is_named_and_its_log_kept(bundle):
    (bundle / "rtl" / "layers.v").write_text("module layers(;")
    with pytest.raises(ns.CheckError, match=r"yosys failed: .*rtl/layers.v:1: ERROR: syntax error"):
        ns.build(bundle)
    assert "syntax error" in (bundle / "build" / "synthesis.log").read_text()


def test_a_tool_that_runs_too_long_is_stopped(loaders, tmp_path):
    stand_in(loaders / "iceprog", "import time; time.sleep(600)")
    with pytest.raises(ns.CheckError, match="did not finish"):
        tools.ICEPROG.run([], tmp_path / "log", minutes=0.001)


def test_somebody_elses_report_is_kept(bundle):
    (bundle / "build" / "report.json").write_text('{"mine": 1}')
    with pytest.raises(ns.InputError, match="not the report of a build"):
        ns.build(bundle)
    assert (bundle / "build" / "report.json").read_text() == '{"mine": 1}'


def test_a_missing_extra_is_named(bundle, monkeypatch):
    monkeypatch.setattr(tools, "entry_points", lambda **_: [])
    with pytest.raises(ns.MissingToolError, match=r'pip install "\.\[fpga\]"'):
        ns.build(bundle)


def test_a_bundle_with_no_board_and_one_for_vivado(tmp_path, loaders):
    with pytest.raises(ns.InputError, match="no board; export again with --board"):
        ns.build(ns.export(NETWORK, tmp_path))
    ns.export(NETWORK, tmp_path, board="arty")
    with pytest.raises(ns.InputError, match=r"vivado -mode batch -source board/vivado.tcl"):
        ns.build(tmp_path)
    lines = (tmp_path / "board" / "vivado.tcl").read_text().splitlines()
    read = [line.split()[-1].rstrip("]") for line in lines if line.startswith("read_")]
    assert len(read) == 4 and all(list(tmp_path.glob(pattern)) for pattern in read)

    (bitstream := tmp_path / lines[-1].split()[-1]).parent.mkdir()
    bitstream.touch()
    ns.program(tmp_path)
    assert json.loads((loaders / "called").read_text()) == ["openFPGALoader", "-b", "arty_a7_35t", str(bitstream)]
    os.utime(bitstream, (0, 0))
    with pytest.raises(ns.InputError, match="out of date; run `vivado"):
        ns.program(tmp_path)


def test_program_calls_the_loader(bundle, loaders, monkeypatch, capsys):
    bitstream = str(bundle / "build" / "layers.bin")
    monkeypatch.chdir(bundle)
    assert main(["program", ".", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["flash"] is True
    assert json.loads((loaders / "called").read_text()) == ["iceprog", bitstream]

    other = BOARDS["tang-nano-9k"]
    loading = {"loader": other.loader, "to_ram": other.to_ram, "to_flash": other.to_flash}
    monkeypatch.setitem(BOARDS, "icebreaker", replace(BOARDS["icebreaker"], **loading))
    for flags, more in ([], []), (["--flash"], ["-f"]):
        assert main(["program", ".", *flags]) == 0
        assert json.loads((loaders / "called").read_text()) == ["openFPGALoader", "-b", "tangnano9k", *more, bitstream]


def test_program_names_a_loader_that_fails_or_is_absent(bundle, loaders):
    stand_in(loaders / "iceprog", 'print("No FTDI device.\\nABORT."); exit(2)')
    with pytest.raises(ns.CheckError, match=r"No FTDI device.*is the iCEBreaker plugged in"):
        ns.program(bundle)
    (loaders / "iceprog").unlink()
    with pytest.raises(ns.MissingToolError, match=r"iceprog is not on the PATH; .* fpga-icestorm.* needed for"):
        ns.program(bundle)


def test_a_bitstream_outlives_the_same_export_and_no_other(bundle, loaders):
    ns.program(ns.export(NETWORK, bundle, board="icebreaker"))
    (loaders / "called").unlink()
    with pytest.raises(ns.InputError, match="out of date; run `neurosim build`"):
        ns.program(ns.export(NETWORK, bundle, board="icebreaker", baud=1_000_000))
    assert not (loaders / "called").exists()
