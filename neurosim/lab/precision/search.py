"""A search for a model's formats: its samples, its two goals, and the figures of what it chose."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from numpy.typing import ArrayLike

from neurosim.errors import CheckError, InputError, LimitError
from neurosim.lab.precision.acceptance import AcceptanceTest, Design
from neurosim.lab.precision.ascent import Fits, most_accurate, widest_uniform
from neurosim.lab.precision.bits import memory_bits, weight_bits
from neurosim.lab.precision.descent import LEAST_BITS, MOST_BITS, ever_cheaper, narrowest_uniform, uniform
from neurosim.lab.precision.findings import Findings, fingerprint, format_names
from neurosim.lab.precision.narrow import narrower_for, require_narrowable
from neurosim.lab.precision.quality import EvaluationSet, answers, checked_data
from neurosim.lab.precision.scorecard import Scorecard
from neurosim.models.base import Model
from neurosim.models.dense.word_lengths import DEFAULT_BITS
from neurosim.models.learners.feedforward import FeedForward
from neurosim.progress import progress

DEFAULT_MAX_DROP = 0.005
_FEWEST_SAMPLES = 20
_LEAST_NEGLIGIBLE_LOSS = 1e-6


class PrecisionWarning(UserWarning):
    """On the samples that were set aside, the chosen formats lost more than was allowed."""


class Hardware(Protocol):
    """What a search must know of a board. Boards are in the hardware package, which this one may not import."""

    def fits(self, model: Model) -> bool: ...

    def shortfall(self, model: Model) -> str:
        """Why a model does not fit."""


class FormatSearch:
    """Chooses formats on some of the samples, and scores them on the rest. The arguments are those of `precision`."""

    def __init__(
        self, model: Model, X: ArrayLike, y: ArrayLike | None, tune: bool, rounding: str, holdout: float, seed: int
    ) -> None:
        data = checked_data(model, X, y)
        require_narrowable(model)
        evaluation = EvaluationSet.of(model, data, seed)
        if len(evaluation) < _FEWEST_SAMPLES:
            raise InputError(
                f"{len(evaluation)} samples are too few to search on and to score on; give at least "
                f"{_FEWEST_SAMPLES}, or set the widths yourself with ns.narrow"
            )
        self._original = model
        self._rounding = rounding
        self._seed = seed
        self._seen, self._held_out = evaluation.split(holdout, seed)
        self._tuning_samples = len(self._seen) // 2 if tune and isinstance(model, FeedForward) else 0
        self._narrower = narrower_for(model, self._seen.inputs, rounding, self._tuning_samples, seed)
        self._signals = list(self._narrower.sizes)

    def smallest(self, max_drop: float) -> Model:
        """The model with the fewest memory bits that loses at most `max_drop`."""
        with self._acceptance_test(max_drop) as test:
            uniform_bits = narrowest_uniform(self._signals, test)
            if uniform_bits is None:
                raise CheckError(f"no width up to {MOST_BITS} bits keeps within max_drop; allow a larger one")
            *_, design = ever_cheaper(uniform(self._signals, uniform_bits), test)
        return self._result(None if self._is_no_saving(design) else design, uniform_bits, test)

    def most_accurate_on(self, hardware: Hardware) -> Model:
        """The smallest lossless model, if that fits; otherwise the most accurate one that does."""
        fits = self._fit_test(hardware)
        widest_bits = widest_uniform(self._signals, fits)
        original_fits = bool(self._original.formats_) and hardware.fits(self._original)
        if widest_bits is None and not original_fits:
            narrowest = self._narrower.model(uniform(self._signals, LEAST_BITS))
            raise LimitError(f"no formats fit: even with {LEAST_BITS} bits a signal, {hardware.shortfall(narrowest)}")

        with self._acceptance_test(self._negligible_loss()) as test:
            lossless_bits = narrowest_uniform(self._signals, test)
            design = None
            if lossless_bits is not None:
                start = uniform(self._signals, lossless_bits)
                cheapest_first = reversed([start, *ever_cheaper(start, test)])
                design = next(filter(fits, cheapest_first), None)
            if original_fits and (design is None or self._is_no_saving(design)):
                design = None
            elif design is None and widest_bits is not None:
                design = most_accurate(uniform(self._signals, widest_bits), test, fits)
        uniform_bits = widest_bits and min(widest_bits, lossless_bits or widest_bits)
        return self._result(design, uniform_bits, test)

    def _negligible_loss(self) -> float:
        """What a design may lose and still count as lossless: the standard error of the original's own score."""
        scores = self._seen.scores(self._original)
        standard_error = float(scores.std()) / math.sqrt(len(scores))
        return min(max(standard_error, _LEAST_NEGLIGIBLE_LOSS), DEFAULT_MAX_DROP)

    def _fit_test(self, hardware: Hardware) -> Fits:
        verdicts: dict[tuple[int, ...], bool] = {}

        def fits(design: Design) -> bool:
            key = tuple(design.values())
            if key not in verdicts:
                try:
                    verdicts[key] = hardware.fits(self._narrower.model(design))
                except LimitError:  # its sums would not fit a word
                    verdicts[key] = False
            return verdicts[key]

        return fits

    @contextmanager
    def _acceptance_test(self, max_drop: float) -> Iterator[AcceptanceTest]:
        with progress("searching for formats", None) as report:
            yield AcceptanceTest(
                self._narrower, self._seen, len(self._held_out), max_drop, self._tuning_samples, report
            )

    def _is_no_saving(self, design: Design) -> bool:
        """True if the original learned in words as short as these."""
        original = self._original
        return bool(original.formats_) and _total_bits(original) <= _total_bits(self._narrower.model(design))

    def _result(self, design: Design | None, uniform_bits: int | None, test: AcceptanceTest) -> Model:
        """The model in `design`, or a copy of the original if that is None, with the figures of the search."""
        chosen = copy.deepcopy(self._original) if design is None else self._narrower.model(design)
        original_card = self._scorecard(self._original)
        card = self._scorecard(chosen)
        chosen.precision_ = _figures(chosen, card) | {
            "formats": format_names(chosen),
            "measure": str(self._held_out.metric),
            "original_score": original_card.score,
            "original_interval": original_card.interval,
            "drop": original_card.score - card.score,
            "drop_interval": original_card.drop_interval(card),
            "one_bit_fewer": self._one_bit_fewer(chosen, card, design),
            "best_uniform": None if uniform_bits is None else self._uniform_figures(uniform_bits),
            "uniform_16": self._uniform_figures(DEFAULT_BITS),
            "tuned": design is not None and self._tuning_samples > 0,
            "searched_samples": len(self._seen),
            "held_out_samples": len(self._held_out),
            "designs_tried": len(test.assessments),
            "fingerprint": fingerprint(chosen),
        }
        return chosen

    def _one_bit_fewer(self, chosen: Model, card: Scorecard, design: Design | None) -> dict[str, Findings]:
        """For each signal that can lose a bit, what that would save and cost while the others stay as they are."""
        narrower = self._narrower
        formats = {signal: chosen.formats_[signal] for signal in self._signals}
        if design is None:  # the original was not tuned, and so neither are its neighbours
            narrower = narrower_for(self._original, self._seen.inputs, self._rounding, 0, self._seed)
        costs = {}
        for signal, format in formats.items():
            bits = format.bits if design is None else min(format.bits, design[signal])
            if bits > LEAST_BITS:
                neighbour = narrower.model({**(design or formats), signal: bits - 1})
                neighbour_card = self._scorecard(neighbour)
                costs[signal] = {
                    "format": str(neighbour.formats_[signal]),
                    "saved_bits": _total_bits(chosen) - _total_bits(neighbour),
                    "score": neighbour_card.score,
                    "interval": neighbour_card.interval,
                    "drop": card.score - neighbour_card.score,
                    "drop_interval": card.drop_interval(neighbour_card),
                }
        return costs

    def _uniform_figures(self, bits: int) -> Findings:
        model = self._narrower.model(uniform(self._signals, bits))
        return {"bits": bits, **_figures(model, self._scorecard(model))}

    def _scorecard(self, model: Model) -> Scorecard:
        return Scorecard(self._held_out, answers(model, self._held_out.inputs))


def _total_bits(model: Model) -> int:
    return sum(memory_bits(model).values())


def _figures(model: Model, card: Scorecard) -> Findings:
    return {
        "score": card.score,
        "interval": card.interval,
        "weight_bits": weight_bits(memory_bits(model)),
        "memory_bits": _total_bits(model),
    }
