"""The local search for the most accurate design that fits a chip which is too small for a lossless one."""

from collections.abc import Callable, Iterable

from neurosim.lab.precision.acceptance import AcceptanceTest, Design
from neurosim.lab.precision.descent import LEAST_BITS, uniform
from neurosim.models.dense.word_lengths import DEFAULT_BITS

Fits = Callable[[Design], bool]

_LEAST_GAIN = 0.02  # of the distortion; designs that are closer than this are equally accurate
_STEPS = (1, 2)  # the gain of a single bit may be hidden by the luck of rounding


def widest_uniform(signals: Iterable[str], fits: Fits) -> int | None:
    """The greatest width that fits when every signal has it, if any does."""
    widths = range(DEFAULT_BITS, LEAST_BITS - 1, -1)
    return next((bits for bits in widths if fits(uniform(signals, bits))), None)


def most_accurate(start: Design, test: AcceptanceTest, fits: Fits) -> Design:
    """Ascend from `start`, trade bits between signals for as long as that helps, and drop the bits that do not."""
    design = _ascend(start, list(start), test, fits)
    traded = _trade(design, test, fits)
    while traded is not None:
        design = traded
        traded = _trade(design, test, fits)
    return _trim(design, test, fits)


def _ascend(design: Design, signals: list[str], test: AcceptanceTest, fits: Fits) -> Design:
    """Widen `signals` while the design fits, each time the one that removes most distortion for its memory."""
    while True:
        wider = next(filter(fits, _useful_steps(design, signals, test)), None)
        if wider is None:
            return design
        design = wider


def _useful_steps(design: Design, signals: list[str], test: AcceptanceTest) -> list[Design]:
    """The designs in which one of `signals` is a step wider, and that are less distorted. The best comes first."""
    current = test.assess(design)

    def gain(wider: Design) -> float:
        return current.distortion - test.assess(wider).distortion

    def gain_per_bit(wider: Design) -> float:
        return gain(wider) / max(test.assess(wider).memory_bits - current.memory_bits, 1)

    steps = [design | {signal: design[signal] + step} for signal in signals for step in _STEPS]
    allowed = [wider for wider in steps if max(wider.values()) <= DEFAULT_BITS]
    useful = [wider for wider in allowed if gain(wider) > _LEAST_GAIN * current.distortion]
    return sorted(useful, key=gain_per_bit, reverse=True)


def _trade(design: Design, test: AcceptanceTest, fits: Fits) -> Design | None:
    """A more accurate design, found by making room: one signal gains a bit, and all the others start narrower."""
    current = test.assess(design)
    for wider in _useful_steps(design, list(design), test):
        others = [signal for signal in design if wider[signal] == design[signal]]
        for most_bits in range(max(design.values()), LEAST_BITS - 1, -1):
            capped = wider | {signal: min(design[signal], most_bits) for signal in others}
            if fits(capped):
                rival = _ascend(capped, others, test, fits)
                if test.assess(rival).loss_bound < current.loss_bound:
                    return rival
                break
    return None


def _trim(design: Design, test: AcceptanceTest, fits: Fits) -> Design:
    """Take away the bits that the design is as accurate without."""
    best = test.assess(design)

    def is_as_good(narrower: Design) -> bool:
        rival = test.assess(narrower)
        margin = 1 + _LEAST_GAIN
        is_as_accurate = rival.distortion <= margin * best.distortion and rival.loss_bound <= margin * best.loss_bound
        return is_as_accurate and fits(narrower)

    for signal in list(design):
        while design[signal] > LEAST_BITS and is_as_good(design | {signal: design[signal] - 1}):
            design = design | {signal: design[signal] - 1}
    return design
