"""Verilog that a proof cannot model exactly is not proved."""

import re

import pytest

from neurosim_sim.proof.bits import unknown_bits
from neurosim_sim.proof.circuit import read_circuit, yosys_script
from neurosim_sim.proof.dialect import VerilogFile
from neurosim_sim.proof.doubt import BeyondProof, Deadline, Doubt
from neurosim_sim.proof.solver import CutSolver
from neurosim_sim.proof.unrolling import Unrolling
from tests.sim.proof.cores import circuits


def module(body):
    return f"""module core(input clk, input rst, input [1:0] a, output [1:0] y);
  reg wake; initial wake = 0; reg [1:0] r; wire [1:0] w; reg [1:0] m [2:0];
  {body}
endmodule
module part(input [1:0] i, output [1:0] o); assign o = i; endmodule
"""


FILLED = "initial begin m[0] = 1; m[1] = 2; m[2] = 3; end"
ACCEPTED = [
    "assign y = a; // verilator lint_off WIDTH, `ifdef, #1, $finish, größe",
    "(* keep *) wire \\b.c ; assign \\b.c  = a[0]; assign y = {2{\\b.c }};",
    "always @(posedge clk) if (rst) r <= 0; else if (a[0]) r <= a; else r <= ~a; assign y = r;",
    "always @* begin if (wake) begin end r = 0; if (a[0]) r = a; end assign y = r;",
    f"{FILLED} assign y = m[a[0]] + m[2];",
    "part p(.i(a), .o(y));",
    "wire [1:0] b = a + 1; reg c = 1'b0; assign y = b;",
]
OUTSIDE_THE_DIALECT = {
    "`ifdef SYNTHESIS\n assign y = a;\n`endif": "core.v:3 has '`ifdef'",
    '`include "other.v"': "`include",
    "// synthesis translate_off\n assign y = a;": "steers synthesis",
    "/* synopsys full_case */": "steers synthesis",
    "(* blackbox *) part p(.i(a), .o(y));": "blackbox",
    "// a comment \r assign y = a;": r"has '\r'",
    "assign #1 y = a;": "#1",
    "assign y = 2'bx1;": "2'bx1",
    "assign y = a[0] ? a : 2'hz;": "2'hz",
    "assign y = 2'b?1;": "2'b?1",
    "assign y = a / 0;": "/",
    "assign y = a === 1;": "===",
    "assign y = 1.5;": "1.5",
    "assign y = 4294967296 > a;": "4294967296",
    "assign (weak0, weak1) y = a;": "has '('",
    "assign y = p.i; part p(.i(a), .o(w));": "has 'p'",
    "assign y = nowhere;": "nowhere",
    "initial force y = a;": "force",
    "initial $finish;": "$finish",
    "assign y = $random;": "$random",
    "initial r = a;": "reads a signal",
    "always @(a) r = a & w;": "in place of 'posedge'",
    "always @(negedge clk) r <= a;": "negedge",
    "always @(posedge clk or posedge rst) r <= a;": "has 'or'",
    "always @(posedge clk) r = a;": "in place of '<='",
    "always @* if (wake) r <= a;": "in place of '='",
    "always @* begin if (wake) begin end r[0] = r[1]; r[1] = a[0]; end": "reads what it assigns",
    "always @* begin if (wake) begin end r[0] = \\r [1]; end": "reads what it assigns",
    "always @* r = 1;": "sure to start",
    "initial r = 1; always @* begin if (wake) begin end r = a; end": "r has both",
    "always @(posedge clk) case (a) default: r <= a; endcase": "case",
    "wire signed [1:0] s; assign y = m[s];": "signed index",
    "assign y = m[$signed(a)];": "$signed",
    "assign y = m[2'sd3];": "2'sd3",
    "inout b;": "inout",
    "tri1 b;": "tri1",
    "defparam p.n = 1;": "defparam",
}
NOT_MODELLED = {
    "": "depends on y",
    "assign w = y; assign w = a;": "w has two drivers",
    "assign y = 1; assign y = 2;": "y has two drivers",
    "assign y = a; assign a = 1;": "a has two drivers",
    "always @(posedge clk) r <= a; always @(posedge clk) r <= 0;": "r has two drivers",
    "part p(.o(y));": "depends on p.i",
    "assign y = w - w;": "depends on w",
    "assign y = a[3:2];": "undefined",
    "assign y = {2{clk}};": "depends on clk",
    "assign w = y; assign y = w;": "assigned to itself",
    "assign w = w + a; assign y = a;": "loop",
    "always @* begin if (wake) begin end if (a[0]) r = a; end assign y = r;": "latch",
    "always @(posedge rst) r <= a; assign y = r;": "clock other than clk",
    "wire gated; assign gated = clk & a[0]; always @(posedge gated) r <= a;": "clock other than clk",
    "always @(posedge clk) r <= r; assign y = r;": "depends on r",
    "assign y = a << a;": "$shl",
    "assign y = w[a];": "$shiftx",
    "wire [2:1] b; assign b = a; assign y = b;": "not numbered down to 0",
    f"{FILLED} assign y = m[a];": "word that its memory lacks",
    "initial m[0] = 1; assign y = m[1];": "word that its memory lacks",
    f"{FILLED} initial m[0] = 2; assign y = m[0];": "set twice",
    f"{FILLED} always @(posedge clk) m[a] <= a; assign y = m[0];": "can be written",
}


@pytest.mark.parametrize("body", OUTSIDE_THE_DIALECT)
def test_the_text_is_refused(body):
    with pytest.raises(BeyondProof, match=re.escape(OUTSIDE_THE_DIALECT[body])):
        VerilogFile("core.v", module(body).encode())


def refusal(circuit):
    """Why `y` cannot be read in the cycle after its inputs were given; None if it can."""
    if isinstance(circuit, BeyondProof):
        return str(circuit)
    unrolling = Unrolling(circuit, CutSolver(Deadline(1)))
    for cycle in (0, 1):
        unrolling.give(circuit.wire("a") + circuit.wire("rst"), cycle, unknown_bits(3))
    try:
        unrolling.read(circuit.wire("y"), 1)
    except (BeyondProof, Doubt) as error:
        return str(error)
    return None


def test_the_circuit_is_refused(tmp_path):
    bodies = [*ACCEPTED, *NOT_MODELLED]
    texts = [module(body).replace("\n", "\r\n") for body in bodies]
    refusals = dict(zip(bodies, map(refusal, circuits(texts, "core", tmp_path)), strict=True))
    assert {body: refusals[body] for body in ACCEPTED} == dict.fromkeys(ACCEPTED)
    assert {body: refusals[body] for body, part in NOT_MODELLED.items() if part not in str(refusals[body])} == {}


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("not gate(y[0], a[0]);", "has 'y'"),
        ("other p(.i(a), .o(y));", "does not define the module 'other'"),
        ("always @(posedge clk) if (a[0]) r <= a[3:2]; else r <= a; assign y = r;", "out of bounds"),
        ("assign y = a a;", "my; core.v:3.*syntax error"),
    ],
)
def test_primitives_missing_modules_and_warnings_are_refused(body, reason):
    with pytest.raises(BeyondProof, match=reason):
        read_circuit([VerilogFile("my; core.v", module(body).encode())], "core", Deadline(5))


def test_a_name_is_never_a_command():
    with pytest.raises(BeyondProof, match="not a plain name"):
        yosys_script(["source0.v"], "core; help", "core.il")
