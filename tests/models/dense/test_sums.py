import numpy as np
import pytest

from neurosim.models.dense.sums import exact_sums


def in_python(inputs, weights, biases):
    return (inputs.astype(object) @ weights.astype(object) + biases.astype(object)).tolist()


@pytest.mark.parametrize("input_bits", [1, 12, 15, 16, 28])
@pytest.mark.parametrize("weight_bits", [3, 15, 16, 20, 27])
def test_sums_are_exact_at_any_width_and_shape(input_bits, weight_bits):
    rng = np.random.default_rng([input_bits, weight_bits])
    for rows, sources, size in [(0, 3, 2), (1, 1, 1), *rng.integers(1, 40, (8, 3))]:
        inputs = rng.integers(-(2**input_bits), 2**input_bits, (rows, sources))
        weights = rng.integers(-(2**weight_bits), 2**weight_bits, (sources, size))
        given = inputs, weights, rng.integers(-(2**40), 2**40, size)
        assert exact_sums(*given).tolist() == in_python(*given)


@pytest.mark.parametrize("sources", [1, 2, 3, 4])
@pytest.mark.parametrize("value", [2**12 - 1, 2**12 + 1, 2**15 - 1, 2**15, -(2**15), 2**26 + 1])
def test_sums_at_the_edge_of_each_type(sources, value):
    given = np.full((9, sources), value), np.full((sources, 2), value), np.array([0, -1])
    assert exact_sums(*given).tolist() == in_python(*given)


@pytest.mark.parametrize("largest", [-(2**15), 2**15, 2**17])
def test_one_large_weight_among_small_ones(largest):
    rng = np.random.default_rng(0)
    inputs, weights = rng.integers(-(2**15) + 1, 2**15, (40, 8)), rng.integers(-4000, 4000, (8, 16))
    weights[5, 0] = largest
    given = inputs, weights, np.zeros(16, int)
    assert exact_sums(*given).tolist() == in_python(*given)
