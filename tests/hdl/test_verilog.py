"""The text of the Verilog: it means what Amaranth means, says what it is, and passes Verilator's lint."""

import re
import subprocess

import numpy as np
import pytest
from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib.wiring import Component, In, Out
from amaranth.sim import Simulator

import neurosim as ns
from neurosim_hdl.circuits import delayed, named, unit
from neurosim_hdl.fpga.tools import VERILATOR
from neurosim_hdl.frames import Field
from neurosim_hdl.stores import MemoryImage
from neurosim_hdl.verilog import to_verilog
from tests.sim.test_changed_operators import BITS, backprop, learning, network, spiking

TABLE = MemoryImage(Field("squares", 1, 8), np.arange(16) ** 2, "Word k is k squared.")
RESULTS = 120
OPERATIONS = [
    lambda a, b, c: a + b,
    lambda a, b, c: a - b,
    lambda a, b, c: a * b,
    lambda a, b, c: a.as_unsigned() + b.as_unsigned(),
    lambda a, b, c: a & ~b | c,
    lambda a, b, c: (a | b) & ~(b ^ c),
    lambda a, b, c: ~a + b,
    lambda a, b, c: Mux(a < b, ~c, Mux(c == 0, a, b ^ c)),
    lambda a, b, c: Cat((a >= b) & (c != 0), (a & b).any(), ~(b | c).all()),
    lambda a, b, c: Cat(a, b).word_select(c[:2], 3),
    lambda a, b, c: a >> b[:2],
    lambda a, b, c: a.bit_select(b[:2], 2),
    lambda a, b, c: a ^ 5,
]


class Tangle(Component):
    """Random logic.

    This paragraph is for the reader of the Python.
    """

    def __init__(self):
        super().__init__({"x": In(16), "y": Out(6 * RESULTS + 8)})

    def elaborate(self, platform):
        rng = np.random.default_rng(0)
        m = Module()
        inner = unit(m, "inner", "Half of it.")
        modules = [m, inner, unit(inner, "deep", "Holds the table.")]
        inputs = [self.x[:4], self.x[4:8].as_signed(), self.x[8:13].as_signed(), self.x[13:]]
        results = []
        for number in range(RESULTS):
            module = modules[rng.integers(3)]
            pool = inputs * 3 + results[-12:]
            a, b, c = (pool[place] for place in rng.integers(len(pool), size=3))
            value = OPERATIONS[number % len(OPERATIONS)](a, b, c)
            result = Signal(signed(6) if rng.integers(2) else 6, name=["table", "value", "wire"][number % 3], init=3)
            domain = module.d[["comb", "sync"][rng.integers(2)]]
            if rng.integers(2):
                domain += result.eq(value)
            else:
                with module.If(c[0] & ~a[1]):
                    domain += result.eq(value)
                with module.Elif(b == 1):
                    domain += result[2:5].eq(a)
            results.append(result)
        port = TABLE.place(modules[2]).read_port()
        modules[2].d.comb += port.addr.eq(delayed(modules[2], self.x[:4].as_signed(), "signed_address"))
        m.d.comb += self.y.eq(Cat(*results, named(m, port.data, "square")))
        return m


@pytest.fixture(scope="module")
def tangle():
    return to_verilog(Tangle(), "tangle", [TABLE])


