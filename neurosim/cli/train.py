"""`neurosim train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import neurosim
from neurosim.cli.common import AsJson, Header, Target, report, settings
from neurosim.errors import at, unknown

_MEMORIES = ("Hopfield", "BAM", "LinearAssociator", "HammingNetwork", "ART1", "Boltzmann")
_LEARNERS = ("Perceptron", "Backprop", "BackpropRegressor", "Statistical")
_MAPS = ("Kohonen", "Counterprop", "CounterpropClassifier")
KINDS = {name.lower(): name for name in (*_MEMORIES, *_LEARNERS, *_MAPS)}


def train(
    kind: Annotated[str, typer.Argument(help=f"One of: {', '.join(KINDS)}.")],
    data: Annotated[Path, typer.Argument(help="A table, NumPy arrays, an image, a folder of images or IDX.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to save the model.")],
    target: Target = None,
    set_: Annotated[list[str] | None, typer.Option("--set", help="A parameter, as KEY=VALUE.")] = None,
    seed: Annotated[int | None, typer.Option(help="The same as --set random_state=SEED.")] = None,
    header: Header = None,
    as_json: AsJson = False,
) -> None:
    """Fit a model to data, and save it."""
    from sklearn.utils import get_tags

    from neurosim.files.datasets import read_dataset
    from neurosim.files.saved import save

    model = _model(kind, settings(set_ or []) | ({} if seed is None else {"random_state": seed}))
    supervised = get_tags(model).target_tags.required
    samples, labels, layout = read_dataset(data, target, supervised, header)
    given = (samples, labels) if supervised else (samples,)
    with at(data):
        score = float(model.fit(*given).score(*given))
    model.layout_ = layout
    save(model, output)
    rows, columns = samples.shape
    result = {"score": score, "model": output, "samples": rows, "features": columns}
    text = f"{model.summary()}\nscore {score:.4g} on the {rows:,} training samples; saved as {output}"
    report(result, text, as_json)


def _model(kind: str, parameters: dict[str, Any]) -> Any:
    if (name := KINDS.get(kind.lower().replace("-", "").replace("_", ""))) is None:
        raise unknown("kind of model", kind, KINDS)
    model = getattr(neurosim, name)()
    known = model.get_params()
    for key in parameters.keys() - known.keys():
        with at("--set"):
            raise unknown("parameter", key, known)
    if "binarize" in known:
        parameters = {"binarize": None} | parameters  # grey data is refused, with a request for a threshold
    return model.set_params(**parameters)
