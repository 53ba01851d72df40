"""What each neuron computes when it fires, on stored integers. Both engines call these steps."""

from typing import Any, NamedTuple

from neurosim.fixed.draws import DRAW_BITS, NOISE, SIGNAL_ROUNDING
from neurosim.jit import scalar
from neurosim.lowering.store import WIDEST, Dice, Store, confined, roll, rounded

THRESHOLD, ACTIVATED, LEAKY, SPIKING, STOCHASTIC, ARBITER = range(6)
CERTAIN = 1 << DRAW_BITS  # a probability of 1
COLDNESS_FRACTION = 32  # fraction bits of the gain in a row of a temperature schedule
NET_DRAW, STATE_DRAW, OUTPUT_DRAW = range(3)  # which rounding draw each stored signal takes


class Narrowing(NamedTuple):
    """An accumulator narrower than the exact sum."""

    step: int = 0  # its lowest bit, in the sum's units; 0 if the sum stays exact
    store: Store = Store()


class Leak(NamedTuple):
    """`u = store(keep * u + take * drive)`. With `whole * u` for that sum, u would not move."""

    keep: int = 0
    take: int = 0
    whole: int = 0
    store: Store = Store()
    counts_lost: int = 0


class Transfer(NamedTuple):
    """An activation: flat beyond `lower` and `upper`, else `store(gain * v + offset)`, or the table there."""

    gain: int = 0
    offset: int = 0
    lower: int = -WIDEST
    bottom: int = 0
    upper: int = WIDEST
    top: int = 0
    store: Store = Store()
    tabled: int = 0


class Cell(NamedTuple):
    """The constants that the PEs of a population share."""

    kind: int = THRESHOLD
    low: int = 0  # the two output levels
    high: int = 0
    narrowing: Narrowing = Narrowing()
    leak: Leak = Leak()
    transfer: Transfer = Transfer()
    reset: int = 0
    refractory: int = 0
    hold: int = 1  # ticks for each row of the temperature schedule
    replica: int = 0  # the index of its noise draws


@scalar
def goes_high(net: Any, theta: Any, grip: Any, is_high: Any) -> Any:
    """The threshold decision, for one PE or for arrays. `grip` is 1 where a tie keeps a high output high."""
    return net + (grip & is_high) > theta


@scalar
def narrow(how: Narrowing, net: int, dice: Dice, tally: Any) -> int:
    if how.step == 0:
        return net
    return confined(rounded(net, how.store, dice, SIGNAL_ROUNDING, NET_DRAW), how.store, tally) * how.step


@scalar
def integrate(how: Leak, state: int, drive: int, dice: Dice, tally: Any) -> int:
    """One Euler step of `tau du/dt = drive - u`."""
    exact = how.keep * state + how.take * drive
    moved = rounded(exact, how.store, dice, SIGNAL_ROUNDING, STATE_DRAW)
    if how.counts_lost and moved == state and exact != how.whole * state:
        tally[how.store.counter + 1] += 1
    return confined(moved, how.store, tally)


@scalar
def activate(how: Transfer, table: Any, value: int, dice: Dice, tally: Any) -> int:
    if value <= how.lower:
        return confined(how.bottom, how.store, tally)
    if value >= how.upper:
        return confined(how.top, how.store, tally)
    scaled = rounded(how.gain * value + how.offset, how.store, dice, SIGNAL_ROUNDING, OUTPUT_DRAW)
    stored = confined(scaled, how.store, tally)
    return table[stored - how.store.rounder.low] if how.tabled else stored


@scalar
def chance_of_high(drive: int, coldness: Any, table: Any) -> int:
    """The logistic function of `drive / T`, out of `CERTAIN`. `table` holds its upper half.

    `coldness` is a row of the schedule: the drive past which nothing changes, the low bits to drop, and a gain.
    """
    scaled = (min(abs(drive), coldness[0]) >> coldness[1]) * coldness[2]
    upper: int = table[min((scaled + (1 << COLDNESS_FRACTION - 1)) >> COLDNESS_FRACTION, len(table) - 1)]
    return upper if drive >= 0 else CERTAIN - upper


@scalar
def fire(
    cell: Cell,
    tables: tuple[Any, Any],
    net: int,
    theta: int,
    grip: int,
    memory: tuple[int, int, int],
    dice: Dice,
    tally: Any,
) -> tuple[int, int, int]:
    """A PE's next `memory`: its output, its state (u, or its chance of going high), and strikes left to rest."""
    output, state, rest = memory
    table, schedule = tables
    net = narrow(cell.narrowing, net, dice, tally)
    if cell.kind == THRESHOLD:
        return cell.high if goes_high(net, theta, grip, output == cell.high) else cell.low, 0, 0
    if cell.kind == STOCHASTIC:
        coldness = schedule[min((dice[2] - 1) // cell.hold, len(schedule) - 1)]
        chance = chance_of_high(net - theta, coldness, table)
        return cell.high if roll(dice, NOISE, cell.replica) < chance else cell.low, chance, 0
    if rest > 0:
        return cell.low, state, rest - 1
    value = net if cell.kind == SPIKING else net - theta
    if cell.kind != ACTIVATED:
        state = value = integrate(cell.leak, state, value, dice, tally)
    if cell.kind == SPIKING:
        return (cell.high, cell.reset, cell.refractory) if state > theta else (cell.low, state, 0)
    return activate(cell.transfer, table, value, dice, tally), state, 0


@scalar
def winner(scores: Any) -> int:
    """The arbiter's output: the first of the largest."""
    best = 0
    for index in range(1, len(scores)):
        if scores[index] > scores[best]:
            best = index
    return best
