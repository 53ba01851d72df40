"""A plan in which every stored value is its real value, and no format counts."""

from typing import Any

import numpy as np

from neurosim.arrays import Array
from neurosim.errors import at
from neurosim.fixed.store import Store
from neurosim.lowering.clocks import NEVER, lower_clock
from neurosim.lowering.constants import NeuronConstants
from neurosim.lowering.currents import currents_of, port_of
from neurosim.lowering.firing import kind_of, model_of
from neurosim.lowering.neurons.winner_take_all import check_arbiter
from neurosim.lowering.outputs import Place, lower_input, lower_source, max_delays, places, steady_from
from neurosim.lowering.plan import (
    FLOAT,
    NO_SCHEDULE,
    NO_TABLE,
    GroupPlan,
    Learning,
    Link,
    Plan,
    PopulationPlan,
    Variable,
)
from neurosim.lowering.store import Ledger
from neurosim.network.connections import NET, Connection, stored
from neurosim.network.network import Network
from neurosim.network.neurons import WinnerTakeAll
from neurosim.network.populations import PoissonSource, Population

_UNROUNDED = Learning(whole=1, store=Store(), least=0, greatest=0)  # marks a link as one that learns


def real_plan(network: Network) -> Plan:
    """The plan of a network whose populations are all built in."""
    incoming: dict[str, list[Connection]] = {name: [] for name in network.groups}
    for connection in network.connections:
        incoming[connection.target].append(connection)
    currents = {name: currents_of(connections) for name, connections in incoming.items()}
    longest_delays = max_delays(network)
    groups: dict[str, GroupPlan] = {}
    for place in places(network, dict.fromkeys(network.groups, FLOAT)):
        group = network.groups[place.name]
        max_delay = longest_delays[place.name]
        with at(f"population {place.name!r}"):
            if isinstance(group, Population):
                groups[place.name] = _population(group, place, max_delay, incoming[place.name])
            elif isinstance(group, PoissonSource):
                groups[place.name] = lower_source(group, place, max_delay)
            else:
                groups[place.name] = lower_input(group, place, max_delay, network.sweep)

    links = []
    learning_synapses = 0
    for connection in network.connections:
        source = groups[connection.source]
        target = groups[connection.target]
        weights = stored(connection.weights).astype(float, copy=False)
        link = Link(connection, source, target, weights, FLOAT, 1, port_of(connection, currents[connection.target]))
        if connection.rule is not None:
            link.learning = _UNROUNDED
            link.first = learning_synapses
            learning_synapses += len(link.synapses.weights)
        links.append(link)
    return Plan(network, groups, links, Ledger(), NEVER, steady_from(network), python_only=[])


def _population(group: Population, place: Place, max_delay: int, incoming: list[Connection]) -> PopulationPlan:
    if isinstance(group.neuron, WinnerTakeAll):
        check_arbiter(group, len(incoming))
    model = model_of(group)
    currents = currents_of(incoming)
    initial = model.real_variables() | {current.name: np.zeros(group.size) for current in currents}
    variable_names = [*model.variables, *(current.name for current in currents)]
    levels: Any = getattr(group.neuron, "levels", (0, 0))
    ports = {port_of(connection, currents) for connection in incoming} - {NET}
    bias: Array = np.broadcast_to(group.bias, group.size).astype(float)
    return PopulationPlan(
        **place._asdict(),
        initial=model.real_outputs(),
        max_delay=max_delay,
        timing=lower_clock(group.clock, group.size),
        constants=NeuronConstants(
            kind_of(type(group.neuron)), low=levels[0], high=levels[1], first_current=len(model.variables)
        ),
        net=FLOAT,
        ports=dict.fromkeys(ports, FLOAT),
        bias=bias,
        parameters=[np.broadcast_to(group.neuron.thetas, group.size)],
        variables={name: Variable(FLOAT, initial[name]) for name in variable_names},
        table=NO_TABLE,
        schedule=NO_SCHEDULE,
    )
