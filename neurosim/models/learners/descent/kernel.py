"""The compiled loop of the perceptron and of backprop."""

from typing import Any, NamedTuple

from numba.core import types
from numba.extending import overload
from numba.np.unsafe.ndarray import to_fixed_tuple

from neurosim.arrays import Array
from neurosim.fixed.bits import prefetch
from neurosim.fixed.draws import ERROR_ROUNDING, UPDATE_ROUNDING, WEIGHT_ROUNDING
from neurosim.fixed.lanes import LANES, like, load, products, store, total, wide, zeros
from neurosim.fixed.rounding import Rounder
from neurosim.jit import OPTIONS, kernel, scalar
from neurosim.models.chains.layers import SIGMOID, stored_net
from neurosim.models.learners.descent.plan import BIASES, ERRORS, NETS, UPDATES, WEIGHTS
from neurosim.models.learners.descent.steps import Cell, Examples, delta, miss, on_curve
from neurosim.models.learners.synapses import Dice, moved, roll, roll_row, stochastic

_CELL_FIELDS, _ROUNDER_FIELDS = len(Cell._fields), len(Rounder._fields)
FRESH, KEPT, STEP = range(3)  # the fields of `Gains`
_AHEAD = 3  # samples, in a shuffled order that the processor cannot guess


class Place(NamedTuple):
    """Where a layer lies. It has a row of weights for each PE, then a row of biases, all padded to lanes."""

    weights: int
    biases: int
    inputs: int  # in the arrays that have an entry for each PE
    pes: int
    end: int


class Workspace(NamedTuple):
    """Every layer's constants and state, in flat arrays."""

    cells: Array
    places: Array
    gains: Array  # [layer, weights or biases, field]
    values: Array
    slope_table: Array
    weights: Array
    gradients: Array  # these two lie like `weights`, and are empty on the direct path
    momenta: Array
    outputs: Array  # these five have an entry for each input and each PE
    deltas: Array
    sums: Array
    slopes: Array
    blames: Array
    active: Array  # the PEs of one layer whose δ is not zero
    draws: Array
    counts: Array  # [layer, signal, overflows or lost]


class Lesson(NamedTuple):
    """One pass over the data."""

    order: Array
    tick: int  # the samples that were learned before this pass
    batch: int  # 0 only measures the errors
    errors: Array  # filled for each sample


def rounder_of(rounders: Array | None, layer: int, signal: int) -> Any:
    """The rounder of a signal, or None in the float baseline. Only kernels call it."""


@overload(rounder_of, jit_options={"forceinline": True, **OPTIONS})
def _compiled_rounder(rounders, layer, signal):  # type: ignore[no-untyped-def]
    if rounders == types.none:
        return lambda rounders, layer, signal: None
    return lambda rounders, layer, signal: Rounder(*to_fixed_tuple(rounders[layer, signal], _ROUNDER_FIELDS))


@scalar
def layer_at(space: Workspace, layer: int) -> tuple[Cell, Place]:
    place = Place(*to_fixed_tuple(space.places[layer], 5))
    return Cell(*to_fixed_tuple(space.cells[layer], _CELL_FIELDS)), place


@scalar
def _forward(space: Workspace, layer: int, how: Rounder | None) -> None:
    cell, place = layer_at(space, layer)
    weights, outputs, width = space.weights, space.outputs, place.pes - place.inputs
    sums, overflows = space.sums[place.pes :], zeros(space.sums)
    for pe in range(0, cell.size, 2):  # two PEs share each load of the inputs
        other = min(pe + 1, cell.size - 1)
        first = second = wide(zeros(weights))
        for block in range(0, width, LANES):
            inputs = load(outputs, place.inputs + block)
            first += products(load(weights, place.weights + pe * width + block), inputs)
            second += products(load(weights, place.weights + other * width + block), inputs)
        sums[pe], sums[other] = total(first), total(second)
    for block in range(0, cell.size, LANES):
        totals = load(sums, block) + wide(load(weights, place.biases + block)) * cell.bias_lift
        nets, slope, over = stored_net(totals, cell.transfer, cell.net_lift, how)
        store(sums, block, totals)
        store(outputs, place.pes + block, like(outputs, nets))
        store(space.slopes, place.pes + block, slope)
        overflows += over
    _count(space, layer, NETS, total(overflows), 0)
    slopes, outputs = space.slopes[place.pes :], outputs[place.pes :]
    for pe in range(cell.size if cell.transfer >= SIGMOID else 0):
        outputs[pe], slopes[pe] = on_curve(outputs[pe], cell, how, space.values, space.slope_table)


