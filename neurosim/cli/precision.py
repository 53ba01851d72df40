"""The commands that choose formats: `import` and `precision`."""

import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import neurosim as ns
from neurosim.cli.common import (
    AsJson,
    Columns,
    DropMissing,
    Header,
    Ignore,
    Seed,
    Target,
    load_model,
    report,
    spare_inputs,
)
from neurosim.errors import CheckError, InputError, at


def import_(
    network: Annotated[Path, typer.Argument(help="A dense network in ONNX, or a spiking one in a .nir file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to save the model.")],
    data: Annotated[Path | None, typer.Argument(help="Typical samples, from which formats are chosen.")] = None,
    target: Target = None,
    task: Annotated[str | None, typer.Option(help="ONNX: classification, multilabel or regression.")] = None,
    bits: Annotated[int | None, typer.Option(help="The width of every float signal. For ONNX, 16 or more.")] = None,
    dt: Annotated[float | None, typer.Option(help="NIR: the time step that it was trained with.")] = None,
    reset: Annotated[str | None, typer.Option(help="NIR: zero, which is the default, or subtract.")] = None,
    reset_delay: Annotated[bool, typer.Option("--reset-delay", help="NIR: reset in the step after a spike.")] = False,
    header: Header = None,
    columns: Columns = None,
    ignore: Ignore = None,
    drop_missing: DropMissing = False,
    as_json: AsJson = False,
) -> None:
    """Turn an ONNX or NIR file into a fixed-point model."""
    from neurosim.files.datasets import read_for_import, read_labelled
    from neurosim.files.features import ColumnRequest
    from neurosim.lab.precision.quality import EvaluationSet, checked_data

    samples = None
    targets = None
    result: dict[str, Any] = {"model": output}
    if network.suffix.lower() == ".nir":
        _refuse_options("ONNX", task=task, columns=columns, ignore=ignore)
        model = ns.from_nir(network, dt, reset=reset or "zero", reset_delay=reset_delay)
        if data is not None:
            samples, targets = read_labelled(model, data, target, header, True, drop_missing)
            with at(data):
                model.fit(samples, targets)
                model = model if bits is None else ns.narrow(model, samples, bits)
        elif bits is not None or target is not None:
            raise InputError("--bits and --target need samples; give DATA as well")
        spare_inputs(output)
        result |= {"dt": dt, "reset": model.reset, "reset_delay": reset_delay, "nodes": model.nodes_}
        result["formats"] = {signal: str(format) for signal, format in model.formats_.items()}
        lines = [model.summary() if data is None else model._heading()]
    else:
        from neurosim.files.from_onnx import read_graph

        _refuse_options("NIR", dt=dt, reset=reset, reset_delay=reset_delay or None)
        graph = read_graph(network)
        if data is not None:
            request = ColumnRequest(columns, ignore)
            samples, targets, layout = read_for_import(data, graph.features, target, header, request, drop_missing)
        elif not graph.is_quantized:
            raise InputError(f"{network}: its formats are chosen from typical samples; give DATA as well")
        elif target or columns or ignore:
            raise InputError("--target, --columns and --ignore need samples; give DATA as well")
        spare_inputs(output)
        model = ns.from_onnx(network, samples, task=task or "auto", targets=targets, format=bits)
        lines = [f"{type(model).__name__} {'-'.join(map(str, model.chain_.sizes))}"]
        if data is None:
            result["formats"] = {signal: str(format) for signal, format in model.formats_.items()}
            lines += [f"  {signal:14}{format}" for signal, format in result["formats"].items()]
        else:
            model.layout_ = layout
    if samples is not None:
        profile = ns.profile(model, samples)
        result |= {"agreement": profile.agreement, "formats": profile.table["format"].to_dict()}
        lines.append(repr(profile))
    if targets is not None:
        with at(data):
            evaluation = EvaluationSet.of(model, checked_data(model, samples, targets), 0)
        result["score"] = evaluation.quality(model)
        lines.append(f"{evaluation.metric} {result['score']:.4f} on the {len(targets):,} samples")
    ns.save(model, output)
    report(result, "\n".join([*lines, f"Wrote {output}"]), as_json)


