"""A dense layer as plain data, in integers or in floats, and its forward pass."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from scipy.special import expit

from neurosim.arrays import Array, magnitude, numbers, whole_numbers
from neurosim.errors import InputError, LimitError
from neurosim.fixed.format import Fixed
from neurosim.fixed.rounding import Mode, Rounder, Rounding, apply_overflow, round_off
from neurosim.fixed.tables import Table
from neurosim.jit import kernel, scalar
from neurosim.models.dense.sums import exact_sums

BIT = Fixed("u1/0")
BIPOLAR = Fixed("s2/0")  # the narrowest format that holds -1 and +1
SUM_BITS = 62  # of a magnitude; with its sign and a rounding offset it still fits 64 bits


class Transfer(Mode):
    """The activation function of a layer."""

    LINEAR = "linear"
    RELU = "relu"
    STEP = "step"  # 1 if the sum is above zero, else 0
    SIGMOID = "sigmoid"
    TANH = "tanh"
    TABLE = "table"  # any other function, known only by its table

    @property
    def tabulated(self) -> bool:
        """True if fixed-point layers compute it with a look-up table."""
        return self in (Transfer.SIGMOID, Transfer.TANH, Transfer.TABLE)

    @cached_property
    def code(self) -> int:
        """Its number in kernels. The tabulated functions have the codes from `SIGMOID` up."""
        return list(Transfer).index(self)

    def __call__(self, net: Array) -> Array:
        """The function itself, on real numbers."""
        if self is Transfer.TABLE:
            raise InputError("a 'table' layer has no formula; give its Table")
        return np.asarray(_FORMULAS[self](net), float)


RELU = Transfer.RELU.code
STEP = Transfer.STEP.code
SIGMOID = Transfer.SIGMOID.code
_FORMULAS: dict[Transfer, Callable[[Array], Any]] = {
    Transfer.LINEAR: np.positive,
    Transfer.RELU: lambda net: np.maximum(net, 0),
    Transfer.STEP: lambda net: net > 0,
    Transfer.SIGMOID: expit,
    Transfer.TANH: np.tanh,
}


class LayerSignals(NamedTuple):
    """One layer's response to a batch, as stored integers with a row for each sample."""

    sums: Array
    outputs: Array
    overflows: int  # the sums that did not fit the layer's `net_format`


def deterministic(format: str | Fixed) -> Fixed:
    """`format` with half-even in place of stochastic rounding, so that recall gives a sample one answer."""
    format = Fixed(format)
    if format.rounding is Rounding.STOCHASTIC:
        return Fixed(format, rounding="half-even")
    return format


def no_finer(format: Fixed, fraction: int) -> Fixed:
    """`format` without its bits below `fraction`, and at least two bits wide."""
    dropped = max(format.fraction - fraction, 0)
    bits = max(format.bits - dropped, 2)
    return Fixed.of(format.signed, bits, format.fraction - dropped, format.rounding, format.overflow)


def largest_stored(format: Fixed) -> int:
    """The largest magnitude among the integers that `format` stores."""
    return max(format.high, -format.low)


def narrowest_signed(peak: int, fraction: int) -> Fixed:
    """The narrowest signed format for stored integers up to `peak`."""
    return Fixed.of(True, max(peak.bit_length(), 1) + 1, fraction)


def require_exact(peak: int, what: str, fix: str) -> None:
    """Refuse a value that could outgrow a 64-bit word."""
    if peak.bit_length() > SUM_BITS:
        raise LimitError(f"{what} could need {peak.bit_length() + 1} bits, past the limit of 63; {fix}")


@dataclass(frozen=True, eq=False)
class FloatDense:
    """A fully connected layer in float64: the baseline that a `Dense` approximates, with the same methods."""

    weights: Array
    biases: Array
    transfer: Transfer
    input_format: ClassVar[None] = None
    sum_fraction: ClassVar[int] = 0

    def __post_init__(self) -> None:
        vars(self).update(
            weights=numbers(self.weights, "weights").astype(float),
            biases=numbers(self.biases, "biases").astype(float),
            transfer=Transfer(self.transfer),
        )
        _require_shapes(self.weights, self.biases)

    @property
    def effective_weights(self) -> Array:
        return self.weights

    def decode(self, outputs: Array) -> Array:
        return outputs

    def real(self) -> Self:
        return self

    def sums(self, inputs: Array) -> Array:
        sums: Array = inputs @ self.weights
        sums += self.biases
        return sums

    def apply(self, inputs: Array) -> LayerSignals:
        sums = self.sums(inputs)
        return LayerSignals(sums, self.curve(sums), 0)

    def curve(self, net: Array) -> Array:
        """The activation function."""
        return self.transfer(net)


@dataclass(frozen=True, eq=False)
class Curved(FloatDense):
    """A float layer whose activation interpolates linearly between `values` at the rising `points`."""

    points: Array
    values: Array

    def curve(self, net: Array) -> Array:
        return np.asarray(np.interp(net, self.points, self.values))


