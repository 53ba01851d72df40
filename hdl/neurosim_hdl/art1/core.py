"""ART1: the comparison layer, and the search around it."""

from fractions import Fraction
from typing import TYPE_CHECKING, Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import Component, In, Out

from neurosim_hdl.circuits import delayed, named, total
from neurosim_hdl.design import Core
from neurosim_hdl.stores import NO_COLLISIONS, follow_load

if TYPE_CHECKING:
    from neurosim_hdl.art1.design import ART1Design  # noqa: F401


class Comparison(Component):
    """The comparison layer and its vigilance test, in integers. It takes a template in every cycle.

    Ports
    -----
    x, template : in
    common : out
        `x & template`, at once: the two-thirds rule while a category is active.
    overlap, size, resonates : out
        A cycle later: the ones in `common`, those in `template`, and whether `overlap >= vigilance * |x|`.
    """

    def __init__(self, size: int, vigilance: Fraction) -> None:
        self.vigilance = vigilance
        bits, count = size, range(size + 1)
        super().__init__(
            {"x": In(bits), "template": In(bits), "common": Out(bits)}
            | {"overlap": Out(count), "size": Out(count), "resonates": Out(1)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ones = Signal.like(self.size, name="ones")
        m.d.comb += self.common.eq(self.x & self.template)
        for count, bits in (self.overlap, self.common), (self.size, self.template), (ones, self.x):
            m.d.sync += count.eq(total(list(bits)))
        m.d.comb += self.resonates.eq(self.overlap * self.vigilance.denominator >= ones * self.vigilance.numerator)
        return m


class ART1Core(Core["ART1Design"]):
    """A search by falling choice, with resets, ends at the best of the categories that resonate.

    So the core looks at each category once. Learning is one write, which a reset cannot leave half done.
    """

    def elaborate(self, platform: Any) -> Module:
        m, design = Module(), self.design
        m.submodules.comparison = comparison = Comparison(design.size, design.vigilance)
        templates = design.stores[0].place(m, NO_COLLISIONS)
        read, write = templates.read_port(), templates.write_port()
        request = design.request.split(self.request.payload)

        idle, searching = Signal(init=1, name="idle"), Signal(name="searching")
        x = delayed(m, request["x"], "x", idle, data=True)
        learn = delayed(m, request["learn"], "learn", idle, data=True) if design.learns else 0
        address = Signal(range(max(design.capacity, 2)), reset_less=True)
        m.d.sync += address.eq(Mux(searching, address + 1, 0))

        # A cycle later the template is here. The first free one ends the search.
        index = delayed(m, address, "index", searching, data=True)
        present = named(m, searching & delayed(m, searching, "read"), "present")
        template, committed = read.data[:-1], read.data[-1]
        last = named(m, present & (~committed | (index == design.capacity - 1)), "last")
        m.d.comb += [comparison.x.eq(x), comparison.template.eq(template)]

        # Another cycle later, its choice `overlap / (1 + size)` meets the best so far, cross-multiplied.
        compared, rival = delayed(m, present & committed, "compared"), delayed(m, index, "rival", present, data=True)
        room = delayed(m, ~committed, "room", present, data=True)
        found, winner = Signal(name="found"), Signal.like(address, name="winner")
        overlap, span = comparison.overlap, named(m, comparison.size + 1, "span")
        best_overlap, best_span = Signal.like(overlap, name="best_overlap"), Signal.like(span, name="best_span")
        with m.If(compared & comparison.resonates & (~found | (overlap * best_span > best_overlap * span))):
            m.d.sync += [found.eq(1), winner.eq(rival), best_overlap.eq(overlap), best_span.eq(span)]
        self.show(m, "match", Cat(overlap, comparison.size, comparison.resonates), compared)

        # The winner's template is read again, and what it learns is written back.
        decided = delayed(m, delayed(m, last, "last_compared"), "decided")
        fetched = delayed(m, decided, "fetched")
        category = named(m, Mux(found, winner, rival), "category")
        answered = named(m, x.any() & (found | learn & room), "answered")
        learned = named(m, Mux(found, Mux(learn, comparison.common, template), x), "learned")
        m.d.comb += read.addr.eq(Mux(searching, address, category))
        storing = named(m, fetched & answered & learn, "storing")
        load_address, (loading,) = follow_load(m, self.load, [templates])
        m.d.comb += [
            write.addr.eq(Mux(storing, category, load_address)),
            write.data.eq(Mux(storing, Cat(learned, 1), self.load.payload)),
            write.en.eq(storing | loading),
        ]

        answer = design.response.split(self.response.payload)
        m.d.comb += self.request.ready.eq(idle)
        with m.If(idle):
            m.d.sync += [idle.eq(~self.request.valid), searching.eq(self.request.valid), found.eq(0)]
        with m.If(last):
            m.d.sync += searching.eq(0)
        with m.If(fetched):
            m.d.sync += answer["category"].eq(Mux(answered, category, -1))
            m.d.sync += [answer["template"].eq(Mux(answered, learned, 0)), self.response.valid.eq(1)]
        with m.If(self.response.valid & self.response.ready):
            m.d.sync += [self.response.valid.eq(0), idle.eq(1)]
        return m
