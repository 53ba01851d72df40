"""Proves ART1's comparison layer, for every pattern and every template."""

import operator

from neurosim_hdl.art1.layout import ART1Layout
from neurosim_hdl.frames import Field
from neurosim_sim.proof.bits import ZERO, Bit, gate, number_of
from neurosim_sim.proof.circuit import FlatCircuit
from neurosim_sim.proof.doubt import BeyondProof
from neurosim_sim.proof.handshake import showing
from neurosim_sim.proof.linear import LinearForm
from neurosim_sim.proof.solver import CutSolver
from neurosim_sim.proof.unrolling import Unrolling


def prove_comparison(design: ART1Layout, circuit: FlatCircuit, solver: CutSolver) -> list[str]:
    """Returns what was proved, or raises `Doubt`."""
    layer = Unrolling(circuit, solver)
    layer.give(circuit.port("input", "rst"), 0, [ZERO])
    inputs = {}
    for name in ("x", "template"):
        nets = circuit.wire(f"comparison.{name}")
        if len(nets) != design.size:
            raise BeyondProof(f"comparison.{name} has {len(nets)} bits, and the model has {design.size} inputs")
        inputs[name] = [Bit(value, 0) for value in solver.inputs(Field(name, design.size))]
        layer.give(nets, 0, inputs[name])

    common = [gate(operator.and_, *pair) for pair in zip(inputs["x"], inputs["template"], strict=True)]
    overlap = _ones(common)
    falls_short = overlap * design.vigilance.denominator < _ones(inputs["x"]) * design.vigilance.numerator
    expected = {"overlap": overlap, "size": _ones(inputs["template"]), "resonates": LinearForm(1) - falls_short}
    frame = design.probes["match"]
    payload = circuit.port("output", "match_payload", frame.width)
    for offset, field in frame.placed():
        with showing(f"match.{field.name} equals the model's"):
            actual = number_of(layer.read(payload[offset : offset + field.width], 1))
            solver.require_equal(actual, expected[field.name], "they differ for some pattern and template")
    return [
        f"For every pattern and template of {design.size} bits that enter the comparison layer, the probe `match` "
        "has the model's overlap, size and vigilance test in the next cycle."
    ]


def _ones(bits: list[Bit]) -> LinearForm:
    return sum((number_of([bit]) for bit in bits), LinearForm(0))
