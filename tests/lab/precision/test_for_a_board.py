"""The most accurate design that fits."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_wine
from sklearn.neural_network import MLPClassifier

import neurosim as ns
from neurosim.lab.precision.bits import memory_bits
from neurosim.lab.precision.search import FormatSearch, PrecisionWarning
from tests.files.nir_graphs import DT, detector
from tests.hdl.fpga.board_files import write_board

pytestmark = pytest.mark.filterwarnings("ignore:.*did not fit", "ignore:.*converged", "ignore:only")

WINE = load_wine(return_X_y=True)
PATTERNS = ns.random_patterns(5, 32)


@dataclass
class Memory:
    """A chip that holds so many bits, and has no other limit."""

    bits: int

    def fits(self, model):
        return sum(memory_bits(model).values()) <= self.bits

    def shortfall(self, model):
        return "it is too large"


def best_in(bits, model, X, y=None, tune=False):
    return FormatSearch(model, X, y, tune, "half-even", 0.3, 0).most_accurate_on(Memory(bits))


@pytest.mark.parametrize("bits", [90, pytest.param(130, marks=pytest.mark.full)])
def test_no_design_that_fits_is_much_more_accurate(bits):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 8))
    model = ns.BackpropRegressor((), epochs=3).fit(X, X @ rng.normal(size=8))
    later = rng.normal(size=(2000, 8))

    def error(narrowed):
        return np.std(narrowed.predict(later) - model.predict(later))

    rivals = []
    for inputs, weights, biases in product(range(3, 10), range(3, 10), (2, 6)):
        outputs = bits - 8 * inputs - 8 * weights - biases
        if 2 <= outputs < 18:
            widths = {"inputs": inputs, "weights": weights, "biases": biases, "activations": outputs}
            rivals.append(ns.narrow(model, X, widths))
    chosen = best_in(bits, model, X)
    assert all(map(Memory(bits).fits, [chosen, *rivals]))
    assert error(chosen) <= 1.1 * min(map(error, rivals))


def test_a_tight_chip_gets_a_design_that_beats_every_uniform_one_that_fits(digits):
    model, (X, y), later = digits
    chosen = best_in(8000, model, X, y)
    assert chosen.precision_["memory_bits"] <= 8000
    assert chosen.precision_["best_uniform"]["bits"] == 3  # there are 2,506 values
    assert chosen.score(*later) > max(ns.narrow(model, X, bits).score(*later) for bits in (2, 3))


@pytest.mark.full
def test_room_to_spare_is_left_empty(digits):
    model, (X, y), (later, _) = digits
    chosen = best_in(10**9, model, X, y, tune=True)
    assert np.mean(chosen.predict(later) == model.predict(later)) >= 0.995
    assert chosen.precision_["memory_bits"] < 0.6 * sum(memory_bits(model).values())


FAMILIES = {
    "perceptron": (ns.Perceptron(), *WINE),
    "hopfield": (ns.Hopfield("pseudo-inverse"), PATTERNS, None),
    "float backprop": (ns.Backprop(6, epochs=20, format="float"), *WINE),
    "regressor": (ns.BackpropRegressor(6, epochs=10), *load_diabetes(return_X_y=True)),
    "statistical": (ns.Statistical(3, epochs=5), *WINE),
    "kohonen": (ns.Kohonen(6, epochs=3), WINE[0], None),
    "counterprop": (ns.CounterpropClassifier(9, epochs=3), *WINE),
    "bam": (ns.BAM(), PATTERNS, ns.random_patterns(5, 16, 1)),
    "on the fabric": (ns.Hopfield(clock="synchronous"), PATTERNS, None),
}


@pytest.mark.full
@pytest.mark.parametrize(("model", "X", "y"), FAMILIES.values(), ids=FAMILIES)
def test_every_family_with_a_core_exports_as_the_result_says(model, X, y, tmp_path):
    check_export(ns.precision(model.fit(X, y), X, y, board="iCEBreaker"), tmp_path)


@pytest.mark.full
def test_a_spiking_model_exports_as_the_result_says(tmp_path):
    X, y = detector(tmp_path / "detector.nir")
    check_export(ns.precision(ns.from_nir(tmp_path / "detector.nir", dt=DT), X, y, board="icebreaker"), tmp_path)


def check_export(chosen, folder):
    found = chosen.precision_
    assert found["board"] == "icebreaker"
    assert found["met"]
    assert found["drop"] <= 0.005
    assert found["capacity"] == {"luts": 5280, "brams": 30, "dsps": 8, "sprams": 4}
    assert all(found["usage"][resource] <= most for resource, most in found["capacity"].items())
    ns.save(chosen, folder / "chosen.npz")
    assert ns.load(folder / "chosen.npz").precision_ == found
    assert ns.export(folder / "chosen.npz", folder / "core", board="icebreaker").manifest.options == found["options"]


def test_a_max_drop_checks_the_result(digits, monkeypatch):
    model, (X, y), _ = digits
    monkeypatch.setattr("neurosim_hdl.fpga.budget.BoardBudget.fits", Memory(5100).fits)
    with pytest.warns(PrecisionWarning, match="past the 0.005 allowed; use a larger board"):
        assert not ns.precision(model, X, y, 0.005, board="icebreaker", tune=False).precision_["met"]


def test_what_cannot_go_on_the_board_is_refused_with_the_cause():
    patterns = ns.random_patterns(3, 800)
    with pytest.raises(ns.LimitError, match=r"even with 2 bits.*block RAMs \(of 30\).*larger board"):
        ns.precision(ns.Hopfield().fit(patterns), patterns, board="icebreaker")
    with pytest.raises(ns.InputError, match="LinearAssociator has no core"):
        ns.precision(ns.LinearAssociator().fit(*WINE), *WINE, board="icebreaker")
    with pytest.raises(ns.InputError, match="did you mean 'icebreaker'"):
        ns.precision(ns.Perceptron().fit(*WINE), *WINE, board="icebraker")


ICESTICK = {"name": "iCEstick", "chip": "iCE40HX1K", "package": "tq144", "speed": None, "oscillator_mhz": 12}
ICESTICK["pins"] = {"clk": 21, "rx": 9, "tx": 8}


@pytest.mark.full
def test_a_network_that_had_to_be_narrowed_to_fit_a_small_board_builds(digits, tmp_path):
    _, (X, y), later = digits
    board = write_board(tmp_path, **ICESTICK)
    wide = ns.from_sklearn(MLPClassifier(128, max_iter=30, learning_rate_init=0.005, random_state=0).fit(X, y), X)
    for too_large in (wide, ns.narrow(wide, X, 8)):
        with pytest.raises(ns.InputError, match="cannot fit the iCEstick"):
            ns.export(too_large, tmp_path / "core", board=board)
    chosen = ns.precision(wide, X, y, board=board)
    assert chosen.precision_["board"] == "iCEstick"
    assert chosen.score(*later) >= wide.score(*later) - 0.02
    built = ns.build(ns.export(chosen, tmp_path / "core", board=board)).as_dict()
    assert Path(built["bitstream"]).name.endswith(".bin")
    assert built["brams"] == chosen.precision_["usage"]["brams"]
