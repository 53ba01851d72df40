"""The local search for the design with the fewest memory bits that passes a test."""

from collections.abc import Iterable, Iterator
from typing import cast

from neurosim.lab.precision.acceptance import AcceptanceTest, Design
from neurosim.models.dense.word_lengths import DEFAULT_BITS, widths_for

LEAST_BITS = 2
MOST_BITS = 24
_LENT_BITS = 3  # what the other signals gain while one is narrowed


def uniform(signals: Iterable[str], bits: int) -> Design:
    return cast(Design, widths_for(signals, bits))


def narrowest_uniform(signals: Iterable[str], test: AcceptanceTest) -> int | None:
    """The least width that passes when every signal has it, if any does."""
    for bits in range(LEAST_BITS, MOST_BITS + 1):
        # A width that passes where the next does not has passed by luck.
        if all(test.assess(uniform(signals, width)).passes for width in (bits, bits + 1)):
            return bits
    return None


def ever_cheaper(start: Design, test: AcceptanceTest) -> Iterator[Design]:
    """Descend from `start`, and then trade bits between signals for as long as that saves memory."""
    design: Design | None = _descend(start, test)
    while design is not None:
        yield design
        design = _trade(design, test)


def _trade(design: Design, test: AcceptanceTest) -> Design | None:
    """A cheaper design, found by taking a bit from one signal, widening the others, and descending again."""
    widened = {signal: max(min(bits + _LENT_BITS, DEFAULT_BITS), bits) for signal, bits in design.items()}
    for signal, bits in design.items():
        traded = widened | {signal: bits - 1}
        if bits > LEAST_BITS and test.assess(traded).passes:
            rival = _descend(traded, test)
            if test.assess(rival).memory_bits < test.assess(design).memory_bits:
                return rival
    return None


def _descend(design: Design, test: AcceptanceTest) -> Design:
    """Take away one bit at a time, wherever that adds the least distortion for the memory that it saves."""
    candidates = [signal for signal in design if design[signal] > LEAST_BITS]
    while True:
        current = test.assess(design)
        steps = {signal: test.assess(design | {signal: design[signal] - 1}) for signal in candidates}
        distortion_per_bit = {}
        for signal, step in steps.items():
            saved_bits = current.memory_bits - step.memory_bits
            if step.passes and saved_bits > 0:
                distortion_per_bit[signal] = max(step.distortion - current.distortion, 1e-12) / saved_bits
        if not distortion_per_bit:
            return design
        narrowed = min(distortion_per_bit, key=distortion_per_bit.__getitem__)
        design = design | {narrowed: design[narrowed] - 1}
        candidates = [signal for signal in candidates if steps[signal].passes and design[signal] > LEAST_BITS]
