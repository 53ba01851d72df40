"""Pipelines that never stall. A circuit is written for one item, stage after stage, in the order that it acts."""

from collections.abc import Callable
from copy import copy
from typing import Self

from amaranth import Const, Module, Value

from neurosim_hdl.circuits import StepCounter, count_to, delayed, named


class Pipeline:
    """An item enters stage 0 in each cycle in which `entering` is high, and moves on a stage in every cycle.

    The items are numbered from 0 to `items - 1`.
    """

    def __init__(self, m: Module, name: str, entering: Value, items: int = 1) -> None:
        self.m = m
        self.name = name
        self.items = items
        self.generator_stages: set[int] = set()  # the stages at which an item asks the shared generator for a draw
        self._valid = [entering]
        self._counters: dict[int, StepCounter] = {}

    @property
    def last_stage(self) -> int:
        """The last stage that has an effect."""
        return len(self._valid) - 1

    @property
    def interval(self) -> int:
        """The fewest cycles between items that lets no two of them want the generator at once."""
        interval = 1
        while len({stage % interval for stage in self.generator_stages}) < len(self.generator_stages):
            interval += 1
        return interval

    def valid(self, stage: int) -> Value:
        """High while an item is at `stage`."""
        while self.last_stage < stage:
            self._valid.append(delayed(self.m, self._valid[-1], f"{self.name}_valid{len(self._valid)}"))
        return self._valid[stage]

    def counter(self, stage: int) -> StepCounter:
        """The number of the item at `stage`, and whether it is the last."""
        if stage not in self._counters:
            self._counters[stage] = count_to(self.m, self.items, self.valid(stage), f"{self.name}_index{stage}")
        return self._counters[stage]


class Lane:
    """A path through a pipeline, built up to `stage`. Its signals have names that begin with `name`."""

    def __init__(self, pipeline: Pipeline, name: str, stage: int = 0) -> None:
        self.pipeline = pipeline
        self.m = pipeline.m
        self.name = name
        self.stage = stage

    @property
    def valid(self) -> Value:
        return self.pipeline.valid(self.stage)

    @property
    def index(self) -> Value:
        return self.pipeline.counter(self.stage).number

    @property
    def is_last(self) -> Value:
        return self.pipeline.counter(self.stage).is_last

    def step(self, stages: int = 1) -> None:
        self.stage += stages

    def branch(self, name: str) -> Self:
        """A path that leaves this one here."""
        other = copy(self)
        other.name = name
        return other

    def earlier(self, stages: int) -> Self:
        """A path that left this one some stages back. A memory that it reads has its word ready in time."""
        if stages > self.stage:
            raise ValueError(f"{self.name} is at stage {self.stage}, and cannot look back by {stages}")
        other = copy(self)
        other.stage -= stages
        return other

    def wire(self, value: Value, role: str) -> Value:
        return named(self.m, value, f"{self.name}_{role}")

    def register(self, value: Value, role: str) -> Value:
        """`value` as the next stage sees it."""
        if isinstance(value, Const):
            return value
        return delayed(self.m, value, f"{self.name}_{role}", data=True)

    def latch(self, value: Value, role: str) -> Value:
        """Put `value` in a register, and move on to the stage that sees it."""
        self.step()
        return self.register(value, role)

    def keep(self, value: Value, role: str, since: int | None = None) -> Callable[[], Value]:
        """Call the result at any later stage of this lane, for the `value` that the same item had at `since`.

        By default `since` is the present stage.
        """
        start = self.stage if since is None else since
        copies = [value]

        def kept() -> Value:
            while start + len(copies) <= self.stage:
                copies.append(self.register(copies[-1], f"{role}_kept{len(copies)}"))
            return copies[self.stage - start]

        return kept
