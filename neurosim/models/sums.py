"""`inputs @ weights + biases` for a batch of stored integers, in the fastest type in which it is exact."""

import numpy as np

from neurosim.arrays import EXACT_IN_FLOAT, Array
from neurosim.errors import InputError
from neurosim.jit import kernel
from neurosim.models.lanes import LANES, load, padded, paired_products, store, zeros

_SHORT = 2**15
_ROWS = 4  # that share each load of the weights


def exact_sums(inputs: Array, weights: Array, biases: Array) -> Array:
    """The caller sees to it that 64 bits hold them."""
    inputs, (sources, size) = np.require(inputs, np.int64, ["C", "W"]), weights.shape
    if inputs.shape[1:] != (sources,):
        raise InputError(f"the inputs have shape {inputs.shape}; give rows of {sources}")
    shorts = np.zeros((-(-len(inputs) // _ROWS) * _ROWS, sources + sources % 2), np.int16)
    peak, sizes = _narrow(inputs, shorts), np.abs(weights)
    bound = peak * sizes.sum(axis=0, dtype=float).max()
    if bound < 2**31 and max(peak, sizes.max()) < _SHORT:
        pairs = np.zeros((shorts.shape[1] // 2, padded(size), 2), np.int16)
        pairs[:, :size, 0], pairs[: sources // 2, :size, 1] = weights[::2], weights[1::2]
        products: Array = np.empty((len(shorts), padded(size)), np.int32)
        _multiply(shorts.view(np.int32), pairs.view(np.int32).reshape(-1), products.reshape(-1))
    else:
        number = np.float64 if 2 * bound < EXACT_IN_FLOAT else np.int64  # floats go through BLAS
        products = np.asarray(inputs, number) @ np.asarray(weights, number)
    sums = np.empty((len(inputs), size), np.int64)
    _add_biases(products, biases, sums)
    return sums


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
    for row in range(0, len(inputs), _ROWS):
        for block in range(0, width, LANES):
            first = second = third = fourth = zeros(weights)
            for pair in range(inputs.shape[1]):
                pairs = load(weights, pair * width + block)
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
