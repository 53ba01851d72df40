"""A chain as a network of built-in neurons, which runs on every engine."""

from typing import Any

import numpy as np

from neurosim.arrays import EXACT_IN_FLOAT, Array, magnitude
from neurosim.errors import InputError
from neurosim.models.dense.chain import Chain, Readout
from neurosim.models.dense.layers import Dense, Transfer, narrowest_signed
from neurosim.network.network import Network
from neurosim.network.neurons import McCullochPitts, Threshold, WinnerTakeAll


def chain_network(chain: Chain[Any], inputs: Array) -> Network:
    """Input `x` holds row k of the stored `inputs` at tick k, and `layer<n>` answers n ticks later.

    If the answer is a winner, `sums` has the last layer's exact sums, and `winner` has the answer a tick later.
    """
    if not isinstance(chain.layers[0], Dense):
        raise InputError("built-in neurons compute in fixed point; fit with a format other than 'float'")
    network = Network()
    input_format = chain.layers[0].input_format
    network.input("x", input_format.real(inputs), format=input_format)
    names = ["x"]
    for number, layer in enumerate(chain.layers, 1):
        _add_layer(network, f"layer{number}", names[-1], layer, _neuron(layer))
        names.append(f"layer{number}")
    if chain.readout is Readout.WINNER:
        last = chain.layers[-1]
        exact = narrowest_signed(last.sum_reach, last.sum_fraction)
        _add_layer(network, "sums", names[-2], last, McCullochPitts("linear", format=exact))
        network.population("winner", 1, WinnerTakeAll())
        network.connect("sums", "winner", np.ones(len(last.biases), np.int8))
    return network


def _neuron(layer: Dense) -> Threshold | McCullochPitts:
    if layer.transfer is Transfer.STEP:
        return Threshold()
    if layer.table:
        return McCullochPitts(layer.table)
    return McCullochPitts(str(layer.transfer), format=layer.output_format)


def _add_layer(network: Network, name: str, source: str, layer: Dense, neuron: Threshold | McCullochPitts) -> None:
    if magnitude(layer.biases) > EXACT_IN_FLOAT:
        raise InputError(f"the biases of {name} pass 53 bits; narrow the weights or the inputs")
    real = layer.real()
    network.population(name, len(real.biases), neuron, bias=real.biases)
    network.connect(source, name, real.weights, format=layer.effective_format)
