import re

import pytest
from amaranth_boards import arty_a7, icebreaker, tang_nano_9k, ulx3s

from neurosim.errors import InputError
from neurosim_hdl.fpga.boards import BOARDS, Target, board_named
from neurosim_hdl.templating import render

PLATFORMS = {
    "icebreaker": icebreaker.ICEBreakerPlatform,
    "ulx3s-12f": ulx3s.ULX3S_12F_Platform,
    "ulx3s-25f": ulx3s.ULX3S_25F_Platform,
    "ulx3s-45f": ulx3s.ULX3S_45F_Platform,
    "ulx3s-85f": ulx3s.ULX3S_85F_Platform,
    "tang-nano-9k": tang_nano_9k.TangNano9kPlatform,
    "arty-a7-35": arty_a7.ArtyA7_35Platform,
    "arty-a7-100": arty_a7.ArtyA7_100Platform,
}
PLACEMENT = {
    "pcf": r"set_io (?:-pullup yes )?(?P<port>\w+) (?P<pin>\w+)",
    "lpf": r'LOCATE COMP "(?P<port>\w+)" SITE "(?P<pin>\w+)";',
    "cst": r'IO_LOC "(?P<port>\w+)" (?P<pin>\w+);',
    "xdc": r"PACKAGE_PIN (?P<pin>\w+) IOSTANDARD LVCMOS33} \[get_ports (?P<port>\w+)\]",
}


@pytest.mark.parametrize("name", BOARDS)
def test_constraints_agree_with_amaranth_boards(name):
    board, platform = BOARDS[name], PLATFORMS[name]
    resources = {resource.name: resource for resource in platform.resources}
    clock = resources[platform.default_clk]
    pins = {signal.name: signal.ios[0].names[0] for signal in resources["uart"].ios}
    suffix = board.chip.family.constraints
    text = render(f"pins.{suffix}", target=Target.of(name))
    placed = {match["port"]: match["pin"] for match in re.finditer(PLACEMENT[suffix], text)}
    assert placed == {"clk": clock.ios[0].names[0], "rx": pins["rx"], "tx": pins["tx"]}
    assert board.oscillator_hz == clock.clock.frequency
    assert board.chip.name.startswith((getattr(platform, "device", None) or platform.family).rstrip("i"))


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("iCEBreaker", "icebreaker"),
        ("Tang Nano 9K", "tang-nano-9k"),
        ("tangnano9k", "tang-nano-9k"),
        ("ulx3s", "ulx3s-85f"),
        ("ULX3S_12F", "ulx3s-12f"),
        ("arty_a7", "arty-a7-35"),
        ("Arty A7-100T", "arty-a7-100"),
    ],
)
def test_names_as_people_write_them(spelling, name):
    assert board_named(spelling).name == name


@pytest.mark.parametrize(
    ("board", "mhz", "clock", "cycles"),
    [
        ("icebreaker", None, 12, 104),
        ("icebreaker", 11, 6, 52),
        ("tang-nano-9k", None, 27, 234),
        ("arty", None, 25, 217),
        ("arty", 100, 100, 868),
    ],
)
def test_the_clock_is_the_fastest_that_is_allowed(board, mhz, clock, cycles):
    target = Target.of(board, mhz)
    assert (target.mhz, target.cycles_per_bit) == (clock, cycles)
    assert 2**target.power_on_bits / target.mhz > 15  # µs, five times what an iCE40's RAMs need


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("icebraker",), "did you mean 'icebreaker'"),
        (("icebreaker", 48), "runs at 0.1875 to 12"),
        (("icebreaker", 0), "runs at"),
        (("icebreaker", float("nan")), "runs at"),
        (("icebreaker", "fast"), "runs at"),
        (("icebreaker", None, 0), "baud is 0"),
        (("icebreaker", None, 110), "cannot make 110 baud"),
        (("icebreaker", None, 6_000_000), r"cannot make 6,000,000 baud; .* \[3000000, 1000000,"),
        (("ulx3s", None, 3_000_000), r"25 MHz cannot make 3,000,000 baud; .* \[1000000,"),  # 4% off
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        Target.of(*arguments)


@pytest.mark.parametrize("name", BOARDS)
@pytest.mark.parametrize("divider", [1, 2, 4, 8, 16, 32, 64])
def test_every_clock_is_offered_a_baud_rate_that_it_can_make(name, divider):
    mhz = BOARDS[name].oscillator_hz / 1e6 / divider
    with pytest.raises(InputError, match="give --baud one of") as refusal:
        Target.of(name, mhz, 10**9)
    (rate,) = re.findall(r"\[(\d+)", str(refusal.value))
    assert Target.of(name, mhz, int(rate)).mhz == mhz
