"""`neurosim import`."""

from pathlib import Path
from typing import Annotated

import typer

import neurosim as ns
from neurosim.cli.common import AsJson, Header, Target, report, spare_inputs
from neurosim.errors import at


def import_(
    network: Annotated[Path, typer.Argument(metavar="NETWORK.onnx", help="A dense network.")],
    data: Annotated[Path, typer.Argument(help="Typical samples, from which formats are chosen.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to save the model.")],
    target: Target = None,
    task: Annotated[str, typer.Option(help="classification, multilabel or regression.")] = "auto",
    bits: Annotated[int | None, typer.Option(help="The width of every signal. [default: 16]")] = None,
    header: Header = None,
    as_json: AsJson = False,
) -> None:
    """Turn an ONNX file into a fixed-point model."""
    from neurosim.files.datasets import read_beside
    from neurosim.files.from_onnx import count_features, from_onnx
    from neurosim.lab.precision.quality import Exam

    spare_inputs([network, data], [output])
    X, y, layout = read_beside(data, count_features(network), target, header)
    model = from_onnx(network, X, task=task, targets=y, format=bits)
    model.layout_ = layout
    found = ns.profile(model, X)
    result = {"model": output, "agreement": found.agreement, "formats": found.table["format"].to_dict()}
    lines = [f"{type(model).__name__} {'-'.join(map(str, model.chain_.sizes))}", repr(found)]
    if y is not None:
        with at(data):
            exam = Exam.of(model, (X, y), 0)
        result["score"] = float(exam.marks(model).mean())
        lines.append(f"{exam.measure} {result['score']:.4f} on the {len(X):,} samples")
    ns.save(model, output)
    report(result, "\n".join([*lines, f"Wrote {output}"]), as_json)
