import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris

import neurosim as ns
from neurosim_sim.recall import recall_on_rtl

pytestmark = pytest.mark.filterwarnings("ignore")
DIGITS, LABELS = load_digits(return_X_y=True)
BITS, IRIS = (DIGITS > 7).astype(int), load_iris()
FLOWERS, NAMES = IRIS.data, IRIS.target_names[IRIS.target]

CASES = {
    "hopfield": lambda: (ns.Hopfield("pseudo-inverse", format="s8/7").fit(BITS[:10]), 2 * BITS[:30] - 1),
    "hopfield-one-sweep": lambda: (ns.Hopfield(tie="low", max_sweeps=1).fit(BITS[:4]), BITS[:20] > 0),
    "bam": lambda: (ns.BAM().fit(BITS[:3, :32], BITS[:3, 32:40]), BITS[:20, :32]),
    "bam-labels": lambda: (ns.BAM(max_sweeps=1).fit(BITS[:3], ["a", "b", "c"]), BITS[:20]),
    "art1": lambda: (ns.ART1(0.6).fit(BITS[:40]), BITS[30:80]),
    "perceptron": lambda: (ns.Perceptron(epochs=5).fit(FLOWERS, NAMES), FLOWERS),
    "two-classes": lambda: (ns.Perceptron(epochs=5).fit(FLOWERS, NAMES == "setosa"), FLOWERS),
    "backprop": lambda: (ns.Backprop(epochs=3).fit(DIGITS, LABELS), DIGITS[:20]),
    "tanh": lambda: (ns.Backprop((4,), activation="tanh", epochs=20).fit(FLOWERS, NAMES), FLOWERS),
    "regressor": lambda: (ns.BackpropRegressor((4,), epochs=5).fit(FLOWERS[:, :2], FLOWERS[:, 2:]), FLOWERS[:, :2]),
    "kohonen": lambda: (ns.Kohonen(epochs=2).fit(FLOWERS), FLOWERS[::5]),
    "counterprop": lambda: (ns.Counterprop(epochs=2).fit(FLOWERS[:, :3], FLOWERS[:, 3]), FLOWERS[::5, :3]),
}
QUICK = ["hopfield", "hopfield-one-sweep", "bam-labels", "art1", "perceptron", "two-classes", "backprop"]


@pytest.mark.parametrize("name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.full) for n in CASES])
def test_the_verilog_answers_as_the_model_does(name):
    model, X = CASES[name]()
    expected, actual = model.predict(X), recall_on_rtl(model, X)
    np.testing.assert_array_equal(actual, expected, strict=True)
    assert len(np.unique(expected, axis=0)) > 1


@pytest.mark.full
@pytest.mark.parametrize("name", CASES)
def test_each_bundle_verifies(name, tmp_path):
    model, X = CASES[name]()
    assert ns.verify(ns.export(model, tmp_path), X[:10]).checks[-1].checked == 10


def test_a_recall_that_does_not_settle_warns():
    model = ns.Hopfield(max_sweeps=1).fit(BITS[:10])
    with pytest.warns(UserWarning, match="did not settle"):
        recall_on_rtl(model, BITS[:5])
