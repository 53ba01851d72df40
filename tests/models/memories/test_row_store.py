"""A run of calls of `partial_fit` puts work off. Nothing but the time may show it."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone

import neurosim as ns
from tests.models.memory_cases import noisy, quietly, random_signs

X, BITS, LABELS = random_signs(0, 14, 24), random_signs(1, 14, 9), np.arange(14) % 4
CASES = [
    *((ns.Hopfield(storage), LABELS) for storage in ("hebb", "storkey", "pseudo-inverse", "clipped")),
    (ns.Hopfield(format=ns.Fixed("s3/0", "stochastic"), tie="low"), LABELS),
    (ns.BAM(), BITS),
    (ns.BAM("adaptive"), BITS),
    (ns.BAM("competitive"), LABELS),
    (ns.HammingNetwork(), LABELS),
    (ns.LinearAssociator(), BITS),
    (ns.LinearAssociator("hebb"), LABELS),
]


def streamed(model, y, count=14):
    model, row = clone(model), np.empty((1, X.shape[1]), X.dtype)
    for place in range(count):
        row[:] = X[place]  # the caller's array is the caller's to use again
        model.partial_fit(row, y[place : place + 1])
    return model


def reloaded(model, path):
    ns.save(model, path)
    return ns.load(path)


@quietly
@pytest.mark.parametrize(("model", "y"), CASES, ids=lambda case: str(case)[:30])
@pytest.mark.parametrize(
    "way", [lambda model, _: model, lambda model, _: pickle.loads(pickle.dumps(model)), reloaded], ids="asf"
)
def test_a_stream_ends_as_one_fit_does(model, y, way, tmp_path):
    stream, whole = way(streamed(model, y), tmp_path / "model"), clone(model).fit(X, y)
    for name in vars(whole).keys() - {"history_", "_sums"}:
        np.testing.assert_equal(getattr(stream, name), getattr(whole, name), name)
    if hasattr(whole, "history_"):
        stable = [clone(model).fit(X[:count], y[:count]).stable_.sum() for count in range(1, 15)]
        assert stream.history_ == {"patterns": [*range(1, 15)], "stable": stable}


@quietly
@pytest.mark.parametrize(("model", "y"), CASES, ids=lambda case: str(case)[:30])
def test_a_stream_is_stored_twice_however_long_it_is(model, y, monkeypatch):
    store, counts = type(model)._store, []
    monkeypatch.setattr(type(model), "_store", lambda self, rows: (counts.append(len(rows[0])), store(self, rows)))
    copy.deepcopy(streamed(model, y)).predict(X)
    assert counts == [1, 14]


@quietly
def test_a_new_parameter_does_not_reach_back_into_a_stream():
    memory, untouched = streamed(ns.Hopfield(), LABELS), streamed(ns.Hopfield(), LABELS)
    memory.storage = "storkey"
    assert np.array_equal(memory.weights_, X.T @ X - 14 * np.eye(24))
    assert memory.history_ == untouched.history_
    with pytest.raises(ns.InputError, match="unsigned"):
        untouched.set_params(format="u8/0").partial_fit(X)


@quietly
def test_a_fit_ends_a_stream_unless_it_fails():
    with pytest.raises(ns.InputError):
        (memory := streamed(ns.Hopfield(), LABELS)).fit([[np.nan]])
    assert len(memory.patterns_) == 14
    assert streamed(ns.Hopfield(), LABELS).fit(X[:2]).history_["patterns"] == [2]


def test_overload_in_a_stream_is_reported_at_first_use():
    memory = streamed(ns.Hopfield(), LABELS)
    with pytest.warns(UserWarning, match="of 14 patterns are stable"):
        memory.recall(X)


def test_a_pair_that_cannot_be_stored_takes_no_other_with_it():
    memory = ns.LinearAssociator(format="s4/0")
    for key, value in zip(np.eye(4), [1, 2, 100, 3], strict=True):
        memory.partial_fit([key], [value])
    with pytest.raises(ns.InputError, match=r"an earlier partial_fit.*outside s4/0"):
        memory.predict(np.eye(4))
    assert memory.predict(np.eye(4)).tolist() == [1, 2, 0, 3]


@quietly
def test_threads_may_be_the_first_to_use_a_stream():
    memory, probes = streamed(ns.Hopfield("pseudo-inverse"), LABELS), noisy(X, 0.05)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(memory.recall, [probes] * 8))
    assert (np.array(answers) == ns.Hopfield("pseudo-inverse").fit(X).recall(probes)).all()


@pytest.mark.parametrize("kind", [ns.BAM, ns.HammingNetwork])
@pytest.mark.parametrize(("first", "then"), [([1, 2], ["a"]), (["a", "b"], [1]), (np.array(["a", "b"], object), [1])])
def test_text_and_numbers_do_not_mix_as_labels(kind, first, then):
    model = kind().fit(X[:2], first)
    with pytest.raises(ns.InputError, match="the labels so far are"):
        model.partial_fit(X[2:3], then)
    assert model.predict(X[:2]).tolist() == list(first)
