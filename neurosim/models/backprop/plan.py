"""From a chain and a learning rule to the integers that the kernels and the PEs both read."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from neurosim.arrays import Array, magnitude
from neurosim.errors import InputError
from neurosim.fixed.format import Fixed
from neurosim.fixed.rounding import Mode, Rounder
from neurosim.models.backprop.steps import LayerConstants, slope_at
from neurosim.models.dense.chain import Chain
from neurosim.models.dense.layers import SUM_BITS, Dense, FloatDense, Transfer, largest_stored, require_exact
from neurosim.models.learners.synapses import NARROW, fits_32_bits

# A layer's signals, in the order of its rounders and of its counters. The last is the updates of its biases.
SIGNALS = ("nets", "errors", "weights", "biases", "updates", "updates")
NETS, ERRORS, WEIGHTS, BIASES, UPDATES = range(5)
OVERFLOWS, LOST = range(2)  # the two counters of a signal
COEFFICIENT_BITS = 10  # the significant bits that a rate or a momentum keeps
_MOST_SLOPE_FRACTION = 14
_LEAST_SLOPE_FRACTION = 6


class MomentumForm(Mode):
    RUMELHART = "rumelhart"
    SEJNOWSKI_ROSENBERG = "sejnowski-rosenberg"


@dataclass(frozen=True)
class BackpropRule:
    """How a chain learns. `errors` and `updates` hold a format for each layer, where those are stored."""

    rate: float
    errors: tuple[Fixed, ...] = ()
    updates: tuple[Fixed, ...] = ()
    batch: int = 1
    momentum: float = 0
    form: MomentumForm = MomentumForm.RUMELHART
    unit_slope: bool = False  # the last layer's δ is y - o
    zero_is_mistake: bool = False

    @property
    def online(self) -> bool:
        """True if each sample changes the weights at once, with nothing kept between samples."""
        return self.batch == 1 and not self.momentum


class UpdateGains(NamedTuple):
    """`m = gradient·g + momentum·m` and `w += step·m`, with g the batch's `Σ δ·x`. With no momentum, m is g."""

    gradient: Any = 0
    momentum: Any = 0
    step: Any = 0


class LayerPlan(NamedTuple):
    constants: LayerConstants
    gains: tuple[UpdateGains, UpdateGains]  # of the weights, and of the biases
    rounders: tuple[Rounder | None, ...]  # in the order of SIGNALS
    narrow: bool  # True if 32 bits hold its signals, and each step of online learning


class BackpropPlan(NamedTuple):
    rule: BackpropRule
    layers: tuple[LayerPlan, ...]
    output_table: Array  # every layer's table, end to end
    slope_table: Array


class _SignalRange(NamedTuple):
    """An integer signal, or a product of some."""

    unit: float  # the value of its lowest bit
    peak: int  # a bound on its magnitude

    @classmethod
    def of(cls, format: Fixed) -> "_SignalRange":
        return cls(2.0**-format.fraction, largest_stored(format))

    def times(self, other: "_SignalRange") -> "_SignalRange":
        return _SignalRange(self.unit * other.unit, self.peak * other.peak)

    def scaled(self, factor: float) -> "_SignalRange":
        """Times a constant. That is exact, since a coefficient has few bits and a unit is a power of two."""
        return _SignalRange(self.unit * factor, self.peak)

    def summed(self, count: int) -> "_SignalRange":
        return _SignalRange(self.unit, self.peak * count)


class _ParameterPlan(NamedTuple):
    """How a layer's weights learn, or its biases."""

    gains: UpdateGains
    rounder: Rounder
    momentum_rounder: Rounder
    narrow: bool


def coefficient(value: float) -> float:
    """`value` as the hardware would hold it: a short mantissa and a shift."""
    mantissa, exponent = math.frexp(value)
    return round(math.ldexp(mantissa, COEFFICIENT_BITS)) * 2.0 ** (exponent - COEFFICIENT_BITS)


def lower(chain: Chain[Any], rule: BackpropRule) -> BackpropPlan:
    """The plan for learning by `rule`. In fixed point, a rule with no formats for errors gives one for recall only."""
    plans = []
    output_tables = [np.zeros(0, np.int64)]
    slope_tables = [np.zeros(0, np.int64)]
    first_pe = 0
    for index, layer in enumerate(chain.layers):
        is_last = index == len(chain.layers) - 1
        constants = LayerConstants(
            inputs=len(layer.weights),
            size=len(layer.biases),
            first_pe=first_pe,
            transfer=layer.transfer.code,
            bias_lift=1,
            net_lift=1,
            error_lift=1,
            table_zero=0,
            unit_slope=int(is_last and rule.unit_slope),
            zero_is_mistake=int(is_last and rule.zero_is_mistake),
        )
        first_pe += constants.size + 1
        if isinstance(layer, FloatDense):
            plans.append(_float_plan(layer, constants, rule))
            continue
        constants = constants._replace(bias_lift=1 << layer.bias_shift, net_lift=layer.net_lift)
        if layer.table:
            constants = constants._replace(table_zero=sum(map(len, output_tables)) - layer.net_format.low)
            output_tables.append(layer.table.entries)
        if rule.errors:
            plan, slopes = _learning_plan(chain, index, constants, rule)
        else:
            plan = LayerPlan(constants, (UpdateGains(), UpdateGains()), (layer.net_rounder,), narrow=False)
            slopes = _slopes(layer, 0)
        plans.append(plan)
        slope_tables.append(slopes)
    return BackpropPlan(rule, tuple(plans), np.concatenate(output_tables), np.concatenate(slope_tables))


