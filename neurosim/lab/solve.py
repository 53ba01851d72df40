"""`solve`: one call for any problem, or the file that holds it."""

import os
from dataclasses import replace
from typing import Any

from neurosim.errors import InputError
from neurosim.files.problems import read_problem
from neurosim.files.reading import PathLike
from neurosim.files.triples import OrLibraryQUBO
from neurosim.fixed.rounding import Mode
from neurosim.models.annealing.hopfield_tank import HopfieldTank
from neurosim.models.annealing.quadratic import MaxCut, Minimum, Quadratic
from neurosim.models.annealing.tsp import TSP, Tour


class SolveMethod(Mode):
    ANNEAL = "anneal"
    HOPFIELD_TANK = "hopfield-tank"


class Maximum(Minimum):
    """The highest state that was found.

    Attributes
    ----------
    labels : sequence
        The name of each variable.
    annealing : Annealing
        The record of every replica. They minimised the negated problem, so its energies have the other sign.
    """

    @property
    def energy(self) -> float:
        """The value of the problem at `state`."""
        return 0 - self.annealing.energy

    def __repr__(self) -> str:
        return f"maximum {self.energy:.15g} over {len(self.labels):,} variables"


def solve(
    problem: TSP | Quadratic | PathLike,
    seed: int = 0,
    *,
    method: str = "anneal",
    maximize: bool | None = None,
    kind: str | None = None,
    instance: int | None = None,
    **options: Any,
) -> Tour | Minimum:
    """Find a short tour, a heavy cut, or a low or high energy. The answer is the best found, with no proof.

    Parameters
    ----------
    problem : TSP, MaxCut, QUBO, Ising, str or path
        A problem, or a file that `read_problem` reads.
    seed : int, default 0
        One seed gives one answer.
    method : {"anneal", "hopfield-tank"}, default "anneal"
        The Hopfield-Tank network is for small tours only.
    maximize : bool, optional
        Look for the highest value of a QUBO or an Ising problem. By default it is the lowest; but an OR-Library file
        needs True or False, since that library maximises, and Biq Mac's files in the same layout are minimised.
    kind : {"tsp", "maxcut", "qubo", "orlib"}, optional
        What a file holds, where its content does not say.
    instance : int, optional
        Which problem to solve, counted from 1, of an OR-Library file that holds several.
    **options : dict
        Those of the problem's own `solve`: `sweeps`, `replicas`, `temperature`, `engine` and `n_jobs`.

    Returns
    -------
    Tour or Minimum
        A tour has `tour` and `length`; a cut has `sides` and `cut`; any other answer has `state` and `energy`.

    Examples
    --------
    >>> import neurosim as ns
    >>> problem = ns.QUBO([[3, -4], [0, 2]])
    >>> best = ns.solve(problem, maximize=True, sweeps=20)
    >>> best.energy, best.state.tolist()
    (3, [1, 0])
    """
    chosen = SolveMethod(method)
    if isinstance(problem, str | os.PathLike):
        problem = read_problem(problem, kind, instance)
    elif kind is not None or instance is not None:
        raise InputError("kind and instance say how to read a file; drop them")
    if not isinstance(problem, TSP | Quadratic):
        raise InputError(f"cannot solve a {type(problem).__name__}; give a TSP, MaxCut, QUBO, Ising or a file's path")
    _check_direction(problem, maximize)
    if chosen is SolveMethod.HOPFIELD_TANK:
        if not isinstance(problem, TSP):
            raise InputError(f"the Hopfield-Tank network finds tours only; anneal a {type(problem).__name__}")
        return HopfieldTank(problem).solve(seed=seed, **options)
    if isinstance(problem, TSP):
        return problem.solve(seed=seed, **options)
    return to_minimize(problem, maximize).solve(seed=seed, **options)


class _NegatedProblem(Quadratic):
    answer_type = Maximum


def to_minimize(problem: Quadratic, maximize: bool | None) -> Quadratic:
    """`problem`, negated if its highest value is wanted. Its answers still give the values of `problem`."""
    _check_direction(problem, maximize)
    if not maximize or isinstance(problem, MaxCut):
        return problem
    energy = problem.energy
    negated = replace(energy, weights=-energy.weights, bias=-energy.bias, offset=-energy.offset)
    return _NegatedProblem(negated, problem.labels)


def _check_direction(problem: TSP | Quadratic, maximize: bool | None) -> None:
    if isinstance(problem, OrLibraryQUBO) and maximize is None:
        raise InputError(
            "this layout does not say which end is wanted; pass --maximize for a file of the OR-Library, "
            "or --minimize for one of Biq Mac (maximize=True or False)"
        )
    if isinstance(problem, TSP) and maximize:
        raise InputError("a tour is always made short; drop --maximize")
    if isinstance(problem, MaxCut) and maximize is False:
        raise InputError("a cut is always made heavy; drop --minimize")
