"""A `Hopfield` or a `BAM` on its way to the core."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from neurosim import limits
from neurosim.arrays import Array
from neurosim.errors import InputError
from neurosim.network.clocks import Clock, Sequential
from neurosim.network.plain import described
from neurosim_hdl.design import Design
from neurosim_hdl.frames import Values, signed_bits
from neurosim_hdl.hopfield.design import HopfieldDesign
from neurosim_hdl.source import STORED, Source, noisy

_LANES = 64


class _Associative(Source):
    def __init__(self, model: Any) -> None:
        if (form := str(model.form).strip().lower()) not in ("discrete", "adaptive"):
            raise InputError(f"the {form} form has no core; fit it with form='discrete', or export model.network(x)")
        self.model = model

    def defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """With no format given, weights get just the bits that they need."""
        weights, format = self.model.raw_weights_, self.model.formats_["weights"]
        extremes = (weights.min(), weights.max()) if self.model.format is None else (format.low, format.high)
        return {"lanes": _LANES, "weight_bits": signed_bits(*extremes)}

    def recall(self, X: Any) -> Array:
        return np.asarray(self.model.recall(X))

    def examples(self, rng: np.random.Generator, count: int) -> Any:
        return noisy(self.model.patterns_, rng, count)

    def _states(self, responses: Values) -> Array:
        if len(rows := np.flatnonzero(responses["settled"] == 0)):
            warnings.warn(f"{len(rows):,} recalls did not settle, first row {rows[0]}; raise max_sweeps", stacklevel=4)
        return responses["state"].astype(bool)

    def _checked(self, options: Mapping[str, Any], size: int) -> tuple[Array, int, int]:
        STORED.check(size * size)
        weights, bits = self.model.raw_weights_, options["weight_bits"]
        limits.WORD_BITS.check(bits)
        if bits < (needed := signed_bits(weights.min(), weights.max())):
            raise InputError(f"weight_bits is {bits}; give at least {needed}, or fit in a narrower format")
        return weights, bits, options["lanes"]


class HopfieldSource(_Associative):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        if not isinstance(described(Clock, model.clock), Sequential):
            raise InputError(
                f"the Hopfield core has the sequential clock, not {model.clock}; set clock='sequential', "
                "or export model.network(x)"
            )

    def design(self, options: Mapping[str, Any]) -> Design:
        model = self.model
        return HopfieldDesign(*self._checked(options, model.n_features_in_), model.tie, int(model.max_sweeps))

    def encode(self, X: Any) -> Values:
        return {"cue": self.model.bits(X).high}

    def decode(self, responses: Values, X: Any) -> Array:
        return np.asarray(self.model.bits(X).like(self._states(responses)))


class BAMSource(_Associative):
    def design(self, options: Mapping[str, Any]) -> Design:
        size = sum(self.model.raw_weights_.shape)
        return HopfieldDesign.bam(*self._checked(options, size), int(self.model.max_sweeps))

    def encode(self, X: Any) -> Values:
        high = self.model.bits(X).high
        cues = np.pad(high, ((0, 0), (0, self.model.raw_weights_.shape[1])))
        return {"cue": cues, "y_first": np.ones((len(high), 1), bool)}

    def decode(self, responses: Values, X: Any) -> Array:
        return np.asarray(self.model.answers(self._states(responses)[:, self.model.n_features_in_ :]))
