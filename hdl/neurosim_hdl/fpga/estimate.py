"""What a core and its UART wrapper will need of a chip, worked out at once and with no tools.

Memories are placed by Yosys's own rules. The factors for logic are fitted to what nextpnr reports, and `build` has
the last word.
"""

import math
from typing import NamedTuple

from amaranth import Shape

from neurosim_hdl.annealer.design import AnnealerDesign
from neurosim_hdl.art1.design import ART1Design
from neurosim_hdl.design import Design
from neurosim_hdl.fabric.area import fabric_luts
from neurosim_hdl.fabric.design import FabricDesign
from neurosim_hdl.fpga.chips import Chip, Family, Usage
from neurosim_hdl.frames import ceil_div
from neurosim_hdl.hopfield.design import HopfieldDesign
from neurosim_hdl.host.protocol import PacketSizes
from neurosim_hdl.layers.area import Multipliers, constant_luts, folded_luts, multipliers
from neurosim_hdl.layers.design import LayersDesign
from neurosim_hdl.layers.folded.folding import Folding
from neurosim_hdl.operators import NARROW_BITS
from neurosim_hdl.stores import spram_blocks
from neurosim_hdl.wired.area import wired_luts
from neurosim_hdl.wired.design import WiredDesign

_WRAPPER_LUTS = 350
_LUT_RAM_WORDS = 16
_LUT_RAM_BITS = 4


def estimate(design: Design, chip: Chip, *, dsps: bool = True) -> Usage:
    """The resources that `design` needs, but for a fabric's DSPs. Without `dsps`, LUTs do the multiplying."""
    family = chip.family
    free = family.registers_are_free
    usage = _uart_wrapper(design, family)
    usage += Usage(sprams=sum(spram_blocks(store) for store in design.stores if store.in_spram))
    if isinstance(design, LayersDesign) and design.pipelined:
        layers = (constant_luts(stage, design.form, registers_are_free=free) for stage in design.stages)
        return usage + Usage(sum(layers))
    if isinstance(design, FabricDesign):
        return usage + _fabric(design, family)
    for store in design.stores:
        if not store.in_spram:
            usage += _memory(len(store.values), store.field.width, family, writable=store in design.loadable)
    if isinstance(design, LayersDesign):
        return usage + _folded(design.folding, family, dsps=dsps and chip.capacity.dsps > 0)
    if isinstance(design, WiredDesign | AnnealerDesign):
        return usage + Usage(wired_luts(design.layout, registers_are_free=free))
    if isinstance(design, HopfieldDesign):
        return usage + _hopfield(design, family)
    if isinstance(design, ART1Design):
        return usage + Usage(250 + 12 * design.size, dsps=min(2, chip.capacity.dsps))
    return usage


def _uart_wrapper(design: Design, family: Family) -> Usage:
    registers = 0 if family.registers_are_free else max(frame.width for frame in design.inputs.values())
    logic = Usage(_WRAPPER_LUTS + registers + design.response.width // 2)
    return logic + _memory(PacketSizes(design).buffer, 8, family, writable=True)


def _hopfield(design: HopfieldDesign, family: Family) -> Usage:
    adder_bits = design.lanes * design.field.bits
    registers = 0 if family.registers_are_free else design.field.width - adder_bits
    return Usage(200 + 17 * design.size + 2 * adder_bits + registers)


def _fabric(design: FabricDesign, family: Family) -> Usage:
    """A table has a copy for each datapath that reads it."""
    usage = Usage(fabric_luts(design.layout, registers_are_free=family.registers_are_free))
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
    return sum((_multipliers(each, family, dsps=dsps) for each in multipliers(folding)), usage)


def _multipliers(needed: Multipliers, family: Family, *, dsps: bool) -> Usage:
    narrow, wide = sorted((needed.left_bits, needed.right_bits))
    if not dsps or narrow <= NARROW_BITS or narrow + wide < family.least_dsp_product:
        return Usage(2 * needed.number * narrow * wide)
    # One bit more than a DSP takes, such as the sign beside an unsigned word, is left to an adder.
    pieces = ceil_div(narrow - 1, family.dsp_bits) * ceil_div(wide - 1, family.dsp_bits)
    adder_luts = 3 * narrow if wide % family.dsp_bits == 1 else 0
    share = 0.5 if family.halves_dsps and 2 * wide <= family.dsp_bits else 1
    return Usage(needed.number * adder_luts, dsps=math.ceil(needed.number * pieces * share))


class _Mapping(NamedTuple):
    """One way to build a memory. Yosys takes the way with the least `cost`."""

    cost: float
    usage: Usage


def _memory(words: int, width: int, family: Family, *, writable: bool) -> Usage:
    mappings = [_in_logic(words, width, family, writable=writable)]
    for block_words, block_width in family.ram_shapes:
        slices = ceil_div(words, block_words)
        if family.writes_bits or not writable:  # a deep memory's slices may lie side by side in a block
            blocks = ceil_div(slices * width, block_width)
        else:
            blocks = slices * ceil_div(width, block_width)
        mappings.append(_sliced(slices, width, blocks * family.ram_cost, Usage(brams=blocks)))
    return min(mappings, key=lambda mapping: mapping.cost).usage


def _in_logic(words: int, width: int, family: Family, *, writable: bool) -> _Mapping:
    bits = words * width
    if not writable:
        return _Mapping(bits / 16, Usage(bits // 8 + width))
    if not family.lut_rams:  # a flip-flop for each bit
        return _Mapping(bits, Usage(bits + width + _multiplexer_luts(words, width)))
    slices = ceil_div(words, _LUT_RAM_WORDS)
    lut_rams = slices * ceil_div(width, _LUT_RAM_BITS)
    return _sliced(slices, width, 4 * lut_rams, Usage(6 * lut_rams))


def _sliced(slices: int, width: int, cost: int, rams: Usage) -> _Mapping:
    """RAMs that each hold a slice of the words, with a multiplexer after them."""
    return _Mapping(cost + ((slices - 1) * width + slices) / 2, rams + Usage(_multiplexer_luts(slices, width)))


def _multiplexer_luts(choices: int, width: int) -> int:
    return (choices - 1) * width * 2 // 3
