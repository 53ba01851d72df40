"""What the BAM's forms differ in: their networks, their code words for labels, and weights other than Hebb's sums."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import hadamard

from neurosim import limits
from neurosim.arrays import Array, narrowest_integer, number
from neurosim.engines.simulator import simulate
from neurosim.errors import InputError, unknown
from neurosim.fixed.format import Fixed
from neurosim.models.binary import signs
from neurosim.models.memories.memory import STATE_BITS
from neurosim.models.memories.packed import correlations
from neurosim.models.memories.weight_formats import Stored
from neurosim.network.clocks import Periodic
from neurosim.network.network import Network
from neurosim.network.neurons import Leaky, Threshold, optional_format
from neurosim.network.rules import GeneralDelta
from neurosim.network.topologies import one_to_one

LABELS = limits.Limit(4096, "different labels", "give rows of bits instead")
_CONTEST = 16  # time constants that the competitive layer is given before x hears the result
_INHIBITION = -2  # past -1, so that two PEs cannot both stay on


class Layer(NamedTuple):
    neuron: Any
    states: tuple[float, float] | None = None  # the inner states that stand for a low and a high bit
    period: int = 2
    bias: float = 0
    lateral: Array | None = None


def joined(layers: Sequence[Layer], weights: Array, format: Fixed, probe: Array, backward: bool) -> Network:
    """The layers x and y. The one that holds `probe` is listed first, and the other fires first."""
    net = Network()
    for side, phase in (int(backward), 0), (int(not backward), 1):
        name, layer, start = "xy"[side], layers[side], {}
        if phase == 0:
            start = {"initial": probe} if layer.states is None else {"initial_state": np.take(layer.states, probe > 0)}
        clock = Periodic(layer.period, phase)
        net.population(name, weights.shape[side], layer.neuron, clock, bias=layer.bias, **start)
        if layer.lateral is not None:
            net.connect(name, name, layer.lateral)
    net.connect("x", "y", weights, format=format)
    net.connect("y", "x", weights.T, format=format)
    return net


def competing_layers(tau: float, peak: float, count: int) -> list[Layer]:
    """The y PEs inhibit each other. A bias of the largest field, `peak`, lets each of them take part."""
    # Each hears all the others, so it must be `count` times slower, or they would overshoot together.
    slowness = number(tau, "tau", 1) * count
    state = Fixed.holding(4 * peak * count, min(STATE_BITS + 2 * count.bit_length(), limits.WORD_BITS.most))
    rivals = Leaky(slowness, "relu", format=Fixed.holding(2 * peak, STATE_BITS), state_format=state)
    return [
        Layer(Threshold(0, (-1, 1), "hold"), period=_CONTEST * math.ceil(slowness)),
        Layer(rivals, (0, 2 * peak), 1, peak, _INHIBITION * (1 - np.eye(count, dtype=np.int8))),
    ]


def code_words(count: int, one_high: bool) -> Array:
    """A row for each label. Orthogonal words do not disturb each other; `one_high` ones can compete."""
    LABELS.check(count)
    if one_high:
        return signs(np.eye(count, dtype=bool))
    return np.asarray(hadamard(1 << (count - 1).bit_length(), np.int8)[:count])


def encode(labels: Array, classes: Array, one_high: bool) -> Array:
    """The word of each label. `classes` is sorted."""
    if (strange := ~np.isin(labels, classes)).any():
        raise unknown("label", labels[strange].tolist()[0], classes.tolist())
    return np.asarray(code_words(len(classes), one_high)[np.searchsorted(classes, labels)])


def prototypes(left: Array, right: Array) -> Array:
    """Where the competitive rule leads: each y PE's weights are the mean of the rows that it wins."""
    wins = right > 0
    if (wrong := wins.sum(axis=1) != 1).any():
        raise InputError(
            f"y[{wrong.argmax()}] has {wins[wrong.argmax()].sum()} high bits; the competitive form needs "
            "exactly one in each row, or labels"
        )
    doubled = correlations(left > 0, wins) + left.sum(axis=0)[:, None]  # the rows that it does not win cancel
    return np.asarray(doubled / 2 / np.maximum(wins.sum(axis=0), 1))


def adapted(left: Array, right: Array, rate: Any, format: Any, seed: int, engine: str) -> Stored:
    """Each pair in turn moves each weight by `rate * (x * y - w)`, with 1 scaled to the format's top."""
    word = optional_format(format) or Fixed("s16/15")
    if not word.signed or word.bits < 2:
        raise InputError(f"format {word} cannot hold weights of both signs; use a signed one of 2 bits or more")
    if not 0 < (rate := number(rate, "rate")) <= 1:
        raise InputError(f"rate is {rate}; give more than 0, and at most 1")
    net, shape = Network(), (left.shape[1], right.shape[1])
    x, teacher, y = net.input("x", left), net.input("teacher", right), net.population("y", shape[1])
    whole = Fixed.of(True, word.bits, 0, word.rounding, word.overflow)  # in steps, so the top is exact
    link = net.connect(x, y, np.zeros(shape), format=whole, rule=GeneralDelta(f"{rate!r} * (x * y - w)"))
    net.connect(teacher, y, one_to_one(shape[1], word.high), port="teach")
    run = simulate(net, len(left), seed, engine=engine, record=False)
    raw = np.ascontiguousarray(run.weights[0], narrowest_integer(word.high))
    return Stored(raw, word, word.max, run.counters[link.name])
