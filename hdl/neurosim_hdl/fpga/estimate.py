"""What a core and its UART wrapper will need of a chip, worked out at once and with no tools.

The factors are fitted to what Yosys and nextpnr report. `build` has the last word.
"""

import numpy as np

from neurosim_hdl.art1.design import ART1Design
from neurosim_hdl.design import Design, Form
from neurosim_hdl.fabric.layout import SHARED
from neurosim_hdl.fpga.chips import Chip, Family, Usage
from neurosim_hdl.hopfield.design import HopfieldDesign
from neurosim_hdl.host.protocol import Sizes
from neurosim_hdl.layers.design import LayersDesign
from neurosim_hdl.layers.stage import Stage

_WRAPPER_LUTS = 520
_LEAST_DSP_BITS = 11  # a narrower product is made of LUTs


def estimate(design: Design, chip: Chip) -> Usage:
    """It errs high, but for the fabric: there it is a floor, without clocks, delays and learning."""
    family = chip.family
    widths = max(frame.width for frame in design.inputs.values()) + design.response.width
    usage = Usage(_WRAPPER_LUTS + widths) + _memory(Sizes(design).buffer, 8, family)
    if isinstance(design, LayersDesign) and design.pipelined:
        return sum((_wired_layer(stage, design.form, family) for stage in design.stages), usage)
    for store in design.stores:
        usage += _memory(len(store.values), store.field.width, family, store in design.loadable)
    if isinstance(design, LayersDesign):
        return sum((_folded_layer(stage, family) for stage in design.stages), usage)
    if isinstance(design, HopfieldDesign):
        return usage + Usage(design.field.width + 3 * design.lanes * design.field.bits + 14 * design.size)
    if isinstance(design, ART1Design):
        return usage + Usage(14 * design.size + 200, dsps=2)
    registers = sum(frame.width for name, frame in design.probes.items() if name != SHARED)
    return usage + Usage(5 * registers)


def _memory(words: int, width: int, family: Family, written: bool = True) -> Usage:
    """Synthesis takes block RAMs unless the memory would leave them nearly empty."""
    packs = family.writes_bits or not written  # a deep memory's slices may then lie side by side in a block
    blocks = min(
        -(-slices * width // bits) if packs else slices * -(-width // bits)
        for slices, bits in ((-(-words // depth), bits) for depth, bits in family.ram_shapes)
    )
    bits, in_registers = words * width, written and not family.lut_rams
    if bits > blocks * (64 if in_registers else 2048 if family.lut_rams else 1024):
        return Usage(brams=blocks)
    return Usage(2 * bits if in_registers else bits // 8 + width)


def _folded_layer(stage: Stage, family: Family) -> Usage:
    x, weight = stage.inputs.bits, stage.weights.field.bits
    luts = stage.sum_bits * (stage.groups * stage.lanes + 2 * stage.lanes + 8)
    if x + (not stage.inputs.signed) + weight < _LEAST_DSP_BITS or min(x, weight) < 2:
        return Usage(luts + 2 * stage.lanes * x * weight)
    return Usage(luts, dsps=stage.lanes * -(-x // family.dsp_bits) * -(-weight // family.dsp_bits))


def _wired_layer(stage: Stage, form: Form, family: Family) -> Usage:
    """A constant weight costs about an adder for each digit of its shortest signed-digit form."""
    weights = np.abs(stage.layer.weights.astype(np.int64))
    adders = int(np.bitwise_count(3 * weights ^ weights).sum())
    each = stage.inputs.bits + 2 if form is Form.SHARED else 2 * stage.inputs.bits + 1
    usage = Usage(adders * each + 4 * stage.sums.width)
    if table := stage.table:  # each PE has a copy
        copy = _memory(len(table.values), table.field.width, family, written=False)
        usage += Usage(copy.luts * stage.sums.count, copy.brams * stage.sums.count)
    return usage
