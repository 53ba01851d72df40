"""The arbiter: one PE, whose output is the index of the source with the largest `w * x`."""

from typing import Any

import numpy as np

from neurosim.arrays import Array
from neurosim.errors import InputError
from neurosim.jit import scalar
from neurosim.lowering.constants import NeuronConstants
from neurosim.lowering.neurons.model import LoweredNeuron, NeuronModel, RealInput
from neurosim.lowering.sizing import Sizing
from neurosim.network.populations import Population


@scalar
def winner(scores: Any) -> int:
    """The index of the first of the largest. An arbiter does not add its inputs, so this stands in for a `step`."""
    best = 0
    for index in range(1, len(scores)):
        if scores[index] > scores[best]:
            best = index
    return best


def check_arbiter(population: Population, connection_count: int) -> None:
    if connection_count != 1 or population.size != 1:
        raise InputError("an arbiter is one PE that hears one layer; give it size 1 and one connection")


class WinnerTakeAllModel(NeuronModel):
    """The meaning of `ns.WinnerTakeAll`."""

    def real_step(self, variables: dict[str, Array], heard: RealInput) -> Array:
        return np.array([heard.net.argmax()], float)

    def lower(self, sizing: Sizing) -> LoweredNeuron:
        check_arbiter(self.population, len(sizing.incoming))
        sizing.size_net()
        return LoweredNeuron(NeuronConstants(), parameters=(np.array(0),), initial=self._stored_outputs(sizing, 0))
