"""The Kohonen and Grossberg layers on PEs.

Each Kohonen PE broadcasts its distance from the sample, and an arbiter broadcasts the nearest. The Grossberg
PEs learn at the next tick, and the Kohonen PEs just before they measure the next sample.
"""

from typing import Any

import numpy as np

from neurosim.fixed.draws import WEIGHT_ROUNDING
from neurosim.fixed.rounding import Rounder
from neurosim.models.learners.competition.steps import Instars, Outstars, Round, outstar_gain, sits_out
from neurosim.models.learners.feed import Phased
from neurosim.models.learners.synapses import Dice, moved, roll
from neurosim.network.pe import PE
from neurosim.network.topologies import one_to_one


class LearningPE(PE):
    def __init__(self, how: Rounder | None, key: int, ticks: range) -> None:
        self.how, self.key, self.ticks = how, key, ticks
        self.taught = 0
        self.counts = [0, 0]

    def store(self, weight: Any, change: Any, row: int, index: int) -> Any:
        draw = roll(Dice(self.key, WEIGHT_ROUNDING, row, self.ticks[self.taught]), self.how, index)
        stored, overflowed, lost = moved(weight, change, self.how, draw)
        self.counts = [self.counts[0] + overflowed, self.counts[1] + lost]
        return stored


class KohonenPE(LearningPE):
    """Outputs its squared distance from the input, or None while its conscience keeps it out."""

    def __init__(self, layer: Instars, round: Round, wins: int, *rest: Any) -> None:
        super().__init__(*rest)
        self.units, self.columns, self.lift, self.wins = len(layer.wins), layer.columns, layer.lift, wins
        self.gains, self.share = dict(np.ndenumerate(round.gains.astype(object))), round.share
        self.gaps: list[Any] = []

    def fire(self) -> Any:
        if self.gaps:
            self._learn(self.inputs["winner"][0])
        self.gaps = [x - w * self.lift for x, w in zip(self.inputs["x"], self.weights["x"], strict=True)]
        resting = sits_out(self.wins, self.units, self.share, self.ticks.start + self.taught)
        return None if resting else sum(gap * gap for gap in self.gaps)

    def _learn(self, winner: int) -> None:
        places = zip(divmod(self.index, self.columns), divmod(winner, self.columns), strict=True)
        if gain := self.gains.get(tuple(abs(mine - theirs) for mine, theirs in places)):
            for source, (weight, gap) in enumerate(zip(self.weights["x"], self.gaps, strict=True)):
                self.weights["x"][source] = self.store(weight, gap * gain, self.index, source)
        self.wins += winner == self.index
        self.taught += 1


class ArbiterPE(PE):
    """Outputs the index of the least distance, the lowest on a tie."""

    def start(self) -> None:
        self.verdicts: list[tuple[Any, int]] = []

    def fire(self) -> int:
        self.verdicts.append(min((gap, unit) for unit, gap in enumerate(self.inputs["units"]) if gap is not None))
        return self.verdicts[-1][1]


class GrossbergPE(LearningPE):
    """Outputs the weight from the winner, after moving it toward the target."""

    def __init__(self, outstars: Outstars, *rest: Any) -> None:
        super().__init__(*rest)
        self.rates, self.lessons = outstars._replace(weights=None, targets=None), outstars.lessons.tolist()  # type: ignore[arg-type]

    def fire(self) -> Any:
        (winner,), (target,), weights = self.inputs["winner"], self.inputs["target"], self.weights["units"]
        if self.taught < len(self.ticks):
            self.lessons[winner] += 1
            change = (target - weights[winner]) * outstar_gain(self.rates, self.lessons[winner], self.how)
            weights[winner] = self.store(weights[winner], change, len(weights) + self.index, winner)
            self.taught += 1
        return weights[winner]


def learn_on_pes(
    layer: Instars, how: Rounder | None, round: Round, outstars: Outstars | None, outstar_how: Rounder | None
) -> None:
    """`learn_compiled`'s twin on the SimPy engine."""
    count, units = len(round.winners), len(layer.wins)
    weights, ticks = layer.weights.reshape(units, -1), range(round.tick, round.tick + count)
    net = Phased(period=4)
    net.feed("x", round.samples.reshape(count, -1)[:, : layer.features])
    net.stage("units", [KohonenPE(layer, round, wins, how, layer.key, ticks) for wins in layer.wins.tolist()], 2)
    net.stage("winner", [ArbiterPE()], 3)
    net.connect("x", "units", weights[:, : layer.features].T)
    net.connect("units", "winner", np.ones(units, int))
    net.connect("winner", "units", np.ones(units, int))
    if outstars:
        outputs = outstars.weights.shape[1]
        net.feed("target", outstars.targets)
        net.stage("outstars", [GrossbergPE(outstars, outstar_how, layer.key, ticks) for _ in range(outputs)], 4)
        net.connect("units", "outstars", outstars.weights)
        net.connect("winner", "outstars", np.ones(outputs, int))
        net.connect("target", "outstars", one_to_one(outputs))
    pes = net.show(count + 1)

    round.distances[:], round.winners[:] = zip(*pes["winner"][0].verdicts[:count], strict=True)
    for pe in pes["units"]:
        weights[pe.index, : layer.features], layer.wins[pe.index] = pe.weights["x"], pe.wins
        layer.counts[:] += pe.counts
    if outstars:
        for pe in pes["outstars"]:
            outstars.weights[:, pe.index], outstars.lessons[:] = pe.weights["units"], pe.lessons
            outstars.counts[:] += pe.counts
