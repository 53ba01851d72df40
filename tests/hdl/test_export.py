import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import neurosim as ns
from neurosim_hdl.bundle import Bundle
from neurosim_hdl.choose import source_of
from neurosim_hdl.script import BenchStep
from tests.hdl.checking import check, plain_bench, responses

PATTERNS = [[1, 0, 1, 0, 1, 0], [1, 1, 1, 0, 0, 0]]


@pytest.fixture(scope="module")
def memory():
    return ns.Hopfield().fit(PATTERNS)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_bundle_has_its_parts_and_its_weights_can_be_read(memory, tmp_path):
    bundle = ns.export(memory, tmp_path / "new" / "bundle")
    files = contents(Path(bundle))
    assert {"README.md", "model.npz", "rtl/hopfield.v", "sim/bench.py", "sim/testbench.v"} < set(files)
    assert set(files) == {"bundle.json", *bundle.manifest.files}
    assert b"weights[0] = {-3'sd2, 3'sd0, -3'sd2, 3'sd2, 3'sd0, 3'sd1};" in files["rtl/hopfield.v"]
    assert re.search(rb"\| 6:6 +\| `settled`: 1 x unsigned 1-bit", files["README.md"])
    assert ns.load(bundle.folder / "model.npz").recall(PATTERNS).tolist() == PATTERNS


def test_the_readme_has_all_that_a_host_needs_to_scale_its_features():
    model = ns.Perceptron().fit([[0, 0], [1, 1]], ["no", "yes"])
    scaling = replace(model.chain_.input_scaling, offset=[1, 2], gain=[3, 4], bounds=np.array([[0, 0], [5, 6]]))
    model.chain_ = replace(model.chain_, input_scaling=scaling)
    text = source_of(model).describe()
    for line in "offset = [1.0, 2.0]", "gain = [3.0, 4.0]", "upper bounds = [5", "['no', 'yes']":
        assert line in text


def test_the_bundle_checks_itself_without_neurosim(memory, tmp_path):
    folder = ns.export(memory, tmp_path / "with space é").folder
    for flags in ["-g2005"], ["-g2012"]:
        assert re.match(r"PASS: checked \d{3,} words", plain_bench(folder, *flags).stdout)
    assert "neurosim" not in (folder / "sim/bench.py").read_text()
    bench = [sys.executable, folder / "sim/bench.py"]
    assert subprocess.run(bench, capture_output=True).returncode == 0

    (folder / "sim/vectors.txt").write_text("")
    assert subprocess.run(bench, capture_output=True).returncode != 0
    result = plain_bench(folder)
    assert result.returncode != 0
    assert "FAIL: checked 0 words" in result.stdout


@pytest.mark.full
def test_exporting_twice_gives_the_same_bytes_and_no_paths(memory, tmp_path):
    ns.export(memory, tmp_path / "here")
    again = "import neurosim as ns; ns.export(ns.load('here/model.npz'), 'there')"
    subprocess.run([sys.executable, "-c", again], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "7"}, check=True)
    files = contents(tmp_path / "here")
    assert files == contents(tmp_path / "there")
    for path in tmp_path, Path(ns.__file__).parents[1], sys.prefix, "/home/":
        assert not [name for name, content in files.items() if os.fsencode(path) in content]


def test_exporting_again_replaces_our_files_and_keeps_the_others(memory, tmp_path):
    (tmp_path / "rtl").mkdir()
    (tmp_path / "rtl/mine.v").write_text("// mine")
    ns.export(memory, tmp_path)
    ns.export(ns.ART1().fit(PATTERNS), tmp_path)
    assert sorted(contents(tmp_path / "rtl")) == ["art1.v", "mine.v"]
    assert Bundle.open(tmp_path).top == "art1"


@pytest.mark.parametrize("name", ["README.md", "bundle.json", "sim"])
def test_a_file_that_is_in_the_way_stops_the_export(memory, name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ns.InputError, match=name):
        ns.export(memory, tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


def test_a_manifest_cannot_have_files_outside_the_bundle_removed(memory, tmp_path):
    (tmp_path / "precious").write_text("mine")
    path = ns.export(memory, tmp_path / "bundle").folder / "bundle.json"
    manifest = json.loads(path.read_text())
    path.write_text(json.dumps(manifest | {"files": [*manifest["files"], "../precious"]}))
    ns.export(memory, tmp_path / "bundle")
    assert (tmp_path / "precious").read_text() == "mine"


def test_another_model_is_loaded_with_no_rebuild(memory, tmp_path):
    bundle = ns.export(memory, tmp_path / "bundle", weight_bits=5, lanes=4)
    other = ns.Hopfield().fit([[0, 0, 1, 1, 1, 0]] * 9)
    design, cues = bundle.design_for(other), np.array([[0, 0, 1, 1, 0, 0], [1, 1, 0, 0, 0, 0]])
    playback = check(bundle.design, tmp_path, [BenchStep.load(design.load_words()), *design.ask({"cue": cues})])
    assert responses(design, playback)["state"].tolist() == [[0, 0, 1, 1, 1, 0], [1, 1, 0, 0, 0, 1]]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (lambda: ns.Hopfield(clock="synchronous").fit(PATTERNS), {"form": "wired"}, "has no wired form"),
        (lambda: ns.Hopfield(form="continuous").fit(PATTERNS), {}, "the continuous form has no core"),
        (lambda: ns.BAM(form="competitive").fit(PATTERNS, [0, 1]), {}, "the competitive form has no core"),
        (lambda: ns.Perceptron(format="float").fit(PATTERNS, [0, 1]), {}, "format='float' has no core"),
        (lambda: ns.Hopfield(), {}, "this Hopfield is not fitted"),
        (lambda: ns.HammingNetwork(), {}, "HammingNetwork has no core"),
        (lambda: PATTERNS, {}, "a list cannot be exported"),
        (lambda: ns.Hopfield().fit(PATTERNS), {"lanes": 0}, "lanes is 0; give a whole number of at least 1"),
        (lambda: ns.Hopfield().fit(PATTERNS), {"lane": 2}, "did you mean 'lanes'"),
        (lambda: ns.Hopfield().fit(PATTERNS), {"weight_bits": 2}, "weight_bits is 2; give at least 3"),
        (lambda: ns.Hopfield().fit(PATTERNS), {"weight_bits": 99}, "past the limit of 32 bits"),
        (lambda: ns.ART1().fit(PATTERNS), {"capacity": 10**9}, "past the limit"),
        (lambda: ns.Perceptron().fit(PATTERNS, [0, 1]), {"form": "fold"}, "did you mean 'folded'"),
        (lambda: ns.Perceptron().fit(PATTERNS, [0, 1]), {"form": "shared", "lanes": 2}, "has no lanes"),
        (lambda: ns.Perceptron().fit(PATTERNS, [0, 1]), {"form": "fabric"}, "export model.network(x)"),
    ],
)
def test_what_has_no_core_is_refused_by_name_and_nothing_is_written(make, options, message, tmp_path):
    with pytest.raises(ns.InputError, match=re.escape(message)):
        ns.export(make(), tmp_path / "bundle", **options)
    assert not list(tmp_path.iterdir())
