"""The order of the work in a tick. A pulse passes from each task to the next, and the cycles are added up."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from amaranth import Cat, Module, Signal, Value

from neurosim_hdl.circuits import count_to, named
from neurosim_hdl.fabric.pipeline import Lane, Pipeline

# What the length of a tick depends on, by name: a number, or an array with an entry for each tick.
Workload: TypeAlias = Mapping[str, Any]
Duration: TypeAlias = Callable[[Workload], Any]
Task: TypeAlias = Callable[[], None]


class _Branch(NamedTuple):
    end: Value  # high in its last cycle
    cycles: Duration


class Sequencer:
    """Tasks are added in the order in which they run. `go` is high in the last cycle of those added so far."""

    def __init__(self, m: Module, start: Value) -> None:
        self.m = m
        self.go = start
        self._durations: list[Duration] = []

    def cycles(self, workload: Workload) -> Any:
        """The cycles from `start` to `go`."""
        return _total(self._durations, workload)

    def wait(self, done: Value, cycles: int, work: str) -> None:
        """Wait for a circuit that `go` has started. It takes `cycles`, and one more for each unit of `work`."""
        self.go = done
        self._durations.append(lambda workload: cycles + workload[work])

    @contextmanager
    def for_each(self, m: Module, items: int, name: str, stage: int = 0) -> Iterator[Lane]:
        """Send `items` through a new pipeline in `m`, and wait for the last to leave. The lane begins at `stage`."""
        entering = Signal(name=f"{name}_valid0")
        pipeline = Pipeline(m, name, entering, items)
        yield Lane(pipeline, name, stage)

        running = Signal(name=f"{name}_running")
        if pipeline.interval == 1:
            m.d.comb += entering.eq(running)
        else:
            _, due = count_to(m, pipeline.interval, running, f"{name}_pause")
            m.d.comb += entering.eq(due)
        ending = entering if items == 1 else named(m, entering & pipeline.counter(0).is_last, f"{name}_ending")
        with m.If(ending):
            m.d.sync += running.eq(0)
        with m.If(self.go):
            m.d.sync += running.eq(1)

        self.go = Pipeline(m, f"{name}_end", ending).valid(pipeline.last_stage)
        cycles = items * pipeline.interval + pipeline.last_stage
        self._durations.append(lambda _: cycles)

    def side_by_side(self, tasks: Sequence[Task], name: str) -> None:
        """Start all of `tasks` together, and wait for the slowest."""
        if len(tasks) < 2:
            for task in tasks:
                task()
            return
        start = self.go
        branches = [self._branch(task, start) for task in tasks]
        finished = Signal(len(tasks), name=f"{name}_finished")
        finishing = named(self.m, finished | Cat(branch.end for branch in branches), f"{name}_finishing")
        self.go = named(self.m, finishing.all(), f"{name}_done")
        self.m.d.sync += finished.eq(finishing)
        with self.m.If(self.go):
            self.m.d.sync += finished.eq(0)
        self._durations.append(lambda workload: reduce(np.maximum, [branch.cycles(workload) for branch in branches]))

    def either(self, condition: Value, name: str, if_true: Task, if_false: Task) -> None:
        """Run one of two tasks. In a workload, `name` is the condition."""
        true_start = named(self.m, self.go & condition, f"{name}_is_so")
        false_start = named(self.m, self.go & ~condition, f"{name}_is_not_so")
        true = self._branch(if_true, true_start)
        false = self._branch(if_false, false_start)
        self.go = named(self.m, true.end | false.end, f"{name}_done")
        self._durations.append(lambda workload: np.where(workload[name], true.cycles(workload), false.cycles(workload)))

    def _branch(self, task: Task, start: Value) -> _Branch:
        """Build `task` from `start`."""
        before = self._durations
        self.go = start
        self._durations = []
        task()
        durations = self._durations
        self._durations = before
        return _Branch(self.go, partial(_total, durations))


def _total(durations: Sequence[Duration], workload: Workload) -> Any:
    return sum(duration(workload) for duration in durations)
