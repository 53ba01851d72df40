"""Running a network: once with `simulate`, or step by step with a `Simulator`."""

import secrets
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from neurosim.arrays import Array, magnitude, number, numbers, per_pe
from neurosim.engines.building import build, choose_engine, plan_for
from neurosim.engines.convergence import DEFAULT_TOLERANCE
from neurosim.engines.duration import last_tick
from neurosim.engines.engine import Engine, Execution, Sink, Start
from neurosim.engines.event_table import event_table
from neurosim.engines.overflow import first_overflow, has_overflowed, overflow_error
from neurosim.engines.recorder import Events, Record, Recorder, in_order, plain_array
from neurosim.engines.run import Run
from neurosim.engines.state import State
from neurosim.engines.verdicts import AttractorFinder, Outcome
from neurosim.errors import InputError, at
from neurosim.fixed.draws import seed_key
from neurosim.lowering.outputs import encode_driven
from neurosim.lowering.plan import InputPlan, Plan, PythonPlan
from neurosim.lowering.ranges import input_peak
from neurosim.network.clocks import Sweeps
from neurosim.network.network import Network
from neurosim.network.pe import PE
from neurosim.network.populations import Group, Input

if TYPE_CHECKING:
    import pandas as pd
    import simpy

    from neurosim.engines.simpy.execution import SimpyExecution

Stream: TypeAlias = "Callable[[pd.DataFrame], object]"


def simulate(
    network: Network,
    ticks: int | Sweeps | None = None,
    seed: int | None = 0,
    *,
    sweeps: float | None = None,
    until: str | None = None,
    engine: str | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    record: Record = True,
    every: int = 1,
    stream: "Stream | None" = None,
) -> Run:
    """Run a network from tick 0.

    Parameters
    ----------
    network : Network
        The description to run.
    ticks : int or Sweeps, optional
        How long to run. Give this, or `sweeps`, or `until`.
    seed : int or None, default 0
        The seed of every draw. None draws a fresh one, which the run keeps.
    sweeps : float, optional
        How long to run, in sweeps of the slowest population.
    until : {"settled"}, optional
        Stop as soon as there is a verdict. `ticks` or `sweeps` is then a limit.
    engine : {"compiled", "simpy", "float"}, optional
        By default "compiled", unless some part of the network needs Python. "float" is the float twin: it runs the
        real equations in float64, with the same clocks, delays and draws, and ignores every format.
    tolerance : float, default 1e-4
        The share of its expected size by which an open analogue signal may move in a run that has "converged". With 0,
        that verdict is never given.
    record : bool or list, default True
        True keeps every event. False keeps only the final state, in constant memory. A list names the groups whose
        events to keep, and the variables, such as "name.state", and learning connections to sample.
    every : int, default 1
        The ticks between the rows of a trace.
    stream : callable, optional
        It is given the events as they come, in DataFrames of whole ticks.

    Returns
    -------
    Run
        The final state, the verdict, and what was recorded.

    Raises
    ------
    LimitError
        If a format that the network leaves open overflows.

    Examples
    --------
    >>> import neurosim as ns
    >>> net = ns.Network()
    >>> cell = net.population("cell", 1, ns.Leaky(10, "tanh"), bias=0.5)
    >>> _ = net.connect(cell, cell, [[-0.5]])
    >>> run = ns.simulate(net, until="settled", engine="float")
    >>> run.verdict, run.final["cell"].round(4).tolist()
    ('converged', [0.3252])
    """
    simulator = Simulator(network, seed, engine, tolerance=tolerance)
    return simulator.run(ticks, sweeps=sweeps, until=until, record=record, every=every, stream=stream)


