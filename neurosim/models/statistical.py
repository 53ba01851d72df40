"""Statistical training: random changes to single weights, kept or undone by what they do to the error."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtri

from neurosim.arrays import Array, number, whole_number
from neurosim.fixed.draws import MOVE
from neurosim.fixed.format import Fixed
from neurosim.fixed.rounding import Mode, confine
from neurosim.models.backprop import Backprop
from neurosim.models.descent.compiled import Examples
from neurosim.models.descent.plan import WEIGHTS
from neurosim.models.passes import Stop, draws, is_auto
from neurosim.progress import progress

_MOST_TRIALS = 200  # in a pass, when `trials="auto"`
_ABRUPT, _SLOWED = 2, 1 / 8  # at this many times the usual specific heat, time runs this slowly


class Method(Mode):
    GREEDY = "greedy"
    BOLTZMANN = "boltzmann"
    CAUCHY = "cauchy"

    def cooling(self, time: float) -> float:
        """`T / T0` at a time from 1 on."""
        return {Method.GREEDY: 0, Method.BOLTZMANN: 1 / math.log(1 + time), Method.CAUCHY: 1 / (1 + time)}[
            self
        ]

    def steps(self, chances: Array, time: float) -> Array:
        """Changes to weights, for uniform draws. They shrink with the temperature."""
        if self is Method.CAUCHY:
            return np.asarray(8 * self.cooling(time) * np.tan(np.pi * (chances - 0.5)))
        return np.asarray((self.cooling(time) or 1 / 4) * ndtri(chances))


class Statistical(Backprop):
    """The network of `Backprop`, trained by trial and error. docs/feed-forward.md explains the parameters."""

    batch, momentum, momentum_form, loss, halvings, shuffle = 1, 0.0, "rumelhart", "squared", 0, True

    def __init__(
        self,
        hidden: Any = (8,),
        *,
        method: str = "cauchy",
        temperature: Any = "auto",
        step: float = 2.0,
        trials: Any = "auto",
        specific_heat: bool = False,
        backprop: bool = False,
        activation: Any = "auto",
        rate: Any = "auto",
        epochs: Any = 200,
        tolerance: Any = None,
        error: str = "squared",
        report_every: int = 0,
        scale: str = "auto",
        format: Any = None,
        formats: Any = None,
        rounding: str | None = None,
        engine: str = "compiled",
        random_state: Any = 0,
    ) -> None:
        self.hidden = hidden
        self.method = method
        self.temperature = temperature
        self.step = step
        self.trials = trials
        self.specific_heat = specific_heat
        self.backprop = backprop
        self.activation = activation
        self.rate = rate
        self.epochs = epochs
        self.tolerance = tolerance
        self.error = error
        self.report_every = report_every
        self.scale = scale
        self.format = format
        self.formats = formats
        self.rounding = rounding
        self.engine = engine
        self.random_state = random_state

    def _learn(self, examples: Examples, stop: Stop) -> None:
        """The walk may climb; what is kept, and what `history_` shows, is the best so far."""
        learner = self._learner(self._rule(len(examples.inputs)), examples)
        walk = _Walk(
            learner,
            [
                self.formats_.get(f"{bank}{n}")
                for n in range(1, len(self.chain_.layers) + 1)
                for bank in ("weights", "biases")
            ],
        )
        unit = len(examples.inputs) / float(self.chain_.layers[-1].decode(1)) ** (1 + examples.squared)
        hottest = (
            0.1 / len(walk.places)
            if is_auto(self.temperature)
            else number(self.temperature, "temperature", 0)
        )
        trials = (
            min(len(walk.places), _MOST_TRIALS)
            if is_auto(self.trials)
            else whole_number(self.trials, "trials", 1)
        )
        method, width = Method(self.method), number(self.step, "step", 0)
        times, temperatures, heats = (
            self.history_.setdefault(name, []) for name in ("time", "temperature", "specific heat")
        )
        with progress(type(self).__name__, stop.epochs and stop.epochs * trials) as report:
            try:
                while not stop.done:
                    if self.backprop:
                        list(self._pass(learner, examples))
                        walk.measure()
                    time = times[-1] + self._pace(heats) if times else 1.0
                    temperature = hottest * method.cooling(time)
                    picks, *chances = (
                        draws(trials, examples.key, MOVE, part, len(times)) for part in range(3)
                    )
                    moves, luck = (np.array(chances) + 0.5) / 2**32
                    changes, slack = width * method.steps(moves, time), -temperature * unit * np.log(luck)
                    energies = []
                    for energy in walk.tries(picks, changes, slack):
                        energies.append(energy / unit)
                        report(stop.passes * trials + len(energies))
                    times.append(time)
                    temperatures.append(temperature)
                    heats.append(float(np.var(energies)) / temperature**2 if temperature else 0.0)
                    self._note(stop, self._mean_error(walk.best_errors))
            finally:
                walk.return_to_best()
                self._keep(learner)

    def _pace(self, heats: list[float]) -> float:
        """An abrupt rise in specific heat marks a critical temperature, through which cooling must be slow."""
        critical = self.specific_heat and len(heats) > 1 and heats[-1] > _ABRUPT * np.median(heats[-50:-1])
        return _SLOWED if critical else 1.0


class _Walk:
    """Metropolis steps over a learner's weights. In a fixed format, steps, energies and tests are integers."""

    def __init__(self, learner: Any, formats: list[Fixed | None]) -> None:
        self.learner, self.formats = learner, formats
        self.places = np.concatenate(
            [[(bank, k) for k in range(array.size)] for bank, array in enumerate(learner.synapses)]
        )
        self.least = math.inf
        self.measure()

    def measure(self) -> None:
        self.energy = self._energy()
        self._remember()

    def tries(self, picks: Array, changes: Array, slack: Array) -> Any:
        """Keep each change that raises the energy by less than its `slack`. Yields the energy after each."""
        places = self.places[picks * len(self.places) >> 32].tolist()
        steps = [
            (
                np.rint(
                    changes.clip(format.min * 2 - format.max, format.max * 2 - format.min)
                    / float(format.step)
                ).astype(np.int64)
                if format
                else changes
            ).tolist()
            for format in self.formats
        ]
        allowed = [math.ceil(value) if self.formats[0] else value for value in slack.tolist()]
        for trial, (bank, index) in enumerate(places):
            weights, format, step = self.learner.synapses[bank], self.formats[bank], steps[bank][trial]
            before = weights.flat[index].item()
            weights.flat[index] = stored = confine(before + step, format.rounder(0) if format else None)
            self.learner.counts[bank // 2, WEIGHTS + bank % 2] += stored != before + step, step == 0
            if (energy := self._energy()) - self.energy < allowed[trial]:
                self.energy = energy
                self._remember()
            else:
                weights.flat[index] = before
            yield self.energy

    def return_to_best(self) -> None:
        for weights, best in zip(self.learner.synapses, self.best, strict=True):
            weights[:] = best

    def _energy(self) -> Any:
        self.learner.measure()
        return sum(self.learner.errors.tolist())

    def _remember(self) -> None:
        if self.energy < self.least:
            self.least, self.best_errors = self.energy, self.learner.errors.copy()
            self.best = [weights.copy() for weights in self.learner.synapses]
