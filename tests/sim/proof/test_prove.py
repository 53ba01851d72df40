"""`ns.prove` and `neurosim prove`, on bundles as users make them."""

import json
import re
import shutil

import numpy as np
import pytest
from sklearn.datasets import load_digits

import neurosim as ns
from neurosim.cli.app import main
from neurosim_sim.proof import prove as proving
from neurosim_sim.proof.doubt import Doubt

FULL = pytest.mark.full
RNG = np.random.default_rng(0)
BITS = RNG.integers(0, 2, (4, 24))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    model = ns.Perceptron().fit([[0, 0], [0, 1], [1, 0]], [0, 1, 2])
    return ns.export(model, tmp_path_factory.mktemp("exported"), name="sorter")


@pytest.fixture
def bundle(exported, tmp_path):
    return type(exported).open(shutil.copytree(exported, tmp_path / "a b; 'c' $d"))


def command(capsys, *arguments):
    status = main(["prove", *map(str, arguments), "--json"])
    printed = capsys.readouterr()
    assert printed.err.count("\n") == bool(status)
    return status, json.loads(printed.out)


def wrap(bundle, **ports):
    """Put a new top module around the core. Each of `ports` is then an expression of the core's own, `inner_PORT`."""
    (path,) = bundle.verilog
    top = bundle.top
    design = bundle.design
    directions = {"clk": ("input", 1), "rst": ("input", 1), "response_ready": ("input", 1)}
    for stream, frame in design.inputs.items():
        directions |= {f"{stream}_payload": ("input", frame.width), f"{stream}_valid": ("input", 1)}
        directions[f"{stream}_ready"] = ("output", 1)
    for stream, frame in design.outputs.items():
        directions |= {f"{stream}_payload": ("output", frame.width), f"{stream}_valid": ("output", 1)}
    declared = ", ".join(f"{direction} [{width - 1}:0] {name}" for name, (direction, width) in directions.items())
    lines = [f"module {top}({declared});", ports.pop("more", "")]
    lines += [f"wire [{width - 1}:0] inner_{name};" for name, (_, width) in directions.items()]
    for name, (direction, _) in directions.items():
        target, source = (f"inner_{name}", name) if direction == "input" else (name, f"inner_{name}")
        lines.append(f"assign {target} = {ports.get(name, source)};")
    lines += [f"inner core({', '.join(f'.{name}(inner_{name})' for name in directions)});", "endmodule"]
    path.write_text(re.sub(rf"(?m)^module {top}\b", "module inner", path.read_text()))
    (path.parent / "outer part.v").write_text("\n".join(lines))


@FULL
def test_a_proof_says_what_it_proved_and_what_it_assumed(bundle, capsys):
    wrap(bundle)
    status, result = command(capsys, bundle.folder)
    assert (status, result["proved"], "counterexample" in result) == (0, True, False)
    assert "each of the 2^32 requests" in result["claims"][0]
    assert "reset" in result["assumptions"][0]


def test_a_fault_on_one_input_in_four_billion_is_found(bundle, capsys):
    wrap(bundle, request_payload="request_payload == 32'h12345678 ? 32'h0 : request_payload")
    status, result = command(capsys, bundle.folder)
    assert (status, result["proved"]) == (1, False)
    assert result["counterexample"]["inputs"] == {"x": [0x5678, 0x1234]}
    assert result["counterexample"]["mismatch"]["signal"].startswith("layer1_sums")


@FULL
@pytest.mark.parametrize(
    ("ports", "claim"),
    [
        ({"response_ready": "1"}, "request_ready is high unless"),
        ({"request_ready": "1"}, "response_valid is high once"),
        ({"rst": "0"}, "a reset clears"),
        ({"request_valid": "request_valid & request_payload[0]"}, "response_valid is high once"),
        ({"response_payload": "response_ready ? inner_response_payload : 2'h0"}, "response.winner"),
        ({"response_payload": "request_ready ? inner_response_payload : 2'h0"}, "stays until it is taken"),
        ({"layer1_sums_valid": "inner_layer1_sums_valid | ~request_ready"}, "low in a stall"),
    ],
)
def test_a_fault_in_the_handshake_is_not_proved(bundle, ports, claim):
    wrap(bundle, **ports)
    with pytest.raises((ns.CheckError, ns.LimitError)) as caught:
        ns.prove(bundle)
    assert claim in caught.value.result.reason


