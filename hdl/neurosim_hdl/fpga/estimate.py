"""What a core and its UART wrapper will need of a chip, worked out at once and with no tools.

The factors are fitted to what Yosys and nextpnr report. `build` has the last word.
"""

from amaranth import Shape

from neurosim_hdl.annealer.design import AnnealerDesign
from neurosim_hdl.art1.design import ART1Design
from neurosim_hdl.design import Design, Form
from neurosim_hdl.fabric.area import logic_cells
from neurosim_hdl.fabric.design import FabricDesign
from neurosim_hdl.fpga.chips import Chip, Family, Usage
from neurosim_hdl.frames import ceil_div
from neurosim_hdl.hopfield.design import HopfieldDesign
from neurosim_hdl.host.protocol import PacketSizes
from neurosim_hdl.layers.area import constant_luts, folded_luts, multipliers
from neurosim_hdl.layers.design import LayersDesign
from neurosim_hdl.layers.folded.folding import Folding
from neurosim_hdl.layers.stage import LayerStage
from neurosim_hdl.operators import NARROW_BITS
from neurosim_hdl.stores import spram_blocks
from neurosim_hdl.wired.area import wired_luts
from neurosim_hdl.wired.design import WiredDesign

_WRAPPER_LUTS = 520
_LEAST_DSP_BITS = 11  # a narrower product is made of LUTs


def estimate(design: Design, chip: Chip, *, dsps: bool = True) -> Usage:
    """The resources that `design` needs. Without `dsps`, or on a chip with none, LUTs do the multiplying."""
    family = chip.family
    usage = _uart_wrapper(design, family)
    if isinstance(design, LayersDesign) and design.pipelined:
        return sum((_pipelined_layer(stage, design.form, family) for stage in design.stages), usage)
    if isinstance(design, FabricDesign):
        return usage + _fabric(design, family)
    for store in design.stores:
        if store.in_spram:
            usage += Usage(sprams=spram_blocks(store))
        else:
            usage += _memory(len(store.values), store.field.width, family, writable=store in design.loadable)
    if isinstance(design, LayersDesign):
        return usage + _folded(design.folding, family, dsps=dsps and chip.capacity.dsps > 0)
    if isinstance(design, WiredDesign | AnnealerDesign):
        return usage + Usage(wired_luts(design.layout, registers_are_free=family.lut_rams))
    if isinstance(design, HopfieldDesign):
        return usage + Usage(design.field.width + 3 * design.lanes * design.field.bits + 14 * design.size)
    if isinstance(design, ART1Design):
        return usage + Usage(14 * design.size + 200, dsps=2)
    return usage


def _uart_wrapper(design: Design, family: Family) -> Usage:
    widest_input = max(frame.width for frame in design.inputs.values())
    logic = Usage(_WRAPPER_LUTS + widest_input + design.response.width)
    return logic + _memory(PacketSizes(design).buffer, 8, family, writable=True)


def _memory(words: int, width: int, family: Family, *, writable: bool) -> Usage:
    """Synthesis takes block RAMs unless the memory would leave them nearly empty."""
    blocks = _block_rams(words, width, family, writable=writable)
    bits = words * width
    if writable and not family.lut_rams:  # the alternative is flip-flops
        least_block_bits = 64
        luts = 2 * bits
    else:
        least_block_bits = 2048 if family.lut_rams else 1024
        luts = bits // 8 + width
    return Usage(brams=blocks) if bits > blocks * least_block_bits else Usage(luts)


def _block_rams(words: int, width: int, family: Family, *, writable: bool) -> int:
    """The fewest block RAMs that hold the memory, over all the shapes that they can take."""
    counts = []
    for block_words, block_width in family.ram_shapes:
        slices = ceil_div(words, block_words)
        if family.writes_bits or not writable:  # a deep memory's slices may lie side by side in a block
            counts.append(ceil_div(slices * width, block_width))
        else:
            counts.append(slices * ceil_div(width, block_width))
    return min(counts)


def _fabric(design: FabricDesign, family: Family) -> Usage:
    """A table has a copy for each datapath that reads it."""
    usage = Usage(logic_cells(design.layout, registers_are_free=family.lut_rams))
    usage += Usage(sprams=sum(spram_blocks(store) for store in design.stores if store.in_spram))
    for memory in design.machine.memories:
        if "ram_style" not in memory.attrs:
            width = Shape.cast(memory.shape).width
            copy = _memory(memory.depth, width, family, writable=bool(memory.write_ports))
            copies = sum(port.domain != "comb" for port in memory.read_ports)
            usage = sum([copy] * copies, usage) if copies else usage + Usage(memory.depth * width)
    return usage


def _folded(folding: Folding, family: Family, *, dsps: bool) -> Usage:
    usage = Usage(folded_luts(folding))
    usage += _memory(folding.buffer_words, folding.buffered.width, family, writable=True)
    for count, left_bits, right_bits in multipliers(folding):
        if dsps and left_bits + right_bits >= _LEAST_DSP_BITS and min(left_bits, right_bits) > NARROW_BITS:
            usage += Usage(
                dsps=count * ceil_div(left_bits - 1, family.dsp_bits) * ceil_div(right_bits - 1, family.dsp_bits)
            )
        else:
            usage += Usage(2 * count * (left_bits - 1) * (right_bits - 1))
    return usage


def _pipelined_layer(stage: LayerStage, form: Form, family: Family) -> Usage:
    usage = Usage(constant_luts(stage, form))
    if stage.table:  # each PE has a copy
        table = _memory(len(stage.table.values), stage.table.field.width, family, writable=False)
        usage += Usage(table.luts * stage.sums.count, table.brams * stage.sums.count)
    return usage
