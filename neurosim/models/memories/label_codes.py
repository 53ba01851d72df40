"""The labels that a memory stores, and the rows of -1/+1 that stand for them."""

import numpy as np
from scipy.linalg import hadamard

from neurosim import limits
from neurosim.arrays import Array
from neurosim.errors import InputError, unknown
from neurosim.models.base import finite
from neurosim.models.binary import signs
from neurosim.models.labels import checked_labels

LABELS = limits.Limit(4096, "different labels", "give rows of bits instead")


def read_labels(labels: Array) -> Array:
    return checked_labels(finite(labels, "y") if labels.dtype.kind == "f" else labels)


def require_one_kind(new: Array, held: Array) -> None:
    """NumPy would join numbers to text by turning them into text."""
    if isinstance(new[0], str) != (text := isinstance(held[0], str)):
        raise InputError(f"the labels so far are {'text' if text else 'numbers'}; give a y of the same kind")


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
