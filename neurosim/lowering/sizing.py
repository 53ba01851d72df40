"""The words of one population: of its weights, its sums, its currents and its state."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from neurosim.arrays import Array
from neurosim.fixed.exact import in_units
from neurosim.fixed.format import Fixed
from neurosim.lowering.accumulator import lower_accumulator
from neurosim.lowering.constants import NO_PORT, Narrowing
from neurosim.lowering.currents import Current, currents_of, port_of
from neurosim.lowering.formats.chosen import OpenFormats
from neurosim.lowering.leak import NO_INPUT, Decay, lower_leak, memory_span, stall_bits
from neurosim.lowering.outputs import encode
from neurosim.lowering.plan import Variable, Word
from neurosim.lowering.store import Ledger, require_fit
from neurosim.lowering.sums import Sum, size_sum
from neurosim.lowering.weights import Measured, Weights
from neurosim.network.connections import NET, STATE, TEACH
from neurosim.network.polynomial import Tree
from neurosim.network.populations import Population


class Context(NamedTuple):
    """What is settled for the whole network before each population is sized."""

    outputs: Mapping[str, Word]
    open_formats: OpenFormats
    trees: Mapping[str, Tree | None]  # by learning connection
    ledger: Ledger
    tables: dict[bytes, Array]  # made so far, for populations that are alike to share


class Sizing:
    """Chooses the words that a neuron's file asks for, with about `bits` bits for weights that have no format.

    Any method raises `LimitError` if a word would be too wide. None reads the weights themselves, so that a population
    can be tried at several widths.
    """

    def __init__(self, population: Population, incoming: Sequence[Weights], context: Context, bits: int) -> None:
        self.population = population
        self.incoming = incoming
        self.context = context
        self.bits = bits
        self.output = context.outputs[population.name]
        self.currents = currents_of(weights.connection for weights in incoming)
        sources = {weights.connection.source: context.outputs[weights.connection.source] for weights in incoming}
        largest_counts = {name: word.peak for name, word in sources.items() if word.unit == 1}
        self._short_formats = context.open_formats.short_formats(population, largest_counts)
        self.bias = np.asarray(population.bias)
        if self._short_formats:
            self.bias = self._short_formats[f"{population.name}.state"].quantize(self.bias)
        self.weight_formats = self._weight_formats()
        self.narrowing = Narrowing()
        self.sums: dict[str, Sum] = {}
        for port in (*(current.name for current in self.currents), STATE, TEACH):
            if self.heard_on(port):
                self.sums[port] = size_sum(self.heard_on(port), context.outputs, self.weight_formats, [], bits)
        self.ports = {port: total.word for port, total in self.sums.items()}

    def open_format(self, variable: str, tau: Any, bound: float = math.inf) -> Fixed:
        """A format for a variable that was given none. Give a `bound` on any variable but the state."""
        signal = f"{self.population.name}.{variable}"
        if self._short_formats:
            return self._short_formats[signal]
        formats = self.context.open_formats
        bits = formats.chosen.signal_bits + stall_bits(tau)
        require_fit(2 ** (bits - 2), f"with so long a tau, {signal!r}")
        return formats.format(signal, bits, bound)

    def heard_on(self, port: str) -> list[Weights]:
        """The connections that add to one sum."""
        return [weights for weights in self.incoming if port_of(weights.connection, self.currents) == port]

    def counter(self, signal: str, format: Fixed) -> int:
        """Where the losses of one of the population's signals are counted."""
        return self.context.ledger.counter(f"{self.population.name}.{signal}", format)

    def levels(self) -> tuple[int, int]:
        """The low and the high output, as stored."""
        low, high = encode(np.array(self.population.neuron.levels), self.output, "levels").tolist()
        return low, high

    def size_net(self, subtracted: Array | None = None, compared: Array | None = None) -> Word:
        """Size the net input, which every neuron does first.

        Its unit also suits the values that will be `subtracted` from it, or `compared` with it.
        """
        accumulator = self.population.accumulator
        offsets = [Measured.of(values) for values in (self.bias, subtracted) if values is not None]
        units = [accumulator.step] if accumulator else []
        if self._short_formats:
            units.append(self._short_formats[f"{self.population.name}.state"].step)
        for current in self.currents:
            format = self._current_format(current)
            offsets.append(Measured.of(float(math.ceil(max(format.max, -format.min)))))
            units.append(format.step)
        ties = None if compared is None else Measured.of(compared)
        outputs = self.context.outputs
        self.sums[NET] = size_sum(self.heard_on(NET), outputs, self.weight_formats, offsets, self.bits, units, ties)
        self.net = self.sums[NET].word
        if accumulator is not None:
            self.narrowing, self.net = lower_accumulator(self.net, accumulator, self.counter("net", accumulator))
        return self.net

    def in_net_units(self, values: Any) -> Array:
        """Real values as whole units of the net input."""
        return in_units(np.asarray(values), self.net.unit).astype(np.int64)

    def state_variable(self, default: Any) -> Variable:
        """The state `u`, which follows the net input and hears the state port.

        It starts at the population's `initial_state`, or else at `default`.
        """
        neuron = self.population.neuron
        format = neuron.state_format or self.open_format("state", neuron.tau)
        given = self.population.initial_state
        return self.leaky_variable(
            "state",
            neuron.tau,
            format,
            neuron.decay_format,
            drive=self.net,
            port=STATE,
            initial=default if given is None else given,
            counts_lost=neuron.state_format is not None,
        )

    def leaky_variable(
        self,
        name: str,
        tau: Any,
        format: Fixed,
        decay_format: Fixed | None = None,
        drive: Word = NO_INPUT,
        port: str | None = None,
        initial: Any = 0,
        counts_lost: bool = False,
    ) -> Variable:
        """A variable for `integrate`. It tends to a drive with the encoding `drive`, and gains the sum on `port`."""
        decay = Decay.of(tau, decay_format or self._short_formats.get(f"{self.population.name}.decay"), self.bits)
        heard = self.ports.get(port or "", NO_INPUT)
        leak, gains = lower_leak(decay, drive, heard, format, self.counter(name, format))
        port_row = list(self.ports).index(port) if port in self.ports else NO_PORT
        leak = leak._replace(port=port_row, counts_lost=int(counts_lost))
        word = Word.of(format)
        return Variable(word, encode(np.asarray(initial), word, f"initial_{name}"), leak, gains)

    def current_variable(self, current: Current) -> Variable:
        """The variable that holds one current."""
        format = self._current_format(current)
        is_named = current.format is not None
        variable = self.leaky_variable(
            current.name, current.tau, format, current.decay_format, port=current.name, counts_lost=is_named
        )
        return variable._replace(leak=variable.leak._replace(net_gain=int(format.step / self.net.unit)))

    def _current_format(self, current: Current) -> Fixed:
        if current.format is not None:
            return current.format
        heard = self.ports[current.name]
        peak = float(heard.peak * heard.unit) * memory_span(current.tau)
        return self.open_format(current.name, current.tau, 1.01 * peak)  # a multiplier may lengthen tau a little

    def _weight_formats(self) -> dict[str, Fixed]:
        """The format of each connection that has one, or that needs one because it learns or its sum must be short."""
        formats = {}
        for weights in self.incoming:
            connection = weights.connection
            if connection.format is not None:
                formats[connection.name] = connection.format
            elif self._short_formats:
                formats[connection.name] = self._short_formats[connection.name]
            elif connection.rule is not None:
                formats[connection.name] = self.context.open_formats.format(connection.name, self.bits)
        return formats
