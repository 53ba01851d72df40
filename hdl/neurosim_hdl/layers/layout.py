"""The streams, memories and timing of a core of feed-forward layers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from neurosim.models.dense.chain import Readout
from neurosim.models.dense.layers import Dense, Transfer
from neurosim_hdl.design import Design, Form
from neurosim_hdl.frames import Field, Frame, signed_bits
from neurosim_hdl.layers.folded.folding import Folding
from neurosim_hdl.layers.stage import LayerStage, sum_bounds
from neurosim_hdl.stores import MemoryImage

DEFAULT_LANES = 16


@dataclass(frozen=True, eq=False)
class LayersLayout(Design):
    """The part of a `LayersDesign` that its circuits are built from."""

    layers: tuple[Dense, ...]
    readout: Readout
    form: Form = Form.PIPELINED
    lanes: int = DEFAULT_LANES
    sprams: int = 0
    scores: bool = False
    one_bit: tuple[bool, ...] = ()  # for each layer of a folded core; by default, whether its weights are bipolar

    top = "layers"

    def __post_init__(self) -> None:
        vars(self).update(layers=tuple(self.layers), readout=Readout(self.readout), form=Form(self.form))

    @property
    def pipelined(self) -> bool:
        return self.form is not Form.FOLDED

    @property
    def gives_sums(self) -> bool:
        """True if the response is the last layer's sums. A readout of values has nothing else to call scores."""
        return self.scores and self.readout is not Readout.VALUES

    @property
    def finds_winner(self) -> bool:
        return self.readout is Readout.WINNER and not self.scores

    @cached_property
    def stages(self) -> tuple[LayerStage, ...]:
        transfers: list[Transfer | None] = [layer.transfer for layer in self.layers]
        if self.finds_winner or self.gives_sums:
            transfers[-1] = None
        elif self.readout is Readout.SIGNS:
            transfers[-1] = Transfer.STEP
        stages = []
        for index, (layer, transfer) in enumerate(zip(self.layers, transfers, strict=True)):
            name = f"layer{index + 1}"
            if self.pipelined:
                stages.append(LayerStage(name, layer, transfer, signed_bits(*sum_bounds(layer))))
            else:
                sum_bits = signed_bits(-layer.sum_reach, layer.sum_reach)  # any weights may be loaded
                one_bit = self.one_bit[index] if self.one_bit else layer.bipolar
                stages.append(LayerStage(name, layer, transfer, sum_bits, one_bit))
        return tuple(stages)

    @cached_property
    def folding(self) -> Folding:
        """The datapath of the folded form."""
        return Folding(self.stages, self.lanes, self.sprams)

    @property
    def request(self) -> Frame:
        return Frame.of(self.stages[0].inputs) if self.pipelined else self.folding.request

    @property
    def response(self) -> Frame:
        last = self.stages[-1]
        if self.finds_winner:
            return Frame.of(Field.index("winner", last.sums.count))
        return self._frame(replace(last.sums, name="score") if self.gives_sums else last.outputs)

    @property
    def probes(self) -> Mapping[str, Frame]:
        sums = {f"{stage.name}_sums": self._frame(stage.sums) for stage in self.stages}
        outputs = {f"{stage.name}_outputs": self._frame(stage.outputs) for stage in self.stages[:-1]}
        return sums | outputs

    @property
    def stores(self) -> tuple[MemoryImage, ...]:
        tables = [stage.table for stage in self.stages if stage.table]
        if not self.pipelined:
            return (*self.loadable, *tables)
        weights = [stage.weights for stage in self.stages if self.form is not Form.SHARED]
        gains = [stage.gains for stage in self.stages if stage.gains]
        biases = [stage.biases for stage in self.stages]
        return (*weights, *gains, *biases, *tables)

    @property
    def loadable(self) -> tuple[MemoryImage, ...]:
        return () if self.pipelined else self.folding.loadable

    @property
    def worst_cycles(self) -> int:
        if not self.pipelined:
            return self.folding.latency + self.finds_winner
        argmax_rounds = self.stages[-1].sums.count.bit_length()
        cycles = 3 * len(self.stages) + argmax_rounds
        if self.form is Form.SHARED:  # a bound on the depth of each graph of adders
            cycles += sum(4 * (stage.inputs.count * stage.weight.bits).bit_length() for stage in self.stages)
        return cycles

    def describe(self) -> str:
        sizes = [self.stages[0].inputs.count, *(stage.sums.count for stage in self.stages)]
        layers = "; ".join(
            f"{stage.name} has {stage.weight_label} weights and gives {stage.transfer or 'its sums'}"
            for stage in self.stages
        )
        pace = "It takes one every cycle"
        if not self.pipelined:
            pace = f"Each cycle uses {self.folding.lanes} weights, and the next request may arrive meanwhile"
        return (
            f"Layers of {'-'.join(map(str, sizes))}, {self.form}: {layers}. `x` is in {self.layers[0].input_format}, "
            f"and {self._describe_response()}. A request is answered within {self.worst_cycles} cycles. {pace}."
        )

    def _describe_response(self) -> str:
        last = self.layers[-1]
        if self.gives_sums:
            return f"`score` has the last layer's sums, with {last.sum_fraction} fraction bits"
        if self.finds_winner:
            return "`winner` is the index of the last layer's greatest sum, the lowest on a tie"
        if self.readout is Readout.SIGNS:
            return "a bit of `y` is 1 if that PE's sum is above zero"
        return f"`y` is in {last.output_format}"

    def _frame(self, field: Field) -> Frame:
        """The folded form gives one number in a beat; the others give them all."""
        if self.pipelined:
            return Frame.of(field)
        return Frame.of(replace(field, count=1), beats=field.count)
