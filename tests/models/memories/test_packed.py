import numpy as np
import pytest

from neurosim.models.memories.packed import correlations


@pytest.mark.parametrize("rows", [1, 63, 64, 65, 127, 128, 300])
def test_correlations_are_the_product_of_the_signs(rows):
    rng = np.random.default_rng(rows)
    left, right = rng.choice([-1, 1], (rows, 37)), rng.choice([-1, 1], (5, rows)).T
    np.testing.assert_array_equal(correlations(left > 0, right > 0), left.T @ right)
    np.testing.assert_array_equal(correlations(high := left > 0, high), left.T @ left)
