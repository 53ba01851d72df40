"""A feed-forward model's float baseline, and the same model on another chain."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeVar, cast

from neurosim import limits
from neurosim.arrays import whole_number
from neurosim.errors import at, unknown
from neurosim.fixed.counters import Counts
from neurosim.fixed.format import Fixed
from neurosim.models.chains.chain import Chain
from neurosim.models.chains.layers import FloatDense
from neurosim.models.chains.word_lengths import DEFAULT_BITS
from neurosim.models.learners.feedforward import FeedForward, signal_formats
from neurosim.network.neurons import optional_format

Learner = TypeVar("Learner", bound=FeedForward)


def baseline_of(model: FeedForward) -> Chain[FloatDense]:
    """The network that the model was rounded from; once it has learned, its own weights without rounding."""
    if hasattr(model, "baseline_") and not model.samples_seen_:
        return model.baseline_  # type: ignore[no-any-return]
    return replace(model.chain_, layers=tuple(layer.real() for layer in model.chain_.layers))


def rechained(model: Learner, chain: Chain[Any], baseline: Chain[Any], counters: Mapping[str, Counts]) -> Learner:
    """A copy of `model` that recalls, and goes on learning, through a `chain` rounded from `baseline`."""
    twin: Any = copy.deepcopy(model)
    layers = range(1, len(chain.layers) + 1)
    if not model.formats_:
        twin.set_params(format=None)
    learning = {f"errors{number}": Fixed("s16/12") for number in layers}
    if getattr(model, "momentum", 0):
        learning |= {f"updates{number}": Fixed("s24/20") for number in layers}
    twin.formats_ = signal_formats(chain, learning | model.formats_)
    twin.counters_ = dict.fromkeys(twin.formats_, Counts()) | dict(counters)
    twin.chain_, twin.baseline_, twin.momenta_, twin.samples_seen_ = chain, baseline, [], 0
    return cast(Learner, twin)


def widths_for(signals: Iterable[str], given: Any) -> dict[str, int | Fixed]:
    """`given` is the bits of every signal, or maps "weights", "weights2" or "all" to bits or to a format."""
    signals = list(signals)
    if not isinstance(given, Mapping):
        given = {} if given is None else {"all" if isinstance(given, Integral) else "weights": given}
    known = dict.fromkeys(["all", *map(family, signals), *signals])
    widths: dict[str, int | Fixed] = {}
    for name, width in given.items():
        if name not in known:
            raise unknown("signal", name, known)
        with at(name):
            if isinstance(width, str | Fixed | Mapping):
                widths[name] = optional_format(width) or DEFAULT_BITS
            else:
                widths[name] = whole_number(width, "the width", 1)
                limits.WORD_BITS.check(width)
    rest = widths.get("all", DEFAULT_BITS)
    if isinstance(rest, int):  # each bit of a table's argument doubles the table
        widths.setdefault("nets", min(rest, max(rest - 6, 10), 16))
    return {signal: widths.get(signal, widths.get(family(signal), rest)) for signal in signals}


def family(signal: str) -> str:
    """`weights2` is among the `weights`."""
    return signal.rstrip("0123456789")
