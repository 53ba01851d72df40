"""About the LUTs and multipliers of a layer core, beside its memories. The factors are fitted to place and route."""

from typing import NamedTuple

import numpy as np

from neurosim.arrays import Array
from neurosim.models.dense.layers import Transfer
from neurosim_hdl.design import Form
from neurosim_hdl.frames import Field
from neurosim_hdl.layers.folded.folding import Folding
from neurosim_hdl.layers.stage import LayerStage

_CONTROL_LUTS = 340
_CONTROL_LUTS_PER_LAYER = 15


class Multipliers(NamedTuple):
    """Multipliers of one size, which synthesis puts in DSPs or in LUTs."""

    number: int
    left_bits: int
    right_bits: int


def multipliers(folding: Folding) -> list[Multipliers]:
    """Those for the lanes, and one for any gains."""
    found = [Multipliers(folding.lanes, folding.inputs.bits, folding.weights.bits)]
    if folding.gains:
        found.append(Multipliers(1, folding.total_bits, folding.gains.field.bits))
    return found


def folded_luts(folding: Folding) -> int:
    """All but its multipliers."""
    product_bits = Field.holding("", 1, folding.product_range).bits
    adder_tree = folding.lanes * (product_bits + 3)
    accumulator = 2 * (folding.total_bits + folding.sum_bits)
    choice_of_bank = (len(folding.banks) - 1) * folding.weights.width
    layers = sum(_CONTROL_LUTS_PER_LAYER + _activation_luts(stage) for stage in folding.stages)
    return _CONTROL_LUTS + adder_tree + accumulator + choice_of_bank + layers


def constant_luts(stage: LayerStage, form: Form, *, registers_are_free: bool) -> int:
    """A layer with its weights wired in. A constant costs an adder for each digit of its shortest signed-digit form."""
    adders = _signed_digits(stage.layer.weights)
    luts = 0.9 * adders * stage.inputs.bits
    if form is Form.SHARED:
        luts += 8.5 * stage.sums.width
        luts *= 0.8 if registers_are_free else 1
    else:
        luts += 5 * adders
        luts *= 1.3 if registers_are_free else 1  # the iCE40's carry chains are the tightest
    if stage.gains:
        luts += _signed_digits(stage.gains.values) * stage.sum_bits
    if stage.table:  # each PE has a copy, in logic
        luts += stage.sums.count * stage.table.values.size * stage.table.field.bits / 20
    return round(luts)


def _signed_digits(values: Array) -> int:
    sizes = np.abs(values.astype(np.int64))
    return int(np.bitwise_count((3 * sizes) ^ sizes).sum())


def _activation_luts(stage: LayerStage) -> int:
    if stage.transfer is None or stage.transfer is Transfer.STEP:
        return stage.sum_bits // 3
    return stage.sum_bits + stage.layer.net_format.bits
