"""Bytes on a serial line: eight data bits, no parity, one stop bit."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import Component, In, Out

PERIOD_BITS = 16
LEAST_CYCLES_PER_BIT = 4
_SYMBOLS = 10  # start, data, stop


class Receiver(Component):
    """Samples each bit in its middle. A glitch, or a byte with no stop bit, gives nothing."""

    def __init__(self) -> None:
        octets = Out(stream.Signature(8, always_ready=True))
        super().__init__({"cycles_per_bit": In(PERIOD_BITS), "rx": In(1), "octets": octets})

    def elaborate(self, platform: Any) -> Module:
        m, level = Module(), Signal(name="level")
        m.submodules.synchroniser = FFSynchronizer(self.rx, level, init=1)
        timer, left = Signal(PERIOD_BITS, name="timer"), Signal(range(_SYMBOLS + 1), name="left")
        m.d.sync += [timer.eq(timer - 1), self.octets.valid.eq(0)]
        with m.If(left == 0):
            m.d.sync += [timer.eq(self.cycles_per_bit >> 1), left.eq(Mux(level, 0, _SYMBOLS))]
        with m.Elif(timer == 1):
            m.d.sync += [timer.eq(self.cycles_per_bit), left.eq(Mux((left == _SYMBOLS) & level, 0, left - 1))]
            with m.If(left == 1):
                m.d.sync += self.octets.valid.eq(level)
            with m.Else():
                m.d.sync += self.octets.payload.eq(Cat(self.octets.payload[1:], level))
        return m


class Transmitter(Component):
    def __init__(self) -> None:
        octets = In(stream.Signature(8))
        super().__init__({"cycles_per_bit": In(PERIOD_BITS), "octets": octets, "tx": Out(1, init=1)})

    def elaborate(self, platform: Any) -> Module:
        m, bits = Module(), Signal(8, name="bits")
        timer, left = Signal(PERIOD_BITS, name="timer"), Signal(range(_SYMBOLS + 1), name="left")
        m.d.comb += self.octets.ready.eq(left == 0)
        m.d.sync += timer.eq(Mux(self.octets.ready | (timer == 1), self.cycles_per_bit, timer - 1))
        with m.If(self.octets.ready & self.octets.valid):
            m.d.sync += [self.tx.eq(0), bits.eq(self.octets.payload), left.eq(_SYMBOLS)]
        with m.If(~self.octets.ready & (timer == 1)):
            m.d.sync += [Cat(self.tx, bits).eq(Cat(bits, 1)), left.eq(left - 1)]
        return m
