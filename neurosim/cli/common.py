"""The options and the printing that commands share."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import neurosim as ns
from neurosim.errors import InputError
from neurosim.files.inputs import refuse_input, refuse_shared_output


def _check_picture_suffix(path: Path | None) -> Path | None:
    """Refuse a wrong suffix before the work is done."""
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
Columns = Annotated[str | None, typer.Option(help="Use only these columns: names or numbers, as in a,b or 5-8.")]
Ignore = Annotated[str | None, typer.Option(help="Leave out these columns: names or numbers, as in a,b or 5-8.")]
DropMissing = Annotated[bool, typer.Option("--drop-missing", help="Leave out the rows that lack a value.")]
Instance = Annotated[int | None, typer.Option(help="Which problem of an OR-Library file, from 1.")]
Maximize = Annotated[
    bool | None, typer.Option("--maximize/--minimize", help="Which end of a QUBO to find. [default: minimize]")
]
Plot = Annotated[Path | None, typer.Option(help="Draw the result in this picture.", callback=_check_picture_suffix)]


def spare_inputs(*outputs: Path | None) -> None:
    """Refuse outputs that would replace an input, or each other. Call it after reading, and before the work."""
    refuse_shared_output(outputs)
    for path in filter(None, outputs):
        refuse_input(path)


def load_model(path: Path) -> Any:
    model = ns.load(path)
    if not hasattr(model, "get_params"):
        raise InputError(f"{path}: holds a {type(model).__name__}, not a model; make one with `neurosim train`")
    return model


def report(result: Mapping[str, Any], text: str, as_json: bool) -> None:
    """Print `result` for a program, or `text` for a person. Arrays and tables become lists, and paths text."""
    if as_json:
        text = json.dumps(result, default=_as_plain_data)
        if "NaN" in text or "Infinity" in text:  # JSON has neither, so they become null
            text = json.dumps(json.loads(text, parse_constant=lambda _: None))
    print(text)


def _as_plain_data(value: Any) -> Any:
    if hasattr(value, "columns"):
        return json.loads(value.to_json(orient="records", double_precision=15))
    return value.tolist() if hasattr(value, "tolist") else str(value)
