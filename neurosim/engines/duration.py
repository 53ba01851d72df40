"""How long a run is to last."""

import math

from neurosim import limits
from neurosim.arrays import whole_number
from neurosim.engines.verdicts import AttractorFinder
from neurosim.errors import InputError, unknown
from neurosim.lowering.clocks import NEVER
from neurosim.network.clocks import Sweeps
from neurosim.network.timescales import longest_lag, slowest_sweep

# How long `until="settled"` waits by default.
_PATIENCE = 1000  # times the longest time constant and delay together
_CONVERGENCE_SWEEPS = 10_000  # at least, if the network may converge
_TIME_CONSTANTS = 40  # likewise, of the slowest that its trial showed


def last_tick(
    finder: AttractorFinder, now: int, ticks: int | Sweeps | None, sweeps: float | None, until: str | None
) -> int:
    """The tick at which a run from `now` stops, unless it settles first."""
    if until not in (None, "settled"):
        raise unknown("until", until, ["settled"])
    has_both = ticks is not None and sweeps is not None
    if has_both or (ticks is None and sweeps is None and until is None):
        raise InputError("say how long to run: give either ticks or sweeps, or until='settled'")
    if sweeps is not None:
        ticks = Sweeps(sweeps)
    if isinstance(ticks, Sweeps):
        ticks = ticks.ticks(finder.plan.network.sweep)
    if ticks is None:
        if finder.plan.steady_from >= NEVER:
            raise InputError("a network with a Poisson source never settles; give ticks or sweeps")
        return min(max(finder.plan.steady_from, now) + _patience(finder), limits.TICKS.most)
    stop = now + whole_number(ticks, "ticks", 0)
    limits.TICKS.check(stop)
    return stop


def _patience(finder: AttractorFinder) -> int:
    plan = finder.plan
    ticks: float = _PATIENCE * math.ceil(longest_lag(plan.network) * plan.network.sweep + plan.max_delay)
    if finder.can_converge:
        ticks = max(ticks, _CONVERGENCE_SWEEPS * slowest_sweep(plan.network))
        ticks = max(ticks, _TIME_CONSTANTS * plan.chosen.relaxation_ticks)
    return math.ceil(ticks)
