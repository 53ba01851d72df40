"""Firing every PE that is more than a plain threshold, with the steps of `lowering/`."""

from typing import Any

from neurosim.arrays import Array
from neurosim.engines.compiled.layout import (
    NET_ROW,
    PORT_ROWS,
    Memory,
    NeuronArrays,
    PlasticSynapses,
)
from neurosim.engines.compiled.plasticity import add_products, learn
from neurosim.fixed.store import RngCounter
from neurosim.jit import kernel, scalar
from neurosim.jit.intrinsics import i64
from neurosim.jit.lanes import LANES, load, store, wide
from neurosim.jit.rows import columns
from neurosim.lowering.constants import STATE, LocalMemory
from neurosim.lowering.firing import ARBITER, fire
from neurosim.lowering.neurons.winner_take_all import winner


@kernel
def fire_general(
    group: Any,
    memory: Memory,
    neurons: NeuronArrays,
    plastic: PlasticSynapses | None,
    count: int,
    tick: int,
    forced: int,
) -> bool:
    """Fire the first `count` PEs of `memory.items`, which are of `group`, leaving their outputs in `memory.results`.

    Returns true if a variable or a weight changed. The PEs go a stride at a time: all of a stride fire, and then all
    learn, since one PE may have too few synapses to fill a vector.
    """
    status = memory.status[0]
    number = group.populations.start
    changed = False
    start = 0
    while start < count:
        population = neurons.populations[number]
        learns = population.rules.start < population.rules.stop
        one_by_one = learns and (status.some_stuck or not group.in_line)
        population_stop = min(population.first + population.size - group.first, count)
        stop = min(start + (1 if one_by_one else population.stride), population_stop)
        pes = memory.items[start:stop]
        results = memory.results[start:stop]
        first = i64(pes[0])
        number += stop == population_stop
        start = stop
        if population.constants.kind == ARBITER:
            results[0] = winner(memory.sums[population.scores.start : population.scores.stop])
            continue
        if learns and memory.stuck[first]:
            continue

        in_line = group.in_line != 0
        rng = RngCounter(status.key, first, tick, forced)
        _gather_inputs(population, memory, neurons.inputs, pes, in_line)
        if learns or not changed:
            keep_variables(population, neurons, pes)
        if plastic is not None:
            for rule in plastic.rules[population.rules.start : population.rules.stop]:
                add_products(plastic, memory.sums, rule, first - population.first, neurons.inputs[rule.row, : len(pes)])
        _fire_stride(population, memory, neurons, pes, in_line, results, rng)
        changed = changed or variables_changed(population, neurons, pes)
        if plastic is not None:
            for rule in plastic.rules[population.rules.start : population.rules.stop]:
                outputs = memory.outputs[first:] if rule.learning.lagged else results
                states = neurons.previous_variables[STATE] if rule.learning.lagged else neurons.variables[STATE, first:]
                loss_counts = neurons.loss_counts[:, 0]
                changed |= learn(plastic, memory.sums, loss_counts, population, rule, len(pes), outputs, states, rng)
    return changed


@scalar
def _gather(values: Array, pes: Array, in_line: bool, gathered: Array) -> None:
    if in_line:  # so this loop vectorises
        neighbours = values[pes[0] :]
        for item in range(len(pes)):
            gathered[item] = neighbours[item]
    else:
        for item in range(len(pes)):
            gathered[item] = values[pes[item]]


@scalar
def _gather_rows(matrix: Array, row_count: int, pes: Array, gathered: Array) -> None:
    for row in range(row_count):
        for item in range(len(pes)):
            gathered[row, item] = matrix[row, pes[item]]


@scalar
def _gather_inputs(population: Any, memory: Memory, inputs: Array, pes: Array, in_line: bool) -> None:
    _gather(memory.sums, pes, in_line, inputs[NET_ROW])
    for port in range(population.port_count):
        sums = memory.sums[population.ports + port * population.size - population.first :]
        _gather(sums, pes, in_line, inputs[PORT_ROWS + port])


