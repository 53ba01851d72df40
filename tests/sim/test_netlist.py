import json

import numpy as np
import pytest

import neurosim as ns
from neurosim.cli.app import main
from neurosim_hdl.fpga.report import sources_of
from neurosim_hdl.fpga.target import Target
from neurosim_hdl.host.driver import BoardConnection
from neurosim_hdl.layers.design import LayersDesign
from neurosim_hdl.verilog import to_verilog
from neurosim_hdl.wrappers.files import BOARD_TOP
from neurosim_sim.netlist import netlist_of, simulated_chip
from neurosim_sim.playback import play
from neurosim_sim.simulated_port import SimulatedPort
from tests.hdl.checking import linear, responses
from tests.hdl.fpga.small_models import memory, threshold_network


def test_the_netlist_matches_and_a_wrong_weight_does_not(tmp_path, capsys):
    # Rows of 27 bits leave part of a block RAM unused, which plain Yosys 0.71 gets wrong.
    bundle = ns.export(memory(9, "s3/0"), tmp_path)
    assert main(["verify", str(tmp_path), "--netlist", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["checked"] > 100 and result["mismatches"] == 0

    (verilog,) = bundle.verilog
    verilog.write_text(verilog.read_text().replace("3'sd1}", "3'sd0}", 1))
    with pytest.raises(ns.CheckError, match=r"as an iCE40 netlist FAILED at tick \d+, request 0: local.fields"):
        ns.verify(bundle, netlist=True)


def fabric():
    network = ns.Network()
    x = network.input("x", [[0, 1], [1, 1]], hold=3)
    o = network.population("o", 3, ns.Threshold(), clock=ns.Poisson(mean=2))
    network.connect(x, o, [[1, 0, -1], [0.5, 1, 0]], format="s8/4", rule=ns.Hebb(rate=1 / 16), delay=2)
    return network


@pytest.mark.full
@pytest.mark.parametrize(
    ("thing", "options"),
    [
        (lambda: threshold_network(5, 3, 2), {"form": "pipelined"}),
        (lambda: threshold_network(5, 3, 2), {"form": "shared"}),
        (lambda: ns.Backprop(hidden=(3,), epochs=2).fit(np.eye(4), [0, 1, 2, 0]), {"lanes": 2}),
        (lambda: ns.ART1(vigilance=0.6).fit(np.random.default_rng(0).random((6, 20)) < 0.5), {}),
        (fabric, {"ticks": 8}),
    ],
    ids=["pipelined", "shared", "folded", "art1", "fabric"],
)
def test_every_kind_of_core(thing, options, tmp_path):
    assert ns.verify(ns.export(thing(), tmp_path, **options), netlist=True).checked > 20


@pytest.mark.full
@pytest.mark.parametrize(
    ("inputs", "weights"), [("s4/0", "s6/0"), ("u4/0", "s6/0"), ("u4/0", "u5/0"), ("s1/0", "u5/0")]
)
def test_every_product_with_a_constant_survives_synthesis(inputs, weights, tmp_path):
    word = ns.Fixed(weights)
    constants = np.arange(word.low, word.high + 1)
    design = LayersDesign([linear([constants], inputs, weights, "s12/0")], "values")
    path = tmp_path / "core.v"
    path.write_text(to_verilog(design.circuit(), design.top, design.stores))
    with netlist_of([path], design.top, constants=True) as gates:
        playback = play(design, design.every_request(), gates, only=design.outputs)
    assert np.array_equal(responses(design, playback)["y"], design.request.every()["x"] * constants)


@pytest.mark.full
def test_an_ecp5_board_gets_its_own_netlist_which_says_what_it_leaves_out(tmp_path):
    bundle = ns.export(threshold_network(4, 2), tmp_path / "folded", board="ulx3s", lanes=1)
    assert "as an ECP5 netlist (without block RAMs and DSPs" in repr(ns.verify(bundle, netlist=True))

    bundle = ns.export(memory(9, "s3/0"), tmp_path / "memory", board="ulx3s")
    verilog = bundle.file("rtl/hopfield.v")
    verilog.write_text(verilog.read_text().replace("3'sd1}", "3'sd0}", 1))
    with pytest.raises(ns.CheckError, match=r"an ECP5 netlist .* FAILED at tick \d+, request 0: local.fields"):
        ns.verify(bundle, netlist=True)


@pytest.mark.full
def test_a_chip_with_no_models_gets_an_ice40s_netlist(tmp_path):
    assert simulated_chip(ns.export(memory(2), tmp_path, board="tang-nano-9k")).name == "iCE40UP5K"


@pytest.mark.full
def test_the_netlist_of_a_whole_board_answers_on_its_pins(tmp_path):
    model = memory(9, "s3/0")
    cues = np.random.default_rng(0).integers(0, 2, (6, 9))
    bundle, target = ns.export(model, tmp_path, board="icebreaker", baud=3_000_000), Target.of("icebreaker")
    with netlist_of(sources_of(bundle)[:-1], BOARD_TOP, constants=False) as gates:
        port = SimulatedPort(gates, BOARD_TOP, 500, power_on_cycles=2**target.power_on_bits + 9)
        with BoardConnection(bundle, port) as board:
            assert board.recall(cues).tolist() == model.recall(cues).tolist()
