"""Showing samples to a network of Python PEs, one in each period of its clocks."""

from typing import Any

from neurosim.arrays import Array
from neurosim.engines.simulator import simulate
from neurosim.network.clocks import Periodic
from neurosim.network.network import Network
from neurosim.network.pe import PE


class Feed(PE):
    """Sends its values one by one, and then holds the last."""

    def __init__(self, values: list[Any]) -> None:
        self.waiting = values[::-1]

    def fire(self) -> Any:
        return self.waiting.pop() if self.waiting else self.output


class Phased:
    """A network in which each population fires once a sample, at its own phase. Feeds have phase 1."""

    def __init__(self, period: int) -> None:
        self.network, self.period = Network(), period
        self.connect = self.network.connect

    def stage(self, name: str, pes: list[Any], phase: int) -> None:
        self.network.population(name, len(pes), pes, Periodic(self.period, phase))

    def feed(self, name: str, rows: Array) -> None:
        self.stage(name, [Feed(column) for column in rows.T.tolist()], phase=1)

    def show(self, samples: int) -> dict[str, list[Any]]:
        """Run for that many periods, and return the PEs of each population."""
        return simulate(self.network, samples * self.period, record=False).pes
