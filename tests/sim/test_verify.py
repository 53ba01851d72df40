import re
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import neurosim as ns
from neurosim_hdl import script
from neurosim_hdl.bundle import Bundle
from neurosim_hdl.fpga.tools import find_program
from neurosim_sim import playback
from neurosim_sim.playback import play
from neurosim_sim.verify import VerificationPlan
from tests.hdl.checking import plain_bench

PATTERNS = [[1, 0, 1, 0, 1], [1, 1, 1, 0, 0], [0, 1, 1, 0, 1]]
CORES = ["hopfield", "bam", "art1", "pipelined", "folded"]
COCOTB_SETTINGS = {
    "WAVES": "1",
    "GUI": "qt",
    "COCOTB_TEST_FILTER": "no_such_test",
    "COCOTB_TESTCASE": "no_such_test",
    "COCOTB_LIST_TESTS": "1",
    "COCOTB_RESOLVE_X": "zeros",
    "COCOTB_TRUST_INERTIAL_WRITES": "1",
    "RANDOM_SEED": "lucky",
    "COVERAGE": "1",
    "SIM_CMD_PREFIX": "no-such-program",
    "GPI_EXTRA": "no-such-library",
    "PYGPI_USERS": "no_such_module:main",
}
STORED_LINE = re.compile(r"^ +\w+\[\d+\] = .*$", re.MULTILINE)


def layers():
    net = ns.Network()
    net.input("x", [[0, 0, 0]], format="s3/0")
    net.population("hidden", 2, ns.Threshold(theta=[1, 0]))
    net.population("o", 2, ns.Threshold(theta=0.5))
    net.connect("x", "hidden", [[1, -2], [0, 3], [-4, 1]])
    net.connect("hidden", "o", [[1, 0], [-1, 1]])
    return net


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    things = {
        "hopfield": (ns.Hopfield().fit(PATTERNS[:2]), {"lanes": 3}),
        "bam": (ns.BAM().fit([[1, 0], [1, 1]], [[1, 0], [0, 0]]), {}),
        "art1": (ns.ART1().fit(PATTERNS), {"capacity": 4}),
        "pipelined": (layers(), {}),
        "folded": (layers(), {"lanes": 1}),
    }
    folder = tmp_path_factory.mktemp("bundles")
    return {name: ns.export(thing, folder / name, **options) for name, (thing, options) in things.items()}


@pytest.fixture
def copy(exported, tmp_path):
    return lambda name: Bundle.open(shutil.copytree(exported[name], tmp_path / name))


def edit(bundle, pattern, replacement):
    (path,) = bundle.verilog
    text, count = re.subn(pattern, replacement, path.read_text(), count=1)
    assert count == 1
    path.write_text(text)


def failure(bundle, **options):
    with pytest.raises(ns.CheckError) as caught:
        ns.verify(bundle, exhaustive=False, **options)
    assert not caught.value.result
    assert "\n" not in str(caught.value)
    return str(caught.value)


def each_low_bit_changed(bundle):
    """Leaves the Verilog on disk with one stored number changed, for each in turn. Yields its line."""
    (path,) = bundle.verilog
    text = path.read_text()
    for line in STORED_LINE.finditer(text):
        numbers = re.finditer(r"(-?)(\d+'s?d)(\d+)", line[0])
        changes = [(n.span(), n[2], int(n[1] + n[3]) ^ 1) for n in numbers]
        changes = [(span, f"{'-' * (value < 0)}{base}{abs(value)}") for span, base, value in changes]
        if bits := re.search(r"'b([01]+)", line[0]):
            changes = [((k, k + 1), "10"[int(line[0][k])]) for k in range(*bits.span(1))]
        for (start, end), number in changes:
            path.write_text(text[: line.start() + start] + number + text[line.start() + end :])
            yield line[0].strip()


@pytest.mark.full
@pytest.mark.parametrize("name", CORES)
def test_an_untouched_bundle_passes_on_every_input(exported, name):
    result = ns.verify(exported[name])
    assert result
    assert (result.mismatches, result.first, result.exhaustive) == (0, None, True)
    assert result.checked > 2 ** exported[name].design.input_bits


