"""The landscape as seen from random starts, for any size, clock and delay."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, overload

import numpy as np

from neurosim import limits
from neurosim.arrays import Array, whole_number
from neurosim.display import Tabled
from neurosim.engines.batch.endings import LIMIT_CYCLE, UNDECIDED, Endings
from neurosim.engines.batch.fallback import finish_on_engine
from neurosim.engines.batch.threshold_batch import SYNAPSES_PER_PE, ThresholdBatch
from neurosim.engines.batch.threshold_network import ThresholdNetwork
from neurosim.engines.simulator import Simulator
from neurosim.lab.analogue.attractors import count_endings
from neurosim.lab.analogue.equations import analogue_populations
from neurosim.lab.analogue.states import AnalogueEnsemble
from neurosim.lab.intervals import wilson
from neurosim.lab.starts import Ensemble, ticks_in
from neurosim.lowering.clocks import SYNCHRONOUS
from neurosim.network.network import Network
from neurosim.progress import progress

if TYPE_CHECKING:
    import pandas as pd

_WORK_AT_A_TIME = 1 << 27  # starts times synapses


class _Orbit(NamedTuple):
    """The outputs round an attractor, the same whichever of its states a run met first."""

    states: bytes  # packed bits, a row for each state
    durations: tuple[int, ...]  # how many ticks each state lasts


@dataclass(frozen=True, eq=False)
class SampledAttractor:
    """A state of rest or a cycle, that some random starts ended in.

    Attributes
    ----------
    states : ndarray of shape (n_states, n_pes)
        A row of outputs for each time that they change.
    period : int
        In ticks; 1 at rest.
    count : int
        How many starts ended here.
    share : float
        That count over all the starts.
    interval : tuple of float
        Wilson's interval for the chance of ending here. Its top allows that every unsettled start may yet do so.
    """

    states: Array
    period: int
    count: int
    share: float
    interval: tuple[float, float]


@dataclass(frozen=True, eq=False, repr=False)
class SampledLandscape(Tabled, Sequence[SampledAttractor]):
    """A sequence of every attractor that was met, most frequent first.

    Attributes
    ----------
    attractors : list of SampledAttractor
        The same, as a list.
    samples : int
        How many starts were run.
    unsettled : int
        How many of them had no verdict.
    confidence : float
        The confidence of the intervals.
    network : Network
        The network that was run.
    """

    attractors: list[SampledAttractor]
    samples: int
    unsettled: int
    confidence: float
    network: Network

    def __len__(self) -> int:
        return len(self.attractors)

    @overload
    def __getitem__(self, index: int) -> SampledAttractor: ...

    @overload
    def __getitem__(self, index: slice) -> list[SampledAttractor]: ...

    def __getitem__(self, index: int | slice) -> SampledAttractor | list[SampledAttractor]:
        return self.attractors[index]

    @property
    def unseen(self) -> float:
        """The chance that one more start ends in no attractor met so far, by Good and Turing's estimate.

        Where an unsettled start would end is unknown, so each counts as new.
        """
        met_once = sum(attractor.count == 1 for attractor in self.attractors)
        return (met_once + self.unsettled) / self.samples

    @property
    def heading(self) -> str:
        """The counts of starts, of attractors and of unsettled starts, and `unseen`."""
        qualifier = "up to about" if self.unsettled else "about"
        return (
            f"{self.samples:,} random starts; attractors: {len(self.attractors):,}, "
            f"unsettled: {self.unsettled:,}, chance of a new one: {qualifier} {self.unseen:.2g}; "
            f"{100 * self.confidence:g}% intervals"
        )

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each attractor."""
        import pandas as pd

        rows = [(len(each.states), each.period, each.count, each.share, *each.interval) for each in self.attractors]
        return pd.DataFrame(rows, columns=["states", "period", "count", "share", "low", "high"])


def sample_landscape(
    network: Network, samples: int = 1000, *, sweeps: float | None = None, confidence: float = 0.95, seed: int = 0
) -> SampledLandscape:
    """Run a network, with its own clocks and delays, from uniform random starts until each settles.

    A leaky PE's `u` starts uniform about 0, as far out as the network's own run takes it or its activation bends,
    whichever is further. Ends whose open outputs agree to a thousandth of their expected size are one attractor. An
    oscillation counts once it is proven to be a cycle, and until then is unsettled, as chaos is.

    Parameters
    ----------
    network : Network
        Of any size. Its PEs have two levels, or some are analogue.
    samples : int, default 1000
        How many starts to run.
    sweeps : float, optional
        A run with no verdict by then is unsettled. By default, the limit of `until="settled"`.
    confidence : float, default 0.95
        The confidence of each attractor's interval.
    seed : int, default 0
        Chooses the starts, and each one's strikes and draws.

    Returns
    -------
    SampledLandscape
        The attractors that were met, each with the chance of ending in it.

    Examples
    --------
    >>> import neurosim as ns
    >>> net = ns.Network()
    >>> rivals = net.population("rivals", 2, ns.Threshold(levels=(-1, 1)), "random")
    >>> _ = net.connect(rivals, rivals, [[0, -1], [-1, 0]])
    >>> sorted(attractor.states.tolist() for attractor in ns.sample_landscape(net, 100))
    [[[-1, 1]], [[1, -1]]]
    """
    is_analogue = bool(analogue_populations(network))
    samples = whole_number(samples, "samples", 1)
    wilson(0, samples, confidence)  # a bad confidence is refused now, not after the work
    ticks = None
    if sweeps is not None:
        ticks = ticks_in(sweeps, network)
        limits.TICKS.check(ticks)
    if is_analogue:
        endings = count_endings(AnalogueEnsemble(network, seed), samples, ticks)
        found = [_Found(ending.states, ending.period, ending.starts) for ending in endings]
    else:
        found = _two_level_attractors(Ensemble(network, seed), samples, ticks)
    counts = np.array([each.starts for each in found], int)
    unsettled = samples - int(counts.sum())
    lows, _ = wilson(counts, samples, confidence)
    _, highs = wilson(counts + unsettled, samples, confidence)
    attractors = [
        SampledAttractor(each.states, each.period, each.starts, each.starts / samples, (low, high))
        for each, low, high in zip(found, lows.tolist(), highs.tolist(), strict=True)
    ]
    return SampledLandscape(attractors, samples, unsettled, confidence, network)


