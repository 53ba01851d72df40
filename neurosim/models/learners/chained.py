"""Estimators whose recall is a chain of layers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from neurosim.arrays import Array
from neurosim.fixed.counters import Counts, describe
from neurosim.fixed.format import Fixed
from neurosim.models.base import Model
from neurosim.models.chains.chain import Chain, Readout
from neurosim.models.chains.features import warn_of_clipping
from neurosim.models.chains.layers import Signals
from neurosim.models.chains.network import chain_network
from neurosim.models.learners.descent.pes import LearnerOnPEs, recall_on_pes
from neurosim.models.passes import spans
from neurosim.network.network import Network
from neurosim.progress import progress

_IN_CACHE = 2**17  # the values of one signal in a slice of recall
_LEAST_ROWS = 512  # each slice prepares the weights anew


@dataclass(eq=False, repr=False, kw_only=True)
class Learner(Model):
    """The parameters that every feed-forward model has. docs/feed-forward.md explains them."""

    epochs: Any = "auto"
    shuffle: bool = True
    scale: str = "auto"
    format: Any = None
    formats: Any = None
    rounding: str | None = None
    engine: str = "compiled"
    random_state: Any = 0


class Chained(Learner):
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
        return self.answers(self._recall(self._samples(X)))

    def stored_inputs(self, X: Any) -> Array:
        """`X`, checked and scaled, as the integers that enter the chain."""
        return self._encode(self._samples(X))[0]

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

    def _passes_made(self) -> str:
        return "1 pass" if self.n_iter_ == 1 else f"{self.n_iter_:,} passes"

    def _headline(self) -> str:
        raise NotImplementedError

    def _encode(self, samples: Array) -> tuple[Array, int]:
        self.chain_.input_scaling.warn_of_outliers(samples)
        inputs, clipped = self.chain_.layers[0].encode(self.chain_.input_scaling.apply(samples))
        warn_of_clipping(clipped, "inputs", self.formats_.get("inputs"))
        return inputs, clipped

    def _recall(
        self, samples: Array, read: Callable[[Array, Signals], Array] | None = None, chain: Chain[Any] | None = None
    ) -> Array:
        """The chain's readout, or what `read` makes of the stored inputs and the last signals, a slice at a time."""
        chain, on_pes, pieces = chain or self.chain_, self._on_simpy(), []
        synapses = sum(layer.weights.size for layer in chain.layers)
        rows = (
            LearnerOnPEs.synapses_per_slice // synapses if on_pes else max(_IN_CACHE // max(chain.sizes), _LEAST_ROWS)
        )
        overflows, valued = np.zeros(len(chain.sizes), np.int64), chain.readout is Readout.VALUES
        with progress("Recalling", len(samples)) as report:
            for start, stop in spans(len(samples), rows):
                inputs, clipped = chain.layers[0].encode(chain.input_scaling.apply(samples[start:stop]))
                responses = recall_on_pes(chain, inputs) if on_pes else chain.forward(inputs, valued)
                overflows += clipped, *(response.overflows for response in responses)
                pieces.append(read(inputs, responses[-1]) if read else chain.read(responses[-1]))
                report(stop)
        chain.input_scaling.warn_of_outliers(samples)
        warn_of_clipping(overflows[0], "inputs", self.formats_.get("inputs"))
        for number, layer in enumerate(chain.layers[: None if valued else -1], 1):
            if overflows[number] and not layer.flat_beyond:
                warn_of_clipping(overflows[number], chain.rounding_point(number), layer.net_format)
        return np.concatenate(pieces)
