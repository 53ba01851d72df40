"""What a state must satisfy to be a fixed point, in the form that both searches read.

A *literal* says that a PE is low (`2·pe`) or high (`2·pe + 1`), so `literal ^ 1` is its opposite.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from neurosim.arrays import Array
from neurosim.engines.batch.threshold_network import ThresholdNetwork

_SAME_LEVEL = np.array([[1, 0], [0, 1]])
_OTHER_LEVEL = np.array([[0, 1], [1, 0]])


@dataclass(frozen=True, eq=False)
class Conditions:
    """A state is a fixed point if, for each of its literals, the costs from its other literals are within the slack.

    A literal's slack is how far its PE's sum would be on the right side of theta if every source helped. A source
    that does not help costs it the size of the weight between them.
    """

    costs: Any  # a CSR array, in which `costs[literal, other]` is what `other` takes from the slack of `literal`
    slack: Array  # from -1, for a literal that never holds, to the sum of its costs

    @classmethod
    def of(cls, thresholds: ThresholdNetwork) -> Self:
        incoming = sparse.csr_array(thresholds.weights.T).astype(np.int64)
        own_weights = incoming.diagonal()
        incoming = incoming - sparse.diags_array(own_weights, dtype=np.int64)
        excitation = incoming.maximum(0)
        inhibition = excitation - incoming
        slack_if_low = thresholds.theta + inhibition.sum(axis=1)
        slack_if_high = excitation.sum(axis=1) + own_weights + thresholds.hold_on_tie - thresholds.theta - 1
        costs = _by_literal(excitation, _OTHER_LEVEL) + _by_literal(inhibition, _SAME_LEVEL)
        costs.eliminate_zeros()
        slack = np.column_stack([slack_if_low, slack_if_high]).ravel()
        return cls(costs, np.clip(slack, -1, costs.sum(axis=1)))._in_lowest_terms()

    @property
    def size(self) -> int:
        """The number of PEs."""
        return len(self.slack) // 2

    @property
    def in_degree(self) -> float:
        """How many other PEs the average PE hears."""
        return float(self.costs.nnz / len(self.slack))

    @property
    def is_mirrored(self) -> bool:
        """True if the opposite of any fixed point is sure to be one too. The costs are always symmetric."""
        return np.array_equal(self.slack[0::2], self.slack[1::2])

    def without(self, literal: int) -> Self:
        """The conditions for those fixed points in which `literal` is false."""
        slack = self.slack.copy()
        slack[literal] = -1
        return replace(self, slack=slack)

    def _in_lowest_terms(self) -> Self:
        """Each condition divided by the common factor of its costs, which drops slack that no sum can use."""
        costs = self.costs.copy()
        counts = np.diff(costs.indptr)
        factors = np.ones_like(self.slack)
        factors[counts > 0] = np.gcd.reduceat(costs.data, costs.indptr[:-1][counts > 0])
        costs.data //= np.repeat(factors, counts)
        return replace(self, costs=costs, slack=self.slack // factors)


def _by_literal(weights: Any, pattern: Array) -> Any:
    """Each weight as a block of two rows and two columns. SciPy would give floats if there were no weights."""
    return sparse.csr_array(sparse.kron(weights, pattern, "coo"), dtype=np.int64)
