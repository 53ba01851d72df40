"""`inputs @ weights + biases` for a batch of stored integers, in the fastest type in which it is exact."""

import numpy as np

from neurosim.arrays import EXACT_IN_FLOAT, Array
from neurosim.errors import InputError
from neurosim.jit import kernel
from neurosim.models.lanes import LANES, load, padded, paired_products, store, zeros

_SHORT = 2**15
_FEW = 8  # rows, for which it does not pay to prepare the weights
_ROWS = 4  # that share each load of the weights


def exact_sums(inputs: Array, weights: Array, biases: Array) -> Array:
    """The caller sees to it that 64 bits hold them."""
    inputs, weights = (np.require(array, np.int64, ["C", "W"]) for array in (inputs, weights))
    sources, size = weights.shape
    if inputs.shape[1:] != (sources,):
        raise InputError(f"the inputs have shape {inputs.shape}; give rows of {sources}")
    sums = np.empty((len(inputs), size), np.int64)
    if len(inputs) > _FEW and (products := _fast_products(inputs, weights)) is not None:
        _add_biases(products, biases, sums)
    else:
        _sum_in_64_bits(inputs, weights, biases, sums)
    return sums


def _fast_products(inputs: Array, weights: Array) -> Array | None:
    """From pairs of 16 bits, or else from floats; or None if neither would be exact."""
    sources, size = weights.shape
    shorts = np.zeros((-(-len(inputs) // _ROWS) * _ROWS, sources + sources % 2), np.int16)
    peak, sizes = _narrow(inputs, shorts), np.abs(weights)
    bound = peak * sizes.sum(axis=0, dtype=float).max()
    if bound >= 2**31 or max(peak, sizes.max()) >= _SHORT:
        return inputs.astype(float) @ weights.astype(float) if 2 * bound < EXACT_IN_FLOAT else None
    pairs = np.zeros((padded(size) // LANES, shorts.shape[1] // 2, LANES, 2), np.int16)
    products = np.empty((len(shorts), padded(size)), np.int32)
    _pair(weights, pairs)
    _multiply(shorts.view(np.int32), pairs.view(np.int32).reshape(-1), products.reshape(-1))
    return products


@kernel
def _sum_in_64_bits(inputs: Array, weights: Array, biases: Array, sums: Array) -> None:
    for row in range(len(sums)):
        for pe in range(len(biases)):
            sums[row, pe] = biases[pe]
        for source in range(len(weights)):
            value = inputs[row, source]
            for pe in range(len(biases) if value else 0):
                sums[row, pe] += value * weights[source, pe]


@kernel
def _pair(weights: Array, pairs: Array) -> None:
    for source in range(len(weights)):
        for pe in range(weights.shape[1]):
            pairs[pe // LANES, source // 2, pe % LANES, source % 2] = weights[source, pe]


@kernel
def _narrow(inputs: Array, shorts: Array) -> int:
    """Returns the largest magnitude, which says whether they fitted."""
    peak = 0
    for row in range(len(inputs)):
        for source in range(inputs.shape[1]):
            shorts[row, source] = value = inputs[row, source]
            peak = max(peak, abs(value))
    return peak


@kernel
def _multiply(inputs: Array, weights: Array, products: Array) -> None:
    width = len(weights) // inputs.shape[1]
    for block in range(0, width, LANES):
        for row in range(0, len(inputs), _ROWS):
            first = second = third = fourth = zeros(weights)
            for pair in range(inputs.shape[1]):
                pairs = load(weights, block * inputs.shape[1] + pair * LANES)
                first += paired_products(pairs, inputs[row, pair])
                second += paired_products(pairs, inputs[row + 1, pair])
                third += paired_products(pairs, inputs[row + 2, pair])
                fourth += paired_products(pairs, inputs[row + 3, pair])
            store(products, row * width + block, first)
            store(products, (row + 1) * width + block, second)
            store(products, (row + 2) * width + block, third)
            store(products, (row + 3) * width + block, fourth)


@kernel
def _add_biases(products: Array, biases: Array, sums: Array) -> None:
    for row in range(len(sums)):
        for pe in range(len(biases)):
            sums[row, pe] = int(products[row, pe]) + biases[pe]
