"""Activity, overlap and energy over a run. Each has an entry for each of `run.trace_ticks`."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from neurosim import limits
from neurosim.arrays import Array, numbers
from neurosim.engines.run import Run
from neurosim.engines.verdicts import Verdict
from neurosim.errors import InputError
from neurosim.lowering.firing import STOCHASTIC, THRESHOLD
from neurosim.lowering.plan import GroupPlan, InputPlan, Link, PopulationPlan, PythonPlan
from neurosim.network.connections import NET, with_values
from neurosim.progress import progress

_CHUNK = 1 << 20  # outputs at a time


class _History(NamedTuple):
    """A signal of each PE: its first values, and a sparse row of changes for each row of a trace."""

    first: Array
    changes: Any

    def weighted(self, weights: Array) -> Array:
        return np.asarray(self.first @ weights + np.cumsum(self.changes @ weights, axis=0))


def settling(run: Run) -> dict[str, Any]:
    """The verdict and its times, in ticks and in sweeps: a result that a trial of a sweep can return.

    The transient ends where the attractor begins. Only a run at a fixed point has a settling time.
    """
    rest = run.settled_at if run.verdict is Verdict.FIXED_POINT else None
    result: dict[str, Any] = {"verdict": str(run.verdict)}
    for name, ticks in (("settling", rest), ("transient", run.settled_at), ("period", run.period)):
        sweeps = None if ticks is None else ticks / run.network.sweep
        result |= {f"{name}_ticks": ticks, f"{name}_sweeps": sweeps}
    return result


def activity(run: Run, population: Any = None) -> Array:
    """The share of PEs that are high, in one population or all. PEs with no levels count by their outputs."""
    history = _history(run, _groups(run, population), lambda group, raw: _graded(group, raw, low=0))
    return history.weighted(np.ones(len(history.first))) / len(history.first)


def overlap(run: Run, patterns: Any, population: Any = None) -> Array:
    """The mean of pattern times output, with low as -1 and high as +1. Each pattern has a column."""
    history = _history(run, _groups(run, population), lambda group, raw: _graded(group, raw, low=-1))
    given, size = numbers(patterns, "patterns"), len(history.first)
    if given.ndim not in (1, 2) or given.shape[-1] != size:
        raise InputError(f"patterns has shape {given.shape}; give {size} values for each pattern")
    if not (np.isin(given, (0, 1)).all() or np.isin(given, (-1, 1)).all()):
        raise InputError("patterns must be 0/1 or -1/+1; compare other data with a threshold first")
    limits.SAMPLES.check(history.changes.shape[0] * given.size // size)
    return history.weighted(np.where(given > 0, 1.0, -1.0).T) / size


def energy(run: Run) -> Array:
    """`-½ Σ w_ij·o_i·o_j - Σ (bias_j + drive_j - theta_j)·o_j`, `drive` being the sum from inputs.

    It is taken of the outputs as they are, whatever is still in flight.
    """
    plan, linear = run.plan, np.zeros(run.plan.size)
    links = [link for link in plan.links if link.connection.port == NET]
    for description in run.network.populations:
        group = plan.groups[description.name]
        if not isinstance(group, PopulationPlan) or group.cell.kind not in (THRESHOLD, STOCHASTIC):
            raise InputError(f"{group.name!r} has no energy; only threshold and stochastic PEs do")
        linear[group.pes] = (group.net.real(group.bias) - description.neuron.thetas) * float(group.output.unit)
    for link in plan.learners:
        if link.connection.name not in run.recorder.samples:
            raise InputError(f"{link.connection.name!r} learns; record its weights as well as every group")
    first, changes = _history(run, plan.groups.values(), lambda _, raw: raw)
    moved = np.diff(changes.indptr) > 0
    moved[slice(None) if plan.learners else 0] = True
    rows, step = np.flatnonzero(moved), max(_CHUNK // plan.size, 1)
    couplings, energies = [_coupling(run, link) for link in links], np.empty(len(rows))
    with progress("summing the energy", len(rows)) as report:
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            outputs = first + changes[chunk].toarray().cumsum(axis=0)
            energies[start : start + step] = -outputs @ linear - sum(each(outputs, chunk) for each in couplings)
            first = outputs[-1]
            report(start + step)
    return np.asarray(energies[moved.cumsum() - 1])


def _coupling(run: Run, link: Link) -> Callable[[Array, Array], Array]:
    """One connection's part of the energy. Integers are summed first, so that equal energies stay equal."""
    unit = link.word.unit * link.source.output.unit * link.target.output.unit
    top, bottom = (unit if isinstance(link.source, InputPlan) else unit / 2).as_integer_ratio()
    matrix = with_values(link.connection.weights, link.weights.astype(float))

    def term(outputs: Array, rows: Array) -> Array:
        senders, receivers = outputs[:, link.source.pes], outputs[:, link.target.pes]
        if link.learning is None:
            totals = np.einsum("tj,tj->t", senders @ matrix, receivers)
        else:
            (sources, targets, _, _), weights = link.synapses, run.recorder.samples[link.connection.name]
            pairs = zip(senders, receivers, rows, strict=True)
            totals = np.array([(x[sources] * o[targets]) @ weights[row] for x, o, row in pairs])
        return np.asarray(totals * float(top) / float(bottom))

    return term


def _groups(run: Run, population: Any) -> list[GroupPlan]:
    described = run.network.populations if population is None else [run.network[population]]
    return [run.plan.groups[group.name] for group in described]


def _graded(group: GroupPlan, raw: Array, low: int) -> Array:
    if not isinstance(group, PopulationPlan) or group.cell.low == group.cell.high:
        return group.output.real(raw)
    return np.select([raw == group.cell.high, raw == group.cell.low], [1, low])  # a dead PE may be neither


def _history(run: Run, groups: Iterable[GroupPlan], signal: Callable[[GroupPlan, Array], Array]) -> _History:
    """Built from the events, so that a long run of a large network needs no table of all its outputs."""
    every, events = run.recorder.every, run.raw_events
    limits.SAMPLES.check(rows := run.ticks // every + 1)
    firsts, blocks = [], []
    for group in groups:
        if isinstance(group, PythonPlan):
            raise InputError(f"{group.name!r} is made of Python PEs; work from run.trace({group.name!r})")
        if group.name not in run.recorder.kept:
            raise InputError(f"{group.name!r} was not recorded; run with record=True, or name it there")
        pes, row = events.pes - group.first, -((run.start - events.ticks) // every)
        own = np.flatnonzero((pes >= 0) & (pes < group.size) & (row < rows))
        own = own[np.argsort(pes[own], kind="stable")]
        first = signal(group, run.before.outputs[group.pes]).astype(float)
        pes, values = pes[own], signal(group, events.values[own].astype(np.int64))
        previous = np.where(np.diff(pes, prepend=-1) == 0, np.roll(values, 1), first[pes])
        firsts.append(first)
        blocks.append(sparse.csr_array((values - previous, (row[own], pes)), (rows, group.size)))
    return _History(np.concatenate(firsts), sparse.hstack(blocks, format="csr"))
