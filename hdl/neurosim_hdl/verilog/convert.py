"""Has Amaranth write a circuit's Verilog, and puts its modules together as one file."""

import re
from collections.abc import Iterator, Sequence

from amaranth import Signal
from amaranth.back import verilog
from amaranth.hdl import Fragment
from amaranth.lib.wiring import Component

from neurosim_hdl.processes import waiting
from neurosim_hdl.stores import MemoryImage
from neurosim_hdl.templating import render
from neurosim_hdl.verilog.memories import MemoryPlaceholders
from neurosim_hdl.verilog.module_text import TEMPORARY, ModuleText
from neurosim_hdl.verilog.tidy import WAKER, tidy

_MODULE = re.compile(r"^module .*?^endmodule$", re.MULTILINE | re.DOTALL)
_NUMBERED_PORT = r"port__(\d+__\d+)"
_ESCAPED = re.compile(r"\\(\S*[$.]\S*) ")


def to_verilog(component: Component, top: str, stores: Sequence[MemoryImage] = (), header: str = "") -> str:
    """The module `top`, and after it one for each submodule, named like `top__submodule`.

    Ports are named like `request_valid`, `stores` are spelled out in decimal, and `header` is the opening comment.
    """
    ports = {
        "_".join(map(str, path)): (value, None)
        for path, _, value in component.signature.flatten(component)
        if isinstance(value, Signal)
    }
    placeholders = MemoryPlaceholders()
    fragment = Fragment.get(component, placeholders)
    with waiting("Writing Verilog (the first time on a machine, Yosys must be compiled)"):
        text = verilog.convert(fragment, top, ports=ports, emit_src=False, strip_internal_attrs=True)
    text = _ESCAPED.sub(_plain_name, text)
    modules = {module.name: module for module in map(ModuleText.read, _MODULE.findall(text))}
    texts = []
    for name, purpose in _purposes(fragment, top):
        if name in modules:  # a submodule with no logic has none
            module = modules.pop(name)
            tidy(module, port_order=["clk", "rst", *ports])
            texts.append(render("module.v", module=module, purpose=purpose))
    text = _name_ports("\n".join(texts))
    return render("file.v", header=header, modules=placeholders.fill(text, stores))


def _name_ports(text: str) -> str:
    """A port that carries no whole signal of its module has only numbers. It takes the name of what it is joined to."""
    joined_to = dict(re.findall(rf"\.{_NUMBERED_PORT}\((?!port__)(\w+)", text))
    return re.sub(rf"\b{_NUMBERED_PORT}", lambda port: f"{joined_to.get(port[1], 'port')}__{port[1]}", text)


def _plain_name(escaped: re.Match[str]) -> str:
    """Amaranth joins a module's path with dots, and puts `$` and a number on what has no name, or shares one."""
    name = escaped[1]
    if name.startswith("$auto$verilog_backend"):
        return WAKER
    if name.startswith("$auto$"):  # made by Yosys, which has a count of its own
        _, _, number = name.rpartition("$")
        return f"{TEMPORARY}0{number}"
    if "." in name:
        return re.sub(r"(?<!\.U)\$\d+", "", name).replace(".", "__").replace("$", "")
    if name[1:].isdigit():
        return TEMPORARY + name[1:]
    return name.lstrip("$").replace("$", "__")


def _purposes(fragment: Fragment, name: str) -> Iterator[tuple[str, str]]:
    """The name of each module, parents first, with the first paragraph of the docstring of what made it."""
    docstrings = [origin.__doc__ for origin in fragment.origins or () if _has_our_docstring(origin)]
    paragraph, _, _ = next(iter(docstrings), "").partition("\n\n")
    yield name, " ".join(paragraph.split())
    for number, (part, part_name, _) in enumerate(fragment.subfragments):
        yield from _purposes(part, f"{name}__{part_name or f'U{number}'}")


def _has_our_docstring(origin: object) -> bool:
    """Amaranth's own classes have only the docstrings that `circuits.unit` gives to their instances."""
    is_amaranths = type(origin).__module__.startswith("amaranth.")
    return "__doc__" in vars(origin) if is_amaranths else bool(origin.__doc__)
