"""The theorems on analogue networks, with the conditions that discrete ticks add.

Below, L is the steepest slope of a PE's activation, and W holds the weights between PEs.

Contraction. Let M bound what one strike makes of a difference in each variable: the decay, plus |W|·L. If some
positive vector x has Mx < x, every strike shrinks the largest of the ratios difference / x among all the values that
are still in play, whatever their order and their delays (Chazan and Miranker). On the synchronous clock less will do.
A leak is a filter whose gain is at most 1 at every frequency, so it is enough that W·L has a spectral norm below 1.

Hopfield's energy. If the outputs of the PEs that fire change by Δo, and they have heard the latest outputs, then

    ΔE ≤ -½ Δoᵀ (W + diag((2·tau - 1) / L)) Δo,

since their net input is `u + tau·Δu`, since `Δo·Δu ≥ Δo² / L`, and since the integral of the inverse activation over
the step is at most `(u + Δu)·Δo - Δo² / 2L`. So the energy falls if that matrix is positive definite on those PEs.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from neurosim.arrays import Array, magnitude
from neurosim.lab.analogue.equations import RateEquations
from neurosim.lab.analogue.shapes import slope_bound
from neurosim.lab.theorems import Theorem, fires_in_turn
from neurosim.network.clocks import Synchronous
from neurosim.network.connections import NET

_MARGIN = 1e-9  # by which a strict inequality must hold, so that rounding in its test cannot decide it
_ASYMMETRY = 1e-14  # the share of the largest weight that is put down to rounding
_DENSE_PES = 2000  # past this size, eigenvalues are bounded and not found
_POWER_STEPS = 500


def why_no_bounds(equations: RateEquations) -> str | None:
    """Why neither theorem can even be tested; None if they can."""
    for group in equations.populations:
        if slope_bound(group.neuron.activation) is None:
            return (
                f"the activation of {group.name!r} has no known bound on its slope; "
                "only the built-in ones that do not jump have one"
            )
    if not equations.leaks.all():
        return "a state or a current has no leak"
    return None


class AnalogueConditions:
    """What the theorems ask of a network's real equations. `why_no_bounds` must have found nothing."""

    def __init__(self, equations: RateEquations) -> None:
        self._equations = equations
        self._couplings = equations.couplings
        bounds: dict[str, Any] = {group.name: slope_bound(group.neuron.activation) for group in equations.populations}
        self._steepest = equations.per_pe(lambda group: bounds[group.name].steepest)
        self._never_falls = all(bound.never_falls for bound in bounds.values())
        self._unbounded = np.flatnonzero(equations.per_pe(lambda group: not bounds[group.name].is_bounded))
        self._has_only_net_ports = all(link.port == NET for link in equations.links)
        self._longest_delay = int(self._couplings.delays.max(initial=1))

    def theorem(self) -> Theorem | None:
        """The theorem that promises most."""
        has_energy = self._why_no_energy is None
        falls = f"{self._from_when()}the energy never rises"
        if self._loop_gain < 1 - _MARGIN:
            promise = "every run converges to one and the same fixed point, on any clock and with any delays"
        elif self._norm is not None and self._norm < 1 - _MARGIN:
            promise = "every run converges to one and the same fixed point, with any common delay"
        elif has_energy:
            return Theorem("Hopfield 1984", f"{falls}, and every run comes to rest", (1,))
        else:
            return None
        return Theorem("contraction", f"{promise}; {falls}" if has_energy else promise, (1,))

    def why_no_theorem(self) -> str:
        gain = min(self._loop_gain, self._norm or np.inf)
        return f"a gain of {gain:.3g} round its loops is too much for a contraction, and {self._why_no_energy}"

    def facts(self) -> dict[str, str | float]:
        """The conditions, for the user to read."""
        facts: dict[str, str | float] = {"longest delay": self._longest_delay, "loop gain": self._loop_gain}
        if self._norm is not None:
            facts["spectral norm"] = self._norm
        if self._has_only_net_ports:
            facts["weights"] = "symmetric" if self._is_symmetric else "asymmetric"
            facts["updates"] = "in turn" if self._fires_in_turn else "overlapping"
            if self._is_symmetric:
                facts["overshoot"] = self._overshoot
        return facts

    def _from_when(self) -> str:
        events = []
        if self._equations.plan.steady_from:
            events.append("the inputs' last rows have arrived")
        # Until it fires, a PE may have an output that does not follow from any state, or not from its own.
        if any(group.initial is not None or not group.integrates for group in self._equations.populations):
            events.append("every PE has fired")
        return f"once {' and '.join(events)}, " if events else ""

    @cached_property
    def _why_no_energy(self) -> str | None:
        if not self._has_only_net_ports:
            return "currents and the state port have no energy that must fall"
        if not self._is_symmetric:
            return "the weights are not symmetric, so there is no energy that must fall"
        if not self._never_falls:
            return "an activation falls, so there is no energy"
        if self._longest_delay > 1 and not self._fires_in_turn:
            return "with these delays a PE can fire on stale inputs, so the energy can rise"
        if self._overshoot >= 1 - _MARGIN:
            return "tau is so short that a strike can overshoot, so the energy can rise"
        among_unbounded = self._scaled_weights[self._unbounded][:, self._unbounded]
        if _greatest_eigenvalue(among_unbounded) >= 1 - _MARGIN:
            return "unbounded PEs excite each other so much that the energy may have no floor"
        return None

    @cached_property
    def _loop_gain(self) -> float:
        """The spectral radius of |W|·L, where a current or the state port multiplies a weight by its tau."""
        equations = self._equations
        sizes = np.abs(self._couplings.gains) * self._steepest[self._couplings.sources]
        # The steady response: `loss` is diagonal, but for what the currents pass on to the states.
        direct = sparse.diags_array(1 / equations.leaks)
        passed_on = sparse.diags_array(equations.leaks) - equations.loss
        response = direct + direct @ passed_on @ direct
        gains = sparse.csr_array(response @ equations.matrix(self._couplings._replace(gains=sizes)))
        return _perron_bound(gains[: equations.size])

    @cached_property
    def _scaled_weights(self) -> Any:
        """√L·W·√L, with a row for each target."""
        roots = sparse.diags_array(np.sqrt(self._steepest))
        return sparse.csr_array(roots @ self._weights @ roots)

    @cached_property
    def _weights(self) -> Any:
        return sparse.csr_array(sparse.diags_array(self._equations.taus) @ self._equations.weights)

    @cached_property
    def _norm(self) -> float | None:
        """The spectral norm of the scaled weights; None where it would not prove a contraction, or is too dear."""
        is_synchronous = all(isinstance(group.clock, Synchronous) for group in self._equations.populations)
        has_one_delay = (self._couplings.delays == self._longest_delay).all()
        if not (self._has_only_net_ports and is_synchronous and has_one_delay) or self._equations.size > _DENSE_PES:
            return None
        weights = self._scaled_weights.toarray()
        return float(np.sqrt(max(np.linalg.eigvalsh(weights @ weights.T)[-1], 0)))

    @cached_property
    def _is_symmetric(self) -> bool:
        return bool(magnitude((self._weights - self._weights.T).data) <= _ASYMMETRY * magnitude(self._weights.data))

    @cached_property
    def _fires_in_turn(self) -> bool:
        couplings = self._couplings
        populations = self._equations.plan.populations
        return fires_in_turn(populations, couplings.sources, couplings.variables, couplings.delays)

    @cached_property
    def _overshoot(self) -> float:
        """The strongest inhibition among PEs that may fire together, as a share of what makes a strike overshoot."""
        bearable = 2 * self._equations.taus - 1
        if self._fires_in_turn:
            return max(0.0, float((-self._scaled_weights.diagonal() / bearable).max()))
        roots = sparse.diags_array(bearable**-0.5)
        return max(_greatest_eigenvalue(-(roots @ self._scaled_weights @ roots)), 0)


