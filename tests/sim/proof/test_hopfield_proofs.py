"""The Verilog of the Hopfield core, for any weights: a flip adds one row to the fields, and every recall halts.

Each claim is proved by induction over cycles. It is shown for the first cycles after a reset, and then for the cycle
after any run of cycles in which the invariant held. No weights are loaded meanwhile.
"""

import re
from functools import cache

import numpy as np
import pytest
import z3

from neurosim_hdl.hopfield.design import HopfieldDesign
from neurosim_sim.proof.bits import ONE, ZERO, bits_of_term, term_of, unknown_bits
from neurosim_sim.proof.circuit import MEMORY_READ, REGISTER
from neurosim_sim.proof.doubt import Deadline
from neurosim_sim.proof.solver import CutSolver
from neurosim_sim.proof.unrolling import Unrolling
from tests.sim.proof.cores import circuits, verilog_of

pytestmark = pytest.mark.full

PIPELINE = ("addressing", "reading", "adding")
DESIGNS = {
    "a row in a cycle": HopfieldDesign(np.zeros((16, 16), int), weight_bits=4, lanes=16),
    "a BAM with rows in two parts": HopfieldDesign.bam(np.zeros((2, 3), int), weight_bits=3, lanes=3, sweeps=5),
}


class Cycles:
    """The core from any state, with any requests. With `reset`, cycle 0 is a reset.

    The wires in `loose` may hold anything in each cycle. That asks for more, and spares the solver their logic.
    """

    def __init__(self, design, circuit, reset, loose):
        self.loose = [net for name in loose for net in circuit.wire(name)]
        self.design = design
        self.circuit = circuit
        self.reset = reset
        self.unrolling = Unrolling(circuit, CutSolver(Deadline(60)))
        self.prepared = 0
        (self.port,) = (cell for cell in circuit.cells if cell.kind == MEMORY_READ)
        self.address = z3.BitVecSort(len(self.port.inputs["ADDR"]))
        self.weights = z3.Function("weights", self.address, z3.BitVecSort(design.weight_word.width))
        for cell in circuit.cells:
            if cell.kind == REGISTER:
                self.unrolling.give(cell.output, 0, unknown_bits(len(cell.output)))

    def word(self, name, cycle):
        while self.prepared <= cycle:
            self._prepare(self.prepared)
            self.prepared += 1
        return term_of(self.unrolling.read(self.circuit.wire(name), cycle))

    def high(self, name, cycle):
        return self.word(name, cycle) == 1

    def _prepare(self, cycle):
        wire = self.circuit.wire
        self.unrolling.give(wire("rst"), cycle, [ONE if self.reset and cycle == 0 else ZERO])
        inputs = wire("request_payload") + wire("request_valid") + wire("response_ready") + self.loose
        self.unrolling.give(inputs, cycle, unknown_bits(len(inputs)))
        address = term_of(self.unrolling.read(self.port.inputs["ADDR"], cycle))
        self.unrolling.give(self.port.output, cycle, bits_of_term(self.weights(address)))


def number(word, position, bits):
    return z3.Extract((position + 1) * bits - 1, position * bits, word)


def invariant(core, cycle):
    """The claims about one cycle on which the others rest."""
    design = core.design
    idle, started, planning, settling = (
        core.high(f"control.{name}", cycle) for name in ("idle", "started", "planning", "settling")
    )
    working = [core.high(name, cycle) for name in PIPELINE]
    ahead = core.word("control.ahead", cycle)
    plan = core.word("control.plan", cycle)
    yield z3.Implies(idle, z3.Not(z3.Or(started, planning, settling, *working)))
    yield z3.Implies(started, z3.Not(z3.Or(planning, settling, *working)))
    yield z3.Or(idle, z3.ULE(core.word("control.sweep", cycle), design.sweeps - 1))
    yield z3.Or(idle, ahead == ahead | ahead << 1)  # the PEs from some PE upwards
    yield z3.Implies(z3.And(settling, z3.Not(planning)), plan & ~z3.ZeroExt(design.digits, ahead) == 0)
    if design.groups > 1:
        group = core.word("group", cycle)
        yield z3.And(z3.ULE(group, design.groups - 1), z3.Or(group == 0, core.high("addressing", cycle)))


