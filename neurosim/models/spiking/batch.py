"""A spiking circuit laid out for the kernel, which gives its PEs' bits for a whole batch of recordings."""

from itertools import accumulate
from typing import Any

import numpy as np
from scipy import sparse

from neurosim import limits
from neurosim.arrays import Array, magnitude
from neurosim.fixed.rounding import Overflow, Rounding
from neurosim.jit.lanes import LANES, aligned_zeros, padded
from neurosim.lowering.constants import STATE, THETA
from neurosim.lowering.neurons.integrate_and_fire import RESET
from neurosim.models.batches import in_slices, rows_per_slice
from neurosim.models.spiking import kernel
from neurosim.models.spiking.circuit import Circuit, Probe, Response
from neurosim.models.spiking.formats import largest_sum, signal_of, source_format
from neurosim.models.spiking.graph import BIAS, INPUTS

_STEPS_PER_NEURON = 64  # the vectorised work of one neuron in one time step, which sets the size of a slice


class Batch:
    """The kernel's arrays for one circuit. `word` is the type of its lanes, or None if it cannot serve the circuit."""

    def __init__(self, circuit: Circuit) -> None:
        self._circuit = circuit
        self._layers = circuit.graph.layers
        self._starts = list(accumulate((padded(layer.size) for layer in self._layers), initial=0))
        self._width = self._starts[-1]
        self._fractions = [self._finest_fraction(index) for index in range(len(self._layers))]
        longest_delay = max(each.delay for layer in self._layers for each in layer.projections)
        self._pending = (longest_delay + 1) * self._width
        limits.PENDING_SUMS.check(self._pending)
        self.word = self._narrowest_word()

    def run(self, raw_samples: Array, index: int, probe: Probe, summed: bool, n_jobs: int | None) -> Response:
        """Read a probe of the layer at `index`, on inputs that are given as stored integers."""
        layer = self._layers[index]
        reads_spikes = probe is Probe.OUTPUT and layer.threshold is not None
        row = kernel.CURRENT if probe is Probe.CURRENT else STATE
        if reads_spikes:
            row = kernel.OUTPUT
        unit = 1 if reads_spikes else 2.0 ** -self._fractions[index]
        count, steps, _ = raw_samples.shape
        totals = np.zeros((count, padded(layer.size)), np.int64)
        traced_steps = 0 if summed else steps
        values = np.empty((count, traced_steps, layer.size), np.int8 if reads_spikes else float)
        overflows = []
        input_type: Any = np.uint8 if raw_samples.dtype == np.uint8 else self.word
        constants = (self._layer_records(), self._parameters(), self._fanout())

        def work(rows: slice) -> None:
            samples = np.array(raw_samples[rows], input_type, order="C")
            scratch = self._scratch()
            trace = np.empty((len(samples), traced_steps, padded(layer.size)), self.word)
            tap = kernel.Tap(row, self._starts[index], trace, totals[rows])
            kernel.run_samples(samples, *constants, scratch, tap)
            values[rows] = trace[:, :, : layer.size] * unit
            overflows.append(np.add.reduceat(scratch.overflows, self._starts[:-1], dtype=np.int64))

        in_slices("spiking", count, rows_per_slice(steps * self._width * _STEPS_PER_NEURON), work, n_jobs)
        return Response(totals[:, : layer.size] * unit if summed else values, np.sum(overflows, axis=0))

    def _finest_fraction(self, index: int) -> int:
        """The fraction bits of the unit in which the kernel works on a layer."""
        formats = self._circuit.formats
        products = [
            formats[signal_of(each, index)].fraction + source_format(each, formats["inputs"]).fraction
            for each in self._layers[index].projections
        ]
        return max(formats[f"states{index + 1}"].fraction, *products)

    def _decay_fraction(self, index: int) -> int:
        format = self._circuit.formats.get(f"decays{index + 1}")
        return 0 if format is None else format.fraction

    def _narrowest_word(self) -> Any:
        """The integer type that holds every value of a step; None if none does, or if states do not round half up."""
        formats = self._circuit.formats
        word: Any = np.int32 if formats["inputs"].bits < 32 else np.int64
        for index, layer in enumerate(self._layers):
            states = formats[f"states{index + 1}"]
            largest_gap = 2 * max(states.max, -states.min) + magnitude(layer.rest)
            peak = (largest_gap + largest_sum(layer, formats["inputs"]) + states.step) * 2.0 ** self._fractions[index]
            decay_fraction = self._decay_fraction(index)
            if states.rounding is not Rounding.HALF_UP or peak * 2**decay_fraction >= 2**62:
                return None
            if peak >= 2**31 or decay_fraction > 30:
                word = np.int64
        return word

    def _layer_records(self) -> Array:
        records = np.zeros(len(self._layers), kernel.LAYER)
        records["start"] = self._starts[:-1]
        records["stop"] = self._starts[1:]
        records["high"] = 1
        records["subtract"] = self._circuit.subtract
        records["reset_delay"] = self._circuit.reset_delay
        for index, layer in enumerate(self._layers):
            states = self._circuit.formats[f"states{index + 1}"]
            step = 1 << (self._fractions[index] - states.fraction)
            record = records[index]
            record["spikes"] = layer.threshold is not None
            record["has_current"] = layer.current_decay is not None
            record["decay_fraction"] = self._decay_fraction(index)
            record["half"] = (step << self._decay_fraction(index)) // 2
            record["state_mask"] = -step
            record["rounder"] = (states.low * step, states.high * step, states.overflow is Overflow.WRAP)
        return records

    def _parameters(self) -> Array:
        parameters = self._rows(kernel.PARAMETER_COUNT)
        for index, layer in enumerate(self._layers):
            own = parameters[:, self._starts[index] :][:, : layer.size]
            fraction = self._fractions[index]
            own[kernel.REST] = np.ldexp(layer.rest, fraction)
            own[kernel.LEAK] = np.ldexp(-layer.decay, self._decay_fraction(index))
            if layer.current_decay is not None:
                own[kernel.CURRENT_LEAK] = np.ldexp(-layer.current_decay, self._decay_fraction(index))
            if layer.threshold is not None:
                own[THETA] = np.ldexp(layer.threshold, fraction)
                own[RESET] = np.ldexp(layer.threshold if self._circuit.subtract else layer.reset, fraction)
        return parameters

    def _fanout(self) -> kernel.Fanout:
        bias = self._circuit.graph.input_size
        first_sender = {INPUTS: 0, BIAS: bias} | {index: bias + 1 + start for index, start in enumerate(self._starts)}
        senders = []
        places = []
        weights = []
        for index, layer in enumerate(self._layers):
            for projection in layer.projections:
                entries = sparse.coo_array(projection.weights)
                carried = source_format(projection, self._circuit.formats["inputs"])
                senders.append(first_sender[projection.source] + entries.row)
                places.append(projection.delay * self._width + self._starts[index] + entries.col)
                weights.append(np.ldexp(entries.data, self._fractions[index] - carried.fraction))
        coordinates = (np.concatenate(senders), np.concatenate(places))
        shape = (bias + 1 + self._width, self._pending)
        blocks = sparse.csr_array((np.concatenate(weights), coordinates), shape).tobsr((1, LANES))
        aligned = aligned_zeros(blocks.data.size, self.word)
        aligned[:] = blocks.data.ravel()
        return kernel.Fanout(blocks.indptr.astype(np.int64), blocks.indices.astype(np.int64) * LANES, aligned)

    def _scratch(self) -> kernel.Scratch:
        return kernel.Scratch(
            variables=self._rows(kernel.VARIABLE_COUNT),
            ring=aligned_zeros(1 << (self._pending - 1).bit_length(), self.word),
            senders=np.zeros(max(self._width, self._circuit.graph.input_size) + 1, np.uint32),
            overflows=aligned_zeros(self._width, self.word),
        )

    def _rows(self, count: int) -> Array:
        return aligned_zeros(count * self._width, self.word).reshape(count, -1)
