"""Starting one network from many states."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from neurosim import limits
from neurosim.arrays import Array, number, numbers, per_pe, whole_number
from neurosim.engines.batch.threshold_network import levels
from neurosim.engines.simulator import Simulator
from neurosim.engines.state import PE, PREVIOUS, TICK, VALUE, State
from neurosim.errors import InputError, at
from neurosim.fixed.draws import FAULT, INITIAL, draw32, seed_key, threefry, words
from neurosim.fixed.tables import Table, sample
from neurosim.jit.intrinsics import u32
from neurosim.lowering.lower import lower, require_network
from neurosim.lowering.plan import PopulationPlan
from neurosim.network.activations import activation
from neurosim.network.clocks import Sweeps
from neurosim.network.network import Network
from neurosim.network.neurons import Leaky
from neurosim.network.populations import Population

PerPopulation: TypeAlias = ArrayLike | Mapping[str | Population, ArrayLike]

# Streams of the purpose INITIAL.
_STARTS = 1
_SEEDS = 2
_PATTERNS = 3
_SHARES = 4

_DRAWS_AT_A_TIME = 1 << 14  # so that the generator's arrays stay in the cache
_BISECTIONS = 60
_CLOSE = 1e-7  # the relative error to which a state must give the output that was asked for


def with_initial(
    network: Network, outputs: PerPopulation | None = None, states: PerPopulation | None = None
) -> Network:
    """Copy a network, with another starting point.

    A leaky PE's output follows from its state. So if only its output is given, it starts in the state nearest to zero
    that has this output; and if only its state is given, it starts with that state's output.

    Parameters
    ----------
    network : Network
        It is not changed.
    outputs : array_like or dict, optional
        The outputs of all populations, in order; or a dict that has one value, or one for each PE, for some of them.
    states : array_like or dict, optional
        The same for the inner state `u`, of the populations that have one.

    Returns
    -------
    Network
        The copy.

    Examples
    --------
    >>> import neurosim as ns
    >>> net = ns.Network()
    >>> cell = net.population("cell", 1, ns.Leaky(10, "tanh"), initial_state=0.5)
    >>> _ = net.connect(cell, cell, [[2]])
    >>> ns.simulate(ns.with_initial(net, [-0.9]), 200, engine="simpy").final["cell"].round(2).tolist()
    [-0.96]
    """
    require_network(network)
    if outputs is None and states is None:
        raise InputError("say where to start: give outputs, states or both")
    stateful = [group for group in network.populations if group.integrates]
    given_outputs = by_population(network, outputs, network.populations, "outputs")
    given_states = by_population(network, states, stateful, "states")
    started = copy(network)
    for name, group in network.groups.items():
        if name not in given_outputs and name not in given_states:
            continue
        with at(f"population {name!r}"):
            if not isinstance(group, Population):
                raise InputError("an input follows its table; name a population")
            started.groups[name] = _started(group, given_outputs.get(name), given_states.get(name))
    return started


def by_population(network: Network, given: PerPopulation | None, groups: list[Population], what: str) -> dict[str, Any]:
    """Values by name, from a dict or from those of all the `groups` in order."""
    if given is None:
        return {}
    if isinstance(given, Mapping):
        return {network[group].name: values for group, values in given.items()}
    if not groups:
        raise InputError("only leaky and integrate-and-fire neurons have a state; give outputs")
    ends = np.cumsum([group.size for group in groups])
    parts = np.split(per_pe(numbers(given, what), int(ends[-1]), what), ends[:-1])
    return {group.name: part for group, part in zip(groups, parts, strict=True)}


def ticks_in(sweeps: float, network: Network, what: str = "sweeps") -> int:
    """The ticks in a user's number of sweeps. `what` names that argument in an error."""
    return Sweeps(number(sweeps, what, 0)).ticks(network.sweep)


def _started(group: Population, outputs: ArrayLike | None, states: ArrayLike | None) -> Population:
    if not isinstance(group.neuron, Leaky):
        outputs = group.initial if outputs is None else outputs
        states = group.initial_state if states is None else states
    elif states is None:
        wanted = per_pe(numbers(outputs, "outputs"), group.size, "outputs")
        states = _states_with_outputs(activation(group.neuron.activation), wanted.astype(float))
    return replace(group, initial=outputs, initial_state=states)


