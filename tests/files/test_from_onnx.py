import numpy as np
import pytest
from scipy.special import expit, ndtr, softmax
from skl2onnx import to_onnx
from sklearn import linear_model, preprocessing
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from neurosim.errors import InputError
from neurosim.files.from_onnx import from_onnx
from neurosim.files.saved import load, save
from tests.files.onnx_graphs import graph, save_with_data

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:.*did not fit")

RNG = np.random.default_rng(0)
X, A, a, B, b = (RNG.normal(size=shape) for shape in [(300, 6), (8, 6), 8, (3, 8), 3])
WEIGHTS = {"A": A, "a": a, "B": B, "b": b}
FIRST, SECOND = "z = Gemm <transB = 1> (x, A, a)", "y = Gemm <transB = 1> (h, B, b)"
RELU = f"{FIRST} h = Relu(z) {SECOND}"
LOGITS = np.maximum(X @ A.T + a, 0) @ B.T + b


@pytest.mark.parametrize(
    ("nodes", "curve"),
    [
        ("h = Relu(z)", lambda z: np.maximum(z, 0)),
        ("h = Tanh(z)", np.tanh),
        ("h = Sigmoid(z)", expit),
        ("h = Identity(z)", np.positive),
        ("h = LeakyRelu <alpha = 0.1> (z)", lambda z: np.maximum(z, z / 10)),
        ("h = Clip(z, zero, six)", lambda z: z.clip(0, 6)),
        ("h = Gelu(z)", lambda z: z * ndtr(z)),
        ("d = Div(z, root) e = Erf(d) f = Add(e, one) g = Mul(z, f) h = Mul(g, half)", lambda z: z * ndtr(z)),
        ("s = Sigmoid(z) h = Mul(z, s)", lambda z: z * expit(z)),
        ("h = Elu(z)", lambda z: np.where(z > 0, z, np.expm1(z))),
        ("s = Softplus(z) g = Greater(z, six) h = Where(g, z, s)", lambda z: np.logaddexp(z, 0)),
        (
            "n = BatchNormalization(z, a, a, a, v) r = Relu(n) h = BatchNormalization(r, v, a, a, v)",
            lambda z: (np.maximum((z - a) / 2 * a + a, 0) - a) / 2 * 4 + a,
        ),
    ],
)
def test_activations(nodes, curve, tmp_path):
    scalars = {"zero": 0.0, "six": 6.0, "root": 2**0.5, "one": 1.0, "half": 0.5, "v": np.full(8, 4.0)}
    model = from_onnx(graph(f"{FIRST} {nodes} {SECOND}", **WEIGHTS, **scalars), X[::2], task="regression")
    save(model, tmp_path / "model.npz")
    expected = curve(X @ A.T + a) @ B.T + b
    assert np.mean(np.abs(load(tmp_path / "model.npz").predict(X) - expected) < expected.std(axis=0) / 100) > 0.99


