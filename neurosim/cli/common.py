"""The options and the printing that commands share."""

import json
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from neurosim.errors import InputError

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
Seed = Annotated[int, typer.Option(help="One seed gives one result.")]
Target = Annotated[
    str | None, typer.Option(help="The column to predict: a name or a number from 1, several, or a file of labels.")
]
Header = Annotated[bool | None, typer.Option(help="Whether the first row names the columns, if that is unclear.")]

_PREVIEWED = 32


def settings(pairs: list[str]) -> dict[str, Any]:
    """`KEY=VALUE` options. A value is read as in TOML if it can be, and is text otherwise."""
    found = {}
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise InputError(f"--set {pair}: there is no value; write KEY=VALUE")
        found[key.replace("-", "_")] = _value(text)
    return found


def _value(text: str) -> Any:
    if text.lower() == "none":
        return None
    listed = f"[{text.strip('()')}]" if "," in text or text.startswith("(") else text
    for spelling in (text, text.lower(), f"0{text}", listed):
        with suppress(ValueError, RecursionError):
            return tomllib.loads(f"value = {spelling}")["value"]
    return text


def load_model(path: Path) -> Any:
    from neurosim.files.saved import load

    if not hasattr(model := load(path), "get_params"):
        raise InputError(f"{path}: holds a {type(model).__name__}, not a model; make one with `neurosim train`")
    return model


def preview(values: Any) -> str:
    """The first few of an array's values."""
    more = f" and {len(values) - _PREVIEWED:,} more" if len(values) > _PREVIEWED else ""
    return " ".join(f"{value:g}" for value in values[:_PREVIEWED]) + more


def report(result: Mapping[str, Any], text: str, as_json: bool) -> None:
    """Print `result` for a program, or `text` for a person. Arrays become lists, and paths text."""
    print(json.dumps(result, default=_plain, allow_nan=False) if as_json else text)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
