"""The errors that one changed weight would give. Only the PEs that it reaches are computed again."""

from typing import NamedTuple

import numpy as np

from neurosim.arrays import Array
from neurosim.jit import kernel, scalar
from neurosim.models.learners.descent.compiled import CompiledLearner
from neurosim.models.learners.descent.kernel import Workspace, layer_at, rounder_of
from neurosim.models.learners.descent.plan import NETS
from neurosim.models.learners.descent.steps import respond


class Sheet(NamedTuple):
    """The signals for all samples: a row for each input and each PE, in the kernel's order."""

    sums: Array
    outputs: Array
    errors: Array


class Trials:
    """Keeps the signals of a compiled learner's chain as they stand, beside those of the latest trial."""

    def __init__(self, learner: CompiledLearner) -> None:
        space, lesson, count = learner.space, learner.lesson, len(learner.errors)
        shape, number = (len(space.sums), count), space.sums.dtype
        self._now = now = Sheet(np.zeros(shape, number), np.zeros(shape, number), learner.errors.copy())
        self._trial = Sheet(np.zeros(shape, number), np.zeros(shape, number), learner.errors)
        self._chain = space, learner.rounders
        self._goal = np.array(lesson.targets.T, number, order="C"), lesson.squared
        inputs = lesson.samples.reshape(count, -1).T
        now.outputs[: len(inputs)] = inputs
        _fill(*self._chain, now)

    def measure(self, bank: int, index: int, change: float) -> None:
        """Set the learner's `errors`, after `change` was added to `synapses[bank].flat[index]`."""
        self._changed = _retry(*self._chain, self._now, self._trial, *self._goal, bank, index, change)

    def accept(self) -> None:
        _copy(self._chain[0], self._trial, self._now, *self._changed)


@scalar
def _respond(space: Workspace, rounders: Array | None, sheet: Sheet, layer: int, row: int) -> None:
    cell, how = layer_at(space, layer)[0], rounder_of(rounders, layer, NETS)
    sums, outputs, values, slopes = sheet.sums[row], sheet.outputs[row], space.values, space.slope_table
    for sample in range(len(sums)):
        outputs[sample] = respond(sums[sample], cell, how, values, slopes)[0]


@scalar
def _add(sums: Array, start: Array, weight: float, new: Array, old: Array | None) -> None:
    for sample in range(len(sums)):
        sums[sample] = start[sample] + weight * (new[sample] if old is None else new[sample] - old[sample])


@kernel
def _fill(space: Workspace, rounders: Array | None, now: Sheet) -> None:
    for layer in range(len(space.cells)):
        cell, place = layer_at(space, layer)
        for pe in range(cell.size):
            sums, weights = now.sums[place.pes + pe], space.weights[place.weights + pe * (place.pes - place.inputs) :]
            sums.fill(space.weights[place.biases + pe] * cell.bias_lift)
            for source in range(cell.inputs):
                _add(sums, sums, weights[source], now.outputs[place.inputs + source], None)
            _respond(space, rounders, now, layer, place.pes + pe)


@kernel
def _retry(
    space: Workspace,
    rounders: Array | None,
    now: Sheet,
    trial: Sheet,
    targets: Array,
    squared: bool,
    bank: int,
    index: int,
    change: float,
) -> tuple[int, int]:
    """Fill `trial` from the changed PE on. Returns that PE's layer and row."""
    cell, place = layer_at(space, bank // 2)
    source, row = index // cell.size, place.pes + index % cell.size
    if bank % 2:
        for sample in range(len(now.errors)):
            trial.sums[row, sample] = now.sums[row, sample] + change * cell.bias_lift
    else:
        _add(trial.sums[row], now.sums[row], change, now.outputs[place.inputs + source], None)
    _respond(space, rounders, trial, bank // 2, row)
    first, last = row, row + 1  # the rows that have changed, in the latest layer
    for layer in range(bank // 2 + 1, len(space.cells)):
        cell, place = layer_at(space, layer)
        for pe in range(place.pes, place.pes + cell.size):
            weights = space.weights[place.weights + (pe - place.pes) * (place.pes - place.inputs) :]
            for below in range(first, last):
                start = now.sums[pe] if below == first else trial.sums[pe]
                _add(trial.sums[pe], start, weights[below - place.inputs], trial.outputs[below], now.outputs[below])
            _respond(space, rounders, trial, layer, pe)
        first, last = place.pes, place.pes + cell.size
    trial.errors.fill(0)
    for pe in range(place.pes, place.pes + cell.size):
        wanted, outputs = targets[pe - place.pes], trial.outputs[pe] if first <= pe < last else now.outputs[pe]
        for sample in range(len(wanted)):
            miss = wanted[sample] - outputs[sample]
            trial.errors[sample] += miss * miss if squared else abs(miss)
    return bank // 2, row


@kernel
def _copy(space: Workspace, trial: Sheet, now: Sheet, layer: int, changed: int) -> None:
    above = layer_at(space, layer)[1].end
    for row in range(changed, len(now.sums)):
        for sample in range(len(now.errors) if row == changed or row >= above else 0):
            now.sums[row, sample], now.outputs[row, sample] = trial.sums[row, sample], trial.outputs[row, sample]
