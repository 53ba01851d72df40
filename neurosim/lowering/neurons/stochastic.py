"""The stochastic neuron: high with probability `1 / (1 + exp(-gap * (net - theta) / T))`.

Its state is that chance. A chance of up to 16 bits is a number out of 2**16, and a finer one is out of 2**32.
With an LFSR, the register is a second variable. It is 0 until the PE first strikes, so tick 0 is the same for any seed.
"""

from fractions import Fraction
from typing import Any

import numpy as np
from scipy.special import expit

from neurosim.arrays import Array
from neurosim.fixed.draws import DRAW_BITS, LARGEST_DRAW, NOISE, NOISE_TAIL
from neurosim.fixed.exact import as_fraction
from neurosim.fixed.lfsr import REGISTER_BITS, draw_of, first_register, leap
from neurosim.fixed.store import SEEDED, WIDEST, RngCounter, draw_for
from neurosim.jit import scalar
from neurosim.jit.intrinsics import anywhere, u32, where
from neurosim.lowering.constants import GENERATOR, STATE, THETA, LocalMemory, NeuronConstants
from neurosim.lowering.neurons.model import LoweredNeuron, NeuronModel, RealInput
from neurosim.lowering.plan import Variable, Word
from neurosim.lowering.sizing import Sizing
from neurosim.network.clocks import in_ticks
from neurosim.network.neurons import NoiseGenerator
from neurosim.network.populations import Population

CERTAIN = 1 << DRAW_BITS  # a probability of 1, in 16 bits
GAIN_FRACTION = 32  # fraction bits of the gain in a row of a temperature schedule
_DEFAULT_BITS = 32
_DRIVE_BITS = 24  # kept of the drive, so that its product with the gain fits


@scalar
def chance_of_high(drive: Any, inverse_temperature: Any, table: Any) -> Any:
    """The logistic function of `drive / T`. `table` holds its upper half.

    `inverse_temperature` is a row of the schedule: the drive past which nothing changes, the low bits to drop from the
    drive, and a gain.
    """
    largest_drive = inverse_temperature[0]
    dropped_bits = inverse_temperature[1]
    gain = inverse_temperature[2]
    scaled = (min(abs(drive), largest_drive) >> dropped_bits) * gain
    index = (scaled + (1 << GAIN_FRACTION - 1)) >> GAIN_FRACTION
    upper = table[u32(min(index, len(table) - 1))]
    certain = 2 * table[0]
    negative = drive >> 63  # all ones or all zeros; a branch on the sign could not be predicted
    return (upper ^ negative) + (certain + 1 & negative)  # `upper`, or `certain - upper`


