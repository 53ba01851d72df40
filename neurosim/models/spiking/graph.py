"""A trained spiking network in discrete time: layers of neurons, and the weights into each."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosim.arrays import Array
from neurosim.errors import unknown

# The sources that are no layer. A layer is known by its place in the graph.
INPUTS = -1
BIAS = -2  # one unit, which is 1 from the first step on


@dataclass(frozen=True, eq=False)
class Projection:
    """The weights from one source into a layer, with a row for each of the source's units."""

    source: int
    weights: Any  # an array, or a sparse matrix
    delay: int  # in steps; at least 1 from a layer to itself


@dataclass(frozen=True, eq=False)
class SpikingLayer:
    """Neurons that take these steps, where `heard` is the sum over the projections. Arrays have an entry per neuron.

    With a current:  current += heard - current_decay * current
                     voltage += decay * (rest + current - voltage)
    Without one:     voltage += decay * (rest - voltage) + heard

    A layer with no threshold does not spike, and its output is its voltage.
    """

    name: str
    projections: tuple[Projection, ...]
    decay: Array  # dt / tau; 0 for no leak
    current_decay: Array | None
    rest: Array
    threshold: Array | None
    reset: Array

    @property
    def size(self) -> int:
        return len(self.decay)

    @property
    def decays(self) -> Array:
        """The decays of the voltages, and then those of any currents."""
        if self.current_decay is None:
            return self.decay
        return np.concatenate([self.decay, self.current_decay])

    @property
    def levels(self) -> Array:
        """The constants that are stored in the voltage's format."""
        thresholds = [] if self.threshold is None else [self.threshold]
        return np.concatenate([self.rest, self.reset, *thresholds])


@dataclass(frozen=True, eq=False, repr=False)
class SpikingGraph:
    """Layers in an order in which each hears only the inputs, the bias, earlier layers and itself."""

    input_name: str
    input_shape: tuple[int, ...]
    layers: tuple[SpikingLayer, ...]
    output: int  # the layer whose outputs are the graph's
    dt: float

    def __repr__(self) -> str:
        return f"<{'-'.join(map(str, self.sizes))}, dt={self.dt:g}>"

    @property
    def input_size(self) -> int:
        return math.prod(self.input_shape)

    @property
    def sizes(self) -> tuple[int, ...]:
        return (self.input_size, *(layer.size for layer in self.layers))

    def index(self, node: str | None) -> int:
        """The place of the layer with this name. None stands for the output."""
        if node is None:
            return self.output
        names = [layer.name for layer in self.layers]
        if node not in names:
            raise unknown("neuron node", node, names)
        return names.index(node)

    def depths(self) -> dict[int, int]:
        """For each source, the number of layers on the longest path to it from the inputs."""
        depths = {INPUTS: 0, BIAS: 0}
        for index, layer in enumerate(self.layers):
            earlier = [depths[each.source] for each in layer.projections if each.source != index]
            depths[index] = 1 + max(earlier, default=0)
        return depths