class Simulator:
    """A network, lowered once, that can be run in pieces, copied, saved and resumed.

    Parameters
    ----------
    network : Network
        The description to run. Later changes to it have no effect here.
    seed : int or None, default 0
        The seed of every draw. None draws a fresh one.
    engine : {"compiled", "simpy", "float"}, optional
        By default "compiled", unless some part of the network needs Python. "float" is the float twin.
    tolerance : float, default 1e-4
        The share of its expected size by which an open analogue signal may move in a run that has "converged". With 0,
        that verdict is never given.

    Attributes
    ----------
    seed : int
        The seed in use.
    engine : str
        The engine in use.
    tolerance : float
        The tolerance in use.

    Examples
    --------
    >>> import neurosim as ns
    >>> net = ns.Network()
    >>> _ = net.population("u", 1, ns.Leaky(tau=2), bias=8)
    >>> simulator = ns.Simulator(net, engine="simpy")
    >>> [simulator.step().final["u"].item() for _ in range(3)]
    [4.0, 6.0, 7.0]
    """

    def __init__(
        self, network: Network, seed: int | None = 0, engine: str | None = None, *, tolerance: float = DEFAULT_TOLERANCE
    ) -> None:
        seed = secrets.randbits(63) if seed is None else seed
        seed_key(seed)  # a bad seed or tolerance is refused before the work of lowering
        _checked_tolerance(tolerance)
        chosen_engine = choose_engine(engine, network)
        plan = plan_for(chosen_engine, network)
        initial = State.initial(plan)
        self.__setstate__((chosen_engine, tolerance, plan, seed, initial, initial))

    def restart(
        self, state: State, plan: Plan | None = None, origin: State | None = None, seed: int | None = None
    ) -> None:
        """Go on from another state. The lab's studies use this.

        Parameters
        ----------
        state : State
            The stored values to go on from.
        plan : Plan, optional
            Another plan for them.
        origin : State, optional
            How far back verdicts may look. By default, to `state`.
        seed : int, optional
            Another seed.
        """
        if seed is not None:
            self._key = seed_key(seed)
            self.seed = int(seed)
        if plan is not None:
            self.plan = plan
            self._build = build(self.engine, plan)
        self._start: Start = partial(self._build, self._key)
        self._state = state
        self.origin = origin or state
        self.finder = AttractorFinder(self.plan, self._start, self.origin, self.tolerance)
        self._is_halfway = False  # true while the execution is ahead of `_state`
        is_quiet = state.tick > state.changed_at + self.plan.max_delay and not self.plan.generator_populations
        is_resting = is_quiet and not any(self.finder.trial(state))
        self._execution = None if is_resting else self._start(state)  # None once nothing can happen any more

    @property
    def network(self) -> Network:
        """The network as it is being run, with any damage that was injected."""
        return self.plan.network

    @property
    def state(self) -> State:
        """The stored values after the latest run."""
        return self._state

    @property
    def tick(self) -> int:
        """The last tick that was run."""
        return self._state.tick

    def __repr__(self) -> str:
        return f"<Simulator at tick {self.tick:,} on the {self.engine} engine: {self.network}>"

    def run(
        self,
        ticks: int | Sweeps | None = None,
        *,
        sweeps: float | None = None,
        until: str | None = None,
        record: Record = True,
        every: int = 1,
        stream: "Stream | None" = None,
    ) -> Run:
        """Run on. A call that fails or is interrupted leaves the simulator where it was.

        With Python PEs or outside processes, whose memory cannot be put back, it then refuses to go on.

        Parameters
        ----------
        ticks : int or Sweeps, optional
            How much longer to run. Give this, or `sweeps`, or `until`.
        sweeps : float, optional
            How much longer to run, in sweeps of the slowest population.
        until : {"settled"}, optional
            Stop as soon as there is a verdict. `ticks` or `sweeps` is then a limit.
        record : bool or list, default True
            True keeps every event, and False none. A list names the groups whose events to keep, and the variables,
            such as "name.state", and learning connections to sample.
        every : int, default 1
            The ticks between the rows of a trace.
        stream : callable, optional
            It is given the events as they come, in DataFrames of whole ticks.

        Returns
        -------
        Run
            The record of this piece.
        """
        if self._is_halfway:
            raise InputError("a run with Python PEs or outside processes stopped halfway; make a new Simulator")
        if until == "settled":
            self.require_plain("proven settled")
        stop = last_tick(self.finder, self.tick, ticks, sweeps, until)
        recorder = Recorder(self.plan, record, every, None if stream is None else partial(self._stream, stream))
        before = self._state
        python_before = self._python_outputs()
        outcome = None
        try:
            if until is not None:
                outcome, stop = self._search(stop, recorder)
            recorder.plan_samples(before.tick, stop)
            self._advance(stop, recorder)
        except BaseException:
            if not self._has_outside_parts:
                self.restart(before, origin=self.origin)
            raise
        return Run(
            self.plan,
            self.seed,
            self.engine,
            before,
            self._state,
            recorder,
            self.finder,
            known=outcome,
            has_outside_parts=self._has_outside_parts,
            python_before=python_before,
            python_after=self._python_outputs(),
            pes=self.pes,
        )

    def step(self) -> Run:
        """Run one tick."""
        return self.run(1)

    def copy(self, engine: str | None = None) -> Self:
        """Make an independent simulator at the same tick, with the same future.

        Parameters
        ----------
        engine : {"compiled", "simpy"}, optional
            The copy's engine, by default the same. The float twin has another future, so it cannot be swapped in.

        Returns
        -------
        Simulator
            The copy.
        """
        self.require_plain("copied")
        duplicate = object.__new__(type(self))
        vars(duplicate).update(vars(self))
        if engine is not None:
            duplicate.engine = choose_engine(engine, self.network)
        if (duplicate.engine is Engine.FLOAT) != self.plan.is_float:
            raise InputError("the float engine shares no state with the others; make a new Simulator for it")
        duplicate.restart(self._state, None if duplicate.engine is self.engine else self.plan, self.origin)
        return duplicate

    def __getstate__(self) -> tuple[Any, ...]:
        """All but the execution, whose views and generators would not survive pickling. It is started afresh."""
        self.require_plain("copied or pickled")
        return self.engine, self.tolerance, self.plan, self.seed, self.origin, self._state

    def __setstate__(self, parts: tuple[Engine, float, Plan, int, State, State]) -> None:
        self.engine, tolerance, plan, seed, origin, state = parts
        self.tolerance = _checked_tolerance(tolerance)
        self._has_outside_processes = False
        self.restart(state, plan, origin, seed)

    def require_plain(self, action: str) -> None:
        """Refuse an action if Python PEs or outside processes take part, since `state` leaves out their memory.

        Parameters
        ----------
        action : str
            What cannot be done, for the message.
        """
        if self._has_outside_parts:
            raise InputError(f"a run with Python PEs or outside processes cannot be {action}; run it for a set time")

    @property
    def _has_outside_parts(self) -> bool:
        return self.plan.has_python or self._has_outside_processes

    @property
    def env(self) -> "simpy.Environment":
        """The SimPy environment, for outside processes. Its time is the tick. No verdict is proven once it is used."""
        env = self._simpy().env
        self._has_outside_processes = True
        return env

    @property
    def pes(self) -> dict[str, list[PE]]:
        """The PEs of each Python population."""
        return {group.name: self._simpy().python_pes(group) for group in self.plan.python_groups}

    def outputs(self, group: str | Group) -> Array:
        """Give a group's outputs at this moment, which may be in the middle of a run on SimPy.

        Parameters
        ----------
        group : str or group
            An input or a population.

        Returns
        -------
        ndarray
            An output for each PE.
        """
        planned = self.plan.groups[self.network[group].name]
        if self.engine is not Engine.SIMPY or self._execution is None:
            return planned.output.real(self._state.outputs[planned.pes])
        outputs = plain_array([pe.output for pe in self._simpy().pes[planned.pes]])
        return outputs if isinstance(planned, PythonPlan) else planned.output.real(outputs)

    def drive(self, input: str | Group, values: ArrayLike) -> None:
        """Set an input's outputs at this moment, from an outside process or between runs, on SimPy.

        Parameters
        ----------
        input : str or Input
            The input to set.
        values : array_like
            One value, or one for each PE. If they are finer or larger than those in its table, it needs a format.
        """
        described = self.network[input]
        planned = self.plan.groups[described.name]
        with at(f"drive {planned.name!r}"):
            if not isinstance(planned, InputPlan):
                raise InputError("only an input can be driven; connect one to this population")
            given = per_pe(numbers(values, "values"), planned.size, "values")
            stored = encode_driven(given, planned.output)
            if isinstance(described, Input) and magnitude(given) > input_peak(described) * (1 + 1e-12):
                raise InputError("these values are larger than any in the input's table; give the input a format")
        self._simpy().drive(planned, np.arange(planned.size), stored)
        self._has_outside_processes = True

    def _simpy(self) -> "SimpyExecution":
        from neurosim.engines.simpy.execution import SimpyExecution

        if self.engine is Engine.SIMPY and self._execution is None:
            self._execution = self._start(self._state)
        if not isinstance(self._execution, SimpyExecution):
            raise InputError(
                f"outside processes are Python, which the {self.engine} engine cannot run; use engine='simpy'"
            )
        return self._execution

    def _python_outputs(self) -> dict[str, Array]:
        return {group.name: self.outputs(group.name) for group in self.plan.python_groups}

    def _stream(self, stream: Stream, events: Events) -> None:
        if self._execution is not None:
            self._check_overflow(self._execution)  # so that no value after an overflow gets out
        stream(event_table(self.plan, in_order(events), self.plan.population_names))

    def _check_overflow(self, execution: Execution) -> None:
        if not has_overflowed(self.plan, self._state, execution):
            return
        if self._has_outside_parts:
            raise overflow_error(self.plan, self._state, execution.state())
        raise first_overflow(self.plan, self._start, self._state, execution.state())

    def _search(self, limit: int, recorder: Recorder) -> tuple[Outcome | None, int]:
        """The verdict that holds by `limit`, if there is one, and the tick to stop at.

        The search may run past that tick. The simulator is then put back, to as late a state as can be used.
        """
        execution = self._execution
        before = self._state
        if execution is None:
            return None, self.tick
        sink = recorder.keep if recorder.kept and recorder.can_look_ahead else None
        outcome, checkpoint = self.finder.search(execution, limit, sink)
        self._check_overflow(execution)
        stop = limit if outcome is None else min(max(outcome.proven_at or 0, before.tick), limit)
        is_recorded = recorder.can_look_ahead and not recorder.is_full
        if is_recorded and execution.tick == stop:
            self._state = execution.state()
        elif is_recorded and _is_at_rest(execution):  # the ticks past `stop` did nothing
            self._state = execution.state().at(stop, due=before.due)
            self._execution = None
        else:
            self._state = checkpoint if is_recorded and before.tick < checkpoint.tick <= stop else before
            recorder.forget_after(self.tick)
            self._execution = self._start(self._state)
        return outcome, stop

    def _advance(self, stop: int, recorder: Recorder) -> None:
        execution = self._execution
        if execution is not None and (self.tick < stop or self._has_outside_processes):
            self._is_halfway = True
            self._execute(execution, stop, recorder, recorder.add if recorder.hears_events else None)
            self._state = execution.state()
            self._is_halfway = False
        for _ in recorder.samples_due(stop):  # nothing changes any more
            recorder.sample(partial(getattr, self._state))
        if self.tick != stop:
            self._state = self._state.at(stop)

    def _execute(self, execution: Execution, stop: int, recorder: Recorder, sink: Sink | None) -> None:
        """Run to `stop`, or until nothing more can happen."""
        execution.hears_sources = recorder.hears_sources
        if self._has_outside_processes:
            execution.advance(self.tick, sink)  # they may act before the next tick
        for tick in execution.slices(stop, "simulating"):
            for sample_tick in recorder.samples_due(tick):
                execution.advance(sample_tick, sink)
                recorder.sample(execution.live)
            execution.advance(tick, sink)
            self._check_overflow(execution)
            if tick < stop and not self._has_outside_processes and _is_at_rest(execution):
                self._execution = None
                return


def _is_at_rest(execution: Execution) -> bool:
    """True if no further tick would change or count anything."""
    return execution.is_quiet and not execution.plan.generator_populations and not any(execution.trial())


def _checked_tolerance(tolerance: float) -> float:
    share = number(tolerance, "tolerance", 0)
    if share >= 1:
        raise InputError(f"tolerance is {share}; give a share of a signal's size, below 1, such as 1e-4")
    return share
