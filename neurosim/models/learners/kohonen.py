"""Kohonen's self-organising layer."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from neurosim.arrays import Array
from neurosim.models.chains.word_lengths import WordLengths
from neurosim.models.learners.competition.layer import Competitive


class Kohonen(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Competitive):
    """A line or a grid of units that compete for samples. docs/feed-forward.md explains the parameters."""

    labels_: Array

    @property
    def _n_features_out(self) -> int:
        return len(self.raw_weights_)

    def fit(self, X: Any, y: Any = None) -> Self:
        self._forget("chain_")
        return self._learn(X, whole=True)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """One more pass, over these samples. The first call sets the scaling and the schedule's length."""
        return self._learn(X, whole=False)

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        return self.fit(X).labels_

    def transform(self, X: Any) -> Array:
        """The distance to each unit: in the units of the features, unless each feature has its own scale."""
        distances, gain = self._from_distances(self._samples(X), np.sqrt), self.chain_.input_scaling.gain
        distances *= self._alignment.step / (gain[0] if np.ptp(gain) == 0 else 1)
        return distances

    def outputs(self, X: Any) -> Array:
        """The layer's outputs: 1 at the winner, or shared among the nearest `winners` units."""
        return self._from_distances(self._samples(X), self._shares)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the quantisation error, which is the mean distance to the winner."""
        return -float(np.asarray(self.transform(X)).min(axis=1).mean())

    def _learn(self, X: Any, whole: bool) -> Self:
        fresh = not self.__sklearn_is_fitted__()
        samples = self._samples(X, reset=fresh)
        scaling = self._scaling(samples) if fresh else self.chain_.input_scaling
        scaled = scaling.apply(samples)
        if fresh:
            self._start(scaled, WordLengths(self.format, self.formats, self.rounding, ("inputs", "weights")))
        inputs = self._aligned(scaled)
        self._organise(inputs, self._passes(len(inputs)) if whole else 1)
        self.chain_ = self._alignment.chain(scaling, self.raw_weights_)
        self.labels_ = self._recall(samples)
        return self
