"""A float layer whose activation is known only by samples."""

from dataclasses import dataclass

import numpy as np

from neurosim.arrays import Array
from neurosim.models.chains.layers import FloatDense, Signals


@dataclass(frozen=True, eq=False)
class Curved(FloatDense):
    """Its curve joins `values` at the rising `points` by straight lines. `transfer` is "table"."""

    points: Array
    values: Array

    def apply(self, inputs: Array) -> Signals:
        sums = self.sums(inputs)
        return Signals(sums, self.curve(sums), 0)

    def curve(self, net: Array) -> Array:
        return np.asarray(np.interp(net, self.points, self.values))
