"""About the LUTs of a wired network, without its memories."""

from neurosim.fixed.draws import DRAW_BITS
from neurosim_hdl.wired.elements import WiredElement
from neurosim_hdl.wired.layout import REPEAT_BITS, WiredLayout

_CONTROL_LUTS = 120
_SEEDER_LUTS = 1300
_SEEDER_REGISTERS = 600
_GENERATOR_LUTS = DRAW_BITS + 4


def wired_luts(layout: WiredLayout, *, registers_are_free: bool) -> int:
    """On the iCE40, a register that no LUT feeds takes a logic cell too."""
    luts = _CONTROL_LUTS + layout.delayed_bits
    if layout.stochastic:
        luts += _SEEDER_LUTS + (0 if registers_are_free else _SEEDER_REGISTERS)
    luts += sum(2 * REPEAT_BITS * layer.size for layer in layout.counted)
    for layer in layout.layers:
        luts += sum(map(_sum_luts, layer.elements))
        table = layer.chances
        if table is None:
            continue
        luts += layer.size * (_GENERATOR_LUTS + (0 if registers_are_free else DRAW_BITS) + table.bits)
        choices_per_lut = 1.5 if len(table.values) > 1 else 8  # constants need no inputs
        luts += int(sum(len(columns) for columns in table.columns) * table.bits / choices_per_lut)
    return luts


def _sum_luts(element: WiredElement) -> int:
    """A term has an adder for each 1 of its gain; a term of one bit has one in all."""
    luts = 2 + element.greatest_total.bit_length()
    for term in element.terms:
        adders = 1 if term.top == 1 else term.gain.bit_count()
        luts += adders * (1 + (term.gain * term.top).bit_length())
    return luts
