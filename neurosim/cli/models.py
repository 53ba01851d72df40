"""The commands that fit a model and use it: `train` and `recall`."""

import io
import re
from pathlib import Path
from typing import Annotated, Any

import typer

import neurosim as ns
from neurosim.cli.common import AsJson, Columns, DropMissing, Header, Ignore, Target, load_model, report, spare_inputs
from neurosim.cli.settings import parse_settings
from neurosim.errors import InputError, LimitError, at, unknown
from neurosim.models.kinds import KINDS, new_model

_ENGINES = ("compiled", "simpy", "rtl")
_MODEST_PIXELS = 64 * 64  # an image that any model can take


def train(
    kind: Annotated[str, typer.Argument(help=f"One of: {', '.join(KINDS)}.")],
    data: Annotated[Path, typer.Argument(help="A table, NumPy arrays, an image, a folder of images or IDX.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to save the model.")],
    target: Target = None,
    set_: Annotated[list[str] | None, typer.Option("--set", help="A parameter, as KEY=VALUE.")] = None,
    seed: Annotated[int | None, typer.Option(help="The same as --set random_state=SEED.")] = None,
    header: Header = None,
    columns: Columns = None,
    ignore: Ignore = None,
    categorical: Annotated[str | None, typer.Option(help="Code these columns as categories.")] = None,
    drop_missing: DropMissing = False,
    size: Annotated[str | None, typer.Option(help="Scale images to this width and height, as in 32x32.")] = None,
    as_json: AsJson = False,
) -> None:
    """Fit a model to data, and save it."""
    from sklearn.base import is_classifier
    from sklearn.utils import get_tags

    from neurosim.files.datasets import used_columns

    settings = parse_settings(set_ or [])
    if seed is not None:
        settings["random_state"] = seed
    model = new_model(kind, settings)
    supervised = get_tags(model).target_tags.required or (target is not None and is_classifier(model))
    samples, labels, layout = ns.read_dataset(
        data,
        target,
        supervised,
        header,
        size,
        columns=columns,
        ignore=ignore,
        categorical=categorical,
        drop_missing=drop_missing,
    )
    spare_inputs(output)
    examples = (samples, labels) if supervised else (samples,)
    with at(data):
        try:
            score = float(model.fit(*examples).score(*examples))
        except InputError as error:
            error.args = (_reworded_for_file(error, layout),)
            raise
    model.layout_ = layout
    ns.save(model, output)
    sample_count, feature_count = samples.shape
    result = {"score": score, "model": output, "samples": sample_count, "features": feature_count}
    if "shape" not in layout:
        result |= {"columns": used_columns(layout), "left_out": layout["left_out"]}
    outcome = f"score {score:.4g} on the training data ({sample_count:,} × {feature_count:,})"
    text = f"{model.summary()}\n{outcome}{_describe_columns(layout, supervised)}; saved as {output}"
    report(result, text, as_json)


def recall(
    model: Annotated[Path, typer.Argument(help="A model from `train` or `ns.save`.")],
    data: Annotated[Path, typer.Argument(help="The samples, in any form that `train` reads.")],
    engine: Annotated[str, typer.Option(help="compiled, simpy, or rtl for the exported Verilog.")] = "compiled",
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write CSV, .npy or images.")] = None,
    header: Header = None,
    as_json: AsJson = False,
) -> None:
    """Recall patterns, or predict, with a saved model."""
    from neurosim.files.datasets import read_samples
    from neurosim.files.writing import write_outputs

    engine = engine.lower()
    if engine not in _ENGINES:
        raise unknown("engine", engine, _ENGINES)
    fitted = load_model(model)
    if engine == "rtl":
        from neurosim_hdl.choose import source_of

        with at(model):
            source_of(fitted)  # so that the error for a model with no core names this file, and not the data
    samples = read_samples(fitted, data, header)
    spare_inputs(output)
    with at(data):
        outputs = _answers(fitted, samples, engine)
    text = ""
    if output is not None:
        written = write_outputs(outputs, output, getattr(fitted, "layout_", {}))
        text = f"wrote {written[0]}" + (f" to {written[-1].name}" if len(written) > 1 else "")
    elif not as_json:
        text = _as_csv(outputs)
    report({"outputs": outputs}, text, as_json)


def _answers(model: Any, samples: Any, engine: str) -> Any:
    if engine == "rtl":
        from neurosim_sim.recall import recall_on_rtl

        return recall_on_rtl(model, samples)
    model.set_params(engine=engine)
    return model.recall(samples) if hasattr(model, "recall") else model.predict(samples)


def _as_csv(outputs: Any) -> str:
    import pandas as pd

    from neurosim.files.writing import write_csv

    buffer = io.BytesIO()
    write_csv(pd.DataFrame(outputs.reshape(len(outputs), -1)), buffer, header=False)
    return buffer.getvalue().decode().removesuffix("\n")


def _describe_columns(layout: dict[str, Any], supervised: bool) -> str:
    """What was predicted, from what, and without what."""
    from neurosim.files.data_table import name_columns
    from neurosim.files.datasets import used_columns

    text = f", predicting {name_columns(layout['target'])}" if supervised and layout["target"] else ""
    if "shape" not in layout:
        text += f" from {name_columns(used_columns(layout))}"
    unused = layout["left_out"] + ([] if supervised else layout["target"])
    return f"{text}; left out {name_columns(unused)}" if unused else text


def _reworded_for_file(error: InputError, layout: dict[str, Any]) -> str:
    """A model's errors speak of a matrix, X. The user knows samples, columns and pixels."""
    from neurosim.files.datasets import layout_feature_names

    message = str(error)
    if isinstance(error, LimitError) and "size" in layout and layout["width"] > _MODEST_PIXELS:
        shrink = (_MODEST_PIXELS / layout["width"]) ** 0.5
        height, width = (max(int(side * shrink), 1) for side in layout["shape"])
        fault, _, _ = message.rpartition("; ")
        return f"{fault}; scale the images down with --size {width}x{height}"
    entry = re.match(r"X\[(?P<row>\d+), (?P<feature>\d+)]", message)
    if entry is None:
        return message
    noun = "pixel" if "shape" in layout else "column"
    name = layout_feature_names(layout)[int(entry["feature"])]
    return f"sample {int(entry['row']) + 1}, {noun} {name!r}{message[entry.end() :]}"
