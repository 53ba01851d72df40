"""The one source of randomness: Threefry-2x32 with 13 rounds, as in `neurosim.fixed.draws`."""

from typing import Any

from amaranth import Cat, Const, Module, Value
from amaranth.lib import wiring

from neurosim_hdl.circuits import delayed, named

_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24, 13, 15, 26, 6, 17)
_PARITY = 0x1BD11BDA
LATENCY = len(_ROTATIONS) + 4  # a cycle for each round, and for each injection of the key


class Generator(wiring.Component):
    """A pipeline that takes a counter in every cycle.

    Ports
    -----
    counter : the two words of the counter, the first in the low bits
    tweak : bits to flip in the second word of the key
    words : the two random words, `LATENCY` cycles later
    """

    def __init__(self, key: int) -> None:
        self.key = key
        super().__init__({"counter": wiring.In(64), "tweak": wiring.In(32), "words": wiring.Out(64)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        key0, key1 = Const(self.key, 64)[:32], Const(self.key, 64)[32:]

        def stage(name: str, **words: Value) -> list[Value]:
            return [delayed(m, word[:32], f"{name}_{role}", data=True) for role, word in words.items()]

        left, right, tweak = self.counter[:32], self.counter[32:], self.tweak
        for number, rotation in enumerate(_ROTATIONS):
            if number % 4 == 0:
                injection, keys = number // 4, (key0, key1 ^ tweak, key0 ^ key1 ^ _PARITY ^ tweak)
                left, right = left + keys[injection % 3], right + keys[(injection + 1) % 3]
                right = right + injection if injection else right
                left, right, tweak = stage(f"key{injection}", left=left, right=right, tweak=tweak)
            mixed = named(m, left + right, f"round{number}_sum")
            right = right.rotate_left(rotation) ^ mixed
            left, right, tweak = stage(f"round{number}", left=mixed, right=right, tweak=tweak)
        m.d.comb += self.words.eq(Cat(left, right))
        return m
