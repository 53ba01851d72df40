"""Small cores, and a way to prove many versions of one in a single run of Yosys."""

from contextlib import suppress
from fractions import Fraction

import numpy as np

import neurosim as ns
from neurosim.models.dense.layers import BIT, Dense, Transfer
from neurosim_hdl.art1.design import ART1Design
from neurosim_hdl.fpga.tools import YOSYS
from neurosim_hdl.layers.design import LayersDesign
from neurosim_hdl.verilog import to_verilog
from neurosim_sim.proof.circuit import FlatCircuit, yosys_script
from neurosim_sim.proof.dialect import VerilogFile
from neurosim_sim.proof.doubt import BeyondProof, Deadline, Doubt
from neurosim_sim.proof.prove import prove_circuit


def dense(rng, shape, transfer, inputs, net="s3/1", **more):
    """A random layer with 4-bit weights. Its sums are rounded into `net`."""
    weight_format = ns.Fixed("s4/2")
    weights = rng.integers(-8, 8, shape)
    biases = rng.integers(-4, 4, shape[1])
    table = ns.Table.of(np.tanh, net, "s3/2") if Transfer(transfer).tabulated else None
    outputs = table.result if table else ns.Fixed(net)
    if transfer == "step":
        outputs = BIT
    return Dense(weights, biases, transfer, ns.Fixed(inputs), weight_format, weight_format, outputs, table, **more)


def two_layers(first="tanh", net="s3/1", last="linear", readout="winner", form="pipelined", inputs="s3/1", seed=0):
    """A core of 2-2-3, with few enough inputs to try them all."""
    rng = np.random.default_rng(seed)
    hidden = dense(rng, (2, 2), first, inputs, net)
    return LayersDesign((hidden, dense(rng, (2, 3), last, hidden.output_format, net)), readout, form)


def art1(size=4):
    return ART1Design(np.eye(size)[:1], Fraction(2, 3), capacity=2)


def verilog_of(design):
    return to_verilog(design.circuit(), design.top, design.stores)


def circuits(texts, top, scratch):
    """For each text, its circuit or the `BeyondProof` that refuses it. Warnings are ignored, which is less careful."""
    results = {}
    for number, text in enumerate(texts):
        try:
            (scratch / f"{number}.v").write_text(VerilogFile("core.v", text.encode()).text)
        except BeyondProof as refusal:
            results[number] = refusal
    while pending := [number for number in range(len(texts)) if number not in results]:
        scripts = [f"design -reset; {yosys_script([f'{number}.v'], top, f'{number}.il')}\n" for number in pending]
        (scratch / "all.ys").write_text("".join(scripts))
        with suppress(ns.CheckError):
            YOSYS.run(["-q", "-s", "all.ys"], scratch / "yosys.log")
        for number in pending:
            if not (scratch / f"{number}.il").exists():  # the run ended here
                results[number] = BeyondProof((scratch / "yosys.log").read_text())
                break
            try:
                results[number] = FlatCircuit((scratch / f"{number}.il").read_text())
            except BeyondProof as refusal:
                results[number] = refusal
    return [results[number] for number in range(len(texts))]


def verdicts(design, texts, scratch):
    """For each text, None if it is proved, or else the `Doubt` or the `BeyondProof`."""

    def verdict(circuit):
        if isinstance(circuit, BeyondProof):
            return circuit
        try:
            prove_circuit(design, circuit, Deadline(1))
        except (Doubt, BeyondProof) as error:
            return error
        return None

    return [verdict(circuit) for circuit in circuits(texts, design.top, scratch)]
