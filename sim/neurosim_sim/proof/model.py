"""What `Dense.apply` and the readouts compute, on symbolic integers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neurosim.fixed.rounding import Rounder, apply_overflow, round_off
from neurosim.models.dense.layers import Dense, Transfer
from neurosim_hdl.frames import Field
from neurosim_sim.proof.bits import Bits, bits_of, chosen, number_of
from neurosim_sim.proof.linear import LinearForm
from neurosim_sim.proof.solver import CutSolver


def layer_sums(layer: Dense, inputs: Sequence[LinearForm]) -> list[LinearForm]:
    sums = []
    for column, bias in zip(layer.effective_weights.T.tolist(), layer.biases.tolist(), strict=True):
        products = (value * weight for value, weight in zip(inputs, column, strict=True))
        sums.append(sum(products, LinearForm(bias << layer.bias_shift)))
    return sums


def layer_outputs(layer: Dense, transfer: Transfer, sums: Sequence[LinearForm], solver: CutSolver) -> list[LinearForm]:
    """`transfer` is the layer's own, or a step if only the signs of its sums are wanted."""
    if transfer is Transfer.STEP:
        return [LinearForm(0) < total for total in sums]
    if transfer is Transfer.RELU:
        sums = [_greater(total, LinearForm(0)) for total in sums]
    nets = [_stored(total * layer.net_lift, layer.net_rounder) for total in sums]
    if layer.table is None:
        return nets
    argument = layer.table.argument
    result = layer.table.result
    by_address = np.roll(layer.table.entries, argument.low)  # an address is the bits of the argument
    words = tuple(entry % (1 << result.bits) for entry in by_address.tolist())
    return [number_of(solver.look_up(words, result.bits, bits_of(net, argument.bits)), result.signed) for net in nets]


def _stored(value: LinearForm, rounder: Rounder) -> LinearForm:
    rounded: LinearForm = round_off(value, rounder, 0)
    if rounder.wrap:
        wrapped: LinearForm = apply_overflow(rounded, rounder)
        return wrapped
    raised = _greater(rounded, LinearForm(rounder.low))
    return _greater(raised * -1, LinearForm(-rounder.high)) * -1


def _greater(first: LinearForm, second: LinearForm) -> LinearForm:
    width = max(first.term.size(), second.term.size())
    (second_is_greater,) = bits_of(first < second, 1)
    return number_of(chosen(second_is_greater, bits_of(second, width), bits_of(first, width)), signed=True)


class _Candidate(NamedTuple):
    score: Bits
    pe: Bits


def winner(sums: Sequence[LinearForm], field: Field) -> LinearForm:
    """The index of the greatest of `sums`, which fit `field`; the lowest on a tie.

    Neighbours are paired off, as in the core. A solver is slow to see that another order finds the same one.
    """
    index_bits = Field.index("winner", len(sums)).bits
    candidates = [
        _Candidate(bits_of(total, field.bits), bits_of(LinearForm(pe), index_bits)) for pe, total in enumerate(sums)
    ]
    while len(candidates) > 1:
        pairs = [candidates[start : start + 2] for start in range(0, len(candidates), 2)]
        candidates = [_better(*pair) if len(pair) == 2 else pair[0] for pair in pairs]
    return number_of(candidates[0].pe)


def _better(earlier: _Candidate, later: _Candidate) -> _Candidate:
    difference = number_of(earlier.score, signed=True) - number_of(later.score, signed=True)
    later_wins = bits_of(difference, len(earlier.score) + 1)[-1]
    return _Candidate(chosen(later_wins, later.score, earlier.score), chosen(later_wins, later.pe, earlier.pe))
