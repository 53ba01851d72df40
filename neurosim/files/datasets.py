"""Samples for a model, from any file that holds them, and its answers back to a file."""

import re
import warnings
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neurosim.arrays import Array, numbers
from neurosim.errors import InputError, at
from neurosim.files import images
from neurosim.files.matrices import NUMPY_SUFFIXES, read_arrays
from neurosim.files.reading import PathLike, reading
from neurosim.files.tables import DataTable, read_table
from neurosim.files.whole import replacing
from neurosim.files.writing import write_csv


class Dataset(NamedTuple):
    """`layout` says where the features came from. Kept as a model's `layout_`, it lets later files be matched."""

    X: Array
    y: Array | None
    layout: dict[str, Any]


def read_dataset(
    path: PathLike,
    target: str | None = None,
    supervised: bool = False,
    header: bool | None = None,
    size: str | None = None,
) -> Dataset:
    """`target` is a column (a name, or a number from 1), several (`a,b` or `5-8`), or a file of labels.

    A `supervised` model takes the last column by default, or the labels that come with images or arrays.
    Images are scaled to `size`, such as `32x32`, if it is given.
    """
    table, labels, layout = _read(path, header, {} if size is None else {"size": _size(size)})
    if target is not None and Path(target).is_file():
        labels, target = _read_labels(Path(target), header), None
        if len(labels) != len(table.frame):
            raise InputError(f"{path} has {len(table.frame)} samples, but there are {len(labels)} labels; match them")
    targets = [] if target is None else _targets(table, target)
    if supervised and not targets and labels is None:
        if layout:
            raise InputError(f"{path}: these images have no labels; pass --target with a file of them")
        targets = table.columns[-1:]
    if targets:
        labels = table.labels(targets[0]) if len(targets) == 1 else table.numbers(targets)
    features = [column for column in table.columns if column not in targets]
    if words := [column for column in features if table.is_text(column)]:
        features = [column for column in features if column not in words]
        if features:
            warnings.warn(f"{path}: left out the text in column {', '.join(map(repr, words))}", stacklevel=2)
    if not features:
        raise InputError(f"{path}: has no column of numbers to learn from; check the separator and the target")
    places = {column: place for place, column in enumerate(table.columns)}
    layout |= {"width": len(places), "places": [places[column] for column in features], "target": targets}
    return Dataset(table.numbers(features), labels, layout | ({"names": features} if table.has_header else {}))


def read_samples(model: Any, path: PathLike, header: bool | None = None) -> Array:
    """The samples in a file, with the columns that `model` was fitted on: by name if both have names."""
    layout, count = getattr(model, "layout_", {}), getattr(model, "n_features_in_", None)
    table, _, found = _read(path, header, layout)
    if found.get("shape", layout.get("shape")) != layout.get("shape", found.get("shape")):
        sizes = ("x".join(map(str, each["shape"][::-1])) for each in (found, layout))
        raise InputError(
            f"{path}: has images of {', and the model takes '.join(sizes)}; scale them, or train with --size"
        )
    names, columns = layout.get("names", list(getattr(model, "feature_names_in_", []))), table.columns
    if names and table.has_header:
        columns = [table.column(name) for name in names]
    elif len(columns) != count and len(columns) == layout.get("width"):
        columns = [columns[place] for place in layout["places"]]
    elif len(columns) != count:
        columns = [column for column in columns if not table.is_text(column)]
    if count is not None and len(columns) != count:
        raise InputError(f"{path}: has {len(columns)} columns of numbers, and the model takes {count}; give it those")
    return table.numbers(columns)


