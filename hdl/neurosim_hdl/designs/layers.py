"""Feed-forward recall: layers of McCulloch-Pitts PEs, in a row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from neurosim.arrays import Array
from neurosim.errors import InputError
from neurosim.fixed.format import Fixed
from neurosim.fixed.rounding import Mode
from neurosim.models.layers import Dense, Readout, Signals, Transfer
from neurosim_hdl.cores.folded import FoldedLayers
from neurosim_hdl.cores.pipelined import PipelinedLayers
from neurosim_hdl.design import Core, Design
from neurosim_hdl.frames import Field, Frame, Values, signed_bits
from neurosim_hdl.script import Action, Step
from neurosim_hdl.stores import Store

_CANDIDATES = 4096  # random inputs, among which the vectors for rare cases are sought


class Form(Mode):
    PIPELINED = "pipelined"  # a multiplier for each constant weight; one result a cycle
    SHARED = "shared"  # the same, with the weights dissolved in a graph of shared adders
    FOLDED = "folded"  # a few multipliers, and weights in RAM that can be reloaded


def field_of(name: str, count: int, format: Fixed) -> Field:
    return Field(name, count, format.bits, format.signed)


@dataclass(frozen=True, eq=False)
class Stage:
    """One layer as a core holds it. `transfer` is None if only its sums are wanted."""

    name: str
    layer: Dense
    transfer: Transfer | None
    lanes: int
    sum_bits: int

    @property
    def inputs(self) -> Field:
        return field_of("x", len(self.layer.weights), self.layer.input_format)

    @property
    def sums(self) -> Field:
        return Field("sum", len(self.layer.biases), self.sum_bits, signed=True)

    @property
    def outputs(self) -> Field:
        if self.transfer is Transfer.STEP:
            return Field("y", self.sums.count)
        return field_of("y", self.sums.count, self.layer.output_format) if self.transfer else self.sums

    @property
    def groups(self) -> int:
        return -(-self.sums.count // self.lanes)

    @cached_property
    def weights(self) -> Store:
        values = np.pad(self.layer.weights, ((0, 0), (0, self.groups * self.lanes - self.sums.count)))
        where = f"Word {self.groups}*i + g" if self.groups > 1 else "Word i"
        whom = f"the {self.lanes} PEs from {self.lanes}*g on" if self.groups > 1 else "each PE"
        note = f"{where} holds the weights ({self.layer.weight_format}) from input i to {whom}."
        return Store(field_of(f"{self.name}_weights", self.lanes, self.layer.weight_format), values, note)

    @cached_property
    def biases(self) -> Store:
        note = f"Word j is the bias ({self.layer.bias_format}) of PE j."
        return Store(field_of(f"{self.name}_biases", 1, self.layer.bias_format), self.layer.biases, note)

    @cached_property
    def table(self) -> Store | None:
        if not (self.transfer and self.transfer.tabulated and (table := self.layer.table)):
            return None
        note = f"Word k is the output ({table.result}) for the argument ({table.argument}) whose bits are k."
        entries = np.roll(table.entries, table.argument.low)
        return Store(field_of(f"{self.name}_table", 1, table.result), entries, note)

    def results(self, signals: Signals) -> Array:
        return signals.sums > 0 if self.transfer is Transfer.STEP else signals.outputs


@dataclass(frozen=True, eq=False)
class LayersDesign(Design):
    """`lanes` is for the folded form: the multipliers of the largest layer. Others get enough to keep up."""

    layers: tuple[Dense, ...]
    readout: Readout
    form: Form = Form.PIPELINED
    lanes: int = 16

    def __post_init__(self) -> None:
        vars(self).update(layers=tuple(self.layers), readout=Readout(self.readout), form=Form(self.form))

    @property
    def folded(self) -> bool:
        return self.form is Form.FOLDED

    @property
    def pipelined(self) -> bool:
        return not self.folded

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        transfers: list[Transfer | None] = [layer.transfer for layer in self.layers]
        transfers[-1] = {Readout.WINNER: None, Readout.SIGNS: Transfer.STEP}.get(self.readout, transfers[-1])
        largest = max(layer.weights.size for layer in self.layers)
        stages = []
        for number, (layer, transfer) in enumerate(zip(self.layers, transfers, strict=True), 1):
            lanes, bounds = len(layer.biases), _sum_bounds(layer)
            if self.folded:  # any weights of these formats may be loaded
                lanes = min(lanes, -(-self.lanes * layer.weights.size // largest))
                bounds = -layer.sum_reach, layer.sum_reach
            stages.append(Stage(f"layer{number}", layer, transfer, lanes, signed_bits(*bounds)))
        return tuple(stages)

    @property
    def top(self) -> str:
        return "layers"

    @property
    def request(self) -> Frame:
        return self._frame(self.stages[0].inputs)

    @property
    def response(self) -> Frame:
        last = self.stages[-1]
        if self.readout is Readout.WINNER:
            return Frame.of(Field.index("winner", last.sums.count))
        return self._frame(last.outputs)

    @property
    def probes(self) -> Mapping[str, Frame]:
        sums = {f"{stage.name}_sums": self._frame(stage.sums) for stage in self.stages}
        return sums | {f"{stage.name}_outputs": self._frame(stage.outputs) for stage in self.stages[:-1]}

    @property
    def stores(self) -> tuple[Store, ...]:
        held = [
            (s.biases, s.table) if self.form is Form.SHARED else (s.weights, s.biases, s.table)
            for s in self.stages
        ]
        return tuple(store for stores in held for store in stores if store)

    @property
    def loadable(self) -> tuple[Store, ...]:
        return tuple(store for s in self.stages for store in (s.weights, s.biases)) if self.folded else ()

    @property
    def worst_cycles(self) -> int:
        if self.folded:
            return sum(s.inputs.count * s.groups + s.sums.count + 8 for s in self.stages)
        adders = [4 * (s.inputs.count * s.weights.field.bits).bit_length() for s in self.stages]
        rounds = self.stages[-1].sums.count.bit_length()
        return 3 * len(self.stages) + rounds + (sum(adders) if self.form is Form.SHARED else 0)

    def describe(self) -> str:
        sizes = "-".join(map(str, (self.stages[0].inputs.count, *(s.sums.count for s in self.stages))))
        layers = "; ".join(
            f"{s.name} has {s.layer.weight_format} weights and gives {s.transfer or 'its sums'}"
            for s in self.stages
        )
        answer = {
            Readout.WINNER: "`winner` is the index of the last layer's greatest sum, the lowest on a tie",
            Readout.SIGNS: "a bit of `y` is 1 if that PE's sum is above zero",
            Readout.VALUES: f"`y` is in {self.layers[-1].output_format}",
        }[self.readout]
        pace = (
            "Layers work side by side on successive requests" if self.folded else "It takes one every cycle"
        )
        return (
            f"Layers of {sizes}, {self.form}: {layers}. `x` is in {self.layers[0].input_format}, and {answer}. "
            f"A request is answered within {self.worst_cycles} cycles. {pace}."
        )

    def circuit(self) -> Core[Any]:
        return FoldedLayers(self) if self.folded else PipelinedLayers(self, shared=self.form is Form.SHARED)

    def ask(self, requests: Values) -> list[Step]:
        words, signals = self.request.pack(requests), list(self._forward(requests["x"]))
        frames, expected = self.outputs, {}
        for stage, layer in zip(self.stages, signals, strict=True):
            expected[f"{stage.name}_sums"] = {"sum": layer.sums}
            expected[f"{stage.name}_outputs"] = {"y": layer.outputs}
        last = signals[-1]
        expected["response"] = {"y": self.stages[-1].results(last), "winner": last.sums.argmax(axis=1)}
        packed, cycles = (
            {name: frame.pack(expected[name]) for name, frame in frames.items()},
            self.worst_cycles,
        )
        return [
            Step(Action.ASK, request, {name: rows[k] for name, rows in packed.items()}, cycles)
            for k, request in enumerate(words)
        ]

    def vectors(self, rng: np.random.Generator) -> Values:
        """The extremes, some random inputs, and one input for each rare case that a search can find."""
        x, weights = self.stages[0].inputs, self.layers[0].weights
        count = int(np.clip(2**16 // sum(layer.weights.size for layer in self.layers), 1, 24))
        furthest = np.where(weights.T[np.argsort(-np.abs(weights).sum(axis=0))[:count]] > 0, x.high, x.low)
        extremes = [np.full((2, x.count), [[x.high], [x.low]]), furthest, x.high + x.low - furthest]
        candidates = x.random(rng, (_CANDIDATES, x.count)) >> rng.integers(0, x.bits, (_CANDIDATES, 1))
        candidates *= rng.random(candidates.shape) < rng.random((_CANDIDATES, 1)) * 2
        chosen = set(range(count))
        for stage, signals in zip(self.stages, self._forward(candidates), strict=True):
            for case in _rare_cases(stage, signals):
                if case.any() and not case[list(chosen)].any():
                    chosen.add(int(case.argmax()))
        return {"x": np.vstack([*extremes, candidates[sorted(chosen)]])}

    def changed_by(self, requests: Values) -> bool:
        return False

    def scrambled(self, rng: np.random.Generator) -> list[Self]:
        """Random weights; and in a small core the most negative ones, which tie and fill the accumulators."""
        if not self.folded:
            return []
        fills = [Field.random, lambda field, _, shape: np.full(shape, field.low or field.high)]
        return [
            replace(
                self,
                layers=tuple(
                    replace(
                        s.layer,
                        weights=fill(s.weights.field, rng, s.layer.weights.shape),
                        biases=fill(s.biases.field, rng, s.layer.biases.shape),
                    )
                    for s in self.stages
                ),
            )
            for fill in fills[: 1 + (sum(layer.weights.size for layer in self.layers) <= 4096)]
        ]

    def reloaded(self, other: Design) -> Self:
        if not self.folded:
            return super().reloaded(other)
        if not isinstance(other, LayersDesign) or (other.readout, len(other.layers)) != (
            self.readout,
            len(self.layers),
        ):
            raise InputError("the model differs from this core in kind or in depth; export it again")
        for ours, theirs in zip(self.stages, other.stages, strict=True):
            for (what, built), given in zip(_wiring(ours).items(), _wiring(theirs).values(), strict=True):
                if built != given:
                    raise InputError(
                        f"{ours.name}: the model's {what} differs from the core's; train with the same sizes "
                        "and formats, or export it again"
                    )
        return replace(self, layers=other.layers)

    def _frame(self, field: Field) -> Frame:
        """The folded form moves one number in a beat; the others move them all."""
        return Frame.of(replace(field, count=1), beats=field.count) if self.folded else Frame.of(field)

    def _forward(self, inputs: Array) -> Iterator[Signals]:
        for layer in self.layers:
            yield (signals := layer.apply(inputs))
            inputs = signals.outputs


def _sum_bounds(layer: Dense) -> tuple[int, int]:
    """The least and the greatest sum that these very weights can give."""
    ends = layer.weights * layer.input_format.low, layer.weights * layer.input_format.high
    biases = layer.biases << layer.bias_shift
    return (np.minimum(*ends).sum(axis=0) + biases).min(), (np.maximum(*ends).sum(axis=0) + biases).max()


def _wiring(stage: Stage) -> dict[str, Any]:
    """All that a reload cannot change."""
    layer = stage.layer
    formats = {
        f"{part} format": str(getattr(layer, f"{part}_format")) for part in ("input", "weight", "bias")
    }
    activation = stage.transfer, stage.transfer and layer.net_format, stage.table and stage.table.words
    return {"size": layer.weights.shape, **formats, "activation": activation}


def _rare_cases(stage: Stage, signals: Signals) -> Iterator[Array]:
    """For each case that random inputs may miss, which of the candidates show it."""
    sums, outputs = signals.sums, stage.results(signals)
    cases = [sums == 0, sums == 1, sums == -1, outputs == outputs.max(), outputs == outputs.min()]
    if (shift := stage.layer.net_shift) > 0:
        halfway = sums & (1 << shift) - 1 == 1 << shift - 1
        cases += [
            halfway & ((sums < 0) == below) & (sums >> shift & 1 == odd) for below in (0, 1) for odd in (0, 1)
        ]
    yield from (case.any(axis=1) for case in cases)
    yield (sums == sums.max(axis=1, keepdims=True)).sum(axis=1) > 1
    yield from (outputs != 0).T  # or else the weights that leave this PE would go untried