def _greatest_eigenvalue(symmetric: Any) -> float:
    """The greatest eigenvalue, or 0 if that is more. For a large matrix, an upper bound on it."""
    if symmetric.shape[0] > _DENSE_PES:
        return _perron_bound(abs(symmetric))
    return float(np.linalg.eigvalsh(symmetric.toarray()).max(initial=0))


def _perron_bound(matrix: Any) -> float:
    """An upper bound on the spectral radius of a non-negative matrix. It holds even if the iteration is cut short."""
    entries = sparse.coo_array(matrix)
    entries.eliminate_zeros()
    _, components = csgraph.connected_components(entries, connection="strong")
    in_loop = components[entries.row] == components[entries.col]
    if not in_loop.any():
        return 0.0
    loops = sparse.csr_array((entries.data[in_loop], (entries.row[in_loop], entries.col[in_loop])), entries.shape)
    vector: Array = np.ones(loops.shape[0])
    for _ in range(_POWER_STEPS):
        ratios = loops @ vector / vector
        bound = float(ratios.max())
        if ratios[components == components[ratios.argmax()]].min() > bound * (1 - _MARGIN):
            break
        vector = np.maximum(vector * (1 + ratios / bound) / 2, 1e-200)  # the shift keeps a ring from going round
    return bound
