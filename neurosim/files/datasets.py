"""Samples for a model, from any file that holds them."""

import re
import warnings
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from neurosim.arrays import Array, numbers
from neurosim.errors import InputError, at
from neurosim.files import images
from neurosim.files.matrices import NUMPY_SUFFIXES, read_arrays
from neurosim.files.reading import PathLike, reading
from neurosim.files.tables import DataTable, read_table


class Dataset(NamedTuple):
    """`layout` says where the features came from. Kept as a model's `layout_`, it lets later files be matched."""

    X: Array
    y: Array | None
    layout: dict[str, Any]


def read_dataset(
    path: PathLike,
    target: str | int | Sequence[str | int] | None = None,
    supervised: bool = False,
    header: bool | None = None,
    size: str | None = None,
) -> Dataset:
    """`target` is a column (a name, or a number from 1), several (a list, `a,b` or `5-8`), or a file of labels.

    A `supervised` model takes the last column by default, or the labels that come with images or arrays.
    Images are scaled to `size`, such as `32x32`, if it is given.
    """
    source = _Source(path, target, header, {} if size is None else {"size": images.parse_size(size)})
    if size is not None and "size" not in source.layout:
        raise InputError(f"{path}: only image files are scaled; drop --size")
    if supervised and source.labels is None:
        if source.layout:
            raise InputError(f"{path}: these images have no labels; pass --target with a file of them")
        source.aim_at(source.table.columns[-1:])
    return source.dataset()


def read_beside(path: PathLike, features: int | None, target: str | None, header: bool | None) -> Dataset:
    """Without a `target`, a file with more columns than `features` is taken to end in its targets."""
    source = _Source(path, target, header, {})
    if source.labels is None and features is not None and len(source.table.columns) > features:
        source.aim_at(source.table.columns[-1:])
    return source.dataset()


def read_samples(model: Any, path: PathLike, header: bool | None = None) -> Array:
    """The samples in a file, with the columns that `model` was fitted on: by name if both have names."""
    return read_labelled(model, path, None, header, taught=False)[0]


def read_labelled(
    model: Any, path: PathLike, target: str | None, header: bool | None, taught: bool
) -> tuple[Array, Array | None]:
    """The columns that `model` was fitted on; and, if it is `taught`, the targets that the file may have."""
    layout, count = getattr(model, "layout_", {}), getattr(model, "n_features_in_", None)
    table = (source := _Source(path, target, header, layout)).table
    if (names := layout.get("names", list(getattr(model, "feature_names_in_", [])))) and table.has_header:
        features = [table.column(name) for name in names]
    elif target is None and count != len(table.columns) == layout.get("width"):
        features = [table.columns[place] for place in layout["places"]]
    else:
        features = []
    if taught and source.labels is None and len(table.columns) > model.n_features_in_:
        others = [column for column in table.columns if column not in features]
        trained = [column for column in layout.get("target", []) if features and column in others]
        source.aim_at(trained or (others if len(others) == 1 else table.columns[-1:]))
    if set(features) & set(source.targets):
        raise InputError(f"{path}: the target is one of the features; name the right one with --target")
    if not features and len(features := source.others()) != count:
        features = [column for column in features if not table.is_text(column)]
    if count not in (None, len(features)):
        beside, fix = (" beside the target", ", and name the targets with --target") if source.targets else ("", "")
        raise InputError(
            f"{path}: has {len(features)} columns of numbers{beside}, and the model takes {count}; give it those{fix}"
        )
    return table.numbers(features), source.labels if taught else None


