"""The Hopfield memory."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from neurosim import limits
from neurosim.arrays import Array, whole_number
from neurosim.models import storage as rules
from neurosim.models.batches import in_slices, rows_per_slice
from neurosim.models.binary import BinaryModel, Bits, signs
from neurosim.models.recall import Recall
from neurosim.models.scaling import net_format, store
from neurosim.models.settle import fields_of, settle_in_turn, settle_together
from neurosim.models.storage import Storage


class Hopfield(BinaryModel):
    def __init__(self, storage="hebb", *, format=None, clock="sequential", tie="hold", form="discrete", clip=None,
        max_sweeps=1000, binarize="auto", engine="compiled", random_state=0, n_jobs=None):
        vars(self).update({k: v for k, v in locals().items() if k != "self"})

    def fit(self, X: Any, y: Any = None) -> Self:
        patterns = self._bits(X, reset=True).high
        self.seed_ = self._new_seed()
        limits.SYNAPSES.check(patterns.shape[1] ** 2)
        rule = {Storage.HEBB: rules.hebb, Storage.STORKEY: rules.storkey, Storage.PSEUDO_INVERSE: rules.pseudo_inverse}[Storage(self.storage)]
        stored = store(rule(signs(patterns)), self.format, self.seed_, symmetric=True)
        self.patterns_, self.raw_weights_, self.scale_ = patterns, stored.raw, stored.scale
        self.formats_ = {"weights": stored.format, "net": net_format(stored, 0)}
        return self

    @property
    def weights_(self) -> Array:
        return self.formats_["weights"].real(self.raw_weights_)

    def recall(self, X: Any) -> Array:
        recall = self.settle(X)
        recall.warn_if_unsettled()
        return recall.outputs

    def settle(self, X: Any) -> Recall:
        probes = self.bits(X)
        states = probes.signs
        size = states.shape[1]
        outcomes = np.zeros((len(states), 3), np.int64)
        lean = {"low": -1, "hold": 0, "high": 1}[self.tie]
        def work(rows):
            fields = fields_of(self.raw_weights_, self.formats_["net"])
            if self.clock == "synchronous":
                settle_together(fields, np.empty(size, bool), self.max_sweeps, lean, states[rows], outcomes[rows])
            else:
                settle_in_turn(fields, np.arange(size)[None], self.max_sweeps, lean, states[rows], outcomes[rows])
        in_slices("Recalling", len(states), rows_per_slice(size**2), work, self.n_jobs)
        return Recall.of(probes, states, outcomes)