@pytest.mark.parametrize("name", CORES)
def test_the_vectors_alone_catch_the_low_bit_of_every_weight(copy, name):
    bundle = copy(name)
    outcomes = [(line, plain_bench(bundle.folder).returncode) for line in each_low_bit_changed(bundle)]
    assert len(outcomes) == sum(store.values.size for store in bundle.design.stores)
    assert [line for line, status in outcomes if not status and not line.endswith("'b000000;")] == []


@pytest.mark.parametrize("every", [False, pytest.param(True, marks=pytest.mark.full)])
@pytest.mark.parametrize("name", CORES)
def test_verify_names_the_weight_that_was_changed(copy, name, every):
    bundle = copy(name)
    for number, line in enumerate(each_low_bit_changed(bundle)):
        if every or number == 5:
            assert f"FAILED at tick 0: {line.split()[0]}" in failure(bundle)


def test_the_report_has_both_values(copy):
    edit(bundle := copy("pipelined"), r"(layer1_weights\[1\] = \{3'sd)3", r"\g<1>2")
    assert "layer1_weights[1][1] is 2, and the model has 3" in failure(bundle)


@pytest.mark.parametrize(
    ("name", "operator", "other", "signal"),
    [
        ("hopfield", r"\+ (.*operand_0)", r"- \1", r"local\.fields\[\d\]"),
        ("art1", " >= ", " > ", r"match\.resonates"),
        ("art1", r" & (\\?template)", r" | \1", r"match\.overlap"),
        ("pipelined", r"\) \* ", ") + ", r"layer1_sums\.sum\[0\]"),
        ("folded", r"(product0__\d+\)) - ", r"\1 + ", r"layer1_sums\.sum\[\d\]"),
    ],
)
def test_a_changed_operator_is_named_by_tick_and_signal(copy, name, operator, other, signal):
    edit(bundle := copy(name), operator, other)
    assert re.search(rf"at tick \d+, request \d+: {signal} is -?\d+, and the model has -?\d+", failure(bundle))


@pytest.mark.parametrize(
    ("port", "value", "message"),
    [
        ("response_valid", "0", "response_valid is still 0 (the core hangs)"),
        ("{request_ready, request_valid}", "0", "is still 0 (the core hangs)"),
        ("response_valid", "1", "response"),
        ("response_payload", "'bx", "response is undefined (x or z)"),
    ],
)
def test_a_stuck_port_fails(copy, port, value, message):
    edit(bundle := copy("hopfield"), "endmodule", f"initial force {port} = {value};\nendmodule")
    assert message in failure(bundle)
    assert plain_bench(bundle.folder).returncode != 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("initial #100 $finish;", "the simulation checked nothing"),
        ("reg spin = 0; initial #100 forever spin = ~spin;", "simulated time stopped"),
        ("this is no Verilog", "iverilog cannot build the Verilog"),
    ],
)
def test_a_simulation_that_does_not_end_well_fails(copy, line, message, monkeypatch):
    monkeypatch.setattr(script, "FROZEN_SECONDS", 1)
    edit(bundle := copy("hopfield"), r"(?s)(.*)endmodule", rf"\1{line}\nendmodule")
    assert message in failure(bundle)


@pytest.mark.parametrize("stage", [2, *(pytest.param(stage, marks=pytest.mark.full) for stage in (1, 3))])
def test_a_stage_that_a_reset_does_not_empty_fails(copy, stage):
    """The first stage empties itself, since the bench offers no request during a reset."""
    edit(bundle := copy("pipelined"), rf"(?s)\A((?:.*?if \(rst\)){{{stage}}}.*?)if \(rst\)", r"\1if (1'h0)")
    assert failure(bundle)


def test_a_bench_that_runs_no_test_fails(exported, monkeypatch):
    run_module = playback.run_module
    monkeypatch.setattr(playback, "run_module", lambda _, *rest, **how: run_module("json", *rest, **how))
    assert "checked nothing" in failure(exported["hopfield"])


