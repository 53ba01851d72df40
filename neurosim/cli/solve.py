"""`neurosim solve`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from neurosim.cli.common import AsJson, Seed, report


def solve(
    file: Annotated[Path, typer.Argument(help="A TSPLIB, Gset or QUBO file, or a CSV file of cities.")],
    seed: Seed = 0,
    sweeps: Annotated[int | None, typer.Option(help="More take longer, and do better.")] = None,
    replicas: Annotated[int | None, typer.Option(help="Independent runs; the best one answers.")] = None,
    method: Annotated[str, typer.Option(help="anneal, or hopfield-tank for a small tour.")] = "anneal",
    engine: Annotated[str, typer.Option(help="compiled, or simpy for a few sweeps.")] = "compiled",
    jobs: Annotated[int, typer.Option(help="Threads; -1 is every core. The answer is the same.")] = -1,
    plot: Annotated[Path | None, typer.Option(help="Draw the tour, or the fall of the energy.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find a short tour, a heavy cut or a low energy, by neural annealing."""
    import neurosim
    from neurosim.lab import solve as library

    if plot is not None:
        from neurosim.report.figure import picture_format

        picture_format(plot)
    answer = library.solve(file, seed, method=method, sweeps=sweeps, replicas=replicas, engine=engine, n_jobs=jobs)
    result = _fields(answer)
    name, values = next(iter(result.items()))
    report(result | {"seed": seed}, f"{answer}\n{name}: {' '.join(map(str, values))}", as_json)
    if plot is not None:
        neurosim.plot(answer, plot)


def _fields(answer: Any) -> dict[str, Any]:
    if hasattr(answer, "tour"):
        return {"tour": answer.tour, "length": answer.length}
    if hasattr(answer, "cut"):
        return {"sides": answer.sides, "cut": answer.cut}
    return {"state": answer.state, "energy": answer.energy, "variables": list(answer.labels)}
