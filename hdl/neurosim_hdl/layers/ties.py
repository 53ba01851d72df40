"""A search for inputs that bring a comparator to a tie, where `>` and `>=` differ.

Random inputs tie wide sums far too rarely, so an evolution strategy closes in on the boundary and walks along it.
Where even that is too slow, as behind a coarse table, it splices two neighbours whose parts add up to a tie.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neurosim.arrays import Array
from neurosim.models.dense.layers import Transfer
from neurosim_hdl.frames import Field
from neurosim_hdl.layers.stage import LayerStage, forward, last_sums

_PARENTS = 32
_CHILDREN = 512
_GENERATIONS = 24  # of one attempt
_PATIENCE = 6  # generations that may pass with no progress
_BANDS = 8  # of inputs, by their size; each attempt starts in one
_MOST_ATTEMPTS = 32  # for one tie
_VALUES_PER_ATTEMPT = 100
_ENOUGH_HITS = 2  # a tie that should have been hit so often in final generations alone is taken not to exist
_NEIGHBOURS = 8192  # the halves of so many make 2**26 pairs
_NEWTON_STEPS = 8
_MOST_WORK = 2**32  # multiplications, for all the ties of a core
_VALUE_WORK = 50  # drawing or activating a value costs as much as so many multiplications


class Margins(NamedTuple):
    """How far each input is from a tie."""

    gaps: Array  # one side of the comparator less the other
    distances: Array  # at least the size of the gap, and 0 only at a tie that decides the output


@dataclass(frozen=True)
class ThresholdTie:
    """The sum of a step PE is exactly 0."""

    pe: int

    def margins(self, sums: Array) -> Margins:
        gaps = sums[:, self.pe].astype(float)
        return Margins(gaps, np.abs(gaps))

    def gap_weights(self, weights: Array, sums: Array) -> Array:
        """What each of the layer's inputs adds to the gap, near the point that gives `sums`."""
        return weights[:, self.pe]


@dataclass(frozen=True)
class ArgmaxTie:
    """The best of the PEs from `start` to `middle` equals the best of those from there to `stop`, and wins."""

    start: int
    middle: int
    stop: int

    def margins(self, sums: Array) -> Margins:
        left = sums[:, self.start : self.middle].max(axis=1)
        right = sums[:, self.middle : self.stop].max(axis=1)
        winning = sums.max(axis=1)
        if self.start:  # an earlier PE would win a tie, and so hide this one
            winning = np.maximum(winning, sums[:, : self.start].max(axis=1) + 1)
        distances = (winning - left).astype(float) + (winning - right)
        return Margins((left - right).astype(float), distances)

    def gap_weights(self, weights: Array, sums: Array) -> Array:
        """What each of the layer's inputs adds to the gap, near the point that gives `sums`."""
        left = self.start + sums[self.start : self.middle].argmax()
        right = self.middle + sums[self.middle : self.stop].argmax()
        return np.asarray(weights[:, left] - weights[:, right])


Comparator = ThresholdTie | ArgmaxTie