@dataclass(frozen=True, eq=False)
class Dense:
    """A fully connected layer of stored integers. `weights[i, j]` leads from input i to PE j.

    `sum = inputs @ weights + (biases << bias_shift)` is exact. A step layer outputs `sum > 0`. Any other
    rounds and overflows the sum once, into `net_format` (ReLU takes `max(sum, 0)` first). That is the output,
    or else the argument of `table`.

    With `gains`, one for each PE, `sum = (inputs @ weights) * gains + (biases << bias_shift)`. A gain and a bias
    place a PE's evenly spaced thresholds, so that its weights can stay as narrow as they were trained.
    """

    weights: Array
    biases: Array
    transfer: Transfer
    input_format: Fixed
    weight_format: Fixed
    bias_format: Fixed
    output_format: Fixed
    table: Table | None = None
    gains: Array | None = None
    gain_format: Fixed | None = None
    saturates: bool = False  # True if it was trained with the limits of `net_format`, so that they are no fault

    def __post_init__(self) -> None:
        vars(self).update(
            weights=whole_numbers(self.weights, "weights"),
            biases=whole_numbers(self.biases, "biases"),
            transfer=Transfer(self.transfer),
            input_format=deterministic(self.input_format),
            weight_format=Fixed(self.weight_format),
            bias_format=Fixed(self.bias_format),
            output_format=deterministic(self.output_format),
        )
        self.weight_format.require(self.weight_format.real(self.weights), "weights")
        self.bias_format.require(self.bias_format.real(self.biases), "biases")
        _require_shapes(self.weights, self.biases)
        self._check_gains()
        if self.bias_shift < 0:
            raise InputError(f"biases in {self.bias_format} are finer than the sums; use fewer fraction bits")
        self._check_outputs()
        widest = max(self.sum_reach * self.net_lift, 1 << max(self.net_shift, 0))
        require_exact(widest, "a layer's sums", "narrow its weights or its inputs")

    def _check_gains(self) -> None:
        if self.gains is None and self.gain_format is None:
            return
        if self.gains is None or self.gain_format is None:
            raise InputError("gains and gain_format go together; give both or neither")
        vars(self).update(gains=whole_numbers(self.gains, "gains"), gain_format=Fixed(self.gain_format))
        self.gain_format.require(self.gain_format.real(self.gains), "gains")
        if self.gains.shape != self.biases.shape:
            raise InputError(f"gains have shape {self.gains.shape}; give {len(self.biases)}, one for each PE")

    def _check_outputs(self) -> None:
        if self.transfer.tabulated != (self.table is not None):
            raise InputError(f"a {self.transfer} layer takes {'one' if self.table is None else 'no'} table")
        actual = self.output_format
        if self.table:
            actual = self.table.result
        elif self.transfer is Transfer.STEP:
            actual = BIT
        if str(actual) != str(self.output_format):
            raise InputError(f"this layer outputs {actual}, not {self.output_format}; give that format")

    @classmethod
    def of(
        cls,
        real: FloatDense,
        *,
        inputs: Fixed,
        weights: Fixed,
        biases: Fixed,
        outputs: Fixed,
        nets: Fixed | None,
        curve: Callable[[Any], Any] | None = None,
    ) -> Self:
        """`real` rounded into these formats, with what does not fit clipped.

        `nets` is the format of its table's argument. The table holds `curve`, if the transfer has no formula.
        """
        transfer = real.transfer
        biases = no_finer(biases, inputs.fraction + weights.fraction)
        table = None
        if nets and transfer.tabulated:
            table = Table.of(curve or transfer, deterministic(nets), deterministic(outputs))
        if transfer is Transfer.STEP:
            outputs = BIT
        raw_weights = Fixed(weights, overflow="saturate").raw(real.weights)
        raw_biases = Fixed(biases, overflow="saturate").raw(real.biases)
        return cls(raw_weights, raw_biases, transfer, inputs, weights, biases, outputs, table)

    @property
    def bipolar(self) -> bool:
        """True if every weight is -1 or +1, in the format `BIPOLAR`, so that one bit can store it."""
        return str(self.weight_format) == str(BIPOLAR) and bool((np.abs(self.weights) == 1).all())

    @property
    def weight_bits(self) -> int:
        """The bits that store one weight."""
        return 1 if self.bipolar else self.weight_format.bits

    @cached_property
    def effective_weights(self) -> Array:
        """The weights, each times the gain of its PE."""
        return self.weights if self.gains is None else self.weights * self.gains

    @property
    def effective_format(self) -> Fixed:
        """A format that holds `effective_weights`."""
        if self.gain_format is None:
            return self.weight_format
        peak = int(magnitude(self.effective_weights))
        return narrowest_signed(peak, self.sum_fraction - self.input_format.fraction)

    @property
    def sum_fraction(self) -> int:
        """The fraction bits of a sum."""
        gain_fraction = self.gain_format.fraction if self.gain_format else 0
        return self.input_format.fraction + self.weight_format.fraction + gain_fraction

    @property
    def bias_shift(self) -> int:
        """The left shift that aligns a bias with the sums."""
        return self.sum_fraction - self.bias_format.fraction

    @cached_property
    def sum_reach(self) -> int:
        """A bound on the magnitude of a sum, whatever the inputs, weights, gains and biases."""
        products = len(self.weights) * largest_stored(self.input_format) * largest_stored(self.weight_format)
        if self.gain_format:
            products *= largest_stored(self.gain_format)
        return products + (largest_stored(self.bias_format) << self.bias_shift)

    @cached_property
    def net_format(self) -> Fixed:
        """The format that a sum is rounded into."""
        return deterministic(self.table.argument) if self.table else self.output_format

    @property
    def net_shift(self) -> int:
        """The low bits that a sum loses on its way into `net_format`; if negative, the zeros that it gains."""
        if self.transfer is Transfer.STEP:
            return 0
        return self.sum_fraction - self.net_format.fraction

    @cached_property
    def net_lift(self) -> int:
        """The power of two that multiplies a sum which has fewer fraction bits than `net_format`."""
        return 1 << max(-self.net_shift, 0)

    @cached_property
    def net_rounder(self) -> Rounder:
        """How a sum, times `net_lift`, is stored in `net_format`."""
        return self.net_format.rounder(max(self.net_shift, 0))

    @property
    def table_nets(self) -> Array:
        """The real argument of each entry of its table."""
        return self.net_format.real(np.arange(self.net_format.low, self.net_format.high + 1))

    @property
    def flat_beyond(self) -> bool:
        """True if the activation has levelled off at both ends of `net_format`, so that a clipped net does no harm."""
        if self.saturates:
            return True
        if self.table is None or self.transfer is not Transfer.TABLE:
            return self.transfer.tabulated
        entries = self.table.entries
        end = len(entries) // 16 + 1
        return bool(np.ptp(entries[:end]) + np.ptp(entries[-end:]) <= np.ptp(entries) / 256)

    def decode(self, outputs: Array) -> Array:
        """The real values of stored outputs."""
        return self.output_format.real(outputs)

    def real(self) -> FloatDense:
        """The float layer with the real values of the effective weights and of the biases."""
        weights = self.effective_format.real(self.effective_weights)
        biases = self.bias_format.real(self.biases)
        if self.table and self.transfer is Transfer.TABLE:
            return Curved(weights, biases, self.transfer, self.table_nets, self.decode(self.table.entries))
        return FloatDense(weights, biases, self.transfer)

    def sums(self, inputs: Array) -> Array:
        """The exact sums for a batch of stored inputs."""
        biases = self.biases << self.bias_shift
        sums = exact_sums(np.atleast_2d(inputs), self.effective_weights, biases, self.sum_reach)
        return sums.reshape(*np.shape(inputs)[:-1], len(self.biases))

    def apply(self, inputs: Array) -> LayerSignals:
        """The layer's response to a batch of stored inputs."""
        sums = self.sums(inputs)
        nets = np.empty(sums.shape, np.int64)
        overflows = _store_nets(sums.ravel(), self.transfer.code, self.net_lift, self.net_rounder, nets.reshape(-1))
        outputs = self.table.entries.take(nets - self.net_format.low) if self.table else nets
        return LayerSignals(sums, outputs, overflows)


