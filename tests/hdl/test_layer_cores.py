import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from neurosim.errors import InputError
from neurosim.fixed.format import Fixed
from neurosim.fixed.tables import Table
from neurosim_hdl.layers.design import LayersDesign
from tests.hdl.checking import check, linear, random_layers, responses

FORMS = ["pipelined", "shared", "folded"]
TRANSFERS = ["step", "linear", "relu", "table"]


def outputs(layers, form, folder, inputs, readout="values"):
    design = LayersDesign(layers, readout, form, lanes=2)
    answers = responses(design, check(design, folder, design.ask({"x": np.array(inputs)})))
    return next(iter(answers.values())).tolist()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", [*range(3), *(pytest.param(s, marks=pytest.mark.full) for s in range(3, 15))])
def test_random_layers_match_under_stalls_resets_and_reloads(seed, form, tmp_path):
    rng = np.random.default_rng([seed, FORMS.index(form)])
    sizes = rng.integers(1, 8, rng.integers(2, 5)).tolist()
    layers = random_layers(rng, sizes, rng.permutation(TRANSFERS)[: len(sizes) - 1])
    design = LayersDesign(layers, ["values", "winner", "signs"][seed % 3], form, rng.integers(1, 6).item())
    check(design, tmp_path, design.script(seed))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(1, 4))])
def test_gains_scale_the_products_and_not_the_bias(seed, form, tmp_path):
    rng = np.random.default_rng(seed)
    weights = rng.integers(-4, 4, (3, 2))
    gains = rng.integers(-64, 64, 2)
    layer = replace(linear(weights, "s4/0", "s3/0"), biases=[1, -2], gains=gains, gain_format=Fixed("s7/0"))
    design = LayersDesign([layer], "values", form, lanes=2)
    x = rng.integers(-8, 8, (6, 3))
    playback = check(design, tmp_path, design.ask({"x": x}) + design.script(seed))
    assert responses(design, playback)["y"][:6].tolist() == (x @ weights * gains + [1, -2]).tolist()


@pytest.mark.parametrize(
    ("form", "inputs", "format"),
    [("pipelined", 3, "s3/1"), ("shared", 3, "u3/1"), ("folded", 2, "s4/1")]
    + [pytest.param(form, 2, "s8/4", marks=pytest.mark.full) for form in ("pipelined", "folded")],
)
def test_every_input(form, inputs, format, tmp_path):
    layers = random_layers(np.random.default_rng(5), [inputs, 2, 2], ["relu", "linear"], Fixed(format))
    design = LayersDesign(layers, "winner", form)
    playback = check(design, tmp_path, design.every_request(), stalls=design.input_bits < 16)
    assert len(playback.seen["response"]) == 2 ** (inputs * Fixed(format).bits)


@pytest.mark.parametrize("form", FORMS)
def test_results_come_as_fast_as_the_readme_says(form, tmp_path):
    design = LayersDesign(random_layers(np.random.default_rng(1), [6, 5, 4], ["table", "linear"]), "winner", form)
    steps = design.ask(design.vectors(np.random.default_rng(0)))
    seen = check(design, tmp_path, steps, stalls=False).seen
    ticks = [tick for _, tick in seen["response"]]
    assert ticks[0] - seen["request"][0][1] <= design.worst_cycles
    assert form == "folded" or set(np.diff(ticks)) == {1}


@pytest.mark.full
@pytest.mark.parametrize("form", FORMS)
def test_signs_and_widths_survive_in_verilog(form, tmp_path):
    """Unsigned 255 is not below signed 5, and signed -1 is below unsigned 5; sums outgrow their inputs."""
    weights = [[-2, -3, -16, 0, 1], [0, 0, 0, 0, 0]]
    assert outputs([linear(weights, "s2/0", "s5/0")], form, tmp_path, [[-1, 1]]) == [[2, 3, 16, 0, -1]]
    assert outputs([linear([[-3]], "u1/0", "s3/0")], form, tmp_path, [[1]]) == [[-3]]
    assert outputs([linear([[127]] * 4, "u1/0", "s8/0")], form, tmp_path, [[1] * 4]) == [[508]]
    below_five = replace(linear([[-1]], "u8/0", "s2/0", "u1/0", "step"), biases=[5], bias_format="s8/0")
    assert outputs([below_five], form, tmp_path, [[255], [4], [5]]) == [[0], [1], [0]]
    below_five = replace(below_five, input_format=Fixed("s8/0"), bias_format=Fixed("u8/0"))
    assert outputs([below_five], form, tmp_path, [[-1], [127]]) == [[1], [0]]


