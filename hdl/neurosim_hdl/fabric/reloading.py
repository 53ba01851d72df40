"""Another network's weights and biases, in the units of a circuit that has been built."""

from collections.abc import Sequence
from copy import copy
from dataclasses import fields, is_dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from neurosim.arrays import Array, magnitude
from neurosim.errors import InputError, at
from neurosim.lowering.constants import HOLD_ON_TIE, THETA
from neurosim.lowering.firing import STOCHASTIC, THRESHOLD
from neurosim.lowering.outputs import Place, lower_input
from neurosim.lowering.plan import GroupPlan, Link, Plan, PopulationPlan
from neurosim.network.connections import NET
from neurosim.network.populations import Input, Spikes
from neurosim_hdl.fabric.groups import WIDEST_SUM, FabricConnection, FabricPopulation
from neurosim_hdl.fabric.layout import Layout
from neurosim_hdl.fabric.slots import Slots
from neurosim_hdl.inputs import stored_inputs

_AGAIN = "export it again"


def with_parts(plan: Plan, groups: Sequence[GroupPlan], links: Sequence[Link]) -> Plan:
    """`plan` with these groups in place of their namesakes, and with these links."""
    by_name = plan.groups | {group.name: group for group in groups}
    links = [copy(link) for link in links]
    for link in links:
        link.source = by_name[link.source.name]
        link.target = by_name[link.target.name]
    return replace(plan, groups=by_name, links=links)


def fitted_plan(layout: Layout, other: Plan) -> Plan:
    """The layout's plan with the numbers of `other`, so that it runs as `other` does. Or else `InputError`."""
    plan = layout.plan
    if _outline(plan) != _outline(other):
        raise InputError(f"the network differs from this core in its groups, their sizes or its connections; {_AGAIN}")
    for signal, format in plan.ledger.formats.items():
        theirs = other.ledger.formats.get(signal)
        if theirs != format:
            raise InputError(f"{signal} is {theirs}, and the core has {format}; name the same format in both")
    groups: list[GroupPlan] = [_fitted_input(plan, other, group.plan) for group in layout.inputs]
    for layer in layout.layers:
        with at(f"population {layer.plan.name!r}"):
            groups.append(_fitted_population(layout, layer, other))
    links = []
    for wiring, link in zip(layout.wirings, other.links, strict=True):
        with at(f"connection {link.connection.name!r}"):
            links.append(_fitted_link(wiring, link))
    return with_parts(plan, groups, links)


def _outline(plan: Plan) -> list[Any]:
    groups = [(name, type(group), group.size) for name, group in plan.network.groups.items()]
    return [*groups, *((link.source.name, link.target.name, link.port) for link in plan.links)]


def _same(ours: Any, theirs: Any, but: Sequence[str] = ()) -> bool:
    """Whether two parts of descriptions are equal, apart from the fields named in `but`."""
    if is_dataclass(ours):
        names = [field.name for field in fields(ours) if field.name not in but]
        return type(ours) is type(theirs) and all(_same(getattr(ours, name), getattr(theirs, name)) for name in names)
    if isinstance(ours, np.ndarray) or isinstance(theirs, np.ndarray):
        return np.array_equal(ours, theirs)
    if isinstance(ours, list | tuple) and isinstance(theirs, list | tuple):
        return len(ours) == len(theirs) and all(map(_same, ours, theirs))
    return bool(ours == theirs)


