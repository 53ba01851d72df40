"""The landscape as seen from random starts, for any size, clock and delay."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neurosim.arrays import Array, number, whole_number
from neurosim.display import Tabled
from neurosim.engines.verdicts import Verdict
from neurosim.fixed.draws import seed_key
from neurosim.lab.gates import Gates, obstacle
from neurosim.lab.intervals import wilson
from neurosim.lab.landscapes.descents import UNDECIDED, Descents
from neurosim.lab.starts import Ensemble
from neurosim.network.network import Network
from neurosim.progress import progress

if TYPE_CHECKING:
    import pandas as pd

_BATCH = 1 << 24  # starts times synapses
_QUICK_SWEEPS = 128


class Orbit(NamedTuple):
    """The outputs round an attractor, the same whichever of its states a run met first."""

    states: bytes  # packed bits, a row per state
    ticks: tuple[int, ...]  # how long each state lasts


@dataclass(frozen=True, eq=False)
class SampledAttractor:
    states: Array  # a row of outputs each time that they change
    period: int  # in ticks
    count: int  # the starts that ended here
    share: float
    interval: tuple[float, float]


@dataclass(frozen=True, eq=False, repr=False)
class SampledLandscape(Tabled):
    """Every attractor that was met, most frequent first. Shares are of all the samples."""

    attractors: list[SampledAttractor]
    samples: int
    unsettled: int
    confidence: float

    @property
    def unseen(self) -> float:
        """Good and Turing's estimate of the chance that one more start would end in a new attractor."""
        return sum(attractor.count == 1 for attractor in self.attractors) / self.samples

    @property
    def heading(self) -> str:
        return (
            f"{self.samples:,} random starts; attractors: {len(self.attractors):,}, "
            f"unsettled: {self.unsettled:,}, chance of a new one: about {self.unseen:.2g}; "
            f"{100 * self.confidence:g}% intervals"
        )

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        rows = [(len(a.states), a.period, a.count, a.share, *a.interval) for a in self.attractors]
        return pd.DataFrame(rows, columns=["states", "period", "count", "share", "low", "high"])


def sample_landscape(
    network: Network,
    samples: int = 1000,
    *,
    sweeps: float | None = None,
    confidence: float = 0.95,
    seed: int = 0,
) -> SampledLandscape:
    """Run the network, with its own clocks and delays, from uniform random starts until it settles.

    An attractor's share is the chance of ending in it. A run with no verdict within `sweeps` is unsettled.
    """
    ensemble, samples = Ensemble(network, seed), whole_number(samples, "samples", 1)
    wilson(0, samples, confidence)  # refused now, not after the work
    met: Counter[Orbit | None] = Counter()
    done = 0
    with progress("sampling", samples) as report:
        for orbit in _orbits(ensemble, samples, sweeps):
            met[orbit] += 1
            report(done := done + 1)
    orbits = [(orbit, count) for orbit, count in met.most_common() if orbit is not None]
    lows, highs = (ends.tolist() for ends in wilson([count for _, count in orbits], samples, confidence))
    attractors = [
        SampledAttractor(_outputs(ensemble, orbit), sum(orbit.ticks), count, count / samples, (low, high))
        for (orbit, count), low, high in zip(orbits, lows, highs, strict=True)
    ]
    return SampledLandscape(attractors, samples, met[None], confidence)


def _orbits(ensemble: Ensemble, samples: int, sweeps: float | None) -> Iterator[Orbit | None]:
    """Where each start ends: by the quick kernels if they suit it, and else on the engine."""
    gates = None if obstacle(ensemble.plan) else Gates.of(ensemble.plan)
    descents = None if gates is None else Descents.of(gates)
    # An engine proves a cycle later than the kernels might, so they stop well short of the limit.
    quick = _QUICK_SWEEPS if sweeps is None else min(_QUICK_SWEEPS, int(number(sweeps, "sweeps", 0)) // 8)
    ticks = quick * round(ensemble.plan.network.sweep)
    known: dict[bytes, Orbit] = {}
    batch = max(_BATCH // (ensemble.size + ensemble.plan.network.synapse_count), 1)
    for first in range(0, samples, batch):
        trials = range(first, min(first + batch, samples))
        starts = ensemble.random_starts(first, len(trials))
        ends, periods = starts.copy(), np.full(len(trials), UNDECIDED)
        if descents is not None:
            keys = [0 if ensemble.plan.deterministic else seed_key(ensemble.seed(trial)) for trial in trials]
            periods = descents.settle(ends, np.array(keys), ticks)
        packed = np.packbits(ends, axis=1)
        for row, period in enumerate(periods.tolist()):
            if gates is None or period == UNDECIDED:
                yield orbit_from(ensemble, starts[row], trials[row], sweeps)
                continue
            if (end := packed[row].tobytes()) not in known:
                known[end] = _lap(gates, ends[row], period)
            yield known[end]


def _lap(gates: Gates, bits: Array, period: int) -> Orbit:
    states = [bits]
    for _ in range(period - 1):
        states.append(gates.step(states[-1]))
    return _least_rotation(np.packbits(states, axis=1), [1] * period)


def orbit_from(ensemble: Ensemble, start: Array, trial: int, sweeps: float | None) -> Orbit | None:
    """Where one start ends, if it does."""
    simulator = ensemble.start(start, ensemble.seed(trial))
    run = simulator.run(sweeps=sweeps, until="settled", record=False)
    if run.verdict is Verdict.UNSETTLED:
        return None
    bits = ensemble.bits(run.after)
    if run.period == 1:
        return Orbit(np.packbits(bits).tobytes(), (1,))
    lap = simulator.run(run.period, record=ensemble.names)
    ticks, rows = np.unique(lap.raw_events.ticks, return_inverse=True)
    flips = np.zeros((len(ticks), ensemble.size), bool)
    flips[rows, ensemble.pes.searchsorted(lap.raw_events.pes)] = True
    states = np.bitwise_xor.accumulate(np.packbits(flips, axis=1)) ^ np.packbits(bits)
    return _least_rotation(states, np.diff(ticks, append=ticks[0] + lap.ticks).tolist())


def _least_rotation(states: Array, ticks: list[int]) -> Orbit:
    rows = [row.tobytes() for row in states]
    least = min(rows)
    turns = [turn for turn, row in enumerate(rows) if row == least]
    return min(Orbit(b"".join(rows[k:] + rows[:k]), tuple(ticks[k:] + ticks[:k])) for k in turns)


def _outputs(ensemble: Ensemble, orbit: Orbit) -> Array:
    packed = np.frombuffer(orbit.states, np.uint8).reshape(len(orbit.ticks), -1)
    return ensemble.outputs(np.unpackbits(packed, axis=1, count=ensemble.size))