@pytest.mark.parametrize("form", ["pipelined", "folded"])
def test_the_top_of_a_table_does_not_overflow(form, tmp_path):
    table = Table.of(expit, "s8/2", "u8/8")
    layer = linear([[1]], "s8/2", "s2/0", "u8/8", "sigmoid", table)
    assert outputs([layer], form, tmp_path, [[-128], [-1], [0], [1], [127]]) == [[0], [112], [128], [144], [255]]


@pytest.mark.parametrize("form", ["pipelined", "folded"])
def test_wide_words_are_exact(form, tmp_path):
    """-1 on a port of 36 bits, and 2**53 + 1 in an accumulator."""
    layer = linear([[1, 2**18], [0, 1]], "s32/0", "s21/0")
    layer = replace(layer, input_format=Fixed.of(True, 37, 0), output_format=Fixed.of(True, 60, 0))
    assert outputs([layer], form, tmp_path, [[2**35, 1]]) == [[2**35, 2**53 + 1]]
    layer = replace(layer, input_format=Fixed.of(True, 36, 0), output_format=Fixed.of(True, 36, 0))
    assert outputs([layer], form, tmp_path, [[-1, 0]]) == [[-1, -(2**18)]]


@pytest.mark.full
@pytest.mark.parametrize("form", ["pipelined", "folded"])
def test_a_long_sum(form, tmp_path):
    assert outputs([linear(np.ones((784, 1)), "u1/0", "s2/0")], form, tmp_path, np.ones((1, 784))) == [[784]]


@pytest.mark.parametrize("form", FORMS)
def test_zero_weights_tie_and_the_lowest_index_wins(form, tmp_path):
    design = LayersDesign([linear(np.zeros((3, 4)), "s4/0", "s4/0")], "winner", form)
    playback = check(design, tmp_path, design.ask({"x": np.array([[7, -8, 1]])}))
    assert responses(design, playback, "layer1_sums")["sum"].tolist() == [[0] * 4]
    assert responses(design, playback)["winner"].tolist() == [[0]]


def test_two_tables_stay_apart(tmp_path):
    tables = [Table.of(function, "s4/0", "s4/0") for function in (abs, lambda net: 1 - net)]
    layers = [linear([[1]], "s4/0", "s2/0", "s4/0", "table", table) for table in tables]
    assert outputs(layers, "pipelined", tmp_path, [[-3], [5]]) == [[-2], [-4]]


def test_a_reload_must_fit_the_circuit():
    design = LayersDesign([linear([[1]], "s4/0", "s4/0")], "values", "folded")
    other = replace(design, layers=[linear([[-7]], "s4/0", "s4/0")])
    assert design.reloaded(other).load_words() == [0b1001, 0]
    with pytest.raises(InputError, match="layer1: the model's weight format differs"):
        design.reloaded(replace(design, layers=[linear([[1]], "s4/0", "s4/1")]))
    with pytest.raises(InputError, match="constants"):
        replace(design, form="pipelined").reloaded(other)


def test_the_vectors_of_a_very_wide_layer_are_found_in_bounded_memory():
    design = LayersDesign([linear(np.ones((2**16, 1)), "u8/0", "s2/0")], "values", "folded")
    tracemalloc.start()
    vectors = design.vectors(np.random.default_rng(0))["x"]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (vectors.min(), vectors.max()) == (0, 255)
    assert peak < 2**30  # 4,096 candidates of this width would take twice that