@scalar
def schedule_row(constants: NeuronConstants, schedule: Any, tick: int) -> int:
    """The row of the temperature schedule that holds at `tick`."""
    return min((tick - 1) // constants.hold, len(schedule) - 1)


@scalar
def sample_output(constants: NeuronConstants, chance: Any, rng: RngCounter) -> Any:
    """The output, from one draw. The draw's second 16 bits are made only if its first 16 tie with the chance's."""
    first_bits = chance >> constants.extra_draw_bits
    draw = draw_for(rng, NOISE, constants.replica)
    rises = draw < first_bits
    tied = draw == first_bits
    if constants.extra_draw_bits and anywhere(tied):
        second_draw = draw_for(rng, NOISE_TAIL, constants.replica)
        rises = rises | (tied & (second_draw < (chance & LARGEST_DRAW)))
    return where(rises, constants.high, constants.low)


@scalar
def seeded(register: Any, rng: RngCounter, replica: int) -> Any:
    """A PE's register; or its first one, if it has not struck yet."""
    unseeded = register == 0
    if anywhere(unseeded):
        return where(unseeded, first_register(rng.key, rng.pe, replica), register)
    return register


@scalar
def step(pe: LocalMemory, net: Any, output: Any) -> Any:
    """Work out the chance of going high, and give the next output."""
    inverse_temperature = pe.schedule[schedule_row(pe.constants, pe.schedule, pe.rng.tick)]
    chance = chance_of_high(net - pe.parameters[THETA], inverse_temperature, pe.table)
    pe.variables[STATE] = chance
    if not pe.constants.has_generator or pe.rng.forced != SEEDED:
        return sample_output(pe.constants, chance, pe.rng)
    register = seeded(pe.variables[GENERATOR], pe.rng, pe.constants.replica)
    pe.variables[GENERATOR] = leap(register)
    return where(draw_of(register) < chance, pe.constants.high, pe.constants.low)


class StochasticModel(NeuronModel):
    """The meaning of `ns.Stochastic`."""

    def __init__(self, population: Population) -> None:
        super().__init__(population)
        self._has_generator = self.neuron.generator is NoiseGenerator.LFSR
        self.variables = ("state", "generator") if self._has_generator else ("state",)

    def real_step(self, variables: dict[str, Array], heard: RealInput) -> Array:
        neuron = self.neuron
        low, high = neuron.levels
        temperatures = np.ravel(neuron.temperature)
        temperature = temperatures[schedule_row(NeuronConstants(hold=self._hold), temperatures, heard.rng.tick)]
        drive = (high - low) * (heard.net - neuron.theta)
        variables["state"] = expit(drive / temperature) if temperature else np.heaviside(drive, 0.5)
        return np.where(self._uniform(variables, heard.rng) < variables["state"], float(high), float(low))

    def _uniform(self, variables: dict[str, Array], rng: RngCounter) -> Any:
        """Each PE's draw, as a number between 0 and 1."""
        replica = self.neuron.replica
        if not self._has_generator or rng.forced != SEEDED:
            first_bits = draw_for(rng, NOISE, replica)
            second_bits = draw_for(rng, NOISE_TAIL, replica)
            return (first_bits + (second_bits + 0.5) / CERTAIN) / CERTAIN
        registers = variables["generator"].astype(np.int64)
        if not registers.all():
            registers = np.where(registers, registers, first_register(rng.key, rng.pe, replica))
        variables["generator"] = leap(registers).astype(float)
        return (draw_of(registers) + 0.5) / CERTAIN

    def real_variables(self) -> dict[str, Array]:
        is_high = self.real_outputs() > np.mean(self.neuron.levels)
        return super().real_variables() | {"state": self._for_each(is_high)}

    def lower(self, sizing: Sizing) -> LoweredNeuron:
        neuron = self.neuron
        bits = neuron.bits or (DRAW_BITS if self._has_generator else _DEFAULT_BITS)
        net = sizing.size_net(subtracted=neuron.thetas)
        low, high = sizing.levels()
        initial = self._stored_outputs(sizing, low)
        extra_bits = _extra_bits(bits)
        word = chance_word(bits)
        chance = Variable(word, initial=(initial == high) * np.int64(word.peak))
        gap = as_fraction(neuron.levels[1]) - as_fraction(neuron.levels[0])
        table = chance_table(neuron.resolution, bits)
        register = Variable(Word(Fraction(1), 2**REGISTER_BITS - 1), initial=np.zeros((), np.int64))
        constants = NeuronConstants(
            low=low,
            high=high,
            hold=self._hold,
            replica=neuron.replica,
            extra_draw_bits=extra_bits,
            has_generator=int(self._has_generator),
        )
        return LoweredNeuron(
            constants,
            parameters=(sizing.in_net_units(neuron.theta),),
            initial=initial,
            variables=(chance, register) if self._has_generator else (chance,),
            table=sizing.context.tables.setdefault(table.tobytes(), table),
            schedule=inverse_temperature_schedule(neuron.temperature, gap, net.unit, neuron.resolution, bits),
        )

    @property
    def _hold(self) -> int:
        return in_ticks(self.neuron.hold, self.population.clock.sweep(self.population.size))


def chance_word(bits: int | None) -> Word:
    """The encoding of the chance, for a neuron with these `bits`."""
    certain = CERTAIN << _extra_bits(bits or _DEFAULT_BITS)
    return Word(Fraction(1, certain), certain)


def _extra_bits(bits: int) -> int:
    return DRAW_BITS if bits > DRAW_BITS else 0


def _last_entry(resolution: int, bits: int) -> int:
    """The index in the table at which the chance has rounded to 1."""
    sure_exponent = 23 if bits > DRAW_BITS else 12
    return sure_exponent << resolution


def chance_table(resolution: int, bits: int = DRAW_BITS) -> Array:
    """The upper half of the logistic function, in steps of `2**-resolution`, rounded to `bits` bits."""
    exponents = np.arange(_last_entry(resolution, bits) + 1) / 2**resolution
    chances = np.rint(2**bits / (1 + np.exp(-exponents))).astype(np.int64)
    stored_bits = DRAW_BITS + _extra_bits(bits)
    return np.asarray(chances << (stored_bits - bits))


def inverse_temperature_schedule(
    temperatures: Any, gap: Fraction, unit: Fraction, resolution: int, bits: int = DRAW_BITS
) -> Array:
    """A row for `chance_of_high` for each temperature. `gap` is that between the levels, and `unit` the drive's."""
    last = _last_entry(resolution, bits)
    with np.errstate(divide="ignore", over="ignore"):
        entries_per_unit = np.minimum(float(gap * unit * 2**resolution) / np.ravel(temperatures), last)
        largest_drive = np.minimum(np.ceil(last / entries_per_unit), float(WIDEST))
    dropped_bits = np.maximum(np.frexp(largest_drive)[1] - _DRIVE_BITS, 0)
    gain = np.rint(np.ldexp(entries_per_unit, dropped_bits + GAIN_FRACTION))
    return np.column_stack([largest_drive, dropped_bits, gain]).astype(np.int64)
