"""Test vectors: what to send to a core, and the words that must come back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

FROZEN_SECONDS = 60  # how long simulated time may stand still before a bench gives up


class Action(StrEnum):
    ASK = "ask"  # send a request; the next may follow before its response has come
    LOAD = "load"  # once every response has come, send new weights
    INTERRUPT = "interrupt"  # once every response has come, send words, ignore the outcome, and reset


@dataclass(frozen=True)
class Step:
    action: Action
    words: Sequence[int]
    expected: Mapping[str, Sequence[int]] = field(default_factory=dict)  # "response" and each probe
    cycles: int = 0  # for a request, the most that it may take; for an interruption, the wait before the reset
    stream: str = "request"
    place: str = ""  # what a report calls this request, beside its number

    @classmethod
    def load(cls, words: Sequence[int]) -> "Step":
        return cls(Action.LOAD, words, stream="load")


def bench_job(top: str, inputs: Iterable[str], outputs: Iterable[str]) -> dict[str, Any]:
    """The settings of the cocotb bench."""
    streams = {"top": top, "inputs": list(inputs), "outputs": list(outputs), "memories": {}}
    return streams | {"vectors": "vectors.txt", "stalls": True, "frozen_seconds": FROZEN_SECONDS}


def script_text(steps: Sequence[Step]) -> str:
    """The file that the benches play: a name and a hexadecimal word on each line."""
    return "".join(f"{name} {word:x}\n" for name, word in _lines(steps))


def _lines(steps: Sequence[Step]) -> Iterator[tuple[str, int]]:
    yield "patience", max((step.cycles for step in steps), default=0)
    for step in steps:
        if step.action is not Action.ASK:
            yield "drain", 0
        if step.action is Action.INTERRUPT:
            yield "ignore", 0
        for name, words in (*step.expected.items(), (step.stream, step.words)):
            yield from ((name, word) for word in words)
        if step.action is Action.INTERRUPT:
            yield "reset", step.cycles
    yield "drain", 0
