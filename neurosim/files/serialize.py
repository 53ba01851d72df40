"""Objects as JSON and plain arrays. Decoding builds only the types listed here, so a file cannot run code."""

import dataclasses
from collections.abc import Callable
from enum import Enum
from fractions import Fraction
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

import neurosim
from neurosim.arrays import Array
from neurosim.errors import InputError
from neurosim.fixed.format import Fixed

# Stored under these names, as are the public descriptions and estimators. A stored name never changes.
_INNER_TYPES = {
    "Counts": "neurosim.fixed.counters",
    "Dense": "neurosim.models.dense.layers",
    "FloatDense": "neurosim.models.dense.layers",
    "Chain": "neurosim.models.dense.chain",
    "Curved": "neurosim.models.dense.layers",
    "Quantizer": "neurosim.models.dense.staircase",
    "Staircase": "neurosim.models.dense.staircase",
    "Scaling": "neurosim.models.dense.features",
    "SpikingGraph": "neurosim.models.spiking.graph",
    "SpikingLayer": "neurosim.models.spiking.graph",
    "Projection": "neurosim.models.spiking.graph",
}
_RENAMED_ATTRIBUTES = {"lessons_": "outstar_updates_"}


def encode(value: Any, arrays: list[Array]) -> Any:
    """`value` as JSON data, in which every object is `{tag: content}`. Arrays go to the end of `arrays`."""

    def each(items: Any) -> list[Any]:
        return [encode(item, arrays) for item in items]

    if isinstance(value, Enum):
        return value.value
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return each(value)
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"objects": [value.shape, each(value.flat)]}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if sparse.issparse(value):
        matrix = sparse.csr_array(value)
        return {"sparse": [matrix.shape, *each((matrix.data, matrix.indices, matrix.indptr))]}
    if type(value) is tuple:
        return {"tuple": each(value)}
    if isinstance(value, dict):
        return {"dict": [each(pair) for pair in value.items()]}
    if isinstance(value, Fraction):
        return {"fraction": value.as_integer_ratio()}
    if isinstance(value, Fixed):
        return {"fixed": each(vars(value).values())}
    name = type(value).__name__
    if _stored_type(name) is not type(value):
        fix = "make it a table first, with ns.Table.of" if callable(value) else "use neurosim's own types"
        raise InputError(f"{value!r:.60} is Python, which a file cannot hold; {fix}")
    given, fitted = _fields(value)
    arguments = {key: encode(item, arrays) for key, item in given.items()}
    attributes = {key: encode(item, arrays) for key, item in fitted.items()}
    return {"object": [name, arguments, attributes]}


def decode(data: Any, array: Callable[[int], Array]) -> Any:
    """The value that `encode` made `data` of. `array` gives each array by its number."""

    def each(items: Any) -> list[Any]:
        return [decode(item, array) for item in items]

    match data:
        case list():
            return each(data)
        case {"array": int(number)}:
            return array(number)
        case {"objects": [shape, items]}:
            return np.fromiter(each(items), object).reshape(shape)
        case {"sparse": [shape, *parts]}:
            matrix = sparse.csr_array(tuple(each(parts)), tuple(shape))
            matrix.check_format()
            return matrix
        case {"tuple": items}:
            return tuple(each(items))
        case {"dict": pairs}:
            return dict(map(tuple, each(pairs)))
        case {"fraction": [int(top), int(bottom)]}:
            return Fraction(top, bottom)
        case {"fixed": [signed, int(bits), int(fraction), rounding, overflow]} if (
            0 < bits < 64 and abs(fraction) < 1000
        ):
            return Fixed.of(signed, bits, fraction, rounding, overflow)
        case {"object": [str(name), given, fitted]} if _stored_type(name) and all(map(_is_fitted, fitted)):
            kind: Any = _stored_type(name)
            made = kind(**dict(zip(given, each(given.values()), strict=True)))
            for attribute, item in _renamed(fitted).items():
                vars(made)[attribute] = decode(item, array)
            if "raw_weights_" in fitted and hasattr(made, "_rule_settings"):  # release 0.1.0 did not record these
                vars(made).setdefault("stored_with_", made._rule_settings())
            return made
        case dict():
            raise ValueError(f"unknown content {str(data)[:40]}")
    return data


def _renamed(fitted: dict[str, Any]) -> dict[str, Any]:
    """Fitted attributes under today's names, from a file of any release."""
    renamed = {_RENAMED_ATTRIBUTES.get(name, name): item for name, item in fitted.items()}
    if renamed.pop("softmax_", False):
        renamed["link_"] = "softmax"
    return renamed


def _stored_type(name: str) -> type | None:
    """The class that a file may name: a public description or estimator, or one of the inner types."""
    if name in _INNER_TYPES:
        return getattr(import_module(_INNER_TYPES[name]), name)  # type: ignore[no-any-return]
    kind = getattr(neurosim, name) if name in neurosim.__all__ and name != "Run" else None
    return kind if isinstance(kind, type) and (dataclasses.is_dataclass(kind) or hasattr(kind, "get_params")) else None


def _fields(value: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments of its constructor, and what it has learned since."""
    if hasattr(value, "get_params"):
        state = value.__getstate__()
        return value.get_params(deep=False), {key: item for key, item in state.items() if _is_fitted(key)}
    names = getattr(value, "_fields", None) or [field.name for field in dataclasses.fields(value) if field.init]
    return {name: getattr(value, name) for name in names}, {}


def _is_fitted(attribute: str) -> bool:
    return attribute.endswith("_") and not attribute.startswith("_")
