"""The event-driven Hopfield core: it keeps every local field, and adds one row of weights for each flip."""

from dataclasses import replace
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed

from neurosim_hdl.circuits import count_to, delayed, index_of, named, select, unit
from neurosim_hdl.design import Core
from neurosim_hdl.hopfield.layout import HopfieldLayout
from neurosim_hdl.stores import NO_COLLISIONS, connect_loader


class HopfieldCore(Core[HopfieldLayout]):
    """Recalls from a cue. It keeps every local field, and adds a row of weights to them for each PE that flips.

    A `plan` is a set of PEs to flip. They go down a pipeline, lowest first: pick, address, read, add.

    The first plan is the cue's high PEs, since recall starts from the all-low state. The fields of that state
    are the rows of extra PEs, above the real ones, which are in every cue.

    Each later plan is the unstable PEs that the sweep has yet to reach. It holds as long as no field changes
    sign. When one does, the flips still in the pipeline are dropped, and the core plans again from the last
    one made. So it flips exactly what the sequential clock would, and mostly one PE straight after another.
    """

    def __init__(self, design: HopfieldLayout) -> None:
        super().__init__(design)
        self._idle = Signal(init=1, name="idle")
        self._settling = Signal(name="settling")  # the cue is in, and PEs are being updated
        self._started = Signal(name="started")  # a request was taken in the last cycle
        self._planning = Signal(name="planning")  # the pipeline is emptied, and a new plan is made
        self._plan = Signal(design.size + design.digits, name="plan", reset_less=True)
        self._state = Signal(design.size, name="state", reset_less=True)
        self._sweep = Signal(design.sweep.bits, name="sweep", reset_less=True)
        self._wants_high = Signal(design.size, name="wants")  # which PEs have a field that is not negative

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design = self.design
        planning = self._planning
        settling = self._settling
        long_rows = design.groups > 1
        control = unit(m, "control", "Takes requests, plans which PEs flip next, counts sweeps and ends the recall.")
        reader = unit(m, "reader", "Holds the weights, and reads the row of the PE that flips, inverted if it falls.")
        adder = unit(m, "adder", "Holds the local fields and their signs, and adds a row of weights to them.")

        # Pick. Subtracting 1 finds the plan's lowest PE, and `reached` has ones from the first PE up to that one.
        addressing = Signal(name="addressing")
        group, last_group = count_to(m, design.groups, addressing, "group", restart=planning)
        may_pick = named(m, ~addressing | last_group, "free") if long_rows else Const(1)
        mid_address = named(m, group.any(), "mid_address") if long_rows else Const(0)
        borrowed = named(m, (self._plan - 1)[: len(self._plan) + 1], "borrowed")
        picking = named(m, ~self._idle & ~borrowed[-1], "picking")
        reached = delayed(m, (self._plan ^ borrowed)[: len(self._plan)], "reached", may_pick, data=True)
        m.d.sync += addressing.eq((picking | ~may_pick) & ~planning)
        with control.If(may_pick):
            control.d.sync += self._plan.eq(self._plan & borrowed)

        # Address and read.
        chosen = named(m, _highest(reached), "chosen")
        operands, falling = self._read(reader, chosen, group, mid_address)
        reading = delayed(m, addressing & ~planning, "reading")
        adding = delayed(m, reading & ~planning, "adding")
        reached_at_read = delayed(m, reached, "reached_read", data=True)
        reached_at_add = delayed(m, reached_at_read, "reached_add", data=True)
        mid_row = Const(0)
        if long_rows:
            mid_read = delayed(m, mid_address, "mid_read")
            mid_row = delayed(m, mid_read, "mid_add") & adding

        # Add, unless the plan has gone stale.
        assumed = delayed(m, self._wants_high, "assumed", planning, data=True)
        stale = named(m, settling & ~mid_row & (self._wants_high != assumed), "stale")
        committing = named(m, adding & ~stale & ~planning, "committing")
        flipping = named(m, committing & ~mid_row, "flipping")
        flipped = named(m, _highest(reached_at_add), "flipped")
        fields = self._add(adder, operands, falling, committing)
        with m.If(self._started):
            m.d.sync += self._state.eq(0)
        with m.Elif(flipping):
            m.d.sync += self._state.eq(self._state ^ flipped)

        emptying = named(m, ~(self._idle | picking | addressing | reading | planning), "emptying")
        ended = self._control(control, emptying, stale, flipping & settling, reached_at_add)
        self.show(m, "local", fields, (planning & ~settling) | ended)
        self.show(m, "flip", Cat(self._sweep, index_of(flipped[: design.size])), flipping & settling)
        return m

    def _control(self, m: Module, emptying: Value, stale: Value, flipping: Value, reached: Value) -> Value:
        """Takes requests, makes plans and counts sweeps. Returns a flag for the cycle after the end of a recall."""
        design = self.design
        planning = self._planning
        settling = self._settling
        request = design.request.split(self.request.payload)
        unstable = named(m, self._wants_high ^ self._state, "unstable")
        stable = named(m, ~unstable.any(), "stable")
        ahead = Signal(design.size, name="ahead", reset_less=True)  # the PEs that this sweep has yet to reach
        drained = named(m, settling & delayed(m, emptying, "empty") & ~planning, "drained")
        swept = named(m, drained & ~stale, "swept")
        ending = named(m, (drained & stable) | (swept & (self._sweep == design.sweeps - 1)), "ending")

        replanning = (stale | drained) & ~ending & ~planning
        m.d.sync += planning.eq(Mux(settling, replanning, emptying))
        with m.If(planning):
            m.d.sync += self._plan.eq(unstable & ahead)
            m.d.sync += settling.eq(1)
        with m.If(flipping):
            m.d.sync += ahead.eq(~reached)
        with m.If(swept):
            m.d.sync += ahead.eq(-1)
            m.d.sync += self._sweep.eq(self._sweep + 1)

        settled = delayed(m, stable, "settled", settling, data=True)
        m.d.comb += self.response.payload.eq(Cat(self._state, settled))
        m.d.comb += self.request.ready.eq(self._idle & (~self.response.valid | self.response.ready))
        m.d.sync += self._started.eq(self.request.valid & self.request.ready)
        with m.If(self.response.ready):
            m.d.sync += self.response.valid.eq(0)
        with m.If(ending):
            m.d.sync += settling.eq(0)
            m.d.sync += self._idle.eq(1)
            m.d.sync += self.response.valid.eq(1)
        with m.If(self._idle):
            skipped = request["y_first"].replicate(design.x_size) if design.x_size else Const(0, 0)
            m.d.sync += self._idle.eq(~(self.request.valid & self.request.ready))
            m.d.sync += self._sweep.eq(0)
            m.d.sync += self._plan.eq(Cat(request["cue"], Const(-1, design.digits)))
            m.d.sync += ahead.eq(Cat(~skipped, Const(-1, design.size)))
        return delayed(m, ending, "ended")

    def _read(self, m: Module, chosen: Value, group: Value, mid_address: Value) -> tuple[list[Signal], Value]:
        """Two cycles later: the weights of the one-hot PE `chosen`, inverted if it falls; and whether it does."""
        design = self.design
        (store,) = design.stores
        weights = store.place(m, NO_COLLISIONS)
        connect_loader(m, self.load, [weights])
        row = weights.read_port()
        pe = index_of(chosen)
        m.d.comb += row.addr.eq(pe * design.groups + group if design.groups > 1 else pe)

        falling = Signal(name="falling", reset_less=True)
        with m.If(~mid_address):  # later in a long row, the state has already flipped
            m.d.sync += falling.eq((chosen & self._state).any() & self._settling)
        upper_digit = delayed(m, chosen[design.size + 1 :], "digit", data=True)  # one-hot, or 0 for other rows
        operands = []
        for lane, weight in enumerate(store.field.split(row.data)):
            operand = Signal(signed(design.field.bits), name=f"operand_{lane}", reset_less=True)
            shifted = [weight.shift_left(design.weight_bits * place) for place in range(1, design.digits)]
            m.d.sync += operand.eq(select(upper_digit, shifted, otherwise=weight ^ falling.as_signed()))
            operands.append(operand)
        return operands, delayed(m, falling, "carry", data=True)

    def _add(self, m: Module, operands: list[Signal], carry: Value, enable: Value) -> Value:
        """Adds `operands` and `carry` to a group of fields, and returns all the fields.

        They form a ring: the lowest group is updated, and moves to the top.
        """
        field = self.design.field
        lanes = self.design.lanes
        fields = Signal(field.width, name="fields", reset_less=True)
        signs = Signal(field.count, name="signs", reset_less=True)
        head = named(m, fields[: lanes * field.bits], "head")
        old_fields = replace(field, count=lanes).split(head)
        sums = []
        for lane, (old, operand) in enumerate(zip(old_fields, operands, strict=True)):
            with_carry_in = Cat(1, old) + Cat(carry, operand)
            sums.append(named(m, with_carry_in[1 : 1 + field.bits], f"sum_{lane}"))
        with m.If(self._started):
            m.d.sync += fields.eq(0)
            m.d.sync += signs.eq(0)
        with m.Elif(enable):
            m.d.sync += fields.eq(Cat(fields[len(head) :], *sums))
            m.d.sync += signs.eq(Cat(signs[lanes:], *(lane_sum[-1] for lane_sum in sums)))
        m.d.comb += self._wants_high.eq(~signs)
        return fields


def _highest(ones: Value) -> Value:
    """Of a run of ones that starts at bit 0, only the last."""
    return ones & ~Cat(ones[1:], 0)
