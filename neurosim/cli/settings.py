"""The `--set KEY=VALUE` option."""

import re
import tomllib
from contextlib import suppress
from typing import Any

from neurosim.errors import InputError


def parse_settings(pairs: list[str]) -> dict[str, Any]:
    """The parameters in a list of `KEY=VALUE` and `KEY.PART=VALUE`."""
    settings: dict[str, Any] = {}
    for pair in pairs:
        key, equals_sign, text = pair.partition("=")
        if not equals_sign:
            raise InputError(f"--set {pair}: there is no value; write KEY=VALUE")
        name, _, part = key.strip().replace("-", "_").partition(".")
        value = _parse_value(text.strip())
        if not part:
            settings[name] = value
        elif isinstance(settings.get(name), dict):
            settings[name][part] = value
        else:
            settings[name] = {part: value}
    return settings


def _parse_value(text: str) -> Any:
    """A value as TOML has it, with allowances for `True`, `-.5` and `32,16`. Anything else is text."""
    if text.lower() == "none":
        return None
    with_leading_zeros = re.sub(r"(?<![\w.])\.(?=\d)", "0.", text)
    spellings = [text, with_leading_zeros.lower()]
    if "," in text or text.startswith("("):
        spellings.append(f"[{with_leading_zeros.strip('()')}]")
    for spelling in spellings:
        with suppress(ValueError, RecursionError):
            return tomllib.loads(f"value = {spelling}")["value"]
    return text
