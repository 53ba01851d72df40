"""One group's part of a run, as rasters, animations and waveforms read it."""

from collections.abc import Sequence

from neurosim.arrays import Array
from neurosim.engines.recorder import Events
from neurosim.engines.run import Run
from neurosim.lowering.plan import GroupPlan, PopulationPlan, PythonPlan


def initial_outputs(run: Run, group: GroupPlan) -> Array:
    """The stored outputs at the start of the run; for Python PEs, whatever they gave."""
    if isinstance(group, PythonPlan):
        return run.python_before[group.name]
    return run.before.outputs[group.pes]


def group_events(run: Run, group: GroupPlan) -> Events:
    """The group's events, with its PEs numbered from 0."""
    events = run.raw_events
    own = group.holds(events.pes)
    return Events(events.ticks[own], events.pes[own] - group.first, events.values[own])


def two_levels(group: GroupPlan) -> tuple[int, int] | None:
    """The stored low and high outputs, if the group's PEs have just those."""
    if isinstance(group, PopulationPlan) and group.constants.low != group.constants.high:
        return group.constants.low, group.constants.high
    return None


def pe_labels(run: Run, group: GroupPlan) -> Sequence[str] | None:
    return getattr(run.network[group.name], "labels", None)
