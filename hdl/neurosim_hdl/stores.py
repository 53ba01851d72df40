"""Weights, biases and tables as memories, and the logic that reloads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from amaranth import Module, Signal, Value
from amaranth.lib import stream
from amaranth.lib.memory import Memory

from neurosim.arrays import Array
from neurosim_hdl.circuits import named
from neurosim_hdl.frames import Field

# For a memory whose output is never used just after a write. It saves Yosys a bypass as wide as a word.
NO_COLLISIONS = {"no_rw_check": 1}
_SPRAM_WORDS = 16384
_SPRAM_BITS = 16


@dataclass(frozen=True, eq=False)
class MemoryImage:
    """A memory whose words are the rows of `values`. It has its field's name, in the Verilog too."""

    field: Field
    values: Array
    note: str  # what a word holds, for the reader of the Verilog
    in_spram: bool = False  # if so, it has one port and is blank at power-on, so a host must load it

    def __post_init__(self) -> None:
        self.field.require(self.values)
        vars(self).update(values=self.values.reshape(-1, self.field.count))

    @property
    def name(self) -> str:
        return self.field.name

    @cached_property
    def words(self) -> list[int]:
        return self.field.pack(self.values)

    def place(self, m: Module, attributes: Mapping[str, int | str] | None = None) -> Memory:
        """Add the memory to `m`, which may be any module of the core."""
        if self.in_spram:
            attributes = {"ram_style": "huge"}  # Yosys's name for it
        words = [] if self.in_spram else self.words
        memory = Memory(shape=self.field.width, depth=len(self.values), init=words, attrs=attributes)
        m.submodules[self.name] = memory
        return memory


def spram_blocks(store: MemoryImage) -> int:
    return -(-len(store.values) // _SPRAM_WORDS) * -(-store.field.width // _SPRAM_BITS)


def in_sprams(stores: Sequence[MemoryImage], blocks: int) -> list[MemoryImage]:
    """`stores`, with those that fill them best in up to `blocks` of an iCE40's single-port RAMs."""
    chosen = []
    for store in sorted(stores, key=lambda store: -store.values.size * store.field.bits / spram_blocks(store)):
        if len(store.values) > 1 and spram_blocks(store) <= blocks:
            blocks -= spram_blocks(store)
            chosen.append(store)
    return [replace(store, in_spram=store in chosen) for store in stores]


def row_note(row: str, lanes: int, groups: int) -> str:
    """The note of a matrix whose row i is cut into `groups` words."""
    if groups == 1:
        return f"Word i holds {row} to each PE."
    return f"Word {groups}*i + g holds {row} to the {lanes} PEs from {lanes}*g on."


def follow_load(m: Module, load: stream.Interface, memories: Sequence[Memory]) -> tuple[Value, list[Value]]:
    """Track where the word on the stream `load` belongs. Returns its address, and a write enable for each memory."""
    deepest = max(memory.depth for memory in memories)
    address = Signal(range(max(deepest, 2)), name="load_address")
    at_memory_end = [address.eq(0)]
    enables = [load.valid]
    if len(memories) > 1:
        turn = Signal(len(memories), init=1, name="load_turn")  # one-hot
        enables = [named(m, load.valid & bit, f"load_into{number}") for number, bit in enumerate(turn)]
        at_memory_end.append(turn.eq(turn.rotate_left(1)))
    m.d.comb += load.ready.eq(1)
    with m.If(load.valid):
        m.d.sync += address.eq(address + 1)
    for memory, enable in zip(memories, enables, strict=True):
        with m.If(enable & (address == memory.depth - 1)):
            m.d.sync += at_memory_end
    return address, enables


def connect_loader(m: Module, load: stream.Interface, memories: Sequence[Memory]) -> None:
    """Write the words of the stream `load` into `memories`, filling one after another."""
    address, enables = follow_load(m, load, memories)
    for memory, enable in zip(memories, enables, strict=True):
        port = memory.write_port()
        m.d.comb += port.addr.eq(address)
        m.d.comb += port.data.eq(load.payload)
        m.d.comb += port.en.eq(enable)
