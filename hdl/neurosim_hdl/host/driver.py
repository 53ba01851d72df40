"""The driver that talks to a core, on a board or behind simulated pins."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from neurosim.arrays import Array, whole_number
from neurosim.errors import CheckError, InputError
from neurosim.models.annealing.quadratic import Bipartition, Minimum
from neurosim.progress import progress
from neurosim_hdl.board_run import BoardRun, RunRequest, SolveRequest
from neurosim_hdl.bundle import Bundle
from neurosim_hdl.choose import Exportable, source_of
from neurosim_hdl.design import Design
from neurosim_hdl.frames import Values
from neurosim_hdl.host.link import TRIES, HostPort, LinkError, PacketLink
from neurosim_hdl.host.protocol import Command, PacketSizes, to_body, to_words


class Driver:
    """Talks to the core of `design`, in words.

    A fault of the line restarts the link. Requests that change nothing in the core are then sent again; for
    others, `LinkError` says how many were answered, and the driver stays usable.

    Attributes
    ----------
    design : Design
        The core's parameters.
    restarts : int
        The faults of the line so far.
    used : bool
        Whether the core has been asked or loaded since power-on.
    """

    def __init__(self, design: Design, port: HostPort, fingerprint: int) -> None:
        self.design = design
        self.restarts = 0
        self._link = PacketLink(port, PacketSizes(design), fingerprint)
        self._last_weights: Sequence[int] = ()
        self._run_tick = 0  # how far `run` has brought a network; anything else that the core does ends that run
        self._needs_load = False  # whether the core may lack `_last_weights`
        self.used = self._link.restart()

    def reset(self) -> None:
        """Reset the core. Its memories keep what they hold."""
        self._run_tick = 0
        still_used = self._link.restart()
        if self.used and not still_used:
            self.used = False
            self._needs_load = bool(self._last_weights)
            raise CheckError(
                f"{self._link.port.name}: the board lost power or was programmed again, and with that all "
                "that it had learned; the next call starts afresh"
            )

    def load_words(self, words: Sequence[int]) -> None:
        """Write all of the core's reloadable memories.

        Parameters
        ----------
        words : sequence of int
            As a design's `load_words()` gives them.
        """
        self._last_weights = words
        self._needs_load = True
        frame = self.design.inputs["load"]
        bodies = [to_body([word], frame) for word in words]
        for attempt in range(1, TRIES + 1):
            try:
                self._exchange(Command.LOAD, bodies, [])
                break
            except LinkError as error:
                if attempt == TRIES:
                    raise LinkError(f"{error}, in {TRIES} tries to load the weights; check the cable") from None
        self._needs_load = False

    def ask_words(self, requests: Sequence[Sequence[int]], repeatable: bool = False) -> list[int]:
        """Send requests as packed words.

        Parameters
        ----------
        requests : sequence of sequences of int
            The words of each request.
        repeatable : bool, default=False
            Whether a request may safely be sent again after a fault of the line.

        Returns
        -------
        list of int
            The words of all the responses.
        """
        if self._needs_load:
            self.load_words(self._last_weights)
        bodies = [to_body(words, self.design.request) for words in requests]
        replies: list[bytes] = []
        failures_in_a_row = 0
        while len(replies) < len(bodies):
            answered_before = len(replies)
            try:
                self._exchange(Command.ASK, bodies, replies)
            except LinkError as error:
                if len(replies) > answered_before:
                    failures_in_a_row = 0
                failures_in_a_row += 1
                if not repeatable or failures_in_a_row == TRIES:
                    raise LinkError(
                        f"{error}, after {len(replies):,} of {len(bodies):,} answers, and the core has been "
                        "reset; check the cable, and begin again"
                    ) from None
        return to_words(b"".join(replies), self.design.response)

    def ask(self, requests: Values) -> dict[str, Array]:
        """Send raw integers, and return raw integers.

        Parameters
        ----------
        requests : dict of arrays
            For each field of a request, as the bundle's README names it, a row of integers for each request.

        Returns
        -------
        dict of arrays
            The same for the fields of the responses.
        """
        repeatable = not self.design.changed_by(requests)
        words = self.ask_words(self.design.request.pack(requests), repeatable)
        return self.design.response.unpack(words)

    def close(self) -> None:
        """Close the port. Leaving a `with` block does so too."""
        self._link.port.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def _exchange(self, command: Command, bodies: Sequence[bytes], replies: list[bytes]) -> None:
        """Send the bodies that have no reply yet. A fault is raised once the link has been restarted."""
        self._run_tick = 0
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


class BoardConnection(Driver):
    """A bundle's core on a board, used in the terms of its model. `connect` returns one.

    Attributes
    ----------
    bundle : Bundle
        The bundle whose circuit the board holds.
    design : Design
        The core's parameters.
    restarts : int
        The faults of the line so far.
    used : bool
        Whether the core has been asked or loaded since power-on.
    """

    def __init__(self, bundle: Bundle, port: HostPort, run_cycles: int = 0) -> None:
        self._run_cycles = run_cycles  # how long the port lets a network run alone
        self._loaded = bundle.design
        self.bundle = bundle
        self.source = bundle.source
        super().__init__(bundle.design, port, bundle.link.fingerprint)

    @property
    def learns(self) -> bool:
        """Whether the core learns on the chip. It keeps what it learns until it is loaded or loses power."""
        return any(field.name == "learn" for field in self.design.request.fields)

    def recall(self, X: ArrayLike) -> Array:
        """Compute on the core what the model's `recall` or `predict` returns.

        Parameters
        ----------
        X : array-like of shape (samples, features)
            For a network, a row of inputs for each tick of a run from tick 0. For a `SpikingModel`, recordings.

        Returns
        -------
        ndarray
            An answer for each row.
        """
        return self.source.recall_on(self._loaded, self.ask, X, self._run_cycles)

    def scores(self, X: ArrayLike) -> Array:
        """Compute the sums of the last layer, on a core that was exported with `outputs="scores"`.

        Parameters
        ----------
        X : array-like of shape (samples, features)
            The samples.

        Returns
        -------
        ndarray of shape (samples, PEs)
            Real numbers, as a classifier's `decision_function` gives them.
        """
        return self.source.scores(self._loaded, self.ask, X)

    def solve(self, *, seed: int = 0, sweeps: int = 1000, replicas: int = 32) -> Minimum | Bipartition:
        """Anneal on the chip, and return the best of the replicas' last states.

        Parameters
        ----------
        seed : int, default=0
            One seed gives one answer.
        sweeps : int, default=1000
            How often each PE fires in a replica. It is rounded up to a multiple of 100.
        replicas : int, default=32
            The number of independent runs. Each is one request.

        Returns
        -------
        Minimum or Bipartition
            As the problem's own `solve` returns it.
        """
        return self.source.solve(self.ask, SolveRequest(seed, sweeps, replicas, self._run_cycles))

    def learn(self, X: ArrayLike) -> Array:
        """Teach an ART1 core, on the chip.

        Parameters
        ----------
        X : array-like of shape (samples, features)
            Binary patterns.

        Returns
        -------
        ndarray of shape (samples,)
            The category of each row, or -1 if it got none.
        """
        if not self.learns:
            raise InputError("only the core of an ART1 that learns fast takes lessons; use load(model)")
        requests = dict(self.source.encode(X))
        requests["learn"] = np.ones_like(requests["learn"])
        return self.source.decode(self.ask(requests), X)

    def run(self, ticks: int, inputs: Mapping[str, ArrayLike] | None = None, *, restart: bool = False) -> BoardRun:
        """Let a network run on the board, with no round trip for each tick.

        It goes on from the last call of `run`. After anything else, it starts from tick 0.

        Parameters
        ----------
        ticks : int
            How many to run.
        inputs : dict of array-like, optional
            For some inputs, by name, values to hold through these ticks: one, or one for each PE. The other inputs
            follow their own tables.
        restart : bool, default=False
            Start from tick 0 even after another `run`.

        Returns
        -------
        BoardRun
            The outputs at the last tick and, if it was exported with `counts=True`, the ticks that each PE spent high.
        """
        start = 0 if restart else self._run_tick
        request = RunRequest(start, whole_number(ticks, "ticks", 1), inputs or {}, self._run_cycles)
        result = self.source.run(self._loaded, self.ask, request)
        self._run_tick = result.tick
        return result

    def load(self, model: Exportable | None = None, *, seed: int | None = None) -> None:
        """Give the core new weights, with no rebuild. A network takes its biases too, and returns to tick 0.

        Parameters
        ----------
        model : fitted model or Network, optional
            It must have the sizes and formats of the bundle's own, which is the default.
        seed : int, optional
            For a network, the seed of every draw. The default is the one that it was exported with.
        """
        bundle = self.bundle
        if model is None and seed is None:
            design = self.design.reloaded(self.design)
            source = bundle.source
        else:
            model = bundle.model if model is None else model
            design = bundle.design_for(model, seed)
            source = bundle.source.after_loading(source_of(model, bundle.manifest.options))
        words = design.load_words()
        self.source = source
        self._loaded = design
        self.load_words(words)
