"""The RAMs that hold the weights, the biases and the gains."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib import stream
from amaranth.lib.wiring import Component, In, Out

from neurosim_hdl.circuits import count_to, delayed, named, packed, select
from neurosim_hdl.layers.folded.folding import Folding, WeightBank
from neurosim_hdl.stores import NO_COLLISIONS, follow_load


class Parameters(Component):
    """Holds the weights, the biases and any gains, and takes new ones from the stream `load`.

    Ports
    -----
    load : in, ready/valid stream
    advance : in
        While it is low, the outputs are held.
    step, layer : in
        From the sequencer.
    weights : out
        The word for the step of one advance ago.
    pe : in
        Counted through all the layers.
    bias, gain : out
        Those of `pe`, one advance later. There is no `gain` unless a layer has gains.
    """

    def __init__(self, folding: Folding) -> None:
        self.folding = folding
        ports = {
            "load": In(stream.Signature(max(store.field.width for store in folding.loadable))),
            "advance": In(1),
            "step": In(1),
            "layer": In(len(folding.stages)),
            "weights": Out(folding.weights.width),
            "pe": In(folding.pe.bits),
            "bias": Out(folding.biases.field.shape),
        }
        if folding.gains:
            ports["gain"] = Out(folding.gains.field.shape)
        super().__init__(ports)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        banks = self.folding.banks
        first_bank, *other_banks = banks
        addresses = [self._next_address(m, bank) for bank in banks]
        addresses += [self.pe] * (len(self.folding.loadable) - len(banks))
        words = self._read(m, addresses)

        were_read = [
            delayed(m, self._in_use(bank), f"{bank.store.name}_were_read", self.advance) for bank in other_banks
        ]
        choices = [self._weights(bank, words[bank.store.name]) for bank in other_banks]
        otherwise = self._weights(first_bank, words[first_bank.store.name])
        m.d.comb += self.weights.eq(select(Cat(were_read), choices, otherwise))
        m.d.comb += self.bias.eq(words["biases"])
        if self.folding.gains:
            m.d.comb += self.gain.eq(words["gains"])
        return m

    def _in_use(self, bank: WeightBank) -> Value:
        return self.layer[bank.layers.start : bank.layers.stop].any()

    def _next_address(self, m: Module, bank: WeightBank) -> Value:
        name = bank.store.name
        reading = named(m, self.step & self._in_use(bank), f"{name}_reading")
        address, _ = count_to(m, len(bank.store.values), reading, f"{name}_address")
        return address

    def _read(self, m: Module, addresses: list[Value]) -> dict[str, Value]:
        """Place the memories. Returns, by its name, the word of each at its address."""
        stores = self.folding.loadable
        memories = [store.place(m, NO_COLLISIONS) for store in stores]
        load_address, enables = follow_load(m, self.load, memories)
        words = {}
        for store, memory, address, loading in zip(stores, memories, addresses, enables, strict=True):
            reader = memory.read_port()
            writer = memory.write_port()
            m.d.comb += writer.data.eq(self.load.payload)
            m.d.comb += writer.en.eq(loading)
            if store.in_spram:  # it has one address for reading and writing
                m.d.comb += reader.addr.eq(Mux(loading, load_address, address))
                m.d.comb += reader.en.eq(self.advance & ~loading)
                m.d.comb += writer.addr.eq(reader.addr)
            else:
                m.d.comb += reader.addr.eq(address)
                m.d.comb += reader.en.eq(self.advance)
                m.d.comb += writer.addr.eq(load_address)
            words[store.name] = reader.data
        return words

    def _weights(self, bank: WeightBank, word: Value) -> Value:
        """A stored word, as the multipliers take it."""
        weights = bank.store.field.split(word)
        if bank.one_bit:
            weights = [Cat(Const(1), ~bit).as_signed() for bit in weights]
        return packed(self.folding.weights, weights)
