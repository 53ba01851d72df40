"""Whether small departures from a fixed point die away, and how much delay that can bear."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from neurosim.arrays import Array, numbers, per_pe
from neurosim.display import Tabled
from neurosim.engines.run import Run
from neurosim.errors import InputError, LimitError
from neurosim.lab.analogue.equations import RateEquations, why_no_equations
from neurosim.lab.analogue.equilibrium import find_equilibrium
from neurosim.lab.analogue.shapes import corners, slopes
from neurosim.lab.analogue.spectrum import Spectrum
from neurosim.lab.analogue.states import own_states
from neurosim.lab.starts import PerPopulation, by_population
from neurosim.limits import Limit
from neurosim.network.clocks import Synchronous
from neurosim.network.network import Network

if TYPE_CHECKING:
    import pandas as pd

_VARIABLES = Limit(4000, "states and currents in a linearization", "measure it with ns.lyapunov instead")


@dataclass(frozen=True, eq=False, repr=False)
class Linearization(Tabled):
    """A fixed point, and how the network responds to small departures from it. `plot` draws its eigenvalues.

    Attributes
    ----------
    state : ndarray
        The fixed point, through all populations in order: `u` of a leaky PE, and the output of a McCulloch-Pitts one.
    outputs : ndarray
        Each PE's output there.
    slopes : ndarray
        The slope of each PE's activation there.
    """

    state: Array
    outputs: Array
    slopes: Array
    _spectrum: Spectrum

    @property
    def eigenvalues(self) -> Array:
        """The eigenvalues of one tick's map, largest first. It acts on the states, the currents and the delay lines."""
        return self._spectrum.eigenvalues

    @property
    def stable(self) -> bool:
        """True if, with the network's own delays, every eigenvalue is inside the unit circle by more than 1e-9."""
        return self._spectrum.is_stable

    @property
    def delay_margin(self) -> int | None:
        """The least delay, in ticks, that is not stable if every connection between PEs has it; None if all are.

        It is 1 for a point that is unstable even with the shortest delay.
        """
        return self._spectrum.delay_margin

    @property
    def heading(self) -> str:
        """Whether the fixed point is stable, and its delay margin."""
        parts = ["a fixed point"]
        with suppress(LimitError):  # what is too large to work out is left unsaid
            parts = ["a stable fixed point" if self.stable else "a fixed point that is not stable"]
        with suppress(LimitError):
            margin = self.delay_margin
            if margin is None:
                parts.append("no common delay upsets it")
            elif margin > 1:
                parts.append(f"a common delay of {margin:,} ticks upsets it")
            else:
                parts.append("delay is not the cause")
        return "; ".join(parts)

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each PE, with its state, output and slope."""
        import pandas as pd

        columns = {"state": self.state, "output": self.outputs, "slope": self.slopes}
        return pd.DataFrame({"pe": np.arange(len(self.state))} | columns)


def linearize(network: Network, at: PerPopulation | Run | None = None) -> Linearization:
    """Find a fixed point of an analogue network, and its stability against small departures and against delay.

    It works on the real equations, as the float twin does, with inputs on their last rows.

    Parameters
    ----------
    network : Network
        Leaky or McCulloch-Pitts PEs, with fixed weights, on the synchronous clock.
    at : array_like, dict or Run, optional
        A state near the fixed point, which may be an unstable one: `u` of a leaky PE, and the output of a
        McCulloch-Pitts one. Give the values of all populations in order, or a dict for some of them, or a run for the
        state that it ended in. By default, the fixed point is the one that the network's own start would flow to if
        there were no delays; or else one near that start.

    Returns
    -------
    Linearization
        The fixed point, its eigenvalues, whether it is stable, and its delay margin.

    Examples
    --------
    A PE that inhibits itself with a gain of 4 starts to oscillate at a delay of 0.47 time constants.

    >>> import neurosim as ns
    >>> net = ns.Network()
    >>> cell = net.population("cell", 1, ns.Leaky(1000, ns.Tanh(gain=4)))
    >>> _ = net.connect(cell, cell, [[-1]])
    >>> point = ns.linearize(net)
    >>> point.stable, point.delay_margin
    (True, 472)
    """
    reason = why_no_equations(network)
    if reason is not None:
        raise InputError(f"only analogue PEs with fixed weights and steady inputs can be linearized, and {reason}")
    for group in network.populations:
        if not isinstance(group.clock, Synchronous):
            raise InputError(
                f"population {group.name!r} is not on the synchronous clock, so the map differs from tick to tick; "
                "ns.lyapunov takes any clock"
            )
    _VARIABLES.check(sum(group.size for group in network.populations))
    equations = RateEquations(network)
    _VARIABLES.check(equations.variable_count)
    variables = find_equilibrium(equations, _first_guess(network, equations, at), relax_first=at is None)
    _require_slopes(equations, variables)
    outputs = equations.outputs(variables)
    state = np.where(equations.per_pe(lambda group: group.integrates), variables[: equations.size], outputs)
    gradient = equations.through_activations(slopes, variables)
    return Linearization(state, outputs, gradient, Spectrum(equations, gradient))


def _first_guess(network: Network, equations: RateEquations, at: PerPopulation | Run | None) -> Array:
    """The variables for a given state. The currents and the McCulloch-Pitts PEs take what that state sends them."""
    if isinstance(at, Run):
        at = {group.name: at.states.get(group.name, at.final[group.name]) for group in at.network.populations}
    given = by_population(network, at, network.populations, "at")
    for name, values in given.items():
        if name not in equations.places:
            raise InputError(f"at names {name!r}, an input, which follows its table; name a population")
        given[name] = per_pe(numbers(values, f"at[{name!r}]"), network[name].size, f"at[{name!r}]")
    states = equations.per_pe(lambda group: given.get(group.name, own_states(group)))
    is_leaky = equations.per_pe(lambda group: group.integrates) > 0
    variables = np.zeros(equations.variable_count)
    variables[: equations.size] = states
    sent = equations.constant + equations.weights @ np.where(is_leaky, equations.outputs(variables), states)
    variables = sent / np.where(equations.leaks > 0, equations.leaks, np.inf)
    np.copyto(variables[: equations.size], states, where=is_leaky)
    return np.asarray(variables)


def _require_slopes(equations: RateEquations, variables: Array) -> None:
    """Refuse a fixed point at which a PE that others hear sits on a corner of its activation."""
    is_heard = np.bincount(equations.couplings.sources, minlength=equations.size) > 0
    is_on_corner = equations.through_activations(corners, variables) & is_heard
    for name, place in equations.places.items():
        if is_on_corner[place].any():
            index = is_on_corner[place].argmax()
            raise InputError(
                f"at this fixed point, {name}[{index}] sits on a corner of its activation, where it has no slope; "
                "give it a bias, or seek another point with at="
            )
