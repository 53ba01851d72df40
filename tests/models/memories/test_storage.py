import itertools

import numpy as np
import pytest
from sklearn.datasets import load_digits

import neurosim as ns
from tests.models.memory_cases import noisy, quietly, random_signs

pytestmark = quietly
RULES = ["hebb", "storkey", "pseudo-inverse", "clipped"]
DIGITS = load_digits().data[:10] > 7


def test_hebb_weights_are_the_integer_sums():
    patterns = random_signs(0, 300, 9)
    sums = sum(np.outer(row, row) - np.eye(9, dtype=int) for row in patterns)
    assert np.array_equal(ns.Hopfield().fit(patterns).weights_, sums)
    assert ns.Hopfield().fit(np.ones((128, 2))).weights_[0, 1] == 128


def test_storing_more_does_not_overwrite():
    weights = ns.Hopfield().partial_fit([[1, 1, -1]]).partial_fit([[1, -1, 1]]).weights_
    assert (weights[0, 1], weights[0, 2], weights[1, 2]) == (0, 0, -2)


def test_storkey_weights_follow_the_published_rule():
    patterns, size = random_signs(1, 4, 7), 7
    weights = np.zeros((size, size))
    for xi in patterns:
        old = weights.copy()
        for i, j in itertools.permutations(range(size), 2):
            h_ij, h_ji = (sum(old[a, k] * xi[k] for k in range(size) if k not in (i, j)) for a in (i, j))
            weights[i, j] += (xi[i] * xi[j] - xi[i] * h_ji - h_ij * xi[j]) / size
    assert np.allclose(ns.Hopfield("storkey").fit(patterns).weights_, weights, atol=1e-4)


def test_pseudo_inverse_weights_are_the_projection_even_with_repeats():
    patterns = random_signs(2, 5, 20)
    projection = patterns.T @ np.linalg.inv(patterns @ patterns.T) @ patterns
    memory = ns.Hopfield("pseudo-inverse").fit(np.vstack([patterns, -patterns[:2]]))
    assert np.allclose(memory.weights_, projection - np.diag(projection.diagonal()), atol=1e-4)


def test_patterns_that_span_everything_give_zeros_and_not_magnified_noise():
    with pytest.warns(UserWarning, match="every weight is 0"):
        memory = ns.Hopfield("pseudo-inverse", format="s8/0").fit(random_signs(3, 30, 8))
    assert not memory.weights_.any()
    assert np.array_equal(memory.recall(probes := random_signs(4, 5, 8)), probes)


def test_storkey_holds_a_load_that_hebb_cannot():
    patterns = random_signs(4, 40, 200)
    assert ns.Hopfield("storkey").fit(patterns).stable_.all()
    assert ns.Hopfield().fit(patterns).stable_.mean() < 0.5


def test_storkey_weights_that_diverge_are_refused():
    with pytest.raises(ns.InputError, match="diverges on 5,000 patterns"):
        ns.Hopfield("storkey").fit(random_signs(0, 5000, 20))


def test_clipped_storage_forgets_the_oldest_where_hebb_forgets_all():
    patterns, weights = random_signs(5, 150, 300), 0
    for row in patterns:
        weights = np.clip(weights + np.outer(row, row) - np.eye(300), -6, 6)
    memory = ns.Hopfield("clipped").fit(patterns)
    assert np.array_equal(memory.weights_, weights)
    kept, hebb = ((m.recall(patterns) * patterns).mean(axis=1) for m in (memory, ns.Hopfield().fit(patterns)))
    assert kept[-5:].min() > 0.97
    assert max(kept[:50].mean(), hebb[-5:].mean()) < 0.5


@pytest.mark.parametrize("storage", RULES)
@pytest.mark.parametrize("format", [None, "s8/0", "s8/7", "s4/-2", ns.Fixed("s3/9", "stochastic", "wrap"), "s1/0"])
def test_any_format_works_with_any_rule(storage, format):
    patterns = random_signs(6, 5, 120)
    memory = ns.Hopfield(storage, format=format).fit(patterns)
    raw, word = memory.raw_weights_, memory.formats_["weights"]
    assert np.array_equal(raw, raw.T)
    assert not raw.diagonal().any()
    assert np.abs(raw).max() <= word.high
    assert np.array_equal(memory.recall(noisy(patterns, 0.1)), patterns)
    in_parts = ns.Hopfield(storage, format=format).partial_fit(patterns[:2]).partial_fit(patterns[2:])
    assert np.array_equal(in_parts.weights_, memory.weights_)
    assert in_parts.history_ == {"patterns": [2, 5], "stable": [2, 5]}


@pytest.mark.parametrize(("format", "scale"), [("s4/0", 1), ("s8/4", 1), ("s3/0", 1 / 2), ("s8/7", 1 / 256)])
def test_hebb_sums_stay_exact_if_they_can(format, scale):
    patterns = random_signs(7, 6, 40)
    memory = ns.Hopfield(format=format).fit(patterns)
    assert np.array_equal(memory.weights_, scale * ns.Hopfield().fit(patterns).weights_)
    assert memory.counters_["weights"] == (0, 0, 0)


