"""The loop that takes recordings through a spiking circuit, sixteen neurons at a time.

A layer's variables, constants and sums are all whole numbers of one unit, the finest that any of them has. Where the
states are coarser than that, their low bits are kept at zero. The lanes have 32 or 64 bits, as the arrays do.
"""

from typing import Any, NamedTuple

import numpy as np

from neurosim.arrays import Array
from neurosim.fixed.rounding import apply_overflow
from neurosim.jit import kernel, scalar
from neurosim.jit.intrinsics import in_registers
from neurosim.jit.lanes import LANES, any_lane, load, shifted_products, store, wide, zeros
from neurosim.jit.rows import columns
from neurosim.lowering.constants import STATE, THETA
from neurosim.lowering.neurons.integrate_and_fire import REFRACTORY, REFRACTORY_LEFT, spike

# The rows of the variables and of the parameters, after those that `spike` knows.
CURRENT = REFRACTORY_LEFT + 1
OUTPUT = CURRENT + 1
VARIABLE_COUNT = OUTPUT + 1
REST = REFRACTORY + 1
LEAK = REST + 1  # minus the decay
CURRENT_LEAK = LEAK + 1
PARAMETER_COUNT = CURRENT_LEAK + 1

# A layer's constants. `spike` reads them both as the neuron's constants and as the store of its state.
LAYER = np.dtype(
    [
        ("start", np.int64),  # its columns, which are whole sets of lanes
        ("stop", np.int64),
        ("spikes", np.int64),
        ("has_current", np.int64),
        ("decay_fraction", np.int64),
        ("half", np.int64),  # of a state's step, with `decay_fraction` more fraction bits
        ("state_mask", np.int64),
        ("low", np.int64),
        ("high", np.int64),
        ("subtract", np.int64),
        ("reset_delay", np.int64),
        ("rounder", [("low", np.int64), ("high", np.int64), ("wrap", np.int64)]),
    ]
)


class Fanout(NamedTuple):
    """Each sender's weights, in blocks of LANES. The senders are the inputs, the bias, and then each column."""

    starts: Array  # a sender's first block
    places: Array  # where a block adds to the ring of sums, counted from the present step
    weights: Array


class Scratch(NamedTuple):
    """The memory that one thread works in."""

    variables: Array
    ring: Array  # the sums of this step and the coming ones; its length is a power of two
    senders: Array
    overflows: Array  # for each column


class Tap(NamedTuple):
    """One row of one layer's variables, at each step or summed over the steps."""

    row: int
    start: int
    trace: Array  # samples × steps × columns; with no steps if only the sums are wanted
    totals: Array  # samples × columns


@kernel
def run_samples(samples: Array, layers: Array, parameters: Array, fanout: Fanout, scratch: Scratch, tap: Tap) -> None:
    """Start each of `samples`, of steps × inputs, from rest, and fill in its part of `tap`."""
    sample_count, steps, input_count = samples.shape
    bias = input_count  # its number as a sender
    width = parameters.shape[1]
    for sample in range(sample_count):
        scratch.variables[:] = 0
        scratch.ring[:] = 0
        now = 0
        for step in range(steps):
            _send_inputs(samples[sample, step], fanout, scratch, now)
            _send(bias, 1, fanout, scratch.ring, now)
            for index in range(len(layers)):
                count = _step_layer(in_registers(layers[index]), parameters, scratch, now)
                for column in scratch.senders[:count]:
                    _send(bias + 1 + column, 1, fanout, scratch.ring, now)
            _read(tap, scratch.variables, sample, step)
            now += width


@scalar
def _send_inputs(inputs: Array, fanout: Fanout, scratch: Scratch, now: int) -> None:
    """Send the inputs that are not 0. They are listed first, since a branch on each could not be predicted."""
    count = np.uint64(0)
    for index in range(len(inputs)):
        scratch.senders[count] = index
        count += np.uint64(inputs[index] != 0)
    for sender in scratch.senders[:count]:
        _send(sender, inputs[sender], fanout, scratch.ring, now)


@scalar
def _send(sender: Any, value: Any, fanout: Fanout, ring: Array, now: int) -> None:
    first = fanout.starts[np.uint64(sender)]
    last = fanout.starts[np.uint64(sender + 1)]
    for block in range(first, last):
        place = (now + fanout.places[np.uint64(block)]) & (len(ring) - 1)
        store(ring, place, load(ring, place) + load(fanout.weights, block * LANES) * value)


@scalar
def _moved(layer: Any, value: Any, gap: Any, leak: Any) -> Any:
    """A leaky step, before any overflow: `value + gap * leak`, rounded half up to the states' step."""
    return (value + shifted_products(gap, leak, layer.half, layer.decay_fraction)) & layer.state_mask


@scalar
def _step_layer(layer: Any, all_parameters: Array, scratch: Scratch, now: int) -> int:
    """Take one step. The columns that spike are left in `scratch.senders`, and their number is returned."""
    count = 0
    for first in range(layer.start, layer.stop, LANES):
        parameters = columns(all_parameters, first)
        variables = columns(scratch.variables, first)
        place = (now + first) & (len(scratch.ring) - 1)
        jump = load(scratch.ring, place)
        store(scratch.ring, place, zeros(scratch.ring))
        overflows = load(scratch.overflows, first)
        drive = parameters[REST]
        if layer.has_current:
            moved = _moved(layer, variables[CURRENT] + jump, variables[CURRENT], parameters[CURRENT_LEAK])
            current = apply_overflow(moved, layer.rounder)
            variables[CURRENT] = current
            overflows += current != moved
            drive += current
            jump = zeros(scratch.ring)
        moved = _moved(layer, variables[STATE] + jump, variables[STATE] - drive, parameters[LEAK])
        state = apply_overflow(moved, layer.rounder)
        variables[STATE] = state
        overflows += state != moved
        if layer.spikes and any_lane((state > parameters[THETA]) | variables[OUTPUT]):
            output, overflowed = spike(layer, layer, parameters, variables, 1, variables[OUTPUT])
            variables[OUTPUT] = output
            overflows += overflowed
            for column in range(first, first + LANES):
                scratch.senders[np.uint64(count)] = column
                count += scratch.variables[OUTPUT, np.uint64(column)]
        store(scratch.overflows, first, overflows)
    return count


@scalar
def _read(tap: Tap, variables: Array, sample: int, step: int) -> None:
    totals = tap.totals[sample]
    for column in range(0, len(totals), LANES):
        values = columns(variables, tap.start + column)[tap.row]
        store(totals, column, load(totals, column) + wide(values))
        if tap.trace.shape[1]:
            store(tap.trace[sample, step], column, values)
