"""`neurosim solve`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import neurosim as ns
from neurosim.cli.common import AsJson, Plot, Seed, report, spare_inputs
from neurosim.errors import InputError


def solve(
    file: Annotated[Path, typer.Argument(help="A TSPLIB, Gset or QUBO file, or a CSV file of cities.")],
    seed: Seed = 0,
    sweeps: Annotated[int | None, typer.Option(help="More take longer, and do better.")] = None,
    replicas: Annotated[int | None, typer.Option(help="Independent runs; the best one answers.")] = None,
    method: Annotated[str, typer.Option(help="anneal, or hopfield-tank for a small tour.")] = "anneal",
    engine: Annotated[str, typer.Option(help="compiled, or simpy for a few sweeps.")] = "compiled",
    jobs: Annotated[int, typer.Option(help="Threads; -1 is every core. The answer is the same.")] = -1,
    tour: Annotated[Path | None, typer.Option(help="A TSPLIB tour, to measure and to compare with.")] = None,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Find a short tour, a heavy cut or a low energy, by neural annealing."""
    from neurosim.files.problems import read_tour

    problem = ns.read_problem(file)
    if tour is not None and not isinstance(problem, ns.TSP):
        raise InputError(f"{file}: is a {type(problem).__name__}, which has no tours; drop --tour")
    given = None if tour is None else problem.length(read_tour(tour, problem))
    spare_inputs(plot)
    answer = ns.solve(problem, seed, method=method, sweeps=sweeps, replicas=replicas, engine=engine, n_jobs=jobs)
    result = _fields(answer)
    name, values = next(iter(result.items()))
    text = f"{answer}\n{name}: {' '.join(map(str, values))}"
    if given is not None:
        result["given_length"], excess = given, answer.length - given
        ours = f"{abs(excess):.15g} {'longer' if excess > 0 else 'shorter'}" if excess else "as long"
        text += f"\nthe tour in {tour} has length {given:.15g}; the one found is {ours}"
    report(result | {"seed": seed}, text, as_json)
    if plot is not None:
        ns.plot(answer, plot)


def _fields(answer: Any) -> dict[str, Any]:
    if hasattr(answer, "tour"):
        return {"tour": answer.tour, "length": answer.length}
    if hasattr(answer, "cut"):
        return {"sides": answer.sides, "cut": answer.cut}
    return {"state": answer.state, "energy": answer.energy, "variables": list(answer.labels)}
