"""A user's own PE, as a process of the SimPy engine."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np

from neurosim.arrays import number
from neurosim.engines.simpy.element import Element
from neurosim.fixed.draws import USER, draw32
from neurosim.fixed.format import Fixed
from neurosim.lowering.plan import PythonPlan
from neurosim.network.pe import PE


class Guest(Element):
    pe: PE

    def start(self, group: PythonPlan, key: int) -> None:
        """Let the PE set itself up. Its ports are in place, but nothing is latched yet."""
        pe = self.pe
        pe.index, pe.tick = self.number - group.first, 0
        pe.output = _initial_output(group, pe.index)
        pe.random = lambda index=0: draw32(key, USER, self.number, pe.tick, index) / 2**32  # type: ignore[misc]
        pe.start()
        self.output = deepcopy(pe.output)

    def fire(self, tick: int) -> Any:
        self.pe.tick = tick
        self.pe.output = self.pe.fire()
        return deepcopy(self.pe.output)  # a PE may go on to change, in place, what it has sent

    def differs(self, output: Any) -> bool:
        return not _same(output, self.output)


def new_pe(group: PythonPlan, index: int) -> PE:
    given = group.description.neuron
    pe: PE = (
        given() if isinstance(given, type) else deepcopy(given if isinstance(given, PE) else given[index])
    )
    pe.inputs, pe.weights, pe.sources = {}, {}, {}
    return pe


def as_stored(group: PythonPlan, format: Fixed, tally: list[int]) -> Callable[[Any], int]:
    """How built-in neurons hear the outputs of `group`."""

    def convert(output: Any) -> int:
        value = number(output, f"population {group.name!r} feeds built-in neurons, so its output")
        raw, overflows = format.raw_counted(value)
        tally[group.counter] += overflows
        return int(raw)

    return convert


def _initial_output(group: PythonPlan, index: int) -> Any:
    """A list or an array with an entry per PE is shared out; anything else is the output of every PE."""
    initial = group.description.initial
    if isinstance(initial, np.ndarray) and initial.shape == (group.size,):
        return initial[index].item() if initial.dtype != object else initial[index]
    if isinstance(initial, list) and len(initial) == group.size:
        return deepcopy(initial[index])
    return 0 if initial is None else deepcopy(initial)


def _same(left: Any, right: Any) -> bool:
    if isinstance(left, np.ndarray) or isinstance(right, np.ndarray):
        return type(left) is type(right) and np.array_equal(left, right)
    try:
        return bool(left == right)
    except ValueError:  # containers of arrays: sending again does no harm
        return False
