"""Sharing a signal's bits between room to grow and precision.

Too little room is loud, since an overflow stops the run. Too little precision would be silent, so it comes first.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from neurosim.arrays import magnitude
from neurosim.errors import LimitError, at
from neurosim.fixed.format import Fixed
from neurosim.lowering.formats.chosen import Chosen, FittedTable, OpenFormats
from neurosim.lowering.formats.forecast import Forecast
from neurosim.lowering.formats.spiking import short_formats
from neurosim.lowering.formats.tables import (
    FAR,
    Demand,
    flat_beyond,
    table_for_named_argument,
    table_for_named_output,
    table_for_open_output,
)
from neurosim.lowering.formats.trends import SILENT, Expectation
from neurosim.lowering.ranges import has_open_output, pieces_of
from neurosim.lowering.weights import FINEST, Weights
from neurosim.network.network import Network
from neurosim.network.populations import Group, Population

ACCURACY = 1e-3  # open formats follow the real model to this share of a population's peak
_LEAST_PRECISION = 12  # bits below a signal's size, at the least
_GOOD_PRECISION = 16  # a format may stretch to hold a signal's bound, if so many bits remain below its size
_STRETCH = 16  # it stretches by no more than this factor
_LEAST_ROOM = 2
_SMALL_ROOM = 8  # times its size: the room of an output whose errors a slow loop or an activation magnifies
_GROWTH_ROOM = 16
_NOISE_ROOM = 2**-8  # what rounding in a signal's sources may make of it, as a share of its gross size
_BOUND_SLACK = 1 + 2**-10  # rounding in a signal's sources may take it this far past its bound
_TABLE_ERROR = 1e-5
_SENSITIVE = 2**10  # a table is made finer for a sensitivity up to this
_CYCLE_STEPS = 3  # the swing that rounding may keep up; in a slow loop, a step for each lag of its time constant
_CYCLE_SHARE = 8e-5  # that swing counts as no more than this share of a signal's size, so a run can converge
_LEARNING_BITS = 16  # shared between room above a learning weight and precision below its increments
_MOST_LEARNING_BITS = 36
_RUNAWAY = 2**32  # growth by more than this is past any word


class FormatChooser(OpenFormats):
    """Chooses formats for signals of about `signal_bits` bits."""

    def __init__(self, expected: Forecast, incoming: Mapping[str, Sequence[Weights]], signal_bits: int) -> None:
        self.chosen = Chosen(signal_bits, relaxation_ticks=expected.relaxation_ticks)
        self._expected = expected
        self._incoming = incoming
        self._bits = signal_bits
        self._heard = {each.connection.source for heard in incoming.values() for each in heard}
        self._learning = {each.connection.name for heard in incoming.values() for each in heard if each.connection.rule}

    def format(self, signal: str, bits: int, bound: float = math.inf) -> Fixed:
        known_bound = self._expected.bounds.get(signal)
        peak = bound if known_bound is None else self._range(signal, bits, min(bound, known_bound))
        return self._note(signal, Fixed.holding(peak, bits))

    def table(self, population: Population) -> FittedTable:
        name = population.name
        if name not in self.chosen.tables:
            neuron = population.neuron
            argument = f"{name}.argument"
            reach = self._range(argument, self._bits, self._expected.bounds[argument]) or 1
            start = magnitude(np.asarray(0 if population.initial is None else population.initial))
            with at("activation"):
                if neuron.format is not None:
                    size = self._expected.signals.get(argument, SILENT).early
                    fitted = table_for_named_output(neuron.activation, neuron.format, reach, size)
                elif neuron.argument_format is not None:
                    fitted = table_for_named_argument(neuron.activation, neuron.argument_format, start, self._bits)
                else:
                    fitted = table_for_open_output(neuron.activation, self._demand(name, reach, start), self._bits)
            if neuron.format is None:
                self._note(f"{name}.output", fitted.table.result)
            if neuron.argument_format is None:
                self.chosen.formats[argument] = fitted.table.argument
            self.chosen.tables[name] = fitted
        return self.chosen.tables[name]

    def short_formats(self, population: Population, largest_counts: Mapping[str, int]) -> Mapping[str, Fixed]:
        formats = short_formats(population, self._incoming[population.name], largest_counts)
        return {signal: self._note(signal, format) for signal, format in formats.items()}

    def weight_bits(self, population: Population) -> range:
        """The widths that open weights may have. Slow learning gets finer ones, even if signals must then narrow."""
        bits = self._bits
        for weights in self._incoming[population.name]:
            expectation = self._expected.signals.get(weights.connection.name, SILENT)
            if expectation.increment and weights.connection.format is None and self._bits > _GOOD_PRECISION:
                wanted = math.log2(expectation.size / expectation.increment) + _LEARNING_BITS
                bits = max(bits, min(round(wanted), _MOST_LEARNING_BITS))
        return range(bits, FINEST + 1)

    def require_accuracy(self, network: Network) -> None:
        """Refuse formats that cannot follow the real model."""
        if not self._expected.signals:
            return
        outputs = {f"{name}.output": group for name, group in network.groups.items()}
        steps = {signal: float(self.chosen.formats[signal].step) for signal in outputs if signal in self.chosen.formats}
        for signal, step in steps.items():
            needed = self._needed_accuracy(signal, outputs[signal])
            if step / 2 > needed:
                raise _refusal(signal, step, needed)
        # A network that grows from a tiny start must not have all of that start rounded away.
        started = {signal: each for signal, each in self._expected.signals.items() if signal in steps and each.early}
        if started and all(each.early < steps[signal] < ACCURACY * each.size for signal, each in started.items()):
            signal = next(iter(started))
            raise _refusal(signal, steps[signal], started[signal].early)

    def _needed_accuracy(self, signal: str, group: Group) -> float:
        """The most by which one rounding of a group's outputs may err."""
        if not isinstance(group, Population):
            return ACCURACY * self._expected.finest.get(signal, math.inf)
        expectation = self._expected.signals.get(signal, SILENT)
        if not expectation.size or expectation.grows or _has_flat_tails(group):
            return math.inf
        magnification = expectation.time_constant if group.name in self._heard else 1  # it takes a loop
        return ACCURACY * self._finest(signal, expectation) / magnification

    def _note(self, signal: str, format: Fixed) -> Fixed:
        """Record a signal's format in `chosen`, with the size that `converged` is measured against."""
        self.chosen.formats[signal] = format
        expectation = self._expected.signals.get(signal)
        if expectation is not None:
            bits = format.bits if signal in self._learning else self._bits
            step = -format.min / 2 ** (bits - 1)
            rounding_cycle = step * max(_CYCLE_STEPS, expectation.time_constant)
            self.chosen.sizes[signal] = max(expectation.size, rounding_cycle / _CYCLE_SHARE)
        return format

    def _range(self, signal: str, bits: int, bound: float) -> float:
        """The largest value that a signal's format should hold."""
        expectation = self._expected.signals.get(signal)
        if expectation is None:
            return bound
        bound *= _BOUND_SLACK
        if expectation.grows:
            return self._growing_range(expectation, bits, bound)
        if signal not in self._learning:
            bits = self._bits  # a state's further bits are for its time constant
        gross = self._expected.gross.get(signal, 0)
        room = 2 ** (bits // 4)
        if not expectation.size:
            return float(min(bound, room * (gross or 1)))
        most = self._finest(signal, expectation) * 2 ** (bits - 1 - _LEAST_PRECISION) / expectation.slowness
        if signal.endswith(".output"):
            sensitive = expectation.size * 2 ** (bits - 1 - _GOOD_PRECISION)
            sensitive /= max(self._expected.sensitivity, expectation.time_constant)
            most = min(most, max(sensitive, _SMALL_ROOM * expectation.size))
        usual = max(min(max(room * expectation.size, gross), most), _LEAST_ROOM * expectation.size, _NOISE_ROOM * gross)
        return float(bound if bound <= max(usual, self._stretched(signal, expectation, bits)) else usual)

    def _growing_range(self, expectation: Expectation, bits: int, bound: float) -> float:
        """The range of a signal that keeps growing: its bound, unless that would make its early steps too coarse."""
        if bound <= expectation.early * 2 ** (bits - 1) / _GROWTH_ROOM:
            return bound
        increments = 2 ** min(bits - _LEAST_PRECISION, 2 * bits // 3)
        return float(min(bound, max(_GROWTH_ROOM * expectation.size, increments * expectation.increment)))

    def _stretched(self, signal: str, expectation: Expectation, bits: int) -> float:
        """How far a range may stretch, if that means that it can never overflow."""
        precise = self._finest(signal, expectation) * 2 ** (bits - 1 - _GOOD_PRECISION) / expectation.slowness
        stretched_room = expectation.size * 2 ** (bits // 4) * _STRETCH
        return float(min(stretched_room, precise / max(self._expected.sensitivity / 4, 1)))

    def _finest(self, signal: str, expectation: Expectation) -> float:
        return min(expectation.size, self._expected.finest.get(signal, math.inf))

    def _demand(self, name: str, reach: float, start: float) -> Demand:
        signal = f"{name}.output"
        bounds = self._expected.bounds
        output = self._expected.signals[signal]
        output_range = self._range(signal, self._bits, bounds[signal])
        largest_entry = max(output_range, self._stretched(signal, output, self._bits))
        magnification = max(output.time_constant, min(self._expected.sensitivity, _SENSITIVE))
        return Demand(
            seen=self._expected.arguments[f"{name}.argument"],
            reach=reach,
            bound=bounds[f"{name}.argument"] * _BOUND_SLACK or 1,
            size=self._finest(signal, output) or min(output_range, 1),
            start=start,
            largest_entry=largest_entry if output.size else _LEAST_ROOM * largest_entry,
            error=min(_TABLE_ERROR, ACCURACY / 4 / magnification),
        )


def refuse_runaway(expected: Forecast) -> None:
    """Raise a `LimitError` if the float trial saw a signal grow vastly from its start."""
    for signal, expectation in expected.signals.items():
        if expectation.trial_peak > _RUNAWAY * expectation.early > 0:
            raise LimitError(
                f"{signal!r} grows from {expectation.early:.2g} to {expectation.trial_peak:.2g} in a float trial, "
                "and no formats that fit 63 bits can follow; name them, give a rule a clip, or use engine='float'"
            ) from None


def _has_flat_tails(population: Population) -> bool:
    """True for a bounded curve such as a Gaussian, whose outputs in its tails are as good as nothing."""
    if not has_open_output(population) or pieces_of(population.neuron.activation) is not None:
        return False
    return flat_beyond(population.neuron.activation, FAR) is not None


def _refusal(signal: str, step: float, needed: float) -> LimitError:
    return LimitError(
        f"no formats that fit 63 bits can follow {signal!r}: it needs steps of {needed:.2g}, and can have {step:.2g}; "
        "bring the scales of its values closer together, name its format, or use engine='float'"
    )
