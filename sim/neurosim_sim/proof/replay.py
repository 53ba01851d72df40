"""Runs a core in the simulator, which has the last word on a counterexample."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neurosim_hdl.art1.design import ART1Design
from neurosim_hdl.bundle import Bundle
from neurosim_hdl.frames import Values
from neurosim_hdl.script import Action, BenchStep
from neurosim_sim.compare import compare
from neurosim_sim.playback import play
from neurosim_sim.proof.result import Counterexample
from neurosim_sim.verification import Verification

_SAMPLES = 4


def replay_inputs(bundle: Bundle, inputs: Values) -> Counterexample | None:
    """Try the inputs that the solver found."""
    design = bundle.design
    if isinstance(design, ART1Design):
        loaded = replace(design, templates=inputs["template"])
        request = {"x": inputs["x"], "learn": np.zeros((1, 1), bool)}
        steps = [BenchStep.load(loaded.load_words()), *loaded.ask(request)]
    else:
        steps = design.ask(inputs)
    found = replay_steps(bundle, steps)
    return found and replace(found, inputs={name: rows[0].tolist() for name, rows in inputs.items()})


def replay_samples(bundle: Bundle) -> Counterexample | None:
    """Try a few random requests. A pipeline is first filled to its last stage, and reset."""
    design = bundle.design
    rng = np.random.default_rng(0)
    requests = {field.name: field.random(rng, (_SAMPLES, field.count)) for field in design.request.fields}
    steps = design.ask(requests)
    if design.pipelined:
        steps.insert(0, BenchStep(Action.INTERRUPT, list(steps[0].words) * design.worst_cycles))
    return replay_steps(bundle, steps, stalls=False)


def replay_steps(bundle: Bundle, steps: Sequence[BenchStep], stalls: bool = True) -> Counterexample | None:
    design = bundle.design
    playback = play(design, steps, bundle.verilog, top=bundle.top, stalls=stalls, only=design.outputs)
    mismatch = Verification(bundle.top, compare(design, steps, playback)).first
    if mismatch is None:
        return None
    requests = [step for step in steps if step.action is Action.ASK]
    fields = design.request.unpack(requests[mismatch.request or 0].words)
    return Counterexample({name: rows[0].tolist() for name, rows in fields.items()}, mismatch)
