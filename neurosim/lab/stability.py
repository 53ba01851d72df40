"""What can be promised about a network before it runs."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from neurosim.arrays import Array, whole_number
from neurosim.display import Tabled
from neurosim.engines.batch.threshold_network import ThresholdNetwork, Update, why_not_thresholds
from neurosim.engines.simulator import Simulator
from neurosim.errors import InputError
from neurosim.lab.analogue.equations import RateEquations, analogue_populations, why_no_equations
from neurosim.lab.analogue.states import AnalogueEnsemble
from neurosim.lab.analogue.theorems import AnalogueConditions, why_no_bounds
from neurosim.lab.landscapes.exact import explore
from neurosim.lab.starts import Ensemble, with_initial
from neurosim.lab.theorems import Theorem, ThresholdConditions
from neurosim.lowering.clocks import RANDOM
from neurosim.lowering.formats.naming import without_formats
from neurosim.lowering.lower import lower
from neurosim.lowering.plan import Plan
from neurosim.network.connections import with_values
from neurosim.network.network import Network
from neurosim.network.neurons import Threshold
from neurosim.network.timescales import longest_lag

if TYPE_CHECKING:
    import pandas as pd

_SEARCHED_PES = 20  # up to this size, every state is tried
_PATIENCE = 100  # how long a trial start is followed, in units of one sweep and the longest delay
_CONTRARY_SWEEPS = 8


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Tabled):
    """What is known of where a network's runs end.

    Attributes
    ----------
    theorem : str or None
        The name of the theorem that applies.
    promise : str
        What it promises; or why none applies.
    periods : tuple of int, or None
        Every run ends with one of these periods, in ticks. 1 is a fixed point.
    oscillating : ndarray or None
        Initial outputs, of all populations in order, that never come to rest. None proves nothing.
    conditions : dict
        The symmetry of the weights, their diagonal, the longest delay and the order of updates. For analogue PEs, also
        the "loop gain" and the "spectral norm", of which one must be below 1 for a contraction, and the "overshoot",
        which must be below 1 for the energy to fall.
    """

    theorem: str | None
    promise: str
    periods: tuple[int, ...] | None = None
    oscillating: Array | None = None
    conditions: dict[str, str | float] = field(default_factory=dict)

    @property
    def settles(self) -> bool | None:
        """Whether every start ends at a fixed point; None if that is neither proven nor disproven."""
        if self.oscillating is not None or (self.periods is not None and 1 not in self.periods):
            return False
        return True if self.periods == (1,) else None

    @property
    def heading(self) -> str:
        """The theorem and its promise, and any start that oscillates."""
        lines = [f"{self.theorem or 'no theorem applies'}: {self.promise}"]
        if self.oscillating is not None:
            lines.append(f"this start oscillates: {np.array2string(self.oscillating, threshold=32)}")
        return "\n".join(lines)

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each of `conditions`."""
        import pandas as pd

        return pd.DataFrame(list(self.conditions.items()), columns=["condition", "here"])


def stability(network: Network, *, tries: int = 16, seed: int = 0) -> Stability:
    """Find the theorem that covers a network and its clocks, with inputs on their last rows.

    Unless only fixed points are promised, a start that oscillates is sought: among all states for up to 20 PEs, and
    else, if nothing is random, by running some.

    Parameters
    ----------
    network : Network
        The theorems are about PEs with fixed weights, that are all threshold PEs or all analogue. For analogue PEs they
        are about the real equations, which open formats follow, so nothing is promised of a format that you name for a
        state or an output.
    tries : int, default 16
        How many starts to run in search of one that oscillates.
    seed : int, default 0
        Chooses those starts.

    Returns
    -------
    Stability
        The theorem, its promise, and any start that was found.

    Examples
    --------
    >>> import neurosim as ns
    >>> net = ns.Network()
    >>> rivals = net.population("rivals", 2, ns.Threshold(levels=(-1, 1)))
    >>> _ = net.connect(rivals, rivals, [[0, -1], [-1, 0]])
    >>> found = ns.stability(net)
    >>> found.theorem, found.periods, found.oscillating.tolist()
    ('Goles-Olivos', (1, 2), [-1, -1])
    """
    plan = lower(network)
    tries = whole_number(tries, "tries", 0)
    thresholds = ThresholdNetwork.of(plan)
    if thresholds is None:
        has_analogue_pes = bool(analogue_populations(network))
        reason = why_no_equations(network) if has_analogue_pes else why_not_thresholds(plan)
        if reason is None:
            return _analogue_stability(plan, tries, seed)
        kind = "analogue" if has_analogue_pes else "threshold"
        return Stability(None, f"the theorems are about {kind} PEs with fixed weights, and {reason}")
    conditions = ThresholdConditions(thresholds)
    theorem = conditions.theorem()
    oscillating = None
    if not _promises_rest(theorem):
        ensemble = Ensemble(network, seed)
        searched, start = _search_all_states(conditions)
        if theorem is None or _promises_rest(searched):
            theorem = searched
        if plan.steady_from > 0 and start is not None and not _oscillates(ensemble, start):
            start = None  # the inputs' earlier rows lead away from it
        if start is None and plan.deterministic and not _promises_rest(theorem):
            candidates = _likely_oscillators(ensemble, thresholds, tries)
            start = next((bits for bits in candidates if _oscillates(ensemble, bits)), None)
        if start is not None:
            oscillating = ensemble.outputs(start)
    if theorem is None:
        return Stability(None, conditions.why_no_theorem(), None, oscillating, conditions.facts())
    return Stability(theorem.name, theorem.promise, theorem.periods, oscillating, conditions.facts())


