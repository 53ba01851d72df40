"""What lowering needs to know about an array before it chooses a format. Each is measured once."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from neurosim.arrays import Array, magnitude
from neurosim.fixed.exact import common_denominator
from neurosim.network.connections import Connection, stored

FINEST = 48  # bits of the widest weights that lowering chooses
_CHUNK = 1 << 18


class Measured(NamedTuple):
    values: Array
    peak: float
    denominator: int | None

    @classmethod
    def of(cls, values: Any) -> "Measured":
        values = np.asarray(values)
        return cls(values, magnitude(values), common_denominator(values))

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
        if format is None:
            measured = Measured.of(values)
        else:
            values = format.quantize(values)
            measured = Measured(values, magnitude(values), None)
        return cls(connection, measured, *_columns(connection.weights, values))


def _columns(matrix: Any, values: Array) -> tuple[float, int]:
    """In chunks, so that a large matrix is never copied whole."""
    rows, columns = matrix.shape
    sums, counts = np.zeros(columns), np.zeros(columns, np.int64)
    if sparse.issparse(matrix):
        for start in range(0, len(values), chunk := max(_CHUNK, columns)):
            targets = matrix.indices[start : start + chunk].astype(np.intp)
            sums += np.bincount(targets, np.abs(values[start : start + chunk], dtype=float), columns)
            counts += np.bincount(targets, minlength=columns)
        return float(sums.max()), int(counts.max())
    for start in range(0, rows, step := max(_CHUNK // columns, 1)):
        sums += np.abs(values[start : start + step], dtype=float).sum(0)
    return float(sums.max()), rows
