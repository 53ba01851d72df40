import numpy as np
import pytest

from neurosim.errors import InputError
from neurosim.lab.holdout import split


def test_rows_stay_with_their_targets_and_the_split_is_pinned():
    (X, y), (later, later_y) = split((np.arange(8), -np.arange(8)), 0.25, 0)
    assert [*later, *X] == [2, 3, 5, 4, 7, 1, 6, 0]
    assert (len(later), [*later_y, *y]) == (2, [*-later, *-X])


@pytest.mark.parametrize(("holdout", "message"), [(1, "between 0 and 1"), (0.01, "too few")])
def test_an_empty_part_is_refused(holdout, message):
    with pytest.raises(InputError, match=message):
        split((np.arange(8),), holdout, 0)
