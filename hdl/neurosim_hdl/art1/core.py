"""ART1: the comparison layer, and the search around it."""

from fractions import Fraction
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import Component, In, Out

from neurosim_hdl.art1.layout import ART1Layout
from neurosim_hdl.circuits import delayed, named, total, unit
from neurosim_hdl.design import Core
from neurosim_hdl.stores import NO_COLLISIONS, follow_load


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
        count = range(size + 1)
        super().__init__(
            {
                "x": In(size),
                "template": In(size),
                "common": Out(size),
                "overlap": Out(count),
                "size": Out(count),
                "resonates": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ones = Signal.like(self.size, name="ones")
        m.d.comb += self.common.eq(self.x & self.template)
        m.d.sync += self.overlap.eq(total(list(self.common)))
        m.d.sync += self.size.eq(total(list(self.template)))
        m.d.sync += ones.eq(total(list(self.x)))
        m.d.comb += self.resonates.eq(self.overlap * self.vigilance.denominator >= ones * self.vigilance.numerator)
        return m


class ART1Core(Core[ART1Layout]):
    """Looks at each category once, and keeps the best that resonates.

    ART1's own search, by falling choice and with resets, ends at that same category. Learning is one write,
    which a reset cannot leave half done.
    """

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design = self.design
        m.submodules.comparison = comparison = Comparison(design.size, design.vigilance)
        (store,) = design.stores
        templates = store.place(m, NO_COLLISIONS)
        read = templates.read_port()
        write = templates.write_port()
        request = design.request.split(self.request.payload)

        idle = Signal(init=1, name="idle")
        searching = Signal(name="searching")
        pattern = delayed(m, request["x"], "x", idle, data=True)
        learn = delayed(m, request["learn"], "learn", idle, data=True) if design.learns else 0
        address = Signal(range(max(design.capacity, 2)), name="address", reset_less=True)
        m.d.sync += address.eq(Mux(searching, address + 1, 0))

        # A cycle later the template is here. The first free one ends the search.
        index = delayed(m, address, "index", searching, data=True)
        present = named(m, searching & delayed(m, searching, "read"), "present")
        template = read.data[:-1]
        committed = read.data[-1]
        last = named(m, present & (~committed | (index == design.capacity - 1)), "last")
        m.d.comb += comparison.x.eq(pattern)
        m.d.comb += comparison.template.eq(template)

        # Another cycle later it has been compared, and meets the best so far.
        compared = delayed(m, present & committed, "compared")
        rival = delayed(m, index, "rival", present, data=True)
        has_room = delayed(m, ~committed, "room", present, data=True)
        choice = unit(m, "choice", "Keeps the category with the greatest choice among those that resonate.")
        found, winner = _keep_best(choice, comparison, compared, rival, forget=idle)
        self.show(m, "match", Cat(comparison.overlap, comparison.size, comparison.resonates), compared)

        # The winner's template is read again, and what it learns is written back.
        last_compared = delayed(m, last, "last_compared")
        decided = delayed(m, last_compared, "decided")
        fetched = delayed(m, decided, "fetched")
        category = named(m, Mux(found, winner, rival), "category")
        answered = named(m, pattern.any() & (found | (learn & has_room)), "answered")
        winners_template = Mux(learn, comparison.common, template)
        learned = named(m, Mux(found, winners_template, pattern), "learned")
        m.d.comb += read.addr.eq(Mux(searching, address, category))
        storing = named(m, fetched & answered & learn, "storing")
        load_address, (loading,) = follow_load(m, self.load, [templates])
        m.d.comb += write.addr.eq(Mux(storing, category, load_address))
        m.d.comb += write.data.eq(Mux(storing, Cat(learned, 1), self.load.payload))
        m.d.comb += write.en.eq(storing | loading)

        response = design.response.split(self.response.payload)
        m.d.comb += self.request.ready.eq(idle)
        with m.If(idle):
            m.d.sync += idle.eq(~self.request.valid)
            m.d.sync += searching.eq(self.request.valid)
        with m.If(last):
            m.d.sync += searching.eq(0)
        with m.If(fetched):
            m.d.sync += response["category"].eq(Mux(answered, category, -1))
            m.d.sync += response["template"].eq(Mux(answered, learned, 0))
            m.d.sync += self.response.valid.eq(1)
        with m.If(self.response.valid & self.response.ready):
            m.d.sync += self.response.valid.eq(0)
            m.d.sync += idle.eq(1)
        return m


def _keep_best(
    m: Module, comparison: Comparison, compared: Value, rival: Value, forget: Value
) -> tuple[Signal, Signal]:
    """Registers for whether any category has resonated, and for the one of those with the greatest choice.

    The choice is `overlap / (1 + size)`, and two of them are compared by cross-multiplying.
    """
    found = Signal(name="found")
    winner = Signal.like(rival, name="winner")
    span = named(m, comparison.size + 1, "span")
    best_overlap = Signal.like(comparison.overlap, name="best_overlap")
    best_span = Signal.like(span, name="best_span")
    better = comparison.overlap * best_span > best_overlap * span
    with m.If(compared & comparison.resonates & (~found | better)):
        m.d.sync += found.eq(1)
        m.d.sync += winner.eq(rival)
        m.d.sync += best_overlap.eq(comparison.overlap)
        m.d.sync += best_span.eq(span)
    with m.If(forget):
        m.d.sync += found.eq(0)
    return found, winner
