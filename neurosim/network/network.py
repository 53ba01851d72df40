"""A network: inputs, populations and the connections between them."""

from collections.abc import Mapping
from typing import Any, Self, TypeVar

import numpy as np

from neurosim import limits
from neurosim.errors import InputError, at, unknown
from neurosim.network.clocks import Sweeps, duration, in_ticks
from neurosim.network.connections import NET, TEACH, Connection, checked_delays, checked_weights, stored
from neurosim.network.neurons import IntegrateAndFire, WinnerTakeAll, optional_format
from neurosim.network.plain import described
from neurosim.network.populations import Group, Input, Population, Spikes
from neurosim.network.rules import Rule

Added = TypeVar("Added", Input, Spikes, Population)


class Network:
    """An inert description. Each part is checked, and copied, as it is added."""

    def __init__(self) -> None:
        self.groups: dict[str, Group] = {}
        self.connections: list[Connection] = []
        self.size = 0  # PEs, inputs included
        self.synapse_count = 0
        self._names: dict[str, int] = {}  # how many connections join each pair

    def __repr__(self) -> str:
        return f"<Network: {self.size:,} PEs in {len(self.groups)} groups, {self.synapse_count:,} weights>"

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), groups={**self.groups}, connections=[*self.connections], _names={**self._names})
        return twin

    def __getitem__(self, group: str | Group) -> Group:
        name = getattr(group, "name", group)
        if not isinstance(name, str) or name not in self.groups:
            raise unknown("population", name, self.groups)
        return self.groups[name]

    @property
    def populations(self) -> list[Population]:
        """The groups that compute."""
        return [group for group in self.groups.values() if isinstance(group, Population)]

    @property
    def sweep(self) -> float:
        """The ticks in one sweep of the slowest population."""
        return max((float(group.clock.sweep(group.size)) for group in self.populations), default=1.0)

    def input(self, name: str, values: Any, hold: int | Sweeps = 1, format: Any = None) -> Input:
        """Add PEs whose outputs follow a table: row k holds from tick `k * hold`, and the last row stays."""
        with at(f"input {name!r}"):
            return self._add(Input(name, values, hold, format))

    def spikes(self, name: str, times: Any) -> Spikes:
        """Add PEs that are 1 at the ticks listed for each in `times`, and 0 otherwise."""
        with at(f"input {name!r}"):
            return self._add(Spikes(name, times))

    def population(
        self,
        name: str,
        size: int,
        neuron: Any = "threshold",
        clock: Any = "synchronous",
        *,
        bias: Any = 0,
        initial: Any = None,
        initial_state: Any = None,
        accumulator: Any = None,
        labels: Any = None,
    ) -> Population:
        """Add `size` PEs. `bias`, `initial` (the outputs) and `initial_state` are one value, or one per PE.

        `accumulator` is a format that the exact sum is narrowed to. `labels` names the PEs in pictures.
        """
        with at(f"population {name!r}"):
            fields = neuron, clock, bias, initial, initial_state, accumulator, labels
            return self._add(Population(name, size, *fields))

    def connect(
        self,
        source: str | Group,
        target: str | Group,
        weights: Any,
        delay: Any = 1,
        format: Any = None,
        rule: Any = None,
        port: str | None = None,
    ) -> Connection:
        """Connect PE i of `source` to PE j of `target` with `weights[i, j]`: lists, an array or a sparse matrix.

        `delay` is a number of ticks, `Sweeps`, or a matrix like `weights`. `format` applies to the weights alone.
        With `port="teach"` the sum is no part of the net input: it is the `y` of the target's rules.
        """
        sender, receiver = self[source], self[target]
        pair = f"{sender.name}->{receiver.name}"
        count = self._names.get(pair, 0) + 1
        name = f"{pair}#{count}" if count > 1 else pair
        with at(f"connection {name!r}"):
            if not isinstance(receiver, Population):
                raise InputError(f"{receiver.name!r} is an input, which hears nothing; connect to a population")
            format, rule = optional_format(format), None if rule is None else described(Rule, rule)
            port = _checked_port(port, sender, receiver, rule)
            _check_spikes_are_heard(sender, receiver)
            weights = checked_weights(weights, (sender.size, receiver.size), format)
            limits.SYNAPSES.check(self.synapse_count + stored(weights).size)
            if isinstance(delay, list | tuple) or (not isinstance(delay, Mapping) and np.ndim(delay)):
                delay = checked_delays(delay, weights, sender is receiver, rule is not None)
            else:
                delay = in_ticks(duration(delay, "delay"), receiver.clock.sweep(receiver.size))
                limits.DELAY.check(delay)
        self.connections.append(Connection(name, sender.name, receiver.name, weights, delay, format, rule, port))
        self.synapse_count += stored(weights).size
        self._names[pair] = count
        return self.connections[-1]

    def _add(self, group: Added) -> Added:
        if not isinstance(group.name, str) or not group.name or not group.name.isprintable():
            raise InputError("a name must be text on one line; give another")
        if group.name in self.groups:
            raise InputError("this name is taken; give another")
        limits.PES.check(self.size + group.size)
        self.groups[group.name] = group
        self.size += group.size
        return group


def _checked_port(port: str | None, sender: Group, receiver: Population, rule: Rule | None) -> str:
    if receiver.is_python:
        if rule is not None:
            raise InputError("a Python PE changes its own `weights`; drop the rule")
        return sender.name if port is None else str(port)
    if port not in (None, NET, TEACH):
        raise unknown("port", port, (NET, TEACH))
    if isinstance(receiver.neuron, WinnerTakeAll) and (rule is not None or port == TEACH):
        raise InputError("an arbiter does not learn; put the rule on the layer that it hears")
    if port == TEACH and rule is not None:
        raise InputError("a teaching connection does not learn; drop the rule")
    return port or NET


def _check_spikes_are_heard(sender: Group, receiver: Population) -> None:
    """A spike lasts until its sender's next strike, so the receiver must strike within that time."""
    if isinstance(sender, Spikes):
        shortest: float = 1
    elif isinstance(sender, Population) and isinstance(sender.neuron, IntegrateAndFire):
        shortest = sender.clock.gaps(sender.size)[0]
    else:
        return
    if receiver.clock.gaps(receiver.size)[1] > shortest:
        raise InputError(
            f"{receiver.name!r} could sleep through a spike from {sender.name!r}; "
            f"give it a clock that strikes at least once in every {shortest:g} ticks"
        )
