"""Which form of a core goes on a board, and what to change when none does."""

from collections.abc import Container, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from neurosim.errors import InputError
from neurosim_hdl.design import Design, Form
from neurosim_hdl.fpga.boards import BOARDS, Board
from neurosim_hdl.fpga.chips import Usage
from neurosim_hdl.fpga.estimate import estimate
from neurosim_hdl.layers.adders import sharing_obstacle
from neurosim_hdl.layers.source import LayersSource
from neurosim_hdl.source import Source

Options = dict[str, Any]

# Fractions of a chip's LUTs.
_COMFORTABLE = 0.8  # the estimate may be a fifth too low, and a fuller chip may not route
_HOPELESS = 1.25  # it may be a fifth too high, and then a little more


class Fit(NamedTuple):
    options: Options
    usage: Usage


def fitting_options(source: Source, given: Options, board: Board, *, force: bool = False) -> Options:
    """The fastest options that fit `board`, from the core's defaults down. Those that are `given` stand.

    If none fits comfortably, the smallest core is left for `build` to try, unless it is hopeless and not forced.
    """
    capacity = board.chip.capacity
    attempts = []
    fixed = [name for name, value in given.items() if value is not None]
    for options in _ever_smaller(source, source.options(given), board, fixed):
        design = source.design(options)
        usage = estimate(design, board.chip)
        if _comfortable(usage, board):
            return options
        if usage.dsps > capacity.dsps:  # then `build` makes the multipliers of LUTs
            usage = replace(estimate(design, board.chip, dsps=False), dsps=0)
        attempts.append(Fit(options, usage))
    utmost = replace(capacity, luts=int(capacity.luts * _HOPELESS))
    best = min(attempts, key=lambda attempt: (bool(attempt.usage.excess(utmost)), attempt.usage.luts))
    if best.usage.excess(utmost) and not force:
        fix = advice(source, best.options, board)
        raise InputError(
            f"this core needs about {best.usage.excess(capacity)}, and cannot fit the {board.title}; "
            f"give --force (force=True in Python) to try all the same, or else {fix}"
        )
    return best.options


def comfortable_fit(source: Source, board: Board) -> Fit | None:
    """The core that `export` makes for `board` when given no options, if it fits with room to spare."""
    return next((fit for fit in _default_fits(source, board) if _comfortable(fit.usage, board)), None)


def shortfall(source: Source, board: Board) -> str:
    """Why there is no `comfortable_fit`, and what to do."""
    fits = list(_default_fits(source, board))
    room = _room(board)
    smallest = min(fits, key=lambda fit: (max(fit.usage.brams, room.brams), fit.usage.luts))
    larger = _larger_board([source.design(fit.options) for fit in fits], board)
    fix = f", or a larger board, such as {larger.name}" if larger else ""
    return f"the core needs about {smallest.usage.excess(room)} on the {board.title}; use fewer PEs{fix}"


def advice(source: Source, options: Options, board: Board) -> str:
    """What to change when the core with these options does not fit."""
    choices = list(_ever_smaller(source, options, board))
    designs = [source.design(choice) for choice in choices]
    present_usage = estimate(designs[0], board.chip)
    for choice, design in zip(choices, designs, strict=True):
        usage = estimate(design, board.chip)
        if usage != present_usage and _comfortable(usage, board):  # lanes past the number of PEs change nothing
            changes = [f"--{name} {choice[name]}" for name in ("form", "lanes") if name in choice]
            return f"export with {' '.join(changes)}"
    if "capacity" in options:
        fix = "use a smaller --capacity or fewer inputs"
    elif "maximize" in options:
        fix = "each variable is a circuit of its own, so use a smaller problem or `neurosim solve`"
    elif options.get("form") == Form.WIRED:
        fix = "each wired PE is a circuit of its own, so use fewer of them, fewer bits, or --form fabric"
    else:
        fix = "use narrower formats (`neurosim precision` finds them) or fewer PEs"
    larger = _larger_board(designs, board)
    return f"{fix}, or try a larger board, as with --board {larger.name}" if larger else fix


def _larger_board(designs: list[Design], board: Board) -> Board | None:
    """The smallest board, of over twice the size, that one of `designs` fits. Those with open tools come first."""
    for other in sorted(
        BOARDS.values(), key=lambda other: (other.chip.family.toolchain is None, other.chip.capacity.luts)
    ):
        much_larger = other.chip.capacity.luts > 2 * board.chip.capacity.luts
        if much_larger and any(_comfortable(estimate(design, other.chip), other) for design in designs):
            return other
    return None


def _comfortable(usage: Usage, board: Board) -> bool:
    return not usage.excess(_room(board))


def _room(board: Board) -> Usage:
    capacity = board.chip.capacity
    return replace(capacity, luts=int(capacity.luts * _COMFORTABLE))


def _default_fits(source: Source, board: Board) -> Iterator[Fit]:
    for options in _ever_smaller(source, source.options({}), board):
        yield Fit(options, estimate(source.design(options), board.chip))


def _ever_smaller(source: Source, options: Options, board: Board, fixed: Container[str] = ()) -> Iterator[Options]:
    """`options`, then ever smaller and slower ones for the same answers. Those named in `fixed` are not changed."""
    for smaller in _fewer_lanes(source, options, fixed):
        yield smaller
        if "sprams" in smaller and "sprams" not in fixed and board.chip.capacity.sprams:
            yield {**smaller, "sprams": board.chip.capacity.sprams}  # second, since a host must then fill them


def _fewer_lanes(source: Source, options: Options, fixed: Container[str]) -> Iterator[Options]:
    yield options
    if isinstance(source, LayersSource) and options["form"] != Form.FOLDED and "form" not in fixed:
        if options["form"] == Form.PIPELINED and not any(sharing_obstacle(layer.weights) for layer in source.layers):
            yield source.options({"form": Form.SHARED})
        options = source.options({"form": Form.FOLDED})
        yield options
    if "lanes" in options and "lanes" not in fixed:
        lanes = options["lanes"]
        while lanes > 1:
            lanes //= 2
            yield {**options, "lanes": lanes}
