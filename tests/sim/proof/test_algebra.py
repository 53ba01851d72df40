"""The symbolic integers and the symbolic model, against Python's integers, `Dense.apply` and Icarus."""

import itertools
import operator
import random
import subprocess

import numpy as np
import pytest
import z3

import neurosim as ns
from neurosim.models.dense.layers import Transfer
from neurosim_hdl.fpga.tools import ICARUS, find_program
from neurosim_hdl.frames import Field
from neurosim_sim.proof.bits import bits_of, inverted, number_of
from neurosim_sim.proof.doubt import Deadline
from neurosim_sim.proof.linear import LinearForm
from neurosim_sim.proof.model import layer_outputs, layer_sums, winner
from neurosim_sim.proof.solver import CutSolver
from neurosim_sim.proof.unrolling import Unrolling
from tests.sim.proof.cores import circuits, dense

FULL = pytest.mark.full


def unknowns(count, bits, signed):
    terms = [z3.FreshConst(z3.BitVecSort(bits)) for _ in range(count)]
    return terms, [LinearForm.of(term, signed) for term in terms]


def evaluated(term, variables, values):
    pairs = [
        (variable, z3.BitVecVal(int(value), variable.size())) for variable, value in zip(variables, values, strict=True)
    ]
    return z3.simplify(z3.substitute(term, pairs)).as_signed_long()


def rewired(rng, first, second):
    """Slices of two numbers side by side, one of them perhaps inverted: as a form, and as an integer."""
    bits = []
    digits = []
    for form, value in (first, second):
        start = rng.randrange(5)
        stop = start + rng.randint(1, 6)
        invert = rng.random() < 0.2
        bits += [inverted(bit) if invert else bit for bit in bits_of(form, stop)[start:]]
        digits += [(value >> place & 1) ^ invert for place in range(start, stop)]
    signed = rng.random() < 0.5
    value = sum(digit << place for place, digit in enumerate(digits)) - signed * (digits[-1] << len(digits))
    return number_of(bits, signed), value


@pytest.mark.parametrize("count", [20, pytest.param(400, marks=FULL)])
def test_forms_have_the_values_of_pythons_integers(count):
    rng = random.Random(0)
    for _ in range(count):
        signed = rng.random() < 0.5
        variables, forms = unknowns(2, 4, signed)
        values = [rng.choice([0, 15, rng.randrange(16)]) - 8 * signed for _ in forms]
        pool = list(zip(forms, values, strict=True))
        for _ in range(8):
            first, second = rng.choices(pool, k=2)
            constant = rng.randint(-9, 9)
            shift = rng.randrange(5)
            operation = rng.choice(
                [
                    *(operator.add, operator.sub, operator.mul, operator.lt, None, None),
                    lambda left, _, constant=constant: left * constant + 3,
                    lambda left, right, shift=shift: (left >> shift) + right,
                    lambda left, _, shift=shift: left & (1 << shift) - 1,
                ]
            )
            form, value = map(operation, first, second) if operation else rewired(rng, first, second)
            assert form.low <= value <= form.high
            assert evaluated(form.term, variables, values) == value
            pool.append((form, int(value)))


def test_a_sum_that_is_sliced_and_joined_cancels():
    _, (low, high) = unknowns(2, 8, signed=True)
    bits = bits_of(low * 3, 10)
    upper = number_of(bits[4:], signed=True) - high
    assert number_of(bits[:4] + bits_of(upper, 12), signed=True) == low * 3 - high * 16


ROUNDINGS = ["floor", "zero", "half-up", "half-away", "half-even"]
EVERY_LAYER = list(
    itertools.product(["linear", "relu", "step", "tanh"], ["s3/1", "u3/0", "s5/4"], ROUNDINGS, ["saturate", "wrap"])
)


