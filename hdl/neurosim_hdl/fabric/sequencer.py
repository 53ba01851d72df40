"""The timetable of a tick. A pulse passes down a chain of steps, and each step acts as it comes by."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import TypeVar

from amaranth import Const, Module, Signal, Value

from neurosim_hdl.circuits import count_to, delayed, named

Part = TypeVar("Part")


class Sequencer:
    """Circuits are added in the order in which they act. No step waits on data, so every tick takes `cycles`.

    `go` is high in the cycle of the step being built. What is written then can be read after `step()`.
    """

    def __init__(self, m: Module, start: Value) -> None:
        self.m, self.go, self.cycles = m, start, 0
        self._overlapping, self._racing, self._numbers = False, False, count()

    def step(self, cycles: int = 1) -> None:
        for _ in range(cycles):
            self.go = delayed(self.m, self.go, f"step{next(self._numbers)}")
        self.cycles += cycles

    def write(self, *assignments: object) -> None:
        with self.m.If(self.go):
            self.m.d.sync += assignments

    def latch(self, value: Value, name: str) -> Signal:
        """`value` in a register, a step later."""
        register = delayed(self.m, value, name, self.go, data=True)
        self.step()
        return register

    @contextmanager
    def repeat(self, times: int, name: str, overlap: bool = True) -> Iterator[Value]:
        """Run the steps inside `times` times, and give the number of the pass as it stands at their start.

        With `overlap` they form a pipeline, and a pass starts in every cycle. Else each waits for the last.
        """
        m, start, before = self.m, self.go, self.cycles
        begin, advance = Signal(name=f"{name}_begin"), Signal(name=f"{name}_advance")
        number, last = count_to(m, times, advance, f"{name}_pass")
        m.d.sync += begin.eq(start | advance & ~last)
        self.go, self.cycles, self._overlapping = begin, before + 1, overlap
        yield number
        m.d.comb += advance.eq(begin if overlap else self.go)
        self.cycles += (times - 1) * (1 if overlap else self.cycles - before)
        ending, self._overlapping = self.go, False
        self.go = ending if overlap else ending & last
        self.step()
        if overlap:  # the passes leave the pipeline with no gap between them
            done = self.go & ~ending
            self.go = done if self._racing else named(m, done, f"{name}_done")

    def passes(self, times: int, name: str) -> Value:
        """In a pipeline of `times` passes, the number of the one that is at this step."""
        return count_to(self.m, times, self.go, name)[0]

    def keep(self, value: Value, name: str) -> Callable[[], Value]:
        """Call the result at a later step for the `value` of the same pass. Outside a pipeline it stays."""
        since, overlapping = self.cycles, self._overlapping and not isinstance(value, Const)

        def later() -> Value:
            kept = value
            for age in range(self.cycles - since if overlapping else 0):
                kept = delayed(self.m, kept, f"{name}_kept{age}", data=True)
            return kept

        return later

    def side_by_side(self, parts: Iterable[Part]) -> Iterator[Part]:
        """The steps that are added for each part start together. Only the end of the longest is built."""
        start = end = self.cycles, self.go
        self._racing = True
        for part in parts:
            self.cycles, self.go = start
            yield part
            end = max(end, (self.cycles, self.go), key=lambda pair: pair[0])
        self.cycles, self.go, self._racing = end[0], named(self.m, end[1], "all_done"), False
