"""Importing a spiking network from a NIR file."""

import math
import os
from collections.abc import Iterable, Mapping
from functools import reduce
from graphlib import CycleError, TopologicalSorter
from operator import add

import numpy as np
from numpy.typing import ArrayLike

from neurosim import limits
from neurosim.arrays import number, whole_numbers
from neurosim.errors import InputError, at
from neurosim.files.nir_file import INPUT, JUNCTION, OUTPUT, NirNode, only_node, read_nodes
from neurosim.files.nir_linear import LINEAR_NODES, LinearSignal, shape_taken
from neurosim.files.nir_neurons import NEURON_NODES, neuron_layer, readout_layer
from neurosim.files.reading import parsing, reading
from neurosim.models.spiking.estimator import SpikingModel
from neurosim.models.spiking.graph import INPUTS, SpikingGraph


def from_nir(
    path: str | os.PathLike[str],
    dt: float | None = None,
    *,
    reset: str = "zero",
    reset_delay: bool = False,
    calibrate: ArrayLike | None = None,
) -> SpikingModel:
    """Convert the spiking network in a NIR file to fixed point.

    The equations go by Euler's method. A spike passes all forward edges within its step, and takes one step on a
    layer's loop to itself. The formats are wide enough to stand for the real equations.

    Parameters
    ----------
    path : path
        A graph with one input and one output, which may have graphs nested in it. Its neurons are LIF, CubaLIF and IF,
        or at the output LI, CubaLI and I. Between them may come Linear, Affine, Scale, Conv1d, Conv2d, SumPool2d,
        AvgPool2d, Flatten and Delay.
    dt : float
        The time step that the network was trained with, in the unit of its time constants. A file does not hold it,
        and a wrong one ruins the result, so the default, None, is refused. snnTorch writes files for 1e-4.
    reset : {"zero", "subtract"}, default="zero"
        Whether a spike sets the voltage to the node's ``v_reset``, or takes the threshold from it. A file does not hold
        this either. The default is NIR's own; snnTorch's is "subtract".
    reset_delay : bool, default=False
        If true, the reset comes in the next step, after the voltage has moved. snnTorch subtracts late by default.
    calibrate : array-like of shape (n_samples, n_steps, n_inputs), optional
        Typical samples. They are needed only if the inputs are not spikes of 0 and 1, or if voltages that do not leak
        build up for more than 1,024 steps.

    Returns
    -------
    SpikingModel
        A fitted model. Its `summary` states what was assumed.

    Raises
    ------
    InputError
        If the graph has a node that neurosim lacks, an edge to no node, or a loop through several layers. The message
        names it.

    Examples
    --------
    >>> import neurosim as ns
    >>> import nir, numpy as np, pathlib, tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> path = pathlib.Path(folder.name, "counter.nir")
    >>> nir.write(path, nir.NIRGraph.from_list(nir.IF(r=np.ones(1), v_threshold=np.array([2.5]))))
    >>> ns.from_nir(path, dt=1).outputs(np.ones((1, 6, 1))).ravel().tolist()
    [0, 0, 1, 0, 0, 1]
    >>> folder.cleanup()
    """
    with reading(path) as file:
        with parsing("a NIR file", "export it again"):
            nodes = read_nodes(file)
            graph = _Folding(nodes, _checked_dt(dt)).graph()
        return SpikingModel(graph, reset, reset_delay).fit(calibrate)


def _checked_dt(dt: float | None) -> float:
    if dt is None:
        raise InputError(
            "a NIR file does not hold its time step; give the dt that it was trained with (snnTorch's is 1e-4)"
        )
    if number(dt, "dt") <= 0:
        raise InputError(f"dt is {dt}; give a time step above 0")
    return float(dt)


