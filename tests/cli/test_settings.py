import pytest

from neurosim.cli.settings import parse_settings


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (".5", 0.5),
        ("-.5", -0.5),
        ("-.5,.25", [-0.5, 0.25]),
        ("1.5", 1.5),
        ("(32, 16)", [32, 16]),
        ("True", True),
        ("None", None),
        ('"a .5"', "a .5"),
        *((text, text) for text in ("s8/4", "x10", "b1", "o7", "e5", "run.5", "")),
    ],
)
def test_a_value_is_a_number_only_if_it_is_written_as_one(text, value):
    assert parse_settings([f"key={text}"]) == {"key": value}
