"""Finding a fixed point of an analogue network's real equations."""

from collections.abc import Iterator

import numpy as np
from scipy import integrate, linalg

from neurosim.arrays import Array, magnitude
from neurosim.errors import InputError
from neurosim.lab.analogue.equations import RateEquations
from neurosim.lab.analogue.shapes import slopes

_NEWTON_STEPS = 100
_HALVINGS = 40
_ERROR = 1e-13  # the error that may be left in each equation, as a share of its terms
_SINGULAR = 1e8  # a Newton step of so many times the change comes only from errors in the slopes
_RELAXATION_TIME = 60  # in time constants
_RELAXATION_STEPS = 1000
_AT_REST = 1e-3  # the share of its terms by which a relaxed network may still move


def find_equilibrium(equations: RateEquations, start: Array, relax_first: bool) -> Array:
    """The variables at a fixed point near `start`; or, with `relax_first`, at the one that it flows to, if any."""
    with np.errstate(all="ignore"):
        for guess in _guesses(equations, start, relax_first):
            found = _newton(equations, guess, magnitude(start))
            if found is not None:
                return found
    raise InputError("no fixed point was found from this start; if the network has one, give a state near it as at=")


def _guesses(equations: RateEquations, start: Array, relax_first: bool) -> Iterator[Array]:
    """Starts for Newton's method, the most wanted first."""
    if not relax_first:
        yield start
    relaxed = _relaxed(equations, start)
    if _error(equations, relaxed, magnitude(start)) < _AT_REST:
        yield relaxed
    if relax_first:
        yield start
    yield relaxed
    yield np.zeros_like(start)


def _relaxed(equations: RateEquations, start: Array) -> Array:
    """Follow the network in continuous time, with no delays, and with every time constant the same."""
    speeds = _speeds(equations)
    solver = integrate.LSODA(
        lambda _, variables: np.nan_to_num(speeds * equations.change(variables)),
        0,
        start,
        _RELAXATION_TIME,
        rtol=1e-5,
        atol=1e-9 * (magnitude(start) or magnitude(speeds * equations.change(start)) or 1),
        jac=lambda _, variables: speeds[:, None] * _jacobian(equations, variables),
    )
    for _ in range(_RELAXATION_STEPS):
        if solver.status != "running" or magnitude(solver.y) > 1e100:
            break
        solver.step()
    return np.asarray(solver.y)


def _newton(equations: RateEquations, variables: Array, scale: float) -> Array | None:
    """Newton's method, with each step halved until it helps."""
    speeds = _speeds(equations)
    for _ in range(_NEWTON_STEPS):
        if _error(equations, variables, scale) <= _ERROR:
            return variables
        change = speeds * equations.change(variables)
        jacobian = speeds[:, None] * _jacobian(equations, variables)
        if not (np.isfinite(change).all() and np.isfinite(jacobian).all()):
            return None
        step = linalg.lstsq(jacobian, change, lapack_driver="gelsy")[0]  # a line of fixed points makes it singular
        if magnitude(step) > max(_SINGULAR * magnitude(change), magnitude(variables)):
            return None
        for halvings in range(_HALVINGS):
            moved = variables - step / 2**halvings
            if np.linalg.norm(speeds * equations.change(moved)) < np.linalg.norm(change):
                break
        else:
            return None
        variables = moved
    return None


def _error(equations: RateEquations, variables: Array, scale: float) -> float:
    """The largest change of a variable, as a share of the terms that make it up, or of `scale` if those vanish."""
    heard = abs(equations.weights) @ np.abs(equations.outputs(variables))
    terms = np.abs(equations.constant) + heard + abs(equations.loss) @ np.abs(variables)
    speeds = _speeds(equations)
    least_terms = 1e-2 * max(magnitude(terms * speeds), scale) / speeds
    return float(np.max(np.abs(equations.change(variables)) / (terms + least_terms + 1e-300)))


def _speeds(equations: RateEquations) -> Array:
    """The factors that give every variable a time constant of 1."""
    return np.asarray(1 / np.where(equations.leaks > 0, equations.leaks, 1))


def _jacobian(equations: RateEquations, variables: Array) -> Array:
    jacobian: Array = -equations.loss.toarray()
    jacobian[:, : equations.size] += equations.weights.toarray() * equations.through_activations(slopes, variables)
    return jacobian
