from fractions import Fraction

import numpy as np
import pytest
from apytypes import APyFixed, OverflowMode, QuantizationMode
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import neurosim as ns
from neurosim.errors import InputError, LimitError
from neurosim.fixed.format import Fixed
from neurosim.fixed.rounding import Overflow, Rounding, apply_overflow, round_off
from neurosim.fixed.store import update_weight
from neurosim.models.dense.chain import Chain
from neurosim.models.dense.features import Scale, Scaling, Survey
from neurosim.models.dense.layers import BIT, Dense, FloatDense

QUANTIZATIONS = {
    "floor": QuantizationMode.TRN,
    "zero": QuantizationMode.TRN_ZERO,
    "half-up": QuantizationMode.RND,
    "half-away": QuantizationMode.RND_INF,
    "half-even": QuantizationMode.RND_CONV,
}
OVERFLOWS = {"saturate": OverflowMode.SAT, "wrap": OverflowMode.WRAP}


def apy(raw, format):
    return APyFixed(int(raw) % 2**format.bits, bits=format.bits, frac_bits=format.fraction)


@given(
    st.sampled_from(["linear", "relu"]),
    st.sampled_from(["s4/2", "s12/5", "s29/20"]),
    st.sampled_from(["s6/3", "s16/14", "s30/1"]),
    st.sampled_from(list(QUANTIZATIONS)),
    st.sampled_from(list(OVERFLOWS)),
    st.integers(0, 999),
)
def test_a_layer_agrees_with_apytypes(transfer, word, result, rounding, overflow, seed):
    word, result, rng = Fixed(word), Fixed(result, rounding, overflow), np.random.default_rng(seed)
    inputs, weights, biases = (rng.integers(word.low, word.high + 1, shape) for shape in ((2, 3), (3, 2), 2))
    signals = Dense(weights, biases, transfer, word, word, word, result).apply(inputs)
    for (row, pe), output in np.ndenumerate(signals.outputs):
        products = (apy(x, word) * apy(w, word) for x, w in zip(inputs[row], weights[:, pe], strict=True))
        total = sum(products, apy(biases[pe], word))
        assert total.to_bits() == int(signals.sums[row, pe]) % 2**total.bits
        kept = total - total if transfer == "relu" and total < 0 else total
        modes = {"quantization": QUANTIZATIONS[rounding], "overflow": OVERFLOWS[overflow]}
        assert kept.cast(bits=result.bits, frac_bits=result.fraction, **modes) == apy(output, result)


@given(
    st.sampled_from(Rounding),
    st.sampled_from(Overflow),
    st.integers(0, 20),
    st.integers(-128, 127),
    st.integers(-600, 600),
    st.integers(-1, 1),
    st.integers(0, 65535),
)
def test_a_moved_weight_is_the_sum_rounded_once(rounding, overflow, shift, weight, halves, off, draw):
    how, change = Fixed("s8/0", rounding, overflow).rounder(shift), (halves << shift >> 1) + off
    rounded = round_off((weight << shift) + change, how, draw)
    stored = apply_overflow(rounded, how)
    lost = change != 0 and rounded == weight
    assert update_weight(weight, change, how, draw, None) == (stored, stored != rounded, lost)


def test_a_sum_is_wider_than_its_terms_and_overflows_are_counted():
    layer = Dense([[127]] * 4, [0], "linear", BIT, "s8/0", "s8/0", "s8/0")
    sums, outputs, overflows = layer.apply(np.array([[1, 1, 1, 1], [1, 0, 0, 0]]))
    assert (sums.tolist(), outputs.tolist(), overflows) == ([[508], [127]], [[127], [127]], 1)


def test_the_top_of_a_table_does_not_wrap():
    formats = {name: Fixed("s8/2") for name in ("inputs", "weights", "biases", "nets")}
    layer = Dense.of(FloatDense([[1]], [0], "sigmoid"), outputs=Fixed("u8/8"), **formats)
    outputs = Chain(Scaling.identity(1), [layer])([[-32], [-0.25], [0], [0.25], [31.75]])
    assert_array_equal(outputs[:, 0] * 256, [0, 112, 128, 144, 255])


def test_a_bias_finer_than_the_sums_is_rounded_to_them():
    coarse, fine = Fixed("s4/1"), Fixed("s16/12")
    layer = Dense.of(
        FloatDense([[1]], [0.3], "linear"), inputs=coarse, weights=coarse, biases=fine, outputs=fine, nets=None
    )
    assert layer.biases[0] * layer.bias_format.step == Fraction(1, 4)


def test_what_cannot_be_a_chain_is_refused():
    layer = Dense([[1]], [0], "linear", "s8/0", "s8/0", "s8/0", "s8/4")
    with pytest.raises(InputError, match="layer 1 outputs 1 of s8/4 and the next takes 1 of s8/0"):
        Chain(Scaling.identity(1), [layer, layer])
    with pytest.raises(InputError, match="outside s2/0"):
        Dense([[2]], [0], "step", BIT, "s2/0", "s2/0", BIT)
    with pytest.raises(LimitError, match="narrow its weights or its inputs"):
        Dense([[1]], [0], "step", "s32/0", "s32/0", "s2/0", BIT)


def test_features_get_their_own_scales_unless_they_are_like_pixels():
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 256, (500, 6)).astype(float)
    pixels[:, 0] = np.arange(500) == 7  # seldom lit
    assert np.ptp(Survey.of(pixels).scaling(Scale.AUTO, 1).gain) == 0
    pixels[:, 0] = 1e9 + rng.normal(0, 0.01, 500)  # a measurement in its own units
    scaled = Survey.of(pixels).scaling(Scale.AUTO, 6**0.5).apply(pixels)
    assert scaled.std(axis=0) == pytest.approx(1, rel=1e-4)
    assert scaled.mean(axis=0) == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("engine", ["compiled", "simpy"])
def test_a_gain_multiplies_the_weighted_sum_of_its_pe(engine, tmp_path):
    layer = Dense([[1, -1], [1, 1]], [1, -2], "linear", "s4/1", "s2/0", "s4/2", "s12/3", None, [3, -5], "s4/2")
    assert (layer.bipolar, layer.weight_bits, layer.sum_fraction) == (True, 1, 3)
    model = ns.BackpropRegressor(engine=engine).start_from(Chain(Scaling.identity(2), [layer]))
    ns.save(model, tmp_path / "gains.nsim")
    sample = [[1.5, -0.5]]
    expected = [[1 * 0.75 + 0.25, -2 * -1.25 - 0.5]]
    assert ns.load(tmp_path / "gains.nsim").predict(sample).tolist() == expected
    assert layer.real().sums(np.array(sample)).tolist() == expected
    run = ns.simulate(model.network(sample), ticks=1, engine="simpy")
    assert run.final["layer1"].tolist() == expected[0]
    with pytest.raises(InputError, match="gains cannot learn"):
        model.partial_fit(sample, expected)
