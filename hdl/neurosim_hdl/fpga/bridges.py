"""The chips between a board's serial pins and USB: the baud rates that they can make, and their latency."""

from dataclasses import dataclass, replace

# An FTDI bridge holds back a short reply until its latency timer runs out.
DEFAULT_LATENCY_SECONDS = 16e-3
LOW_LATENCY_SECONDS = 1e-3  # what Linux sets for a port in low-latency mode

# A divisor counts in eighths. Below 2, only 1 and 1.5 exist.
_SMALL_DIVISORS = (8, 12)
_DIVISORS = range(16, 8 << 14)
_TOLERANCE = 0.03  # FTDI's drivers refuse a rate that they would miss by more


@dataclass(frozen=True)
class Bridge:
    """An FTDI bridge, which divides one of its reference clocks down to the baud rate.

    One with no references is of an unknown kind, and is trusted to make the rate that it is asked for.
    """

    name: str
    references_hz: tuple[int, ...]

    def true_baud(self, baud: int) -> float | None:
        """The rate on the wire when a host asks for `baud`, or None if the bridge has none near it."""
        if not self.references_hz:
            return baud
        for reference in self.references_hz:
            eighths = round(8 * reference / baud)
            if eighths in _SMALL_DIVISORS or eighths in _DIVISORS:
                rate = 8 * reference / eighths
                if abs(rate / baud - 1) <= _TOLERANCE:
                    return rate
        return None


FT231X = Bridge("FT231X", (3_000_000,))
FT2232H = Bridge("FT2232H", (12_000_000, 3_000_000))
BL702 = Bridge("BL702", (3_000_000,))  # a microcontroller that the host takes for an FT2232D
ANY_BRIDGE = Bridge("USB bridge", ())
BRIDGES = {
    bridge.name: bridge
    for bridge in (
        FT231X,
        replace(FT231X, name="FT232R"),
        FT2232H,
        replace(FT2232H, name="FT232H"),
        replace(FT2232H, name="FT4232H"),
        BL702,
    )
}
