"""How large each real signal can get. Formats that the user left open are sized from this."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from neurosim.arrays import magnitude
from neurosim.errors import at
from neurosim.fixed.format import Fixed
from neurosim.fixed.rounding import Overflow
from neurosim.fixed.tables import Table, evaluate
from neurosim.lowering.weights import Weights
from neurosim.network.activations import Activation, Pieces
from neurosim.network.connections import NET
from neurosim.network.network import Network
from neurosim.network.neurons import WinnerTakeAll
from neurosim.network.populations import Group, Input, Population

# Feedback and learning have no bound that can be known beforehand. They get room, and saturations are counted.
_FEEDBACK_ROOM = 256
_LEARNING_ROOM = 16
_FLAT = 2e-5  # the share of its range by which a function may still move beyond the ends of its table


class Ranges(NamedTuple):
    outputs: dict[str, float]  # the largest absolute output of each group
    drives: dict[str, float]  # of each population's `net - theta`, and so of its state


def ranges(network: Network, incoming: Mapping[str, Sequence[Weights]]) -> Ranges:
    outputs = {name: _fixed_peak(group, network, incoming) for name, group in network.groups.items()}
    known = {name: peak for name, peak in outputs.items() if peak is not None}
    waiting = {group.name: group for group in network.populations if group.name not in known}
    unknown_sources = {name: {w.connection.source for w in _net(incoming[name])} & waiting.keys() for name in waiting}
    listeners = defaultdict(list)
    for name, sources in unknown_sources.items():
        for source in sources:
            listeners[source].append(name)
    ready = [name for name, sources in unknown_sources.items() if not sources]
    while waiting:
        room = 1 if ready else _FEEDBACK_ROOM  # if only loops are left, cut one
        group = waiting.pop(ready.pop() if ready else next(iter(waiting)))
        known[group.name] = _activated_peak(group, room * _drive(group, incoming, known))
        for name in listeners[group.name]:
            unknown_sources[name].remove(group.name)
            if name in waiting and not unknown_sources[name]:
                ready.append(name)
    built_in = [group for group in network.populations if not group.is_python]
    return Ranges(known, {group.name: _drive(group, incoming, known) for group in built_in})


def input_peak(group: Input) -> float:
    """The largest value that an input may take, from its table or when it is driven."""
    return _peak(group.format) if group.format else magnitude(group.values) or 1


def pieces_of(activation: Any) -> Pieces | None:
    return activation.pieces() if isinstance(activation, Activation) else None


def table_span(function: Any, drive: float) -> tuple[float, bool]:
    """How far from 0 a table must reach, and whether the function is flat beyond that."""
    spans = 2.0 ** np.arange(np.ceil(np.log2(drive)) - 40, np.ceil(np.log2(drive)))
    points = np.minimum(np.outer(spans, np.linspace(1, 2, 33)), drive)
    right, left = (evaluate(function, side * points.ravel()).reshape(points.shape) for side in (1, -1))
    moves = np.maximum(np.abs(right - right[-1, -1]), np.abs(left - left[-1, -1])).max(1)
    still = np.maximum.accumulate(moves[::-1])[::-1] <= _FLAT * np.ptp(np.r_[right, left])
    return (float(spans[still.argmax()]) * (1 - 2**-8), True) if still.any() else (drive, False)


def python_format(group: Population) -> Fixed:
    return Fixed((group.neuron[0] if isinstance(group.neuron, list | tuple) else group.neuron).format)


def _net(incoming: Sequence[Weights]) -> list[Weights]:
    return [weights for weights in incoming if weights.connection.port == NET]


def _fixed_peak(group: Group, network: Network, incoming: Mapping[str, Sequence[Weights]]) -> float | None:
    """The peak of outputs that do not grow with the net input."""
    if not isinstance(group, Population):
        return input_peak(group) if isinstance(group, Input) else 1
    if group.is_python:
        return _peak(python_format(group))
    if isinstance(group.neuron, WinnerTakeAll):
        return max((network[weights.connection.source].size for weights in incoming[group.name]), default=1)
    if hasattr(group.neuron, "levels"):
        return float(magnitude(np.array(group.neuron.levels)))
    if isinstance(table := group.neuron.activation, Table):
        return float(magnitude(table.result.real(table.entries)))
    return None


def _drive(group: Population, incoming: Mapping[str, Sequence[Weights]], known: Mapping[str, float]) -> float:
    start = max(magnitude(np.asarray(0 if given is None else given)) for given in (group.initial, group.initial_state))
    total = magnitude(np.asarray(group.bias)) + magnitude(group.neuron.thetas)
    for weights in _net(incoming[group.name]):
        total += _column_peak(weights) * known.get(weights.connection.source, max(start, 1))
    if group.accumulator is not None:
        total += float(group.accumulator.step)
    return float(max(total, start, abs(getattr(group.neuron, "reset", 0)))) or 1.0


def _column_peak(weights: Weights) -> float:
    rule, format = weights.connection.rule, weights.connection.format
    if rule is None:
        return weights.column_peak
    if rule.clip is not None:
        return weights.fan_in * max(map(abs, rule.clip))  # type: ignore[no-any-return]
    return weights.fan_in * (_peak(format) if format else _LEARNING_ROOM * max(weights.measured.peak, 1))


def _activated_peak(group: Population, drive: float) -> float:
    activation, format, argument = group.neuron.activation, group.neuron.format, group.neuron.argument_format
    if (pieces := pieces_of(activation)) is not None:
        slanted = abs(pieces.slope) * min(drive, pieces.upper or drive) + abs(pieces.offset)
        peak = max(slanted, abs(pieces.top), abs(pieces.bottom))
    else:
        with at(f"population {group.name!r}: activation"):
            span = 0 if argument else table_span(activation, drive)[0]
            low, high = (argument.min, argument.max) if argument else (-span, span)
            peak = 1.01 * magnitude(evaluate(activation, np.linspace(low, high, 4097)))  # peaks fall between samples
    peak = max(peak, 0 if group.initial is None else magnitude(np.asarray(group.initial)))
    if format is None:
        return float(peak)
    return _peak(format) if format.overflow is Overflow.WRAP else min(peak + float(format.step), _peak(format))


def _peak(format: Fixed) -> float:
    return max(format.max, -format.min)