@pytest.mark.parametrize("cases", [EVERY_LAYER[::17], pytest.param(EVERY_LAYER, marks=FULL)], ids=["some", "all"])
def test_the_symbolic_layer_is_dense_apply(cases):
    rng = np.random.default_rng(0)
    inputs = Field("x", 2, 3, signed=True)
    rows = np.array(list(itertools.product(range(-4, 4), repeat=2)))
    for number, (transfer, net, rounding, overflow) in enumerate(cases):
        gains = {"gains": [-3], "gain_format": "s3/0"} if number % 3 == 0 else {}
        layer = dense(rng, (2, 1), transfer, "s3/1", ns.Fixed(net, rounding=rounding, overflow=overflow), **gains)
        solver = CutSolver(Deadline(1))
        variables, values = unknowns(inputs.count, inputs.bits, inputs.signed)
        (total,) = layer_sums(layer, values)
        (output,) = layer_outputs(layer, Transfer(transfer), [total], solver)
        output_term = solver.filled_in(output.term)
        signals = layer.apply(rows)
        assert [evaluated(total.term, variables, row) for row in rows] == signals.sums[:, 0].tolist()
        assert [evaluated(output_term, variables, row) for row in rows] == signals.outputs[:, 0].tolist()


@pytest.mark.parametrize("count", [1, 3, pytest.param(5, marks=FULL)])
def test_the_symbolic_winner_is_numpys_argmax(count):
    variables, sums = unknowns(count, 2, signed=True)
    term = winner(sums, Field("sum", count, 2, signed=True)).term
    for row in itertools.product(range(-2, 2), repeat=count):
        assert evaluated(term, variables, row) == np.argmax(row)


@FULL
def test_each_operator_is_read_as_icarus_reads_it(tmp_path):
    """Every operator that a proof accepts, with each signedness, into a narrow and a wide result, on every input."""
    lefts = ["a", "$signed(a)"]
    rights = ["b", "$signed(b)", "$signed(2'h3)"]
    binary = ["+", "-", "*", "&", "|", "^", "==", "!=", "<", "<=", ">", ">="]
    expressions = [f"{left} {symbol} {right}" for left in lefts for symbol in binary for right in rights]
    expressions += [f"{symbol} {left}" for symbol in "+-~!&|^" for left in lefts]
    expressions += ["a && b", "a || b", "b ? a : b", "a[0] ? $signed(a) : $signed(b)", "{{2{a[2]}}, b}"]
    results = {f"y{number}": case for number, case in enumerate(itertools.product(expressions, (2, 6)))}
    ports = "".join(f", output [{width - 1}:0] {name}" for name, (_, width) in results.items())
    body = "".join(f"assign {name} = {expression};\n" for name, (expression, _) in results.items())
    text = f"module all(input [2:0] a, input [1:0] b{ports});\n{body}endmodule\n"
    shown = "".join(f'$display("%0d", core.{name});' for name in results)
    bench = f"module bench; reg [5:0] n; all core(.a(n[2:0]), .b(n[4:3])); initial for (n = 0; n < 32; n = n + 1) begin #1; {shown} end endmodule"  # noqa: E501
    (tmp_path / "bench.v").write_text(text + bench)
    subprocess.run([*ICARUS.command(), "-g2005", "bench.v"], cwd=tmp_path, check=True)
    printed = subprocess.check_output([find_program("vvp"), "a.out"], cwd=tmp_path).split()
    simulated = np.array(printed, int).reshape(32, -1)

    (circuit,) = circuits([text], "all", tmp_path)
    unrolling = Unrolling(circuit, CutSolver(Deadline(1)))
    variables, (both,) = unknowns(1, 5, signed=False)
    unrolling.give(circuit.wire("a") + circuit.wire("b"), 0, bits_of(both, 5))
    for (name, case), column in zip(results.items(), simulated.T, strict=True):
        term = number_of(unrolling.read(circuit.wire(name), 0)).term
        assert [evaluated(term, variables, [value]) for value in range(32)] == column.tolist(), case
