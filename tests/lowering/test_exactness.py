"""With no format given, nothing surprises."""

from fractions import Fraction
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import neurosim as ns


def fires(inputs, weights, engine, theta=0, tie="low", format=None, input_format=None, **population):
    net = ns.Network()
    net.input("x", inputs, format=input_format)
    net.population("o", 1, ns.Threshold(theta, tie=tie), **population)
    net.connect("x", "o", weights, format=format)
    return bool(ns.simulate(net, 1, engine=engine).final["o"][0])


@pytest.mark.parametrize(
    ("inputs", "weights", "theta"),
    [
        ([1, 1, 1], [0.1, 0.1, 0.1], 0.3),
        ([0.1, 0.2], [1, 1], 0.3),
        ([1, 1, 1], np.array([0.1, 0.1, 0.1], np.float32), 0.3),
        ([1, 1, 1], [3 * 0.1, -0.1, -0.2], 0),
        ([1, 1, 1], np.array([3, 4, -7]) / 997, 0),
        ([1, 1, 1], [Fraction(1, 3)] * 3, 1),
        ([1], [np.pi], np.pi),
        ([1, 1, 1, 0], [0.1, 0.1, 0.1, np.pi], 0.3),
        ([1, 1], [1e-9, 2e-9], 3e-9),
    ],
)
def test_ties_survive(inputs, weights, theta, engine):
    assert not fires(inputs, weights, engine, theta)
    assert fires(inputs, weights, engine, theta, tie="high")


@given(
    st.lists(st.tuples(st.integers(-999, 999), st.integers(-99, 99)), min_size=1, max_size=6),
    st.integers(-1, 1),
    st.sampled_from([1, 7, 10, 1000, 784]),
)
def test_the_comparison_equals_that_of_fractions(pairs, nudge, denominator):
    weights, inputs = np.array(pairs).T
    theta = (int(weights @ inputs) + 3 + nudge) / (10 * denominator)
    assert fires(inputs / 10, weights / denominator, "simpy", theta, bias=3 / (10 * denominator)) == (nudge < 0)


def test_the_accumulator_is_wider_than_its_inputs(engine):
    assert fires([1] * 4, [127] * 4, engine, 507, format="s8/0")
    assert not fires([1] * 4, [127] * 4, engine, 508, format="s8/0")


def test_a_narrowed_accumulator_overflows_once_on_the_exact_sum(engine):
    assert fires([1] * 3, [127, 127, -127], engine, 126, accumulator="s8/0")
    assert not fires([1] * 2, [127, 127], engine, 127, accumulator="s8/0")


def test_wide_words_never_pass_through_a_float(engine):
    for theta, expected in (2**53, True), (2**53 + 1, False):
        assert fires([2**23, 1], [2**30, 1], engine, theta, format="s32/0") == expected
        assert fires([1], [2**53 + 1], engine, theta) == expected


def test_a_sum_past_63_bits_is_refused():
    with pytest.raises(ns.LimitError, match=r"population 'o'.*65 bits.*narrow"):
        fires([1] * 4, [2**31 - 1] * 4, "simpy", format="s32/0", input_format="s32/0")


def test_a_matrix_of_zeros_runs(engine):
    net = ns.Network()
    net.connect(net.input("x", [1, 0.5, np.pi]), net.population("o", 4, ns.McCullochPitts("linear")), np.zeros((3, 4)))
    assert ns.simulate(net, 3, engine=engine).final["o"].tolist() == [0] * 4


@pytest.mark.parametrize("scale", [1e-12, 1e-3, 1, 1e9])
def test_open_formats_follow_the_scale_of_the_problem(scale):
    rng = np.random.default_rng(0)
    x, first, second = rng.normal(size=50), scale * rng.normal(size=(50, 30)), rng.normal(size=(30, 5))
    net = ns.Network()
    net.connect(net.input("x", x), net.population("h", 30, ns.McCullochPitts("relu")), first)
    net.connect("h", net.population("o", 5, ns.McCullochPitts("linear")), second)
    run = ns.simulate(net, 2)
    np.testing.assert_allclose(run.final["o"], np.maximum(x @ first, 0) @ second, atol=1e-4 * scale)
    assert not any(map(any, run.counters.values()))
    assert "o.output" in run.summary()


@pytest.mark.parametrize("denominator", [10, 1000, 7, 9])
@pytest.mark.parametrize("level", [1, 0.3])
def test_ties_survive_beside_an_irrational_column(denominator, level, engine):
    pairs = np.array([(1, 2), (1, 6), (2, 7), (3, 4), (4, 5), (3, 6), (1, 8), (11, 12)]).T
    weights = np.column_stack([np.vstack([pairs, -pairs.sum(0)]) / denominator, [np.pi, 1, 1]])
    net = ns.Network()
    net.input("x", [level] * 3)
    for initial in 0, 1:
        net.connect("x", net.population(str(initial), 9, ns.Threshold(tie="hold"), initial=initial), weights)
    final = ns.simulate(net, 2, engine=engine).final
    assert (final["0"].tolist(), final["1"].tolist()) == ([0] * 8 + [1], [1] * 9)


def through_layers(x, matrices, activation):
    net = ns.Network()
    layer = net.input("x", x)
    for number, weights in enumerate(matrices):
        layer = net.connect(layer, net.population(str(number), len(x), ns.McCullochPitts(activation)), weights).target
    run = ns.simulate(net, len(matrices))
    assert not any(counts.saturations for counts in run.counters.values())
    return run.final[layer]


@pytest.mark.parametrize("depth", [8, 40])
@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_deep_layers_keep_their_precision(depth, kind):
    rng = np.random.default_rng(0)
    x, matrices = rng.normal(size=50), rng.normal(size=(depth, 50, 50)) / 5
    expected = reduce(lambda signal, weights: np.maximum(signal @ weights, 0), matrices, x)
    found = through_layers(x, list(map(kind, matrices)), "relu")
    np.testing.assert_allclose(found, expected, atol=0.01 * expected.max())


def test_deep_layers_have_room_for_the_pattern_that_their_weights_favour():
    pattern = np.tile([1.0, -1.0], 200)
    found = through_layers(pattern, [np.outer(pattern, pattern) / 400] * 8, "linear")
    np.testing.assert_allclose(found, pattern, atol=1e-4)
