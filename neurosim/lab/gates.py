"""A network of threshold PEs as one table of integers, for theorems and landscapes."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

from neurosim.arrays import Array, magnitude
from neurosim.engines.state import State
from neurosim.fixed.rounding import Mode
from neurosim.lowering.clocks import SYNCHRONOUS
from neurosim.lowering.firing import THRESHOLD, goes_high
from neurosim.lowering.plan import InputPlan, Link, Plan, PopulationPlan
from neurosim.network.connections import NET, stored, with_values


class Update(Mode):
    SYNCHRONOUS = "synchronous"
    ASYNCHRONOUS = "asynchronous"

    @classmethod
    def of(cls, plan: Plan) -> "Update":
        together = all(group.timing.kind == SYNCHRONOUS for group in plan.populations)
        return cls.SYNCHRONOUS if together else cls.ASYNCHRONOUS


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
    links: list[Link]  # those that carry one PE's output into another's sum
    weights: Any  # an array, or a CSR array if most are zero; its type holds any sum and any cut
    grip: Array
    cut: Array
    peak: int  # no sum or cut is larger

    @classmethod
    def of(cls, plan: Plan) -> Self | None:
        """None if there is an `obstacle`."""
        if obstacle(plan) is not None:
            return None
        places, resting, links, blocks = _places(plan), _resting_outputs(plan), [], []
        cut = np.concatenate([group.theta - group.bias for group in plan.populations])
        for link in (link for link in plan.links if link.connection.port == NET):
            matrix, source = with_values(link.connection.weights, link.weights), link.source
            if isinstance(source, PopulationPlan):
                links.append(link)
                gain = link.scale * (source.cell.high - source.cell.low)
                blocks.append((places[source.name], places[link.target.name], matrix, gain))
            cut[places[link.target.name]] -= link.scale * product(resting[source.pes], matrix)
        peak = max(magnitude(cut), *(2 * group.net.peak + 1 for group in plan.populations))
        grip = np.concatenate([group.grip for group in plan.populations]).astype(bool)
        return cls(plan, links, _assembled(blocks, len(cut), np.int16 if peak < 2**15 else np.int64), grip, cut, peak)

    @property
    def size(self) -> int:
        return len(self.cut)

    @property
    def is_dense(self) -> bool:
        return not sparse.issparse(self.weights)

    @cached_property
    def longest_delay(self) -> int:
        delayed = (link for link in self.links if np.max(link.connection.delay) > 1)
        delays = (np.max(link.connection.delay * (link.weights != 0), initial=1) for link in delayed)
        return int(max(delays, default=1))

    @property
    def is_prompt(self) -> bool:
        """Whether, from tick 0, the outputs are all that a run remembers."""
        return self.plan.steady_from == 0 and self.longest_delay == 1

    @cached_property
    def wires(self) -> Array:
        """Three rows: the source, target and delay of each synapse between two PEs that has a weight."""
        places, parts = _places(self.plan), [np.zeros((3, 0), np.int32)]
        for link in self.links:
            sources, targets, weights, delays = link.synapses
            rows = sources + places[link.source.name].start, targets + places[link.target.name].start, delays
            parts.append(np.array(rows, np.int32).compress(weights != 0, axis=1))
        return np.hstack(parts)

    def step(self, bits: Array) -> Array:
        """The state after each row of `bits`, if all PEs fire together."""
        sums, cut = product(bits, self.weights), self.cut.astype(self.weights.dtype)
        return np.asarray(goes_high(sums, cut, self.grip, bits) if self.grip.any() else sums > cut)

    @cached_property
    def dense(self) -> Array:
        """The weights, with each `grip` as a weight from a PE to itself."""
        return np.asarray(self.weights + np.diag(self.grip), np.int64)

    @property
    def is_self_dual(self) -> bool:
        """Whether opposite states surely have opposite successors: no sum lies between a cut and its mirror image."""
        common = np.maximum(np.gcd.reduce(self.dense - np.diag(self.grip)), 1)
        mirror = self.dense.sum(axis=0) - 1 - self.cut
        return all(np.array_equal((self.cut - own) // common, (mirror - own) // common) for own in (0, self.grip))


def product(rows: Array, matrix: Any) -> Array:
    """`rows @ matrix`. NumPy's own product of integers walks down the columns, and is slow."""
    return np.asarray(rows @ matrix if sparse.issparse(matrix) else np.einsum("...i,ij->...j", rows, matrix))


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


def _places(plan: Plan) -> dict[str, slice]:
    """Where each population is in a state."""
    ends = pairwise(accumulate((group.size for group in plan.populations), initial=0))
    return {group.name: slice(*pair) for group, pair in zip(plan.populations, ends, strict=True)}


def _resting_outputs(plan: Plan) -> Array:
    """The last outputs of the inputs, and the low ones of the rest."""
    outputs = State.initial(plan).outputs
    for group in plan.groups.values():
        if isinstance(group, InputPlan):
            pes, latest = np.unique(group.indices[::-1], return_index=True)
            outputs[group.first + pes] = group.values[::-1][latest]
    for group in plan.populations:
        outputs[group.pes] = group.cell.low
    return outputs


def _assembled(blocks: list[tuple[slice, slice, Any, int]], size: int, kind: Any) -> Any:
    """The sum of matrices, each in its rows and columns and times its gain, in the form that is quicker to use."""
    if sum(np.count_nonzero(stored(matrix)) for _, _, matrix, _ in blocks) > size**2 / 10:
        whole = np.zeros((size, size), kind)
        for rows, columns, matrix, gain in blocks:
            whole[rows, columns] += matrix.astype(kind) * np.int64(gain).astype(kind)
        return whole
    entries = [np.zeros((3, 0), np.int64)]
    for rows, columns, matrix, gain in blocks:
        block = sparse.coo_array(matrix)
        entries.append(np.array([block.row + rows.start, block.col + columns.start, block.data * np.int64(gain)]))
    sources, targets, weights = np.hstack(entries)
    summed = sparse.csr_array((weights.astype(kind), (sources, targets)), (size, size))
    summed.eliminate_zeros()
    return summed
