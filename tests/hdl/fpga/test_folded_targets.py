"""Trained networks of a useful size, placed and routed on an iCEBreaker."""

import numpy as np
import pytest

import neurosim as ns
from benchmarks.folded import classifier

pytestmark = pytest.mark.full


def test_the_jet_tagger_at_8_bits_takes_700_cycles_and_2500_cells_at_most(data, tmp_path):
    X = np.random.default_rng(0).normal(size=(500, 16))
    model = ns.from_onnx(data / "qonnx" / "three_layer_keras.onnx", X, format=8)
    report = ns.build(ns.export(model, tmp_path, board="icebreaker"))
    assert 4256 / 8 <= report.interval_cycles <= report.latency_cycles <= 700
    assert report.luts <= 2500


def test_the_binary_digit_reader_takes_1000_cycles_at_most_and_no_multiplier(data, tmp_path):
    model = ns.from_onnx(data / "qonnx" / "TFC_1W1A.onnx", task="classification")
    report = ns.build(ns.export(model, tmp_path, board="icebreaker"))
    assert report.latency_cycles <= 1000
    assert report.dsps == 0


def test_a_hundred_thousand_weights_of_4_bits_fit_in_spram(tmp_path):
    bundle = ns.export(classifier((784, 128, 10), {"all": 8, "weights": 4}), tmp_path, board="icebreaker")
    assert ns.build(bundle).sprams == 2  # of 262,144 bits each
    assert ns.verify(bundle, simulator="verilator").checked > 0
