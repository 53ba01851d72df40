"""A `Network` as the host of its core sees it, in either form: how its real numbers become words, and come back."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from neurosim.arrays import Array, first_place, numbers, per_pe
from neurosim.errors import CheckError, InputError, unknown
from neurosim.fixed.draws import seed_key
from neurosim.limits import Limit
from neurosim.lowering.plan import Plan
from neurosim_hdl.board_run import BoardRun, RunRequest
from neurosim_hdl.design import Design
from neurosim_hdl.frames import Values
from neurosim_hdl.inputs import rows_of, stored_inputs
from neurosim_hdl.networks.design import NetworkDesign
from neurosim_hdl.networks.layout import TICK_BITS, NetworkLayout, PEGroup, count_name
from neurosim_hdl.networks.requests import one_run, own_run, random_tables, tables_in, ticks_of
from neurosim_hdl.networks.run import ReferenceRun
from neurosim_hdl.source import Source

REQUESTS = Limit(2**20, "requests in one run on a board", "run it in pieces")


class NetworkSource(Source):
    """Data has a row for each tick from 0, and a column for each input PE. Answers start at tick 1."""

    layout: NetworkLayout  # any of the core's: what a host sends and reads is the same in all

    def __init__(self, plan: Plan, seed: int) -> None:
        if plan.python_only:
            raise InputError(
                f"{plan.python_only[0]}, and so has no circuit; use built-in neurons, and rules of arithmetic"
            )
        if plan.sources:
            name = plan.sources[0].name
            raise InputError(f"{name!r} is a Poisson source, which has no circuit; give its spikes as an input")
        for link in plan.links:
            if link.is_stdp:
                raise InputError(
                    f"connection {link.connection.name!r} learns by STDP, which has no circuit; "
                    "learn in an engine, and export the network with those weights fixed"
                )
        self.plan = plan
        self.key = seed_key(seed)
        self.seed = int(seed)

    def encode(self, X: Any) -> Values:
        inputs = self.layout.inputs
        sizes = [group.size for group in inputs]
        values = rows_of(X, sum(sizes))
        tables = zip(inputs, np.hsplit(values, np.cumsum(sizes, dtype=int)), strict=False)
        stored = {group.label: stored_inputs(self.plan, group.plan.name, table) for group, table in tables}
        return one_run(self.layout, stored, len(values))

    def decode(self, responses: Values, X: Any) -> Array:
        check_ticks(responses, np.arange(1, len(responses["tick"]) + 1))
        return real_outputs(self.layout.layers, responses)

    def recall(self, X: Any) -> Array:
        requests = self.encode(X)
        ticks = len(requests["restart"])
        run = ReferenceRun(self.layout, self.plan, self.key, tables_in(self.layout, requests), ticks)
        return real_outputs(self.layout.layers, {layer.label: run.outputs(layer) for layer in self.layout.layers})

    def after_loading(self, other: Source) -> Source:
        """The core keeps its own units."""
        return self

    def run(self, design: Design, ask: Callable[[Values], Values], request: RunRequest) -> BoardRun:
        if not isinstance(design, NetworkDesign):
            return super().run(design, ask, request)
        layout = design.layout
        most = design.most_ticks(request.cycles)
        REQUESTS.check(request.ticks // most)
        held = {name: self._held(name, values) for name, values in request.inputs.items()}
        requests = own_run(layout, design.plan, request.start, request.ticks, most, held)
        responses = ask(requests)
        check_ticks(responses, request.start + np.cumsum(ticks_of(requests)))
        last = {name: rows[-1:] for name, rows in responses.items()}
        outputs = {layer.plan.name: real_outputs([layer], last)[0] for layer in layout.layers}
        counts = {
            layer.plan.name: responses[count_name(layer)][:, : layer.size].sum(axis=0) for layer in layout.counted
        }
        return BoardRun(request.start + request.ticks, outputs, counts)

    def _held(self, name: str, values: Any) -> Array:
        """The stored values of an input that is held steady."""
        sizes = {group.plan.name: group.size for group in self.layout.inputs}
        if name not in sizes:
            raise unknown("input", name, sizes)
        return stored_inputs(self.plan, name, per_pe(numbers(values, name), sizes[name], name))

    def examples(self, rng: np.random.Generator, count: int) -> Any:
        inputs = self.layout.inputs
        return real_outputs(inputs, random_tables(self.layout, rng, count)) if inputs else np.zeros((count, 0))

    def describe(self) -> str:
        """Users' names appear only here, in a block of plain text."""
        lines = [
            f"    {group.label}: {group.plan.name!r}, {group.size} PEs, from {group.extremes[0]} to "
            f"{group.extremes[1]} in steps of {group.plan.output.unit}"
            for group in self.layout.groups
        ]
        return "\n".join(["The network's parts have these names. Keep each input within its range.\n", *lines])


def check_ticks(responses: Values, due: Array) -> None:
    """Raise `CheckError` unless the responses are those of the ticks `due`."""
    ticks = responses["tick"][:, 0]
    astray = ticks != due % 2**TICK_BITS
    if astray.any():
        (row,) = first_place(astray)
        raise CheckError(f"response {row} is for tick {ticks[row]}: the core was reset or lost a request; run it again")


def real_outputs(groups: Sequence[PEGroup], raw: Values) -> Array:
    return np.hstack([group.plan.output.real(raw[group.label][:, : group.size]) for group in groups])
