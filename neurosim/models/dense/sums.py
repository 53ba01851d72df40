"""The exact sums of a dense layer, for a batch of stored integers."""

import math

import numpy as np

from neurosim.arrays import EXACT_IN_FLOAT, Array, magnitude
from neurosim.errors import InputError

_EXACT_IN_FLOAT32 = 2**24


def exact_sums(inputs: Array, weights: Array, biases: Array, bound: float = math.inf) -> Array:
    """`inputs @ weights + biases`, as int64. The caller must make sure that the sums fit.

    A `bound` on the magnitude of the sums may save a pass over the inputs.
    """
    if inputs.shape[1:] != (len(weights),):
        raise InputError(f"the inputs have shape {inputs.shape}; give rows of {len(weights)}")
    if bound > EXACT_IN_FLOAT:
        bound = magnitude(inputs) * int(np.abs(weights).sum(axis=0, dtype=np.int64).max())
    if bound <= EXACT_IN_FLOAT:
        # The float holds every partial sum, so BLAS is exact in whatever order it adds.
        dtype = np.float32 if bound <= _EXACT_IN_FLOAT32 else np.float64
        sums = (inputs.astype(dtype) @ weights.astype(dtype)).astype(np.int64)
    else:
        sums = np.einsum("ij,jk->ik", inputs.astype(np.int64), weights)
    sums += biases
    return np.asarray(sums)
