"""`neurosim.lowering.learning` in circuits: after its target has fired, a connection's slots come by again."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple, TypeAlias

from amaranth import Const, Mux, Value

from neurosim.arrays import Array
from neurosim.fixed.draws import DRAW_BITS, WEIGHT_ROUNDING
from neurosim.fixed.store import is_stochastic
from neurosim.lowering.firing import STOCHASTIC
from neurosim.lowering.learning import IF_POSITIVE, LEAF, OTHERWISE
from neurosim.lowering.neurons.stochastic import CERTAIN
from neurosim.lowering.plan import Learning
from neurosim.network.connections import TEACH
from neurosim.network.polynomial import Signals
from neurosim_hdl.circuits import apply_overflow, exceeds, packed, plus, positive, unit
from neurosim_hdl.fabric.datapath import Datapath
from neurosim_hdl.fabric.gather import Gather
from neurosim_hdl.fabric.memories import Bank
from neurosim_hdl.fabric.neurons import is_high
from neurosim_hdl.fabric.pipeline import Lane
from neurosim_hdl.fabric.storing import divided, rounded
from neurosim_hdl.frames import Field
from neurosim_hdl.operators import ALWAYS, both, choose, is_constant, product, signed, sum_of, times

Polynomial: TypeAlias = dict[tuple[str, ...], int]  # the names of a term's factors -> its coefficient
Show: TypeAlias = Callable[[Value, Value], None]  # takes a word of a probe, and whether it is valid


class _RoundingDraw(NamedTuple):
    bits: Value
    stage: int  # the one that has them


class Learner:
    """The target's scan calls `note`, and then the sequencer runs `learn`."""

    def __init__(self, gather: Gather, weights: Bank, rule: Learning, program: Array) -> None:
        self.gather = gather
        self.machine = gather.machine
        self.slots = gather.wiring
        self.name = gather.name
        purpose = f"Updates the weights of the connection {self.name} by its rule, once its target has fired."
        self.m = unit(self.machine.top, f"{self.name}_learning", purpose)
        self.rule = rule
        self._weights = weights
        self._program = program.tolist()
        self._polynomials = _polynomials(rule, self._program)
        self._factors = {name for polynomial in self._polynomials for term in polynomial for name in term}
        self._notes: dict[str, Bank] = {}

    def note(self, pes: Sequence[Datapath], outputs: Sequence[Value]) -> None:
        """Keep what the rule needs to know of a word of PEs that has just fired."""
        for name in sorted(self._factors - {"x", "w"}):
            lanes = [pe.branch(f"{self.name}_note{pe.place}") for pe in pes]
            rows = zip(pes, lanes, outputs, strict=True)
            self._write_note(lanes[0], name, [self._signal(name, *row) for row in rows])
        if not is_constant(pes[0].struck(), 1):
            self._write_note(pes[0], "struck", [pe.struck() for pe in pes])

    def learn(self, show: Show) -> None:
        """A task that updates a slot's weights in each cycle. In tick 0 it writes those that were given."""
        with self.machine.for_each(self.m, self.slots.words, f"{self.name}_learn") as lane:
            slot = self.gather.walk(lane)
            word = lane.keep(slot.word, "word")
            x = lane.keep(slot.x, "x")
            draw = self._draw(lane, slot.word)
            noted = {name: bank.read(lane, word()) for name, bank in self._notes.items()}
            lane.step()
            signals = {name: [lane.register(value, name) for value in values] for name, values in noted.items()}
            lane.step()

            width = self.slots.target.width
            present = self.gather.per_slot(lane, "present", self.slots.in_slots(1), "1 where a slot has a synapse.")
            fired = [both(*pair) for pair in zip(present, signals.pop("struck", [ALWAYS] * width), strict=True)]
            signals["w"] = self._weights.fetch(lane, "w")
            if "x" in self._factors:
                signals["x"] = self._traces(lane, x(), fired) if self.rule.lagged else [x()] * width

            paths = [lane.branch(f"{lane.name}{place}") for place in range(width)]
            weights = [
                self._new_weight(path, {name: values[place] for name, values in signals.items()}, fired[place], draw)
                for place, path in enumerate(paths)
            ]
            end = paths[0]
            pairs = zip(self.gather.given.fetch(end, "given"), weights, strict=True)
            self._weights.write(end, end.index, [Mux(self.machine.is_tick_0, *pair) for pair in pairs])
            show(packed(self.slots.weights, weights), end.valid)

    def _signal(self, name: str, pe: Datapath, lane: Lane, output: Value) -> Value:
        """One of `Signals`. A lagged rule sees the PE as it was before it fired."""
        if name == "y":
            return pe.sum(TEACH)
        if name == "distance":
            return _distance(pe, lane, pe.sum(TEACH), self.rule.columns)
        if name == "p" and pe.plan.constants.kind == STOCHASTIC:
            chance = pe.recall(pe.layer.variables["state"]) if self.rule.lagged else pe.latest["state"]()
            extra_bits = pe.plan.constants.extra_draw_bits
            return plus(chance, 1 << extra_bits >> 1)[extra_bits:]
        if self.rule.lagged:
            output = pe.recall(pe.layer.output)
        if name == "o":
            return output
        return times(is_high(pe, output), CERTAIN if name == "p" else 1)

    def _write_note(self, lane: Lane, name: str, values: Sequence[Value]) -> None:
        shape = reduce(lambda left, right: Mux(0, left, right), values).shape()  # one that holds them all
        field = Field(f"{self.name}_{name}s", len(values), max(shape.width, 1), shape.signed)
        self._notes[name] = self.machine.bank(self.m, field, self.slots.target.words)
        self._notes[name].write(lane, lane.index, values)

    def _draw(self, lane: Lane, word: Value) -> _RoundingDraw:
        """The draw that rounds a slot's one weight. It is 0 unless the rounding is stochastic."""
        if not is_stochastic(self.rule.store.rounder):
            return _RoundingDraw(Const(0, DRAW_BITS), lane.stage)
        pe = plus(word, self.slots.target.plan.first)
        number = Const(self.slots.link.first) if self.slots.words == 1 else plus(lane.index, self.slots.link.first)
        bits = self.machine.draw16(lane, WEIGHT_ROUNDING, pe, number)
        return _RoundingDraw(bits, lane.stage)

    def _traces(self, lane: Lane, x: Value, fired: Sequence[Value]) -> list[Value]:
        """What each synapse had latched when its PE last fired. Those that fire now take `x` for the next time."""
        field = Field.holding(f"{self.name}_traces", len(fired), [*self.slots.source.extremes, 0])
        bank = self.machine.bank(self.m, field, self.slots.words)
        traces = bank.fetch(lane, "trace")
        kept = [choose(fires, x, trace) for fires, trace in zip(fired, traces, strict=True)]
        bank.write(lane, lane.index, [Mux(self.machine.is_tick_0, 0, trace) for trace in kept])
        return traces

    def _new_weight(self, lane: Lane, signals: Mapping[str, Value], fired: Value, draw: _RoundingDraw) -> Value:
        rule = self.rule
        old = lane.keep(signals["w"], "w")
        learns = lane.keep(both(fired, self.machine.divides_tick(rule.every)), "learns")
        kept_draw = lane.keep(draw.bits, "draw", since=draw.stage)
        moved = rounded(lane, self._evaluate(lane, signals), rule.store, "moved", kept_draw)
        weight = apply_overflow(lane.wire(_clipped(moved, rule), "clipped"), rule.store.rounder)
        return lane.latch(choose(learns(), weight, old()), "weight")

    def _evaluate(self, lane: Lane, signals: Mapping[str, Value]) -> Value:
        """A stage for the products of signals, one for the sums of all the nodes, and one to choose a leaf."""
        products: dict[tuple[str, ...], Value] = {(): Const(1)}
        for term in sorted({term for polynomial in self._polynomials for term in polynomial if term}):
            products[term] = lane.register(reduce(product, [signals[name] for name in term]), "_".join(term))
        lane.step()

        sums = []
        for node, polynomial in enumerate(self._polynomials):
            terms = [times(products[term], coefficient) for term, coefficient in polynomial.items()]
            sums.append(signed(lane.register(sum_of(terms), f"node{node}")))
        lane.step()

        def chosen(node: int) -> Value:
            if_positive = self._program[node][IF_POSITIVE]
            otherwise = self._program[node][OTHERWISE]
            if if_positive == LEAF:
                return sums[node]
            return Mux(positive(sums[node]), chosen(if_positive), chosen(otherwise))

        return sums[0] if len(sums) == 1 else lane.latch(chosen(0), "leaf")