def tying_inputs(stages: Sequence[LayerStage], starts: Array, rng: np.random.Generator, each_pe: bool) -> list[Array]:
    """An input that ties each comparator, as far as a search from the inputs `starts` finds one.

    `each_pe` is for a core with a circuit for each PE, and not one for each layer.
    """
    found = []
    missing = []
    for depth, (stage, signals) in enumerate(forward(stages, starts), start=1):
        for tie in _comparators(stage, signals.sums, each_pe):
            distances = tie.margins(signals.sums).distances
            if distances.min() == 0:
                found.append(starts[distances.argmin()])
            else:
                # Sums that take few values have been seen nearly whole, and get few attempts.
                attempts = min(1 + len(np.unique(distances)) // _VALUES_PER_ATTEMPT, _MOST_ATTEMPTS)
                missing.append(_TieSearch(stages[:depth], tie, rng, attempts))
    bands = np.array_split(starts[np.abs(starts).max(axis=1).argsort(kind="stable")], _BANDS)
    for search in missing:
        tied = search.run(bands, _MOST_WORK // len(missing))
        if tied is not None:
            found.append(tied)
    return found


def _comparators(stage: LayerStage, sums: Array, each_pe: bool) -> Iterator[Comparator]:
    count = stage.sums.count
    if stage.transfer is Transfer.STEP:
        closest = int(np.abs(sums).min(axis=0).argmin())
        yield from map(ThresholdTie, range(count) if each_pe else [closest])
    elif stage.transfer is None and each_pe:  # a folded argmax is tied by loading two PEs with the same weights
        side = 1
        while side < count:  # the rounds of the tournament
            for start in range(0, count - side, 2 * side):
                yield ArgmaxTie(start, start + side, start + 2 * side)
            side *= 2


@dataclass
class _TieSearch:
    """The search for a tie in the last of `stages`."""

    stages: Sequence[LayerStage]
    tie: Comparator
    rng: np.random.Generator
    most_attempts: int
    expected_hits: float = 0  # so far, if the gaps near 0 were spread evenly

    def run(self, bands: list[Array], work: int) -> Array | None:
        """Start from inputs of each size in turn: large ones reach rare classes, and small ones saturate nothing."""
        weights = sum(stage.layer.weights.size for stage in self.stages)
        values = self.stages[0].inputs.count + sum(stage.sums.count for stage in self.stages)
        attempt_work = (_GENERATIONS * _CHILDREN + _NEIGHBOURS) * (weights + _VALUE_WORK * values)
        for attempt in range(np.clip(work // attempt_work, 1, self.most_attempts)):
            band = bands[(_BANDS // 2 + 3 * attempt) % _BANDS]  # from the middle, in strides that visit them all
            tied = self._attempt(band)
            if tied is not None:
                return tied
            never_at_boundary = attempt >= _BANDS and not self.expected_hits
            if never_at_boundary or self.expected_hits > _ENOUGH_HITS:
                break
        return None

    def _margins(self, inputs: Array) -> Margins:
        return self.tie.margins(last_sums(self.stages, inputs))

    def _attempt(self, starts: Array) -> Array | None:
        """Each child inherits its step size, which so shrinks to the least that still changes the sums."""
        field = self.stages[0].inputs
        distances = self._margins(starts).distances
        fittest = _fittest(distances)
        parents = starts[fittest]
        parent_distances = distances[fittest]
        step_sizes = np.full(len(parents), np.abs(starts).max() / 4)
        closest = parent_distances[0]
        at_boundary = False
        idle_generations = 0
        for _ in range(_GENERATIONS):
            lineage = self.rng.integers(len(parents), size=_CHILDREN)
            child_steps = step_sizes[lineage] * 2 ** self.rng.normal(size=_CHILDREN)
            child_steps = np.clip(child_steps, 0.5, field.high - field.low)
            children = _mutated(parents[lineage], child_steps, field, self.rng)
            gaps, distances = self._margins(children)
            if distances.min() == 0:
                return np.asarray(children[distances.argmin()])

            changed = np.flatnonzero(distances != parent_distances[lineage])
            if not len(changed):
                return None
            fittest = changed[_fittest(distances[changed])]
            parents = children[fittest]
            parent_distances = distances[fittest]
            step_sizes = child_steps[fittest]

            deciding = gaps[fittest][np.abs(gaps[fittest]) == parent_distances]
            at_boundary = bool((deciding > 0).any() and (deciding < 0).any())
            progressing = at_boundary or parent_distances[0] < 0.9 * closest
            closest = min(closest, parent_distances[0])
            idle_generations = 0 if progressing else idle_generations + 1
            if idle_generations > _PATIENCE:
                return None
        if not at_boundary:
            return None
        self.expected_hits += len(parents) / (2 * parent_distances[-1])
        for spliced in _splices(self.stages, self.tie, parents[0], step_sizes[0], self.rng):
            distances = self._margins(spliced).distances
            if distances.min() == 0:
                return np.asarray(spliced[distances.argmin()])
        return None


def _fittest(distances: Array) -> Array:
    """The rows with the least distances, in order. They all differ, so that a plateau cannot fill the population."""
    _, rows = np.unique(distances, return_index=True)
    return rows[:_PARENTS]


def _splices(
    stages: Sequence[LayerStage], tie: Comparator, centre: Array, step_size: float, rng: np.random.Generator
) -> Iterator[Array]:
    """Batches of inputs near `centre` that may well be ties, found by meeting in the middle.

    The gap is a sum over the hidden PEs of the layer below. So half of them are taken as one neighbour of `centre`
    leaves them, and half as another does, such that the two parts cancel. Newton's method then seeks an input that
    gives the hidden PEs those very sums. With no hidden layer, the inputs themselves are spliced.
    """
    *lower, last = stages
    field = stages[0].inputs
    step_sizes = step_size * 2 ** rng.uniform(0, 6, _NEIGHBOURS)
    step_sizes[0] = 0
    neighbours = _mutated(np.tile(centre, (_NEIGHBOURS, 1)), step_sizes, field, rng)
    hidden_sums = neighbours
    hidden_outputs = neighbours
    for _, signals in forward(lower, neighbours):
        hidden_sums = signals.sums
        hidden_outputs = signals.outputs

    centre_sums = last.layer.apply(hidden_outputs[:1]).sums
    centre_gap = int(tie.margins(centre_sums).gaps[0])
    changes = (hidden_outputs - hidden_outputs[0]) * tie.gap_weights(last.layer.effective_weights, centre_sums[0])
    active = np.flatnonzero(changes.any(axis=0))
    half = rng.permutation(active)[::2]
    half_change = changes[:, half].sum(axis=1)
    other_change = changes.sum(axis=1) - half_change
    _, donors, receivers = np.intersect1d(half_change, -centre_gap - other_change, return_indices=True)
    if not len(donors):
        return
    donors = donors[:_CHILDREN]
    receivers = receivers[:_CHILDREN]
    targets = hidden_sums[receivers]
    targets[:, half] = hidden_sums[donors][:, half]
    if not lower:
        yield targets
        return

    jacobian, *_ = np.linalg.lstsq(neighbours - centre, (hidden_sums - hidden_sums[0])[:, active])
    inverse = np.linalg.pinv(jacobian)
    inputs = neighbours[receivers]
    for _ in range(_NEWTON_STEPS):
        errors = (targets - last_sums(lower, inputs))[:, active]
        inputs = np.clip(np.rint(inputs + errors @ inverse), field.low, field.high).astype(np.int64)
        yield inputs


def _mutated(inputs: Array, step_sizes: Array, field: Field, rng: np.random.Generator) -> Array:
    """Move some of the numbers in each row, by up to twice its step size."""
    moves = np.rint(rng.uniform(-2, 2, inputs.shape) * step_sizes[:, None]).astype(np.int64)
    fractions = rng.uniform(1 / field.count, 1, (len(inputs), 1))
    moves *= rng.random(inputs.shape) < fractions
    return np.asarray(np.clip(inputs + moves, field.low, field.high))
