"""Each operator in the Verilog is changed in turn. `verify` must notice, unless the circuit is still the same."""

import re

import numpy as np
import pytest
from scipy import sparse

import neurosim as ns
from tests.sim.operator_sweep import changes, survivors

RNG = np.random.default_rng(0)
BITS, X = RNG.integers(0, 2, (5, 10)), RNG.normal(size=(60, 3))
FULL = pytest.mark.full


def network(rule=None, **population):
    net = ns.Network()
    net.input("x", [[0, 1], [1, 1]], hold=10)
    net.population("o", 3, ns.Threshold(theta=[0, 0, 0.25]), **population)
    net.connect("x", "o", [[1, 0, -0.25], [0.5, 1, 1]], format="s8/4", rule=rule)
    return net


def wider_backprop():
    """In sizes that are small or round, a counter that goes the wrong way can still end at the right time."""
    samples = np.random.default_rng(0).normal(size=(60, 11))
    return ns.Backprop(hidden=(9,), epochs=10).fit(samples, samples[:, :5].argmax(axis=1))


def backprop():
    return ns.Backprop(hidden=(3,), epochs=10).fit(X, X.argmax(axis=1))


def learning():
    return network(ns.Hebb(rate=1 / 16), clock=ns.Periodic(period=[2, 4, 6]))


def spiking():
    """Sparse rows with delays, two lanes, several words of PEs, and a current."""
    rng = np.random.default_rng(0)
    net = ns.Network()
    net.input("x", rng.integers(0, 2, (8, 3)))
    neuron = ns.IntegrateAndFire(tau=2, theta=0.5, refractory=2, state_format="s6/4")
    net.population("o", 7, neuron, bias=rng.integers(0, 16, 7) / 16)
    net.connect("x", "o", rng.integers(-8, 8, (3, 7)) / 8, format="s4/3", tau=2, current_format="s5/3")
    weights = sparse.csr_array(rng.integers(-8, 8, (7, 7)) * (rng.random((7, 7)) < 0.5) / 8)
    net.connect("o", "o", weights, delay=rng.integers(1, 4, (7, 7)), format="s4/3")
    return net


def sweep(bundle, scratch, only=""):
    candidates = [change for change in changes(bundle.verilog[0].read_text()) if re.search(only, change.line)]
    assert candidates
    return [change.line for change in survivors(bundle, candidates, scratch)]


@pytest.mark.parametrize(
    ("thing", "options"),
    [
        pytest.param(network, {}, id="threshold"),
        pytest.param(lambda: ns.Hopfield().fit(BITS[:3]), {}, id="hopfield", marks=FULL),
        pytest.param(lambda: ns.Hopfield().fit(BITS[:3]), {"lanes": 4}, id="hopfield in groups", marks=FULL),
        pytest.param(lambda: ns.ART1().fit(BITS), {}, id="art1"),
        pytest.param(backprop, {}, id="pipelined", marks=FULL),
        pytest.param(wider_backprop, {"lanes": 2}, id="folded", marks=FULL),
        pytest.param(learning, {}, id="fabric", marks=FULL),
        pytest.param(spiking, {"lanes": 2, "ticks": 16, "counts": True}, id="fabric of spiking PEs", marks=FULL),
    ],
)
def test_no_changed_operator_passes(thing, options, tmp_path):
    assert sweep(ns.export(thing(), tmp_path / "bundle", **options), tmp_path) == []


def test_the_sweep_reports_a_change_that_does_nothing(tmp_path):
    bundle = ns.export(network(), tmp_path / "bundle")
    (path,) = bundle.verilog
    path.write_text(path.read_text().replace("endmodule", "  wire idle;\n  assign idle = clk & rst;\nendmodule", 1))
    assert sweep(bundle, tmp_path, "idle") == ["assign idle = clk | rst;"]


def test_verify_reaches_a_weights_saturation_and_counts_a_ticks_cycles(tmp_path):
    bundle = ns.export(learning(), tmp_path)
    text = bundle.verilog[0].read_text()
    saturates_wrongly = r"\(\| c0_x_o_learn0_clipped\[8:7\]\) \|"  # where it had `&`
    for line, signal in (saturates_wrongly, r"c0_x_o\.weight"), ("cycles - 1", r"shared\.cycles"):
        change = next(c for c in changes(text) if re.search(line, c.line))
        bundle.verilog[0].write_text(change.verilog)
        with pytest.raises(ns.CheckError, match=rf"network tick \d+\): {signal}"):
            ns.verify(bundle)


def test_verify_sees_a_change_to_the_low_bits_of_draws(tmp_path):
    bundle = ns.export(network(clock=ns.Random()), tmp_path)
    (path,) = bundle.verilog
    path.write_text([c for c in changes(path.read_text()) if c.line.endswith("- 2'h3;")][-1].verilog)  # the last key
    with pytest.raises(ns.CheckError, match=r"network tick 1\): shared\.draw"):
        ns.verify(bundle)


def test_the_vectors_hold_exact_rounding_ties_of_a_16_bit_layer(tmp_path):
    design = ns.export(backprop(), tmp_path).design
    layer = design.layers[0]
    sums, shift = layer.apply(design.vectors(np.random.default_rng(0))["x"]).sums, layer.net_shift
    assert shift > 12  # too many bits for chance to hit
    for pe in sums.T:
        assert {int(total >> shift) % 2 for total in pe if total % 2**shift == 2 ** (shift - 1)} == {0, 1}
