"""The order of the work: word by word, PE by PE, layer by layer."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import Component, In, Out

from neurosim_hdl.circuits import count_to, named, select
from neurosim_hdl.layers.folded.folding import Folding


class Turn(NamedTuple):
    """The PE whose turn it is."""

    pe: Value  # counted through all the layers
    layer: Value  # one-hot
    ends_layer: Value


def take_turns(m: Module, sizes: Sequence[int], step: Value) -> Turn:
    """Count through the PEs of layers of these sizes, one at each `step`, and then start again."""
    pe, _ = count_to(m, sum(sizes), step, "pe")
    layer = Signal(len(sizes), init=1, name="current_layer")
    last_pes = [Const(end - 1) for end in accumulate(sizes)]
    ends_layer = named(m, pe == select(layer[1:], last_pes[1:], last_pes[0]), "ends_layer")
    with m.If(step & ends_layer):
        m.d.sync += layer.eq(layer.rotate_left(1))
    return Turn(pe, layer, ends_layer)


class WordSequencer(Component):
    """Names the word of inputs that is read next, and the layer that reads it.

    Ports
    -----
    step : in
        The word is being read; go on to the next.
    layer : out, one-hot
    word : out
        Counted within the inputs of that layer.
    last_word : out
        The word completes a PE.
    layer_done : out
        This step completes the layer.
    """

    def __init__(self, folding: Folding) -> None:
        self.folding = folding
        super().__init__(
            {
                "step": In(1),
                "layer": Out(len(folding.stages)),
                "word": Out(folding.word.bits),
                "last_word": Out(1),
                "layer_done": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        pe_done = named(m, self.step & self.last_word, "pe_done")
        turn = take_turns(m, self.folding.sizes, pe_done)
        last_words = [Const(words - 1) for words in self.folding.words]
        m.d.comb += self.last_word.eq(self.word == select(turn.layer[1:], last_words[1:], last_words[0]))
        with m.If(self.step):
            m.d.sync += self.word.eq(Mux(self.last_word, 0, self.word + 1))
        m.d.comb += self.layer.eq(turn.layer)
        m.d.comb += self.layer_done.eq(pe_done & turn.ends_layer)
        return m
