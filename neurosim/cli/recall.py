"""`neurosim recall`."""

import csv
import io
from pathlib import Path
from typing import Annotated

import typer

from neurosim.cli.common import AsJson, Header, load_model, report, spare_inputs
from neurosim.errors import at, unknown

_ENGINES = ("compiled", "simpy", "rtl")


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
    spare_inputs([model, data], [output])
    fitted = load_model(model)
    if engine == "rtl":
        from neurosim_hdl.choose import source_of

        with at(model):
            source_of(fitted)  # a model with no core is the fault of this file, and not of the data
    samples = read_samples(fitted, data, header)
    vars(fitted).pop("feature_names_in_", None)  # the columns are matched already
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
