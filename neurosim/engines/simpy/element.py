"""The processing element, as Hecht-Nielsen defined it: local memory, its own clock, and one output."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import simpy

from neurosim.arrays import Array
from neurosim.engines.simpy.clocks import DELIVERY_LEAD, Clock, Process
from neurosim.lowering.plan import Link


@dataclass(slots=True)
class Inbox:
    """One PE's end of one connection. Its arrays are its own stretch, `span`, of `link.synapses`."""

    link: Link
    span: slice
    latched: Array  # the last value to have arrived at each synapse
    weights: Array
    traces: Array  # what was latched at the previous firing, if the rule looks back


@dataclass(slots=True)
class Route:
    """The synapses that a PE's output reaches after the same delay."""

    delay: int
    latches: Array
    synapses: Array
    convert: Callable[[Any], Any]  # between a Python PE's values and stored integers

    def latch(self, output: Any) -> None:
        self.latches[self.synapses] = self.convert(output)


@dataclass(eq=False)
class Sender:
    """Anything with an output. An input is no more than this."""

    env: simpy.Environment
    log: list[tuple[int, int, Any, Any]]  # of events, shared by all
    number: int
    output: Any
    stuck: bool
    routes: list[Route]

    def broadcast(self, output: Any, tick: int) -> None:
        """The same value goes down every connection."""
        self.log.append((tick, self.number, self.output, output))
        self.output = output
        for route in self.routes:
            self.send(route, output, tick)

    def send(self, route: Route, output: Any, tick: int) -> None:
        arrival = self.env.timeout(tick + route.delay - DELIVERY_LEAD - self.env.now)
        arrival.callbacks.append(lambda _: route.latch(output))


@dataclass(eq=False)
class Element(Sender, ABC):
    """A PE sees its own memory and its own inboxes, and never another PE."""

    inboxes: list[Inbox]

    def live(self, clock: Clock) -> Process:
        for strike in clock:
            tick = yield strike
            if not self.stuck:
                output = self.fire(tick)
                if self.differs(output):
                    self.broadcast(output, tick)

    @abstractmethod
    def fire(self, tick: int) -> Any:
        """Compute the output from the latched inputs and local memory, and update that memory."""

    def differs(self, output: Any) -> bool:
        return bool(output != self.output)
