"""Learning and recall on the SimPy engine: wiring the PEs of backprop into a network, and reading them back."""

from typing import Any, NamedTuple

import numpy as np

from neurosim.arrays import Array
from neurosim.models.backprop.pes import ErrorPE, ForwardPE, LearningSynapse, SampleSequence
from neurosim.models.backprop.plan import NETS, OVERFLOWS, SIGNALS, BackpropPlan, BackpropRule, lower
from neurosim.models.backprop.steps import TrainingSet
from neurosim.models.dense.chain import Chain
from neurosim.models.dense.layers import LayerSignals
from neurosim.models.learners.feed import PhasedNetwork
from neurosim.network.topologies import one_to_one


class _LayerState(NamedTuple):
    """Each array has a column for each PE, a row for each input, and a last row for the biases."""

    parameters: Array
    gradients: Array
    momenta: Array


class LearnerOnPEs:
    """Does what `CompiledLearner` does, with the same attributes, on PEs."""

    def __init__(self, plan: BackpropPlan, parameters: list[Array], momenta: list[Array], data: TrainingSet) -> None:
        self._plan = plan
        self._data = data
        self._depth = len(plan.layers)
        self._states = []
        self.parameters: list[Array] = []
        self.momenta: list[Array] = []
        dtype = parameters[0].dtype
        for layer in plan.layers:
            state = _LayerState(*np.zeros((3, layer.constants.inputs + 1, layer.constants.size), dtype))
            self._states.append(state)
            self.parameters += [state.parameters[:-1], state.parameters[-1]]
            if momenta:
                self.momenta += [state.momenta[:-1], state.momenta[-1]]
        for view, given in zip(self.parameters + self.momenta, parameters + momenta, strict=True):
            view[:] = given
        self.counts = np.zeros((self._depth, len(SIGNALS), 2), np.int64)
        self.errors = np.zeros(len(data.inputs), dtype)

    def learn(self, order: Array, tick: int, start: int, stop: int) -> None:
        """Learn the samples `order[start:stop]` of a pass that began after `tick` samples."""
        ticks = list(range(tick + start, tick + stop))
        ends_batch = [done % self._plan.rule.batch == 0 or done == len(order) for done in range(start + 1, stop + 1)]
        samples = order[start:stop]
        pes = self._run(samples, SampleSequence(ticks, ends_batch, self._data.key, learning=True))
        differences = np.array([pe.backprop_errors for pe in pes[f"errors{self._depth}"]])
        self.errors[samples] = self._sample_errors(differences.T)
        for number, state in enumerate(self._states, 1):
            for pe in pes[f"layer{number}"]:
                state.parameters[:, pe.index] = [*pe.weights["below"], pe.bias]
                state.gradients[:, pe.index] = [synapse.gradient for synapse in pe.synapses]
                state.momenta[:, pe.index] = [synapse.momentum for synapse in pe.synapses]

    def measure(self) -> None:
        """Set `errors` for the weights as they stand."""
        self.errors[:] = self._sample_errors(self._data.targets - self.respond()[-1].outputs)

    def respond(self) -> tuple[LayerSignals, ...]:
        """Each layer's response to the samples, with no learning."""
        samples = np.arange(len(self.errors))
        pes = self._run(samples, SampleSequence(samples.tolist(), [], 0, learning=False))
        responses = []
        for number in range(1, self._depth + 1):
            neurons = pes[f"layer{number}"]
            sums = np.array([[response.total for response in pe.responses] for pe in neurons])
            outputs = np.array([[response.output for response in pe.responses] for pe in neurons])
            overflows = sum(pe.counts[NETS][OVERFLOWS] for pe in neurons)
            responses.append(LayerSignals(sums.T, outputs.T, overflows))
        return tuple(responses)

    def _run(self, samples: Array, sequence: SampleSequence) -> dict[str, list[Any]]:
        """Build a network, show it `samples`, and return its PEs."""
        phased = PhasedNetwork(period=2 * self._depth + 1)
        phased.add_feed("layer0", self._data.inputs[samples, : self._plan.layers[0].constants.inputs])
        for number in range(1, self._depth + 1):
            self._add_neurons(phased, number, sequence)
        periods = len(samples)
        if sequence.learning:
            phased.add_feed("targets", self._data.targets[samples])
            for number in range(self._depth, 0, -1):
                self._add_error_pes(phased, number, sequence)
            periods += 1  # the neurons learn the last sample when they next fire
        pes = phased.run(periods)
        for number, counts in enumerate(self.counts, 1):
            counts += np.sum([pe.counts for pe in pes[f"layer{number}"] + pes.get(f"errors{number}", [])], axis=0)
        return pes

    def _synapse(self, number: int, pe: int, source: int) -> LearningSynapse:
        state = self._states[number - 1]
        gradient = state.gradients.item(source, pe)
        momentum = state.momenta.item(source, pe)
        return LearningSynapse(self._plan.layers[number - 1], pe, source, gradient, momentum)

    def _add_neurons(self, phased: PhasedNetwork, number: int, sequence: SampleSequence) -> None:
        layer = self._plan.layers[number - 1]
        parameters = self._states[number - 1].parameters
        pes = []
        for pe, bias in enumerate(parameters[-1].tolist()):
            synapses = []
            if sequence.learning:
                synapses = [self._synapse(number, pe, source) for source in range(len(parameters))]
            pes.append(ForwardPE(self._plan, layer, sequence, synapses, bias))
        phased.add_stage(f"layer{number}", pes, phase=1 + number)
        phased.network.connect(f"layer{number - 1}", f"layer{number}", parameters[:-1], port="below")

    def _add_error_pes(self, phased: PhasedNetwork, number: int, sequence: SampleSequence) -> None:
        layer = self._plan.layers[number - 1]
        size = layer.constants.size
        is_last = number == self._depth
        size_above = 0 if is_last else self._plan.layers[number].constants.size
        pes = []
        for pe in range(size):
            mirrors = [self._synapse(number + 1, above, pe) for above in range(size_above)]
            pes.append(ErrorPE(self._plan, layer, sequence, mirrors))
        name = f"errors{number}"
        phased.add_stage(name, pes, phase=phased.period + 1 - number)
        connect = phased.network.connect
        connect(f"layer{number}", name, one_to_one(size), port="neuron")
        connect(name, f"layer{number}", one_to_one(size), port="error")
        if is_last:
            connect("targets", name, one_to_one(size), port="target")
        else:
            connect(f"errors{number + 1}", name, self._states[number].parameters[:-1].T, port="above")

    def _sample_errors(self, differences: Array) -> Array:
        sizes = differences**2 if self._data.squared else np.abs(differences)
        return np.asarray(sizes.sum(axis=1))


def parameters_of(chain: Chain[Any]) -> list[Array]:
    """Each layer's effective weights and then its biases."""
    return [array for layer in chain.layers for array in (layer.effective_weights, layer.biases)]


def recall_on_pes(chain: Chain[Any], inputs: Array) -> tuple[LayerSignals, ...]:
    """`chain.forward(inputs)`, computed by PEs."""
    data = TrainingSet(inputs, targets=np.empty((len(inputs), 0)), squared=True, key=0)
    return LearnerOnPEs(lower(chain, BackpropRule(rate=0)), parameters_of(chain), [], data).respond()
