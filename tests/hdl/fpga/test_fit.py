from dataclasses import replace

import numpy as np
import pytest

import neurosim as ns
from neurosim_hdl.choose import source_of
from neurosim_hdl.fpga.boards import BOARDS
from neurosim_hdl.fpga.fit import advice, fitting_options
from tests.hdl.fpga.small_models import memory, threshold_network


def chosen(thing, board, **given):
    return fitting_options(source_of(thing), given, BOARDS[board])


def test_lanes_shrink_until_the_rams_suffice():
    # 64 lanes of 8 bits need 32 RAMs of 16 bits, and an iCEBreaker has 30.
    assert chosen(memory(64), "icebreaker") == {"lanes": 32, "weight_bits": 8}
    assert chosen(memory(64), "ulx3s-85f") == {"lanes": 64, "weight_bits": 8}


@pytest.mark.parametrize(
    ("sizes", "board", "options"),
    [
        ((4, 3), "icebreaker", {"form": "pipelined"}),
        ((27, 6), "icebreaker", {"form": "shared"}),
        ((64, 16), "icebreaker", {"form": "folded", "lanes": 8, "sprams": 0}),  # it has eight DSPs
        ((64, 16), "ulx3s-85f", {"form": "pipelined"}),
    ],
)
def test_layers_get_the_fastest_form_that_fits(sizes, board, options):
    assert chosen(threshold_network(*sizes), board) == options


def test_weights_too_wide_to_share_are_folded():
    assert chosen(threshold_network(8, 8, weights="s24/0"), "icebreaker")["form"] == "folded"


def test_what_is_given_stands():
    assert chosen(threshold_network(4, 3), "icebreaker", form="folded", lanes=None)["form"] == "folded"
    assert chosen(memory(64), "icebreaker", lanes=2)["lanes"] == 2


@pytest.mark.parametrize(
    ("thing", "given", "message"),
    [
        (lambda: memory(64), {"lanes": 64}, r"33 block RAMs \(of 30\), .* export with --lanes 32$"),
        (lambda: threshold_network(64, 16), {"form": "pipelined"}, r"LUTs \(of 5,280\).* --form folded --lanes 8$"),
        (lambda: memory(160), {}, r"block RAMs \(of 30\), .* iCEBreaker; .* narrower formats .* --board ulx3s-12f$"),
        (lambda: threshold_network(1024, 1024), {}, r"use narrower formats .* or fewer PEs$"),
    ],
)
def test_a_core_that_cannot_fit_is_refused_with_advice(thing, given, message, tmp_path):
    with pytest.raises(ns.InputError, match=message):
        ns.export(thing(), tmp_path / "bundle", board="icebreaker", **given)
    assert not (tmp_path / "bundle").exists()


def test_the_advice_is_for_another_circuit():
    source = source_of(memory(16))  # 64, 32 and 16 lanes are all one circuit
    assert advice(source, source.options({}), BOARDS["icebreaker"]) == "export with --lanes 8"


def stochastic(size, **neuron):
    network = ns.Network()
    group = network.population("o", size, ns.Stochastic(temperature=1, **neuron), clock=ns.Poisson(mean=2))
    network.connect(group, group, np.random.default_rng(0).uniform(-1, 1, (size, size)), format="s8/4")
    return network


@pytest.mark.full
def test_a_fabric_takes_the_single_port_rams_only_when_it_must_and_a_huge_one_is_refused():
    assert chosen(stochastic(8, resolution=4), "icebreaker")["sprams"] == 0
    assert chosen(stochastic(64), "icebreaker")["sprams"] == 4
    assert chosen(stochastic(64), "ulx3s-12f")["sprams"] == 0
    with pytest.raises(ns.InputError, match=r"block RAMs \(of 30\).* fewer PEs"):
        chosen(stochastic(400), "icebreaker")


def test_a_clock_needs_a_board(tmp_path):
    with pytest.raises(ns.InputError, match="--board"):
        ns.export(memory(4), tmp_path, mhz=6)


def test_force_exports_past_the_estimate(tmp_path, monkeypatch):
    board = BOARDS["icebreaker"]
    tiny = replace(board.chip, capacity=replace(board.chip.capacity, luts=100))
    monkeypatch.setitem(BOARDS, "icebreaker", replace(board, chip=tiny))
    with pytest.raises(ns.InputError, match=r"cannot fit .* --force \(force=True"):
        ns.export(memory(4), tmp_path, board="icebreaker")
    assert ns.export(memory(4), tmp_path, board="icebreaker", force=True).file("board/board.v")