AnyDense = TypeVar("AnyDense", Dense, FloatDense)


def with_parameters(layer: AnyDense, weights: Array, biases: Array) -> AnyDense:
    """`layer` with the weights and biases that learning gave. They are in their formats, so they are not checked."""
    learned = copy.copy(layer)
    vars(learned).update(weights=weights, biases=biases)
    vars(learned).pop("effective_weights", None)
    return learned


def _require_shapes(weights: Array, biases: Array) -> None:
    if weights.ndim != 2 or not weights.size or biases.shape != weights.shape[1:]:
        raise InputError(f"weights have shape {weights.shape} and biases {biases.shape}; give (inputs, PEs) and (PEs,)")


@scalar
def stored_net(total: Any, transfer: int, lift: int, rounder: Rounder | None) -> tuple[Any, Any, Any]:
    """A sum as it is stored, its slope, and whether it overflowed. Without a table, the first is the output."""
    positive = 0 * total + (total > 0)  # 0 or 1, with the type of the sum
    kept = total
    if transfer == STEP:
        kept = positive
    elif transfer == RELU:
        kept = max(total, 0)
    rounded = round_off(kept * lift, rounder, 0)
    net = apply_overflow(rounded, rounder)
    slope = max(positive, int(transfer != RELU))
    return net, slope, net != rounded


@kernel
def _store_nets(sums: Array, transfer: int, lift: int, rounder: Rounder, nets: Array) -> int:
    overflows = 0
    for position in range(len(sums)):
        nets[position], _, overflowed = stored_net(sums[position], transfer, lift, rounder)
        overflows += overflowed
    return overflows
