"""The record of a run."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from neurosim import limits
from neurosim.arrays import Array, whole_number
from neurosim.engines import oscillation
from neurosim.engines.cycles import advanced
from neurosim.engines.engine import Engine
from neurosim.engines.event_table import event_table
from neurosim.engines.recorder import Events, Recorder
from neurosim.engines.spikes import spike_times
from neurosim.engines.state import State
from neurosim.engines.verdicts import AttractorFinder, Outcome, Verdict
from neurosim.errors import FormatOverflowError, InputError
from neurosim.fixed.counters import Counts, describe
from neurosim.fixed.draws import seed_key
from neurosim.lowering.plan import GroupPlan, Plan, PythonPlan, Word
from neurosim.network.connections import Connection
from neurosim.network.network import Network
from neurosim.network.pe import PE
from neurosim.network.populations import Group

if TYPE_CHECKING:
    import pandas as pd

    from neurosim.engines.explain import Explanation

_LAPS_MEASURED = 5


class _ByGroup(dict[str, Array]):
    """Arrays by the name of a group, which can also be looked up by the group itself."""

    def __missing__(self, group: Any) -> Array:
        if not isinstance(group, Group):
            raise KeyError(group)
        return self[group.name]


@dataclass(eq=False, repr=False)
class Run:
    """The record of the ticks after `start`, up to and including `stop`. `simulate` and `Simulator.run` make one.

    Verdicts and counters cover all the ticks since 0, and not only those of this piece.

    Parameters
    ----------
    plan : Plan
        The network as the engine ran it.
    seed : int
        The seed of its draws.
    engine : str
        The engine that ran it.
    before, after : State
        The stored values at `start` and at `stop`.
    recorder : Recorder
        What was recorded.
    finder : AttractorFinder
        Finds the verdict when it is first asked for.
    known : Outcome, optional
        The verdict, if it needs no further proof.
    has_outside_parts : bool, default False
        True if Python PEs or outside processes took part. No engine can see their memory.
    is_archived : bool, default False
        True if it was stored with formats that are no longer chosen. It keeps its record, but cannot be replayed.
    python_before, python_after : dict of str to ndarray, optional
        The outputs of Python PEs at `start` and at `stop`.
    pes : dict of str to list of PE, optional
        The PEs of each Python population. They change if the simulator runs on.
    """

    plan: Plan
    seed: int
    engine: Engine
    before: State
    after: State
    recorder: Recorder
    finder: AttractorFinder
    known: Outcome | None = None
    has_outside_parts: bool = False
    is_archived: bool = False
    python_before: dict[str, Array] = field(default_factory=dict)
    python_after: dict[str, Array] = field(default_factory=dict)
    pes: dict[str, list[PE]] = field(default_factory=dict)

    @property
    def network(self) -> Network:
        """The network that was run."""
        return self.plan.network

    @property
    def start(self) -> int:
        """The tick that this piece began from."""
        return self.before.tick

    @property
    def stop(self) -> int:
        """The last tick that was run."""
        return self.after.tick

    @property
    def ticks(self) -> int:
        """The length of this piece, in ticks."""
        return self.stop - self.start

    @property
    def sweeps(self) -> float:
        """The length of this piece, in sweeps of the slowest population."""
        return self.ticks / self.network.sweep

    @cached_property
    def final(self) -> dict[str, Array]:
        """The outputs of each group at the end, by name."""
        return _ByGroup(self.plan.real_outputs(self.after.outputs), **self.python_after)

    @cached_property
    def states(self) -> dict[str, Array]:
        """The inner states at the end, by population: u, or a stochastic PE's latest probability of going high."""
        signals = self.plan.signals
        names = [group.name for group in self.plan.populations if group.state]
        stored = {name: signals[f"{name}.state"] for name in names}
        return _ByGroup({name: each.word.real(self.after.variables[each.place]) for name, each in stored.items()})

    @cached_property
    def weights(self) -> list[Array | sparse.csr_array]:
        """A matrix for each learning connection at the end, in the order that they were made."""
        return [link.matrix(self.after.weights[link.learned]) for link in self.plan.learners]

    @cached_property
    def raw_events(self) -> Events:
        """The recorded events as they are stored, those of inputs included."""
        return self.recorder.events()

    @cached_property
    def events(self) -> "pd.DataFrame":
        """A row for each change of an output: `tick`, `population`, `index` and `value`.

        Inputs appear only if `record` named them.
        """
        return event_table(self.plan, self.raw_events, self.recorder.listed)

    @cached_property
    def outcome(self) -> Outcome:
        """The verdict and its times. They are found on a copy of the run, which can take as long as the run did."""
        if self.has_outside_parts:
            return Outcome()
        return self.known or self.finder.outcome(self.after)

    @property
    def verdict(self) -> Verdict:
        """Where the run has ended up: "fixed-point", "converged", "limit-cycle" or "unsettled"."""
        return self.outcome.verdict

    @property
    def period(self) -> int | None:
        """The least exact repeat of the outputs, in ticks: 1 at rest, and None if unsettled.

        `settling` gives a smooth oscillation's own period, which may be far shorter.
        """
        return self.outcome.period

    @property
    def settled_at(self) -> int | None:
        """The tick from which the network has been at rest or on its cycle, and None if unsettled."""
        return self.outcome.settled_at

    @cached_property
    def amplitude(self) -> float | None:
        """The largest swing of any output, from its least to its greatest value, on a cycle.

        It is 0 at rest. An unsettled run has one only if it is in a steady, smooth oscillation, and else None.
        """
        if self.verdict.is_rest:
            return 0.0
        if self.period is None and self.smooth_period is None:
            return None
        ticks = self.period or self._measuring_ticks
        return float(oscillation.swings(self.plan, self.finder.start, self.after, ticks).max())

    @cached_property
    def smooth_period(self) -> float | None:
        """The measured period of a steady, smooth oscillation of analogue outputs, in ticks; else None."""
        is_analogue = any(group.constants.transfer.gain or self.plan.is_float for group in self.plan.populations)
        is_left_alone = self.stop > self.plan.steady_from and not (self.has_outside_parts or self.is_archived)
        if not (is_analogue and is_left_alone) or self.verdict.is_rest:
            return None
        try:
            return oscillation.smooth_period(self.plan, self.finder.start, self.after, self._measuring_ticks)
        except FormatOverflowError:
            return None

    @property
    def _measuring_ticks(self) -> int:
        """For how long to watch a copy of the run, as it goes on from its end."""
        elapsed = self.stop - max(self.finder.origin.tick, self.plan.steady_from)
        return elapsed if self.period is None else _LAPS_MEASURED * self.period

    @property
    def formats(self) -> dict[str, Word]:
        """The encoding of each signal, whether it was given or chosen."""
        return self.plan.formats

    @cached_property
    def counters(self) -> dict[str, Counts]:
        """Saturations, wraps and updates that rounded to zero, for each signal that can have any."""
        ledger = self.plan.ledger
        counts = self.after.loss_counts
        return {
            signal: Counts.of(ledger.formats[signal], overflows=counts[place], lost=counts[place + 1])
            for signal, place in ledger.counters.items()
        }

    @property
    def trace_ticks(self) -> Array:
        """The tick of each row of a trace."""
        return np.arange(self.start, self.stop + 1, self.recorder.every)

    def trace(self, signal: str | Group | Connection) -> Array:
        """Give a recorded signal over time.

        Parameters
        ----------
        signal : str, group or Connection
            A group, for its outputs; a variable, such as "name.state" or "name.current"; or a learning connection, for
            its weights. A second connection between the same groups is named "x->o#2".

        Returns
        -------
        ndarray
            A row, or a matrix of weights, for each of `trace_ticks`.
        """
        name = signal if isinstance(signal, str) else getattr(signal, "name", signal)
        if name in self.recorder.samples:
            return self._sampled_trace(name)
        group = self._recorded_group(name)
        if isinstance(group, PythonPlan):
            return self.recorder.outputs_over_time(group, self.python_before[group.name], self.start, self.stop)
        initial = self.before.outputs[group.pes]
        return self.recorder.outputs_over_time(group, initial, self.start, self.stop, group.output.real)

    def _recorded_group(self, name: Any) -> GroupPlan:
        if name not in self.recorder.kept:
            raise InputError(f"{name!r} was not recorded; run with record=[{name!r}]")
        return self.plan.groups[name]

    def _sampled_trace(self, name: str) -> Array:
        rows = self.recorder.samples[name]
        for link in self.plan.learners:
            if link.connection.name == name:
                limits.SAMPLES.check(len(rows) * link.source.size * link.target.size)
                matrices = np.zeros((len(rows), link.source.size, link.target.size), rows.dtype)
                matrices[:, link.synapses.sources, link.synapses.targets] = rows
                return link.word.real(matrices)
        return self.plan.signals[name].word.real(rows)

    def spikes(self, group: str | Group) -> "pd.DataFrame":
        """List a recorded group's spikes.

        Parameters
        ----------
        group : str or group
            PEs with two levels, which spike at each strike that leaves them high; or spike times, or a Poisson source.

        Returns
        -------
        pandas.DataFrame
            The `tick` and the `index` of each spike, in order. Spikes on adjacent ticks have a row each, though they
            make only one event; so has each spike of a Poisson count.
        """
        import pandas as pd

        planned = self._recorded_group(self.network[group].name)
        ticks, indices = spike_times(planned, self.raw_events, self.before, self.stop, seed_key(self.seed))
        return pd.DataFrame({"tick": ticks, "index": indices})

    def explain(self, population: str | Group, index: int | str, tick: int) -> "Explanation":
        """Show the latched inputs, the weights and the sum behind one PE's output. The run is replayed to find them.

        Parameters
        ----------
        population : str or Population
            A population of built-in neurons.
        index : int or str
            One of its PEs, by number or by label.
        tick : int
            A tick of this piece, after `start`.

        Returns
        -------
        Explanation
            What the PE had latched, and what it made of it.
        """
        from neurosim.engines.explain import explain, find_pe

        group, index = find_pe(self.plan, population, index)
        tick = whole_number(tick, "tick")
        if not self.start < tick <= self.stop:
            raise InputError(f"tick is {tick}; give one that the run computed, {self.start + 1} to {self.stop}")
        if self.has_outside_parts:
            raise InputError("a run with Python PEs or outside processes cannot be replayed; use its events")
        if tick > self.after.changed_at + self.plan.max_delay and not self.is_archived:
            # Nothing changed in this tick, or will by the end. Replaying a long rest would only replay its clocks.
            before = self.after.at(tick - 1, due=self.before.due)
            after = before.at(tick)
        else:
            before = advanced(self.finder.start, self.before, tick - 1 - self.start)
            after = advanced(self.finder.start, before, 1)
        return explain(self.plan, group, index, before, after, seed_key(self.seed))

    def summary(self) -> str:
        """The verdict, and a line for each signal with its format and its losses."""
        heading = f"{_counted(self.ticks, 'tick')} on the {self.engine} engine, seed {self.seed}"
        if self.recorder.kept:
            heading += f", {_counted(self.recorder.count(), 'event')} recorded"
        signals = [] if self.engine is Engine.FLOAT else describe(self.formats, self.counters)
        return "\n".join([f"{heading}: {self.outcome}", *signals])

    __repr__ = summary


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
