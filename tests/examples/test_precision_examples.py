from itertools import product

import numpy as np
import pytest

from examples import capacity_against_bits, learning_stalls, threshold_functions


def test_learning_stalls_under_round_to_nearest_and_goes_on_under_stochastic_rounding(tmp_path):
    curves = learning_stalls.main((6, 14), seeds=2, epochs=8, jobs=1, path=tmp_path / "figure.png")
    quality = curves.table.set_index(["rounding", "bits"])["quality"]
    assert quality["half-even", 6] < 0.5
    assert quality["stochastic", 6] > 0.85
    assert quality["half-even", 14] == pytest.approx(curves.baseline, abs=0.02)
    assert (tmp_path / "figure.png").stat().st_size


def test_capacity_rises_from_that_of_signs_to_that_of_exact_weights(tmp_path):
    table = capacity_against_bits.main(400, (1, 2, 8), seeds=3, jobs=1, path=tmp_path / "figure.png")
    one, two, eight = table["value"]
    assert one < two < eight
    assert (one, eight) == pytest.approx((0.10, 0.138), abs=0.015)


def test_threshold_functions_match_brute_force_and_the_published_totals(tmp_path):
    counts = threshold_functions.main(5, tmp_path / "figure.png")
    assert [row[-1] for row in counts.values()] == [14, 104, 1882, 94572]
    rows = np.array(list(product((0, 1), repeat=4)))
    for bits, largest in [(1, 0), (2, 1), (3, 3)]:
        nets = np.array(list(product(range(-largest, largest + 1), repeat=4))) @ rows.T
        tables = {row.tobytes() for theta in range(-13, 13) for row in nets > theta}
        assert counts[4][bits - 1] == len(tables)
