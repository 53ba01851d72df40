from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import linear_model
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from neurosim.errors import InputError
from neurosim.models.learners.perceptron import Perceptron
from neurosim.models.learners.separability import truth_table
from neurosim.models.passes import PATIENCE, sample_order

ROWS, XOR = truth_table(2), [0, 1, 1, 0]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_it_learns_14_of_the_16_functions_of_two_inputs():
    fits = {table: Perceptron(epochs=100).fit(ROWS, table) for table in product((0, 1), repeat=4)}
    assert {table for table, fit in fits.items() if not fit.converged_} == {(0, 1, 1, 0), (1, 0, 0, 1)}
    assert all(fit.converged_ == (fit.score(ROWS, table) == 1) for table, fit in fits.items())


def test_xor_stops_and_says_so():
    with pytest.warns(ConvergenceWarning, match="has not converged: after 1,000 passes.*linearly separable"):
        assert "NOT converged" in Perceptron().fit(ROWS, XOR).summary()
    with pytest.warns(ConvergenceWarning):
        assert PATIENCE < Perceptron(epochs=None).fit(ROWS, XOR).n_iter_ <= 4 * PATIENCE


@pytest.mark.parametrize("seed", range(5))
def test_novikoffs_bound(seed):
    rng = np.random.default_rng(seed)
    extended, truth = np.c_[rng.integers(-9, 10, (300, 4)), np.ones(300)], rng.normal(size=5)
    margins = extended @ truth / np.linalg.norm(truth)
    extended, margins = extended[abs(margins) > 0.7], margins[abs(margins) > 0.7]
    model = Perceptron().fit(extended[:, :-1], margins > 0)
    mistakes = sum(model.history_["error"]) * len(margins)
    assert model.converged_
    assert 0 < mistakes <= (extended**2).sum(axis=1).max() / abs(margins).min() ** 2


@pytest.mark.parametrize("format", [None, "float"])
@pytest.mark.parametrize(("classes", "gain"), [(2, 1), (10, 1), (10, 3001)])
def test_scikit_learns_weights_on_whole_numbers(format, classes, gain):
    X, y = load_digits(return_X_y=True)
    X, y, scale = X * gain, y % classes, "auto" if gain == 1 else "none"
    ours = Perceptron(tie="mistake", epochs=4, tolerance=None, shuffle=False, scale=scale, format=format)
    theirs = linear_model.Perceptron(max_iter=4, tol=None, shuffle=False).fit(X, y)
    assert_array_equal(ours.fit(X, y).coef_, theirs.coef_)
    assert_array_equal(ours.intercept_, theirs.intercept_)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize(("activation", "curve", "low"), [("sigmoid", expit, 0), ("tanh", np.tanh, -1)])
@pytest.mark.parametrize(("format", "within"), [("float", 1e-12), (None, 0.01)])
def test_the_continuous_rule(activation, curve, low, format, within):
    X = np.random.default_rng(0).normal(size=(40, 3))
    high, weights = X[:, 0] > X[:, 1], np.zeros(4)
    for x, y in zip(np.c_[X, np.ones(40)], np.where(high, 1, low), strict=True):
        weights += 0.1 * (y - curve(x @ weights)) * x
    model = Perceptron(activation=activation, rate=0.1, epochs=1, shuffle=False, scale="none", format=format)
    assert_allclose(np.r_[model.fit(X, high).coef_[0], model.intercept_], weights, atol=within)


@pytest.mark.parametrize("low", [0, -1])
def test_many_outputs_come_back_as_they_were_written(low):
    gates = np.where([[0, 0, 1], [0, 1, 1], [0, 1, 1], [1, 1, 0]], 1, low)
    assert_array_equal(Perceptron().fit(ROWS, gates).predict(ROWS), gates)


@pytest.mark.parametrize(("error", "expected"), [("absolute", 3), ("euclidean", 3**0.5), ("squared", 3)])
def test_the_three_measures_of_error(error, expected):
    for activation, miss in (("step", 1), ("sigmoid", 0.5)):  # from zero weights, all three outputs miss by this
        model = Perceptron(activation=activation, error=error, epochs=1, tolerance=None).fit([[1]], [[1, 1, 1]])
        assert model.history_["error"] == [pytest.approx(expected * miss ** (1 + (error == "squared")))]


def test_it_stops_by_count_or_by_error_and_reports(capsys):
    X, y = load_digits(return_X_y=True)
    errors = Perceptron(epochs=7, tolerance=None, report_every=3).fit(X, y).history_["error"]
    assert len(errors) == 7
    assert capsys.readouterr().err == f"pass 3: error {errors[2]:.6g}\npass 6: error {errors[5]:.6g}\n"
    assert Perceptron(epochs=7, tolerance=errors[1]).fit(X, y).history_["error"] == errors[:2]


def test_unscaled_features_are_separated_and_coef_is_in_their_units():
    X, y = load_wine(return_X_y=True)
    model = Perceptron().fit(X, y)
    assert model.converged_
    assert_array_equal((X @ model.coef_.T + model.intercept_).argmax(axis=1), y)


def test_partial_fit_goes_on_where_fit_stopped():
    X, y = load_iris(return_X_y=True)
    whole, pieces = Perceptron(epochs=3, tolerance=None).fit(X, y), Perceptron()
    for _ in range(3):
        pieces.partial_fit(X, y)
    assert_array_equal(pieces.coef_, whole.coef_)
    with pytest.raises(InputError, match="the label 7, which is not among the classes"):
        pieces.partial_fit(X[:1], [7])


@pytest.mark.parametrize("verb", ["fit", "partial_fit"])
def test_a_refused_fit_leaves_no_model(verb):
    model = Perceptron(rate=-1)
    with pytest.raises(InputError, match="rate is -1"):
        getattr(model, verb)(ROWS, XOR)
    with pytest.raises(NotFittedError):
        model.predict(ROWS)


def test_every_order_of_samples_is_equally_likely():
    orders = [sample_order(3, True, 5, tick) for tick in range(6000)]
    assert np.unique(orders, axis=0, return_counts=True)[1] == pytest.approx([1000] * 6, abs=100)