@scalar
def keep_variables(population: Any, neurons: NeuronArrays, pes: Array) -> None:
    """Copy the variables of `pes` to `neurons.previous_variables`."""
    _gather_rows(neurons.variables, population.constants.variable_count, pes, neurons.previous_variables)


@scalar
def variables_changed(population: Any, neurons: NeuronArrays, pes: Array) -> bool:
    """True if the variables of `pes` are not those that were kept. A generator does not count."""
    for row in range(population.constants.variable_count - population.constants.has_generator):
        for item in range(len(pes)):
            if neurons.variables[row, pes[item]] != neurons.previous_variables[row, item]:
                return True
    return False


@scalar
def _fire_stride(
    population: Any, memory: Memory, neurons: NeuronArrays, pes: Array, in_line: bool, results: Array, rng: RngCounter
) -> None:
    """PEs fire as lanes, while there are enough of them and none is stuck. The rest fire one by one."""
    inputs = neurons.inputs
    in_lanes = whole_lanes(memory, len(pes))
    if in_lanes:
        _fire_lanes(population, memory, neurons, pes[:in_lanes], in_line, results, rng)
    for item in range(in_lanes, len(pes)):
        own_rng = RngCounter(rng.key, i64(pes[item]), rng.tick, rng.forced)
        results[item] = fire_one(population, memory, neurons, inputs[NET_ROW, item], inputs[PORT_ROWS:, item], own_rng)


@scalar
def _fire_lanes(
    population: Any, memory: Memory, neurons: NeuronArrays, pes: Array, in_line: bool, results: Array, rng: RngCounter
) -> None:
    """Neighbours fire where they are. Scattered PEs are copied side by side, and their variables are put back."""
    parameters = neurons.parameters if in_line else neurons.gathered_parameters
    variables = neurons.variables if in_line else neurons.gathered_variables
    first = rng.pe if in_line else 0
    if not in_line:
        _gather_rows(neurons.parameters, population.parameter_count, pes, parameters)
        _gather_rows(neurons.variables, population.constants.variable_count, pes, variables)
    _gather(memory.outputs, pes, in_line, results)
    for item in range(0, len(pes), LANES):
        outputs = _fire(
            population,
            neurons,
            columns(parameters, first + item),
            columns(variables, first + item),
            columns(neurons.inputs[PORT_ROWS:], item),
            columns(neurons.loss_counts, 0),
            RngCounter(rng.key, wide(load(pes, item)), rng.tick, rng.forced),
            load(neurons.inputs[NET_ROW], item),
            load(results, item),
        )
        store(results, item, outputs)
    if not in_line:
        for row in range(population.constants.variable_count):
            for item in range(len(pes)):
                neurons.variables[row, pes[item]] = variables[row, item]


@scalar
def whole_lanes(memory: Memory, count: int) -> int:
    """How many of `count` PEs can fire as lanes."""
    return 0 if memory.status[0].some_stuck else count - count % LANES


@scalar
def fire_one(population: Any, memory: Memory, neurons: NeuronArrays, net: int, ports: Array, rng: RngCounter) -> int:
    """The next output of the PE `rng.pe`."""
    output = i64(memory.outputs[rng.pe])
    if memory.stuck[rng.pe]:
        return int(output)
    parameters = neurons.parameters[:, rng.pe]
    variables = neurons.variables[:, rng.pe]
    loss_counts = neurons.loss_counts[:, 0]
    return int(_fire(population, neurons, parameters, variables, ports, loss_counts, rng, i64(net), output))


@scalar
def _fire(
    population: Any,
    neurons: NeuronArrays,
    parameters: Any,
    variables: Any,
    ports: Any,
    loss_counts: Any,
    rng: RngCounter,
    net: Any,
    output: Any,
) -> Any:
    """The shared step, for one PE or for lanes of them."""
    leaks = neurons.leaks[population.leaks.start :]
    table = neurons.tables[population.table.start : population.table.stop]
    schedule = neurons.schedules[population.schedule.start : population.schedule.stop]
    pe = LocalMemory(population.constants, leaks, table, schedule, parameters, variables, ports, loss_counts, rng)
    return fire(pe, net, output)
