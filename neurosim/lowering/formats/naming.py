"""Naming every open format of a network, and taking every named one away."""

from copy import copy
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from neurosim.fixed.format import Fixed
from neurosim.fixed.tables import Table
from neurosim.lowering.currents import currents_of
from neurosim.lowering.formats.chosen import Chosen
from neurosim.network.connections import Connection
from neurosim.network.network import Network
from neurosim.network.neurons import IntegrateAndFire
from neurosim.network.populations import Group, Input, Population


def with_formats(network: Network, chosen: Chosen) -> Network:
    """A copy that names the formats that were chosen for it, so that an overflow saturates and stops no run."""
    named = copy(network)
    named.groups = {name: _named_group(group, chosen) for name, group in network.groups.items()}
    current_formats: dict[str, Fixed | None] = {}
    for group in network.populations:
        for current in currents_of(each for each in network.connections if each.target == group.name):
            current_formats |= dict.fromkeys(current.connections, chosen.formats.get(f"{group.name}.{current.name}"))
    named.connections = [
        replace(
            connection,
            format=connection.format or chosen.formats.get(connection.name),
            current_format=connection.current_format or current_formats.get(connection.name),
            decay_format=connection.decay_format or _chosen_decay(connection, chosen),
        )
        for connection in network.connections
    ]
    return named


def _chosen_decay(connection: Connection, chosen: Chosen) -> Fixed | None:
    return None if connection.tau is None else chosen.formats.get(f"{connection.target}.decay")


def _named_group(group: Group, chosen: Chosen) -> Group:
    output = chosen.formats.get(f"{group.name}.output")
    if isinstance(group, Input) and output is not None:
        return replace(group, format=output)
    if not isinstance(group, Population) or group.is_python:
        return group
    changes: dict[str, Any] = {}
    for field in _format_fields(group.neuron):
        signal = f"{group.name}.{'output' if field == 'format' else field.removesuffix('_format')}"
        if signal in chosen.formats:
            changes[field] = chosen.formats[signal]
    if "state_format" in changes and isinstance(group.neuron, IntegrateAndFire):
        # An open state that rounds to the same step as theta ties with it. A named one is compared exactly.
        step = float(changes["state_format"].step)
        changes["theta"] = np.rint(group.neuron.thetas / step) * step
    if "decay_format" in changes:  # a population in 32 bits rounds its bias to its state's step
        group = replace(group, bias=changes["state_format"].quantize(group.bias))
    if group.name in chosen.tables:
        changes |= {"activation": chosen.tables[group.name].table, "format": None, "argument_format": None}
    return replace(group, neuron=replace(group.neuron, **changes)) if changes else group


def without_formats(network: Network) -> Network:
    """A copy that leaves every format open. An activation that is given as a `Table` stays one."""
    unformatted = copy(network)
    unformatted.connections = [_cleared(connection) for connection in network.connections]
    for name, group in network.groups.items():
        if isinstance(group, Input):
            unformatted.groups[name] = _cleared(group)
        elif isinstance(group, Population) and not group.is_python:
            unformatted.groups[name] = replace(group, neuron=_cleared(group.neuron), accumulator=None)
    return unformatted


def named_format(network: Network, signal: str) -> Fixed | None:
    """The format that the description names for a signal, if any."""
    for connection in network.connections:
        if connection.name == signal:
            return connection.format
    name, _, part = signal.rpartition(".")
    group = network[name]
    if not isinstance(group, Population):
        return getattr(group, "format", None)
    table = getattr(group.neuron, "activation", None)
    if isinstance(table, Table) and part in ("output", "argument"):
        return table.result if part == "output" else table.argument
    if part == "net":
        return group.accumulator  # type: ignore[no-any-return]
    return getattr(group.neuron, "format" if part == "output" else f"{part}_format", None)


def _format_fields(part: Any) -> list[str]:
    return [field.name for field in fields(part) if field.name.endswith("format")] if is_dataclass(part) else []


def _cleared(part: Connection | Input | Any) -> Any:
    named = [field for field in _format_fields(part) if getattr(part, field) is not None]
    return replace(part, **dict.fromkeys(named)) if named else part
