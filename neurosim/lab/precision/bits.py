"""What a fitted model stores, and how many bits that takes."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from neurosim.arrays import Array
from neurosim.models.annealing.boltzmann import Boltzmann
from neurosim.models.art1.estimator import ART1
from neurosim.models.base import Model
from neurosim.models.dense.calibration import signal_sizes
from neurosim.models.dense.chain import Chain
from neurosim.models.dense.layers import Dense
from neurosim.models.dense.word_lengths import family
from neurosim.models.learners.feedforward import FeedForward
from neurosim.models.spiking import formats as spiking_formats
from neurosim.models.spiking.estimator import SpikingModel

_LEARNED_SIGNALS = ("weights", "gains", "biases", "outstars")


def stored_values(model: Model) -> dict[str, Array]:
    """The real weights, by signal, of a model that is not a chain of layers."""
    if isinstance(model, ART1):
        return {"weights": model.templates_}
    if isinstance(model, SpikingModel):
        return spiking_formats.constants(model.graph_)
    if isinstance(model, Boltzmann):
        return {"weights": np.concatenate([_upper_triangle(model.weights_), model.bias_])}
    values = {}
    for signal in ("weights", "outstars"):
        raw = getattr(model, f"raw_{signal}_", None)
        if raw is not None:
            values[signal] = model.formats_[signal].real(raw) if model.formats_ else raw
    return values


def memory_bits(model: Model) -> dict[str, int]:
    """The bits that recall keeps for each signal: in a memory, in a table or in registers."""
    if isinstance(model, FeedForward):
        return _chain_bits(model.chain_)
    if isinstance(model, SpikingModel):
        sizes = spiking_formats.signal_sizes(model.graph_)
        return {signal: size * model.formats_[signal].bits for signal, size in sizes.items()}
    bits = {}
    if "inputs" in model.formats_:
        bits["inputs"] = model.n_features_in_ * model.formats_["inputs"].bits
    for signal, values in stored_values(model).items():
        width = model.formats_[signal].bits if signal in model.formats_ else 1
        bits[signal] = values.size * width
    return bits


def weight_bits(bits: Mapping[str, int]) -> int:
    """The part of `memory_bits` that holds what was learned."""
    return sum(count for signal, count in bits.items() if family(signal) in _LEARNED_SIGNALS)


def layer_number(signal: str) -> int:
    """2 for `weights2`. The inputs count as layer 0."""
    return int(signal.removeprefix(family(signal)) or 0)


def _upper_triangle(matrix: Array | sparse.csr_array) -> Array:
    if sparse.issparse(matrix):
        return np.asarray(sparse.triu(matrix).data)
    return np.asarray(matrix[np.triu_indices(len(matrix), 1)])


def _chain_bits(chain: Chain[Dense]) -> dict[str, int]:
    bits = {}
    for signal, size in signal_sizes(chain).items():
        layer = chain.layers[max(layer_number(signal) - 1, 0)]
        match family(signal):
            case "inputs":
                bits[signal] = size * layer.input_format.bits
            case "weights":
                bits[signal] = size * layer.weight_bits
                if layer.gain_format:
                    bits[f"gains{layer_number(signal)}"] = len(layer.biases) * layer.gain_format.bits
            case "biases":
                bits[signal] = size * layer.bias_format.bits
            case "nets":
                table_entries = 1 << layer.net_format.bits
                bits[signal] = table_entries * layer.output_format.bits
            case _:
                bits[signal] = size * layer.output_format.bits
    return bits
