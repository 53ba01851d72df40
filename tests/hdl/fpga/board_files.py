"""Board files for tests."""

import json

COLORLIGHT = {
    "name": "Colorlight 5A-75B (v7.0)",
    "chip": "LFE5U-25F",
    "package": "CABGA256",
    "speed": 6,
    "oscillator_mhz": 25,
    "pins": {"clk": "P6", "rx": "M13", "tx": "P11"},
}


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {as_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


def write_board(folder, **changes):
    """A Colorlight's file, with some keys changed. None leaves a key out."""
    lines = [f"{key} = {as_toml(value)}\n" for key, value in (COLORLIGHT | changes).items() if value is not None]
    (folder / "mine.toml").write_text("".join(lines))
    return folder / "mine.toml"