@pytest.mark.parametrize(
    ("shape", "body"),
    [
        ("1, 6", RELU),
        ("7, 1, 2, 3", "f = Flatten(x) " + RELU.replace("(x,", "(f,")),
        ("6", "m = MatMul(x, At) z = Add(a, m) h = Relu(z) n = MatMul(h, Bt) y = Add(b, n)"),
        (
            "N, 2, 3",
            "s = Shape(x) n = Gather(s, zero) u = Unsqueeze(n, axis) t = Concat <axis = 0> (u, rest) "
            "f = Reshape(x, t) " + RELU.replace("(x,", "(f,").replace("y =", "o =") + " y = LogSoftmax(o)",
        ),
        (
            "N, 6",
            "d = Mul(x, two) e = Sub(d, mean) f = Div(e, two) g = Add(f, halves) "
            + RELU.replace("(x,", "(g,").replace("y =", "o =")
            + " y = Softmax(o)",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:the graph does not say")
def test_shapes_scaling_and_endings(shape, body, tmp_path):
    constants = {"At": A.T, "Bt": B.T, "zero": 0, "axis": [0], "rest": [-1], "two": 2.0}
    model = graph(body, shape, **WEIGHTS, **constants, mean=X[0], halves=X[0] / 2)
    save_with_data(model, tmp_path / "net.onnx")
    imported = from_onnx(tmp_path / "net.onnx", X)
    assert (imported.predict(X) == LOGITS.argmax(axis=1)).all()
    np.testing.assert_allclose(imported.predict_proba(X), softmax(LOGITS, axis=1), atol=0.01)


def test_bare_sums_are_read_by_the_task_the_classes_or_the_targets():
    many, one = graph(RELU, **WEIGHTS), graph(RELU, **WEIGHTS | {"B": B[:1], "b": b[:1]})
    names = np.array(["a", "b", "c"])[LOGITS.argmax(axis=1)]
    with pytest.warns(UserWarning, match="imported for classification.*'regression'"):
        from_onnx(many, X)
    with pytest.warns(UserWarning, match="imported for regression"):
        assert from_onnx(one, X).score(X, LOGITS[:, 0]) > 0.9999
    assert from_onnx(many, X, classes=["a", "b", "c"]).score(X, names) == 1
    assert from_onnx(many, X, task="multilabel").score(X, LOGITS > 0) == 1
    for model, targets in [(many, names), (many, LOGITS), (one, LOGITS[:, 0] > 0), (one, LOGITS[:, 0])]:
        assert from_onnx(model, X, targets=targets).score(X, targets) > 0.9999


def mlp(kind=MLPClassifier, **options):
    return kind(hidden_layer_sizes=8, max_iter=30, learning_rate_init=0.02, random_state=0, **options)


@pytest.mark.parametrize("number", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("steps", "targets"),
    [
        ([preprocessing.StandardScaler(), mlp()], lambda y: 10 * y - 3),
        ([preprocessing.MinMaxScaler(), mlp(activation="tanh")], lambda y: np.where(y, "no", "oui")),
        ([preprocessing.StandardScaler(), mlp()], lambda y: np.c_[y > 0, y > 1, y == 1].astype(int)),
        ([preprocessing.RobustScaler(), linear_model.LogisticRegression()], lambda y: y),
        ([preprocessing.StandardScaler(), linear_model.LogisticRegression()], lambda y: np.where(y, "a", "b")),
        ([preprocessing.StandardScaler(), linear_model.Perceptron()], lambda y: y % 2),
        ([preprocessing.StandardScaler(), linear_model.SGDClassifier("log_loss", random_state=0)], lambda y: y),
        ([preprocessing.StandardScaler(), linear_model.SGDClassifier("log_loss", random_state=0)], lambda y: y % 2),
        ([preprocessing.StandardScaler(), mlp(MLPRegressor)], lambda y: np.c_[y, -y] / 3),
        ([preprocessing.StandardScaler(), PCA(3), linear_model.Ridge()], lambda y: y / 3),
    ],
)
def test_what_skl2onnx_writes(steps, targets, number):
    samples, y = load_wine(return_X_y=True)
    original = (make_pipeline(*steps) if steps[1:] else steps[0]).fit(samples, targets(y))
    ours = from_onnx(to_onnx(original, samples[:1].astype(number)), samples).predict(samples)
    theirs = original.predict(samples)
    if theirs.dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, atol=theirs.std() / 100)
    else:
        assert np.mean(ours == theirs) >= 0.99


def test_a_classifier_that_gives_scores_and_no_probabilities():
    original = LinearSVC().fit(X, (LOGITS[:, 0] > 0) * 7)
    assert (from_onnx(to_onnx(original, X[:1].astype(np.float32)), X).predict(X) == original.predict(X)).all()


def test_samples_of_unit_length():
    original = make_pipeline(preprocessing.Normalizer(), linear_model.Ridge()).fit(X, LOGITS)
    ours = from_onnx(to_onnx(original, X[:1].astype(np.float32)), X).predict(5 * X)
    np.testing.assert_allclose(ours, original.predict(X), atol=0.01)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"{FIRST} n = LayerNormalization(z, a) h = Sin(n) {SECOND}", "operator LayerNormalization, Sin, which"),
        (f"{FIRST} h = Softmax(z) {SECOND}", "operator Softmax in a way"),
        (f"{FIRST} r = Relu(z) s = MatMul(r, S) h = Add(r, s) {SECOND}", "operator Add in a way"),
        (f"{FIRST} h = PRelu(z, a) {SECOND}", "operator PRelu in a way"),
        (f"{FIRST} h = Tanh(z) o = Gemm <transB = 1> (h, B, b) y = Abs(o)", "does more than.*Abs"),
        ("y = Relu(x)", "no dense layer"),
        ("y = MatMul(x, B)", "a graph that ONNX can run"),
    ],
)
def test_what_we_lack_is_refused_by_name(body, message):
    with pytest.raises(InputError, match=message):
        from_onnx(graph(body, **WEIGHTS, S=np.eye(8)), X, task="classification")


def test_bad_files_are_refused(tmp_path):
    path = tmp_path / "net.onnx"
    with pytest.raises(InputError, match=r"net\.onnx: cannot be read"):
        from_onnx(path, X)
    save_with_data(graph(RELU, **WEIGHTS), path)
    with pytest.raises(InputError, match=r"net\.onnx: calibrate has shape .* 6 features"):
        from_onnx(path, X[:, 1:])
    (tmp_path / "net.onnx.data").unlink()
    with pytest.raises(InputError, match=r"net\.onnx\.data"):
        from_onnx(path, X)
    for content in (b"", b"hello", path.read_bytes()[:60]):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"net\.onnx: "):
            from_onnx(path, X)
