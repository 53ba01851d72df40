"""`neurosim train`."""

from pathlib import Path
from typing import Annotated

import typer

from neurosim.cli.common import AsJson, Header, Target, report, settings
from neurosim.errors import LimitError, at
from neurosim.models.kinds import KINDS, new_model


def train(
    kind: Annotated[str, typer.Argument(help=f"One of: {', '.join(KINDS)}.")],
    data: Annotated[Path, typer.Argument(help="A table, NumPy arrays, an image, a folder of images or IDX.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to save the model.")],
    target: Target = None,
    set_: Annotated[list[str] | None, typer.Option("--set", help="A parameter, as KEY=VALUE.")] = None,
    seed: Annotated[int | None, typer.Option(help="The same as --set random_state=SEED.")] = None,
    header: Header = None,
    size: Annotated[str | None, typer.Option(help="Scale images to this width and height, as in 32x32.")] = None,
    as_json: AsJson = False,
) -> None:
    """Fit a model to data, and save it."""
    from sklearn.base import is_classifier
    from sklearn.utils import get_tags

    from neurosim.files.datasets import read_dataset
    from neurosim.files.saved import save

    model = new_model(kind, settings(set_ or []) | ({} if seed is None else {"random_state": seed}))
    supervised = get_tags(model).target_tags.required or (target is not None and is_classifier(model))
    samples, labels, layout = read_dataset(data, target, supervised, header, size)
    given = (samples, labels) if supervised else (samples,)
    with at(data):
        try:
            score = float(model.fit(*given).score(*given))
        except LimitError as error:
            if "size" not in layout:
                raise
            raise LimitError(f"{error}, as by scaling the images down with --size 64x64") from None
    model.layout_ = layout
    save(model, output)
    rows, columns = samples.shape
    result = {"score": score, "model": output, "samples": rows, "features": columns}
    goal = f", predicting column {', '.join(map(repr, layout['target']))}" if supervised and layout["target"] else ""
    text = (
        f"{model.summary()}\nscore {score:.4g} on the training data ({rows:,} × {columns:,}){goal}; saved as {output}"
    )
    report(result, text, as_json)
