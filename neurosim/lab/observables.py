"""What a run shows: its settling times, and its activity and overlaps over time."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from neurosim import limits
from neurosim.arrays import Array, numbers
from neurosim.engines.recorder import selected
from neurosim.engines.run import Run
from neurosim.errors import InputError
from neurosim.lowering.plan import GroupPlan, PopulationPlan, PythonPlan
from neurosim.network.populations import Group


def checked_run(run: object) -> Run:
    if not isinstance(run, Run):
        raise InputError(f"expected a run, not {type(run).__name__}; use ns.simulate, or a memory's .trace(probe).run")
    return run


def settling(run: Run) -> dict[str, str | float | None]:
    """Give a run's verdict and its times, as a dict that a trial of a sweep can return.

    Parameters
    ----------
    run : Run
        The run to describe.

    Returns
    -------
    dict
        `verdict`, and three times, each as `_ticks` and as `_sweeps`. `transient` ends where the attractor begins.
        `settling` is the same, but only for a run at rest. `period` is that of the outputs. For a smooth oscillation it
        is the oscillation's own, measured, even if the last bits recur much later or have not yet. A time that the run
        does not have is None.

    Examples
    --------
    >>> import neurosim as ns
    >>> net = ns.Network()
    >>> _ = net.population("o", 4, clock="sequential", bias=1)
    >>> times = ns.settling(ns.simulate(net, until="settled", engine="simpy"))
    >>> times["verdict"], times["settling_ticks"], times["settling_sweeps"]
    ('fixed-point', 4, 1.0)
    """
    checked_run(run)
    times = {
        "settling": run.settled_at if run.verdict.is_rest else None,
        "transient": run.settled_at,
        "period": _own_period(run),
    }
    result: dict[str, str | float | None] = {"verdict": str(run.verdict)}
    for name, ticks in times.items():
        result[f"{name}_ticks"] = ticks
        result[f"{name}_sweeps"] = None if ticks is None else ticks / run.network.sweep
    return result


def _own_period(run: Run) -> float | None:
    """The period of one turn of an oscillation, which may be a fraction of that of its last bits."""
    measured = run.smooth_period
    if measured is None or run.period is None:
        return measured or run.period
    turns = round(run.period / measured)  # a proven cycle holds a whole number of them
    return run.period / turns if turns > 1 else run.period


def activity(run: Run, population: str | Group | None = None) -> Array:
    """Give the share of PEs that are high, over time. PEs that have no levels count by their outputs.

    Parameters
    ----------
    run : Run
        It must have recorded the PEs' events.
    population : str or Population, optional
        By default, all populations together.

    Returns
    -------
    ndarray
        An entry for each of `run.trace_ticks`.
    """
    changes = _changes(run, _groups(run, population), low=0)
    return np.asarray(np.cumsum(changes.sum(axis=1)) / changes.shape[1])


def overlap(run: Run, patterns: ArrayLike, population: str | Group | None = None) -> Array:
    """Give the mean of pattern times output over time, with low as -1 and high as +1.

    Parameters
    ----------
    run : Run
        It must have recorded the PEs' events.
    patterns : array_like
        One pattern, or a row for each; of 0/1 or of -1/+1.
    population : str or Population, optional
        By default, all populations together.

    Returns
    -------
    ndarray
        A row for each of `run.trace_ticks`, and a column for each pattern if there are several.
    """
    changes = _changes(run, _groups(run, population), low=-1)
    row_count, size = changes.shape
    given = numbers(patterns, "patterns")
    if given.ndim not in (1, 2) or given.shape[-1] != size:
        raise InputError(f"patterns has shape {given.shape}; give {size} values for each pattern")
    if not (np.isin(given, (0, 1)).all() or np.isin(given, (-1, 1)).all()):
        raise InputError("patterns must be 0/1 or -1/+1; compare other data with a threshold first")
    limits.SAMPLES.check(row_count * given.size // size)
    sums: Array = changes @ np.where(given > 0, 1.0, -1.0).T
    np.cumsum(sums, axis=0, out=sums)
    sums /= size
    return sums


def require_recorded(run: Run, groups: list[GroupPlan]) -> None:
    for group in groups:
        if isinstance(group, PythonPlan):
            raise InputError(f"{group.name!r} is made of Python PEs; work from run.trace({group.name!r})")
        if group.name not in run.recorder.kept:
            raise InputError(f"{group.name!r} was not recorded; run with record=True, or name it there")


def _groups(run: Run, population: str | Group | None) -> list[GroupPlan]:
    network = checked_run(run).network
    described = network.populations if population is None else [network[population]]
    return [run.plan.groups[group.name] for group in described]


def _changes(run: Run, groups: list[GroupPlan], low: int) -> Any:
    """A sparse matrix whose running sums are the trace: the first outputs, and then the change in each later row.

    The two levels count as `low` and 1, and other outputs are real.
    """
    row_count = run.ticks // run.recorder.every + 1
    limits.SAMPLES.check(row_count)
    require_recorded(run, groups)
    is_chosen = run.plan.mask({group.name for group in groups})
    size = np.count_nonzero(is_chosen)
    events = selected(run.raw_events, is_chosen[run.raw_events.pes])
    columns = np.concatenate([np.arange(size), (is_chosen.cumsum() - 1)[events.pes]], dtype=np.int32)
    values = np.concatenate([run.before.outputs[is_chosen], events.values], dtype=float)
    values = _counted_as(low, groups, columns, values)
    row_ends = size + events.ticks.searchsorted(run.trace_ticks, "right")
    outputs = sparse.csr_array((values, columns, np.append(0, row_ends).astype(np.int32)), (row_count, size)).tocsc()
    # Each column now holds one PE's values in order of time.
    firsts = outputs.indptr[:-1]
    first_values = outputs.data[firsts]
    outputs.data = np.diff(outputs.data, prepend=0)
    outputs.data[firsts] = first_values
    return outputs.tocsr()


def _counted_as(low: int, groups: list[GroupPlan], columns: Array, stored: Array) -> Array:
    """Stored outputs, with two levels as `low` and 1. A dead PE may be at neither, and counts as 0."""
    sizes = [group.size for group in groups]
    constants = [group.constants if isinstance(group, PopulationPlan) else None for group in groups]
    lows = np.repeat([neuron.low if neuron else 0 for neuron in constants], sizes)[columns]
    highs = np.repeat([neuron.high if neuron else 0 for neuron in constants], sizes)[columns]
    units = np.repeat([float(group.output.unit) for group in groups], sizes)[columns]
    by_level = (stored == highs) + low * (stored == lows)
    return np.asarray(np.where(lows == highs, stored * units, by_level))
