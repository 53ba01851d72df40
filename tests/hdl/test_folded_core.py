"""What is particular to the folded form. `test_layer_cores.py` has what all three forms share."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import neurosim as ns
from neurosim.errors import InputError
from neurosim.fixed.format import Fixed
from neurosim.models.dense.layers import BIT, Dense
from neurosim_hdl.layers.design import LayersDesign
from neurosim_hdl.script import Action
from tests.hdl.checking import check, linear, random_layers, responses
from tests.hdl.fpga.small_models import threshold_network


def binary_layers(rng, sizes):
    layers = []
    for shape in pairwise(sizes):
        weights = rng.choice([-1, 1], shape)
        layers.append(Dense(weights, rng.integers(-2, 3, shape[1]), "step", BIT, "s2/0", "s3/0", BIT))
    return layers


def test_one_bit_weights_give_numpys_answers_from_bytes_of_inputs(tmp_path):
    rng = np.random.default_rng(0)
    first, second = layers = binary_layers(rng, [24, 5, 3])
    design = LayersDesign(layers, "winner", "folded", lanes=16)
    assert (design.request.beats, design.request.width) == (3, 8)
    assert design.stores[0].field.bits == 1
    x = rng.integers(0, 2, (20, 24))
    hidden = x @ first.weights + first.biases > 0
    winners = responses(design, check(design, tmp_path, design.ask({"x": x})))["winner"]
    assert winners[:, 0].tolist() == (hidden @ second.weights + second.biases).argmax(axis=1).tolist()


def test_the_multipliers_work_in_every_cycle_of_a_stream_of_requests(tmp_path):
    rng = np.random.default_rng(0)
    design = LayersDesign([linear(rng.integers(-8, 8, (12, 7)), "s8/0", "s4/0")], "winner", "folded", lanes=4)
    seen = check(design, tmp_path, design.ask({"x": rng.integers(-128, 128, (5, 12))}), stalls=False).seen
    ticks = [tick for _, tick in seen["response"]]
    assert set(np.diff(ticks)) == {12 * 7 // 4}
    assert ticks[0] - seen["request"][0][1] == design.worst_cycles - 1


@pytest.mark.parametrize(("inputs", "most", "lanes"), [(17, 16, 9), (3, 16, 3), (64, 24, 22), (16, 1, 1)])
def test_a_lane_that_would_save_no_cycle_is_left_out(inputs, most, lanes):
    layer = linear(np.zeros((inputs, 4)), "s8/0", "s8/0")
    assert LayersDesign([layer], "values", "folded", most).folding.lanes == lanes


def test_a_core_keeps_the_width_of_its_weights_through_a_reload():
    bipolar = LayersDesign([linear([[1], [-1]], "s4/0", "s2/0")], "values", "folded")
    ternary = LayersDesign([linear([[1], [0]], "s4/0", "s2/0")], "values", "folded")
    assert bipolar.load_words() == [0b01, 0]
    assert ternary.reloaded(bipolar).load_words() == [0b1101, 0]
    with pytest.raises(InputError, match=r"layer1: this core's weights are -1 or \+1"):
        bipolar.reloaded(ternary)


def test_a_reload_must_have_the_cores_gains():
    plain = linear([[1]], "s4/0", "s4/0")
    scaled = replace(plain, gains=[3], gain_format=Fixed("u2/0"))
    with pytest.raises(InputError, match="gain format differs"):
        LayersDesign([plain], "values", "folded").reloaded(LayersDesign([scaled], "values", "folded"))


@pytest.mark.full
@pytest.mark.parametrize("seed", range(12))
def test_mixed_layers_match_under_stalls_resets_and_reloads(seed, tmp_path):
    """One-bit and wider weights in one core, with several words for a PE, and some in SPRAM."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 20, 4).tolist()
    layers = random_layers(rng, sizes, rng.permutation(["step", "relu", "table", "linear"])[:3])
    index = seed % 3
    layer = layers[index]
    biases = Fixed.of(True, layer.bias_format.bits, layer.input_format.fraction)
    weights = rng.choice([-1, 1], layer.weights.shape)
    layers[index] = replace(layer, weights=weights, weight_format=Fixed("s2/0"), bias_format=biases)
    design = LayersDesign(layers, "values", "folded", lanes=seed + 1, sprams=seed % 2 * 4)
    check(design, tmp_path, design.script(seed))


@pytest.mark.parametrize(
    ("options", "fix"), [({"form": "pipelined"}, "use form='folded'"), ({"lanes": 4096}, "give fewer lanes")]
)
def test_words_past_amaranths_width_are_refused(options, fix, tmp_path):
    with pytest.raises(ns.LimitError, match=fix):
        ns.export(threshold_network(4096, 1, weights="s16/0"), tmp_path, **options)


@pytest.mark.parametrize("where", [{}, pytest.param({"netlist": True}, marks=pytest.mark.full)])
def test_weights_in_spram_are_loaded_before_the_first_request(where, tmp_path):
    bundle = ns.export(threshold_network(5, 3, 2), tmp_path, lanes=2, sprams=1)
    assert [store.in_spram for store in bundle.design.stores] == [True, False]
    assert bundle.design.script()[0].action is Action.LOAD
    assert ns.verify(bundle, **where).checked > 0
