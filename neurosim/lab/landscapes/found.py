"""What both exact searches share."""

from typing import NamedTuple

import numpy as np

from neurosim.arrays import Array

ATTRACTORS, MEMBERS = range(2)  # the entries of `Found.counts`


class Found(NamedTuple):
    """The attractors so far. The states of each are a stretch of `members`."""

    members: Array
    ends: Array
    basins: Array
    counts: Array

    @classmethod
    def room_for(cls, states: int) -> "Found":
        """Every state may be an attractor. Memory that is never written costs nothing."""
        members, ends, basins = (np.empty(states, np.int32) for _ in range(3))
        return cls(members, ends, basins, np.zeros(2, np.int64))

    def trimmed(self) -> "Found":
        attractors, members = self.counts
        parts = self.members[:members], self.ends[:attractors], self.basins[:attractors]
        return Found(*(part.copy() for part in parts), self.counts)  # type: ignore[call-arg]