def test_the_tidied_text_computes_what_amaranths_simulator_does(tangle, tmp_path):
    words = np.random.default_rng(1).integers(0, 2**16, 200).tolist()
    circuit = Tangle()
    expected = []

    async def bench(context):
        for word in words:
            context.set(circuit.x, word)
            await context.tick()
            expected.append(context.get(circuit.y))

    simulator = Simulator(circuit)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()

    steps = "".join(f'x = {word}; #1 clk = 1; #1 $display("%h", y); clk = 0;\n' for word in words)
    ports = f"reg clk = 0; reg [15:0] x; wire [{len(circuit.y) - 1}:0] y; tangle core(clk, 1'b0, x, y);"
    (tmp_path / "all.v").write_text(f"{tangle}module bench; {ports} initial begin {steps} end endmodule\n")
    subprocess.run(["iverilog", "-g2005", "all.v"], cwd=tmp_path, check=True)
    printed = subprocess.run(["vvp", "a.out"], cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    assert [int(word, 16) for word in printed.split()] == expected


def test_modules_follow_the_top_one_with_plain_names_and_their_purposes(tangle):
    assert re.findall(r"(?m)^// (.*)\nmodule (\S+) \(", tangle) == [
        ("Random logic.", "tangle"),
        ("Half of it.", "tangle__inner"),
        ("Holds the table.", "tangle__inner__deep"),
    ]
    assert set(re.findall(r"\\(\S+)", tangle)) <= {"table", "wire"}  # only keywords are escaped


def verilog_files(bundle):
    return [*bundle.verilog, *sorted((bundle.folder / "wrappers").glob("*.v"))]


def test_each_header_lists_the_ports_that_its_module_has(tmp_path):
    bundle = ns.export(ns.ART1().fit(BITS), tmp_path)
    for path in verilog_files(bundle):
        header, ports = re.match(r"(?s)(.*?)\nmodule \w+ \((.*?)\);", path.read_text()).groups()
        declared = re.findall(r"(in|out)put +\w+ (?:\[(\d+):0\] )?(\w+)", ports)
        listed = re.findall(r"(?m)^// \| `(\w+)` +\| (\w+) +\| (\d+) +\| \w", header)
        assert listed == [(name, direction, str(int(top or 0) + 1)) for direction, top, name in declared]
        assert len(listed) >= 5
    table = re.findall(r"(?m)^// (\|.*\n)", bundle.verilog[0].read_text())
    assert "".join(table) in (tmp_path / "README.md").read_text()


def lint(top, *paths):
    command = [*VERILATOR.command(), "--lint-only", "-Wall", "--top-module", top, *paths]
    return re.findall(r"(?m)^%.*", subprocess.run(command, capture_output=True, text=True).stderr)


def p_bits():
    net = ns.Network()
    net.population("o", 3, ns.Stochastic(bits=16, generator="lfsr"))
    net.connect("o", "o", 1 - np.eye(3))
    return net


KINDS = {
    "pipelined": (backprop, {"form": "pipelined"}),
    "shared": (backprop, {"form": "shared"}),
    "folded": (backprop, {"form": "folded", "lanes": 2}),
    "scores": (backprop, {"form": "folded", "outputs": "scores", "sprams": 4}),
    "thresholds": (network, {}),
    "hopfield": (lambda: ns.Hopfield().fit(BITS[:3]), {"lanes": 4}),
    "bam": (lambda: ns.BAM().fit(BITS[:2, :6], BITS[:2, 6:]), {}),
    "art1": (lambda: ns.ART1().fit(BITS), {}),
    "learning fabric": (learning, {}),
    "spiking fabric": (spiking, {"lanes": 2, "ticks": 4, "counts": True, "sprams": 4}),
    "random fabric": (lambda: network(clock=ns.Poisson(mean=2)), {"ticks": 4}),
    "wired": (p_bits, {"form": "wired", "counts": True}),
    "annealer": (lambda: ns.MaxCut(1 - np.eye(4)), {}),
}


@pytest.mark.full
@pytest.mark.parametrize("kind", KINDS)
def test_verilators_lint_passes_with_three_waivers(kind, tmp_path):
    thing, options = KINDS[kind]
    bundle = ns.export(thing(), tmp_path, **options)
    for path in verilog_files(bundle):
        assert lint(path.stem, *dict.fromkeys([*bundle.verilog, path])) == []
        text = path.read_text()
        waived = re.findall(r"lint_off (\w+) \*/  // \w", text)
        assert waived == ([] if path.stem.endswith("_axis") else ["DECLFILENAME", "UNUSEDSIGNAL", "WIDTHEXPAND"])
        assert text.count("lint_off") == len(waived)
        assert re.findall(r"lint_on (\w+)", text.rpartition("endmodule")[2]) == waived


@pytest.mark.full
def test_the_lint_still_sees_bits_that_are_dropped(tmp_path):
    (path,) = ns.export(ns.ART1().fit(BITS), tmp_path).verilog
    path.write_text(path.read_text().replace("endmodule", "wire bit0 = request_payload;\nendmodule", 1))
    assert any("WIDTHTRUNC" in line for line in lint("art1", path))
