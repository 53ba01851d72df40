"""The processing element, as Hecht-Nielsen defined it: local memory, its own clock, and one output."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import simpy

from neurosim.engines.simpy.clocks import DELIVERY_LEAD, Clock, Process
from neurosim.lowering.plan import Link


@dataclass(slots=True)
class Inbox:
    """One PE's end of one connection."""

    link: Link
    latched: list[Any]  # the last value to have arrived at each synapse
    weights: list[Any]
    first: int  # the place of its first synapse in `link.synapses`
    traces: list[int] = field(default_factory=list)


@dataclass(slots=True)
class Route:
    """The synapses that a PE's output reaches after the same delay."""

    delay: int
    inboxes: list[list[Any]]
    places: list[int]
    convert: Callable[[Any], Any] | None  # between a Python PE's values and stored integers

    def deliver(self, arrival: simpy.Event) -> None:
        self.latch(arrival.value)

    def latch(self, output: Any) -> None:
        value = output if self.convert is None else self.convert(output)
        for latched, place in zip(self.inboxes, self.places):  # noqa: B905 (the hottest line of the engine)
            latched[place] = value


class Sender:
    """Anything with an output. Inputs are no more than this."""

    def __init__(self, env: simpy.Environment, log: list[Any], number: int, output: Any, stuck: bool) -> None:
        self.env, self.log, self.number = env, log, number
        self.output, self.stuck = output, stuck
        self.routes: list[Route] = []

    def broadcast(self, output: Any, tick: int) -> None:
        """The same value goes down every connection."""
        self.log.append((tick, self.number, self.output, output))
        self.output = output
        for route in self.routes:
            self.send(route, output, tick)

    def send(self, route: Route, output: Any, tick: int) -> None:
        wait = tick + route.delay - DELIVERY_LEAD - self.env.now
        simpy.Timeout(self.env, wait, output).callbacks.append(route.deliver)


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
