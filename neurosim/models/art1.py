"""Adaptive resonance for binary inputs (Carpenter and Grossberg, 1987)."""

import warnings
from fractions import Fraction
from itertools import count
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from neurosim import limits
from neurosim.arrays import Array, number, whole_number
from neurosim.errors import InputError
from neurosim.fixed.counters import Counts, describe
from neurosim.fixed.draws import seed_key
from neurosim.fixed.format import Fixed
from neurosim.models.batches import in_slices, rows_per_slice
from neurosim.models.binary import BinaryModel
from neurosim.models.resonance import (
    NO_CATEGORY,
    RATE_BITS,
    Criteria,
    Slow,
    categories_of,
    choice_bits,
    classify,
    learn,
    pack,
    unpack,
)
from neurosim.models.storage import correlations
from neurosim.progress import progress

INPUT_BITS = limits.Limit(2**20, "bits in an ART1 input", "use fewer features")  # a choice fits 63 bits
_MOST_PASSES = 1000
_MOST_NEW = 8192  # categories that one slice may need room for
_FINEST_VIGILANCE = 10**12  # coarser than a float's error, so that 0.1 * 3 is 3/10 and 2 / 3 is 2/3


class ART1(ClusterMixin, TransformerMixin, BinaryModel):
    """Sorts bits into categories, and makes a new one when none is close enough.

    The label is -1 for an input of all zeros, and for one that resonates with no category when the memory is
    full or the model is only predicting.

    vigilance: the least part of an input that its category's template must cover, as 0.7 or "2/3".
    rate: 1 is fast learning. Below 1, top-down weights move only that part of the way.
    format: of the top-down weights under slow learning. Under fast learning they are bits.
    max_categories: the size of the recognition layer; None grows it as needed.
    epochs: the most passes that `fit` makes; None goes on until a pass changes nothing.
    """

    def __init__(
        self,
        vigilance: Any = 0.7,
        *,
        rate: float = 1.0,
        format: Any = None,
        max_categories: int | None = None,
        epochs: int | None = None,
        binarize: Any = "auto",
        engine: str = "compiled",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.vigilance = vigilance
        self.rate = rate
        self.format = format
        self.max_categories = max_categories
        self.epochs = epochs
        self.binarize = binarize
        self.engine = engine
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        epochs = _MOST_PASSES if self.epochs is None else whole_number(self.epochs, "epochs", 1)
        samples = self._start(X)
        with progress("Learning", None if self.epochs is None else epochs * len(samples)) as report:
            while self.n_iter_ < epochs and not self.converged_:
                self._pass(samples, report)
        if self.epochs is None and not self.converged_:
            warnings.warn(
                f"weights still moved in pass {epochs:,}; raise the rate, or set epochs",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """One more pass, over `X`."""
        samples = pack(self.bits(X).high) if hasattr(self, "templates_") else self._start(X)
        with progress("Learning", len(samples)) as report:
            seen = self.seen_
            self._pass(samples, lambda done: report(done - seen))
        return self

    def predict(self, X: Any) -> Array:
        """The category of each row. Nothing is learned."""
        samples = pack(self.bits(X).high)
        templates, labels = pack(self.templates_), np.empty(len(samples), np.int64)
        layer, criteria = categories_of(templates), self._criteria()

        def work(rows: slice) -> None:
            classify(layer._replace(overlaps=layer.overlaps.copy()), criteria, samples[rows], labels[rows])

        in_slices("Predicting", len(samples), rows_per_slice(templates.size), work, self.n_jobs)
        return labels

    def transform(self, X: Any) -> Array:
        """How many bits each row shares with each template."""
        return correlations(self.bits(X).high.T, self.templates_.T).astype(np.int64)

    def _start(self, X: Any) -> Array:
        high = self._bits(X, reset=True).high
        INPUT_BITS.check(size := high.shape[1])
        self.seed_, self.seen_, self.n_iter_, self.converged_ = self._new_seed(), 0, 0, False
        self.vigilance_ = _exact_vigilance(self.vigilance)
        fraction = choice_bits(size)
        self.formats_ = {"choice": Fixed.of(False, fraction, fraction, "floor")}
        self.history_ = {"categories": []}
        self.counters_ = {}
        self.templates_ = np.zeros((0, size), np.uint8)
        return pack(high)

    def _criteria(self) -> Criteria:
        return Criteria(self.formats_["choice"].fraction, *self.vigilance_.as_integer_ratio())

    def _pass(self, samples, report) -> None:
        templates = pack(self.templates_)
        labels = np.empty(len(samples), np.int64)
        start = 0
        while start < len(samples):
            rows = slice(start, start + min(_MOST_NEW, rows_per_slice(templates.size)))
            room = len(labels[rows])
            if self.max_categories is not None:
                room = min(room, self.max_categories - len(templates))
            layer = categories_of(templates, room)
            committed, _ = learn(layer, len(templates), self._criteria(), samples[rows], labels[rows], None, np.zeros((0, 0), np.int64), 0)
            templates, start = layer.words[:, :committed].T, rows.stop
        after = unpack(templates, self.n_features_in_)
        self.converged_ = np.array_equal(after, self.templates_)
        self.templates_, self.labels_ = after, labels
        self.n_iter_ += 1


def _exact_vigilance(given: Any) -> Fraction:
    try:
        vigilance = Fraction(str(given))
    except (ValueError, ZeroDivisionError):
        vigilance = None
    if vigilance is None or not 0 <= vigilance <= 1:
        raise InputError(f"vigilance is {given!r}; give a number from 0 to 1, as 0.7 or '2/3'")
    return vigilance.limit_denominator(_FINEST_VIGILANCE)
