"""The event-driven Hopfield core: it keeps every local field, and adds one row of weights for each flip."""

from typing import TYPE_CHECKING, Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed

from neurosim_hdl.cores.arithmetic import delayed, index_of, select
from neurosim_hdl.design import Core
from neurosim_hdl.stores import connect_loader

if TYPE_CHECKING:
    from neurosim_hdl.designs.hopfield import HopfieldDesign  # noqa: F401


class HopfieldCore(Core["HopfieldDesign"]):
    """Loading a cue is flipping too: from the all-low state, each high PE flips, one straight after another.

    The rows that hold the all-low fields belong to extra PEs, above the real ones, that every cue sets high.
    """

    def elaborate(self, platform: Any) -> Module:
        m, design = Module(), self.design
        size, rows = design.size, design.size + design.digits
        request = design.request.split(self.request.payload)

        idle, loading, settling = Signal(init=1), Signal(), Signal()
        state = Signal(rows, reset_less=True)
        ahead = Signal(rows, reset_less=True)  # the PEs that this sweep, or this cue, has still to look at
        chosen = Signal(rows, reset_less=True)  # one bit: the PE whose row is being added
        sweep = Signal(range(design.sweeps + 1), reset_less=True)
        first = Signal(size, reset_less=True)  # the PEs of the first sweep
        flipping, loaded = Signal(), Signal()
        fields, wants, accepting, drained = self._datapath(m, flipping, chosen, state, clear=idle)

        unstable, candidates, borrowed = Signal(size), Signal(rows), Signal(rows + 1)
        m.d.comb += [
            unstable.eq(wants ^ state),
            candidates.eq(ahead & (unstable | loading.replicate(rows))),
            borrowed.eq(candidates - 1),  # differs from `candidates` up to the lowest of them
        ]
        found, deciding = ~borrowed[-1], settling & drained
        finished = deciding & (~unstable.any() | (sweep == design.sweeps))
        m.d.comb += [
            self.request.ready.eq(idle),
            self.response.payload.eq(Cat(state[:size], delayed(m, ~unstable.any(), "settled"))),
            flipping.eq(found & (loading & accepting | deciding & (sweep != design.sweeps))),
        ]

        with m.If(flipping):
            lowest = candidates & ~borrowed
            m.d.sync += [chosen.eq(lowest), state.eq(state ^ lowest)]
            m.d.sync += ahead.eq(ahead & ~(candidates ^ borrowed))
        with m.Elif(deciding):
            m.d.sync += [ahead.eq(-1), sweep.eq(sweep + 1)]
        with m.If(loading & ~found):
            m.d.sync += [loading.eq(0), settling.eq(1), loaded.eq(1), ahead.eq(first)]
        with m.If(deciding):
            m.d.sync += loaded.eq(0)
        with m.If(finished):
            m.d.sync += [settling.eq(0), self.response.valid.eq(1)]
        with m.If(self.response.valid & self.response.ready):
            m.d.sync += [self.response.valid.eq(0), idle.eq(1)]
        with m.If(idle):
            skipped = request["y_first"].replicate(design.x_size) if design.x_size else Const(0, 0)
            m.d.sync += [idle.eq(~self.request.valid), loading.eq(self.request.valid), state.eq(0)]
            m.d.sync += [ahead.eq(Cat(request["cue"], Const(-1, design.digits))), sweep.eq(0)]
            m.d.sync += first.eq(Cat(~skipped, Const(-1, size)))

        self.show(m, "local", fields, deciding & loaded | delayed(m, finished, "ended"))
        self.show(m, "flip", index_of(chosen), delayed(m, flipping & settling, "flipped"))
        return m

    def _datapath(
        self, m: Module, start: Value, chosen: Value, state: Value, clear: Value
    ) -> tuple[Value, Value, Value, Value]:
        """Adds the row of `chosen`, or subtracts it if that PE is now low: address, read, then add.

        Returns the fields, which PEs want to be high, whether a row may start, and whether all are done.
        """
        design, (store,) = self.design, self.design.stores
        lanes, bits = design.lanes, design.field.bits
        weights = store.place(m)
        connect_loader(m, self.load, [weights])

        group = Signal(range(max(design.groups, 2)))
        addressing = Signal()
        accepting = ~addressing | (group == design.groups - 1) if design.groups > 1 else Const(1)
        m.d.sync += [addressing.eq(start | ~accepting), group.eq(Mux(accepting, 0, group + 1))]
        row = weights.read_port()
        m.d.comb += row.addr.eq(
            index_of(chosen) * design.groups + group if design.groups > 1 else index_of(chosen)
        )

        reading = delayed(m, addressing, "reading")
        falling = delayed(m, ~(chosen & state).any(), "falling")
        digit = delayed(m, chosen[design.size + 1 :], "digit")  # one bit for each digit past the lowest
        operands = [Signal(signed(bits), name=f"operand_{lane}", reset_less=True) for lane in range(lanes)]
        for operand, weight in zip(operands, store.field.split(row.data), strict=True):
            shifted = [weight.shift_left(design.weight_bits * (k + 1)) for k in range(len(digit))]
            m.d.sync += operand.eq(select(digit, shifted, otherwise=weight ^ falling.as_signed()))

        # The fields form a ring: the lowest group is updated, and moves to the top.
        adding, carry = delayed(m, reading, "adding"), delayed(m, falling, "carry")
        fields, wants = (
            Signal(design.field.width, reset_less=True),
            Signal(design.field.count, reset_less=True),
        )
        sums = [Signal(bits, name=f"sum_{lane}") for lane in range(lanes)]
        for total, field, operand in zip(sums, design.field.split(fields), operands, strict=False):
            m.d.comb += total.eq((Cat(carry, field) + Cat(carry, operand))[1:])  # one adder, with a carry in
        with m.If(clear):
            m.d.sync += [fields.eq(0), wants.eq(0)]
        with m.Elif(adding):
            m.d.sync += fields.eq(Cat(fields[lanes * bits :], *sums))
            m.d.sync += wants.eq(Cat(wants[lanes:], *(total[-1] for total in sums)))
        return (
            fields,
            ~wants[: design.size],
            accepting,
            delayed(m, ~(start | addressing | reading), "drained"),
        )
