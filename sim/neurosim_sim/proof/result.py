"""The verdict of a proof."""

from dataclasses import dataclass
from typing import Self

from neurosim.errors import CheckError, LimitError
from neurosim_sim.compare import Mismatch


@dataclass(frozen=True)
class Counterexample:
    """A difference from the model that the simulator has shown.

    Attributes
    ----------
    inputs : dict
        The stored integers of each field of the request; for a fault in ART1's comparison, also the `template`.
        A fault in the handshake may need the stalls or the reset that came before it, too.
    mismatch : Mismatch
        The first number that differed.
    """

    inputs: dict[str, list[int]]
    mismatch: Mismatch


@dataclass(frozen=True)
class Proof:
    """The result of `prove`. It is true only if the proof is complete.

    Attributes
    ----------
    subject : str
        The core, or the part of it, that the proof is about.
    claims : tuple of str
        What was proved. It is empty unless all of it was.
    assumptions : tuple of str
        What the claims rest on, and what they leave out.
    reason : str
        Why it was not proved.
    counterexample : Counterexample or None
        If the Verilog was refuted, how.
    """

    subject: str
    claims: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    reason: str = ""
    counterexample: Counterexample | None = None

    @property
    def proved(self) -> bool:
        """Whether the Verilog equals the model, for every input."""
        return bool(self.claims)

    def __bool__(self) -> bool:
        return self.proved

    def __repr__(self) -> str:
        if self.counterexample:
            inputs = "".join(f"; {name} = {values}" for name, values in self.counterexample.inputs.items())
            return f"{self.subject} is REFUTED, in simulation at {self.counterexample.mismatch}{inputs}"
        if not self:
            return f"{self.subject} is NOT PROVED: {self.reason}"
        claims = [f"  {claim}" for claim in self.claims]
        assumptions = [f"  {assumption}" for assumption in self.assumptions]
        return "\n".join([f"Proved: {self.subject} equals the model.", *claims, "Assumed:", *assumptions])

    def require(self) -> Self:
        """Raise `CheckError` if the Verilog was refuted, and `LimitError` if it was neither that nor proved.

        Returns
        -------
        Proof
            This result.
        """
        if self.counterexample:
            raise RefutedError(self)
        if not self:
            raise NotProvedError(self)
        return self


class RefutedError(CheckError):
    """The Verilog differs from the model. The `result` has the counterexample."""

    def __init__(self, result: Proof) -> None:
        super().__init__(result)
        self.result = result


class NotProvedError(LimitError):
    """The Verilog was neither proved nor refuted. The `result` has the reason."""

    def __init__(self, result: Proof) -> None:
        super().__init__(result)
        self.result = result