def _real_gains(rule: BackpropRule) -> UpdateGains:
    if not rule.momentum:
        return UpdateGains(step=rule.rate / rule.batch)
    if rule.form is MomentumForm.RUMELHART:
        return UpdateGains(rule.rate / rule.batch, rule.momentum, 1)
    return UpdateGains((1 - rule.momentum) / rule.batch, rule.momentum, rule.rate)


def _float_plan(layer: FloatDense, constants: LayerConstants, rule: BackpropRule) -> LayerPlan:
    if layer.transfer is Transfer.TABLE:
        raise InputError("this activation learns through a table; use a fixed-point format, not 'float'")
    gains = UpdateGains(*map(float, _real_gains(rule)))
    return LayerPlan(constants, (gains, gains), (None,) * len(SIGNALS), narrow=False)


def _learning_plan(
    chain: Chain[Dense], index: int, constants: LayerConstants, rule: BackpropRule
) -> tuple[LayerPlan, Array]:
    """The plan of a fixed-point layer, and its table of slopes."""
    layer = chain.layers[index]
    if layer.gains is not None:
        raise InputError("a layer with gains cannot learn; call fit, to start afresh")
    error_format = rule.errors[index]
    if index + 1 < len(chain.layers):
        above = chain.layers[index + 1]
        product = _SignalRange.of(above.weight_format).times(_SignalRange.of(rule.errors[index + 1]))
        error = product.summed(len(above.biases))
    else:
        error = _SignalRange.of(layer.output_format).summed(2)  # y - o
        require_exact(constants.size * error.peak**2, "the squared error", "narrow the last layer's outputs")
    spare_bits = SUM_BITS - 1 - error.peak.bit_length()
    slope_fraction = min(max(spare_bits, _LEAST_SLOPE_FRACTION), _MOST_SLOPE_FRACTION)
    slopes = _slopes(layer, slope_fraction)
    if layer.table and not constants.unit_slope:
        error = error.times(_SignalRange(2.0**-slope_fraction, magnitude(slopes)))
    (error_lift,), error_rounder, _ = _aligned(error_format, error)

    bias_gradient = _SignalRange.of(error_format).summed(rule.batch)
    weight_gradient = bias_gradient.times(_SignalRange.of(layer.input_format))
    weights = _parameter_plan(layer.weight_format, weight_gradient, index, rule)
    biases = _parameter_plan(layer.bias_format, bias_gradient, index, rule)
    rounders = (
        layer.net_rounder,
        error_rounder,
        weights.rounder,
        biases.rounder,
        weights.momentum_rounder,
        biases.momentum_rounder,
    )
    widest = max(map(largest_stored, (layer.input_format, layer.output_format, error_format)))
    narrow = weights.narrow and biases.narrow and widest <= NARROW
    plan = LayerPlan(constants._replace(error_lift=error_lift), (weights.gains, biases.gains), rounders, narrow)
    return plan, slopes


def _parameter_plan(format: Fixed, gradient: _SignalRange, index: int, rule: BackpropRule) -> _ParameterPlan:
    real = UpdateGains(*map(coefficient, _real_gains(rule)))
    gains = UpdateGains()
    momentum_rounder = format.rounder(0)
    update = gradient
    if rule.momentum:
        update = _SignalRange.of(rule.updates[index])
        terms = gradient.scaled(real.gradient), update.scaled(real.momentum)
        factors, momentum_rounder, _ = _aligned(rule.updates[index], *terms)
        gains = UpdateGains(*factors)
    (step,), rounder, largest_change = _aligned(format, update.scaled(real.step))
    narrow = fits_32_bits(largest_change, rounder) if rule.online else largest_stored(format) <= NARROW
    return _ParameterPlan(gains._replace(step=step), rounder, momentum_rounder, narrow)


def _aligned(format: Fixed, *terms: _SignalRange) -> tuple[list[int], Rounder, int]:
    """For a sum of `terms` that is stored in `format`: the integer factor of each, the rounder, and a bound."""
    step = 2.0**-format.fraction
    ratios = [min(term.unit / step, 2.0**SUM_BITS).as_integer_ratio() for term in terms]
    common = max(denominator for _, denominator in ratios)
    factors = [numerator * common // denominator for numerator, denominator in ratios]
    bound = sum(factor * term.peak for factor, term in zip(factors, terms, strict=True))
    fix = "narrow its weights, errors or activations, or use a rate nearer to 1"
    require_exact(max(bound, 2 * common), "a step of learning", fix)
    return factors, format.rounder(common.bit_length() - 1), bound


def _slopes(layer: Dense, fraction: int) -> Array:
    """The derivative at each entry of the layer's table, with that many fraction bits."""
    if layer.table is None:
        return np.zeros(0, np.int64)
    if layer.transfer is Transfer.TABLE:
        slopes = np.gradient(layer.decode(layer.table.entries), layer.table_nets)
    else:
        slopes = slope_at(layer.transfer.code, layer.transfer(layer.table_nets))
    return np.asarray(np.rint(np.ldexp(slopes, fraction)), np.int64)
