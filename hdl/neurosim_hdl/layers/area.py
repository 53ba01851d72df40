"""About the LUTs and multipliers of a layer core, beside its memories. The factors are fitted to place and route."""

from typing import NamedTuple

import numpy as np

from neurosim.arrays import Array
from neurosim.models.dense.layers import Transfer
from neurosim_hdl.design import Form
from neurosim_hdl.frames import Field
from neurosim_hdl.layers.folded.folding import Folding
from neurosim_hdl.layers.stage import LayerStage

_CONTROL_LUTS = 150


class Multipliers(NamedTuple):
    """Multipliers of one size, which synthesis puts in DSPs or in LUTs."""

    number: int
    left_bits: int
    right_bits: int


def multipliers(folding: Folding) -> list[Multipliers]:
    """Those for the lanes, and one for any gains."""
    found = [Multipliers(folding.lanes, _signed_bits(folding.inputs), _signed_bits(folding.weights))]
    if folding.gains:
        found.append(Multipliers(1, folding.total_bits, _signed_bits(folding.gains.field)))
    return found


def folded_luts(folding: Folding) -> int:
    product_bits = Field.holding("", 1, folding.product_range).bits
    luts = _CONTROL_LUTS + 2 * folding.total_bits + 3 * folding.sum_bits
    luts += folding.lanes * (product_bits + 4)
    luts += (len(folding.banks) - 1) * folding.weights.width
    return luts + sum(_activation_luts(stage) + 15 for stage in folding.stages)


def constant_luts(stage: LayerStage, form: Form) -> int:
    """A constant weight costs about an adder for each digit of its shortest signed-digit form."""
    luts_per_adder = stage.inputs.bits + 2 if form is Form.SHARED else 2 * stage.inputs.bits + 1
    luts = _signed_digits(stage.layer.weights) * luts_per_adder + 4 * stage.sums.width
    if stage.gains:
        luts += int(np.bitwise_count(np.abs(stage.gains.values)).sum()) * stage.sum_bits
    return luts


def _activation_luts(stage: LayerStage) -> int:
    if stage.transfer is None or stage.transfer is Transfer.STEP:
        return stage.sum_bits // 3
    return stage.sum_bits + stage.layer.net_format.bits


def _signed_digits(weights: Array) -> int:
    sizes = np.abs(weights.astype(np.int64))
    return int(np.bitwise_count((3 * sizes) ^ sizes).sum())


def _signed_bits(field: Field) -> int:
    return field.bits + (not field.signed)
