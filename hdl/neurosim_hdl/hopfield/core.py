"""The event-driven Hopfield core: it keeps every local field, and adds one row of weights for each flip."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed

from neurosim_hdl.circuits import count_to, delayed, index_of, named, select
from neurosim_hdl.design import Core
from neurosim_hdl.stores import NO_COLLISIONS, connect_loader

if TYPE_CHECKING:
    from neurosim_hdl.hopfield.design import HopfieldDesign


class HopfieldCore(Core["HopfieldDesign"]):
    """A `plan` is a set of PEs to flip. They go down a pipeline, lowest first: pick, address, read, add.

    The first plan is the cue's high PEs, since recall starts from the all-low state. The fields of that state
    are the rows of extra PEs, above the real ones, which are in every cue.

    Each later plan is the unstable PEs that the sweep has yet to reach. It holds as long as no field changes
    sign. When one does, the flips still in the pipeline are dropped, and the core plans again from the last
    one made. So it flips exactly what the sequential clock would, and mostly one PE straight after another.
    """

    def __init__(self, design: "HopfieldDesign") -> None:
        super().__init__(design)
        self._idle, self._settling = Signal(init=1, name="idle"), Signal(name="settling")
        self._started = Signal(name="started")  # a request was taken in the last cycle
        self._planning = Signal(name="planning")  # the pipeline is emptied, and a new plan is made
        self._plan = Signal(design.size + design.digits, name="plan", reset_less=True)
        self._state = Signal(design.size, name="state", reset_less=True)
        self._sweep = Signal(design.sweep.bits, name="sweep", reset_less=True)
        self._wants = Signal(design.size, name="wants")  # which PEs have a field that is not negative

    def elaborate(self, platform: Any) -> Module:
        m, design, state = Module(), self.design, self._state
        idle, settling, planning, plan = self._idle, self._settling, self._planning, self._plan

        # Pick. `reached` has ones from the first PE up to the picked one.
        addressing = Signal()
        group, last_group = count_to(m, design.groups, addressing, "group", restart=planning)
        free = named(m, ~addressing | last_group, "free") if design.groups > 1 else Const(1)
        mid_address = named(m, group.any(), "mid_address") if design.groups > 1 else Const(0)
        borrowed = named(m, (plan - 1)[: len(plan) + 1], "borrowed")
        picking = named(m, ~idle & ~borrowed[-1], "picking")
        reached = delayed(m, (plan ^ borrowed)[: len(plan)], "reached", free, data=True)
        m.d.sync += addressing.eq((picking | ~free) & ~planning)
        with m.If(free):
            m.d.sync += plan.eq(plan & borrowed)

        # Address and read.
        operands, falling = self._read(m, named(m, _highest(reached), "chosen"), group, mid_address)
        reading = delayed(m, addressing & ~planning, "reading")
        adding = delayed(m, reading & ~planning, "adding")
        reached = delayed(m, delayed(m, reached, "reached_read", data=True), "reached_add", data=True)
        mid_row = Const(0)
        if design.groups > 1:
            mid_row = delayed(m, delayed(m, mid_address, "mid_read"), "mid_add") & adding

        # Add, unless the plan has gone stale.
        assumed = delayed(m, self._wants, "assumed", planning, data=True)
        stale = named(m, settling & ~mid_row & (self._wants != assumed), "stale")
        committing = named(m, adding & ~stale & ~planning, "committing")
        flipping, flipped = named(m, committing & ~mid_row, "flipping"), named(m, _highest(reached), "flipped")
        fields = self._add(m, operands, falling, committing)
        with m.If(self._started):
            m.d.sync += state.eq(0)
        with m.Elif(flipping):
            m.d.sync += state.eq(state ^ flipped)

        emptying = named(m, ~(idle | picking | addressing | reading | planning), "emptying")
        ended = self._steer(m, emptying, stale, flipping & settling, reached)
        self.show(m, "local", fields, planning & ~settling | ended)
        self.show(m, "flip", Cat(self._sweep, index_of(flipped[: design.size])), flipping & settling)
        return m

    def _steer(self, m: Module, emptying: Value, stale: Value, flipping: Value, reached: Value) -> Value:
        """Takes requests, makes plans and counts sweeps. Returns the cycle after the end of a recall."""
        design, idle, settling, planning = self.design, self._idle, self._settling, self._planning
        request = design.request.split(self.request.payload)
        unstable = named(m, self._wants ^ self._state, "unstable")
        stable = named(m, ~unstable.any(), "stable")
        ahead = Signal(design.size, reset_less=True)  # the PEs that this sweep has yet to reach
        sweep = self._sweep
        drained = named(m, settling & delayed(m, emptying, "empty") & ~planning, "drained")
        swept = named(m, drained & ~stale, "swept")
        ending = named(m, drained & stable | swept & (sweep == design.sweeps - 1), "ending")

        m.d.sync += planning.eq(Mux(settling, (stale | drained) & ~ending & ~planning, emptying))
        with m.If(planning):
            m.d.sync += [self._plan.eq(unstable & ahead), settling.eq(1)]
        with m.If(flipping):
            m.d.sync += ahead.eq(~reached)
        with m.If(swept):
            m.d.sync += [ahead.eq(-1), sweep.eq(sweep + 1)]

        settled = delayed(m, stable, "settled", settling, data=True)
        m.d.comb += self.response.payload.eq(Cat(self._state, settled))
        m.d.comb += self.request.ready.eq(idle & (~self.response.valid | self.response.ready))
        m.d.sync += self._started.eq(self.request.valid & self.request.ready)
        with m.If(self.response.ready):
            m.d.sync += self.response.valid.eq(0)
        with m.If(ending):
            m.d.sync += [settling.eq(0), idle.eq(1), self.response.valid.eq(1)]
        with m.If(idle):
            skipped = request["y_first"].replicate(design.x_size) if design.x_size else Const(0, 0)
            m.d.sync += [idle.eq(~(self.request.valid & self.request.ready)), sweep.eq(0)]
            m.d.sync += self._plan.eq(Cat(request["cue"], Const(-1, design.digits)))
            m.d.sync += ahead.eq(Cat(~skipped, Const(-1, design.size)))
        return delayed(m, ending, "ended")

    def _read(self, m: Module, chosen: Value, group: Value, mid_address: Value) -> tuple[list[Signal], Value]:
        """Two cycles later: the weights of `chosen`, inverted if it falls; and whether it does."""
        design, (store,) = self.design, self.design.stores
        weights = store.place(m, NO_COLLISIONS)
        connect_loader(m, self.load, [weights])
        row = weights.read_port()
        pe = index_of(chosen)
        m.d.comb += row.addr.eq(pe * design.groups + group if design.groups > 1 else pe)

        falling = Signal(reset_less=True)
        with m.If(~mid_address):  # later in a long row, the state has already flipped
            m.d.sync += falling.eq((chosen & self._state).any() & self._settling)
        digit = delayed(m, chosen[design.size + 1 :], "digit", data=True)  # a bit for each past the lowest
        shape = signed(design.field.bits)
        operands = [Signal(shape, name=f"operand_{lane}", reset_less=True) for lane in range(design.lanes)]
        for operand, weight in zip(operands, store.field.split(row.data), strict=True):
            shifted = [weight.shift_left(design.weight_bits * (k + 1)) for k in range(len(digit))]
            m.d.sync += operand.eq(select(digit, shifted, otherwise=weight ^ falling.as_signed()))
        return operands, delayed(m, falling, "carry", data=True)

    def _add(self, m: Module, operands: list[Signal], carry: Value, enable: Value) -> Value:
        """The fields form a ring: the lowest group is updated, and moves to the top."""
        field, lanes = self.design.field, self.design.lanes
        fields = Signal(field.width, reset_less=True)
        signs = Signal(field.count, reset_less=True)
        head = named(m, fields[: lanes * field.bits], "head")
        sums = [
            named(m, (Cat(1, old) + Cat(carry, operand))[1 : 1 + field.bits], f"sum_{lane}")  # with a carry in
            for lane, (old, operand) in enumerate(zip(replace(field, count=lanes).split(head), operands, strict=True))
        ]
        with m.If(self._started):
            m.d.sync += [fields.eq(0), signs.eq(0)]
        with m.Elif(enable):
            m.d.sync += fields.eq(Cat(fields[len(head) :], *sums))
            m.d.sync += signs.eq(Cat(signs[lanes:], *(total[-1] for total in sums)))
        m.d.comb += self._wants.eq(~signs)
        return fields


def _highest(ones: Value) -> Value:
    """Of a run of ones that starts at bit 0, only the last."""
    return ones & ~Cat(ones[1:], 0)
