"""Hopfield and BAM recall, one PE at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from neurosim.arrays import Array
from neurosim.errors import InputError
from neurosim.network.neurons import Tie
from neurosim_hdl.design import Design
from neurosim_hdl.frames import Field, Frame, Values, signed_bits
from neurosim_hdl.hopfield.core import HopfieldCore
from neurosim_hdl.script import Step
from neurosim_hdl.stores import Store, row_note

# Whether a PE whose net input is 0 goes high: if it is low, and if it is high.
_TIES = {"hold": (0, 1), "low": (0, 0), "high": (1, 1)}
_SMALL = 1024  # words of weights, in a core that is quick to simulate
_REFILL = 5  # cycles lost in making a new plan, as the core must after each sweep and may after a flip


@dataclass(frozen=True, eq=False)
class HopfieldDesign(Design):
    """PEs of -1 and +1, with `net = state @ weights`, that update in order until none would change.

    The core keeps a `field` for each PE: half its net input, with the rule for ties folded in, so that the PE
    wants to be high exactly when its field is not negative. A flip adds or subtracts one row of weights,
    `lanes` PEs in a cycle. For a BAM, `x_size` is the size of the first of its two layers.
    """

    weights: Array
    weight_bits: int
    lanes: int
    tie: str = "hold"
    sweeps: int = 1000
    x_size: int | None = None

    def __post_init__(self) -> None:
        if self.weights.diagonal().any():
            raise InputError("a PE has a weight to itself; this core needs a zero diagonal")
        vars(self).update(tie=Tie(self.tie), lanes=min(self.lanes, self.size), weight_bits=max(self.weight_bits, 2))
        Field("weights", self.lanes, self.weight_bits, signed=True).require(self.weights)

    @classmethod
    def bam(cls, weights: Array, weight_bits: int, lanes: int, sweeps: int = 1000) -> Self:
        """Two layers with no weights inside either. Updated in order, they take turns."""
        x_size, y_size = weights.shape
        whole = np.zeros((x_size + y_size,) * 2, weights.dtype)
        whole[:x_size, x_size:], whole[x_size:, :x_size] = weights, weights.T
        return cls(whole, weight_bits, lanes, sweeps=sweeps, x_size=x_size)

    @property
    def size(self) -> int:
        return len(self.weights)

    @property
    def groups(self) -> int:
        """The cycles that one row takes."""
        return -(-self.size // self.lanes)

    @property
    def field(self) -> Field:
        """Wide enough for any weights of this width, since they can be reloaded."""
        reach = (self.size - 1 << self.weight_bits - 2) + 1
        bits = max(signed_bits(-reach, reach), self.weight_bits)
        return Field("fields", self.groups * self.lanes, bits, signed=True)

    @property
    def sweep(self) -> Field:
        return Field.index("sweep", self.sweeps)

    @property
    def digits(self) -> int:
        """The rows that hold the fields of the all-low state, which are wider than a weight."""
        return -(-self.field.bits // self.weight_bits)

    @property
    def top(self) -> str:
        return "hopfield" if self.x_size is None else "bam"

    @property
    def request(self) -> Frame:
        return Frame.of(Field("cue", self.size), *([] if self.x_size is None else [Field("y_first")]))

    @property
    def response(self) -> Frame:
        return Frame.of(Field("state", self.size), Field("settled"))

    @property
    def probes(self) -> Mapping[str, Frame]:
        return {"local": Frame.of(self.field), "flip": Frame.of(self.sweep, Field.index("pe", self.size))}

    @cached_property
    def stores(self) -> tuple[Store, ...]:
        rows, rest = self._rows_and_start
        digits, half = [], 1 << self.weight_bits - 1
        for _ in range(self.digits):
            digits.append((rest + half) % (2 * half) - half)
            rest = (rest - digits[-1]) >> self.weight_bits
        note = (
            f"{row_note('the weights from PE i', self.lanes, self.groups)} A 1 on the diagonal holds a tie. "
            f"The last {self.digits} rows are the fields of the all-low state, as digits in base {2 * half}."
        )
        field = Field("weights", self.lanes, self.weight_bits, signed=True)
        return (Store(field, np.vstack([rows, *digits]), note),)

    @property
    def worst_cycles(self) -> int:
        return self.cycles(self.size, self.size * self.sweeps, self.sweeps)

    def cycles(self, highs: int, flips: int, sweeps: int) -> int:
        """A bound on the cycles of one recall."""
        return (self.digits + highs) * self.groups + flips * self.groups + (flips + sweeps + 2) * _REFILL

    def describe(self) -> str:
        turns = (
            f" The first {self.x_size} PEs are layer X, and the rest layer Y. To recall Y from X, give Y as "
            "zeros and set `y_first`; to recall X from Y, give X as zeros and clear it."
        )
        return (
            f"{self.size} PEs with {self.weight_bits}-bit weights. A bit of `cue` or `state` is 1 for +1 and "
            f"0 for -1.{turns if self.x_size else ''} PEs update in order, and the rule for ties is "
            f"`{self.tie}`. `settled` is 0 if {self.sweeps} sweeps did not reach a fixed point. A recall "
            f"takes at most {self.cycles(0, 0, 0)} cycles, plus {self.groups} for each 1 in the cue and for "
            f"each flip, and {_REFILL} for each sweep and for each flip that turns a field's sign. The probe "
            "`flip` names each PE that flips; `local` gives every field after the cue is in, and at the end."
        )

    def circuit(self) -> HopfieldCore:
        return HopfieldCore(self)

    def ask(self, requests: Values) -> list[Step]:
        cues = np.asarray(requests["cue"], bool)
        firsts = requests["y_first"][:, 0] * self.x_size if self.x_size else np.zeros(len(cues), int)
        states, fields, flips, sweeps = self._settle(cues, firsts)
        settled = ((fields[:, 1, : self.size] >= 0) == states).all(axis=1)
        responses = self.response.pack({"state": states, "settled": settled})
        local = Frame.of(self.field, beats=2).pack({"fields": fields})  # after the cue is in, and at the end
        expected = {"response": responses, "local": local, "flip": flips}
        counts = zip(cues.sum(axis=1).tolist(), map(len, flips), strict=True)
        return self.steps(requests, expected, [self.cycles(highs, flipped, sweeps) for highs, flipped in counts])

    def vectors(self, rng: np.random.Generator) -> Values:
        """A cue of ones adds every row once, so the fields after it show any single wrong weight."""
        count = int(np.clip(4 * _SMALL // (self.size * self.groups), 0, 16))
        worst = self.weights[:, np.abs(self.weights.astype(np.int64)).sum(axis=0).argmax()] > 0
        extremes = [np.zeros(self.size), worst, ~worst][:count]
        cues = np.vstack([np.ones(self.size), *extremes, rng.integers(0, 2, (count, self.size))]).astype(int)
        return {"cue": cues, "y_first": np.arange(len(cues))[:, None] % 2}

    def changed_by(self, requests: Values) -> bool:
        return False

    def scrambled(self, rng: np.random.Generator) -> list[Self]:
        """Random weights, and the most negative ones. A large core gets positive ones, which settle fast."""
        weight = self.stores[0].field
        upper = np.triu(weight.random(rng, self.weights.shape), 1)
        if self.size * self.groups > _SMALL:
            return [replace(self, weights=(upper + upper.T) & weight.high)]
        lowest = weight.low * (1 - np.eye(self.size, dtype=np.int64))
        return [replace(self, weights=weights) for weights in (upper + upper.T, lowest)]

    def reloaded(self, other: Design) -> Self:
        shape = (self.size, self.x_size, self.sweeps)
        if not isinstance(other, HopfieldDesign) or (other.size, other.x_size, other.sweeps) != shape:
            raise InputError("the model differs from this core in kind, size or sweeps; export it again")
        return replace(self, weights=other.weights, tie=other.tie)

    @cached_property
    def _rows_and_start(self) -> tuple[Array, Array]:
        """What each high PE adds to the fields, and those of the all-low state. Spare lanes hold zeros."""
        rows = self.weights.astype(np.int64)
        if_low, if_high = ((tie - 1 - rows.sum(axis=0)) >> 1 for tie in _TIES[self.tie])
        np.fill_diagonal(rows, if_high - if_low)
        spare = (0, self.field.count - self.size)
        return np.pad(rows, ((0, 0), spare)), np.pad(if_low, spare)

    def _settle(self, cues: Array, firsts: Array) -> tuple[Array, Array, list[list[int]], int]:
        """The final states, the fields before and after, the words of each `flip`, and the most sweeps."""
        rows, start = self._rows_and_start
        states, before = cues.copy(), start + cues @ rows
        fields, flips, sweep = before.copy(), list[list[int]]([] for _ in cues), 0
        while sweep < self.sweeps and ((fields[:, : self.size] >= 0) != states).any():
            for pe in range(self.size):
                unstable = (fields[:, pe] >= 0) != states[:, pe]
                (flipping,) = np.nonzero(unstable & (firsts <= pe) if sweep == 0 else unstable)
                states[flipping, pe] ^= True
                fields[flipping] += np.where(states[flipping, pe, None], rows[pe], -rows[pe])
                for cue in flipping.tolist():
                    flips[cue].append(pe << self.sweep.bits | sweep)
            sweep += 1
        return states, np.stack([before, fields], axis=1), flips, sweep
