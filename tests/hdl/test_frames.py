import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurosim.errors import InputError
from neurosim_hdl.frames import Field, Frame, signed_bits


def test_the_first_number_lies_in_the_lowest_bits_and_the_first_beat():
    frame = Frame.of(Field("a", 2, 4, signed=True), Field("b"), beats=2)
    assert frame.pack({"a": [[1, -1, -8, 7]], "b": [[1, 0]]}) == [[0x1F1, 0x078]]


@given(st.integers(1, 63), st.booleans(), st.integers(1, 5), st.integers(1, 3), st.integers(0, 99))
def test_unpacking_undoes_packing(bits, signed, count, beats, seed):
    field = Field("x", count, bits, signed)
    values = field.random(np.random.default_rng(seed), (4, beats * count))
    values[0], values[1] = field.low, field.high
    frame = Frame.of(field, beats=beats)
    words = [word for request in frame.pack({"x": values}) for word in request]
    assert frame.unpack(words)["x"].tolist() == values.tolist()


def test_a_number_that_does_not_fit_is_refused():
    with pytest.raises(InputError, match=r"x\[0, 1\] is 8; the core takes -8 to 7"):
        Field("x", 2, 4, signed=True).pack([[0, 8]])


def test_every_frame_is_listed_once():
    rows = Frame.of(Field("x", 1, 2, signed=True), beats=3).every()["x"]
    assert len({tuple(row) for row in rows}) == len(rows) == 64


def test_signed_bits():
    assert [signed_bits(*ends) for ends in [(0, 0), (-1, 0), (0, 1), (-128, 127), (-129, 0)]] == [1, 1, 2, 8, 9]