class _Source:
    """A file as a table, with its labels, and the layout of its images. `known` is the layout to match."""

    def __init__(self, path: PathLike, target: Any, header: bool | None, known: Mapping[str, Any]) -> None:
        self.labels: Array | None = None
        self.layout: dict[str, Any] = {}
        self.targets: list[Hashable] = []
        file = Path(path)
        if images.is_images(file) or images.is_idx(file) or file.suffix.lower() in NUMPY_SUFFIXES:
            with reading(path):
                rows = self._rows(file, known)
            self.table = DataTable(path, list(range(1, rows.shape[1] + 1)), rows.T)
        else:
            self.table = read_table(path, header)
            self.table.refuse_totals()
        if isinstance(target, list | tuple):
            self.aim_at([self.table.column(name) for name in target])
        elif target is not None:
            self._find_labels(str(target), header)

    def aim_at(self, targets: list[Hashable]) -> None:
        self.targets = targets
        self.labels = self.table.labels(targets[0]) if len(targets) == 1 else self.table.numbers(targets)

    def others(self) -> list[Hashable]:
        return [column for column in self.table.columns if column not in self.targets]

    def dataset(self) -> Dataset:
        table = self.table
        features, places = list(table.columns), list(range(len(table.columns)))
        for place in sorted((table.places[column] for column in {*self.targets, *table.texts}), reverse=True):
            del features[place], places[place]
        if not features:
            raise InputError(
                f"{table.path}: has no column of numbers to learn from; check the separator and the target"
            )
        if table.texts.difference(self.targets):
            words = ", ".join(map(repr, filter(table.is_text, self.others())))
            warnings.warn(f"{table.path}: left out the text in column {words}", stacklevel=3)
        layout = self.layout | {"width": len(table.columns), "places": places, "target": self.targets}
        return Dataset(table.numbers(features), self.labels, layout | ({"names": features} if table.has_header else {}))

    def _rows(self, file: Path, known: Mapping[str, Any]) -> Array:
        if images.is_images(file):
            samples = images.read_images(files := images.image_files(file), known.get("size"))
            self.labels = images.folder_names(files)
            # In a black and white image, black is 1, as PBM has it.
            self.layout = {"size": known.get("size"), "ink": known.get("ink", images.is_black_and_white(samples))}
            samples = samples <= images.WHITE // 2 if self.layout["ink"] else samples
        else:
            samples, self.labels = (images.read_idx(file), None) if images.is_idx(file) else _samples_and_labels(file)
        if (samples := np.atleast_2d(numbers(samples, "the data"))).size == 0:
            raise InputError("is empty; give a row for each sample")
        if samples.ndim == 3:
            shape = self.layout["shape"] = list(samples.shape[1:])
            if known.get("shape", shape) != shape:
                given, taken = ("x".join(map(str, each[::-1])) for each in (shape, known["shape"]))
                raise InputError(
                    f"has images of {given}, and the model takes {taken}; scale them, or train with --size"
                )
        return samples.reshape(len(samples), -1)

    def _find_labels(self, target: str, header: bool | None) -> None:
        if target in self.table.places:
            self.aim_at([target])
        elif target.isdecimal() or not Path(target).is_file():
            with at("--target"):
                targets = [column for part in target.split(",") for column in _span(self.table, part)]
            self.aim_at(targets)
        else:
            (listed := _Source(target, None, header, {})).aim_at(listed.table.columns)
            labels = np.asarray(listed.labels)
            self.labels = labels[0] if labels.ndim > 1 and len(labels) == 1 else labels
            if (count := len(self.labels)) != len(table := self.table):
                doubtful = listed.table.has_header and count == len(table) - 1
                fix = "add one, or pass --no-header if their first line is no heading" if doubtful else "match them"
                raise InputError(f"{table.path} has {len(table)} samples, but there are {count} labels; {fix}")


def _samples_and_labels(file: Path) -> tuple[Array, Array | None]:
    arrays = sorted(read_arrays(file).items(), key=lambda item: (-item[1].ndim, item[0].lower()))
    if len(arrays) == 1:
        return arrays[0][1], None
    if len(arrays) != 2 or arrays[0][1].shape[:1] != arrays[1][1].shape[:1]:
        raise InputError(f"holds {', '.join(name for name, _ in arrays)}; save the samples as X, and any labels as y")
    return arrays[0][1], arrays[1][1]


def _span(table: DataTable, text: str) -> list[Hashable]:
    """One column, or a run of them, such as `5-8`."""
    if not (span := re.fullmatch(r"\s*(\d+)-(\d+)\s*", text)):
        return [table.column(text)]
    first, last = sorted(table.places[table.column(end)] for end in span.groups())
    return table.columns[first : last + 1]
