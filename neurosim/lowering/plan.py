"""The plan: a network as integers. Every execution reads this, and nothing else."""

from collections.abc import Container
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from neurosim.arrays import Array
from neurosim.fixed.exact import as_real
from neurosim.fixed.format import Fixed
from neurosim.fixed.rounding import Rounding
from neurosim.fixed.store import Store
from neurosim.lowering.clocks import NEVER, Timing
from neurosim.lowering.constants import HOLD_ON_TIE, THETA, Leak, NeuronConstants
from neurosim.lowering.formats.chosen import Chosen
from neurosim.lowering.store import Ledger
from neurosim.network.connections import TEACH, Connection, Synapses, with_values
from neurosim.network.network import Network
from neurosim.network.neurons import Stochastic
from neurosim.network.populations import Population
from neurosim.network.rules import STDP

UNKNOWN_PEAK = -1  # of a word that was stored with its unit alone
NO_TABLE = np.zeros(0, np.int64)
NO_SCHEDULE = np.zeros((0, 3), np.int64)


class Word(NamedTuple):
    """A signal's encoding: it is a whole number of `unit`s, from `-peak` to `peak` at most.

    Attributes
    ----------
    unit : Fraction
        The real value of one step.
    peak : int
        The most steps that it can have.
    format : Fixed or None
        The format that values are rounded into; None if nothing ever is.
    is_float : bool
        True on the float twin, which stores real values as they are.
    """

    unit: Fraction
    peak: int
    format: Fixed | None = None
    is_float: bool = False

    @classmethod
    def of(cls, format: Fixed) -> "Word":
        """Give the encoding of a format.

        Parameters
        ----------
        format : Fixed
            The format.

        Returns
        -------
        Word
            Its encoding.
        """
        return cls(format.step, max(format.high, -format.low), format)

    def real(self, raw: Array) -> Array:
        """Give the real values of stored ones.

        Parameters
        ----------
        raw : ndarray
            Stored values.

        Returns
        -------
        ndarray
            Their real values.
        """
        return raw.astype(float) if self.is_float else as_real(raw, self.unit)

    def __str__(self) -> str:
        if self.is_float:
            return "float64"
        if self.format is not None:
            return f"{self.format}, {self.format.rounding}, {self.format.overflow}"
        step = _step_text(self.unit)
        if self.peak == UNKNOWN_PEAK:
            return f"steps of {step}"
        return f"{self.peak.bit_length() + 1} {'bits' if self.peak else 'bit'} in steps of {step}"


def _step_text(unit: Fraction) -> str:
    """A fraction, with a large power of two in its denominator written as one."""
    power_of_two = unit.denominator & -unit.denominator
    exponent = power_of_two.bit_length() - 1
    odd_part = unit.denominator // power_of_two
    if exponent < 16:
        return str(unit)
    return f"2^-{exponent}/{odd_part}" if odd_part > 1 else f"2^-{exponent}"


FLOAT = Word(Fraction(1), 2**53, is_float=True)


class StoredSignal(NamedTuple):
    """Where a signal lies in a state: at `place` in the array `field`."""

    field: str
    place: Any
    size: int
    word: Word


class StoredValues(NamedTuple):
    """The fields of a state that hold the PEs' own values."""

    outputs: Array
    variables: Array
    weights: Array
    traces: Array


class Variable(NamedTuple):
    """One state variable of a population's PEs. One that does not leak needs only the first two fields."""

    word: Word
    initial: Array
    leak: Leak = Leak()
    gains: tuple[Array, ...] = ()  # its `keep` and `take`, which become parameters of each PE


class Learning(NamedTuple):
    """The constants of one connection's rule. The new weight is `store(whole * w + Δw)`."""

    whole: int
    store: Store
    least: int  # the rule's own clipping, which is no overflow
    greatest: int
    every: int = 1
    lagged: int = 0
    columns: int = 0  # of the grid that distances are measured on
    bilinear: int = 0  # 1 if Δw is a + b·x + c·w + d·x·w, with a to d the same for all of a PE's synapses
    period: int = 1  # for STDP: the ticks between strikes
    potentiation: int = 0  # for STDP: the gain on the trace `pre`
    depression: int = 0  # for STDP: the gain on the trace `post`


class LoweredRule(NamedTuple):
    """A rule as integers."""

    learning: Learning
    program: Array | None  # None for a rule that only Python can evaluate


@dataclass(eq=False)
class GroupPlan:
    """What inputs and populations have in common."""

    name: str
    first: int  # PEs are numbered through the whole network, in the order of its groups
    size: int
    output: Word
    initial: Array
    max_delay: int  # the longest delay from it; 0 if nothing hears it

    @property
    def pes(self) -> slice:
        return slice(self.first, self.first + self.size)

    def holds(self, pes: Array) -> Array:
        """True for each of `pes`, numbered through the whole network, that is in this group."""
        return (pes >= self.first) & (pes < self.first + self.size)


