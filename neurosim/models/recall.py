"""The record of a batch of recalls."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from neurosim.arrays import Array
from neurosim.models.binary import Bits
from neurosim.models.settle import FIXED_POINT, FLIPS, LAST_FLIP, VERDICT

VERDICTS = ("unsettled", "fixed-point", "limit-cycle")  # in the order of the kernels' codes


@dataclass(frozen=True, eq=False)
class Recall:
    """A row for each probe. One that does not settle has the outputs of its last tick."""

    probes: Bits
    high: Array
    verdicts: Array
    settled_at: Array  # the tick of the last change, or -1 without a fixed point
    flips: Array

    @classmethod
    def of(cls, probes: Bits, states: Array, outcomes: Array) -> Self:
        codes = outcomes[:, VERDICT]
        settled_at = np.where(codes == FIXED_POINT, outcomes[:, LAST_FLIP], -1)
        return cls(probes, states > 0, np.array(VERDICTS)[codes], settled_at, outcomes[:, FLIPS])

    @property
    def outputs(self) -> Array:
        """The final states, written as the probes were."""
        return self.probes.like(self.high)

    @property
    def settled(self) -> Array:
        return self.settled_at >= 0

    def warn_if_unsettled(self) -> None:
        """For callers who take the outputs alone, and would not see the verdicts."""
        if len(rows := np.flatnonzero(~self.settled)):
            cycles = np.count_nonzero(self.verdicts == "limit-cycle")
            warnings.warn(
                f"{len(rows):,} of {len(self.high):,} recalls did not settle, first row {rows[0]}: {cycles:,} "
                f"oscillate (use clock='sequential') and {len(rows) - cycles:,} ran out of time (raise "
                "max_sweeps); settle() gives each verdict",
                ConvergenceWarning,
                stacklevel=3,
            )
