"""Requests for a network's core, made from tables of inputs."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from neurosim.arrays import Array
from neurosim.lowering.plan import InputPlan, Plan
from neurosim_hdl.frames import Values
from neurosim_hdl.networks.layout import NetworkLayout, input_plans, padded


def requests_of(layout: NetworkLayout, tables: Values, ticks: Array, restarts: Array) -> dict[str, Array]:
    """Request k holds row k of each input's table for `ticks[k]` ticks. It starts from tick 0 if `restarts[k]`."""
    beats = layout.request.beats
    input_fields = layout.request.fields[: len(layout.inputs)]
    requests = {field.name: padded(tables[field.name], beats * field.count) for field in input_fields}
    for name, values in ("restart", restarts), ("repeats", ticks - 1):
        requests[name] = np.repeat(np.asarray(values, np.int64)[:, None], beats, axis=1)
    return requests


def one_run(layout: NetworkLayout, tables: Values, rows: int) -> dict[str, Array]:
    """A run from tick 0, with a request for each tick."""
    return requests_of(layout, tables, np.ones(rows, np.int64), np.arange(rows) == 0)


def ticks_of(requests: Values) -> Array:
    return np.asarray(requests["repeats"][:, -1] + 1)


def runs_in(requests: Values) -> Iterator[Values]:
    """The requests from each restart to the next."""
    restarts = np.flatnonzero(requests["restart"][1:, -1]) + 1
    for start, stop in pairwise([0, *restarts.tolist(), len(requests["restart"])]):
        yield {name: rows[start:stop] for name, rows in requests.items()}


def tables_in(layout: NetworkLayout, requests: Values) -> dict[str, Array]:
    """Each input's values, with a row for each tick that `requests` run."""
    ticks = ticks_of(requests)
    return {group.label: np.repeat(requests[group.label][:, : group.size], ticks, axis=0) for group in layout.inputs}


def own_tables(layout: NetworkLayout, plan: Plan, ticks: Array) -> dict[str, Array]:
    """The values that the network's own inputs have at each of `ticks`, which rise."""
    labels = {group.plan.name: group.label for group in layout.inputs}
    return {labels[group.name]: _values_at(group, ticks) for group in input_plans(plan)}


def own_length(plan: Plan) -> int:
    """The ticks of a network's own run: enough for its input tables, its delays and four sweeps."""
    return plan.steady_from + 2 * plan.max_delay + max(math.ceil(4 * plan.network.sweep), 32)


def own_run(layout: NetworkLayout, plan: Plan, start: int, ticks: int, most: int, held: Values) -> dict[str, Array]:
    """Few requests, of at most `most` ticks each, that play the network's own inputs on from tick `start`.

    The inputs that are named in `held` keep the stored values given there instead.
    """
    stop = start + ticks
    times = [group.times for group in input_plans(plan) if group.name not in held]
    changes = [due[(due > start) & (due < stop)] for due in times]
    firsts = np.unique(np.concatenate([np.arange(start, stop, most), *changes])).astype(np.int64)
    tables = own_tables(layout, plan, firsts)
    for group in layout.inputs:
        if group.plan.name in held:
            tables[group.label][:] = held[group.plan.name]
    return requests_of(layout, tables, np.diff(firsts, append=stop), firsts == 0)


def random_tables(layout: NetworkLayout, rng: np.random.Generator, rows: int) -> dict[str, Array]:
    """Stored values of every size, the extremes first. Some rows last, so that slow PEs answer them."""
    chosen = np.r_[0, 1, 2 + np.cumsum(rng.random(rows) < 0.6)][:rows]
    tables = {}
    for group in layout.inputs:
        low, high = group.extremes
        table = rng.integers(low, high, (rows + 3, group.size), endpoint=True)
        column = (len(table), 1)
        table >>= rng.integers(0, max(high, -low, 1).bit_length(), column) * rng.integers(0, 2, column)
        table[0] = high
        table[1] = low
        table[4::8] = rng.choice([low, high], table[4::8].shape)
        tables[group.label] = table[chosen]
    return tables


def _values_at(group: InputPlan, ticks: Array) -> Array:
    table = np.empty((len(ticks), group.size), np.int64)
    values = group.initial.astype(np.int64)
    applied = 0
    for row, due in enumerate(np.searchsorted(group.times, ticks, "right").tolist()):
        for change in range(applied, due):
            part = slice(*group.starts[change : change + 2])
            values[group.indices[part]] = group.values[part]
        applied = due
        table[row] = values
    return table