@pytest.mark.full
def test_settings_for_other_cocotb_benches_change_nothing(exported, copy, monkeypatch):
    bundle = exported["hopfield"]
    plain = ns.verify(bundle)
    for name, value in COCOTB_SETTINGS.items():
        monkeypatch.setenv(name, value)
    assert ns.verify(bundle) == plain
    with ns.connect(bundle, "simulator") as board:
        assert board.recall(PATTERNS[:1]).tolist() == PATTERNS[:1]
    assert subprocess.run([sys.executable, bundle.file("sim/bench.py")], capture_output=True).returncode == 0
    edit(broken := copy("hopfield"), "endmodule", "initial force response_payload = 'bx;\nendmodule")
    assert "response is undefined" in failure(broken)


def test_a_bench_that_is_given_no_vectors_fails(exported):
    bundle = exported["hopfield"]
    trial = replace(VerificationPlan.of(bundle), steps=[])
    with pytest.raises(ns.CheckError, match="the bench checked nothing"):
        trial.judge(play(bundle.design, [], bundle.verilog)).require()


def test_expected_values_come_from_the_saved_model_not_from_the_vectors(copy, tmp_path):
    bundle = copy("hopfield")
    other = ns.export(ns.Hopfield().fit(PATTERNS[1:]), tmp_path / "other", lanes=3)
    for part in "rtl", "sim":
        shutil.copytree(other.folder / part, bundle.folder / part, dirs_exist_ok=True)
    assert plain_bench(bundle.folder).returncode == 0
    assert "weights[0]" in failure(bundle)


def test_the_answers_are_compared_with_the_models_own_recall(exported, monkeypatch):
    monkeypatch.setattr(ns.Hopfield, "recall", lambda self, X: 1 - np.asarray(X))
    assert "answers[0, 0] is 1, and the model has 0" in failure(exported["hopfield"], data=PATTERNS[:1])


def test_junit_and_a_waveform_are_written_pass_or_fail(copy, tmp_path):
    bundle, junit, vcd = copy("art1"), tmp_path / "out.xml", tmp_path / "out.vcd"
    ns.verify(bundle, PATTERNS, junit=junit)
    assert ElementTree.parse(junit).find("testsuite").get("failures") == "0"
    edit(bundle, " >= ", " > ")
    failure(bundle, junit=junit, vcd=vcd)
    assert "match.resonates" in ElementTree.parse(junit).find(".//testcase[@name='match']/failure").get("message")
    assert re.search(r"\$var \w+ 1 \S+ response_valid \$end", vcd.read_text())


def test_bad_arguments_are_input_errors(exported, tmp_path):
    with pytest.raises(ns.InputError, match="is not a bundle"):
        ns.verify(tmp_path)
    with pytest.raises(ns.InputError, match="did you mean 'verilator'"):
        ns.verify(exported["art1"], simulator="verilater")
    with pytest.raises(ns.InputError, match="0 sample"):
        ns.verify(exported["art1"], np.zeros((0, 5)))


def test_a_simulator_is_sought_on_the_path_and_beside_python(exported, tmp_path, monkeypatch):
    programs, get_path = [Path(find_program(name)) for name in ("iverilog", "vvp")], sysconfig.get_path
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    monkeypatch.setattr(sysconfig, "get_path", lambda name: str(tmp_path) if name == "scripts" else get_path(name))
    with pytest.raises(ns.MissingToolError, match="iverilog is not on the PATH"):
        ns.verify(exported["art1"])
    for program in programs:
        (tmp_path / program.name).symlink_to(program)
    assert ns.verify(exported["art1"])


@pytest.mark.full
@pytest.mark.parametrize("name", ["art1", "folded"])
def test_verilator_passes_a_good_core(exported, name, tmp_path):
    assert ns.verify(exported[name], simulator="verilator", vcd=tmp_path / "out.vcd").mismatches == 0
    assert "response_valid" in (tmp_path / "out.vcd").read_text()


@pytest.mark.full
def test_verilator_fails_a_damaged_core(copy):
    edit(bundle := copy("pipelined"), r"\) \* ", ") + ")
    assert "layer1_sums" in failure(bundle, simulator="verilator")


@pytest.mark.full
@pytest.mark.filterwarnings("ignore")
def test_large_cores_export_and_verify(tmp_path):
    bits = np.random.default_rng(0).integers(0, 2, (40, 1024))
    for model in ns.Hopfield().fit(bits), ns.Perceptron().fit(bits[:, :784], np.arange(40) % 10):
        assert ns.verify(ns.export(model, tmp_path)).checked > 1000
