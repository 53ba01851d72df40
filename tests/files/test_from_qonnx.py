"""Networks in QONNX, against the formulas of its specification and the answers of its own executor."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import neurosim as ns
from neurosim.errors import InputError, LimitError
from tests.files.qonnx_graphs import ROUNDINGS, Builder

SAMPLES = np.random.default_rng(1).normal(size=(200, 6))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def first_layer(rng, **options):
    """Rounded inputs, and weights of 4 bits with a scale for each PE."""
    network = Builder(SAMPLES, **options).quant(0.11, 6, narrow=True)
    return network.dense(rng.normal(size=(8, 6)), rng.uniform(0.1, 0.3, (8, 1)), 4)


def last_layer(network, rng, outputs=3):
    return network.dense(rng.normal(size=(outputs, network.values.shape[1])), 0.3, 4)


def imported(network, calibrate=None, **options):
    return ns.from_onnx(network.model(), calibrate, **({"task": "classification"} | options))


def assert_same_scores(model, network):
    scores = network.values
    assert_allclose(model.decision_function(network.samples), scores, atol=1e-5 * np.abs(scores).max())
    chosen = scores[np.arange(len(scores)), model.predict(network.samples)]
    assert_allclose(chosen, scores.max(axis=1), atol=1e-5)


def binary_network(rng):
    network = Builder(SAMPLES).sign()
    network.dense(rng.normal(size=(12, 6)), 0.1, 1).normalize(rng).sign(0.7)
    return network.dense(rng.normal(size=(4, 12)), 0.2, 1).bias(0.37)


def test_a_binary_network_is_threshold_pes_with_one_bit_weights(rng):
    network = binary_network(rng)
    model = imported(network)
    assert_same_scores(model, network)
    assert_array_equal(model.predict(SAMPLES), network.values.round(6).argmax(axis=1))  # ties go to the first
    hidden, last = model.chain_.layers
    assert (str(hidden.input_format), hidden.transfer) == ("u1/0", "step")
    assert [(layer.weight_bits, layer.gains) for layer in (hidden, last)] == [(1, None)] * 2


@pytest.mark.parametrize("domain", ["onnx.brevitas", "finn.custom_op.general", "qonnx.custom_op.general"])
@pytest.mark.parametrize("quant", ["Quant", "IntQuant"])
def test_the_stored_weights_are_the_files_own(domain, quant, rng):
    network = first_layer(rng, domain=domain, quant=quant).normalize(rng).relu().quant(0.3, 3, signed=False)
    model = imported(last_layer(network, rng))
    assert_same_scores(model, network)
    for layer, integers in zip(model.chain_.layers, network.integers, strict=True):
        assert_array_equal(layer.weights, integers)
        assert layer.weight_bits == 4
    assert [str(model.formats_[name]) for name in ("inputs", "activations1")] == ["s6/0", "u3/0"]
    assert "gains2" not in model.formats_


@pytest.mark.parametrize("mode", ROUNDINGS)
@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("scale", [0.5, 0.43], ids=["with ties", "without"])
def test_each_rounding_mode_is_exact_or_refused(mode, signed, scale, rng):
    network = Builder(SAMPLES).quant(0.25, 5).dense(rng.normal(size=(8, 6)), 0.25, 4, mode=mode)
    network.bias(rng.normal(size=8), 0.125, 6).quant(scale, 4, signed=signed, mode=mode)
    last_layer(network, rng)
    if signed and (mode == "UP" or (mode, scale) == ("HALF_DOWN", 0.5)):
        with pytest.raises(InputError, match=r"layer 1: .* unevenly"):
            imported(network)
    else:
        assert_same_scores(imported(network), network)


@pytest.mark.parametrize("mode", ["ROUND", "HALF_UP", "FLOOR", "CEIL", "DOWN"])
def test_the_host_rounds_and_clips_the_inputs_as_the_file_does(mode, rng):
    network = Builder((SAMPLES * 4).round() / 4).apply("Mul", np.multiply, [1, -2, 1, 0.5, 1, 1])
    last_layer(network.quant(0.5, 3, narrow=True, mode=mode), rng)
    assert_same_scores(imported(network), network)


@pytest.mark.parametrize("seed", range(20))
def test_random_quantisers_give_the_same_scores(seed):
    rng = np.random.default_rng(seed)

    def options(most_bits):
        bits = int(rng.integers(1, most_bits + 1))
        return {"bits": bits, "narrow": bits > 1 and rng.random() < 0.5, "zero": int(rng.integers(2)) * (bits > 1)}

    network = Builder(SAMPLES[:60]).quant(rng.uniform(0.1, 0.5), **options(8))
    for size in (7, 5):
        scale = rng.uniform(0.1, 0.5, (size, 1) if rng.random() < 0.5 else ())
        network.dense(rng.normal(size=(size, network.values.shape[1])), scale, **options(8)).normalize(rng)
        chosen = options(8)
        if rng.random() < 0.5:
            network.relu()
        network.quant(rng.uniform(2, 4) / 2 ** chosen["bits"], signed=rng.random() < 0.5, **chosen)
    network.dense(rng.normal(size=(3, 5)), rng.uniform(0.1, 0.5, (3, 1)), **options(8)).bias(rng.normal(size=3))
    assert_same_scores(imported(network), network)


def test_powers_of_two_need_no_gains(rng):
    network = Builder(SAMPLES).quant(2**-3, 6).dense(rng.normal(size=(8, 6)), 2**-4, 6)
    network.bias(rng.normal(size=8), 2**-4, 6).relu().quant(2**-2, 5, signed=False)
    network.dense(rng.normal(size=(3, 8)), 2**-4, 6).bias(rng.normal(size=3), 2**-4, 6)
    model = imported(network)
    assert_array_equal(model.decision_function(SAMPLES), network.values)
    formats = {name: str(format) for name, format in model.formats_.items()}
    assert formats.items() >= {"inputs": "s6/3", "weights1": "s6/4", "activations1": "u5/2", "weights2": "s6/4"}.items()
    assert not {"gains1", "gains2"} & formats.keys()
    assert model.chain_.output_scaling is None


def test_a_gain_has_the_fewest_bits_that_place_every_step():
    """By brute force over all gains and biases, for one PE whose sum takes every value."""
    sums = np.arange(-32, 32)
    network = Builder(sums[:, None]).quant(1, 6).dense([[1]], 1, 2).bias([1.3]).quant(7.3, 3)
    codes = np.rint(network.values[:, 0] / 7.3)
    (layer,) = imported(network, task="regression").chain_.layers
    assert_array_equal(layer.apply(sums[:, None]).outputs[:, 0], codes)
    for shift in range(layer.sum_fraction):
        gains, biases = np.mgrid[: 1 << shift, -(4 << shift) : 4 << shift].reshape(2, -1, 1)
        assert not (((gains * sums + biases) >> shift).clip(-4, 3) == codes).all(axis=1).any()


def test_a_sign_after_a_negative_gamma_may_widen_the_weights(rng):
    network = Builder(SAMPLES).quant(0.1, 6).dense(3 * rng.normal(size=(8, 6)), 1, 2).normalize(rng).sign()
    model = imported(last_layer(network, rng))
    assert_same_scores(model, network)
    assert model.chain_.layers[0].gains is None


def test_a_clip_before_a_quantiser_narrows_its_range(rng):
    network = first_layer(rng).apply("Clip", np.clip, -1, 2).quant(0.1, 8)
    model = imported(last_layer(network, rng))
    assert_same_scores(model, network)
    assert (model.chain_.sizes, model.formats_["activations1"].bits) == ((6, 8, 3), 6)


def test_an_activation_between_two_quantisers_is_a_table(rng):
    network = first_layer(rng).quant(0.1, 6).apply("Tanh", np.tanh).quant(1 / 7, 4, narrow=True)
    model = imported(last_layer(network, rng))
    assert_same_scores(model, network)
    assert model.chain_.sizes == (6, 8, 3)


@pytest.mark.parametrize("outputs", [1, 2, 3])
@pytest.mark.parametrize("ends_in_quantiser", [False, True])
def test_values_and_signs_are_those_of_the_file(outputs, ends_in_quantiser, rng):
    network = last_layer(first_layer(rng).relu().quant(0.3, 4, signed=False), rng, outputs).normalize(rng)
    if ends_in_quantiser:
        network.quant(0.07, 6, zero=3)
    regressor = imported(network, task="regression")
    assert regressor.chain_.sizes == (6, 8, outputs)
    assert_allclose(regressor.predict(SAMPLES).reshape(-1, outputs), network.values, atol=1e-5)
    signs = imported(network, task="multilabel" if outputs > 1 else "classification")
    assert_array_equal(signs.predict(SAMPLES).reshape(-1, outputs), network.values > 0)
    assert_allclose(signs.decision_function(SAMPLES).reshape(-1, outputs), network.values, atol=1e-5)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_probabilities_are_those_of_the_file(classes, rng):
    network = last_layer(first_layer(rng).relu().quant(0.3, 4, signed=False), rng, classes)
    network.bias(rng.normal(size=classes)).apply("Softmax", lambda values: softmax(values, axis=1))
    assert_allclose(ns.from_onnx(network.model()).predict_proba(SAMPLES), network.values, atol=1e-5)


def float_inputs(rng):
    network = Builder(SAMPLES).apply("Div", np.divide, [1, 2, 3, 4, 5, 6]).dense(rng.normal(size=(8, 6)), 0.3, 4)
    return network.normalize(rng).quant(0.4, 3)


PARTLY_FLOAT = {
    "inputs": float_inputs,
    "activations1": lambda rng: first_layer(rng).relu().normalize(rng).quant(0.4, 3),
    "nets1, activations1": lambda rng: first_layer(rng).apply("Tanh", np.tanh).quant(0.3, 3),
    "weights1": lambda rng: Builder(SAMPLES).quant(0.1, 6).dense(rng.normal(size=(8, 6))).quant(0.4, 3),
    "weights2": lambda rng: first_layer(rng).quant(rng.uniform(0.3, 0.6, 8), 3),  # a scale for each activation
}


@pytest.mark.parametrize("signals", PARTLY_FLOAT)
def test_only_what_is_left_in_floats_needs_samples(signals, rng):
    network = last_layer(PARTLY_FLOAT[signals](rng), rng)
    with pytest.raises(InputError, match=f"leaves {signals} in floats"):
        imported(network)
    errors = imported(network, SAMPLES).decision_function(SAMPLES) - network.values
    assert np.mean(np.abs(errors).max(axis=1) < 0.01) >= 0.995


def test_a_format_is_for_the_float_signals_alone(rng):
    network = last_layer(float_inputs(rng), rng)
    formats = imported(network, SAMPLES, format=20).formats_
    assert [formats[name].bits for name in ("inputs", "weights1", "activations1")] == [20, 4, 3]
    with pytest.warns(UserWarning, match="are the original's"):
        imported(network, SAMPLES, format=4)
    with pytest.raises(InputError, match="weights"):
        imported(network, SAMPLES, format={"weights": 8})
    with pytest.raises(InputError, match="has its own bits for every signal"):
        imported(binary_network(rng), format=8)
    assert_same_scores(imported(network, format="float"), network)


def mixed_network(rng):
    """A layer with gains and a table, one of threshold PEs with one-bit weights, and a plain one."""
    network = first_layer(rng).normalize(rng).quant(0.4, 3, narrow=True)
    network.dense(rng.normal(size=(5, 8)), 0.1, 1).normalize(rng).sign()
    return last_layer(network, rng)


def test_it_is_saved_profiled_and_run_on_pes(rng, tmp_path):
    network = mixed_network(rng)
    ns.save(imported(network), tmp_path / "model.npz")
    model = ns.load(tmp_path / "model.npz")
    assert_same_scores(model, network)
    found = ns.profile(model, SAMPLES)
    assert (found.agreement, found.first_difference) == (1, None)
    assert found.table["format"]["weights1"] == "s4/0"
    answers = model.predict(SAMPLES[:10])
    run = ns.simulate(model.network(SAMPLES[:10]), ticks=13, engine="simpy")
    assert_array_equal(run.trace("winner")[4:, 0], answers)
    assert_array_equal(model.set_params(engine="simpy").predict(SAMPLES[:10]), answers)


def test_it_is_not_narrowed_or_trained_further(rng):
    model = imported(binary_network(rng))
    labels = model.predict(SAMPLES)
    with pytest.raises(InputError, match="keeps the bits that it was trained with"):
        ns.narrow(model, SAMPLES, 8)
    with pytest.raises(InputError, match="keeps the bits that it was trained with"):
        ns.precision(model, SAMPLES, labels)
    with pytest.raises(InputError, match="cannot learn here"):
        model.partial_fit(SAMPLES, labels)
    assert_array_equal(model.predict(SAMPLES), labels)


@pytest.mark.parametrize("operator", ["Conv", "Trunc", "MultiThreshold", "FloatQuant", "QLinearMatMul"])
def test_other_operators_are_refused_by_name(operator, rng):
    with pytest.raises(InputError, match=f"operator {operator}, which neurosim lacks"):
        imported(last_layer(first_layer(rng).apply(operator, np.positive), rng))


@pytest.mark.parametrize(
    ("constants", "options", "message"),
    [
        ((0, 0, 4), {}, "a scale of 0"),
        ((np.nan, 0, 4), {}, "a scale of nan"),
        ((1e20, 0, 4), {}, "check the scales"),
        ((1e-20, 0, 4), {}, "check the scales"),
        ((1, np.nan, 4), {}, "a zero point"),
        ((1, 0, 2.5), {}, r"a bit width of \[2.5\]"),
        ((1, 0, 64), {}, "bits in a word"),
        ((1, 0, 4), {"rounding_mode": "STOCHASTIC"}, "rounding mode"),
        ((1,), {}, "not a graph that ONNX can run"),
    ],
)
def test_a_faulty_quantiser_is_refused(constants, options, message, rng):
    network = first_layer(rng).apply("Quant", lambda values, *_: values, *constants, **options)
    with pytest.raises((InputError, LimitError), match=message):
        imported(last_layer(network, rng))


PUBLISHED = {  # the bits of the first weights and of the first activations
    "TFC_1W1A": (1, 1),
    "TFC_2W2A": (2, 2),
    "kwsmlp_w3a3": (3, 3),
    "qkeras_jettagging": (6, 6),
}


def published(name, data):
    """The model, the samples, and what QONNX's executor made of them."""
    answers = np.load(data / "qonnx" / f"{name}.answers.npz")
    if "inputs" in answers:
        samples = answers["inputs"]
    else:
        samples = ns.read_dataset(data / "mnist" / "t1k-images-idx3-ubyte")[0].reshape(-1, 784) / 255
    calibrate = samples[:100] if "qkeras" in name else None
    model = ns.from_onnx(onnx.load(data / "qonnx" / f"{name}.onnx"), calibrate, task="classification")
    return model, samples, answers["outputs"]


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_networks_answer_as_their_executor_does(name, data):
    model, samples, outputs = published(name, data)
    assert_array_equal(model.predict(samples), outputs.argmax(axis=1))
    ours = model.predict_proba(samples) if "qkeras" in name else model.decision_function(samples)
    assert_allclose(ours, outputs, atol=1e-4)
    first = model.chain_.layers[0]
    assert (first.weight_bits, first.output_format.bits) == PUBLISHED[name]
    has_gains = any(layer.gains is not None for layer in model.chain_.layers)
    assert has_gains == (name in ("TFC_2W2A", "kwsmlp_w3a3"))
