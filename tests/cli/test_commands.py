"""The commands of the core, as a user runs them."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import neurosim as ns
from neurosim.cli.app import main
from neurosim.models.kinds import KINDS
from tests.files.test_network_file import NETWORK, WEIGHTS


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.toml").write_text(NETWORK)
    return tmp_path


@pytest.fixture
def as_json(capsys):
    def run(line):
        assert main([*line.split(), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_run_writes_every_kind_of_file(as_json, engine, folder):
    result = as_json(f"run net.toml --ticks 12 --engine {engine} --events e.csv --vcd w.vcd --plot p.png --snapshot s")
    assert result["final"]["o"] == [1, 1, 0]
    assert result["weights"] == [[[1 + 1 / 16, 1 / 16, -1], [0.5 + 6 / 16, 1 + 4 / 16, 0]]]
    assert (result["verdict"], result["period"]) == ("unsettled", None)
    assert (folder / "e.csv").read_text() == "tick,population,index,value\n2,o,0,1\n"
    assert "$enddefinitions" in (folder / "w.vcd").read_text()
    assert Image.open("p.png").width > 600
    resumed, whole = as_json("run s --ticks 8"), as_json(f"run net.toml --ticks 20 --engine {engine}")
    assert resumed == whole
    assert as_json("run net.toml")["verdict"] == "fixed-point"


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        (WEIGHTS, "[[1, 0], [0, 1]]", "", "net.toml: [[connections]] 1: connection 'x->o': weights has shape"),
        (WEIGHTS, "[[1, 0, nan], [0, 1, 0]]", "", "weights[0, 2] is nan"),
        (WEIGHTS, "[[1, 0, 8], [0, 1, 0]]", "", "weights[0, 2] is 8, outside s8/4"),
        ("delay = 1", "delay = 0", "", "delay is 0"),
        ("bias", "bais", "", "unknown key 'bais'"),
        ("size = 3", "size = 10_000_001", "", "past the limit"),
        ("", "", "--ticks ten", "Invalid value for '--ticks'"),
        ("", "", "--engine rtl", "unknown engine"),
        ("", "", "--plot p.doc", "unknown picture format"),
        ("", "", "--vcd net.toml/w.vcd", "cannot be written"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_file(old, new, options, message, folder, capsys):
    (folder / "net.toml").write_text(NETWORK.replace(old, new))
    assert main(f"run net.toml --ticks 5 --events e.csv --json {options}".split()) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert message in printed.err
    assert [file.name for file in folder.iterdir()] == ["net.toml"]


def test_run_follows_the_equations_in_floats_to_a_tolerance(as_json, folder, capsys):
    (folder / "loop.toml").write_text(
        'populations.o = { size = 1, bias = 1, neuron = { type = "leaky", tau = 20, activation = "linear" } }\n'
        'connections = [{ from = "o", to = "o", weights = [[0.5]] }]'
    )
    loose = as_json("run loop.toml --engine float --tolerance 0.01")
    tight = as_json("run loop.toml --engine float --tolerance 1e-5 --events e.csv --vcd w.vcd")
    assert (loose["verdict"], tight["verdict"], tight["engine"]) == ("converged", "converged", "float")
    assert loose["ticks"] < tight["ticks"]
    assert tight["final"]["o"] == [pytest.approx(1 / (1 - 0.5), rel=1e-4)]
    as_json("run loop.toml --engine simpy --ticks 3 --tolerance 0.01 --snapshot s")
    assert main(["run", "s", "--tolerance", "0.02"]) == 2
    assert "tolerance 0.01; drop --tolerance" in capsys.readouterr().err


PATTERNS = "a,b,c,d,e,f,g,h\n1,1,1,1,0,0,0,0\n1,0,1,0,1,0,1,0\n"


@pytest.mark.parametrize("execution", ["compiled", "simpy", "rtl"])
def test_train_then_recall(execution, as_json, folder):
    (folder / "stored.csv").write_text(PATTERNS)
    (folder / "probe.csv").write_text("H;G;F;E;D;C;B;A\n1;0;0;0;1;1;1;1\n")
    assert as_json("train hopfield stored.csv -o m --set format=s4/0")["score"] == 1
    assert as_json(f"recall m probe.csv --engine {execution} -o out.csv")["outputs"] == [[1, 1, 1, 1, 0, 0, 0, 0]]
    assert (folder / "out.csv").read_text() == PATTERNS[:32]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_recalls_on_the_command_line_as_it_does_in_python(kind, as_json, folder):
    rows = np.tile([[1, 1, 0, 0, 1], [0, 0, 1, 1, 0]], (6, 1))
    np.savetxt("t.csv", rows, "%d", ",")
    as_json(f"train {kind} t.csv -o m --target 5")
    model = ns.load("m")
    assert (
        as_json("recall m t.csv")["outputs"]
        == (model.recall if hasattr(model, "recall") else model.predict)(rows[:, :4]).tolist()
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train hopfeld t.csv -o m", "did you mean 'hopfield'"),
        ("train hopfield t.csv -o m --set formt=s8/0", "did you mean 'format'"),
        ("train hopfield t.csv -o m", "binarize"),
        ("train perceptron t.csv -o m --target 9", "no column '9'"),
        ("train perceptron absent.csv -o m", "absent.csv: cannot be read"),
        ("train perceptron t.csv -o t.csv", "t.csv: is an input"),
        ("train perceptron t.csv -o m --size 2x2", "drop --size"),
        ("train hopfield t.csv -o m --target 1", "sample 1, column 2 is 9"),
        ("run net.toml --events net.toml", "net.toml: is an input"),
        ("run net.toml --ticks 1 --snapshot s.toml", "neurosim: s.toml: a saved file is a zip"),
        ("run net.toml --nodes t.csv", "drop --nodes"),
        ("recall net.toml t.csv", "not a model"),
        ("recall t.csv t.csv", "not a file that neurosim saved"),
    ],
)
def test_bad_training_and_recall(line, message, folder, capsys):
    (folder / "t.csv").write_text("3,9,1\n7,2,0\n")
    assert main(line.split()) == 2
    assert message in capsys.readouterr().err
    assert not (folder / "m").exists()


def test_a_score_that_is_undefined_is_null(as_json, folder):
    (folder / "t.csv").write_text("1,2,3.5\n")
    assert as_json("train backpropregressor t.csv -o m")["score"] is None


def test_a_setting_may_name_one_part_of_a_table(as_json, folder):
    (folder / "t.csv").write_text("3,9,1\n7,2,0\n")
    as_json("train backprop t.csv -o m --set formats.weights=8 --set formats.biases=9")
    assert ns.load("m").formats == {"weights": 8, "biases": 9}


@pytest.mark.parametrize(("edges", "labels"), [("ash,elm\nelm,ash\n", ["ash", "elm"]), ("10 2\n2 10\n", ["2", "10"])])
def test_a_list_of_edges_is_a_network(edges, labels, as_json, folder):
    (folder / "e.txt").write_text(edges)
    assert as_json("run e.txt")["labels"] == {"nodes": labels}
    assert as_json("attractors e.txt")["attractors"] == [
        {"states": [[1, 1]], "basin": 3},
        {"states": [[0, 0]], "basin": 1},
    ]
    (folder / "n.txt").write_text("{} 2\n{} 2\n".format(*labels))
    assert as_json("attractors e.txt --nodes n.txt")["attractors"] == [{"states": [[0, 0]], "basin": 4}]


def test_a_word_among_numbered_edges_is_refused(folder, capsys):
    (folder / "e.csv").write_text("source,target\n1,2\n2,yes\n3,1\n")
    assert main(["run", "e.csv"]) == 2
    assert "line 3: unknown PE 'yes'" in capsys.readouterr().err


def test_a_model_fitted_on_a_data_frame_finds_its_columns_quietly_and_keeps_their_names(folder, capsys):
    frame = pd.DataFrame({"a": [0, 0, 1, 1] * 10, "b": [0, 1] * 20})
    ns.save(ns.Perceptron().fit(frame, frame["a"]), "m")
    frame.assign(goal=frame["a"])[["b", "a", "goal"]].to_csv("t.csv", index=False)
    assert main(["recall", "m", "t.csv"]) == 0
    assert capsys.readouterr() == ("0\n0\n1\n1\n" * 10, "")
    assert main(["precision", "m", "t.csv", "-o", "narrow"]) == 0
    assert "feature names" not in capsys.readouterr().err
    assert ns.load("narrow").feature_names_in_.tolist() == ["a", "b"]


def test_the_demo_agrees_three_ways(as_json, folder):
    result = as_json("demo")
    assert (result["agree"], result["stable"], result["mismatches"]) == (True, 10, 0)
    assert list(result["recall_rates"]) == ["SimPy", "compiled", "Verilog"]
    assert (folder / result["picture"]).is_file()


def test_without_icarus_the_demo_says_what_it_did_not_check(as_json, monkeypatch, capsys):
    assert as_json("doctor")["tools"]["iverilog"]["found"]
    monkeypatch.setattr(shutil, "which", lambda name, **options: None)
    assert not as_json("doctor")["tools"]["iverilog"]["found"]
    assert main(["demo"]) == 0
    assert "NOT simulated or checked: iverilog is not on the PATH; install it" in capsys.readouterr().out


def test_help_imports_nothing_heavy():
    script = "import sys; from neurosim.cli.app import main; main(['--help']); sys.exit('numpy' in sys.modules)"
    assert "attractors" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_a_network_file_is_read_without_pandas(tmp_path):
    path = tmp_path / "pair.toml"
    path.write_text("version = 1\n[populations.o]\nsize = 2\n")
    flags = "EdgeListFlags(None, None, None, None, None)"
    script = f"from neurosim.cli.loading import *; load_network(Path({str(path)!r}), {flags}, 0)"
    subprocess.run([sys.executable, "-c", f"{script}; import sys; sys.exit('pandas' in sys.modules)"], check=True)
