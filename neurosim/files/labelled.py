"""Samples for a model that is already fitted, with their targets if the file has them."""

import warnings
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from neurosim.arrays import Array
from neurosim.errors import InputError
from neurosim.files.datasets import Dataset, read_dataset, read_samples
from neurosim.files.reading import PathLike


def read_beside(path: PathLike, features: int | None, target: str | None, header: bool | None) -> Dataset:
    """Without a `target`, a file with more columns than `features` is taken to end in its targets."""
    with warnings.catch_warnings(action="ignore"):  # a column of text may be the targets
        found = read_dataset(path, target, False, header)
    spare = features is not None and found.layout["width"] > features
    return read_dataset(path, target, True, header) if found.y is None and spare else found


def read_labelled(model: Any, path: PathLike, target: str | None, header: bool | None) -> tuple[Array, Array | None]:
    """The columns that `model` was fitted on, and the targets if it takes any."""
    taught, features = get_tags(model).target_tags.required, model.n_features_in_
    if target is None and not taught:
        return read_samples(model, path, header), None
    names = getattr(model, "layout_", {}).get("names", list(getattr(model, "feature_names_in_", [])))
    if target is None and names:
        target = _only_other(read_beside(path, None, None, header).layout, names)
    X, y, layout = read_beside(path, features, target, header)
    if names and "names" in layout:
        X = read_samples(model, path, header)
        if y is not None and y.ndim == 1 and any(np.array_equal(y, column) for column in X.T):
            raise InputError(f"{path}: the target is one of the features; name the right one with --target")
    elif X.shape[1] != features:
        raise InputError(
            f"{path}: has {X.shape[1]} columns beside the target, and the model takes {features}; "
            "give it those, and name the targets with --target"
        )
    return X, y if taught else None


def _only_other(layout: dict[str, Any], features: list[str]) -> str | None:
    """The number of the one column that is not a feature, if there is just one."""
    named = zip(layout["places"], layout.get("names", []), strict=False)
    others = set(range(layout["width"])) - {place for place, name in named if name in features}
    return str(others.pop() + 1) if len(others) == 1 else None
