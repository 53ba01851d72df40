"""About how many logic cells a fabric needs beside its memories. The factors are fitted to place and route."""

from neurosim.lowering.clocks import POISSON
from neurosim.network.connections import NET
from neurosim_hdl.fabric.groups import FabricPopulation
from neurosim_hdl.fabric.layout import Layout
from neurosim_hdl.fabric.rows import Rows
from neurosim_hdl.fabric.slots import Slots
from neurosim_hdl.frames import Field

_CONTROL = 150
_CONTROL_REGISTERS = 230
_GENERATOR = 800
_GENERATOR_REGISTERS = 700
_LOGARITHM = 600


def fabric_luts(layout: Layout, *, registers_are_free: bool) -> int:
    """On an iCE40, a register that no LUT feeds takes a logic cell too."""
    luts = _CONTROL + _GENERATOR * layout.uses_generator
    if not registers_are_free:
        luts += _CONTROL_REGISTERS + _GENERATOR_REGISTERS * layout.uses_generator
    luts += sum(_delivery(wiring) if isinstance(wiring, Rows) else _gather(wiring) for wiring in layout.wirings)
    return luts + sum(_population(layout, layer) for layer in layout.layers)


def _bits(extremes: tuple[int, int]) -> int:
    return Field.holding("", 1, extremes).bits


def _delivery(rows: Rows) -> int:
    event_bits = _bits(rows.event_extremes)
    lane = 3 * _bits(rows.sum_extremes) + _bits(rows.weight_extremes) * min(event_bits, 3)
    if rows.banks > 1 or not rows.is_dense:  # addresses of its own, and sums that are forwarded
        lane += 2 * _bits(rows.sum_extremes) + 5 * (rows.target.rounds * rows.depth).bit_length()
    return 80 + rows.source.width * (3 + 2 * event_bits) + rows.target.lanes * lane


def _gather(slots: Slots) -> int:
    lane = 2 * _bits(slots.sum_extremes)
    if slots.link.learning is not None:
        lane += 6 * _bits(slots.weight_extremes)
    return 100 + slots.target.width * lane


def _population(layout: Layout, layer: FabricPopulation) -> int:
    variable_bits = sum(_bits(variable.extremes) for variable in layer.variables.values())
    datapath = 4 * _bits(layout.sum_extremes(layer, NET)) + 8 * variable_bits + 4 * _bits(layer.extremes)
    return 50 + layer.width * datapath + _LOGARITHM * (layer.plan.timing.kind == POISSON)
