"""The options and the printing that commands share."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
Seed = Annotated[int, typer.Option(help="One seed gives one result.")]


def report(result: Mapping[str, Any], text: str, as_json: bool) -> None:
    """Print `result` for a program, or `text` for a person. Arrays become lists, and paths text."""
    print(json.dumps(result, default=_plain, allow_nan=False) if as_json else text)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
