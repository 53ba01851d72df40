"""A feed-forward model's float baseline, and the same model on another chain."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from neurosim.fixed.counters import Counts
from neurosim.fixed.format import Fixed
from neurosim.models.dense.chain import Chain
from neurosim.models.dense.layers import FloatDense
from neurosim.models.learners.feedforward import FeedForward, signal_formats

AnyFeedForward = TypeVar("AnyFeedForward", bound=FeedForward)

# For a model that goes on learning, and has no formats of its own for these signals.
_ERROR_FORMAT = Fixed("s16/12")
_UPDATE_FORMAT = Fixed("s24/20")


def baseline_of(model: FeedForward) -> Chain[FloatDense]:
    """The network that the model was rounded from; once it has learned, its own weights without rounding."""
    if hasattr(model, "baseline_") and not model.samples_seen_:
        return model.baseline_
    return replace(model.chain_, layers=tuple(layer.real() for layer in model.chain_.layers))


def rechained(
    model: AnyFeedForward, chain: Chain[Any], baseline: Chain[Any], counters: Mapping[str, Counts]
) -> AnyFeedForward:
    """A copy of `model` that recalls, and goes on learning, through a `chain` rounded from `baseline`."""
    result = copy.deepcopy(model)
    if not model.formats_:
        result.set_params(format=None)
    learning = {}
    learning_layers = 0 if hasattr(model, "quantized_") else len(chain.layers)
    for number in range(1, learning_layers + 1):
        learning[f"errors{number}"] = _ERROR_FORMAT
        if getattr(model, "momentum", 0):
            learning[f"updates{number}"] = _UPDATE_FORMAT
    result.formats_ = signal_formats(chain, learning | model.formats_)
    result.counters_ = dict.fromkeys(result.formats_, Counts()) | dict(counters)
    result.chain_ = chain
    result.baseline_ = baseline
    result.momenta_ = []
    result.samples_seen_ = 0
    result._forget("warm_up_")  # `partial_fit` must keep these formats
    return result
