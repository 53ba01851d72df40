import numpy as np
import pytest
from sklearn.datasets import load_iris

import neurosim as ns

X, Y = load_iris(return_X_y=True)
FULL = pytest.mark.full

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize(
    ("form", "labels"),
    [("folded", Y), pytest.param("pipelined", Y == 1, marks=FULL), pytest.param("shared", Y, marks=FULL)],
    ids=["folded", "pipelined, two classes", "shared"],
)
def test_a_core_gives_the_models_own_scores_and_still_its_classes(form, labels, tmp_path):
    model = ns.Perceptron(epochs=3).fit(X, labels)
    bundle = ns.export(model, tmp_path, form=form, outputs="scores")
    samples = X[::50]
    with ns.connect(bundle, "simulator", load=False) as board:
        assert np.array_equal(board.scores(samples).squeeze(), model.decision_function(samples))
        assert board.recall(samples).tolist() == model.predict(samples).tolist()


@FULL
def test_a_core_with_scores_verifies_and_takes_new_weights(tmp_path):
    first, second = (ns.Backprop(hidden=(3,), epochs=epochs, format="s8/4").fit(X, Y) for epochs in (1, 3))
    bundle = ns.export(first, tmp_path, lanes=2, outputs="scores")
    assert ns.verify(bundle).checked > 0
    with ns.connect(bundle, "simulator") as board:
        board.load(second)
        assert np.array_equal(board.scores(X[:2]), second.decision_function(X[:2]))


@FULL
def test_a_core_without_scores_says_how_to_get_them(tmp_path):
    bundle = ns.export(ns.Perceptron(epochs=1).fit(X, Y), tmp_path)
    with ns.connect(bundle, "simulator") as board, pytest.raises(ns.InputError, match="outputs='scores'"):
        board.scores(X[:1])


@pytest.mark.parametrize(
    ("model", "outputs", "message"),
    [(ns.Perceptron(epochs=1), "score", "did you mean 'scores'"), (ns.Hopfield(), "scores", "outputs")],
)
def test_other_outputs_are_refused(model, outputs, message, tmp_path):
    with pytest.raises(ns.InputError, match=message):
        ns.export(model.fit([[1, 0], [0, 1]], [0, 1]), tmp_path, outputs=outputs)
