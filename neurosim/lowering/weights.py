"""What lowering needs to know about an array before it chooses a format. Each is measured once."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from neurosim.arrays import EXACT_IN_FLOAT, Array, magnitude
from neurosim.fixed.exact import common_denominator
from neurosim.jit import kernel
from neurosim.network.connections import Connection, stored

FINEST = 48  # bits of the widest weights that lowering chooses


class Measured(NamedTuple):
    values: Array
    peak: float
    denominator: int | None

    @classmethod
    def of(cls, values: Any) -> "Measured":
        peak = magnitude(values := np.asarray(values))
        return cls(values, peak, common_denominator(values, peak))

    def exact_unit(self, bits: int) -> Fraction | None:
        """The unit that holds every value exactly, if that takes no more than `bits`. Integers never round."""
        if self.denominator is None:
            return None
        short = self.denominator == 1 or bits >= FINEST or max(self.peak, 1) * self.denominator < 2**bits
        return Fraction(1, self.denominator) if short else None


class Weights(NamedTuple):
    """A connection's weights, already rounded if it has a format."""

    connection: Connection
    measured: Measured
    column_peak: float  # the largest sum of one target's absolute weights
    fan_in: int

    @classmethod
    def of(cls, connection: Connection) -> "Weights":
        values, format = stored(connection.weights), connection.format
        if format is not None:
            values = format.quantize(values)
        peak, column_peak, fan_in = _sizes(connection.weights, values)
        denominator = common_denominator(values, peak) if format is None else None
        return cls(connection, Measured(values, peak, denominator), column_peak, fan_in)


def _sizes(matrix: Any, values: Array) -> tuple[float, float, int]:
    """The largest weight; the largest sum of one target's; and the most that one target has. Each is absolute."""
    rows, columns = matrix.shape
    readable = values if values.dtype.isnative and values.dtype.char not in "eg" else values.astype(float)  # to Numba
    if sparse.issparse(matrix):
        peak = _add_scattered(readable, matrix.indices, totals := np.zeros((columns, 2)))
        sums, fan_in = totals[:, 0], int(totals[:, 1].max())
    else:
        _add_rows(readable, sums := np.zeros(columns), peaks := np.zeros(columns))
        peak, fan_in = float(peaks.max()), rows
    return peak if peak < EXACT_IN_FLOAT else magnitude(values), float(sums.max()), fan_in


@kernel
def _add_scattered(values: Array, targets: Array, totals: Array) -> float:
    """A target's sum and count lie side by side, so that a synapse misses the cache only once."""
    peak = 0.0
    for synapse in range(len(values)):
        target, size = np.uint32(targets[synapse]), abs(np.float64(values[synapse]))
        totals[target, 0] += size
        totals[target, 1] += 1
        peak = max(peak, size)
    return peak


@kernel
def _add_rows(values: Array, sums: Array, peaks: Array) -> None:
    for row in range(len(values)):
        for column in range(len(sums)):
            size = abs(np.float64(values[row, column]))
            sums[column] += size
            peaks[column] = max(peaks[column], size)
