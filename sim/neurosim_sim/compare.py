"""What a core gave, against what it should have given."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from neurosim_hdl.design import Design
from neurosim_hdl.frames import Frame
from neurosim_hdl.script import Action, Step
from neurosim_sim.playback import Playback


@dataclass(frozen=True)
class Difference:
    tick: int
    signal: str
    expected: str
    actual: str
    request: int | None = None  # which of the requests it belongs to, from 0
    place: str = ""

    def __str__(self) -> str:
        during = "" if self.request is None else f", request {self.request}"
        during += f" ({self.place})" * bool(self.place)
        return f"tick {self.tick}{during}: {self.signal} is {self.actual}, and the model has {self.expected}"


@dataclass(frozen=True)
class Check:
    """One stream or memory: the words that were compared, those that differed, and the first of them."""

    name: str
    checked: int
    mismatches: int
    first: Difference | None


def compare(design: Design, steps: Sequence[Step], playback: Playback) -> tuple[Check, ...]:
    """A check for each memory and stream that was watched. A word that never came is a difference."""
    asks = [step for step in steps if step.action is Action.ASK]
    stores = [store for store in design.stores if store.name in playback.seen]
    checks = [_check(store.name, Frame.of(store.field), [store.words], playback, memory=True) for store in stores]
    for name, frame in design.outputs.items():
        if name in playback.seen:
            check = _check(name, frame, [step.expected.get(name, ()) for step in asks], playback)
            if asks and (first := check.first):
                check = replace(check, first=replace(first, place=asks[first.request or 0].place))
            checks.append(check)
    return tuple(checks)


def _check(
    name: str, frame: Frame, by_request: Sequence[Sequence[int]], playback: Playback, memory: bool = False
) -> Check:
    expected, seen = [word for words in by_request for word in words], playback.seen[name]
    wrong = [k for k, (word, _) in enumerate(seen) if k >= len(expected) or word != expected[k]]
    if len(seen) < len(expected) and playback.ending != "stopped":
        wrong.append(len(seen))
    if not wrong:
        return Check(name, len(seen), 0, None)

    position = wrong[0]
    request = min(bisect_right(list(accumulate(map(len, by_request))), position), len(by_request) - 1)
    word, tick = seen[position] if position < len(seen) else (None, playback.tick)
    if position >= len(seen):
        signal, due, actual = f"{name}_valid", "a word to give", "still 0 (the core hangs)"
    elif position >= len(expected):
        signal, due, actual = f"{name}_valid", "nothing more to give", "not 0"
    elif word is None:
        signal, due, actual = name, f"0x{expected[position]:x}"[:40], "undefined (x or z)"
    else:
        field, index, due, actual = next(_fields(frame, expected[position], word, position % frame.beats))
        signal = f"{name}[{position}]{index}" if memory else f"{name}.{field}{index}"
    return Check(name, len(seen), len(wrong), Difference(tick, signal, due, actual, None if memory else request))


def _fields(frame: Frame, expected: int, actual: int, beat: int) -> Iterator[tuple[str, str, str, str]]:
    """The name, index and two values of each number that differs between two words."""
    for offset, field in frame.placed():
        due, got = field.unpack([expected >> offset, actual >> offset])
        for k in np.flatnonzero(due != got):
            index = f"[{beat * field.count + k}]" if field.count * frame.beats > 1 else ""
            yield field.name, index, str(due[k]), str(got[k])
    yield "payload", "", f"{frame.width} bits", "wider"