@FULL
def test_one_flag_with_no_reset_is_refuted(bundle):
    (path,) = bundle.verilog
    path.write_text(path.read_text().replace("if (rst) outputs_valid", "if (1'h0) outputs_valid"))
    with pytest.raises(ns.CheckError, match="REFUTED") as caught:
        ns.prove(bundle)
    assert "a reset clears" in caught.value.result.reason


@FULL
def test_a_fault_that_the_simulator_does_not_show_is_not_reported(bundle, monkeypatch):
    def mistaken(*_):
        raise Doubt("a mistake", {"x": np.array([[1, 2]])})

    monkeypatch.setattr(proving, "prove_circuit", mistaken)
    with pytest.raises(ns.LimitError, match="NOT PROVED: a mistake; no input was found") as caught:
        ns.prove(bundle)
    assert caught.value.result.counterexample is None


def test_verilog_that_cannot_be_modelled_has_status_2(bundle, capsys):
    wrap(bundle, more="initial $finish;")
    status, result = command(capsys, bundle.folder)
    assert (status, result["proved"]) == (2, False)
    assert result["reason"].startswith("outer part.v:2 has '$finish;'")


def test_running_out_of_time_has_status_2(bundle, capsys):
    status, result = command(capsys, bundle.folder, "--minutes", 1e-4)
    assert (status, result["proved"]) == (2, False)
    assert "time ran out" in result["reason"]


@pytest.mark.parametrize("minutes", [0, -1, float("nan"), "soon"])
def test_a_time_must_be_above_zero(bundle, minutes):
    with pytest.raises(ns.InputError, match="minutes"):
        ns.prove(bundle, minutes=minutes)


def test_a_missing_solver_is_named(bundle, monkeypatch):
    monkeypatch.setattr(proving, "find_spec", lambda name: None)
    with pytest.raises(ns.MissingToolError, match=r"\[prove\]"):
        ns.prove(bundle)


def network():
    net = ns.Network()
    net.connect(net.input("x", [[0, 1]]), net.population("o", 1, ns.Threshold()), [[1], [1]])
    return net


@pytest.mark.parametrize(
    ("thing", "options", "name"),
    [
        (lambda: ns.Hopfield().fit([[1, 0, 1]]), {}, "Hopfield"),
        pytest.param(network, {"form": "folded"}, "folded", marks=FULL),
        pytest.param(network, {"form": "fabric"}, "fabric", marks=FULL),
        pytest.param(network, {"form": "wired"}, "wired", marks=FULL),
    ],
)
def test_other_cores_are_refused_by_name(thing, options, name, tmp_path, capsys):
    status, result = command(capsys, ns.export(thing(), tmp_path, **options).folder)
    assert (status, result["proved"]) == (2, False)
    assert name.lower() in result["reason"].lower()


@FULL
def test_art1s_comparison_is_proved_and_a_wrong_tie_in_it_refuted(tmp_path):
    bundle = ns.export(ns.ART1(vigilance=0.75).fit(BITS), tmp_path)
    proof = ns.prove(bundle)
    assert proof.subject == "the comparison layer of the art1 core"
    assert "search" in proof.assumptions[0]

    (path,) = bundle.verilog
    path.write_text(path.read_text().replace(" >= ", " > "))
    with pytest.raises(ns.CheckError, match=r"match\.resonates is 0") as caught:
        ns.prove(bundle)
    inputs = caught.value.result.counterexample.inputs
    assert 4 * np.dot(inputs["x"], inputs["template"]) == 3 * sum(inputs["x"])


@FULL
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (ns.Backprop(hidden=(6,), epochs=2), {"form": "shared"}),
        (ns.Backprop(hidden=(4, 3), activation="relu", epochs=2), {"outputs": "scores"}),
        (ns.BackpropRegressor(hidden=(3,), epochs=2), {}),
    ],
    ids=["shared", "scores", "regressor"],
)
def test_trained_models_are_proved(model, options, tmp_path):
    images, digits = load_digits(return_X_y=True)
    assert ns.prove(ns.export(model.fit(images[:, 20:28], digits), tmp_path, **options))
