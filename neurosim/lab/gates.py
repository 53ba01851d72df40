"""A network of threshold PEs as one table of integers, for theorems and landscapes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from neurosim.arrays import EXACT_IN_FLOAT, Array, magnitude
from neurosim.engines.state import State
from neurosim.errors import InputError
from neurosim.lowering.firing import THRESHOLD, goes_high
from neurosim.lowering.plan import InputPlan, Link, Plan, PopulationPlan
from neurosim.network.connections import NET


def obstacle(plan: Plan) -> str | None:
    """Why the network is more than fixed threshold gates, if it is."""
    for name, group in plan.groups.items():
        if isinstance(group, InputPlan):
            continue
        if not isinstance(group, PopulationPlan) or group.cell.kind != THRESHOLD:
            return f"population {name!r} is not made of threshold PEs"
        if group.cell.narrowing.step:
            return f"population {name!r} narrows its sums"
    return f"connection {plan.learners[0].connection.name!r} learns" if plan.learners else None


@dataclass(frozen=True, eq=False)
class Gates:
    """With inputs on their last rows, PE j goes high when `bits @ weights[:, j] + grip[j]·bits[j] > cut[j]`.

    A bit is 1 where a PE is high. PEs are numbered through the populations, leaving inputs out.
    """

    plan: Plan
    weights: Any  # a CSR array with no stored zeros
    grip: Array
    cut: Array
    sources: Array  # these three have an entry for each synapse between two PEs that has a weight
    targets: Array
    delays: Array

    @classmethod
    def of(cls, plan: Plan) -> Self:
        if (reason := obstacle(plan)) is not None:
            raise InputError(reason)
        own = plan.mask({group.name for group in plan.populations})
        numbers, resting, gaps = own.cumsum() - 1, _resting_outputs(plan), np.zeros(plan.size, np.int64)
        for group in plan.populations:
            gaps[group.pes] = group.cell.high - group.cell.low
        empty = np.zeros((4, 0), np.int64)
        sources, targets, weights, delays = np.hstack([empty, *map(_synapses, plan.links)])
        cut = np.concatenate([group.theta - group.bias for group in plan.populations])
        np.subtract.at(cut, numbers[targets], weights * resting[sources])
        inner = own[sources]
        places = numbers[sources[inner]], numbers[targets[inner]]
        matrix = sparse.csr_array(((weights * gaps[sources])[inner], places), (len(cut),) * 2)
        matrix.eliminate_zeros()
        grip = np.concatenate([group.grip for group in plan.populations]).astype(np.int64)
        return cls(plan, matrix, grip, cut, *places, delays[inner])

    @property
    def size(self) -> int:
        return len(self.cut)

    @cached_property
    def peak(self) -> int:
        """No sum or cut is larger."""
        return int(max(magnitude(abs(self.weights).sum(axis=0)) + 1, magnitude(self.cut)))

    @property
    def is_dense(self) -> bool:
        """Whether whole rows are quicker to work with than lists of synapses."""
        return bool(self.weights.nnz > self.size**2 / 10)

    @property
    def is_prompt(self) -> bool:
        """Whether, from tick 0, the outputs are all that a run remembers."""
        return self.plan.steady_from == 0 and not (self.delays > 1).any()

    def step(self, bits: Array) -> Array:
        """The state after each row of `bits`, if all PEs fire together."""
        return np.asarray(goes_high(bits @ self._quickest, self.cut, self.grip, bits))

    @cached_property
    def _quickest(self) -> Any:
        if not self.is_dense or self.peak >= EXACT_IN_FLOAT:
            return self.weights
        return self.weights.toarray().astype(np.float32 if self.peak < 2**24 else float)

    @cached_property
    def dense(self) -> Array:
        """The weights, with each `grip` as a weight from a PE to itself."""
        return np.asarray(self.weights.toarray() + np.diag(self.grip))

    @property
    def is_self_dual(self) -> bool:
        """Whether opposite states surely have opposite successors: no sum lies between a cut and its mirror image."""
        common = np.maximum(np.gcd.reduce(self.weights.toarray()), 1)
        mirror = self.weights.sum(axis=0) + self.grip - 1 - self.cut
        return all(np.array_equal((self.cut - own) // common, (mirror - own) // common) for own in (0, self.grip))


def subset_sums(rows: Array) -> Array:
    """`sums[code]` adds `rows[k]` over the bits k that are 1 in `code`."""
    sums = np.zeros((1 << len(rows), *rows.shape[1:]), rows.dtype)
    for bit, row in enumerate(rows):
        np.add(sums[: 1 << bit], row, out=sums[1 << bit : 2 << bit])
    return sums


def levels(plan: Plan) -> Array:
    """The real low outputs of the PEs that compute, and below them the high ones."""
    pairs = [group.output.real(np.array([[group.cell.low], [group.cell.high]])) for group in plan.populations]
    return np.repeat(np.hstack(pairs), [group.size for group in plan.populations], axis=1)


def last_inputs(plan: Plan) -> Array:
    """The stored output of every PE: the last for an input, and the first for the others."""
    outputs = State.initial(plan).outputs
    for group in plan.groups.values():
        if isinstance(group, InputPlan):
            pes, latest = np.unique(group.indices[::-1], return_index=True)
            outputs[group.first + pes] = group.values[::-1][latest]
    return outputs


def _resting_outputs(plan: Plan) -> Array:
    outputs = last_inputs(plan)
    for group in plan.populations:
        outputs[group.pes] = group.cell.low
    return outputs


def _synapses(link: Link) -> Array:
    """Four rows: sources, targets, weights in the units of the target's sum, and delays."""
    sources, targets, weights, delays = link.synapses
    rows = sources + link.source.first, targets + link.target.first, weights * np.int64(link.scale), delays
    return np.array([row[(weights != 0) & (link.connection.port == NET)] for row in rows], np.int64)