class _Folding:
    """Folds the linear nodes of a graph into the weights between its neuron nodes."""

    def __init__(self, nodes: Mapping[str, NirNode], dt: float) -> None:
        self._nodes = nodes
        self._dt = dt
        kinds = {name: node.kind for name, node in nodes.items()}
        self._input = only_node(INPUT, kinds)
        self._output = only_node(OUTPUT, kinds)
        for name, node in nodes.items():
            with at(f"node {name!r}"):
                _check_node(node)
        self._sources = self._find_sources()
        self._signals = {self._input: LinearSignal.of(INPUTS, self._input_shape())}

    def graph(self) -> SpikingGraph:
        heard_by = {name: self._heard_by(name) for name, node in self._nodes.items() if node.kind in NEURON_NODES}
        order = _ordered({name: heard - {name, self._input} for name, heard in heard_by.items()}, "several layers")
        layers = []
        for index, name in enumerate(order):
            self._require_spikes(name)
            self._signals[name] = LinearSignal.of(index, self._neuron_shape(name))
            heard = self._sum_into(name)
            with at(f"node {name!r}"):
                if heard.size != self._signals[name].size:
                    raise InputError(f"has {self._signals[name].size:,} neurons, and hears {heard.size:,} values")
                layers.append(neuron_layer(name, index, self._nodes[name], heard, self._dt))
        last = self._passed_from(self._output)
        if last not in order:
            self._require_spikes(self._output)
            layers.append(readout_layer(self._output, len(layers), self._signal(self._output)))
        output = order.index(last) if last in order else len(order)
        graph = SpikingGraph(self._input, self._signals[self._input].shape, tuple(layers), output, self._dt)
        limits.PES.check(sum(graph.sizes))
        limits.SYNAPSES.check(sum(each.weights.size for layer in layers for each in layer.projections))
        return graph

    def _find_sources(self) -> dict[str, set[str]]:
        """For each node, the neuron nodes and the input that its output is a linear function of."""
        linear = {name: node.senders for name, node in self._nodes.items() if node.kind in LINEAR_NODES}
        sources = {name: {name} for name in self._nodes if name not in linear}
        for name in _ordered(linear, "linear nodes alone"):
            if name in linear:
                sources[name] = set().union(*(sources[sender] for sender in linear[name]))
        return sources

    def _heard_by(self, name: str) -> set[str]:
        return set().union(*(self._sources[sender] for sender in self._nodes[name].senders))

    def _require_spikes(self, name: str) -> None:
        for source in sorted(self._heard_by(name) - {self._input}):
            kind = self._nodes[source].kind
            if not NEURON_NODES[kind].spikes:
                raise InputError(f"node {source!r} is a {kind}, which does not spike; connect it to the output alone")

    def _input_shape(self) -> tuple[int, ...]:
        """The shape of the input. Old files declare a wrong one, so a node that hears the input overrules it."""
        with at(f"node {self._input!r}"):
            declared = tuple(whole_numbers(self._nodes[self._input].array("shape", 1), "its shape", 0).ravel().tolist())
        for name, node in self._nodes.items():
            if self._input in node.senders:
                with at(f"node {name!r}"):
                    taken = shape_taken(node)
                if taken is not None and math.prod(taken) != math.prod(declared):
                    return taken
        return declared

    def _neuron_shape(self, name: str) -> tuple[int, ...]:
        """The shape of a neuron node. It is taken from what the node hears, since its parameters may be scalars."""
        node = self._nodes[name]
        for sender in node.senders:
            if name not in self._sources[sender]:
                return self._signal(sender).shape
        return max((np.shape(values) for values in node.parameters.values()), key=math.prod) or (1,)

    def _passed_from(self, name: str) -> str:
        """The node whose output reaches `name` unchanged."""
        node = self._nodes[name]
        if node.kind in (OUTPUT, JUNCTION, "Flatten") and len(node.senders) == 1:
            return self._passed_from(node.senders[0])
        return name

    def _signal(self, name: str) -> LinearSignal:
        if name not in self._signals:
            node = self._nodes[name]
            heard = self._sum_into(name)
            with at(f"node {name!r}"):
                self._signals[name] = LINEAR_NODES[node.kind](node, heard, self._dt)
        return self._signals[name]

    def _sum_into(self, name: str) -> LinearSignal:
        signals = [self._signal(sender) for sender in self._nodes[name].senders]
        with at(f"node {name!r}"):
            return reduce(add, signals)


def _check_node(node: NirNode) -> None:
    known = [kind for kind in (*NEURON_NODES, *LINEAR_NODES) if kind not in (JUNCTION, OUTPUT)]
    if node.kind not in (*known, INPUT, JUNCTION, OUTPUT):
        raise InputError(f"is a {node.kind}, which neurosim lacks; use only {', '.join(known)}")
    if node.kind == INPUT and node.senders:
        raise InputError("is the input, and has an edge into it; remove that edge")
    if node.kind != INPUT and not node.senders:
        raise InputError("has no edge into it; connect it, or remove it")


def _ordered(senders: Mapping[str, Iterable[str]], what: str) -> list[str]:
    """The names, each after its senders. The same graph always gives the same order."""
    sorter = TopologicalSorter({name: sorted(senders[name]) for name in sorted(senders)})
    try:
        return list(sorter.static_order())
    except CycleError as error:
        loop = " -> ".join(map(repr, error.args[1]))
        raise InputError(f"has a loop through {what} ({loop}); only a layer's loop to itself is supported") from None