def _states_with_outputs(activation: Callable[[Any], Any], outputs: Array) -> Array:
    """Invert an activation. Where several states have an output, take the output itself, or the one nearest zero."""
    slack = _CLOSE * np.abs(outputs)
    if isinstance(activation, Table):
        slack = slack + np.abs(np.diff(activation.result.real(activation.entries))).max()
    states = np.where(sample(activation, outputs) == outputs, outputs, np.nan)
    inner = 0.0
    for outer in np.geomspace(2.0**-60, 2.0**60, 481):
        for sign in (1, -1):
            near, far = sample(activation, np.array([sign * inner, sign * outer]))
            between = np.isnan(states) & (outputs >= np.minimum(near, far)) & (outputs <= np.maximum(near, far))
            if between.any():
                found = _bisect(activation, outputs[between], sign * inner, sign * outer)
                is_close = np.abs(sample(activation, found) - outputs[between]) <= slack[between] + 1e-15
                states[between] = np.where(is_close, found, np.nan)
        if not np.isnan(states).any():
            return states
        inner = outer
    raise InputError(f"no state has the output {outputs[np.isnan(states)][0]:g}; give another, or give states as well")


def _bisect(activation: Callable[[Any], Any], outputs: Array, inner: float, outer: float) -> Array:
    """The first state, on the way from `inner` to `outer`, at which the activation reaches each of `outputs`."""
    short = np.full(len(outputs), inner)
    past = np.full(len(outputs), outer)
    side = np.sign(sample(activation, short) - outputs)
    for _ in range(_BISECTIONS):
        middle = (short + past) / 2
        falls_short = np.sign(sample(activation, middle) - outputs) == side
        short = np.where(falls_short, middle, short)
        past = np.where(falls_short, past, middle)
    return np.where(side == 0, inner, past)


def random_patterns(count: int, size: int, seed: int = 0) -> Array:
    """Draw patterns of fair -1/+1 values. Unlike NumPy's, these draws are the same in every release.

    Parameters
    ----------
    count : int
        How many patterns.
    size : int
        How many values in each.
    seed : int, default 0
        Chooses the patterns.

    Returns
    -------
    ndarray of shape (count, size)
        A row for each pattern.

    Examples
    --------
    >>> import neurosim as ns
    >>> ns.random_patterns(3, 100).shape
    (3, 100)
    """
    count = whole_number(count, "count", 1)
    size = whole_number(size, "size", 1)
    limits.PES.check(size)
    limits.SAMPLES._replace(what="random values", fix="ask for fewer").check(count * size)
    return np.where(_random_bits(seed_key(seed), 0, count, size, _PATTERNS), 1, -1)


def with_outputs(state: State, pes: Array, values: Array) -> State:
    """`state`, changed as if the distinct `pes` had sent `values` in its last tick."""
    outputs = state.outputs.copy()
    outputs[pes] = values
    if state.tick == 0:  # outputs before tick 0 equal the initial ones, so there is no event
        return replace(state, changed_at=0, outputs=outputs)
    is_latest = state.recent[:, TICK] == state.tick
    earlier = state.outputs.copy()
    earlier[state.recent[is_latest, PE].astype(np.intp)] = state.recent[is_latest, PREVIOUS]
    changed = np.flatnonzero(outputs != earlier)
    events = np.full((len(changed), 4), state.tick, outputs.dtype)
    events[:, PE] = changed
    events[:, PREVIOUS] = earlier[changed]
    events[:, VALUE] = outputs[changed]
    return replace(state, changed_at=state.tick, outputs=outputs, recent=np.vstack([state.recent[~is_latest], events]))


def with_fresh_clocks(state: State) -> State:
    """`state` without the strikes that were already drawn, so that a run from it with another seed draws its own."""
    return replace(state, due=np.zeros_like(state.due))


def choose(counts: ArrayLike, total: int, key: int, streams: ArrayLike) -> Array:
    """Choose some of `total` things at random. A larger count includes the choice of a smaller one.

    The result is true for the chosen things, and has the shape (streams, counts, total).
    """
    counts = np.array(counts, np.int64, ndmin=1)
    streams = np.array(streams, np.int64, ndmin=1)
    draws = _draw_grid(len(streams), total, lambda row, thing: draw32(key, FAULT, 0, thing, streams[row]))
    lots = draws.astype(np.int64) << 31 | np.arange(total)  # each thing's number breaks ties between draws
    ordered = np.pad(np.sort(lots), ((0, 0), (0, 1)), constant_values=2**63 - 1)  # the last lot is for count = total
    first_left_out = ordered[:, counts]
    return np.asarray(lots[:, None, :] < first_left_out[:, :, None])


