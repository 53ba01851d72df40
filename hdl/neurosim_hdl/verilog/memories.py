"""Memories, written from a template with their contents in decimal."""

import re
from collections.abc import Sequence
from functools import cache

from amaranth import ClockSignal, Const, Instance, Signal
from amaranth.lib.memory import Memory

from neurosim_hdl.stores import MemoryImage
from neurosim_hdl.templating import render

PLACEHOLDER = "gap__"  # and a number: the type of the instance that stands for a memory

_INSTANCE = re.compile(rf"(?m)^  {PLACEHOLDER}(?P<number>\d+) (?P<name>\w+) \(\n(?P<ports>(?:    .*\n)*)  \);\n")
_CONNECTION = re.compile(r"\.(\w+)\((.*)\)")
_STAND_IN = re.compile(rf"\b{PLACEHOLDER}(?P<number>\d+)(?=__)")


class MemoryPlaceholders:
    """An Amaranth platform that puts a placeholder where a memory belongs, to be filled from a template.

    Amaranth itself would spend a microsecond on each bit. The template has what the cores use: one clock, and
    no transparent ports.
    """

    def __init__(self) -> None:
        self.memories: list[Memory] = []

    def get_memory(self, memory: Memory) -> Instance:
        placeholder = f"{PLACEHOLDER}{len(self.memories)}"
        self.memories.append(memory)
        ports = {"i_clk": ClockSignal()}
        for number, port in enumerate(memory.read_ports):
            port.data.name = f"{placeholder}__word{number}"
            ports[f"i_read_address{number}"] = port.addr if len(port.addr) else Const(0, 1)
            ports[f"i_read_enable{number}"] = port.en
            ports[f"o_word{number}"] = port.data
        for number, port in enumerate(memory.write_ports):
            ports[f"i_write_address{number}"] = port.addr if len(port.addr) else Const(0, 1)
            for lane, enable in enumerate(port.en):
                ports[f"i_write_enable{number}_{lane}"] = enable
                ports[f"i_write_data{number}_{lane}"] = port.data.word_select(lane, len(port.data) // len(port.en))
            port.data.name = ""
        # With no name of its own, a port's wire takes that of the signal that drives it.
        for port in *memory.read_ports, *memory.write_ports:
            port.addr.name = ""
            if isinstance(port.en, Signal):
                port.en.name = ""
        return Instance(placeholder, **ports)

    def fill(self, text: str, stores: Sequence[MemoryImage]) -> str:
        """Replace each placeholder in the Verilog `text` with its memory, and name the words that are read from it."""
        stores_by_name = {store.name: store for store in stores}
        names = {placeholder["number"]: placeholder["name"] for placeholder in _INSTANCE.finditer(text)}
        text = _STAND_IN.sub(lambda stand_in: names[stand_in["number"]], text)

        def memory_text(placeholder: re.Match[str]) -> str:
            memory = self.memories[int(placeholder["number"])]
            name = placeholder["name"]
            wires = dict(_CONNECTION.findall(placeholder["ports"]))
            store = stores_by_name.get(name)
            words = [f"{memory.shape}'h{word:x}" for word in memory.init] if store is None else _readable_words(store)
            lines = [f"{name}[{address}] = {word};" for address, word in enumerate(words)]
            return render("memory.v", memory=memory, name=name, wires=wires, store=store, lines=lines)

        return _INSTANCE.sub(memory_text, text)


def _readable_words(store: MemoryImage) -> list[str]:
    """Each word as a literal: single bits in binary, and wider numbers in decimal, the first on the right."""
    field = store.field
    if store.in_spram:  # a bitstream cannot fill it
        return []
    if field.bits == 1 and not field.signed:
        return [f"{field.count}'b{word:0{field.count}b}" for word in store.words]
    base = "sd" if field.signed else "d"

    @cache
    def literal(value: int) -> str:
        sign = "-" if value < 0 else ""
        return f"{sign}{field.bits}'{base}{abs(value)}"

    rows = [", ".join(map(literal, row)) for row in store.values[:, ::-1].tolist()]
    return [f"{{{row}}}" for row in rows] if field.count > 1 else rows
