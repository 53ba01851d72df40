"""The flat arrays that the kernels work on. Those that are read as lanes have room for that past their ends."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple, get_type_hints

import numpy as np

from neurosim.arrays import Array
from neurosim.lowering.constants import NeuronConstants
from neurosim.lowering.plan import Learning

# Clocks that only this engine has: of an input, of PEs that always strike together, and of a Poisson source.
INPUT = -1
LOCKSTEP = -2
SOURCE = -3
ABSENT = -1
LONG_AGO = -(2**17)  # a tick from which every delay has passed


class Span(NamedTuple):
    """A stretch of some shared array."""

    start: int = 0
    stop: int = 0


class ClockGroup(NamedTuple):
    """What the event queue schedules: an input, a population, or PEs in lockstep from one population or several."""

    first: int
    size: int
    clock: int
    timers: Span = Span()
    changes: Span = Span()  # of an input
    source: int = ABSENT  # its place in `SpikeArrays.sources`
    period: int = 1  # for PEs with timers of their own, only a guide to how many strike at once
    phase: int = 0  # of a group in lockstep
    in_line: int = 0  # 1 if all its PEs strike together, and lie side by side
    members: int = ABSENT  # for a group in lockstep that is not in line: where `Wiring.members` lists its PEs
    plain: int = 0  # 1 for threshold PEs that need only `low` and `high`, and nothing from `NeuronArrays`
    low: int = 0
    high: int = 0
    narrow: int = 0  # 1 for spiking PEs that `fire_narrow` serves
    populations: Span = Span()


class PopulationRecord(NamedTuple):
    """How a population fires. Its spans are of the arrays with the same names."""

    first: int
    size: int
    constants: NeuronConstants
    stride: int  # how many PEs fire at a time, before they learn
    parameter_count: int
    varies: int  # 0 if all its PEs have the same parameters
    leaks: Span
    table: Span
    schedule: Span
    rules: Span
    stdp: Span
    ports: int  # where `Memory.sums` has the sums on its ports, each with an entry per PE
    port_count: int
    teach_sums: int  # where it has those of the teach port
    scores: Span  # the sums that an arbiter compares


class RuleRecord(NamedTuple):
    """A connection with a polynomial rule. It only latches its inputs; a PE reads them when it fires."""

    learning: Learning
    scale: int
    row: int  # of `NeuronArrays.inputs`, that its products add to
    program: Span
    fans: int  # where its PEs' entries in `PlasticSynapses.fans` start
    gathers: int  # 0 if all its PEs read the same row of latches
    inputs: int  # where `Memory.sums` has that row; or else room to gather the inputs of a stride of PEs


class StdpRecord(NamedTuple):
    """A connection with STDP."""

    learning: Learning
    scale: int
    sums: int  # where `Memory.sums` has the sums that its products add to
    decays: Span
    fans: int  # where its PEs' entries in `SpikeArrays.fans` start
    latches: Span  # of `Memory.sums`
    fan_outs: int  # where its latches' entries in `SpikeArrays.fan_outs` start


class SourceRecord(NamedTuple):
    """A Poisson source, as in `PoissonPlan`."""

    least: int
    starts: Span
    shares: Span
    peak: int


# The synapses of one source that share a connection and a delay. An event adds `gain * weight * change` to
# `sums[base + target]`. With no targets they are 0, 1, 2...; with no weights each is 1.
BUNDLE = np.dtype(
    [(name, np.int32) for name in ("delay", "count", "targets", "weights")] + [("base", np.int64), ("gain", np.int64)],
    align=True,
)
SPREAD = 0  # the `delay` of a bundle whose synapses each have their own; its targets lie in the rows of `DelayRing`
WATCHED = -2  # the `weights` of a bundle that is one latch, whose changes are listed in `Memory.raised`
ARRIVAL = np.dtype([("bundle", BUNDLE), ("change", np.int64), ("tick", np.int64)], align=True)  # of an event
EVENT = np.dtype([(name, np.int64) for name in ("tick", "pe", "previous", "value")], align=True)  # as in `State.recent`


class Wiring(NamedTuple):
    """What never changes in a run."""

    groups: Array  # of `ClockGroup`
    first_bundle: Array  # of each PE; its bundles are in order of delay
    bundles: Array
    targets: Array
    weights: Array
    theta: Array  # of each plain PE
    hold_on_tie: Array
    max_delays: Array  # of each PE's group
    timers: Array
    members: Array
    change_times: Array  # the inputs' changes, as in `InputPlan`
    change_starts: Array
    change_indices: Array
    change_values: Array


class Bulk(NamedTuple):
    """A second copy of the synapses of some groups, for when many of their outputs change."""

    break_even: Array  # for each group, the events that cost as much as this; `NEVER` for a group that is not here
    first_tile: Array  # of each group
    starts: Array  # of each tile, in `sources` and `weights`
    targets: Array  # of each lane of each tile
    in_line: Array  # true for a tile whose targets are side by side
    dense: Array  # true for a tile whose rows all have the same sources, as dense weights do: those are listed once
    sources: Array  # lane by lane: the first synapse of each row of a tile, then the second
    weights: Array


class DelayRing(NamedTuple):
    """What is yet to be added to the PEs' sums, as rows of `Memory.sums` that have an entry per PE.

    An event of tick t with delay d goes to row `t % depth + d - 1`. There are `2 * depth` rows, so it need not wrap.
    """

    start: int
    depth: int
    width: int
    drained_at: int  # what was due by this tick is in the sums
    empty_at: int  # nothing is due after this tick


class Status(NamedTuple):
    """The single numbers of a run."""

    max_delay: int
    delay_ring: DelayRing
    key: int = 0
    tick: int = 0
    resumed_at: int = 0
    changed_at: int = 0
    written: int = 0  # events so far; event k is at k modulo the length of `Memory.events`
    kept: int = 0  # the first event that may not be overwritten
    sent: int = 0  # the first event that has yet to set out
    some_stuck: int = 0
    waiting: int = 0  # the groups in `Memory.waiting`
    raised: int = 0  # the latches in `Memory.raised`


class Memory(NamedTuple):
    """What every run changes."""

    status: Array  # one `Status`
    sums: Array  # each PE's net input from fixed weights; then other ports, arbiters' scores, latches, `DelayRing`
    outputs: Array
    changes: Array  # of the outputs in this tick, for `Bulk`
    in_bulk: Array  # true for a group whose next events are to be delivered in bulk
    unheard: Array  # true for a group whose events nobody will ask for
    waiting: Array  # the groups whose changes have yet to be delivered in bulk
    totals: Array  # scratch, for one tile
    stuck: Array  # 0 or 1
    due: Array  # each timer's next strike; for an input's first PE, its next change
    order: Array  # of turns within a sweep
    events: Array  # a ring
    passed: Array  # the bundles that each event has reached; `ABSENT` if it is delivered in bulk
    items: Array  # scratch: the PEs or events in hand
    results: Array  # scratch, beside `items`
    arrivals: Array  # scratch
    raised: Array  # the places in `sums` of the `WATCHED` latches that may not be 0
    is_raised: Array  # beside `sums`, if any latch is watched


# The rows of `NeuronArrays.inputs`: the net input, and from the next on a population's ports.
NET_ROW = 0
PORT_ROWS = 1


class NeuronArrays(NamedTuple):
    """What every PE needs that is more than a plain threshold. A network with none compiles none of their code."""

    populations: Array  # of `PopulationRecord`
    leaks: Array  # of `Leak`
    tables: Array
    schedules: Array
    parameters: Array  # these two have a column for each PE
    variables: Array
    loss_counts: Array  # a column for each lane; a count is the sum of its row
    inputs: Array  # these four are scratch, with a column for each PE of a stride
    previous_variables: Array
    gathered_parameters: Array
    gathered_variables: Array


class PlasticSynapses(NamedTuple):
    """The synapses that learn by polynomial rules. A network with none compiles none of their code."""

    rules: Array  # of `RuleRecord`
    programs: Array
    fans: Array  # where each PE's learning synapses start, rule by rule
    taps: Array  # the place in `sums` of each learning synapse's latched input
    weights: Array
    traces: Array
    steps: Array  # these three are scratch
    draws: Array
    scratch: Array


class SpikeArrays(NamedTuple):
    """Poisson sources and STDP. A network with neither compiles none of their code."""

    sources: Array  # of `SourceRecord`
    starts: Array
    shares: Array
    stdp: Array  # of `StdpRecord`
    decays: Array
    fans: Array  # where each PE's synapses start, connection by connection
    fan_outs: Array  # where each latch's entries in the next two start
    synapses: Array
    targets: Array
    weights: Array  # these two are shared with `PlasticSynapses`
    traces: Array
    active: Array  # for each source, from its first PE's place on: the indices of the PEs whose outputs are not 0
    active_counts: Array
    counts: Array  # scratch: the spikes of each PE so far in this tick
    dealt: Array  # scratch


class Watch(NamedTuple):
    """A state to stop at, looked for at the tick `first` and every `hyperperiod` ticks after it."""

    first: int
    hyperperiod: int
    flight_age: int  # the total age of its events in flight
    outputs: Array
    variables: Array
    weights: Array


def records(kind: type, rows: Sequence[Any]) -> Array:
    """Named tuples of integers as an array whose entries have the same attributes inside a kernel."""
    return np.array(rows, _dtype(kind))


@cache
def _dtype(kind: type) -> np.dtype[Any]:
    fields = get_type_hints(kind).items()
    return np.dtype([(name, np.int64 if field is int else _dtype(field)) for name, field in fields], align=True)


class ArrayPool:
    """One shared array, put together from pieces."""

    def __init__(self, *row_shape: int) -> None:
        self.pieces: list[Array] = []
        self.row_shape = row_shape
        self.size = 0

    def add(self, piece: Array) -> Span:
        """Append `piece`, and say where it will lie."""
        if len(piece):
            self.pieces.append(piece)
        self.size += len(piece)
        return Span(self.size - len(piece), self.size)

    def add_zeros(self, count: int) -> Span:
        """Append so many zeros."""
        return self.add(np.zeros(count, np.int8))

    def array(self, dtype: Any = np.int64) -> Array:
        """All the pieces, joined."""
        if len(self.pieces) == 1:  # no copy of what may be the largest array there is
            return np.require(self.pieces[0], dtype, ["C", "W"])
        return np.concatenate([np.zeros((0, *self.row_shape), dtype), *self.pieces], dtype=dtype, casting="unsafe")
