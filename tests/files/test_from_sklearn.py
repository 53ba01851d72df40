import numpy as np
import pytest
from sklearn import linear_model, preprocessing
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine
from sklearn.decomposition import PCA
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from neurosim.errors import InputError
from neurosim.files.from_sklearn import from_sklearn
from neurosim.files.saved import load, save

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:.*did not fit")


def mlp(kind=MLPClassifier, hidden=(12,), **options):
    return kind(hidden_layer_sizes=hidden, max_iter=25, learning_rate_init=0.02, random_state=0, **options)


@pytest.mark.parametrize(
    ("loader", "steps"),
    [
        (load_digits, [mlp()]),
        (load_digits, [preprocessing.StandardScaler(), mlp(hidden=(12, 8), activation="tanh")]),
        (load_digits, [preprocessing.MinMaxScaler(), mlp(activation="logistic")]),
        (load_digits, [preprocessing.Normalizer(), PCA(12), mlp(activation="identity")]),
        (load_digits, [linear_model.Perceptron(max_iter=5)]),
        (load_breast_cancer, [linear_model.LogisticRegression()]),  # features from 0.001 to 4,000
        (load_breast_cancer, [preprocessing.RobustScaler(), "passthrough", mlp()]),
        (load_wine, [preprocessing.MaxAbsScaler(), LinearSVC()]),
        (load_wine, [linear_model.RidgeClassifier(fit_intercept=False)]),
    ],
)
def test_classifiers_agree_on_samples_that_calibration_did_not_see(loader, steps):
    X, y = loader(return_X_y=True)
    original = make_pipeline(*steps).fit(X[::2], np.char.add("class ", y[::2].astype(str)))
    model = from_sklearn(original, calibrate=X[::2])
    assert np.mean(model.predict(X[1::2]) == original.predict(X[1::2])) >= 0.99
    assert (from_sklearn(original, X[::2], format="float").predict(X) == original.predict(X)).all()


@pytest.mark.parametrize("last", [linear_model.LinearRegression(), linear_model.Lasso(), mlp(MLPRegressor)])
@pytest.mark.parametrize("outputs", [1, 2])
def test_regressors_keep_far_offsets_and_small_spreads(last, outputs):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    X[:, 0] += 1e6
    y = y if outputs == 1 else np.c_[y + 1e5, y / 1e3]
    original = make_pipeline(preprocessing.StandardScaler(), last).fit(X, y)
    ours, theirs = from_sklearn(original, X[::2]).predict(X), original.predict(X)
    assert ours.shape == theirs.shape
    assert np.mean(np.abs(ours - theirs) <= theirs.std(axis=0) / 100 + 1e-9) >= 0.99


def test_several_labels_and_probabilities_are_the_originals():
    X, y = load_digits(return_X_y=True)
    X, y = X[:400], y[:400]
    for targets in (y, y > 4, np.c_[y > 4, y % 2, y < 2]):
        original = mlp().fit(X, targets)
        model = from_sklearn(original, X)
        assert np.mean(model.predict(X) == original.predict(X)) >= 0.99
        np.testing.assert_allclose(model.predict_proba(X), original.predict_proba(X), atol=0.01)


def test_whole_pixels_and_whole_weights_stay_exact_and_survive_saving(tmp_path):
    X, y = load_digits(return_X_y=True)
    original = linear_model.Perceptron(max_iter=3).fit(X, y > 4)
    save(from_sklearn(original, X), tmp_path / "model.npz")
    assert (load(tmp_path / "model.npz").decision_function(X) == original.decision_function(X)).all()


def test_formats_have_headroom_and_can_be_set():
    X, y = load_wine(return_X_y=True)
    original = make_pipeline(preprocessing.StandardScaler(), mlp()).fit(X, y)
    model = from_sklearn(original, X, format={"weights": 9, "weights2": "s10/6"})
    assert model.formats_["inputs"].max >= 3.99 * np.abs(model.chain_.input_scaling.apply(X)).max()
    assert (model.formats_["weights1"].bits, str(model.formats_["weights2"])) == (9, "s10/6")
    with pytest.warns(UserWarning, match="of the answers are the original's"):
        from_sklearn(original, X, format=2)


def test_columns_are_matched_by_name():
    X, y = load_wine(return_X_y=True, as_frame=True)
    original = make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()).fit(X, y)
    assert (from_sklearn(original, X.iloc[:, ::-1]).predict(X) == original.predict(X)).all()


def test_weights_and_samples_of_zero_import():
    original = linear_model.Lasso(1e9).fit(np.eye(3), [1, 2, 3])
    assert from_sklearn(original, np.zeros((1, 3))).predict(np.zeros((2, 3))).tolist() == [2, 2]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([DecisionTreeClassifier()], "DecisionTreeClassifier does not predict by dense layers"),
        ([SVC(kernel="linear")], "SVC does not"),
        ([linear_model.PoissonRegressor()], "PoissonRegressor does not"),
        ([preprocessing.PolynomialFeatures(), linear_model.Ridge()], "PolynomialFeatures is not linear"),
        ([preprocessing.MinMaxScaler(clip=True), linear_model.Ridge()], "MinMaxScaler is not linear"),
        ([preprocessing.PowerTransformer("box-cox"), linear_model.Ridge()], "PowerTransformer is not linear"),
    ],
)
def test_what_is_not_dense_layers_is_refused_by_name(steps, message):
    X, y = load_wine(return_X_y=True)
    with pytest.raises(InputError, match=message):
        from_sklearn(make_pipeline(*steps).fit(X[:, :3], y), X[:, :3])


def test_bad_arguments_are_refused():
    fitted = linear_model.Ridge().fit(np.eye(2), [0, 1])
    for model, samples, message in [
        (linear_model.Ridge(), np.eye(2), "not fitted"),
        ("model.pkl", np.eye(2), "no scikit-learn estimator"),
        (fitted, None, "give calibrate=X"),
        (fitted, np.eye(3), "rows of 2 features"),
        (fitted, [[0, np.nan]], "is nan"),
    ]:
        with pytest.raises(InputError, match=message):
            from_sklearn(model, samples)