def _analogue_stability(plan: Plan, tries: int, seed: int) -> Stability:
    equations = RateEquations(_with_stored_weights(plan))
    reason = why_no_bounds(equations)
    facts = {}
    if reason is None:
        conditions = AnalogueConditions(equations)
        facts = conditions.facts()
        theorem = conditions.theorem()
        rounded = _named_signal(plan.network)
        if theorem is None:
            reason = conditions.why_no_theorem()
        elif rounded is None:
            return Stability(theorem.name, theorem.promise, theorem.periods, None, facts)
        else:
            reason = f"{theorem.name} covers the real equations, but {rounded!r} has a format, which may cycle"
    return Stability(None, reason, None, _analogue_oscillator(plan, tries, seed), facts)


def _with_stored_weights(plan: Plan) -> Network:
    """The network, with each weight that has a named format as it is stored."""
    network = copy(plan.network)
    network.connections = []
    for connection, link in zip(plan.network.connections, plan.links, strict=True):
        if connection.format is None:
            network.connections.append(connection)
        else:
            weights = with_values(connection.weights, link.word.real(link.weights))
            network.connections.append(replace(connection, weights=weights, format=None))
    return network


def _named_signal(network: Network) -> str | None:
    """The name of a population or connection whose states, outputs or currents have a format that the user named."""
    unformatted = without_formats(network)
    for group, bare in zip(network.populations, unformatted.populations, strict=True):
        if group.neuron is not bare.neuron or group.accumulator is not None:
            return group.name
    return next((each.name for each in network.connections if each.current_format or each.decay_format), None)


def _analogue_oscillator(plan: Plan, tries: int, seed: int) -> Array | None:
    """Outputs from which `with_initial` gives a run that is proven to cycle."""
    if not plan.deterministic or tries == 0:
        return None
    network = plan.network
    ensemble = AnalogueEnsemble(network, seed)
    ticks = plan.steady_from + _PATIENCE * int(longest_lag(network) * network.sweep + plan.max_delay)

    def cycles(simulator: Simulator) -> bool:
        return (simulator.run(ticks, until="settled", record=False).period or 1) > 1

    for trial in range(tries):
        with suppress(InputError):  # no state has these outputs, or an open format overflows
            simulator = ensemble.start(ensemble.random_start(trial), 0)
            outputs = ensemble.outputs(simulator.state)
            if cycles(simulator) and cycles(Simulator(with_initial(network, outputs))):
                return outputs
    return None


def _promises_rest(theorem: Theorem | None) -> bool:
    return theorem is not None and theorem.periods == (1,)


def _search_all_states(conditions: ThresholdConditions) -> tuple[Theorem | None, Array | None]:
    """What the exact landscape proves, and the bits of a state in it that cannot come to rest."""
    network = conditions.network
    if network.size > _SEARCHED_PES:
        return None, None
    is_synchronous = Update.of(network.plan) is Update.SYNCHRONOUS and network.longest_delay == 1
    landscape = explore(network, Update.SYNCHRONOUS if is_synchronous else Update.ASYNCHRONOUS)
    cycles = np.flatnonzero(landscape.sizes > 1)
    start = None
    # If the landscape's updates are not the network's, its cycles prove something only where no fixed point exists.
    if len(cycles) and (is_synchronous or conditions.fires_in_turn or len(cycles) == len(landscape)):
        code = landscape.codes(cycles[0])[0]
        start = ((code >> np.arange(network.size)) & 1).astype(bool)
    if is_synchronous:
        periods = tuple(np.unique(landscape.sizes).tolist())
        ends = "at a fixed point" if periods == (1,) else f"with a period among {list(periods)}"
        return Theorem("exhaustive search", f"every run ends {ends}", periods), start
    clocks = [population.timing.kind for population in network.plan.populations]
    any_order_can_occur = (clocks == [RANDOM] and conditions.fires_in_turn) or conditions.is_poisson
    if not len(cycles) and any_order_can_occur:
        return Theorem("exhaustive search", "a run ends at a fixed point with probability 1", (1,)), None
    return None, start


def _likely_oscillators(ensemble: Ensemble, network: ThresholdNetwork, tries: int) -> Iterator[Array]:
    """The network's own start; then random ones, and ones in which nearly every PE wants to change.

    The latter are where PEs come to rest if they take turns to do the opposite of what they should.
    """
    contrary_network = Network()
    pes = contrary_network.population("pes", network.size, Threshold(-network.theta, tie="hold"), "sequential")
    contrary_network.connect(pes, pes, -network.weights)
    contrary = Ensemble(contrary_network, 0)
    for trial in range(tries):
        bits = ensemble.random_starts(trial)[0] if trial else ensemble.own_start
        if trial % 2:
            run = contrary.start(bits, 0).run(sweeps=_CONTRARY_SWEEPS, record=False)
            bits = contrary.bits(run.after)
        yield bits


def _oscillates(ensemble: Ensemble, start: Array) -> bool:
    plan = ensemble.plan
    ticks = plan.steady_from + _PATIENCE * int(plan.network.sweep + plan.max_delay)
    run = ensemble.start(start, 0).run(ticks, until="settled", record=False)
    return run.period is not None and run.period > 1
