"""A connection with fixed weights: each event adds its source's row of weights into the ring of sums."""

from collections.abc import Sequence
from dataclasses import replace

from amaranth import Cat, Const, Mux, Signal, Value

from neurosim_hdl.circuits import delayed, named, unit
from neurosim_hdl.fabric.events import QUEUE_STAGES, SourceEvent, SourceQueue
from neurosim_hdl.fabric.machine import Machine
from neurosim_hdl.fabric.memories import READ_STAGES, part_of, word_and_part
from neurosim_hdl.fabric.pipeline import Lane, Pipeline
from neurosim_hdl.fabric.ring import RING_STAGES, Ring
from neurosim_hdl.fabric.rows import Rows
from neurosim_hdl.frames import Field, ceil_div
from neurosim_hdl.operators import ALWAYS, product, times


class Delivery:
    """The source's scan calls `hear`, the sequencer runs `deliver`, and the target's scan calls `sums`.

    An event is a spike, and then the ring holds whole sums. Or it is a change in a level, and then the ring holds
    changes in the sums, which are added up from tick to tick.
    """

    def __init__(self, machine: Machine, rows: Rows) -> None:
        self.machine = machine
        self.wiring = rows
        self.name = rows.label
        source = rows.source
        purpose = f"For each event from {source.label}, adds its row of weights to the sums of {rows.target.label}."
        self.m = unit(machine.top, self.name, purpose)
        target = rows.target
        events = Field.holding(f"{self.name}_queue", source.width, rows.event_extremes)
        self._queue = SourceQueue(machine, self.m, events, source.words)

        field = Field.holding(f"{self.name}_ring", target.lanes, rows.sum_extremes)
        repeats = [distance for distance in (1, 2) if not rows.is_dense or distance % target.rounds == 0]
        self.ring = Ring(machine, self.m, field, target.rounds * rows.depth, rows.banks, repeats)
        self._sums = replace(field, name=f"{self.name}_totals", count=target.width)
        self._adds_up = not rows.carries_spikes and rows.depth > 1  # a ring of one tick simply keeps its sums
        self.words_read = Signal(32, name=f"{self.name}_words_read", reset_less=True)  # in this tick
        self.lead = RING_STAGES + self._adds_up  # the stages that `sums` looks back

    @property
    def needs_previous(self) -> bool:
        return not self.wiring.carries_spikes

    @property
    def needs_wipe(self) -> bool:
        """The target's scan empties a ring of spikes that holds just one tick."""
        return not self.wiring.carries_spikes or self.wiring.depth > 1

    def hear(self, lane: Lane, outputs: Sequence[Value], previous: Sequence[Value]) -> None:
        """Queue the events in one word of the source's outputs."""
        lane = lane.branch(f"{self.name}_hear")
        if self.needs_previous:
            pairs = enumerate(zip(outputs, previous, strict=True))
            outputs = [lane.register(now - before, f"change{place}") for place, (now, before) in pairs]
            lane.step()
        self._queue.push(lane, outputs)

    def deliver(self) -> None:
        """A task that takes a cycle for each word of each event's row."""
        m = self.m
        more = Signal(name=f"{self.name}_more")  # whether the row goes on after this word
        advance = named(m, ~more, f"{self.name}_advance")
        event = self._queue.drain(self.machine.go, advance)
        event, start, last_column = self._find_row(event, advance)

        valid = delayed(m, event.valid, f"{self.name}_row_valid", advance)
        ended = delayed(m, event.is_end & advance, f"{self.name}_ended")
        value = delayed(m, event.value, f"{self.name}_row_value", advance, data=True)
        address, column = self._walk_row(event.valid, start, last_column, more)

        lane = Lane(Pipeline(m, f"{self.name}_row", valid), f"{self.name}_row")
        self._add_word(lane, address, column, value)
        # The end comes a cycle behind the last word, which has `lane.stage` cycles to go.
        done = Pipeline(m, f"{self.name}_ended", ended).valid(lane.stage - 1)
        cycles = QUEUE_STAGES + (not self.wiring.is_dense) + lane.stage
        self._time(done, cycles)
        self.machine.wait(done, cycles, self.name)

    def _time(self, done: Value, fixed_cycles: int) -> None:
        """For the probe: the cycles from the start to `done`, but for those that any delivery takes."""
        m = self.m
        timer = Signal.like(self.words_read, name=f"{self.name}_timer")
        m.d.sync += timer.eq(Mux(self.machine.go, 1 - fixed_cycles, timer + 1))
        with m.If(self.machine.begin):
            m.d.sync += self.words_read.eq(0)
        with m.If(done):
            m.d.sync += self.words_read.eq(timer)

    def sums(self, lane: Lane) -> list[Value]:
        """What this connection gives in this tick to the PEs that are at the lane's stage of the target's scan."""
        rows = self.wiring
        target = rows.target
        lane = lane.branch(f"{self.name}_take").earlier(self._adds_up)
        parts = ceil_div(target.lanes, target.width)
        early = lane.earlier(RING_STAGES)
        group, _ = word_and_part(early.index, parts, target.rounds)
        self.ring.read(early, Cat(self.machine.phase(rows.depth), group))

        part: Value = Const(0)
        if parts > 1:
            _, part = word_and_part(lane.index, parts, target.rounds)
        if rows.carries_spikes or self._adds_up:
            self.ring.clear(lane, self._is_last_part(lane, part, parts))
        sums = part_of(self.ring.sums, part, target.width)
        return self._added_up(lane, sums) if self._adds_up else sums

    def _is_last_part(self, lane: Lane, part: Value, parts: int) -> Value:
        """Whether the scan is taking the last that it needs from a word of the ring."""
        target = self.wiring.target
        if parts == 1:
            return ALWAYS
        if target.rounds == 1:
            return lane.is_last
        return part.all() | lane.is_last if target.words % parts else part.all()

    def _added_up(self, lane: Lane, changes: Sequence[Value]) -> list[Value]:
        """The running totals of `changes`, a stage later."""
        bank = self.machine.bank(self.m, self._sums, self.wiring.target.words)
        totals = []
        for place, (before, change) in enumerate(zip(bank.fetch(lane, "before"), changes, strict=True)):
            total = Signal(self._sums.shape, name=f"{self.name}_total{place}", reset_less=True)
            lane.m.d.sync += total.eq(Mux(self.machine.is_tick_0, 0, before + change))
            totals.append(total)
        lane.step()
        bank.write(lane, lane.index, totals)
        return list(totals)

    def _find_row(self, event: SourceEvent, advance: Value) -> tuple[SourceEvent, Value, Value]:
        """The event, with the address of its row and the number of that row's last word."""
        rows = self.wiring
        if rows.is_dense:
            return event, times(event.source, rows.target.rounds), Const(rows.target.rounds - 1)
        (start,) = self.machine.loaded(f"{self.name}_starts").read_when(advance, event.source)
        (last_column,) = self.machine.loaded(f"{self.name}_ends").read_when(advance, event.source)
        later = (delayed(self.m, part, f"{self.name}_found_{name}", advance) for name, part in event._asdict().items())
        return SourceEvent(*later), start, last_column

    def _walk_row(self, valid: Value, start: Value, last_column: Value, more: Signal) -> tuple[Value, Value]:
        """Count through a row, while `more` holds the next event back. Returns each word's address and number."""
        m = self.m
        address = Signal(range(max(self.wiring.words, 2)), name=f"{self.name}_address", reset_less=True)
        m.d.sync += address.eq(start)
        if isinstance(last_column, Const) and last_column.value == 0:
            m.d.comb += more.eq(0)
            return address, Const(0)
        column = Signal(last_column.shape(), name=f"{self.name}_column", reset_less=True)
        if isinstance(last_column, Const):
            m.d.sync += more.eq(valid)
        else:
            m.d.sync += more.eq(valid & last_column.any())
            last_column = delayed(m, last_column, f"{self.name}_last_column", ~more, data=True)
        m.d.sync += column.eq(0)
        with m.If(more):
            following = named(m, column + 1, f"{self.name}_next_column")
            m.d.sync += address.eq(address + 1)
            m.d.sync += column.eq(following)
            m.d.sync += more.eq(following != last_column)
        return address, column

    def _add_word(self, lane: Lane, address: Value, column: Value, value: Value) -> None:
        """Add one word of a row into the ring. Its targets are read first, and its weights just in time."""
        rows = self.wiring
        kept_address = lane.keep(address, "address")
        kept_column = lane.keep(column, "column")
        kept_value = lane.keep(value, "value")
        groups = self._read(lane, "targets", address) if rows.names_targets else None
        delays = None if rows.has_one_delay else self._read(lane, "delays", address)
        if groups or delays:
            lane.step(READ_STAGES)

        weights = self._read(lane, "weights", kept_address())
        if rows.event_extremes != (0, 1):  # else every event is a 1
            factor = lane.register(lane.register(kept_value(), "early_factor"), "factor")  # beside the weights
            products = enumerate(product(weight, factor) for weight in weights)
            weights = [lane.register(term, f"product{place}") for place, term in products]
            groups = groups and [lane.register(group, f"group{place}") for place, group in enumerate(groups)]
            delays = delays and [lane.register(delay, f"delay{place}") for place, delay in enumerate(delays)]
            lane.step()

        slots = [self._slot(delay) for delay in delays] if delays else [self._slot(Const(rows.longest_delay - 1))]
        if groups is None:
            groups = [kept_column() if rows.is_dense else Const(0)]
        addresses = [Cat(slots[bank % len(slots)], groups[bank % len(groups)]) for bank in range(rows.banks)]
        lane.step(RING_STAGES)
        self.ring.add(lane, addresses, weights)

    def _read(self, lane: Lane, role: str, address: Value) -> list[Value]:
        """A word of one of the connection's memories, as it is seen `READ_STAGES` later."""
        numbers = self.machine.loaded(f"{self.name}_{role}").read(lane, address)
        return [lane.register(number, f"{role}{place}") for place, number in enumerate(numbers)]

    def _slot(self, wait: Value) -> Value:
        """The slot of the tick that is `wait` after this one."""
        now = self.machine.phase(self.wiring.depth)
        if not len(now):
            return now
        later = (now + wait)[: len(now)]
        if self.wiring.carries_spikes:
            return later
        return Mux(self.machine.is_tick_1, now, later)  # the levels of tick 0 have been there for ever
