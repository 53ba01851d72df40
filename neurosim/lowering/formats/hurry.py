"""A sped-up copy of a network, which runs its course in a few hundred steps, with signals of about the same size.

Every PE fires at every step, and one step stands for many ticks. Time constants and delays shrink in proportion, and
a long input table is cut down to excerpts.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from neurosim.arrays import Array
from neurosim.lowering.outputs import last_tick
from neurosim.lowering.ranges import python_peak, sources_first
from neurosim.lowering.weights import Weights
from neurosim.network.clocks import Synchronous, in_ticks
from neurosim.network.connections import STATE, Connection, with_values
from neurosim.network.network import Network
from neurosim.network.neurons import Leaky, McCullochPitts
from neurosim.network.plain import settle
from neurosim.network.populations import Group, Input, Population, Spikes
from neurosim.network.timescales import lag, longest_lag, longest_tau

_LATEST_TICK = 2.0**62  # a vast time constant would carry a step past any integer
_EXCERPTS = 6  # of a long table, besides those around each input's loudest row
_EXCERPT_STEPS = 32
_LEAST_TAU = 4  # a time constant is not shortened past this, since that could make a stable loop ring
_PYTHON_SHARE = 2**-6  # what a Python PE is taken to send, as a share of its format's range


class Hurried(NamedTuple):
    network: Network
    stride: float  # the ticks that a step stands for
    driven_steps: int  # until the inputs reach their last rows
    skipped: float  # how many times longer the inputs really last
    response_steps: int  # in which a change has reached every population


def hurried(
    network: Network, incoming: Mapping[str, Sequence[Weights]], steps_per_lag: int, most_steps: int, *, damped: bool
) -> Hurried:
    """The longest time constant or delay becomes `steps_per_lag` steps. The inputs last about `most_steps` at most.

    If `damped`, PEs that fire at different times also approach their outputs gradually, as their population does.
    """
    built_in = [group for group in network.populations if not group.is_python]
    longest_delay = max((int(np.max(connection.delay, initial=1)) for connection in network.connections), default=1)
    stride = max(longest_lag(network) * network.sweep, longest_delay) / steps_per_lag
    stride = max(stride, 1 if damped else min(_sweep(group) for group in built_in))

    fast = copy(network)
    fast.groups = {name: _hurried_group(group, stride, damped) for name, group in network.groups.items()}
    fast.connections = [
        _hurried_connection(weights, network, fast, stride) for group in built_in for weights in incoming[group.name]
    ]
    response_steps = _response_steps(fast)
    inputs = [group for group in network.groups.values() if isinstance(group, Input | Spikes)]
    ends = [0, *(last_tick(group, network.sweep) for group in inputs)]
    steps = _excerpts(network, stride, max(ends), max(2 * response_steps, min(_EXCERPT_STEPS, most_steps)), most_steps)
    for group in inputs:
        _add_input(fast, network, group, steps, stride)
    fast.size = sum(group.size for group in fast.groups.values())
    return Hurried(fast, stride, len(steps) - 1, (steps[-1] + 1) / len(steps), response_steps)


def _sweep(group: Population) -> float:
    return float(group.clock.sweep(group.size))


def _shortened(tau: Any, sweep: float, stride: float) -> Array:
    return np.asarray(np.maximum(np.multiply(tau, sweep / stride), np.minimum(tau, _LEAST_TAU)))


def _hurried_group(group: Group, stride: float, damped: bool) -> Group:
    if not isinstance(group, Population):
        return group
    if group.is_python:
        scattered = np.cos(np.arange(group.size) ** 2.0)
        return Input(group.name, _PYTHON_SHARE * python_peak(group) * scattered)
    neuron = copy(group.neuron)
    if group.integrates:
        settle(neuron, tau=_shortened(neuron.tau, _sweep(group), stride))
    elif damped and isinstance(neuron, McCullochPitts) and _sweep(group) > stride:
        neuron = Leaky(_sweep(group) / stride, **vars(neuron))
    if hasattr(neuron, "hold"):
        settle(neuron, hold=1)
    return replace(group, neuron=neuron, clock=Synchronous())


def _hurried_connection(weights: Weights, network: Network, fast: Network, stride: float) -> Connection:
    connection = weights.connection
    matrix = with_values(connection.weights, weights.measured.values)
    delay = np.maximum(np.rint(np.divide(connection.delay, stride)), 1).astype(int)
    rule = connection.rule and replace(connection.rule, every=1)
    hurried = replace(connection, weights=matrix, delay=delay if delay.ndim else int(delay), rule=rule)
    # A current, or an input to the state, adds up for as long as its time constant. A shorter one needs larger weights.
    target: Any = network[connection.target]
    if rule is not None:
        return hurried
    if connection.tau is not None:
        tau = _shortened(connection.tau, _sweep(target), stride)
        return replace(hurried, tau=tau, weights=_scaled(matrix, connection.tau, tau))
    if connection.port == STATE:
        shorter: Any = fast[connection.target]
        return replace(hurried, weights=_scaled(matrix, target.neuron.tau, shorter.neuron.tau))
    return hurried


def _scaled(matrix: Any, tau: Any, shorter_tau: Any) -> Any:
    with np.errstate(invalid="ignore"):
        factors = np.broadcast_to(np.nan_to_num(np.divide(tau, shorter_tau), nan=1), matrix.shape[1])
    return with_values(matrix, matrix.data * factors[matrix.indices]) if sparse.issparse(matrix) else matrix * factors


def _response_steps(fast: Network) -> int:
    """The time constants and delays along the longest path through the populations."""
    heard = defaultdict(list)
    for connection in fast.connections:
        heard[connection.target].append(connection)
    reached: dict[str, float] = {}
    for group in sources_first(fast):
        arrivals = [
            reached.get(connection.source, 0) + np.max(connection.delay, initial=1) + longest_tau(connection.tau) - 1
            for connection in heard[group.name]
        ]
        reached[group.name] = max(arrivals, default=1) + lag(group) - 1
    return math.ceil(max(reached.values()))


def _loudest_tick(group: Input | Spikes, network: Network) -> int:
    """When the input drives its targets hardest."""
    if isinstance(group, Spikes):
        return min((int(times[0]) for times in group.times if len(times)), default=0)
    if len(group.values) == 1:
        return 0
    influence = np.full(group.size, np.finfo(float).tiny)
    for connection in network.connections:
        if connection.source == group.name:
            influence += abs(connection.weights.astype(float)).sum(axis=1)
    loudness = np.einsum("ri,i->r", np.abs(group.values, dtype=float), influence / influence.max())
    return int(loudness.argmax()) * in_ticks(group.hold, network.sweep)


def _excerpts(network: Network, stride: float, end: int, length: int, most_steps: int) -> Array:
    """The steps to keep, counted from tick 0. The last is past the end of every input."""
    last_step = math.ceil(end / stride)
    inputs = [group for group in network.groups.values() if isinstance(group, Input | Spikes)]
    starts = np.linspace(0, max(last_step - length, 0), min(most_steps // length, _EXCERPTS)).astype(np.int64).tolist()
    starts += [int(_loudest_tick(group, network) / stride) for group in inputs]
    steps = np.add.outer(starts, np.arange(length))
    return np.unique(np.append(steps[steps < last_step], last_step))


def _add_input(fast: Network, network: Network, group: Input | Spikes, steps: Array, stride: float) -> None:
    """Give `fast` a row of the input for each step. Populations that are slower than a step hear its mean instead."""
    starts, ends = np.ceil(np.minimum(np.array([steps, steps + 1]) * stride, _LATEST_TICK)).astype(np.int64)
    stops = np.maximum(ends, starts + 1)
    if isinstance(group, Spikes):
        counts = np.column_stack([times.searchsorted(stops) - times.searchsorted(starts) for times in group.times])
        samples = np.minimum(counts, 1)
        means = counts / (stops - starts)[:, None]
    else:
        samples, means = _rows_within(group, in_ticks(group.hold, network.sweep), starts, stops)
    fast.groups[group.name] = Input(group.name, samples)
    if np.array_equal(samples, means):
        return
    averaged = f"{group.name}\nmean"  # no group's own name can have two lines
    fast.groups[averaged] = Input(averaged, means)
    for place, connection in enumerate(fast.connections):
        target: Any = network[connection.target]
        if connection.source == group.name and connection.rule is None and lag(target) * _sweep(target) > stride:
            fast.connections[place] = replace(connection, source=averaged)


def _rows_within(group: Input, hold: int, starts: Array, stops: Array) -> tuple[Array, Array]:
    """The largest row, and the mean row, of each span of ticks."""
    last_row = len(group.values) - 1
    largest = []
    means = []
    for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
        numbers = np.arange(min(start // hold, last_row), min((stop - 1) // hold, last_row) + 1)
        rows = group.values[numbers].astype(float)
        ticks_held = np.diff([start, *(numbers[1:] * hold), stop])
        largest.append(rows[np.abs(rows).max(axis=1).argmax()])
        means.append(np.average(rows, axis=0, weights=ticks_held) if len(rows) > 1 else rows[0])
    if group.format is not None:
        return group.format.quantize(np.array(largest)), np.array(means)
    return np.array(largest), np.array(means)
