"""The annealer as a dimod sampler."""

import secrets
from typing import Any

import numpy as np

from neurosim.arrays import Array, number, numbers, whole_number
from neurosim.errors import InputError, MissingToolError, unknown
from neurosim.models.annealing.energy import BINARY, SPIN, Energy
from neurosim.models.annealing.machine import Machine
from neurosim.models.annealing.replicas import checked_sweeps, last_states, random_states
from neurosim.models.annealing.schedules import barriers_of, cooling

try:
    import dimod
except ImportError as error:
    raise MissingToolError(
        'AnnealingSampler needs dimod; in a clone of neurosim, run: pip install ".[dimod]"'
    ) from error

_SWEEPS = 1000
_HOTTEST = 1e200  # stands for a beta of 0
_SPACINGS = {"geometric": np.geomspace, "linear": np.linspace}
_PARAMETERS = (
    "beta_range num_reads num_sweeps num_sweeps_per_beta beta_schedule_type beta_schedule seed "
    "initial_states initial_states_generator n_jobs"
)


class AnnealingSampler(dimod.Sampler, dimod.Initialized):
    """Samples a binary quadratic model with a Boltzmann machine that cools. A read is one replica's last state."""

    @property
    def parameters(self) -> dict[str, list[str]]:
        return {name: [] for name in _PARAMETERS.split()} | {"beta_schedule_type": ["beta_schedule_options"]}

    @property
    def properties(self) -> dict[str, Any]:
        return {"beta_schedule_options": (*_SPACINGS, "custom")}

    def sample(
        self,
        bqm: Any,
        *,
        beta_range: Any = None,
        num_reads: int | None = None,
        num_sweeps: int | None = None,
        num_sweeps_per_beta: int = 1,
        beta_schedule_type: str = "geometric",
        beta_schedule: Any = None,
        seed: int | None = None,
        initial_states: Any = None,
        initial_states_generator: str = "random",
        n_jobs: int | None = None,
        **others: Any,
    ) -> Any:
        """The arguments are those of dwave-samplers' `SimulatedAnnealingSampler`, and `n_jobs` for threads.

        Without a `seed` a fresh one is drawn, and returned in `info`.
        """
        self.remove_unknown_kwargs(**others)
        seed = secrets.randbits(31) if seed is None else seed
        reads = None if num_reads is None else whole_number(num_reads, "num_reads", 1)
        labels, energy = list(bqm.variables), _energy(bqm)
        if initial_states is None:
            high = random_states(energy.size, reads or 1, seed)
        else:
            high = self._given_states(bqm, initial_states, initial_states_generator, reads, seed)
        machine, hold = Machine.of(energy), whole_number(num_sweeps_per_beta, "num_sweeps_per_beta", 1)
        steps = _temperatures(machine, num_sweeps, hold, beta_range, beta_schedule_type, beta_schedule)
        checked_sweeps(len(steps) * hold, "num_sweeps", 0)
        final = last_states(machine, np.repeat(steps, hold), high, seed, n_jobs=n_jobs)
        betas = 1 / steps[steps > 0]
        used = [*map(float, betas[[0, -1]] if betas.size else ())] if beta_range is None else beta_range
        info = {"beta_range": used, "beta_schedule_type": beta_schedule_type, "seed": seed}
        unsorted = labels != list(range(len(labels)))
        return dimod.SampleSet.from_samples((final, labels), bqm.vartype, energy(final), info, sort_labels=unsorted)

    def _given_states(self, bqm: Any, states: Any, generator: str, reads: int | None, seed: int) -> Array:
        """dimod checks and converts them. Those that it would make at random come from our own draws."""
        given = len(dimod.as_samples(states)[0])
        parsed = self.parse_initial_states(bqm, states, generator, reads, seed=0).initial_states
        high = parsed.record.sample[:, [parsed.variables.index(label) for label in bqm.variables]] > 0
        if generator == "random":
            high[given:] = random_states(bqm.num_variables, len(high), seed)[given:]
        return np.asarray(high)


def _energy(bqm: Any) -> Energy:
    linear, (first, second, values), offset = bqm.to_numpy_vectors(list(bqm.variables))
    linear, values = (numbers(np.asarray(biases, float), "the biases") for biases in (linear, values))
    low = SPIN if bqm.vartype is dimod.SPIN else BINARY
    return Energy.of_terms(linear, (first, second), values, low, float(offset))


def _temperatures(machine: Machine, sweeps: Any, hold: int, ends: Any, spacing: str, listed: Any) -> Array:
    """One for every `hold` sweeps."""
    if spacing not in (kinds := (*_SPACINGS, "custom")):
        raise unknown("beta_schedule_type", spacing, kinds)
    if (spacing == "custom") != (listed is not None):
        raise InputError("beta_schedule and beta_schedule_type='custom' go together; give both or neither")
    count, odd = divmod(_SWEEPS if sweeps is None else checked_sweeps(sweeps, "num_sweeps", 0), hold)
    if listed is not None:
        betas = _betas(listed, "beta_schedule")
        if sweeps is not None and sweeps != len(betas) * hold:
            raise InputError(f"num_sweeps is {sweeps}; beta_schedule makes {len(betas) * hold}, so drop num_sweeps")
        if ends is not None and not np.array_equal(_ends(ends), [*betas[:1], *betas[-1:]]):
            raise InputError("beta_range differs from the ends of beta_schedule; drop beta_range")
    elif odd:
        raise InputError(f"num_sweeps_per_beta is {hold}; give a divisor of num_sweeps")
    elif ends is None:
        default = cooling(barriers_of(machine), count)
        if spacing == "linear" and (warm := np.count_nonzero(default)):
            default[:warm] = 1 / np.linspace(1 / default[0], 1 / default[warm - 1], warm)
        return default
    else:
        hot, cold = _ends(ends)
        if spacing == "geometric" and min(hot, cold) == 0:
            raise InputError("a geometric beta_range cannot hold 0; start above it, or use beta_schedule_type='linear'")
        betas = np.array([cold]) if count == 1 else _SPACINGS[spacing](hot, cold, count)  # type: ignore[operator]
    return np.asarray(1 / np.maximum(betas, 1 / _HOTTEST))


def _betas(given: Any, what: str) -> Array:
    betas = numbers(given, what).astype(float)
    if betas.ndim != 1:
        raise InputError(f"{what} has shape {betas.shape}; give a list of inverse temperatures")
    number(betas.min(initial=0), what, 0)
    return betas


def _ends(given: Any) -> Array:
    if len(ends := _betas(given, "beta_range")) != 2:
        raise InputError(f"beta_range has {len(ends)} values; give the first beta and the last")
    return ends