def _polynomials(rule: Learning, program: list[list[int]]) -> list[Polynomial]:
    """One for each node of the program. That of a leaf is the whole of `whole * w + Δw`."""
    polynomials = []
    for start, stop, onward, *_ in program[: program[0][0]]:
        terms: Counter[tuple[str, ...]] = Counter({("w",): rule.whole} if onward == LEAF else {})
        for coefficient, count, *factors in program[start:stop]:
            terms[tuple(Signals._fields[factor] for factor in factors[:count])] += coefficient
        polynomials.append({term: coefficient for term, coefficient in terms.items() if coefficient})
    return polynomials


def _clipped(weight: Value, rule: Learning) -> Value:
    """A bound that the value cannot pass needs no circuit."""
    reach = 1 << len(weight) - 1
    if rule.least > -reach:
        weight = Mux(exceeds(weight, rule.least), weight, rule.least)
    if rule.greatest < max(reach - 1, rule.least):
        weight = Mux(exceeds(rule.greatest, weight), weight, rule.greatest)
    return weight


def _distance(pe: Datapath, lane: Lane, winner: Value, columns: int) -> Value:
    """From the PE to the one that its teach port names, on a grid of `columns`."""
    if not columns:
        return Const(0)
    numbers = range(pe.layer.size)
    own_row = pe.constant(f"rows_of_{columns}", [number // columns for number in numbers], "The row of each PE.")
    own_column = pe.constant(f"columns_of_{columns}", [number % columns for number in numbers], "Each PE's column.")
    kept_row = lane.keep(own_row, "row")
    kept_column = lane.keep(own_column, "column")
    row, column = divided(lane, winner, columns, "grid")
    down = lane.register(abs(row - kept_row()), "down")
    along = lane.latch(abs(column - kept_column()), "along")
    return lane.latch(Mux(exceeds(down, along), down, along), "distance")