@dataclass(eq=False)
class InputPlan(GroupPlan):
    """At `times[k]`, the PEs `indices[starts[k]:starts[k + 1]]` take the `values` beside them."""

    times: Array
    starts: Array
    indices: Array
    values: Array
    last: int  # the tick of its last row

    @property
    def last_outputs(self) -> Array:
        """The outputs that it keeps once its table has ended."""
        outputs = self.initial.copy()
        changed, latest = np.unique(self.indices[::-1], return_index=True)
        outputs[changed] = self.values[::-1][latest]
        return outputs


@dataclass(eq=False)
class PoissonPlan(GroupPlan):
    """A Poisson source. `lowering/poisson.py` explains the fields."""

    least: int
    starts: Array
    shares: Array


@dataclass(eq=False)
class PopulationPlan(GroupPlan):
    """PEs with a built-in neuron. `bias`, each parameter and each variable's `initial` have an entry per PE."""

    timing: Timing
    constants: NeuronConstants
    net: Word
    ports: dict[str, Word]  # the sums besides the net input: of each current, the state port and the teach port
    bias: Array  # in units of `net`
    parameters: list[Array]
    variables: dict[str, Variable]
    table: Array
    schedule: Array

    @property
    def theta(self) -> Array:
        """In units of `net`; or of the state, for spiking PEs."""
        return self.parameters[THETA]

    @property
    def hold_on_tie(self) -> Array:
        """For threshold PEs: 1 where a tie keeps a high output high."""
        return self.parameters[HOLD_ON_TIE]

    @property
    def teach_input(self) -> Word | None:
        """The encoding of the sum on the teach port, if something is connected to it."""
        return self.ports.get(TEACH)

    @property
    def state(self) -> Word | None:
        """The encoding of the variable that users call the state, if the neuron has one."""
        return self.variables["state"].word if "state" in self.variables else None


@dataclass(eq=False)
class PythonPlan(GroupPlan):
    """A user's own PEs. `output` is how built-in neurons hear them."""

    timing: Timing
    description: Population
    counter: int


@dataclass(eq=False)
class Link:
    """A connection. Each product `weight * input * scale` is in the units of the sum on its port."""

    connection: Connection
    source: GroupPlan
    target: GroupPlan
    weights: Array  # laid out as `stored(connection.weights)`; real numbers if the target is Python
    word: Word
    scale: int
    port: str  # the sum that it adds to: "net", or one of its target's `ports`
    learning: Learning | None = None
    program: Array | None = None  # None for a rule that only Python can evaluate
    first: int = 0  # the number of its first synapse, among those that learn

    @property
    def is_stdp(self) -> bool:
        """True if it learns from the timing of spikes, and not by a polynomial."""
        return isinstance(self.connection.rule, STDP)

    @cached_property
    def synapses(self) -> Synapses:
        return self.connection.synapses(self.weights)

    @cached_property
    def places(self) -> Array:
        """Where each of `synapses` is among the stored weights."""
        if self.weights.ndim == 2:
            return np.asarray(self.synapses.sources * self.target.size + self.synapses.targets)
        numbered = with_values(self.connection.weights, np.arange(self.weights.size, dtype=np.int32))
        return np.asarray(numbered.tocsc().data)

    @property
    def learned(self) -> slice:
        """Its place among the synapses that learn."""
        return slice(self.first, self.first + len(self.synapses.weights))

    def matrix(self, raw: Array, dense: bool = False) -> Any:
        """The real weights, for stored ones beside `synapses`. It is sparse if the connection is, unless `dense`."""
        sources = self.synapses.sources
        targets = self.synapses.targets
        shape = self.connection.weights.shape
        if sparse.issparse(self.connection.weights) and not dense:
            return sparse.csr_array((self.word.real(raw), (sources, targets)), shape)
        matrix = np.zeros(shape, raw.dtype)
        matrix[sources, targets] = raw
        return self.word.real(matrix)


