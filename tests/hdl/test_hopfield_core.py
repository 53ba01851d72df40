from itertools import product

import numpy as np
import pytest
from amaranth.sim import Simulator

from neurosim.errors import InputError
from neurosim_hdl.hopfield.design import HopfieldDesign
from tests.hdl.checking import check, responses, symmetric


def by_definition(weights, cue, tie, sweeps):
    state = 2 * np.array(cue) - 1
    for _, pe in product(range(sweeps), range(len(state))):
        state[pe] = np.sign(state @ weights[:, pe]) or {"hold": state[pe], "low": -1, "high": 1}[tie]
    return (state > 0).tolist()


def random_design(seed):
    rng = np.random.default_rng(seed)
    size, bits = rng.integers(1, 20).item(), rng.choice([2, 2, 3, 8, 17]).item()
    lanes, tie = rng.choice([1, 2, 3, 7, 64]).item(), ["hold", "low", "high"][seed % 3]
    if seed % 4 == 3:
        return HopfieldDesign.bam(symmetric(rng, size + 5, bits)[:size, size:], bits, lanes)
    return HopfieldDesign(symmetric(rng, size, bits), bits, lanes, tie, rng.choice([1, 2, 1000]).item())


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(s, marks=pytest.mark.full) for s in range(6, 30))])
def test_random_cores_match_under_stalls_resets_and_reloads(seed, tmp_path):
    design = random_design(seed)
    check(design, tmp_path, steps := design.script(seed))
    assert {step.action for step in steps} == {"ask", "load", "interrupt"}


@pytest.mark.parametrize(("tie", "lanes", "sweeps"), [("hold", 7, 20), ("low", 3, 1), ("high", 1, 20)])
def test_every_cue_ends_where_the_sequential_clock_does(tie, lanes, sweeps, tmp_path):
    weights = symmetric(np.random.default_rng(lanes), 7, 2)  # small weights, so that ties are common
    design = HopfieldDesign(weights, 2, lanes, tie, sweeps)
    answers = responses(design, check(design, tmp_path, design.every_request()))
    ends = [by_definition(weights, cue, tie, sweeps) for cue in design.request.every()["cue"]]
    assert answers["state"].tolist() == ends
    assert answers["settled"][:, 0].tolist() == [by_definition(weights, end, tie, 1) == end for end in ends]


@pytest.mark.full
def test_every_cue_of_sixteen_bits(tmp_path):
    design = HopfieldDesign(symmetric(np.random.default_rng(0), 16, 4), 4, 16)
    playback = check(design, tmp_path, design.every_request(), simulator="verilator", stalls=False)
    assert len(playback.seen["response"]) == 2**16


def test_weights_that_never_settle_get_an_answer_that_says_so(tmp_path):
    design = HopfieldDesign(np.array([[0, 1], [-1, 0]]), 2, 2, sweeps=5)
    assert not responses(design, check(design, tmp_path, design.every_request()))["settled"].any()


def test_the_bam_recalls_both_ways(tmp_path):
    x, y = np.array([[1, 0, 1, 0, 1, 0], [1, 1, 1, 0, 0, 0]]), np.array([[1, 1, 0, 0], [1, 0, 1, 0]])
    design = HopfieldDesign.bam((2 * x - 1).T @ (2 * y - 1), 3, 4)
    cues = np.array([[0, 1, 1, 0, 0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0, *y[0]]])
    playback = check(design, tmp_path, design.ask({"cue": cues, "y_first": np.array([[1], [0]])}))
    forward, backward = responses(design, playback)["state"].tolist()
    assert forward[6:] == [1, 0, 1, 0]
    assert backward[6:] == [1, 1, 0, 0]
    assert backward[1:5:3] == [0, 1]  # the bits in which the two stored patterns differ


def test_a_flip_takes_about_one_cycle(tmp_path):
    rng = np.random.default_rng(0)
    patterns = rng.choice([-1, 1], (6, 64))
    design = HopfieldDesign(patterns.T @ patterns - 6 * np.eye(64, dtype=int), 8, 64)
    cues = (np.repeat(patterns, 4, axis=0) > 0) ^ (rng.random((24, 64)) < 0.2)
    playback = check(design, tmp_path, design.ask({"cue": cues}), stalls=False)
    assert playback.seen["response"][-1][1] / len(cues) < 72  # of which 45 are the ones and the flips


def test_a_core_drops_into_an_amaranth_simulation():
    core, answers = HopfieldDesign(1 - np.eye(3, dtype=int), 2, 3).circuit(), []

    async def recall(context):
        context.set(core.request.payload, 0b101)
        context.set(core.request.valid, 1)
        answers.extend(await context.tick().sample(core.response.payload).until(core.response.valid))

    simulator = Simulator(core)
    simulator.add_clock(1e-6)
    simulator.add_testbench(recall)
    simulator.run()
    assert answers == [0b1_111]


def test_weights_that_do_not_fit_the_circuit_are_refused():
    design = HopfieldDesign(1 - np.eye(3, dtype=int), 2, 3)
    with pytest.raises(InputError, match=r"weights\[0, 1\] is 5; the core takes -2 to 1"):
        design.reloaded(HopfieldDesign(5 * design.weights, 4, 3))
    with pytest.raises(InputError, match="differs from this core"):
        design.reloaded(HopfieldDesign(np.zeros((4, 4), int), 2, 3))
    with pytest.raises(InputError, match="zero diagonal"):
        HopfieldDesign(np.ones((3, 3), int), 2, 3)
