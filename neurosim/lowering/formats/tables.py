"""Fitting a table to a curved activation: where it must reach, and how close together its entries must be."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from neurosim import limits
from neurosim.arrays import Array, magnitude
from neurosim.errors import LimitError
from neurosim.fixed.format import Fixed
from neurosim.fixed.tables import Table, evaluate, sample
from neurosim.lowering.formats.chosen import FittedTable

Function: TypeAlias = Callable[[Any], Any]

FAR = 2.0**60  # stands for an argument that has no bound
_FLAT = 2e-5  # the share of its range by which a function may still move beyond the ends of its table
_WORST_ERROR = 1e-3  # a table that cannot do better is refused
_TABLE_NOISE = 1e-5  # a jump below this share of a function's peak does not count
_PLAIN_BITS = 16  # of the argument of a table that is not interpolated
_COARSE_STEPS = 4  # such a table is too coarse if its neighbouring entries are more output steps apart than this
_FEWEST_SEGMENTS = 64
_USUAL_SEGMENTS = 2**12
_MANY_SEGMENTS = 2**16
_AMPLE_ROOM = 16  # a table gives up room down to this, before it takes more than the usual segments
_ORIGIN_STEPS = 1024  # a table's middle is a multiple of its half-width over this, so that 0 stays on an entry
_PROBES = (np.arange(1, 2049) * (math.sqrt(5) - 1) / 2) % 1  # spread evenly from 0 to 1, and on no grid


class Interval(NamedTuple):
    least: float
    greatest: float

    @property
    def middle(self) -> float:
        return (self.least + self.greatest) / 2

    @property
    def half_width(self) -> float:
        return (self.greatest - self.least) / 2

    @property
    def peak(self) -> float:
        return max(abs(self.least), abs(self.greatest))

    def holds(self, other: "Interval") -> bool:
        return self.least <= other.least and other.greatest <= self.greatest


class Demand(NamedTuple):
    """What a population asks of its table, in real values."""

    seen: Interval  # the arguments that it is expected to have
    reach: float  # the largest argument to leave room for
    bound: float  # the largest that is possible; it may be infinite
    size: float  # the expected peak of its outputs
    start: float  # the peak of its initial outputs, which need not be in the table
    largest_entry: float  # beyond which its outputs would be left too few bits
    error: float  # that interpolation may make, as a share of the size


def flat_beyond(function: Function, reach: float, size: float = math.inf) -> float | None:
    """How far from 0 the function still moves, if it is flat from there to `reach`. `size` is that of the outputs."""
    reach = min(reach, FAR)
    top = math.ceil(math.log2(reach))
    spans = 2.0 ** np.arange(min(top, 20) - 40, top)
    points = np.minimum(np.outer(spans, np.linspace(1, 2, 33)), reach)
    right = sample(function, points.ravel()).reshape(points.shape)
    left = sample(function, -points.ravel()).reshape(points.shape)
    if not (np.isfinite(right).all() and np.isfinite(left).all()):
        return None
    moves = np.maximum(np.abs(right - right[-1, -1]), np.abs(left - left[-1, -1])).max(axis=1)
    moves_from_here = np.maximum.accumulate(moves[::-1])[::-1]
    is_still = moves_from_here <= _FLAT * min(np.ptp([right, left]), size or math.inf)
    return float(spans[is_still.argmax()]) * (1 - 2**-8) if is_still.any() else None


def steepest_slope(function: Function, arguments: Interval) -> float:
    """The largest slope across the interval. It is sampled most densely near 0, where activations bend."""
    near_zero = arguments.peak * 2.0 ** np.linspace(-24, 0, 97)
    points = np.unique(np.concatenate([np.linspace(*arguments, 129), near_zero, -near_zero]).clip(*arguments))
    slopes = np.abs(np.diff(sample(function, points)) / np.diff(points))
    return float(slopes[np.isfinite(slopes)].max(initial=0))


def mean_slope(function: Function, arguments: Interval) -> float:
    """The mean size of its derivative across the interval."""
    points = arguments.least + 2 * arguments.half_width * _PROBES[:256]
    nudge = (arguments.peak or 1) * 2.0**-32
    slopes = np.abs(sample(function, points + nudge) - sample(function, points)) / nudge
    return float(np.nan_to_num(slopes, posinf=0).mean())


def table_for_named_output(function: Function, result: Fixed, reach: float, size: float) -> FittedTable:
    """A plain table, a little finer than its output, as hardware would have. If that is too coarse, interpolate.

    `size` is that of the argument, if a trial has shown it, and else 0.
    """
    span = flat_beyond(function, reach)
    room_bits = max(math.ceil(math.log2((span or reach) / size)), 0) if size else 0
    wanted_bits = min(max(result.bits + 4, 10), _PLAIN_BITS) + room_bits
    argument = Fixed.holding(span or reach, min(wanted_bits, _PLAIN_BITS))
    table = Table.of(function, argument, result)
    is_fine = magnitude(np.diff(table.entries)) <= _COARSE_STEPS
    is_bounded = bool(span or flat_beyond(function, FAR))
    is_enough = is_fine or (is_bounded and wanted_bits <= _PLAIN_BITS)
    if is_enough or _has_jump(function, Interval(argument.min, argument.max)):
        return FittedTable(table, is_flat=span is not None)

    def clipped(points: Array) -> Array:
        return evaluate(function, points).clip(result.min, result.max)

    domain = _around_zero(span or reach)
    spacing, _ = _spacing(clipped, domain, domain, 0, result.max, float(result.step) / result.max)
    return FittedTable(_interpolated(function, domain, spacing, 32, result), is_flat=span is not None)


def table_for_named_argument(function: Function, argument: Fixed, start: float, bits: int) -> FittedTable:
    """An entry for each argument, in an output format that holds them all, and the initial outputs up to `start`."""
    peak = 1.01 * magnitude(evaluate(function, np.linspace(argument.min, argument.max, 4097)))
    return FittedTable(Table.of(function, argument, Fixed.holding(max(peak, start), bits)), is_flat=False)


def table_for_open_output(function: Function, demand: Demand, bits: int) -> FittedTable:
    """An interpolated table, with an output format of `bits` bits that holds its entries."""
    span = flat_beyond(function, min(demand.bound, demand.reach * 2**10), demand.size)
    if span is None and demand.bound > demand.reach * 2**10:
        span = flat_beyond(function, demand.bound, demand.size)
    whole = _around_zero(min(span or FAR, demand.bound, FAR))  # no argument can overflow this
    is_whole = span is not None or whole.half_width <= _AMPLE_ROOM * demand.reach
    domains = _domains(function, demand, whole)
    if is_whole and (not domains or _peak(function, whole) <= demand.largest_entry):
        domains = [whole]
    domains = domains or [_around_zero(demand.seen.peak)]
    seen = Interval(*np.clip(demand.seen, *domains[0]))

    if _has_jump(function, domains[-1]):
        reach = max(_ample(domains, seen).peak, demand.seen.peak * 2**-20)
        domain = _around_zero(reach * (1 - 2**-8))
        argument = Fixed.holding(domain.greatest * (1 - 2**-8), _PLAIN_BITS)
        table = Table.of(function, argument, Fixed.holding(max(_peak(function, domain), demand.start), bits))
        return FittedTable(table, is_flat=span is not None and domain.holds(whole))

    size = max(demand.size, _peak(function, domains[-1]) * 2.0 ** (8 - bits))
    spacing, error = _spacing(function, _ample(domains, seen), seen, domains[-1].half_width, size, demand.error)
    if error > _WORST_ERROR:
        raise LimitError(
            f"no table can follow the activation from {seen.least:.3g} to {seen.greatest:.3g}; "
            "scale its inputs down, or name its argument_format"
        )
    domain = _affordable(domains, seen, spacing)
    if domain.middle % spacing:  # its entries fall elsewhere, and may miss a kink
        spacing, _ = _spacing(function, domain, seen, domain.half_width, size, demand.error)
    peak = _peak(function, domain) * 1.001  # the true one may fall between the samples
    result = Fixed.holding(max(peak, demand.start), bits)
    table = _interpolated(function, domain, spacing, min(bits + 4, 32), result)
    is_flat = span is not None and domain == whole
    if is_flat:  # the ends stand for all that lies beyond them
        far = max(min(demand.reach, FAR), domain.greatest)
        table.entries[[0, -1]] = result.raw(evaluate(function, np.array([-far, far])))
    return FittedTable(table, is_flat)


def _around_zero(reach: float) -> Interval:
    half_width = 2.0 ** math.frexp(reach)[1]
    return Interval(-half_width, half_width)


def _peak(function: Function, domain: Interval) -> float:
    """The largest size of the function on `domain`; infinite if it is not finite throughout."""
    values = sample(function, np.append(np.linspace(*domain, 4097), np.clip(0, *domain)))
    return float(np.nan_to_num(np.abs(values), nan=np.inf, posinf=np.inf).max())


def _domains(function: Function, demand: Demand, whole: Interval) -> list[Interval]:
    """Intervals that hold the expected arguments, and on which the entries are not too large. The widest is first.

    The width of each is a power of two.
    """
    seen = demand.seen
    reach = min(_around_zero(demand.reach).greatest, whole.greatest)
    if not whole.holds(seen) or _peak(function, seen) > demand.largest_entry:
        return []
    usable = Interval(
        _usable_until(function, seen.least, -2 * reach, demand.largest_entry),
        _usable_until(function, seen.greatest, 2 * reach, demand.largest_entry),
    )
    domains = []
    half_width = reach
    while half_width > max(seen.half_width, reach * 2.0**-24):
        domain = Interval(-half_width, half_width)
        if not (usable.holds(domain) and domain.holds(Interval(2 * seen.least, 2 * seen.greatest))):
            grid = half_width / _ORIGIN_STEPS
            lowest = math.ceil((usable.least + half_width) / grid)
            highest = math.floor((usable.greatest - half_width) / grid)
            origin = min(max(round(seen.middle / grid), lowest), highest) * grid
            domain = Interval(origin - half_width, origin + half_width)
        if usable.holds(domain) and domain.holds(seen):
            domains.append(domain)
        half_width /= 2
    return domains


def _usable_until(function: Function, start: float, end: float, largest_entry: float) -> float:
    """How far one can go from `start` towards `end` before the function is too large, or not finite."""
    points = np.append(start + (end - start) * np.append(0, np.geomspace(2.0**-30, 1, 1024)[:-1]), end)
    is_usable = np.abs(sample(function, points)) <= largest_entry
    return float(end if is_usable.all() else points[max(int(is_usable.argmin()) - 1, 0)])


def _ample(domains: list[Interval], seen: Interval) -> Interval:
    """The narrowest of `domains` that has ample room, or else the widest."""
    roomy = [domain for domain in domains if domain.half_width >= _AMPLE_ROOM * seen.peak]
    return roomy[-1] if roomy else domains[0]


def _affordable(domains: list[Interval], seen: Interval, spacing: float) -> Interval:
    """The widest of `domains` that does not take too many entries."""
    ample = _ample(domains, seen)
    for domain in domains:
        most = _USUAL_SEGMENTS if domain.half_width > ample.half_width else _MANY_SEGMENTS
        if 2 * domain.half_width <= most * spacing:
            return domain
    return domains[-1]


def _has_jump(function: Function, domain: Interval) -> bool:
    """True if its steepest rise stays as it is magnified. Interpolation would turn such a step into a ramp."""
    peak = magnitude(evaluate(function, np.linspace(*domain, 1025)))
    steepest = []
    for _ in range(4):
        points = np.linspace(*domain, 1025)
        rises = np.abs(np.diff(evaluate(function, points)))
        steepest.append(rises.max())
        domain = Interval(*points[rises.argmax() :][:2])
    return bool(steepest[-1] > max(_TABLE_NOISE * peak, steepest[-2] / 100))  # a slope would be a thousandth


def _spacing(
    function: Function, domain: Interval, seen: Interval, least_half_width: float, size: float, allowed: float
) -> tuple[float, float]:
    """The widest spacing at which interpolation errs by no more than `allowed`, or else the finest; and its error."""
    near_zero = domain.peak * 2.0 ** (-30 * _PROBES[:256])
    spread = [interval.least + 2 * interval.half_width * _PROBES for interval in (domain, seen)]
    points = np.concatenate([*spread, near_zero, -near_zero]).clip(*domain)
    exact = evaluate(function, points)
    scale = np.maximum(np.abs(exact), size)
    finest = 2 * (least_half_width or domain.half_width) / 2**limits.TABLE_BITS.most
    spacing = 2 * domain.half_width / _FEWEST_SEGMENTS
    while True:
        below = np.minimum(points - (points - domain.least) % spacing, domain.greatest - spacing)
        left = evaluate(function, below)
        right = evaluate(function, below + spacing)
        error = magnitude((left + (right - left) * (points - below) / spacing - exact) / scale)
        if error <= allowed or spacing <= finest:
            return spacing, error
        halvings = max(int(math.log(error / allowed, 4)), 1)  # the error falls with the square of the spacing at best
        spacing = max(spacing / 2 ** min(halvings, 4), finest)


def _interpolated(function: Function, domain: Interval, spacing: float, bits: int, result: Fixed) -> Table:
    segments = max(round(2 * domain.half_width / spacing), _FEWEST_SEGMENTS)
    bits = max(bits, segments.bit_length())
    argument = Fixed.of(True, bits, bits - 1 - round(math.log2(domain.half_width)))
    values = evaluate(function, np.linspace(*domain, segments + 1))
    return Table(argument, result, Fixed(result, overflow="saturate").raw(values), domain.middle)