@scalar
def _compare(space: Workspace, examples: Examples, errors: Array, sample: int) -> bool:
    """Set the last layer's blames and the sample's error. Returns whether there is any."""
    cell, place = layer_at(space, len(space.cells) - 1)
    blames, outputs, sums, error = space.blames[place.pes :], space.outputs[place.pes :], space.sums[place.pes :], 0
    for pe, target in enumerate(examples.targets[sample]):
        blames[pe] = blame = miss(target, outputs[pe], sums[pe], cell)
        error += blame * blame if examples.squared else abs(blame)
    errors[sample] = error
    return error != 0


@scalar
def _find_deltas(space: Workspace, layer: int, how: Rounder | None, key: int, tick: int) -> int:
    """Store the layer's δ, and list the PEs at which it is not zero. Returns how many there are."""
    cell, place = layer_at(space, layer)
    for pe in range(cell.size if stochastic(how) else 0):
        space.draws[pe] = roll(Dice(key, ERROR_ROUNDING, cell.first_row + pe, tick), how, 0)
    overflows = losses = zeros(space.blames)
    for block in range(place.pes, place.end, LANES):
        draws = wide(load(space.draws, block - place.pes))
        deltas, over, lost = delta(load(space.blames, block), load(space.slopes, block), cell, how, draws)
        store(space.deltas, block, like(space.deltas, deltas))
        overflows, losses = overflows + over, losses + lost
    _count(space, layer, ERRORS, total(overflows), total(losses))
    active = 0
    for pe, error in enumerate(space.deltas[place.pes :][: cell.size]):
        space.active[active] = pe
        active += error != 0
    return active


@scalar
def _send_back(space: Workspace, layer: int, active: int) -> None:
    """Blame each PE of the layer below with `Σ w·δ`."""
    place = layer_at(space, layer)[1]
    width = place.pes - place.inputs
    for block in range(0, width, LANES):
        blames = zeros(space.blames)
        for pe in space.active[:active]:
            weights = load(space.weights, place.weights + pe * width + block)
            blames += wide(weights) * space.deltas[place.pes + pe]
        store(space.blames, place.inputs + block, blames)


@scalar
def _move_row(
    space: Workspace, row: int, width: int, sources: Array, start: int, step: Any, how: Rounder | None, dice: Dice
) -> tuple[Any, Any]:
    """`w += step·source` along a row. Returns its overflows and its lost changes, in lanes like the sources."""
    if stochastic(how):
        roll_row(dice, space.draws, width)
    overflows = losses = zeros(sources)
    for block in range(0, width, LANES):
        change, draws = load(sources, start + block) * step, like(sources, load(space.draws, block))
        weights, over, lost = moved(like(sources, load(space.weights, row + block)), change, how, draws)
        store(space.weights, row + block, like(space.weights, weights))
        overflows, losses = overflows + over, losses + lost
    return overflows, losses


@scalar
def _learn_now(space: Workspace, layer: int, active: int, rounders: Array | None, key: int, tick: int) -> None:
    cell, place = layer_at(space, layer)
    width, how, gain = place.pes - place.inputs, rounder_of(rounders, layer, WEIGHTS), space.gains[layer, 0, STEP]
    overflows = losses = zeros(space.weights)
    for pe in space.active[:active]:
        row, step = place.weights + pe * width, gain * space.deltas[place.pes + pe]
        dice = Dice(key, WEIGHT_ROUNDING, cell.first_row + pe, tick)
        over, lost = _move_row(space, row, width, space.outputs, place.inputs, step, how, dice)
        overflows, losses = overflows + over, losses + lost
    _count(space, layer, WEIGHTS, total(overflows), total(losses))
    width, how, gain = place.end - place.pes, rounder_of(rounders, layer, BIASES), space.gains[layer, 1, STEP]
    dice = Dice(key, WEIGHT_ROUNDING, cell.first_row + cell.size, tick)
    over, lost = _move_row(space, place.biases, width, space.deltas, place.pes, gain, how, dice)
    _count(space, layer, BIASES, total(over), total(lost))


