"""Estimators whose recall is a chain of layers."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from neurosim.arrays import Array
from neurosim.fixed.counters import Counts, describe
from neurosim.fixed.format import Fixed
from neurosim.models.base import Model
from neurosim.models.descent.pes import recall_on_pes
from neurosim.models.features import warn_of_clipping
from neurosim.models.layer_network import chain_network
from neurosim.models.layers import Chain, Signals
from neurosim.network.network import Network


class Chained(Model):
    chain_: Chain[Any]
    formats_: dict[str, Fixed]  # empty in the float baseline
    counters_: dict[str, Counts]
    history_: dict[str, list[float]]
    samples_seen_: int
    seed_: int

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "chain_")

    @property
    def n_iter_(self) -> int:
        return len(self.history_["error"])

    def predict(self, X: Any) -> Array:
        last = self._recall(X)
        return self.answers(self.chain_.read(last))

    def stored_inputs(self, X: Any) -> Array:
        """`X`, checked and scaled, as the integers that enter the chain."""
        samples = self._samples(X)
        return self._encode(self.chain_, samples)[0]

    def answers(self, readout: Array) -> Array:
        """What `predict` returns for the chain's readout."""
        return readout

    def network(self, x: Any) -> Network:
        """The built-in neurons that compute the same bits for `x`: one sample, or a row a tick."""
        inputs = self.stored_inputs(x if np.ndim(x) > 1 else [x])
        return chain_network(self.chain_, inputs)

    def summary(self) -> str:
        """A few lines: how learning went, each signal's format, and what was lost to it."""
        check_is_fitted(self)
        signals = describe(self.formats_, self.counters_) or ["  every signal is float64"]
        return "\n".join([f"{type(self).__name__} {self._headline()}", *signals])

    def _forget(self, attribute: str) -> None:
        if hasattr(self, attribute):
            delattr(self, attribute)

    def _headline(self) -> str:
        raise NotImplementedError

    def _encode(self, chain: Chain[Any], samples: Array) -> tuple[Array, int]:
        inputs, clipped = chain.layers[0].encode(chain.input_scaling.apply(samples))
        warn_of_clipping(clipped, "inputs", self.formats_.get("inputs"))
        return inputs, clipped

    def _recall(self, X: Any) -> Signals:
        inputs = self.stored_inputs(X)
        return self._respond(self.chain_, inputs)

    def _respond(self, chain: Chain[Any], inputs: Array) -> Signals:
        responses = recall_on_pes(chain, inputs) if self._on_simpy() else chain.forward(inputs)
        for number, (layer, response) in enumerate(zip(chain.layers, responses, strict=True), 1):
            if response.overflows and not layer.transfer.tabulated:  # past its table, a curve is flat
                warn_of_clipping(response.overflows, f"activations{number}", layer.output_format)
        return responses[-1]
