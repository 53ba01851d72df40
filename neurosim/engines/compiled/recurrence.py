"""A quick test of whether a run has come back to a watched state."""

from neurosim.arrays import Array
from neurosim.engines.compiled.layout import Memory, NeuronArrays, PlasticSynapses, Watch, Wiring
from neurosim.jit import scalar


@scalar
def resembles(
    wiring: Wiring,
    memory: Memory,
    neurons: NeuronArrays | None,
    narrow: NeuronArrays | None,
    plastic: PlasticSynapses | None,
    watch: Watch,
) -> bool:
    """True if the run may be in the watched state. It misses no recurrence, and the caller makes the full test."""
    if not _starts_with(memory.outputs, watch.outputs):
        return False
    if neurons is not None:  # noqa: SIM102 (Numba drops this branch only if the test stands alone)
        if not _same_variables(neurons, watch):
            return False
    if narrow is not None:  # noqa: SIM102
        if not _same_variables(narrow, watch):
            return False
    if plastic is not None:  # noqa: SIM102
        if not _starts_with(plastic.weights, watch.weights):
            return False
    return _flight_age(wiring, memory) == watch.flight_age


@scalar
def _same_variables(neurons: NeuronArrays, watch: Watch) -> bool:
    row = 0
    while row < len(watch.variables) and _starts_with(neurons.variables[row], watch.variables[row]):
        row += 1
    return row == len(watch.variables)


@scalar
def _starts_with(values: Array, start: Array) -> bool:
    index = 0
    while index < len(start) and values[index] == start[index]:
        index += 1
    return index == len(start)


@scalar
def _flight_age(wiring: Wiring, memory: Memory) -> int:
    """The total age of the events that will still be on their way after the next tick."""
    status = memory.status[0]
    total = 0
    for number in range(status.written - 1, status.kept - 1, -1):
        event = memory.events[number & (len(memory.events) - 1)]
        age = status.tick + 1 - event.tick
        if age >= status.max_delay:
            break
        if age < wiring.max_delays[event.pe]:
            total += age
    return total
