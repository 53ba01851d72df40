"""Inputs that test a feed-forward core."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from neurosim.arrays import Array
from neurosim.models.dense.layers import Dense, LayerSignals
from neurosim_hdl.layers.stage import LayerStage, forward
from neurosim_hdl.layers.ties import tying_inputs

_CANDIDATES = 4096  # random inputs, among which those for rare cases are sought
_MOST_VALUES = 2**24  # of all the candidates, at the widest layer


def probing_inputs(stages: Sequence[LayerStage], rng: np.random.Generator, each_pe: bool) -> Array:
    """The extremes, some random inputs, and one input for each rare case and each tie that a search can find.

    `each_pe` is for a core with a circuit for each PE, all of which must meet each case.
    """
    weight_count = sum(stage.layer.weights.size for stage in stages)
    count = int(np.clip(2**16 // weight_count, 1, 24))
    candidates = _candidates(stages, rng)
    chosen = set(range(count))
    for stage, signals in forward(stages, candidates):
        for shows_case in _rare_cases(stage, signals, each_pe):
            if shows_case.any() and not shows_case[list(chosen)].any():
                chosen.add(int(shows_case.argmax()))
    inputs = np.vstack([_extremes(stages[0], count), candidates[sorted(chosen)]])

    present = {row.tobytes() for row in inputs}
    ties = tying_inputs(stages, np.vstack([inputs, candidates]), rng, each_pe)
    return np.vstack([inputs, *(row for row in ties if row.tobytes() not in present)])


def _extremes(first: LayerStage, count: int) -> Array:
    """All inputs high, all low, and those that drive the `count` heaviest PEs furthest up and down."""
    field = first.inputs
    weights = first.layer.effective_weights
    heaviest = np.argsort(-np.abs(weights).sum(axis=0))[:count]
    excitatory = weights.T[heaviest] > 0
    return np.vstack(
        [
            np.full(field.count, field.high),
            np.full(field.count, field.low),
            np.where(excitatory, field.high, field.low),
            np.where(excitatory, field.low, field.high),
        ]
    )


def _candidates(stages: Sequence[LayerStage], rng: np.random.Generator) -> Array:
    """Random inputs of every size and sparsity. Half of them are aimed at rounding ties."""
    field = stages[0].inputs
    widest = max(max(stage.layer.weights.shape) for stage in stages)
    count = min(_CANDIDATES, _MOST_VALUES // widest)
    candidates = field.random(rng, (count, field.count)) >> rng.integers(0, field.bits, (count, 1))
    candidates *= rng.random(candidates.shape) < 2 * rng.random((count, 1))
    _aim_at_halfway(stages[0].layer, candidates[count // 2 :], rng)
    return candidates


def _aim_at_halfway(layer: Dense, inputs: Array, rng: np.random.Generator) -> None:
    """Move one number of each row, where that can put a PE's sum just halfway between two nets."""
    step = 1 << max(layer.net_shift, 0)
    for row, sums in zip(inputs, layer.apply(inputs).sums, strict=True):
        source, pe = rng.integers(layer.weights.shape)
        move = _solve_congruence(int(layer.effective_weights[source, pe]), step // 2 - int(sums[pe]), step)
        if move is None:
            continue
        moved = int(row[source]) + move
        if layer.input_format.low <= moved <= layer.input_format.high:
            row[source] = moved


def _solve_congruence(factor: int, target: int, modulus: int) -> int | None:
    """The integer nearest to 0 whose product with `factor` equals `target` modulo `modulus`, if there is one."""
    divisor = math.gcd(factor, modulus)
    if target % divisor:
        return None
    period = modulus // divisor
    solution = target // divisor * pow(factor // divisor, -1, period)
    return (solution + period // 2) % period - period // 2


def _rare_cases(stage: LayerStage, signals: LayerSignals, each_pe: bool) -> Iterator[Array]:
    """For each case that random inputs may miss, which of the candidates show it."""
    sums = signals.sums
    outputs = stage.results(signals)
    at_top = outputs == outputs.max()
    at_bottom = outputs == outputs.min()
    cases = [sums == 0, sums == 1, sums == -1, at_top, at_bottom]
    shift = stage.layer.net_shift
    if shift > 0:
        halfway = (sums % (1 << shift) == 1 << (shift - 1)) & ~at_top & ~at_bottom
        negative = sums < 0
        odd = (sums >> shift) % 2 == 1
        cases += [halfway & sign & parity for sign in (~negative, negative) for parity in (~odd, odd)]
    for case in cases:
        if each_pe:
            yield from case.T
        else:
            yield case.any(axis=1)
    winners = (sums == sums.max(axis=1, keepdims=True)).sum(axis=1)
    yield winners > 1
    yield from (outputs != 0).T  # or else the weights that leave this PE would go untried
