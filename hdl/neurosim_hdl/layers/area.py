"""About the LUTs and multipliers of a layer core, beside its memories. The factors are fitted to place and route."""

from typing import NamedTuple

import numpy as np

from neurosim.arrays import Array
from neurosim.models.dense.layers import Transfer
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


def pipelined_luts(stage: LayerStage, *, registers_are_free: bool) -> int:
    """A constant weight costs an adder for each of its ones. The iCE40's carry chains are the tightest."""
    luts_per_bit = 1.9 if registers_are_free else 1.5
    return round(luts_per_bit * (_ones(stage.layer.weights) * stage.inputs.bits + 2 * stage.sums.width)) + _gains(stage)


def shared_luts(stage: LayerStage, adder_overhead: int) -> int:
    """A constant weight costs about an adder for each digit of its shortest signed-digit form."""
    sizes = np.abs(stage.layer.weights.astype(np.int64))
    adders = _ones((3 * sizes) ^ sizes)
    return adders * (stage.inputs.bits + adder_overhead) + 4 * stage.sums.width + _gains(stage)


def _gains(stage: LayerStage) -> int:
    """The LUTs of a layer's constant gains."""
    return _ones(stage.gains.values) * stage.sum_bits if stage.gains else 0


def _ones(values: Array) -> int:
    return int(np.bitwise_count(values).sum())


def _activation_luts(stage: LayerStage) -> int:
    if stage.transfer is None or stage.transfer is Transfer.STEP:
        return stage.sum_bits // 3
    return stage.sum_bits + stage.layer.net_format.bits
