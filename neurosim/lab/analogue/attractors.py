"""The attractors that random starts of an analogue network end in. Rounding blurs them, so near ends count as one."""

from dataclasses import dataclass

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.run import Run
from neurosim.errors import FormatOverflowError
from neurosim.lab.analogue.states import AnalogueEnsemble
from neurosim.progress import progress

_SAME = 1e-3  # open outputs within this share of their expected size are the same: ten times the tolerance of rest
_SMOOTH = 0.25  # a cycle is smooth if no step is more than this share of its swing


@dataclass(eq=False)
class Ending:
    """An attractor, and how many starts have ended in it."""

    lap: Array  # a row for each change of the outputs, until they recur exactly
    states: Array  # the rows of one turn, which for a smooth oscillation may be far fewer
    period: int
    allowed: Array  # how far each output may be from a row of the lap
    starts: int = 1


def count_endings(ensemble: AnalogueEnsemble, samples: int, ticks: int | None) -> list[Ending]:
    """The attractors that the starts end in, most frequent first. A start with no verdict is in none."""
    sizes = ensemble.plan.chosen.sizes
    populations = ensemble.plan.populations
    allowed = np.concatenate([np.full(each.size, _SAME * sizes.get(f"{each.name}.output", 0)) for each in populations])
    at_rest: list[Ending] = []
    cycles: list[Ending] = []
    resting_outputs = np.empty((0, ensemble.size))
    with progress("sampling", samples) as report:
        for trial in range(samples):
            report(trial)
            try:
                simulator = ensemble.start(ensemble.random_start(trial), ensemble.seed(trial))
                run = simulator.run(ticks, until="settled", record=False)
            except FormatOverflowError:
                continue
            outputs = ensemble.outputs(run.after)
            if run.verdict.is_rest:
                matches = np.flatnonzero(_is_near(resting_outputs, outputs, allowed))
                known = [at_rest[match] for match in matches]
                if not known:
                    at_rest.append(Ending(outputs[None], outputs[None], 1, allowed))
                    resting_outputs = np.vstack([resting_outputs, outputs])
            elif run.period is not None:
                cycle = _cycle(ensemble, run, run.period, allowed)
                known = [other for other in cycles if _is_same_cycle(cycle, other)]
                if not known:
                    cycles.append(cycle)
            else:
                continue
            if known:
                known[0].starts += 1
    return sorted(at_rest + cycles, key=lambda ending: -ending.starts)


def _is_near(rows: Array, outputs: Array, allowed: Array) -> Array:
    return np.asarray((np.abs(rows - outputs) <= allowed).all(axis=1))


def _is_same_cycle(first: Ending, second: Ending) -> bool:
    """True if each passes by a point of the other, and their periods agree: to within a tick, if they are smooth."""
    is_smooth = first.allowed.any() and len(first.lap) > 1 / _SMOOTH
    if abs(first.period - second.period) > (1 if is_smooth else 0):
        return False
    return _passes_by(first, second.lap[0]) and _passes_by(second, first.lap[0])


def _passes_by(cycle: Ending, outputs: Array) -> bool:
    return bool(_is_near(cycle.lap, outputs, cycle.allowed).any())


def _cycle(ensemble: AnalogueEnsemble, run: Run, lap_ticks: int, allowed: Array) -> Ending:
    """Run a lap of the cycle that the ensemble's simulator is on."""
    lap = ensemble.simulator.run(lap_ticks, record=ensemble.names)
    rows = np.hstack([lap.trace(name) for name in ensemble.names], dtype=float)
    ticks = np.flatnonzero(np.diff(rows, axis=0).any(axis=1)) + 1
    if len(ticks) == 0:  # only inner states or weights go round
        return Ending(rows[:1], rows[:1], 1, allowed)
    steps = np.abs(np.diff(rows, axis=0)).max(axis=0)
    if not allowed.any() or steps.max() > _SMOOTH * np.ptp(rows, axis=0).max():
        return Ending(rows[ticks], rows[ticks], lap_ticks, allowed)
    # Another start may pass between two rows, and its last bits may recur after another number of turns.
    period = round(run.smooth_period or lap_ticks)
    return Ending(rows[ticks], rows[ticks[ticks <= period]], period, allowed + steps * (allowed > 0))
