"""Proves a pipelined or shared core of layers, from request to response."""

from collections.abc import Sequence

from neurosim_hdl.frames import Field
from neurosim_hdl.layers.layout import LayersLayout
from neurosim_sim.proof.bits import Bit, bits_of, number_of
from neurosim_sim.proof.circuit import FlatCircuit
from neurosim_sim.proof.handshake import Handshake, showing
from neurosim_sim.proof.linear import LinearForm
from neurosim_sim.proof.model import layer_outputs, layer_sums, winner
from neurosim_sim.proof.solver import CutSolver


def prove_layers(design: LayersLayout, circuit: FlatCircuit, solver: CutSolver) -> list[str]:
    """Returns what was proved, or raises `Doubt`."""
    handshake = Handshake(design, circuit, solver)
    latencies = handshake.prove_latencies()
    pipeline = handshake.advancing()

    def prove_stream(stream: str, expected: Sequence[LinearForm]) -> list[LinearForm]:
        """Prove what `stream` gives for the request of cycle 0, and cut the circuit there.

        The cut is at the nets that drive the port, so logic that reads any others does not get its values.
        """
        (field,) = design.outputs[stream].fields
        nets = circuit.port("output", f"{stream}_payload", field.width)
        for position, value in enumerate(expected):
            with showing(f"{stream}.{field.name}[{position}] equals the model's"):
                bits = pipeline.read(nets[position * field.bits : (position + 1) * field.bits], latencies[stream])
                solver.require_equal(number_of(bits, field.signed), value, "they differ for some inner values")
        values = solver.cut(field, expected)
        pipeline.give(nets, latencies[stream], _packed(field, values))
        return values

    field = design.stages[0].inputs
    values = solver.inputs(field)
    pipeline.give(circuit.port("input", "request_payload", field.width), 0, _packed(field, values))
    for stage in design.stages:
        values = prove_stream(f"{stage.name}_sums", layer_sums(stage.layer, values))
        if stage.transfer is not None:
            values = layer_outputs(stage.layer, stage.transfer, values, solver)
        if stage is not design.stages[-1]:
            values = prove_stream(f"{stage.name}_outputs", values)
    if design.finds_winner:
        values = [winner(values, design.stages[-1].sums)]
    prove_stream("response", values)
    handshake.prove_stalls()
    return [
        f"For each of the 2^{field.width} requests, the response and every layer's sums and outputs are the model's.",
        f"Each request gets one response, in order, after {latencies['response']} cycles without a stall.",
        "The core stalls only while a response waits, and loses nothing. A reset empties it, from any state.",
    ]


def _packed(field: Field, values: Sequence[LinearForm]) -> list[Bit]:
    return [bit for value in values for bit in bits_of(value, field.bits)]
