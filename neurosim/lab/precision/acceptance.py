"""Whether a design will keep within a loss of quality on samples that the search has not seen."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neurosim.arrays import Array
from neurosim.errors import LimitError
from neurosim.lab.precision.bits import memory_bits
from neurosim.lab.precision.narrow import ChainNarrower, Narrower, SpikingNarrower
from neurosim.lab.precision.quality import EvaluationSet, Metric, spiking_answers
from neurosim.models.dense.chain import Readout
from neurosim.models.spiking.estimator import SpikingModel

Design = dict[str, int]  # the width of each signal

_STANDARD_ERRORS = 1.645  # one-sided 95%
_DENSITY_QUANTILE = 0.05  # the smallest margins tell how densely samples lie at the decision boundary
_NEAR_QUANTILE = 0.25  # samples with margins up to here tell how far rounding moves that boundary


class Assessment(NamedTuple):
    passes: bool
    memory_bits: float
    distortion: float  # grows smoothly as words shrink, and so tells a search which way to go
    loss_bound: float  # what it loses on new samples at most, with about 95% confidence


class AcceptanceTest:
    """Scores designs on the `seen` samples, and allows for chance there and in the `held_out_count` later ones.

    The first `tuning_samples` are left out of the score: the weights were tuned on them.
    """

    def __init__(
        self,
        narrower: Narrower,
        seen: EvaluationSet,
        held_out_count: int,
        max_drop: float,
        tuning_samples: int,
        report_progress: Callable[[int], None],
    ) -> None:
        self.assessments: dict[tuple[int, ...], Assessment] = {}
        self._narrower = narrower
        self._seen = seen
        self._max_drop = max_drop
        self._scored_rows = slice(tuning_samples, None)
        self._report_progress = report_progress
        # Times one sample's variance, this is the variance of the difference between the two sets' means.
        self._variance_factor = 1 / (len(seen) - tuning_samples) + 1 / held_out_count
        self._allowance = max_drop
        if seen.metric is Metric.ACCURACY:
            # Accuracy falls in whole samples, and the allowance lies half way to the first that is too many.
            allowed_errors = math.floor(max_drop * held_out_count + 1e-9)
            self._allowance = (allowed_errors + 0.5) / held_out_count
        if isinstance(narrower, ChainNarrower):
            # Wide designs approach the float baseline, not the original's own rounding of it.
            calibration = narrower.calibration
            readings = calibration.baseline.read(calibration.responses[-1])
            self._baseline_scores = seen.score_answers(narrower.original.answers(readings))
        else:
            self._baseline_scores = seen.scores(narrower.original)
        if isinstance(narrower, SpikingNarrower):
            self._baseline_sums = narrower.original.transform(seen.inputs)

    def assess(self, design: Design) -> Assessment:
        key = tuple(design.values())
        if key not in self.assessments:
            self._report_progress(len(self.assessments))
            try:
                self.assessments[key] = self._measure(design)
            except LimitError:  # its sums would not fit a word
                self.assessments[key] = Assessment(
                    False, memory_bits=math.inf, distortion=math.inf, loss_bound=math.inf
                )
        return self.assessments[key]

    def _measure(self, design: Design) -> Assessment:
        narrowed = self._narrower.model(design)
        flip_rate = 0.0
        sum_error = 0.0
        least_drop = -math.inf
        if isinstance(self._narrower, ChainNarrower):
            calibration = self._narrower.calibration
            chain, rounded = calibration.chain(design)
            scores = self._seen.score_answers(narrowed.answers(chain.read(rounded.last)))
            sums = rounded.last.sums * 2.0 ** -chain.layers[-1].sum_fraction
            flip_rate = self._expected_flip_rate(calibration.responses[-1].sums, sums, chain.readout)
            least_drop = 0.0  # it can beat its own baseline only by luck
        elif isinstance(narrowed, SpikingModel):
            sums = narrowed.transform(self._seen.inputs)
            scores = self._seen.score_answers(spiking_answers(narrowed, sums))
            sum_error = float(np.mean(np.square(sums - self._baseline_sums)))
        else:
            scores = self._seen.scores(narrowed)
        losses = (self._baseline_scores - scores)[self._scored_rows]
        drop = max(losses.mean(), least_drop)
        standard_error = math.sqrt(max(losses.var(), flip_rate) * self._variance_factor)
        loss_bound = float(drop + _STANDARD_ERRORS * standard_error)
        passes = drop <= self._max_drop and loss_bound <= self._allowance
        distortion = flip_rate or sum_error or float(np.mean(losses**2))
        return Assessment(bool(passes), sum(memory_bits(narrowed).values()), distortion, max(loss_bound, 0))

    def _expected_flip_rate(self, baseline_sums: Array, sums: Array, readout: Readout) -> float:
        """The share of new samples whose answer would change.

        A count of changed answers is too coarse, and too low on samples that the model was trained on, which
        it keeps clear of the boundary. So the nearest margins are taken to be spread evenly down to zero.
        """
        if readout is Readout.VALUES:
            return 0.0
        margins = _margins(baseline_sums, baseline_sums, readout)
        shifts = np.abs(_margins(sums, baseline_sums, readout) - margins)[self._scored_rows]
        scored_margins = margins[self._scored_rows]
        near = scored_margins <= np.quantile(scored_margins, _NEAR_QUANTILE)
        band = max(np.quantile(margins, _DENSITY_QUANTILE), margins.mean() / 1000, 1e-300)
        density = _DENSITY_QUANTILE / band
        return float(min(density * shifts[near].mean() / 2, 1))  # half of the shifts lead away from the boundary


def _margins(sums: Array, baseline_sums: Array, readout: Readout) -> Array:
    """How far each row of `sums` is from giving another answer than the baseline does."""
    if readout is Readout.SIGNS:
        return np.asarray(np.where(baseline_sums > 0, sums, -sums).min(axis=1))
    is_winner = baseline_sums.argmax(axis=1)[:, None] == np.arange(sums.shape[1])
    runner_up = np.where(is_winner, -np.inf, sums).max(axis=1)
    return np.asarray(sums[is_winner] - runner_up)
