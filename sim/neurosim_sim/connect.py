"""Connects the driver to a board, or to the simulated pins of one."""

from collections.abc import Sequence
from contextlib import ExitStack
from itertools import groupby
from os import fspath

from neurosim.errors import InputError
from neurosim.files.reading import PathLike
from neurosim_hdl.bundle import Bundle
from neurosim_hdl.host.driver import Connection, Driver
from neurosim_hdl.host.link import Port
from neurosim_hdl.host.protocol import Sizes
from neurosim_hdl.host.serial_port import SerialPort, patience
from neurosim_hdl.script import Action, Step
from neurosim_sim.playback import Playback
from neurosim_sim.simulated_port import SIMULATOR, SimulatedPort


def connect(bundle: PathLike, port: PathLike, *, load: bool | None = None, simulator: str = "icarus") -> Connection:
    """Open a bundle's core on `port`: a serial port, or "simulator" for its UART pins under cocotb.

    A core with reloadable weights is first given the bundle's. With `load=False` it keeps what it holds.
    An ART1 core that may hold lessons is not overwritten unless `load=True`.
    """
    opened = Bundle.open(bundle)
    if fspath(port) == SIMULATOR:
        line: Port = SimulatedPort.of(opened, simulator)
    else:
        line = SerialPort(fspath(port), opened.target.baud, patience(Sizes(opened.design), opened.target))
    with ExitStack() as on_failure:
        on_failure.callback(line.close)
        connection = Connection(opened, line)
        if load is None and connection.learns and connection.used:
            raise InputError(
                f"{line.name}: the core has been used, and may have learned; give load=False to keep what it "
                "holds, or load=True to go back to the bundle's categories"
            )
        if (load is None or load) and opened.design.loadable:
            connection.load()
        on_failure.pop_all()
    return connection


def replay(driver: Driver, steps: Sequence[Step]) -> Playback:
    """Play vectors through the driver. The "tick" of a word is its place among the responses' words.

    A board fresh from power-on is tested with the weights in its bitstream. Nothing is sent twice.
    """
    if driver.used and driver.design.loadable:
        driver.load_words(driver.design.load_words())
    words: list[int] = []
    for action, run in groupby(steps, lambda step: step.action):
        if action is Action.ASK:
            words += driver.ask_words([step.words for step in run])
        elif action is Action.LOAD:
            for step in run:
                driver.load_words(step.words)
        else:  # a board never sees part of a request, so only the reset is left of an interruption
            driver.reset()
    return Playback({"response": [(word, place) for place, word in enumerate(words)]})
