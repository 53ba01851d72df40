"""Joining PEs: an inbox at the end of each connection, and routes from each sender to its synapses."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from neurosim.engines.simpy.element import Inbox, Route, Sender
from neurosim.engines.simpy.guest import Guest, as_stored
from neurosim.engines.simpy.neuron import Neuron
from neurosim.engines.state import State
from neurosim.lowering.plan import Link, PythonPlan
from neurosim.network.connections import TEACH


def connect(link: Link, pes: Sequence[Sender], state: State, tally: list[int]) -> list[Inbox]:
    """Wire up one connection, with nothing latched yet. Gives the inboxes of built-in neurons, in order."""
    sources, targets, weights, delays = link.synapses
    traces = weights[:0]
    if link.learning is not None:
        weights, traces = state.weights[link.learned], state.traces[link.learned]
    starts = np.searchsorted(targets, np.arange(link.target.size + 1))
    inboxes, lists, offsets = [], np.empty(link.target.size, object), np.zeros(link.target.size, np.int64)
    for index, (start, stop) in enumerate(pairwise(starts.tolist())):
        pe, blank = pes[link.target.first + index], [0] * (stop - start)
        if isinstance(pe, Guest):
            port = link.connection.port
            lists[index] = pe.pe.inputs.setdefault(port, [])
            offsets[index] = len(lists[index])
            lists[index].extend(blank)
            pe.pe.weights.setdefault(port, []).extend(weights[start:stop].tolist())
            pe.pe.sources.setdefault(port, []).extend(sources[start:stop].tolist())
        elif isinstance(pe, Neuron):
            lists[index] = blank
            inboxes.append(
                Inbox(link, blank, weights[start:stop].tolist(), start, traces[start:stop].tolist())
            )
            (pe.lessons if link.connection.port == TEACH else pe.inboxes).append(inboxes[-1])

    keys = sources.astype(np.int64) << 16 | delays
    order = np.argsort(keys, kind="stable")
    keys, places = keys[order], (np.arange(len(keys)) + (offsets - starts[:-1])[targets])[order]
    lists, convert = lists[targets[order]], _converter(link, tally)
    for start, stop in pairwise([*np.flatnonzero(np.diff(keys, prepend=-1)).tolist(), len(keys)]):
        source, delay = divmod(int(keys[start]), 1 << 16)
        route = Route(delay, lists[start:stop].tolist(), places[start:stop].tolist(), convert)
        pes[link.source.first + source].routes.append(route)
    return inboxes


def _converter(link: Link, tally: list[int]) -> Callable[[Any], Any] | None:
    source, to_python = link.source, isinstance(link.target, PythonPlan)
    if isinstance(source, PythonPlan):
        return (
            None
            if to_python or source.output.format is None
            else as_stored(source, source.output.format, tally)
        )
    if not to_python:
        return None
    top, bottom = source.output.unit.as_integer_ratio()
    return (lambda raw: raw * top) if bottom == 1 else (lambda raw: raw * top / bottom)
