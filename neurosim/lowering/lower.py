"""The one lowering step: choose every format that was left open, and turn the network into integers."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple, TypeVar

import numpy as np

from neurosim.errors import InputError, LimitError, at
from neurosim.fixed.exact import in_units
from neurosim.fixed.store import Store, is_stochastic
from neurosim.lowering import firing
from neurosim.lowering.clocks import NEVER, lower_clock
from neurosim.lowering.currents import port_of
from neurosim.lowering.formats.chooser import FormatChooser, refuse_runaway
from neurosim.lowering.formats.chosen import WIDEST_SIGNAL, Chosen, KeptFormats, OpenFormats
from neurosim.lowering.formats.forecast import forecast
from neurosim.lowering.outputs import (
    known_values,
    lower_input,
    lower_source,
    max_delays,
    output_word,
    places,
    steady_from,
)
from neurosim.lowering.plan import GroupPlan, Learning, Link, Plan, PoissonPlan, PopulationPlan, PythonPlan
from neurosim.lowering.population import Sized
from neurosim.lowering.ranges import python_format
from neurosim.lowering.rules import check_clip
from neurosim.lowering.sizing import Context
from neurosim.lowering.store import Ledger
from neurosim.lowering.weights import FINEST, Weights, incoming_weights
from neurosim.network.activations import Step
from neurosim.network.connections import Synapses
from neurosim.network.network import Network
from neurosim.network.neurons import McCullochPitts, Threshold
from neurosim.network.polynomial import trace
from neurosim.network.populations import Group, PoissonSource, Population

# Open formats are tried from wide to narrow, until every sum and product fits 63 bits.
_WIDTHS = (FINEST, 40, 36, WIDEST_SIGNAL, 28, 26, 24, 22, 20, 18, 16, 14, 12)

Result = TypeVar("Result")


class _Words(NamedTuple):
    """Every word of a network, before any large array is converted."""

    context: Context
    populations: dict[str, Sized]


def require_network(network: Network) -> None:
    """Refuse what is not a network, or is one with nothing to run."""
    if not isinstance(network, Network):
        fix = "ns.load(path) reads one" if isinstance(network, str | PurePath) else "a model has one in .network(x)"
        raise InputError(f"expected a Network, not {type(network).__name__}; {fix}")
    if not network.populations:
        raise InputError("the network has nothing to run; add a population")


def python_only(network: Network) -> list[str]:
    """Why the compiled engine cannot run a network, if it cannot. What no engine can run is refused."""
    require_network(network)
    reasons = [f"population {group.name!r} is made of Python PEs" for group in network.populations if group.is_python]
    for connection in network.connections:
        if connection.rule and trace(connection.rule.increment) is None:
            reasons.append(f"the rule of {connection.name!r} is not plain arithmetic")
    return reasons


def lower(description: Network, keep: Chosen | None = None) -> Plan:
    """The plan of a network. `keep` is the `chosen` of an earlier plan, whose open formats it will share."""
    reasons = python_only(description)
    network = with_exact_steps(description)
    incoming = incoming_weights(network)
    words = _size_words(network, incoming, keep)
    groups = {group.name: group for group in _group_plans(network, words)}
    measured = {weights.connection.name: weights for heard in incoming.values() for weights in heard}
    links = list(_links([measured[connection.name] for connection in network.connections], groups, words.populations))
    hyperperiod = NEVER if reasons else _hyperperiod(groups, links)
    context = words.context
    chosen = context.open_formats.chosen
    return Plan(copy(description), groups, links, context.ledger, hyperperiod, steady_from(network), reasons, chosen)


def with_exact_steps(network: Network) -> Network:
    """A McCulloch-Pitts neuron with a step and no format is a threshold neuron, which compares and outputs exactly."""
    exact = copy(network)
    exact.groups = {name: _as_threshold(group) for name, group in network.groups.items()}
    return exact


def _as_threshold(group: Group) -> Group:
    if not (isinstance(group, Population) and isinstance(group.neuron, McCullochPitts)):
        return group
    step = group.neuron.activation
    if isinstance(step, Step) and group.neuron.format is None:
        with suppress(InputError):  # levels out of order, or an initial output between them
            return replace(group, neuron=Threshold(group.neuron.theta, (step.low, step.high)))
    return group


def _size_words(network: Network, incoming: Mapping[str, Sequence[Weights]], keep: Chosen | None) -> _Words:
    known = {name: known_values(group) for name, group in network.groups.items()}
    trees = {link.name: trace(link.rule.increment) for link in network.connections if link.rule is not None}

    def with_formats_from(open_formats: OpenFormats) -> _Words:
        outputs = {}
        for name, group in network.groups.items():
            with at(f"population {name!r}"):
                outputs[name] = output_word(network, group, known[name], open_formats)
        context = Context(outputs, open_formats, trees, Ledger(), tables={})
        built_in = [group for group in network.populations if not group.is_python]
        return _Words(context, {group.name: _sized(group, incoming[group.name], context) for group in built_in})

    if keep is not None:
        return with_formats_from(KeptFormats(keep))
    expected = forecast(network, incoming)

    def with_signals_of(bits: int) -> tuple[FormatChooser, _Words]:
        chooser = FormatChooser(expected, incoming, bits)
        return chooser, with_formats_from(chooser)

    try:
        chooser, words = _widest(with_signals_of, [bits for bits in _WIDTHS if bits <= WIDEST_SIGNAL])
    except LimitError:
        refuse_runaway(expected)  # a signal that explodes is a better explanation than the sum that did not fit
        raise
    chooser.require_accuracy(network)
    return words


def _sized(group: Population, incoming: Sequence[Weights], context: Context) -> Sized:
    allowed = context.open_formats.weight_bits(group)
    with at(f"population {group.name!r}"):
        widths = [bits for bits in _WIDTHS if bits in allowed]
        sized = _widest(lambda bits: Sized(group, incoming, context, bits), widths)
    context.open_formats.chosen.weight_bits[group.name] = sized.sizing.bits
    return sized


def _widest(attempt: Callable[[int], Result], widths: Sequence[int]) -> Result:
    """The result of the first of `widths` whose attempt raises no `LimitError`."""
    for bits in widths[:-1]:
        with suppress(LimitError):
            return attempt(bits)
    return attempt(widths[-1])


def _group_plans(network: Network, words: _Words) -> Iterator[GroupPlan]:
    longest_delays = max_delays(network)
    sweep = network.sweep
    for place in places(network, words.context.outputs):
        group = network.groups[place.name]
        max_delay = longest_delays[place.name]
        with at(f"population {place.name!r}"):
            if isinstance(group, PoissonSource):
                yield lower_source(group, place, max_delay)
            elif not isinstance(group, Population):
                yield lower_input(group, place, max_delay, sweep)
            elif group.is_python:
                counter = words.context.ledger.counter(f"{place.name}.output", python_format(group))
                initial = np.zeros(group.size, np.int64)
                yield PythonPlan(*place, initial, max_delay, lower_clock(group.clock, group.size), group, counter)
            else:
                yield words.populations[place.name].plan(place, max_delay)


def _links(
    all_weights: Sequence[Weights], groups: Mapping[str, GroupPlan], sized: Mapping[str, Sized]
) -> Iterator[Link]:
    learning_synapses = 0
    for weights in all_weights:
        connection = weights.connection
        source = groups[connection.source]
        target = groups[connection.target]
        if isinstance(target, PythonPlan):
            yield Link(connection, source, target, weights.measured.values, source.output, 1, connection.port)
            continue
        sizing = sized[target.name].sizing
        port = port_of(connection, sizing.currents)
        total = sizing.sums[port]
        word = total.weights[connection.name]
        stored = in_units(weights.measured.values, word.unit, weights.measured.peak)
        link = Link(connection, source, target, stored, word, total.scale(connection.name, source.output), port)
        if connection.rule is not None:
            link.learning, link.program = sized[target.name].rules[connection.name]
            with at(f"connection {connection.name!r}"):
                link.synapses = _clipped(link, link.learning)
            link.first = learning_synapses
            learning_synapses += len(link.synapses.weights)
        yield link


def _clipped(link: Link, learning: Learning) -> Synapses:
    """The link's synapses, with any weight that rounding took out of its rule's clip put back in."""
    rule = link.connection.rule
    if rule is None or rule.bounds is None:
        return link.synapses
    check_clip(link.connection)
    if learning.least > learning.greatest:
        raise InputError(f"no value of {link.word.format} is inside the rule's clip; use a finer format")
    weights = link.synapses.weights.astype(np.int64).clip(learning.least, learning.greatest)
    return link.synapses._replace(weights=weights)


def _hyperperiod(groups: Mapping[str, GroupPlan], links: Sequence[Link]) -> int:
    """The ticks after which every clock and rule is in the same phase; NEVER if anything is random."""
    if any(link.is_stdp for link in links):  # its traces hold ticks, which never recur
        return NEVER
    stores: list[Store] = [link.learning.store for link in links if link.learning is not None]
    periods = {link.learning.every for link in links if link.learning is not None}
    for group in groups.values():
        if isinstance(group, PoissonPlan):
            return NEVER
        if isinstance(group, PopulationPlan):
            if group.timing.periods is None or group.constants.kind == firing.STOCHASTIC:
                return NEVER
            periods.update(group.timing.periods)
            stores += [group.constants.narrowing.store, group.constants.transfer.store]
            stores += [variable.leak.store for variable in group.variables.values()]
    if any(is_stochastic(store.rounder) for store in stores):
        return NEVER
    hyperperiod = 1
    for period in periods:
        hyperperiod = min(math.lcm(hyperperiod, period), NEVER)
    return hyperperiod
