"""Cores behind their wrappers, and serial lines that fail."""

from fractions import Fraction

import numpy as np

from neurosim_hdl.art1.design import ART1Design
from neurosim_hdl.hopfield.design import HopfieldDesign
from neurosim_hdl.host.driver import Driver
from neurosim_hdl.layers.design import LayersDesign
from neurosim_hdl.script import Action
from neurosim_hdl.verilog import to_verilog
from neurosim_hdl.wrappers.files import fingerprint_of, uart_name, wrapper_files
from neurosim_sim.simulated_port import SimulatedPort
from tests.hdl.checking import linear, symmetric


def small_hopfield(seed=0):
    return HopfieldDesign(symmetric(np.random.default_rng(seed), 9, 3), 3, lanes=5, sweeps=4)


def small_art1():
    return ART1Design(np.array([[1, 1, 1, 0, 0, 0, 0, 0, 0]]), Fraction(2, 3), capacity=4)


def small_layer(form, inputs=3):
    weights = np.random.default_rng(inputs).integers(-16, 16, (inputs, 2))
    return LayersDesign([linear(weights, "s11/0", "s5/0", "s18/0")], "values", form, lanes=1)


def expected(steps):
    return [word for step in steps if step.action is Action.ASK for word in step.expected["response"]]


class Wrapped:
    """A design's Verilog and its wrappers, written into `folder`."""

    def __init__(self, design, folder, target=None):
        core = to_verilog(design.circuit(), design.top, design.stores)
        for name, text in (wrapper_files(design, design.top, core, target) | {"core.v": core}).items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        self.design, self.fingerprint = design, fingerprint_of(design, core)
        self.core, self.uart = folder / "core.v", folder / uart_name(design.top)

    def port(self, **how):
        return SimulatedPort([self.core, self.uart], f"{self.design.top}_uart", self.design.worst_cycles, **how)

    def driver(self, port=None):
        return Driver(self.design, port or self.port(), self.fingerprint)


class Faulty:
    """A port that passes each write, and each packet that is read, through a function."""

    name = "faulty"

    def __init__(self, port):
        self.port, self.outward, self.inward = port, bytes, bytes

    def write(self, octets):
        self.port.write(self.outward(octets))

    def read_packet(self, most):
        line = b""
        while not line.endswith(b"\xc0") and (more := self.port.read_packet(most)):
            line += self.inward(more)
        return line

    def close(self):
        self.port.close()


class Fault:
    """Replaces the byte at `position` in all that passes. An empty `replacement` loses it."""

    def __init__(self, position, replacement=lambda byte: b""):
        self.position, self.replacement = position, replacement

    @property
    def happened(self):
        return self.position < 0

    def __call__(self, octets):
        at, self.position = self.position, self.position - len(octets)
        if 0 <= at < len(octets):
            return octets[:at] + self.replacement(octets[at]) + octets[at + 1 :]
        return octets
