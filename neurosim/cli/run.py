"""`neurosim run`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from neurosim import limits
from neurosim.cli.common import AsJson, preview, report
from neurosim.errors import InputError, at

if TYPE_CHECKING:
    from neurosim.engines.run import Run


def run(
    network: Annotated[Path, typer.Argument(help="A network file (.toml), or a saved network or snapshot.")],
    ticks: Annotated[int | None, typer.Option(help="How long to run. By default, until it settles.")] = None,
    sweeps: Annotated[float | None, typer.Option(help="How long to run, in sweeps.")] = None,
    until: Annotated[str | None, typer.Option(help="'settled' stops as soon as a verdict is proven.")] = None,
    seed: Annotated[int | None, typer.Option(help="One seed gives one result. [default: 0]")] = None,
    engine: Annotated[str | None, typer.Option(help="compiled or simpy.")] = None,
    events: Annotated[Path | None, typer.Option(help="Write a row per event to this CSV file.")] = None,
    vcd: Annotated[Path | None, typer.Option(help="Write a waveform.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the run in this picture.")] = None,
    snapshot: Annotated[Path | None, typer.Option(help="Save the final state, which `run` can resume.")] = None,
    as_json: AsJson = False,
) -> None:
    """Simulate a network."""
    from neurosim.files.saved import save
    from neurosim.files.whole import replacing

    simulator = _simulator(network, seed, engine)
    if plot is not None:
        from neurosim.report.figure import picture_format

        picture_format(plot)
    with ExitStack() as drafts:  # no file appears unless all of them can
        paths = {"events": events, "vcd": vcd, "plot": plot, "snapshot": snapshot}
        draft = {name: drafts.enter_context(replacing(path)) for name, path in paths.items() if path is not None}
        stream = None
        if events is not None:
            from neurosim.files.writing import write_csv

            file = drafts.enter_context(draft["events"].open("wb"))
            file.write(b"tick,population,index,value\n")
            stream = lambda table: write_csv(table, file, header=False)  # noqa: E731
        until = "settled" if until is None and ticks is None and sweeps is None else until
        result = simulator.run(ticks, sweeps=sweeps, until=until, record=bool(vcd or plot), stream=stream)
        if vcd is not None:
            from neurosim.report.vcd import write_vcd

            write_vcd(result, draft["vcd"])
        if plot is not None:
            from neurosim.report.plot import plot as draw

            draw(result, draft["plot"])
        if snapshot is not None:
            save(simulator, draft["snapshot"])
        finals = [f"  {group.name} = {preview(result.final[group.name])}" for group in result.network.populations]
        data = _as_data(result) if as_json else {}
    report(data, "\n".join([result.summary(), "final outputs:", *finals]), as_json)


def _simulator(path: Path, seed: int | None, engine: str | None) -> Any:
    from neurosim.engines.simulator import Simulator
    from neurosim.files.saved import load
    from neurosim.network.network import Network

    loaded = load(path)
    with at(path):
        if isinstance(loaded, Network):
            return Simulator(loaded, seed or 0, engine)
        if not isinstance(loaded, Simulator):
            raise InputError(f"holds a {type(loaded).__name__}, not a network; for a model, use `neurosim recall`")
        if seed not in (None, loaded.seed):
            raise InputError(f"is a snapshot of a run with seed {loaded.seed}; drop --seed")
        return loaded.copy(engine)


def _as_data(result: "Run") -> dict[str, Any]:
    learners = result.plan.learners
    limits.SAMPLES.check(sum(link.source.size * link.target.size for link in learners))
    return {
        "final": result.final,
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
