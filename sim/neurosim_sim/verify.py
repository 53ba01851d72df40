"""Checks the Verilog of a bundle, as it stands on disk, against the bundle's saved model."""

import warnings
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from neurosim.arrays import Array, first_place
from neurosim.errors import CheckError, InputError
from neurosim.files.reading import PathLike
from neurosim_hdl.bundle import Bundle
from neurosim_hdl.design import EXHAUSTIVE_BITS, Design
from neurosim_hdl.script import Action, BenchStep
from neurosim_sim.compare import Mismatch, SignalCheck, compare
from neurosim_sim.connect import connect, replay
from neurosim_sim.netlist import describe_netlist, netlist_of, simulated_chip
from neurosim_sim.playback import Playback, play
from neurosim_sim.simulated_port import SIMULATOR, cycles_on_pins
from neurosim_sim.verification import Verification

_EXAMPLE_CYCLES = 20_000  # spent on made-up data, when none is given
_MOST_EXAMPLES = 32
_EXHAUSTIVE_CYCLES = 300_000  # past this, an exhaustive check must be asked for
_SLOW_EXHAUSTIVE_BITS = 8  # likewise, for a netlist or over a serial line
_PIN_CYCLES = 300_000  # past this, simulated pins get only the first of the vectors


@dataclass(frozen=True)
class VerificationPlan:
    """Steps to play into a bundle's core, on any simulator or board. The last of them are for `data`."""

    bundle: Bundle
    steps: list[BenchStep]
    data: Any
    answers: Array  # the model's own, for `data`
    data_requests: int  # a recording takes many
    exhaustive: bool
    abridged: bool

    @classmethod
    def of(
        cls, bundle: Bundle, data: Any = None, exhaustive: bool | None = None, slow: bool = False, pins: bool = False
    ) -> Self:
        """A netlist or a serial line is `slow`, and gets fewer steps. Simulated `pins` may get fewer still."""
        design = bundle.design
        source = bundle.source
        steps = design.script()
        cycles = np.array([cycles_on_pins(design, step) if pins else step.cycles for step in steps])
        is_request = [step.action is Action.ASK for step in steps]
        typical_cycles = int(np.median(cycles[is_request])) + 1
        abridged = pins and not exhaustive and bool(cycles.sum() > _PIN_CYCLES)
        if abridged:
            first = is_request.index(True)  # a core that is blank at power-on is loaded before it
            affordable = steps[first:][: _PIN_CYCLES // typical_cycles + 1]
            steps = [*steps[:first], *takewhile(lambda step: step.action is Action.ASK, affordable)]
        if exhaustive is None:
            exhaustive = _quick_to_exhaust(design, typical_cycles, slow)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            if data is None:
                warnings.simplefilter("ignore")  # made-up data may saturate
                count = min(_EXAMPLE_CYCLES // typical_cycles + 1, _MOST_EXAMPLES)
                data = source.examples(np.random.default_rng(0), count)
            requests = source.encode(data)
            answers = source.recall(data)
        if not slow:
            steps += design.long_runs()
        if exhaustive:
            steps += design.every_request()
        data_steps = design.ask(requests)
        return cls(bundle, steps + data_steps, data, answers, len(data_steps), exhaustive, abridged)

    def judge(self, playback: Playback) -> Verification:
        checks = compare(self.bundle.design, self.steps, playback)
        result = Verification(self.bundle.top, checks, self.exhaustive)
        if not result:
            return result
        return replace(result, checks=(*checks, self._check_answers(playback)))

    def _check_answers(self, playback: Playback) -> SignalCheck:
        """The responses matched the design's integers; this compares them with the model's own recall."""
        frame = self.bundle.design.response
        count = len(self.answers)
        seen = playback.seen["response"][-self.data_requests * frame.beats :]
        responses = frame.unpack([word or 0 for word, _ in seen])
        with warnings.catch_warnings(action="ignore"):  # the model's own recall has given the same warnings
            actual = self.bundle.source.decode(responses, self.data)
        wrong = actual != self.answers
        if not wrong.any():
            return SignalCheck("answers", count, 0, None)
        place = first_place(wrong)
        _, tick = seen[place[0] * len(seen) // count]
        first = Mismatch(tick, f"answers{list(place)}", str(self.answers[place]), str(actual[place]))
        wrong_rows = int(wrong.reshape(count, -1).any(axis=1).sum())
        return SignalCheck("answers", count, wrong_rows, first)


def _quick_to_exhaust(design: Design, typical_cycles: int, slow: bool) -> bool:
    if design.input_bits > (_SLOW_EXHAUSTIVE_BITS if slow else EXHAUSTIVE_BITS):
        return False
    cycles_each = design.request.beats if design.pipelined else typical_cycles
    return cycles_each << design.input_bits <= _EXHAUSTIVE_CYCLES


def verify(
    bundle: PathLike,
    data: ArrayLike | None = None,
    *,
    simulator: str = "icarus",
    exhaustive: bool | None = None,
    netlist: bool = False,
    port: PathLike | None = None,
    junit: PathLike | None = None,
    vcd: PathLike | None = None,
) -> Verification:
    """Simulate a bundle's Verilog under cocotb, and compare its outputs, sums and memories with the model's.

    A simulator runs whatever the Verilog tells it to, so verify only bundles that you trust.

    Parameters
    ----------
    bundle : Bundle, str or path
        Its `rtl/*.v` are simulated as they stand, and the expected values come from its `model.npz`.
    data : array-like of shape (samples, features), optional
        Your own inputs, which are played after the built-in vectors. By default some are made up.
    simulator : {"icarus", "verilator"}, default="icarus"
        Verilator takes longer to build, and runs faster.
    exhaustive : bool, optional
        Try every input, if there are up to 16 bits of it. By default it does so if that takes under 300,000
        cycles; for a netlist or a port, only up to 8 bits.
    netlist : bool, default=False
        Check the core as synthesised for its board's chip if that is an iCE40 or an ECP5, and else for an iCE40. The
        result says which, and what was left out. It needs the `fpga` extra.
    port : str or path, optional
        Check a programmed board on this serial port; or, with "simulator", the UART wrapper's pins.
    junit : str or path, optional
        Write the result there as JUnit XML, pass or fail.
    vcd : str or path, optional
        Write the waveform there, pass or fail.

    Returns
    -------
    Verification
        The counts of a check that passed.

    Raises
    ------
    CheckError
        If anything differs, the core hangs or nothing was checked. The error's `result` is the `Verification`.

    Examples
    --------
    >>> import neurosim as ns
    >>> bundle = ns.export(ns.Hopfield().fit([[1, 0, 1, 0]]), "memory")
    >>> result = ns.verify(bundle)
    >>> result.exhaustive, result.mismatches
    (True, 0)
    """
    if port is not None and (netlist or vcd):
        raise InputError("a check through a port has no netlist and no waveform; ask for those separately")
    opened = Bundle.open(bundle)
    design = opened.design
    top = opened.top
    verilog = opened.verilog
    plan = VerificationPlan.of(opened, data, exhaustive, slow=netlist or port is not None, pins=str(port) == SIMULATOR)
    where = ""
    try:
        if port is not None:
            where = f"on {port} (first vectors only)" if plan.abridged else f"on {port}"
            with connect(opened, port, load=False, simulator=simulator) as driver:
                playback = replay(driver, plan.steps)
        elif netlist:
            chip = simulated_chip(opened)
            where = f"as {describe_netlist(chip)}"
            with netlist_of(
                verilog, top, constants=design.pipelined, compact=design.circuit_per_pe, chip=chip
            ) as gates:
                # Synthesis renames the memories, so only the streams are watched.
                playback = play(design, plan.steps, gates, top=top, simulator=simulator, only=design.outputs, vcd=vcd)
        else:
            playback = play(design, plan.steps, verilog, top=top, simulator=simulator, vcd=vcd)
        result = plan.judge(playback)
    except CheckError as error:
        result = Verification(top, (), breakdown=str(error))
    result = replace(result, where=where)
    if junit:
        result.write_junit(junit)
    return result.require()