def test_a_short_word_counts_what_it_loses():
    patterns = random_signs(8, 41, 60)
    memory, exact = ns.Hopfield(format="s2/0").fit(patterns), ns.Hopfield().fit(patterns).weights_
    counts = memory.counters_["weights"]
    assert counts.saturations == np.count_nonzero(np.abs(exact) * memory.scale_ > 1.5) > 0
    assert counts.lost == np.count_nonzero(exact) - np.count_nonzero(memory.weights_) > 0


def test_one_bit_weights_are_signs_and_take_no_side_at_zero():
    patterns = random_signs(9, 4, 100)
    weights, sums = (ns.Hopfield(format=format).fit(patterns).weights_ for format in ("s1/0", None))
    assert np.array_equal(np.abs(weights), 1 - np.eye(100))
    assert np.array_equal(weights[sums != 0], np.sign(sums[sums != 0]))
    assert abs(weights[sums == 0].mean()) < 0.1


def test_digits_need_the_pseudo_inverse_and_fit_says_so():
    with pytest.warns(UserWarning, match="only 0 of 10 patterns are stable.*pseudo-inverse"):
        ns.Hopfield().fit(DIGITS)
    memory = ns.Hopfield("pseudo-inverse", format="s8/0").fit(DIGITS)
    assert memory.score(DIGITS) == 1
    assert "10 of 10 patterns are stable" in memory.summary()


def test_real_handwriting_is_recalled_from_eight_bit_weights(data):
    images = np.fromfile(data / "mnist" / "t1k-images-idx3-ubyte", np.uint8, offset=16).reshape(-1, 784)[:50]
    memory = ns.Hopfield("pseudo-inverse", format="s8/0", binarize=127).fit(images)
    assert np.array_equal(memory.recall(noisy(np.where(images > 127, 1, -1), 0.1)) > 0, images > 127)


@pytest.mark.parametrize("rule", RULES)
def test_a_stream_of_patterns_gives_the_weights_of_one_fit(rule):
    patterns, memory = random_signs(7, 12, 40), ns.Hopfield("clipped", clip=1)
    memory.fit(patterns[:2]).partial_fit(patterns[2:3]).set_params(storage=rule, clip=None)
    for row in patterns[3:]:
        memory.partial_fit([row])
    assert np.array_equal(memory.weights_, ns.Hopfield(rule).fit(patterns).weights_)
    memory.fit(patterns[8:]).partial_fit(patterns[:1])
    assert np.array_equal(memory.weights_, ns.Hopfield(rule).fit(patterns[[8, 9, 10, 11, 0]]).weights_)


@quietly
@pytest.mark.parametrize(("format", "top"), [("s8/0", 127), ("s3/0", 3), (ns.Fixed("s4/0", "floor"), 7)])
@pytest.mark.parametrize("storage", ["hebb", "storkey"])
def test_each_weight_is_scaled_rounded_and_counted(storage, format, top):
    patterns = random_signs(30, 300 if storage == "hebb" else 8, 41)
    patterns[:, 1] = patterns[:, 0]  # an outlier, for a short word to clip
    exact = ns.Hopfield(storage, format="s32/0" if storage == "hebb" else "s32/30").fit(patterns)
    memory = ns.Hopfield(storage, format=format).fit(patterns)
    scaled = exact.weights_ / exact.scale_ * memory.scale_
    expected = (np.floor if top == 7 else np.rint)(scaled.clip(-top, top))
    np.testing.assert_array_equal(memory.weights_, expected)
    overflows, _, lost = memory.counters_["weights"]
    assert (overflows, lost) == (np.sum(abs(scaled) > top + 0.5), np.sum((expected == 0) & (scaled != 0)))


@quietly
@pytest.mark.parametrize(("tie", "least"), [("hold", (0, 0)), ("low", (0, 1)), ("high", (1, 0))])
def test_an_overloaded_memory_finds_the_rows_that_are_still_stable(tie, least):
    rows = random_signs(31, 200, 70)
    rows[::5] = rows[0]
    rows[1] = rows[0] * np.where(np.arange(70) == 69, -1, 1)  # unstable only in its last PE
    memory = ns.Hopfield(tie=tie).fit(rows)
    expected = (rows @ memory.weights_ * rows >= np.where(rows > 0, least[1], least[0])).all(axis=1)
    np.testing.assert_array_equal(memory.stable_, expected)
    assert expected[:3].tolist() == [True, False, False]
    pairs = ns.BAM().fit(rows, right := rows[:, ::-1][:, 1:])
    forward, back = rows @ pairs.weights_ * right, right @ pairs.weights_.T * rows
    np.testing.assert_array_equal(pairs.stable_, (forward >= 0).all(axis=1) & (back >= 0).all(axis=1))