def write_outputs(outputs: Array, path: PathLike, layout: Mapping[str, Any]) -> list[Path]:
    """A row per sample: as images if the suffix is an image's, as NumPy's, or else as CSV."""
    rows, suffix = outputs.reshape(len(outputs), -1), Path(path).suffix.lower()
    if suffix in images.IMAGE_SUFFIXES:
        if "shape" not in layout or rows.shape[1] != np.prod(layout["shape"]):
            raise InputError(f"{path}: these outputs are not images; write them to a .csv file")
        high = (rows > 0) * images.WHITE
        grey = rows if rows.max() > 1 else images.WHITE - high if layout.get("ink") else high
        return images.write_images(grey.reshape(-1, *layout["shape"]), path)
    if suffix == ".xlsx":
        raise InputError(f"{path}: neurosim writes no workbooks; write a .csv file, which spreadsheets open")
    with replacing(path) as draft, draft.open("wb") as file:
        if suffix in NUMPY_SUFFIXES:
            (np.save if suffix == ".npy" else np.savez)(
                file, outputs.astype(str) if outputs.dtype == object else outputs
            )
        else:
            names = layout.get("names", []) if outputs.ndim > 1 else []
            named = len(names) == rows.shape[1]
            write_csv(pd.DataFrame(rows, columns=names if named else None), file, header=named)
    return [Path(path)]


def _read(
    path: PathLike, header: bool | None, known: Mapping[str, Any]
) -> tuple[DataTable, Array | None, dict[str, Any]]:
    """The samples as a table, the labels that came with them, and the layout of images."""
    file, labels, layout = Path(path), None, dict[str, Any]()
    pictures = file.is_dir() or file.suffix.lower() in images.IMAGE_SUFFIXES
    if not (pictures or images.is_idx(file) or file.suffix.lower() in NUMPY_SUFFIXES):
        (table := read_table(path, header)).refuse_totals()
        return table, None, {}
    with reading(path):
        if pictures:
            samples = images.read_images(files := images.image_files(file), known.get("size"))
            layout["size"] = known.get("size")
            if len({image.parent for image in files}) > 1:
                labels = np.array([image.parent.name for image in files])
            # In a black and white image, black is 1, as PBM has it.
            layout["ink"] = known.get("ink", images.is_black_and_white(samples))
            samples = (samples <= images.WHITE // 2).astype(np.uint8) if layout["ink"] else samples
        else:
            samples, labels = (images.read_idx(file), None) if images.is_idx(file) else _samples_and_labels(file)
        samples = np.atleast_2d(numbers(samples, "the data"))
        if samples.size == 0:
            raise InputError("is empty; give a row for each sample")
    if samples.ndim == 3:
        layout["shape"] = list(samples.shape[1:])
    rows = samples.reshape(len(samples), -1)
    frame = pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1), pd.RangeIndex(1, rows.shape[1] + 1), copy=False)
    return DataTable(path, frame, False), labels, layout


def _size(text: str) -> list[int]:
    if not (sides := re.fullmatch(r"([1-9]\d{0,3})\s*[xX×]\s*([1-9]\d{0,3})", text.strip())):
        raise InputError(f"size is {text!r}; give the width and the height, as in 32x32")
    return [int(side) for side in sides.groups()]


def _samples_and_labels(file: Path) -> tuple[Array, Array | None]:
    arrays = sorted(read_arrays(file).items(), key=lambda item: (-item[1].ndim, item[0].lower()))
    if len(arrays) == 1:
        return arrays[0][1], None
    if len(arrays) != 2 or arrays[0][1].shape[:1] != arrays[1][1].shape[:1]:
        raise InputError(f"holds {', '.join(name for name, _ in arrays)}; save the samples as X, and any labels as y")
    return arrays[0][1], arrays[1][1]


def _read_labels(file: Path, header: bool | None) -> Array:
    table = _read(file, header, {})[0]
    if len(table.columns) == 1:
        return table.labels(table.columns[0])
    matrix = table.numbers(table.columns)
    return matrix[0] if len(matrix) == 1 else matrix


def _targets(table: DataTable, target: str) -> list[Hashable]:
    if target in table.columns:
        return [target]
    targets: list[Hashable] = []
    for part in target.split(","):
        with at("--target"):
            if span := re.fullmatch(r"\s*(\d+)-(\d+)\s*", part):
                first, last = sorted(table.columns.index(table.column(end)) for end in span.groups())
                targets += table.columns[first : last + 1]
            else:
                targets.append(table.column(part))
    return targets