@scalar
def _gather(space: Workspace, layer: int, active: int) -> None:
    """Add `δ·x` to the batch's exact sums."""
    place, gradients = layer_at(space, layer)[1], space.gradients
    width = place.pes - place.inputs
    for pe in space.active[:active]:
        row, signal = place.weights + pe * width, space.deltas[place.pes + pe]
        for block in range(0, width, LANES):
            more = wide(load(space.outputs, place.inputs + block)) * signal
            store(gradients, row + block, load(gradients, row + block) + more)
        gradients[place.biases + pe] += signal


@scalar
def _learn_batch(space: Workspace, layer: int, rounders: Array | None, key: int, tick: int) -> None:
    cell, place = layer_at(space, layer)
    gradients, momenta, nothing = space.gradients, space.momenta, zeros(space.gradients)
    for pe in range(cell.size + 1):
        bank = int(pe == cell.size)  # the last row holds the biases
        row = place.weights + pe * (place.pes - place.inputs)
        width, gains = place.end - place.pes if bank else place.pes - place.inputs, space.gains[layer, bank]
        if len(momenta):
            how, overflows, losses = rounder_of(rounders, layer, UPDATES + bank), nothing, nothing
            if stochastic(how):
                roll_row(Dice(key, UPDATE_ROUNDING, cell.first_row + pe, tick), space.draws, width)
            for block in range(0, width, LANES):
                blend = load(gradients, row + block) * gains[FRESH] + load(momenta, row + block) * gains[KEPT]
                kept, over, lost = moved(nothing, blend, how, wide(load(space.draws, block)))
                store(momenta, row + block, kept)
                overflows, losses = overflows + over, losses + lost
            _count(space, layer, UPDATES + bank, total(overflows), total(losses))
        how, dice = rounder_of(rounders, layer, WEIGHTS + bank), Dice(key, WEIGHT_ROUNDING, cell.first_row + pe, tick)
        over, lost = _move_row(space, row, width, momenta if len(momenta) else gradients, row, gains[STEP], how, dice)
        _count(space, layer, WEIGHTS + bank, total(over), total(lost))
        for block in range(0, width, LANES):
            store(gradients, row + block, nothing)


@scalar
def _count(space: Workspace, layer: int, signal: int, overflows: Any, losses: Any) -> None:
    space.counts[layer, signal, 0] += int(overflows)
    space.counts[layer, signal, 1] += int(losses)


@kernel
def present(
    space: Workspace, rounders: Array | None, examples: Examples, lesson: Lesson, start: int, stop: int
) -> None:
    """Show the chain the samples `lesson.order[start:stop]`."""
    depth, width, direct = len(space.cells), layer_at(space, 0)[1].pes, not len(space.gradients)
    for position in range(start, stop):
        sample, tick = lesson.order[position], lesson.tick + position
        soon = lesson.order[min(position + _AHEAD, stop - 1)]
        prefetch(examples.targets[soon], 0)
        for block in range(0, width, LANES):
            prefetch(examples.inputs[soon], block)
            store(space.outputs, block, load(examples.inputs[sample], block))
        for layer in range(depth):
            _forward(space, layer, rounder_of(rounders, layer, NETS))
        if _compare(space, examples, lesson.errors, sample) and lesson.batch:
            for layer in range(depth - 1, -1, -1):
                active = _find_deltas(space, layer, rounder_of(rounders, layer, ERRORS), examples.key, tick)
                if layer:
                    _send_back(space, layer, active)
                if direct:
                    _learn_now(space, layer, active, rounders, examples.key, tick)
                else:
                    _gather(space, layer, active)
        if not direct and lesson.batch and ((position + 1) % lesson.batch == 0 or position + 1 == len(lesson.order)):
            for layer in range(depth):
                _learn_batch(space, layer, rounders, examples.key, tick)
