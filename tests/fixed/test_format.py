from fractions import Fraction

import apytypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurosim as ns
from neurosim.fixed.rounding import round_off
from tests.engines.oracle import ROUND

PEER_MODES = {"floor": "TRN", "zero": "TRN_ZERO", "half-up": "RND", "half-away": "RND_INF", "half-even": "RND_CONV"}


@pytest.mark.parametrize("overflow", ["saturate", "wrap"])
@pytest.mark.parametrize("rounding", PEER_MODES)
@pytest.mark.parametrize(("bits", "fraction"), [(8, 4), (3, 0), (5, -2), (4, 7), (1, 1), (32, 11)])
def test_rounding_and_overflow_equal_apytypes(bits, fraction, rounding, overflow):
    eighths = np.r_[-3000:3000, np.random.default_rng(0).integers(-(2**40), 2**40, 2000)]
    values = eighths * 2.0 ** (-fraction - 3)
    modes = (
        getattr(apytypes.QuantizationMode, PEER_MODES[rounding]),
        getattr(apytypes.OverflowMode, overflow[:4].upper().removesuffix("U")),
    )
    exact = apytypes.APyFixedArray.from_array(values, bits=60, frac_bits=fraction + 3)
    expected = exact.cast(bits - fraction, fraction, *modes).to_numpy()
    np.testing.assert_array_equal(ns.Fixed(f"s{bits}/{fraction}", rounding, overflow).quantize(values), expected)


@given(
    st.floats(allow_nan=False, allow_infinity=False) | st.floats(-300, 300) | st.integers(-(2**63) + 1, 2**63 - 1),
    st.booleans(),
    st.integers(1, 32),
    st.integers(-40, 40),
    st.sampled_from(list(ROUND)),
    st.booleans(),
)
def test_any_number_is_stored_as_exact_fractions_say(value, signed, bits, fraction, rounding, wrap):
    format = ns.Fixed(f"{'us'[signed]}{bits}/{fraction}", rounding, "wrap" if wrap else "saturate")
    rounded, low = ROUND[rounding](Fraction(value) * Fraction(2) ** fraction), -(2 ** (bits - 1)) * signed
    expected = (rounded - low) % 2**bits + low if wrap else min(max(rounded, low), low + 2**bits - 1)
    assert format.raw_counted(value) == (expected, expected != rounded)


@pytest.mark.parametrize("shift", [1, 5, 16, 17, 30])
def test_stochastic_rounding_has_no_bias_at_any_shift(shift):
    how = ns.Fixed("s16/0", "stochastic").rounder(shift)
    for share in (0, 0.5, 0.3, -0.7):
        value = round(share * 2**shift)
        mean = sum(round_off(value, how, draw) for draw in range(2**16)) / 2**16
        assert abs(mean - value / 2**shift) <= (2.0**-17 if shift > 16 else 0)


def test_stochastic_quantising_follows_the_seed_and_keeps_the_mean():
    format, values = ns.Fixed("s8/0", "stochastic"), np.full(100_000, -1.3)
    assert format.quantize(values, 1).mean() == pytest.approx(-1.3, abs=0.006)
    assert (format.quantize(values, 1) == format.quantize(values, 1)).all()
    assert (format.quantize(values, 1) != format.quantize(values, 2)).any()


def test_the_default_is_to_saturate():
    assert ns.Fixed("s10/6", rounding="floor").quantize(8.99) == 7.984375
    assert ns.Fixed("s10/6", rounding="floor", overflow="wrap").quantize(8.99) == -7.015625
    assert ns.Fixed("s8/7").quantize(0.999) == 127 / 128


def test_a_shift_does_not_happen_in_the_narrow_type():
    assert ns.Fixed("s32/5").raw(np.array([4095], np.int16)).tolist() == [131040]


@pytest.mark.parametrize("values", [np.nan, [1, np.nan], np.array([[0, np.inf]]), np.float32("nan"), "1", [None]])
def test_what_is_not_a_number_is_refused(values):
    with pytest.raises(ns.InputError, match="values"):
        ns.Fixed("s8/7").quantize(values)


def test_vendor_spellings_keep_their_vendors_defaults():
    assert ns.Fixed("ap_fixed<10, 4>") == ns.Fixed("s10/6", "floor", "wrap")
    assert ns.Fixed("ap_ufixed<6,8,AP_RND_CONV,AP_SAT>") == ns.Fixed("U6/-2")
    with pytest.raises(ns.InputError, match=r"'s8/4'.*'s7/4'"):
        ns.Fixed("Q3.4")


@pytest.mark.parametrize("arguments", [("s33/0",), ("s0/0",), ("8/4",), (8,), ("s8/4", "up"), ("s8/4", None, "clip")])
def test_bad_formats_are_refused(arguments):
    with pytest.raises(ns.InputError):
        ns.Fixed(*arguments)


@pytest.mark.parametrize("overflow", ["saturate", "wrap"])
def test_a_tables_top_value_does_not_overflow(overflow):
    table = ns.Table.of(ns.Sigmoid(), "s8/2", ns.Fixed("u8/8", overflow=overflow))
    assert (table([-32, -0.25, 0, 0.25, 31.75]) * 256).tolist() == [0, 112, 128, 144, 255]


def test_a_table_takes_a_function_of_one_number():
    assert ns.Table.of(lambda v: 1 if v > 0 else -v, "s2/0", "u2/0").entries.tolist() == [2, 1, 0, 1]
    with pytest.raises(ns.InputError, match="no finite value at 0"):
        ns.Table.of(lambda v: 1 / v, "s2/0", "s8/4")
