"""A `Network` on its way to the fabric: what is refused, and its options."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from neurosim.limits import Limit
from neurosim.lowering.plan import Plan
from neurosim.network.network import Network
from neurosim_hdl.design import Form
from neurosim_hdl.fabric.design import FabricDesign
from neurosim_hdl.fabric.layout import SYNAPSES, Layout
from neurosim_hdl.frames import ceil_div, power_of_two
from neurosim_hdl.networks.layout import stored_synapses
from neurosim_hdl.networks.requests import own_length
from neurosim_hdl.networks.source import NetworkSource

_SMALLER = "export a smaller network"
PES = Limit(2**16, "PEs in a fabric", _SMALLER)
INPUTS = Limit(2**16, "inputs to a fabric", _SMALLER)
LANES = Limit(256, "lanes in a fabric", "give fewer")

_FEWEST_TICKS = 8
_USUAL_LANES = 16  # at most
_USUAL_ROUNDS = 16  # a lane is added only when each has so many PEs


def check_size(network: Network) -> None:
    """This needs no lowering, and so is quick for any network."""
    pes = sum(group.size for group in network.populations)
    PES.check(pes)
    INPUTS.check(network.size - pes)
    SYNAPSES.check(stored_synapses(network))


class FabricSource(NetworkSource):
    layout: Layout

    def __init__(self, plan: Plan, seed: int, cues: Mapping[str, str] = {}) -> None:
        check_size(plan.network)
        super().__init__(plan, seed)
        self._layouts = cache(lambda lanes, counts: Layout(plan, lanes, counts, cues))
        largest = max(group.size for group in plan.populations)
        self._usual_lanes = min(power_of_two(ceil_div(largest, _USUAL_ROUNDS)), _USUAL_LANES)
        self.layout = self._layouts(self._usual_lanes, False)

    def options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        options = super().options(given)
        LANES.check(options["lanes"])
        options["lanes"] = 1 << (options["lanes"].bit_length() - 1)  # rounded down to a power of two
        return options

    def defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        ticks = own_length(self.plan)
        options = {"form": str(Form.FABRIC), "seed": self.seed, "lanes": self._usual_lanes}
        options |= {"counts": False, "sprams": 0}
        if "ticks" not in given:  # finding the length of a tick takes a whole circuit
            ticks = min(ticks, max(self.design(options | {"ticks": 1}).affordable_ticks, _FEWEST_TICKS))
        return options | {"ticks": ticks}

    def design(self, options: Mapping[str, Any]) -> FabricDesign:
        layout = self._layouts(options["lanes"], options["counts"])
        return FabricDesign(layout, self.plan, self.seed, options["ticks"], options["sprams"])

    def describe(self) -> str:
        lines = [
            f"    {wiring.label}: {wiring.link.connection.name!r}, in steps of {wiring.link.word.unit}"
            for wiring in self.layout.wirings
        ]
        return "\n".join([super().describe(), *lines])
