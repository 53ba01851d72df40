"""Proves that a core is a pipeline, whose stages all advance or all stall.

Stalls then change nothing, so time can be counted in advances, and one request can be followed alone.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from neurosim_hdl.design import Design
from neurosim_sim.proof.bits import ONE, ZERO, Bit, number_of, unknown_bits
from neurosim_sim.proof.circuit import Cell, FlatCircuit, Net
from neurosim_sim.proof.doubt import Doubt
from neurosim_sim.proof.linear import LinearForm
from neurosim_sim.proof.solver import CutSolver
from neurosim_sim.proof.unrolling import Unrolling


@contextmanager
def showing(claim: str) -> Iterator[None]:
    """Put `claim` in front of any `Doubt` raised inside."""
    try:
        yield
    except Doubt as doubt:
        raise Doubt(f"it cannot be shown that {claim}: {doubt}", doubt.inputs) from None


class Handshake:
    """The control of a pipelined core. It advances in the cycles in which `request_ready` is high."""

    def __init__(self, design: Design, circuit: FlatCircuit, solver: CutSolver) -> None:
        self._design = design
        self._circuit = circuit
        self._solver = solver
        self._reset = circuit.port("input", "rst")
        self._advance = circuit.port("output", "request_ready")
        self._offered = circuit.port("input", "request_valid")
        self._valid = {stream: circuit.port("output", f"{stream}_valid") for stream in design.outputs}
        self._pipelines: list[Unrolling] = []

    def advancing(self, first_cycle: int = 0) -> Unrolling:
        """The core while it advances with no reset, for as long as any request may take."""
        pipeline = Unrolling(self._circuit, self._solver)
        for cycle in range(first_cycle, first_cycle + self._design.worst_cycles + 1):
            pipeline.give(self._reset + self._advance, cycle, [ZERO, ONE])
        self._pipelines.append(pipeline)
        return pipeline

    def prove_latencies(self) -> dict[str, int]:
        """Each output is valid a fixed number of advances after a request, and never else. Returns those numbers."""
        last = self._design.worst_cycles
        requests = [number_of(unknown_bits(1)) for _ in range(last + 1)]
        running = self.advancing()
        restarted = self.advancing(first_cycle=1)
        restarted.give(self._reset, 0, [ONE])
        for cycle, request in enumerate(requests):
            running.give(self._offered, cycle, [Bit(request, 0)])
            restarted.give(self._offered, cycle + 1, [Bit(request, 0)])

        latencies = {}
        for stream, valid in self._valid.items():
            with showing(f"{stream}_valid is high once for each request"):
                flag = number_of(running.read(valid, last))
                if flag not in requests:
                    raise Doubt("it is not request_valid, delayed")
            latencies[stream] = last - requests.index(flag)
            with showing(f"a reset clears {stream}_valid"):
                flags = [LinearForm(0)] * latencies[stream] + requests
                for cycle in range(last):
                    self._require(restarted, valid, cycle + 1, flags[cycle])
        return latencies

    def prove_stalls(self) -> None:
        """Call this last: it covers the registers that have been read through `advancing`."""
        self._prove_when_it_advances()
        registers = {register: None for pipeline in self._pipelines for register in pipeline.registers}
        for register in registers:
            stalled = self._stalled([register])
            with showing(f"{self._circuit.name_of(register.output[0])} keeps its value in a stall"):
                self._require(stalled, register.inputs["D"], 0, number_of(stalled.read(register.output, 0)))
        stalled = self._stalled(list(registers))
        for probe in self._design.probes:
            with showing(f"{probe}_valid is low in a stall"):
                self._require(stalled, self._valid[probe], 0, LinearForm(0))

        # A response that is a function of those registers alone is the same in a stall as in the advance after it.
        response = self._circuit.port("output", "response_payload", self._design.response.width)
        with showing("a response stays until it is taken"):
            self._holding(list(registers)).read(response + self._valid["response"], 0)

    def _prove_when_it_advances(self) -> None:
        taken = self._circuit.port("input", "response_ready")
        for valid in (ZERO, ONE):
            for ready in (ZERO, ONE):
                case = Unrolling(self._circuit, self._solver)
                case.give(self._reset + self._valid["response"] + taken, 0, [ZERO, valid, ready])
                with showing("request_ready is high unless a response is waiting"):
                    self._require(case, self._advance, 0, LinearForm(int(valid is ZERO or ready is ONE)))

    def _holding(self, registers: Sequence[Cell]) -> Unrolling:
        """The core in one cycle with no reset, in which `registers` hold any values."""
        state = Unrolling(self._circuit, self._solver)
        state.give(self._reset, 0, [ZERO])
        for register in registers:
            state.give(register.output, 0, unknown_bits(len(register.output)))
        return state

    def _stalled(self, registers: Sequence[Cell]) -> Unrolling:
        state = self._holding(registers)
        state.give(self._advance, 0, [ZERO])
        return state

    def _require(self, unrolling: Unrolling, nets: Sequence[Net], cycle: int, expected: LinearForm) -> None:
        solver = CutSolver(self._solver.deadline)  # with no cuts and no inputs, since no request shows such a fault
        solver.require_equal(number_of(unrolling.read(nets, cycle)), expected, "the solver finds otherwise")
