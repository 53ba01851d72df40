"""Labels as rows of -1/+1, for a memory that stores bits."""

import numpy as np
from scipy.linalg import hadamard

from neurosim import limits
from neurosim.arrays import Array
from neurosim.errors import unknown
from neurosim.models.binary import signs

LABELS = limits.Limit(4096, "different labels", "give rows of bits instead")


def code_words(count: int, one_high: bool) -> Array:
    """A row for each label. Orthogonal words do not disturb each other; `one_high` ones can compete."""
    LABELS.check(count)
    if one_high:
        return signs(np.eye(count, dtype=bool))
    return np.asarray(hadamard(1 << (count - 1).bit_length(), np.int8)[:count])


def encode(labels: Array, classes: Array, one_high: bool) -> Array:
    """The word of each label. `classes` is sorted."""
    if (strange := ~np.isin(labels, classes)).any():
        raise unknown("label", labels[strange].tolist()[0], classes.tolist())
    return np.asarray(code_words(len(classes), one_high)[np.searchsorted(classes, labels)])