class _Found(NamedTuple):
    states: Array
    period: int
    starts: int


def _two_level_attractors(ensemble: Ensemble, samples: int, ticks: int | None) -> list[_Found]:
    """The attractors that random starts of two-level PEs end in, most frequent first."""
    met = _count_orbits(ensemble, samples, ticks)
    orbits = sorted(met, key=lambda orbit: (-met[orbit], orbit))
    outputs = ensemble.outputs(_unpacked([orbit.states for orbit in orbits], ensemble.size))
    found = []
    start = 0
    for orbit in orbits:
        stop = start + len(orbit.durations)
        found.append(_Found(outputs[start:stop], sum(orbit.durations), met[orbit]))
        start = stop
    return found


def _count_orbits(ensemble: Ensemble, samples: int, ticks: int | None) -> Counter[_Orbit]:
    """How many of the starts end in each orbit."""
    batch = ThresholdBatch.of(ThresholdNetwork.of(ensemble.plan))
    work_per_start = SYNAPSES_PER_PE * ensemble.size + ensemble.plan.network.synapse_count
    length = max(_WORK_AT_A_TIME // work_per_start, 1)
    met: Counter[_Orbit] = Counter()
    with progress("sampling", samples) as report:
        for first in range(0, samples, length):
            stop = min(first + length, samples)
            met.update(_orbits_of_trials(ensemble, batch, np.arange(first, stop), ticks, report))
            report(stop)
    return met


def _orbits_of_trials(
    ensemble: Ensemble, batch: ThresholdBatch | None, trials: Array, ticks: int | None, report: Callable[[float], None]
) -> Counter[_Orbit]:
    starts = ensemble.random_starts(int(trials[0]), len(trials))
    met: Counter[_Orbit] = Counter()

    def restart(row: int) -> Simulator:
        report(trials[row])
        return ensemble.start(starts[row], ensemble.seed(int(trials[row])))

    def record_cycle(simulator: Simulator, period: int) -> None:
        met[_recorded_orbit(ensemble, simulator, period)] += 1

    endings = Endings.undecided(starts.copy()) if batch is None else batch.attempt(starts, ensemble.keys(trials), ticks)
    if batch is not None and batch.clock == SYNCHRONOUS:
        is_cycle = endings.verdicts == LIMIT_CYCLE
        for period in np.unique(endings.periods[is_cycle]).tolist():
            met.update(_synchronous_orbits(batch, endings.outputs[is_cycle & (endings.periods == period)], period))
    else:
        endings.verdicts[endings.verdicts == LIMIT_CYCLE] = UNDECIDED  # an engine lists the states within each sweep
    finish_on_engine(endings, ticks, restart, ensemble.bits, on_cycle=record_cycle)
    for state, count in Counter(_packed(endings.outputs[endings.at_rest])).items():
        met[_Orbit(state, (1,))] += count
    return met


def _synchronous_orbits(batch: ThresholdBatch, ends: Array, period: int) -> Counter[_Orbit]:
    """How many rows of `ends` lie on each orbit. All have this period, and a new state at every tick."""
    counts = Counter(_packed(ends))
    bits = _unpacked(list(counts), ends.shape[1])
    states_by_tick = [list(counts)]
    for _ in range(period - 1):
        bits = batch.advance(bits, 0, 0, 1)
        states_by_tick.append(_packed(bits))
    met: Counter[_Orbit] = Counter()
    for lap, count in zip(zip(*states_by_tick, strict=True), counts.values(), strict=True):
        first = lap.index(min(lap))
        met[_Orbit(b"".join(lap[first:] + lap[:first]), (1,) * period)] += count
    return met


def _recorded_orbit(ensemble: Ensemble, simulator: Simulator, period: int) -> _Orbit:
    """Run a lap of the cycle that the simulator is on."""
    bits = ensemble.bits(simulator.state)
    if period == 1:  # only inner states or weights go round
        return _Orbit(np.packbits(bits).tobytes(), (1,))
    events = simulator.run(period, record=ensemble.names).raw_events
    ticks, rows = np.unique(events.ticks, return_inverse=True)
    flips = np.zeros((len(ticks), ensemble.size), bool)
    flips[rows, ensemble.pes.searchsorted(events.pes)] = True
    states = _packed(np.bitwise_xor.accumulate(flips) ^ bits)
    durations = np.diff(ticks, append=ticks[0] + period).tolist()
    least = min(states)  # it may come more than once in a lap
    return min(
        _Orbit(b"".join(states[first:] + states[:first]), tuple(durations[first:] + durations[:first]))
        for first, state in enumerate(states)
        if state == least
    )


def _packed(bits: Array) -> list[bytes]:
    packed = np.ascontiguousarray(np.packbits(bits, axis=1))
    return list(packed.view(f"V{packed.shape[1]}").ravel().tolist())


def _unpacked(states: list[bytes], size: int) -> Array:
    packed = np.frombuffer(b"".join(states), np.uint8).reshape(-1, -(-size // 8))
    return np.unpackbits(packed, axis=1, count=size).view(bool)
