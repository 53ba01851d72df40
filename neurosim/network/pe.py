"""The base class of a user's own processing element."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from operator import mul
from typing import Any

from neurosim.fixed.format import Fixed


class PE(ABC):
    """A PE written in Python, for the SimPy engine. Its attributes are its local memory.

    Give `Network.population` the class, an instance to copy for each PE, or a list with one instance per PE.
    The engine sets the attributes below before it calls `start`.
    """

    format: Fixed | str = "s32/16"  # how built-in neurons hear this PE; other Python PEs hear it unchanged

    index: int  # within its population
    tick: int
    output: Any  # the latest; at first, the population's `initial`
    inputs: dict[str, list[Any]]  # latched values, by port; a port is named after its source unless named
    weights: dict[str, list[Any]]  # beside `inputs`; the PE may change them
    sources: dict[str, list[int]]  # beside `inputs`: each sender's index in its population
    random: Callable[[int], float]  # `random(k)` is this PE's k-th seeded draw at this tick, from 0 up to 1

    def start(self) -> None:  # noqa: B027 (optional by design)
        """Set up local memory, at tick 0. It may set `output`."""

    @abstractmethod
    def fire(self) -> Any:
        """Called at each strike. Returns the output, of any type; it is broadcast if it has changed."""

    @property
    def net(self) -> Any:
        """The sum of weight times input, over all ports."""
        return sum(sum(map(mul, self.weights[port], inputs)) for port, inputs in self.inputs.items())
