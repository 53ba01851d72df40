"""What a short trial says of a signal: how large it will get, and how finely it must be resolved."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from neurosim.arrays import Array, magnitude

DIVERGED = 1e100
_NEGLIGIBLE = 1e-60  # a signal below this is silent
_STILL = 1e-8  # motion below this share of the peak is the trial's own rounding
_SETTLED = 1e-5  # motion below this share of the peak is not worth following further
_EXPLOSIVE = 16  # growth by this factor, in the second half of a trial
_LEAST_DECAY = 1e-6  # from one quarter of a trial to the next; a slower one cannot be told from none
_STEADY = 1.25  # two measures of a steady decay agree within this factor
_LASTING_STEPS = 16  # lasting motion may be resolved this much more coarsely than a slow approach to rest


class Expectation(NamedTuple):
    """What a signal will do, in real values. A silent one has a size of 0."""

    size: float  # the peak that it will reach; if it explodes, its early peak
    early: float  # its peak soon after the inputs end
    increment: float  # how far it moved in one lag at that time; a learning weight, in one firing
    grows: bool  # True if the trial saw no end to its growth
    trial_peak: float
    time_constant: float  # in lags, if it approaches rest slowly and steadily; else 1
    slowness: float  # the factor by which slow motion calls for finer steps


SILENT = Expectation(size=0, early=0, increment=0, grows=False, trial_peak=0, time_constant=1, slowness=1)


@dataclass
class Track:
    """One signal through a trial. `lag` is the steps in which its PEs respond, and the lists have an entry per step."""

    lag: float
    peaks: list[float]  # so far
    motions: list[float] = field(default_factory=lambda: [0.0])  # the largest change in that step

    def see(self, values: Array, motion: float) -> None:
        self.peaks.append(max(self.peaks[-1], magnitude(values)))
        self.motions.append(motion)

    def stay(self, steps: int) -> None:
        """Stand still for some steps."""
        self.peaks += self.peaks[-1:] * steps
        self.motions += [0.0] * steps

    @property
    def is_moving(self) -> bool:
        return self.motions[-1] * self.lag > _SETTLED * self.peaks[-1]

    def explodes(self, free_from: int) -> bool:
        """True if it grows faster than a low power of the time."""
        halfway = self.peaks[-1 - 2 * self._quarter(free_from)]
        return self.peaks[-1] >= DIVERGED or (self.grows(free_from) and self.peaks[-1] > _EXPLOSIVE * halfway)

    def grows(self, free_from: int) -> bool:
        """True if its peak kept rising while the inputs were steady, from step `free_from`, with no sign of an end."""
        return self.peaks[-1] >= DIVERGED or (self._rises(free_from) and self.decay_steps(free_from) is None)

    def decay_steps(self, free_from: int) -> float | None:
        """The time constant of its motion in steps, if that has been dying away at a steady rate."""
        first, second, third = self._quarter_motions(free_from)
        if not first > second > third > 0:
            return None
        earlier = math.log(first / second)
        later = math.log(second / third)
        if later < _LEAST_DECAY or not 1 / _STEADY < later / earlier < _STEADY:
            return None
        return self._quarter(free_from) / later

    def expectation(self, free_from: int, early_step: int, skipped: float) -> Expectation:
        """What the track foretells. `skipped` is how many times longer the inputs last than the trial showed."""
        early_step = min(early_step, len(self.peaks) - 1)
        early = self.peaks[early_step]
        increment = max(self.motions[max(early_step - 1, 0) : early_step + 1]) * self.lag
        peak = self.peaks[-1]
        if peak < _NEGLIGIBLE:
            return SILENT
        if self.grows(free_from):
            size = early if early and self.explodes(free_from) else peak
            return Expectation(size, early, increment, grows=True, trial_peak=peak, time_constant=1, slowness=1)

        size = peak
        decay_steps = self.decay_steps(free_from) or 0
        _, second, third = self._quarter_motions(free_from)
        if self._rises(free_from):
            size += self._quarter_rises(free_from)[-1] * third / (second - third)  # the rest of a geometric series
        if decay_steps > free_from > 0:  # it would have gone on building up through the rows that were left out
            size *= math.sqrt(min(skipped, decay_steps / free_from))
        time_constant = max(decay_steps / self.lag, 1)
        slowness = time_constant
        if third > second / 2:
            slowness = max(slowness, peak / (third * self.lag * _LASTING_STEPS))
        return Expectation(
            size, early, increment, grows=False, trial_peak=peak, time_constant=time_constant, slowness=slowness
        )

    def _quarter(self, free_from: int) -> int:
        return max(len(self.peaks) - 1 - free_from, 0) // 4

    def _quarter_motions(self, free_from: int) -> list[float]:
        """The mean motion in each of the last three quarters of the time since `free_from`."""
        quarter = self._quarter(free_from)
        if quarter < 1:
            return [0, 0, 0]
        means = np.reshape(self.motions[-3 * quarter :], (3, quarter)).mean(axis=1)
        return list(np.where(means > _STILL * self.peaks[-1], means, 0).tolist())

    def _quarter_rises(self, free_from: int) -> list[float]:
        """How far the peak rose in each of the last three quarters."""
        quarter = self._quarter(free_from)
        return list(np.diff([self.peaks[-1 - back * quarter] for back in (3, 2, 1, 0)]).tolist())

    def _rises(self, free_from: int) -> bool:
        first, second, third = self._quarter_rises(free_from)
        return third > _STILL * self.peaks[-1] and third > second / 2 and second > first / 2 and first > 0
