"""A model or a network, as hardware sees it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from neurosim import limits
from neurosim.arrays import Array, whole_number
from neurosim.errors import InputError, unknown
from neurosim.models.annealing.quadratic import Minimum
from neurosim_hdl.board_run import BoardRun, RunRequest, SolveRequest
from neurosim_hdl.design import Design
from neurosim_hdl.frames import Values

STORED = limits.Limit(2**23, "weights in a core", "export a smaller model")
_SWITCHES = ("counts", "maximize")
_SPRAMS = 4  # in an iCE40UP5K


class Source(ABC):
    """Makes a model's `Design`, and translates between the user's data and the core's words.

    `source_of` picks the right subclass, whose constructor refuses what cannot be exported.
    """

    @abstractmethod
    def defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The default of every option of `design`, as plain data. It checks any given `form`, `seed` or `outputs`."""

    @abstractmethod
    def design(self, options: Mapping[str, Any]) -> Design:
        """The core, for a full set of options."""

    @abstractmethod
    def encode(self, X: Any) -> Values:
        """The requests for the user's data."""

    @abstractmethod
    def decode(self, responses: Values, X: Any) -> Array:
        """The responses to `encode(X)`, in the form in which `recall` returns its answers."""

    @abstractmethod
    def recall(self, X: Any) -> Array:
        """The answers of the Python model itself."""

    @abstractmethod
    def examples(self, rng: np.random.Generator, count: int) -> Any:
        """Some data of the right kind, for a check that is given none."""

    def describe(self) -> str:
        """What a host must do to its data, for the bundle's README."""
        return ""

    def after_loading(self, other: "Source") -> "Source":
        """What translates data for this source's core, once that holds the weights of `other`."""
        return other

    def recall_on(self, design: Design, ask: Callable[[Values], Values], X: Any, run_cycles: int) -> Array:
        """The answers of the core of `design`. `ask` sends it requests, each of up to about `run_cycles`."""
        return self.decode(ask(self.encode(X)), X)

    def scores(self, design: Design, ask: Callable[[Values], Values], X: Any) -> Array:
        """The real sums of a classifier's last layer."""
        raise InputError("this core gives no scores; use recall, or export a classifier with outputs='scores'")

    def solve(self, ask: Callable[[Values], Values], request: SolveRequest) -> Minimum:
        """Anneal on the core."""
        raise InputError("only an annealer solves problems; export a MaxCut, an Ising or a QUBO")

    def run(self, design: Design, ask: Callable[[Values], Values], request: RunRequest) -> BoardRun:
        """Let the network in `design` run alone. `ask` sends requests to its core, and returns the responses."""
        raise InputError(
            "only a network's core runs ticks; use recall, or export a Network with form='fabric' or 'wired'"
        )

    def options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """`given`, checked and completed. None stands for the default."""
        given = {name: value for name, value in given.items() if value is not None}
        options = self.defaults(given)
        for name, value in given.items():
            if name not in options:
                raise unknown("option for this core", name, options)
            if name in _SWITCHES:
                if not isinstance(value, bool):
                    raise InputError(f"{name} is {value!r}; give True or False")
                options[name] = value
            elif name not in ("form", "seed", "outputs"):  # every other option is a count
                if isinstance(value, bool):
                    raise InputError(f"{name} is {value}; give a whole number")
                options[name] = whole_number(value, name, 0 if name == "sprams" else 1)
        if "sprams" in options:
            options["sprams"] = min(options["sprams"], _SPRAMS)
        return options


def noisy_patterns(patterns: Array, rng: np.random.Generator, count: int) -> Array:
    """Some of `patterns`, with a tenth of their bits flipped."""
    chosen = patterns[rng.integers(len(patterns), size=count)].astype(bool)
    flipped = rng.random(chosen.shape) < 0.1
    return np.asarray(chosen ^ flipped)
