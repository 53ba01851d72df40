"""An analogue network's real equations, as matrices."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from neurosim.arrays import Array
from neurosim.lab.analogue.shapes import curve
from neurosim.lowering.formats.naming import without_formats
from neurosim.lowering.formats.tables import Function
from neurosim.lowering.lower import require_network, with_exact_steps
from neurosim.lowering.plan import InputPlan, Link
from neurosim.lowering.real.plan import real_plan
from neurosim.network.connections import NET, STATE, TEACH
from neurosim.network.network import Network, population_places
from neurosim.network.neurons import Leaky, McCullochPitts
from neurosim.network.populations import PoissonSource, Population


def analogue_populations(network: Network) -> list[Population]:
    """The populations whose outputs are an activation of a real number, and not one of two levels."""
    require_network(network)
    populations = with_exact_steps(network).populations
    return [group for group in populations if isinstance(group.neuron, Leaky | McCullochPitts)]


def why_not_analogue(network: Network) -> str | None:
    """Why some population is not analogue; None if all are."""
    analogue = {group.name for group in analogue_populations(network)}
    for group in network.populations:
        if group.name not in analogue:
            return f"population {group.name!r} is not made of leaky PEs, or of McCulloch-Pitts PEs with a slope"
    return None


def why_no_equations(network: Network) -> str | None:
    """Why the network is more than analogue PEs with fixed weights and steady inputs; None if it is not."""
    reason = why_not_analogue(network)
    if reason is not None:
        return reason
    for connection in network.connections:
        if connection.rule is not None:
            return f"connection {connection.name!r} learns"
    for group in network.groups.values():
        if isinstance(group, PoissonSource):
            return f"{group.name!r} is a Poisson source, which never rests"
    return None


class SynapticGains(NamedTuple):
    """The nonzero synapses between PEs. A gain is what one adds to a variable for each unit of its source's output."""

    variables: Array
    sources: Array
    gains: Array
    delays: Array


class RateEquations:
    """A network's equations, with inputs on their last rows.

    A strike is `v ← decay @ v + Σ gain·o(t - delay) + constant`.
    The first `size` variables are the arguments of the PEs' activations, which give the outputs `o`. A McCulloch-Pitts
    PE counts as a leaky one with a tau of 1. The other variables are synaptic currents. Formats play no part.
    """

    def __init__(self, network: Network) -> None:
        self.plan = real_plan(without_formats(network))
        self.populations = network.populations
        self.size = sum(group.size for group in self.populations)
        self.places = population_places(network)
        self.taus = self.per_pe(lambda group: getattr(group.neuron, "tau", 1))
        self._net_gains = np.where(np.isinf(self.taus), 1, 1 / self.taus)

        self.links = [link for link in self.plan.links if link.port != TEACH]
        self._first_currents: dict[tuple[str, str], int] = {}
        owners = [np.arange(self.size)]
        taus = [self.taus]
        for link in self.links:
            if link.port not in (NET, STATE) and (link.target.name, link.port) not in self._first_currents:
                self._first_currents[link.target.name, link.port] = sum(map(len, owners))
                owners.append(owners[0][self.places[link.target.name]])
                taus.append(np.broadcast_to(link.connection.tau, link.target.size))
        self.owners = np.concatenate(owners)  # the PE of each variable
        self.leaks = 1 / np.concatenate(taus)  # the share of each variable that a strike takes away
        self.variable_count = len(self.owners)

    def per_pe(self, values: Callable[[Population], Any]) -> Array:
        """A number for each PE, from one value or one per PE for each population."""
        return np.concatenate([np.broadcast_to(values(group), group.size) for group in self.populations], dtype=float)

    def through_activations(self, function: Callable[[Function, Array], Array], variables: Array) -> Array:
        """Call `function(activation, arguments)` for each population, and join the results."""
        parts = [function(group.neuron.activation, variables[self.places[group.name]]) for group in self.populations]
        return np.concatenate(parts)

    def outputs(self, variables: Array) -> Array:
        return self.through_activations(curve, variables)

    def change(self, variables: Array) -> Array:
        """What a strike of every PE adds to the variables, if every delay line holds the outputs of these values."""
        return np.asarray(self.constant + self.weights @ self.outputs(variables) - self.loss @ variables)

    @cached_property
    def loss(self) -> Any:
        """The identity minus `decay`. It is worked out directly, since a long tau would be lost in the difference."""
        currents = np.arange(self.size, self.variable_count)
        owners = self.owners[currents]
        passed_on = self._net_gains[owners] * (1 - self.leaks[currents])
        shape = (self.variable_count, self.variable_count)
        return sparse.csr_array(
            sparse.diags_array(self.leaks) - sparse.coo_array((passed_on, (owners, currents)), shape)
        )

    @cached_property
    def couplings(self) -> SynapticGains:
        """The synapses between PEs. Those with the same ends and the same delay are added up."""
        by_delay: dict[int, list[SynapticGains]] = defaultdict(list)
        for link in self.links:
            if link.source.name in self.places:
                part = self._couplings_of(link, self.places[link.source.name].start)
                for delay in np.unique(part.delays).tolist():
                    by_delay[delay].append(SynapticGains(*(column[part.delays == delay] for column in part)))
        merged = [SynapticGains(np.zeros(0, int), np.zeros(0, int), np.zeros(0), np.zeros(0, int))]
        for delay, parts in by_delay.items():
            matrix = self.matrix(_joined(parts))
            matrix.eliminate_zeros()
            entries = matrix.tocoo()
            merged.append(SynapticGains(entries.row, entries.col, entries.data, np.full(entries.nnz, delay)))
        return _joined(merged)

    def matrix(self, couplings: SynapticGains) -> Any:
        """The gains of `couplings`, with a row for each variable and a column for each PE."""
        places = (couplings.variables, couplings.sources)
        return sparse.csr_array((couplings.gains, places), (self.variable_count, self.size))

    @cached_property
    def weights(self) -> Any:
        """The matrix of all the couplings, whatever their delays."""
        return self.matrix(self.couplings)

    @cached_property
    def constant(self) -> Array:
        constant = np.zeros(self.variable_count)
        constant[: self.size] = self._net_gains * self.per_pe(lambda group: group.bias - group.neuron.thetas)
        for link in self.links:
            if isinstance(link.source, InputPlan):
                part = self._couplings_of(link, 0)
                np.add.at(constant, part.variables, part.gains * link.source.last_outputs[part.sources])
        return constant

    def _couplings_of(self, link: Link, first_source: int) -> SynapticGains:
        synapses = link.synapses
        targets = synapses.targets + self.places[link.target.name].start
        gains = synapses.weights if link.port == STATE else synapses.weights * self._net_gains[targets]
        on_state = SynapticGains(targets, synapses.sources + first_source, gains, synapses.delays)
        if link.port in (NET, STATE):
            return on_state
        currents = synapses.targets + self._first_currents[link.target.name, link.port]
        return _joined([on_state, on_state._replace(variables=currents, gains=synapses.weights)])


def _joined(parts: list[SynapticGains]) -> SynapticGains:
    return SynapticGains(*map(np.concatenate, zip(*parts, strict=True)))
