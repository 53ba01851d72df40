"""Every PE of a network as a circuit of its own, with the clocks, delay lines and schedules around them."""

from collections import defaultdict
from collections.abc import Mapping

from amaranth import Cat, Const, Module, Mux, Signal, Value

from neurosim.fixed.draws import DRAW_BITS
from neurosim.fixed.lfsr import REGISTER_BITS
from neurosim_hdl import circuits
from neurosim_hdl.circuits import named, unit
from neurosim_hdl.networks.neurons import lfsr_draw, lfsr_feedback, passes_threshold, wins_draw
from neurosim_hdl.operators import times
from neurosim_hdl.wired.elements import Beat, ChanceTable, Term, WiredElement
from neurosim_hdl.wired.layout import WiredLayout, WiredPopulation
from neurosim_hdl.wired.seeding import make_seeds


class WiredNetwork:
    """Adds the network to `m`: a submodule for each population, and others for the clocks, the delays and the seeds.

    Parameters
    ----------
    step : Value
        While it is high, each cycle is a tick.
    restart : Value
        Hold it high, and `step` low, until `restarted`. The network is then at tick 0.
    key : Value
        The 64 bits that the run's seed gives. They must be steady through a restart.
    inputs : dict
        The level of each input PE, by its number in the network.
    last_held : Value, optional
        One less than the ticks at each temperature, in place of the neurons' own `hold`.

    Attributes
    ----------
    restarted : Value
        High in the last cycle of a restart.
    outputs : dict
        For each population's label, a register for each PE, which is 1 while the PE is high.
    insides : dict
        For each population's label, the values that the present tick gives to each field of its probe.
    schedule_ends : dict
        For the label of each population that has a schedule: high in the last tick of its last temperature.
    """

    def __init__(
        self,
        m: Module,
        layout: WiredLayout,
        *,
        step: Value,
        restart: Value,
        key: Value,
        inputs: Mapping[int, Value],
        last_held: Value | None = None,
    ) -> None:
        self._clocks = unit(m, "clocks", "The counters of ticks that tell each PE when to fire.")
        self._delays = unit(m, "delays", "The earlier outputs of each PE, as far back as its longest delay.")
        self._step = step
        self._restart = restart
        self._last_held = last_held
        self._phases: dict[int, Value] = {}
        self._strikes: dict[Beat, Value] = {}
        self._seeds = make_seeds(
            unit(m, "seeding", "Seeds the PEs' generators at a restart."), layout.stochastic, restart, key
        )
        self.restarted = self._seeds.done
        self.outputs: dict[str, list[Signal]] = {}
        self.insides: dict[str, dict[str, list[Value]]] = {}
        self.schedule_ends: dict[str, Value] = {}

        levels = dict(inputs)
        first_levels = dict(inputs)  # outputs before tick 0 equal those at it
        for layer in layout.layers:
            self.outputs[layer.label] = []
            for index, element in enumerate(layer.elements):
                output = Signal(name=f"{layer.label}_pe{index}", reset_less=True)
                self.outputs[layer.label].append(output)
                levels[layer.plan.first + index] = output
                first_levels[layer.plan.first + index] = Const(element.starts_high)
        self._lines = {
            source: self._delay_line(levels[source], first_levels[source], delay, f"pe{source}")
            for source, delay in layout.longest_delays.items()
        }
        for layer in layout.layers:
            self._add_population(unit(m, layer.label, "A population, with a circuit for each PE."), layer)

    def _advance(self, m: Module, register: Signal, first: Value | int, enable: Value, following: Value) -> None:
        m.d.sync += register.eq(Mux(self._restart, first, Mux(enable, following, register)))

    def _delay_line(self, level: Value, first: Value, delay: int, name: str) -> list[Value]:
        """Entry k is what arrives with a delay of k + 1."""
        line = [level]
        for age in range(1, delay):
            older = Signal(len(level), name=f"{name}_ago{age}", reset_less=True)
            self._advance(self._delays, older, first, self._step, line[-1])
            line.append(older)
        return line

    def _count_ticks(self, m: Module, last: Value, name: str) -> tuple[Value, Value]:
        """A counter of ticks from 0 to `last`, and whether it is there."""
        counter = Signal(max(len(last), 1), name=name, reset_less=True)
        is_last = named(m, counter == last, f"{name}_last")
        self._advance(m, counter, 0, self._step, Mux(is_last, 0, counter + 1))
        return counter, is_last

    def _strike(self, beat: Beat) -> Value:
        """High in each cycle in which PEs on this beat fire. Those with one period share a counter."""
        if beat.period == 1:
            return self._step
        if beat.period not in self._phases:
            last = Const(beat.period - 1)
            self._phases[beat.period], _ = self._count_ticks(self._clocks, last, f"phase_of_{beat.period}")
        if beat not in self._strikes:
            strike = self._step & (self._phases[beat.period] == beat.wait)
            self._strikes[beat] = named(self._clocks, strike, f"strike_{beat.wait}_of_{beat.period}")
        return self._strikes[beat]

    def _add_population(self, m: Module, layer: WiredPopulation) -> None:
        insides: dict[str, list[Value]] = defaultdict(list)
        self.insides[layer.label] = insides
        outputs = self.outputs[layer.label]
        insides["struck"] = [self._strike(element.beat) for element in layer.elements]
        insides["total"] = [
            self._total(m, element, output.name) for element, output in zip(layer.elements, outputs, strict=True)
        ]
        if layer.chances is None:
            decisions = [self._threshold(layer, index) for index in range(layer.size)]
        else:
            decisions = self._stochastic(m, layer, layer.chances)
        for element, output, struck, rises in zip(layer.elements, outputs, insides["struck"], decisions, strict=True):
            high = named(m, Mux(struck, rises, output), f"{output.name}_next")
            m.d.sync += output.eq(Mux(self._restart, element.starts_high, high))
            insides["high"].append(high)

    def _total(self, m: Module, element: WiredElement, name: str) -> Value:
        total = Signal(max(element.greatest_total.bit_length(), 1), name=f"{name}_total")
        m.d.comb += total.eq(circuits.total([self._term(term) for term in element.terms]))
        return total

    def _term(self, term: Term) -> Value:
        level = self._lines[term.source][term.delay - 1]
        if term.top == 1:
            return Mux(level, max(term.gain, 0), max(-term.gain, 0))
        if term.gain < 0:
            level = (term.top - level)[: len(level)]
        return times(level, abs(term.gain))[: (abs(term.gain) * term.top).bit_length()]

    def _threshold(self, layer: WiredPopulation, index: int) -> Value:
        element = layer.elements[index]
        bound = element.greatest_total_within(element.theta)
        can_tie = bound != element.greatest_total_within(element.theta - 1)
        holds = self.outputs[layer.label][index] if can_tie and layer.plan.hold_on_tie[index] else None
        return passes_threshold(self.insides[layer.label]["total"][index], bound, holds)

    def _stochastic(self, m: Module, layer: WiredPopulation, table: ChanceTable) -> list[Value]:
        """Each PE picks its chance by its total, and compares it with the draw of its own generator."""
        insides = self.insides[layer.label]
        chances = self._present_chances(m, layer)
        insides["generator"] = self._generators(m, layer)
        unused_bits = DRAW_BITS - table.bits
        decisions = []
        for index, columns in enumerate(table.columns):
            picked = _picked(insides["total"][index], columns, chances)
            chance = named(m, picked, f"{layer.label}_pe{index}_chance")
            insides["chance"].append(Mux(insides["struck"][index], chance.shift_left(unused_bits), 0))
            decisions.append(wins_draw(chance, lfsr_draw(insides["generator"][index])[unused_bits:]))
        return decisions

    def _generators(self, m: Module, layer: WiredPopulation) -> list[Value]:
        """A seed shifts in by the path of a leap, so loading costs a multiplexer for only half of the bits."""
        filling = self._seeds.filling[layer.label]
        names = [f"{layer.label}_pe{index}_lfsr" for index in range(layer.size)]
        registers = [Signal(REGISTER_BITS, name=name, reset_less=True) for name in names]
        seeds = [*(register[:DRAW_BITS] for register in registers[1:]), self._seeds.half]
        moves = {element.beat: self._strike(element.beat) | filling for element in layer.elements}
        for element, register, seed in zip(layer.elements, registers, seeds, strict=True):
            following = Cat(lfsr_draw(register), Mux(filling, seed, lfsr_feedback(register)))
            m.d.sync += register.eq(Mux(moves[element.beat], following, register))
        return list(registers)

    def _present_chances(self, m: Module, layer: WiredPopulation) -> list[Value]:
        """The row of the population's table for this tick's temperature."""
        image = layer.chance_memory
        if image is None:
            return []
        rows = len(image.values)
        port = image.place(m).read_port(domain="sync" if rows > 1 else "comb")
        if rows > 1:
            last_held = Const(layer.plan.constants.hold - 1) if self._last_held is None else self._last_held
            _, is_due = self._count_ticks(m, last_held, f"{layer.label}_held")
            row = Signal(range(rows), name=f"{layer.label}_row", reset_less=True)
            moves_on = self._step & is_due
            m.d.comb += port.addr.eq(Mux(self._restart, 0, Mux(moves_on & (row != rows - 1), row + 1, row)))
            m.d.sync += row.eq(port.addr)
            self.schedule_ends[layer.label] = moves_on & (row == rows - 1)
        return image.field.split(port.data)


def _picked(total: Value, columns: Mapping[int, int], chances: list[Value]) -> Value:
    """`chances[columns[total]]`, by multiplexers that look only at the bits that tell possible totals apart."""
    if len(set(columns.values())) == 1:
        return chances[min(columns.values())]
    bit = (min(columns) ^ max(columns)).bit_length() - 1
    ones = {value: column for value, column in columns.items() if value >> bit & 1}
    zeros = {value: column for value, column in columns.items() if value not in ones}
    return Mux(total[bit], _picked(total, ones, chances), _picked(total, zeros, chances))
