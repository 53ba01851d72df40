"""Which form of a core goes on a board, and what to change when none does."""

from collections.abc import Container, Iterator
from dataclasses import replace
from typing import Any

from neurosim.errors import InputError
from neurosim_hdl.design import Form
from neurosim_hdl.fpga.boards import BOARDS, Board
from neurosim_hdl.fpga.chips import Usage
from neurosim_hdl.fpga.estimate import estimate
from neurosim_hdl.layers.adders import obstacle
from neurosim_hdl.layers.source import Layered
from neurosim_hdl.source import Source

Options = dict[str, Any]

_COMFORTABLE = 0.8  # of a chip's LUTs: the estimate is rough, and a fuller chip may not route
_HOPELESS = 1.5


def fitting_options(source: Source, given: Options, board: Board) -> Options:
    """The fastest options that fit `board`, from the core's defaults down. Those that are `given` stand.

    If it is a close call, the smallest core is tried. One that cannot fit is refused.
    """
    needs = []
    fixed = [name for name, value in given.items() if value is not None]
    for options in _shrinking(source, source.options(given), fixed):
        if _comfortable(usage := estimate(source.design(options), board.chip), board):
            return options
        needs.append((usage, options))
    room = board.chip.room
    # Multipliers that find no DSP are made of LUTs.
    utmost = Usage(int(room.luts * _HOPELESS), room.brams, max(usage.dsps for usage, _ in needs))
    usage, options = min(needs, key=lambda need: (bool(need[0].excess(utmost)), need[0].luts))
    if usage.excess(utmost):
        raise InputError(
            f"this core needs about {usage.excess(room)}, and cannot fit the {board.title}; "
            + advice(source, options, board)
        )
    return options


def advice(source: Source, options: Options, board: Board) -> str:
    """What to change when the core with these options does not fit."""
    choices = [(choice, source.design(choice)) for choice in _shrinking(source, options)]
    as_it_is = estimate(choices[0][1], board.chip)  # lanes past the number of PEs change nothing
    for smaller, design in choices[1:]:
        if (usage := estimate(design, board.chip)) != as_it_is and _comfortable(usage, board):
            changes = [f"--{name} {smaller[name]}" for name in ("form", "lanes") if name in smaller]
            return f"export with {' '.join(changes)}"
    narrower = "use narrower formats (`neurosim precision` finds them) or fewer PEs"
    if "capacity" in options:
        narrower = "use a smaller --capacity or fewer inputs"
    for larger in sorted(BOARDS.values(), key=lambda other: (not other.chip.family.flow, other.chip.room.luts)):
        roomier = larger.chip.room.luts > 2 * board.chip.room.luts
        if roomier and any(_comfortable(estimate(design, larger.chip), larger) for _, design in choices):
            return f"{narrower}, or try a larger board, as with --board {larger.name}"
    return narrower


def _comfortable(usage: Usage, board: Board) -> bool:
    room = board.chip.room
    return not usage.excess(replace(room, luts=int(room.luts * _COMFORTABLE)))


def _shrinking(source: Source, options: Options, fixed: Container[str] = ()) -> Iterator[Options]:
    """`options`, then ever slower ones for the same answers. Those named in `fixed` are not changed."""
    yield options
    if isinstance(source, Layered) and options["form"] != Form.FOLDED and "form" not in fixed:
        if options["form"] == Form.PIPELINED and not any(obstacle(layer.weights) for layer in source.layers):
            yield source.options({"form": Form.SHARED})
        yield (options := source.options({"form": Form.FOLDED}))
    lanes = 0 if "lanes" in fixed else options.get("lanes", 0)
    while lanes := lanes // 2:
        yield {**options, "lanes": lanes}
