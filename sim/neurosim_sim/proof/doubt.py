"""How an attempt at a proof ends early."""

import time

from neurosim.errors import NeurosimError
from neurosim_hdl.frames import Values


class Doubt(NeurosimError):
    """A step of the proof failed. If the solver found inputs that should show the fault, they are in `inputs`."""

    def __init__(self, reason: str, inputs: Values | None = None) -> None:
        super().__init__(reason)
        self.inputs = inputs


class BeyondProof(NeurosimError):
    """The core or its Verilog is outside what can be modelled exactly, or the time has run out."""


class Deadline:
    def __init__(self, minutes: float) -> None:
        self._minutes = minutes
        self._end = time.monotonic() + 60 * minutes

    def seconds_left(self) -> float:
        """Raises `BeyondProof` if there are none."""
        seconds = self._end - time.monotonic()
        if seconds <= 0:
            raise BeyondProof(f"the time ran out after {self._minutes:g} minutes; allow more, with --minutes")
        return seconds
