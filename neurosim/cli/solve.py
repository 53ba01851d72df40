"""`neurosim solve`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import neurosim as ns
from neurosim.cli.common import AsJson, Instance, Maximize, Plot, Seed, report, spare_inputs
from neurosim.errors import InputError, at


def solve(
    file: Annotated[Path, typer.Argument(help="A TSPLIB, Gset or QUBO file, a table of cities, or a matrix.")],
    kind: Annotated[
        str | None, typer.Option(help="What the file holds, if it does not say: tsp, maxcut, qubo or orlib.")
    ] = None,
    maximize: Maximize = None,
    instance: Instance = None,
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
    """Find a short tour, a heavy cut or the best value of a QUBO, by neural annealing."""
    from neurosim.files.problems import read_tour

    problem = ns.read_problem(file, kind, instance)
    given_length = None
    if tour is not None:
        if not isinstance(problem, ns.TSP):
            raise InputError(f"{file}: is a {type(problem).__name__}, which has no tours; drop --tour")
        given_length = problem.length(read_tour(tour, problem))
    spare_inputs(plot)
    with at(file):
        answer = ns.solve(
            problem,
            seed,
            method=method,
            maximize=maximize,
            sweeps=sweeps,
            replicas=replicas,
            engine=engine,
            n_jobs=jobs,
        )
    result = _answer_as_data(answer)
    solution_name, solution = next(iter(result.items()))
    lines = [repr(answer), f"{solution_name}: {' '.join(map(str, solution))}"]
    if given_length is not None:
        result["given_length"] = given_length
        comparison = _compare_lengths(answer.length, given_length)
        lines.append(f"the tour in {tour} has length {given_length:.15g}; the one found is {comparison}")
    report(result | {"seed": seed}, "\n".join(lines), as_json)
    if plot is not None:
        ns.plot(answer, plot)


def _answer_as_data(answer: Any) -> dict[str, Any]:
    """The solution first, and then its value."""
    if hasattr(answer, "tour"):
        return {"tour": answer.tour, "length": answer.length}
    if hasattr(answer, "cut"):
        return {"sides": answer.sides, "cut": answer.cut}
    return {"state": answer.state, "energy": answer.energy, "variables": list(answer.labels)}


def _compare_lengths(found: float, given: float) -> str:
    if found == given:
        return "as long"
    return f"{abs(found - given):.15g} {'longer' if found > given else 'shorter'}"
