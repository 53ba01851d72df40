"""A network of threshold PEs as one table of integers, for batches, theorems and landscapes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from neurosim.arrays import Array
from neurosim.fixed.rounding import Mode
from neurosim.lowering.clocks import SYNCHRONOUS
from neurosim.lowering.firing import THRESHOLD
from neurosim.lowering.plan import InputPlan, Link, Plan, PopulationPlan
from neurosim.network.connections import NET, with_values
from neurosim.network.network import population_places

_SPARSE_BELOW = 0.1  # the share of weights that are not zero


class Update(Mode):
    """Whether all PEs fire together."""

    SYNCHRONOUS = "synchronous"
    ASYNCHRONOUS = "asynchronous"

    @classmethod
    def of(cls, plan: Plan) -> "Update":
        if all(population.timing.kind == SYNCHRONOUS for population in plan.populations):
            return cls.SYNCHRONOUS
        return cls.ASYNCHRONOUS


class SynapseList(NamedTuple):
    """An entry for each synapse between two PEs whose weight is not zero."""

    sources: Array
    targets: Array
    delays: Array


class _WeightBlock(NamedTuple):
    """The weights of one connection, and their place among those of the whole network."""

    rows: slice
    columns: slice
    weights: Any  # an array or a sparse array


def why_not_thresholds(plan: Plan) -> str | None:
    """Why the network is more than threshold PEs with exact sums and fixed weights; None if it is not."""
    for name, group in plan.groups.items():
        if isinstance(group, InputPlan):
            continue
        if not isinstance(group, PopulationPlan) or group.constants.kind != THRESHOLD:
            return f"population {name!r} is not made of threshold PEs"
        if group.constants.narrowing.step:
            return f"population {name!r} narrows its sums"
    if plan.learners:
        return f"connection {plan.learners[0].connection.name!r} learns"
    return None


@dataclass(frozen=True, eq=False)
class ThresholdNetwork:
    """A network of threshold PEs, with its inputs on their last rows.

    PE j goes high when `bits @ weights[:, j] + hold_on_tie[j]·bits[j] > theta[j]`.
    A bit is 1 where a PE is high. PEs are numbered through the populations, leaving inputs out.
    """

    plan: Plan
    links: list[Link]  # those that carry one PE's output into another's sum
    weights: Any  # an array, or a CSR array if most are zero; its type holds any sum and any theta
    hold_on_tie: Array
    peak: int  # no sum or theta is larger

    @classmethod
    def of(cls, plan: Plan) -> Self | None:
        """None if `why_not_thresholds` has a reason."""
        if why_not_thresholds(plan) is not None:
            return None
        links = [link for link in plan.links if link.connection.port == NET and isinstance(link.source, PopulationPlan)]
        peak = max(2 * population.net.peak + 1 for population in plan.populations)  # a theta is at most 1 past the sums
        weights = _joined_weights(links, population_places(plan.network), np.int16 if peak < 2**15 else np.int64)
        hold_on_tie = np.concatenate([population.hold_on_tie for population in plan.populations]).astype(bool)
        return cls(plan, links, weights, hold_on_tie, peak)

    @cached_property
    def theta(self) -> Array:
        """Each PE's threshold, less its bias and less what it hears while every PE is low."""
        places = population_places(self.plan.network)
        baseline = _baseline_outputs(self.plan)
        theta = np.concatenate([population.theta - population.bias for population in self.plan.populations])
        for link in self.plan.links:
            if link.connection.port == NET:
                matrix = with_values(link.connection.weights, link.weights)
                theta[places[link.target.name]] -= link.scale * integer_product(baseline[link.source.pes], matrix)
        return theta

    @property
    def size(self) -> int:
        return len(self.hold_on_tie)

    @property
    def is_dense(self) -> bool:
        return not sparse.issparse(self.weights)

    @cached_property
    def longest_delay(self) -> int:
        """Among the synapses between two PEs whose weight is not zero."""
        longest = 1
        for link in self.links:
            if link.source.max_delay > 1:
                longest = int(np.max(link.connection.delay * (link.weights != 0), initial=longest))
        return longest

    @cached_property
    def edges(self) -> SynapseList:
        places = population_places(self.plan.network)
        parts = [np.zeros((3, 0), np.int32)]
        for link in self.links:
            synapses = link.synapses
            sources = synapses.sources + places[link.source.name].start
            targets = synapses.targets + places[link.target.name].start
            part = np.array([sources, targets, synapses.delays], np.int32)
            parts.append(part.compress(synapses.weights != 0, axis=1))
        return SynapseList(*np.hstack(parts))

    @cached_property
    def dense(self) -> Array:
        """The weights, with each `hold_on_tie` added as a weight from a PE to itself."""
        return np.asarray(self.weights + np.diag(self.hold_on_tie), np.int64)

    @property
    def is_self_dual(self) -> bool:
        """True if opposite states are sure to have opposite successors.

        That is so when no possible sum lies between a PE's theta and the mirror image of that theta.
        """
        sum_steps = np.maximum(np.gcd.reduce(self.dense - np.diag(self.hold_on_tie)), 1)
        mirrored_theta = self.dense.sum(axis=0) - 1 - self.theta
        return all(
            np.array_equal((self.theta - held) // sum_steps, (mirrored_theta - held) // sum_steps)
            for held in (0, self.hold_on_tie)
        )


def integer_product(rows: Array, matrix: Any) -> Array:
    """`rows @ matrix`. NumPy's own product of integers walks down the columns, and is slow."""
    if sparse.issparse(matrix):
        return np.asarray(rows @ matrix)
    return np.asarray(np.einsum("...i,ij->...j", rows, matrix))


def subset_sums(rows: Array) -> Array:
    """`sums[code]` adds `rows[k]` over the bits k that are 1 in `code`."""
    sums = np.zeros((1 << len(rows), *rows.shape[1:]), rows.dtype)
    for bit, row in enumerate(rows):
        np.add(sums[: 1 << bit], row, out=sums[1 << bit : 2 << bit])
    return sums


def levels(plan: Plan) -> Array:
    """Two rows: the real low output of each PE that is no input, and its high one."""
    pairs = [group.output.real(np.array([[group.constants.low], [group.constants.high]])) for group in plan.populations]
    return np.repeat(np.hstack(pairs), [group.size for group in plan.populations], axis=1)


def _baseline_outputs(plan: Plan) -> Array:
    """The last outputs of the inputs, and the low ones of the other PEs."""
    outputs = np.concatenate([group.initial for group in plan.groups.values()], dtype=np.int64)
    for group in plan.groups.values():
        if isinstance(group, InputPlan):
            outputs[group.pes] = group.last_outputs
    for population in plan.populations:
        outputs[population.pes] = population.constants.low
    return outputs


def _joined_weights(links: list[Link], places: dict[str, slice], dtype: Any) -> Any:
    """The weights of all the links as one matrix, dense or sparse, whichever is quicker to use."""
    size = max(place.stop for place in places.values())
    synapse_count = sum(np.count_nonzero(link.weights) for link in links)
    is_dense = synapse_count > _SPARSE_BELOW * size**2
    blocks = [
        _WeightBlock(places[link.source.name], places[link.target.name], _weights_per_bit(link, dtype))
        for link in links
    ]
    if len(blocks) == 1 and blocks[0].weights.shape == (size, size):
        only = blocks[0].weights
        if is_dense and not sparse.issparse(only):
            return only
        if not is_dense and sparse.issparse(only) and only.nnz == synapse_count:
            return only
    return _dense_sum(blocks, size, dtype) if is_dense else _sparse_sum(blocks, size, dtype)


def _dense_sum(blocks: list[_WeightBlock], size: int, dtype: Any) -> Array:
    total = np.zeros((size, size), dtype)
    for block in blocks:
        total[block.rows, block.columns] += block.weights
    return total


def _sparse_sum(blocks: list[_WeightBlock], size: int, dtype: Any) -> Any:
    entries = [np.zeros((3, 0), np.int64)]
    for block in blocks:
        listed = sparse.coo_array(block.weights)
        entries.append(np.array([listed.row + block.rows.start, listed.col + block.columns.start, listed.data]))
    sources, targets, weights = np.hstack(entries)
    total = sparse.csr_array((weights.astype(dtype), (sources, targets)), (size, size))
    total.eliminate_zeros()
    return total


def _weights_per_bit(link: Any, dtype: Any) -> Any:
    """What each source adds to each sum by going high."""
    gain = np.int64(link.scale * (link.source.constants.high - link.source.constants.low))
    return with_values(link.connection.weights, np.multiply(link.weights, gain, dtype=dtype, casting="unsafe"))
