import json
import warnings
from html.parser import HTMLParser

import numpy as np
import onnx
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn.datasets import load_wine
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import neurosim as ns
from neurosim.cli.app import main

MARKUP = "<script>alert(1)</script>"
LABELS = np.array(["a&b", "<img src=x onerror=alert(1)>", "$\\frac$ 层 {{7*7}}"])


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href") or name.startswith("on")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, (X, y) = tmp_path_factory.mktemp("wine"), load_wine(return_X_y=True)
    with warnings.catch_warnings(action="ignore"):
        network = MLPClassifier(4, max_iter=60, learning_rate_init=0.02, random_state=0)
        original = make_pipeline(StandardScaler(), network).fit(X, LABELS[y])
    onnx.save(to_onnx(original, X[:1].astype(np.float32)), folder / "wine.onnx")
    table = pd.DataFrame(X, columns=[MARKUP, *"bcdefghijklm"]).assign(kind=LABELS[y])
    table.to_csv(folder / "wine.csv", index=False)
    assert (
        main(["import", *(str(folder / name) for name in ("wine.onnx", "wine.csv")), "-o", str(folder / "wide.npz")])
        == 0
    )
    return folder


@pytest.fixture
def run(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)

    def run(command, status=0):
        capsys.readouterr()
        assert main([*command.split(), "--json"]) == status
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out)

    return run


def test_from_an_onnx_file_to_verified_verilog_with_a_report_in_which_names_stay_text(run, folder):
    found = run("precision wide.npz wine.csv -o narrow.npz --report report.html")
    assert found["met"]
    assert found["weight_bits"] < found["uniform_16"]["weight_bits"]
    assert {row["signal"] for row in found["curves"]} == {"inputs", "weights", "biases", "activations"}
    run("export narrow.npz -o core")
    checked = run("verify core")
    assert checked["checked"] > 0 == checked["mismatches"]
    page = Page(folder / "report.html")
    assert all(text in page.text for text in [MARKUP, *LABELS, *found["formats"].values()])
    assert f"{found['weight_bits']:,} bits" in page.text
    assert "script" not in page.tags
    assert [link[:22] for link in page.links] == ["data:image/png;base64,"] * 3
    assert "has no build" in run("precision wide.npz wine.csv --report report.html --hardware core", 2)


def test_the_text_and_the_page_give_the_board_the_intervals_and_the_price_of_a_bit(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    assert main(["precision", "wide.npz", "wine.csv", "--board", "icebreaker", "-o", "fitted.npz"]) == 0
    text = capsys.readouterr().out
    fitted = ns.load("fitted.npz")
    ns.write_report(fitted, load_wine().data, path="fitted.html", curves=[])
    found = fitted.precision_
    expected = [
        "icebreaker",
        f"form {found['options']['form']}",
        f"{found['usage']['luts']:,} of 5,280",
        "{:.4f} to {:.4f}".format(*found["interval"]),
        "{:+.4f} to {:+.4f}".format(*found["one_bit_fewer"]["weights1"]["drop_interval"]),
    ]
    for shown in (text, Page(folder / "fitted.html").text):
        assert [part for part in expected if part not in shown] == []


def test_a_search_that_was_saved_with_no_intervals_is_still_reported(folder, tmp_path):
    X = load_wine().data
    chosen = ns.precision(ns.load(folder / "wide.npz"), X, max_drop=0.1)
    found = chosen.precision_
    for key in ("original_interval", "drop_interval", "one_bit_fewer", "board"):
        del found[key]
    for design in (found, found["best_uniform"], found["uniform_16"]):
        del design["interval"]
    ns.write_report(chosen, X, path=tmp_path / "report.html", curves=[])
    assert "within the allowed loss of 0.1" in Page(tmp_path / "report.html").text


@pytest.mark.full
def test_columns_in_any_order_give_the_same_design_and_targets_are_optional(run, folder):
    table = pd.read_csv(folder / "wine.csv")
    table.iloc[:, ::-1].to_csv(folder / "reversed.csv", index=False)
    table.iloc[:, :-1].to_csv(folder / "bare.csv", index=False)
    table.assign(kind=table["kind"].where(table.index % 3 > 0, "a&b")).iloc[:, ::-1].to_csv(
        folder / "noisy.csv", index=False
    )
    usual = run("precision wide.npz wine.csv --target kind")
    assert run("precision wide.npz reversed.csv") == usual
    assert run("precision wide.npz bare.csv")["original_score"] == 1
    assert run("precision wide.npz noisy.csv")["original_score"] < 0.9


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("precision wide.npz wine.csv -o wide.npz", "is an input"),
        ("precision wide.npz wine.csv --target b", "--target"),
        ("precision wide.npz wine.csv --max-drop 1", "half a point"),
        ("precision wide.npz wine.csv --board icebraker", "did you mean 'icebreaker'"),
        ("precision wide.npz wine.csv --learning", "--report"),
        ("import wine.csv wine.csv -o other.npz", "wine.csv: is damaged, cut short or not an ONNX"),
        ("import wine.onnx wine.csv -o other.npz --task regression", "import it as a classifier"),
    ],
)
def test_bad_input_is_one_line(run, command, message):
    assert message in run(command, 2).splitlines()[-1]


def test_a_report_shows_the_figures_of_a_build(folder, tmp_path):
    figures = {"top": "core", "board": "ulx3s", "luts": 1234, "brams": 2, "dsps": 3, "bitstream": "core.bit"}
    figures |= {"available": {"luts": 5000, "brams": 30, "dsps": 8}, "fmax_mhz": 61.25, "clock_mhz": 25}
    figures |= {"latency_cycles": 50, "latency_us": 2, "results_per_second": 5e5}
    X, path = load_wine().data, tmp_path / "report.html"
    ns.write_report(ns.load(folder / "wide.npz"), X, path=path, curves=[], hardware=figures, title=MARKUP)
    page = Page(path)
    assert all(text in page.text for text in ["1,234 of 5,000", "61.2 MHz", "placed and routed", MARKUP])
    assert "script" not in page.tags