def _refuse_options(kind: str, **options: object) -> None:
    """Refuse the options that were given, and belong to the other kind of file."""
    for name, value in options.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} is for {kind} files, named *.{kind.lower()}; drop it")


def precision(
    model: Annotated[Path, typer.Argument(help="A model from `train`, `import` or `ns.save`.")],
    data: Annotated[Path, typer.Argument(help="Samples, in any form that `train` reads.")],
    target: Target = None,
    max_drop: Annotated[
        float | None, typer.Option(help="The quality that may be lost: 0.005, or with --board, any.")
    ] = None,
    board: Annotated[
        str | None, typer.Option(help="Find the most accurate design that fits this board: a name or a TOML file.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Save the narrowed model.")] = None,
    page: Annotated[Path | None, typer.Option("--report", help="Write an HTML report.")] = None,
    hardware: Annotated[Path | None, typer.Option(help="A built bundle of the result, for the report.")] = None,
    learning: Annotated[bool, typer.Option(help="Also draw curves of learning in the report.")] = False,
    tune: Annotated[bool, typer.Option(help="Fine-tune the weights in each design.")] = True,
    rounding: Annotated[str, typer.Option(help="The rounding mode of every signal.")] = "half-even",
    seed: Seed = 0,
    header: Header = None,
    drop_missing: DropMissing = False,
    as_json: AsJson = False,
) -> None:
    """Find the fewest bits that will do, or the best that fit a board, and show quality against bits."""
    from neurosim.files.datasets import read_labelled
    from neurosim.lab.precision.findings import describe_miss, describe_search
    from neurosim.lab.precision.quality import is_supervised
    from neurosim.lab.precision.search import PrecisionWarning

    if page is None and (hardware or learning):
        raise InputError("--hardware and --learning add to the report; give --report FILE.html as well")
    if board is not None:
        from neurosim_hdl.fpga.board_file import board_of

        board_of(board)  # so that a fault in it is not blamed on the data, and no output replaces its file
    original = load_model(model)
    samples, targets = read_labelled(original, data, target, header, is_supervised(original), drop_missing)
    spare_inputs(output, page)
    if targets is None and is_supervised(original):
        warnings.warn(f"{data} has no targets, so the model's own answers count as right", stacklevel=1)
    with at(data), warnings.catch_warnings(action="ignore", category=PrecisionWarning):
        chosen = ns.precision(
            original, samples, targets, max_drop, board=board, tune=tune, rounding=rounding, seed=seed
        )
        curves = [ns.precision_curves(original, samples, targets)]
    if page is not None:
        from neurosim.report.precision import rounding_curves, write_report

        built = None if hardware is None else _build_report(hardware, chosen)
        curves.append(rounding_curves(original, samples, targets))
        if learning:
            curves.append(rounding_curves(original, samples, targets, stage="learning", bits=(4, 6, 8, 10, 12, 16)))
        title = f"{model.name} on {data.name}"
        write_report(chosen, samples, targets, path=page, original=original, curves=curves, hardware=built, title=title)
    if output is not None:
        ns.save(chosen, output)
    written = [f"Wrote {path}" for path in (output, page) if path is not None]
    result = chosen.precision_ | {"curves": curves[0].table, "model": output, "report": page}
    report(result, "\n".join([repr(curves[0]), "", describe_search(chosen), *written]), as_json)
    if not result["met"]:
        raise CheckError(f"{data}: {describe_miss(result)}".replace("max_drop", "--max-drop"))


def _build_report(folder: Path, chosen: Any) -> Any:
    """The figures of a build, provided that it is a build of this very model."""
    from neurosim.lab.precision.findings import search_of
    from neurosim_hdl.bundle import Bundle
    from neurosim_hdl.fpga.report import BuildReport

    bundle = Bundle.open(folder)
    built = BuildReport.current(bundle)
    if built is None:
        raise InputError(f"{folder}: has no build, or has changed since; run `neurosim build` on it")
    model: Any = bundle.model  # a network has no search, and is refused below
    search = search_of(model) or {}
    if search.get("fingerprint") != chosen.precision_["fingerprint"]:
        raise InputError(f"{folder}: holds another model; use the data and options that chose it, or export again")
    return built
