import re
import subprocess

import numpy as np
import pytest
from amaranth_boards import arty_a7, icebreaker, tang_nano_9k, ulx3s

from neurosim.errors import InputError
from neurosim_hdl.fpga.boards import BOARDS, board_named
from neurosim_hdl.fpga.bridges import FT231X, FT2232H
from neurosim_hdl.fpga.target import Target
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
    expected = {"clk": clock.ios[0].names[0], "rx": pins["rx"], "tx": pins["tx"]}
    if "esp32" in resources:  # from v3.1.6 on, GPIO0 is on the pin that was the enable
        esp32 = {signal.name: signal.ios[0].names[0] for signal in resources["esp32"].ios}
        expected |= {"wifi_gpio0": esp32["gpio0"], "wifi_gpio0_v316": esp32["en"]}
    assert placed == expected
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
        (("icebreaker", 276), "runs at 0.1875 to 275"),
        (("icebreaker", 0), "runs at"),
        (("icebreaker", float("nan")), "runs at"),
        (("icebreaker", "fast"), "runs at"),
        (("icebreaker", None, 0), "baud is 0"),
        (("icebreaker", None, 110), "cannot make 110 baud"),
        (("icebreaker", None, 6_000_000), r"cannot make 6,000,000 baud; .* \[3000000, 1000000,"),
        (("ulx3s", None, 3_000_000), r"25 MHz cannot make 3,000,000 baud; .* \[1000000,"),  # 4% off
        (("ulx3s", None, 2_500_000), "the FT231X, cannot make 2,500,000 baud"),
        (("ulx3s", None, 1_562_500), "the FT231X, cannot make"),
        (("ulx3s", None, 6_250_000), "the FT231X, cannot make"),
        (("tang-nano-9k", None, 2_700_000), "the BL702, cannot make"),
        (("arty", 100, 10_000_000), "the FT2232H, cannot make"),
        (("arty", 100, 25_000_000), "the FT2232H, cannot make"),
        (("icebreaker", 1, 150), "the FT2232H, cannot make"),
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


@pytest.mark.parametrize(
    ("bridge", "asked", "given"),
    [
        (FT231X, 490_000, 489_795.9),  # FTDI's own example
        (FT231X, 2_000_000, 2_000_000),
        (FT231X, 3_000_000, 3_000_000),
        (FT2232H, 300, 300),
        (FT2232H, 8_000_000, 8_000_000),
    ],
)
def test_the_rate_that_a_bridge_really_gives(bridge, asked, given):
    assert bridge.true_baud(asked) == pytest.approx(given, abs=0.1)


def test_every_rate_that_a_ulx3s_accepts_is_one_of_its_bridges():
    divisors = np.r_[1, 1.5, np.arange(2, 16384, 1 / 8)]
    target = Target.of("ulx3s")
    accepted = [baud for baud in np.geomspace(200, 7e6, 500).astype(int).tolist() if target.makes(baud)]
    assert 1_000_000 < max(accepted) <= 1_550_000
    for baud in accepted:
        fpga_baud = 25e6 / round(25e6 / baud)
        assert np.abs(3e6 / divisors / fpga_baud - 1).min() < 0.027


@pytest.mark.parametrize("name", BOARDS)
def test_every_board_makes_a_megabaud(name):
    assert Target.of(name, baud=1_000_000).baud == 1_000_000


def test_a_ulx3s_holds_the_esp32s_gpio0_high_from_power_on(tmp_path):
    top = render("board.v", top="core", target=Target.of("ulx3s"))
    (tmp_path / "all.v").write_text(
        top + "module core_uart(input clk, rst, rx, input [15:0] cycles_per_bit, output tx); endmodule\n"
        'module bench; board board(); initial #1 $display("%b%b", board.wifi_gpio0, board.wifi_gpio0_v316); endmodule'
    )
    subprocess.run(["iverilog", "-o", "bench", "all.v"], cwd=tmp_path, check=True)
    assert subprocess.check_output(["vvp", "bench"], cwd=tmp_path, text=True) == "11\n"
