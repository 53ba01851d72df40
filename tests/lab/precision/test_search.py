import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_wine

import neurosim as ns
from neurosim.lab.holdout import shuffled
from neurosim.lab.precision.bits import memory_bits
from neurosim.lab.precision.findings import search_of
from neurosim.lab.precision.search import PrecisionWarning

pytestmark = pytest.mark.filterwarnings("ignore:.*did not fit", "ignore:.*converged", "ignore:only")


@pytest.fixture(scope="module")
def chosen(digits):
    return ns.precision(digits[0], *digits[1])


def stored_bits(model):
    return sum(
        layer.weights.size * layer.weight_format.bits + layer.biases.size * layer.bias_format.bits
        for layer in model.chain_.layers
    )


def test_digits_lose_at_most_half_a_point_in_half_the_bits_and_beat_every_uniform_width(digits, chosen):
    model, (X, y), later = digits
    found = chosen.precision_
    assert found["met"]
    assert found["drop"] <= 0.005
    # One answer in 540 is worth 0.2 of a point, so a single design passes or fails by chance now and then.
    designs = [chosen, *(ns.precision(model, X, y, seed=seed) for seed in (1, 2))]
    assert model.score(*later) - np.mean([design.score(*later) for design in designs]) <= 0.005
    assert found["weight_bits"] == stored_bits(chosen) <= (64 * 32 + 32 + 32 * 10 + 10) * 16 / 2
    assert found["weight_bits"] < found["best_uniform"]["weight_bits"]
    for bits in range(2, 9):
        uniform = ns.narrow(model, X, bits)
        flips = [np.mean(each.predict(later[0]) != model.predict(later[0])) for each in (uniform, chosen)]
        assert stored_bits(uniform) > stored_bits(chosen) or flips[0] > flips[1]


def test_the_search_never_sees_the_samples_that_score_it(digits, chosen):
    model, (X, y), _ = digits
    aside = shuffled(len(X), 0)[: round(0.3 * len(X))]
    assert chosen.precision_["score"] == chosen.score(X[aside], y[aside])
    X, y = X.copy(), y.copy()
    X[aside] = 1000 * np.random.default_rng(0).normal(size=X[aside].shape)  # far outside every format
    y[aside] = model.predict(X[aside])
    with pytest.warns(PrecisionWarning, match="past the 0.005 allowed"):
        other = ns.precision(model, X, y)
    assert not other.precision_["met"]
    assert other.precision_["fingerprint"] == chosen.precision_["fingerprint"]


def test_the_result_saves_learns_and_leaves_the_original_alone(digits, chosen, tmp_path):
    model, (X, y), _ = digits
    assert model.formats_["weights1"].bits == 16
    ns.save(chosen, tmp_path / "model.npz")
    loaded = ns.load(tmp_path / "model.npz")
    assert search_of(loaded) == chosen.precision_
    assert (loaded.predict(X) == chosen.predict(X)).all()
    assert search_of(loaded.set_params(rate=0.5).partial_fit(X, y[::-1])) is None


def test_one_bit_fewer_costs_what_narrowing_that_signal_costs(digits):
    model, (X, y), _ = digits
    aside, seen = np.split(shuffled(len(X), 0), [round(0.3 * len(X))])
    chosen = ns.precision(model, X, y, 0.05, tune=False)
    found = chosen.precision_
    formats = {signal: chosen.formats_[signal] for signal in found["formats"]}
    assert set(found["one_bit_fewer"]) == {signal for signal, format in formats.items() if format.bits > 2}
    for signal, cost in found["one_bit_fewer"].items():
        neighbour = ns.narrow(model, X[seen], formats | {signal: formats[signal].bits - 1})
        right = int(np.sum(neighbour.predict(X[aside]) == y[aside]))
        assert cost["drop"] == pytest.approx(chosen.score(X[aside], y[aside]) - right / len(aside))
        assert cost["interval"] == pytest.approx(tuple(binomtest(right, len(aside)).proportion_ci()))
    assert found["one_bit_fewer"]["weights2"]["saved_bits"] >= 32 * 10
    assert max(cost["drop_interval"][0] for cost in found["one_bit_fewer"].values()) > 0


def test_a_larger_allowance_buys_fewer_bits(digits, chosen):
    loose = ns.precision(digits[0], *digits[1], max_drop=0.05, tune=False)
    assert stored_bits(loose) < stored_bits(chosen)
    assert loose.score(*digits[2]) >= digits[0].score(*digits[2]) - 0.05


def test_a_model_that_learned_in_short_words_is_never_widened(digits):
    X, y = digits[1]
    model = ns.Backprop(8, format=5, rounding="stochastic", epochs=3).fit(X, y)
    found = ns.precision(model, X, y).precision_
    assert found["met"]
    assert found["memory_bits"] <= sum(memory_bits(model).values())


def test_balancing_keeps_the_function_and_fills_the_range(digits):
    model, (X, _), _ = digits
    tuned = ns.narrow(model, X, 8, tune=True)
    np.testing.assert_allclose(*(each.baseline_.trace(X).layers[-1].sums for each in (model, tuned)), atol=1e-9)
    assert np.median(np.abs(tuned.chain_.layers[0].weights).max(axis=0)) > 115


