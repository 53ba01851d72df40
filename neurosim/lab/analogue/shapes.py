"""The shape of an activation: its slopes, the range in which it bends, and the integral of its inverse."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neurosim.arrays import Array, magnitude
from neurosim.errors import InputError
from neurosim.fixed.tables import Table, evaluate, sample
from neurosim.lowering.formats.tables import Function
from neurosim.network.activations import Activation, ExtendedSquare, Gaussian, Pieces, Sigmoid, Tanh

_BEND = 0.95  # the share of its whole movement that an activation makes within its bend
_REACHES = 2.0 ** np.arange(-40, 40, 0.125)
_DIFFERENCE = 2.0**-17  # half the width over which a slope is measured, as a share of the argument's scale
_TABLE_STEPS = 4  # the same for a table, in steps of its argument
_INTEGRATION_REACHES = 2.0 ** np.arange(-40, 40, 2.0**-9)


class SlopeBound(NamedTuple):
    """What is certain of a continuous activation, for all arguments."""

    steepest: float
    never_falls: bool
    is_bounded: bool


def slope_bound(activation: Function) -> SlopeBound | None:
    """The bound of a built-in activation. One that jumps has none, and nor has a user's: samples prove nothing."""
    if type(activation) is Tanh:
        return SlopeBound(abs(activation.gain), never_falls=activation.gain >= 0, is_bounded=True)
    if type(activation) is Sigmoid:
        slope = activation.gain * activation.scale / 4
        return SlopeBound(abs(slope), never_falls=slope >= 0, is_bounded=True)
    if type(activation) is Gaussian:
        return SlopeBound(abs(activation.gain) * math.sqrt(2 / math.e), never_falls=False, is_bounded=True)
    if type(activation) is ExtendedSquare:
        return SlopeBound(3 * math.sqrt(3) / 8, never_falls=True, is_bounded=True)
    pieces = _continuous_pieces(activation)
    if pieces is None:
        return None
    is_bounded = pieces.lower is not None and pieces.upper is not None
    return SlopeBound(abs(pieces.slope), never_falls=pieces.slope >= 0, is_bounded=is_bounded)


def _continuous_pieces(activation: Function) -> Pieces | None:
    pieces = activation.pieces() if isinstance(activation, Activation) else None
    if pieces is None:
        return None
    for corner, level in (pieces.lower, pieces.bottom), (pieces.upper, pieces.top):
        if corner is not None and not math.isclose(pieces.slope * corner + pieces.offset, level, rel_tol=1e-15):
            return None
    return pieces


def bend(activation: Function) -> float:
    """How far from 0 a bounded activation does nearly all of its moving. It is 0 for a step, or if it has no bound."""
    values = sample(activation, np.concatenate([-_REACHES[::-1], _REACHES]))
    if not np.isfinite(values).all():
        return 0
    moves = np.abs(np.diff(values))
    middle = len(_REACHES) - 1
    movement = moves[middle] + np.append(0, np.cumsum(moves[middle + 1 :] + moves[middle - 1 :: -1]))
    place = int(movement.searchsorted(_BEND * movement[-1]))
    return float(_REACHES[place]) if place > 0 and _REACHES[place] < 2**30 else 0


def curve(activation: Function, arguments: Array) -> Array:
    """The activation at each argument. A table's entries are joined by straight lines, as stairs have no slope."""
    if not isinstance(activation, Table):
        return sample(activation, arguments)
    spacing = float(activation.argument.step) * 2**activation.interpolated_bits
    knots = activation.origin + activation.argument.min + spacing * np.arange(len(activation.entries))
    return np.asarray(np.interp(arguments, knots, activation.result.real(activation.entries)))


def slopes(activation: Function, arguments: Array) -> Array:
    """The derivative at each argument, by a central difference."""
    width = _difference_widths(activation, arguments)
    return np.asarray((curve(activation, arguments + width) - curve(activation, arguments - width)) / (2 * width))


def corners(activation: Function, arguments: Array) -> Array:
    """True where the activation has no derivative. A table counts as the curve that it samples."""
    if isinstance(activation, Table):
        return np.zeros(len(arguments), bool)
    values = sample(activation, arguments)

    def change_of_slope(width: Array) -> Array:
        neighbours = sample(activation, arguments + width) + sample(activation, arguments - width)
        return np.asarray(np.abs(neighbours - 2 * values) / width)

    # On a smooth curve, the slopes to the left and to the right come together as the width shrinks.
    width = _difference_widths(activation, arguments)
    close = change_of_slope(width / 16)
    noise = 1e-12 * np.abs(values) / width + 1e-3 * np.abs(slopes(activation, arguments))
    return np.asarray(~np.isfinite(close) | ((close > change_of_slope(width) / 2) & (close > noise)))


def _difference_widths(activation: Function, arguments: Array) -> Array:
    scale = bend(activation) or magnitude(arguments) or 1
    widths: Array = _DIFFERENCE * np.maximum(np.abs(arguments), scale)
    if isinstance(activation, Table):
        return np.maximum(widths, max(_TABLE_STEPS * float(activation.argument.step), scale / 32))
    return widths


def inverse_integral(activation: Function) -> Callable[[Array], Array]:
    """The function that gives the integral of the inverse activation, from 0 to each output.

    If 0 is not among the outputs, the integral starts from the nearest that is.
    """
    bound = slope_bound(activation)
    pieces = _continuous_pieces(activation)
    if bound is not None and bound.never_falls and bound.steepest:
        if isinstance(activation, Tanh):
            return _logistic_integral(Sigmoid(2 * activation.gain, offset=-1, scale=2))
        if isinstance(activation, Sigmoid):
            return _logistic_integral(activation)
        if pieces is not None:
            return lambda outputs: outputs * (outputs - 2 * pieces.offset) / (2 * pieces.slope)
    return _tabulated_integral(activation)


def _logistic_integral(sigmoid: Sigmoid) -> Callable[[Array], Array]:
    def antiderivative(outputs: Array) -> Array:
        share = np.clip((outputs - sigmoid.offset) / sigmoid.scale, 1e-300, 1 - 2**-53)
        return np.asarray((share * np.log(share) + (1 - share) * np.log(1 - share)) * (sigmoid.scale / sigmoid.gain))

    at_zero = antiderivative(np.zeros(1))
    return lambda outputs: antiderivative(outputs) - at_zero


def _tabulated_integral(activation: Function) -> Callable[[Array], Array]:
    arguments = np.concatenate([-_INTEGRATION_REACHES[::-1], _INTEGRATION_REACHES])
    arguments = arguments[np.isfinite(sample(activation, arguments))]
    values = evaluate(activation, arguments)
    if (np.maximum.accumulate(values) - values > 1e-12 * np.abs(values)).any():
        raise InputError("its activation falls somewhere, so it has no inverse and no energy")
    values = np.maximum.accumulate(values)
    areas = np.diff(values) * (arguments[1:] + arguments[:-1]) / 2
    # Sum outwards from the argument 0, since the far ends may be huge.
    middle = int(arguments.searchsorted(0))
    integrals = np.concatenate([-np.cumsum(areas[:middle][::-1])[::-1], [0], np.cumsum(areas[middle:])])
    integrals -= np.interp(0, values, integrals)
    return lambda outputs: np.asarray(np.interp(outputs, values, integrals))
