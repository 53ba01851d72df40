"""The settle kernels: threshold PEs of -1/+1 keep their local fields, and a flip adds one row of weights.

Each takes a batch of `states`, which it changes in place, and fills a row of `outcomes` for each.
"""

from typing import NamedTuple

import numpy as np

from neurosim.arrays import Array, narrowest_integer
from neurosim.fixed.format import Fixed
from neurosim.jit import kernel, scalar
from neurosim.lowering.clocks import turn
from neurosim.lowering.firing import goes_high
from neurosim.network.neurons import Tie

# The columns of `outcomes`, and the values of the first.
VERDICT, LAST_FLIP, FLIPS = range(3)
UNSETTLED, FIXED_POINT, LIMIT_CYCLE = range(3)


class Tiebreak(NamedTuple):
    """The arguments of `goes_high` that give a tie its meaning."""

    theta: int
    grip: int


HOLD = Tiebreak(0, 1)
TIEBREAKS = {Tie.LOW: Tiebreak(0, 0), Tie.HIGH: Tiebreak(-1, 0), Tie.HOLD: HOLD}


class Fields(NamedTuple):
    """The local fields that `weights` give one layer, with room to work. Each thread needs its own."""

    weights: Array  # a row per sender
    nets: Array
    totals: Array  # the fields when every sender is high
    senders: Array


def no_outcomes(rows: int) -> Array:
    return np.zeros((rows, 3), np.int64)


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
def _would_flip(net: int, output: int, tie: Tiebreak) -> bool:
    return goes_high(net, tie.theta, tie.grip, output > 0) != (output > 0)  # type: ignore[no-any-return]


@scalar
def _unstable(nets: Array, state: Array, tie: Tiebreak) -> int:
    count = 0
    for pe in range(len(state)):
        count += _would_flip(nets[pe], state[pe], tie)
    return count


@kernel
def deal_turns(kind: int, key: int, order: Array, orders: Array) -> None:
    """Fill `orders`, a row a sweep, with the PEs that a clock picks. They are the same for every probe."""
    for sweep in range(len(orders)):
        for place in range(len(order)):
            orders[sweep, place] = turn(kind, order, key, 0, sweep * len(order) + place + 1, False)


@kernel
def settle_in_turn(
    fields: Fields, orders: Array, sweeps: int, tie: Tiebreak, states: Array, outcomes: Array
) -> None:
    """One PE a tick. Sweep s visits the PEs in `orders[s % len(orders)]`."""
    _prepare(fields)
    nets = fields.nets
    for row in range(len(states)):
        state, outcome = states[row], outcomes[row]
        _gather(fields, state)
        for sweep in range(sweeps + 1):
            if not _unstable(nets, state, tie):
                outcome[VERDICT] = FIXED_POINT
                break
            order = orders[sweep % len(orders)]
            for place in range(len(order) if sweep < sweeps else 0):
                pe = order[place]
                if _would_flip(nets[pe], state[pe], tie):
                    _flip(fields, state, pe)
                    outcome[LAST_FLIP] = sweep * len(order) + place + 1
                    outcome[FLIPS] += 1


@kernel
def settle_together(
    fields: Fields, flipped: Array, ticks: int, tie: Tiebreak, states: Array, outcomes: Array
) -> None:
    """Every PE at every tick. Symmetric weights allow no period but 2, in which the same PEs flip back."""
    _prepare(fields)
    nets = fields.nets
    for row in range(len(states)):
        state, outcome = states[row], outcomes[row]
        _gather(fields, state)
        for pe in range(len(state)):
            flipped[pe] = False
        for tick in range(1, ticks + 2):
            count, cycles = 0, True
            for pe in range(len(state)):
                flips = _would_flip(nets[pe], state[pe], tie)
                cycles &= flips == flipped[pe]
                count += flips
                flipped[pe] = flips
            if count == 0 or tick > ticks:
                outcome[VERDICT] = UNSETTLED if count else FIXED_POINT
                break
            if not cycles or (ticks - tick) % 2 == 0:  # a cycle is left as the last tick would leave it
                for pe in range(len(state)):
                    if flipped[pe]:
                        _flip(fields, state, pe)
            if cycles:
                outcome[VERDICT] = LIMIT_CYCLE
                break
            outcome[LAST_FLIP] = tick
            outcome[FLIPS] += count


@scalar
def _answer(heard: Fields, state: Array, sent: Fields, tick: int, outcome: Array) -> None:
    """One layer fires on the fields `heard`, and its flips reach the fields `sent`."""
    for pe in range(len(state)):
        if _would_flip(heard.nets[pe], state[pe], HOLD):
            _flip(sent, state, pe)
            outcome[LAST_FLIP] = tick
            outcome[FLIPS] += 1


@kernel
def settle_in_layers(forward: Fields, back: Fields, sweeps: int, states: Array, outcomes: Array) -> None:
    """Two layers take turns. A state is the layer that sends `forward`, then the one that fires first."""
    _prepare(forward)
    _prepare(back)
    size = len(back.nets)
    for row in range(len(states)):
        given, other, outcome = states[row, :size], states[row, size:], outcomes[row]
        _gather(forward, given)
        _gather(back, other)
        for sweep in range(sweeps + 1):
            if not _unstable(forward.nets, other, HOLD) + _unstable(back.nets, given, HOLD):
                outcome[VERDICT] = FIXED_POINT
                break
            if sweep < sweeps:
                _answer(forward, other, back, 2 * sweep + 1, outcome)
                _answer(back, given, forward, 2 * sweep + 2, outcome)
