"""The templates of a bundle's text files."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader("neurosim_hdl"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def _comment(text: str) -> str:
    """`text` as a comment in Verilog."""
    return "\n".join(f"// {line}".rstrip() for line in text.splitlines())


_TEMPLATES.filters["comment"] = _comment


def render(name: str, /, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{name}.jinja").render(**values)