def random_shares(key: int, trial: int, count: int) -> Array:
    """One trial's uniform draws between 0 and 1."""
    draws = _draw_grid(1, count, lambda _, place: draw32(key, INITIAL, place, trial, _SHARES))
    return np.asarray((draws[0] + 0.5) / 2**32)


def trial_seed(key: int, trial: Any, twin: int = 0) -> Any:
    """The seed of a trial's clocks and noise, or of an array of trials."""
    return _as_key(*words(key, INITIAL, twin, trial, _SEEDS))


def _random_bits(key: int, first: int, count: int, size: int, stream: int) -> Array:
    word_count = -(-size // 32)
    draws = _draw_grid(count, word_count, lambda row, word: draw32(key, INITIAL, word, first + row, stream))
    return np.unpackbits(draws.view(np.uint8), axis=1, count=size, bitorder="little").view(bool)


def _draw_grid(rows: int, columns: int, draw: Callable[[Any, Any], Any]) -> Array:
    """A matrix of 32-bit draws, from a function of arrays of rows and columns."""
    draws = np.empty(rows * columns, "<u4")
    for start in range(0, len(draws), _DRAWS_AT_A_TIME):
        stop = min(start + _DRAWS_AT_A_TIME, len(draws))
        draws[start:stop] = draw(*np.divmod(np.arange(start, stop), columns))
    return draws.reshape(rows, columns)


def _as_key(low: Any, high: Any) -> Any:
    """63 bits from two 32-bit words."""
    return (high >> 1) << 32 | low


class Ensemble:
    """A network of two-level PEs, lowered once for many trials. A start is true where a PE is high."""

    def __init__(self, network: Network, seed: int) -> None:
        self.key = seed_key(seed)
        self.plan = lower(network)
        for group in network.populations:
            planned = self.plan.groups[group.name]
            if not isinstance(planned, PopulationPlan) or planned.constants.low == planned.constants.high:
                raise InputError(
                    f"population {group.name!r} does not have two levels to choose from; "
                    "start it where you like with ns.with_initial, and compare the runs"
                )
        populations = self.plan.populations
        sizes = [group.size for group in populations]
        self.names = [group.name for group in populations]
        self.size = sum(sizes)
        self.own_start = np.concatenate([group.initial == group.constants.high for group in populations])
        self._stored_high = np.repeat([group.constants.high for group in populations], sizes)
        self._stored_low = np.repeat([group.constants.low for group in populations], sizes)

    @cached_property
    def simulator(self) -> Simulator:
        return Simulator(self.plan.network)

    @cached_property
    def pes(self) -> Array:
        return np.flatnonzero(self.plan.mask(self.names))

    @cached_property
    def _initial(self) -> State:
        return State.initial(self.plan)

    def random_starts(self, first: int, count: int = 1) -> Array:
        """The uniform starts of `count` trials, from trial number `first` on."""
        return _random_bits(self.key, first, count, self.size, _STARTS)

    def seed(self, trial: Any, twin: int = 0) -> Any:
        """The seed of a trial's clocks and noise, or of an array of trials."""
        return trial_seed(self.key, trial, twin)

    def keys(self, trials: Array, twin: int = 0) -> Array:
        """`seed_key` of each trial's seed."""
        if self.plan.deterministic:
            return np.zeros(len(trials), np.int64)  # nothing is drawn
        seeds = self.seed(trials, twin)
        return np.asarray(_as_key(*threefry(u32(seeds), seeds >> 32, 0, 0)))

    def bits(self, state: State) -> Array:
        """True for each PE that is high in `state`."""
        return np.asarray(state.outputs[self.pes] == self._stored_high)

    def outputs(self, bits: Array) -> Array:
        """The real outputs for `bits`."""
        low, high = levels(self.plan)
        return np.asarray(np.where(bits, high, low))

    def start(self, bits: Array, seed: int, state: State | None = None) -> Simulator:
        """Restart the shared simulator from tick 0, or from `state`, with `bits` as its outputs."""
        outputs = np.where(bits, self._stored_high, self._stored_low)
        self.simulator.restart(with_outputs(state or self._initial, self.pes, outputs), seed=seed)
        return self.simulator