def _in_our_units(values: Array, theirs: Fraction, ours: Fraction, what: str) -> Array:
    ratio = theirs / ours
    values = np.asarray(values, np.int64)
    if magnitude(values) * ratio >= WIDEST_SUM:
        raise InputError(f"its {what} are too large for the core; {_AGAIN}")
    if (values % ratio.denominator).any():
        raise InputError(f"the core holds its {what} in steps of {ours}, and these are finer; {_AGAIN}")
    return np.asarray(values // ratio.denominator * ratio.numerator)


def _fitted_input(plan: Plan, other: Plan, ours: GroupPlan) -> GroupPlan:
    description = other.network.groups[ours.name]
    if not isinstance(description, Input | Spikes):
        raise InputError(f"{ours.name!r} is not an input; {_AGAIN}")
    if isinstance(description, Input):
        stored_inputs(plan, ours.name, description.values)
        if description.format != getattr(plan.network.groups[ours.name], "format", None):
            raise InputError(f"input {ours.name!r}: its format is not the core's; {_AGAIN}")
    place = Place(ours.name, ours.first, ours.size, ours.output)
    return lower_input(description, place, other.groups[ours.name].max_delay, other.network.sweep)


def _fitted_population(layout: Layout, layer: FabricPopulation, other: Plan) -> PopulationPlan:
    ours = layer.plan
    theirs = next(group for group in other.populations if group.name == ours.name)
    our_group = layout.plan.network.groups[ours.name]
    their_group = other.network.groups[ours.name]
    loads_theta = ours.constants.kind == THRESHOLD
    loadable = ["theta"] if loads_theta else []
    same_neuron = _same(getattr(our_group, "neuron", None), getattr(their_group, "neuron", None), but=loadable)
    if not (_same(our_group, their_group, but=["bias", "neuron"]) and same_neuron):
        raise InputError(f"its neuron, its clock or its initial values are not the core's; {_AGAIN}")

    ratio = theirs.net.unit / ours.net.unit
    if ours.constants.kind == STOCHASTIC and ratio != 1 and not _same_chances(ours.schedule, theirs.schedule, ratio):
        raise InputError(f"its sum is in steps of {theirs.net.unit}, and the core's in {ours.net.unit}; {_AGAIN}")
    bias = _in_our_units(theirs.bias, theirs.net.unit, ours.net.unit, "biases")
    fitted = replace(ours, bias=bias, max_delay=theirs.max_delay)
    if loads_theta:
        fitted.parameters = list(ours.parameters)
        fitted.parameters[THETA] = _fitted_thetas(layout, layer, theirs)
    return fitted


def _same_chances(ours: Array, theirs: Array, ratio: Fraction) -> bool:
    """Whether two temperature schedules, for sums whose units differ, round nothing differently."""
    _, our_drops, our_gains = ours.T
    _, their_drops, their_gains = theirs.T
    drops_bits = our_drops.any() or their_drops.any()
    gains = zip(our_gains.tolist(), their_gains.tolist(), strict=True)
    return not drops_bits and all(mine * ratio == other for mine, other in gains)


def _fitted_thetas(layout: Layout, layer: FabricPopulation, theirs: PopulationPlan) -> Array:
    """A threshold between two of the core's steps can be rounded down, since no sum can equal it."""
    ours = layer.plan
    ratio = theirs.net.unit / ours.net.unit
    exact = [theta * ratio for theta in theirs.theta.tolist()]
    their_holds = theirs.parameters[HOLD_ON_TIE].tolist()
    holds = [bool(held) and theta.denominator == 1 for held, theta in zip(their_holds, exact, strict=True)]
    if holds != ours.parameters[HOLD_ON_TIE].astype(bool).tolist():
        raise InputError(f"its sums can tie with other thresholds than the core's; {_AGAIN}")
    low, high = layout.sum_extremes(layer, NET)
    return np.array([min(max(theta // 1, low - 1), high + 1) for theta in exact], np.int64)


def _fitted_link(wiring: FabricConnection, theirs: Link) -> Link:
    ours = wiring.link
    if not _same(ours.connection, theirs.connection, but=["name", "weights", "delay"]):
        raise InputError(f"its format or its rule is not the core's; {_AGAIN}")
    synapses = theirs.synapses
    same_pattern = _same(ours.synapses._replace(weights=synapses.weights), synapses)
    if isinstance(wiring, Slots) and not same_pattern:
        raise InputError(f"its synapses or their delays are not the core's, and it can load only weights; {_AGAIN}")

    weights = _in_our_units(theirs.weights, theirs.word.unit, ours.word.unit, "weights")
    link = replace(ours, connection=theirs.connection, weights=weights)
    link.synapses = synapses._replace(
        weights=_in_our_units(synapses.weights, theirs.word.unit, ours.word.unit, "weights")
    )
    wiring.stores(link)  # refuses weights, delays and patterns that do not fit
    low, high = wiring.extremes_of_sums(link)
    least, greatest = wiring.sum_extremes
    if low < least or high > greatest:
        raise InputError(f"its sums need more bits than the core has; {_AGAIN}")
    return link
