"""The Hamming network (Lippmann, 1987)."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.utils.validation import column_or_1d

from neurosim import limits
from neurosim.arrays import Array
from neurosim.engines.simulator import simulate
from neurosim.errors import InputError
from neurosim.fixed.format import Fixed
from neurosim.models.base import one_line_errors
from neurosim.models.binary import BinaryModel, signs
from neurosim.models.labels import checked_labels, require_one_kind
from neurosim.models.memories.backlog import Rows
from neurosim.models.memories.packed import correlations, nearest
from neurosim.models.memories.row_store import RowStore
from neurosim.network.network import Network
from neurosim.network.neurons import McCullochPitts, WinnerTakeAll


@dataclass(eq=False, repr=False)
class HammingNetwork(ClassifierMixin, TransformerMixin, RowStore, BinaryModel):
    """A PE for each stored row counts the bits that it shares with a probe, and an arbiter picks the best.

    It holds any number of rows and has no false memories. Ties go to the row that was stored first.
    Without `y`, a row's label is its number.
    """

    random_state: Any = field(default=None, init=False)  # no parameter: it draws nothing

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None) -> Self:
        """Store more rows. New labels may come at any time, so `classes` is not needed."""
        return super().partial_fit(X, y)

    def predict(self, X: Any) -> Array:
        """The label of the nearest stored row."""
        rows = self._nearest(self.bits(X).high)
        return np.asarray(self.targets_[rows])

    def recall(self, X: Any) -> Array:
        """The nearest stored row, written as `X` is."""
        probes = self.bits(X)
        return probes.like(self.patterns_[self._nearest(probes.high)])

    def transform(self, X: Any) -> Array:
        """In how many bits each row agrees with each stored row."""
        agreement = correlations(self.bits(X).high.T, self.patterns_.T).astype(np.float64)
        return np.asarray((agreement + self.n_features_in_) / 2)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy. Without `y`, that of giving each row its own number."""
        predicted = self.predict(X)
        return float(np.average(predicted == _labels(y, 0, len(predicted)), weights=sample_weight))

    def network(self, x: Any) -> Network:
        """The input `x`, the layer `matches` and its arbiter `winner`, which has the answer at tick 2."""
        probe, (count, size) = self._one_row(x).signs, self.patterns_.shape
        net = Network()
        net.input("x", probe)
        net.population("matches", count, McCullochPitts("linear", format=self.formats_["matches"]), bias=size / 2)
        net.population("winner", 1, WinnerTakeAll())
        net.connect("x", "matches", signs(self.patterns_).T / 2)
        net.connect("matches", "winner", np.ones((count, 1), np.int8))
        return net

    def _heading(self) -> str:
        count, size = self.patterns_.shape
        return f"Hamming network of {count:,} rows of {size:,} bits, with {len(self.classes_):,} labels"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        tags.classifier_tags.poor_score = True  # on two real features, which leave it two bits
        return tags

    def _rows(self, X: Any, y: Any, held: int) -> Rows:
        patterns = self._bits(X, reset=not held).high
        limits.SYNAPSES.check((held + len(patterns)) * patterns.shape[1])
        labels = _labels(y, held, len(patterns))
        if held:
            require_one_kind(labels, self.targets_)
        return patterns, labels

    def _store(self, rows: Rows) -> None:
        self.patterns_, self.targets_ = rows
        self.classes_ = np.unique(self.targets_)
        self.formats_ = {"matches": Fixed.of(False, self.n_features_in_.bit_length(), 0)}
        self.counters_ = {}

    def _nearest(self, high: Array) -> Array:
        if self._on_simpy():
            runs = (simulate(self.network(row), 2, engine=self.engine, record=False) for row in high)
            return np.array([run.final["winner"][0] for run in runs], np.int64)
        return nearest(self.patterns_, high, self.n_jobs)


def _labels(y: Any, first: int, count: int) -> Array:
    if y is None:
        return np.arange(first, first + count)
    with one_line_errors():
        listed = isinstance(y, list | np.ndarray) and np.ndim(y) == 1  # then the slow check would change nothing
        labels = np.asarray(y) if listed else column_or_1d(y, warn=True)
    if len(labels) != count:
        raise InputError(f"X has {count:,} rows and y has {len(labels):,}; give one label for each")
    return checked_labels(labels)
