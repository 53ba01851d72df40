"""`neurosim run`."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import neurosim as ns
from neurosim import limits
from neurosim.cli.common import AsJson, Net, Nodes, Plot, load_network, report, spare_inputs
from neurosim.errors import InputError, at

_PREVIEWED = 32


def run(
    network: Net,
    ticks: Annotated[int | None, typer.Option(help="How long to run. By default, until it settles.")] = None,
    sweeps: Annotated[float | None, typer.Option(help="How long to run, in sweeps.")] = None,
    until: Annotated[str | None, typer.Option(help="'settled' stops as soon as a verdict is proven.")] = None,
    seed: Annotated[int | None, typer.Option(help="One seed gives one result. [default: 0]")] = None,
    engine: Annotated[str | None, typer.Option(help="compiled or simpy.")] = None,
    events: Annotated[Path | None, typer.Option(help="Write a row per event to this CSV file.")] = None,
    vcd: Annotated[Path | None, typer.Option(help="Write a waveform.")] = None,
    plot: Plot = None,
    snapshot: Annotated[Path | None, typer.Option(help="Save the final state, which `run` can resume.")] = None,
    nodes: Nodes = None,
    as_json: AsJson = False,
) -> None:
    """Simulate a network."""
    from neurosim.files.whole import replacing

    loaded = load_network(network, nodes, seed or 0)
    spare_inputs([network, nodes], [events, vcd, plot, None if isinstance(loaded, ns.Simulator) else snapshot])
    with at(network):
        simulator = _simulator(loaded, seed, engine)
    with ExitStack() as drafts:  # no file appears unless all of them can
        paths = {"events": events, "vcd": vcd, "plot": plot, "snapshot": snapshot}
        draft = {name: drafts.enter_context(replacing(path)) for name, path in paths.items() if path is not None}
        stream = None
        if events is not None:
            from neurosim.files.writing import write_csv

            file = drafts.enter_context(draft["events"].open("wb"))
            file.write(b"tick,population,index,value\n")
            stream = partial(write_csv, file=file, header=False)
        until = "settled" if until is None and ticks is None and sweeps is None else until
        result = simulator.run(ticks, sweeps=sweeps, until=until, record=bool(vcd or plot), stream=stream)
        if vcd is not None:
            ns.write_vcd(result, draft["vcd"])
        if plot is not None:
            ns.plot(result, draft["plot"])
        if snapshot is not None:
            ns.save(simulator, draft["snapshot"])
        finals = [_preview(group, result.final[group.name]) for group in result.network.populations]
        data = _as_data(result) if as_json else {}
    report(data, "\n".join([result.summary(), "final outputs:", *finals]), as_json)


def _simulator(loaded: Any, seed: int | None, engine: str | None) -> Any:
    if isinstance(loaded, ns.Network):
        return ns.Simulator(loaded, seed or 0, engine)
    if not isinstance(loaded, ns.Simulator):
        raise InputError(f"holds a {type(loaded).__name__}, not a network; for a model, use `neurosim recall`")
    if seed not in (None, loaded.seed):
        raise InputError(f"is a snapshot of a run with seed {loaded.seed}; drop --seed")
    return loaded.copy(engine)


def _preview(group: Any, outputs: Any) -> str:
    """The first few outputs, by name if the PEs have names."""
    names = [f"{label}:" for label in group.labels[:_PREVIEWED]] if group.labels else [""] * _PREVIEWED
    shown = (f"{name}{value:g}" for name, value in zip(names, outputs, strict=False))
    more = f" and {len(outputs) - _PREVIEWED:,} more" if len(outputs) > _PREVIEWED else ""
    return f"  {group.name} = {' '.join(shown)}{more}"


def _as_data(result: Any) -> dict[str, Any]:
    learners = result.plan.learners
    limits.SAMPLES.check(sum(link.source.size * link.target.size for link in learners))
    return {
        "final": result.final,
        "labels": {group.name: group.labels for group in result.network.populations if group.labels},
        "weights": [link.matrix(result.after.weights[link.learned], dense=True) for link in learners],
        "verdict": result.verdict,
        "period": result.period,
        "settled_at": result.settled_at,
        "ticks": result.stop,
        "seed": result.seed,
        "engine": result.engine,
        "formats": {signal: str(word) for signal, word in result.formats.items()},
        "counters": {signal: counts._asdict() for signal, counts in result.counters.items()},
    }