def test_fine_tuning_wins_back_what_narrowing_lost(digits):
    model, (X, _), later = digits
    plain, tuned = (ns.narrow(model, X, {"weights": 3, "all": 8}, tune=tune) for tune in (False, True))
    assert memory_bits(plain)["weights1"] == memory_bits(tuned)["weights1"] == 3 * 64 * 32
    lost = model.score(*later) - plain.score(*later)
    assert lost > 0.02
    assert model.score(*later) - tuned.score(*later) < lost / 2


@pytest.mark.parametrize("rounding", ["half-even", "floor", "zero"])
def test_narrowing_is_plain_rounding(digits, rounding):
    model, (X, _), _ = digits
    weights = model.baseline_.layers[0].weights
    narrowed = ns.narrow(model, X, {"weights1": 5}, rounding=rounding)
    step = float(narrowed.formats_["weights1"].step)
    rounder = {"half-even": np.rint, "floor": np.floor, "zero": np.trunc}[rounding]
    assert (narrowed.coefs_[0] == rounder(weights / step).clip(-16, 15) * step).all()


WINE = load_wine(return_X_y=True)
PATTERNS = ns.random_patterns(5, 64)
FAMILIES = {
    "perceptron": (ns.Perceptron(), *WINE),
    "text labels": (ns.Perceptron(), WINE[0], pd.Series(WINE[1]).map("abc".__getitem__)),
    "grey hopfield": (ns.Hopfield(binarize=100), 100 + 70 * PATTERNS, None),
    "float backprop": (ns.Backprop(6, epochs=20, format="float"), *WINE),
    "regressor": (ns.BackpropRegressor(6, epochs=10), *load_diabetes(return_X_y=True)),
    "kohonen": (ns.Kohonen(6, epochs=3), WINE[0], None),
    "hopfield": (ns.Hopfield("pseudo-inverse"), (PATTERNS + 1) // 2, None),
}
SLOWER_FAMILIES = {
    "statistical": (ns.Statistical(3, epochs=5), *WINE),
    "counterprop": (ns.CounterpropClassifier(9, epochs=3), *WINE),
    "float counterprop": (ns.Counterprop(9, epochs=3, format="float"), *WINE),
    "bam": (ns.BAM(), PATTERNS, ns.random_patterns(5, 32, 1)),
    "grey bam": (ns.BAM(binarize=100), 100 + 70 * PATTERNS, 100 + 70 * ns.random_patterns(5, 32, 1)),
    "bam labels": (ns.BAM(), PATTERNS, list("abcde")),
    "associator": (ns.LinearAssociator(), *WINE),
    "boltzmann": (ns.Boltzmann(4, epochs=20), np.tile(PATTERNS[:, :8], (8, 1)), None),
}
EVERY_FAMILY = [
    *(pytest.param(*case, id=name) for name, case in FAMILIES.items()),
    *(pytest.param(*case, id=name, marks=pytest.mark.full) for name, case in SLOWER_FAMILIES.items()),
]


@pytest.mark.parametrize(("model", "X", "y"), EVERY_FAMILY)
def test_every_family_is_searched_profiled_and_saved(model, X, y, tmp_path):
    model = clone(model).fit(X, y)
    narrowed = ns.precision(model, X, y, 0.03)
    found = narrowed.precision_
    assert found["met"]
    assert found["memory_bits"] <= found["best_uniform"]["memory_bits"] < found["uniform_16"]["memory_bits"]
    assert found["interval"][0] <= found["score"] <= found["interval"][1]
    assert found["drop_interval"][0] <= found["drop"] <= found["drop_interval"][1]
    assert len(ns.profile(narrowed, X, baseline=model).table) >= 1
    ns.save(narrowed, tmp_path / "model.npz")
    assert search_of(ns.load(tmp_path / "model.npz")) == found
    assert narrowed.score(X, y) == pytest.approx(model.score(X, y), abs=0.05, rel=0.1)


def test_a_memory_of_grey_data_is_marked_as_one_of_its_bits_is():
    targets = ns.random_patterns(5, 32, 1)
    pairs = (PATTERNS, targets), (100 + 70 * PATTERNS, 100 + 70 * targets)
    of_bits, of_grey = (ns.precision(ns.BAM(binarize=100).fit(*pair), *pair).precision_ for pair in pairs)
    assert of_grey == of_bits


def test_what_cannot_be_searched_is_refused(digits):
    model, (X, y), _ = digits
    for arguments, message in [
        ((model, X, y.astype(str)), "labels such as '.*check the target"),
        ((model, X, y[1:]), "one y for each"),
        ((model, X[:, 1:], y), "rows of 64 features"),
        ((model, X[:5], y[:5]), "too few"),
        ((model, X, y, 0.5), "0.005 for half a point"),
        ((ns.Backprop(), X, y), "not fitted"),
        ((object(), X, y), "import it first"),
        ((ns.BAM().fit(PATTERNS, list("abcde")), PATTERNS, list("vwxyz")), "labels such as 'v'"),
        ((ns.BAM().fit(PATTERNS, PATTERNS[:, :9]), PATTERNS, PATTERNS[:, :5]), "give 9 for each"),
        ((ns.HammingNetwork().fit(PATTERNS), PATTERNS), "nothing to narrow"),
    ]:
        with pytest.raises(ns.InputError, match=message):
            ns.precision(*arguments)
    with pytest.raises(ns.InputError, match="did you mean 'weights'"):
        ns.narrow(model, X, {"wieghts": 4})