@dataclass(eq=False)
class Plan:
    """A whole network, lowered."""

    network: Network
    groups: dict[str, GroupPlan]
    links: list[Link]
    ledger: Ledger
    hyperperiod: int  # the ticks after which every clock and rule is in the same phase; NEVER if anything is random
    steady_from: int  # the tick at which inputs and schedules have reached their last rows
    python_only: list[str]  # why the compiled engine cannot run it
    chosen: Chosen = field(default_factory=Chosen)  # for the formats that were left open

    @property
    def size(self) -> int:
        return self.network.size

    @property
    def deterministic(self) -> bool:
        return self.hyperperiod < NEVER

    @cached_property
    def is_float(self) -> bool:
        """True for the float twin's plan."""
        return any(group.output.is_float for group in self.groups.values())

    @property
    def dtype(self) -> type:
        """The type of stored values."""
        return np.float64 if self.is_float else np.int64

    @cached_property
    def can_converge(self) -> bool:
        """True if it has open analogue signals, and no noise but that of its clocks."""
        if not self.chosen.sizes or self.has_python or self.sources:
            return False
        is_stochastic = any(isinstance(group.neuron, Stochastic) for group in self.network.populations)
        formats = [] if self.is_float else self.ledger.formats.values()
        return not is_stochastic and all(format.rounding is not Rounding.STOCHASTIC for format in formats)

    @cached_property
    def guarded(self) -> dict[str, int]:
        """The counter of each open format. A run stops if one of them overflows."""
        return {signal: place for signal, place in self.ledger.counters.items() if signal in self.chosen.formats}

    @cached_property
    def signals(self) -> dict[str, StoredSignal]:
        """Each group's outputs, each population's variables, and each learning connection's weights."""
        signals = {}
        for name, group in self.groups.items():
            signals[f"{name}.output"] = StoredSignal("outputs", group.pes, group.size, group.output)
        for group in self.populations:
            for row, (name, variable) in enumerate(group.variables.items()):
                signals[f"{group.name}.{name}"] = StoredSignal("variables", (row, group.pes), group.size, variable.word)
        for link in self.learners:
            signals[link.connection.name] = StoredSignal("weights", link.learned, len(link.synapses.weights), link.word)
        return signals

    def initial_values(self) -> StoredValues:
        """The values at tick 0."""
        outputs: Array = np.concatenate([group.initial for group in self.groups.values()], dtype=self.dtype)
        variable_count = max((len(population.variables) for population in self.populations), default=0)
        variables: Array = np.zeros((variable_count, self.size), self.dtype)
        for population in self.populations:
            for row, variable in enumerate(population.variables.values()):
                variables[row, population.pes] = variable.initial
        weights = np.concatenate([np.zeros(0, self.dtype), *(link.synapses.weights for link in self.learners)])
        rules = [link.connection.rule for link in self.links if link.connection.rule is not None]
        trace_count = max((len(rule.variables) for rule in rules), default=0)
        return StoredValues(outputs, variables, weights, np.zeros((len(weights), trace_count), self.dtype))

    @cached_property
    def generator_populations(self) -> list[PopulationPlan]:
        """The populations whose PEs keep generators of their own. Those move at every strike, even at rest."""
        return [population for population in self.populations if "generator" in population.variables]

    @cached_property
    def has_python(self) -> bool:
        """Whether some PEs are a user's own, whose memory no engine can see."""
        return bool(self.python_groups)

    @cached_property
    def python_groups(self) -> list[PythonPlan]:
        return [group for group in self.groups.values() if isinstance(group, PythonPlan)]

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(self.groups)

    @cached_property
    def population_names(self) -> frozenset[str]:
        return frozenset(group.name for group in self.network.populations)

    @cached_property
    def populations(self) -> list[PopulationPlan]:
        return [group for group in self.groups.values() if isinstance(group, PopulationPlan)]

    @cached_property
    def sources(self) -> list[PoissonPlan]:
        """The Poisson sources."""
        return [group for group in self.groups.values() if isinstance(group, PoissonPlan)]

    @cached_property
    def learners(self) -> list[Link]:
        return [link for link in self.links if link.learning is not None]

    @cached_property
    def max_delays(self) -> Array:
        """The longest delay from each PE's group."""
        return self.per_pe([group.max_delay for group in self.groups.values()], np.int32)

    @cached_property
    def max_delay(self) -> int:
        """The longest delay."""
        return max(group.max_delay for group in self.groups.values())

    def real_outputs(self, raw: Array) -> dict[str, Array]:
        """Each group's part of all the stored outputs, as real numbers."""
        outputs = {}
        for unit, pes, parts in self._stretches:
            values = raw[pes].copy() if self.is_float else as_real(raw[pes], unit)
            for name, part in parts:
                outputs[name] = values[part]
        return outputs

    @cached_property
    def _stretches(self) -> list[tuple[Fraction, slice, list[tuple[str, slice]]]]:
        """Neighbouring groups whose outputs have one unit, and the place of each among them."""
        stretches = []
        for unit, neighbours in groupby(self.groups.values(), lambda group: group.output.unit):
            groups = list(neighbours)
            first = groups[0].first
            parts = [(group.name, slice(group.first - first, group.pes.stop - first)) for group in groups]
            stretches.append((unit, slice(first, groups[-1].pes.stop), parts))
        return stretches

    def per_pe(self, values: Any, dtype: Any) -> Array:
        """A value for each PE, from one for each group."""
        return np.repeat(np.asarray(values, dtype), [group.size for group in self.groups.values()])

    def mask(self, names: Container[str]) -> Array:
        """True for each PE of the named groups."""
        return self.per_pe([name in names for name in self.groups], bool)

    @cached_property
    def formats(self) -> dict[str, Word]:
        """The encoding of every signal, given or chosen."""
        words = {}
        for name, group in self.groups.items():
            if isinstance(group, PopulationPlan):
                words[f"{name}.net"] = group.net
            words[f"{name}.output"] = group.output
        words |= {link.connection.name: link.word for link in self.links if not isinstance(link.target, PythonPlan)}
        return words | {signal: Word.of(format) for signal, format in self.ledger.formats.items()}
