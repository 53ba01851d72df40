"""A network: inputs, populations and the connections between them."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from neurosim import limits
from neurosim.arrays import per_pe
from neurosim.errors import InputError, at, unknown
from neurosim.network.clocks import Clock, Sweeps, duration, in_ticks
from neurosim.network.connections import Connection, checked_delays, checked_weights, stored
from neurosim.network.neurons import FormatLike, Neuron, optional_format, time_constants
from neurosim.network.pe import PE
from neurosim.network.plain import described
from neurosim.network.populations import Group, Input, PoissonSource, Population, Spikes
from neurosim.network.ports import checked_port
from neurosim.network.rules import Rule

Added = TypeVar("Added", Input, Spikes, PoissonSource, Population)


class Network:
    """A description of PEs and the connections between them. It does nothing until it is simulated or exported.

    Each part is checked, and copied, as it is added. Any neuron, clock, activation or rule may be given as plain data,
    as in a network file: ``"tanh"``, or ``{"type": "poisson", "mean": 5}``.

    Attributes
    ----------
    groups : dict
        The inputs and populations, by name. ``network[name]`` gives one too.
    connections : list of Connection
        The connections, in the order that they were made.
    size : int
        The number of PEs, inputs included.
    synapse_count : int
        The number of stored weights.

    Examples
    --------
    >>> import neurosim as ns
    >>> net = ns.Network()
    >>> pair = net.population("pair", 2, ns.Threshold(levels=(-1, 1)))
    >>> _ = net.connect(pair, pair, [[0, -1], [-1, 0]])
    >>> ns.simulate(net, until="settled").period
    2
    """

    def __init__(self) -> None:
        self.groups: dict[str, Group] = {}
        self.connections: list[Connection] = []
        self.size = 0
        self.synapse_count = 0
        self._pair_counts: dict[str, int] = {}  # how many connections join each pair of groups

    def __repr__(self) -> str:
        return f"<Network: {self.size:,} PEs in {len(self.groups)} groups, {self.synapse_count:,} weights>"

    def __copy__(self) -> Self:
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self))
        duplicate.groups = dict(self.groups)
        duplicate.connections = list(self.connections)
        duplicate._pair_counts = dict(self._pair_counts)
        return duplicate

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

    def input(self, name: str, values: ArrayLike, hold: int | Sweeps = 1, format: FormatLike = None) -> Input:
        """Add PEs whose outputs follow a table.

        Parameters
        ----------
        name : str
            The group's name.
        values : array_like
            A row for each step, and a column for each PE. Row k holds from tick ``k * hold``; the last row stays.
        hold : int or Sweeps, default 1
            How long each row lasts, in ticks or in sweeps of the slowest population.
        format : str or Fixed, optional
            The format of the outputs. An input that will be driven with values finer or larger than those in its table
            needs one.

        Returns
        -------
        Input
            The new group.
        """
        with at(f"input {name!r}"):
            return self._add(Input(name, values, hold, format))  # type: ignore[arg-type]

    def spikes(self, name: str, times: Sequence[ArrayLike]) -> Spikes:
        """Add PEs that spike at given ticks.

        Parameters
        ----------
        name : str
            The group's name.
        times : list of array_like
            For each PE, the ticks at which it is 1. It is 0 at all others.

        Returns
        -------
        Spikes
            The new group.
        """
        with at(f"input {name!r}"):
            return self._add(Spikes(name, times))

    def poisson(self, name: str, size: int, rate: ArrayLike) -> PoissonSource:
        """Add PEs whose outputs are Poisson counts of spikes, drawn afresh in each tick from tick 1.

        A network with such a source never settles. Its spikes are recorded only if `record` names it.

        Parameters
        ----------
        name : str
            The group's name.
        size : int
            The number of PEs.
        rate : float or array_like
            The mean count in a tick: one value, or one per PE.

        Returns
        -------
        PoissonSource
            The new group.
        """
        with at(f"input {name!r}"):
            return self._add(PoissonSource(name, size, rate))

    def population(
        self,
        name: str,
        size: int,
        neuron: Neuron | PE | type[PE] | Sequence[PE] | str | Mapping[str, Any] = "threshold",
        clock: Clock | str | Mapping[str, Any] = "synchronous",
        *,
        bias: ArrayLike = 0,
        initial: ArrayLike | None = None,
        initial_state: ArrayLike | None = None,
        accumulator: FormatLike = None,
        labels: Sequence[str] | None = None,
    ) -> Population:
        """Add PEs that compute.

        Parameters
        ----------
        name : str
            The group's name.
        size : int
            The number of PEs.
        neuron : Neuron, PE, str or dict, default "threshold"
            What each PE computes: a built-in neuron, or your own `PE` as a class, an instance or a list of instances.
        clock : Clock, str or dict, default "synchronous"
            When each PE fires.
        bias : float or array_like, default 0
            Added to the net input: one value, or one per PE.
        initial : float or array_like, optional
            The outputs at tick 0: one value, or one per PE.
        initial_state : float or array_like, optional
            The state `u` of a leaky or spiking neuron at tick 0: one value, or one per PE.
        accumulator : str or Fixed, optional
            A format that the exact sum is rounded and overflowed into, once.
        labels : list of str, optional
            A name for each PE, for pictures and tables.

        Returns
        -------
        Population
            The new group.
        """
        with at(f"population {name!r}"):
            return self._add(Population(name, size, neuron, clock, bias, initial, initial_state, accumulator, labels))

    def connect(
        self,
        source: str | Group,
        target: str | Group,
        weights: ArrayLike | sparse.sparray,
        delay: int | Sweeps | ArrayLike | sparse.sparray = 1,
        format: FormatLike = None,
        rule: Rule | str | Mapping[str, Any] | None = None,
        port: str | None = None,
        *,
        tau: ArrayLike | None = None,
        current_format: FormatLike = None,
        decay_format: FormatLike = None,
    ) -> Connection:
        """Connect each PE i of `source` to each PE j of `target`, with the weight ``weights[i, j]``.

        Parameters
        ----------
        source : str or group
            The senders.
        target : str or Population
            The receivers.
        weights : array_like or sparse matrix
            A row for each source, and a column for each target.
        delay : int, Sweeps, array_like or sparse matrix, default 1
            In ticks, or in sweeps of the target's clock. A matrix like `weights` gives each synapse its own.
        format : str or Fixed, optional
            The format of the weights.
        rule : Rule, str or dict, optional
            A local learning rule. Every entry of a dense matrix can learn, except a zero on the diagonal of a
            population's connection to itself; of a sparse matrix, only the stored entries can.
        port : {"net", "state", "teach"}, optional
            Where the weighted sum goes. By default it is part of the net input. On "state" it is added straight to
            `u`. On "teach" it is the `y` of the target's rules. A Python PE takes any name; its default is the
            source's.
        tau : float or array_like, optional
            Makes the connection feed a synaptic current with this time constant, in strikes: one value, or one per
            target. At each strike ``I = I * (1 - 1 / tau) + Σ w * x``, and `I` is part of the net input. Connections
            with the same `tau` share a current.
        current_format : str or Fixed, optional
            The format of that current.
        decay_format : str or Fixed, optional
            The format of its ``1 / tau``, which the PE then multiplies by.

        Returns
        -------
        Connection
            It is named "source->target"; a second one between the same groups is "source->target#2".
        """
        sender = self[source]
        receiver = self[target]
        pair = f"{sender.name}->{receiver.name}"
        count = self._pair_counts.get(pair, 0) + 1
        name = f"{pair}#{count}" if count > 1 else pair
        with at(f"connection {name!r}"):
            if not isinstance(receiver, Population):
                raise InputError(f"{receiver.name!r} is an input, which hears nothing; connect to a population")
            if tau is None and (current_format is not None or decay_format is not None):
                raise InputError("current_format and decay_format belong to a current; give its tau")
            format = optional_format(format)
            rule = None if rule is None else described(Rule, rule)
            port = checked_port(port, sender, receiver, rule, is_current=tau is not None)
            weights = checked_weights(weights, (sender.size, receiver.size), format)
            limits.SYNAPSES.check(self.synapse_count + stored(weights).size)
            connection = Connection(
                name,
                sender.name,
                receiver.name,
                weights,
                _checked_delay(delay, weights, sender, receiver, rule),
                format,
                rule,
                port,
                _checked_tau(tau, receiver),
                optional_format(current_format),
                optional_format(decay_format),
            )
        self.connections.append(connection)
        self.synapse_count += stored(weights).size
        self._pair_counts[pair] = count
        return connection

    def _add(self, group: Added) -> Added:
        if not isinstance(group.name, str) or not group.name or not group.name.isprintable():
            raise InputError("a name must be text on one line; give another")
        if group.name in self.groups:
            raise InputError("this name is taken; give another")
        limits.PES.check(self.size + group.size)
        self.groups[group.name] = group
        self.size += group.size
        return group


def population_places(network: Network) -> dict[str, slice]:
    """Where each population's PEs lie among those of all populations. Inputs are not counted."""
    places = {}
    first = 0
    for group in network.populations:
        places[group.name] = slice(first, first + group.size)
        first += group.size
    return places


def _checked_delay(delay: Any, weights: Any, sender: Group, receiver: Population, rule: Rule | None) -> Any:
    is_matrix = isinstance(delay, list | tuple) or (not isinstance(delay, Mapping) and np.ndim(delay))
    if is_matrix:
        return checked_delays(delay, weights, recurrent=sender is receiver, learns=rule is not None)
    ticks = in_ticks(duration(delay, "delay"), receiver.clock.sweep(receiver.size))
    limits.DELAY.check(ticks)
    return ticks


def _checked_tau(tau: ArrayLike | None, receiver: Population) -> Any:
    """One number if all the PEs have the same, and else an array."""
    if tau is None:
        return None
    taus = per_pe(time_constants(tau), receiver.size, "tau")
    return taus[0].item() if (taus == taus[0]).all() else taus.copy()
