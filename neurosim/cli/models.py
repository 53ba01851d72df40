"""The commands that fit a model and use it: `train` and `recall`."""

import csv
import io
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

import neurosim as ns
from neurosim.cli.common import AsJson, Header, Target, load_model, report, spare_inputs
from neurosim.errors import InputError, LimitError, at, unknown
from neurosim.models.kinds import KINDS, new_model

_ENGINES = ("compiled", "simpy", "rtl")
_MODEST_PIXELS = 64 * 64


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

    model = new_model(kind, _settings(set_ or []) | ({} if seed is None else {"random_state": seed}))
    supervised = get_tags(model).target_tags.required or (target is not None and is_classifier(model))
    samples, labels, layout = ns.read_dataset(data, target, supervised, header, size)
    spare_inputs(output)
    given = (samples, labels) if supervised else (samples,)
    with at(data):
        try:
            score = float(model.fit(*given).score(*given))
        except InputError as error:
            error.args = (_in_the_files_terms(error, layout),)
            raise
    model.layout_ = layout
    ns.save(model, output)
    rows, columns = samples.shape
    result = {"score": score, "model": output, "samples": rows, "features": columns}
    goal = f", predicting column {', '.join(map(repr, layout['target']))}" if supervised and layout["target"] else ""
    text = (
        f"{model.summary()}\nscore {score:.4g} on the training data ({rows:,} × {columns:,}){goal}; saved as {output}"
    )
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

    if (engine := engine.lower()) not in _ENGINES:
        raise unknown("engine", engine, _ENGINES)
    fitted = load_model(model)
    if engine == "rtl":
        from neurosim_hdl.choose import source_of

        with at(model):
            source_of(fitted)  # a model with no core is the fault of this file, and not of the data
    samples = read_samples(fitted, data, header)
    spare_inputs(output)
    with at(data):
        if engine == "rtl":
            from neurosim_sim.recall import recall_on_rtl

            outputs = recall_on_rtl(fitted, samples)
        else:
            fitted.set_params(engine=engine)
            outputs = (fitted.recall if hasattr(fitted, "recall") else fitted.predict)(samples)
    text = ""
    if output is not None:
        from neurosim.files.writing import write_outputs

        written = write_outputs(outputs, output, getattr(fitted, "layout_", {}))
        text = f"wrote {written[0]}" + (f" to {written[-1].name}" if len(written) > 1 else "")
    elif not as_json:
        columns = outputs.reshape(len(outputs), -1).T.tolist()
        csv.writer(lines := io.StringIO(), lineterminator="\n").writerows(zip(*columns, strict=True))
        text = lines.getvalue().removesuffix("\n")
    report({"outputs": outputs}, text, as_json)


def _in_the_files_terms(error: InputError, layout: dict[str, Any]) -> str:
    """A model knows only a matrix, X."""
    if isinstance(error, LimitError) and "size" in layout and layout["width"] > _MODEST_PIXELS:
        shrink = (_MODEST_PIXELS / layout["width"]) ** 0.5
        size = "x".join(str(max(int(side * shrink), 1)) for side in reversed(layout["shape"]))
        return f"{str(error).rpartition('; ')[0]}; scale the images down with --size {size}"
    columns = layout.get("names") or [place + 1 for place in layout["places"]]
    kind = "pixel" if "shape" in layout else "column"
    return re.sub(r"^X\[(\d+), (\d+)]", lambda x: f"sample {int(x[1]) + 1}, {kind} {columns[int(x[2])]!r}", str(error))


def _settings(pairs: list[str]) -> dict[str, Any]:
    """`KEY=VALUE` or `KEY.PART=VALUE`. A value is read as in TOML if it can be, and is text otherwise."""
    found: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise InputError(f"--set {pair}: there is no value; write KEY=VALUE")
        name, _, part = key.replace("-", "_").partition(".")
        earlier = found[name] if isinstance(found.get(name), dict) else {}
        found[name] = earlier | {part: _value(text)} if part else _value(text)
    return found


def _value(text: str) -> Any:
    if text.lower() == "none":
        return None
    listed = f"[{text.strip('()')}]" if "," in text or text.startswith("(") else text
    for spelling in (text, text.lower(), f"0{text}", listed):
        with suppress(ValueError, RecursionError):
            return tomllib.loads(f"value = {spelling}")["value"]
    return text
