"""The options and the printing that commands share."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import neurosim as ns
from neurosim.errors import InputError
from neurosim.files.inputs import refuse_input


def _picture(path: Path | None) -> Path | None:
    """A wrong suffix is refused before the work, and not after it."""
    if path is not None:
        from neurosim.report.figure import picture_format

        picture_format(path)
    return path


AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
Seed = Annotated[int, typer.Option(help="One seed gives one result.")]
Target = Annotated[
    str | None, typer.Option(help="The column to predict: a name or a number from 1, several, or a file of labels.")
]
Header = Annotated[bool | None, typer.Option(help="Whether the first row names the columns, if that is unclear.")]
Plot = Annotated[Path | None, typer.Option(help="Draw the result in this picture.", callback=_picture)]


def spare_inputs(*outputs: Path | None) -> None:
    """Once the inputs are read, refuse before the work what would be refused after it."""
    for path in filter(None, outputs):
        refuse_input(path)


def load_model(path: Path) -> Any:
    if not hasattr(model := ns.load(path), "get_params"):
        raise InputError(f"{path}: holds a {type(model).__name__}, not a model; make one with `neurosim train`")
    return model


def report(result: Mapping[str, Any], text: str, as_json: bool) -> None:
    """Print `result` for a program, or `text` for a person. Arrays and tables become lists, and paths text."""
    if as_json and ("NaN" in (text := json.dumps(result, default=_plain)) or "Infinity" in text):
        text = json.dumps(json.loads(text, parse_constant=lambda _: None))  # JSON has neither
    print(text)


def _plain(value: Any) -> Any:
    if hasattr(value, "columns"):
        return json.loads(value.to_json(orient="records", double_precision=15))
    return value.tolist() if hasattr(value, "tolist") else str(value)