def flip_adds_one_row(core, cycle):
    """The PE that the probe names changes, and no other. Its row is added to the fields, or taken off if it fell."""
    design = core.design
    flip = core.word("flip_payload", cycle)
    pe = z3.Extract(flip.size() - 1, design.sweep.bits, flip)
    flipping = core.high("flip_valid", cycle)
    before = core.word("state", cycle)
    its_bit = z3.BitVecVal(1, design.size) << z3.ZeroExt(design.size - pe.size(), pe)
    done = cycle + design.groups
    yield z3.Implies(flipping, z3.And(its_bit != 0, core.word("state", done) == before ^ its_bit))
    yield z3.Implies(flipping, z3.Not(z3.Or([core.high("flip_valid", later) for later in range(cycle + 1, done)])))
    bits = design.field.bits
    for target in range(design.field.count):
        group, lane = divmod(target, design.lanes)
        word = core.weights(z3.ZeroExt(core.address.size() - pe.size(), pe) * design.groups + group)
        weight = z3.SignExt(bits - design.weight_bits, number(word, lane, design.weight_bits))
        old, new = (number(core.word("local_payload", when), target, bits) for when in (cycle, done))
        yield z3.Implies(flipping, new == z3.If(before & its_bit == 0, old + weight, old - weight))


def only_flips_change_the_fields(core, cycle):
    last = cycle + core.design.groups - 1
    flips = [core.high("flip_valid", when) for when in range(cycle, last + 1)]
    quiet = z3.And(core.high("control.settling", last), z3.Not(z3.Or(flips)))
    for name in ("local_payload", "state"):
        yield z3.Implies(quiet, core.word(name, last + 1) == core.word(name, last))


def work_left(core, cycle):
    """A whole number: the rows of the cue still to add; or else the sweeps left, and the PEs left in this one."""
    design = core.design
    sweeps_left = design.sweeps - 1 - core.word("control.sweep", cycle)
    ahead = z3.ZeroExt(design.digits, core.word("control.ahead", cycle))
    settling = z3.Concat(z3.BitVecVal(0, 1), sweeps_left, ahead)
    cueing = z3.Concat(z3.BitVecVal(-1, 1 + design.sweep.bits), core.word("control.plan", cycle))
    return z3.If(core.high("control.settling", cycle), settling, cueing)


def recall_halts(core, cycle):
    """Within a few cycles the core answers, or has less work left. That cannot go on for ever."""
    soon = range(cycle + 1, cycle + 8 + core.design.groups)
    answers = [z3.And(core.high("control.idle", later), core.high("response_valid", later)) for later in soon]
    progress = [z3.ULT(work_left(core, later), work_left(core, cycle)) for later in soon]
    yield z3.Or(core.high("control.idle", cycle), *answers, *progress)


def holds(claim, design, circuit):
    history = 2 * design.groups + 4  # long enough for all that is in the pipeline to have been picked in it
    sums = [f"adder.sum_{lane}" for lane in range(design.lanes)]
    loose = sums if claim is recall_halts else ["wants"]
    after_reset = Cycles(design, circuit, reset=True, loose=loose)
    if not is_valid(z3.And([part for cycle in range(1, history + 1) for part in claim(after_reset, cycle)])):
        return False
    running = Cycles(design, circuit, reset=False, loose=loose)
    known = z3.And([part for cycle in range(history) for part in invariant(running, cycle)])
    return all(is_valid(z3.Implies(known, part)) for part in claim(running, history))


def is_valid(formula):
    solver = z3.Then("simplify", "ackermannize_bv", "qfbv").solver()
    solver.add(z3.Not(formula))
    verdict = solver.check()
    assert verdict != z3.unknown
    return verdict == z3.unsat


@cache
def text_of(name):
    return verilog_of(DESIGNS[name])


@pytest.mark.parametrize("claim", [invariant, flip_adds_one_row, only_flips_change_the_fields, recall_halts])
@pytest.mark.parametrize("name", DESIGNS)
def test_the_claim_is_proved(name, claim, tmp_path):
    design = DESIGNS[name]
    assert holds(claim, design, *circuits([text_of(name)], design.top, tmp_path))


@pytest.mark.parametrize(
    ("claim", "pattern", "damage"),
    [
        (flip_adds_one_row, "carry <= falling", "carry <= 1'h0"),
        (flip_adds_one_row, r"(state \}?) \^ ", r"\1 | "),
        (only_flips_change_the_fields, r"if \(committing\)", "if (1'h1)"),
        (recall_halts, r"sweep \+ 1'h1", "sweep + 1'h0"),
        (invariant, r"unstable & ahead", "unstable"),
    ],
    ids=["no carry", "a PE never falls", "always adding", "sweeps are not counted", "plans go back"],
)
def test_a_damaged_core_is_not_proved(claim, pattern, damage, tmp_path):
    name = "a BAM with rows in two parts"
    damaged, count = re.subn(pattern, damage, text_of(name))
    assert count
    assert not holds(claim, DESIGNS[name], *circuits([damaged], DESIGNS[name].top, tmp_path))
