"""The one driver, for a board and for the simulated pins."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from neurosim.arrays import Array
from neurosim.errors import CheckError, InputError
from neurosim.progress import progress
from neurosim_hdl.bundle import Bundle
from neurosim_hdl.choose import source_of
from neurosim_hdl.design import Design
from neurosim_hdl.frames import Values
from neurosim_hdl.host.link import TRIES, Link, LinkError, Port
from neurosim_hdl.host.protocol import Command, Sizes, to_body, to_words


class Driver:
    """Talks to the core of `design`, in words. `restarts` counts the faults of the line so far.

    A fault restarts the link. Requests that change nothing in the core are then sent again; for others,
    `LinkError` says how many were answered, and the driver stays usable.
    """

    def __init__(self, design: Design, port: Port, fingerprint: int) -> None:
        self.design, self.restarts = design, 0
        self._link = Link(port, Sizes(design), fingerprint)
        self._weights: Sequence[int] = ()  # the last that were given, and whether they have all arrived
        self._loaded = True
        self.used = self._link.restart()  # whether the core has been asked or loaded since power-on

    def reset(self) -> None:
        """Reset the core. Its memories keep what they hold."""
        if not self._link.restart() and self.used:
            self.used, self._loaded = False, not self._weights
            raise CheckError(
                f"{self._link.port.name}: the board lost power or was programmed again, and with that all "
                "that it had learned; the next call starts afresh"
            )

    def load_words(self, words: Sequence[int]) -> None:
        """Write all of the core's reloadable memories."""
        self._weights, self._loaded = words, False
        frame = self.design.inputs["load"]
        bodies = [to_body([word], frame) for word in words]
        for tries_left in reversed(range(TRIES)):
            try:
                self._exchange(Command.LOAD, bodies, [])
                break
            except LinkError as error:
                if not tries_left:
                    raise LinkError(f"{error}, in {TRIES} tries to load the weights; check the cable") from None
        self._loaded = True

    def ask_words(self, requests: Sequence[Sequence[int]], repeatable: bool = False) -> list[int]:
        """The words of all the responses. `repeatable` says that a request may safely be sent twice."""
        if not self._loaded:
            self.load_words(self._weights)
        bodies, replies = [to_body(words, self.design.request) for words in requests], list[bytes]()
        failures = 0
        while len(replies) < len(bodies):
            before = len(replies)
            try:
                self._exchange(Command.ASK, bodies, replies)
            except LinkError as error:
                failures = 1 if len(replies) > before else failures + 1
                if not repeatable or failures == TRIES:
                    raise LinkError(
                        f"{error}, after {len(replies):,} of {len(bodies):,} answers, and the core has been "
                        "reset; check the cable, and begin again"
                    ) from None
        return to_words(b"".join(replies), self.design.response)

    def ask(self, requests: Values) -> dict[str, Array]:
        """The fields of the responses, from the fields of the requests."""
        words = self.ask_words(self.design.request.pack(requests), not self.design.changed_by(requests))
        return self.design.response.unpack(words)

    def close(self) -> None:
        self._link.port.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def _exchange(self, command: Command, bodies: Sequence[bytes], replies: list[bytes]) -> None:
        """Send the bodies that have no reply yet. A fault is raised once the link has been restarted."""
        if not self._link.in_step:  # the last call was interrupted
            self.reset()
        try:
            with progress(f"Talking to {self._link.port.name}", len(bodies)) as report:
                for reply in self._link.exchange(command, bodies[len(replies) :]):
                    replies.append(reply)
                    self.used = True
                    report(len(replies))
        except LinkError:
            self.restarts += 1
            self.reset()
            raise


class Connection(Driver):
    """A bundle's core on a board, in the terms of its model."""

    def __init__(self, bundle: Bundle, port: Port) -> None:
        self.bundle, self.source = bundle, bundle.source
        super().__init__(bundle.design, port, bundle.link.fingerprint)

    @property
    def learns(self) -> bool:
        """Whether the core takes lessons, and keeps them until it is loaded or loses power."""
        return any(field.name == "learn" for field in self.design.request.fields)

    def recall(self, X: Any) -> Array:
        """What the model's `recall` or `predict` returns, computed by the core."""
        return self.source.decode(self.ask(self.source.encode(X)), X)

    def learn(self, X: Any) -> Array:
        """Teach an ART1 core, on the chip. Returns the category of each row."""
        if not self.learns:
            raise InputError("only the core of an ART1 that learns fast takes lessons; use load(model)")
        requests = self.source.encode(X)
        return self.source.decode(self.ask({**requests, "learn": np.ones_like(requests["learn"])}), X)

    def load(self, model: Any = None) -> None:
        """Give the core the weights of `model`, with no rebuild. The default is the bundle's own."""
        design = self.design.reloaded(self.design) if model is None else self.bundle.design_for(model)
        self.source = self.bundle.source if model is None else source_of(model, self.bundle.manifest.options)
        self.load_words(design.load_words())
