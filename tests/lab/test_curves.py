import numpy as np
import pytest
from scipy import stats

from neurosim.lab.curves import Curve


def test_unsettled_trials_are_counted_and_left_out_of_means_and_intervals():
    nan = np.nan
    values = np.array([[0.4, 0.1, 0.3, nan], [0.5, nan, nan, nan], [0.45, 0.12, nan, nan], [0.6, 0.2, nan, nan]])
    table = Curve("x", "y", np.arange(4), values).table
    for row, settled in enumerate([values[:, 0], [0.1, 0.12, 0.2]]):
        interval = stats.ttest_1samp(settled, 0).confidence_interval()
        assert table.loc[row, ["y", "low", "high"]].tolist() == pytest.approx([np.mean(settled), *interval])
    np.testing.assert_array_equal(table.loc[2:, ["y", "low", "high"]], [[0.3, nan, nan], [nan, nan, nan]])
    assert table["unsettled"].tolist() == [0, 1, 3, 4]
