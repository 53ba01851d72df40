"""The settle kernels: threshold PEs of -1/+1 keep their local fields, and a flip adds one row of weights.

Each takes a batch of `states`, which it changes in place, and fills a row of `outcomes` for each.
"""

from typing import NamedTuple

import numpy as np

from neurosim.arrays import Array, narrowest_integer
from neurosim.fixed.format import Fixed
from neurosim.jit import kernel, scalar

# The columns of `outcomes`, and the values of the first.
VERDICT, LAST_FLIP, FLIPS = range(3)
UNSETTLED, FIXED_POINT, LIMIT_CYCLE = range(3)


class Fields(NamedTuple):
    """The local fields that `weights` give one layer, with room to work. Each thread needs its own."""

    weights: Array  # a row per sender
    nets: Array
    totals: Array  # the fields when every sender is high
    senders: Array


def fields_of(weights: Array, net: Fixed) -> Fields:
    word = np.result_type(narrowest_integer(net.high), f"i{2 * weights.itemsize}")
    senders, receivers = weights.shape
    return Fields(weights, np.empty(receivers, word), np.empty(receivers, word), np.empty(senders, np.int64))


@scalar
def _add_rows(sums: Array, weights: Array, senders: Array, count: int) -> None:
    """Four rows to a pass, since storing the sums costs more than adding to them."""
    for first in range(0, count - 3, 4):
        one, two = weights[senders[first]], weights[senders[first + 1]]
        three, four = weights[senders[first + 2]], weights[senders[first + 3]]
        for pe in range(len(sums)):
            sums[pe] += one[pe] + two[pe] + three[pe] + four[pe]
    for last in range(count & ~3, count):
        one = weights[senders[last]]
        for pe in range(len(sums)):
            sums[pe] += one[pe]


@scalar
def _prepare(fields: Fields) -> None:
    weights, _, totals, senders = fields
    for pe in range(len(totals)):
        totals[pe] = 0
    for pe in range(len(senders)):
        senders[pe] = pe
    _add_rows(totals, weights, senders, len(senders))


@scalar
def _gather(fields: Fields, state: Array) -> None:
    """The fields of `state`, from the rows of whichever level is rarer."""
    weights, nets, totals, senders = fields
    balance = count = 0
    for pe in range(len(state)):
        balance += state[pe]
    rarer = -1 if balance > 0 else 1
    for pe in range(len(state)):
        senders[count] = pe
        count += state[pe] == rarer
    for pe in range(len(nets)):
        nets[pe] = 0
    _add_rows(nets, weights, senders, count)
    for pe in range(len(nets)):
        nets[pe] = rarer * (2 * nets[pe] - totals[pe])


@scalar
def _flip(fields: Fields, state: Array, sender: int) -> None:
    state[sender] = -state[sender]
    nets, row, change = fields.nets, fields.weights[sender], np.int8(2 * state[sender])
    for pe in range(len(nets)):
        nets[pe] += change * row[pe]


@scalar
def _would_flip(net: int, output: int, lean: int) -> bool:
    """`lean` is the level that a tie gives, or 0 if a tie holds."""
    return (2 * net + lean) * output < 0


@scalar
def _unstable(nets: Array, state: Array, lean: int) -> int:
    count = 0
    for pe in range(len(state)):
        count += _would_flip(nets[pe], state[pe], lean)
    return count


@kernel
def settle_in_turn(fields: Fields, orders: Array, sweeps: int, lean: int, states: Array, outcomes: Array) -> None:
    """One PE a tick. Sweep s visits the PEs in `orders[s % len(orders)]`."""
    _prepare(fields)
    nets = fields.nets
    for row in range(len(states)):
        state, outcome = states[row], outcomes[row]
        _gather(fields, state)
        for sweep in range(sweeps + 1):
            if not _unstable(nets, state, lean):
                outcome[VERDICT] = FIXED_POINT
                break
            order = orders[sweep % len(orders)]
            for turn in range(len(order) if sweep < sweeps else 0):
                pe = order[turn]
                if _would_flip(nets[pe], state[pe], lean):
                    _flip(fields, state, pe)
                    outcome[LAST_FLIP] = sweep * len(order) + turn + 1
                    outcome[FLIPS] += 1


@kernel
def settle_together(fields: Fields, flipped: Array, ticks: int, lean: int, states: Array, outcomes: Array) -> None:
    """Every PE at every tick. Symmetric weights allow no period but 2, in which the same PEs flip back."""
    _prepare(fields)
    nets = fields.nets
    for row in range(len(states)):
        state, outcome = states[row], outcomes[row]
        _gather(fields, state)
        for pe in range(len(state)):
            flipped[pe] = False
        for tick in range(1, ticks + 2):
            count, same = 0, True
            for pe in range(len(state)):
                flips = _would_flip(nets[pe], state[pe], lean)
                same &= flips == flipped[pe]
                count += flips
                flipped[pe] = flips
            if count == 0 or tick > ticks:
                outcome[VERDICT] = UNSETTLED if count else FIXED_POINT
                break
            left = ticks - tick + 1 if same else 1  # a cycle runs to the last tick at no cost
            for pe in range(len(state) if left & 1 else 0):
                if flipped[pe]:
                    _flip(fields, state, pe)
            outcome[LAST_FLIP] = tick
            outcome[FLIPS] += count * left
            if same:
                outcome[VERDICT] = LIMIT_CYCLE
                break
