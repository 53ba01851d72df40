"""A spiking graph in fixed point, as a network of PEs.

In the graph a spike passes every layer within its step, and between PEs it takes at least a tick. So each layer runs
late by its depth, and each connection's delay makes up the difference between its ends.
"""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from neurosim.arrays import Array
from neurosim.engines.simulator import simulate
from neurosim.fixed.format import Fixed
from neurosim.models.spiking.formats import signal_of
from neurosim.models.spiking.graph import BIAS, INPUTS, SpikingGraph
from neurosim.network.network import Network
from neurosim.network.neurons import IntegrateAndFire, Leaky, Threshold

FIRST_TICK = 1  # of the inputs' first step. They are 0 at tick 0, since that value stands for all earlier ticks


class Probe(StrEnum):
    """What can be read from a layer at each step."""

    OUTPUT = "output"
    STATE = "state"
    CURRENT = "current"


class Response(NamedTuple):
    """What one probe of one layer read, in real units."""

    values: Array  # samples × steps × neurons; or, summed over the steps, samples × neurons
    overflows: Array  # of the states of each layer


class Circuit(NamedTuple):
    """A spiking model in fixed point: everything that its outputs depend on."""

    graph: SpikingGraph  # with its constants on the grids of the formats
    formats: Mapping[str, Fixed]
    subtract: bool
    reset_delay: bool

    def offsets(self) -> dict[str, int]:
        """The tick at which the inputs, and each layer, hold step 0."""
        depths = self.graph.depths()
        layers = {layer.name: FIRST_TICK + depths[index] for index, layer in enumerate(self.graph.layers)}
        return {self.graph.input_name: FIRST_TICK, **layers}

    def network(self, recording: Array) -> Network:
        """The PEs, with inputs that play `recording`, of steps × inputs, and then fall silent."""
        graph = self.graph
        network = Network()
        table = np.pad(recording, ((FIRST_TICK, 1), (0, 0)))
        network.input(graph.input_name, table, format=self.formats["inputs"])
        names = {INPUTS: graph.input_name, BIAS: "bias"}
        for index, layer in enumerate(graph.layers):
            network.population(layer.name, layer.size, self._neuron(index), initial_state=0)
            names[index] = layer.name
        while names[BIAS] in network.groups:
            names[BIAS] += "_"
        has_bias = any(each.source == BIAS for layer in graph.layers for each in layer.projections)
        if has_bias or any(layer.rest.any() for layer in graph.layers):
            network.population(names[BIAS], 1, Threshold(), bias=1)  # it rises at FIRST_TICK, and stays high
        for index in range(len(graph.layers)):
            self._connect(network, names, index)
        return network

    def simulate(self, samples: Array, index: int, probe: Probe, engine: str, seed: int) -> Response:
        """Run the PEs on each sample in turn, and read a probe of the layer at `index`."""
        layers = self.graph.layers
        offsets = self.offsets()
        name = layers[index].name
        signal = name if probe is Probe.OUTPUT else f"{name}.{probe}"
        ticks = offsets[name] + samples.shape[1] - 1
        traces = []
        overflows = np.zeros(len(layers), np.int64)
        for recording in samples:
            run = simulate(self.network(recording), ticks, seed, engine=engine, record=[signal])
            traces.append(run.trace(signal)[offsets[name] :])
            for place, layer in enumerate(layers):
                for variable in (Probe.STATE, Probe.CURRENT):
                    counts = run.counters.get(f"{layer.name}.{variable}")
                    overflows[place] += counts.saturations + counts.wraps if counts else 0
        return Response(np.array(traces), overflows)

    def _neuron(self, index: int) -> Leaky | IntegrateAndFire:
        layer = self.graph.layers[index]
        tau = _time_constant(layer.decay)
        states = self.formats[f"states{index + 1}"]
        decays = self._decay_format(index)
        if layer.threshold is None:
            return Leaky(tau, format=states, state_format=states, decay_format=decays)
        return IntegrateAndFire(
            tau,
            theta=_shared(layer.threshold),
            reset=_shared(layer.reset),
            state_format=states,
            subtract=self.subtract,
            reset_delay=self.reset_delay,
            decay_format=decays,
        )

    def _connect(self, network: Network, names: Mapping[int, str], index: int) -> None:
        """Add the connections into the layer at `index`."""
        layer = self.graph.layers[index]
        depths = self.graph.depths()
        states = self.formats[f"states{index + 1}"]
        port: dict[str, Any] = {"port": "state"}
        if layer.current_decay is not None:
            tau = _time_constant(layer.current_decay)
            port = {"tau": tau, "current_format": states, "decay_format": self._decay_format(index)}
        for projection in layer.projections:
            delay = depths[index] - depths[projection.source] + projection.delay
            format = _exact(self.formats[signal_of(projection, index)])
            network.connect(names[projection.source], layer.name, projection.weights, delay, format, **port)
        if layer.rest.any():
            network.connect(names[BIAS], layer.name, layer.rest[np.newaxis], depths[index], _exact(states))

    def _decay_format(self, index: int) -> Fixed | None:
        format = self.formats.get(f"decays{index + 1}")
        return None if format is None else _exact(format)


def _exact(format: Fixed) -> Fixed:
    """`format` with a rounding that leaves alone the constants that are on its grid already."""
    return Fixed(format, rounding="half-even")


def _time_constant(decay: Array) -> Any:
    with np.errstate(divide="ignore"):
        tau = 1 / decay
    # Lowering takes 1 / tau again. That must not come out above the decay, or it could overflow its format.
    return _shared(np.where(1 / tau > decay, np.nextafter(tau, np.inf), tau))


def _shared(values: Array) -> Any:
    """One number if all the neurons have the same."""
    return values[0].item() if (values == values[0]).all() else values
