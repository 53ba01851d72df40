"""Metropolis steps over a chain's weights."""

import math
from bisect import bisect
from itertools import accumulate
from typing import Any

from neurosim.fixed.format import Fixed
from neurosim.fixed.rounding import confine
from neurosim.models.descent.plan import WEIGHTS


class Walk:
    """Moves a learner's weights and biases, numbered end to end. `formats` are theirs, or none for floats."""

    def __init__(self, learner: Any, formats: list[Fixed]) -> None:
        self._learner, self._formats = learner, formats
        *self._starts, self.size = accumulate((array.size for array in learner.synapses), initial=0)
        self._least = math.inf
        self.measure()

    def measure(self) -> None:
        """Go on from the weights as they stand."""
        self._accept(self._energy())

    def attempt(self, number: int, change: float, slack: float) -> None:
        """Change one weight, and undo that unless the energy rises by less than `slack`."""
        bank = bisect(self._starts, number) - 1
        weights, index = self._learner.synapses[bank], number - self._starts[bank]
        before = weights.flat[index].item()
        stored = before + change
        if self._formats:  # the random numbers become integers before they meet a weight or an energy
            format = self._formats[bank]
            step, slack = round(math.ldexp(change, format.fraction)), math.ceil(slack)
            stored = confine(before + step, format.rounder(0))
            self._learner.counts[bank // 2, WEIGHTS + bank % 2] += stored != before + step, step == 0
        weights.flat[index] = stored
        if (energy := self._energy()) - self.energy < slack:
            self._accept(energy)
        else:
            weights.flat[index] = before

    def return_to_best(self) -> None:
        for weights, best in zip(self._learner.synapses, self._best, strict=True):
            weights[:] = best

    def _energy(self) -> Any:
        self._learner.measure()
        return sum(self._learner.errors.tolist())

    def _accept(self, energy: Any) -> None:
        self.energy = energy
        if energy < self._least:
            self._least, self.best_errors = energy, self._learner.errors.copy()
            self._best = [weights.copy() for weights in self._learner.synapses]
