"""Of all the changes to a small core, none is proved that exhaustive simulation refutes."""

import random
import re
from dataclasses import replace

import pytest

from neurosim.fixed.format import Fixed
from neurosim_hdl.script import Action, BenchStep
from neurosim_sim.proof.doubt import BeyondProof, Doubt
from tests.sim.operator_sweep import changes, other_conditions, other_constants, other_widths, other_wires, passing
from tests.sim.proof.cores import art1, two_layers, verdicts, verilog_of

FULL = pytest.mark.full
KINDS = (changes, other_constants, other_widths, other_wires, other_conditions)
WRAPPING = Fixed("s3/1", rounding="zero", overflow="wrap")


def some_changes(text, count, within=".*"):
    """Up to `count` of each kind, in the part of `text` that matches `within`."""
    start, stop = re.search(within, text, re.DOTALL).span()
    rng = random.Random(0)
    chosen = []
    for kind in KINDS:
        candidates = kind(text[start:stop])
        assert candidates, kind
        chosen += rng.sample(candidates, min(count, len(candidates)))
    return [change._replace(verilog=text[:start] + change.verilog + text[stop:]) for change in chosen]


def check(design, text, changed, steps, scratch):
    untouched, *found = verdicts(design, [text, *(change.verilog for change in changed)], scratch)
    assert untouched is None
    modelled = {
        change: verdict for change, verdict in zip(changed, found, strict=True) if not isinstance(verdict, BeyondProof)
    }
    passed = dict(
        zip(
            modelled,
            passing(design, design.top, [text, *(change.verilog for change in modelled)], steps, scratch),
            strict=True,
        )
    )

    proved = [change for change, verdict in modelled.items() if verdict is None]
    with_inputs = [change for change, verdict in modelled.items() if isinstance(verdict, Doubt) and verdict.inputs]
    assert [change.line for change in proved if not passed[change]] == []
    assert [change.line for change in with_inputs if passed[change]] == []
    assert len(with_inputs) >= len(changed) // 8


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({}, 2),
        pytest.param({}, 50, marks=FULL),
        pytest.param({"first": "relu", "readout": "values", "form": "shared"}, 30, marks=FULL),
        pytest.param({"first": "linear", "net": WRAPPING, "last": "tanh", "readout": "values"}, 20, marks=FULL),
        pytest.param({"first": "step", "readout": "signs", "inputs": "u3/0", "seed": 1}, 20, marks=FULL),
    ],
    ids=["a few", "tanh and a winner", "shared relu", "wrapping", "steps"],
)
def test_no_wrong_layer_core_is_proved(options, count, tmp_path):
    design = two_layers(**options)
    text = verilog_of(design)
    reset_when_full = BenchStep(Action.INTERRUPT, [1] * design.worst_cycles)
    check(
        design, text, some_changes(text, count), [reset_when_full, *design.script(), *design.every_request()], tmp_path
    )


@FULL
def test_no_wrong_comparison_layer_is_proved(tmp_path):
    """Each template is loaded in turn, and meets each pattern."""
    design = art1(size=3)
    patterns = design.request.every()["x"][:8]
    steps = []
    for template in patterns:
        loaded = replace(design, templates=template[None])
        steps += [BenchStep.load(loaded.load_words()), *loaded.ask({"x": patterns, "learn": 0 * patterns[:, :1]})]
    text = verilog_of(design)
    check(design, text, some_changes(text, 20, within="module art1__comparison.*?endmodule"), steps, tmp_path)
