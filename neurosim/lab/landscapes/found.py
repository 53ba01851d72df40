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


def subset_sums(rows: Array) -> Array:
    """`sums[j, code]` adds `rows[k, j]` over the bits k that are 1 in `code`."""
    sums = np.zeros((rows.shape[1], 1 << len(rows)), np.int64)
    for bit, row in enumerate(rows):
        np.add(sums[:, : 1 << bit], row[:, None], out=sums[:, 1 << bit : 2 << bit])
    return sums
